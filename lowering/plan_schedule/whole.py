"""A stage in one tile, with its operands and result on the chip and its weights streamed.

On an NPU no nest of the stage is better. So wherever this one is possible, as in most of a small
model, no other has to be built.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ...dialects import loop
from ...targets.cost import bus_cycles
from ...targets.engines import engine_time
from ...targets.machine import Target
from ..nests.common import Residence
from ..reading.layout import is_constant
from ..reading.stage import Stage
from .parts import Parts
from .prices import NO_WAY, Decisions, Prices, Variant, kernel_scratch


def whole_offers(target: Target, stage: Stage, computing: float) -> Iterator[WholeOffer]:
    """`computing` is the least that the stage takes. A CPU may take more for it in one tile."""
    body = stage.body
    if target.core and stage.ops:
        computing = engine_time(target, body, Parts(body.sizes)).cycles
    offer = WholeOffer(target, stage, computing)
    if stage.ops and not (offer.weights and body.pixels(body.sizes) > target.streamed_pixels):
        yield offer


class WholeOffer:
    def __init__(self, target: Target, stage: Stage, computing: float) -> None:
        self.target, self.stages, self._computing = target, [stage], computing
        operands = zip(stage.operands, stage.body.streamable, strict=True)
        self.weights = [x for x, streams in operands if streams and is_constant(x.tensor)]
        self._others = [x for x in stage.operands if x not in self.weights]

    def _is_possible(self, residence: Residence) -> bool:
        on_chip = self.stages[0].result in residence.tensors
        streams = not any(map(residence.holds, self.weights))
        return on_chip and streams and all(map(residence.holds, self._others))

    def floor(self, residence: Residence, room: int, moving: float) -> float:
        return self._computing if self._is_possible(residence) else math.inf

    def prices(self, residence: Residence) -> Prices:
        if not self._is_possible(residence):
            return NO_WAY
        traffic = sum([x.type.size * x.type.dtype.itemsize for x in self.weights])
        cycles = max(self._computing, bus_cycles(self.target, traffic))
        variant = Variant(streaming=tuple(self.stages) if self.weights else ())
        figures = kernel_scratch(self.target, self.stages), traffic, cycles
        return Prices([variant], *[np.array([[figure]]) for figure in figures])

    def decisions(self, candidate: int) -> Decisions:
        tile = self.stages[0].result.type.static_shape
        return Decisions(loop.Tiled, {"tile": tile}, False, {})
