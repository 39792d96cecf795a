"""What the scheduler sees: a list of stages, each one instruction's body, and their tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block

from ..dialects import graph as g
from ..dialects.body import Body
from ..dialects.graph import Op, Tensor, Value
from ..dialects.loop import aligned
from ..passes.analysis.mosaic import Mosaic, TooManyPieces, dense_strides, viewed, whole
from ..passes.grouping import Group, form_groups, is_view, renames
from ..targets.machine import Target
from .primitives import Primitives, is_static

Order = tuple[int, ...]
"""A tensor's axes as they lie in memory, outermost first."""


def is_constant(value: Value | None) -> bool:
    return value is not None and isinstance(value.owner, g.Constant)


class Operand(NamedTuple):
    """A tensor that an instruction reads or writes, as pieces of stored tensors."""

    type: Tensor
    pieces: Mosaic
    tensor: Value | None
    """The stored tensor that it is, unless it is a view."""
    reader: object = None
    """Set where one stage's use must not share a tile with another's."""

    @property
    def sources(self) -> list[Value]:
        return [piece.source for piece in self.pieces if piece.source is not None]

    @property
    def is_strided(self) -> bool:
        """Whether an engine could read it where it lies."""
        return len(self.pieces) == 1 and self.pieces[0].source is not None


@dataclass(eq=False)
class Stage:
    """Primitives that one engine runs in one go."""

    network: Network
    ops: Sequence[Op]
    values: list[Value]
    """What the ops read from outside, one for each of the body's operands."""
    body: Body
    result: Value
    kernel: int

    @property
    def layer(self) -> str:
        return g.layer_name(self.network.primitives.kernels[self.kernel])

    @cached_property
    def operands(self) -> list[Operand]:
        operands = [self.network.operand(value) for value in self.values]
        return [
            x._replace(reader=self) if is_constant(x.tensor) or self.indexes(position) else x
            for position, x in enumerate(operands)
        ]

    @cached_property
    def output(self) -> Operand:
        return self.network.operand(self.result)

    def indexes(self, position: int) -> bool:
        """Whether the DMA engine picks from this operand where it lies."""
        anchor = self.body.anchor
        return (
            self.body.engine == "dma"
            and anchor is not None
            and anchor.x is self.body.operands[position]
        )

    def operand_order(self, position: int) -> Order:
        """The layout in which this stage would like an operand."""
        anchor, x = self.body.anchor, self.body.operands[position]
        if anchor is not None and anchor.is_spatial and x in anchor.inputs[:2] and x.type.rank > 2:
            return _channels_last(x.type.rank)
        return self.network.order_of(self.values[position])

    @cached_property
    def leading_axes(self) -> Order:
        """The body's axes in the order in which its anchor, or its largest operand, lies."""
        body, anchor = self.body, self.body.anchor
        if anchor is not None and (anchor.is_spatial or body.engine != "vector"):
            rank = anchor.result.type.rank
            access, order = body.needed[anchor.result], range(rank)
            order = _channels_last(rank) if anchor.is_spatial else order
        elif body.operands:
            largest = max(range(len(body.operands)), key=self._weight)
            access, order = body.accesses[largest], self.operand_order(largest)
        else:
            access, order = (), ()
        return tuple(window.axis for axis in order if (window := access[axis]))

    def _weight(self, position: int) -> tuple[bool, int]:
        return not is_constant(self.values[position]), math.prod(self.values[position].type.shape)

    @cached_property
    def order(self) -> Order:
        """The layout in which this stage would like its result."""
        order = [axis for axis in dict.fromkeys(self.leading_axes) if axis < self.body.rank]
        anchor = self.body.anchor
        if isinstance(anchor, g.Reduce) and anchor.keepdims and anchor.x in self.body.operands:
            kept = self.body.needed[anchor.result]
            source = self.operand_order(self.body.operands.index(anchor.x))
            order = [window.axis for axis in source if (window := kept[axis])]
        for axis in range(self.body.rank):
            if axis not in order:
                order.insert(axis, axis)
        return tuple(order)

    @cached_property
    def halves(self) -> list[Stage]:
        """The stage as an accumulation and then, if anything follows its anchor, a finish."""
        anchor = next(op for op in self.ops if not (op.is_elementwise or op.is_view))
        early = {anchor}
        for op in reversed(self.ops):
            early.update(x.owner for x in op.inputs if op in early and isinstance(x.owner, Op))
        parts = [op for op in self.ops if op in early], [op for op in self.ops if op not in early]
        if not parts[1]:
            return [self]
        first = self.network.stage(parts[0], parts[0][-1].result, self.kernel)
        self.network.lay_out(first.result, first.order)
        return [first, self.network.stage(parts[1], self.result, self.kernel)]


def _channels_last(rank: int) -> Order:
    return (0, *range(2, rank), 1)


class Network:
    """A function's stages and host ops in order, with a layout for every stored tensor."""

    def __init__(self, function: FuncOp, target: Target) -> None:
        self.primitives = Primitives(function, target)
        self.graph = graph = self.primitives.graph
        self.strides: dict[Value, tuple[int, ...]] = {}
        self._views: dict[Value, list[Op]] = {}
        self._operands: dict[Value, Operand] = {}
        ops = g.body_ops(graph)
        groups = {group.root: group for group in form_groups(ops, self._objection, prologues=True)}
        self.steps: list[Stage | Op] = []
        for op in ops:
            if isinstance(op, g.Opaque | g.Fused):
                self.steps.append(op)
            elif op in groups:
                self.steps.append(self._grouped(groups[op]))
        self._choose_layouts(groups)

    def _objection(self, op: Op, group: Group) -> str | None:
        kernel_of = self.primitives.kernel_of
        return (
            ""
            if kernel_of[op] != kernel_of[group.ops[0]] or (op.engine == "dma" and not op.is_view)
            else None
        )

    def _grouped(self, group: Group) -> Stage:
        root, kernel = group.root, self.primitives.kernel_of[group.root]
        if len(group.ops) > 1 or not is_view(root):
            self._views |= group.views
            return self.stage(group.ops, root.result, kernel)
        # A copy: its one operand is the view itself, under a name of its own.
        twin = type(root).build(root.inputs, root.attrs)
        self._views[twin.result] = [
            *dict.fromkeys(v for c in group.views.values() for v in c),
            twin,
        ]
        block = Block(arg_types=[root.result.type])
        block.add_op(g.Yield.create(operands=block.args))
        return Stage(self, (), [twin.result], Body(block), root.result, kernel)

    def stage(self, ops: Sequence[Op], result: Value, kernel: int) -> Stage:
        block, values, known = Block(), list[Value](), dict[Value, Any]()
        b = g.Builder(block)
        for op in ops:
            inputs: list[Value] = []
            for x in op.inputs:
                constant = g.producer(x, g.Constant)
                if constant is not None and op.is_elementwise and constant.is_splat:
                    inputs.append(b.constant(constant.array))
                    continue
                if x not in known:
                    known[x] = block.insert_arg(x.type, len(values))
                    values.append(x)
                inputs.append(known[x])
            (known[op.result],) = b.insert(type(op).build(inputs, op.attrs, element=op.element))
        block.add_op(g.Yield.create(operands=[known[result]]))
        return Stage(self, ops, values, Body(block), result, kernel)

    def _choose_layouts(self, groups: dict[Op, Group]) -> None:
        """Give each tensor its producer's layout, unless a view reads it best row-major."""
        stages = [step for step in self.steps if isinstance(step, Stage)]
        exposed = [x for step in self.steps if isinstance(step, Op) for x in step.inputs]
        exposed += g.yielded(self.graph)
        for value in exposed:
            chain, x = list[Op](), value
            while (op := g.producer(x, Op)) and op not in groups and renames(op):
                chain.insert(0, op)
                x = op.x
            if chain:
                self._views.setdefault(value, chain)
        row_major = {self._base(value) for value in exposed}
        while True:
            self.strides.clear()
            self._operands.clear()
            before = len(row_major)
            for stage in stages:
                for cached in ("order", "leading_axes"):
                    vars(stage).pop(cached, None)
                for position, value in enumerate(stage.values):
                    if is_constant(value):
                        self.lay_out(value, stage.operand_order(position))
                    elif value in self._views and not self._reads_well(value):
                        row_major.update(x for op in self._views[value] for x in op.inputs)
                natural = tuple(range(stage.body.rank))
                self.lay_out(stage.result, natural if stage.result in row_major else stage.order)
            if len(row_major) == before:
                self._operands.clear()
                return

    def _base(self, value: Value) -> Value:
        return self._views[value][0].x if value in self._views else value

    def _reads_well(self, value: Value) -> bool:
        """Whether a view has no more pieces than it would have over row-major sources."""
        if not any(isinstance(op, g.Reshape) for op in self._views[value]):
            return True
        try:
            plain = len(self._mosaic(value, {}))
            return len(self._mosaic(value, self.strides, limit=4 * plain + 64)) <= plain
        except TooManyPieces:
            return False

    def _mosaic(self, value: Value, strides: dict[Value, Any], limit: float = math.inf) -> Mosaic:
        known: dict[Value, Mosaic] = {}
        for op in self._views[value]:
            parts = [known[x] if x in known else whole(x, strides.get(x)) for x in op.inputs]
            known[op.result] = viewed(op, parts, limit)
        return known[value]

    def lay_out(self, value: Value, order: Order) -> None:
        shape = value.type.shape
        if alignment := self.primitives.alignments.get(value):
            shape = [-(-size // unit) * unit for size, unit in zip(shape, alignment, strict=True)]
        self.strides.setdefault(value, dense_strides(shape, order))

    def strides_of(self, value: Value) -> tuple[int, ...]:
        return self.strides.get(value) or dense_strides(value.type.shape)

    def order_of(self, value: Value) -> Order:
        """How a value's axes lie where it is read from."""
        if (array := g.array_of(value)) is not None and value not in self.strides:
            strides: Sequence[int] = array.strides if all(array.strides) else ()
        else:
            pieces = [piece for piece in self.operand(value).pieces if piece.source is not None]
            strides = [span.stride for span in pieces[0].spans] if pieces else ()
        shape = value.type.shape
        # Axes that do not move through memory keep their places.
        moving = [a for a, stride in enumerate(strides) if stride and shape[a] > 1]
        by_stride = iter(sorted(moving, key=lambda axis: -abs(strides[axis])))
        return tuple(next(by_stride) if axis in moving else axis for axis in range(len(shape)))

    def nbytes(self, value: Value) -> int:
        """The SRAM that a stored tensor takes."""
        pairs = zip(value.type.shape, self.strides_of(value), strict=True)
        return aligned((1 + sum((n - 1) * s for n, s in pairs)) * value.type.dtype.itemsize)

    def operand(self, value: Value) -> Operand:
        if value not in self._operands:
            tensor: Value | None = value
            if value in self._views:
                pieces = self._mosaic(value, self.strides)
                source = pieces[0].source if len(pieces) == 1 else None
                same = source is not None and pieces == whole(source, self.strides.get(source))
                tensor = source if same else None
            else:
                pieces = whole(value, self.strides.get(value))
            self._operands[value] = Operand(value.type, pieces, tensor)
        return self._operands[value]

    def reads(self, step: Stage | Op | None) -> list[Value]:
        """The stored tensors, other than constants, that a step reads. None is the return."""
        if isinstance(step, Stage):
            operands = step.operands
        else:
            values = g.yielded(self.graph) if step is None else step.inputs
            operands = [self.operand(value) for value in values if is_static(value)]
        return list(dict.fromkeys(s for x in operands for s in x.sources if not is_constant(s)))
