"""Applies patterns to the ops of a block, in time that grows no faster than their operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.ir import Block, Operation, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from .walking import ops_of, rewrite_ops

WIDE = 32
"""xDSL copies all of an op's operands to change one, so a wider op changes them all at once."""


class Sweeper:
    """Walks a block's own ops, and not those in their regions."""

    skipped: tuple[type[Operation], ...] = ()
    """The ops that no pattern is given."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self._waiting: dict[Operation, dict[int, SSAValue]] = {}

    def sweep(self, *patterns: RewritePattern, reverse: bool = False, every: bool = False) -> None:
        """Give each op, once, to the patterns until one rewrites it, or to `every` one."""
        each = _InTurn(self, patterns, every)
        rewrite_ops(self._ops, each, walk_reverse=reverse, apply_recursively=False)
        for op in list(self._waiting):
            self.settle(op, PatternRewriter(op))

    def _ops(self) -> list[Operation]:
        return [op for op in ops_of(self.block) if type(op) not in self.skipped]

    def redirect(
        self,
        old: SSAValue,
        new: SSAValue,
        rewriter: PatternRewriter,
        only: Callable[[Use], bool] | None = None,
    ) -> None:
        """Have the readers of `old` read `new`; a wide one by its turn, or the end of the sweep."""

        def at_once(use: Use) -> bool:
            if only and not only(use):
                return False
            if is_wide := len(use.operation.operands) > WIDE:
                self._waiting.setdefault(use.operation, {})[use.index] = new
            return not is_wide

        rewriter.replace_uses_with_if(old, new, at_once)

    def settle(self, op: Operation, rewriter: PatternRewriter) -> None:
        """Give an op the operands that it waits for."""
        if changes := self._waiting.pop(op, None):
            op.operands = [changes.get(index, x) for index, x in enumerate(op.operands)]
            rewriter.notify_op_modified(op)


class _InTurn(RewritePattern):
    def __init__(self, sweeper: Sweeper, patterns: Sequence[RewritePattern], goes_on: bool) -> None:
        self.sweeper, self.patterns, self.goes_on = sweeper, patterns, goes_on

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.parent is self.sweeper.block:
            self.sweeper.settle(op, rewriter)
            rewriter.has_done_action = False
            for pattern in self.patterns:
                pattern.match_and_rewrite(op, rewriter)
                if rewriter.has_done_action and not self.goes_on:
                    return
