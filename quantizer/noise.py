"""Measures what quantising costs, on samples that the calibration has not seen."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import filterfalse, islice

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph as g
from ..dialects.graph import Array, Op
from ..dialects.module import entry
from ..formats.onnx import run_opaque
from ..formats.tensors import Signature
from ..simulator.interpreter import interpret
from .grids import GREATEST, LEAST, Grids, is_real, only_chooses, tables
from .running import Progress, Runner, Sized, Values
from .samples import Sample, Samples

_MOST_SUSPECTS = 48
"""Each layer that is traced to the outputs costs a run of the rest of the model."""
_TRACED_ELEMENTS, _OP_ELEMENTS = 10**9, 20_000
"""Tracing takes as many samples as compute about so many elements, with a fixed cost an op."""


@dataclass(frozen=True)
class Noise:
    """How far a quantised model is from its float one."""

    calibrated: int
    held_out: int
    """The numbers of samples. With none held out, nothing is measured."""
    decibels: dict[str, float]
    """The ratio of signal to noise at each float output."""
    agreement: dict[str, float]
    """For any other output, the share of its elements that are equal."""
    layers: dict[str, float]
    """Each layer's share of the noise at the outputs, the greatest first."""
    left_float: dict[str, str]
    """The layers that still compute in floats, each with its kind of op."""


def compare(
    exact: ModuleOp, rounded: ModuleOp, samples: Samples, progress: Progress
) -> tuple[dict[str, float], dict[str, float]]:
    """The decibels of each float output, and the agreement of each other."""
    models = [(Signature(model), entry(model), run_opaque(model)) for model in (exact, rounded)]
    sums: dict[tuple[str, bool], Array] = {}
    for index, sample in enumerate(samples):
        progress("measuring the noise", index / len(samples))
        wants, gots = (signature.named(interpret(f, sample, host)) for signature, f, host in models)
        for name, want in wants.items():
            if isinstance(want, np.ndarray):
                key = name, want.dtype.kind == "f"
                sums[key] = sums.get(key, 0) + _tally(want, gots[name])
    with np.errstate(all="ignore"):
        decibels = {
            name: float(10 * np.log10(signal / noise)) if noise else math.inf
            for (name, is_float), (signal, noise) in sums.items()
            if is_float
        }
    shares = {name: same / max(all, 1) for (name, real), (same, all) in sums.items() if not real}
    return decibels, shares


def _tally(want: Array, got: Array) -> Array:
    """The power of signal and noise, or how many elements are equal and how many there are."""
    if want.dtype.kind != "f":
        return np.array([np.sum(want == got) if want.shape == got.shape else 0, want.size])
    return np.array([_power(want, np.zeros_like(want)), _power(want, got)])


def _power(want: Array, got: Array) -> float:
    """Of the difference. A result of another size is all noise, and a mask is none."""
    with np.errstate(all="ignore"):
        squares = np.square(want.astype(np.float64) - (got if got.shape == want.shape else 0))
    return float(np.sum(squares, where=np.isfinite(want)))


def costliest(module: ModuleOp, samples: Samples, progress: Progress) -> dict[str, float]:
    """Round one more layer at a time, and see how far each moves the outputs.

    `module` is the float model with its `quant.*` attributes.
    """
    if not samples:
        return {}
    tracer, costs = _Tracer(module), defaultdict[str, float](float)
    suspects, elements = tracer.suspects(next(iter(samples)))
    count = min(max(_TRACED_ELEMENTS // max(elements * len(suspects), 1), 1), len(samples))
    powers, signals = dict.fromkeys(suspects, np.zeros(1)), np.zeros(1)
    for index, sample in enumerate(islice(samples, count)):
        for done, (op, before, after) in enumerate(tracer.moves(sample, suspects)):
            progress("tracing the noise", (index + done / len(suspects)) / count)
            powers[op] = powers[op] + list(map(_power, before, after))
            signals = signals + [_power(y, np.zeros_like(y)) for y in before]
    for op, power in powers.items():
        costs[g.called(op)] += np.sum(power / np.maximum(signals, 1e-300))  # outputs count alike
    ranked, total = sorted(costs.items(), key=lambda item: -item[1]), sum(costs.values())
    return {name: float(cost / total) for name, cost in ranked if cost > 0}


class _Tracer:
    def __init__(self, module: ModuleOp) -> None:
        self.runner = runner = Runner(module)
        self.grids = Grids(runner.function.body.block)
        self.outputs = [y for y in runner.outputs if is_real(y)]

    def _rounded(self, op: Op, sized: Sized, values: Values) -> Sequence[Array]:
        operands = self.grids.reader(op)([values[x] for x in op.inputs])
        return self.grids.results(op, self.runner.run(sized[op], operands))

    def suspects(self, sample: Sample) -> tuple[set[Op], int]:
        """The layers with the most noise in their own results, and the work of one run."""
        runner, own, elements = self.runner, dict[Op, float](), 0
        sized, values = runner.sized(sample), runner.start(sample)
        for op in runner.ops:
            results = runner.run(sized[op], [values[x] for x in op.inputs])
            elements += _OP_ELEMENTS + sum(getattr(y, "size", 0) for y in results)
            if op in self.grids.integer_ops and is_real(op.result) and not only_chooses(op):
                (want,), (got,) = results, self._rounded(op, sized, values)
                want = want.clip(*self.grids.of(op.result).real(np.array([LEAST, GREATEST])))
                own[op] = _power(want, got) / max(_power(want, np.zeros_like(want)), 1e-300)
            runner.advance(op, results, values)
        return set(nlargest(_MOST_SUSPECTS, own, key=own.__getitem__)), elements

    def moves(
        self, sample: Sample, suspects: set[Op]
    ) -> Iterator[tuple[Op, list[Array], list[Array]]]:
        """Each suspect, with the outputs before and after it joins the rounded layers."""
        runner, known = self.runner, None
        sized, values = runner.sized(sample), runner.start(sample)
        for position, op in enumerate(runner.ops):
            if op in suspects and known is None:
                known = self._finished(position, sized, values)
            runner.advance(op, self._rounded(op, sized, values), values)
            if op in suspects and known is not None:
                before, known = known, self._finished(position + 1, sized, values)
                yield op, before, known
            elif not only_chooses(op):
                known = None

    def _finished(self, position: int, sized: Sized, values: Values) -> list[Array]:
        """The outputs, if the ops from here on are exact."""
        values = dict(values)
        for op in self.runner.ops[position:]:
            results = self.runner.run(sized[op], [values[x] for x in op.inputs])
            self.runner.advance(op, results, values)
        return [values[y] for y in self.outputs]


def left_float(module: ModuleOp) -> dict[str, str]:
    block = entry(module).body.block
    ops = filterfalse(tables(block).__contains__, g.body_ops(block))
    working = (op for op in ops if op.inputs and not (op.is_view or isinstance(op, g.Conversion)))
    return {
        g.called(op): op.kind if isinstance(op, g.Opaque) else op.name
        for op in working
        if any(map(is_real, (*op.inputs, *op.outputs)))
    }
