"""Standard activations, reductions and norms that have no graph op of their own."""

from __future__ import annotations

import math

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import flag, integer, integers, real, require
from ....dialects.graph import Value
from ....dialects.graph.attention import swap_last
from ..node import Imported, Node, resolve_axis, supported
from ..ops.elementwise import open_bounds
from ..ops.reductions import reduced_axes
from ..ops.windows import pool_attributes
from .table import cast, chained, meaning, optional, padded, wide


@meaning("Clip")
def _clip(n: Node) -> Value:
    """With bounds that are data. One that is not a number bounds nothing, as in ONNX Runtime."""
    b, x = n.b, n.input(0)
    least, largest = open_bounds(x.type.dtype)
    for index, beyond, side in ((1, g.Less, {"min": least}), (2, g.Greater, {"max": largest})):
        if n.has(index):
            bound = g.reshape(b, n.input(index), ())
            x = b(g.Where, b(beyond, x, bound), bound, x)
        else:
            x = b(g.Clamp, x, **side)
    return x


@meaning("Mean")
def _mean(n: Node) -> Value:
    b, terms = n.b, [wide(n.b, n.b.value(x)) for x in n.all_operands()]
    mean = b(g.Div, chained(b, g.Add, terms), float(len(terms)))
    return cast(b, mean, n.input(0).type.dtype)


@meaning("Shrink")
def _shrink(n: Node) -> Value:
    b, x = n.b, wide(n.b, n.input(0))
    bias, limit = n.get("bias", real, 0.0), n.get("lambd", real, 0.5)
    upper = b(g.Where, b(g.Greater, x, limit), b(g.Sub, x, bias), 0.0)
    y = b(g.Where, b(g.Less, x, -limit), b(g.Add, x, bias), upper)
    return cast(b, y, n.input(0).type.dtype)


@meaning("CumProd")
def _cum_prod(n: Node) -> Value:
    """Each step doubles how many factors an element has."""
    b, x = n.b, n.input(0)
    axis, sign = (
        resolve_axis(integer(n.scalar(1)), x.type.rank),
        1 - 2 * n.get("reverse", flag, False),
    )
    size = integer(x.type.dims[axis])

    def shifted(y: Value, distance: int) -> Value:
        return padded(b, y, axis, sign * distance, -sign * distance, 1)

    y = wide(b, x) if x.type.is_float else x
    y = shifted(y, 1) if n.get("exclusive", flag, False) and size else y
    for step in range(max(size - 1, 0).bit_length()):
        y = b(g.Mul, y, shifted(y, 2**step))
    return cast(b, y, x.type.dtype)


@meaning("ReduceLogSum", "ReduceLogSumExp")
def _reduce_log(n: Node) -> Value:
    b, (axes, keepdims) = n.b, reduced_axes(n)
    x, shift = wide(b, n.input(0)), None
    if n.kind == "ReduceLogSumExp":
        peak = b(g.ReduceMax, x, axes=axes)
        shift = b(g.Where, b(g.Less, b(g.Abs, peak), math.inf), peak, 0.0)
        x = b(g.Exp, b(g.Sub, x, shift))
    y = b(g.Log, b(g.ReduceSum, x, axes=axes, keepdims=keepdims))
    y = y if shift is None else b(g.Add, y, g.reshape(b, shift, y.type.dims))
    return cast(b, y, n.input(0).type.dtype)


@meaning("LpNormalization")
def _lp_normalization(n: Node) -> Value:
    b, x, power = n.b, wide(n.b, n.input(0)), n.get("p", integer, 2)
    require(power in (1, 2), "'p' must be 1 or 2")
    norm = b(g.ReduceL1 if power == 1 else g.ReduceL2, x, axes=[n.axis("axis", -1, x.type.rank)])
    y = b(g.Where, b(g.Equal, norm, 0.0), 0.0, b(g.Div, x, norm))
    return cast(b, y, n.input(0).type.dtype)


@meaning("LpPool", "GlobalLpPool")
def _lp_pool(n: Node) -> Value:
    b, x, power = n.b, wide(n.b, n.input(0)), n.get("p", integer, 2)
    supported(power > 0 and x.type.rank > 2, "has no norm")
    terms = b(g.Pow, b(g.Abs, x), float(power))
    if n.kind == "LpPool":
        sums = b(g.SumPool, terms, **pool_attributes(n, g.SumPool))
    else:
        sums = b(g.ReduceSum, terms, axes=range(2, x.type.rank))
    return cast(b, b(g.Pow, sums, 1 / power), n.input(0).type.dtype)


@meaning("MeanVarianceNormalization")
def _mean_variance(n: Node) -> Value:
    b, x = n.b, wide(n.b, n.input(0))
    listed = n.get("axes", integers, (0, 2, 3)) or range(x.type.rank)
    axes = sorted({resolve_axis(axis, x.type.rank) for axis in listed})
    centred = b(g.Sub, x, b(g.ReduceMean, x, axes=axes))
    spread = b(g.Sqrt, b(g.ReduceMean, b(g.Mul, centred, centred), axes=axes))
    y = b(g.Div, centred, b(g.Add, spread, n.get("epsilon", real, 1e-9)))
    return cast(b, y, n.input(0).type.dtype)


def statistics(b: g.Builder, x: Value, axis: int, epsilon: float, *, centres: bool) -> list[Value]:
    """A trailing norm's mean, and the reciprocal of what it divides by, in float32."""
    x, axes = wide(b, x), range(axis, x.type.rank)
    mean = b(g.ReduceMean, x, axes=axes)
    x = b(g.Sub, x, mean) if centres else x
    power = b(g.Add, b(g.ReduceMean, b(g.Mul, x, x), axes=axes), epsilon)
    return [cast(b, y, np.float32) for y in (mean, b(g.Reciprocal, b(g.Sqrt, power)))]


@meaning("LayerNormalization")
def _layer_norm(n: Node) -> Imported:
    supported(n.get("stash_type", integer, 1) == 1, "does not compute in float32")
    b, operands = n.b, [n.b.value(x) for x in n.all_operands()]
    axis, epsilon = n.axis("axis", -1, operands[0].type.rank), n.get("epsilon", real, 1e-5)
    y = b(g.LayerNorm, *operands, axis=axis, epsilon=epsilon)
    return [y, *statistics(b, operands[0], axis, epsilon, centres=True)]


@meaning("Gemm")
def _batched_gemm(n: Node) -> Value:
    """From opset 29, the first factor may be a vector or have batch axes."""
    b, x, w = n.b, n.input(0), n.input(1)
    supported(n.opset >= 29 and x.type.is_float and w.type.rank == 2, "is not a product of floats")
    if n.get("transA", flag, False) and x.type.rank > 1:
        x = g.transpose(b, x, swap_last(x.type.rank))
    y = b(g.MatMul, x, g.transpose(b, w, (1, 0)) if n.get("transB", flag, False) else w)
    y, beta = b(g.Mul, y, n.get("alpha", real, 1.0)), n.get("beta", real, 1.0)
    bias = optional(n, 2)
    return b(g.Add, y, b(g.Mul, bias, beta)) if bias and beta else y
