"""Loops on tensors: each op gives a tensor of which it has made one box.

Every value has the type of the whole tensor, and the elements that nothing made are undefined.
An op with `into` gives that tensor with the box replaced. `order` is how a new tensor's axes are
to lie in memory, outermost first. Tensors of one nest with the same `slot` are never live together
(but for an elementwise result and its operand), and the schedule counts on their sharing memory.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self, cast

from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from .. import graph as g
from ..fields import (
    Invalid,
    attribute,
    flag,
    integer,
    integers,
    list_of,
    parse_operand,
    print_operands,
    require,
    text,
)
from ..graph.traits import FreshResults
from .bodies import Bodied
from .boxes import Boxed, parse_box
from .op import LoopOp
from .plans import TensorScope
from .scopes import For, Yield, parse_bindings


class Tensorial(LoopOp, g.LaidOut):
    """An op that gives one tensor."""

    output = result_def(g.Tensor)
    slot = attribute(integer, default=-1)

    @property
    def result(self) -> g.Value:
        return cast(g.Value, next(iter(self.results)))

    def verify_(self) -> None:
        super().verify_()
        known = self.result.type
        require(known.is_static and not known.is_encoded, "needs a static, plain type")


class Empty(Tensorial):
    """A tensor with no elements made yet, for a loop to fill.

    One that its nest yields is stored whole: in SRAM if it is `resident`, and with each axis
    padded to a multiple of `align`.
    """

    name = "loop.empty"
    traits = traits_def(FreshResults())
    resident = attribute(flag, default=False)

    def print(self, printer: Printer) -> None:
        self.print_attrs(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attrs = cls.parse_attrs(parser)
        parser.parse_punctuation(":")
        return cls.make(types=[parser.parse_type()], **attrs)


class Part(Tensorial, Boxed):
    """An op that makes a box of its result. Its operands are its sources, then any `into`."""

    arguments = var_operand_def()
    traits = traits_def(Pure())

    @property
    def source_count(self) -> int:
        return 1

    @property
    def sources(self) -> Sequence[g.Value]:
        return self.values[: self.source_count]

    @property
    def into(self) -> g.Value | None:
        return next(iter(self.values[self.source_count :]), None)

    def verify_(self) -> None:
        super().verify_()
        values, into = self.values, self.into
        require(0 <= len(values) - self.source_count <= 1, "has a wrong number of operands")
        require(all(isinstance(x.type, g.Tensor) for x in values), "works on tensors")
        require(isinstance(self.parent_op(), For | TensorNest), "must be inside a loop.tensor_nest")
        if into is not None:
            require(into.type == self.result.type, "must give the type that it writes into")
            is_plain = not self.order and self.slot < 0
            require(is_plain, "cannot give an order or a slot to the tensor that it writes into")

    def print_tail(self, printer: Printer) -> None:
        if self.into is not None:
            printer.print_string(" into")
            print_operands(printer, [self.into])
        self.print_attrs(printer, omit=("map",))

    @staticmethod
    def parse_into(parser: Parser) -> list[SSAValue]:
        return [parse_operand(parser)] if parser.parse_optional_keyword("into") else []


class Take(Part):
    """`loop.take %x[box]`, or `loop.take %x[box] into %y`: a box of a tensor, in its own place."""

    name = "loop.take"

    def verify_(self) -> None:
        super().verify_()
        source, result = self.sources[0].type, self.result.type
        same = (source.dims, source.element) == (result.dims, result.element)
        if not same:
            raise Invalid(f"cannot put a box of {source} into {result}")
        self.check_box(result.rank)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.sources)
        self.print_box(printer)
        self.print_tail(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, (box, indices) = parse_operand(parser), parse_box(parser)
        operands = [source, *cls.parse_into(parser)]
        attrs = cls.parse_attrs(parser)
        return cls.make(*operands, types=[operands[-1].type], box=box, indices=indices, **attrs)


class StagePart(Part, Bodied):
    """`loop.tile [box] into %y (%a = %x, ...) { graph ops }`: one box of the body's result.

    The box goes on over the axes that the body reduces. Where it starts past their beginning,
    the result is combined with what `%y` holds. `layer` is its place in its nest's `layers`.
    """

    name = "loop.tile"

    @property
    def source_count(self) -> int:
        return len(self.regions[0].block.args)

    def verify_(self) -> None:
        super().verify_()
        self.verify_body([value.type for value in self.sources], self.result.type)
        continues = any(start != 0 for start, _ in self.box[self.result.type.rank :])
        require(self.into is not None or not continues, "needs a tensor to accumulate into")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        self.print_box(printer)
        self.print_tail(printer)
        printer.print_string(" ")
        self.print_body(printer, self.sources)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        (box, indices), into = parse_box(parser), cls.parse_into(parser)
        attrs = cls.parse_attrs(parser)
        inner, sources = parse_bindings(parser)
        block = parser.parse_region(inner).detach_block(0)
        types = [value.type for value in (into or g.yielded(block))[:1]]
        return cls.make(
            *sources, *into, types=types, block=block, box=box, indices=indices, **attrs
        )


class TensorNest(TensorScope):
    """The loops of one kernel, or of a chain of them, on tensors.

    Its last result starts `lead` bytes below a tensor that it `overwrites`. A tensor that is
    written into is not read again, so each has one place in memory, from its `loop.empty` on.
    """

    name = "loop.tensor_nest"
    label = attribute(text, default="")
    layers = attribute(list_of(text), default=())
    kernels = attribute(integers, default=())
    lead = attribute(integer, default=0)

    def verify_(self) -> None:
        super().verify_()
        origins = self.origins()
        _require_single_versions(self.body, origins, set(), {})
        stored = [origins.get(value) for value in g.yielded(self.body)]
        for origin in stored:
            is_whole = isinstance(origin, Empty) and origin.parent is self.body
            require(is_whole, "must yield tensors that start as a loop.empty outside its loops")
        require(len(set(stored)) == len(stored), "yields a tensor twice")
        require(stored or not self.operands, "has no result to overwrite a tensor with")

    def origins(self) -> dict[SSAValue, Tensorial]:
        """For each version of a tensor that is made here, the op that began it."""
        found: dict[SSAValue, Tensorial] = {}

        def follow(versions: Sequence[SSAValue], earlier: SSAValue) -> None:
            if not isinstance(origin := found.get(earlier), Empty):
                raise Invalid("writes into a tensor that did not start as its own loop.empty")
            found.update(dict.fromkeys(versions, origin))

        def visit(block: Block) -> None:
            for op in block.ops:
                if isinstance(op, For):
                    for init, *versions in zip(op.operands, op.carried, op.results, strict=True):
                        follow(versions, init)
                    visit(op.body)
                elif isinstance(op, Part) and (into := op.into) is not None:
                    follow(op.results, into)
                elif isinstance(op, Tensorial):
                    found[op.result] = op

        visit(self.body)
        return found


def _require_single_versions(
    block: Block,
    origins: dict[SSAValue, Tensorial],
    spent: set[SSAValue],
    behind: dict[SSAValue, set[SSAValue]],
) -> None:
    """Only a tensor's latest version may be read, also through the views that it is `behind`."""
    for op in block.ops:
        read = {x for operand in op.operands for x in behind.get(operand, (operand,))}
        require(not read & spent, f"its {op.name} reads a tensor that was since written into")
        for value in _written(op):
            made_here = value.owner is block or value.owner.parent is block
            require(made_here, f"its {op.name} writes into a tensor that its loop does not carry")
            require(value not in spent, f"its {op.name} carries a tensor twice")
            spent.add(value)
        if isinstance(op, For):
            _require_single_versions(op.body, origins, spent, behind)
            turned = zip(op.carried, g.yielded(op.body), strict=False)
            same = all(origins[before] is origins.get(after) for before, after in turned)
            require(same, "its loop.for must yield the next version of each tensor that it carries")
        elif isinstance(op, g.Op) and op.is_view:
            behind[op.result] = read
        else:
            require(isinstance(op, Tensorial | Yield), f"cannot hold {op.name}")


def _written(op: Operation) -> Sequence[SSAValue]:
    if isinstance(op, Part):
        return [] if op.into is None else [op.into]
    return op.operands if isinstance(op, For) else ()
