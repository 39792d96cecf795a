"""Writes the loops of a `loop.chain`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache

import numpy as np

from ...dialects import loop
from ...dialects.graph import Box
from ...dialects.locations import located
from ...dialects.symbolic import Dim, symbol
from ...targets.machine import Target
from ..nests.common import CannotNest, StageInput, length
from ..nests.overwriting import chain_lead, strips_lead
from ..nests.rolling import Rolling
from ..nests.rows import Pace
from ..reading.layout import Operand, Order
from ..reading.stage import Stage
from .builder import NestBuilder
from .plan import NestPlan
from .streaming import check_streaming

_ROW, _COLUMN = symbol("row"), symbol("column")


class ChainLoops:
    def __init__(self, plan: NestPlan, op: loop.Chain, target: Target) -> None:
        self.op, self.plan, self.residence = op, plan, plan.residence
        self.rolling = rolling = _rolling(plan, op)
        self.step = min(op.rows, rolling.last.body.sizes[op.axis])
        self.strip = op.strip if op.strip < rolling.width else 0
        """The strips' width, or 0 if there is only one."""
        if self.strip and rolling.needs_whole_rows:
            raise CannotNest(rolling.needs_whole_rows, "it cannot run in strips")
        for name, size, grain in (
            ("rows", self.step, rolling.grain),
            ("strip", self.strip, rolling.strip_grain),
        ):
            if size % grain:
                raise located(op, f"upsamples, so its {name} must be a multiple of {grain}")
        for stage in plan.stages:
            if stage.op.streams:
                check_streaming(stage, stage in rolling.weights, self._tile(stage), target)
        inputs = rolling.inputs.items()
        self.loaded = {x: stream.pace for x, stream in inputs if rolling.loads(x, plan.residence)}
        self.paces = [(pace, x.type.static_shape) for x, pace in self.loaded.items()]
        self.paces += [(stream.pace, stage.body.sizes) for stage, stream in rolling.made.items()]
        self.turns = math.lcm(*(pace.rate for pace, _ in self.paces))
        """Of the loop, for each firing of the last stage."""

    def _tile(self, stage: Stage) -> list[int]:
        extents = list(stage.body.sizes)
        if stream := self.rolling.made.get(stage):
            for axis, window in enumerate(stream.pace.columns):
                if window and self.strip:
                    extents[axis] = int(length(window, self.strip, extents[axis]))
            axis, _, shrink = stream.pace.timing
            extents[axis] = min(self.step // shrink, extents[axis])
        return extents

    def lead(self) -> int:
        """How far below the tensor that it overwrites the result starts."""
        rolling, source = self.rolling, self.op.overwrites
        if source is None:
            return 0
        operand = rolling.overwritable(self.residence).get(source)
        if operand is None:
            why = "the chain must read it once, row by row, and make its result likewise"
            why = self.plan.why_not_overwritten() or why
            raise located(self.op, f"cannot overwrite that tensor: {why}")
        lead = strips_lead if self.strip else chain_lead
        return lead(rolling, operand, source, np.array([self.strip or self.step])).item()

    def _rows(self) -> range:
        """The turns, from the first in which anything fires to the last."""
        first, stop = math.inf, 0
        for pace, shape in self.paces:
            period, step = self.turns // pace.rate, self.step // pace.shrink
            first = min(first, (-pace.lead // step + 1) * period - 1)
            stop = max(stop, -((pace.lead - shape[pace.axis]) // step) * period)
        return range(int(first), stop)

    def _box(self, pace: Pace, shape: Sequence[int]) -> Box:
        """What a turn makes. The box is empty in the turns in which its maker does not fire."""
        box, period = list(loop.whole_box(shape)), self.turns // pace.rate
        for axis, window in enumerate(pace.columns[: len(shape)]):
            if window and self.strip:
                box[axis] = window.span(_COLUMN, _COLUMN + self.strip)
        box[pace.axis] = _fired(pace.lead, self.step // pace.shrink, period)
        return tuple(box)

    def _order(self, stage: Stage) -> Order:
        """A view's pattern holds for the order that the tensor was given."""
        return stage.op.order if stage in self.rolling.viewed else stage.order

    def write(self, b: NestBuilder) -> None:
        rolling, last, stored = self.rolling, self.rolling.last, list(b.stored.values())
        whole = dict(rolling.fixed)
        for stage in rolling.stages:
            whole |= {} if stage.op.streams else rolling.weights.get(stage, {})
        for operand, reader in whole.items():
            if not self.residence.holds(operand):
                b.load(operand, reader)
        with ExitStack() as loops:
            if self.strip:
                loops.enter_context(b.loop("column", range(0, rolling.width, self.strip), stored))
            self._write_rows(b)
        if finish := rolling.finish:
            b.compute(finish, loop.whole_box(finish.body.sizes), finish.order)
        if rolling.accumulates:
            b.store(finish or last, loop.whole_box((finish or last).result.type.static_shape))

    def _write_rows(self, b: NestBuilder) -> None:
        rolling, slots = self.rolling, self.rolling.slots.of
        stages = [stage for stage in rolling.stages if stage in rolling.made]
        readers: dict[Operand, StageInput] = {}
        for stage in stages:
            for position, operand in enumerate(stage.operands):
                if operand in self.loaded:
                    readers.setdefault(operand, StageInput(stage, position))
        carried = [b.start_operand(operand, reader) for operand, reader in readers.items()]
        carried += [b.start_result(s, self._order(s)) for s in stages if s not in slots]
        carried += [b.stored[s] for s in rolling.outputs if rolling.result_stream(s)]
        with b.loop("row", self._rows(), carried):
            for stage in stages:
                for x, reader in readers.items():
                    if reader.stage is stage:
                        b.load(x, reader, self._box(self.loaded[x], x.type.static_shape))
                box = self._box(rolling.made[stage].pace, stage.body.sizes)
                b.compute(stage, box, self._order(stage), slots.get(stage, -1))
                if rolling.result_stream(stage):
                    b.store(stage, box[: stage.body.rank])


@lru_cache(maxsize=1024)
def _fired(lead: int, step: int, period: int) -> tuple[Dim, Dim]:
    return lead + step * (_ROW // period), lead + step * ((_ROW + 1) // period)


def _rolling(plan: NestPlan, op: loop.Chain) -> Rolling:
    stages, finish = list(plan.stages), None
    for stage in stages:
        if stage.op.split:
            raise CannotNest(stage, "a chain has no inner loops for its split")
    if op.finishes:
        if len(stages) < 2:
            raise located(op, "needs a stage for its loop, and one that finishes it")
        finish = stages.pop()
    last = stages.pop()
    _check_axes(op, last)
    if finish and (last in plan.outputs or op.axis < last.body.rank):
        raise CannotNest(
            last, "a stage that is finished must reduce the rows, for the finish alone"
        )
    rolling = Rolling(last, op.axis, None if op.strip_axis < 0 else op.strip_axis, finish)
    for stage in reversed(stages):
        rolling.prepend(stage, stage in plan.outputs)
    return rolling


def _check_axes(op: loop.Chain, last: Stage) -> None:
    body = last.body
    if not 0 <= op.axis < len(body.sizes):
        raise located(op, f"rolls along axis {op.axis}, and its last stage has {len(body.sizes)}")
    if op.axis >= body.rank and not (body.anchor and body.anchor.result is body.result):
        raise CannotNest(
            last, "ops follow its reduction of the rows; give them a stage that finishes"
        )
    if op.strip_axis == op.axis or (
        op.strip_axis >= 0 and max(op.axis, op.strip_axis) >= body.rank
    ):
        raise located(
            op, "can cut strips only where its axis and strip_axis are two of its result's"
        )
