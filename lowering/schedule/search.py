"""Cuts the stages into nests, and picks the tensors that stay in SRAM between them.

This is an exact dynamic programme over a family of schedules that does not depend on the SRAM's
size. So more SRAM never gives a worse schedule, and the least size that it names does fit.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...dialects.graph import Op, Value, layer_name
from ...errors import DoesNotFit
from ...targets.machine import Target
from ..network import Network, Stage
from .chain import Chain
from .nest import NEVER, Nest, Options, Residence
from .tiled import Tiled, tilings

OBJECTIVES = ("cycles", "traffic", "sram")
MOST_RESIDENT = 3
"""How many tensors that are live together may be considered for staying on the chip."""
LONGEST_STAY = 64
"""For how many stages a tensor may stay on the chip, where it has somewhere else to go."""
LONGEST_CHAIN = {"cycles": 4, "traffic": 20, "sram": 20}
"""In kernels."""
_TIE = 1e-10
"""What a cycle weighs against a byte of traffic: only enough to break ties."""


class Choice(NamedTuple):
    """The best way found to reach a cut with some tensors on the chip."""

    cost: tuple[int, float]
    """How many fused intermediates reach DRAM, then the objective."""
    previous: Choice | None = None
    step: Nest | Op | None = None
    residence: Residence = Residence(frozenset(), frozenset())
    option: int = 0
    sram: int = 0
    traffic: int = 0


def schedule(
    network: Network, target: Target, objective: str, *, across: bool = True
) -> list[Choice]:
    """Choose a nest or a host op for every step. Without `across`, each kernel stands alone."""
    search = _Search(network, target, objective, across)
    if objective != "sram" and (found := search.run(objective, target.sram)):
        return found
    worst = max(search.run("sram", NEVER // 2), key=lambda choice: choice.sram)
    if worst.sram <= target.sram:
        return search.run("cycles", worst.sram)
    step = worst.step
    what = f"layer '{step.stages[-1].layer}'" if isinstance(step, Tiled | Chain) else "the inputs"
    what = f"layer '{layer_name(step)}'" if isinstance(step, Op) else what
    raise DoesNotFit(
        f"{what} cannot fit in {target.sram} bytes of SRAM; the least that would do is {worst.sram}"
    )


class _Search:
    def __init__(self, network: Network, target: Target, objective: str, across: bool) -> None:
        self.network, self.target, self.steps = network, target, network.steps
        self.spills = target.dram_writable
        self.longest = LONGEST_CHAIN[objective if self.spills else "sram"] if across else 0
        self.reads = [network.reads(step) for step in (*self.steps, None)]
        self.last_read = {x: k for k, values in enumerate(self.reads) for x in values}
        stages = {k: step for k, step in enumerate(self.steps) if isinstance(step, Stage)}
        self.on_npu = {x for k in stages for x in self.reads[k]}
        self.inner = {
            stage.result
            for stage in stages.values()
            if (reader := stages.get(self.last_read[stage.result]))
            and reader.kernel == stage.kernel
        }
        self.may_stay = self._eligible(stages) if across else self.inner
        self.nbytes = {x: network.nbytes(x) for x in self.last_read}

    def _eligible(self, stages: dict[int, Stage]) -> set[Value]:
        """The tensors that may stay on the chip: the shortest-lived first."""
        exposed = {x for k, values in enumerate(self.reads) if k not in stages for x in values}
        lives = [
            (k, self.last_read[s.result]) for k, s in stages.items() if s.result not in exposed
        ]
        crowd, eligible = [0] * len(self.reads), set[Value]()
        for born, dead in sorted(lives, key=lambda life: life[1] - life[0]):
            if dead - born <= LONGEST_STAY and max(crowd[born:dead]) < MOST_RESIDENT:
                crowd[born:dead] = [count + 1 for count in crowd[born:dead]]
                eligible.add(stages[born].result)
        return eligible

    def run(self, objective: str, budget: int) -> list[Choice]:
        """The best schedule within the budget; empty if there is none."""
        self.objective, self.budget = objective, budget
        placed = self._placed(self.network.graph.args)
        size = sum(map(self.nbytes.__getitem__, placed))
        start = Choice(
            (0, size * (objective == "sram")), residence=Residence(placed, frozenset()), sram=size
        )
        self.best: list[dict[frozenset[Value], Choice]] = [
            {placed: start} if size <= budget else {}
        ]
        for end, step in enumerate(self.steps):
            self.best.append({})
            if isinstance(step, Stage):
                for first, nest in self._nests(end):
                    self._relax(first, end, nest)
            else:
                self._relax(end, end, step)
        choices: list[Choice] = []
        choice = min(self.best[-1].values(), key=lambda choice: choice.cost, default=None)
        while choice is not None:
            choices.append(choice)
            choice = choice.previous
        return choices[::-1]

    def _placed(self, values: Sequence[object]) -> frozenset[Value]:
        """Which of the host's values it must put in SRAM."""
        return frozenset() if self.spills else frozenset(self.on_npu.intersection(values))

    def _kernel(self, position: int) -> int | None:
        step = self.steps[position] if 0 <= position < len(self.steps) else None
        return step.kernel if isinstance(step, Stage) else None

    def _outputs(self, first: int, end: int) -> list[Value]:
        stages = (step for step in self.steps[first : end + 1] if isinstance(step, Stage))
        return [stage.result for stage in stages if self.last_read[stage.result] > end]

    def _nests(self, end: int) -> Iterator[tuple[int, Nest]]:
        """Every nest that ends with this stage, and where it starts."""
        stages: list[Stage] = self.steps  # pyright: ignore[reportAssignmentType]
        last, kernel = stages[end], self._kernel(end)
        ends_kernel, first = self._kernel(end + 1) != kernel, end
        while ends_kernel and self._kernel(first - 1) == kernel:
            first -= 1
        for start in dict.fromkeys([first, end]):
            for nest in tilings(self.target, stages[start : end + 1], self._outputs(start, end)):
                yield start, nest
        chain = Chain.ending_at(self.target, last) if ends_kernel else None
        first, kernels = end, 0
        while chain is not None:
            if self._kernel(first - 1) != self._kernel(first):
                yield first, chain
                kernels += 1
            first -= 1
            if self._kernel(first) is None or (kernels and kernels >= self.longest):
                break
            if np.min(chain.rings + chain.shared.nbytes) > self.budget:
                break
            chain = chain.before(stages[first], self.last_read[stages[first].result] > end)

    def _relax(self, first: int, end: int, step: Nest | Op) -> None:
        """Try a step after every way of reaching its start, keeping each set of its outputs."""
        inputs = {x for values in self.reads[first : end + 1] for x in values}
        outputs = self._outputs(first, end)
        if isinstance(step, Op):
            keeps = [self._placed(step.results)]
        elif self.spills:
            free = [x for x in outputs if x in self.may_stay]
            keeps = [frozenset(c) for n in range(len(free) + 1) for c in combinations(free, n)]
        else:
            keeps = [frozenset(outputs)]
        priced: dict[frozenset[Value], tuple[Options, np.ndarray]] = {}
        for resident, previous in self.best[first].items():
            staying = frozenset(x for x in resident if self.last_read[x] > end)
            for kept in keeps:
                held = sum(map(self.nbytes.__getitem__, resident | kept))
                if held - max(map(self.nbytes.__getitem__, kept), default=0) > self.budget:
                    continue
                here = (resident & inputs) | kept
                residence = Residence(here, resident - staying)
                if here not in priced:
                    options = _FREE if isinstance(step, Op) else step.options(residence)
                    priced[here] = options, self._scores(options)
                options, scores = priced[here]
                option = int(np.where(options.sram <= self.budget - held, scores, np.inf).argmin())
                sram = held + int(options.sram[option])
                if sram > self.budget:
                    continue
                leaks, total = previous.cost
                if self.objective == "sram":
                    cost = 0, max(total, sram)
                else:
                    leaks += sum(x in self.inner and x not in kept for x in outputs)
                    cost = leaks, total + float(scores[option])
                known = self.best[end + 1].get(staying | kept)
                if known is None or cost < known.cost:
                    traffic = int(options.traffic[option])
                    choice = Choice(cost, previous, step, residence, option, sram, traffic)
                    self.best[end + 1][staying | kept] = choice

    def _scores(self, options: Options) -> np.ndarray:
        if self.objective == "traffic":
            return options.traffic + options.cycles * _TIE
        return options.sram if self.objective == "sram" else options.cycles


_FREE = Options(*np.zeros((3, 1), np.int64))
