"""Gives each value that crosses a block's edge in memory a stage of its own to write it there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import graph as g
from ...dialects.graph import Value
from ...dialects.locations import set_hint
from ..reading.boundary import (
    Boundary,
    is_storable,
    operand_positions,
    readers,
    sequenced,
    works_in_place,
)
from ..reading.layout import is_constant, views_behind


def hand_over(block: Block, kernels: Iterator[int]) -> None:
    """Insert the copies that a block needs. `kernels` numbers them."""
    for op in [op for op in block.ops if isinstance(op, g.Loop) and sequenced(op)]:
        # A loop writes its carried values over their first ones.
        places = operand_positions(op, op.body)
        for position in map(places.__getitem__, Boundary(op.body).updated.values()):
            if not (_is_stage(first := op.inputs[position]) and first.has_one_use()):
                _copy(op, position, kernels)
    boundary, end = Boundary(block), block.last_op
    if end is None or not boundary.stored:
        return
    changing = {k: x for k, x in boundary.updated.items() if end.operands[k] is not x}
    for position, value in enumerate(g.yielded(block)):
        sources = {value, *(x for view in views_behind(value) for x in view.inputs)}
        if position in boundary.stored and position not in boundary.updated:
            is_ready = _is_own_stage(value, end)
        else:
            is_ready = sources.isdisjoint(changing.values())
        if not is_ready:
            _copy(end, position, kernels)
    # From here on, no copy reads an argument that is written over.
    order = {op: k for k, op in enumerate(block.ops)}
    sizes = Counter(op.kernel for op in order if isinstance(op, g.StageOp))
    for position, argument in changing.items():
        value = g.yielded(block)[position]
        if not (_is_own_stage(value, end) and _may_overwrite(value, argument, order, sizes)):
            _copy(end, position, kernels)


def copy_constant_outputs(block: Block, kernels: Iterator[int]) -> None:
    """C gives every output in its arena, so the schedule must find room for these too."""
    for position, value in enumerate(g.yielded(block)):
        if block.last_op and is_storable(value) and is_constant(value):
            _copy(block.last_op, position, kernels)


def _is_stage(value: Value) -> bool:
    return isinstance(value.owner, g.StageOp)


def _is_own_stage(value: Value, end: Operation) -> bool:
    """Whether a stage makes a value that is yielded once, and that the host does not read."""
    others = [op for op in readers(value) if not (isinstance(op, g.StageOp) or sequenced(op))]
    return _is_stage(value) and others == [end]


def _may_overwrite(
    value: Value, argument: Value, order: dict[Operation, int], sizes: Counter[int]
) -> bool:
    stage = value.owner
    assert isinstance(stage, g.StageOp)
    for reader in readers(argument):
        if reader is stage:
            if sizes[stage.kernel] > 1 or not works_in_place(stage, argument):
                return False
        elif order[reader] > order[stage] or (
            isinstance(reader, g.StageOp) and reader.kernel == stage.kernel
        ):
            return False
    return True


def _copy(reader: Operation, position: int, kernels: Iterator[int]) -> None:
    value = reader.operands[position]
    body = Block(arg_types=[value.type])
    body.add_op(g.Yield.create(operands=body.args))
    maker = reader if isinstance(value.owner, Block) else value.owner
    layer = maker.layer if isinstance(maker, g.StageOp) else g.layer_name(maker)
    stage = g.StageOp.around([value], body, "copy", kernel=next(kernels), layer=layer)
    stage.location = maker.location
    set_hint(stage.result, value.name_hint)
    Rewriter.insert_op(stage, InsertPoint.before(reader))
    reader.operands[position] = stage.result
