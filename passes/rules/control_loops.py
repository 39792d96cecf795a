"""Find how often a loop turns, and carry through it only what changes and is needed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from xdsl.ir import Block, Operation, SSAValue
from xdsl.transforms.dead_code_elimination import result_only_effects

from ...dialects import graph as g
from ...dialects.symbolic import Dim, is_anonymous, minimum
from ...errors import NpucError
from ..dead import remove_dead
from ..matching import all_of
from ..regions import inline, keep_yields, move_out, opened, rebuilt, same_constant, with_others
from ..rule import Outcome, Rewriter, rule

TRIED_OPS = 2**13
"""The most ops of a loop that are computed at compile time, over all its turns."""
TRIED_ELEMENTS = 2**12
"""The largest tensor that is computed in those."""


def _at_most(op: g.Loop, trips: Dim) -> Dim:
    return trips if op.trips is None else minimum(op.trips, trips)


@rule("count-turns", g.Loop)
def count_by_limit(op: g.Loop, b: Rewriter) -> Outcome:
    """A limit that is a constant or a size becomes `trips`."""
    if op.limit is None:
        return None
    sizes = g.producer(op.limit, g.Sizes)
    if (trips := sizes.values[0] if sizes else b.uniform(op.limit)) is None:
        return None
    return rebuilt(b, op.like(opened(op), limit=None, trips=_at_most(op, trips)), op.outputs)


@rule("count-turns", g.Loop)
def count_without_condition(op: g.Loop, b: Rewriter) -> Outcome:
    """A condition that starts true and stays so ends no loop."""
    if not op.conditional or not b.uniform(op.initial[0]):
        return None
    if (end := g.yielded(op.body)[0]) is not op.body.args[1] and not b.uniform(end):
        return None
    if op.limit is None and op.most_turns is None:
        return "the loop never ends"
    return rebuilt(b, op.like(opened(op), conditional=False), op.outputs)


def _needs(op: g.Loop, wanted: Iterable[int]) -> set[SSAValue]:
    """The values of the body on which these yields depend, through any number of turns."""
    ends, needed = g.yielded(op.body), set[SSAValue]()
    carried = dict[SSAValue, g.Value](zip(op.body.args[1 : 1 + op.carried], ends, strict=False))
    waiting: list[SSAValue] = [ends[index] for index in wanted]
    while waiting:
        if (value := waiting.pop()) not in needed:
            needed.add(value)
            if not isinstance(value.owner, Block):
                waiting += value.owner.operands
            elif value in carried:
                waiting.append(carried[value])
    return needed


def _is_cheap(op: g.Op) -> bool:
    """Whether an op can be computed in each of many turns at compile time."""
    sizes = [known.size if isinstance(known, g.Tensor) else None for known in op.result_types]
    is_small = all(isinstance(size, int) and size <= TRIED_ELEMENTS for size in sizes)
    return is_small and op.is_pure and not op.regions and not op.names_sizes


def _run_ahead(op: g.Loop, b: Rewriter, wanted: Sequence[int]) -> list[list[g.Array]] | None:
    """These yields of each turn, if the work behind them is small and reads no input."""
    wanted = [*wanted, 0] if op.conditional else wanted
    needed, (turn, *arguments), ends = _needs(op, wanted), op.body.args, g.yielded(op.body)
    ops = [inner for inner in g.body_ops(op.body) if not needed.isdisjoint(inner.results)]
    read = [k for k, x in enumerate(arguments) if x in needed or (op.conditional and k == 0)]
    bindings = op.bindings(op.body)
    given = all_of(b.array(bindings[k][1]) for k in read)
    if len(given) < len(read) or not all(map(_is_cheap, ops)):
        return None
    state, turns = dict(zip(read, given, strict=True)), list[list[g.Array]]()
    values: dict[SSAValue, g.Array] = {x.result: x.array for x in ops if isinstance(x, g.Constant)}
    ops = [inner for inner in ops if not isinstance(inner, g.Constant)]
    most = TRIED_OPS // max(len(ops), 4)
    if isinstance(op.turns, int) and op.turns > most:
        return None
    for count in range(most + 1):
        if count == op.most_turns or (op.conditional and not state[0].item()):
            return turns
        values[turn] = np.array(count, np.int64)
        for k, array in state.items():
            values[arguments[k]] = array[count, ...] if 0 <= k - op.carried < op.scanned else array
        for inner in ops:
            found = g.evaluate(inner, [values[x] for x in inner.inputs])
            values.update(zip(inner.results, found, strict=True))
        state.update((k, values[ends[k]]) for k in read if k < op.carried)
        turns.append([values[ends[k]] for k in wanted])
    return None


@rule("count-turns", g.Loop, phase="merge")
def count_by_running(op: g.Loop, b: Rewriter) -> Outcome:
    """A condition that depends on no input, such as `i < 10` for a counter, becomes `trips`."""
    try:
        if not op.conditional or (turns := _run_ahead(op, b, ())) is None:
            return None
    except NpucError as error:
        return str(error)
    trips = _at_most(op, len(turns))
    return rebuilt(b, op.like(opened(op), conditional=False, trips=trips), op.outputs)


@rule("fold-loop", g.Loop, phase="merge")
def fold_constant_loop(op: g.Loop, b: Rewriter) -> Outcome:
    """A short loop on small constants is its results."""
    if not isinstance(op.turns, int) or not all(b.array(x) is not None for x in op.inputs):
        return None
    if not all(isinstance(known, g.Tensor) and known.is_static for known in op.result_types):
        return None
    if reason := b.why_too_big(sum(known.nbytes for known in op.output_types), *op.inputs):
        return reason
    try:
        if not (turns := _run_ahead(op, b, range(len(op.results)))):
            return None
    except NpucError as error:
        return str(error)
    arrays = [
        *turns[-1][: op.carried],
        *map(np.stack, list(zip(*turns, strict=True))[op.carried :]),
    ]
    return [b.constant(y, known.element) for y, known in zip(arrays, op.output_types, strict=True)]


@rule("unroll-short-loop", g.Loop)
def skip_loop(op: g.Loop, b: Rewriter) -> Outcome:
    """A loop that makes no turn gives its operands, and no rows."""
    if op.most_turns != 0 and not (op.conditional and b.uniform(op.initial[0]) is False):
        return None
    rows = [end.type for end in g.yielded(op.body)[op.carried :]]
    empty = [b.constant(np.empty((0, *row.static_shape), row.dtype), row.element) for row in rows]
    return [*op.initial, *empty]


@rule("unroll-short-loop", g.Loop)
def unroll_one_turn(op: g.Loop, b: Rewriter) -> Outcome:
    """A loop that makes one turn is its body."""
    if op.turns != 1:
        return None
    types = [value.type for value in (*op.sequences, *g.yielded(op.body)[op.carried :])]
    if any(is_anonymous(size) for known in types for size in known.dims):
        return "only the data decides the size of its rows"
    rows = [g.reshape(b, g.slice_axis(b, x, 0, 0, 1), x.type.dims[1:]) for x in op.sequences]
    given, (block,) = (b.constant(np.int64(0)), *op.initial, *rows), opened(op)
    for inner, outer in zip(block.args, given, strict=True):
        inner.replace_all_uses_with(outer)
    ends = inline(b, block)
    return [*ends[: op.carried], *(g.reshape(b, y, (1, *y.type.dims)) for y in ends[op.carried :])]


def _without(
    b: Rewriter, op: g.Loop, block: Block, dropped: Collection[int], rows: Collection[int] = ()
) -> dict[g.Value, g.Value]:
    """Rebuild a loop without these results and scanned operands, whose arguments are unread."""
    kept = [index for index in range(len(op.results)) if index not in dropped]
    keep_yields(block, kept)
    gone = [1 + k for k in dropped if k < op.carried] + [1 + op.carried + k for k in rows]
    for index in sorted(gone, reverse=True):
        block.erase_arg(block.args[index])
    carried = [x for index, x in enumerate(op.initial) if index not in dropped]
    scanned = [x for index, x in enumerate(op.sequences) if index not in rows]
    trips = op.trips if scanned or not rows else op.most_turns
    old = [op.outputs[index] for index in kept]
    new = op.like([block], carried=carried, scanned=scanned, trips=trips)
    return dict(zip(old, rebuilt(b, new, old), strict=True))


@rule("trim-carried", g.Loop)
def trim_unchanged(op: g.Loop, b: Rewriter) -> Outcome:
    """A value that each turn hands on as it started is not carried."""
    ends, outer = g.yielded(op.body), dict[object, g.Value](op.captures(op.body))
    same = [
        index
        for index, (start, end) in enumerate(zip(op.initial, ends, strict=False))
        if end is op.body.args[1 + index] or outer.get(end) is start or same_constant(start, end)
        if index or not op.conditional
    ]
    if not same:
        return None
    (block,) = opened(op)
    for index in same:
        block.args[1 + index].replace_all_uses_with(op.initial[index])
    starts = {op.outputs[index]: op.initial[index] for index in same}
    return with_others(op, _without(b, op, block, set(same)) | starts)


@rule("trim-carried", g.Loop)
def trim_unneeded(op: g.Loop, b: Rewriter) -> Outcome:
    """A loop carries, scans and stacks nothing that neither its readers nor its condition need."""
    wanted = {k for k, y in enumerate(op.results) if y.first_use or (k == 0 and op.conditional)}
    needed, arguments = _needs(op, wanted), op.body.args[1:]
    wanted.update(k for k in range(op.carried) if arguments[k] in needed)
    rows = {k for k in range(op.scanned) if arguments[op.carried + k] not in needed}
    if op.scanned and len(rows) == op.scanned and is_anonymous(op.most_turns or 0):
        rows.remove(0)  # it counts the turns
    if len(wanted) == len(op.results) and not rows:
        return None
    if not result_only_effects(op):
        return "its body has effects"
    dropped = set(range(len(op.results))) - wanted
    return with_others(op, _without(b, op, opened(op)[0], dropped, rows))


def _is_row_of_turn(op: g.Loop, reader: Operation) -> bool:
    """Whether the turns together pick each row of an outer tensor."""
    if not isinstance(reader, g.Gather) or reader.x not in dict(op.captures(op.body)):
        return False
    return reader.x.type.dims[reader.axis] == op.turns and not reader.x.type.is_per_axis


@rule("scan-rows", g.Loop, phase="merge")
def scan_rows(op: g.Loop, b: Rewriter) -> Outcome:
    """A loop that uses its turn only to pick each row of some tensors scans those."""
    readers = [use.operation for use in op.body.args[0].uses]
    if not readers or not isinstance(op.turns, int) or op.turns < 2:
        return None
    if not all(_is_row_of_turn(op, reader) for reader in readers):
        return None
    if any(x.type.dims[0] != op.turns for x in op.sequences):
        return "it stops before the end of what it scans"
    (block,), scanned = opened(op), list(op.sequences)
    for pick in [x for x in block.ops if isinstance(x, g.Gather) and x.inputs[1] is block.args[0]]:
        others = (axis for axis in range(pick.x.type.rank) if axis != pick.axis)
        scanned.append(g.transpose(b, pick.x, (pick.axis, *others)))
        pick.result.replace_all_uses_with(block.insert_arg(pick.result.type, len(block.args)))
        block.erase_op(pick)
    return rebuilt(b, op.like([block], scanned=scanned, trips=None), op.outputs)


def _is_worth_hoisting(op: g.Op) -> bool:
    """What widens or repeats its operands is cheaper to redo than to keep."""
    types = [value.type for value in (*op.inputs, *op.outputs)]
    if not op.is_pure or not all(isinstance(t, g.Tensor) and t.is_static for t in types):
        return False
    return sum(t.nbytes for t in op.output_types) <= sum(x.type.nbytes for x in op.inputs)


def _invariants(block: Block, fixed: set[SSAValue]) -> list[g.Op]:
    """The ops that read only `fixed` values and constants, or what such ops make."""
    found: list[g.Op] = []
    for op in g.body_ops(block):
        read = [x for x in op.operands if not isinstance(x.owner, g.Constant) or x in fixed]
        if read and fixed.issuperset(read) and _is_worth_hoisting(op):
            found.append(op)
            fixed.update(op.results)
    return found


@rule("hoist-invariants", g.Loop, phase="settle")
def hoist_invariants(op: g.Loop, b: Rewriter) -> Outcome:
    """What is the same in each turn is computed once, before a loop that is sure to turn."""
    captures = op.captures(op.body)
    if not _invariants(op.body, {inner for inner, _ in captures}):
        return None
    if not isinstance(op.turns, int) or op.turns < 1:
        return "the loop may make no turn, and then the work could fail"
    (block,) = opened(op)
    for inner in _invariants(block, {outer for _, outer in captures}):
        for moved in (*(x.owner for x in inner.operands), inner):
            if isinstance(moved, g.Op) and moved.parent is block:
                move_out(b, moved)
    remove_dead(block)
    return rebuilt(b, op.like([block]), op.outputs)
