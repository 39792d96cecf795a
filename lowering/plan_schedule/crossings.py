"""The ways for tensors to lie while some steps run, and what any nest then takes at least."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from .floors import Moves, Numbers
from .repeats import StageRun
from .residency import Residents
from .space import ScheduleSpace

T = TypeVar("T")


class Crossing(NamedTuple):
    """Which of some steps' inputs and outputs are on the chip."""

    tensors: Residents
    resident: Numbers = frozenset()
    """The same, by their numbers."""
    overwritable: Numbers = frozenset()
    """The dying inputs, if the result could take the place of one."""
    saving: int = 0
    """The most bytes that this could save."""
    moves: Moves = Moves()


class Crossings:
    """For a block that has some tensors `held` throughout. Searches of any budget share them."""

    def __init__(self, space: ScheduleSpace, held: Residents) -> None:
        self._space, self._held = space, held
        self._known: dict[Hashable, Crossing] = {}

    def of(
        self,
        end: int,
        run: StageRun | None,
        starts: Mapping[Residents, T],
        keeps: Sequence[Residents],
    ) -> Iterator[tuple[T, Residents, int, Crossing]]:
        """Through a run of stages or else an op, from each start, for each set that it `keeps`.

        Each comes with what is on the chip afterwards, and with all the bytes in use meanwhile.
        Those with more on the chip come first, and so win ties.
        """
        tensors, known = self._space.tensors, self._known if self._space.keeps_offers else {}
        first = end + 1 - len(run.stages) if run else end
        inputs = run.inputs if run else frozenset(tensors.reads[end])
        ending = frozenset([x for x in inputs if tensors.last_read[x] <= end])
        crowd = tensors.crowds.get(end) if run and tensors.spills else None
        fresh = crowd.intersection(run.outputs) if run and crowd else None
        sized = [(kept, tensors.bytes_of(kept)) for kept in reversed(keeps)]
        for before in sorted(starts, key=len, reverse=True):
            read, staying = (before if tensors.spills else tensors.pinned) & inputs, before - ending
            size, ways = tensors.pinned_bytes[first] + tensors.bytes_of(before), sized
            # With every older tensor on the chip, every new one may join them.
            if fresh and fresh not in keeps and crowd == staying | fresh:
                ways = [(fresh, tensors.bytes_of(fresh)), *sized]
            for kept, nbytes in ways:
                if not run:
                    way = Crossing(read | kept | self._held)
                elif (way := known.get(key := (run, read, kept))) is None:
                    way = known[key] = self._through(run, read | kept, read & ending)
                after = staying | kept if tensors.spills else staying
                yield starts[before], after, size + nbytes, way

    def _through(self, run: StageRun, tensors: Residents, dying: Residents) -> Crossing:
        number, result, saving = run.numbers.__getitem__, run.stages[-1].result, 0
        # A result that has its place already cannot take that of an input.
        if dying and result in tensors and result not in self._held:
            saving = self._space.tensors.nbytes[result]
        if self._held:
            tensors |= self._held.intersection(run.numbers)
        resident, known = frozenset(map(number, tensors)), run.pattern.moves
        if (moves := known.get(resident)) is None:
            moves = known[resident] = run.pattern.floor.moves(self._space.target, resident)
        overwritable = frozenset(map(number, dying if saving else ()))
        return Crossing(tensors, resident, overwritable, saving, moves)
