"""Where lasting buffers and each step's scratch lie in the SRAM, from their sizes and lives alone.

`allocate` carries a placement out, and `plan-schedule` asks for one to learn what must be moved.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from .packing import Stay, pack


class Lasting(NamedTuple):
    """A buffer that outlives a step."""

    key: Hashable
    size: int


class Overwrite(NamedTuple):
    """A step's result, which starts `lead` bytes below a buffer that dies in it."""

    result: Lasting
    source: Lasting
    lead: int


class Demand(NamedTuple):
    """What one step asks of the SRAM."""

    born: Sequence[Lasting]
    dying: Sequence[Lasting]
    scratch: int
    overwrite: Overwrite | None = None


class Places(NamedTuple):
    """Of one step: the `moves` before it, in order, its new buffers, and its scratch."""

    moves: dict[Lasting, int]
    born: dict[Lasting, int]
    scratch: int


class Gap(NamedTuple):
    low: int
    high: int


class Placement(NamedTuple):
    steps: Sequence[Places]
    size: int

    @property
    def moved(self) -> list[int]:
        """The size of each move."""
        return [buffer.size for places in self.steps for buffer in places.moves]


def place(demands: Sequence[Demand], most: int = 0) -> Placement:
    """It takes what the fullest step needs, or up to `most` bytes if that spares moves."""
    least = _fullest(demands)
    most = max(most, least)
    tight = _in_turn(demands, least)
    if not tight.moved:
        return tight
    if packed := _packed(demands, least, most):
        return packed
    return min(tight, _in_turn(demands, most), key=lambda placement: sum(placement.moved))


def _fullest(demands: Sequence[Demand]) -> int:
    held = fullest = 0
    for born, dying, scratch, overwrite in demands:
        held += sum(buffer.size for buffer in born)
        shared = overwrite.result.size - overwrite.lead if overwrite else 0
        fullest = max(fullest, held - shared + scratch)
        held -= sum(buffer.size for buffer in dying)
    return fullest


def _packed(demands: Sequence[Demand], least: int, most: int) -> Placement | None:
    """Every buffer at one address for life, if that can be found."""
    deaths = {x: k for k, demand in enumerate(demands) for x in demand.dying}
    groups = [[Stay(0, demand.scratch, range(k, k + 1))] for k, demand in enumerate(demands)]
    homes: dict[Lasting, tuple[int, int]] = {}
    for k, (born, _, _, overwrite) in enumerate(demands):
        for buffer in born:
            if overwrite and buffer == overwrite.result:
                group, offset = homes[overwrite.source]
                offset -= overwrite.lead
            else:
                group, offset = len(groups), 0
                groups.append([])
            homes[buffer] = group, offset
            groups[group].append(
                Stay(offset, buffer.size, range(k, deaths.get(buffer, len(demands)) + 1))
            )
    if (packed := pack(groups, least, most)) is None:
        return None
    bases, size = packed
    address = {buffer: bases[group] + offset for buffer, (group, offset) in homes.items()}
    steps = [Places({}, {x: address[x] for x in d.born}, bases[k]) for k, d in enumerate(demands)]
    return Placement(steps, size)


def _in_turn(demands: Sequence[Demand], size: int) -> Placement:
    """Lasting buffers go as high as they can, and scratch as low.

    If the free bytes are in pieces, the live buffers first slide together. So this always works
    where the sizes add up.
    """
    live, steps, gaps = dict[Lasting, int](), list[Places](), [Gap(0, size)]
    for demand in demands:
        if (fitted := _fit(demand, live, gaps)) is None:
            moves = _slide(demand, live, size)
            live |= moves
            fitted = _fit(demand, live, _gaps(live, size))
            assert fitted is not None, "the live buffers were counted, and now leave one gap"
            fitted[0].moves.update(moves)
        places, gaps = fitted
        live |= places.born
        for buffer in demand.dying:
            _free(gaps, start := live.pop(buffer), start + buffer.size)
        if demand.overwrite:  # its result has kept some of those bytes
            gaps = _gaps(live, size)
        steps.append(places)
    return Placement(steps, size)


def _in_order(live: dict[Lasting, int]) -> list[Lasting]:
    return sorted(live, key=lambda buffer: (live[buffer], buffer.size))


def _gaps(live: dict[Lasting, int], size: int) -> list[Gap]:
    order = [buffer for buffer in _in_order(live) if buffer.size]
    lows = [0, *(live[buffer] + buffer.size for buffer in order)]
    highs = [*(live[buffer] for buffer in order), size]
    return [gap for gap in map(Gap, lows, highs) if gap.low < gap.high]


def _free(gaps: list[Gap], low: int, high: int) -> None:
    """Add a gap in its place, and join it to those that it touches."""
    if low < high:
        first = bisect_left(gaps, low, key=lambda gap: gap.high)
        end = bisect_right(gaps, high, key=lambda gap: gap.low)
        lows, highs = zip((low, high), *gaps[first:end], strict=True)
        gaps[first:end] = [Gap(min(lows), max(highs))]


def _fit(
    demand: Demand, live: dict[Lasting, int], gaps: list[Gap]
) -> tuple[Places, list[Gap]] | None:
    """Place a step's buffers without moving the live ones, if the gaps allow. Give those left."""
    gaps, born = gaps.copy(), dict[Lasting, int]()

    def take(nbytes: int, under: int | None = None) -> int | None:
        """From the top of the highest gap that has room, or of the one that ends at `under`."""
        if not nbytes:
            return under or 0
        for k in reversed(range(len(gaps))):
            low, high = gaps[k]
            if high - low >= nbytes and under in (None, high):
                gaps[k : k + 1] = [Gap(low, high - nbytes)] if high - low > nbytes else []
                return high - nbytes
        return None

    if overwrite := demand.overwrite:
        if (address := take(overwrite.lead, live[overwrite.source])) is None:
            return None
        born[overwrite.result] = address
    for buffer in demand.born:
        if buffer not in born:
            if (address := take(buffer.size)) is None:
                return None
            born[buffer] = address
    bases = (low for low, high in gaps if high - low >= demand.scratch)
    base = next(bases, None) if demand.scratch else 0
    return None if base is None else (Places({}, born, base), gaps)


def _slide(demand: Demand, live: dict[Lasting, int], size: int) -> dict[Lasting, int]:
    """Move the live buffers to the ends, leaving one gap: under any that is overwritten."""
    order = _in_order(live)
    split = order.index(demand.overwrite.source) if demand.overwrite else 0
    low, high, places = 0, size, dict[Lasting, int]()
    for buffer in order[:split]:
        places[buffer], low = low, low + buffer.size
    for buffer in reversed(order[split:]):
        places[buffer] = high = high - buffer.size
    return {buffer: address for buffer, address in places.items() if address != live[buffer]}
