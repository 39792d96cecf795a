"""What a schedule loses to moves within the SRAM, which no single nest's price can foresee."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice

from ...dialects.graph import Value
from ...targets import cost
from ..addresses.placement import Demand, Lasting, Overwrite, place
from .bids import CAUTIOUS, Bid
from .prices import moving_cycles
from .search import Schedule
from .space import ScheduleSpace

_NEGLIGIBLE = 0.003
"""The share of the cycles that is not worth another search."""
_MOST_TRIES = 40

Searcher = Callable[[str, int], Schedule | None]
"""Finds the best schedule for an objective and a budget."""


def fastest(space: ScheduleSpace, first: Schedule, search: Searcher) -> Schedule:
    """The best schedule with its moves counted, given the best without.

    What a smaller SRAM would get may need fewer, so every such schedule is tried in turn. Cycles
    only rise as the budget falls, so the tries end once they have risen by what the moves cost.
    """
    best, least = first, math.inf
    for schedule, floor in islice(_ever_smaller(space, first, search), _MOST_TRIES):
        if schedule.cost < least and (total := schedule.cost + _moving(space, schedule)) < least:
            best, least = schedule, total
        if least <= floor * (1 + _NEGLIGIBLE):
            break
    return best


def _ever_smaller(
    space: ScheduleSpace, bold: Schedule | None, search: Searcher
) -> Iterator[tuple[Schedule, float]]:
    """The best schedules of each budget, bold and cautious, and a cost that no later one beats."""
    budget, cautious = space.target.sram, None
    while bold:
        yield bold, bold.cost
        space.keep_offers()
        while bold.sram <= budget:
            if cautious is None or cautious.sram > budget:
                cautious = _cautious(space, bold, search, budget)
                yield cautious, bold.cost
            budget = max(bold.sram, cautious.sram) - 1
        bold = search("cycles", budget)


def _cautious(space: ScheduleSpace, bold: Schedule, search: Searcher, budget: int) -> Schedule:
    """The schedule that overwrites only where that pays for a move, at its cost without them."""
    if not any(choice.option.variant.overwrites for choice in bold.choices):
        return bold
    found = search(CAUTIOUS, budget) or bold
    feared = sum(moving_cycles(space.target, choice.option.variant) for choice in found.choices)
    return bold if found is bold else found._replace(cost=found.cost - feared)


def _moving(space: ScheduleSpace, schedule: Schedule) -> float:
    held, target = schedule.held.nbytes, space.target
    if 3 * schedule.sram <= target.sram:
        return 0
    moved = place(_demands(space, schedule), target.sram - held).moved
    return float(cost.inner_copy(target, len(moved), sum(moved)).cycles)


def _demands(space: ScheduleSpace, schedule: Schedule) -> list[Demand]:
    demands, live, end = list[Demand](), dict[Value, Lasting](), -1
    for choice in schedule.choices:
        step, option, overwrite = choice.step, choice.option, None
        end += len(step.stages) if isinstance(step, Bid) else step is not None
        used = sorted(
            choice.resident - schedule.held.tensors, key=space.tensors.positions.__getitem__
        )
        born = {x: Lasting(x, space.tensors.nbytes[x]) for x in used if x not in live}
        live |= born
        if isinstance(step, Bid) and option.variant.overwrites:
            result, source = live[step.stages[-1].result], live[step.own(option.variant.overwrites)]
            overwrite = Overwrite(result, source, result.size - option.saved)
        dying = [live.pop(x) for x in used if x in live and space.tensors.last_read[x] <= end]
        scratch = max(option.sram + option.saved, 0)  # a loop's results may lie on its operands
        demands.append(Demand(list(born.values()), dying, scratch, overwrite))
    return demands
