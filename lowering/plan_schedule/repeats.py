"""Networks repeat their blocks, so each pattern of stages is priced once.

Two runs of stages have the same pattern if they differ only in which tensors they work on. The
later one then takes the earlier one's offers, and names its own tensors by their numbers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable

from ...dialects.graph import Value
from ...targets.machine import Target
from ..reading.layout import is_constant
from ..reading.stage import Stage
from .bids import Bid, Findings
from .floors import Floor, Moves, Numbers, StageNeeds
from .prices import Offer

_FEW_FORMS = 500
"""A network of so few forms of stage keeps every offer, as its search may well run again."""


class Pattern:
    """A node of a trie that is walked from a run's last stage to its first."""

    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        self.moves: dict[Numbers, Moves] = {}
        """Those of the floor, for each set of resident tensors."""
        self.longer: dict[Hashable, Pattern] = {}
        self.offers: dict[Hashable, list[Findings]] = {}
        """For each kind of nest, those of the first run that was asked for its bids."""


class StageRun:
    """Consecutive stages, with their tensors numbered in order of appearance."""

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        self.stages: tuple[Stage, ...] = ()
        self.numbers: dict[Value, int] = {}
        self.inputs: frozenset[Value] = frozenset()
        """But for constants."""
        self.outputs: tuple[Value, ...] = ()
        """The results that later steps read."""
        self.longer: StageRun | None = None
        """With the stage before, once that has been asked for."""

    def bids(self, kind: Hashable, make: Callable[[], Iterable[Offer]]) -> list[Bid]:
        """The run's nests of some kind. Only a new pattern has to `make` them."""
        offers = self.pattern.offers
        if kind not in offers:
            offers[kind] = [Findings(offer, list(self.numbers)) for offer in make()]
        return [Bid(findings, self.stages, self.numbers) for findings in offers[kind]]

    def wrapped(
        self,
        kind: Hashable,
        bids: Callable[[], Iterable[Bid]],
        wrap: Callable[..., Iterable[Offer]],
    ) -> list[Bid]:
        """Nests made from the offers of other bids, whose tensors they therefore name."""
        offers = self.pattern.offers
        if kind not in offers:
            offers[kind] = [Findings(x, b.findings.tensors) for b in bids() for x in wrap(b.offer)]
        return [Bid(findings, self.stages, self.numbers) for findings in offers[kind]]


class Repeats:
    """Makes the runs of a network's stages."""

    def __init__(self, target: Target, stages: Iterable[Stage]) -> None:
        forms: dict[Hashable, StageNeeds] = {}
        self._forms: dict[Stage, tuple[StageNeeds, list[Value]]] = {}
        """What each stage shares with those of its form, and its own tensors."""
        for stage in stages:
            if (needs := forms.get(form := _form(stage))) is None:
                needs = forms[form] = StageNeeds(target, stage)
            sources = [x for operand in stage.operands for x in operand.sources]
            self._forms[stage] = needs, [stage.result, *sources]
        self._counts = Counter(needs for needs, _ in self._forms.values())
        self.keeps_all = len(forms) <= _FEW_FORMS
        self.no_stages = StageRun(Pattern(Floor()))

    def extend(
        self, run: StageRun, stage: Stage, reads: Iterable[Value], is_output: bool
    ) -> StageRun:
        """A run with one more stage before it."""
        numbers, (needs, tensors) = run.numbers.copy(), self._forms[stage]
        wiring = tuple([numbers.setdefault(x, len(numbers)) for x in tensors])
        if (pattern := run.pattern.longer.get(key := (needs, wiring, is_output))) is None:
            pattern = Pattern(run.pattern.floor.after(*key))
            # A form that cannot come again is not worth its memory.
            if self.keeps_all or self._counts[needs] > 1:
                run.pattern.longer[key] = pattern
        longer = StageRun(pattern)
        longer.stages, longer.numbers = (stage, *run.stages), numbers
        longer.inputs = run.inputs.difference(tensors[:1]).union(reads)
        longer.outputs = (stage.result, *run.outputs) if is_output else run.outputs
        return longer


def _form(stage: Stage) -> Hashable:
    """All that a stage's prices depend on. An elementwise op's numbers do not count."""
    body, layout = stage.body, stage.layout
    places = {x: k for k, x in enumerate((*body.operands, *(op.result for op in body.ops)))}
    parts: list[Hashable] = [stage.op.order, stage.op.align, places[body.result]]
    for op in body.ops:
        attrs = tuple(op.attrs.items()) if op.inputs and not op.is_elementwise else op.work()
        parts += [*op.attributes.values(), type(op), attrs]
        parts += [_sized(op.result), tuple(map(places.get, op.inputs))]
    for value, operand in zip(stage.values, stage.operands, strict=True):
        parts += [_sized(value), operand.tensor is None]
        for source, offset, spans, _ in operand.pieces:
            stored = source and (_sized(source), layout.strides(source), is_constant(source))
            parts += [stored, offset, spans]
    return tuple(parts)


def _sized(value: Value) -> Hashable:
    return value.type.static_shape, value.type.dtype
