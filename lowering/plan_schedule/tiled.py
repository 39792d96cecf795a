"""Prices one kernel that is tiled over any of its axes, so that every layer fits a small SRAM."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...dialects import loop
from ...dialects.graph import Access, Array, SoftmaxSums, Tensor, Value
from ...targets import cost
from ...targets.engines import engine_time
from ...targets.machine import Target
from ..nests.common import Amount, CannotNest, Residence
from ..nests.tiling import Tiling
from ..reading.layout import Operand
from ..reading.stage import Stage
from .grid import Axes, buffer_bytes, grid_of
from .prices import (
    NEVER,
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
from .transfers import Cutter, Mover, Transfers, total


def plain_offers(
    target: Target, stages: Sequence[Stage], outputs: Collection[Value]
) -> Iterator[TiledOffer]:
    """The nest for some stages whose tiles each take in whole reductions, if there is one."""
    with suppress(CannotNest):
        yield TiledOffer(target, Tiling(stages, outputs, {}))


def split_offers(
    target: Target, stages: Sequence[Stage], outputs: Collection[Value]
) -> Iterator[TiledOffer]:
    """The nests for some stages with the last reduction in a loop of its own.

    An earlier stage whose result that reduction runs along gets such a loop too. In attention,
    the keys and values then pass through in parts while whole rows of scores stay on the chip.
    With an online softmax, the scores too are made a part at a time.
    """
    *earlier, last = stages
    for stage in earlier:
        if isinstance(stage.body.anchor, SoftmaxSums):
            with suppress(CannotNest):
                keys = {stage: (stage.body.rank,)}
                yield TiledOffer(target, Tiling(stages, outputs, keys, joined=True))
    if len(last.body.sizes) == last.body.rank or (earlier and last.body.engine != "mac"):
        return
    body = last.halves[0].body
    split = {last.halves[0]: tuple(range(body.rank, len(body.sizes)))}
    for stage in earlier:
        axes = [a for a in sorted(stage.body.weight_axes) if a < stage.body.rank]
        if axes and (stage.body.sizes[axes[-1]],) == body.sizes[body.rank :]:
            split[stage] = (axes[-1],)
    with suppress(CannotNest):
        tiling = Tiling([*earlier, *last.halves], outputs, split)
        inner = range(tiling.rank, len(tiling.sizes))
        if any(tiling.grain[axis] < tiling.sizes[axis] for axis in inner):
            yield TiledOffer(target, tiling, halves=len(last.halves) > 1)


class _Computing(NamedTuple):
    cycles: Amount
    bus: Amount
    traffic: Amount


class TiledOffer:
    """A tiling, with the costs that do not depend on where its inputs and outputs live."""

    def __init__(self, target: Target, tiling: Tiling, *, halves: bool = False) -> None:
        self.target, self.tiling, self.stages = target, tiling, tiling.stages
        self._halves, self.outer = halves, Axes(range(tiling.rank))
        last = self.stages[-1]
        block = target.channel_block if last.body.engine == "mac" and not tiling.split else 1
        self.grid = grid_of(tiling.sizes, tuple(tiling.grain), last.order, block)
        self._movers: dict[Operand | Stage, Mover] = {}
        self._cycles: dict[Stage, Amount] = {}
        self._points: dict[Stage, Amount] = {}
        self._instructions: Amount = 0
        self._streamed: dict[Stage, Amount] = {}
        self._may_stream: Array | bool = True
        self._count_work()
        self._count_weights()
        self._scratch = self._slot_bytes() + kernel_scratch(target, self.stages)

    @cached_property
    def _quickest(self) -> tuple[Array, float, int]:
        """Each candidate's computing, the least of that, and the SRAM that has room for it."""
        cycles = np.zeros(self.grid.count) + sum(self._cycles.values())
        best, sram = cycles.argmin(), self._scratch + np.zeros(self.grid.count, int)
        return cycles, cycles.item(best), sram.item(best)

    def floor(self, residence: Residence, room: int, moving: float) -> float:
        cycles, least, sram = self._quickest
        if room < 0:
            return math.inf
        return least if sram <= room else least_where(cycles, self._scratch, room)

    def decisions(self, candidate: int) -> Decisions:
        tile, rank = self.grid.tile_sizes(candidate), self.tiling.rank
        loops = [axis for axis in self.grid.loop_order(candidate) if axis < rank]
        sizes: dict[str, object] = {"tile": tile[:rank], "loops": loops, "split_tile": tile[rank:]}
        sizes["joined"] = self.tiling.joined
        return Decisions(loop.Tiled, sizes, self._halves, self.tiling.split)

    def _count_work(self) -> None:
        for stage, axes in self.tiling.axes.items():
            parts = self.grid.parts(
                axes, whole_spans(stage.body.sizes), self.tiling.loops_around(stage)
            )
            self._points[stage], self._instructions = parts.points, self._instructions + parts.runs
            if stage.ops:
                self._cycles[stage] = engine_time(self.target, stage.body, parts).cycles

    def _count_weights(self) -> None:
        grid, tiling = self.grid, self.tiling
        for operand, stage in tiling.weights.items():
            spans, itemsize = operand.pieces[0].spans, operand.type.dtype.itemsize
            parts = grid.parts(tiling.accesses[operand], spans, self.tiling.loops_around(stage))
            self._streamed[stage] = self._streamed.get(stage, 0) + parts.points * itemsize
        for stage in self._streamed:
            pixels = stage.body.pixels(grid.extents(tiling.axes[stage], stage.body.sizes))
            self._may_stream = self._may_stream & (pixels <= self.target.streamed_pixels)

    def _slot_bytes(self) -> Amount:
        sizes: dict[int, Amount] = {}
        for stage, slot in self.tiling.slots.of.items():
            size = self._tile_bytes(stage.result.type, self.tiling.needed[stage.result])
            sizes[slot] = np.maximum(sizes.get(slot, 0), size)
        return sum(sizes.values())

    def _tile_bytes(self, tensor: Tensor, access: Access) -> Amount:
        extents = self.grid.extents(access, tensor.static_shape)
        return buffer_bytes(extents, tensor)

    def _moved(
        self, operand: Operand, access: Access, resident: Collection[Value], within: Axes
    ) -> Transfers:
        """The DMA work and the SRAM to load an operand's tiles."""
        if operand not in self._movers:
            self._movers[operand] = self._mover(operand, access, within)
        return self._movers[operand].given(resident)

    def stored(self, stage: Stage) -> Transfers:
        if stage not in self._movers:
            access = self.tiling.needed[stage.result]
            within = self.tiling.loops_around(stage) if self.tiling.is_inner(access) else self.outer
            self._movers[stage] = self._mover(stage.output, access, within, stores=True)
        return self._movers[stage].given()

    def cutter(self, access: Access, within: Axes) -> Cutter:
        parts = self.grid.parts
        return lambda spans: parts(access, spans, within)

    def _mover(
        self, operand: Operand, access: Access, within: Axes, *, stores: bool = False
    ) -> Mover:
        cut, size = self.cutter(access, within), self._tile_bytes(operand.type, access)
        runs = cut(whole_spans(operand.type.static_shape)).runs
        return Mover(self.target, operand, cut, size, size * (runs > 1), stores=stores)

    def _moves(self, residence: Residence) -> tuple[Transfers, list[Transfers], list[Stage]]:
        """Every variant's copies, the loads that streaming saves, and the gathers from DRAM."""
        tiling, resident = self.tiling, residence.tensors
        moves, weights, gathers = list[Transfers](), list[Transfers](), list[Stage]()
        for operand, access in tiling.accesses.items():
            stage, position = tiling.first_reader[operand]
            if not stage.ops:  # a copy lands in its result's buffer
                moved = self._moved(operand, access, resident, self.tiling.loops_around(stage))
                moves.append(moved._replace(sram=0, doubled=0))
            elif residence.holds(operand):
                continue
            elif stage.indexes(position):
                gathers.append(stage)
            else:
                within = self.tiling.loops_around(stage) if tiling.is_inner(access) else Axes()
                moved = self._moved(operand, access, resident, within)
                (weights if operand in tiling.weights else moves).append(moved)
        for stage in self.stages:
            if stage.result in tiling.outputs and stage.result not in resident:
                moves.append(store := self.stored(stage))
                if stage is self.stages[-1] and tiling.finishing_slot is not None:
                    moves[-1] = store._replace(sram=0, doubled=store.doubled + store.sram)
        return total(moves), weights, gathers

    def _computing(self, gathers: Sequence[Stage], streamed: Mapping[Stage, Amount]) -> _Computing:
        """The stages' time, where some of them read external memory themselves."""
        target, traffic = self.target, sum(streamed.values())
        bus = {stage: cost.bus_cycles(target, nbytes) for stage, nbytes in streamed.items()}
        for stage in gathers:
            nbytes = self._points[stage] * stage.result.type.dtype.itemsize
            bus[stage], traffic = cost.gather_cycles(target, stage.body, nbytes), traffic + nbytes
        times = (np.maximum(own, bus[x]) if x in bus else own for x, own in self._cycles.items())
        return _Computing(sum(times), sum(bus.values()), traffic)

    def prices(self, residence: Residence, more: Sequence[Transfers] = ()) -> Prices:
        moves, weights, gathers = self._moves(residence)
        moves = total([moves, *more])
        ways: list[tuple[Mapping[Stage, Amount], Transfers, Array | bool]]
        ways = [({}, total([moves, *weights]), True)]
        if weights:
            ways.append((self._streamed, moves, self._may_stream))
        variants, shape = list[Variant](), (2 * len(ways), self.grid.count)
        sram, traffic, cycles = np.empty(shape, np.int64), np.empty(shape), np.empty(shape)
        pieces = wide_pieces(self.tiling.accesses)
        for streamed, dma, possible in ways:
            single, double = len(variants), len(variants) + 1
            variants += [Variant(False, tuple(streamed)), Variant(True, tuple(streamed))]
            need, work = dma.sram + self._scratch, self._computing(gathers, streamed)
            possible = possible & sensible(need, self._instructions, len(self.stages), pieces)
            sram[single] = np.where(possible, need, NEVER)
            sram[double] = sram[single] + dma.doubled
            traffic[single] = traffic[double] = dma.traffic + work.traffic
            cycles[single], cycles[double] = timed(self.target, dma.copies, work.cycles, work.bus)
        return Prices(variants, sram, traffic, cycles)
