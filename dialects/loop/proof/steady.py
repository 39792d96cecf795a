"""Runs a loop over an abstract state, and leaps over the turns that are all alike.

Away from an image's borders, each turn moves every box by the same amount. To prove that, one
period of turns is run on `Drift`s, numbers that stand for every later period at once. Each
comparison narrows how many periods its outcome holds for, and the loop leaps that far. So the
cost depends on the number of borders, and not on the number of turns.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import total_ordering
from typing import TypeVar, cast

State = TypeVar("State", bound=tuple[object, ...])
"""Nested tuples, whose integers may drift."""
Part = TypeVar("Part")

WORTH_A_LEAP = 16
"""The periods that must be left: a turn on `Drift`s costs as much as several plain ones."""


@dataclass
class _Leap:
    periods: int
    """How many are known to be alike."""
    depth: int
    """Of its loop."""
    longer: int = 1
    """How many times longer the period must be for every division to be exact."""


@total_ordering
class Drift:
    """`base + slope * t`, in period `t` of a leap. The base may drift with a loop further out."""

    def __init__(self, base: int, slope: int, leap: _Leap) -> None:
        self.base, self.slope, self.leap = base, slope, leap

    def __add__(self, other: int) -> int:
        if isinstance(other, Drift) and other.leap is self.leap:
            return _drift(self.base + other.base, self.slope + other.slope, self.leap)
        if isinstance(other, Drift) and other.leap.depth > self.leap.depth:
            return other + cast(int, self)
        return _drift(self.base + other, self.slope, self.leap)

    def __mul__(self, factor: int) -> int:
        return _drift(self.base * factor, self.slope * factor, self.leap)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> int:
        return self * -1

    def __sub__(self, other: int) -> int:
        return self + -other

    def __rsub__(self, other: int) -> int:
        return -self + other

    def __floordiv__(self, divisor: int) -> int:
        if self.slope % divisor:
            self.leap.periods = 1
            self.leap.longer = math.lcm(self.leap.longer, divisor // math.gcd(self.slope, divisor))
            return self.base // divisor
        return _drift(self.base // divisor, self.slope // divisor, self.leap)

    def __mod__(self, divisor: int) -> int:
        return self - self // divisor * divisor

    def __lt__(self, other: int) -> bool:
        return _is_negative(self - other)

    def __eq__(self, other: object) -> bool:
        difference = self - cast(int, other)
        return not (_is_negative(difference) or _is_negative(-difference))

    def __repr__(self) -> str:
        return repr(self.base)


def _drift(base: int, slope: int, leap: _Leap) -> int:
    """A `Drift` passes for an integer wherever boxes are worked out."""
    return cast(int, Drift(base, slope, leap)) if slope else base


def _is_negative(number: int) -> bool:
    """The answer in the first period. The leap is cut short where it would change."""
    if not isinstance(number, Drift):
        return number < 0
    base, slope, leap = number.base, number.slope, number.leap
    negative = base < 0
    if negative == (slope > 0):
        leap.periods = min(leap.periods, -(base // slope) if negative else base // -slope + 1)
    return negative


class _Unsteady(Exception):
    """Two states differ by more than a shift of their numbers."""


def _continued(before: Part, now: Part, periods: int) -> Part:
    """The state some periods from now, if every number goes on as it went."""
    if before is now:
        return now
    if isinstance(before, tuple) and isinstance(now, tuple) and len(before) == len(now):
        parts = (_continued(*pair, periods) for pair in zip(before, now, strict=True))
        return cast(Part, tuple.__new__(type(now), parts))
    if isinstance(now, str) and before == now:
        return now
    if isinstance(before, int | Drift) and isinstance(now, int | Drift):
        slope = cast(int, now) - cast(int, before)
        if not isinstance(slope, Drift):
            return cast(Part, now + periods * slope)
    raise _Unsteady


def run_loop(turns: range, turn: Callable[[int, State], State], state: State, depth: int) -> State:
    """The state after every turn. `turn` gives the state after one, from its index."""

    def run(first: int, count: int, state: State) -> State:
        for k in range(count):
            state = turn(turns.start + (first + k) * turns.step, state)
        return state

    done, period, warm_up = 0, 1, 1
    while len(turns) - done >= warm_up + WORTH_A_LEAP * period:
        before = run(done, warm_up, state)
        state = run(done + warm_up, period, before)
        done, warm_up = done + warm_up + period, 2 * warm_up
        leap = _Leap((len(turns) - done) // period, depth)
        t = _drift(0, 1, leap)
        try:
            start, wanted = _continued(before, state, t), _continued(before, state, t + 1)
        except _Unsteady:
            start, wanted = state, None  # the run may still show that the period is too short
        steady = run(done + period * t, period, start) == wanted
        if steady and isinstance(leap.periods, int) and leap.periods > 1:
            state = _continued(before, state, leap.periods)
            done += leap.periods * period
            warm_up = 1 if leap.periods >= WORTH_A_LEAP else warm_up
        period *= leap.longer
    return run(done, len(turns) - done, state)
