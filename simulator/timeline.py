"""When each instruction runs.

Each queue issues in order. An instruction waits for those of other queues that touch the same
bytes, as a hardware scoreboard would make it, and for the external bus if it uses it. So engines
overlap only where the program's buffers allow, and they cannot race.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..dialects import npu
from ..dialects.graph import Array
from .memory import address, copy_bytes, layout
from .trace import Touch

QUEUES = ("load", "store", "mac", "vector")
_DRAM = 2**40
"""Where DRAM starts, in one address space with the SRAM."""


class Issue(NamedTuple):
    """One execution of an instruction."""

    queue: int
    busy: float
    """The cycles for which it holds its engine."""
    bus: float
    latency: int
    """The cycles from then until its result is there."""
    reads: Sequence[Sequence[int]]
    writes: Sequence[Sequence[int]]
    """Ranges of addresses."""


def address_ranges(touch: Touch) -> Array:
    """For each execution, two ranges that cover what it touches. One is empty unless it wraps."""
    ranges = np.zeros((len(touch.starts), 2, 2), np.int64)
    if npu.is_constant(touch.memory):
        return ranges
    offset, held, strides = layout(touch.value)
    itemsize = touch.value.type.dtype.itemsize
    base = address(touch.memory) + _DRAM * (not touch.memory.on_chip)
    base = base + touch.copy * copy_bytes(touch.memory) + offset * itemsize
    first, last = touch.local, touch.local + (touch.stops - touch.starts) - 1
    boxes = [(first, np.minimum(last, np.array(held, np.int64) - 1))]
    if (axis := touch.rolls) >= 0:
        boxes.append((first.copy(), last.copy()))
        boxes[1][0][:, axis], boxes[1][1][:, axis] = 0, last[:, axis] - held[axis]
    for k, (low, high) in enumerate(boxes):
        ends = np.array([low, high]) * (np.array(strides, np.int64) * itemsize)
        filled = (high >= low).all(1)
        ranges[:, k, 0] = (base + ends.min(0).sum(1)) * filled
        ranges[:, k, 1] = (base + ends.max(0).sum(1) + itemsize) * filled
    return ranges


def _dependencies(issues: Sequence[Issue | None]) -> list[list[int]]:
    """For each issue, the last one in each queue that it must wait for. None is a host op."""
    ends = {
        end for issue in issues if issue for pair in (*issue.reads, *issue.writes) for end in pair
    }
    cell = {end: k for k, end in enumerate(sorted(ends))}
    wrote, touched = np.full((2, len(QUEUES), len(cell)), -1, np.int32)
    latest, barrier = [-1] * len(QUEUES), [-1] * len(QUEUES)
    waits: list[list[int]] = []
    for position, issue in enumerate(issues):
        if issue is None:
            barrier = latest.copy()
            waits.append([])
            continue
        reads, writes = (
            [slice(cell[a], cell[z]) for a, z in side] for side in (issue.reads, issue.writes)
        )
        found = [wrote[:, cells].max(1).tolist() for cells in reads]
        found += [touched[:, cells].max(1).tolist() for cells in writes]
        waits.append([k for k in map(max, barrier, barrier, *found) if k >= 0])
        for cells in reads + writes:
            touched[issue.queue, cells] = position
        for cells in writes:
            wrote[issue.queue, cells] = position
        latest[issue.queue] = position
    return waits


def timeline(issues: Sequence[Issue | None]) -> tuple[list[float], list[float]]:
    """The cycles at which each issue starts and is done."""
    waits = _dependencies(issues)
    queues = [
        [(k, x) for k, x in enumerate(issues) if x and x.queue == q][::-1]
        for q in range(len(QUEUES))
    ]
    starts, done = [0.0] * len(issues), [0.0 if issue is None else np.inf for issue in issues]
    free, bus = [0.0] * len(QUEUES), 0.0
    while any(queues):
        ready: list[tuple[float, int, Issue]] = []
        for queue in filter(None, queues):
            position, issue = queue[-1]
            # A queue's own order keeps its instructions apart, so they need not wait out latency.
            others = (done[k] for k in waits[position] if issues[k].queue != issue.queue)  # pyright: ignore
            ready.append((max(free[issue.queue], bus * (issue.bus > 0), *others), position, issue))
        start, position, issue = min(ready)
        queues[issue.queue].pop()
        starts[position], free[issue.queue] = start, start + issue.busy
        done[position] = start + issue.busy + issue.latency
        bus = max(bus, start + issue.bus) if issue.bus else bus
    return starts, done
