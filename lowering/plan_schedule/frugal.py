"""Nests that give up cycles for bytes. They are tried only where whole tensors outgrow the SRAM."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ...dialects.graph import Value
from ...passes.analysis.mosaic import Span
from ...targets.cost import bus_cycles
from ...targets.machine import Target
from ..nests.common import CannotNest, Residence
from ..nests.overwriting import parking_axis, tiled_lead, tiles_may_overwrite
from ..nests.tiling import Tiling
from ..reading.stage import Stage
from .prices import NEVER, NO_WAY, OVERWRITING_TIE, Prices, Transfers, copies, total, uncut
from .tiled import TiledOffer

MOST_BY_CHANNEL = 3
"""In kernels: an expansion, a depthwise layer and a projection."""
_PARKINGS = 12
"""How many amounts of parked rows are tried."""


def by_channel(target: Target, stages: Sequence[Stage]) -> Iterator[TiledOffer]:
    """Tilings of several layers that pass a few channels at a time from one to the next.

    A last layer that mixes the channels either adds up their parts, or waits for all of them.
    """
    *earlier, last = stages
    if last.body.rank < 3 or not all(stage.ops for stage in stages):
        return
    outputs, previous = [last.result], earlier[-1]
    with suppress(CannotNest):
        plain = Tiling(stages, outputs, {})
        if all(plain.follows(stage, last.order[-1]) for stage in earlier):
            yield TiledOffer(target, plain)
            return
    if not (_mixes_channels(last) and previous.order) or _mixes_channels(previous):
        return
    halves = last.halves
    for nest, split in (
        ([*earlier, *halves], {halves[0]: (halves[0].body.rank,)}),
        (stages, {previous: previous.order[-1:]}),
    ):
        with suppress(CannotNest):
            tiling = Tiling(nest, outputs, split, joined=True)
            if set(earlier) <= set(tiling.inner_stages) and tiling.grain[-1] < tiling.sizes[-1]:
                yield TiledOffer(target, tiling, halves=len(nest) > len(stages))


def _mixes_channels(stage: Stage) -> bool:
    return stage.body.engine == "mac" and len(stage.body.sizes) == stage.body.rank + 1


def overwriting(offer: TiledOffer) -> list[Overwriting]:
    """One for each number of parked rows that is tried."""
    last = offer.stages[-1]
    if (axis := parking_axis(last)) is None:
        return [Overwriting(offer, 0)]
    rows = last.result.type.static_shape[axis] * 2 // 3  # more would save too little
    return [Overwriting(offer, parks) for parks in range(0, rows + 1, -(-rows // _PARKINGS))]


class Overwriting:
    """A tiling whose result takes the place of its largest dying input.

    The rows that would land on that input too soon are parked in DRAM until the loops end.
    """

    def __init__(self, offer: TiledOffer, parks: int) -> None:
        self.offer, self.stages, self.decisions = offer, offer.stages, offer.decisions
        self.last, self.least_cycles, self.parks = self.stages[-1], offer.least_cycles, parks
        self._axis = parking_axis(self.last) if parks else None

    def _way(self, residence: Residence) -> tuple[Value, int] | None:
        """The input to overwrite, and the bytes that this saves."""
        tiling, nbytes = self.offer.tiling, self.last.layout.nbytes
        read = (x for operand in tiling.accesses for x in operand.sources)
        source = max((x for x in read if x in residence.dying), key=nbytes)
        try:
            return source, nbytes(self.last.result) - tiled_lead(tiling, source, self.parks)
        except CannotNest:
            return None

    def floor(self, residence: Residence, room: int, moving: float) -> float:
        if (way := self._way(residence)) is None:
            return math.inf
        cycles = self.offer.floor(residence, room + way[1], moving) + OVERWRITING_TIE
        if self._axis is None:
            return cycles
        result = self.last.result.type
        parked = result.size // result.static_shape[self._axis] * self.parks * result.dtype.itemsize
        out = bus_cycles(self.offer.target, parked)
        return max(cycles, moving + out) + out  # nothing overlaps the rows' return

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
        parts = offer.parts_of(tuple(access), offer.outer)
        moves = [
            copies(target, kept, output.sources, parts),
            copies(target, parked, (), parts, stores=True),
            copies(target, parked, (), uncut),
        ]
        tile = offer.stored(self.last)
        return total(moves)._replace(sram=tile.sram, doubled=tile.doubled)
