"""What a buffer holds at one moment, as boxes of its tensor, and what may be done with that."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from ...fields import Invalid, require
from ...graph import Box
from ..boxes import whole_box
from ..instructions import Transfer
from ..storage import Allocation
from .regions import (
    MOST_BOXES,
    SCATTERED,
    Region,
    box_text,
    including,
    meet,
    missing,
    within,
)

MOST_PHASES = 4096

Places = Sequence[tuple[int, int, int]]
"""A copy's start, step and count on each axis."""


class Reduction(NamedTuple):
    """Results that have been begun, and the part of the reduced axes that they include so far."""

    results: Box
    whole: Box
    done: Region


class Contents(NamedTuple):
    corner: tuple[int, ...]
    """The first element that the buffer has room for."""
    written: tuple[Region, ...]
    """For each phase."""
    unfinished: tuple[Reduction, ...] = ()
    lost: tuple[int, int] | None = None
    """Which of its bytes other buffers have been written over."""
    overwriter: str = ""
    """The last of those buffers, for messages."""

    def either(self, other: Contents) -> Contents:
        """What a buffer is sure to hold, if it holds this or the other."""
        if self == other:
            return self
        ranges = [x.lost for x in (self, other) if x.lost is not None]
        return Contents(
            self.corner,
            tuple(map(_lesser, self.written, other.written)),
            tuple(dict.fromkeys(self.unfinished + other.unfinished)),
            (min(low for low, _ in ranges), max(high for _, high in ranges)) if ranges else None,
            self.overwriter or other.overwriter,
        )


def _lesser(a: Region, b: Region) -> Region:
    """The region that lies within the other, or else nothing."""
    for inner, outer in ((a, b), (b, a)):
        if all(missing(outer, box) is None for box in inner):
            return inner
    return ()


class Ledger:
    """Works out one buffer's `Contents`, and raises `Invalid` at an access that would go wrong.

    Copies with steps interleave. So the tensor is split into phases, by each index modulo the
    steps on its axis, and within a phase every access is a box.
    """

    def __init__(self, memory: Allocation) -> None:
        self.held, self.ring = memory.type.held, memory.type.ring
        self.periods = [1] * len(self.held)
        for use in memory.result.uses:
            if isinstance(copy := use.operation, Transfer) and use.index == 0 and copy.steps:
                for axis, (_, step, count) in enumerate(copy.places):
                    self.periods[axis] = math.lcm(self.periods[axis], step if count > 1 else 1)
        few = math.prod(self.periods) <= MOST_PHASES
        require(few, f"is written in more interleaved parts than the limit of {MOST_PHASES}")
        self.phases = list(product(*map(range, self.periods)))

    def empty(self, origin: Iterable[int]) -> Contents:
        return Contents(tuple([max(start, 0) for start in origin]), ((),) * len(self.phases))

    def _in_phase(self, box: Box, phase: Sequence[int]) -> Box | None:
        if len(self.phases) == 1:
            return box
        part = tuple(
            (-((first - start) // period), -((first - stop) // period))
            for (start, stop), first, period in zip(box, phase, self.periods, strict=True)
        )
        return part if all(start < stop for start, stop in part) else None

    def read(self, contents: Contents, box: Box) -> None:
        for reduction in contents.unfinished:
            if meet(reduction.results, box):
                lacking = box_text(missing(reduction.done, reduction.whole) or ())
                raise Invalid(f"whose reduction has not gone over {lacking}")
        for phase, region in zip(self.phases, contents.written, strict=True):
            part = self._in_phase(box, phase)
            if part is not None and (hole := missing(region, part)) is not None:
                since = f" since {contents.overwriter}, which overlaps it, was written"
                since = since if contents.overwriter else ""
                raise Invalid(self._why_missing(region, hole, phase) + since)

    def _why_missing(self, region: Region, hole: Box, phase: Sequence[int]) -> str:
        if (axis := self.ring) is not None and region:
            rows = (max(box[axis][1] for box in region) - hole[axis][0]) * self.periods[axis]
            if rows > self.held[axis]:
                return f"whose ring is too short: it holds {self.held[axis]} rows of {rows}"
        places = zip(hole, phase, self.periods, strict=True)
        element = [start * period + first for (start, _), first, period in places]
        return f"where nothing has written {element}"

    def write(self, contents: Contents, box: Box, places: Places = ()) -> Contents:
        """Write a box, or those of a copy's `places` that lie in it."""
        corner, written, unfinished, lost, overwriter = contents
        if lost is not None:
            written, unfinished = ((),) * len(written), ()
        for axis, (start, stop) in enumerate(box):
            first = start if axis == self.ring else corner[axis]
            if start < first or first + self.held[axis] < stop:
                room = tuple((low, low + n) for low, n in zip(corner, self.held, strict=True))
                if axis == self.ring:
                    raise Invalid(f"whose ring holds only {self.held[axis]} rows")
                raise Invalid(f"which has room only for {box_text(room)}")
        for reduction in unfinished:
            require(not meet(reduction.results, box), "over a reduction that is not finished")
        regions = list(written)
        if (axis := self.ring) is not None:  # the rows that share a place with these are gone
            low, high = box[axis][1] - self.held[axis], box[axis][0] + self.held[axis]
            for k, phase in enumerate(self.phases):
                ends = (-((phase[axis] - end) // self.periods[axis]) for end in (low, high))
                regions[k] = within(regions[k], axis, *ends)
            unfinished = tuple(
                x for x in unfinished if low <= x.results[axis][0] and x.results[axis][1] <= high
            )
        for k, phase in enumerate(self.phases):
            skipped = places and any(
                count > 1 and (first - start) % step
                for first, (start, step, count) in zip(phase, places, strict=True)
            )
            if not skipped and (part := self._in_phase(box, phase)) is not None:
                regions[k] = including(regions[k], part)
        return Contents(corner, tuple(regions), unfinished, None, overwriter)

    def reduce(self, contents: Contents, box: Box, part: Box, sizes: Sequence[int]) -> Contents:
        """Write a box whose values go over a `part` of reduced axes of these sizes."""
        whole = whole_box(sizes)
        if all(start == 0 for start, _ in part):
            contents, done = self.write(contents, box), ()
            others = contents.unfinished
        else:
            begun = [x for x in contents.unfinished if (x.results, x.whole) == (box, whole)]
            require(begun and contents.lost is None, "adding to a reduction that is not under way")
            done, others = begun[0].done, tuple(x for x in contents.unfinished if x is not begun[0])
            if any(meet(known, part) for known in done):
                raise Invalid(f"whose reduction has gone over some of {box_text(part)} already")
        done = including(done, part)
        if missing(done, whole) is not None:
            require(len(others) < MOST_BOXES, SCATTERED)
            others = (*others, Reduction(box, whole, done))
        return contents._replace(unfinished=others)
