"""Converters for the operators that work along whole axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import require
from ....dialects.graph import Value
from ....dialects.graph.integer_forms.composites import unit_length
from ....dialects.graph.integer_forms.grids import Grid, is_byte_grid, requantize_long
from ....dialects.graph.integer_forms.softmax import shares, stored_softmax
from ..node import Node, axis_of, converter, grid_of

_SUMS = {"MEAN": g.ReduceMean, "SUM": g.ReduceSum}
_EXTREMES = {
    "REDUCE_MAX": g.ReduceMax, "REDUCE_MIN": g.ReduceMin,
    "REDUCE_ANY": g.ReduceMax, "REDUCE_ALL": g.ReduceMin,
}  # fmt: skip
_MOST_FACTORS = 256


@converter(*_SUMS, *_EXTREMES, "REDUCE_PROD")
def _reduce(n: Node) -> Value:
    x = n.input(0)
    axes = sorted({axis_of(axis, x.type.rank) for axis in n.integers(1)})
    attrs = {"axes": axes, "keepdims": n.option("KeepDims")}
    if n.kind in _SUMS:
        return n.compute(_SUMS[n.kind], x, **attrs)
    if n.kind in _EXTREMES:
        return n.b(_EXTREMES[n.kind], n.relabelled(x), **attrs)
    return _quantized_product(n, x, axes) if n.is_quantized else n.b(g.ReduceProd, x, **attrs)


def _quantized_product(n: Node, x: Value, axes: list[int]) -> Value:
    """TFLite rescales after each factor, so the factors come one by one."""
    b, source, shape = n.b, grid_of(x.type), x.type.static_shape
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    count = math.prod(shape[axis] for axis in axes)
    require(0 < count <= _MOST_FACTORS, f"takes 1 to {_MOST_FACTORS} quantised factors")
    result = [
        1 if a in axes else shape[a] for a in (range(len(shape)) if n.option("KeepDims") else kept)
    ]
    rows = g.transpose(b, n.steps(x), axes + kept)
    rows = b(g.Cast, g.reshape(b, rows, (count, math.prod(result))), element=np.int64)
    gain = float(source.scale) / float(n.grid.scale) ** (1 / count)
    y, between = g.slice_axis(b, rows, 0, 0, 1), Grid(np.dtype(np.int32), 1, 0)
    for row in range(1, count):
        y = requantize_long(b, between, b(g.Mul, y, g.slice_axis(b, rows, 0, row, 1)), gain)
        y = b(g.Cast, y, element=np.int64)
    return n.relabelled(g.reshape(b, requantize_long(b, n.grid, y, gain), result))


@converter("ARG_MAX", "ARG_MIN")
def _arg_extreme(n: Node) -> Value:
    n.check_output_type("OutputType")
    x, kind = n.input(0), g.ArgMax if n.kind == "ARG_MAX" else g.ArgMin
    y = n.b(kind, x, axes=[axis_of(n.integers(1, 1)[0], x.type.rank)], keepdims=False)
    return n.b(g.Cast, y, element=np.int32) if n.output.dtype == np.int32 else y


@converter("TOPK_V2")
def _top_k(n: Node) -> Sequence[Value]:
    x = n.relabelled(n.input(0))
    values, indices = n.b.many(g.TopK, x, k=n.integers(1, 1)[0], axis=axis_of(-1, x.type.rank))
    return values, n.b(g.Cast, indices, element=n.outputs[-1].dtype)


@converter("CUMSUM")
def _cumulative_sum(n: Node) -> Value:
    x = n.input(0)
    attrs = {"axis": axis_of(n.integers(1, 1)[0], x.type.rank)}
    attrs |= {"exclusive": n.option("Exclusive"), "reverse": n.option("Reverse")}
    if not x.type.is_encoded:
        return n.b(g.CumSum, x, **attrs)
    return n.from_steps(n.b(g.CumSum, n.steps(x), **attrs), x)


@converter("SOFTMAX")
def _softmax(n: Node) -> Value:
    x, beta = n.input(0), n.option("Beta")
    axis, dtype = axis_of(-1, x.type.rank), n.output.dtype
    if not x.type.is_encoded:
        require(x.type.is_float, "takes floats or quantised integers")
        if beta != 1:  # scaling after the subtraction keeps the digits, as TFLite does
            x = n.b(g.Mul, n.b(g.Sub, x, n.b(g.ReduceMax, x, axes=[axis])), beta)
        return n.b(g.Softmax, x, axis=axis)
    source = grid_of(x.type)
    require(n.grid.storage.itemsize >= source.storage.itemsize, "cannot give fewer bits")
    require(0 < beta < math.inf, "beta must be positive")
    if beta != 1:  # no float32 scale holds the product, so no op on quantised types means this
        scale = (
            float(beta * source.scale) if source.storage == np.int16 else beta * float(source.scale)
        )
        return n.relabelled(stored_softmax(n.b, n.stored(x), axis, scale, dtype))
    element = g.Quantized.of(dtype, *shares(source.storage, dtype))
    return n.relabelled(n.b(g.Softmax, x, axis=axis, element=element, rounding="double"))


@converter("LOG_SOFTMAX")
def _log_softmax(n: Node) -> Value:
    x = n.input(0)
    if n.is_quantized:
        grid = 1 / 16, np.iinfo(n.output.dtype).max
        require(is_byte_grid(x.type) and n.grid[1:] == grid, "gives bytes in 16ths, down from 0")
    return n.compute(g.LogSoftmax, x, axis=axis_of(-1, x.type.rank))


@converter("L2_NORMALIZATION")
def _l2_normalization(n: Node) -> Value:
    x = n.input(0)
    require(not n.option("FusedActivationFunction"), "cannot fuse an activation")
    axes = [axis_of(-1, x.type.rank)]
    if n.is_quantized:
        require(is_byte_grid(x.type), "takes floats, or bytes with one scale")
        return n.relabelled(unit_length(n.b, n.stored(x), Grid.of(x.type), n.grid))
    return n.b(g.Div, x, n.b(g.Clamp, n.b(g.ReduceL2, x, axes=axes), min=float(np.float32(1e-6))))


@converter("LOCAL_RESPONSE_NORMALIZATION")
def _local_response(n: Node) -> Value:
    (x,) = n.unquantized(n.image(0))
    size = 2 * min(n.option("Radius"), x.type.static_shape[1]) + 1
    attrs = {"alpha": n.option("Alpha") * size, "beta": n.option("Beta"), "bias": n.option("Bias")}
    return n.b(g.LocalResponseNorm, x, size=size, **attrs)
