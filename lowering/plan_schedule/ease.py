"""Finds where the search for the fewest cycles has little to choose, as in most of a small model.

No nest takes less than its stages' computing, each held up by its weights. A stage is *settled* if
plain tiles come that near, beside every live tensor. Among such stages no chain or spill can pay.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from ...targets.cost import bus_cycles
from .bids import Appraiser
from .prices import NEVER
from .repeats import StageRun
from .residency import Residents
from .space import ScheduleSpace

NEAR = 1.002


class Ease:
    def __init__(self, space: ScheduleSpace, budget: int) -> None:
        self._space, self._budget = space, budget
        self._appraiser = Appraiser(space.target, "cycles")
        self.is_settled = cache(self._comes_near)

    def _comes_near(self, step: int) -> bool:
        space = self._space
        room = self._budget - space.tensors.pressure[step]
        if room < 0 or not space.tensors.may_stay_whole(step):
            return False
        kinds = space.plain(step)
        run = kinds[0].run
        resident = frozenset(map(run.numbers.__getitem__, (*run.inputs, *run.outputs)))
        for bid in (bid for nests in kinds for bid in nests.bids()):
            if found := self._appraiser.cheapest(bid, (resident, frozenset(), room)):
                computing = bid.offer.floor(bid.findings.residence(resident, frozenset()), NEVER, 0)
                waiting = bus_cycles(space.target, sum(run.pattern.floor.weights.values()))
                return found[0] <= NEAR * max(computing, waiting)
        return False

    def settled_up_to(self, end: int) -> int:
        """How many stages in a row are settled, back from one to its `reach`."""
        steps = range(end, max(self._space.reach(end), 0) - 1, -1)
        return len(list(takewhile(self.is_settled, steps)))

    def needs_only_plain(self, end: int) -> bool:
        """Whether no other nest that ends with a stage can pay.

        A chain could hide the copies of the stages before, or pass over them all to end where
        fewer bytes are live.
        """
        if not self.is_settled(end) or (first := self._space.reach(end)) < 0:
            return False
        *earlier, after = self._space.tensors.live[first + 1 : end + 2]
        return after >= min(earlier) and self._stays_settled(first, end)

    def keeps(self, run: StageRun, end: int) -> Sequence[Residents]:
        """Each set of some stages' results that is worth keeping on the chip."""
        keeps, first = self._space.tensors.keeps(run.outputs), end + 1 - len(run.stages)
        return keeps[-1:] if len(keeps) > 1 and self._stays_settled(first, end) else keeps

    def _stays_settled(self, first: int, end: int) -> bool:
        """Whether some stages are settled, and all up to the last reader of what they may spill."""
        space = self._space
        if not all(map(self.is_settled, range(end, first - 1, -1))):
            return False
        last = space.tensors.last_reader(first, end) if space.spills else end
        return all(map(self.is_settled, range(end + 1, last + 1)))
