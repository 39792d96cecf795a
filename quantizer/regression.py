"""Finds the integer weights that best give a layer's float results from its rounded inputs."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ..dialects.graph import Array
from .layers import MOST_STEPS, Layer
from .notes import Weights

_MOST_TERMS = 1024
"""A longer sum is fitted in parts, since the work grows with the cube of its length."""
_RIDGES = 1 / 32, 1.0, 32.0
"""The penalties tried on a change of weights, in squares of the input's step."""
_DAMPING, _SCARCITY = 0.003, 0.5
"""How far the inputs' correlations are doubted: always, and more where the rows are few."""
_MOST_SCALES, _COARSEST, _SEARCH_WORK = 64, 1.1, 2**28
"""The scales tried for an output, up to this many times the finest. A large layer tries fewer."""


class _Moments(NamedTuple):
    """Sums over rows `x` of inputs, and the errors `e` that they bring, for each group."""

    rows: Array
    x: Array
    e: Array
    xx: Array
    xe: Array

    @staticmethod
    def of(x: Array, e: Array) -> _Moments:
        sums = np.array(x.shape[1]), x.sum(1)[..., None], e.sum(1)[..., None], x.mT @ x, x.mT @ e
        return _Moments(*(array.astype(np.float64) for array in sums))

    def plus(self, other: _Moments) -> _Moments:
        return _Moments(*map(np.add, self, other))

    def covariances(self, centre: _Moments | None) -> tuple[Array, Array]:
        """The means of `x x` and `x e`, about the means of `centre`."""
        xx, xe = self.xx / self.rows, self.xe / self.rows
        if centre is None:
            return xx, xe
        x, e = self.x / self.rows, self.e / self.rows
        dx, de = x - centre.x / centre.rows, e - centre.e / centre.rows
        return xx - x * x.mT + dx * dx.mT, xe - x * e.mT + dx * de.mT


class Regression:
    """Gathers the samples in two halves, so that each can judge what is learnt from the other."""

    def __init__(self, layer: Layer, input_scale: float) -> None:
        self.layer, self.input_scale = layer, input_scale
        filters = layer.filters
        self.weights = filters.reshape(*filters.shape[:2], -1).mT  # groups, terms, outputs
        terms = self.weights.shape[1]
        bounds = np.linspace(0, terms, -(-terms // _MOST_TERMS) + 1).astype(int).tolist()
        self.parts = list(map(slice, bounds, bounds[1:]))
        self.origin: Array | None = None
        """Near the mean row. Sums about it lose no digits in float32."""
        self.halves: list[list[_Moments]] = [[], []]
        self.waiting: list[list[tuple[Array, Array]]] = [[], []]
        self.samples = 0

    def add(self, rounded: Array, exact: Array) -> None:
        """Take one sample's rows, `[groups, rows, terms]`, as each of the two models has them."""
        if self.origin is None:
            self.origin = rounded.mean(1, keepdims=True) * (self.layer.bias is not None)
        half = self.samples % 2
        self.samples += 1
        self.waiting[half].append((rounded - self.origin, exact - rounded))
        if sum(x.shape[1] for x, _ in self.waiting[half]) >= 256:  # enough to keep BLAS busy
            self._gather(half)

    def _gather(self, half: int) -> None:
        if not self.waiting[half]:
            return
        x, missed = (np.concatenate(rows, 1) for rows in zip(*self.waiting[half], strict=True))
        new = [_Moments.of(x[..., p], missed[..., p] @ self.weights[:, p]) for p in self.parts]
        old = self.halves[half]
        self.halves[half] = list(map(_Moments.plus, old, new)) if old else new
        self.waiting[half] = []

    def solve(self) -> Weights:
        self._gather(0)
        self._gather(1)
        layer, (first, second) = self.layer, self.halves
        if not second or self.origin is None:
            return layer.nearest(self.input_scale)
        wholes = list(map(_Moments.plus, first, second))
        changes = np.concatenate(list(map(self._change, first, second, wholes)), 1)
        ideal = self.weights + changes
        scales = layer.scales_for(ideal.mT, self.input_scale).reshape(layer.groups, 1, -1)
        steps, scales = self._best_rounding(ideal, scales, list(map(self._cost, wholes)))
        bias = layer.bias
        if bias is not None:
            mean = np.concatenate([m.x / m.rows for m in wholes], 1) + self.origin.mT
            missed = np.sum([m.e / m.rows for m in wholes], 0)
            bias = bias + (missed - (steps * scales - self.weights).mT @ mean).ravel()
            bias = bias.astype(np.float32)
        return Weights(layer.shaped(steps.mT.astype(np.int8)), scales.ravel(), bias)

    def _best_rounding(
        self, ideal: Array, finest: Array, costs: list[Array]
    ) -> tuple[Array, Array]:
        """Each output's steps and scale. Among several scales, one happens to round best."""
        (groups, terms, outputs), pairs = ideal.shape, list(zip(self.parts, costs, strict=True))
        count = min(max(_SEARCH_WORK // (ideal.size * (terms + 256)), 1), _MOST_SCALES)
        factors = np.geomspace(1, _COARSEST ** (1 - 1 / count), count, dtype=np.float32)
        scales = (finest[:, :, None] * factors[:, None]).reshape(groups, 1, -1)
        wanted = np.tile(ideal, count) / scales
        steps, losses = zip(*(_rounded(wanted[:, p], cost) for p, cost in pairs), strict=True)
        best = (sum(losses) * scales**2).reshape(groups, 1, count, outputs).argmin(2)
        columns = best * outputs + np.arange(outputs)
        chosen = partial(np.take_along_axis, indices=columns, axis=2)
        return chosen(np.concatenate(steps, 1)), chosen(scales)

    def _centred(self, moments: _Moments, centre: _Moments) -> tuple[Array, Array]:
        return moments.covariances(None if self.layer.bias is None else centre)

    def _change(self, first: _Moments, second: _Moments, whole: _Moments) -> Array:
        """The change of weights that cancels input errors, as far as it does so on unseen rows."""
        (xx, xe), (judge_xx, judge_xe) = self._centred(first, first), self._centred(second, first)
        unit = np.eye(xx.shape[-1]) * self.input_scale**2
        best, ridge, trust = 0.0, 0.0, 0.0
        for tried in _RIDGES:
            change = np.linalg.solve(xx + tried * unit, xe)
            gain, size = np.sum(change * judge_xe), np.sum(change * (judge_xx @ change))
            share = min(max(gain / size, 0), 1) if size > 0 else 0
            if (saved := 2 * share * gain - share**2 * size) > best:
                best, ridge, trust = saved, tried, 2 * share / (1 + share)  # for twice the rows
        if not trust:
            return np.zeros_like(xe)
        xx, xe = self._centred(whole, whole)
        return trust * np.linalg.solve(xx + ridge * unit, xe)

    def _cost(self, whole: _Moments) -> Array:
        """The matrix `h` for which an error `d` in one output's weights costs `d h d`."""
        xx, _ = self._centred(whole, whole)
        terms, variances = xx.shape[-1], np.diagonal(xx, axis1=1, axis2=2)
        doubt = _DAMPING + _SCARCITY * (terms / whole.rows) ** 2 / (1 + terms / whole.rows)
        floor = doubt * (variances + variances.mean(1, keepdims=True) / 4) + self.input_scale**2 / 4
        return xx + np.eye(terms) * floor[:, None]


def _rounded(ideal: Array, cost: Array) -> tuple[Array, Array]:
    """Round term by term, the weightiest first. Each makes up for the errors of those before.

    Gives the steps, and what each output's errors cost.
    """
    order = np.argsort(np.diagonal(cost, axis1=1, axis2=2), 1)[..., None]
    cost = np.take_along_axis(np.take_along_axis(cost, order, 1), order.mT, 2)
    upper = np.linalg.cholesky(cost).mT
    pulls = np.ascontiguousarray(upper / np.diagonal(upper, 0, 1, 2)[..., None], np.float32)
    wanted = np.take_along_axis(ideal, order, 1).astype(np.float32)
    steps, errors = np.empty_like(wanted), np.zeros_like(wanted)
    for term in reversed(range(wanted.shape[1])):
        owed = pulls[:, term, None, term + 1 :] @ errors[:, term + 1 :]
        steps[:, term] = np.rint(wanted[:, term] + owed[:, 0]).clip(-MOST_STEPS, MOST_STEPS)
        errors[:, term] = wanted[:, term] - steps[:, term]
    losses = np.square(upper.astype(np.float32) @ errors).sum(1, keepdims=True)
    return np.take_along_axis(steps, np.argsort(order, 1), 1), losses
