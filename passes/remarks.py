"""Collects what the rules did, and nearly did, under the user's own layer names."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.ir import Operation

from ..dialects import graph as g


class Remark(NamedTuple):
    layer: str
    rule: str
    reason: str | None
    """Why the rule declined, or None if it fired."""

    def __str__(self) -> str:
        if self.reason is None:
            return f"{self.layer}: applied {self.rule}"
        return f"{self.layer}: missed {self.rule}: {self.reason}"


class Remarks:
    """A callback for `Options.remark`."""

    def __init__(self) -> None:
        self._latest: dict[tuple[Operation, str], Remark] = {}

    def __call__(self, rule: str, op: Operation, reason: str | None) -> None:
        # Constants come and go under the names of the layers that read them.
        if not (isinstance(op, g.Constant) and rule == "dce"):
            self._latest[op, rule] = Remark(g.layer_name(op), rule, reason)

    def listed(self) -> list[Remark]:
        """In order, each once, without the misses of rules that later fired on that layer."""
        remarks = dict.fromkeys(self._latest.values())
        return [r for r in remarks if r.reason is None or r._replace(reason=None) not in remarks]
