"""Packs the buffers inside one nest, by their lifetimes.

Buffers first join groups that have one address: those of one `slot`, and those that are alike and
follow one another, as the turns of an unrolled loop leave them. The groups then take the lowest
free bytes in turn, so a nest never needs more than its slots and its other buffers add up to.
"""

from __future__ import annotations

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter
from typing import NamedTuple

from xdsl.ir import Operation

from ...dialects import loop, npu


class Scratch(NamedTuple):
    offsets: dict[npu.Sram, int]
    size: int


class _Group:
    """Times are sets of ops, with a bit for each op of the nest."""

    def __init__(self) -> None:
        self.buffers: list[npu.Sram] = []
        self.size = 0
        self.needed = 0
        """When it holds something that will be read."""
        self.busy = 0
        """Also all through a loop in which DMA moves it: sharing it there would stall an engine."""


def packings(nest: loop.Nest, lifetimes: loop.Lifetimes) -> list[Scratch]:
    """The layout that lets the engines overlap, and then the smallest."""
    groups = _groups(nest, lifetimes)
    largest_first = sorted(groups, key=lambda group: -group.size)
    return [
        min(_packed(groups, times), _packed(largest_first, times), key=attrgetter("size"))
        for times in (attrgetter("busy"), attrgetter("needed"))
    ]


def _groups(nest: loop.Nest, lifetimes: loop.Lifetimes) -> list[_Group]:
    def times(life: loop.Life) -> int:
        return ((2 << life.last - life.first) - 1) << life.first - lifetimes.spans[nest].first

    groups: list[_Group] = []
    by_kind: dict[Hashable, list[_Group]] = defaultdict(list)
    all_taken: dict[Hashable, int] = defaultdict(lambda: -1)
    """For each kind, times at which none of its groups is free."""
    for buffer in loop.walk(nest):
        if not isinstance(buffer, npu.Sram):
            continue
        # One that no instruction names is scratch memory for them all.
        needed = times(lifetimes.lives.get(buffer, lifetimes.spans[nest]))
        moves = [x.operation for x in buffer.result.uses if isinstance(x.operation, npu.Dma)]
        is_loaded, slot = any(dma.target is buffer.result for dma in moves), buffer.slot
        kind = slot if slot >= 0 else (buffer.type, buffer.copies, is_loaded)
        alike = by_kind[kind] if slot >= 0 or not needed & all_taken[kind] else ()
        group = next((x for x in alike if slot >= 0 or not x.needed & needed), None)
        if group is None:
            by_kind[kind].append(group := _Group())
            groups.append(group)
            all_taken[kind] &= needed
        group.buffers.append(buffer)
        group.size = max(group.size, buffer.size)
        group.needed |= needed
        group.busy |= needed
        for dma in moves:
            group.busy |= times(lifetimes.spans[_outermost(dma)])
    return groups


def _outermost(op: Operation) -> Operation:
    while isinstance(parent := op.parent_op(), loop.For):
        op = parent
    return op


def _packed(groups: Iterable[_Group], times: Callable[[_Group], int]) -> Scratch:
    offsets: dict[npu.Sram, int] = {}
    placed: list[tuple[int, int, int]] = []
    size, all_in_use = 0, -1
    for group in groups:
        start, during = 0, times(group)
        if all_in_use := all_in_use & during:  # then they lie end to end, and leave no gap
            start = size
        else:
            for low, high, others in placed:
                if others & during and low < start + group.size:
                    start = max(start, high)
        insort(placed, (start, start + group.size, during))
        offsets |= dict.fromkeys(group.buffers, start)
        size = max(size, start + group.size)
    return Scratch(offsets, size)
