"""The ways for tensors to lie while some steps run, and what any nest then takes at least."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from .floors import Moves, Numbers
from .repeats import StageRun
from .space import Residents, ScheduleSpace


class Crossing(NamedTuple):
    after: Residents
    """What is then on the chip, though not pinned."""
    held: int
    """The bytes of all the tensors on the chip."""
    tensors: Residents
    """The steps' inputs and outputs that are on the chip."""
    resident: Numbers = frozenset()
    """The same, by their numbers."""
    overwritable: Numbers = frozenset()
    """The dying inputs, if the result could take the place of one."""
    least_sram: int = 0
    moves: Moves = Moves()


class Crossings:
    """For a block that has some tensors `held` throughout. Searches of any budget share them."""

    def __init__(self, space: ScheduleSpace, held: Residents) -> None:
        self._space, self._held = space, held
        self._known: dict[Hashable, list[Crossing]] = {}

    def of(
        self, end: int, run: StageRun | None, before: Residents, keeps: tuple[Residents, ...]
    ) -> list[Crossing]:
        """Of a run of stages or else an op, for each set of results that it `keeps`."""
        key = end, run, before, keeps
        if (found := self._known.get(key)) is None:
            found = list(self._find(end, run, before, keeps))
            if self._space.keeps_offers:
                self._known[key] = found
        return found

    def _find(
        self, end: int, run: StageRun | None, before: Residents, keeps: Sequence[Residents]
    ) -> Iterator[Crossing]:
        space = self._space
        first = end + 1 - len(run.stages) if run else end
        inputs = run.inputs if run else frozenset(space.reads[end])
        read = (before if space.spills else space.pinned) & inputs
        dying = frozenset([x for x in read if space.last_read[x] <= end])
        staying, size = before - dying, space.pinned_bytes[first] + space.bytes_of(before)
        # With every older tensor on the chip, every new one may join them.
        if run and space.spills and staying < (crowd := space.crowds.get(end, staying)):
            fresh = crowd - staying
            if fresh not in keeps and fresh.issubset(run.outputs):
                keeps = [*keeps, fresh]
        for kept in reversed(keeps):
            after, held = staying | kept if space.spills else staying, size + space.bytes_of(kept)
            if run:
                yield self._of_stages(run, after, held, read | kept, dying)
            else:
                yield Crossing(after, held, read | kept | self._held)

    def _of_stages(
        self, run: StageRun, after: Residents, held: int, tensors: Residents, dying: Residents
    ) -> Crossing:
        number, result, least = run.numbers.__getitem__, run.stages[-1].result, held
        # A result that has its place already cannot take that of an input.
        if dying and result in tensors and result not in self._held:
            least -= self._space.nbytes[result]
        else:
            dying = frozenset()
        if self._held:
            tensors |= self._held.intersection(run.numbers)
        resident, overwritable = frozenset(map(number, tensors)), frozenset(map(number, dying))
        moves = run.pattern.floor.moves(self._space.target, resident)
        return Crossing(after, held, tensors, resident, overwritable, least, moves)
