"""What a program costs, counted from the instructions that run."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Block

from ..dialects import graph as g
from ..dialects import loop, npu
from ..dialects.module import located
from ..targets import cost
from ..targets.machine import Target
from .memory import address, end_address, layout
from .timeline import QUEUES, Issue, address_ranges, timeline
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


@dataclass
class NestCost:
    """One kernel, or one chain of them."""

    label: str
    layers: tuple[str, ...]
    reads: tuple[int, ...] = ()
    """The earlier nests whose results it reads."""
    macs: int = 0
    dram_weight_bytes: int = 0
    dram_activation_bytes: int = 0
    compute_cycles: float = 0
    """For how long the MAC array and the vector unit compute."""
    memory_cycles: float = 0
    """For how long data moves, on the external bus or within the SRAM."""
    start: float = 0
    end: float = 0
    cycles: float = 0
    """How much later the program ends for it. These add up to the total."""

    @property
    def bound(self) -> str:
        return "compute" if self.compute_cycles >= self.memory_cycles else "memory"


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


def profile(
    block: Block, traces: Mapping[loop.Nest, Sequence[Executions]], target: Target
) -> Profile:
    nests: list[NestCost] = []
    hosted: list[HostOp] = []
    makers: dict[loop.Allocation, int] = {}
    issues: list[Issue | None] = []
    origins: list[tuple[int, Executions] | None] = []
    for op in block.ops:
        if isinstance(op, loop.Nest):
            read = (touch.memory for executions in traces[op] for touch in executions.sources)
            feeders = sorted({makers[memory] for memory in read if memory in makers})
            makers |= {executions.target.memory: len(nests) for executions in traces[op]}
            nests.append(NestCost(op.label, op.layers, tuple(feeders)))
            found = [
                (order, issue, executions)
                for executions in traces[op]
                for order, issue in zip(
                    executions.order.tolist(), _issues(executions, target, nests[-1]), strict=True
                )
            ]
            found.sort(key=lambda entry: entry[0])
            issues += [issue for _, issue, _ in found]
            origins += [(len(nests) - 1, executions) for _, _, executions in found]
        elif isinstance(op, g.Op) and not isinstance(op, g.Constant):
            kind = getattr(op, "kind", None) or getattr(op, "label", op.name)
            hosted.append(HostOp(g.layer_name(op), kind))
            issues.append(None)
            origins.append(None)
    starts, done = timeline(issues)
    events: list[Event] = []
    used: dict[loop.Allocation, tuple[float, float, int]] = {}
    spans: dict[int, tuple[float, float]] = {}
    for issue, origin, start, end in zip(issues, origins, starts, done, strict=True):
        if issue and origin:
            nest, executions = origin
            events.append(Event(QUEUES[issue.queue], start, start + issue.busy, nest))
            first, last = spans.get(nest, (start, end))
            spans[nest] = min(first, start), max(last, end)
            for touch in (executions.target, *executions.sources):
                first, last, maker = used.get(touch.memory, (start, end, nest))
                used[touch.memory] = min(first, start), max(last, end), maker
    total = 0.0
    for position, (start, end) in spans.items():
        row = nests[position]
        row.start, row.end, row.cycles, total = start, end, max(end - total, 0), max(end, total)
    buffers = [
        Occupancy(address(memory), end_address(memory) - address(memory), *life, memory.type.shape)
        for memory, life in used.items()
        if memory.on_chip
    ]
    on_chip = [op for top in block.ops for op in (top, *loop.walk(top)) if isinstance(op, npu.Sram)]
    stats = Stats(
        kernels=len({kernel for nest in traces for kernel in nest.kernels}),
        host_ops=len(hosted),
        macs=sum(row.macs for row in nests),
        cycles=math.ceil(total),
        sram_bytes=max(map(end_address, on_chip), default=0),
        dram_weight_bytes=sum(row.dram_weight_bytes for row in nests),
        dram_activation_bytes=sum(row.dram_activation_bytes for row in nests),
    )
    return Profile(stats, nests, hosted, events, buffers)


def _issues(executions: Executions, target: Target, row: NestCost) -> list[Issue]:
    """Cost an instruction's executions, and add them to their nest's row."""
    op, written = executions.op, executions.target
    bus: Any = np.zeros(len(executions.order))
    for touch in (written, *executions.sources):
        if touch.memory.on_chip:
            continue
        moved = written if isinstance(op, npu.Gather) else touch
        if npu.is_constant(touch.memory):
            row.dram_weight_bytes += int(moved.nbytes.sum())
            bus = bus + cost.bus_cycles(target, moved.nbytes)
        else:
            row.dram_activation_bytes += int(moved.nbytes.sum())
            run = cost.contiguous_bytes(
                moved.counts.T, layout(moved.value)[2], moved.value.type.dtype.itemsize
            )
            bus = bus + cost.bus_cycles(target, moved.nbytes, run)
    if isinstance(op, loop.Compute) and not isinstance(op, npu.Gather):
        points = (executions.box[1] - executions.box[0]).prod(1)
        busy = cost.engine_cycles(target, op.body, points)
        row.macs += int(points.sum()) * op.body.macs_per_point
        row.compute_cycles += float(busy.sum())
        row.memory_cycles += float(bus.sum())
        busy, queue = np.maximum(busy, bus), op.body.engine
    else:
        busy = np.maximum(bus, cost.sram_cycles(target, written.nbytes))
        row.memory_cycles += float(busy.sum())
        busy, queue = (
            busy + target.instruction_cycles,
            "load" if written.memory.on_chip else "store",
        )
    latency = target.dram_latency if bus.any() and queue in ("load", "store") else 0
    reads = np.concatenate(
        [address_ranges(touch) for touch in (written, *executions.sources)], 1
    ).tolist()
    return [
        Issue(QUEUES.index(queue), cycles, held, latency, _filled(ranges[2:]), _filled(ranges[:2]))
        for cycles, held, ranges in zip(busy.tolist(), bus.tolist(), reads, strict=True)
    ]


def _filled(ranges: Sequence[Sequence[int]]) -> list[Sequence[int]]:
    return [pair for pair in ranges if pair[1] > pair[0]]


def check_machine(executions: Executions, target: Target) -> None:
    """Refuse an instruction that this machine could not do in one go."""
    op = executions.op
    outside = [
        touch for touch in (executions.target, *executions.sources) if not touch.memory.on_chip
    ]
    if not target.dram_writable and not all(npu.is_constant(touch.memory) for touch in outside):
        raise located(op, f"touches external memory, which on {target.name} holds only constants")
    if isinstance(op, npu.Mac) and not cost.mac_rate(target, op.body):
        raise located(op, f"multiplies floats, which {target.name} cannot")
    if isinstance(op, npu.Mac) and outside:
        pixels = int(np.max(op.body.pixels((executions.box[1] - executions.box[0]).T)))
        if pixels > target.streamed_pixels:
            limit = target.streamed_pixels
            raise located(op, f"streams weights for {pixels} pixels; the accumulators hold {limit}")
