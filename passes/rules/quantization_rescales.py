"""Move and merge changes of scale. A merge drops a rounding and a saturation, so it is lossy."""

from __future__ import annotations

import numpy as np

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ...dialects.graph.integer_forms.grids import is_byte_grid
from ...dialects.graph.integer_ops import limits
from ..analysis.ranges import Interval, sees_the_image, type_range
from ..matching import private
from ..rule import Outcome, Rewriter, rule, why_shared

_ARITHMETIC = (
    g.Add, g.Sub, g.Mul, g.Div, g.Min, g.Max, g.MatMul, g.Gemm, g.Convolution,
    g.SparseLengthsWeightedSum,
)  # fmt: skip
"""Ops whose operands and result may each have their own scale."""
_FREE = g.Slice, g.Reshape, g.Transpose, g.Concat, g.Reinterpret
"""Ops that compute nothing, so that a Rescale cannot fuse with them."""


@rule("merge-rescales", g.Rescale, exactness="lossy", quantized=True)
def merge_rescales(op: Op, b: Rewriter) -> Outcome:
    """rescale(rescale(q)) = rescale(q), and rescale(quantize(x)) = quantize(x)."""
    inner = op.x.owner
    if not isinstance(inner, g.Rescale | g.Quantize):
        return None
    return b.like(inner, inner.x, element=op.element)


@rule("rescale-into-dequantize", g.Dequantize, exactness="lossy", quantized=True)
def rescale_into_dequantize(op: Op, b: Rewriter) -> Outcome:
    """dequantize(rescale(q)) = dequantize(q)."""
    inner = g.producer(op.x, g.Rescale)
    return inner and b.like(op, inner.x)


@rule("rescale-into-producer", g.Rescale, exactness="lossy", quantized=True)
def rescale_into_producer(op: Op, b: Rewriter) -> Outcome:
    """An op that computes gives its result on the grid that the Rescale after it asks for."""
    inner = op.x.owner
    if not isinstance(inner, _ARITHMETIC):
        return None
    return why_shared(op.x) or b.like(inner, *inner.inputs, element=op.element)


@rule("rescale-into-consumer", *_ARITHMETIC, g.Clamp, exactness="lossy", quantized=True)
def rescale_into_consumer(op: Op, b: Rewriter) -> Outcome:
    """An op that computes takes its operands as they were before a Rescale."""
    operands = [inner.x if (inner := g.producer(x, g.Rescale)) else x for x in op.inputs]
    return None if operands == list(op.inputs) else b.like(op, *operands, element=op.element)


@rule(
    "sink-rescale",
    g.Slice,
    g.Reshape,
    g.Transpose,
    g.MaxPool,
    quantized=True,
    phase="quantize",
    after=g.Rescale,
)
def sink_rescale(op: Op, b: Rewriter) -> Outcome:
    """op(rescale(q)) = rescale(op(q)) for a view or a MaxPool, since a Rescale keeps order."""
    inner = private(op.x, g.Rescale)
    if not inner or not is_byte_grid(inner.x.type) or not is_byte_grid(op.x.type):
        return None
    if op.element != inner.element or (isinstance(op, g.MaxPool) and not sees_the_image(op)):
        return None
    if not b.options.eager:
        if reason := why_shared(inner.x):
            return reason
        source = inner.x.owner
        if isinstance(source, Op) and not isinstance(source, _FREE):
            return f"the Rescale costs nothing after {g.called(source)}"
    return b.like(inner, b.like(op, inner.x))


@rule("cast-into-quantize", g.Quantize, exactness="lossy", quantized=True)
def cast_into_quantize(op: Op, b: Rewriter) -> Outcome:
    """quantize(cast(x)) = quantize(x) for floats, as 8 bits are coarser than any of them."""
    cast = g.producer(op.x, g.Cast)
    if not cast or not cast.x.type.is_float or op.result.type.dtype.itemsize > 1:
        return None
    return b.like(op, cast.x)


def _narrowed(type: g.Tensor, clamp: g.Clamp) -> g.Quantized | None:
    """The type whose range is what `clamp` leaves of this one's, if that holds zero."""
    whole = type_range(type)
    low, high = overlap = Interval(clamp.min, clamp.max).clamp(whole)
    if not is_byte_grid(type) or overlap == whole or not (low <= 0 <= high and low < high):
        return None
    least, most = limits(type.dtype)
    scale = (high - low) / (most - least)
    return g.Quantized.of(type.dtype, scale, int(np.rint(least - low / scale)))


def _retyped(b: Rewriter, value: Value, clamp: g.Clamp) -> Value | None:
    """Build `value` again on a grid that does the work of `clamp`."""
    op = private(value, Op)
    if not isinstance(op, (g.Quantize, g.Rescale, *_ARITHMETIC)):
        return None
    element = _narrowed(value.type, clamp)
    return element and b.like(op, *op.inputs, element=element)


def _unclamped(b: Rewriter, value: Value) -> Value | None:
    if clamp := private(value, g.Clamp):
        return (
            _retyped(b, clamp.x, clamp)
            if clamp.x.type.element_type == value.type.element_type
            else None
        )
    quantize = private(value, g.Quantize)
    clamp = quantize and g.producer(quantize.x, g.Clamp)
    element = clamp and _narrowed(value.type, clamp)
    return b.like(quantize, clamp.x, element=element) if quantize and clamp and element else None


@rule("clamp-into-quant-params", g.Dequantize, *_ARITHMETIC, exactness="lossy", quantized=True)
def clamp_before_reader_into_parameters(op: Op, b: Rewriter) -> Outcome:
    """A clamp on the way into a quantised value goes, and a narrower, finer grid saturates."""
    if not op.is_quantized:
        return None
    operands = [_unclamped(b, x) or x for x in op.inputs]
    return None if operands == list(op.inputs) else b.like(op, *operands, element=op.element)


@rule("clamp-into-quant-params", g.Clamp, exactness="lossy")
def clamp_after_dequantize_into_parameters(op: g.Clamp, b: Rewriter) -> Outcome:
    """The same for clamp(dequantize(q)), where the op that makes q can take another type."""
    inner = private(op.x, g.Dequantize)
    narrow = inner and _retyped(b, inner.x, op)
    return b.like(inner, narrow) if inner and narrow else None
