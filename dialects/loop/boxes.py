"""Ops that name places in a tensor, as `affine.load` does: by a map, and indices as operands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..fields import Invalid, attribute, require
from ..graph import Box
from ..symbolic import Dim, Dims, Expr, substitute
from .affine import Indices, end_text, from_map, parse_end, print_indexed, reach, to_map
from .op import LoopOp
from .scopes import For
from .types import check_magnitudes


def whole_box(sizes: Sequence[int]) -> Box:
    return tuple([(0, size) for size in sizes])


def _affine_map(value: object) -> AffineMapAttr:
    if not isinstance(value, AffineMapAttr):
        raise Invalid("must be an affine map")
    return value


def _bound(ends: Dims, indices: Mapping[str, SSAValue]) -> tuple[AffineMapAttr, list[SSAValue]]:
    stored, names = to_map(ends)
    for name in names:
        if name not in indices:
            raise Invalid(f"'{name}' is not the index of an enclosing loop")
    return stored, [indices[name] for name in names]


class Indexed(LoopOp):
    """An op whose last operands are loop indices, one for each dimension of its `map`."""

    map = attribute(_affine_map, default=AffineMapAttr(AffineMap(0, 0, ())))

    @classmethod
    def make(
        cls,
        *operands: SSAValue,
        ends: Sequence[Dim] = (),
        indices: Mapping[str, SSAValue] | None = None,
        **others: Any,
    ) -> Self:
        """`ends` are expressions over symbols, and `indices` says which index each symbol is."""
        if not ends:
            return super().make(*operands, **others)
        stored, used = _bound(tuple(ends), indices or {})
        return super().make(*operands, *used, map=stored, **others)

    @property
    def values(self) -> Sequence[SSAValue[Any]]:
        """The operands that are not indices."""
        operands = tuple(iter(self.operands))
        if "map" not in self.properties:  # as for most allocations
            return operands
        return operands[: len(operands) - self.map.data.num_dims]

    @property
    def indices(self) -> Indices:
        if not (count := self.map.data.num_dims):
            return {}
        return {f"d{k}": index for k, index in enumerate(tuple(iter(self.operands))[-count:])}

    @property
    def ends(self) -> Dims:
        """The map's results, over the symbols in `indices`."""
        return from_map(self.map)

    def substitute(self, index: SSAValue, value: Dim, **more: SSAValue) -> None:
        """Put a number in place of an index, or an expression over the indices named in `more`."""
        values = {name: value for name, known in self.indices.items() if known is index}
        ends = tuple(substitute(end, values) for end in self.ends)
        stored, used = _bound(ends, {**self.indices, **more})
        self.operands = [*self.values, *used]
        self.set(map=stored)

    def verify_(self) -> None:
        super().verify_()
        count, ends = self.map.data.num_dims, self.ends
        require(not count or len(self.operands) >= count, "needs an index for each dimension")
        largest: dict[str, int] = {}
        for name, index in self.indices.items():
            loop = index.owner.parent_op()
            if not (isinstance(loop, For) and index in loop.body.args[:1]):
                raise Invalid("its indices must be those of loops")
            largest[name] = max(abs(loop.start), abs(loop.stop))
        check_magnitudes(*[reach(end, largest) for end in ends if isinstance(end, Expr)])


class Boxed(Indexed):
    """An op on a box: its map gives a start and then a stop for each axis."""

    @classmethod
    def make(cls, *operands: SSAValue, box: Box = (), **others: Any) -> Self:
        return super().make(*operands, ends=[end for pair in box for end in pair], **others)

    @property
    def box(self) -> Box:
        ends = self.ends
        return tuple(zip(ends[::2], ends[1::2], strict=False))

    def check_box(self, rank: int) -> None:
        count = len(self.map.data.results)
        if count != 2 * rank:
            raise Invalid(f"its box needs {rank} ranges, not {count / 2:g}")

    def print_box(self, printer: Printer) -> None:
        ranges = [f"{end_text(start)} : {end_text(stop)}" for start, stop in self.box]
        print_indexed(printer, f"[{', '.join(ranges)}]", self.indices)


def parse_box(parser: Parser) -> tuple[Box, Indices]:
    """Read `[0 : 8, %row : %row + 1]`."""
    indices: Indices = {}

    def one() -> tuple[Dim, Dim]:
        start = parse_end(parser, indices)
        parser.parse_punctuation(":")
        return start, parse_end(parser, indices)

    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, one)), indices
