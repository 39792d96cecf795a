"""Cuts the stages into nests, and picks the tensors that stay in SRAM between them.

This is an exact dynamic programme over a space that does not depend on the SRAM's size. So more
SRAM never gives a worse schedule, and the least size that it names does fit.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.ir import Block

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ...targets import cost
from ..reading.boundary import sequenced
from ..reading.host_memory import scratch_bytes
from .bids import CAUTIOUS, Appraiser, Bid, Cheapest
from .crossings import Crossing, Crossings
from .ease import Ease
from .holdings import Holding
from .prices import Option, Variant, score
from .repeats import StageRun
from .residency import Residents
from .routes import Place, Routes
from .space import Nests, ScheduleSpace

OBJECTIVES = ("cycles", "traffic", "sram")
_LAST = 2**32
"""A rank that loses every tie."""


class Choice(NamedTuple):
    """A step of a schedule."""

    cost: float
    """Of the schedule up to its end."""
    sram: int
    """All that is in use during the step."""
    resident: Residents
    """The step's inputs and outputs that are on the chip."""
    step: Bid | Op | None = None
    option: Option = Option(Variant(), 0, 0, 0)
    inner: Sequence[Schedule] = ()
    """Of the blocks of a branch or a loop."""
    reloads: Value | None = None
    """With no step: the result that it brings back from DRAM, to stay."""


class Schedule(NamedTuple):
    block: Block
    choices: Sequence[Choice]
    held: Holding
    cost: float
    """Of all its turns."""
    sram: int


_Step = tuple[Nests | Bid | Op | None, Crossing, int, Option | None]
"""What is known of a step: first its kind, then its bid, and at last its best option.

A reload is None. The number is the bytes of all the tensors on the chip.
"""


class Search:
    """Finds the best schedule within a budget."""

    def __init__(
        self,
        space: ScheduleSpace,
        objective: str,
        budget: int,
        crossings: Crossings,
        appraise_control: Callable[[g.Control, Residents, int], Cheapest],
    ) -> None:
        self.space, self.objective, self.budget = space, objective, budget
        self._crossings, self._appraise_control = crossings, appraise_control
        self._appraiser = Appraiser(space.target, objective)
        self._ease = Ease(space, budget) if objective in ("cycles", CAUTIOUS) else None
        self._routes = Routes(max if objective == "sram" else operator.add, self._refine)
        size = space.tensors.bytes_of(space.tensors.arguments)
        # No schedule needs less than its inputs. With DRAM, plain tiles are as small as any.
        self.roomy = size if objective == "sram" and not space.spills else budget
        self._start = Choice(size if objective == "sram" else 0, size, space.tensors.arguments)
        self._cuts: list[dict[Residents, Place[_Step]]] = [{}]
        """At each cut, a place for each set of tensors that are on the chip, though not pinned."""
        if size <= budget:
            self._cuts[0][frozenset()] = start = Place()
            start.cost = self._start.cost

    def run(self) -> list[Choice]:
        """The choices in order; none if nothing fits."""
        best = self._routes.cheapest(self._cuts[0].values())
        for end, step in enumerate(self.space.steps):
            self._cuts.append(reached := defaultdict(Place))
            if isinstance(step, Op):
                self._try_op(end, step)
            else:
                self._try_nests(end, alone=best is not None)
                if self.space.may_reload(end, self.roomy):
                    self._try_reload(end, step.result)
            # Floors that rest on settled places stay close to the truth.
            best = self._routes.cheapest(reached.values())
            for resident, place in list(reached.items()):
                if not self.space.keeps_offers:  # then no leg must keep them either
                    self._routes.settle(place)
                if place.cost == math.inf:
                    del reached[resident]
        return [self._start, *self._choices(best)] if best else []

    def _choices(self, place: Place[_Step]) -> list[Choice]:
        choices: list[Choice] = []
        while place.best:
            total, _, _, place, (what, way, held, option) = place.best
            assert option and not isinstance(what, Nests), "it is priced"
            reloads = None if what is not None else next(iter(way.tensors))
            sram = held + option.sram
            choices.append(Choice(total, sram, way.tensors, what, option, reloads=reloads))
        return choices[::-1]

    def _try_op(self, end: int, op: Op) -> None:
        kept = self.space.tensors.in_sram(op.outputs)
        ways = self._crossings.of(end, None, self._cuts[end], [kept])
        for k, (start, after, held, way) in enumerate(ways):
            self._routes.add(start, self._cuts[-1][after], 0, (op, way, held, None), (0, 0, k))

    def _try_nests(self, end: int, *, alone: bool) -> None:
        space, ease = self.space, self._ease
        if ease and alone and ease.needs_only_plain(end):
            kinds = space.plain(end)
        else:
            settled = ease.settled_up_to(end) if ease and alone else 0
            kinds = space.nests(end, self.budget, self.roomy, alone=alone, settled=settled)
        by_run = defaultdict[StageRun, list[tuple[int, Nests]]](list)
        for rank, nests in enumerate(kinds):
            by_run[nests.run].append((rank, nests))
        for run, ranked in by_run.items():
            self._try_run(end, run, ranked)

    def _try_run(self, end: int, run: StageRun, ranked: Sequence[tuple[int, Nests]]) -> None:
        """Enter each kind of nest for some stages at its floor, for each way to cross them."""
        keeps = self._ease.keeps(run, end) if self._ease else self.space.tensors.keeps(run.outputs)
        ways = self._crossings.of(end, run, self._cuts[end + 1 - len(run.stages)], keeps)
        computing, least, add = run.pattern.floor.computing, self._appraiser.least, self._routes.add
        for k, (start, after, held, way) in enumerate(ways):
            if (sram := held - way.saving) > self.budget:
                continue
            place, fits = self._cuts[-1][after], held <= self.budget
            floor = least(sram, computing, way.moves)
            for rank, nests in ranked:
                overwrites, longer = nests.overwrites, nests.longer
                if way.overwritable if overwrites else (fits or overwrites is None):
                    price = least(sram, computing + longer, way.moves) if longer else floor
                    add(start, place, price, (nests, way, held, None), (rank, 0, k))

    def _try_reload(self, end: int, result: Value) -> None:
        """Try loading a result that went to DRAM for want of room, now that its nest has ended."""
        reached, target, nbytes = self._cuts[end + 1], self.space.target, result.type.nbytes
        cycles = cost.serial_cycles(target, cost.outer_copy(target, 1, nbytes, nbytes), 0)
        price, loaded = score(self.objective, 0, nbytes, cycles), frozenset([result])
        option = Option(Variant(), 0, 0, nbytes, cycles)
        for before, start in list(reached.items()):
            after = before | loaded
            if after != before and (held := self.space.tensors.bytes_of(after)) <= self.budget:
                step = None, Crossing(loaded), held, option
                self._routes.add(start, reached[after], price, step, (_LAST, 0, 0))

    def _refine(self, step: _Step) -> list[tuple[float, _Step]] | None:
        what, way, held, option = step
        if option or what is None:
            return None
        question = way.resident, way.overwritable, self.budget - held
        if isinstance(what, Nests):
            looks = [(x, self._appraiser.glance(x, question, way.moves)) for x in what.bids()]
        elif isinstance(what, Bid):
            looks = [(what, self._appraiser.cheapest(what, question))]
        else:
            looks = [(what, self._appraise_op(what, way.tensors, self.budget - held))]
        base = held if self.objective == "sram" else 0
        return [(base + found[0], (x, way, held, found[1])) for x, found in looks if found]

    def _appraise_op(self, op: Op, resident: Residents, room: int) -> Cheapest:
        """The host's time is the same in every schedule."""
        if control := sequenced(op):
            return self._appraise_control(control, resident, room)
        scratch = scratch_bytes(op, self.space.target)
        price = score(self.objective, scratch, 0, 0)
        return (price, Option(Variant(), 0, scratch, 0)) if scratch <= room else None
