"""Writes branches as If, and loops as Scan where they only scan and else as Loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from xdsl.ir import Attribute, Block

from ....dialects import graph as g
from ....dialects.fields import Invalid
from ....dialects.locations import located
from ....dialects.symbolic import anonymous, is_anonymous
from ..emitter import Emitter, Written, exporter
from ..lines import SHARED_ELEMENTS, InnerGraph, Line, Port, live
from .control import FAILING
from .slices import flips

_TRUTH = g.tensor(np.bool_, ())


def _copy(source: str, name: str, e: Emitter) -> Line:
    array, _, foreign = e.constants.get(source, (None, "", None))
    if array is None or foreign is not None or array.size > SHARED_ELEMENTS or e.opset < 9:
        return Line("Identity", (source,), (name,), {})
    return Line("Constant", (), (name,), {"value": array})


def _body(e: Emitter, inputs: Sequence[Port], write: Callable[[], Sequence[Port]]) -> InnerGraph:
    """The graph that `write` makes. Runtimes want each output from a node of its own."""
    with e.inner_graph() as lines:
        for name, known in inputs:
            e.sizes.offer(name, known)
        ends = write()
        free = {name for line in lines for name in line.outputs}
        outputs: list[Port] = []
        for name, known in ends:
            if name in free:
                free.remove(name)
            else:
                lines.append(_copy(name, name := e.fresh(), e))
            outputs.append((name, known))
    return InnerGraph(inputs, live(lines, [name for name, _ in outputs]), outputs)


def _write_ops(op: g.Control, block: Block, e: Emitter) -> list[Port]:
    e.names.update((inner, e.name(outer)) for inner, outer in op.captures(block))
    for inner in g.body_ops(block):
        try:
            e.export(inner)
        except Invalid as error:
            raise located(inner, error) from None
    return [(e.name(end), end.type) for end in g.yielded(block)]


def _write_failure(types: Sequence[Attribute], e: Emitter) -> list[Port]:
    """Read beyond a table's end, at an index that no runtime can know before it gets there."""
    index = e.cast(e.node("RandomUniform", shape=[1], low=2.0, high=3.0), np.int64)
    ports: list[Port] = []
    for known in types:
        if not isinstance(known, g.Tensor):
            raise Invalid(f"has a branch that cannot run, which ONNX cannot say for {known}")
        y = e.node("Gather", np.zeros((1,) * max(known.rank, 1), known.dtype), index)
        y = y if known.rank else e.node("Reshape", y, np.zeros(0, np.int64))
        ports.append((y, known.with_dims(anonymous() for _ in known.dims)))
    return ports


def _branch(op: g.If, block: Block, e: Emitter) -> InnerGraph:
    if (fail := g.failure(block)) is None:
        return _body(e, (), lambda: _write_ops(op, block, e))
    body = _body(e, (), lambda: _write_failure(op.result_types, e))
    return body._replace(name=FAILING, doc=fail.reason)


@exporter(g.If)
def _if(op: g.If, e: Emitter) -> Written:
    then, other = (_branch(op, block, e) for block in op.blocks)
    graphs = {"then_branch": then, "else_branch": other}
    return e.holder("If", len(op.results), [op.condition], graphs)


def _ports(values: Sequence[g.Value], e: Emitter) -> list[Port]:
    e.names.update((value, e.fresh()) for value in values)
    return [(e.names[value], value.type) for value in values]


def _arguments(op: g.Loop) -> Sequence[g.Value]:
    return cast("Sequence[g.Value]", op.body.args)


def _only_scans(op: g.Loop) -> bool:
    turn, *arguments = _arguments(op)
    if op.conditional or op.limit is not None or op.trips is not None or turn.first_use:
        return False
    types = [x.type for x in arguments[: op.carried]]
    return all(isinstance(t, g.Tensor) and not any(map(is_anonymous, t.dims)) for t in types)


def _scanned_way(x: g.Value) -> tuple[g.Value, int, int]:
    """What a Scan reads in place of `x`, along which axis, and whether from the end."""
    axis = backward = 0
    while True:
        if (flip := g.producer(x, g.Slice)) and flips(flip, axis):
            x, backward = flip.x, 1 - backward
        elif (move := g.producer(x, g.Transpose)) and _keeps_others(move.perm, axis):
            x, axis = move.x, move.perm[axis]
        else:
            return x, axis, backward


def _keeps_others(perm: Sequence[int], axis: int) -> bool:
    """Whether the other axes of a transpose's result keep their order."""
    others = [*perm[:axis], *perm[axis + 1 :]]
    return others == sorted(others)


def _stacking_transpose(y: g.Value) -> g.Transpose | None:
    """The only reader of `y`, if it merely moves the turns to another axis."""
    move = y.get_user_of_unique_use()
    if isinstance(move, g.Transpose) and _keeps_others(move.perm, move.perm.index(0)):
        return move
    return None


def _scan(op: g.Loop, e: Emitter) -> Written:
    inputs = _ports(_arguments(op)[1 : 1 + op.carried + op.scanned], e)
    body = _body(e, inputs, lambda: _write_ops(op, op.body, e))
    sources, axes, directions = zip(*map(_scanned_way, op.sequences), strict=True)
    moves = [_stacking_transpose(y) for y in op.outputs[op.carried :]]
    lists = {
        "scan_input_axes": axes,
        "scan_input_directions": directions,
        "scan_output_axes": [move.perm.index(0) if move else 0 for move in moves],
    }
    attributes = {key: list(values) for key, values in lists.items() if any(values)}
    operands = [*op.initial, *sources]
    attributes = {"num_scan_inputs": op.scanned, **attributes}
    names = list(e.holder("Scan", len(op.results), operands, {"body": body}, **attributes))
    for index, move in enumerate(moves, op.carried):
        if move:
            e.memo["stacked", move] = names[index]
            names[index] = e.node("Transpose", names[index], perm=g.inverse(move.perm))
    return names


def _limit(op: g.Loop, e: Emitter) -> str:
    most = None if op.most_turns is None else e.sizes.element(op.most_turns, 0)
    if op.limit is None or most is None:
        return most or e.name(op.limit)
    return e.node("Where", e.node("Less", op.limit, most), op.limit, most)


@exporter(g.Loop)
def _loop(op: g.Loop, e: Emitter) -> Written:
    if e.opset >= 9 and op.scanned and _only_scans(op):
        return _scan(op, e)
    turn, *carried = _ports(_arguments(op)[: 1 + op.carried], e)
    going = carried[0] if op.conditional else (e.fresh(), _TRUTH)
    # ONNX does not give the last condition, so one that is read is carried a second time.
    skipped = int(op.conditional and (op.results[0].first_use is None and len(op.results) > 1))
    if op.conditional and not skipped:
        carried[0] = e.fresh(), going[1]

    def write() -> list[Port]:
        for row, x in zip(_arguments(op)[1 + op.carried :], op.sequences, strict=False):
            e.names[row] = name = e.node("Gather", x, turn[0])
            e.sizes.offer(name, row.type)
        ends = _write_ops(op, op.body, e)
        return [ends[0] if op.conditional else going, *ends[skipped:]]

    body = _body(e, [turn, going, *carried[skipped:]], write)
    operands = [_limit(op, e), op.initial[0] if op.conditional else None, *op.initial[skipped:]]
    names = e.holder("Loop", len(op.results) - skipped, operands, {"body": body})
    return [*operands[1 : 1 + skipped], *names]
