"""Branches and loops. Their regions read only their own arguments, so each is a small graph."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count, islice
from typing import Any, Self

import numpy as np
from xdsl import irdl
from xdsl.ir import Attribute, Block, BlockArgument, SSAValue, Use
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..fields import FieldOp, attribute, dim, flag, integer, parse_operand, require
from ..locations import located
from ..symbolic import Dim, anonymous, is_anonymous, maximum, minimum
from .control_op import Control, RunBlock
from .control_regions import Binding, check_passed, failure, isolate, joined
from .structure import Yield, parse_body, print_body, yielded
from .types import Array, Tensor, Value, tensor

TURN = tensor(np.int64, ())
"""The type of a loop's first argument."""


def _check_single(value: SSAValue[Any], dtype: type, what: str) -> None:
    known = value.type
    is_single = isinstance(known, Tensor) and known.element == dtype and known.size == 1
    require(is_single, "{} must be one element of {}, not {}", what, np.dtype(dtype), known)


class If(Control):
    """`graph.if %c (%a = %x) {...} else (%b = %y) {...}` gives what the chosen branch yields.

    A size in which the branches differ is a `?` of the result.
    """

    name = "graph.if"
    then_region = irdl.region_def("single_block")
    else_region = irdl.region_def("single_block")

    @classmethod
    def around(cls, condition: SSAValue[Any], then_block: Block, else_block: Block) -> Self:
        """Make a detached op of blocks that read outer values as they please."""
        operands = [condition, *isolate(then_block), *isolate(else_block)]
        return cls._made(operands, [then_block, else_block], {})

    def like(self, blocks: Sequence[Block]) -> Self:
        return self.around(self.condition, *blocks)

    @property
    def condition(self) -> Value:
        return self.x

    def _share(self, block: Block) -> slice:
        middle = 1 + len(self.blocks[0].args)
        return slice(1, middle) if block is self.blocks[0] else slice(middle, None)

    def bindings(self, block: Block) -> list[Binding]:
        return list(zip(block.args, self.inputs[self._share(block)], strict=True))

    def inferred(self) -> Sequence[Attribute]:
        self._check_regions(2)
        taken = sum(len(block.args) for block in self.blocks)
        require(
            len(self.inputs) == 1 + taken, "needs a condition, and an operand for each argument"
        )
        _check_single(self.condition, np.bool_, "the condition")
        ends = [yielded(block) for block in self.blocks if failure(block) is None]
        reasons = [fail.reason for block in self.blocks if (fail := failure(block))]
        require(ends, f"has no branch that can run: {'; '.join(dict.fromkeys(reasons))}")
        require(len(ends[0]) == len(ends[-1]), "its branches yield different numbers of values")
        return [joined(a.type, b.type) for a, b in zip(ends[0], ends[-1], strict=True)]

    def run(self, operands: Sequence[Any], run_block: RunBlock) -> Sequence[Any]:
        block = self.blocks[not operands[0].item()]
        return self._run_region(block, operands[self._share(block)], run_block)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.condition)
        self.print_attrs(printer)
        for lead, block in zip((" ", " else "), self.blocks, strict=True):
            printer.print_string(lead)
            print_body(printer, self.bindings(block), block, typed=True)
        self.print_tail(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, attrs = parse_operand(parser), cls.parse_attrs(parser)
        first, then_region = parse_body(parser, typed=True)
        parser.parse_keyword("else")
        second, else_region = parse_body(parser, typed=True)
        return cls._parsed(parser, [condition, *first, *second], attrs, [then_region, else_region])


class Loop(Control):
    """`graph.loop %i to %n {carried = 1, scanned = 1} (%h = %h0, %row = %xs, %w = %w0) {...}`.

    `%i` counts the turns. The first `carried` arguments start as their operands and are then what
    the last turn yielded first; the next `scanned` are row `%i` of theirs; the rest are their
    operands. The results are the carried values, and then each further yield of all turns, stacked.
    It ends after `trips` or `%n` turns, at the end of the rows, or, if it is `conditional`,
    when the first carried value is false before a turn.
    """

    name = "graph.loop"
    carried = attribute(integer, default=0)
    scanned = attribute(integer, default=0)
    trips = attribute(dim, default=None)
    conditional = attribute(flag, default=False)
    region = irdl.region_def("single_block")

    @classmethod
    def around(
        cls,
        block: Block,
        carried: Sequence[SSAValue[Any]] = (),
        scanned: Sequence[SSAValue[Any]] = (),
        *,
        trips: Dim | None = None,
        limit: SSAValue[Any] | None = None,
        conditional: bool = False,
    ) -> Self:
        """Make a detached op of a block that reads outer values as it pleases.

        The block's arguments are the turn, the carried values and the rows.
        """
        operands = [*([] if limit is None else [limit]), *carried, *scanned, *isolate(block)]
        attrs = {"carried": len(carried), "scanned": len(scanned), "conditional": conditional}
        return cls._made(operands, [block], attrs if trips is None else attrs | {"trips": trips})

    def like(self, blocks: Sequence[Block], **changes: Any) -> Self:
        """`changes` are arguments of `around`."""
        own: dict[str, Any] = {"carried": self.initial, "scanned": self.sequences}
        own |= {"trips": self.trips, "limit": self.limit, "conditional": self.conditional}
        return self.around(blocks[0], **(own | changes))

    @property
    def body(self) -> Block:
        return self.regions[0].block

    @property
    def limit(self) -> Value | None:
        """The most turns, if a value says that."""
        return self.x if len(self.inputs) == len(self.body.args) else None

    @property
    def _bound(self) -> Sequence[Value]:
        return self.inputs[self.limit is not None :]

    @property
    def initial(self) -> Sequence[Value]:
        """What the carried values start as."""
        return self._bound[: self.carried]

    @property
    def sequences(self) -> Sequence[Value]:
        """The operands of which each turn reads a row."""
        return self._bound[self.carried : self.carried + self.scanned]

    @property
    def most_turns(self) -> Dim | None:
        """What `trips` and the rows allow, if they say anything."""
        most = None if self.trips is None else maximum(self.trips, 0)
        if lengths := [x.type.dims[0] for x in self.sequences]:
            length = next((size for size in lengths if isinstance(size, int)), lengths[0])
            most = length if most is None else minimum(most, length)
        return most

    @property
    def turns(self) -> Dim | None:
        """How often the body runs, unless the data decides that."""
        most = None if self.conditional or self.limit is not None else self.most_turns
        return None if most is None or is_anonymous(most) else most

    def bindings(self, block: Block) -> list[Binding]:
        return list(zip(block.args[1:], self._bound, strict=True))

    def captures(self, block: Block) -> list[Binding]:
        return self.bindings(block)[self.carried + self.scanned :]

    def _fed_type(self, inner: BlockArgument, outer: SSAValue[Any]) -> Attribute:
        is_row = 0 < inner.index - self.carried <= self.scanned
        if is_row and isinstance(inner.type, Tensor):
            return inner.type.with_dims((outer.type.dims[0], *inner.type.dims))
        return inner.type

    def _check(self) -> None:
        self._check_regions(1)
        args, own = self.body.args, self.carried + self.scanned
        require(args and args[0].type == TURN, "its first argument must be {}", TURN)
        require(len(args) - len(self.inputs) in (0, 1), "needs an operand for each argument")
        are_there = min(self.carried, self.scanned) >= 0 and own < len(args)
        require(are_there, "carries and scans more than its operands")
        require(failure(self.body) is None, "its body cannot run")
        require(len(yielded(self.body)) >= self.carried, "must yield each carried value")
        for x in self.sequences:
            require(isinstance(x.type, Tensor) and x.type.rank, "cannot scan {}", x.type)
        lengths = {size for x in self.sequences if isinstance(size := x.type.dims[0], int)}
        require(len(lengths) < 2, "scans operands that differ in length")
        if self.limit is not None:
            _check_single(self.limit, np.int64, "the limit")
        if self.conditional:
            require(self.carried, "needs a carried condition")
            for value in (self.initial[0], yielded(self.body)[0]):
                _check_single(value, np.bool_, "the condition")
        ends = self.conditional or self.scanned or self.limit is not None or self.trips is not None
        require(ends, "never ends")

    def inferred(self) -> Sequence[Attribute]:
        self._check()
        ends, types = yielded(self.body), list[Attribute]()
        for start, inner, end in zip(self.initial, self.body.args[1:], ends, strict=False):
            check_passed(end.type, inner.type)
            types.append(joined(start.type, end.type))
        turns = anonymous() if self.turns is None else self.turns
        for row in (end.type for end in ends[self.carried :]):
            require(type(row) is Tensor and not row.is_per_axis, "cannot stack {}", row)
            sizes = [anonymous() if is_anonymous(size) else size for size in row.dims]
            types.append(row.with_dims((turns, *sizes)))
        return types

    def run(self, operands: Sequence[Any], run_block: RunBlock) -> Sequence[Any]:
        bound, own = operands[self.limit is not None :], self.carried + self.scanned
        state, sequences = bound[: self.carried], bound[self.carried : own]
        if len(lengths := set(map(len, sequences))) > 1:
            raise located(self, "scans operands that differ in length")
        limits = [*lengths, *([] if self.trips is None else [integer(self.trips)])]
        limits += [] if self.limit is None else [operands[0].item()]
        rows: list[Sequence[Array]] = []
        for turn in islice(count(), max(min(limits), 0) if limits else None):
            if self.conditional and not state[0].item():
                break
            given = np.array(turn, np.int64), *state, *(x[turn, ...] for x in sequences)
            ends = run_block(self.body, (*given, *bound[own:]))
            state = ends[: self.carried]
            if row := ends[self.carried :]:
                rows.append(row)
        return *state, *stacked(self, rows, self.output_types[self.carried :])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.body.args[0])
        if self.limit is not None:
            printer.print_string(" to ")
            printer.print_ssa_value(self.limit)
        self.print_attrs(printer)
        printer.print_string(" ")
        print_body(printer, self.bindings(self.body), self.body, typed=True)
        self.print_tail(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        turn = parser.parse_argument(expect_type=False).resolve(TURN)
        limit = [parse_operand(parser)] if parser.parse_optional_keyword("to") else []
        attrs = cls.parse_attrs(parser)
        bound, region = parse_body(parser, turn, typed=True)
        return cls._parsed(parser, [*limit, *bound], attrs, [region])


def stacked(op: FieldOp, rows: Sequence[Sequence[Array]], types: Sequence[Tensor]) -> list[Array]:
    """A loop's results of these types, from what each of its turns yielded for them."""
    if any(x.shape != y.shape for row in rows for x, y in zip(row, rows[0], strict=True)):
        raise located(op, "stacks rows that differ in shape")
    return list(map(np.stack, zip(*rows, strict=True)) if rows else map(_no_rows, types))


def _no_rows(stacked: Tensor) -> Array:
    sizes = [size if isinstance(size, int) else 0 for size in stacked.dims[1:]]
    return np.empty((0, *sizes), stacked.dtype)


def passed_on(use: Use) -> list[Value]:
    """The values that an operand of a branch, a loop or their yields becomes."""
    op, found = use.operation, list[Any]()
    if isinstance(op, Control):
        value = op.operands[use.index]
        found += [inner for b in op.blocks for inner, outer in op.bindings(b) if outer is value]
    elif isinstance(op, Yield) and isinstance(parent := op.parent_op(), Control):
        found += parent.results[use.index : use.index + 1]
        if isinstance(parent, Loop) and use.index < parent.carried:
            found.append(parent.body.args[1 + use.index])
    return found


def captured(value: Value) -> Value:
    """The value from outside any branches and loops that this one simply is; or else itself."""
    while isinstance(block := value.owner, Block) and isinstance(op := block.parent_op(), Control):
        outer = next((outer for inner, outer in op.captures(block) if inner is value), None)
        if outer is None:
            break
        value = outer
    return value
