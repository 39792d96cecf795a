"""The cheapest routes through a graph whose steps are dear to price.

A step starts with a floor under its price, and is looked into only while it could still be the
best way to a place that is itself of interest. So most steps are never priced.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from heapq import heappop, heappush
from typing import Generic, TypeVar

T = TypeVar("T")
Rank = tuple[int, int, int]
"""It breaks ties. The middle number counts the closer looks at one step."""
Leg = tuple[float, Rank, float, "Place[T]", T]
"""A floor under a route's cost, and its last step: its rank, its price, its start, and itself."""


class Place(Generic[T]):
    def __init__(self) -> None:
        self.legs: list[Leg[T]] = []
        """A heap of those that may be the last of the cheapest route here."""
        self.best: Leg[T] | None = None
        self.cost = math.inf
        """A floor, until no `legs` are left."""


class Routes(Generic[T]):
    """A route's cost grows by each price as `join` says.

    `refine` gives closer looks at a step, each with a price no lower, or None if it is priced.
    """

    def __init__(
        self,
        join: Callable[[float, float], float],
        refine: Callable[[T], Iterable[tuple[float, T]] | None],
    ) -> None:
        self._join, self.refine = join, refine

    def add(self, start: Place[T], end: Place[T], price: float, step: T, rank: Rank) -> None:
        if (cost := self._join(start.cost, price)) < math.inf:
            heappush(end.legs, (cost, rank, price, start, step))
            end.cost = end.legs[0][0]

    def cheapest(self, places: Collection[Place[T]]) -> Place[T] | None:
        """The first of the places that cost least, if any can be reached."""
        while places:
            goal, *others = sorted(places, key=_cost)
            if not goal.legs:
                return goal if goal.cost < math.inf else None
            self.settle(goal, others[0].cost if others else math.inf)
        return None

    def settle(self, goal: Place[T], limit: float = math.inf) -> None:
        """Find the cheapest route to a place, unless its floor first rises above a limit."""
        pending = [goal]
        while pending and goal.cost <= limit:
            if not (legs := (place := pending[-1]).legs):
                pending.pop()
                continue
            cost, rank, price, start, step = leg = legs[0]
            if self._join(start.cost, price) > cost:
                heappop(legs)
                self.add(start, place, price, step, rank)
            elif start.legs:
                pending.append(start)
            elif (looks := self.refine(step)) is None:
                place.best, place.legs = leg, []
            else:
                heappop(legs)
                for k, (closer, look) in enumerate(looks, rank[1]):
                    self.add(start, place, max(price, closer), look, (rank[0], k, rank[2]))
            if not legs:
                place.cost = math.inf
            elif place.legs:
                place.cost = legs[0][0]


def _cost(place: Place[T]) -> float:
    return place.cost
