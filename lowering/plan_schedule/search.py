"""Cuts the stages into nests, and picks the tensors that stay in SRAM between them.

This is an exact dynamic programme over a space that does not depend on the SRAM's size. So more
SRAM never gives a worse schedule, and the least size that it names does fit.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import add
from typing import NamedTuple

from xdsl.ir import Block

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ...targets import cost
from ..nests.common import Residence
from ..reading.boundary import sequenced
from ..reading.host_memory import scratch_bytes
from .bids import CAUTIOUS, Appraiser, Bid, Cheapest, Question
from .ease import Ease
from .floors import Moves
from .holdings import Holding
from .prices import Option, Variant, score
from .repeats import StageRun
from .routes import Place, Routes
from .space import Nests, Residents, ScheduleSpace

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


class _Crossing(NamedTuple):
    """A way for the tensors to lie while some steps run."""

    start: Place[_Step]
    after: Residents
    held: int
    """The bytes of all the tensors on the chip."""
    residence: Residence


class _Step(NamedTuple):
    """What is known of a step: first its kind, then its bid, and at last its best `option`."""

    what: Nests | Bid | Op | None
    crossing: _Crossing
    question: Question = Question(frozenset(), frozenset(), 0)
    moves: Moves = Moves(0, 0, 0)
    option: Option | None = None


class Search:
    """Finds the best schedule within a budget, beside what is `held` on the chip throughout."""

    def __init__(
        self,
        space: ScheduleSpace,
        objective: str,
        budget: int,
        held: Residents,
        appraise_control: Callable[[g.Control, Residence, int], Cheapest],
    ) -> None:
        self.space, self.objective, self.budget = space, objective, budget
        self.held, self._appraise_control = held, appraise_control
        self._appraiser = Appraiser(space.target, objective)
        self._ease = Ease(space, budget) if objective in ("cycles", CAUTIOUS) else None
        self._routes = Routes(max if objective == "sram" else add, self._refine)
        size = self._nbytes(space.arguments)
        # No schedule needs less than its inputs. With DRAM, plain tiles are as small as any.
        self.roomy = size if objective == "sram" and not space.spills else budget
        self._start = Choice(size if objective == "sram" else 0, size, space.arguments)
        self._cuts: list[dict[Residents, Place[_Step]]] = [{}]
        """At each cut, a place for each set of tensors that are on the chip, though not pinned."""
        if size <= budget:
            self._cuts[0][frozenset()] = start = Place()
            start.cost = self._start.cost

    def _nbytes(self, values: Iterable[Value]) -> int:
        return sum(map(self.space.nbytes.__getitem__, values))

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
        while leg := place.best:
            what, (place, _, held, (resident, _)), _, _, option = leg.step
            assert option and not isinstance(what, Nests), "it is priced"
            reloads = None if what is not None else next(iter(resident))
            sram = held + option.sram
            choices.append(Choice(leg.cost, sram, resident, what, option, reloads=reloads))
        return choices[::-1]

    def _try_op(self, end: int, op: Op) -> None:
        reached = self._cuts[end + 1]
        for k, way in enumerate(self._crossings(end, end, self.space.keeps(end, end), self.held)):
            self._routes.add(way.start, reached[way.after], 0, _Step(op, way), (0, 0, k))

    def _try_nests(self, end: int, *, alone: bool) -> None:
        space, ease, reached = self.space, self._ease, self._cuts[end + 1]
        if ease and alone and ease.needs_only_plain(end):
            kinds = space.plain(end)
        else:
            settled = ease.settled_up_to(end) if ease and alone else 0
            kinds = space.nests(end, self.budget, self.roomy, alone=alone, settled=settled)
        ways: dict[int, list[tuple[float, _Crossing, Question, Moves]]] = {}
        for rank, nests in enumerate(kinds):
            if (first := end + 1 - len(nests.run.stages)) not in ways:
                ways[first] = list(self._floors(nests.run, first, end))
            for k, (floor, way, question, moves) in enumerate(ways[first]):
                if nests.suits(question):
                    step = _Step(nests, way, question, moves)
                    self._routes.add(way.start, reached[way.after], floor, step, (rank, 0, k))

    def _floors(
        self, run: StageRun, first: int, end: int
    ) -> Iterator[tuple[float, _Crossing, Question, Moves]]:
        """The ways for the tensors of some stages to lie, and what any nest then takes at least."""
        floor, number = run.pattern.floor, run.numbers.__getitem__
        keeps, result = (self._ease or self.space).keeps(first, end), run.stages[-1].result
        fixed = self.held.intersection(run.numbers) if self.held else self.held
        for way in self._crossings(first, end, keeps, fixed):
            resident, dying = way.residence
            # A result that has its place already cannot take that of an input.
            overwrites = dying and result in resident and result not in fixed
            least = way.held - self.space.nbytes[result] if overwrites else way.held
            if least <= self.budget:
                inputs = frozenset(map(number, dying if overwrites else ()))
                question = Question(
                    frozenset(map(number, resident)), inputs, self.budget - way.held
                )
                moves = floor.moves(question.resident)
                if self.objective != "sram":
                    least = self._appraiser.least(floor.computing, moves)
                yield least, way, question, moves

    def _try_reload(self, end: int, result: Value) -> None:
        """Try loading a result that went to DRAM for want of room, now that its nest has ended."""
        reached, target, nbytes = self._cuts[end + 1], self.space.target, result.type.nbytes
        cycles = cost.serial_cycles(target, cost.outer_copy(target, 1, nbytes, nbytes), 0)
        price, loaded = score(self.objective, 0, nbytes, cycles), frozenset([result])
        option = Option(Variant(), 0, 0, nbytes, cycles)
        for resident, start in list(reached.items()):
            after = resident | loaded
            if result not in resident and (held := self._nbytes(after)) <= self.budget:
                way = _Crossing(start, after, held, Residence(loaded, frozenset()))
                step = _Step(None, way, option=option)
                self._routes.add(start, reached[after], price, step, (_LAST, 0, 0))

    def _crossings(
        self, first: int, end: int, keeps: Sequence[Residents], fixed: Residents
    ) -> Iterator[_Crossing]:
        """Those with more on the chip come first, and so win ties."""
        space, starts = self.space, self._cuts[first]
        inputs, ending, pinned = space.inputs(first, end)
        crowd = space.crowds.get(end) if space.spills else None
        fresh = crowd and crowd.intersection(map(space.private.get, range(first, end + 1)))
        sized = [(kept, self._nbytes(kept)) for kept in reversed(keeps)]
        for resident in sorted(starts, key=len, reverse=True):
            read, staying = resident & inputs | pinned, resident - ending
            size, ways = space.pinned_bytes[first] + self._nbytes(resident), sized
            # With every older tensor on the chip, every new one may join them.
            if fresh and crowd == staying | fresh and fresh not in keeps:
                ways = [(fresh, self._nbytes(fresh)), *sized]
            for kept, nbytes in ways:
                after = staying | kept if space.spills else staying
                residence = Residence(read | kept | fixed, read & ending)
                yield _Crossing(starts[resident], after, size + nbytes, residence)

    def _refine(self, step: _Step) -> list[tuple[float, _Step]] | None:
        what, way, question, moves, option = step
        if option or what is None:
            return None
        if isinstance(what, Nests):
            floor = self._appraiser.floor
            return [(floor(x, question, moves), _Step(x, way, question)) for x in what.bids()]
        if isinstance(what, Bid):
            found = self._appraiser.cheapest(what, question)
        else:
            found = self._appraise_op(what, way.residence, self.budget - way.held)
        if found is None:
            return []
        price = way.held + found[1].sram if self.objective == "sram" else found[0]
        return [(price, _Step(what, way, option=found[1]))]

    def _appraise_op(self, op: Op, residence: Residence, room: int) -> Cheapest:
        """The host's time is the same in every schedule."""
        if control := sequenced(op):
            return self._appraise_control(control, residence, room)
        scratch = scratch_bytes(op, self.space.target)
        return (0, Option(Variant(), 0, scratch, 0)) if scratch <= room else None
