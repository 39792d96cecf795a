"""Applies rules to a function until none fires."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation, SSAValue, SSAValues

from ..dialects import graph as g
from ..dialects.fields import Invalid
from ..dialects.graph import Op, Value
from ..dialects.graph.constants import release
from .rule import COPY_BYTES, Options, Outcome, Rewriter, Rule, is_dead, stored_bytes

REWRITES_PER_OP = 200
"""More rewrites than this for each op means that some rules undo each other."""
WIDE = 32
"""An op with more operands waits for the next sweep, instead of being revisited for each."""


def erase(op: Operation) -> None:
    op.detach()
    op.drop_all_references()
    if type(op) is g.Constant:
        # An op and its result refer to each other, so its weights would wait for the collector.
        if op.array.nbytes >= COPY_BYTES:
            release(op.array)
        op.properties.clear()


def remove_dead(block: Block) -> None:
    for op in reversed(list(block.ops)):
        if is_dead(op):
            erase(op)


class Rewiring:
    """Changes operands in constant time, which xDSL does not: it copies an op's whole tuple.

    A reader holds its operands in a list until `settle`, or the end of a `with` block.
    """

    def __init__(self) -> None:
        self.readers: set[Any] = set()

    def redirect(self, old: SSAValue[Any], new: SSAValue[Any]) -> None:
        """Make every reader of `old` read `new`."""
        if old.name_hint and new.name_hint is None and isinstance(new.owner, Operation):
            new.name_hint = old.name_hint
        while (use := old.first_use) is not None and old is not new:
            reader: Any = use.operation
            if reader not in self.readers:
                self.readers.add(reader)
                reader._operands = list(reader._operands)
            old.remove_use(use)
            new.add_use(use)
            reader._operands[use.index] = new

    def settle(self, reader: Any) -> None:
        self.readers.remove(reader)
        reader._operands = SSAValues(reader._operands)

    def __enter__(self) -> Rewiring:
        return self

    def __exit__(self, *_: object) -> None:
        for reader in tuple(self.readers):
            self.settle(reader)


class _Index(dict[type, list[Rule]]):
    """The rules for each class of root."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules

    def __missing__(self, kind: type) -> list[Rule]:
        found = self[kind] = [rule for rule in self.rules if issubclass(kind, rule.roots)]
        return found


class Driver:
    """A worklist over one block, in program order."""

    def __init__(self, block: Block, options: Options) -> None:
        self.block, self.options = block, options
        self.rewriter, self.rewiring = Rewriter(options), Rewiring()
        self.pending: dict[Operation, _Index] = {}
        self.index = _Index(())
        self.remarks: dict[tuple[str, Op], str | None] = {}
        self.rewrites = 0
        sizes = list(map(stored_bytes, block.ops))
        self.most_rewrites = REWRITES_PER_OP * (len(sizes) + 10)
        # Enough for the masks and tables that exporters compute, and small beside the model.
        self.rewriter.spare_bytes = 2048 + sum(sizes) // 20 + min(sum(sizes) // 2, 2**19)

    def run(self, rules: Iterable[Rule], settled: Iterable[Rule] = ()) -> bool:
        """Rewrite to a fixed point, and say whether any rule fired.

        The block is already at a fixed point of `settled`, so they wait until something changes.
        """
        rules, start = self._allowed(rules), self.rewrites
        self.index = _Index(self._allowed(settled) + rules)
        # A sweep revisits the neighbours of each rewrite; the next finds what lies further off.
        changed = bool(rules) and self._sweep(_Index(rules))
        while changed:
            changed = self._sweep(self.index)
        self._report()
        return self.rewrites != start

    def _report(self) -> None:
        """Pass on the remarks, but for misses on ops that another rule then replaced."""
        for (id, op), reason in self.remarks.items():
            if self.options.remark and (reason is None or op.parent is not None):
                self.options.remark(id, op, reason)
        self.remarks.clear()

    def _allowed(self, rules: Iterable[Rule]) -> list[Rule]:
        lossy, disabled = self.options.lossy, self.options.disabled
        return [r for r in rules if r.id not in disabled and (lossy or r.exactness != "lossy")]

    def _sweep(self, index: _Index) -> bool:
        ops, start, b = list(self.block.ops), self.rewrites, self.rewriter
        b.positions, b.seen = dict(zip(ops, range(len(ops)), strict=True)), {}
        pending = self.pending = dict.fromkeys(reversed(ops), index)
        with np.errstate(all="ignore"), self.rewiring as rewiring:
            while pending:
                op, index = pending.popitem()
                if op in rewiring.readers:
                    rewiring.settle(op)
                if op.parent is not None and (rules := index[type(op)]):
                    self._visit(op, rules)  # pyright: ignore[reportArgumentType]
        return self.rewrites != start

    def _visit(self, op: Op, rules: Sequence[Rule]) -> None:
        b, quantized = self.rewriter, op.is_quantized
        b.before, b.location = op, op.location
        for rule in rules:
            if quantized and not rule.quantized:
                continue
            try:
                outcome = rule.apply(op, b)
            except Invalid as error:
                outcome = str(error)
            if (outcome is not None or b.created) and self._conclude(rule, op, outcome):
                return

    def _conclude(self, rule: Rule, op: Op, outcome: Outcome) -> bool:
        """Keep what a rule built, or take it back."""
        b, options = self.rewriter, self.options
        created, replaced, b.created, b.replaced = b.created, b.replaced, [], []
        if options.remark and outcome is not None:
            self.remarks[rule.id, op] = outcome if isinstance(outcome, str) else None
        if outcome is None or isinstance(outcome, str):
            for new in reversed(created):
                erase(new)
            b.before, b.location = op, op.location
            return False
        self.rewrites += 1
        if self.rewrites > self.most_rewrites:
            raise RuntimeError(f"the rules do not terminate; '{rule.id}' fired last")
        results: Any = [outcome] if isinstance(outcome, SSAValue) else outcome
        pairs = [*zip(op.results, results, strict=True), *replaced]
        for old, new in pairs:
            if isinstance(old.type, g.Tensor) and not old.type.admits(new.type):
                raise RuntimeError(f"rule '{rule.id}' replaces {old.type} by {new.type}")
        layer = g.layer_name(op) if options.after_rewrite else ""
        if created:
            _inherit_predicate(created, pairs)
            _keep_alignment(b, created, pairs)
        self._commit(op, created, pairs)
        if options.after_rewrite:
            options.after_rewrite(rule, layer)
        return True

    def _commit(self, root: Op, created: Sequence[Op], pairs: Sequence[tuple[Any, Value]]) -> None:
        b = self.rewriter
        for op in reversed(created):
            b.spare_bytes -= stored_bytes(op)
            b.positions[op] = b.positions[op.next_op]  # pyright: ignore[reportArgumentType]
        revisit: list[Any] = []
        for old, new in pairs:
            revisit += [use.operation for use in old.uses]
            self.rewiring.redirect(old, new)
        suspects = [*created, *(old.owner for old, _ in pairs), root]
        while suspects:
            op = suspects.pop()
            if isinstance(op, Op) and op.parent is not None and is_dead(op):
                operands = tuple(op.operands)
                b.spare_bytes += stored_bytes(op)
                erase(op)
                suspects += [value.owner for value in operands]
                revisit += [value.get_user_of_unique_use() for value in operands]
        # An op that is still waiting keeps its turn, so that its operands are done first.
        revisit = [op for op in revisit if op is not None and len(op.operands) <= WIDE]
        for op in (*revisit, root, *reversed(created)):
            if op.parent is self.block:
                self.pending[op] = self.index


def _inherit_predicate(created: Sequence[Op], pairs: Sequence[tuple[Any, Value]]) -> None:
    """New ops are needed wherever the ops that they replace were."""
    predicates = {getattr(old.owner, "predicate", None) for old, _ in pairs}
    if len(predicates) == 1 and (predicate := predicates.pop()) is not None:
        for op in created:
            if not isinstance(op, g.Constant):
                op.predicate = predicate


def _keep_alignment(b: Rewriter, created: Sequence[Op], pairs: Sequence[tuple[Any, Value]]) -> None:
    """A new value is aligned as the one it replaces, or else as its elementwise op's operand."""
    for op in created:
        if op.is_elementwise and op.x.type.alignment and op.x.type.dims == op.result.type.dims:
            b.align(op.result, op.x.type.alignment)
    for old, new in pairs:
        if getattr(old.type, "alignment", ()) and new.owner in created:
            b.align(new, old.type.alignment)
