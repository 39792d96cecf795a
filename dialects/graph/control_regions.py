"""What the regions of branches and loops share: their isolation and their types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from xdsl import irdl
from xdsl.ir import Attribute, Block, BlockArgument, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure

from ..fields import FieldOp, Invalid, attribute, require, text
from ..locations import set_hint
from ..symbolic import anonymous
from ..syntax import parse_text
from .constants import Constant, Range, Sizes, compact
from .op import refined
from .types import Foreign, Tensor, Value

Binding = tuple[BlockArgument[Any], Value]
"""An argument of a region, and the operand that feeds it."""

COPIED_BYTES = 2**12
"""A constant of up to this size is copied into each region that reads it."""


class Fail(FieldOp):
    """`graph.fail "why"` ends a branch that cannot run, such as one meant for other sizes."""

    name = "graph.fail"
    reason = attribute(text)
    traits = irdl.traits_def(IsTerminator(), Pure())

    @classmethod
    def block(cls, reason: object, arguments: Sequence[Attribute] = ()) -> Block:
        op = cls.create(properties=cls.convert({"reason": str(reason)}))
        return Block([op], arg_types=arguments)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_string_literal(self.reason)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(properties=cls.convert({"reason": parse_text(parser, " as the reason")}))


def failure(block: Block) -> Fail | None:
    return block.last_op if isinstance(block.last_op, Fail) else None


def is_copied(value: SSAValue[Any]) -> bool:
    """Whether a region that reads this value gets a copy of the op that makes it."""
    op = value.owner
    if not isinstance(op, Constant | Sizes | Range) or op.operands:
        return False
    return not isinstance(op, Constant) or compact(op.array).nbytes <= COPIED_BYTES


def isolate(block: Block) -> list[SSAValue[Any]]:
    """Give a block an argument, or a copy, for each outer value that it reads. List the former."""
    inner: dict[SSAValue, SSAValue] = {}
    captured: list[SSAValue] = []

    def inside(value: SSAValue) -> SSAValue:
        owner = value.owner
        if (owner if isinstance(owner, Block) else owner.parent) is block:
            return value
        if value not in inner:
            if not isinstance(owner, Block) and is_copied(value):
                block.insert_op_before(copy := owner.clone(), op)
                copy.location, inner[value] = owner.location, copy.results[0]
            else:
                inner[value] = block.insert_arg(value.type, len(block.args))
                captured.append(value)
            set_hint(inner[value], value.name_hint)
        return inner[value]

    for op in list(block.ops):
        if (operands := tuple(map(inside, op.operands))) != tuple(op.operands):
            op.operands = operands
    return captured


def joined(a: Attribute, b: Attribute) -> Attribute:
    """What is known of a value that has one of two types."""
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        require(a.element_type == b.element_type, "gives both {} and {}", a, b)
        if a.rank == b.rank:
            pairs = zip(a.dims, b.dims, strict=True)
            return a.with_dims(x if x == y else anonymous() for x, y in pairs)
    return a if a == b else Foreign(b"")


def widened(start: Tensor, inner: Tensor, end: Tensor) -> Tensor:
    """The type of a carried value, given that a turn on the type `inner` gives the type `end`."""
    sizes = zip(start.dims, inner.dims, end.dims, strict=True)
    return inner.with_dims(
        anonymous() if first == now != last else now for first, now, last in sizes
    )


def reconciled(declared: Attribute, inferred: Attribute) -> Attribute:
    if isinstance(declared, Tensor) and isinstance(inferred, Tensor):
        return refined(declared, inferred)
    if not isinstance(declared, Foreign):
        raise Invalid(f"the result type is {inferred}, not {declared}")
    return inferred if isinstance(inferred, Tensor) else declared


def check_passed(given: Attribute, taken: Attribute) -> None:
    """A foreign type may stand for any value, such as a tensor whose rank changes."""
    fits = isinstance(given, Tensor) and isinstance(taken, Tensor) and given.admits(taken)
    require(fits or isinstance(taken, Foreign), "passes {} for {}", given, taken)
