"""Fold constant scales and shifts, batch normalisation among them, into a neighbour's weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ...dialects import graph as g
from ...dialects.fields import Invalid, integers, require
from ...dialects.graph.norms import TrailingNorm
from ...dialects.graph.types import DType
from ...dialects.symbolic import Dims
from ..analysis.affine import (
    ARITHMETIC,
    LINKS,
    TRAINING,
    Affine,
    affine_of,
    constant,
    link_input,
    rounded,
    scaled,
    wide,
)
from ..analysis.sensitivity import why_rounded
from ..matching import is_free_weight, private
from ..rule import Outcome, Rewriter, is_private, rule, why_shared

OpT = TypeVar("OpT", bound=g.Op)
_CHANNEL_NORMS = g.BatchNorm, g.InstanceNorm, g.GroupNorm


def _before(op: g.Op, kind: type[OpT] | tuple[type[OpT], ...]) -> OpT | None:
    """The float op of this kind whose result `op` may scale or shift."""
    x = link_input(op)
    if x is None or not isinstance(owner := x.owner, kind):
        return None
    return owner if owner.x.type.is_float and owner.x.type.dtype == x.type.dtype else None


def _absorbed(op: g.Op, b: Rewriter, target: g.Op) -> Affine:
    if reason := why_shared(target.result):
        raise Invalid(reason)
    return affine_of(op, b)


def _scaled_weights(
    b: Rewriter, value: g.Value, scale: g.Array, split: Dims | None = None
) -> g.Value:
    """Scale the weights, seen in the shape `split` if there is one."""
    if not np.count_nonzero(scale != 1):
        return value
    weights = constant(b, value, "the weight tensor")
    if reason := b.why_too_big(weights.nbytes, value, cap=np.inf):
        raise Invalid(reason)
    seen = weights if split is None else weights.reshape(integers(split))
    scale = scale.reshape((1,) * (seen.ndim - scale.ndim) + scale.shape)
    return b.constant(scaled(seen, scale).reshape(weights.shape))


def _new_bias(
    b: Rewriter, bias: Sequence[g.Value], link: Affine, dtype: DType, weight: float = 1
) -> list[g.Array]:
    """The bias operand after `link`, given the list of none or one that there is now."""
    if not bias and not link.shifts:
        return []
    old = wide(b, bias[0], "the bias") * weight if bias else 0
    return [rounded(old * link.scale + link.shift, dtype)]


def _into_conv(op: g.Op, b: Rewriter) -> Outcome:
    if (conv := _before(op, g.Convolution)) is None:
        return None
    x, w, *bias = conv.inputs
    link = _absorbed(op, b, conv).vectors(1, conv.result.type.dims[1])
    if isinstance(op, g.Sub) and link.scales and "scale-into-conv" in b.options.disabled:
        return "negating the weights needs scale-into-conv"
    bias = _new_bias(b, bias, link, x.type.dtype)
    ones = (1,) * (w.type.rank - 2)
    if isinstance(conv, g.ConvTranspose):
        inputs, outputs, *kernel = w.type.dims
        split = (conv.groups, inputs // conv.groups, outputs, *kernel)
        w = _scaled_weights(b, w, link.scale.reshape(conv.groups, 1, -1, *ones), split)
    else:
        w = _scaled_weights(b, w, link.scale.reshape(-1, 1, *ones))
    return b.like(conv, x, w, *bias)


@rule("scale-into-conv", g.Mul, g.Div, exactness="rounding", after=g.Convolution)
def scale_into_conv(op: g.Op, b: Rewriter) -> Outcome:
    """`conv(x, W, B) * s = conv(x, W * s, B * s)`, for one `s` per output channel."""
    return _into_conv(op, b)


@rule("shift-into-conv", g.Add, g.Sub, exactness="rounding", after=g.Convolution)
def shift_into_conv(op: g.Op, b: Rewriter) -> Outcome:
    """`conv(x, W, B) + t = conv(x, W, B + t)`, for one `t` per output channel."""
    return _into_conv(op, b)


@rule("batchnorm-into-conv", g.BatchNorm, exactness="rounding", after=g.Convolution)
def batchnorm_into_conv(op: g.Op, b: Rewriter) -> Outcome:
    """Batch normalisation of a convolution's channels goes into its weights and bias."""
    return _into_conv(op, b)


@rule("scale-into-next-conv", g.Conv, exactness="rounding", phase="merge", after=(g.Mul, g.Div))
def scale_into_next_conv(op: g.Conv, b: Rewriter) -> Outcome:
    """`conv(x * s, W) = conv(x, W * s)`, for one `s` per input channel."""
    (scaled_x, w, *bias), inner = op.inputs, op.x.owner
    if not isinstance(inner, (g.Mul, g.Div)) or not scaled_x.type.is_float:
        return None
    if (x := link_input(inner)) is None:
        return None
    if reason := why_shared(scaled_x) or why_rounded(op.result):
        return reason
    outputs, inputs, *kernel = w.type.dims
    scale = affine_of(inner, b).vectors(1, inputs * op.groups).scale
    scale = scale.reshape(op.groups, 1, -1, *[1] * len(kernel))
    w = _scaled_weights(b, w, scale, (op.groups, outputs // op.groups, inputs, *kernel))
    return b.like(op, x, w, *bias)


@rule("shift-into-next-conv", g.Conv, exactness="lossy", phase="merge", after=(g.Add, g.Sub))
def shift_into_next_conv(op: g.Conv, b: Rewriter) -> Outcome:
    """`conv(x + t, W, B) = conv(x, W, B + conv(t, W))`, for one `t` per channel and no padding.

    Where `t` centres `x`, the sum then loses the digits that the shift would have kept.
    """
    (shifted, w, *bias), inner = op.inputs, op.x.owner
    if not isinstance(inner, (g.Add, g.Sub)) or shifted.type.dtype not in (np.float32, np.float64):
        return None  # float16 would lose too much where the shift centres large values
    if (x := link_input(inner)) is None or x.type.dims != shifted.type.dims:
        return None
    if reason := "the padding is not shifted" if any(op.pads) else why_shared(shifted):
        return reason
    outputs, inputs, *_ = w.type.dims
    link = affine_of(inner, b).vectors(1, inputs * op.groups)
    if link.scales:
        return None
    weights = constant(b, w, "the weight tensor")
    sums = weights.sum(tuple(range(2, weights.ndim)), np.float64)
    shift = sums.reshape(op.groups, -1, sums.shape[1]) * link.shift.reshape(op.groups, 1, -1)
    old = wide(b, bias[0], "the bias") if bias else 0
    return b.like(op, x, w, rounded(old + shift.sum(2).reshape(outputs), x.type.dtype))


@rule("affine-into-batchnorm", *LINKS, exactness="rounding", after=_CHANNEL_NORMS)
def affine_into_batchnorm(op: g.Op, b: Rewriter) -> Outcome:
    """A scale or shift per channel goes into the parameters of a batch, instance or group norm."""
    norm = _before(op, _CHANNEL_NORMS)
    if norm is None:
        return None
    if isinstance(norm, g.BatchNorm) and b.options.training:
        return TRAINING
    x, gamma, beta, *statistics = norm.inputs
    link = _absorbed(op, b, norm).vectors(getattr(norm, "axis", 1), gamma.type.dims[0])
    beta = rounded(wide(b, beta) * link.scale + link.shift, beta.type.dtype)
    return b.like(norm, x, _scaled_weights(b, gamma, link.scale), beta, *statistics)


@rule("affine-chain-to-batchnorm", *LINKS, exactness="rounding", after=ARITHMETIC)
def affine_chain_to_batchnorm(op: g.Op, b: Rewriter) -> Outcome:
    """Two scales or shifts per channel, after a convolution with run-time weights, are one norm."""
    inner = _before(op, ARITHMETIC)
    conv = inner and _before(inner, g.Convolution)
    if inner is None or conv is None or b.array(conv.inputs[1]) is not None:
        return None
    if b.options.training:
        return TRAINING
    y = conv.result
    link = affine_of(inner, b).then(_absorbed(op, b, inner)).vectors(1, y.type.dims[1])
    gamma, beta = (rounded(part, y.type.dtype) for part in link)
    require(((gamma != 0) == (link.scale != 0)).all(), f"the scale underflows {y.type.dtype}")
    return b(g.BatchNorm, y, gamma, beta, np.zeros_like(beta), np.ones_like(beta), epsilon=0.0)


@rule("affine-into-layernorm", *LINKS, exactness="rounding", after=TrailingNorm)
def affine_into_layernorm(op: g.Op, b: Rewriter) -> Outcome:
    """A scale or shift along the normalised axes goes into a layer or RMS norm's parameters."""
    norm = _before(op, TrailingNorm)
    if norm is None:
        return None
    x, gamma, *beta = norm.inputs
    link = _absorbed(op, b, norm)
    if not link.varies_only_along(range(norm.axis, x.type.rank)):
        return "the constant varies along axes that are not normalised"
    if link.shifts and isinstance(norm, g.RmsNorm):
        return "an RMS norm has no bias"
    shape = x.type.with_dims(x.type.dims[norm.axis :]).static_shape
    if reason := b.why_too_big(
        (1 + link.shifts) * math.prod(shape) * x.type.dtype.itemsize, gamma, *beta
    ):
        return reason
    link = Affine(*(np.broadcast_to(p.reshape(p.shape[norm.axis :]), shape) for p in link))
    if link.scales:
        gamma = scaled(*np.broadcast_arrays(constant(b, gamma), link.scale))
    return b.like(norm, x, gamma, *_new_bias(b, beta, link, x.type.dtype))


@rule("affine-into-gemm", *LINKS, exactness="rounding", after=g.Gemm)
def affine_into_gemm(op: g.Op, b: Rewriter) -> Outcome:
    """A scale or shift per output column goes into a Gemm's weights and bias."""
    if (gemm := _before(op, g.Gemm)) is None:
        return None
    x, w, *bias = gemm.inputs
    link = _absorbed(op, b, gemm).vectors(1, gemm.result.type.dims[1])
    rows = math.prod(bias[0].type.static_shape[:-1]) if bias else 1
    if rows > 1 and (
        reason := b.why_too_big(rows * link.shift.size * x.type.dtype.itemsize, *bias)
    ):
        return reason
    bias = _new_bias(b, bias, link, x.type.dtype, gemm.beta)
    w = _scaled_weights(b, w, link.scale[:, None] if gemm.trans_b else link.scale)
    return b.like(gemm, x, w, *bias, beta=1.0)


@rule("affine-into-gemm", g.Mul, g.Div, g.BatchNorm, exactness="rounding", after=(g.Add, g.MatMul))
def affine_into_matmul(op: g.Op, b: Rewriter) -> Outcome:
    """`(x @ W + t) * s = x @ (W * s) + t * s`, with or without `t`."""
    add = _before(op, g.Add)
    product = _before(add or op, g.MatMul)
    if product is None or product.inputs[1].type.rank < 2 or b.array(product.inputs[1]) is None:
        return None
    link = _absorbed(op, b, add or product)
    link = _absorbed(add, b, product).then(link) if add else link
    (x, w), result = product.inputs, op.result.type
    link = link.vectors(result.rank - 1, result.dims[-1])
    bias = _new_bias(b, (), link, result.dtype)
    y = b.like(product, x, _scaled_weights(b, w, link.scale))
    return b(g.Add, y, *bias) if bias else y


@rule("raise-batchnorm-above-reshape", g.BatchNorm, phase="sink", after=g.Reshape)
def raise_batchnorm_above_reshape(op: g.BatchNorm, b: Rewriter) -> Outcome:
    """Batch normalisation moves above a reshape that leaves its channel axis whole."""
    reshape = g.producer(op.x, g.Reshape)
    if reshape is None or reshape.x.type.rank < 3:
        return None
    if reason := TRAINING if b.options.training else why_shared(op.x):
        return reason

    def place(x: g.Tensor, axis: int) -> Dims:
        return x.dims[axis], x.with_dims(x.dims[axis + 1 :]).size

    source, channels = reshape.x.type, place(op.x.type, op.axis)
    axes = [axis for axis in range(source.rank) if place(source, axis) == channels]
    if not axes:
        return "the reshape splits or merges the channel axis"
    axis = 1 if 1 in axes else axes[0]
    product = private(reshape.x, g.MatMul)
    folds = product and axis == source.rank - 1 and is_free_weight(b, product.inputs[1])
    if axis != 1 and op.axis == 1 and not (folds or b.options.eager):
        return "off axis 1, ONNX would need two nodes for it"
    return b.like(reshape, b.like(op, reshape.x, *op.inputs[1:], axis=axis))


@rule("sink-batchnorm-below-slice", g.Slice, phase="sink", after=g.BatchNorm)
def sink_batchnorm_below_slice(op: g.Slice, b: Rewriter) -> Outcome:
    """Batch normalisation moves below a slice that keeps every channel, in order."""
    norm = g.producer(op.x, g.BatchNorm)
    if norm is None or not is_private(op.x):
        return None
    if b.options.training:
        return TRAINING
    if op.windows[norm.axis] != (0, op.x.type.dims[norm.axis], 1):
        return "the slice drops or reorders channels"
    return b.like(norm, b.like(op, norm.x), *norm.inputs[1:])
