"""Several stages in one loop over rows, joined by rolling buffers.

Each stage makes `step` rows when it fires. A stage before a stride of 2 fires twice as often,
and runs just far enough ahead for its readers, so that a ring holds only the rows in use. The
image may also be cut into column strips, whose halos are computed again.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ...dialects.graph import Access, Box, Value, Window
from ...dialects.graph.access import compose, hull
from ...dialects.loop import aligned
from ...dialects.symbolic import symbol
from ...passes.analysis.mosaic import Span
from ...targets import cost
from ...targets.machine import Target
from ..network import Operand, Order, Stage, is_constant
from ..writer import NestWriter, whole_box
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
    length,
    off_chip,
    timed,
)

STEPS = (1, 2, 3, 4, 7, 8, 14, 16, 28, 32, 64)
STRIPS = (1, 2, 3, 4, 6, 8, 16)


class Pace(NamedTuple):
    """When rows along `axis` are made: `rate` firings for each of the last stage's, `lead` ahead."""

    axis: int
    rate: int
    lead: int
    columns: Access
    """Each axis over the strips' axis."""


class Reader(NamedTuple):
    stage: Stage
    position: int
    pace: Pace
    window: Window

    @property
    def oldest(self) -> int:
        """The first row that it still needs, when the last stage has made none."""
        return self.pace.lead * self.window.stride + self.window.offset


class Stream(NamedTuple):
    """A tensor that passes through a ring, or is read row by row where it lies."""

    pace: Pace
    readers: tuple[Reader, ...]

    def rows(self, step: Any) -> Any:
        """The most rows that are in use at once."""
        rows = step
        for reader in self.readers:
            rows = np.maximum(rows, self.pace.lead - reader.oldest + step * reader.window.stride)
        return rows

    @property
    def is_transient(self) -> bool:
        """Whether rows are dead by the end of the turn that makes them."""
        return all(r.window.stride == 1 and r.oldest == self.pace.lead for r in self.readers)


class Weights(NamedTuple):
    """A stage's constants that the MAC array could stream."""

    stage: Stage
    operands: list[Operand]
    sram: int
    nbytes: int
    runs: Any
    may_stream: Any


class Chain:
    """A chain grows backwards from its last stage, which leaves the later ones as they are."""

    def __init__(self, target: Target, last: Stage, row: int, column: int | None) -> None:
        self.target = target
        body = last.body
        self.finish = last.halves[1:] if row >= body.rank else []
        self.last = last.halves[0] if row >= body.rank else last
        if row >= body.rank:
            row += self.last.body.rank - body.rank
        self.accumulates = row >= self.last.body.rank
        sizes = self.last.body.sizes
        self.height, self.width = sizes[row], 1 if column is None else sizes[column]
        steps = [step for step in STEPS if step < self.height] + [self.height]
        self.widths = list(dict.fromkeys(-(-self.width // strips) for strips in STRIPS))
        self.step = np.tile(steps, len(self.widths))
        self.width_index = np.repeat(np.arange(len(self.widths)), len(steps))
        self.tile = np.array(self.widths)[self.width_index]
        self.strips = -(-self.width // self.tile)
        columns = tuple(Window(0) if axis == column else None for axis in range(len(sizes)))
        self.head = Pace(row, 1, 0, columns)

        self.stages: list[Stage] = []
        self.made: dict[Stage, Stream] = {}
        self.stored: list[Stage] = []
        self.inputs: dict[Operand, Stream] = {}
        self.fixed: dict[Operand, Order] = {}
        """Operands that every row reads whole."""
        self.weights: list[Weights] = []
        self.slots: dict[Stage, int] = {}
        self.shared = Slots()
        self.rings: Any = 0
        self.compute: Any = 0
        self.instructions: Any = 0
        self.may_strip = True
        self._moves: dict[Any, Transfers] = {}

    @staticmethod
    def ending_at(target: Target, last: Stage) -> Chain | None:
        """The chain of one stage, if it has rows to roll along."""
        axes, body = last.leading_axes, last.body
        if len(axes) < 2 or not last.ops:
            return None
        row, column = (axes[-3], axes[-2]) if len(axes) > 3 else (axes[-2], None)
        if body.sizes[row] == 1:
            return None
        splits = column is not None and max(row, column) < body.rank
        chain = Chain(target, last, row, column if splits else None)
        for stage in chain.finish:
            for position, operand in enumerate(stage.operands):
                if operand.tensor is not chain.last.result:
                    chain.fixed[operand] = stage.operand_order(position)
        chain.stages = list(chain.finish)
        return chain if chain._add(chain.last, Stream(chain.head, ()), not chain.finish) else None

    def before(self, stage: Stage, is_output: bool) -> Chain | None:
        """This chain with an earlier stage that feeds it, if that can roll too."""
        readers = [x for x in (*self.inputs, *self.fixed) if stage.result in x.sources]
        if readers != [stage.output] or stage.output in self.fixed:
            return None
        longer = copy.copy(self)
        for name in ("stages", "made", "stored", "inputs", "fixed", "weights", "slots"):
            setattr(longer, name, getattr(self, name).copy())
        longer.shared = Slots(self.shared.slots)
        return longer if longer._add(stage, longer.inputs.pop(stage.output), is_output) else None

    def _add(self, stage: Stage, stream: Stream, is_output: bool) -> bool:
        body, pace = stage.body, stream.pace
        pace = pace._replace(
            columns=(*pace.columns, *[None] * (len(body.sizes) - len(pace.columns)))
        )
        if body.engine == "dma" or body.grain[pace.axis] > 1:
            return False
        weights: list[Operand] = []
        for position, operand in enumerate(stage.operands):
            access = body.accesses[position]
            columns = compose(access, pace.columns)
            rows = [(axis, w) for axis, w in enumerate(access) if w and w.axis == pace.axis]
            if rows:
                if len(rows) > 1 or not self._read(
                    operand, Reader(stage, position, pace, rows[0][1]), rows[0][0], columns
                ):
                    return False
            elif body.streamable[position] and is_constant(operand.tensor) and not any(columns):
                weights.append(operand)
            else:
                self.fixed[operand] = stage.operand_order(position)
        if any(operand in self.inputs for operand in self.fixed):
            return False
        self.stages.insert(0, stage)
        self.made[stage] = stream
        self._count(stage, stream, pace, weights, is_output)
        return True

    def _read(self, operand: Operand, reader: Reader, axis: int, columns: Access) -> bool:
        window = reader.window
        lead = reader.oldest + window.extent - window.stride
        pace = Pace(axis, reader.pace.rate * window.stride, lead, columns)
        known = self.inputs.get(operand, Stream(pace, ()))
        if known.pace[:2] != pace[:2]:
            return False
        pace = pace._replace(
            lead=max(lead, known.pace.lead), columns=hull(columns, known.pace.columns)
        )
        self.inputs[operand] = Stream(pace, (*known.readers, reader))
        return True

    def _count(
        self, stage: Stage, stream: Stream, pace: Pace, weights: list[Operand], is_output: bool
    ) -> None:
        body = stage.body
        for window, grain, size in zip(pace.columns, body.grain, body.sizes, strict=True):
            self.may_strip &= not window or grain == 1
            self.may_strip &= not is_output or covers(window, self.width, size)
        runs = self._runs(pace, body.sizes)
        points = self._elements(pace, [Span(0, 1, size, 0) for size in body.sizes])
        self.compute = self.compute + cost.engine_cycles(self.target, body, points, runs)
        self.instructions = self.instructions + runs
        if weights:
            pixels = body.pixels(self._extents(pace, body.sizes, self.step))
            sizes = [operand.type.nbytes for operand in weights]
            fits = pixels <= self.target.streamed_pixels
            self.weights.append(
                Weights(stage, weights, sum(map(aligned, sizes)), sum(sizes), runs, fits)
            )
            # The weights that would be streamed most often have the first claim on the SRAM.
            self.weights.sort(key=lambda w: (-w.runs[0], w.sram))
        if is_output:
            self.stored.append(stage)
        elif stream.readers and stream.is_transient:
            size = self._ring_bytes(stage.output, stream)
            age = len(self.stages)
            last_read = max(self.stages.index(reader.stage) for reader in stream.readers)
            self.slots[stage] = self.shared.take(-age, last_read - age, int(size[0]), size)
        else:
            self.rings = self.rings + self._ring_bytes(stage.output, stream)

    def _runs(self, pace: Pace, shape: Collection[int]) -> Any:
        height = tuple(shape)[pace.axis]
        return (-((pace.lead - height) // self.step) - (-pace.lead) // self.step) * self.strips

    def _extents(self, pace: Pace, shape: Collection[int], rows: Any) -> list[Any]:
        return [
            np.minimum(rows, size)
            if axis == pace.axis
            else np.where(self.strips > 1, length(window, self.tile, size), size)
            if window
            else size
            for axis, (window, size) in enumerate(zip(pace.columns, shape, strict=False))
        ]

    def _elements(self, pace: Pace, spans: Collection[Span]) -> Any:
        """The elements that pass through a stream, over all strips."""
        total, repeats = 1, self.strips
        for window, span in zip(pace.columns, spans, strict=False):
            if window:
                counts = [
                    covered(window, span._replace(stride=0), self.width, w) for w in self.widths
                ]
                repeats = np.array(counts)[self.width_index]
            else:
                total *= span.count
        return total * repeats

    def _ring_bytes(self, operand: Operand, stream: Stream, copies: int = 1) -> Any:
        extents = self._extents(stream.pace, operand.type.shape, stream.rows(self.step) * copies)
        return aligned(math.prod(extents) * operand.type.dtype.itemsize + 0 * self.step)

    def _moved(self, operand: Operand, stream: Stream | None, outside: list[bool]) -> Transfers:
        """The DMA work to load or store an operand: row by row, or else once."""
        key = operand, stream, tuple(outside)
        if key not in self._moves:
            target, itemsize = self.target, operand.type.dtype.itemsize
            size, doubled, runs, extents = aligned(operand.type.nbytes), 0, 1, operand.type.shape
            if stream is not None:
                size, runs = self._ring_bytes(operand, stream), self._runs(stream.pace, extents)
                doubled = self._ring_bytes(operand, stream, 2) - size
                extents = self._extents(stream.pace, extents, self.step)
            traffic: Any = 0
            cycles: Any = runs * len(operand.pieces) * target.instruction_cycles
            for piece, is_outside in zip(operand.pieces, outside, strict=True):
                counts = [span.count for span in piece.spans]
                elements = self._elements(stream.pace, piece.spans) if stream else math.prod(counts)
                traffic = traffic + elements * itemsize * is_outside
                cycles = cycles + copy_cycles(
                    target, piece, extents, elements, itemsize, is_outside
                )
            self._moves[key] = Transfers(size, doubled, traffic, cycles, cycles / runs, runs)
        return self._moves[key]

    def _output_stream(self, stage: Stage) -> Stream | None:
        return (
            None
            if stage in self.finish or (stage is self.last and self.accumulates)
            else self.made[stage]
        )

    def options(self, residence: Residence) -> Options:
        moves, target = Transfers(), self.target
        for operand, stream in (dict.fromkeys(self.fixed) | self.inputs).items():
            if not residence.holds(operand):
                moves += self._moved(operand, stream, off_chip(operand, residence.tensors))
        for stage in (*self.stored, *self.finish):
            if stage.result not in residence.tensors:
                moves += self._moved(stage.output, self._output_stream(stage), [True])
        # Row k of these keeps the first k stages' weights in SRAM, and streams the rest.
        shape = len(self.weights) + 1, len(self.step)
        kept, loaded = np.zeros((2, shape[0], 1), np.int64)
        streamed, possible = np.zeros(shape), np.ones(shape, bool)
        for k, weights in enumerate(self.weights):
            kept[k + 1], loaded[k + 1] = kept[k] + weights.sram, loaded[k] + weights.nbytes
            streamed[: k + 1] += weights.nbytes * weights.runs
            possible[: k + 1] &= weights.may_stream
        need = kept + (moves.sram + self.rings + self.shared.nbytes)
        possible &= self.may_strip or self.strips == 1
        possible &= (need >= LEAST_TILE) | (self.instructions <= MANY_TILES * len(self.stages))
        need = np.where(possible, need, NEVER)
        price = self.instructions * INSTRUCTION_PRICE + cost.bus_cycles(target, loaded)
        serial, overlapped = timed(target, moves, self.compute, cost.bus_cycles(target, streamed))
        sram, cycles = (
            np.array([need, need + moves.doubled]),
            np.array([serial, overlapped]) + price,
        )
        traffic = np.broadcast_to(streamed + loaded + moves.traffic, sram.shape)
        if (overlap := self._overlap(residence)) is not None:
            nbytes = self.last.network.nbytes
            saved = nbytes(self.last.result) - overlap[1]
            shared = np.where((self.strips == 1) & (saved > 0), sram - saved, NEVER)
            moved = cycles + cost.sram_cycles(target, nbytes(overlap[0])) + INSTRUCTION_PRICE
            sram, traffic, cycles = (
                np.array([sram, shared]),
                np.array([traffic] * 2),
                np.array([cycles, moved]),
            )
        return Options(sram.ravel(), traffic.ravel(), cycles.ravel())

    def _overlap(self, residence: Residence) -> tuple[Value, Any] | None:
        """The dying input that the result can best overwrite, and how far below it must start."""
        if self.accumulates or self.last.result not in residence.tensors:
            return None
        operands = (*self.inputs, *self.fixed)
        leads = {
            source: self._lead(operand, stream)
            for operand, stream in self.inputs.items()
            if operand.is_strided
            and (source := operand.sources[0]) in residence.dying
            and sum(source in other.sources for other in operands) == 1
            and all(span.stride >= 0 for span in operand.pieces[0].spans)
        }
        return min(leads.items(), key=lambda pair: pair[1][0], default=None)

    def _lead(self, operand: Operand, stream: Stream) -> Any:
        network, result = self.last.network, self.last.result
        piece, strides = operand.pieces[0], network.strides_of(result)
        step = self.step[self.strips == 1]
        made = np.arange(1, self.height + 1)[:, None]
        made = -(-made // step) * step
        oldest: Any = operand.type.shape[stream.pace.axis]
        for reader in stream.readers:
            # An elementwise read of the rows being written is over before each write.
            same = operand.type.dtype == result.type.dtype and self._is_aligned(
                reader, piece.spans, strides
            )
            rows = (
                made - step if reader.stage is self.last and not same else made * reader.pace.rate
            )
            oldest = np.minimum(oldest, np.maximum(reader.oldest + rows * reader.window.stride, 0))
        dead = (
            piece.offset + oldest * piece.spans[stream.pace.axis].stride
        ) * operand.type.dtype.itemsize
        unwritten = (
            np.maximum(self.height - made, 0) * strides[self.head.axis] * result.type.dtype.itemsize
        )
        spare = network.nbytes(result) - network.nbytes(operand.sources[0])
        lead = np.maximum((network.nbytes(result) - unwritten - dead).max(0), max(spare, 0))
        return np.tile(aligned(lead), len(self.widths))

    def _is_aligned(
        self, reader: Reader, spans: Collection[Span], strides: Collection[int]
    ) -> bool:
        """Whether a reader takes each element from the place that it has in the result."""
        body, result_strides = reader.stage.body, tuple(strides)
        return (
            reader.stage is self.last
            and all(
                span.count == 1
                or (
                    w
                    and w.is_identity
                    and w.axis < body.rank
                    and span.stride == result_strides[w.axis]
                )
                for w, span in zip(body.accesses[reader.position], spans, strict=True)
            )
            and math.prod(span.count for span in spans) == math.prod(body.sizes[: body.rank])
        )

    def write(self, writer: NestWriter, residence: Residence, choice: int) -> dict[str, Any]:
        shape = 2, 2, len(self.weights) + 1, len(self.step)
        overlaps, pipelined, kept, pick = map(int, np.unravel_index(choice, shape))
        step, tile, depth = int(self.step[pick]), int(self.tile[pick]), int(self.strips[pick] > 1)
        streams = [(x.type.shape, s.pace) for x, s in self.inputs.items() if not residence.holds(x)]
        streams += [(stage.body.sizes, stream.pace) for stage, stream in self.made.items()]
        turns = math.lcm(*(pace.rate for _, pace in streams))
        if depth:
            writer.loop("column", 0, self.width, tile)
        first = min((-pace.lead // step + 1) * (turns // pace.rate) for _, pace in streams)
        last = max(
            -((pace.lead - size[pace.axis]) // step) * (turns // pace.rate)
            for size, pace in streams
        )
        writer.loop("row", first - 1, last, 1)

        def box(pace: Pace, shape: Collection[int], rows: Any = None) -> Box:
            column, row, period = symbol("column"), symbol("row"), turns // pace.rate
            rows = rows or tuple(pace.lead + step * ((row + k) // period) for k in (0, 1))
            columns = (*pace.columns, *[None] * len(shape))
            return tuple(
                rows
                if axis == pace.axis
                else window.span(column, column + tile)
                if window and depth
                else (0, size)
                for axis, (window, size) in enumerate(zip(columns, shape, strict=False))
            )

        def ring(operand: Operand, stream: Stream | None, order: Order, slot: int = -1) -> Any:
            shape = operand.type.shape
            if stream is None:
                return writer.buffer(operand.type, 0, (), shape, order)
            pace = stream.pace
            extents = [
                int(np.broadcast_to(n, self.step.shape)[pick])
                for n in self._extents(pace, shape, stream.rows(self.step))
            ]
            # Starting the ring a whole number of steps before row 0 keeps writes from wrapping.
            held = box(pace, shape, (-(-pace.lead % step), shape[pace.axis]))
            rolls = pace.axis if extents[pace.axis] < shape[pace.axis] else -1
            return writer.buffer(operand.type, depth, held, extents, order, rolls=rolls, slot=slot)

        fixed = self.fixed | {
            x: w.stage.operand_order(w.stage.operands.index(x))
            for w in self.weights[:kept]
            for x in w.operands
        }
        for operand, order in fixed.items():
            if not residence.holds(operand):
                writer.load(operand, ring(operand, None, order), 0, whole_box(operand.type.shape))
        for stage in self.stages:
            for position, operand in enumerate(stage.operands):
                stream = self.inputs.get(operand)
                if stream and operand not in writer.loaded and not residence.holds(operand):
                    buffer = ring(operand, stream, stage.operand_order(position))
                    writer.load(operand, buffer, depth + 1, box(stream.pace, operand.type.shape))
            stream, buffer = self._output_stream(stage), None
            if stage.result not in residence.tensors:
                buffer = ring(stage.output, stream, stage.order, self.slots.get(stage, -1))
            if stage in self.finish:
                writer.compute(stage, buffer, 0, whole_box(stage.body.sizes), after=True)
            else:
                writer.compute(
                    stage, buffer, depth + 1, box(self.made[stage].pace, stage.body.sizes)
                )
            if buffer is not None and stage in (*self.stored, *self.finish):
                shape = stage.result.type.shape
                if stream is None:
                    writer.store(stage, 0, whole_box(shape), after=True)
                else:
                    writer.store(stage, depth + 1, box(stream.pace, shape))
        decisions: dict[str, Any] = {"pipelined": bool(pipelined)}
        if overlaps and (overlap := self._overlap(residence)):
            decisions |= {
                "overwritten": [self.last.result, overlap[0]],
                "lead": int(overlap[1][pick]),
            }
        return decisions
