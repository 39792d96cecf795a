"""Finds addresses that buffers can keep for their whole lives, so that none has to be moved."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

MOST_MOMENTS = 100_000
"""Over all lives. Packing takes time for each pair of buffers that are live together."""
_ROUNDS = 8


class Stay(NamedTuple):
    """Bytes that are in use at some moments, at an offset from their group's address."""

    offset: int
    size: int
    moments: range


Group = Sequence[Stay]
"""Buffers whose distances are fixed, as each overwrites the one before."""

_ORDERS: tuple[Callable[[Group], int], ...] = (
    lambda group: -max(stay.size for stay in group),
    lambda group: -sum(stay.size * len(stay.moments) for stay in group),
    lambda group: -sum(len(stay.moments) for stay in group),
)


def pack(groups: Sequence[Group], least: int, most: int) -> tuple[list[int], int] | None:
    """Each group's address, and the bytes taken: at `most`, and `least` if that can be found."""
    if sum(len(stay.moments) for group in groups for stay in group) > MOST_MOMENTS:
        return None
    best: tuple[list[int], int] | None = None
    brief = _at_starts(groups)
    for key in _ORDERS:
        order = sorted((k for k, group in enumerate(brief) if group), key=lambda k: key(groups[k]))
        for _ in range(_ROUNDS):
            addresses, ends = _first_fit(brief, order)
            if best is None or max(ends) < best[1]:
                best = addresses, max(ends)
            if best[1] <= least:
                return best
            # Those that reached highest choose first the next time.
            height = max(ends)
            order.sort(key=lambda k: ends[k] < height)
    return best if best and best[1] <= most else None


def _at_starts(groups: Sequence[Group]) -> list[Group]:
    """Stays that meet do so as one starts, so only those moments count. Empty groups meet none."""
    groups = [group if any(x.size or x.offset for x in group) else () for group in groups]
    starts = sorted({stay.moments.start for group in groups for stay in group})
    index = partial(bisect_left, starts)
    return [
        [Stay(offset, size, range(index(x.start), index(x.stop))) for offset, size, x in group]
        for group in groups
    ]


def _first_fit(groups: Sequence[Group], order: Sequence[int]) -> tuple[list[int], list[int]]:
    """Give each group in turn the lowest bytes that are free. Also say where each ends."""
    addresses, ends = [0] * len(groups), [0] * len(groups)
    taken = defaultdict[int, list[tuple[int, int]]](list)
    for k in order:
        barred = {
            (low - offset - size, high - offset)
            for offset, size, moments in groups[k]
            for moment in moments
            for low, high in taken[moment]
        }
        address = -min(stay.offset for stay in groups[k])
        for above, below in sorted(barred):
            address = below if above < address < below else address
        for offset, size, moments in groups[k]:
            ends[k] = max(ends[k], address + offset + size)
            for moment in moments:
                taken[moment].append((address + offset, address + offset + size))
        addresses[k] = address
    return addresses, ends
