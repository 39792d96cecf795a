"""Dynamic-range products: floats become bytes on a grid that fits them, and meet int8 weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import require
from ....dialects.graph import Array, Builder, Value
from ....dialects.graph.integer_forms.grids import Grid
from ..node import Node
from ..values import as_element

_INT8 = np.dtype(np.int8)


def is_hybrid(x: Value, w: Value) -> bool:
    return x.type.is_float and w.type.is_encoded


class _Bytes(NamedTuple):
    stored: Value
    scale: Value
    zero: Value | None


def _as_bytes(b: Builder, x: Value, axes: Sequence[int], is_asymmetric: bool) -> _Bytes:
    """Quantise with one grid over these axes. A block of zeros gets the scale 1."""
    require(x.type.dtype == np.float32, "takes float32 with quantised weights")

    def nonzero(span: Value, otherwise: float) -> Value:
        return b(g.Where, b(g.Equal, span, 0.0), otherwise, span)

    def rounded(steps: Value) -> Value:
        return b(g.Discretize, steps, element=_INT8, rounding="single")

    if not is_asymmetric:
        peak = nonzero(b(g.ReduceMax, b(g.Abs, x), axes=axes), 127.0)
        return _Bytes(rounded(b(g.Mul, x, b(g.Div, 127.0, peak))), b(g.Div, peak, 127.0), None)
    low = b(g.Clamp, b(g.ReduceMin, x, axes=axes), max=0.0)
    high = b(g.Clamp, b(g.ReduceMax, x, axes=axes), min=0.0)
    span = nonzero(b(g.Sub, high, low), 255.0)
    scale = b(g.Div, span, 255.0)
    zero = rounded(b(g.Sub, -128.0, b(g.Mul, b(g.Div, low, span), 255.0)))
    steps = b(g.Add, b(g.Mul, x, b(g.Reciprocal, scale)), b(g.Cast, zero, element=np.float32))
    return _Bytes(rounded(steps), scale, b(g.Cast, zero, element=np.int32))


def narrow_weights(b: Builder, w: Value, channels: int) -> tuple[Value, Array]:
    """The stored weights, and their scales as a vector. TFLite ignores their zero points."""
    axis = w.type.quantization and w.type.quantization.axis
    require(w.type.dtype.itemsize == 1, "takes 8-bit or 4-bit weights with float inputs")
    require(axis in (None, channels), "takes one scale, or one for each output channel")
    stored = as_element(b, w, w.type.dtype)
    if stored.type.dtype != _INT8:  # the first converters labelled the same bytes uint8
        stored = b(g.Cast, stored, element=_INT8)
    return stored, np.ravel(Grid.of(w.type).scale)


def _real(b: Builder, sums: Value, x: _Bytes, scales: Array, of_ones: Value) -> Value:
    """`of_ones` is what the product would be if every input were 1."""
    if x.zero is not None:
        sums = b(g.Sub, sums, b(g.Mul, x.zero, of_ones))
    return b(g.Mul, b(g.Cast, sums, element=np.float32), b(g.Mul, x.scale, scales))


def hybrid_matmul(n: Node, b: Builder, x: Value, w: Value) -> Value:
    """Each row of `x` has its own grid."""
    rows = _as_bytes(b, x, [x.type.rank - 1], bool(n.option("AsymmetricQuantizeInputs")))
    w, scales = narrow_weights(b, w, w.type.rank - 1)
    totals = b(g.ReduceSum, w, axes=[w.type.rank - 2], element=np.int32)
    return _real(b, b(g.MatMul, rows.stored, w, element=np.int32), rows, scales, totals)


def blockwise_matmul(b: Builder, x: Value, w: Value) -> Value:
    """`w` is decoded, since its scales change along the sums."""
    stored, scale, zero = _as_bytes(b, x, [x.type.rank - 1], True)
    steps = b(g.Cast, b(g.Sub, b(g.Cast, stored, element=np.int32), zero), element=np.float32)
    return b(g.Mul, b(g.MatMul, steps, w), scale)


def hybrid_conv(
    b: Builder, x: Value, w: Value, is_asymmetric: bool, pads: Sequence[int], **attrs: object
) -> Value:
    """Each image has its own grid. Padding comes first where its byte depends on that."""
    if is_asymmetric and any(pads):
        x, pads = b(g.Pad, x, before=(0, 0, *pads[:2]), after=(0, 0, *pads[2:])), [0] * 4
    images, (w, scales) = _as_bytes(b, x, [1, 2, 3], is_asymmetric), narrow_weights(b, w, 0)
    totals = g.along(b, b(g.ReduceSum, w, axes=[1, 2, 3], element=np.int32), 1, 4)
    sums = b(g.Conv, images.stored, w, element=np.int32, pads=pads, **attrs)
    return _real(b, sums, images, scales.reshape(-1, 1, 1), totals)


def hybrid_conv_transpose(b: Builder, x: Value, w: Value, **attrs: object) -> Value:
    """How many taps meet differs from point to point, so the zero point goes first."""
    (stored, scale, zero), (w, scales) = _as_bytes(b, x, [1, 2, 3], True), narrow_weights(b, w, 1)
    steps = b(g.Cast, b(g.Sub, b(g.Cast, stored, element=np.int32), zero), element=np.int16)
    sums = b(g.ConvTranspose, steps, w, element=np.int32, **attrs)
    return _real(b, sums, _Bytes(steps, scale, None), scales.reshape(-1, 1, 1), sums)
