"""Quantised ONNX: QuantizeLinear and DequantizeLinear, and the two QLinear products.

ONNX keeps quantised values in plain integers, so a Reinterpret stands wherever they meet.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from ....dialects import graph as g
from ....dialects.fields import Invalid, integer, require
from ....dialects.graph import Op, Value
from ....dialects.graph.integer_forms import keeps_grid, rounds_nothing
from ....dialects.graph.integer_forms.grids import Grid
from ....dialects.graph.integer_forms.products import bias_scales, has_unit_bias, is_on_bytes
from ....dialects.graph.rowwise import Bitcast
from ....dialects.graph.types import DType, Quantization
from ..arithmetic import Unsupported
from ..emitter import Emitter, Written, exporter
from ..lines import Input
from ..node import Node, importer, resolve_axis, supported
from ..protos import CODES, DTYPES
from .windows import convolution_attributes, written_window

_STORAGE_VIEWS = g.Identity, g.Reshape, g.Transpose, g.Slice, g.Concat, g.Gather
"""Runtimes have these for every integer type."""


def element_at(n: Node, first: int, storage: DType, axis: int | None) -> g.Quantized:
    """The type that a scale, at input `first`, and the zero point after it describe."""
    scales = n.constant(first)
    zeros = n.constant(first + 1) if n.has(first + 1) else np.zeros(scales.shape, storage)
    supported(zeros.dtype == storage and zeros.dtype.kind in "iu", "is not stored in integers")
    supported(scales.dtype.kind == "f" and scales.dtype.itemsize <= 4, "has a rare type of scale")
    supported(scales.ndim <= 1 and scales.size == zeros.size, "needs vectors of parameters")
    supported(scales.size == 1 or axis is not None, "takes one scale here")
    return g.Quantized.of(storage, scales, zeros, None if scales.size == 1 else axis)


def _linear_element(n: Node, storage: DType) -> g.Quantized:
    supported(not n.get("block_size", integer, 0), "is quantised in blocks")
    axis, rank = n.get("axis", integer, 1), n.operand(0).type.rank
    return element_at(n, 1, storage, resolve_axis(axis, rank) if n.constant(1).size > 1 else None)


def typed(n: Node, index: int, element: g.Quantized) -> Value:
    x = n.input(index)
    inner = g.producer(x, g.Reinterpret)
    if inner and inner.x.type.element == element:
        return inner.x
    return n.b(g.Reinterpret, x, element=element)


def unit_bias(n: Node, index: int, x: Value, w: Value) -> list[Value]:
    """A product's bias, if it has one, which counts in the units of its sums."""
    if not n.has(index):
        return []
    source, weights = Grid.of(x.type), Grid.of(w.type)
    units = bias_scales(np.ravel(np.float64(source.scale) * weights.scale))
    axis = None if units.size == 1 else n.operand(index).type.rank - 1
    return [typed(n, index, g.Quantized.of(np.int32, units, 0, axis))]


@importer("QuantizeLinear")
def _quantize(n: Node) -> Value:
    n.ignore("saturate")  # it concerns 8-bit floats
    divides_in = DTYPES.get(n.get("precision", integer, 0), n.constant(1).dtype)
    supported(n.operand(0).type.dtype == divides_in == np.float32, "does not divide in float32")
    code = n.get("output_dtype", integer, 0)
    storage = DTYPES.get(code) if code else n.constant(2).dtype if n.has(2) else np.dtype(np.uint8)
    if storage is None or storage.itemsize > 2:
        raise Unsupported("is not stored in 8 or 16 bits")
    return n.b(g.Reinterpret, n.b(g.Quantize, n.input(0), element=_linear_element(n, storage)))


@importer("DequantizeLinear")
def _dequantize(n: Node) -> Value:
    storage, dtype = n.operand(0).type.dtype, n.constant(1).dtype
    code = n.get("output_dtype", integer, 0)
    supported(not code or DTYPES.get(code) is dtype, "gives another type than its scale's")
    supported(dtype == np.float32 or storage.itemsize == 1, "rounds its operand to float16")
    return n.b(g.Dequantize, typed(n, 0, _linear_element(n, storage)), element=dtype)


@importer("QLinearConv", "QLinearMatMul")
def _linear_product(n: Node) -> Value:
    x, w, is_conv = n.operand(0).type, n.operand(3).type, n.kind == "QLinearConv"
    source = element_at(n, 1, x.dtype, None)
    weights = element_at(n, 4, w.dtype, 0 if is_conv else w.rank - 1 or None)
    result = element_at(n, 6, n.constant(7).dtype, None)
    operands = [typed(n, 0, source), typed(n, 3, weights)]
    operands += unit_bias(n, 8, *operands)
    attrs = convolution_attributes(n, x.dims, w.dims) if is_conv else {}
    y = n.b(g.Conv if is_conv else g.MatMul, *operands, element=result, **attrs)
    return n.b(g.Reinterpret, y)


def _quantization(known: g.Tensor) -> Quantization:
    return cast("g.Quantized", known.element).data


def parameters(e: Emitter, known: g.Tensor, dtype: DTypeLike = np.float32) -> list[str]:
    """The names of a type's scale and zero point. Equal vectors are stored once."""
    storage, scales, zeros, axis = _quantization(known)
    names: list[str] = []
    for label, kind, values in (("scale", dtype, scales), ("zero_point", storage, zeros)):
        if (key := (label, np.dtype(kind).name, values, axis is None)) not in e.memo:
            array = np.array(values[0] if axis is None else values, kind)
            e.memo[key] = e.constant(array, label)
        names.append(e.memo[key])
    return names


def _write_linear(
    e: Emitter, kind: str, x: Input, known: g.Tensor, dtype: DTypeLike = np.float32
) -> str:
    axis = known.quantization and known.quantization.axis
    e.require(10, kind)
    e.require(13 * (axis is not None), "a scale for each channel")
    e.require(21 * (known.dtype.itemsize == 2), "16-bit quantisation")
    is_bias = kind == "DequantizeLinear" and known.dtype == np.int32
    require(known.dtype.itemsize <= 2 or is_bias, f"ONNX has no {kind} for {known.dtype}")
    return e.node(kind, x, *parameters(e, known, dtype), axis=axis)


@exporter(g.Reinterpret, quantized=True)
def _write_reinterpret(op: Op, e: Emitter) -> Value:
    return op.x


@exporter(g.Quantize, quantized=True)
def _write_quantize(op: Op, e: Emitter) -> str:
    x = op.x if op.x.type.dtype == np.float32 else e.b(g.Cast, op.x, element=np.float32)
    e.memo["real", op.result] = x
    return _write_linear(e, "QuantizeLinear", x, op.result.type)


@exporter(g.Dequantize, quantized=True)
def _write_dequantize(op: Op, e: Emitter) -> str:
    source, dtype = op.x.type, op.result.type.dtype
    if dtype == np.float16 and e.opset >= 19 and source.dtype.itemsize == 1:
        scales = np.array(_quantization(source).scales)
        with np.errstate(over="ignore"):
            if np.array_equal(scales.astype(dtype), scales):
                return _write_linear(e, "DequantizeLinear", op.x, source, dtype)
    y = _write_linear(e, "DequantizeLinear", op.x, source)
    return y if dtype == np.float32 else e.cast(y, dtype)


@exporter(g.RowwiseCast, g.RowwiseDequantize, quantized=True)
def _write_rowwise(op: Op, e: Emitter) -> Written:
    if (stored := e.constants.get(e.name(op.x))) is None:
        raise Invalid("has a form in ONNX only on a constant")
    if isinstance(op, g.RowwiseCast):
        return g.evaluate(op, stored[:1])
    columns, element = op.result.type.static_shape[1], cast("g.Rowwise", op.x.type.element)
    payload, trailer = stored[0][:, :columns], stored[0][:, columns:]
    pairs = np.ascontiguousarray(trailer).view(element.data).astype(np.float32)
    scaled = e.node("Mul", e.cast(payload, np.float32), pairs[:, :1])
    return e.node("Add", scaled, pairs[:, 1:])


@exporter(Bitcast)
def _write_bitcast(op: Bitcast, e: Emitter) -> str | None:
    dtype = op.result.type.dtype
    if dtype.itemsize != op.x.type.dtype.itemsize or e.opset < 26:
        return None
    return e.node("BitCast", op.x, to=CODES[dtype])


@exporter(g.Decode)
def _write_decode(op: g.Decode, e: Emitter) -> Written:
    """Weights that did not come from ONNX are written as the numbers that they stand for."""
    stored = [entry[0] for x in op.inputs if (entry := e.constants.get(e.name(x)))]
    require(len(stored) == len(op.inputs), "has a form in ONNX only on constants")
    return g.evaluate(op, stored)


def has_linear_form(op: g.Conv | g.MatMul | g.Gemm) -> bool:
    """Whether runtimes have a product on these types as one node."""
    x, w, *bias = (value.type for value in op.inputs)
    if op.rounding != "even" or not is_on_bytes(op) or op.result.type.dtype != x.dtype:
        return False
    fits_weights = (x.dtype != np.int8 or w.dtype == np.int8) and (_quantization(w).axis or 0) <= 1
    return fits_weights and (not bias or has_unit_bias(op))


@exporter(g.Conv, g.MatMul, quantized=True)
def _write_linear_product(op: g.Conv | g.MatMul, e: Emitter) -> str | None:
    """A model that came with QLinear nodes keeps them: each would take five as QDQ."""
    if not (e.header.has_qlinear and e.opset >= 10 and has_linear_form(op)):
        return None
    x, w, *bias = op.inputs
    operands = x, *parameters(e, x.type), w, *parameters(e, w.type)
    operands += (*parameters(e, op.result.type), *bias)
    if isinstance(op, g.MatMul):
        return e.node("QLinearMatMul", *operands)
    return e.node("QLinearConv", *operands, group=op.groups, **written_window(op))


@exporter(Op, quantized=True)
def _write_between_conversions(op: Op, e: Emitter) -> Written:
    """Any other op is the float op between DequantizeLinear and QuantizeLinear."""
    if keeps_grid(op) and _is_shorter_on_storage(op, e):
        stored = [e.b(g.Reinterpret, x) if x.type.is_encoded else x for x in op.inputs]
        return e.b.like(op, *stored, rounding="even")
    with _suffixed(e, "dequantize"):
        reals = [_real(op, e, x) for x in op.inputs]
    if not isinstance(op, g.Rescale):
        reals = e.b.many_like(op, *reals, rounding="even")
    results: list[Value] = []
    with _suffixed(e, "quantize"):
        for real, result in zip(reals, op.outputs, strict=True):
            element = result.type.element
            e.memo["real", result] = real
            is_quantized = isinstance(element, g.Quantized)
            results.append(e.b(g.Quantize, real, element=element) if is_quantized else real)
    return results


def _is_shorter_on_storage(op: Op, e: Emitter) -> bool:
    if isinstance(op, g.Concat) and op.rounding == "even":
        # Between conversions, the operands share one QuantizeLinear.
        own = [_can_round_later(op, e, x) for x in op.inputs if x.has_one_use()]
        return sum(own) <= 1 + own.count(False)
    is_pool = isinstance(op, g.MaxPool) and e.opset >= 12 and op.x.type.dtype.itemsize == 1
    return is_pool or isinstance(op, _STORAGE_VIEWS)


def _can_round_later(op: Op, e: Emitter, x: Value) -> bool:
    """Whether `op` gives the same result from the floats that were quantised to make `x`."""
    source = g.producer(x, Op)
    if source is None or ("real", x) not in e.memo or not x.has_one_use():
        return False
    if isinstance(op, g.Rescale):
        return rounds_nothing(source) and not isinstance(source, g.Concat)
    joins = isinstance(op, g.Concat) and isinstance(source, g.Conversion)
    # A Clamp on the floats that a Quantize reads would be imported again as a float op.
    clamps = isinstance(op, g.Clamp) and not isinstance(source, g.Quantize)
    return (joins or clamps) and x.type.element == op.element


def _real(op: Op, e: Emitter, x: Value) -> Value:
    if not x.type.quantization:
        return x
    if _can_round_later(op, e, x):
        return e.memo["real", x]
    constant = g.producer(x, g.Constant)
    if constant and x.type.dtype == np.int64:  # a bias that DequantizeLinear does not take
        return e.b.constant(Grid.of(x.type).real(constant.array))
    if constant and constant.is_splat and x.type.quantization.axis is None:
        # It came as a float, or its DequantizeLinear has folded.
        real = Grid.of(x.type).real(g.compact(constant.array))
        return e.b.constant(np.broadcast_to(real, x.type.static_shape))
    return e.b(g.Dequantize, x)


@contextmanager
def _suffixed(e: Emitter, suffix: str) -> Generator[None]:
    """Name nodes after the layer, but leave its own name to the node that computes."""
    layer, e.layer = e.layer, e.layer and f"{e.layer}_{suffix}"
    yield
    e.layer = layer
