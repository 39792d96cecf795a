"""Converters for convolutions and matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import Invalid, require
from ....dialects.graph import Value
from ....dialects.graph.integer_forms.grids import Grid
from ....dialects.graph.integer_forms.products import bias_scales
from ..node import Node, converter, grid_of
from ..values import CHANNELS_FIRST, CHANNELS_LAST, Phases
from .hybrid import blockwise_matmul, hybrid_conv, hybrid_conv_transpose, hybrid_matmul, is_hybrid
from .windows import VALID, image_axes, pads_of, strides_of


def _product(n: Node, kind: type[g.Op], x: Value, w: Value, bias_at: int, **attrs: object) -> Value:
    if not x.type.is_encoded or not w.type.is_encoded:
        require(x.type.is_float, "takes floats, or quantised inputs and weights")
        return n.compute(kind, x, w, *_float_bias(n, bias_at), **attrs)
    source, sums = grid_of(x.type), n.record.type_option("QuantizedBiasType")
    widths = ("INT32", "INT64") if source.storage == np.int16 else ("INT32",)
    require(sums in ("FLOAT32", *widths), f"QuantizedBiasType {sums} is not supported")
    # The kernels add the bias as it is stored, whatever scale and axis the file claims for it.
    scales = bias_scales(np.ravel(Grid.of(w.type).scale).astype(np.float64) * float(source.scale))
    axis = 0 if w.type.is_per_axis else None
    if not n.has(bias_at):
        if sums != "INT32" or len(widths) == 1:
            return n.compute(kind, x, w, **attrs)
        zeros = np.zeros(w.type.static_shape[kind is g.ConvTranspose])  # they choose 32-bit sums
        bias = n.b.constant(zeros, g.Quantized.of(np.int32, scales, 0, axis))
        return n.compute(kind, x, w, bias, **attrs)
    record = n.tensor(bias_at)
    if record.dtype.name.upper() not in widths:
        raise Invalid(f"takes an {' or '.join(widths).lower()} bias, not {record.dtype}")
    element = g.Quantized.of(record.dtype, scales, 0, axis)
    if record.data is None:
        bias = n.b(g.Reinterpret, _vector(n, bias_at), element=element)
    else:
        bias = n.b.constant(record.data.ravel(), element)
    return n.compute(kind, x, w, bias, **attrs)


def _vector(n: Node, position: int) -> Value:
    x = n.input(position)
    return g.reshape(n.b, x, [x.type.size])


def _float_bias(n: Node, position: int) -> list[Value]:
    return [_vector(n, position)] if n.has(position) else []


def _finished(n: Node, y: Value, bias_at: int) -> Value:
    """Add the bias to a dynamic-range product, and apply the activation."""
    for bias in _float_bias(n, bias_at):
        y = n.b(g.Add, y, g.along(n.b, bias, 1, y.type.rank))
    return n.activated(y)


def _dilations(n: Node) -> list[int]:
    return [n.option(f"Dilation{axis}Factor") for axis in image_axes(n)]


def _extents(w: Value, dilations: Sequence[int]) -> list[int]:
    kernel = w.type.static_shape[2:]
    return [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]


def _convolved(n: Node, x: Value, w: Value, dilations: Sequence[int]) -> Value:
    _, channels, *image = x.type.static_shape
    groups = channels // (w.type.static_shape[1] or 1)
    pads = pads_of(n, image, _extents(w, dilations))
    attrs = {"strides": strides_of(n), "dilations": dilations, "groups": groups}
    if not is_hybrid(x, w):
        return n.activated(_product(n, g.Conv, x, w, 2, pads=pads, **attrs))
    is_asymmetric = (
        np.ptp(Grid.of(w.type).scale) > 0 or groups != 1 or n.kind == "DEPTHWISE_CONV_2D"
    )
    return _finished(n, hybrid_conv(n.b, x, w, is_asymmetric, pads, **attrs), 2)


@converter("CONV_2D", "DEPTHWISE_CONV_2D")
def _conv(n: Node) -> Value:
    x, dilations = n.image(0), _dilations(n)
    w = n.weights(1, (0, 3, 1, 2) if n.kind == "CONV_2D" else (3, 0, 1, 2), channels=0)
    phases = n.values.phases.get(n.index(0))
    is_dense = n.option("Padding") == VALID and strides_of(n) == [1, 1]
    if phases and phases.blocks[-1] == 1 and is_dense and not is_hybrid(x, w):
        # To convolve each phase of an image is to convolve the whole with wider gaps.
        wider = np.multiply(dilations, phases.blocks[1:3]).tolist()
        whole = _convolved(n, g.transpose(n.b, phases.whole, CHANNELS_FIRST), w, wider)
        whole = g.transpose(n.b, whole, CHANNELS_LAST)
        n.values.phases[n.record.outputs[0]] = Phases(whole, phases.blocks)
    return _convolved(n, x, w, dilations)


def _spread(n: Node, x: Value, w: Value, dilations: Sequence[int]) -> Value:
    """A transposed convolution to the shape that the first input gives."""
    image, extents = n.integers(0, x.type.rank)[1:-1], _extents(w, dilations)
    strides, before = strides_of(n), pads_of(n, image, extents)[: len(image)]
    axes = zip(x.type.static_shape[2:], strides, extents, before, image, strict=True)
    spare = [(size - 1) * stride + taps - low - wanted for size, stride, taps, low, wanted in axes]
    attrs: dict[str, object] = {"strides": strides, "pads": before + [max(s, 0) for s in spare]}
    if min(spare) < 0:
        attrs["output_padding"] = [max(-s, 0) for s in spare]
    if max(dilations) > 1:
        attrs["dilations"] = dilations
    if not is_hybrid(x, w):
        return n.activated(_product(n, g.ConvTranspose, x, w, 3, **attrs))
    return _finished(n, hybrid_conv_transpose(n.b, x, w, **attrs), 3)


@converter("TRANSPOSE_CONV")
def _transpose_conv(n: Node) -> Value:
    return _spread(n, n.image(2), n.weights(1, (3, 0, 1, 2), channels=1), (1, 1))


@converter("CONV_3D", "CONV_3D_TRANSPOSE")
def _conv_3d(n: Node) -> Value:
    build, position = (_convolved, 0) if n.kind == "CONV_3D" else (_spread, 2)
    x, w = n.unquantized(n.input(position), n.weights(1, (4, 3, 0, 1, 2), channels=0))
    y = build(n, n.b(g.Transpose, x, perm=(0, 4, 1, 2, 3)), w, _dilations(n))
    return n.b(g.Transpose, y, perm=(0, 2, 3, 4, 1))


@converter("FULLY_CONNECTED")
def _fully_connected(n: Node) -> Value:
    require(not n.option("WeightsFormat"), "shuffled weights are not supported")
    x, w = n.input(0), n.weights(1, (0, 1), channels=0)
    outputs, depth = w.type.static_shape
    rows = g.reshape(n.b, x, (math.prod(x.type.static_shape) // (depth or 1), depth))
    if n.tensor(1).block:
        y = _finished(n, blockwise_matmul(n.b, rows, g.transpose(n.b, w, (1, 0))), 2)
    elif is_hybrid(x, w):
        y = _finished(n, hybrid_matmul(n, n.b, rows, g.transpose(n.b, w, (1, 0))), 2)
    else:
        y = n.activated(_product(n, g.Gemm, rows, w, 2, rounding="single", trans_b=True))
    return g.reshape(n.b, y, (*x.type.static_shape[:-1], outputs)) if n.option("KeepNumDims") else y


@converter("BATCH_MATMUL")
def _batch_matmul(n: Node) -> Value:
    def operand(position: int, field: str) -> Value:
        rank = (x := n.input(position)).type.rank
        require(rank > 1, "takes matrices")
        return g.transpose(n.b, x, (*range(rank - 2), rank - 1, rank - 2)) if n.option(field) else x

    x, w = operand(0, "AdjX"), operand(1, "AdjY")
    if is_hybrid(x, w):
        return hybrid_matmul(n, n.b, x, w)
    if n.output.dtype == np.int32 and x.type.dtype == np.int8:
        return n.b(g.MatMul, n.stored(x), n.stored(w), element=np.int32)
    return n.compute(g.MatMul, x, w)
