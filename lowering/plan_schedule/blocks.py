"""Schedules a block as a whole: a function's, or one of a branch or a loop.

It chooses what the block holds on the chip throughout, and has the search fit the steps into the
rest. To the search around it, a branch or a loop is one step.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import cache, partial

from ...dialects import graph as g
from ...dialects.graph import Op
from ...dialects.locations import layer_name, short_name
from ...dialects.loop import aligned
from ...errors import DoesNotFit
from ...targets import cost
from ...targets.machine import Target
from ..reading.boundary import operand_positions, sequenced
from ..reading.network import Network
from .bids import Cheapest
from .crossings import Crossings
from .holdings import Holding, Holdings
from .moves import fastest
from .prices import NEVER, Option, Variant
from .residency import Residents
from .search import Schedule, Search
from .space import ScheduleSpace


def best_schedule(network: Network, target: Target, objective: str, across: bool) -> Schedule:
    """Choose a nest, a host op, a branch or a loop for every step."""
    search = _BlockSearch(network, target, objective, across)
    best = partial(search.best, given=frozenset())
    if objective != "sram" and (found := best(objective, target.sram)):
        return fastest(search.space, found, best) if objective == "cycles" else found
    least = best("sram", NEVER // 2)
    assert least is not None
    if target.dram_writable:  # frugal nests are tried only under a budget that binds
        least = best("sram", least.sram - 1) or least
    if least.sram <= target.sram:
        return best("cycles", least.sram) or least
    layer = _fullest_layer(least)
    subject = f"layer '{short_name(layer)}'" if layer else "the inputs"
    raise DoesNotFit(
        f"{subject} cannot fit in {target.sram} bytes of SRAM; "
        f"the least that would do is {least.sram}",
        least.sram,
        layer,
    )


def _fullest_layer(schedule: Schedule) -> str:
    worst = max(schedule.choices, key=lambda choice: choice.sram)
    if (step := worst.step) is None:
        return ""
    if not isinstance(step, Op):
        return step.stages[-1].kernel.layer
    inner = max(worst.inner, key=lambda block: block.sram, default=None)
    return (inner and _fullest_layer(inner)) or layer_name(step)


class _BlockSearch:
    def __init__(self, network: Network, target: Target, objective: str, across: bool) -> None:
        self.network, self.target = network, target
        self.space = ScheduleSpace(network, target, objective, across)
        self._holdings = Holdings(network, target)
        self._crossings = cache(partial(Crossings, self.space))
        self._inner = {
            op: [_BlockSearch(Network(block), target, objective, across) for block in op.blocks]
            for step in network.steps
            if (op := sequenced(step))
        }
        self._found = defaultdict[Hashable, dict[int, Schedule | None]](dict)
        """For each objective and set of given tensors, the schedule within each budget."""

    def best(self, objective: str, budget: int, given: Residents) -> Schedule | None:
        """`given` is what the enclosing block has on the chip, and has counted."""
        found = self._found[objective, given]
        for earlier, schedule in found.items():
            if schedule and 2 * schedule.sram <= min(budget, earlier):
                return schedule  # neither budget binds
        if budget not in found:
            found[budget] = self._best(objective, budget, given)
        return found[budget]

    def _best(self, objective: str, budget: int, given: Residents) -> Schedule | None:
        """Hold less and less, for as long as that leaves the steps room that they need."""
        holdings, best = self._holdings, None
        for held in [holdings.least(given)] if objective == "sram" else holdings.most_first(given):
            if held.nbytes <= budget and (schedule := self._holding(held, objective, budget)):
                if best is not None and best.cost <= schedule.cost:
                    break
                best = schedule
                if 2 * (schedule.sram - held.nbytes) <= budget - held.nbytes:
                    break
        return best

    def _holding(self, held: Holding, objective: str, budget: int) -> Schedule | None:
        inner: list[tuple[Schedule, ...]] = []
        appraise = partial(self._control, objective, inner)
        crossings = self._crossings(held.tensors)
        search = Search(self.space, objective, budget - held.nbytes, crossings, appraise)
        if not (choices := search.run()):
            return None
        choices = [
            x._replace(inner=inner[x.option.candidate]) if sequenced(x.step) else x for x in choices
        ]
        moving = held.moved if objective == "traffic" else cost.bus_cycles(self.target, held.moved)
        total = self._holdings.turns * choices[-1].cost + float(moving)
        sram = held.nbytes + max(choice.sram for choice in choices)
        return Schedule(self.network.graph, choices, held, total, sram)

    def _control(
        self,
        objective: str,
        found: list[tuple[Schedule, ...]],
        op: g.Control,
        resident: Residents,
        room: int,
    ) -> Cheapest:
        """Price a branch by its dearest block. The option's candidate is its place in `found`."""
        # Where all is in SRAM, a carried value was counted both as an operand and as a result.
        carried = self._inner[op][0].network.boundary.updated.values()
        shared = sum(aligned(x.type.nbytes) for x in carried) * self.target.host_shares_sram
        schedules: list[Schedule] = []
        for inner in self._inner[op]:
            given = self._given(op, inner.network, resident)
            if (schedule := inner.best(objective, room + shared, given)) is None:
                return None
            schedules.append(schedule)
        found.append(tuple(schedules))
        sram = max(schedule.sram for schedule in schedules) - shared
        dearest = max(schedule.cost for schedule in schedules)
        return sram if objective == "sram" else dearest, Option(Variant(), len(found) - 1, sram, 0)

    def _given(self, op: g.Control, inner: Network, resident: Residents) -> Residents:
        boundary, places = inner.boundary, operand_positions(op, inner.graph)
        operands = {
            x: self.network.layout.operand(op.inputs[places[x]]) for x in boundary.arguments
        }
        given = {x for x, operand in operands.items() if resident.issuperset(operand.sources)}
        given.update([new for old, new in boundary.updates.items() if old in given])
        return frozenset(given.union(boundary.results if self.target.host_shares_sram else ()))
