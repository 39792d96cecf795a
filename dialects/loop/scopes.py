"""Nests, and the loops inside them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.irdl import region_def, traits_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, NoTerminator, Pure, RecursiveMemoryEffect

from ..fields import (
    FieldOp,
    attribute,
    flag,
    integer,
    integers,
    list_of,
    parse_operand,
    parse_operands,
    print_operands,
    require,
    text,
)
from ..graph.structure import print_bindings
from .op import LoopOp
from .types import BufferType, check_magnitudes

MOST_EXECUTIONS = 2**24
"""Of one nest."""


class Yield(LoopOp):
    """Ends a region of the `loop` dialect, and gives its results."""

    name = "loop.yield"
    arguments = var_operand_def()
    traits = traits_def(IsTerminator(), Pure())

    def verify_(self) -> None:
        super().verify_()
        ends = isinstance(self.parent_op(), LoopOp) and self.next_op is None
        require(ends, "must end the region of a loop op")

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        self.print_attrs(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.make(*parse_operands(parser), **cls.parse_attrs(parser))


class Scope(LoopOp):
    """An op that runs the ops in its block, and has their effects."""

    region = region_def("single_block")
    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    @property
    def body(self) -> Block:
        return self.regions[0].block

    def print_block(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_region(self.regions[0], print_entry_block_args=False, print_empty_block=False)


class Control(LoopOp):
    """An op between nests that runs one of its blocks: once, or in turns."""

    holds_nests = True
    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    @property
    def blocks(self) -> list[Block]:
        return [region.block for region in self.regions]

    @property
    def turn_range(self) -> tuple[int, int | None]:
        """The fewest turns, and the most if there is a bound."""
        return 1, 1

    @staticmethod
    def yielded(block: Block) -> Sequence[SSAValue]:
        return block.last_op.operands if isinstance(block.last_op, Yield) else ()


class Nest(Scope):
    """The loops of one kernel, or of a chain of them.

    `pipelined` asks for double buffering, and `double_buffered` says that it is done, so that
    copies overlap the computing. With two operands, the first starts `lead` bytes below the
    second and overwrites its rows as they die.
    """

    name = "loop.nest"
    overwrites = var_operand_def(BufferType)
    label = attribute(text, default="")
    layers = attribute(list_of(text), default=())
    kernels = attribute(integers, default=())
    pipelined = attribute(flag, default=False)
    double_buffered = attribute(flag, default=False)
    lead = attribute(integer, default=0)

    def verify_(self) -> None:
        super().verify_()
        require(not self.is_in_nest, "must be outside every other nest")
        require(not self.body.args, "its block takes no arguments")
        require(len(self.operands) in (0, 2), "takes a buffer and one it overwrites, or nothing")
        check_magnitudes(self.lead)
        few = length(self.body) <= MOST_EXECUTIONS
        require(few, f"runs more than the limit of {MOST_EXECUTIONS} instructions")
        for op in walk(self):
            belongs = isinstance(op, LoopOp) and not isinstance(op, Yield | Control)
            require(belongs, "cannot hold {}", op.name)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        printer.print_string(" attributes" * bool(self.properties or self.attributes))
        self.print_attrs(printer)
        self.print_block(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = parse_operands(parser)
        attrs = cls.parse_attrs(parser) if parser.parse_optional_keyword("attributes") else {}
        return cls.make(*operands, block=parser.parse_region([]).detach_block(0), **attrs)


class For(Scope):
    """`loop.for %i = 0 to 32 step 8 { ... }`. The bounds are constants, and the index a value.

    A loop on tensors carries them as `scf.for` does: `iter_args(%a = %initial)`, and a
    `loop.yield` of their next values. A loop on buffers has no terminator.
    """

    name = "loop.for"
    inits = var_operand_def()
    finals = var_result_def()
    start = attribute(integer)
    stop = attribute(integer)
    step = attribute(integer, default=1)

    @classmethod
    def over(
        cls, start: int, stop: int, step: int = 1, name: str = "i", inits: Sequence[SSAValue] = ()
    ) -> Self:
        """A loop with nothing in it yet."""
        types = [value.type for value in inits]
        block = Block(arg_types=[IndexType(), *types])
        block.args[0].name_hint = name
        return cls.make(*inits, types=types, block=block, start=start, stop=stop, step=step)

    @property
    def index(self) -> BlockArgument:
        return self.body.args[0]

    @property
    def carried(self) -> Sequence[BlockArgument]:
        return self.body.args[1:]

    @property
    def turns(self) -> range:
        """The values that the index takes."""
        return range(self.start, self.stop, self.step)

    def verify_(self) -> None:
        super().verify_()
        require(self.step > 0, "its step must be positive")
        check_magnitudes(self.start, self.stop, self.step)
        types, last = tuple(self.operand_types), self.body.last_op
        takes = tuple(self.body.arg_types) == (IndexType(), *types)
        require(takes, "its block takes the index, and then what the loop carries")
        yields = tuple(last.operand_types) if isinstance(last, Yield) else ()
        require(yields == types == tuple(self.result_types), "must yield the types that it carries")

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.index])
        printer.print_string(f" = {self.start} to {self.stop} step {self.step}")
        if self.operands:
            printer.print_string(" iter_args")
            print_bindings(printer, zip(self.carried, self.operands, strict=True))
        printer.print_string(" attributes" * bool(self.attributes))
        self.print_attrs(printer, omit=("start", "stop", "step"))
        self.print_block(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        index = parser.parse_argument(expect_type=False).resolve(IndexType())
        parser.parse_punctuation("=")
        start = parser.parse_integer()
        parser.parse_keyword("to")
        stop = parser.parse_integer()
        step = parser.parse_integer() if parser.parse_optional_keyword("step") else 1
        carries = parser.parse_optional_keyword("iter_args")
        inner, inits = parse_bindings(parser) if carries else ([], [])
        attrs = cls.parse_attrs(parser) if parser.parse_optional_keyword("attributes") else {}
        attrs |= {"start": start, "stop": stop, "step": step}
        block = parser.parse_region([index, *inner]).detach_block(0)
        return cls.make(*inits, types=[value.type for value in inits], block=block, **attrs)


def parse_bindings(parser: Parser) -> tuple[list[Parser.Argument], list[SSAValue]]:
    """Read what `print_bindings` prints. A buffer appears inside as its tensor."""

    def binding() -> tuple[Parser.Argument, SSAValue]:
        inner = parser.parse_argument(expect_type=False)
        parser.parse_punctuation("=")
        outer = parse_operand(parser)
        seen = outer.type.tensor if isinstance(outer.type, BufferType) else outer.type
        return inner.resolve(seen), outer

    pairs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, binding)
    return [inner for inner, _ in pairs], [outer for _, outer in pairs]


def length(block: Block) -> int:
    """How many ops a block runs, over every turn of its loops. An empty turn counts as one."""
    return sum(
        len(op.turns) * max(length(op.body), 1) if isinstance(op, For) else 1 for op in block.ops
    )


def walk(top: Operation) -> list[Operation]:
    """The ops inside `top`, in order, but for those in the bodies of instructions and kernels."""
    found: list[Operation] = []
    for region in top.regions if isinstance(top, _WALKED) or not isinstance(top, FieldOp) else ():
        block = region.first_block
        while block is not None:
            op = block.first_op
            while op is not None:
                found.append(op)
                if op.regions:
                    found += walk(op)
                op = op.next_op
            block = block.next_block
    return found


_WALKED = Scope, Control
