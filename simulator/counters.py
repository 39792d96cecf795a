"""Costs an instruction over all its executions, and checks that the machine could do it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from xdsl.ir import Operation

from ..dialects import loop, npu
from ..dialects.module import located
from ..targets import cost
from ..targets.engines import EngineTime, engine_time
from ..targets.machine import Target
from .census import Turns


@dataclass
class Cost:
    """Of one nest or host op, or of one kernel in a nest."""

    label: str
    layers: tuple[str, ...]
    nest: int
    reads: tuple[int, ...] = ()
    """The earlier rows of its own list whose results it reads."""
    macs: int = 0
    dram_weight_bytes: int = 0
    dram_activation_bytes: int = 0
    compute_cycles: float = 0
    """For how long the MAC array and the vector unit compute, or the host does."""
    memory_cycles: float = 0
    """For how long data moves, on the external bus or within the SRAM."""
    start: float = 0
    end: float = 0
    cycles: float = 0
    """Its part of the total. Kernels share their nest's in proportion to how busy they are."""
    on_host: bool = False
    at_least: bool = False
    """Whether its cost cannot be known, so that its counts are lower bounds."""
    turns: int = 1
    """How often the loops around it run it. Its counts and cycles are of all the turns."""
    cause: str = ""
    """What most of its cycles go to, as `head: detail`."""
    advice: str = ""
    """What would help with the cause's head."""

    @property
    def bound(self) -> str:
        if self.on_host:
            return "host"
        return "compute" if self.compute_cycles >= self.memory_cycles else "memory"


@dataclass
class Counted:
    """An instruction's totals. A copy has `copies`, and a computation a `time`."""

    op: loop.Instruction
    runs: int
    largest: Sequence[int]
    """The greatest extent of its box on each axis."""
    macs: int = 0
    weight_bytes: int = 0
    activation_bytes: int = 0
    inner_bytes: int = 0
    """Filled or copied within the SRAM."""
    run_bytes: int = 0
    """Of each unbroken run of activations on the bus."""
    copies: cost.Copies = field(default_factory=cost.Copies)
    time: EngineTime | None = None
    streaming: float = 0
    """For how long a computation holds the external bus."""

    @property
    def compute_cycles(self) -> float:
        return float(self.time.cycles) if self.time else 0

    @property
    def memory_cycles(self) -> float:
        return float(self.copies.cycles + self.streaming)

    def note_traffic(self, outside: loop.Memory, nbytes: int) -> None:
        if loop.allocation(outside).is_constant:
            self.weight_bytes += nbytes
        else:
            self.activation_bytes += nbytes


class CostedOp(NamedTuple):
    """A nest or a host op, with what it takes to draw it."""

    op: Operation
    row: Cost
    kernel_of: dict[Operation, int]
    """The kernel's row for each instruction, or for the host op."""
    counted: Sequence[Counted] = ()
    used: Sequence[loop.Allocation] = ()
    """By the host."""


def count_nest(nest: loop.Nest, target: Target) -> list[Counted]:
    """The instructions that run at all, in their order."""
    counted: list[Counted] = []
    for op in loop.walk(nest):
        if isinstance(op, loop.Instruction):
            if (turns := Turns(op)).boxes.runs:
                check_machine(op, turns.boxes.largest, target)
                counted.append(_count(turns, target))
        elif not isinstance(op, loop.Storage | loop.For | loop.Nest):
            raise located(op, "cannot run in a nest; a pass must replace it first")
    return counted


def nest_cycles(nest: loop.Nest, counted: Sequence[Counted], target: Target) -> float:
    copies = reduce(cost.Copies.join, (x.copies for x in counted), cost.Copies())
    compute = sum(max(x.compute_cycles, x.streaming) for x in counted)
    twins = (op.copies > 1 for op in loop.walk(nest) if isinstance(op, loop.OnChip))
    if nest.double_buffered or any(twins):
        streaming = sum(x.streaming for x in counted)
        return float(cost.overlapped_cycles(target, copies, compute, streaming))
    return float(cost.serial_cycles(target, copies, compute))


def _is_outside(value: loop.Memory) -> bool:
    return not loop.allocation(value).on_chip


def _count(turns: Turns, target: Target) -> Counted:
    op, boxes = turns.op, turns.boxes
    counted, itemsize = Counted(op, boxes.runs, boxes.largest), op.target.type.dtype.itemsize
    if isinstance(op, loop.Computation):
        body = op.body
        counted.time = engine_time(target, body, boxes)
        counted.macs = boxes.points * body.macs_per_point
        for source, access in zip(op.sources, body.accesses, strict=True):
            if _is_outside(source) and isinstance(op, npu.Gather):  # it moves only what it picks
                counted.note_traffic(source, nbytes := boxes.points * itemsize)
                counted.streaming += cost.gather_cycles(target, body, nbytes)
            elif _is_outside(source):
                points = turns.read(access, source.type.static_shape).points
                nbytes = points * source.type.dtype.itemsize
                counted.note_traffic(source, nbytes)
                counted.streaming += cost.bus_cycles(target, nbytes)
        return counted
    nbytes, outside = boxes.points * itemsize, next(filter(_is_outside, op.values), None)
    if outside is None:
        counted.inner_bytes, counted.copies = nbytes, cost.inner_copy(target, boxes.runs, nbytes)
        return counted
    counted.note_traffic(outside, nbytes)
    if counted.activation_bytes:
        counted.run_bytes = cost.contiguous_bytes(boxes.largest, outside.type.strides, itemsize)
    run, stores = counted.run_bytes or None, outside is op.target
    counted.copies = cost.outer_copy(target, boxes.runs, nbytes, run, stores=stores)
    return counted


def check_machine(op: loop.Instruction, largest: Sequence[int], target: Target) -> None:
    """Refuse an instruction that this machine could not do in one go."""
    if not isinstance(op, npu.Dma | npu.EngineOp):
        return
    outside = [loop.allocation(value) for value in op.values if _is_outside(value)]
    if not target.dram_writable and not all(memory.is_constant for memory in outside):
        raise located(op, f"touches external memory, which on {target.name} holds only constants")
    if isinstance(op, npu.Mac) and not cost.peak_rate(target, op.body):
        raise located(op, f"multiplies floats, which {target.name} cannot")
    if isinstance(op, npu.Mac) and outside:
        pixels, limit = op.body.pixels(largest), target.streamed_pixels
        if pixels > limit:
            raise located(op, f"streams weights for {pixels} pixels; the accumulators hold {limit}")
