"""Groups of small ops become the one op that they spell out."""

from __future__ import annotations

import math

from ...dialects import graph as g
from ...dialects.graph import Op
from ..matching import either_order, private, with_number
from ..rule import Outcome, Rewriter, rule, why_shared


@rule("recognize-leaky-relu", g.Max)
def recognize_leaky_relu(op: Op, b: Rewriter) -> Outcome:
    """max(x, a * x) = leaky_relu(x, a) for 0 < a <= 1."""
    for x, scaled in either_order(op):
        found = with_number(b, g.producer(scaled, g.Mul))
        if found and found[0] is x and x.type.is_float:
            alpha = found[1]
            if not 0 < alpha <= 1:
                return f"the slope {alpha:g} is not in (0, 1]"
            if x.type.dtype.itemsize > 4:
                return "ONNX keeps a slope in float32"
            return why_shared(scaled) or b(g.LeakyRelu, x, alpha=alpha)
    return None


def _clamp(op: Op, b: Rewriter, *, at_zero: bool) -> Outcome:
    if not (found := with_number(b, op)):
        return None
    x, bound = found
    if at_zero != (bound == 0 and x.type.is_float):
        return None
    if math.isnan(bound):
        return "the bound is NaN"
    return b(g.Clamp, x, min=bound) if type(op) is g.Max else b(g.Clamp, x, max=bound)


@rule("recognize-clamp", g.Max, g.Min)
def recognize_clamp(op: Op, b: Rewriter) -> Outcome:
    """max(x, c) = clamp(x, min=c), and min(x, c) = clamp(x, max=c)."""
    return _clamp(op, b, at_zero=False)


@rule("recognize-clamp", g.Max, g.Min, exactness="rounding")
def recognize_relu(op: Op, b: Rewriter) -> Outcome:
    """The same for a float `c` of zero, but for the sign of a zero."""
    return _clamp(op, b, at_zero=True)


@rule("recognize-channel-shuffle", g.Reshape, quantized=True, after=g.Transpose)
def recognize_channel_shuffle(op: g.Reshape, b: Rewriter) -> Outcome:
    """Splitting an axis in two, swapping those and joining them again is a ChannelShuffle."""
    swap = private(op.x, g.Transpose)
    split = swap and private(swap.x, g.Reshape)
    if not swap or not split or split.x.type.dims != op.shape:
        return None
    axis = next((axis for axis, origin in enumerate(swap.perm) if axis != origin), 0)
    dims, rank = split.shape, len(split.shape)
    if swap.perm != (*range(axis), axis + 1, axis, *range(axis + 2, rank)):
        return None
    if op.shape != (*dims[:axis], dims[axis] * dims[axis + 1], *dims[axis + 2 :]):
        return None
    if 1 in dims[axis : axis + 2] or op.x.type.is_per_axis:
        return None
    return b(g.ChannelShuffle, split.x, groups=dims[axis], axis=axis)
