"""What any nest of some stages takes at least, from their sizes alone.

The search builds and prices a nest only while its floor could still win, so a floor that is too
high would lose a schedule. Tensors go by their numbers in a `StageRun`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...targets.cost import bus_cycles
from ...targets.engines import least_cycles
from ...targets.machine import Target
from ..nests.common import covers
from ..reading.layout import is_constant
from ..reading.stage import Stage
from .parts import Parts

Numbers = frozenset[int]


class _Read(NamedTuple):
    """A piece of an operand, all of which is read."""

    place: int
    """Of its source, among the sources of the stage's operands."""
    nbytes: int
    is_weight: bool
    is_all: bool
    """Whether it is all of its source."""


class StageNeeds:
    """What it takes to make all of a stage's result."""

    def __init__(self, target: Target, stage: Stage) -> None:
        body, result, place = stage.body, stage.result.type, 0
        self.computing = least_cycles(target, body, Parts(body.sizes)) if stage.ops else 0
        self.nbytes, self.reads = result.size * result.dtype.itemsize, list[_Read]()
        for position, operand in enumerate(stage.operands):
            axes = zip(body.accesses[position], operand.type.static_shape, strict=True)
            is_read = all(covers(w, body.sizes[w.axis], size) for w, size in axes if w)
            is_weight = body.streamable[position] and is_constant(operand.tensor)
            for source, _, spans, _ in operand.pieces:
                if source and is_read and not stage.indexes(position):
                    count = math.prod([span.count for span in spans if span.stride])
                    nbytes = count * operand.type.dtype.itemsize
                    self.reads.append(_Read(place, nbytes, is_weight, count == source.type.size))
                place += source is not None


class Moves(NamedTuple):
    """What must cross the bus."""

    traffic: int = 0
    cycles: float = 0
    activations: float = 0
    """The cycles of all but the weights."""
    waiting: float = 0
    """The cycles that nothing overlaps: the waits for DRAM, and the start of each copy."""


class Floor(NamedTuple):
    """The cycles of `computing`, and the bytes of each tensor that the stages read or leave."""

    computing: float = 0
    weights: Mapping[int, int] = {}
    loads: Mapping[int, int] = {}
    stores: Mapping[int, int] = {}
    read_whole: Numbers = frozenset()

    def after(self, needs: StageNeeds, wiring: Sequence[int], is_output: bool) -> Floor:
        """With an earlier stage, whose result and sources are the tensors of `wiring`."""
        result, *sources = wiring
        weights, loads, whole = dict(self.weights), dict(self.loads), set(self.read_whole)
        loads.pop(result, None)
        if not (is_output or result in whole):  # a nest may make only what it reads of this
            return self._replace(loads=loads)
        for place, nbytes, is_weight, is_all in needs.reads:
            number, sizes = sources[place], weights if is_weight else loads
            sizes[number] = max(sizes.get(number, 0), nbytes)
            if is_all:
                whole.add(number)
        stores = {**self.stores, result: needs.nbytes} if is_output else self.stores
        return Floor(self.computing + needs.computing, weights, loads, stores, frozenset(whole))

    def moves(self, target: Target, resident: Numbers) -> Moves:
        weights = sum(self.weights.values()) - sum([self.weights.get(x, 0) for x in resident])
        loads = [nbytes for x, nbytes in self.loads.items() if x not in resident]
        stores = [nbytes for x, nbytes in self.stores.items() if x not in resident]
        others, waits = sum(loads + stores), bool(loads) + bool(stores)
        waiting = waits * target.dram_latency + len(loads + stores) * target.instruction_cycles
        traffic = weights + others
        return Moves(traffic, bus_cycles(target, traffic), bus_cycles(target, others), waiting)
