"""Rewrite ops in the forms that a target prefers. None of these is in the default pipeline."""

from __future__ import annotations

import math

from ...dialects import graph as g
from ...dialects.graph.types import product
from ..analysis.ranges import Interval, stored_as
from ..rule import Outcome, Rewriter, rule
from .folding import splat


def _is_pointwise(op: g.Conv) -> bool:
    """Whether a convolution is a matrix product: one tap, stride 1, no padding and one group."""
    return set(op.kernel_shape) == {1} and not op.strides and not op.pads and op.groups == 1


@rule("pointwise-conv-to-gemm", g.Conv, exactness="rounding", phase="request")
def pointwise_conv_to_gemm(op: g.Conv, b: Rewriter) -> Outcome:
    """A 1x1 convolution is a Gemm on channels-last pixels."""
    x, w, *bias = op.inputs
    if not _is_pointwise(op) or not x.type.is_float or x.type.dtype != op.result.type.dtype:
        return None
    batch, channels, *image = x.type.dims
    outputs, last = w.type.dims[0], (0, *range(2, x.type.rank), 1)
    rows = g.reshape(b, g.transpose(b, x, last), (batch * product(image), channels))
    y = b(g.Gemm, rows, g.reshape(b, w, (outputs, channels)), *bias, trans_b=True)
    return g.transpose(b, g.reshape(b, y, (batch, *image, outputs)), g.inverse(last))


@rule("mean-to-average-pool", g.ReduceMean, exactness="rounding", phase="request")
def mean_to_average_pool(op: g.ReduceMean, b: Rewriter) -> Outcome:
    """The mean over the last two of four axes is an average pool over the whole image."""
    if op.x.type.rank != 4 or op.axes != (2, 3) or not op.x.type.is_float:
        return None
    pooled = b(g.AveragePool, op.x, kernel=op.x.type.dims[2:])
    return g.reshape(b, pooled, op.result.type.dims)


@rule("batch-matmul-to-matmul", g.MatMul, exactness="rounding", phase="request")
def batch_matmul_to_matmul(op: g.MatMul, b: Rewriter) -> Outcome:
    """A batch of products with one right operand is one product of all the rows."""
    x, w = op.inputs
    if x.type.rank < 3 or w.type.rank < 2:
        return None
    if product(w.type.dims[:-2]) != 1:
        return "the right operand differs between batches"
    rows = g.reshape(b, x, (product(x.type.dims[:-1]), x.type.dims[-1]))
    y = b.like(op, rows, g.reshape(b, w, w.type.dims[-2:]))
    return g.reshape(b, y, op.result.type.dims)


@rule("expand-composite", g.Clamp, phase="request")
def expand_clamp(op: g.Clamp, b: Rewriter) -> Outcome:
    """A clamp is a maximum and a minimum with splats."""
    y, scalar = op.x, op.x.type.with_dims(())
    low, high = stored_as(scalar.dtype, Interval(op.min, op.max))
    if op.min != -math.inf:
        y = b(g.Max, y, splat(b, low, scalar))
    return y if op.max == math.inf else b(g.Min, y, splat(b, high, scalar))


@rule("expand-composite", g.ChannelShuffle, phase="request")
def expand_channel_shuffle(op: g.ChannelShuffle, b: Rewriter) -> Outcome:
    """A channel shuffle is a reshape, a transpose and a reshape."""
    return op.decompose(b, op.x)
