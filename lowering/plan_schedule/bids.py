"""An offer as the search sees it: for some stages, with what is known of its prices so far."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...dialects.graph import Array, Value
from ...targets.machine import Target
from ..nests.common import Residence
from ..reading.stage import Stage
from .floors import Moves, Numbers
from .prices import Offer, Option, Prices, moving_cycles, score

CAUTIOUS = "cautious"
"""An objective: cycles, as if each nest that overwrites its input first had to move it."""
_TABLES = 32
"""Tables of prices are large, so only the latest are kept."""

Cheapest = tuple[float, Option] | None
Glance = tuple[float, Option | None]
"""A score that no option beats, infinite if none fits, and perhaps the option that has it."""
Question = tuple[Numbers, Numbers, int]
"""The resident tensors, those that may be overwritten, and the SRAM that is left."""


class Findings:
    """What the search has learnt of one offer. It knows the tensors by their numbers."""

    def __init__(self, offer: Offer, tensors: Sequence[Value]) -> None:
        self.offer, self.tensors = offer, tensors
        self.answers: dict[Hashable, list[tuple[int, Cheapest]]] = {}
        """For each residence and objective, the best option in some amounts of SRAM."""
        self.floors: dict[str, dict[Numbers, float]] = {}
        """For each objective and set of resident tensors, the least score in any amount of SRAM."""
        self.guesses: dict[Question, float] = {}
        """The offer's own floors."""

    def residence(self, resident: Numbers, dying: Numbers) -> Residence:
        tensor = self.tensors.__getitem__
        return Residence(frozenset(map(tensor, resident)), frozenset(map(tensor, dying)))


class Bid(NamedTuple):
    """An offer for some `stages`, which may have been made for others of the same pattern."""

    findings: Findings
    stages: Sequence[Stage]
    numbers: dict[Value, int]

    @property
    def offer(self) -> Offer:
        return self.findings.offer

    def own(self, value: Value) -> Value:
        """The stages' tensor that one of the offer's stands for."""
        return list(self.numbers)[self.findings.tensors.index(value)]


class Appraiser:
    """Finds the best options of bids for one objective, and floors under their scores."""

    def __init__(self, target: Target, objective: str) -> None:
        self._target, self._objective = target, objective
        self._bounds = (objective, "cycles") if objective == CAUTIOUS else (objective,)
        """The objectives whose scores are no higher than this one's."""
        self._table = lru_cache(_TABLES)(self._priced)

    def least(self, sram: float, computing: float, moves: Moves) -> float:
        """The score of a nest that computes for so long, and moves no more than it must."""
        cycles = max(computing, moves.cycles) + moves.waiting
        return score(self._objective, sram, moves.traffic, cycles)

    def glance(self, bid: Bid, question: Question, moves: Moves) -> Glance:
        """The best option if that is known, or else a floor. It is far quicker than pricing."""
        findings, (resident, dying, room) = bid.findings, question
        if not (glance := self._recalled(findings, question)):
            if (cycles := findings.guesses.get(question)) is None:
                residence = findings.residence(resident, dying)
                cycles = findings.offer.floor(residence, room, moves.activations)
                findings.guesses[question] = cycles
            glance = self.least(-math.inf, cycles, moves) if cycles < math.inf else cycles, None
        floor, option = glance
        # Taking a tensor off the chip never saves time or traffic.
        for objective in self._bounds if findings.floors and not option else ():
            for more, least in findings.floors.get(objective, {}).items():
                if least > floor and resident <= more:
                    floor = least
        return floor, option

    def cheapest(self, bid: Bid, question: Question) -> Cheapest:
        """The best option that fits."""
        findings, (resident, dying, room) = bid.findings, question
        least, option = self._recalled(findings, question) or (0, None)
        if option or least == math.inf:
            return option and (least, option)
        prices, scores = self._table(findings, resident, dying)
        answer = prices.cheapest(scores, room)
        findings.answers.setdefault((resident, dying, self._objective), []).append((room, answer))
        return answer

    def _recalled(self, findings: Findings, question: Question) -> Glance | None:
        """What the answers for more room say."""
        (resident, dying, room), floor = question, None
        for objective in self._bounds if findings.answers else ():
            for more, answer in findings.answers.get((resident, dying, objective), ()):
                if room > more:
                    continue
                if answer is None:
                    return math.inf, None
                if self._stands(answer[1], objective, room):
                    return answer
                floor = answer[0] if floor is None else max(floor, answer[0])
        return None if floor is None else (floor, None)

    def _stands(self, option: Option, objective: str, room: int) -> bool:
        """Whether the best option for `objective` in more room is the best here too."""
        is_feared = objective != self._objective and option.variant.overwrites is not None
        return option.sram <= room and not is_feared

    def _priced(
        self, findings: Findings, resident: Numbers, dying: Numbers
    ) -> tuple[Prices, Array]:
        prices = findings.offer.prices(findings.residence(resident, dying))
        scores = prices.scores(self._objective)
        if self._objective == CAUTIOUS:
            scores = scores + [[moving_cycles(self._target, x)] for x in prices.variants]
        if self._objective != "sram":
            findings.floors.setdefault(self._objective, {})[resident] = scores.min().item()
        return prices, scores
