"""Steps that every integer form shares: on to a quantised type's grid, off it, and tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..builder import Builder
from ..elementwise import Add, Cast, Clamp, Div, Mod, Mul, Round, Sub
from ..fixed_point import narrow_multiplier, round_away, wide_multiplier
from ..integer_ops import Discretize, Lookup, Requantize, limits
from ..op import Op
from ..types import Array, DType, Tensor, Value

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


class Grid(NamedTuple):
    """A quantised type's parameters, shaped to broadcast against its tensor if they vary."""

    storage: DType
    scale: Any
    zero: Any

    @staticmethod
    def of(known: Tensor) -> Grid:
        assert known.quantization is not None
        storage, scales, zeros, axis = known.quantization
        if axis is None:
            return Grid(storage, np.float32(scales[0]), zeros[0])
        shape = (-1, *[1] * (known.rank - axis - 1))
        zero = zeros[0] if len(set(zeros)) == 1 else np.reshape(zeros, shape)
        return Grid(storage, np.array(scales, np.float32).reshape(shape), zero)

    def ratio(self, result: Grid) -> float:
        """How many of the result's steps one of these spans, in float64."""
        return float(self.scale) / float(result.scale)

    def real(self, stored: Array) -> Array:
        return (stored.astype(np.int64) - self.zero).astype(np.float32) * self.scale

    def stored(self, real: ArrayLike, rounding: str = "even") -> Array:
        """The stored integers nearest to real values."""
        with np.errstate(all="ignore"):
            steps = np.asarray(real, np.float32) / self.scale
            return self.saturated((np.rint if rounding == "even" else round_away)(steps))

    def saturated(self, steps: Array) -> Array:
        """The stored integers that lie this many whole steps from zero."""
        stored = np.add(steps, self.zero, dtype=np.float64)
        return np.clip(stored, *limits(self.storage)).astype(self.storage)


def is_byte_grid(known: Tensor) -> bool:
    """Whether a type is quantised to 8 bits with one scale."""
    quantization = known.quantization
    return quantization is not None and quantization.axis is None and known.dtype.itemsize == 1


def is_short_grid(known: Tensor) -> bool:
    """Whether a type is quantised to 16 signed bits with one scale."""
    return known.quantization is not None and not known.is_per_axis and known.dtype == np.int16


def centred(b: Builder, x: Value, grid: Grid) -> Value:
    """How many steps each stored integer lies from zero, in 32 bits."""
    if x.type.dtype.itemsize == 1 and b.tabulates:
        return lookup(b, x, lambda codes: codes - grid.zero, np.int32)
    wide = b(Cast, x, element=np.int32)
    return b(Sub, wide, int(grid.zero)) if grid.zero else wide


def times(
    b: Builder, x: Value, gain: ArrayLike, element: DTypeLike, *bias: Value | Array, zero: int = 0
) -> Value:
    """`(x + bias) * gain + zero`, by a 31-bit multiplier, saturated."""
    attrs = {"element": element, "zero_point": zero, "rounding": "double"}
    return b(Requantize, x, *narrow_multiplier(gain), *bias, **attrs)


def shift_right(b: Builder, x: Value, bits: int, element: DTypeLike, zero: int = 0) -> Value:
    """`x / 2**bits + zero`, with ties away from zero, saturated."""
    attrs = {"element": element, "zero_point": zero, "rounding": "single"}
    return b(Requantize, x, *wide_multiplier(2.0**-bits), **attrs)


def saturate(b: Builder, x: Value, element: DTypeLike) -> Value:
    low, high = limits(np.dtype(element))
    return b(Cast, b(Clamp, x, min=low, max=high), element=element)


def requantize_long(
    b: Builder, result: Grid, sums: Value, gain: ArrayLike, *bias: Value | Array
) -> Value:
    """TFLite's scaling of 64-bit sums: a 15-bit multiplier, and one rounding with ties up."""
    multiplier, shift = narrow_multiplier(gain)
    multiplier = np.minimum(multiplier.astype(np.int64) + 2**15 >> 16, 2**15 - 1)
    shift = shift.astype(np.int64) - 16
    multiplier, shift = multiplier << np.maximum(-shift, 0), np.maximum(shift, 0)
    if (shift > 31).any():  # where `double` would round twice, drop the low bits first
        sums = b(Cast, sums, element=np.int64)
        product = b(Mul, b(Add, sums, *bias) if bias else sums, np.asarray(multiplier))
        unit = np.asarray(1 << np.maximum(shift - 31, 0))
        sums, bias = b(Div, b(Sub, product, b(Mod, product, unit)), unit), ()
        multiplier, shift = np.ones((), np.int64), np.minimum(shift, 31)
    attrs = {"element": result.storage, "zero_point": result.zero, "rounding": "double"}
    return b(Requantize, sums, multiplier.astype(np.int32), shift.astype(np.int8), *bias, **attrs)


def dequantize(b: Builder, x: Value, known: Tensor) -> Value:
    """The float32 values of `x`, which stores a tensor of this type."""
    grid = Grid.of(known)
    y = b(Cast, x, element=np.float32)
    if np.any(grid.zero):
        y = b(Sub, y, np.asarray(grid.zero, np.float32))
    return b(Mul, y, grid.scale)


def quantize(b: Builder, x: Value, known: Tensor, rounding: str) -> Value:
    """The stored integers of this type that are nearest to the floats `x`."""
    grid, zero = Grid.of(known), 0
    y = b(Div, x if x.type.dtype == np.float32 else b(Cast, x, element=np.float32), grid.scale)
    if np.ndim(grid.zero):
        if rounding != "even":
            y = b(Cast, b(Discretize, y, element=np.int32, rounding=rounding), element=np.float32)
        y = b(Add, b(Round, y), grid.zero.astype(np.float32))
    else:
        zero = grid.zero
    return b(Discretize, y, element=grid.storage, zero_point=zero, rounding=rounding)


def requantize(
    b: Builder, op: Op, sums: Value, gain: ArrayLike, bias: Value | ArrayLike | None = None
) -> Value:
    """The result of `op`, where one unit of `sums + bias` is `gain` steps of its grid."""
    grid = Grid.of(op.result.type)
    attrs = {"element": grid.storage, "zero_point": grid.zero, "rounding": op.rounding}
    biases = () if bias is None else (bias,)
    if op.rounding == "even":
        return b(Discretize, sums, np.asarray(gain, np.float32), *biases, **attrs)
    multiplier = wide_multiplier if op.rounding == "single" else narrow_multiplier
    return b(Requantize, sums, *multiplier(gain), *biases, **attrs)


def lookup(b: Builder, x: Value, function: Callable[[Array], Array], element: DTypeLike) -> Value:
    """Build a function of bytes as a table. It is handed every byte's value, as an int64."""
    codes = np.arange(256, dtype=np.uint8).view(x.type.dtype)
    table = function(codes.astype(np.int64)).astype(element)
    if table.dtype == codes.dtype and np.array_equal(table, codes):
        return x
    return b(Lookup, x, table=table.tobytes(), element=element)


def through_floats(op: Op, b: Builder, *inputs: Value) -> Sequence[Value]:
    """Dequantise, compute and quantise: the form that every op has."""
    reals = [
        dequantize(b, x, operand.type) if operand.type.quantization else x
        for x, operand in zip(inputs, op.inputs, strict=True)
    ]
    results = b.many(type(op), *reals, **op.attrs | {"rounding": "even"})
    return [
        quantize(b, y, known, op.rounding) if known.quantization else y
        for y, known in zip(results, op.output_types, strict=True)
    ]
