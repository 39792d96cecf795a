"""Memory: arrays off the chip, buffers on it, and views of either."""

from __future__ import annotations

import math
from collections.abc import Sequence, Set
from typing import Any, Self, cast

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import operand_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind, Pure

from ..fields import (
    Invalid,
    attribute,
    integer,
    parse_operand,
    parse_operands,
    print_operands,
    require,
)
from ..graph import Constant, Tensor, Value
from ..symbolic import Dim, Dims
from .affine import Indices, end_text, parse_end, print_indexed
from .boxes import Indexed
from .op import LoopOp
from .types import BufferType, Memory, aligned, check_magnitudes


class Storage(LoopOp):
    """An op whose result is memory."""

    memory = result_def(BufferType)

    @property
    def result(self) -> Memory:
        return cast(Memory, next(iter(self.results)))

    @property
    def type(self) -> BufferType:
        return self.result.type


class Allocates(MemoryEffect):
    """The op's result is new memory."""

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.ALLOC, op.results[0])}


class Allocation(Storage, Indexed):
    """Memory of its own. A tensor operand is its first contents, which the host puts there."""

    arguments = var_operand_def()
    traits = traits_def(Allocates())

    @classmethod
    def make(cls, *operands: SSAValue, origin: Sequence[Dim] = (), **others: Any) -> Self:
        return super().make(*operands, ends=origin if any(origin) else (), **others)

    @property
    def on_chip(self) -> bool:
        raise NotImplementedError

    @property
    def initial(self) -> Value | None:
        return next(iter(self.values), None)

    @property
    def origin(self) -> Dims:
        """The first element of the tensor that it holds, over the symbols in `indices`."""
        return self.ends or (0,) * self.type.rank

    @property
    def is_whole(self) -> bool:
        return self.type.is_whole and not any(self.ends)

    @property
    def is_constant(self) -> bool:
        return False

    @property
    def size(self) -> int:
        """The bytes that it takes."""
        return aligned(self.type.nbytes)

    @property
    def place(self) -> int | None:
        """Its address, once it has one."""
        return None

    def verify_(self) -> None:
        super().verify_()
        memory, size = self.type, 1
        for stride, count in sorted(zip(memory.strides, memory.held, strict=True)):
            require(count <= 1 or stride >= size, "its strides make elements share a place")
            size = stride * count if count > 1 else size
        require(not memory.offset, "has an offset, which only a view may have")
        require(len(self.ends) in (0, memory.rank), "its origin needs an entry for each axis")
        require(len(self.values) <= 1, "takes at most its initial contents")
        if (initial := self.initial) is not None or not self.on_chip:
            require(self.is_whole, "must hold its whole tensor")
            require(not self.is_in_nest, "must be outside every nest")
        if initial is not None:
            given = initial.type
            same = isinstance(given, Tensor) and given.dims == memory.held
            if not (same and given.dtype == memory.dtype):
                raise Invalid(f"cannot hold {given}")

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.values)
        if any(ends := self.ends):
            print_indexed(printer, f" origin [{', '.join(map(end_text, ends))}]", self.indices)
        self.print_attrs(printer, omit=("map",))
        printer.print_string(" : ")
        printer.print_attribute(self.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, origin, indices = parse_operands(parser), list[Dim](), Indices()
        if parser.parse_optional_keyword("origin"):
            origin = parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE, lambda: parse_end(parser, indices)
            )
        attrs = cls.parse_attrs(parser)
        parser.parse_punctuation(":")
        types = [parser.parse_type()]
        return cls.make(*operands, types=types, origin=origin, indices=indices, **attrs)


class OffChip(Allocation):
    @property
    def on_chip(self) -> bool:
        return False

    @property
    def is_constant(self) -> bool:
        return (initial := self.initial) is not None and isinstance(initial.owner, Constant)


class OnChip(Allocation):
    copies = attribute(integer, default=1)
    slot = attribute(integer, default=-1)

    @property
    def on_chip(self) -> bool:
        return True

    @property
    def size(self) -> int:
        return super().size * self.copies

    def verify_(self) -> None:
        super().verify_()
        require(self.copies > 0, "needs at least one copy")
        check_magnitudes(self.size)


class Array(OffChip):
    """A whole tensor, off the chip. One that starts as a constant is read-only."""

    name = "loop.array"


class Buffer(OnChip):
    """On-chip memory for a tensor, or for a box of it from `origin` on. It is fresh each time.

    With two `copies`, the turns of its loop alternate between them. Buffers of one nest with the
    same `slot` share their bytes.
    """

    name = "loop.buffer"


class View(Storage):
    """`loop.view %base : type to type`: a whole tensor's memory, read with other strides."""

    name = "loop.view"
    source = operand_def(BufferType)
    traits = traits_def(Pure())

    @property
    def base(self) -> Allocation:
        return cast(Allocation, self.operands[0].owner)

    def verify_(self) -> None:
        super().verify_()
        base, seen = self.operands[0].owner, self.type
        if not (isinstance(base, Allocation) and base.is_whole and seen.is_whole):
            raise Invalid("must view a whole tensor")
        require(base.type.dtype == seen.dtype, "cannot convert")
        itemsize = seen.dtype.itemsize
        dense = base.type.nbytes == math.prod(base.type.held) * itemsize
        require(dense, "its operand has gaps between its elements")
        reaches = ((n - 1) * stride for n, stride in zip(seen.held, seen.strides, strict=True))
        low = (seen.offset + sum(min(reach, 0) for reach in reaches)) * itemsize
        inside = 0 <= low <= base.type.nbytes - seen.nbytes
        require(inside or not seen.nbytes, "reaches outside its operand")

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        self.print_attrs(printer)
        printer.print_string(" : ")
        printer.print_list((*self.operand_types, self.type), printer.print_attribute, " to ")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        base, attrs = parse_operand(parser), cls.parse_attrs(parser)
        parser.parse_punctuation(":")
        # What a view reads depends on its operand's layout, so the text states that too.
        if (stated := parser.parse_type()) != base.type:
            raise Invalid(f"its operand is {base.type}, not {stated}")
        parser.parse_keyword("to")
        return cls.make(base, types=[parser.parse_type()], **attrs)


def allocation(value: SSAValue) -> Allocation:
    """The op that owns the memory behind a value."""
    owner = value.owner
    if isinstance(owner, View):
        return owner.base
    if not isinstance(owner, Allocation):
        raise Invalid("its operands must be buffers, arrays or views")
    return owner
