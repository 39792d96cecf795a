"""The `fit-weights` pass: runs the float and the rounded model abreast, a layer at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph as g
from ..dialects.graph import Array, Op, Value
from ..dialects.graph.windows import padded, windows
from ..passes.base import Pass
from ..passes.options import Options
from . import notes
from .grids import Grids
from .layers import Layer
from .regression import Regression
from .running import Progress, Runner, quietly
from .samples import Samples, read_samples
from .spool import Spool

_SPOOL_BYTES, _LEAST_SAMPLES, _MOST_SAMPLES = 2**29, 16, 1024
"""Fitting takes an even spread of the samples: as many as keep its largest tensor to this size."""
_ROWS_A_TERM, _LEAST_ROWS, _MOST_ROWS = 64, 2**12, 2**15
"""About how many of a layer's windows or rows it is fitted to, over all samples."""

Pair = tuple[Array, Array]
"""A tensor as the float model has it, and as the quantised one does."""


@dataclass(frozen=True)
class FitWeights(Pass):
    """Choose each layer's integer weights, and record them as `quant.weights`.

    Layers go in order, on the `samples` as the rounded layers before them leave them. The weights
    and `quant.bias` make up for those errors and for their own. The float weights stay.
    """

    name = "fit-weights"
    samples: str = ""

    def run(self, module: ModuleOp, options: Options) -> None:
        fit_weights(module, read_samples(self.samples, module))


def fit_weights(module: ModuleOp, samples: Samples, progress: Progress = quietly) -> None:
    run = _Abreast(Runner(module), samples)
    ops = run.runner.ops
    for index, op in enumerate(ops):
        progress("fitting weights", index / len(ops))
        layer = Layer.of(op)
        if layer and op in run.grids.integer_ops and not isinstance(op, g.ConvTranspose):
            notes.set_fitted(op, run.fitted(layer))
        run.advance(op)


class _Abreast:
    """The values that are live at one point of the graph, on every chosen sample."""

    def __init__(self, runner: Runner, samples: Samples) -> None:
        self.runner, self.grids = runner, Grids(runner.function.body.block)
        trace = runner.trace(next(iter(samples)))
        largest = max((getattr(x, "nbytes", 1) for _, x in trace), default=1)
        most = min(max(_SPOOL_BYTES // max(2 * largest, 1), _LEAST_SAMPLES), _MOST_SAMPLES)
        chosen = set(np.linspace(0, len(samples) - 1, min(most, len(samples))).round().tolist())
        self.spools = {x: Spool[Pair]() for x in runner.inputs}
        self.sized = list[dict[Op, Op]]()
        for sample in (sample for index, sample in enumerate(samples) if index in chosen):
            self.sized.append(runner.sized(sample))
            for x, array in zip(runner.inputs, sample, strict=True):
                self.spools[x].append((array, array))

    def _pairs(self, value: Value) -> Iterator[Pair]:
        if (array := self.runner.constants.get(value)) is not None:
            return repeat((array, array))
        return iter(self.spools[value])

    def fitted(self, layer: Layer) -> notes.Weights:
        op, random = layer.op, np.random.default_rng(0)
        regression = Regression(layer, float(self.grids.of(op.x).scale))
        terms = layer.weights.size // layer.outputs
        rows = min(max(_ROWS_A_TERM * terms, _LEAST_ROWS), _MOST_ROWS)
        for sized, (exact, rounded) in zip(self.sized, self._pairs(op.x), strict=False):
            views = [_windows(sized[op], x) for x in (self.grids.seen(op, op.x, rounded), exact)]
            places = views[0].shape[: layer.weights.ndim - 1]
            if total := math.prod(places):
                count = min(total, -(-rows // len(self.sized)))
                picks = np.unravel_index(np.sort(random.choice(total, count, False)), places)
                found, wanted = (_rows(view[picks], layer.groups) for view in views)
                if not np.isnan(found.sum()):  # as a float op may make of rounded operands
                    regression.add(found, wanted)
        return regression.solve()

    def advance(self, op: Op) -> None:
        runner, grids = self.runner, self.grids
        made = {y: Spool[Pair]() for y in op.outputs}
        streams = zip(self.sized, *map(self._pairs, op.inputs), strict=False)
        seen = grids.reader(op)
        for sized, *pairs in streams:
            exact = runner.run(sized[op], [pair[0] for pair in pairs])
            rounded = runner.run(sized[op], seen([pair[1] for pair in pairs]))
            results = zip(exact, grids.results(op, rounded), strict=True)
            for spool, pair in zip(made.values(), results, strict=True):
                spool.append(pair)
        self.spools |= made
        for x in op.inputs:
            if runner.last_reader[x] is op:
                self.spools.pop(x, None)


def _windows(op: Op, x: Array) -> Array:
    """What each result reads: `[batch, *positions, *kernel, channels]`, or a matrix's rows."""
    if not isinstance(op, g.Conv):
        return x.reshape(-1, x.shape[-1])
    margins = tuple((s.before, s.after) for s in op.slidings)
    return windows(padded(x, margins, 0, np.dtype(np.float32)), op.slidings)


def _rows(picked: Array, groups: int) -> Array:
    """`[groups, rows, terms]`, with the terms in the order of the weights."""
    split = picked.reshape(len(picked), -1, groups, picked.shape[-1] // groups)
    return np.asarray(split.transpose(2, 0, 3, 1).reshape(groups, len(picked), -1), np.float32)
