"""Cuts the stages into nests, and picks the tensors that stay in SRAM between them.

This is an exact dynamic programme over a family of schedules that does not depend on the SRAM's
size. So more SRAM never gives a worse schedule, and the least size that it names does fit.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from ...dialects.graph import Array, Op, Value, layer_name
from ...errors import DoesNotFit
from ...targets.machine import Target
from ..network import Network
from ..stage import Stage
from .chain import Chain
from .nest import NEVER, Nest, Options, Residence
from .tiled import Tiled, tilings

OBJECTIVES = ("cycles", "traffic", "sram")
MOST_RESIDENT = 3
"""How many tensors that are live together may each stay on the chip, or not."""
MOST_TOGETHER = 12
"""Up to this many may also stay if they all do."""
LONGEST_STAY = 64
"""For how many stages a tensor may stay on the chip, where it has somewhere else to go."""
LONGEST_CHAIN = {"cycles": 4, "traffic": 20, "sram": 20}
"""In kernels."""
SMALL_KERNEL = 32 * 1024
"""A kernel that can run whole in this much SRAM never sends an intermediate to DRAM."""
_TIE = 1e-10
"""What a cycle weighs against a byte of traffic: only enough to break ties."""
_NOWHERE = Residence(frozenset(), frozenset())
_FREE = Options(*np.zeros((3, 1), np.int64))


class Choice(NamedTuple):
    """The best way found to reach a cut with some tensors on the chip."""

    cost: float
    sram: int
    residence: Residence
    previous: Choice | None = None
    step: Nest | Op | None = None
    option: int = 0
    traffic: int = 0


def schedule(
    network: Network, target: Target, objective: str, *, across: bool = True
) -> list[Choice]:
    """Choose a nest or a host op for every step. Without `across`, each kernel stands alone."""
    family = _Family(network, target, objective, across)
    if objective != "sram" and (found := _Search(family, objective, target.sram).run()):
        return found
    worst = max(_Search(family, "sram", NEVER // 2).run(), key=lambda choice: choice.sram)
    if worst.sram <= target.sram:
        return _Search(family, "cycles", worst.sram).run()
    if worst.step is None:
        what = "the inputs"
    else:
        name = (
            layer_name(worst.step)
            if isinstance(worst.step, Op)
            else worst.step.stages[-1].kernel.layer
        )
        what = f"layer '{name}'"
    raise DoesNotFit(
        f"{what} cannot fit in {target.sram} bytes of SRAM; the least that would do is {worst.sram}"
    )


class _Family:
    """The schedules to choose from: which nests there are, and which tensors may stay."""

    def __init__(self, network: Network, target: Target, objective: str, across: bool) -> None:
        self.network, self.target, self.steps = network, target, network.steps
        self.spills = target.dram_writable
        self.longest = LONGEST_CHAIN[objective if self.spills else "sram"] if across else 1
        self.reads = [network.reads(step) for step in (*self.steps, None)]
        self.last_read = {x: k for k, values in enumerate(self.reads) for x in values}
        self.nbytes = {x: network.layout.nbytes(x) for x in self.last_read}
        self.stages = {k: step for k, step in enumerate(self.steps) if isinstance(step, Stage)}
        self.on_npu = {x for k in self.stages for x in self.reads[k]}
        self.first_of: dict[int, int] = {}
        """For the last stage of each kernel, its first."""
        self.whole: dict[int, list[Tiled]] = {}
        """For the last stage of each kernel of several, its tilings."""
        self.must_stay: set[Value] = set()
        inner: set[Value] = set()
        for _, group in groupby(self.stages, lambda k: self.stages[k].kernel):
            first, *rest = group
            end = max(rest, default=first)
            self.first_of[end] = first
            if rest:
                stages, outputs = [self.stages[k] for k in (first, *rest)], self.outputs(first, end)
                own = {stage.result for stage in stages}.difference(outputs)
                self.whole[end] = list(tilings(target, stages, outputs))
                inner |= own
                if any(n.options(_NOWHERE).sram.min() <= SMALL_KERNEL for n in self.whole[end]):
                    self.must_stay |= own
        exposed = {x for k, values in enumerate(self.reads) if k not in self.stages for x in values}
        self.private = {k: s.result for k, s in self.stages.items() if s.result not in exposed}
        """The results that the host never reads."""
        self.may_stay = self._eligible() if across else inner
        self.crowds = self._crowds() if across else {}

    def _eligible(self) -> set[Value]:
        """The tensors that may stay on the chip: the shortest-lived first."""
        results, crowd, eligible = self.private, [0] * len(self.reads), set[Value]()
        for born in sorted(results, key=lambda k: self.last_read[results[k]] - k):
            dead = self.last_read[results[born]]
            if dead - born <= LONGEST_STAY and max(crowd[born:dead]) < MOST_RESIDENT:
                crowd[born:dead] = [count + 1 for count in crowd[born:dead]]
                eligible.add(results[born])
        return eligible

    def _crowds(self) -> dict[int, frozenset[Value]]:
        """For each step, the private tensors that are live after it, unless they are too many."""
        crowds, live = dict[int, frozenset[Value]](), set[Value]()
        for k, values in enumerate(self.reads):
            live.difference_update(x for x in values if self.last_read[x] == k)
            live.update([self.private[k]] if k in self.private else ())
            if len(live) <= MOST_TOGETHER:
                crowds[k] = frozenset(live)
        return crowds

    def outputs(self, first: int, end: int) -> list[Value]:
        results = (self.stages[k].result for k in range(first, end + 1))
        return [result for result in results if self.last_read[result] > end]

    def placed(self, values: Iterable[object]) -> frozenset[Value]:
        """Which of the host's values it must put in SRAM."""
        return frozenset() if self.spills else frozenset(self.on_npu.intersection(values))

    def keeps(self, first: int, end: int) -> list[frozenset[Value]]:
        """Each set of some steps' results that may stay on the chip."""
        if isinstance(step := self.steps[end], Op):
            return [self.placed(step.results)]
        outputs = self.outputs(first, end)
        if not self.spills:
            return [frozenset(outputs)]
        free, forced = (
            [x for x in outputs if x in self.may_stay],
            self.must_stay.intersection(outputs),
        )
        subsets = (frozenset(c) for n in range(len(free) + 1) for c in combinations(free, n))
        return [subset for subset in subsets if forced <= subset]

    def chains(self, end: int, budget: int) -> Iterator[tuple[int, Chain]]:
        """The chains of whole kernels that end with this stage, and where each starts."""
        chain = Chain.ending_at(self.target, self.stages[end]) if end in self.first_of else None
        first, kernels = end, 0
        while chain is not None and np.min(chain.rings + chain.shared.nbytes) <= budget:
            if first - 1 not in self.stages or first - 1 in self.first_of:
                yield first, chain
                kernels += 1
            first -= 1
            if first not in self.stages or kernels == self.longest:
                return
            stage = self.stages[first]
            chain = chain.before(stage, self.last_read[stage.result] > end)


class _Search:
    """Finds the best schedule within a budget."""

    def __init__(self, family: _Family, objective: str, budget: int) -> None:
        self.family, self.objective, self.budget = family, objective, budget
        placed = family.placed(family.network.graph.args)
        size = self._nbytes(placed)
        start = Choice(size * (objective == "sram"), size, Residence(placed, frozenset()))
        self.best = [{placed: start} if size <= budget else {}]
        """For each cut, the best choice for each set of tensors on the chip."""

    def _nbytes(self, values: Iterable[Value]) -> int:
        return sum(map(self.family.nbytes.__getitem__, values))

    def run(self) -> list[Choice]:
        """The choices in order; none if nothing fits."""
        for end in range(len(self.family.steps)):
            self.best.append({})
            for first, step in self._steps(end):
                self._relax(first, end, step)
        choices: list[Choice] = []
        choice = min(self.best[-1].values(), key=lambda choice: choice.cost, default=None)
        while choice is not None:
            choices.append(choice)
            choice = choice.previous
        return choices[::-1]

    def _steps(self, end: int) -> Iterator[tuple[int, Nest | Op]]:
        """Every way to end with this step, and where it starts."""
        family, step = self.family, self.family.steps[end]
        if isinstance(step, Op):
            yield end, step
            return
        yield from ((family.first_of[end], nest) for nest in family.whole.get(end, ()))
        if self.best[end] and family.keeps(end, end):
            yield from ((end, nest) for nest in tilings(family.target, [step], [step.result]))
        yield from family.chains(end, self.budget)

    def _relax(self, first: int, end: int, step: Nest | Op) -> None:
        """Try a step after every way of reaching its start, keeping each set of its outputs."""
        family, reached = self.family, self.best[end + 1]
        inputs = {x for values in family.reads[first : end + 1] for x in values}
        keeps, crowd = family.keeps(first, end), family.crowds.get(end)
        results = (family.private.get(k) for k in range(first, end + 1))
        fresh = (crowd or frozenset()).intersection(results)
        priced: dict[frozenset[Value], tuple[Options, Array]] = {}
        for resident, previous in self.best[first].items():
            staying = frozenset(x for x in resident if family.last_read[x] > end)
            # With every older tensor on the chip, every new one may join them.
            joins = family.spills and fresh and crowd == staying | fresh and fresh not in keeps
            for kept in [*keeps, fresh] if joins else keeps:
                held, here = self._nbytes(resident | kept), (resident & inputs) | kept
                # At best, one result takes the place of an input.
                if held - max(map(family.nbytes.__getitem__, kept), default=0) > self.budget:
                    continue
                residence = Residence(here, resident - staying)
                if here not in priced:
                    options = _FREE if isinstance(step, Op) else step.options(residence)
                    priced[here] = options, self._scores(options)
                options, scores = priced[here]
                option = int(np.where(options.sram <= self.budget - held, scores, np.inf).argmin())
                sram = held + int(options.sram[option])
                if self.objective == "sram":
                    cost = max(previous.cost, sram)
                else:
                    cost = previous.cost + float(scores[option])
                known = reached.get(staying | kept)
                if sram <= self.budget and (known is None or cost < known.cost):
                    traffic = int(options.traffic[option])
                    choice = Choice(cost, sram, residence, previous, step, option, traffic)
                    reached[staying | kept] = choice

    def _scores(self, options: Options) -> Array:
        if self.objective == "traffic":
            return options.traffic + options.cycles * _TIE
        return options.sram if self.objective == "sram" else options.cycles
