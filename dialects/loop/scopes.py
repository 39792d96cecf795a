"""Nests, and the loops inside them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Self

from xdsl.ir import Block, Operation, OpTraits
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator

from ..fields import (
    FieldOp,
    attribute,
    flag,
    integer,
    integers,
    list_of,
    parse_operands,
    print_operands,
    require,
    text,
)
from .op import LoopOp
from .storage import Allocation, Buffer


class Scope(LoopOp):
    traits = OpTraits(lambda: (NoTerminator(),))

    @property
    def body(self) -> Block:
        return self.regions[0].block

    @staticmethod
    def parse_block(parser: Parser) -> Block:
        return parser.parse_region([]).detach_block(0)

    def verify_(self) -> None:
        require(len(self.regions) == 1 and len(self.regions[0].blocks) == 1, "needs one block")
        for op in self.body.ops:
            require(isinstance(op, LoopOp) and not isinstance(op, Nest), f"cannot hold {op.name}")
            lasting = isinstance(op, Allocation) and (op.operands or not op.on_chip)
            require(not lasting, "cannot hold an array, or a buffer with initial contents")


class Nest(Scope):
    """The loops of one kernel, or of a chain of them, with what the scheduler decided.

    `pipelined` asks for double buffering. With two operands, the first starts `lead` bytes below
    the second and overwrites its rows as they die. `traffic` and `sram` are predictions, in bytes.
    """

    name = "loop.nest"
    label = attribute(text, default="")
    layers = attribute(list_of(text), default=())
    kernels = attribute(integers, default=())
    pipelined = attribute(flag, default=False)
    lead = attribute(integer, default=0)
    traffic = attribute(integer, default=0)
    sram = attribute(integer, default=0)

    def verify_(self) -> None:
        super().verify_()
        require(
            len(self.operands) in (0, 2), "takes no operands, or a buffer and one it overwrites"
        )
        require(all(isinstance(x.owner, Buffer) for x in self.operands), "overwrites only buffers")

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        printer.print_string(" attributes" * bool(self.properties))
        self.print_attrs(printer)
        printer.print_string(" ")
        printer.print_region(self.regions[0], print_empty_block=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = parse_operands(parser)
        attrs = cls.parse_attrs(parser) if parser.parse_optional_keyword("attributes") else {}
        return cls.make(*operands, block=cls.parse_block(parser), **attrs)


class For(Scope):
    """`loop.for i = 0 to 32 step 8 { ... }`. Boxes inside may name the index."""

    name = "loop.for"
    index = attribute(text)
    start = attribute(integer)
    stop = attribute(integer)
    step = attribute(integer, default=1)

    def verify_(self) -> None:
        super().verify_()
        require(self.step > 0, "its step must be positive")
        require(isinstance(self.parent_op(), Scope), "must be inside a loop.nest")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.index} = {self.start} to {self.stop} step {self.step} ")
        printer.print_region(self.regions[0], print_empty_block=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        index = parser.parse_identifier()
        parser.parse_punctuation("=")
        start = parser.parse_integer()
        parser.parse_keyword("to")
        stop = parser.parse_integer()
        step = parser.parse_integer() if parser.parse_optional_keyword("step") else 1
        return cls.make(
            block=cls.parse_block(parser), index=index, start=start, stop=stop, step=step
        )


def walk(top: Operation) -> Iterator[Operation]:
    """The ops inside `top`, in order, but for those in the bodies of instructions and kernels."""
    if isinstance(top, Scope) or not isinstance(top, FieldOp):
        for op in (op for region in top.regions for block in region.blocks for op in block.ops):
            yield op
            if op.regions:
                yield from walk(op)
