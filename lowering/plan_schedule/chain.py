"""Prices a chain: several stages in one loop over rows, joined by rolling buffers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...dialects import loop
from ...dialects.body import Body
from ...dialects.graph import Array, Value
from ...dialects.loop import aligned
from ...targets import cost
from ...targets.engines import engine_time
from ...targets.machine import Target
from ..nests.common import Amount, CannotNest, Residence
from ..nests.overwriting import chain_lead, strips_lead
from ..nests.rolling import Rolling
from ..nests.rows import Stream
from ..reading.layout import Operand
from ..reading.stage import Stage
from .cuts import BANDS, STRIPS, Cuts, cuts_of
from .parts import Parts
from .prices import (
    NEVER,
    OVERWRITING_TIE,
    Decisions,
    Prices,
    Variant,
    kernel_scratch,
    least_where,
    sensible,
    timed,
    whole_spans,
    wide_pieces,
)
from .transfers import Mover, Transfers, total, uncut


class StageWeights(NamedTuple):
    """The constants that a stage could stream, or else hold in `sram`."""

    claim: tuple[int, int]
    """Those that would be streamed most often come first, and have first claim on the SRAM."""
    stage: Stage
    loaded: tuple[int, int, float]
    """The SRAM, the traffic and the cycles to load them once."""
    streamed: tuple[Array, Array, Array]
    """The traffic and the cycles of waiting to stream them, and where that is impossible."""


class _Work(NamedTuple):
    """Of some of a chain's last stages."""

    compute: Amount = 0
    instructions: Amount = 0
    weights: Sequence[StageWeights] = ()


class WeightTable(NamedTuple):
    """Row `k` is the chain with its first `k` stages' weights loaded, and the rest streamed."""

    sram: Array
    """Of those weights and the rings between the stages."""
    loaded: Array
    loading: Array
    streamed: Array
    streaming: Array
    compute: Array


def _image_axes(axes: Sequence[int], body: Body) -> tuple[int, int]:
    """The rows and the columns. With no columns, the second is not an axis of the result."""
    if len(axes) <= 3 or body.sizes[axes[-3]] == 1:
        return axes[-2], body.rank
    outer, middle, inner = (body.sizes[axis] for axis in axes[-3:])
    is_planar = body.anchor is None and outer**2 < min(middle, inner)
    return (axes[-2], axes[-1]) if is_planar else (axes[-3], axes[-2])


class ChainOffer:
    """A chain, with the costs that do not depend on where its inputs and outputs live."""

    def __init__(
        self, target: Target, rolling: Rolling, cuts: Cuts, bands: bool, later: ChainOffer | None
    ) -> None:
        """It adds the first stage of `rolling` to the chain of the `later` ones."""
        self.target, self.rolling, self.cuts, self.bands = target, rolling, cuts, bands
        self.stages = rolling.stages
        self.rings: Amount = later.rings if later else 0
        self.slots: dict[int, Amount] = later.slots.copy() if later else {}
        # Longer chains share the rest.
        self.movers: dict[object, Mover] = later.movers if later else {}
        self.known_leads: dict[object, Array] = later.known_leads if later else {}
        self.works: dict[Stage, _Work] = later.works if later else {}
        """Of each stage and all after it. Most long chains are never asked for theirs."""
        if (stage := self.stages[0]).ops and stage not in rolling.outputs:
            self._count_buffer(stage)
        self._buffers = sum(self.slots.values(), self.rings)
        self.least_sram = int(np.minimum.reduce(self._buffers, None))
        """A bound that no longer chain goes below."""

    @staticmethod
    def ending_at(target: Target, last: Stage, *, bands: bool = False) -> ChainOffer | None:
        """The chain of one stage, if it has rows to roll along.

        With `bands` it rolls along the columns, in strips of whole rows. Its rings are then small,
        and yet each strip's result can take the input rows of the strips before.
        """
        axes, body, finish = last.leading_axes, last.body, None
        if len(axes) < 2:
            return None
        row, column = _image_axes(axes, body)
        height = body.sizes[row]
        if height == 1:
            return None
        strip_axis = column if max(row, column) < body.rank and body.sizes[column] > 1 else None
        if bands:
            if strip_axis is None:
                return None
            row, strip_axis, height = strip_axis, row, body.sizes[strip_axis]
        if row >= body.rank and len(last.halves) > 1:
            last, finish = last.halves
            row += last.body.rank - body.rank
        try:
            rolling = Rolling(last, row, strip_axis, finish)
        except CannotNest:
            return None
        cuts = cuts_of(height, rolling.width, BANDS if bands else STRIPS)
        return ChainOffer(target, rolling, cuts, bands, None)

    def after(self, stage: Stage, is_output: bool) -> ChainOffer | None:
        """This chain after an earlier stage that feeds it, if that can roll too."""
        rolling = self.rolling.copy()
        try:
            rolling.prepend(stage, is_output)
        except CannotNest:
            return None
        return ChainOffer(self.target, rolling, self.cuts, self.bands, self)

    def decisions(self, candidate: int) -> Decisions:
        finishes = self.rolling.finish is not None
        sizes = {"axis": self.rolling.axis, "rows": self.cuts.step[candidate], "finishes": finishes}
        if self.rolling.strip_axis is not None:
            sizes |= {"strip_axis": self.rolling.strip_axis, "strip": self.cuts.strip[candidate]}
        return Decisions(loop.Chain, sizes, finishes, {})

    @cached_property
    def _work(self) -> _Work:
        work = _Work()
        for stage in reversed(self.stages):
            if stage not in self.works:
                self.works[stage] = self._with_stage(work, stage) if stage.ops else work
            work = self.works[stage]
        return work

    def _with_stage(self, later: _Work, stage: Stage) -> _Work:
        target, cuts, body = self.target, self.cuts, stage.body
        if stage is self.rolling.finish:
            return _Work(engine_time(target, body, Parts(body.sizes)).cycles)
        pace, weights = self.rolling.made[stage].pace, later.weights
        parts = cuts.parts(pace, whole_spans(body.sizes))
        cycles, runs = engine_time(target, body, parts).cycles, parts.runs
        if sizes := [operand.type.nbytes for operand in self.rolling.weights.get(stage, ())]:
            nbytes, sram = sum(sizes), sum(map(aligned, sizes))
            loading = cost.outer_copy(target, len(sizes), nbytes).cycles
            traffic = runs * np.full(cuts.count, nbytes)
            stalls = np.maximum(cost.bus_cycles(target, traffic) - cycles, 0)
            too_wide = body.pixels(cuts.extents(pace, body.sizes)) > target.streamed_pixels
            claim, streamed = (-traffic.item(0) // nbytes, sram), (traffic, stalls, too_wide)
            own = StageWeights(claim, stage, (sram, nbytes, loading), streamed)
            weights = sorted([*weights, own], key=attrgetter("claim"))
        return _Work(later.compute + cycles, later.instructions + runs, weights)

    def _count_buffer(self, stage: Stage) -> None:
        stream, tensor = self.rolling.result_stream(stage), stage.result.type
        size = self.cuts.ring_bytes(stream, tensor) if stream else aligned(tensor.nbytes)
        if (slot := self.rolling.slots.of.get(stage)) is not None:
            self.slots[slot] = np.maximum(self.slots.get(slot, 0), size)
        else:
            self.rings = self.rings + size

    def _mover(self, operand: Operand, stream: Stream | None, *, stores: bool = False) -> Mover:
        if (mover := self.movers.get(key := (operand, stream, stores))) is None:
            cuts, tensor = self.cuts, operand.type
            if stream is None:
                cut, size, doubled = uncut, aligned(tensor.nbytes), 0
            else:
                cut, size = partial(cuts.parts, stream.pace), cuts.ring_bytes(stream, tensor)
                doubled = cuts.ring_bytes(stream, tensor, 2) - size
            mover = self.movers[key] = Mover(
                self.target, operand, cut, size, doubled, stores=stores
            )
        return mover

    def _moves(self, residence: Residence) -> Transfers:
        rolling, resident = self.rolling, residence.tensors
        on_chip = resident.union([stage.result for stage in self.stages])
        inputs = (dict.fromkeys(rolling.fixed) | rolling.inputs).items()
        moves = [
            self._mover(x, by).given(on_chip) for x, by in inputs if rolling.loads(x, residence)
        ]
        for view, stage in rolling.copies.items():
            moved = self._mover(view, rolling.made[stage]).given(on_chip)
            moves.append(moved._replace(sram=0, doubled=0) if stage in rolling.outputs else moved)
        for stage in rolling.outputs:
            if stage.result not in resident:
                stream = rolling.result_stream(stage)
                moves.append(self._mover(stage.output, stream, stores=True).given())
        return total(moves)

    @cached_property
    def _weight_table(self) -> WeightTable:
        weights, rolling = self._work.weights, self.rolling
        sums = np.array([(0, 0, 0), *[x.loaded for x in weights]]).cumsum(0)
        sram, loaded, loading = sums.T[..., None]
        rows = np.zeros((3, len(weights) + 1, self.cuts.count))
        for k, (_, _, _, figures) in enumerate(reversed(weights), 1):
            rows[0, k], rows[1, k], rows[2, k] = figures
        streamed, stalls, impossible = rows.cumsum(1)[:, ::-1]
        if rolling.needs_whole_rows:
            impossible += ~self.cuts.is_uncut
        if (grains := (rolling.grain, rolling.strip_grain)) != (1, 1):
            impossible += ~self.cuts.allowed(*grains)
        sram = np.where(impossible, NEVER, sram.astype(np.int64) + self._buffers)
        streaming = cost.bus_cycles(self.target, streamed)
        return WeightTable(sram, loaded, loading, streamed, streaming, stalls + self._work.compute)

    @cached_property
    def _variants(self) -> list[Variant]:
        stages = tuple([weights.stage for weights in self._work.weights])
        rows = [stages[k:] for k in range(len(stages) + 1)]
        return [Variant(doubled, streaming) for doubled in (False, True) for streaming in rows]

    def floor(self, residence: Residence, room: int, moving: float) -> float:
        last = self.rolling.last
        if residence.dying:  # it may overwrite
            nbytes = last.layout.nbytes
            room += min(nbytes(last.result), max(map(nbytes, residence.dying)))
        if self.least_sram > room:
            return math.inf
        least, sram, idle = self._quickest
        if sram <= room and moving <= max(idle, 0):
            return least
        weights = self._weight_table
        cycles = np.maximum(weights.compute, weights.streaming + moving) + weights.loading
        return least_where(cycles, weights.sram, room)

    @cached_property
    def _quickest(self) -> tuple[float, int, float]:
        """The floor with no other moves, in the SRAM that it takes, and how long the bus idles."""
        sram, _, loading, _, streaming, compute = self._weight_table
        best = np.where(sram < NEVER, compute + loading, np.inf).argmin()
        cycles = compute.item(best)
        least = cycles + loading.item(best // self.cuts.count)
        return least, sram.item(best), cycles - streaming.item(best)

    def prices(self, residence: Residence) -> Prices:
        target, moves, weights = self.target, self._moves(residence), self._weight_table
        need = weights.sram + (moves.sram + kernel_scratch(target, self.stages))
        pieces = wide_pieces((*self.rolling.inputs, *self.rolling.copies))
        possible = sensible(need, self._work.instructions, len(self.stages), pieces)
        single = np.where(possible, need, NEVER)
        traffic = weights.streamed + weights.loaded + moves.traffic
        work = moves.copies.join(
            cost.Copies(weights.loading, weights.loading, np.sign(weights.loaded))
        )
        serial, overlapped = timed(target, work, weights.compute, weights.streaming)
        plain = Prices(
            self._variants,
            np.concatenate((single, single + moves.doubled)),
            np.concatenate((traffic, traffic)),
            np.concatenate((serial, overlapped)),
        )
        return self._with_overwriting(plain, residence)

    def _with_overwriting(self, plain: Prices, residence: Residence) -> Prices:
        """Add the variants whose result takes the place of the dying input that suits it best."""
        leads = {x: self._lead(x, by) for x, by in self.rolling.overwritable(residence).items()}
        if not leads:
            return plain
        source, last = min(leads, key=lambda x: leads[x].min()), self.rolling.last
        saved = last.layout.nbytes(last.result) - leads[source]
        sram = np.where(saved > 0, plain.sram - saved, NEVER)
        overwriting = [Variant(v.double_buffer, v.streaming, source) for v in plain.variants]
        return Prices(
            [*plain.variants, *overwriting],
            np.concatenate((plain.sram, sram)),
            np.concatenate((plain.traffic, plain.traffic)),
            np.concatenate((plain.cycles, plain.cycles + OVERWRITING_TIE)),
            saved,
        )

    def _lead(self, source: Value, operand: Operand) -> Array:
        rolling, key = self.rolling, (operand, self.rolling.inputs[operand], source)
        if key not in self.known_leads:
            cuts, cut = self.cuts, NEVER
            if self.bands:
                cut = strips_lead(rolling, operand, source, cuts.widths)[cuts.width_index]
            whole = chain_lead(rolling, operand, source, cuts.steps)[cuts.step_index]
            self.known_leads[key] = np.where(cuts.is_uncut, whole, cut)
        return self.known_leads[key]
