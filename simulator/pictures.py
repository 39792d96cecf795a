"""When each instruction runs and each buffer is in use, for traces and pages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..dialects import loop
from ..targets.machine import Target
from .counters import Cost, CostedOp
from .memory import address, end_address
from .timeline import HOST, play


class Event(NamedTuple):
    """One execution. The DMA engine has two queues, `load` and `store`, and the host one."""

    queue: str
    start: float
    end: float
    nest: int
    kernel: int


class Occupancy(NamedTuple):
    """A buffer's bytes in SRAM, and from when to when they are in use."""

    address: int
    size: int
    start: float
    end: float
    nest: int
    shape: tuple[int, ...]
    kernel: int
    """The first that uses it, moves apart."""


class Picture(NamedTuple):
    events: list[Event]
    buffers: list[Occupancy]


def draw(
    steps: Sequence[CostedOp], kernels: Sequence[Cost], target: Target, most: float
) -> Picture:
    """Play about `most` executions of each nest, at most."""
    events, lives = list[Event](), dict[loop.Allocation, tuple[float, float, int]]()
    users = dict[loop.Allocation, int]()
    for step in steps:
        nest, (drawn, uses) = step.row.nest, _drawn(step, target, most)
        events += drawn
        for memory, kernel, start, end in uses:
            if memory not in users or not kernels[users[memory]].layers:
                users[memory] = kernel
            first, last, maker = lives.get(memory, (start, end, nest))
            lives[memory] = min(first, start), max(last, end), maker
    buffers = [
        Occupancy(address(x), end_address(x) - address(x), *life, x.type.static_shape, users[x])
        for x, life in lives.items()
        if x.on_chip
    ]
    return Picture(events, buffers)


def _drawn(
    step: CostedOp, target: Target, most: float
) -> tuple[list[Event], list[tuple[loop.Allocation, int, float, float]]]:
    """A step's events, and which kernel uses each buffer when. A nest's fill its cycles."""
    row = step.row
    if not isinstance(step.op, loop.Nest):
        event = Event(HOST, row.start, row.end, row.nest, step.kernel_of[step.op])
        return [event], [(memory, event.kernel, row.start, row.end) for memory in step.used]
    played = play(step.op, step.counted, target, most)
    spans = dict[loop.Instruction, tuple[float, float]]()
    scale = (row.end - row.start) / (max((x.done for x in played), default=0) or 1)
    events: list[Event] = []
    for op, queue, *times in played:
        start, end, done = (min(row.start + time * scale, row.end) for time in times)
        events.append(Event(queue, start, end, row.nest, step.kernel_of[op]))
        spans[op] = spans.get(op, [start])[0], done  # an instruction's executions run in order
    return events, [
        (loop.allocation(x), step.kernel_of[op], *span)
        for op, span in spans.items()
        for x in op.values
    ]
