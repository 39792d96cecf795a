"""Copies and computations, each of which writes one box of a buffer."""

from __future__ import annotations

from collections.abc import Sequence, Set
from itertools import chain
from typing import Self, cast

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation
from xdsl.irdl import operand_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind

from ..fields import (
    attribute,
    integers,
    number,
    parse_operand,
    parse_operands,
    print_operands,
    require,
)
from ..graph import Array, Window
from ..syntax import parse_expression, print_value
from .bodies import Bodied
from .boxes import Boxed, parse_box
from .scopes import For, Nest, parse_bindings
from .storage import allocation
from .types import BufferType, Memory, check_magnitudes


class WritesTarget(MemoryEffect):
    """The op writes its first operand, and reads the other buffers."""

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        op = cast(Instruction, op)
        read = (op.target, *op.sources) if op.accumulates else op.sources
        reads = {EffectInstance(MemoryEffectKind.READ, value) for value in read}
        return reads | {EffectInstance(MemoryEffectKind.WRITE, op.target)}


class Instruction(Boxed):
    """An op that writes a box of its first operand."""

    written = operand_def(BufferType)
    arguments = var_operand_def(BufferType | IndexType)
    traits = traits_def(WritesTarget())

    @property
    def target(self) -> Memory:
        return cast(Memory, next(iter(self.operands)))

    @property
    def sources(self) -> Sequence[Memory]:
        return self.values[1:]

    @property
    def accumulates(self) -> bool:
        """Whether it may add to what its target holds."""
        return False

    def verify_(self) -> None:
        super().verify_()
        scope = self.parent_op()
        while isinstance(scope, For):
            scope = scope.parent_op()
        require(isinstance(scope, Nest), "must be inside a loop.nest")
        written, *_ = map(allocation, self.values)
        require(written is self.target.owner, "cannot write through a view")
        require(not written.is_constant, "writes to a constant")

    def print_head(self, printer: Printer) -> None:
        print_operands(printer, [self.target])
        self.print_box(printer)
        printer.print_string(" = ")


class Transfer(Instruction):
    """A copy or a fill, of either dialect."""

    fill = attribute(number, default=0)
    starts = attribute(integers, default=())
    steps = attribute(integers, default=())
    counts = attribute(integers, default=())
    axes = attribute(integers, default=())
    firsts = attribute(integers, default=())
    strides = attribute(integers, default=())

    @property
    def places(self) -> list[tuple[int, int, int]]:
        """The start, step and count on each axis."""
        target, *sources = self.values
        shape = target.type.static_shape
        rank = len(shape)
        counts = sources[0].type.static_shape if sources and not self.axes else self.counts or shape
        starts, steps = self.starts or (0,) * rank, self.steps or (1,) * rank
        require(len(starts) == len(steps) == len(counts) == rank, "needs one entry for each axis")
        return list(zip(starts, steps, counts, strict=True))

    @property
    def picks(self) -> tuple[Window, ...]:
        """How each axis of the source follows the places, as they are counted from 0."""
        axes = self.axes or range(self.target.type.rank)
        lists = axes, self.strides or (1,) * len(axes), self.firsts or (0,) * len(axes)
        require(len(set(map(len, lists))) == 1, "needs one entry for each axis of its source")
        return tuple(
            Window(axis, stride, first) if axis >= 0 else Window(0, 0, first)
            for axis, stride, first in zip(*lists, strict=True)
        )

    def arranged(self, picked: Array) -> Array:
        """Elements of the source, on the target's axes."""
        if not (axes := self.axes):
            return picked
        kept = (slice(None) if axis in axes else None for axis in range(self.target.type.rank))
        order = sorted(range(len(axes)), key=axes.__getitem__)
        return picked.transpose(order)[(*[0] * axes.count(-1), *kept)]

    def verify_(self) -> None:
        super().verify_()
        target, sources = self.target.type, self.sources
        self.check_box(target.rank)
        require(len(sources) <= 1, "takes one source")
        require(not sources or sources[0].type.dtype == target.dtype, "cannot convert")
        places = self.places
        check_magnitudes(*chain.from_iterable(places))
        for (start, step, count), size in zip(places, target.static_shape, strict=True):
            inside = min(start, step - 1, count) >= 0 and start + (count - 1) * step < size
            require(inside, "its source does not fit its target")
        if self.axes or self.firsts or self.strides:
            self._check_picks()

    def _check_picks(self) -> None:
        require(self.axes, "needs axes for its firsts and strides")
        require(any(allocation(x).on_chip for x in self.sources), "can pick only from a buffer")
        shape, counts = self.sources[0].type.static_shape, [count for *_, count in self.places]
        require(len(self.axes) == len(shape), "needs one entry for each axis of its source")
        named = [axis for axis in self.axes if axis != -1]
        distinct = len(set(named).intersection(range(len(counts)))) == len(named) > 0
        require(distinct, "its axes must be different axes of its target, or -1")
        unnamed = (count for axis, count in enumerate(counts) if axis not in named)
        require(max(unnamed, default=1) == 1, "its axes leave out one that has several places")
        require(min(self.strides, default=1) > 0, "its strides must be positive")
        check_magnitudes(*self.firsts, *self.strides)
        for window, size in zip(self.picks, shape, strict=True):
            first, end = window.span(0, counts[window.axis])
            require(first >= 0 and end <= size, "picks outside its source")

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        if self.sources:
            printer.print_ssa_value(self.sources[0])
        else:
            print_value(printer, self.fill)
        self.print_attrs(printer, omit=("map", "fill"))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        target, (box, indices) = parse_operand(parser), parse_box(parser)
        parser.parse_punctuation("=")
        sources = parse_operands(parser)
        attrs = {} if sources else {"fill": parse_expression(parser)}
        attrs |= cls.parse_attrs(parser)
        return cls.make(target, *sources, box=box, indices=indices, **attrs)


class Computation(Instruction, Bodied):
    """An instruction with a body of graph ops, of either dialect."""

    @property
    def accumulates(self) -> bool:
        return any(self.ends[2 * self.target.type.rank :: 2])

    def verify_(self) -> None:
        super().verify_()
        self.verify_body([x.type.tensor for x in self.sources], self.target.type.tensor)

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        self.print_body(printer, self.sources)
        self.print_attrs(printer, omit=("map",))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        target, (box, indices) = parse_operand(parser), parse_box(parser)
        parser.parse_punctuation("=")
        inner, sources = parse_bindings(parser)
        block = parser.parse_region(inner).detach_block(0)
        attrs = cls.parse_attrs(parser)
        return cls.make(target, *sources, block=block, box=box, indices=indices, **attrs)


class Copy(Transfer):
    """`loop.copy %to[box] = %from`, or `= 0.0` to fill.

    The source's element 0 lands at `starts` of the target and its neighbours `steps` apart;
    a fill covers `counts` such places. Only what falls in the box is written.

    With `axes`, it picks `counts` elements from a buffer. Each axis of that buffer runs along one
    of the target's `axes`, from its `firsts` on and `strides` apart, or with -1 stays at its first.
    """

    name = "loop.copy"


class Compute(Computation):
    """`loop.compute %to[box] = (%a = %from, ...) { graph ops }`: one box of the body's result.

    Each operand is read where the ops say. The box goes on over the axes that the body reduces;
    where it starts past their beginning, the result is combined with what the target holds.
    """

    name = "loop.compute"
