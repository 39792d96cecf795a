"""Reshapes merge with each other, and across the Transposes and elementwise ops between them."""

from __future__ import annotations

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ..analysis.strides import broadcast_in, shortest, steps_of
from ..matching import is_free_weight, private
from ..rule import Outcome, Rewriter, rule

LONGEST_CHAIN = 8
HIGHEST_RANK = 6
"""Runtimes transpose this many axes quickly. A rule makes no more, unless it found more."""


@rule("merge-reshapes", g.Reshape, quantized=True, after=g.Reshape)
def merge_reshapes(op: g.Reshape, b: Rewriter) -> Outcome:
    """reshape(reshape(x)) = reshape(x), which may be x."""
    inner = g.producer(op.x, g.Reshape)
    return inner and g.reshape(b, inner.x, op.shape)


@rule("shorten-views", g.Reshape, g.Transpose, quantized=True, after=(g.Reshape, g.Transpose))
def shorten_views(op: Op, b: Rewriter) -> Outcome:
    """A chain of Reshapes and Transposes is at most a Reshape, a Transpose and a Reshape."""
    chain = [op]
    while len(chain) < LONGEST_CHAIN and (
        view := private(chain[0].x, g.Reshape) or private(chain[0].x, g.Transpose)
    ):
        chain.insert(0, view)
    if len({type(view) for view in chain}) == 1:
        return None
    result = op.result.type.dims
    highest = max(HIGHEST_RANK, *(view.result.type.rank for view in chain))
    while len(chain) > 1:
        x = chain[0].x
        steps = steps_of(chain)
        plan = shortest(x.type.dims, steps, result)
        # Of two chains as long as each other, that which moves the data once is the better.
        longest = len(chain) - (len(steps) < 2)
        if plan and plan.length(x.type.dims, result) <= longest and len(plan.dims) <= highest:
            return g.reshape(b, g.transpose(b, g.reshape(b, x, plan.dims), plan.perm), result)
        del chain[0]
    return None


@rule("merge-reshapes-across-elementwise", g.Reshape)
def merge_reshapes_across_elementwise(op: g.Reshape, b: Rewriter) -> Outcome:
    """reshape(f(reshape(x), c)) = reshape(f(x, c')), where the constants can be reshaped."""
    links: list[tuple[Op, Value]] = []
    value = op.x
    while not (first := private(value, g.Reshape)):
        link = private(value, Op)
        if not link or not link.is_elementwise or link.is_quantized or len(links) == LONGEST_CHAIN:
            return None
        data = [x for x in link.inputs if not is_free_weight(b, x)]
        if len(data) != 1 or data[0].type.dims != op.x.type.dims or isinstance(link, g.BatchNorm):
            return None
        value = data[0]
        links.append((link, value))
    y = first.x
    for link, data in reversed(links):
        operands: list[Value] = []
        for x in link.inputs:
            dims = broadcast_in(x.type.dims, data.type.dims, y.type.dims)
            if dims is None:
                return f"an operand of {g.called(link)} does not broadcast in the first shape"
            operands.append(y if x is data else x if not x.type.rank else g.reshape(b, x, dims))
        y = b.like(link, *operands)
    return g.reshape(b, y, op.shape) if links else None


@rule("reshape-into-reduction", g.Reshape, after=g.Reduce)
def reshape_into_reduction(op: g.Reshape, b: Rewriter) -> Outcome:
    """A Reshape that only drops or restores the axes of a reduction is its `keepdims`."""
    reduction = private(op.x, g.Reduce)
    if not reduction or reduction.is_quantized:
        return None
    other = b.like(reduction, reduction.x, keepdims=not reduction.keepdims)
    return other if other.type.dims == op.shape else None
