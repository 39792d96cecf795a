"""The `calibrate` pass: runs the samples, and records the range that each tensor should have."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph as g
from ..dialects.graph import Array, Value
from ..dialects.graph.integer_forms.grids import Grid
from ..passes.base import Pass
from ..passes.options import Options
from . import notes
from .channels import ChannelFlow, is_capped
from .grids import HUGE, borrows_grid, grid_for, is_curve, is_real, snapped, sole_reader
from .notes import Range
from .ranges import Histogram, Peaks, extremes
from .running import Progress, Runner, Trace, quietly
from .samples import Samples, read_samples

_WITNESSES = 2**15
_CHANNEL_PATCH, _TENSOR_PATCH = 8, 4
"""How many elements an unusual input is taken to push past a range at once."""


@dataclass(frozen=True)
class Calibrate(Pass):
    """Run the inputs in the `.npz` file `samples`, and record each tensor's `quant.range`.

    That is the range that causes the least error, after any activation function that follows.
    Tensors whose channels could be scaled also get each channel's extremes, `quant.channels`.
    """

    name = "calibrate"
    samples: str = ""

    def run(self, module: ModuleOp, options: Options) -> None:
        calibrate(module, read_samples(self.samples, module))


def calibrate(module: ModuleOp, samples: Samples, progress: Progress = quietly) -> None:
    runner = Runner(module)
    flow = ChannelFlow(runner.function.body.block)
    classes = flow.classes()
    axes = {value: axis for value, (axis, ids) in flow.of.items() if classes[ids].any()}
    values = [*runner.inputs, *(y for op in runner.ops for y in op.outputs)]
    watches = {value: _Watch(value, axes.get(value)) for value in values if is_real(value)}
    rivals = {x: rival for x in watches if (rival := _rival(x)) is not None}
    for index, sample in enumerate(samples):
        progress("calibrating", index / len(samples))
        for value, array in _as_read(runner.trace(sample), rivals):
            if value in watches and array.size:
                watches[value].add(array)
    for watch in watches.values():
        watch.record()


def _rival(value: Value) -> Value | None:
    """The other term, if a value is read only by a sum whose negative results become zero."""
    if not isinstance(add := sole_reader(value), g.Add) or value.type != add.result.type:
        return None
    clamp, (other,) = sole_reader(add.result), (x for x in add.inputs if x is not value)
    is_rectified = isinstance(clamp, g.Clamp) and clamp.min >= 0
    return other if is_rectified and g.array_of(other) is None else None


def _as_read(trace: Trace, rivals: dict[Value, Value]) -> Trace:
    """Raise each value to the least that its reader can tell from lower ones."""
    wanted, terms = {*rivals, *rivals.values()}, dict[Value, Array]()
    for value, x in trace:
        if isinstance(add := value.owner, g.Add):
            for term in filter(rivals.__contains__, add.inputs):
                yield term, np.maximum(terms[term], -np.maximum(terms[rivals[term]], 0))
        if value in wanted:
            terms[value] = x
        if isinstance(softmax := sole_reader(value), g.Softmax) and x.size:
            x = _telling(x, softmax.axis)
        if value not in rivals:
            yield value, x


def _telling(scores: Array, axis: int) -> Array:
    """Scores further below the greatest add up to half a step. A masked row tells nothing."""
    peaks = scores.max(axis, keepdims=True)
    peaks = np.where(peaks > np.finfo(scores.dtype).min, peaks, 0)
    return np.maximum(scores, peaks - math.log(512 * scores.shape[axis]))


class _Watch:
    """What one tensor has held, in a space that does not depend on the number of samples."""

    def __init__(self, value: Value, axis: int | None) -> None:
        self.value, self.reader = value, sole_reader(value)
        self.bounds = _bounds(value)
        is_borrowed = borrows_grid(value)
        self.axis = None if is_borrowed and not is_capped(value) else axis
        self.peaks, self.channel_peaks = Peaks(), Peaks()
        self.histogram = Histogram() if axis is None and not is_borrowed else None
        self.witnesses = np.empty(0, np.float32)
        """Some of its values. Pixels and the like lie on a grid already, which is then kept."""

    def add(self, x: Array) -> None:
        ends = extremes(x, self.axis)
        self.peaks.add(np.reshape(_hull(ends), (2, 1)), x.size)
        if self.axis is not None:
            self.channel_peaks.add(ends, x.size // ends.shape[1])
        if self.histogram:
            self.histogram.add(x)
            if self.witnesses.size < _WITNESSES:
                self.witnesses = np.append(self.witnesses, x.ravel("K")[:: x.size // 2048 | 1])

    def record(self) -> None:
        if not self.peaks.samples or not np.abs(self.peaks.peaks).max() < HUGE:
            return
        if self.axis is not None:
            ends = self.channel_peaks.expected(_CHANNEL_PATCH)
            notes.set_channels(self.value, ends.clip(*self.bounds))
        chosen = _hull(self.peaks.expected(_TENSOR_PATCH).clip(*self.bounds))
        if self.histogram:
            seen = _hull(self.peaks.seen)
            curve = self.reader if self.reader and is_curve(self.reader) else None
            is_exact = self._lies_on(grid_for(seen))
            chosen = seen if is_exact else self.histogram.least_error(seen, chosen, curve)
        notes.set_range(self.value, chosen)

    def _lies_on(self, grid: Grid) -> bool:
        return np.abs(snapped(self.witnesses, grid) - self.witnesses).max() < grid.scale / 16


def _hull(ends: Array) -> Range:
    return Range(float(ends[0].min()), float(ends[1].max()))


def _bounds(value: Value) -> Range:
    """What no input can take a value beyond."""
    match op := value.owner:
        case g.Clamp():
            return Range(op.min, op.max)
        case g.Sigmoid() | g.HardSigmoid() | g.Softmax():
            return Range(0, 1)
        case g.Tanh():
            return Range(-1, 1)
        case g.Abs() | g.Exp() | g.Sqrt():
            return Range(0, np.inf)
        case g.MaxPool() | g.AveragePool() | g.ReduceMean() | g.Reshape() | g.Transpose():
            low, high = _bounds(op.x)
            return Range(min(low, 0), max(high, 0))
        case _:
            return Range(-np.inf, np.inf)
