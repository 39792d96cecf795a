"""Nests that give up cycles for bytes. They are tried only where whole tensors outgrow the SRAM."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial

import numpy as np

from ...dialects.graph import Value
from ...passes.analysis.mosaic import Span
from ...targets.cost import bus_cycles
from ...targets.machine import Target
from ..nests.common import CannotNest, Residence
from ..nests.overwriting import parking_axis, tiled_lead, tiles_may_overwrite
from ..nests.tiling import Tiling
from ..reading.stage import Stage
from .prices import NEVER, NO_WAY, OVERWRITING_TIE, Prices
from .tiled import TiledOffer
from .transfers import Mover, Transfers, total, uncut

MOST_BY_CHANNEL = 3
"""In kernels: an expansion, a depthwise layer and a projection."""
_PARKINGS = 12
"""How many amounts of parked rows are tried."""


def passing_channels(target: Target, stages: Sequence[Stage]) -> Iterator[TiledOffer]:
    """The tiling of several layers that pass a few channels at a time from one to the next.

    A last layer that mixes the channels waits for all of them.
    """
    previous = stages[-2]
    if not _compute_images(stages):
        return
    if plain := _plain(stages):
        yield TiledOffer(target, plain)
    elif _ends_by_mixing(stages):
        yield from _joined(target, stages, stages, {previous: previous.order[-1:]})


def summing_channels(target: Target, stages: Sequence[Stage]) -> Iterator[TiledOffer]:
    """Likewise, but a last layer that mixes the channels adds up their parts."""
    *earlier, last = stages
    if _compute_images(stages) and _ends_by_mixing(stages) and not _plain(stages):
        sums = last.halves[0]
        yield from _joined(target, stages, [*earlier, *last.halves], {sums: (sums.body.rank,)})


def _plain(stages: Sequence[Stage]) -> Tiling | None:
    *earlier, last = stages
    with suppress(CannotNest):
        plain = Tiling(stages, [last.result], {})
        if all(plain.follows(stage, last.order[-1]) for stage in earlier):
            return plain
    return None


def _joined(
    target: Target,
    stages: Sequence[Stage],
    nest: Sequence[Stage],
    split: Mapping[Stage, Sequence[int]],
) -> Iterator[TiledOffer]:
    with suppress(CannotNest):
        tiling = Tiling(nest, [stages[-1].result], split, joined=True)
        if set(stages[:-1]) <= set(tiling.inner_stages) and tiling.grain[-1] < tiling.sizes[-1]:
            yield TiledOffer(target, tiling, halves=len(nest) > len(stages))


def _compute_images(stages: Sequence[Stage]) -> bool:
    return stages[-1].body.rank >= 3 and all(stage.ops for stage in stages)


def _ends_by_mixing(stages: Sequence[Stage]) -> bool:
    *_, previous, last = stages
    return _mixes_channels(last) and bool(previous.order) and not _mixes_channels(previous)


def _mixes_channels(stage: Stage) -> bool:
    return stage.body.engine == "mac" and len(stage.body.sizes) == stage.body.rank + 1


def overwriting(offer: TiledOffer) -> list[Overwriting]:
    """One for each number of parked rows that is tried."""
    last = offer.stages[-1]
    axis, source = parking_axis(last), cache(partial(_largest, offer.tiling))
    if axis is None:
        return [Overwriting(offer, source, 0, None)]
    rows = last.result.type.static_shape[axis] * 2 // 3  # more would save too little
    amounts = range(0, rows + 1, -(-rows // _PARKINGS))
    return [Overwriting(offer, source, parks, axis if parks else None) for parks in amounts]


def _largest(tiling: Tiling, dying: Collection[Value]) -> Value:
    read = (x for operand in tiling.accesses for x in operand.sources)
    return max((x for x in read if x in dying), key=tiling.stages[-1].layout.nbytes)


class Overwriting:
    """A tiling whose result takes the place of its largest dying input.

    The rows that would land on that input too soon are parked in DRAM until the loops end.
    """

    def __init__(
        self,
        offer: TiledOffer,
        source: Callable[[frozenset[Value]], Value],
        parks: int,
        axis: int | None,
    ) -> None:
        self.offer, self.stages, self.decisions = offer, offer.stages, offer.decisions
        self.last, self.parks = self.stages[-1], parks
        self._source, self._axis = source, axis
        self._ways: dict[frozenset[Value], tuple[Value, int] | None] = {}

    def _way(self, residence: Residence) -> tuple[Value, int] | None:
        """The input to overwrite, and the bytes that this saves."""
        if (dying := residence.dying) not in self._ways:
            source, nbytes = self._source(dying), self.last.layout.nbytes(self.last.result)
            try:
                self._ways[dying] = (
                    source,
                    nbytes - tiled_lead(self.offer.tiling, source, self.parks),
                )
            except CannotNest:
                self._ways[dying] = None
        return self._ways[dying]

    def floor(self, residence: Residence, room: int, moving: float) -> float:
        if (way := self._way(residence)) is None:
            return math.inf
        cycles = self.offer.floor(residence, room + way[1], moving) + OVERWRITING_TIE
        if self._axis is None or cycles == math.inf:
            return cycles
        target, result = self.offer.target, self.last.result.type
        row = result.size // result.static_shape[self._axis] * result.dtype.itemsize
        parking = bus_cycles(target, self.parks * row)
        # Nothing overlaps the rows' return, or the wait for them to be stored.
        return max(cycles, moving + parking) + parking + target.dram_latency

    def prices(self, residence: Residence) -> Prices:
        if (way := self._way(residence)) is None:
            return NO_WAY
        offer, axis, parks, (source, saved) = self.offer, self._axis, self.parks, way
        allowed = tiles_may_overwrite(offer.tiling, offer.grid.tiles, self.last.order[:-1], parks)
        prices = offer.prices(residence, [] if axis is None else [self._parked(axis, parks)])
        return Prices(
            [variant._replace(overwrites=source, parks=parks) for variant in prices.variants],
            np.where(allowed, prices.sram - saved, NEVER),
            prices.traffic,
            prices.cycles + OVERWRITING_TIE,
            saved,
        )

    def _parked(self, axis: int, parks: int) -> Transfers:
        """Each tile is copied to the result and to DRAM, and the parked rows come back at once."""
        offer, target, output = self.offer, self.offer.target, self.last.output
        (piece,), access = output.pieces, list(offer.tiling.needed[self.last.result])
        access[axis], span = None, piece.spans[axis]
        kept, parked = (
            output.part(piece.with_spans(axis, 1, Span(0, 1, rows, span.stride)))
            for rows in (span.count - parks, parks)
        )
        parts = offer.cutter(tuple(access), offer.outer)
        moves = [
            Mover(target, kept, parts).given(output.sources),
            Mover(target, parked, parts, stores=True).given(),
            Mover(target, parked, uncut).given(),
        ]
        tile = offer.stored(self.last)
        return total(moves)._replace(sram=tile.sram, doubled=tile.doubled)
