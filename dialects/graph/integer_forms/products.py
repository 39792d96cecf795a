"""Convolutions and matrix products: 32-bit sums of 8-bit products, then one requantisation."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..builder import Builder
from ..convolution import Conv, Convolution
from ..elementwise import Mul
from ..integer_ops import Discretize
from ..matmul import Gemm, MatMul
from ..movement import Transpose, along
from ..types import Value, product
from .grids import Grid, dequantize, is_byte_grid, requantize

Product = Convolution | MatMul | Gemm


def output_axis(op: Product) -> int | None:
    """The axis of the weights that has one index for each output channel, if one has."""
    if isinstance(op, Gemm):
        return 0 if op.trans_b else 1
    if isinstance(op, MatMul):
        return op.inputs[1].type.rank - 1 or None
    return 0 if isinstance(op, Conv) else 1 if op.groups == 1 else None


def _sums_fit(op: Product) -> bool:
    """Whether no sum can outgrow 32 bits."""
    x, w = op.inputs[0].type, op.inputs[1].type
    if isinstance(op, Convolution):
        terms = x.shape[1] // op.groups * product(op.kernel_shape)
    else:
        terms = x.shape[0 if isinstance(op, Gemm) and op.trans_a else -1]
    return terms * 255 * 255 < 2**31 or not w.size  # pyright: ignore[reportOperatorIssue]


def product_form(op: Product, b: Builder, x: Value, w: Value, *bias: Value) -> Value | None:
    weights = op.inputs[1].type.quantization
    if not (
        is_byte_grid(op.x.type)
        and is_byte_grid(op.result.type)
        and weights is not None
        and weights.storage.itemsize == 1
        and weights.axis in (None, output_axis(op))
        and len(set(weights.zero_points)) == 1
        and (op.rounding != "even" or _sums_fit(op))  # TFLite itself has only 32 bits
        and (not isinstance(op, Gemm) or op.alpha == op.beta == 1)
    ):
        return None
    source, result = Grid.of(op.x.type), Grid.of(op.result.type)
    zeros = {"x_zero": source.zero, "w_zero": weights.zero_points[0]}
    channel_shape = (-1,)
    if isinstance(op, Convolution):
        sums = b(type(op), x, w, element=np.int32, **op.attrs | zeros | {"rounding": "even"})
        channel_shape = (-1, *[1] * (x.type.rank - 2))
    else:
        if isinstance(op, Gemm):
            x = b(Transpose, x, perm=(1, 0)) if op.trans_a else x
            w = b(Transpose, w, perm=(1, 0)) if op.trans_b else w
        sums = b(MatMul, x, w, element=np.int32, **zeros)
    unit = np.array(weights.scales) * float(source.scale)
    gain = unit.reshape(() if weights.axis is None else channel_shape) / float(result.scale)
    if not bias:
        return requantize(b, op, sums, gain)
    addend = _in_units(op, b, bias[0], unit)
    if isinstance(op, Convolution):
        addend = along(b, addend, 1, x.type.rank)
    return requantize(b, op, sums, gain, addend)


def bias_scales(unit: Any) -> Any:
    """The scales of a bias that counts in these units. A scale must not underflow."""
    return np.maximum(unit, np.finfo(np.float32).tiny).astype(np.float32)


def _in_units(op: Product, b: Builder, bias: Value, unit: Any) -> Value:
    """The bias in units of the sums, where its own are others."""
    known = op.inputs[2].type
    if own := known.quantization:
        is_aligned = own.axis in (None, known.rank - 1) and not any(own.zero_points)
        error = np.array(own.scales) / bias_scales(unit) - 1 if is_aligned else 1
        if own.storage == np.int32 and np.all(np.abs(error) < 2**-22):
            return bias
        bias = dequantize(b, bias, known)
    units = b(Mul, bias, (1 / unit).astype(np.float32))
    return units if op.rounding == "even" else b(Discretize, units, element=np.int32)
