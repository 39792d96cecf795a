"""What a caller asks of the passes, beyond each one's own options."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from xdsl.ir import Operation

Exactness = Literal["exact", "rounding", "lossy"]
Remarker = Callable[[str, Operation, str | None], None]
"""Is told the name of a rule or a pattern, its op, and why it declined, or None if it fired."""


class Fired(Protocol):
    """The rule behind a rewrite."""

    @property
    def id(self) -> str: ...
    @property
    def exactness(self) -> Exactness: ...


@dataclass(frozen=True)
class Options:
    """What the user, or the output format, asks of the rules."""

    lossy: bool = False
    training: bool = False
    """Whether batch normalisation must stay where and as it is."""
    frozen: bool = False
    """Whether dense constants are opaque."""
    eager: bool = False
    """Whether a rule that only moves an op does so even where nothing is gained."""
    for_runtime: bool = False
    """Whether the result is for another runtime, which pays for slices and conversions."""
    disabled: frozenset[str] = frozenset()
    """The ids of rules, or the names of families, that must not run."""
    remark: Remarker | None = None
    after_rewrite: Callable[[Fired, str], None] | None = None
    """Told the rule and the root's layer once the IR is whole again."""
