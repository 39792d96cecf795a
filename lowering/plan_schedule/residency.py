"""The stored tensors of a block: their sizes, their lives, and which may stay on the chip."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import accumulate, combinations

from ...dialects.graph import Op, Value
from ...targets.machine import Target
from ..nests.lives import TensorLives
from ..reading.network import Network, runs_on_host

MOST_RESIDENT = 3
"""How many tensors that are live together may each stay on the chip, or not."""
MOST_TOGETHER = 12
"""Up to this many may also stay if they all do."""
LONGEST_STAY = 64
"""For how many stages a tensor may stay on the chip, where it has somewhere else to go."""

Residents = frozenset[Value]


class Residency(TensorLives):
    """The kernels add to `must_stay`, and without `across` say which tensors `may_stay`."""

    def __init__(self, network: Network, target: Target, across: bool) -> None:
        super().__init__(network, target)
        self.spills, self.handed_over = target.dram_writable, set(network.boundary.results)
        self.arguments = self.in_sram(network.boundary.host_arguments)
        """The function's inputs that start on the chip."""
        self.nbytes = {x: network.layout.nbytes(x) for x in self.last_read}
        self._births = {stage.result: k for k, stage in self.stages.items()}
        self.live = self._live_bytes(self._births)
        """For each step, the bytes of the earlier stages' results that are live as it starts."""
        pinned = {} if self.spills else self._unspillable(network)
        self.pinned, self.pinned_bytes = frozenset(pinned), self._live_bytes(pinned)
        """With no DRAM: the tensors that are on the chip all their lives, and their live bytes."""
        hosted = (k for k, step in enumerate(network.steps) if runs_on_host(step))
        exposed = {x for k in (*hosted, -1) for x in self.reads[k]}
        self._private = {k: x for x, k in self._births.items() if x not in exposed}
        self.may_stay = self._shortest_lived() if across else set[Value]()
        self.must_stay: set[Value] = set()
        self.crowds = self._crowds() if across else {}
        """For each step, the results that outlive it and that the host never reads, if few."""
        self.keeps = cache(self._subsets)

    def bytes_of(self, values: Iterable[Value]) -> int:
        return sum(map(self.nbytes.__getitem__, values))

    @cached_property
    def pressure(self) -> list[int]:
        """For each step, the bytes of the tensors that are live during it."""
        first_use = {x: k for k in reversed(range(len(self.reads))) for x in self.reads[k]}
        return self._live_bytes({x: k - 1 for x, k in (first_use | self._births).items()})

    @cached_property
    def positions(self) -> dict[Value, int]:
        """Orders tensors the same way in every run."""
        return {x: k for k, x in enumerate(self.last_read)}

    def may_stay_whole(self, step: int) -> bool:
        """Whether a step is a stage whose inputs and result may all be on the chip."""
        if step not in self.stages or (result := self.stages[step].result) in self.handed_over:
            return False
        return not self.spills or self.may_stay.issuperset([result, *self.reads[step]])

    def last_reader(self, first: int, end: int) -> int:
        """Of those results of some stages that may stay on the chip."""
        results = [self.stages[k].result for k in range(first, end + 1)]
        return max([self.last_read[x] for x in results if x in self.may_stay], default=end)

    def _subsets(self, outputs: Sequence[Value]) -> Sequence[Residents]:
        """Each set of a nest's results that may stay on the chip, the fullest last."""
        if not self.spills:
            return [frozenset(outputs) - self.handed_over]
        free = [x for x in outputs if x in self.may_stay]
        forced = self.must_stay.intersection(outputs)
        subsets = (frozenset(c) for n in range(len(free) + 1) for c in combinations(free, n))
        return [subset for subset in subsets if forced <= subset]

    def _unspillable(self, network: Network) -> dict[Value, int]:
        births = {x: k for x, k in self._births.items() if x not in self.handed_over}
        for k, step in enumerate(network.steps):
            if isinstance(step, Op):
                births |= dict.fromkeys(self.in_sram(step.outputs), k)
        return births | dict.fromkeys(self.arguments, -1)

    def _live_bytes(self, births: Mapping[Value, int]) -> list[int]:
        """For each step, the bytes of those of some tensors that are live as it starts."""
        changes = [0] * (len(self.reads) + 1)
        for x, born in births.items():
            changes[born + 1] += self.nbytes[x]
            changes[self.last_read[x] + 1] -= self.nbytes[x]
        return list(accumulate(changes))

    def _shortest_lived(self) -> set[Value]:
        results, crowd, eligible = self._private, [0] * len(self.reads), set[Value]()
        for born in sorted(results, key=lambda k: self.last_read[results[k]] - k):
            dead = self.last_read[results[born]]
            if dead - born <= LONGEST_STAY and max(crowd[born:dead]) < MOST_RESIDENT:
                crowd[born:dead] = [count + 1 for count in crowd[born:dead]]
                eligible.add(results[born])
        return eligible

    def _crowds(self) -> dict[int, Residents]:
        crowds, live = dict[int, Residents](), set[Value]()
        for k, values in enumerate(self.reads):
            live.difference_update([x for x in values if self.last_read[x] == k])
            live.update([self._private[k]] if k in self._private else ())
            if len(live) <= MOST_TOGETHER:
                crowds[k] = frozenset(live)
        return crowds
