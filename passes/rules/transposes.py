"""Transposes sink towards the results, where they meet and cancel."""

from __future__ import annotations

from ...dialects import graph as g
from ...dialects.graph import Op
from ..analysis.permutations import (
    compose,
    laid_out,
    moves_data,
    permute,
    rebuild,
    restated,
    source,
)
from ..analysis.transposing import Climb, Sinking
from ..matching import is_weight
from ..rule import Outcome, Rewriter, is_elementwise, is_private, rule

CLIMB = 8
"""How many ops a Transpose is raised through at once."""


@rule("merge-transposes", g.Transpose, quantized=True, after=g.Transpose)
def merge_transposes(op: g.Transpose, b: Rewriter) -> Outcome:
    """transpose(transpose(x, p), q) = transpose(x, p[q]), which may be x."""
    inner = g.producer(op.x, g.Transpose)
    return inner and g.transpose(b, inner.x, compose(inner.perm, op.perm))


@rule("transpose-to-reshape", g.Transpose, quantized=True, phase="settle")
def transpose_to_reshape(op: g.Transpose, b: Rewriter) -> Outcome:
    """A Transpose that keeps the order of the axes longer than 1 is a Reshape."""
    return None if moves_data(op.x.type.dims, op.perm) else g.reshape(b, op.x, op.result.type.dims)


@rule(
    "sink-transpose-unary", Op, quantized=True, phase="sink", only=is_elementwise, after=g.Transpose
)
def sink_below_unary(op: Op, b: Rewriter) -> Outcome:
    """f(transpose(x)) = transpose(f(x)) for an elementwise f, with any axis remapped."""
    return _sink(op, b) if len(laid_out(op)) == 1 else None


@rule(
    "sink-transpose-binary",
    Op,
    quantized=True,
    phase="sink",
    only=is_elementwise,
    after=g.Transpose,
)
def sink_below_binary(op: Op, b: Rewriter) -> Outcome:
    """op(transpose(x), transpose(z)) = transpose(op(x, z)). A constant is permuted back."""
    return _sink(op, b) if len(laid_out(op)) > 1 else None


@rule(
    "sink-transpose-axis-op",
    Op,
    quantized=True,
    phase="sink",
    only=lambda kind: kind.is_view,
    after=g.Transpose,
)
def sink_below_view(op: Op, b: Rewriter) -> Outcome:
    """op(transpose(x), ..) = transpose(op'(x, ..)) for Concat, Pad, Slice and other views."""
    return _sink(op, b)


def _mixes(kind: type[Op]) -> bool:
    return not (kind.is_view or kind.is_elementwise or kind is g.Constant)


@rule(
    "sink-transpose-axis-op",
    Op,
    exactness="rounding",
    quantized=True,
    phase="sink",
    only=_mixes,
    after=g.Transpose,
)
def sink_below_axis_op(op: Op, b: Rewriter) -> Outcome:
    """The same for Softmax, norms, reductions and dense layers, which may sum in another order."""
    return _sink(op, b)


def _sink(op: Op, b: Rewriter) -> Outcome:
    sources = [found for value in laid_out(op) if (found := source(b, value))]
    first = max(
        sources, key=lambda t: (len(t.perm), moves_data(t.x.type.dims, t.perm)), default=None
    )
    if first is None or not restated(b, op, first.perm):
        return None
    if not Sinking(b, first.perm).pays(op):
        return f"moving {g.called(first)} below it would add an op"
    back = g.inverse(first.perm)
    moved, after = rebuild(b, op, [permute(b, value, back) for value in laid_out(op)], first.perm)
    return g.transpose(b, moved, after)


@rule("raise-transpose", g.Transpose, exactness="rounding", quantized=True, phase="settle")
@rule("raise-transpose", g.Transpose, exactness="rounding", quantized=True, phase="merge")
def raise_transpose(op: g.Transpose, b: Rewriter) -> Outcome:
    """transpose(op(x, z)) = op(transpose(x), transpose(z)), where that leaves fewer Transposes."""
    top = g.producer(op.x, Op)
    if top is None or is_weight(b, op.x):
        return None
    is_shared = not is_private(op.x)
    b.before = top if is_shared else op
    climb = Climb(b, op.perm, counts_on_merging=not is_shared)
    cost = climb.cost_above(top, CLIMB)
    if cost is None or cost + is_shared >= 1:  # `op` itself is the one that is saved
        b.before = op
        return None
    y = climb.build(top)
    if is_shared:
        b.replace(op.x, g.transpose(b, y, g.inverse(op.perm)))
    return y
