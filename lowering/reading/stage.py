"""A stage: the primitives that one engine runs in one go, and the layouts that suit them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import graph as g
from ...dialects.body import Body
from ...dialects.fields import Invalid
from ...dialects.graph import Op, Value
from ...dialects.locations import located
from ...passes.fusion.kernel import isolated
from .layout import Layout, Operand, Order, is_constant


class Origin(NamedTuple):
    """The kernel that a stage came from."""

    number: int
    label: str
    layer: str


def _channels_last(rank: int) -> Order:
    return (0, *range(2, rank), 1)


def _body_of(op: g.StageOp) -> Body:
    body = getattr(op, "analysis", None)
    if not (isinstance(body, Body) and body.describes(op.body)):
        try:
            body = op.analysis = Body(op.body)
        except Invalid as error:
            raise located(op, error) from None
    return body


class Stage:
    """A `graph.stage` as the scheduler sees it. With no `ops`, it is a copy of a view."""

    def __init__(
        self,
        layout: Layout,
        op: g.StageOp,
        values: Sequence[Value] | None = None,
        result: Value | None = None,
    ) -> None:
        """A half is in no block and uses no value yet, so it is given its `values`."""
        self.layout, self.op = layout, op
        self.values = op.inputs if values is None else values
        """What the ops read from outside, one for each of the body's operands."""
        self.result = result or op.result
        self.kernel = Origin(op.kernel, op.label, op.layer)
        self.body = _body_of(op)
        self.ops = [inner for inner in self.body.ops if not isinstance(inner, g.Constant)]

    @cached_property
    def operands(self) -> list[Operand]:
        """A tensor that the body takes twice has a tile for each use."""
        operands, shared = list[Operand](), set[Operand]()
        for position, x in enumerate(map(self.layout.operand, self.values)):
            if is_constant(x.tensor) or self.indexes(position) or x in shared:
                x = Operand(x.type, x.pieces, x.tensor, reader=self.body.operands[position])
            else:
                shared.add(x)
            operands.append(x)
        return operands

    @cached_property
    def sources(self) -> list[Value]:
        """The stored tensors, other than constants, that it reads."""
        return self.layout.sources(self.values)

    @cached_property
    def output(self) -> Operand:
        return self.layout.operand(self.result)

    def indexes(self, position: int) -> bool:
        """Whether the DMA engine picks from this operand where it lies."""
        anchor, x = self.body.anchor, self.body.operands[position]
        return anchor is not None and anchor.engine == "dma" and anchor.x is x

    def operand_order(self, position: int) -> Order:
        """The layout in which this stage would like an operand."""
        anchor, x = self.body.anchor, self.body.operands[position]
        if anchor is not None and anchor.is_spatial and x in anchor.inputs[:2] and x.type.rank > 2:
            return _channels_last(x.type.rank)
        return self.layout.order(self.values[position])

    @property
    def leading_axes(self) -> Order:
        """The body's axes in the order in which its anchor, or else its largest operand, lies."""
        body, anchor = self.body, self.body.anchor
        if anchor is not None and (anchor.is_spatial or anchor.engine != "vector"):
            access, rank = body.needed[anchor.result], anchor.result.type.rank
            order = _channels_last(rank) if anchor.is_spatial else range(rank)
            keeps_axes = isinstance(anchor, g.Gather) and anchor.x.type.rank == rank
            if keeps_axes and anchor.x in body.operands:
                order = self.operand_order(body.operands.index(anchor.x))
        else:
            sizes = [(not is_constant(x), math.prod(x.type.static_shape)) for x in self.values]
            largest = sizes.index(max(sizes))
            access, order = body.accesses[largest], self.operand_order(largest)
        return tuple(window.axis for axis in order if (window := access[axis]))

    @cached_property
    def order(self) -> Order:
        return self.preferred_order()

    def preferred_order(self) -> Order:
        """The layout in which this stage would like its result."""
        body, anchor = self.body, self.body.anchor
        axes = self.leading_axes
        if isinstance(anchor, g.Reduce) and anchor.keepdims and anchor.x in body.operands:
            kept, source = body.needed[anchor.result], body.operands.index(anchor.x)
            axes = [window.axis for axis in self.operand_order(source) if (window := kept[axis])]
        order = [axis for axis in dict.fromkeys(axes) if axis < body.rank]
        for axis in range(body.rank):
            if axis not in order:
                order.insert(axis, axis)
        return tuple(order)

    @cached_property
    def halves(self) -> list[Stage]:
        """The stage as an accumulation and then, if anything follows its anchor, a finish."""
        anchor = self.body.anchor
        if anchor is None or anchor.result is self.body.result:
            return [self]
        early: set[object] = {anchor}
        for op in reversed(self.body.ops):
            early.update(x.owner for x in op.inputs if op in early)
        outer: dict[SSAValue, Value] = dict(zip(self.body.operands, self.values, strict=True))
        first = self._half([op for op in self.body.ops if op in early], outer)
        first.op.set(order=first.order)
        outer[anchor.result] = first.result
        rest = self._half([op for op in self.body.ops if op not in early], outer, self.result)
        return [first, rest]

    def _half(
        self, ops: Sequence[Op], outer: dict[SSAValue, Value], result: Value | None = None
    ) -> Stage:
        copies: dict[SSAValue, SSAValue] = {}
        clones = [op.clone(copies) for op in ops]
        read, block = isolated(clones, clones[-1].outputs)
        number, label, layer = self.kernel
        op = g.StageOp.around((), block, label, kernel=number, layer=layer)
        op.location = self.op.location
        return Stage(self.layout, op, [outer[x] for x in read], result)

    def split(self) -> list[Stage]:
        """Put the halves in the IR. This stage's op becomes the second, and keeps its result."""
        first, *rest = self.halves
        for second in rest:
            first.op.operands = first.values
            Rewriter.insert_op(first.op, InsertPoint.before(self.op))
            self.op.operands = second.values
            self.op.regions[0].erase_block(0)
            second.op.regions[0].move_blocks(self.op.regions[0])
            second.op = self.op
        return self.halves
