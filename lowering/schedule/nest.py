"""What the two kinds of loop nest share: the options that they offer, and their arithmetic.

A nest prices all its options at once, so most quantities here are arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...dialects.graph import Array, Value
from ...passes.analysis.mosaic import Span
from ...targets import cost
from ...targets.machine import Target
from ..layout import Operand, is_constant
from ..stage import Stage
from ..writer import NestWriter

INSTRUCTION_PRICE = 700
"""The cycles that a schedule gives up to have one compute instruction fewer. Programs of few,
large instructions are smaller, and simulate faster.
"""
MANY_TILES, LEAST_TILE = 1024, 4096
"""A nest of more than this many tiles must use at least this many bytes."""
NEVER = 2**60
"""The SRAM that an impossible option needs."""


class Options(NamedTuple):
    """For each way to run a nest: its SRAM beyond the resident tensors, DRAM bytes and price."""

    sram: Array
    traffic: Array
    cycles: Array


class Residence(NamedTuple):
    """Which of a nest's inputs and outputs are on the chip, and which of those it reads last."""

    tensors: frozenset[Value]
    dying: frozenset[Value]

    def holds(self, operand: Operand) -> bool:
        """Whether an engine can read the operand with no copy."""
        return operand.is_strided and operand.pieces[0].source in self.tensors


class Nest(Protocol):
    @property
    def stages(self) -> Sequence[Stage]: ...

    def options(self, residence: Residence) -> Options: ...

    def write(self, writer: NestWriter, residence: Residence, choice: int) -> None: ...


class Transfers(NamedTuple):
    """DMA work, summed over a nest's tiles."""

    sram: Any = 0
    doubled: Any = 0
    """The SRAM that double buffering adds."""
    traffic: Any = 0
    cycles: Any = 0
    exposed: Any = 0
    """The cycles of the first and last tiles, which no computation hides."""
    waits: Any = 0
    """How often an engine waits out the DMA engine's latency, unless they overlap."""


def total(parts: Sequence[Transfers]) -> Transfers:
    first, *rest = parts or [Transfers()]
    for part in rest:
        sums = (a + b for a, b in zip(first[:-1], part, strict=False))
        first = Transfers._make([*sums, np.maximum(first.waits, part.waits)])
    return first


def copies(
    target: Target,
    operand: Operand,
    resident: Collection[Value],
    extents: Sequence[Any],
    runs: Any,
    elements: Callable[[Sequence[Span]], Any],
) -> Transfers:
    """The DMA work to move an operand in `runs` tiles, given how much of a piece they hold."""
    itemsize = operand.type.dtype.itemsize
    traffic: Any = 0
    cycles: Any = runs * len(operand.pieces) * target.instruction_cycles
    for piece in operand.pieces:
        nbytes, run = elements(piece.spans) * itemsize, None
        if piece.source is None or piece.source in resident:
            cycles = cycles + cost.sram_cycles(target, nbytes)
            continue
        if not is_constant(piece.source):
            counts = [np.minimum(n, s.count) for n, s in zip(extents, piece.spans, strict=True)]
            run = cost.contiguous_bytes(counts, [span.stride for span in piece.spans], itemsize)
        traffic, cycles = traffic + nbytes, cycles + cost.bus_cycles(target, nbytes, run)
    return Transfers(traffic=traffic, cycles=cycles, exposed=cycles / runs, waits=runs)


def timed(target: Target, moves: Transfers, compute: Any, streamed: Any) -> tuple[Any, Any]:
    """A nest's cycles with its engines taking turns, and with them overlapped."""
    streaming, latency = cost.bus_cycles(target, streamed), 2 * target.dram_latency
    serial = np.maximum(compute, streaming) + (moves.cycles + moves.waits * latency)
    overlapped = np.maximum(compute, streaming + (moves.cycles - moves.exposed))
    return serial, overlapped + (moves.exposed + latency)


def sensible(sram: Any, instructions: Any, stages: int) -> Any:
    return (sram >= LEAST_TILE) | (instructions <= MANY_TILES * stages)


def whole_spans(sizes: Sequence[int]) -> list[Span]:
    return [Span(0, 1, size, 0) for size in sizes]


class Slots:
    """Shares memory among buffers that live for part of a loop's body, taken last to first."""

    def __init__(self, slots: Sequence[tuple[int, int, Any]] = ()) -> None:
        self.slots = list(slots)
        """Each slot's earliest use so far, a typical size, and its size in every option."""

    def take(
        self, born: int, last_read: int, typical: int, size: Any, over: int | None = None
    ) -> int:
        """Give a buffer a slot. Its last reader may write over it, into the slot `over`."""
        free = [k for k, slot in enumerate(self.slots) if slot[0] > last_read]
        if over is not None and self.slots[over][0] == last_read:
            free = [over]
        if not free:
            self.slots.append((born, typical, size))
            return len(self.slots) - 1
        best = min(free, key=lambda k: (max(typical - self.slots[k][1], 0), self.slots[k][1]))
        _, other_typical, other = self.slots[best]
        self.slots[best] = born, max(typical, other_typical), np.maximum(size, other)
        return best

    @property
    def nbytes(self) -> Any:
        return sum(size for _, _, size in self.slots)
