"""Nests that give up cycles for bytes. They are tried only where whole tensors outgrow the SRAM."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ...dialects.graph import Value
from ...passes.analysis.mosaic import Span
from ...targets.machine import Target
from ..nests.common import CannotNest, Residence
from ..nests.overwriting import parking_axis, tiled_lead, tiles_may_overwrite
from ..nests.tiling import Tiling
from ..reading.stage import Stage
from .prices import NEVER, OVERWRITING_TIE, Prices, Transfers, Variant, copies, total, uncut
from .tiled import TiledOffer

MOST_BY_CHANNEL = 3
"""In kernels: an expansion, a depthwise layer and a projection."""
_PARKINGS = 12
"""How many amounts of parked rows are tried."""
_NO_WAY = Prices([Variant()], np.full((1, 1), NEVER), np.zeros((1, 1)), np.zeros((1, 1)))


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


class Overwriting:
    """A tiling whose result takes the place of its largest dying input.

    The rows that would land on that input too soon are parked in DRAM until the loops end.
    """

    def __init__(self, offer: TiledOffer) -> None:
        self.offer, self.stages, self.decisions = offer, offer.stages, offer.decisions
        self.last, self.least_cycles = self.stages[-1], offer.least_cycles

    def floor(self, residence: Residence, room: int) -> float:
        saved = max((saved for _, _, saved in self._ways(residence)), default=None)
        return math.inf if saved is None else self.offer.floor(residence, room + saved)

    def _ways(self, residence: Residence) -> Iterator[tuple[Value, int, int]]:
        """The input to overwrite, each number of rows to park, and the bytes that this saves."""
        layout, result = self.last.layout, self.last.result
        if result in residence.tensors and residence.dying:
            read = (x for operand in self.offer.tiling.accesses for x in operand.sources)
            source = max((x for x in read if x in residence.dying), key=layout.nbytes)
            for parks in self._amounts():
                with suppress(CannotNest):
                    lead = tiled_lead(self.offer.tiling, source, parks)
                    yield source, parks, layout.nbytes(result) - lead

    def prices(self, residence: Residence) -> Prices:
        tables: list[Prices] = []
        for way in self._ways(residence):
            with suppress(CannotNest):
                tables.append(self._parking(residence, *way))
        if not tables:
            return _NO_WAY
        variants, *arrays = zip(*tables, strict=True)
        return Prices([v for some in variants for v in some], *map(np.concatenate, arrays))

    def _amounts(self) -> range:
        if (axis := parking_axis(self.last)) is None:
            return range(1)
        rows = self.last.result.type.static_shape[axis] * 2 // 3  # more would save too little
        step = -(-rows // _PARKINGS)
        return range(0, rows + 1, step)

    def _parking(self, residence: Residence, source: Value, parks: int, saved: int) -> Prices:
        offer, last = self.offer, self.last
        axis = parking_axis(last) if parks else None
        allowed = tiles_may_overwrite(offer.tiling, offer.grid.tiles, last.order[:-1], parks)
        prices = offer.prices(residence, [] if axis is None else [self._parked(axis, parks)])
        return Prices(
            [variant._replace(overwrites=source, parks=parks) for variant in prices.variants],
            np.where(allowed, prices.sram - saved, NEVER),
            prices.traffic,
            prices.cycles + OVERWRITING_TIE,
            np.full((len(prices.variants), 1), saved),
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
