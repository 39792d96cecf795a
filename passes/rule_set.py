"""Many rules as one pattern, which xDSL's walker applies until none fires."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..dialects import graph as g
from .options import Options
from .rewriter import Rewriter
from .rule import Rule, Signature, signature
from .walking import ops_of, rewrite_ops

REWRITES_PER_OP = 200
"""More rewrites than this for each op means that some rules undo each other."""
WIDE = 32
"""An op with more operands is tried once in a walk, and not again for each that changes."""


class RuleIndex(dict[Signature, list[Rule]]):
    """The rules that may match the ops of each signature."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules, self._by_root = rules, dict[type, list[Rule]]()

    def __missing__(self, key: Signature) -> list[Rule]:
        root, makers = key[0], set(key[1:])
        if root not in self._by_root:
            self._by_root[root] = [rule for rule in self.rules if rule.takes(root)]
        found = self[key] = [rule for rule in self._by_root[root] if rule.follows(makers)]
        return found


class RuleSet(RewritePattern):
    """Tries on each op of one block the rules for its signature, in order, until one fires."""

    def __init__(self, block: Block, options: Options) -> None:
        self.block, self.options, self.b = block, options, Rewriter(block, options)
        self.rewrites, self.most_rewrites = 0, REWRITES_PER_OP * (len(self._ops) + 10)
        self._rules = self._after_a_change = RuleIndex(())
        self._indexes: dict[tuple[Rule, ...], RuleIndex] = {}
        self._wide: set[Operation] = set()
        self._remarks: dict[tuple[str, Operation], str | None] = {}

    def within(self, block: Block) -> RuleSet:
        """One for an inner block, which need not index the same rules again."""
        inner = RuleSet(block, self.options)
        inner._indexes = self._indexes
        return inner

    @cached_property
    def _ops(self) -> list[Operation]:
        return ops_of(self.block)

    @cached_property
    def _by_signature(self) -> dict[Signature, list[Operation]]:
        found: dict[Signature, list[Operation]] = defaultdict(list)
        for op in self._ops:
            found[signature(op)].append(op)
        return found

    def run(self, rules: Sequence[Rule], settled: Sequence[Rule] = ()) -> bool:
        """Rewrite to a fixed point, and say whether any rule fired.

        The block is already at a fixed point of `settled`, so they wait until something changes.
        """
        self._rules = self._index(*rules)
        if not self._may_match():
            return False
        self._after_a_change = self._index(*settled, *rules)
        with np.errstate(all="ignore"):
            changed = rewrite_ops(self._start_walk, self)
        # A miss on an op that another rule then replaced is of no interest.
        for (id, op), reason in self._remarks.items():
            if self.options.remark and (reason is None or op.parent is not None):
                self.options.remark(id, op, reason)
        self._remarks.clear()
        return changed

    def _index(self, *rules: Rule) -> RuleIndex:
        if rules not in self._indexes:
            lossy, disabled = self.options.lossy, self.options.disabled
            self._indexes[rules] = RuleIndex(
                [r for r in rules if r.id not in disabled and (lossy or r.exactness != "lossy")]
            )
        return self._indexes[rules]

    def _may_match(self) -> bool:
        pairs = [(r, ops) for key, ops in self._by_signature.items() for r in self._rules[key]]
        return not all(r.among for r, _ in pairs) or any(r.among and r.among(x) for r, x in pairs)

    def _start_walk(self) -> list[Operation]:
        """List the ops that some rule wants to see."""
        self.b.forget_walk()
        self._wide.clear()
        idle: set[Operation] = set()
        for key, ops in self._by_signature.items():
            sieves = [rule.among for rule in self._after_a_change[key]]
            if all(sieves):
                idle |= set(ops).difference(*(sieve(ops) for sieve in sieves if sieve))
        return [op for op in self._ops if op not in idle]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.parent is not self.block or op in self._wide:
            return
        rules = self._rules[key := signature(op)]
        if len(key) > WIDE + 1:
            self._wide.add(op)
        if not rules:
            return
        b, options, quantized = self.b, self.options, None
        layer = g.layer_name(op) if options.after_rewrite else ""
        b.start(op, rewriter)
        for rule in rules:
            if not rule.quantized:
                if quantized is None:
                    quantized = isinstance(op, g.Op) and op.is_quantized
                if quantized:
                    continue
            reason = rule.attempt(op, b)
            if rewriter.has_done_action:
                self._fired(rule, op, layer)
                return
            if reason is not None and options.remark:
                self._remarks[rule.id, op] = reason

    def _fired(self, rule: Rule, op: Operation, layer: str) -> None:
        self._rules = self._after_a_change
        vars(self).pop("_ops", None)
        vars(self).pop("_by_signature", None)
        self.rewrites += 1
        if self.rewrites > self.most_rewrites:
            raise RuntimeError(f"the rules do not terminate; '{rule.id}' fired last")
        if self.options.remark:
            self._remarks[rule.id, op] = None
        if self.options.after_rewrite:
            self.options.after_rewrite(rule, layer)
