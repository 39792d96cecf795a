"""Reads If, Loop and Scan. An If whose condition is known is the branch that it takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

import numpy as np
from xdsl.ir import Attribute, Block
from xdsl.rewriter import Rewriter

from ....dialects import graph as g
from ....dialects.fields import Invalid, integer, integers, require
from ....dialects.symbolic import Dim
from ....errors import NpucError
from ..arithmetic import Known, Operand, Unsupported, as_value, is_nameable
from ..inference import item_type
from ..node import Imported, Node, importer, resolve_axis, supported
from ..protos import kind_of, pb, type_message
from ..scopes import names_read
from ..state import IllFormed
from .sequences import rows_as_sequence

FAILING = "npuc.fail"
"""The name of a branch that was written for a `graph.fail`. Its doc string holds the reason."""
_DEEPEST = 6
"""How deeply loops may nest. Each level may double how often a body is read."""


def _graph(value: object) -> pb.GraphProto:
    if not isinstance(value, pb.GraphProto):
        raise Invalid("must be a graph")
    return value


def _region(
    n: Node,
    types: Sequence[Attribute],
    build: Callable[[Sequence[g.Value]], Sequence[Operand]],
    *,
    may_fail: bool = False,
) -> Block:
    """A block with arguments of these types, which yields what `build` makes of them."""
    block = Block(arg_types=types)
    try:
        with n.graph.region(block):
            ends = build(cast("Sequence[g.Value]", block.args))
            block.add_op(g.Yield.create(operands=[n.b.value(end) for end in ends]))
    except NpucError as error:
        block.erase(safe_erase=False)
        if may_fail and isinstance(error, IllFormed):
            return g.Fail.block(error)
        raise Unsupported(str(error)) from None
    return block


def _built(n: Node, blocks: Sequence[Block], make: Callable[[], g.Control]) -> Sequence[g.Value]:
    try:
        op = make()
    except Invalid as error:
        for block in blocks:
            block.drop_all_references()
        if all(map(g.failure, blocks)):
            raise IllFormed(str(error)) from None
        raise Unsupported(str(error)) from None
    for index, result in enumerate(op.results):
        if result.type == g.Foreign(b""):
            ends = [g.yielded(block)[index].type for block in blocks if not g.failure(block)]
            Rewriter.replace_value_with_new_type(result, _unranked(ends))
    return n.b.insert(op)


def _unranked(types: Sequence[Attribute]) -> g.Foreign:
    """The type of a value that has one of these, which differ in more than their sizes."""
    told = next((known for known in types if known != g.Foreign(b"")), types[0])
    message = type_message(told)
    if (item := item_type(message)).HasField("tensor_type"):
        item.tensor_type.ClearField("shape")
    return g.Foreign(message.SerializeToString())


def _branch(n: Node, graph: pb.GraphProto) -> Block:
    if graph.name == FAILING:
        return g.Fail.block(graph.doc_string)
    return _region(n, (), lambda _: n.graph.inline(graph), may_fail=n.graph.is_narrowed)


def _ranks(block: Block) -> list[int | None]:
    return [getattr(end.type, "rank", None) for end in g.yielded(block)]


@importer("If")
def _if(n: Node) -> Imported:
    graphs = n.get("then_branch", _graph), n.get("else_branch", _graph)
    for graph in graphs:
        is_fit = not graph.input and len(graph.output) == len(n.message.output)
        require(is_fit, "has an unfit branch")
    if type(condition := n.operand(0)) is Known:
        if (taken := graphs[not n.scalar(0)]).name == FAILING:
            raise IllFormed(taken.doc_string)
        return n.graph.inline(taken)
    blocks = [_branch(n, graphs[0])]
    try:
        blocks.append(_branch(n, graphs[1]))
    except Unsupported:
        blocks[0].erase(safe_erase=False)
        raise
    if not any(map(g.failure, blocks)) and _ranks(blocks[0]) != _ranks(blocks[1]):
        # PyTorch's `squeeze` is such an If, and what follows it often takes only one of the ranks.
        faults = [n.graph.fault_after(n.message, graph) for graph in graphs]
        for index, fault in enumerate(faults):
            if fault is not None and None in faults:
                blocks[index].erase(safe_erase=False)
                blocks[index] = g.Fail.block(fault)
    return _built(n, blocks, lambda: g.If.around(as_value(condition), *blocks))


def _next_type(start: Attribute, inner: Attribute, end: Attribute) -> Attribute:
    """What can be said of a carried value, given that a turn on `inner` gives `end`."""
    match start, inner, end:
        case g.Tensor(), g.Tensor(), g.Tensor() if end.rank == inner.rank:
            return g.widened(start, inner, end)
        case _:
            return inner if inner == end else _unranked([inner])


def _body(
    n: Node,
    starts: Sequence[g.Value],
    rows: Sequence[g.Tensor],
    build: Callable[[Sequence[g.Value]], Sequence[Operand]],
) -> Block:
    """Import a loop's body again and again, until the types that it carries hold for every turn."""
    supported(n.graph.loops < _DEEPEST, "lies in too many loops")
    types: list[Attribute] = [start.type for start in starts]
    while True:
        n.graph.loops += 1
        try:
            block = _region(n, [g.TURN, *types, *rows], build)
        finally:
            n.graph.loops -= 1
        ends = zip(starts, types, g.yielded(block), strict=False)
        wider = [_next_type(start.type, inner, end.type) for start, inner, end in ends]
        if [getattr(t, "dims", t) for t in wider] == [getattr(t, "dims", t) for t in types]:
            return block
        block.erase(safe_erase=False)
        types = wider


def _declared_ones(info: pb.ValueInfoProto) -> tuple[int, ...]:
    """The turn and the condition are scalars, unless the body declares them as vectors."""
    return (1,) * len(info.type.tensor_type.shape.dim)


def _is_true(x: Operand | None) -> bool:
    array = x.array if type(x) is Known else g.array_of(x) if x else None
    return array is not None and array.size == 1 and bool(array.item())


def _is_collected(n: Node, graph: pb.GraphProto, index: int) -> bool:
    """Whether a carried sequence starts empty, and the body only appends one item to it."""
    if n.graph.sequences.get(n.operands[2 + index]) != ():
        return False
    old, new = graph.input[2 + index].name, graph.output[1 + index].name
    readers = [node for node in graph.node if {old, new}.intersection(names_read(node))]
    ends = [info.name for info in graph.output if info.name in (old, new)]
    found = [(kind_of(x), x.input[0], any(x.input[2:]), *x.output) for x in readers if x.input]
    return len(readers) == 1 and (found, ends) == ([("SequenceInsert", old, False, new)], [new])


@importer("Loop")
def _loop(n: Node) -> Imported:
    """As in ONNX Runtime, the body's condition ends even a loop that was given none."""
    graph, count = n.get("body", _graph), max(len(n.operands) - 2, 0)
    is_fit = len(graph.input) == 2 + count and len(graph.output) == 1 + len(n.message.output)
    supported(is_fit and len(graph.output) > count, "has an unfit body")
    if collected := [index for index in range(count) if _is_collected(n, graph, index)]:
        with suppress(Unsupported):
            return _looped(n, graph, count, collected)
    return _looped(n, graph, count, ())


def _looped(n: Node, graph: pb.GraphProto, count: int, collected: Sequence[int]) -> Imported:
    """The sequences that are `collected` are not carried: the loop stacks their items."""
    given = [n.b.value(n.of_any_type(2 + index)) for index in range(count)]
    starts = [x for index, x in enumerate(given) if index not in collected]
    going = n.operand(1) if n.has(1) else Known(True)
    limit, trips = n.operand(0) if n.has(0) else None, cast("Dim | None", None)
    if type(limit) is Known and limit.is_nameable and limit.array.size == 1:
        limit, trips = None, limit.array.item()

    def turn(args: Sequence[g.Value]) -> Sequence[Operand]:
        n.graph.trips |= {args[0]: trips} if isinstance(trips, int) else {}
        index = g.reshape(n.b, args[0], _declared_ones(graph.input[0]))
        truth = Known(np.full(_declared_ones(graph.input[1]), True))
        carried = iter(args[1:])
        inputs = [x if k in collected else next(carried) for k, x in enumerate(given)]
        condition, *ends = n.graph.inline(graph, [index, truth, *inputs])
        items = [_only_item(n, ends[k]) for k in collected]
        return [*(y for k, y in enumerate(ends) if k not in collected), *items, condition]

    block = _body(n, starts, (), turn)
    *ends, condition = g.yielded(block)
    conditional = not (n.has(0) and _is_true(going) and _is_true(condition))

    def make() -> g.Loop:
        cast(g.Yield, block.last_op).operands = [condition, *ends] if conditional else ends
        if conditional:
            supported(type(condition.type) is g.Tensor, "has a condition of no known rank")
            block.insert_arg(condition.type, 1)
            starts.insert(0, n.b.value(g.reshape(n.b, as_value(going), condition.type.dims)))
        most = limit and n.b.value(limit)
        return g.Loop.around(block, starts, trips=trips, limit=most, conditional=conditional)

    results = list(_built(n, [block], make)[conditional:])
    kept = len(results) - len(collected)
    results, stacks = results[:kept], results[kept:]
    for index, stack in zip(collected, stacks, strict=True):
        results.insert(index, rows_as_sequence(n, stack))
    return results


def _only_item(n: Node, sequence: Operand) -> Operand:
    """Items of sizes that the data decides may differ from turn to turn, and then do not stack."""
    items = n.graph.sequences.get(sequence, ())
    supported(len(items) == 1 and all(map(is_nameable, items[0].type.dims)), "has uneven items")
    return items[0]


def _moved_first(axis: int, rank: int) -> tuple[int, ...]:
    """The permutation that brings one axis to the front."""
    return axis, *(other for other in range(rank) if other != axis)


def _reversed(n: Node, x: g.Value, backward: int) -> g.Value:
    length = x.type.dims[0]
    supported(not backward or n.opset >= 10 or isinstance(length, int), "could not be written back")
    return g.slice_axis(n.b, x, 0, length - 1, length, -1) if backward else x


@importer("Scan")
def _scan(n: Node) -> Imported:
    supported(n.opset >= 9, "has a batch axis")
    graph, operands = n.get("body", _graph), [n.b.value(x) for x in n.all_operands()]
    scanned = n.get("num_scan_inputs", integer)
    carried = len(operands) - scanned
    stacked = len(graph.output) - carried
    is_fit = len(graph.input) == len(operands) and len(graph.output) == len(n.message.output)
    supported(is_fit and 0 <= carried < len(operands) and stacked >= 0, "has an unfit body")

    def ways(side: str, count: int) -> list[tuple[int, int]]:
        names = f"scan_{side}_axes", f"scan_{side}_directions"
        axes, directions = (n.get(name, integers, (0,) * count) for name in names)
        require(len(axes) == len(directions) == count, f"needs one axis for each {side}")
        return list(zip(axes, directions, strict=True))

    sequences: list[g.Value] = []
    for x, (axis, backward) in zip(operands[carried:], ways("input", scanned), strict=True):
        perm = _moved_first(resolve_axis(axis, x.type.rank), x.type.rank)
        sequences.append(_reversed(n, g.transpose(n.b, x, perm), backward))
    starts, rows = operands[:carried], [x.type.with_dims(x.type.dims[1:]) for x in sequences]
    block = _body(n, starts, rows, lambda args: n.graph.inline(graph, args[1:]))
    results = list(_built(n, [block], lambda: g.Loop.around(block, starts, sequences)))
    for index, (axis, backward) in enumerate(ways("output", stacked), carried):
        y = _reversed(n, results[index], backward)
        perm = _moved_first(resolve_axis(axis, y.type.rank), y.type.rank)
        results[index] = g.transpose(n.b, y, g.inverse(perm))
    return results
