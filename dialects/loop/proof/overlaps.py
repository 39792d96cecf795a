"""Which buffers share bytes while both are in use, and which bytes an access touches."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ...graph import Access, Box
from ..lifetimes import Lifetimes
from ..scopes import For, Nest
from ..storage import Allocation, OnChip, allocation
from ..types import Memory

Neighbours = dict[Allocation, dict[Allocation, int]]
"""For each buffer, those that overlap it, and how many bytes above it each starts."""


def _space(memory: Allocation) -> Hashable:
    """What its address counts from. With no address yet, a slot is still a promise to share."""
    if memory.is_constant:
        return None
    if memory.place is not None:
        return memory.on_chip
    if not isinstance(memory, OnChip) or memory.slot < 0:
        return None
    scope = memory.parent_op()
    while isinstance(scope, For):
        scope = scope.parent_op()
    return (scope, memory.slot) if isinstance(scope, Nest) else None


class _Occupant(NamedTuple):
    start: int
    number: int
    """In the order of birth."""
    end: int
    last: int
    memory: Allocation


class _Occupancy:
    """The buffers of one space by address, apart for each power of two that their sizes reach."""

    def __init__(self) -> None:
        self._by_size: dict[int, list[_Occupant]] = defaultdict(list)

    def enter(self, new: _Occupant, now: int) -> list[_Occupant]:
        """Add a buffer, and list the living ones that it overlaps. The dead go as they are met."""
        met: list[_Occupant] = []
        for bits, row in self._by_size.items():
            near = slice(bisect_left(row, (new.start - 2**bits,)), bisect_left(row, (new.end,)))
            row[near] = living = [other for other in row[near] if other.last >= now]
            met += [other for other in living if new.start < other.end]
        insort(self._by_size[(new.end - new.start).bit_length()], new)
        return sorted(met, key=lambda other: other.number)


def neighbours(lifetimes: Lifetimes) -> Neighbours:
    found: Neighbours = defaultdict(dict)
    spaces: dict[Hashable, _Occupancy] = defaultdict(_Occupancy)
    for number, (memory, life) in enumerate(sorted(lifetimes.lives.items(), key=lambda x: x[1])):
        if (space := _space(memory)) is not None:
            start = memory.place or 0
            new = _Occupant(start, number, start + memory.size, life.last, memory)
            for other in spaces[space].enter(new, life.first):
                found[memory][other.memory] = other.start - start
                found[other.memory][memory] = start - other.start
    for nest in lifetimes.spans:
        if isinstance(nest, Nest) and nest.operands:
            result, source = map(allocation, nest.operands)
            if result.place is None:
                found[result][source], found[source][result] = nest.lead, -nest.lead
    return found


def is_direct(memory: Allocation) -> bool:
    """Whether an element's place in it follows from the strides alone."""
    return memory.type.ring is None and not (isinstance(memory, OnChip) and memory.copies > 1)


def bytes_touched(value: Memory, box: Box, corner: Sequence[int]) -> tuple[int, int]:
    """A range of its allocation's bytes that includes a box of a buffer or a view."""
    if not is_direct(memory := allocation(value)):
        return 0, memory.size
    low = high = value.type.offset
    firsts = corner if value is memory.result else [0] * len(box)
    for (start, stop), first, stride in zip(box, firsts, value.type.strides, strict=True):
        near, far = (start - first) * stride, (stop - 1 - first) * stride
        low, high = (low + near, high + far) if stride >= 0 else (low + far, high + near)
    return low * value.type.dtype.itemsize, (high + 1) * value.type.dtype.itemsize


def in_step(target: Memory, written: Box, source: Memory, read: Box, access: Access) -> bool:
    """Whether an instruction goes through its source as through its target, element by element.

    A target of narrower elements only falls further behind.
    """
    if not (is_direct(allocation(source)) and is_direct(allocation(target))):
        return False
    moving = zip(read, source.type.strides, access, strict=True)
    source_steps = [(w, stride) for (start, stop), stride, w in moving if stop - start > 1]
    if not all(window and window.is_identity for window, _ in source_steps):
        return False
    target_steps = [
        (axis, stride)
        for axis, ((start, stop), stride) in enumerate(
            zip(written, target.type.strides, strict=True)
        )
        if stop - start > 1
    ]
    alike = sorted((w.axis, stride) for w, stride in source_steps if w) == target_steps
    return alike and source.type.dtype.itemsize >= target.type.dtype.itemsize
