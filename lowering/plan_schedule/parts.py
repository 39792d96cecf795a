"""The boxes of one instruction under every candidate, counted an axis at a time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from ...dialects.graph import Array, Window
from ...passes.analysis.mosaic import Span
from ...targets.cost import WHOLE, volume
from ..nests.common import Amount

Lengths = tuple[tuple[int, int], ...]
"""Each length that a part of an axis has, and how many parts have it."""


@lru_cache(maxsize=65536)
def lengths(window: Window, span: Span, turns: range) -> Lengths:
    """How many of a span's places each turn reads, where it reads any.

    The turns that lie wholly inside the span repeat, so the time does not grow with their number.
    """
    if span.step == 1 and window.is_identity:
        return _unbroken(span, turns)
    found: dict[int, int] = {}

    def places_before(edge: int) -> int:
        return min(max(-((span.start - edge) // span.step), 0), span.count)

    def count(turn: int, times: int) -> None:
        first, end = window.span(turn, turn + turns.step)
        if (length := places_before(end) - places_before(first)) > 0:
            found[length] = found.get(length, 0) + times

    entering, inside, leaving = _by_overlap(window, span, turns)
    for turn in (*entering, *leaving):
        count(turn, 1)
    period = window.per * span.step
    for position, turn in enumerate(inside[:period]):
        count(turn, len(inside[position::period]))
    return tuple(found.items())


def _unbroken(span: Span, turns: range) -> Lengths:
    """For turns that each read their own places: a part at each end, and whole ones between."""
    step, start = turns.step, max(span.start, turns.start)
    count = min(span.start + span.count, turns.start + len(turns) * step) - start
    if count <= 0:
        return ()
    first = min((turns.start - start) % step, count)
    whole, last = divmod(count - first, step)
    return tuple([part for part in ((first, 1), (step, whole), (last, 1)) if all(part)])


def _by_overlap(window: Window, span: Span, turns: range) -> tuple[range, range, range]:
    """The turns that overhang a span's start, lie inside it, and overhang only its end."""
    if min(window.stride, span.step) <= 0:
        return turns, turns[:0], turns[:0]
    origin, pitch = turns.start * window.stride + window.offset, turns.step * window.stride
    reach = pitch - window.stride + window.extent - 1
    low, high = span.start * window.per, (span.start + span.count * span.step) * window.per
    edges = low - reach, low, max(low, high - reach), high
    a, b, c, d = [max(-((origin - edge) // pitch), 0) for edge in edges]
    return turns[a:b], turns[b:c], turns[c:d]


def tile_lengths(window: Window, span: Span, total: int, tile: int) -> Lengths:
    """The same, for the tiles of an axis. One that is not cut reads everything."""
    if tile >= total:
        return ((span.count, 1),)
    return lengths(window, span, range(0, total, tile))


class AxisParts:
    """An axis cut in several ways, of which `picks` gives each candidate's."""

    def __init__(self, ways: Sequence[Lengths], picks: Array) -> None:
        self._ways, self._picks = ways, picks
        self._covers: dict[int, Amount] = {}

    def _spread(self, counts: list[int]) -> Amount:
        return counts[0] if min(counts) == max(counts) else np.array(counts)[self._picks]

    def cover(self, block: int) -> Amount:
        if (found := self._covers.get(block)) is None:
            counts = [sum([-(-n // block) * times for n, times in way]) for way in self._ways]
            found = self._covers[block] = self._spread(counts)
        return found

    @cached_property
    def largest(self) -> Amount:
        return self._spread([max(way, default=(1, 0))[0] for way in self._ways])


class Parts:
    """Boxes that are every combination of their axes' parts, `passes` times over.

    A number stands for an axis that is not cut.
    """

    def __init__(self, axes: Sequence[AxisParts | int], passes: Amount = 1) -> None:
        self._axes, self._passes = axes, passes
        self._uncut = [(k, x) for k, x in enumerate(axes) if isinstance(x, int) and x != 1]
        self._cut = [(k, x) for k, x in enumerate(axes) if not isinstance(x, int)]
        self._products: dict[tuple[int, ...], Amount] = {}
        """Over the axes that are cut. Most blocks differ only on the others."""

    def cover(self, block: tuple[int, ...]) -> Amount:
        number = 1
        for k, size in self._uncut:
            number *= -(-size // block[k])
        key = tuple([block[k] for k, _ in self._cut])
        if (product := self._products.get(key)) is None:
            counts = [axis.cover(block[k]) for k, axis in self._cut]
            product = self._products[key] = volume([*counts, self._passes])
        return product if number == 1 else product * number

    @property
    def runs(self) -> Amount:
        return self.cover((WHOLE,) * len(self._axes))

    @property
    def points(self) -> Amount:
        return self.cover((1,) * len(self._axes))

    @property
    def largest(self) -> list[Amount]:
        return [axis if isinstance(axis, int) else axis.largest for axis in self._axes]
