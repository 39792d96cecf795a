"""A rule: a `RewritePattern` written as a short function, with a name and a promise."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TypeVar

from xdsl.dialects.builtin import UnknownLoc
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..dialects import graph as g
from ..dialects.fields import Invalid
from ..dialects.graph import Op, Value
from ..dialects.graph.builder import as_values
from .options import Exactness, Options
from .rewriter import Rewriter

Phase = Literal["start", "simplify", "merge", "sink", "settle", "quantize", "raise", "request"]
"""When a rule runs, in order. A `simplify` rule shrinks the graph, so it joins later phases too."""
Outcome = Value | Sequence[Value] | str | None
"""The root's replacement; or why a near match was declined; or None, if nothing matched."""
Apply = Callable[[Any, Rewriter], Outcome]
Filter = Callable[[Any], bool]
Sieve = Callable[[list[Any]], list[Any]]
Kinds = type[Operation] | tuple[type[Operation], ...]
Signature = tuple[type, ...]
"""The class of an op, and then that of whatever makes each of its inputs."""


def signature(op: Operation) -> Signature:
    kinds: list[type] = [type(op)]
    for value in op.inputs if isinstance(op, Op) else op.operands:
        kinds.append(type(value.owner))  # a comprehension takes half as long again
    return tuple(kinds)


@dataclass(eq=False, repr=False)
class Rule(RewritePattern):
    """Several may share an id, as forms of one rule."""

    id: str
    family: str
    roots: tuple[type[Operation], ...]
    exactness: Exactness
    apply: Apply
    quantized: bool = False
    phase: Phase = "simplify"
    only: Filter | None = None
    after: Kinds | None = None
    among: Sieve | None = None

    def takes(self, kind: type[Operation]) -> bool:
        """Whether it is tried on ops of this class."""
        return issubclass(kind, self.roots) and (self.only is None or self.only(kind))

    def follows(self, makers: Iterable[type]) -> bool:
        """Whether it is tried on an op whose operands are made by ops of these classes."""
        return self.after is None or any(issubclass(maker, self.after) for maker in makers)

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        """Apply it on its own, with the default options. `RuleSet` applies many at less cost."""
        takes_types = self.quantized or not (isinstance(op, Op) and op.is_quantized)
        fits = self.takes(type(op)) and self.follows(signature(op)[1:])
        if fits and takes_types and op.parent is not None:
            b = Rewriter(op.parent, Options())
            b.start(op, rewriter)
            self.attempt(op, b)

    def attempt(self, op: Operation, b: Rewriter) -> str | None:
        """Rewrite through `b.rewriter`, or else give any reason for declining."""
        try:
            outcome = self.apply(op, b)
        except Invalid as error:
            outcome = str(error)
        if outcome is None or isinstance(outcome, str):
            if b.created or b.replaced or b.before is not op:
                b.discard()
                b.start(op, b.rewriter)
            return outcome
        results = as_values(outcome)
        pairs: list[tuple[Any, Value]] = [*zip(op.results, results, strict=True), *b.replaced]
        for old, new in pairs:
            if isinstance(old.type, g.Tensor) and not old.type.admits(new.type):
                raise RuntimeError(f"rule '{self.id}' replaces {old.type} by {new.type}")
        b.commit(op, pairs)
        return None


RULES: list[Rule] = []
Definition = TypeVar("Definition", bound=Apply | type[RewritePattern])


def rule(
    id: str,
    *roots: type[Operation],
    exactness: Exactness = "exact",
    quantized: bool = False,
    phase: Phase = "simplify",
    only: Filter | None = None,
    after: Kinds | None = None,
    among: Sieve | None = None,
) -> Callable[[Definition], Definition]:
    """Enter a function, or a class of `RewritePattern`, as a rule on ops of these kinds.

    Its family is the name of its file, up to any underscore. It is tried on an op with a
    quantised operand or result only if `quantized` is set.

    The rest spare it a look at ops that it cannot match. `only` picks among the classes of `roots`.
    With `after`, some operand must be made by an op of those kinds. `among` is given a block's
    ops of one signature before a walk, and keeps at least those on which the rule has work.
    """

    def enter(definition: Definition) -> Definition:
        family = definition.__module__.rpartition(".")[2].partition("_")[0]
        apply, kinds = _as_function(definition), roots or (Operation,)
        RULES.append(
            Rule(id, family, kinds, exactness, apply, quantized, phase, only, after, among)
        )
        return definition

    return enter


def _as_function(definition: Apply | type[RewritePattern]) -> Apply:
    return _applying(definition()) if isinstance(definition, type) else definition


def _applying(pattern: RewritePattern) -> Apply:
    """Let a plain pattern edit. Its new ops get the root's layer, and what it orphans goes."""

    def apply(op: Operation, b: Rewriter) -> None:
        def locate(new: Operation) -> None:
            new.location = op.location if isinstance(new.location, UnknownLoc) else new.location

        producers = [value.owner for value in op.operands]
        b.rewriter.operation_insertion_handler.append(locate)
        try:
            pattern.match_and_rewrite(op, b.rewriter)
        finally:
            b.rewriter.operation_insertion_handler.remove(locate)
        if b.rewriter.has_done_action:
            b.erase_dead([*producers, op])

    apply.__doc__, apply.__module__ = pattern.__doc__, pattern.__module__
    return apply


def is_elementwise(kind: type[Op]) -> bool:
    return kind.is_elementwise


def is_not_constant(kind: type[Op]) -> bool:
    return kind is not g.Constant


def is_interchangeable(new: g.Tensor, old: g.Tensor) -> bool:
    """Whether a value of type `new` can stand for one of type `old` as it is."""
    alike = new is old or (new.dims == old.dims and new.element_type == old.element_type)
    return alike and old.alignment in ((), new.alignment)


def is_private(value: SSAValue[Any]) -> bool:
    """Whether a value has one use. Being returned is a use."""
    return value.has_one_use()


def why_shared(value: SSAValue[Any]) -> str | None:
    """The reason to give if `value` is not private."""
    if value.has_one_use():
        return None
    owner = value.owner
    name = g.called(owner) if isinstance(owner, Operation) else "the input"
    # A value may have thousands of readers.
    if any(not isinstance(use.operation, Op) for use in islice(value.uses, 8)):
        return f"{name} is also a graph output"
    return f"{name} has other readers"
