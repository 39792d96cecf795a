"""What a rewrite rule is, and the builder that it is handed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from xdsl.ir import Operation, SSAValue

from ..dialects import graph as g
from ..dialects.graph import Array, Builder, Op, Value

Exactness = Literal["exact", "rounding", "lossy"]
Outcome = Value | Sequence[Value] | str | None
"""The root's replacement; or why a near match was declined; or None, if nothing matched."""


@dataclass(frozen=True)
class Rule:
    """A rewrite pattern. Several may share an id, as forms of one rule."""

    id: str
    family: str
    roots: tuple[type[Op], ...]
    exactness: Exactness
    apply: Callable[[Any, Rewriter], Outcome]
    quantized: bool


RULES: list[Rule] = []
Function = TypeVar("Function", bound=Callable[[Any, "Rewriter"], Outcome])


def rule(
    id: str, *roots: type[Op], exactness: Exactness = "exact", quantized: bool = False
) -> Callable[[Function], Function]:
    """Enter a function as a rule on ops of these kinds. Its family is the name of its file.

    It is tried on an op with a quantised operand or result only if `quantized` is set.
    """

    def enter(function: Function) -> Function:
        family = function.__module__.rpartition(".")[2].replace("_", "-")
        RULES.append(Rule(id, family, roots, exactness, function, quantized))
        return function

    return enter


@dataclass(frozen=True)
class Options:
    """What the user, or the output format, asks of the rules."""

    lossy: bool = False
    training: bool = False
    frozen: bool = False
    """Whether dense constants are opaque."""
    disabled: frozenset[str] = frozenset()
    remark: Callable[[Rule, Op, str | None], None] | None = None
    """Told of each rule that fires, or declines with a reason, before the root is replaced."""
    after_rewrite: Callable[[Rule, str], None] | None = None
    """Told the rule and the root's layer once the IR is whole again."""


class Rewriter(Builder):
    """Builds before the root. Unless the rule succeeds, all that it built is taken back."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self.created: list[Op] = []
        self.replaced: list[tuple[Value, Value]] = []

    def insert(self, op: Op) -> Sequence[Value]:
        self.created.append(op)
        return super().insert(op)

    def replace(self, old: Value, new: Value) -> None:
        """Also replace a value that is not the root's. `new` must come before its readers."""
        self.replaced.append((old, new))

    def array(self, value: SSAValue[Any]) -> Array | None:
        """The data of a constant on a plain type. Rules read constants only through this."""
        data = self.stored(value)
        return None if data is None or value.type.is_encoded else data

    def stored(self, value: SSAValue[Any]) -> Array | None:
        """The data of a constant; for a quantised one, its stored integers."""
        constant = g.producer(value, g.Constant)
        if constant is None or (self.options.frozen and not constant.is_splat):
            return None
        return constant.array

    def uniform(self, value: SSAValue[Any]) -> Any:
        """The one number that fills a constant, or None."""
        data = self.array(value)
        if data is None or not data.size:
            return None
        data = g.compact(data)
        first = data.flat[0]
        return (
            first.item()
            if data.size == 1 or (data.flat[-1] == first and (data == first).all())
            else None
        )


def is_private(value: SSAValue[Any]) -> bool:
    """Whether a value has one use. Being returned is a use."""
    return value.has_one_use()


def why_shared(value: SSAValue[Any]) -> str | None:
    """The reason to give if `value` is not private."""
    if value.has_one_use():
        return None
    owner, use = value.owner, value.first_use
    name = g.layer_name(owner) if isinstance(owner, Operation) else "the input"
    for _ in range(4):  # a value may have thousands of readers
        if use is not None and not isinstance(use.operation, Op):
            return f"{name} is also a graph output"
        use = use and use._next_use  # pyright: ignore[reportPrivateUsage]
    return f"{name} has other readers"
