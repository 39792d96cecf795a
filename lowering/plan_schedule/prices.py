"""What a nest offers the search, and the arithmetic that prices it.

A nest prices all its tile sizes at once, so most quantities here are arrays.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from ...dialects import loop
from ...dialects.graph import Array, Value
from ...passes.analysis.mosaic import Span
from ...targets import cost
from ...targets.cost import Counts
from ...targets.cpu import scratch_bytes
from ...targets.machine import Target
from ..nests.common import Amount, Residence
from ..reading.layout import Operand
from ..reading.stage import Stage

MANY_TILES, LEAST_TILE = 1024, 1024
"""A nest of more than this many tiles must use at least this many bytes."""
MOST_COPIES, _FEW_PIECES = 2**23, 16
"""A nest's wide views may take half of the instructions that the verifier allows it."""
NEVER = 2**60
"""The SRAM that an impossible option needs."""
OVERWRITING_TIE = 0.01
"""Making room below an input may take a move, so overwriting it loses a tie in cycles."""
_TIE = 1e-10
"""What a cycle weighs against a byte of traffic: only enough to break ties."""


class Variant(NamedTuple):
    """A way to run a nest, but for its tile sizes."""

    double_buffer: bool = False
    streaming: tuple[Stage, ...] = ()
    """The stages whose weights go straight to the MAC array. The others' are loaded."""
    overwrites: Value | None = None
    """The input whose dead rows the result takes."""
    parks: int = 0
    """How many rows of the result wait in DRAM for that input to die."""


class Option(NamedTuple):
    """One way to run a nest. Its `sram` is what it needs beyond the resident tensors."""

    variant: Variant
    candidate: int
    """Which of the tile sizes that the nest tries."""
    sram: int
    traffic: int
    cycles: float = 0
    saved: int = 0
    """The bytes that overwriting takes off its `sram`."""


class Prices(NamedTuple):
    """Tables with a row for each variant, and a column for each candidate tile size."""

    variants: Sequence[Variant]
    sram: Array
    traffic: Array
    cycles: Array
    saved: Amount = 0
    """The bytes that an option saves if it overwrites. It broadcasts to a table."""

    def scores(self, objective: str) -> Array:
        return score(objective, self.sram, self.traffic, self.cycles)

    def cheapest(self, scores: Array, room: int) -> tuple[float, Option] | None:
        """The least score among the options that fit in `room` bytes, and its option."""
        cell = divmod(int(np.where(self.sram <= room, scores, np.inf).argmin()), scores.shape[1])
        if (sram := self.sram.item(cell)) > room:
            return None
        row, candidate = cell
        traffic, cycles = int(self.traffic.item(cell)), self.cycles.item(cell)
        variant = self.variants[row]
        saved = np.broadcast_to(self.saved, scores.shape).item(cell) if variant.overwrites else 0
        return scores.item(cell), Option(variant, candidate, sram, traffic, cycles, saved)


NO_WAY = Prices([Variant()], np.full((1, 1), NEVER), np.zeros((1, 1)), np.zeros((1, 1)))


def score(objective: str, sram: Counts, traffic: Counts, cycles: Counts) -> Counts:
    if objective == "traffic":
        return traffic + cycles * _TIE
    return sram if objective == "sram" else cycles


class Decisions(NamedTuple):
    """An option in the IR's terms. With `halves`, the last stage is first cut in two."""

    kind: type[loop.PlannedNest]
    sizes: dict[str, object]
    halves: bool
    splits: Mapping[Stage, Sequence[int]]


class Offer(Protocol):
    """A nest for some stages, with all the ways in which it can run."""

    @property
    def stages(self) -> Sequence[Stage]: ...

    def floor(self, residence: Residence, room: int, moving: float) -> float:
        """Cycles that no option within `room` bytes beats. It is far quicker than `prices`.

        All but the weights hold the bus for `moving` cycles or more. Their waits are left out.
        """
        ...

    def prices(self, residence: Residence) -> Prices: ...

    def decisions(self, candidate: int) -> Decisions: ...


def kernel_scratch(target: Target, stages: Iterable[Stage]) -> int:
    """The SRAM that a CPU's tuned kernels need for themselves."""
    return scratch_bytes(*(stage.body for stage in stages)) if target.core else 0


def moving_cycles(target: Target, variant: Variant) -> float:
    """What it would take to make room below the input that a variant overwrites."""
    source = variant.overwrites
    return float(cost.inner_copy(target, 1, source.type.nbytes).cycles) if source else 0


def timed(
    target: Target, work: cost.Copies, compute: Amount, streaming: Amount
) -> tuple[Array, Array]:
    """A nest's cycles with its engines taking turns, and with them overlapped."""
    serial = cost.serial_cycles(target, work, compute)
    return serial, cost.overlapped_cycles(target, work, compute, streaming)


def least_where(cycles: Array, sram: Amount, room: int) -> float:
    """The fewest cycles of the candidates that fit; infinite if none does."""
    return float(np.where(sram <= room, cycles, np.inf).min())


def sensible(sram: Amount, instructions: Amount, stages: int, pieces: int) -> Array | bool:
    """Whether a nest has few enough tiles for its size, and for the `pieces` of its views."""
    is_sensible = (sram >= LEAST_TILE) | (instructions <= MANY_TILES * stages)
    return is_sensible & (instructions <= MOST_COPIES * stages // pieces) if pieces else is_sensible


def wide_pieces(operands: Iterable[Operand]) -> int:
    """The pieces of wide views. Each is a copy in every turn, though few have anything to move."""
    return sum(len(x.pieces) for x in operands if len(x.pieces) > _FEW_PIECES)


@lru_cache(maxsize=1024)
def whole_spans(sizes: tuple[int, ...]) -> tuple[Span, ...]:
    return tuple([Span(0, 1, size, 0) for size in sizes])
