"""Applies rules to a function until none fires."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from ..dialects import graph as g
from ..dialects.fields import Invalid
from ..dialects.graph import Op, Value
from .rule import Options, Rewriter, Rule

REWRITES_PER_OP = 200
"""More rewrites than this for each op means that some rules undo each other."""


def erase(op: Operation) -> None:
    op.detach()
    op.drop_all_references()


def is_dead(op: Operation) -> bool:
    return isinstance(op, Op) and all(result.first_use is None for result in op.results)


def remove_dead(block: Block) -> None:
    for op in reversed(list(block.ops)):
        if is_dead(op):
            erase(op)


def redirect(old: SSAValue[Any], new: SSAValue[Any]) -> None:
    """Make every reader of `old` read `new`."""
    if new.name_hint is None and isinstance(new.owner, Operation):
        new.name_hint = old.name_hint
    for use in tuple(old.uses):
        use.operation.operands[use.index] = new


class Driver:
    """A worklist over one block. Rules are looked up by the root's class."""

    def __init__(self, rules: Iterable[Rule], options: Options) -> None:
        self.rules = [
            rule
            for rule in rules
            if rule.id not in options.disabled and (options.lossy or rule.exactness != "lossy")
        ]
        self.options = options
        self.by_class: dict[type, list[Rule]] = {}
        self.pending: dict[Operation, None] = {}
        self.rewriter = Rewriter(options)

    def run(self, block: Block) -> bool:
        """Rewrite to a fixed point, and say whether any rule fired."""
        remove_dead(block)
        budget = start = REWRITES_PER_OP * (len(block.ops) + 10)
        before = None
        # A sweep revisits the neighbours of each rewrite; the next finds what lies further off.
        while before != budget:
            before = budget
            self.pending = dict.fromkeys(reversed(list(block.ops)))
            while self.pending:
                op, _ = self.pending.popitem()
                if op.parent is None or not isinstance(op, Op):
                    continue
                with np.errstate(all="ignore"):
                    fired = self._visit(op)
                budget -= fired is not None
                if fired and budget < 0:
                    raise RuntimeError(f"the rules do not terminate; '{fired.id}' fired last")
        return budget != start

    def _visit(self, op: Op) -> Rule | None:
        kind = type(op)
        if (rules := self.by_class.get(kind)) is None:
            rules = self.by_class[kind] = [r for r in self.rules if issubclass(kind, r.roots)]
        quantized = bool(rules) and op.is_quantized
        for rule in rules:
            if (rule.quantized or not quantized) and self._try(rule, op):
                return rule
        return None

    def _try(self, rule: Rule, op: Op) -> bool:
        b, options = self.rewriter, self.options
        b.before, b.location = op, op.location
        try:
            outcome = rule.apply(op, b)
        except Invalid as error:
            outcome = str(error)
        if outcome is None and not b.created:
            return False
        created, replaced, b.created, b.replaced = b.created, b.replaced, [], []
        if options.remark and outcome is not None:
            options.remark(rule, op, outcome if isinstance(outcome, str) else None)
        if outcome is None or isinstance(outcome, str):
            for new in reversed(created):
                erase(new)
            return False
        results: Any = [outcome] if isinstance(outcome, SSAValue) else outcome
        layer = g.layer_name(op)
        self._commit(rule, op, created, [*zip(op.results, results, strict=True), *replaced])
        if options.after_rewrite:
            options.after_rewrite(rule, layer)
        return True

    def _commit(
        self, rule: Rule, root: Op, created: Sequence[Op], pairs: Sequence[tuple[Any, Value]]
    ) -> None:
        if (predicate := root.predicate) is not None:
            for op in created:
                op.predicate = None if isinstance(op, g.Constant) else predicate
        revisit: list[Any] = []
        for old, new in pairs:
            if isinstance(old.type, g.Tensor) and not old.type.admits(new.type):
                raise RuntimeError(f"rule '{rule.id}' replaces {old.type} by {new.type}")
            if getattr(old.type, "alignment", ()) and new.owner in created:
                new._type = new.type.with_alignment(old.type.alignment)  # pyright: ignore[reportPrivateUsage]
            revisit += [use.operation for use in old.uses]
            if old is not new:
                redirect(old, new)
        suspects = [*created, *(old.owner for old, _ in pairs)]
        while suspects:
            op = suspects.pop()
            if isinstance(op, Op) and op.parent is not None and is_dead(op):
                operands = tuple(op.operands)
                erase(op)
                suspects += [value.owner for value in operands]
                revisit += [value.get_user_of_unique_use() for value in operands]
        for op in (*revisit, *reversed(created)):
            if op is not None:
                self.pending.pop(op, None)
                self.pending[op] = None
