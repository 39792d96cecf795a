"""The `loop` dialect: loops over tiles of buffers, with no machine in sight.

Every buffer has the type of the whole tensor that it holds a part of, and every box is in that
tensor's coordinates. A box is clipped to the tensor, and an op whose box is empty does nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

from xdsl.ir import Block, Operation, OpTraits, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator

from .body import Body
from .fields import (
    FieldOp,
    Invalid,
    attribute,
    dim,
    flag,
    integer,
    integers,
    list_of,
    number,
    parse_operand,
    parse_operands,
    print_operands,
    require,
    text,
)
from .graph import Box, Op, Tensor, Value
from .graph.structure import parse_body, print_body, verify_body
from .symbolic import Dim, Expr, symbols
from .syntax import parse_expression, print_value

ALIGNMENT = 16
"""Every buffer starts at a multiple of this many bytes."""
LARGEST_NUMBER = 2**48
"""Of an index, a stride or an address, so that the simulator's 64-bit arithmetic holds it."""


def aligned(nbytes: Any) -> Any:
    return (nbytes + (ALIGNMENT - 1)) // ALIGNMENT * ALIGNMENT


def _magnitude(value: Any) -> int:
    parts = tuple(value.terms.values()) if isinstance(value, Expr) else value
    if isinstance(parts, tuple):
        return max(map(_magnitude, parts), default=0)
    return abs(value) if isinstance(value, int) else 0


def _range(pair: Any) -> tuple[Dim, Dim]:
    start, stop = pair
    return dim(start), dim(stop)


box = list_of(_range)


def print_box(printer: Printer, ranges: Box) -> None:
    printer.print_string(f"[{', '.join(f'{start} : {stop}' for start, stop in ranges)}]")


def parse_box(parser: Parser) -> Box:
    def one() -> tuple[Any, Any]:
        start = parse_expression(parser)
        parser.parse_punctuation(":")
        return start, parse_expression(parser)

    return tuple(parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, one) or ())


class LoopOp(FieldOp):
    """The base of both lower dialects."""

    @classmethod
    def convert(cls, values: dict[str, Any]) -> dict[str, Any]:
        properties = super().convert(values)
        for key, value in properties.items():
            if key != "fill" and _magnitude(value.data) > LARGEST_NUMBER:
                raise Invalid(f"attribute '{key}' is above the limit of {LARGEST_NUMBER}")
        return properties

    @classmethod
    def make(
        cls,
        *operands: SSAValue,
        type: Tensor | None = None,
        block: Block | None = None,
        **attrs: Any,
    ) -> Self:
        return cls.create(
            operands=operands,
            result_types=[] if type is None else [type],
            properties=cls.convert(attrs),
            regions=[] if block is None else [Region(block)],
        )

    def check_box(self, ranges: Box, rank: int) -> None:
        require(len(ranges) == rank, f"its box needs {rank} ranges, not {len(ranges)}")
        free = set(symbols(end for pair in ranges for end in pair))
        op: Operation | None = self
        while op := op.parent_op():
            free.discard(op.index if isinstance(op, For) else "")
        require(not free, f"'{min(free, default='')}' is not the index of an enclosing loop")


class Storage(LoopOp):
    """An op whose result is memory: `%b = loop.buffer %initial [box] {...} : type`."""

    box = attribute(box, default=())

    @property
    def result(self) -> Value:
        return self.results[0]  # pyright: ignore[reportReturnType]

    @property
    def type(self) -> Tensor:
        return self.result.type

    def verify_(self) -> None:
        require(
            len(self.results) == 1 and isinstance(self.results[0].type, Tensor), "gives a tensor"
        )
        require(self.type.is_static and not self.type.is_encoded, "needs a static, plain type")

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        if self.box:
            printer.print_string(" ")
            print_box(printer, self.box)
        self.print_attrs(printer, omit=("box",))
        printer.print_string(f" : {self.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, ranges, attrs = parse_operands(parser), parse_box(parser), cls.parse_attrs(parser)
        parser.parse_punctuation(":")
        declared: Any = parser.parse_type()
        return cls.make(*operands, type=declared, **attrs | {"box": ranges})


class Allocation(Storage):
    """Memory of its own. An operand is its initial contents, which the host puts there."""

    on_chip: ClassVar[bool]
    strides = attribute(integers)
    """In elements."""

    @property
    def held(self) -> tuple[int, ...]:
        """How many elements of each axis it holds at a time."""
        return self.type.shape

    @property
    def nbytes(self) -> int:
        if not all(self.held):
            return 0
        span = sum((n - 1) * stride for n, stride in zip(self.held, self.strides, strict=True))
        return (span + 1) * self.type.dtype.itemsize

    def verify_(self) -> None:
        super().verify_()
        require(
            len(self.strides) == len(self.held) == self.type.rank, "needs a stride for each axis"
        )
        size = 1
        for stride, count in sorted(zip(self.strides, self.held, strict=True)):
            require(count <= 1 or stride >= size, "its strides make elements share a place")
            size = stride * count if count > 1 else size
        require(len(self.operands) <= 1, "takes at most its initial contents")
        for initial in self.operand_types:
            same = isinstance(initial, Tensor) and initial.dtype == self.type.dtype
            same = same and initial.dims == self.type.dims == self.held  # pyright: ignore
            require(same, f"cannot hold {initial}")


class Array(Allocation):
    """A whole tensor, off the chip."""

    name = "loop.array"
    on_chip = False


class Buffer(Allocation):
    """On-chip memory for a box of a tensor, or all of it. It is fresh each time it is reached.

    It holds `extents` elements of each axis, from the box's start. The axis `rolls` is instead
    indexed modulo its extent. With two `copies`, turns alternate between them. Buffers of one
    nest with the same `slot` are never live together.
    """

    name = "loop.buffer"
    on_chip = True
    extents = attribute(integers, default=())
    rolls = attribute(integer, default=-1)
    copies = attribute(integer, default=1)
    slot = attribute(integer, default=-1)

    @property
    def held(self) -> tuple[int, ...]:
        return self.extents or self.type.shape

    def verify_(self) -> None:
        super().verify_()
        if self.box:
            self.check_box(self.box, self.type.rank)
        require(self.rolls < self.type.rank, "rolls along an axis that it lacks")
        require(self.copies > 0 and min(self.extents, default=1) > 0, "must hold something")


class View(Storage):
    """Part of a whole tensor's memory, seen with other strides, from element `offset` on."""

    name = "loop.view"
    offset = attribute(integer, default=0)
    strides = attribute(integers)

    @property
    def base(self) -> Allocation:
        return self.operands[0].owner  # pyright: ignore[reportReturnType]

    def verify_(self) -> None:
        super().verify_()
        require(len(self.operands) == 1, "takes one operand")
        base = self.operands[0].owner
        whole = isinstance(base, Allocation) and base.held == base.type.shape and not base.box
        require(whole and self.base.type.dtype == self.type.dtype, "must view a whole tensor")
        require(len(self.strides) == self.type.rank, "needs a stride for each axis")
        reaches = [(n - 1) * s for n, s in zip(self.type.shape, self.strides, strict=True)]
        low = self.offset + sum(min(reach, 0) for reach in reaches)
        end = (low + sum(map(abs, reaches)) + 1) * self.type.dtype.itemsize
        require(low >= 0 and end <= self.base.nbytes, "reaches outside its operand")


def storage(value: SSAValue) -> Storage:
    require(isinstance(value.owner, Storage), "its operands must be buffers, arrays or views")
    return value.owner  # pyright: ignore[reportReturnType]


def allocation(value: SSAValue) -> Allocation:
    """The op that owns the memory behind a value."""
    op: Any = storage(value)
    return op.base if isinstance(op, View) else op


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


class Instruction(LoopOp):
    """An op that writes a box of its first operand."""

    box = attribute(box)

    @property
    def target(self) -> Value:
        return self.operands[0]  # pyright: ignore[reportReturnType]

    @property
    def sources(self) -> Sequence[Value]:
        return self.operands[1:]  # pyright: ignore[reportReturnType]

    def verify_(self) -> None:
        require(self.operands, "needs a target")
        require(isinstance(self.parent_op(), Scope), "must be inside a loop.nest")
        for operand in self.operands:
            storage(operand)

    def print_head(self, printer: Printer) -> None:
        print_operands(printer, [self.target])
        print_box(printer, self.box)
        printer.print_string(" = ")


class Copy(Instruction):
    """`loop.copy %to[box] = %from`, or `= 0.0` to fill.

    The source's element 0 lands at `starts` of the target and its neighbours `steps` apart;
    a fill covers `counts` such places. Only what falls in the box is written.
    """

    name = "loop.copy"
    fill = attribute(number, default=0)
    starts = attribute(integers, default=())
    steps = attribute(integers, default=())
    counts = attribute(integers, default=())

    @property
    def places(self) -> list[tuple[int, int, int]]:
        """The start, step and count on each axis."""
        shape, rank = self.target.type.shape, self.target.type.rank
        counts = self.sources[0].type.shape if self.sources else self.counts or shape
        lists = self.starts or (0,) * rank, self.steps or (1,) * rank, counts
        require(all(len(values) == rank for values in lists), "needs one entry for each axis")
        return list(zip(*lists, strict=True))

    def verify_(self) -> None:
        super().verify_()
        self.check_box(self.box, self.target.type.rank)
        require(len(self.sources) <= 1, "takes one source")
        require(all(x.type.dtype == self.target.type.dtype for x in self.sources), "cannot convert")
        for (start, step, count), size in zip(self.places, self.target.type.shape, strict=True):
            inside = start >= 0 and step > 0 and start + (count - 1) * step < size
            require(inside, "its source does not fit its target")

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        if self.sources:
            printer.print_ssa_value(self.sources[0])
        else:
            print_value(printer, self.fill)
        self.print_attrs(printer, omit=("box", "fill"))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        target, ranges = parse_operand(parser), parse_box(parser)
        parser.parse_punctuation("=")
        sources = parse_operands(parser)
        fill = {} if sources else {"fill": parse_expression(parser)}
        return cls.make(target, *sources, **cls.parse_attrs(parser) | fill | {"box": ranges})


class Compute(Instruction):
    """`loop.compute %to[box] = (%a = %from, ...) { graph ops }`: one box of the body's result.

    Each operand is read where the ops say. The box goes on over the axes that the body reduces;
    where it starts past their beginning, the result is combined with what the target holds.
    """

    name = "loop.compute"

    @cached_property
    def body(self) -> Body:
        return Body(self.regions[0].block)

    def verify_(self) -> None:
        super().verify_()
        verify_body(self.sources, self.regions)
        body = self.body
        for op in body.ops:
            tiles = len(op.results) == 1 and (not op.is_view or op.name == "graph.transpose")
            require(tiles and not op.is_quantized, f"cannot hold {op.name}")
        require(self.target.type.admits(body.result.type), f"its body yields {body.result.type}")
        self.check_box(self.box, len(body.sizes))
        whole = self.box[body.rank :] == tuple((0, size) for size in body.sizes[body.rank :])
        bare = body.anchor is not None and body.anchor.result is body.result
        require(whole or bare, "nothing may follow a partial reduction")

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        print_body(printer, self.sources, self.regions[0])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        target, ranges = parse_operand(parser), parse_box(parser)
        parser.parse_punctuation("=")
        sources, region = parse_body(parser)
        return cls.make(target, *sources, block=region.detach_block(0), box=ranges)


def walk(top: Operation) -> Iterator[Operation]:
    """The ops inside `top`, in order, but for those in the bodies of instructions and kernels."""
    if not isinstance(top, Compute | Op):
        for region in top.regions:
            for op in region.ops if region.blocks else ():
                yield op
                if op.regions:
                    yield from walk(op)


OPS = [Array, Buffer, View, Nest, For, Copy, Compute]
