"""Ops that stand for other ops: a fused kernel, and an op that only its own format knows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self

from xdsl import irdl
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, Pure

from ..fields import (
    FieldOp,
    Invalid,
    attribute,
    blob,
    list_of,
    parse_operand,
    parse_operands,
    print_operands,
    require,
    take_discardable,
    text,
)
from ..locations import located
from ..syntax import parse_text
from .builder import Builder
from .op import MANY, Op
from .traits import FreshResults
from .types import Tensor, Value


class Yield(FieldOp):
    """Ends a region, and gives its results."""

    name = "graph.yield"
    values = irdl.var_operand_def()
    traits = irdl.traits_def(IsTerminator(), Pure())

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = parse_operands(parser)
        return cls.create(operands=operands, attributes=parser.parse_optional_attr_dict())


def is_foreign(op: Operation) -> bool:
    """Whether an op of a function is from a plug-in's own dialect, and so cannot run."""
    return not (isinstance(op, FieldOp) or op.has_trait(IsTerminator))


def body_ops(block: Block) -> list[Op]:
    """A block's graph ops. It must hold no other dialect's, whose meaning npuc cannot know."""
    ops: list[Op] = []
    for op in block.ops:
        if isinstance(op, Op):
            ops.append(op)
        elif is_foreign(op):
            advice = "give it `npuc.extend.Op` as its base, or a rule that rewrites it"
            raise located(op, f"is not a graph op, so its meaning is unknown; {advice}")
    return ops


def yielded(block: Block) -> Sequence[Value]:
    """The operands of a block's terminator."""
    return tuple(block.last_op.operands if block.last_op else ())  # pyright: ignore[reportReturnType]


def print_bindings(
    printer: Printer, bindings: Iterable[tuple[SSAValue, SSAValue]], *, typed: bool = False
) -> None:
    """Print `(%inner = %outer, ...)`. If `typed`, an inner type that differs is shown."""
    printer.print_string("(")
    for position, (inner, outer) in enumerate(bindings):
        printer.print_string(", " * bool(position))
        printer.print_ssa_value(inner)
        if typed and not _are_alike(inner.type, outer.type):
            printer.print_string(" : ")
            printer.print_attribute(inner.type)
        printer.print_string(" = ")
        printer.print_ssa_value(outer)
    printer.print_string(")")


def print_body(
    printer: Printer,
    bindings: Iterable[tuple[SSAValue, SSAValue]],
    body: Block,
    *,
    typed: bool = False,
) -> None:
    """Print `(%inner = %outer, ...) { ... }`."""
    print_bindings(printer, bindings, typed=typed)
    printer.print_string(" ")
    assert body.parent is not None
    printer.print_region(body.parent, print_entry_block_args=False)


def _are_alike(a: Attribute, b: Attribute) -> bool:
    return a == b and getattr(a, "dims", None) == getattr(b, "dims", None)


def parse_body(
    parser: Parser, *leading: Parser.Argument, typed: bool = False
) -> tuple[list[SSAValue[Any]], Region]:
    """Read what `print_body` prints. The region sees only its own arguments."""

    def binding() -> tuple[Parser.Argument, SSAValue[Any]]:
        inner = parser.parse_argument(expect_type=False)
        known = parser.parse_type() if typed and parser.parse_optional_punctuation(":") else None
        parser.parse_punctuation("=")
        outer = parse_operand(parser)
        return inner.resolve(outer.type if known is None else known), outer

    bindings = parser.parse_comma_separated_list(parser.Delimiter.PAREN, binding)
    outside, parser.ssa_values = parser.ssa_values, {}
    body = parser.parse_region([*leading, *(inner for inner, _ in bindings)])
    parser.ssa_values = outside
    return [outer for _, outer in bindings], body


def verify_body(operands: Sequence[Tensor], regions: Sequence[Region]) -> None:
    require(len(regions) == 1 and len(regions[0].blocks) == 1, "needs one region of one block")
    block = regions[0].block
    require(isinstance(block.last_op, Yield), "its region must end in graph.yield")
    require(len(operands) == len(block.args), "needs one operand for each argument")
    for outer, inner in zip(operands, block.arg_types, strict=True):
        if not (isinstance(inner, Tensor) and outer.admits(inner)):
            raise Invalid(f"passes {outer} for {inner}")
    for op in block.ops:
        allowed = isinstance(op, Op | Yield) and not isinstance(op, Fused | Opaque)
        require(allowed, f"cannot hold {op.name}")


class Fused(Op):
    """One kernel: at most one anchor, with its elementwise and layout neighbours.

    The label is for people and tests; nothing depends on it.
    """

    name = "graph.fused"
    arity = (0, MANY)
    label = attribute(text)
    host = attribute(text, default="")
    """If it is given, the kernel runs on the host, for this reason."""
    region = irdl.region_def("single_block")
    traits = irdl.traits_def(IsolatedFromAbove())

    @classmethod
    def around(
        cls, inputs: Sequence[SSAValue[Any]], block: Block, label: str, **attrs: object
    ) -> Self:
        return cls.create(
            operands=inputs,
            result_types=[value.type for value in yielded(block)],
            properties=cls.convert({"label": label, **attrs}),
            regions=[Region(block)],
        )

    @classmethod
    def empty(cls, types: Sequence[Attribute], **attrs: object) -> Self:
        return cls.create(
            result_types=types, properties=cls.convert(attrs), regions=[Region(Block())]
        )

    @property
    def body(self) -> Block:
        return self.regions[0].block

    @property
    def is_quantized(self) -> bool:
        return False  # its body says what quantised operands mean

    def decompose(self, b: Builder, *operands: Value) -> Sequence[Value]:
        values: dict[SSAValue, Value] = dict(zip(self.body.args, operands, strict=True))
        for op in body_ops(self.body):
            inputs = [values[value] for value in op.inputs]
            b.location = op.location
            results = b.expand(op, inputs)
            values.update(zip(op.results, results, strict=True))
        return [values[value] for value in yielded(self.body)]

    def verify_(self) -> None:
        verify_body([x.type for x in self.inputs], self.regions)
        self.verify_definition()
        values = yielded(self.body)
        pairs = zip(self.output_types, values, strict=False)
        same = len(values) == len(self.results) and all(t.admits(y.type) for t, y in pairs)
        require(same, "yields other types than it returns")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_string_literal(self.label)
        self.print_attrs(printer, omit=("label",))
        printer.print_string(" ")
        print_body(printer, zip(self.body.args, self.inputs, strict=True), self.body)
        self.print_tail(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        label, attrs = parse_text(parser, " as the label"), cls.parse_attrs(parser)
        discardable, properties = take_discardable(attrs), cls.convert(attrs | {"label": label})
        inputs, body = parse_body(parser)
        predicate, types = cls.parse_tail(parser)
        op = cls.create(operands=inputs, result_types=types, properties=properties, regions=[body])
        op.predicate, op.attributes = predicate, discardable
        return op


class Opaque(Op):
    """An ONNX node that npuc does not know, or not in this form. It runs on the host.

    `node` is the serialised node. Operand `i` is the value that the node, or a graph inside
    it, calls `names[i]`. No rule rewrites or folds it.
    """

    name = "graph.opaque"
    arguments = irdl.var_operand_def()
    returned = irdl.var_result_def()
    traits = irdl.traits_def(FreshResults())
    kind = attribute(text)
    node = attribute(blob)
    names = attribute(list_of(text), default=())

    @property
    def is_quantized(self) -> bool:
        return False

    def result_types_for(self, declared: Sequence[Any] | None) -> Sequence[Attribute]:
        require(len(self.names) == len(self.inputs), "needs one name for each operand")
        return declared or ()
