"""What the two kinds of loop nest share: the options that they offer, and their arithmetic.

A nest prices all its options at once, so most quantities here are arrays.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...dialects.graph import Array, Value, Window
from ...passes.analysis.mosaic import Piece, Span
from ...targets import cost
from ...targets.machine import Target
from ..network import Operand, Stage, is_constant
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
    stages: Sequence[Stage]

    def options(self, residence: Residence) -> Options: ...

    def write(self, writer: NestWriter, residence: Residence, choice: int) -> dict[str, Any]:
        """Write one option, and give what `NestWriter.finish` should record of it."""
        ...


@dataclass
class Transfers:
    """DMA work, summed over a nest's tiles."""

    sram: Any = 0
    doubled: Any = 0
    """The SRAM that double buffering adds."""
    traffic: Any = 0
    cycles: Any = 0
    exposed: Any = 0
    """The cycles of the first and last tiles, which no computation hides."""
    waits: Any = 0
    """How often an engine waits for the DMA engine's latency, unless they overlap."""

    def __add__(self, other: Transfers) -> Transfers:
        return Transfers(
            self.sram + other.sram,
            self.doubled + other.doubled,
            self.traffic + other.traffic,
            self.cycles + other.cycles,
            self.exposed + other.exposed,
            np.maximum(self.waits, other.waits),
        )


def timed(target: Target, moves: Transfers, compute: Any, streaming: Any) -> tuple[Any, Any]:
    """A nest's cycles with its engines taking turns, and with them overlapped."""
    serial = np.maximum(compute, streaming) + (moves.cycles + moves.waits * 2 * target.dram_latency)
    hidden = moves.cycles - moves.exposed
    overlapped = np.maximum(compute, streaming + hidden) + (moves.exposed + 2 * target.dram_latency)
    return serial, overlapped


@lru_cache(maxsize=1024)
def ladder(size: int, grain: int = 1) -> tuple[int, ...]:
    """Tile sizes from the whole axis down, about two for each halving."""
    units, tiles, trips = -(-size // grain), [size], 1
    while tiles[-1] > grain:
        trips = (
            trips + 1
            if trips < 4
            else trips * 3 // 2
            if trips & (trips - 1) == 0
            else trips * 4 // 3
        )
        tile = -(-units // trips) * grain
        tiles += [tile] * (tile < tiles[-1])
    return tuple(tiles)


def length(window: Window, tile: Any, size: int) -> Any:
    """The most that a tile reads of an axis of this size."""
    start, stop = window.span(0, tile)
    return np.minimum(stop - start, size)


@lru_cache(maxsize=65536)
def covered(window: Window, places: Span, total: int, tile: int) -> int:
    """How many of `places` the tiles of an axis read in all, counting each time."""
    if tile >= total or window.is_identity:
        return places.count
    edges = np.arange(0, total, tile)
    first, end = (
        np.clip(-((places.start - edge) // places.step), 0, places.count)
        for edge in window.span(edges, edges + tile)
    )
    return int((end - first).sum())


def covers(window: Window | None, total: int, size: int) -> bool:
    """Whether an axis's tiles reach every element of an operand's axis."""
    if window is None:
        return True
    first, end = window.span(0, total)
    return first <= 0 and end >= size and window.extent >= window.stride


class Slots:
    """Shares memory among buffers that live for part of a loop's body, taken last to first."""

    def __init__(self, slots: Sequence[tuple[int, int, Any]] = ()) -> None:
        self.slots = list(slots)
        """Each slot's earliest use so far, a typical size, and its size in every option."""

    def take(self, born: int, last_read: int, typical: int, size: Any) -> int:
        free = [k for k, slot in enumerate(self.slots) if slot[0] > last_read]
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


def off_chip(operand: Operand, resident: Collection[Value]) -> list[bool]:
    return [piece.source is not None and piece.source not in resident for piece in operand.pieces]


def copy_cycles(
    target: Target,
    piece: Piece,
    extents: Sequence[Any],
    elements: Any,
    itemsize: int,
    outside: bool,
) -> Any:
    """The time to copy `elements` of a piece, in tiles of these extents."""
    if not outside:
        return cost.sram_cycles(target, elements * itemsize)
    if is_constant(piece.source):
        return cost.bus_cycles(target, elements * itemsize)
    counts = [np.minimum(n, span.count) for n, span in zip(extents, piece.spans, strict=True)]
    run = cost.contiguous_bytes(counts, [span.stride for span in piece.spans], itemsize)
    return cost.bus_cycles(target, elements * itemsize, run)
