"""One kernel, tiled over any of its axes, so that every layer fits a small SRAM."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...dialects.graph import Access, Array, Box, Value, Window
from ...dialects.graph.access import compose, hull, identity
from ...dialects.loop import aligned
from ...dialects.symbolic import symbol
from ...passes.analysis.mosaic import Span
from ...targets import cost
from ...targets.machine import Target
from ..network import Operand, Order, Stage, is_constant
from ..writer import NestWriter
from .nest import (
    INSTRUCTION_PRICE,
    LEAST_TILE,
    MANY_TILES,
    NEVER,
    Options,
    Residence,
    Slots,
    Transfers,
    copy_cycles,
    covered,
    covers,
    ladder,
    length,
    off_chip,
    timed,
)


class Untileable(Exception):
    """These stages cannot share a nest."""


class Grid:
    """Every tiling to try of some axes, and what a tensor's access comes to under each.

    The pixel axes shrink outermost first; so do the reduced ones, whose loops are innermost.
    The channel axis shrinks on its own, and its loop is outside the pixel loops or inside them.
    """

    def __init__(self, sizes: tuple[int, ...], grain: tuple[int, ...], order: Order) -> None:
        self.sizes, self.order = sizes, order
        reduced = tuple(range(len(order), len(sizes)))
        ladders = [
            self._rungs(order[:-1], grain),
            self._rungs(order[-1:], grain),
            self._rungs(reduced, grain)[1::2] if reduced else [{}],
        ]
        picks = np.indices((2, *map(len, ladders))).reshape(4, -1)
        picks = picks[:, (picks[0] == 0) | (picks[1] > 0) & (picks[2] > 0)]
        self.count = picks.shape[1]
        self.channels_outside = picks[0] == 1
        self.rungs: dict[int, tuple[list[int], Array]] = {
            axis: ([rung[axis] for rung in rungs], pick)
            for rungs, pick in zip(ladders, picks[1:], strict=True)
            for axis in (rungs[0] if rungs else ())
        }
        self.tiles = (
            [self._spread(axis, self.rungs[axis][0]) for axis in range(len(sizes))]
            if self.count
            else []
        )
        self.trips = [-(-size // tile) for size, tile in zip(sizes, self.tiles, strict=False)]
        self.loops: list[tuple[int, Any]] = []
        """Innermost first, each loop's axis and trip count."""
        if self.count:
            self.loops = [(axis, self.trips[axis]) for axis in (*order, *reduced)[::-1]]
        if self.count and order:
            channel, trips = self.loops[len(reduced)]
            self.loops[len(reduced)] = channel, np.where(self.channels_outside, 1, trips)
            self.loops.append((channel, np.where(self.channels_outside, trips, 1)))
        self._repeats: dict[Any, Any] = {}

    def _rungs(self, axes: Sequence[int], grain: Sequence[int]) -> list[dict[int, int]]:
        rungs = [{axis: self.sizes[axis] for axis in axes}]
        for axis in axes:
            rungs += [
                rungs[-1] | {axis: tile} for tile in ladder(self.sizes[axis], grain[axis])[1:]
            ]
        return rungs

    def _spread(self, axis: int, by_rung: Sequence[int]) -> Array:
        return np.array(by_rung)[self.rungs[axis][1]]

    def extents(self, access: Access, shape: Sequence[int]) -> list[Any]:
        return [
            size
            if window is None
            else self.tiles[window.axis]
            if window.is_identity and size == self.sizes[window.axis]
            else np.where(
                self.trips[window.axis] == 1, size, length(window, self.tiles[window.axis], size)
            )
            for window, size in zip(access, shape, strict=True)
        ]

    def elements(self, access: Access, spans: Sequence[Span]) -> Any:
        """The elements read in one pass of the loops that the access depends on."""
        total: Any = 1
        for window, span in zip(access, spans, strict=True):
            if window is None or window.is_identity:
                total = total * span.count
            else:
                axis, places = window.axis, span._replace(stride=0)
                counts = [covered(window, places, self.sizes[axis], t) for t in self.rungs[axis][0]]
                total = total * self._spread(axis, counts)
        return total

    def repeats(self, access: Access, within: int | None = None) -> tuple[Any, Any]:
        """How many passes an op makes, and how many times it runs in all.

        It stands in the loops over the first `within` axes, or else as far out as it can.
        """
        axes = frozenset(window.axis for window in access if window)
        if (axes, within) not in self._repeats:
            passes: Any = np.ones(self.count, np.int64)
            inside: Any = within is not None
            for axis, trips in self.loops:
                if axis in axes:
                    inside = inside | (trips > 1)
                elif within is None or axis < within:
                    passes = passes * np.where(inside, trips, 1)
            self._repeats[axes, within] = passes, passes * math.prod(self.trips[a] for a in axes)
        return self._repeats[axes, within]


_grid = lru_cache(maxsize=64)(Grid)


class Tiled:
    """Consecutive stages in loops over the last one's result.

    With `reducing`, the first stage is the accumulating half of a stage, and its reduction is
    tiled as well.
    """

    def __init__(
        self,
        target: Target,
        stages: Sequence[Stage],
        outputs: Collection[Value],
        reducing: bool = False,
    ) -> None:
        self.target, self.stages, self.outputs, self.reducing = target, stages, outputs, reducing
        last = stages[-1].body
        self.rank = last.rank
        sizes = (
            *last.sizes[: last.rank],
            *(stages[0].body.sizes[stages[0].body.rank :] * reducing),
        )
        self.axes: dict[Stage, Access] = {}
        """Each stage's own axes, over the nest's."""
        self.accesses: dict[Operand, Access] = {}
        self.readers: dict[Operand, list[tuple[Stage, int]]] = {}
        grain = self._follow(sizes)
        order = stages[-1].order
        if order and last.engine == "mac" and grain[order[-1]] == 1:
            grain[order[-1]] = target.channel_block // (4 if reducing else 1) or 1
        self.grid = _grid(sizes, tuple(grain), order)
        if not self.grid.count:
            raise Untileable
        self._price()

    def _follow(self, sizes: Sequence[int]) -> list[int]:
        """Walk the reads backwards, and find what each axis's tiles must be multiples of."""
        made = {stage.result: stage for stage in self.stages}
        needed: dict[Any, Access] = {self.stages[-1].result: identity(self.rank)}
        grain = [1] * len(sizes)
        for stage in reversed(self.stages):
            body, axes = stage.body, needed.get(stage.result)
            if axes is None:
                raise Untileable
            splits = self.reducing and stage is self.stages[0]
            reduced = range(self.rank, self.rank + len(body.sizes) - body.rank)
            axes = self.axes[stage] = (*axes, *(Window(k) if splits else None for k in reduced))
            for window, unit, size in zip(axes, body.grain, body.sizes, strict=True):
                if window and window.is_identity:
                    grain[window.axis] = math.lcm(grain[window.axis], unit)
                elif window and (
                    unit > 1 or splits or not covers(window, sizes[window.axis], size)
                ):
                    grain[window.axis] = sizes[window.axis]
            for position, operand in enumerate(stage.operands):
                access = compose(body.accesses[position], axes)
                if operand.tensor in made:
                    needed[operand.tensor] = hull(needed.get(operand.tensor, access), access)
                elif any(source in made for source in operand.sources):
                    raise Untileable
                else:
                    self.accesses[operand] = hull(self.accesses.get(operand, access), access)
                    self.readers.setdefault(operand, []).append((stage, position))
        return grain

    def _within(self, stage: Stage) -> int:
        """How many of the nest's axes have loops around a stage."""
        return len(self.grid.sizes) if stage is self.stages[0] else self.rank

    def _tile_bytes(self, access: Access, operand: Operand) -> Any:
        extents = self.grid.extents(access[: operand.type.rank], operand.type.shape)
        return aligned(math.prod(extents) * operand.type.dtype.itemsize)

    def _price(self) -> None:
        """Work out what does not depend on where the operands live."""
        grid, target = self.grid, self.target
        self.compute: Any = 0
        self.instructions: Any = 0
        self.points: dict[Stage, Any] = {}
        self.streamed: dict[Operand, Any] = {}
        self.may_stream: Any = True
        for stage, axes in self.axes.items():
            body = stage.body
            passes, runs = grid.repeats(axes, self._within(stage))
            points = passes * grid.elements(axes, [Span(0, 1, size, 0) for size in body.sizes])
            self.points[stage], self.instructions = points, self.instructions + runs
            self.compute = self.compute + cost.engine_cycles(target, body, points, runs)
            for operand, streamable in zip(stage.operands, body.streamable, strict=True):
                if streamable and is_constant(operand.tensor):
                    access = self.accesses[operand]
                    elements = grid.elements(access, operand.pieces[0].spans)
                    passes, _ = grid.repeats(access, self._within(stage))
                    self.streamed[operand] = elements * operand.type.dtype.itemsize * passes
            if any(operand in self.streamed for operand in stage.operands):
                pixels = body.pixels(grid.extents(axes, body.sizes))
                self.may_stream = self.may_stream & (pixels <= target.streamed_pixels)
        slots, self.slots = Slots(), dict[Stage, int]()
        for born, stage in reversed(list(enumerate(self.stages))):
            if stage.result not in self.outputs:
                readers = [
                    k
                    for k, other in enumerate(self.stages)
                    if stage.result in (x.tensor for x in other.operands)
                ]
                size = self._tile_bytes(self.axes[stage], stage.output)
                self.slots[stage] = slots.take(born, max(readers), stage.result.type.nbytes, size)
        self.scratch = slots.nbytes
        self._transfers: dict[Any, Transfers] = {}

    def _moved(
        self, operand: Operand, access: Access, outside: Sequence[bool], within: int | None
    ) -> Transfers:
        """The DMA work to load or store an operand's tiles."""
        key = operand, tuple(outside), within
        if key not in self._transfers:
            grid, itemsize = self.grid, operand.type.dtype.itemsize
            passes, runs = grid.repeats(access, within)
            extents = grid.extents(access, operand.type.shape)
            size = aligned(math.prod(extents) * itemsize)
            traffic: Any = 0
            cycles: Any = runs * len(operand.pieces) * self.target.instruction_cycles
            for piece, is_outside in zip(operand.pieces, outside, strict=True):
                elements = grid.elements(access, piece.spans) * passes
                traffic = traffic + elements * itemsize * is_outside
                cycles = cycles + copy_cycles(
                    self.target, piece, extents, elements, itemsize, is_outside
                )
            moves = Transfers(size, size * (runs > 1), traffic, cycles, cycles / runs, runs)
            self._transfers[key] = moves
        return self._transfers[key]

    def _is_indexed(self, operand: Operand) -> bool:
        stage, position = self.readers[operand][0]
        return stage.indexes(position)

    def options(self, residence: Residence) -> Options:
        moves, weights, target = Transfers(), Transfers(), self.target
        for operand, access in self.accesses.items():
            if residence.holds(operand):
                continue
            if self._is_indexed(operand):
                nbytes = self.points[self.readers[operand][0][0]] * operand.type.dtype.itemsize
                cycles = cost.bus_cycles(target, nbytes)
                moves += Transfers(traffic=nbytes, cycles=cycles, exposed=cycles)
            elif operand in self.streamed:
                weights += self._moved(operand, access, [True], None)
            else:
                moves += self._moved(operand, access, off_chip(operand, residence.tensors), None)
        for stage in self.stages:
            if stage.result in self.outputs and stage.result not in residence.tensors:
                moves += self._moved(
                    stage.output, self.axes[stage][: stage.body.rank], [True], self.rank
                )
        stream = sum(self.streamed.values())
        variants = [(moves + weights, 0, True), (moves, stream, self.may_stream)]
        shape = 1 + bool(self.streamed), 2, self.grid.count
        sram, traffic, cycles = np.empty(shape, np.int64), np.empty(shape), np.empty(shape)
        for k, (dma, streamed, possible) in enumerate(variants[: shape[0]]):
            need = dma.sram + self.scratch
            crowded = self.instructions > MANY_TILES * len(self.stages)
            need = np.where(possible & ~(crowded & (need < LEAST_TILE)), need, NEVER)
            sram[k, 0], sram[k, 1], traffic[k] = need, need + dma.doubled, dma.traffic + streamed
            cycles[k] = timed(target, dma, self.compute, cost.bus_cycles(target, streamed))
        cycles += self.instructions * INSTRUCTION_PRICE
        return Options(sram.ravel(), traffic.ravel(), cycles.ravel())

    def write(self, writer: NestWriter, residence: Residence, choice: int) -> dict[str, Any]:
        grid = self.grid
        variant, pick = divmod(choice, grid.count)
        streams, pipelined = divmod(variant, 2)
        tiles = [int(tile[pick]) for tile in grid.tiles]
        looped = [axis for axis, trips in reversed(grid.loops) if trips[pick] > 1]
        names = {
            axis: f"i{axis}" if axis < self.rank else f"k{axis - self.rank}" for axis in looped
        }
        for axis in looped:
            writer.loop(names[axis], 0, grid.sizes[axis], tiles[axis])
        outer = sum(axis < self.rank for axis in looped)

        def part(access: Access, shape: Sequence[int]) -> tuple[Box, list[int]]:
            box: list[Any] = [(0, size) for size in shape]
            extents = list(shape)
            for axis, window in enumerate(access[: len(shape)]):
                if window and window.axis in names:
                    index, tile = symbol(names[window.axis]), tiles[window.axis]
                    box[axis] = window.span(index, index + tile)
                    extents[axis] = int(length(window, tile, shape[axis]))
            return tuple(box), extents

        for operand, access in reversed(self.accesses.items()):
            in_place = residence.holds(operand) or self._is_indexed(operand)
            if not in_place and not (streams and operand in self.streamed):
                depths = [looped.index(w.axis) + 1 for w in access if w and w.axis in names]
                depth, (stage, position) = max(depths, default=0), self.readers[operand][0]
                box, extents = part(access, operand.type.shape)
                order = stage.operand_order(position)
                writer.load(
                    operand, writer.buffer(operand.type, depth, box, extents, order), depth, box
                )
        for stage in self.stages:
            box, extents = part(self.axes[stage], stage.result.type.shape)
            buffer = None
            if stage.result not in residence.tensors:
                slot = self.slots.get(stage, -1)
                buffer = writer.buffer(
                    stage.result.type, outer, box, extents, stage.order, slot=slot
                )
            accumulates = self.reducing and stage is self.stages[0]
            points, _ = part(self.axes[stage], stage.body.sizes)
            depth = len(looped) if accumulates else outer
            writer.compute(stage, buffer, depth, points, after=self.reducing and not accumulates)
            if buffer is not None and stage.result in self.outputs:
                writer.store(stage, outer, box, after=self.reducing)
        return {"pipelined": bool(pipelined)}
