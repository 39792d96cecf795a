"""Functions of one byte, as tables. TFLite computes each in its own way."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..activations import Elu, Gelu, HardSwish
from ..builder import Builder, Decomposer
from ..constants import array_of
from ..elementwise import Abs, Clamp, Exp, LeakyRelu, Log, Sigmoid, Tanh
from ..fixed_point import (
    high_product,
    narrow_multiplier,
    round_away,
    scaled,
    shifted,
)
from ..integer_ops import limits
from ..op import Op
from ..quantization import Rescale
from ..types import Array, Tensor, Value
from .grids import Grid, lookup, through_floats


def _rescale(op: Op, source: Grid, result: Grid, codes: Array) -> Array:
    return result.saturated(scaled(codes - source.zero, source.ratio(result)))


def _clamp(op: Clamp, source: Grid, result: Grid, codes: Array) -> Array:
    return _rescale(op, source, result, codes).clip(*result.stored([op.min, op.max], op.rounding))


def _leaky_relu(op: LeakyRelu, source: Grid, result: Grid, codes: Array) -> Array:
    steps = codes - source.zero
    return result.saturated(scaled(steps, np.where(steps < 0, op.alpha, 1) * source.ratio(result)))


def _abs(op: Op, source: Grid, result: Grid, codes: Array) -> Array:
    return result.saturated(scaled(abs(codes - source.zero), source.ratio(result)))


def _single(function: Callable[[Array], Array], x: Array) -> Array:
    """A function of float32, correctly rounded, as the C library's mostly are."""
    return function(x.astype(np.float64)).astype(np.float32)


def _plain(function: Callable[[Array], Array]) -> Callable[[Op, Array], Array]:
    return lambda _, x: function(x)


def _elu(op: Elu, x: Array) -> Array:
    return np.where(x < 0, op.alpha * _single(np.expm1, x), x)


def _gelu(op: Gelu, x: Array) -> Array:
    if op.approximate == "tanh":
        inner = np.float32(math.sqrt(2 / math.pi)) * (x + 0.044715 * x * x * x)
        return 0.5 * x * (1 + _single(np.tanh, inner))
    return 0.5 * x * _single(np.vectorize(math.erfc), x * -math.sqrt(0.5))


def _log(op: Op, x: Array) -> Array:
    result = Grid.of(op.result.type)
    return np.where(x > 0, _single(np.log, x), result.real(np.array(limits(result.storage)[0])))


CURVES: dict[type[Op], Callable[..., Array]] = {
    Tanh: _plain(partial(_single, np.tanh)),
    Sigmoid: _plain(lambda x: 1 / (1 + _single(np.exp, -x))),
    Exp: _plain(partial(_single, np.exp)),
    Elu: _elu,
    Gelu: _gelu,
    Log: _log,
}
"""The functions of float32 that TFLite makes tables from."""


def _curve(op: Op, source: Grid, result: Grid, codes: Array) -> Array:
    y = CURVES[type(op)](op, source.real(codes))
    return result.saturated(round_away(y * (1 / result.scale)))


def _hard_swish(op: Op, source: Grid, result: Grid, codes: Array) -> Array:
    """`x` times a ramp from 0 to 1, in 16-bit arithmetic."""
    x, unit, short = codes - source.zero << 7, source.scale / 128, limits(np.dtype(np.int16))

    def short_multiplier(real: Array) -> tuple[int, int]:
        multiplier, shift = map(int, narrow_multiplier(real))
        return min(high_product(multiplier, 1, 16), short[1]), shift - 31

    multiplier, right = short_multiplier(unit / np.float32(3 / 32768))
    if right < 0:
        ramp = 2 * high_product(np.clip(x << -right - 1, *short), multiplier, 15)
    else:
        ramp = shifted(high_product(x, multiplier, 15), right)
    multiplier, right = short_multiplier(unit / result.scale)
    y = (ramp.clip(*short) + 2**15 >> 1) * high_product(x, multiplier, 15)
    y = np.sign(y) * (np.abs(y) >> 15)
    return result.saturated(shifted(y, right) if right >= 0 else y << -right)


_TFLITE: dict[type[Op], Callable[..., Array]] = {
    Rescale: _rescale,
    Clamp: _clamp,
    LeakyRelu: _leaky_relu,
    HardSwish: _hard_swish,
    Abs: _abs,
    **dict.fromkeys(CURVES, _curve),
}


def _regridded(op: Op, b: Builder, x: Value, known: Tensor) -> Value:
    """Bring bytes that store a tensor of this type to the grid of the op's result."""
    if not known.quantization:  # a condition
        return x
    source, result = Grid.of(known), Grid.of(op.result.type)
    return lookup(b, x, lambda c: result.stored(source.real(c), op.rounding), result.storage)


def choice_form(op: Op, b: Builder, *inputs: Value) -> Value:
    """An op that chooses among values. Rescaling keeps their order, so it may go either side."""
    attrs = op.attrs | {"rounding": "even"}
    if len(inputs) == 1:
        return _regridded(op, b, b(type(op), *inputs, **attrs), op.x.type)
    pairs = zip(inputs, op.inputs, strict=True)
    return b(type(op), *[_regridded(op, b, x, operand.type) for x, operand in pairs], **attrs)


def table_form(op: Op, b: Builder, x: Value) -> Value:
    """Any elementwise op from one byte to one byte."""
    source, result = Grid.of(op.x.type), Grid.of(op.result.type)
    if isinstance(op, Rescale) and op.rounding == "even":
        return _regridded(op, b, x, op.x.type)

    def tabulate(codes: Array) -> Array:
        if op.rounding != "even" and type(op) in _TFLITE:
            return _TFLITE[type(op)](op, source, result, codes)
        folder = Decomposer()
        (y,) = through_floats(op, folder, folder.constant(codes, source.storage))
        return np.asarray(array_of(y))

    return lookup(b, x, tabulate, result.storage)
