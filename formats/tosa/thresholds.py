"""Exact roundings that TOSA lacks, by the points at which a rising function steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...dialects.graph import Array
from ...dialects.graph.fixed_point import ONE, narrow_multiplier, round_away
from .storage import F32, I32, I64

_NEARBY = 1, -1, 2, -2
_MOST_MENDS = 64
_AT_ONCE = 2**17


class Fit(NamedTuple):
    multiplier: Array
    shift: Array
    mends: list[tuple[Array, Array]]
    """Sums on which that factor is a step off, each with a neighbour that gives the right step."""


def fitted(gain: Array, low: int, high: int, reach: int) -> Fit | None:
    """A 31-bit factor that, with ties up, scales sums as a float64 does with ties away from zero.

    It is held to every sum within `reach` of zero, for results clipped to `low` and `high`.
    """
    gains, levels = gain.reshape(-1, 1), np.arange(low + 1, high + 1)
    multiplier, shift = (part.astype(I64) for part in narrow_multiplier(gains))
    wrong, right = np.zeros((2, _MOST_MENDS, len(gains)), I32)
    count, most = max(_AT_ONCE // len(levels), 1), 0
    for first in range(0, len(gains), count):
        rows = slice(first, first + count)
        multiplier[rows], found, wanted = _best(
            gains[rows], multiplier[rows], shift[rows], levels, reach
        )
        if np.abs(found - wanted).sum(1).max() > _MOST_MENDS:
            return None
        for row in np.flatnonzero((found != wanted).any(1)):
            differ = found[row] != wanted[row]
            pairs = {
                total: has - (has < want)
                for has, want in zip(found[row, differ], wanted[row, differ], strict=True)
                for total in range(min(has, want), max(has, want))
            }
            place, most = (slice(len(pairs)), first + row), max(most, len(pairs))
            wrong[place], right[place] = list(pairs), list(pairs.values())
    mends = [(wrong[k].reshape(gain.shape), right[k].reshape(gain.shape)) for k in range(most)]
    return Fit(multiplier.reshape(gain.shape), shift.reshape(gain.shape), mends)


def _best(
    gains: Array, nearest: Array, shift: Array, levels: Array, reach: int
) -> tuple[Array, Array, Array]:
    """The best multipliers, and the least sum that reaches each level by them and by the gains."""

    def least(factor: Array, function: Callable[[Array], Array]) -> Array:
        guess = np.ceil((levels - 0.5) / np.maximum(factor, 2.0**-80))  # which may be one off
        sums = guess.clip(-reach, reach + 1).astype(I64)
        sums -= (function(sums - 1) >= levels) & (sums > -reach)
        return sums + ((function(sums) < levels) & (sums <= reach))

    def steps(multiplier: Array) -> Array:
        half = 1 << shift >> 1
        return least(np.ldexp(multiplier, -shift), lambda sums: sums * multiplier + half >> shift)

    wanted = least(gains, lambda sums: round_away(sums * gains))
    best, found = nearest, steps(nearest)
    for change in _NEARBY:
        if (errors := np.abs(found - wanted).sum(1, keepdims=True)).any():
            other = np.clip(nearest + change, 0, ONE)
            others = steps(other)
            is_better = np.abs(others - wanted).sum(1, keepdims=True) < errors
            best, found = np.where(is_better, other, best), np.where(is_better, others, found)
    return best, found, wanted


def least_floats(function: Callable[[Array], Array], levels: Array) -> Array:
    """For each level, the least float32 at which a rising function reaches it."""

    def floats(ranks: Array) -> Array:
        return np.copysign(np.abs(ranks).astype(I32).view(F32), ranks.astype(F32))

    infinity = int(np.array(np.inf, F32).view(I32))
    below, above = np.full(levels.shape, -infinity), np.full(levels.shape, infinity)
    for _ in range(32):
        middle = below + above >> 1
        reaches = function(floats(middle)) >= levels
        below, above = np.where(reaches, below, middle), np.where(reaches, middle, above)
    return floats(above)
