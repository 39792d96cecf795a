"""What a program costs, counted from the instructions that run."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from xdsl.dialects.func import FuncOp

from ..dialects import graph as g
from ..dialects import loop, npu
from ..targets.machine import Target
from .counters import NestCost, count
from .memory import address, end_address
from .timeline import QUEUES, Issue, timeline
from .trace import Executions


@dataclass(frozen=True)
class Stats:
    kernels: int
    """After fusion, before kernels are chained."""
    host_ops: int
    macs: int
    cycles: int
    sram_bytes: int
    """The highest address used."""
    dram_weight_bytes: int
    dram_activation_bytes: int


class Event(NamedTuple):
    """One execution. The DMA engine has two queues, `load` and `store`."""

    queue: str
    start: float
    end: float
    nest: int


class Occupancy(NamedTuple):
    """A buffer's bytes in SRAM, and from when to when they are in use."""

    address: int
    size: int
    start: float
    end: float
    nest: int
    shape: tuple[int, ...]


class HostOp(NamedTuple):
    layer: str
    kind: str


@dataclass
class Profile:
    stats: Stats
    nests: list[NestCost]
    host_ops: list[HostOp]
    events: list[Event]
    buffers: list[Occupancy]


class _Issued(NamedTuple):
    issue: Issue
    nest: int
    executions: Executions


Traces = Mapping[loop.Nest, Sequence[Executions]]


def profile(function: FuncOp, traces: Traces, target: Target) -> Profile:
    nests, hosted, program = _count(function, traces, target)
    times = timeline([entry and entry.issue for entry in program])
    timed = [(entry, *pair) for entry, pair in zip(program, times, strict=True) if entry]
    events = [
        Event(QUEUES[x.issue.queue], start, start + x.issue.busy, x.nest) for x, start, _ in timed
    ]
    cycles = 0.0
    for nest, group in groupby(timed, lambda entry: entry[0].nest):
        _, starts, ends = zip(*group, strict=True)
        row = nests[nest]
        row.start, row.end = min(starts), max(ends)
        row.cycles, cycles = max(row.end - cycles, 0), max(row.end, cycles)
    on_chip = [op for op in loop.walk(function) if isinstance(op, npu.Sram)]
    stats = Stats(
        kernels=len({kernel for nest in traces for kernel in nest.kernels}),
        host_ops=len(hosted),
        macs=sum(row.macs for row in nests),
        cycles=math.ceil(cycles),
        sram_bytes=max(map(end_address, on_chip), default=0),
        dram_weight_bytes=sum(row.dram_weight_bytes for row in nests),
        dram_activation_bytes=sum(row.dram_activation_bytes for row in nests),
    )
    return Profile(stats, nests, hosted, events, _occupancy(timed))


def _count(
    function: FuncOp, traces: Traces, target: Target
) -> tuple[list[NestCost], list[HostOp], list[_Issued | None]]:
    """Each nest's counts, the host ops, and everything in program order, with None for those."""
    nests, hosted, program = list[NestCost](), list[HostOp](), list[_Issued | None]()
    makers: dict[loop.Allocation, int] = {}
    for op in function.body.ops:
        if isinstance(op, loop.Nest):
            read = (touch.memory for executions in traces[op] for touch in executions.sources)
            row = NestCost(
                op.label, op.layers, tuple(sorted({makers[x] for x in read if x in makers}))
            )
            issued: dict[int, _Issued] = {}
            for executions in traces[op]:
                makers[executions.target.memory] = len(nests)
                entries = (
                    _Issued(x, len(nests), executions) for x in count(executions, target, row)
                )
                issued.update(zip(executions.order.tolist(), entries, strict=True))
            program += [issued[order] for order in sorted(issued)]
            nests.append(row)
        elif isinstance(op, g.Op) and not isinstance(op, g.Constant):
            kind = op.kind if isinstance(op, g.Opaque) else getattr(op, "label", op.name)
            hosted.append(HostOp(g.layer_name(op), kind))
            program.append(None)
    return nests, hosted, program


def _occupancy(timed: Sequence[tuple[_Issued, float, float]]) -> list[Occupancy]:
    spans: dict[Executions, tuple[float, float, int]] = {}
    for entry, start, end in timed:  # an instruction's executions run in order
        spans[entry.executions] = spans.get(entry.executions, [start])[0], end, entry.nest
    lives: dict[loop.Allocation, tuple[float, float, int]] = {}
    for executions, (start, end, nest) in spans.items():
        for touch in executions.touches:
            first, last, maker = lives.get(touch.memory, (start, end, nest))
            lives[touch.memory] = min(first, start), max(last, end), maker
    return [
        Occupancy(address(memory), end_address(memory) - address(memory), *life, memory.type.shape)
        for memory, life in lives.items()
        if memory.on_chip
    ]
