"""The schedules to choose from: which nests there are, beside the tensors' `Residency`.

The space does not depend on the SRAM's size. Its limits keep the search linear in the graph's.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby, islice, pairwise
from typing import NamedTuple, cast

from ...dialects.graph import Value
from ...targets.engines import splitting_cycles
from ...targets.machine import Target
from ..long_axes import LEAST_SRAM
from ..reading.network import Network
from ..reading.stage import Stage
from .bids import Appraiser, Bid
from .chain import ChainOffer
from .frugal import MOST_BY_CHANNEL, overwriting, passing_channels, summing_channels
from .repeats import Repeats, StageRun
from .residency import LONGEST_STAY, Residency
from .tiled import plain_offers, split_offers
from .whole import whole_offers

LONGEST_CHAIN, SHORT_CHAIN = 20, 4
"""In kernels."""
ROOMY = 8
"""For `cycles`, only a short chain runs through a cut whose tensors fit the SRAM this many times.
They can stay on the chip there, so a long chain would save next to nothing.
"""
LATENCIES = 250
"""It would still save one wait for DRAM, which counts until the chain lasts this many."""
SMALL_KERNEL = LEAST_SRAM
"""A kernel that can run whole in this much SRAM never sends an intermediate to DRAM."""


class Nests(NamedTuple):
    """Those of one kind for some stages. Their `bids` are made only if they could win."""

    run: StageRun
    bids: Callable[[], Sequence[Bid]]
    overwrites: bool | None = False
    """Whether the result takes the place of an input. None if it may or may not."""
    longer: float = 0
    """The cycles by which they compute for longer than the run's floor says, at least."""


class ScheduleSpace:
    """Steps go by their positions. Without `across`, each kernel stands alone."""

    def __init__(self, network: Network, target: Target, objective: str, across: bool) -> None:
        self.target, self.steps = target, network.steps
        self.spills, self._network = target.dram_writable, network
        self._longest = LONGEST_CHAIN if across else 1
        self._skips_long = objective == "cycles" and self.spills
        self.tensors = Residency(network, target, across)
        self._stages = self.tensors.stages
        self._repeats = Repeats(target, self._stages.values())
        # A stage's nests are asked for several times, but within one search only for a while.
        self._single = lru_cache(None if self.keeps_offers else 2 * LONGEST_STAY)(self._alone)
        self._first_of: dict[int, int] = {}
        """For the last stage of each kernel, its first."""
        self._whole: dict[int, Nests] = {}
        """For the last stage of each kernel of several, or else of each part of it, its tilings."""
        inner = self._find_kernels()
        if not across:
            self.tensors.may_stay = inner

    @property
    def keeps_offers(self) -> bool:
        return self._repeats.keeps_all

    def keep_offers(self) -> None:
        """Remember every nest's prices from now on, as the search will run again."""
        self._repeats.keeps_all = True

    def _find_kernels(self) -> set[Value]:
        """Group the stages, and give the results that only their own kernel reads."""
        inner: set[Value] = set()
        for _, group in groupby(self._stages, lambda k: self._stages[k].kernel):
            first, *rest = group
            end = max(rest, default=first)
            self._first_of[end] = first
            if rest:
                inner |= self._inner_results(first, end)
                if not self._tile_together(first, end):
                    for start, stop in pairwise([first, *self._breaks(first, end), end + 1]):
                        if 1 < stop - start <= end - first:
                            self._tile_together(start, stop - 1)
        return inner

    def _inner_results(self, first: int, end: int) -> set[Value]:
        results = (self._stages[k].result for k in range(first, end + 1))
        return {result for result in results if self.tensors.last_read[result] <= end}

    def _tile_together(self, first: int, end: int) -> bool:
        """Offer the tilings of some stages, if there are any."""
        run = next(run for start, run in self._runs(end) if start == first)
        if not (bids := [bid for nests in self._tiled(run) for bid in nests.bids()]):
            return False
        self._whole[end], appraiser = Nests(run, bids.copy), Appraiser(self.target, "sram")
        if any(appraiser.cheapest(x, (frozenset(), frozenset(), SMALL_KERNEL)) for x in bids):
            self.tensors.must_stay |= self._inner_results(first, end)
        return True

    def _breaks(self, first: int, end: int) -> Iterator[int]:
        """The stages of a kernel that follow a copy, or read the stages before through a view."""
        made: set[Value] = set()
        for k in range(first + 1, end + 1):
            before, stage = self._stages[k - 1], self._stages[k]
            made.add(before.result)
            views = (x for x in stage.operands if x.tensor is None)
            if not before.ops or any(made.intersection(x.sources) for x in views):
                made.clear()
                yield k

    def _runs(self, end: int) -> Iterator[tuple[int, StageRun]]:
        """Ever longer runs of stages that end with this one, and where each starts."""
        first, run = end, self._single(end)[0].run
        yield first, run
        while (first := first - 1) in self._stages:
            run.longer = run.longer or self._extended(run, first, end)
            run = run.longer
            yield first, run

    def _extended(self, run: StageRun, first: int, end: int) -> StageRun:
        stage = self._stages[first]
        is_output = self.tensors.last_read[stage.result] > end
        return self._repeats.extend(run, stage, self.tensors.reads[first], is_output)

    def _tiled(self, run: StageRun) -> tuple[Nests, Nests]:
        """The plain tiling of some stages, and those with a reduction in a loop of its own."""
        nest, longer = (self.target, run.stages, run.outputs), self._splitting(run)
        return (
            Nests(run, partial(run.bids, "plain", partial(plain_offers, *nest))),
            Nests(run, partial(run.bids, "split", partial(split_offers, *nest)), False, longer),
        )

    def _splitting(self, run: StageRun) -> float:
        return splitting_cycles(self.target, run.stages[-1].body)

    def _alone(self, step: int) -> tuple[Nests, Nests, Nests]:
        run = self._extended(self._repeats.no_stages, step, step)
        whole = partial(whole_offers, self.target, self._stages[step], run.pattern.floor.computing)
        return Nests(run, partial(run.bids, "whole", whole)), *self._tiled(run)

    def plain(self, step: int) -> Sequence[Nests]:
        """A stage in one tile, and then in any."""
        return self._single(step)[:2]

    def reach(self, end: int) -> int:
        """Where the longest tiling or short chain that ends with a stage would start."""
        whole = len(self._whole[end].run.stages) if end in self._whole else 0
        return min(end + 1 - max(SHORT_CHAIN, whole), self._first_of.get(end, end))

    def nests(
        self, end: int, budget: int, roomy: int, *, alone: bool, settled: int
    ) -> Iterator[Nests]:
        """Every nest that ends with this stage. It may stand `alone`.

        Frugal nests are left out where the live tensors take no more than `roomy` bytes. So
        many of the last stages are `settled`: at their best in plain tiles, which wait for nothing.
        """
        if end in self._whole:
            yield self._whole[end]
        if alone and self.tensors.keeps(self._single(end)[0].run.outputs):
            body = self._stages[end].body
            splits = len(body.sizes) > body.rank and not settled
            yield from self._single(end) if splits else self.plain(end)
        if end in self._first_of:
            may_wait = end - settled >= self.reach(end)
            yield from self._chains(end, budget, LATENCIES * may_wait)
            if self._is_tight(end, roomy):
                yield from (
                    self._frugal(end) if self.spills else self._chains(end, budget, bands=True)
                )

    def _is_tight(self, end: int, roomy: int) -> bool:
        return max(self.tensors.pressure[max(end + 1 - MOST_BY_CHANNEL, 0) : end + 1]) > roomy

    def may_reload(self, end: int, roomy: int) -> bool:
        """Whether a kernel's result is worth loading whole for the nests that read it."""
        result = self._stages[end].result
        is_free = self.spills and result in self.tensors.may_stay and not result.type.alignment
        return (
            is_free and self._longest > 1 and end in self._first_of and self._is_tight(end, roomy)
        )

    def _frugal(self, end: int) -> Iterator[Nests]:
        """The tilings of several kernels, and those that overwrite an input."""
        for first, run in islice(self._runs(end), MOST_BY_CHANNEL if self._longest > 1 else 0):
            if len(run.outputs) > 1 or self._network.spoiler(run.stages, rolls=True):
                return
            if first == end:
                _, plain, split = self._single(end)
                tilings = partial(_first_found, plain.bids, split.bids)
                yield Nests(run, partial(run.wrapped, "overwriting", tilings, overwriting), True)
            elif self._starts_kernel(first):
                yield from self._by_channel(run)

    def _by_channel(self, run: StageRun) -> Iterator[Nests]:
        kinds = (summing_channels, self._splitting(run)), (passing_channels, 0)
        for overwrites in (False, True):
            for make, longer in kinds:
                bids = partial(run.bids, make, partial(make, self.target, run.stages))
                if overwrites:
                    bids = partial(run.wrapped, (make, overwriting), bids, overwriting)
                yield Nests(run, bids, overwrites, longer)

    def _starts_kernel(self, position: int) -> bool:
        return position - 1 not in self._stages or position - 1 in self._first_of

    def _chains(
        self, end: int, budget: int, latencies: int = 0, *, bands: bool = False
    ) -> Iterator[Nests]:
        """The chains of whole kernels."""
        made: list[ChainOffer] = []

        def grow(stages: Sequence[Stage]) -> list[ChainOffer]:
            """The chain of these stages, if they can roll. It builds on the shorter ones."""
            for stage in reversed(stages[: len(stages) - len(made)]):
                if made:
                    chain = made[-1].after(stage, self.tensors.last_read[stage.result] > end)
                else:
                    chain = ChainOffer.ending_at(self.target, stage, bands=bands)
                if chain is None:
                    return []
                made.append(chain)
            return made[-1:]

        kernels, narrowest, lasting = 0, math.inf, latencies * self.target.dram_latency
        for first, run in self._runs(end):
            bids = run.bids("bands" if bands else "chain", partial(grow, run.stages))
            if not bids or cast(ChainOffer, bids[0].offer).least_sram > budget:
                return
            if self.tensors.handed_over and self._network.spoiler(run.stages, rolls=True):
                return
            if self._starts_kernel(first):
                yield Nests(run, bids.copy, None)
                kernels += 1
                if first - 1 in self.tensors.crowds:  # else too many are live for all to stay
                    narrowest = min(narrowest, self.tensors.live[first])
                is_roomy = self._skips_long and ROOMY * narrowest <= budget
                is_long = kernels >= SHORT_CHAIN and run.pattern.floor.computing >= lasting
                if kernels == self._longest or (is_roomy and is_long):
                    return


def _first_found(
    plain: Callable[[], Sequence[Bid]], split: Callable[[], Sequence[Bid]]
) -> Sequence[Bid]:
    return plain() or split()[:1]
