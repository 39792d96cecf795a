"""The part of a sequence that one turn of a `loop.repeat` works on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from xdsl.ir import Block, Operation, Use
from xdsl.irdl import traits_def

from ..fields import Invalid, attribute, flag, require
from ..graph.order import is_row_major
from ..graph.traits import FreshResults
from .instructions import Instruction
from .scopes import Control
from .storage import Allocation, View


class Row(Allocation):
    """`loop.row %sequence : type`, first in a `loop.repeat`: the turn's row of a row-major tensor.

    Its address moves on by its own size in each turn. The turn reads it or, if it `fills` it,
    must write all of it.
    """

    name = "loop.row"
    traits = traits_def(FreshResults())
    fills = attribute(flag, default=False)

    @property
    def base(self) -> Allocation:
        return cast(Allocation, self.operands[0].owner)

    @property
    def on_chip(self) -> bool:
        return self.base.on_chip

    @property
    def is_constant(self) -> bool:
        return self.base.is_constant

    @property
    def initial(self) -> None:
        return None

    def verify_(self) -> None:
        repeat = self.parent_op()
        is_first = self.prev_op is None or isinstance(self.prev_op, Row)
        if not (isinstance(repeat, Control) and len(repeat.regions) == 1 and is_first):
            raise Invalid("must come first in a loop.repeat")
        owners = [x.owner for x in self.operands]
        is_outer = len(owners) == 1 and isinstance(owners[0], Allocation)
        require(is_outer and self.base.parent is not self.parent, "takes a buffer from outside")
        super().verify_()
        whole, (least, most) = self.base.type, repeat.turn_range
        is_plain = self.is_whole and self.base.is_whole and whole.dtype == self.type.dtype
        are_dense = all(is_row_major(x.held, x.strides) for x in (whole, self.type))
        require(
            is_plain and are_dense, "it and its operand must be whole, row-major and of one type"
        )
        if most is None or most * self.type.nbytes > whole.nbytes:
            raise Invalid("its operand has fewer rows than its loop may have turns")
        others = [use for use in _uses(self.base, repeat) if use.operation is not self]
        if self.fills:
            require(least * self.type.nbytes == whole.nbytes, "may leave rows of its operand empty")
            require(not self.is_constant, "writes to a constant")
            require(not others, "fills a buffer that its loop also uses in another way")
        else:
            require(
                not any(map(_writes, (*others, *self.result.uses))), "is written to in its loop"
            )


def rows_of(block: Block) -> list[Row]:
    return [op for op in block.ops if isinstance(op, Row)]


def _uses(memory: Operation, within: Operation) -> Iterator[Use]:
    for use in memory.results[0].uses:
        if isinstance(use.operation, View):
            yield from _uses(use.operation, within)
        elif within.is_ancestor(use.operation):
            yield use


def _writes(use: Use) -> bool:
    op = use.operation
    return op.fills if isinstance(op, Row) else isinstance(op, Instruction) and use.index == 0
