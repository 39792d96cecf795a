"""Softmax and the norms, as exporters write them out for opsets that lack them."""

from __future__ import annotations

import numpy as np

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ...dialects.graph.norms import TrailingNorm
from ..matching import either_order, few_readers, private, with_number
from ..rule import Outcome, Rewriter, rule


def _reduction(value: Value, kind: type[g.Reduce]) -> g.Reduce | None:
    op = private(value, kind)
    return op if op and op.keepdims and op.axes and op.x.type.element == op.element else None


def _centred(value: Value, kind: type[g.Reduce], axes: tuple[int, ...]) -> Value | None:
    """`x`, if `value` is a private `x - reduce(x)` over these axes."""
    difference = private(value, g.Sub)
    centre = difference and _reduction(difference.inputs[1], kind)
    return (
        centre.x
        if difference and centre and (centre.x, centre.axes) == (difference.x, axes)
        else None
    )


@rule("recognize-softmax", g.Div, exactness="rounding", after=g.Exp)
def recognize_softmax(op: Op, b: Rewriter) -> Outcome:
    """e / sum(e) = softmax(x) for e = exp(x - max(x))."""
    powers, total = g.producer(op.x, g.Exp), _reduction(op.inputs[1], g.ReduceSum)
    if not powers or not total or total.x is not op.x or len(total.axes) > 1:
        return None
    if not few_readers(op.x, 2):
        return f"{g.called(powers)} has other readers"
    x = _centred(powers.x, g.ReduceMax, total.axes)
    return b(g.Softmax, x, axis=min(total.axes)) if x else "the maximum is not subtracted first"


def _under_root(b: Rewriter, op: Op) -> tuple[Value, Value] | None:
    """`x` and `v`, if `op` is `x / sqrt(v)` or `x * v ** -0.5`."""
    for x, other in either_order(op):
        root = private(other, g.Sqrt if type(op) is g.Div else g.Pow)
        if root and (type(op) is g.Div or _exponent(b, root) == -0.5):
            return x, root.x
    return None


def _exponent(b: Rewriter, power: Op) -> float | None:
    found = with_number(b, power)
    return found and found[1]


def _is_square(b: Rewriter, value: Value, x: Value) -> bool:
    op = private(value, Op)
    if type(op) is g.Mul:
        return op is not None and list(op.inputs) == [x, x]
    return op is not None and type(op) is g.Pow and op.x is x and _exponent(b, op) == 2


@rule("recognize-rms-norm", g.Div, g.Mul, exactness="rounding", after=(g.Sqrt, g.Pow))
def recognize_rms_norm(op: Op, b: Rewriter) -> Outcome:
    """x / sqrt(mean(x * x) + epsilon) = rms_norm(x, 1), over the last axes."""
    if not (found := _under_root(b, op)):
        return None
    x, variance = found
    power, epsilon = with_number(b, private(variance, g.Add)) or (variance, 0.0)
    mean = _reduction(power, g.ReduceMean)
    if not mean or not _is_square(b, mean.x, x):
        return None
    axis = mean.axes[0]
    if mean.axes != tuple(range(axis, x.type.rank)):
        return "the mean is not over the last axes"
    if x.type.dtype not in (np.float16, np.float32) or not 0 <= epsilon < np.inf:
        return "ONNX takes a norm's statistics in float32"
    shape = x.type.with_dims(x.type.dims[axis:]).static_shape
    if 0 in shape:
        return "runtimes refuse a norm over no elements"
    ones = np.broadcast_to(np.ones((), x.type.dtype), shape)
    return b(g.RmsNorm, x, ones, axis=axis, epsilon=epsilon)


@rule("recognize-layer-norm", g.RmsNorm, exactness="rounding")
def recognize_layer_norm(op: g.RmsNorm, b: Rewriter) -> Outcome:
    """rms_norm(x - mean(x)) = layer_norm(x)."""
    x = _centred(op.x, g.ReduceMean, tuple(range(op.axis, op.x.type.rank)))
    return x and b(g.LayerNorm, x, op.inputs[1], axis=op.axis, epsilon=op.epsilon)


@rule("parameters-into-norm", g.Mul, g.Add, exactness="rounding", after=TrailingNorm)
def parameters_into_norm(op: Op, b: Rewriter) -> Outcome:
    """norm(x, 1) * w = norm(x, w), and layer_norm(x, w) + c = layer_norm(x, w, c)."""
    for y, parameter in either_order(op):
        norm = private(y, TrailingNorm)
        if not norm or len(norm.inputs) > 2 or parameter.type.dims != y.type.dims[norm.axis :]:
            continue
        if type(op) is g.Mul and all(b.uniform(scale) == 1 for scale in norm.inputs[1:]):
            return b.like(norm, norm.x, parameter)
        if type(op) is g.Add and isinstance(norm, g.LayerNorm):
            return b.like(norm, *norm.inputs, parameter)
    return None


@rule("casts-into-norm", g.Cast)
def casts_into_norm(op: g.Cast, b: Rewriter) -> Outcome:
    """f16(norm(f32(x))) = norm(x): on float16, Softmax and the norms compute in float32."""
    norm = private(op.x, Op)
    if not isinstance(norm, TrailingNorm | g.Softmax | g.LogSoftmax):
        return None
    if op.element != np.float16 or norm.is_quantized or norm.element != np.float32:
        return None
    operands: list[Value | g.Array] = []
    for value in norm.inputs:
        cast, data = g.producer(value, g.Cast), b.array(value)
        if cast and cast.x.type.element == np.float16:
            operands.append(cast.x)
        elif data is not None and np.array_equal(
            half := g.compact(data).astype(np.float16), g.compact(data)
        ):
            operands.append(np.broadcast_to(half, data.shape))
        else:
            return None
    return b.like(norm, *operands)


def _along_channels(b: Rewriter, parameter: Value, x: Value) -> Value | None:
    """Build the vector that `parameter` is, if it has one element for each channel of `x`."""
    channels, image = x.type.dims[1], (1,) * (x.type.rank - 2)
    fits = parameter.type.dims in ((channels, *image), (1, channels, *image))
    return g.reshape(b, parameter, (channels,)) if fits else None


# Late, since a convolution after it may take the scale and the bias, which saves more.
@rule("recognize-group-norm", g.Add, exactness="rounding", phase="settle", after=g.Mul)
def recognize_group_norm(op: Op, b: Rewriter) -> Outcome:
    """reshape(instance_norm(reshape(x, [n, groups, -1]))) * w + c = group_norm(x, w, c)."""
    for scaled, bias in either_order(op):
        product = private(scaled, g.Mul)
        for y, scale in either_order(product) if product else ():
            back = private(y, g.Reshape)
            norm = back and private(back.x, g.InstanceNorm)
            split = norm and g.producer(norm.x, g.Reshape)
            if not norm or not split or norm.is_quantized or y.type.rank < 3:
                continue
            (batch, channels, *_), groups = y.type.dims, split.shape[1]
            if (
                split.shape[0] != batch
                or not isinstance(channels, int)
                or not groups
                or channels % groups != 0
            ):
                return "the groups are not of whole channels"
            if [b.uniform(vector) for vector in norm.inputs[1:]] != [1, 0]:
                return "the instance norm has parameters of its own"
            vectors = [_along_channels(b, parameter, y) for parameter in (scale, bias)]
            if all(vectors):
                x = g.reshape(b, split.x, y.type.dims)
                return b(g.GroupNorm, x, *vectors, groups=groups, epsilon=norm.epsilon)
    return None
