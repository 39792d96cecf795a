"""The cycles that a nest takes. The scheduler and the simulator both ask here.

Every cost follows from sums over an instruction's executions, so the scheduler can price all its
candidates at once, as arrays, and still come to the simulator's count.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..dialects import graph as g
from ..dialects.body import Body
from .machine import Target

Counts = Any
"""A number or an array of them. NumPy has no type for what broadcasts to either."""
Block = tuple[int, ...]
"""A size for each of a body's axes."""
WHOLE = 2**62
"""A block that covers any extent."""


class Boxes(Protocol):
    """The boxes that an instruction works on, one for each of its executions."""

    @property
    def runs(self) -> Counts: ...

    @property
    def points(self) -> Counts: ...

    @property
    def largest(self) -> Sequence[Counts]:
        """The greatest extent on each axis."""
        ...

    def cover(self, block: Block) -> Counts:
        """How many blocks of this shape it takes to cover every box."""
        ...


class Copies(NamedTuple):
    """The DMA engine's work in a nest."""

    cycles: Counts = 0
    exposed: Counts = 0
    """Of one tile of each copy: the first to be loaded or the last to be stored."""
    loads: Counts = 0
    stores: Counts = 0
    """How often the external memory's latency passes. Copies in one turn share the wait."""

    def join(self, other: Copies) -> Copies:
        return Copies(
            self.cycles + other.cycles,
            self.exposed + other.exposed,
            _greater(self.loads, other.loads),
            _greater(self.stores, other.stores),
        )


def _greater(a: Counts, b: Counts) -> Counts:
    """Most are a plain 0, for which NumPy would be slow."""
    return b if a is _NONE else a if b is _NONE else np.maximum(a, b)


_NONE = Copies().loads


def is_depthwise(body: Body) -> bool:
    return isinstance(body.anchor, g.Conv) and body.anchor.is_depthwise


def peak_rate(target: Target, body: Body) -> float:
    """The array's multiply-accumulates a cycle, for the type that a body multiplies."""
    assert body.anchor is not None
    return target.mac_rate(body.anchor.x.type.dtype)


def mac_rate(target: Target, body: Body) -> float:
    """The most that a body's anchor can reach of that rate."""
    return peak_rate(target, body) * (target.depthwise_share if is_depthwise(body) else 1)


def contiguous_bytes(extents: Iterable[Counts], strides: Sequence[int], itemsize: int) -> Counts:
    """The length of each unbroken run of a box with these element strides."""
    run = 1
    for stride, extent in sorted(zip(map(abs, strides), extents, strict=True), key=itemgetter(0)):
        if isinstance(run, int):
            run = run * extent if run == stride else run
        elif not (isinstance(extent, int) and extent == 1):
            run = np.where(run == stride, stride * extent, run)
    return run * itemsize


def bus_cycles(target: Target, nbytes: Counts, run: Counts = None) -> Counts:
    """The time that a transfer holds the external bus. Each run takes whole bursts."""
    if run is not None:
        nbytes = nbytes * (np.ceil(run / target.dram_burst) * target.dram_burst / run)
    return nbytes / target.dram_bytes_per_cycle


def gather_cycles(target: Target, body: Body, nbytes: Counts) -> Counts:
    """The bus's time for a gather. What follows the axes that it picks from is one run."""
    assert body.anchor is not None
    data, run = body.anchor.x.type, 1
    for window, size in zip(body.reads[body.anchor][0][::-1], data.static_shape[::-1], strict=True):
        if window is None:
            break
        run *= size
    return bus_cycles(target, nbytes, run * data.dtype.itemsize)


def inner_copy(target: Target, runs: Counts, nbytes: Counts) -> Copies:
    """A fill, or a copy within the SRAM."""
    return Copies(*_copy_cycles(target, runs, nbytes / target.sram_bytes_per_cycle))


def outer_copy(
    target: Target, runs: Counts, nbytes: Counts, run: Counts = None, *, stores: bool = False
) -> Copies:
    """A copy from or to external memory, in unbroken runs of `run` bytes."""
    moving = bus_cycles(target, nbytes, run)
    if target.sram_bytes_per_cycle < target.dram_bytes_per_cycle:
        moving = np.maximum(moving, nbytes / target.sram_bytes_per_cycle)
    times = _copy_cycles(target, runs, moving)
    return Copies(*times, stores=runs) if stores else Copies(*times, loads=runs)


def _copy_cycles(target: Target, runs: Counts, moving: Counts) -> tuple[Counts, Counts]:
    cycles = moving + runs * target.instruction_cycles
    return cycles, cycles / (max(runs, 1) if isinstance(runs, int) else np.maximum(runs, 1))


def serial_cycles(target: Target, copies: Copies, compute: Counts) -> Counts:
    """A nest whose copies and computations take turns."""
    return compute + (copies.cycles + (copies.loads + copies.stores) * target.dram_latency)


def overlapped_cycles(target: Target, copies: Copies, compute: Counts, streaming: Counts) -> Counts:
    """A double-buffered nest. Its copies share the bus with what its computations stream."""
    if target.core:  # a CPU makes its own copies, so a second buffer only costs
        return serial_cycles(target, copies, compute) + 1
    waits = np.sign(copies.loads) + np.sign(copies.stores)
    steady = np.maximum(compute, streaming + (copies.cycles - copies.exposed))
    return steady + (copies.exposed + waits * target.dram_latency)


def volume(extents: Iterable[Counts], start: int = 1) -> Counts:
    """A product that takes the plain numbers first, as arrays are slower."""
    arrays: list[Counts] = []
    for extent in extents:
        if isinstance(extent, int):
            start *= extent
        else:
            arrays.append(extent)
    return math.prod(arrays, start=arrays.pop() if arrays and start == 1 else start)
