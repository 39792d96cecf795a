"""Goes through blocks and their ops, by hand or with xDSL's pattern walker."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from ..dialects import graph as g
from ..dialects.module import functions


def ops_of(block: Block) -> list[Operation]:
    """`list(block.ops)`, which takes four times as long: it counts them first."""
    ops: list[Operation] = []
    op = block.first_op
    while op is not None:
        ops.append(op)
        op = op.next_op
    return ops


def blocks_from(block: Block) -> Iterator[Block]:
    """A block, and those of its branches and loops at any depth. Each may be rewritten in turn."""
    yield block
    for op in ops_of(block):
        if isinstance(op, g.Control):
            for inner in op.blocks:
                yield from blocks_from(inner)


def all_blocks(module: ModuleOp) -> Iterator[Block]:
    for function in functions(module):
        yield from blocks_from(function.body.block)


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
