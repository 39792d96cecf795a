"""Counts the boxes of an instruction without going through its executions.

Each axis of a box follows few of the loops around it, mostly one. Axes that share no loop are
counted apart and multiplied, so the time grows with the sum of the trip counts, not their product.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..dialects import loop
from ..dialects.graph import Access, Array
from ..dialects.graph.access import box_read
from ..dialects.symbolic import substitute
from ..targets.cost import Counts

Range = tuple[Counts, Counts]
"""A start and a stop. An array has an axis for each enclosing loop, of size 1 if it is constant."""


class _Group(NamedTuple):
    """Some axes, and their extents in each turn of the loops that they follow."""

    axes: list[int]
    extents: Array


class Census:
    """Boxes of these `extents`, in the turns in which no extent of `done` is empty."""

    def __init__(
        self, trips: Sequence[int], extents: Sequence[Counts], done: Sequence[Counts] = ()
    ) -> None:
        self._extents, self._groups = extents, list[_Group]()
        columns, free = [*extents, *done], dict(enumerate(trips))
        for loops, members in _connected(columns):
            table = np.stack(np.broadcast_arrays(*(columns[k] for k in members)), -1)
            table = table.reshape(-1, len(members))
            axes = [k for k in members if k < len(extents)]
            self._groups.append(_Group(axes, table[table.all(1), : len(axes)]))
            free = {k: count for k, count in free.items() if k not in loops}
        is_filled = all(n for n in columns if isinstance(n, int))
        self._repeats = math.prod(free.values()) * is_filled

    def cover(self, block: tuple[int, ...]) -> int:
        count = self._repeats
        for extent, size in zip(self._extents, block, strict=True):
            count *= -(-extent // size) if isinstance(extent, int) else 1
        for axes, extents in self._groups:
            count *= int((-(-extents // [block[axis] for axis in axes])).prod(1).sum())
        return count

    @cached_property
    def runs(self) -> int:
        return self._repeats * math.prod(len(group.extents) for group in self._groups)

    @cached_property
    def points(self) -> int:
        return self.cover((1,) * len(self._extents))

    @property
    def largest(self) -> list[int]:
        largest = list(self._extents)
        for axes, extents in self._groups:
            for axis, most in zip(axes, extents.max(0, initial=1).tolist(), strict=True):
                largest[axis] = most
        return largest


def _connected(columns: Sequence[Counts]) -> list[tuple[set[int], list[int]]]:
    """Group the columns that vary, so that no two groups follow the same loop."""
    groups: list[tuple[set[int], list[int]]] = []
    for position, column in enumerate(columns):
        if not isinstance(column, int):
            loops, members = {k for k, n in enumerate(column.shape) if n != 1}, [position]
            for group in [group for group in groups if group[0] & loops]:
                groups.remove(group)
                loops, members = loops | group[0], sorted(members + group[1])
            groups.append((loops, members))
    return groups


def _clipped(ranges: Sequence[Range], sizes: Sequence[int]) -> list[Range]:
    clipped: list[Range] = []
    for (start, stop), size in zip(ranges, sizes, strict=True):
        is_fixed = isinstance(start, int) and isinstance(stop, int)
        least, most = (min, max) if is_fixed else (np.minimum, np.maximum)
        start = least(most(start, 0), size)
        clipped.append((start, most(least(stop, size), start)))
    return clipped


def _extents(ranges: Sequence[Range]) -> list[Counts]:
    return [stop - start for start, stop in ranges]


class Turns:
    """An instruction in its loops. `boxes` are of its body's axes, or of what it copies."""

    def __init__(self, op: loop.Instruction) -> None:
        loops, parent = list[loop.For](), op.parent_op()
        while isinstance(parent, loop.For):
            loops, parent = [parent, *loops], parent.parent_op()
        self._trips = [len(x.turns) for x in loops]
        grids = np.ix_(*(np.arange(x.start, x.stop, x.step) for x in loops))
        by_index = dict(zip((x.index for x in loops), grids, strict=True))
        values = {name: grid for x, grid in by_index.items() for name in _names(op, x)}
        box = [(substitute(start, values), substitute(stop, values)) for start, stop in op.box]
        if isinstance(op, loop.Computation):
            self._box = _clipped(box, op.body.sizes)
        else:
            assert isinstance(op, loop.Transfer)
            pairs = zip(box, op.places, strict=True)
            taken = [(-((at - a) // step), -((at - z) // step)) for (a, z), (at, step, _) in pairs]
            self._box = _clipped(taken, [count for *_, count in op.places])
        self.op, self.boxes = op, Census(self._trips, _extents(self._box))

    def read(self, access: Access, shape: tuple[int, ...]) -> Census:
        """The boxes that a computation reads of one operand."""
        read = box_read(access, shape, tuple(self._box))
        return Census(self._trips, _extents(_clipped(read, shape)), _extents(self._box))


def _names(op: loop.Instruction, index: object) -> list[str]:
    return [name for name, known in op.indices.items() if known is index]
