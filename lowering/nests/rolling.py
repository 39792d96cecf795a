"""Stages in one loop over rows, each of which runs just far enough ahead of its readers."""

from __future__ import annotations

import copy
import math
from collections import Counter

from ...dialects.graph import Access, Value, Window
from ...dialects.loop import aligned
from ...passes.analysis.mosaic import placed
from ..reading.layout import Operand, is_constant
from ..reading.stage import Stage
from .common import CannotNest, Residence, Slots, StageInput, covers
from .rows import Pace, RowReader, Stream, over_strips


class Rolling:
    """The pace of every tensor in a chain. It grows backwards from the `last` stage in the loop.

    The rows are that stage's `axis`, and strips cut its `strip_axis`. If it reduces the rows, it
    accumulates them as they come, and a `finish` may follow the loop.
    """

    def __init__(
        self, last: Stage, axis: int, strip_axis: int | None, finish: Stage | None = None
    ) -> None:
        self.last, self.axis, self.finish = last, axis, finish
        self.strip_axis = strip_axis
        self.accumulates = axis >= last.body.rank
        self.stages = [finish] if finish else []
        self.outputs = self.stages.copy()
        """The stages whose results outlive the nest."""
        self.made: dict[Stage, Stream] = {}
        self.inputs: dict[Operand, Stream] = {}
        """The operands from outside that are read row by row."""
        self.fixed: dict[Operand, StageInput] = {}
        """Those that every row reads whole."""
        self.weights: dict[Stage, dict[Operand, StageInput]] = {}
        """Those that every row reads whole, and that the MAC array could stream instead."""
        self.slots = Slots()
        """For the results whose rows are dead by the end of the turn that makes them."""
        self.viewed: frozenset[Stage] = frozenset()
        """The stages whose results are copied into a view."""
        self.copies: dict[Operand, Stage] = {}
        """The views that a stage only stores. They land in its result's buffer."""
        self.grain = self.strip_grain = 1
        """What the last stage's rows at a time, and the strips' width, must be multiples of."""
        self.needs_whole_rows: Stage | None = None
        """A stage that cannot run in strips."""
        self.width = 1 if strip_axis is None else last.body.sizes[strip_axis]
        for position, operand in enumerate(finish.operands if finish else ()):
            if finish and operand.tensor is not last.result:
                self.fixed[operand] = StageInput(finish, position)
        self._require_unfixed(last)
        columns = tuple(Window(0) if a == strip_axis else None for a in range(last.body.rank))
        self._add(last, Stream(Pace(axis, 1, 0, columns)), finish is None)

    def copy(self) -> Rolling:
        twin = copy.copy(self)
        twin.stages, twin.outputs = self.stages.copy(), self.outputs.copy()
        twin.made, twin.weights = self.made.copy(), self.weights.copy()
        twin.inputs, twin.fixed = self.inputs.copy(), self.fixed.copy()
        twin.slots = Slots(self.slots)
        return twin

    def prepend(self, stage: Stage, is_output: bool) -> None:
        """Add an earlier stage that feeds the chain. The later stages keep their paces."""
        self._require_unfixed(stage)
        stream = self._stream_of(stage)
        self.inputs.pop(stage.output, None)
        self._add(stage, stream, is_output)

    def _require_unfixed(self, stage: Stage) -> None:
        if any(stage.result in operand.sources for operand in self.fixed):
            raise CannotNest(stage, "a later stage reads all its rows at once")

    def _stream_of(self, stage: Stage) -> Stream:
        """How the chain reads a result: directly, and by copies into views."""
        tensor = stage.output
        stream = self.inputs.get(tensor)
        for operand, view in self.inputs.items():
            if operand == tensor or stage.result not in operand.sources:
                continue
            if operand.reader is not None:
                raise CannotNest(stage, "a later stage takes its result twice")
            self.viewed |= {stage}
            taker = StageInput(*view.readers[-1][:2])
            for access in placed(operand.pieces, tensor.pieces[0]):
                if not (access and any(w and w.axis == view.pace.axis for w in access)):
                    raise CannotNest(stage, "it is read through a view that mixes its rows")
                if (stream := self._with_reader(stream, taker, access, view.pace)) is None:
                    raise CannotNest(stage, "its readers go at different rates")
        if stream is None:
            raise CannotNest(stage, "no later stage of the chain reads its result")
        return stream

    def _with_reader(
        self, stream: Stream | None, reader: StageInput, access: Access, pace: Pace
    ) -> Stream | None:
        rows = [(axis, w) for axis, w in enumerate(access) if w and w.axis == pace.axis]
        if len(rows) > 1:
            raise CannotNest(reader.stage, "its rows run along two axes of an operand")
        ((axis, window),) = rows
        by, columns = RowReader(*reader, pace, window), over_strips(access, pace.columns)
        self.grain = math.lcm(self.grain, by.divisor)
        self.strip_grain = math.lcm(self.strip_grain, *[w.per for w in columns if w])
        return Stream.read_by(by, axis, columns, stream)

    def _add(self, stage: Stage, stream: Stream, is_output: bool) -> None:
        body = stage.body
        if body.engine == "dma":
            raise CannotNest(stage, "the DMA engine picks only from whole tensors")
        if not stage.ops and (len(stage.operands) > 1 or stage.operands[0].tensor is not None):
            raise CannotNest(stage, "it only moves data")
        if any(x in self.copies or (x in self.inputs and not stage.ops) for x in stage.operands):
            raise CannotNest(stage, "one stage stores a view that another reads")
        if (unit := body.grain[stream.pace.axis]) >= max(body.sizes[stream.pace.axis], 2):
            raise CannotNest(stage, f"it cannot make single rows of its axis {stream.pace.axis}")
        reduced = (None,) * (len(body.sizes) - body.rank)
        pace = stream.pace._replace(columns=stream.pace.columns + reduced)
        if max(body.grain) > 1:
            pace, self.grain = pace.in_units(body.grain), math.lcm(self.grain, unit * pace.shrink)
        for position, operand in enumerate(stage.operands):
            self._read(StageInput(stage, position), operand, pace)
        if any(operand in self.inputs for operand in self.fixed):
            raise CannotNest(stage, "one of its operands is read both whole and row by row")
        self.stages.insert(0, stage)
        self.made[stage] = Stream(pace, stream.readers)
        if not stage.ops:
            self.copies = self.copies | {stage.operands[0]: stage}
        if is_output:
            self.outputs.append(stage)
        elif stage.ops and self.result_stream(stage) and self.made[stage].is_transient:
            born = -len(self.stages)
            row = aligned(stage.result.type.nbytes // body.sizes[pace.axis])
            last_read = born + max(self.stages.index(reader.stage) for reader in stream.readers)
            self.slots.take(stage, born, last_read, row)
        for window, grain, size in zip(pace.columns, body.grain, body.sizes, strict=True):
            leaves_gaps = is_output and not covers(window, self.width, size)
            if window and (grain == size > 1 or leaves_gaps):
                self.needs_whole_rows = stage
            elif window:
                self.strip_grain = math.lcm(self.strip_grain, grain * window.per)

    def _read(self, reader: StageInput, operand: Operand, pace: Pace) -> None:
        stage, position = reader
        access = stage.body.accesses[position]
        if any(window and window.axis == pace.axis for window in access):
            if not (stream := self._with_reader(self.inputs.get(operand), reader, access, pace)):
                raise CannotNest(stage, "a later stage reads one of its operands at another rate")
            self.inputs[operand] = stream
        elif (
            stage.body.streamable[position]
            and is_constant(operand.tensor)
            and not any(window and pace.columns[window.axis] for window in access)
        ):
            self.weights.setdefault(stage, {})[operand] = reader
        else:
            self.fixed[operand] = reader

    def loads(self, operand: Operand, residence: Residence) -> bool:
        """Whether an operand needs a buffer. No engine reads a view of an unfinished result."""
        if operand in self.copies:
            return False
        is_growing = any(stage.result in operand.sources for stage in self.viewed)
        return is_growing or not residence.holds(operand)

    def result_stream(self, stage: Stage) -> Stream | None:
        """How a stage's result rolls, unless it is made whole."""
        return None if stage is self.last and self.accumulates else self.made.get(stage)

    def overwritable(self, residence: Residence) -> dict[Value, Operand]:
        """The dying inputs whose rows the result could take, and the operand that reads each."""
        if self.accumulates or self.last.result not in residence.tensors or not residence.dying:
            return {}
        if not self.last.ops:  # its pieces land one after another, and may pass each other
            return {}
        readers = Counter(source for x in (*self.inputs, *self.fixed) for source in set(x.sources))
        found: dict[Value, Operand] = {}
        for operand in self.inputs:
            if all(span.stride >= 0 for piece in operand.pieces for span in piece.spans):
                dying = (x for x in operand.sources if x in residence.dying and readers[x] == 1)
                if source := max(dying, key=self.last.layout.nbytes, default=None):
                    found[source] = operand
        return found
