"""The DMA work and the buffers that it takes to load or store a nest's operands."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from ...dialects.graph import Value
from ...passes.analysis.mosaic import Span
from ...targets import cost
from ...targets.machine import Target
from ..nests.common import Amount
from ..reading.layout import Operand, is_constant
from .parts import Parts

Cutter = Callable[[tuple[Span, ...]], Parts]
"""Gives the boxes into which a piece is cut."""


class Transfers(NamedTuple):
    """DMA work, summed over a nest's tiles."""

    sram: Amount = 0
    doubled: Amount = 0
    """The SRAM that double buffering adds."""
    traffic: Amount = 0
    copies: cost.Copies = cost.Copies()


def total(parts: Sequence[Transfers]) -> Transfers:
    first, *rest = parts or [Transfers()]
    for part in rest:
        first = Transfers(
            first.sram + part.sram,
            first.doubled + part.doubled,
            first.traffic + part.traffic,
            first.copies.join(part.copies),
        )
    return first


def uncut(spans: Sequence[Span]) -> Parts:
    return Parts([span.count for span in spans])


class Mover:
    """Moves one operand through a buffer. Each piece is priced once for each side of the bus."""

    def __init__(
        self,
        target: Target,
        operand: Operand,
        cut: Cutter,
        sram: Amount = 0,
        doubled: Amount = 0,
        *,
        stores: bool = False,
    ) -> None:
        self._target, self._operand, self._cut, self._stores = target, operand, cut, stores
        self._buffers = sram, doubled
        self._pieces: dict[tuple[int, bool], Transfers] = {}
        self._totals: dict[tuple[bool, ...], Transfers] = {}

    def given(self, resident: Collection[Value] = ()) -> Transfers:
        on_chip = tuple([x.source is None or x.source in resident for x in self._operand.pieces])
        if (found := self._totals.get(on_chip)) is None:
            _, _, traffic, copies = total([self._piece(*x) for x in enumerate(on_chip)])
            found = self._totals[on_chip] = Transfers(*self._buffers, traffic, copies)
        return found

    def _piece(self, position: int, on_chip: bool) -> Transfers:
        if (found := self._pieces.get((position, on_chip))) is not None:
            return found
        source, _, spans, _ = self._operand.pieces[position]
        parts, itemsize, target = self._cut(spans), self._operand.type.dtype.itemsize, self._target
        runs, nbytes, run = parts.runs, parts.points * itemsize, None
        if on_chip:
            found = Transfers(copies=cost.inner_copy(target, runs, nbytes))
        else:
            if not is_constant(source):
                run = cost.contiguous_bytes(parts.largest, [x.stride for x in spans], itemsize)
            work = cost.outer_copy(target, runs, nbytes, run, stores=self._stores)
            found = Transfers(traffic=nbytes, copies=work)
        self._pieces[position, on_chip] = found
        return found
