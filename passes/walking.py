"""Runs xDSL's pattern walker."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from xdsl.ir import Operation, Region
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern


class _Escape(BaseException):
    """Carries an error past the walker, which would print the whole module, weights and all."""


class _Escaping(RewritePattern):
    def __init__(self, pattern: RewritePattern) -> None:
        self.pattern = pattern

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        try:
            self.pattern.match_and_rewrite(op, rewriter)
        except Exception as error:
            raise _Escape(error) from None


class _Selection(Region):
    """Shows the walker some ops of a region, and spares it the rest and all that is nested."""

    def __init__(self, select: Callable[[], Sequence[Operation]]) -> None:
        super().__init__()
        self.select = select

    def walk(self, *, reverse: bool = False, region_first: bool = False) -> Iterator[Operation]:
        return reversed(self.select()) if reverse else iter(self.select())


def rewrite_ops(
    select: Callable[[], Sequence[Operation]],
    pattern: RewritePattern,
    *,
    walk_reverse: bool = False,
    apply_recursively: bool = True,
) -> bool:
    """Rewrite the ops that `select` lists when each walk starts."""
    return rewrite_region(
        _Selection(select), pattern, walk_reverse=walk_reverse, apply_recursively=apply_recursively
    )


def rewrite_region(
    region: Region,
    pattern: RewritePattern,
    *,
    walk_reverse: bool = False,
    apply_recursively: bool = True,
) -> bool:
    """`PatternRewriteWalker.rewrite_region`, with a pattern's errors raised as they are."""
    walker = PatternRewriteWalker(
        _Escaping(pattern), walk_reverse=walk_reverse, apply_recursively=apply_recursively
    )
    try:
        return walker.rewrite_region(region)
    except _Escape as escape:
        (error,) = escape.args
    raise error
