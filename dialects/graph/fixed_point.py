"""Fixed-point arithmetic on NumPy arrays. A multiplier `m` with a shift `n` is `m / 2**n`."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .types import Array, DType

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

ONE = 2**31 - 1
"""The nearest that 31 fraction bits come to 1."""
MAX_SHIFT = 62

_SHIFTS = np.arange(MAX_SHIFT + 1)
_FIRST_HALF = np.where(_SHIFTS > 31, 2**30, 0)
_BOTH_HALVES = _FIRST_HALF + (1 << _SHIFTS >> 1)


@cache
def _nearly_half(dtype: DType) -> Any:
    """A whole half would also carry the float just below a tie over it."""
    return np.nextafter(dtype.type(0.5), dtype.type(0))


def round_away(x: Any) -> Array:
    """Round to the nearest integer, and ties away from zero."""
    return np.trunc(x + np.copysign(_nearly_half(np.result_type(x, 0.5)), x))


def _parts(real: ArrayLike) -> tuple[Array, Array]:
    """A greater factor than this saturates whatever is not zero, as this one does."""
    return np.frexp(np.asarray(real, np.float64).clip(-ONE, ONE))


def narrow_multiplier(real: ArrayLike) -> tuple[Array, Array]:
    """The 31-bit multipliers nearest to `real`, and their shifts."""
    fraction, exponent = _parts(real)
    multiplier = round_away(np.ldexp(fraction, 31))
    carry = multiplier == 2**31
    shift = 31 - exponent - carry
    multiplier = np.where(shift > MAX_SHIFT, 0, multiplier / (1 + carry))
    return multiplier.astype(np.int32), np.clip(shift, 0, MAX_SHIFT).astype(np.int8)


def wide_multiplier(real: ArrayLike) -> tuple[Array, Array]:
    """The 53-bit multipliers that are exactly `real`, and their shifts."""
    fraction, exponent = _parts(real)
    return np.ldexp(fraction, 53).astype(np.int64), np.clip(53 - exponent, 0, 127).astype(np.int8)


def round_twice(
    x: Array, multiplier: ArrayLike, shift: ArrayLike, bias: Any = 0, signed: bool = True
) -> Array:
    """Scale `x + bias`: drop 31 bits with ties up, then the rest with ties away from zero.

    Both roundings become one addition and one shift. Without `signed`, a negative result may
    be one too high, which is cheaper and does for a caller that clips at zero.
    """
    multiplier, shift = np.asarray(multiplier, np.int64), np.asarray(shift, np.int64)
    y, offset = np.multiply(x, multiplier, out=...), bias * multiplier
    if signed:
        y += offset
        negative = y >> 63
        negative &= -2 * _FIRST_HALF[shift]
        y += negative
        offset = 0
    y += offset + _BOTH_HALVES[shift]
    y >>= shift
    return y


def scaled(x: Array, real: ArrayLike) -> Array:
    """`x * real`, through the nearest 31-bit multiplier."""
    return round_twice(x, *narrow_multiplier(real))


def high_product(a: Any, b: Any, bits: int = 31) -> Any:
    """The product of two numbers, one of which has `bits` fraction bits. Ties go up."""
    return (a * b + (1 << bits - 1)) >> bits


def shifted(x: Any, shift: Any) -> Any:
    """`x / 2**shift`, with ties away from zero."""
    return np.sign(x) * ((np.abs(x) + (1 << shift >> 1)) >> shift)


def bit_length(x: Array) -> Array:
    """The bits that a signed integer takes, without its sign."""
    return np.frexp(np.where(x < 0, ~x, x))[1].astype(np.int64)


def constant(real: float, fraction: int = 31, width: int = 31) -> int:
    """A constant of 32-bit arithmetic, rounded again for `width` bits and a sign."""
    return int(shifted(round(real * 2**fraction), 31 - width))


def exponential(x: Array, fraction: int = 26, width: int = 31) -> Array:
    """`exp(x)` with `width` fraction bits, of `x <= 0` with `fraction`, by TFLite's steps."""
    times, fixed = partial(high_product, bits=width), partial(constant, width=width)
    quarter, one = 1 << fraction - 2, 2**width - 1
    rest = x % quarter - quarter
    # A Taylor series around -1/8 covers the last quarter.
    d = (rest << width - fraction) + fixed(1 / 8)
    d2 = times(d, d)
    d3, d4 = times(d2, d), times(d2, d2)
    tail = shifted(times(shifted(d4, 2) + d3, fixed(1 / 3)) + d2, 1)
    centre = fixed(math.exp(-1 / 8))
    y = np.minimum(centre + times(centre, d + tail), one)
    quarters = (rest - x) // quarter
    for bit in range(7):
        y = np.where(quarters >> bit & 1, times(y, fixed(math.exp(-(2**bit) / 4))), y)
    return np.where(x == 0, one, np.where(x < -128 * quarter, 0, y))


def twice_reciprocal(x: Array, width: int = 31) -> Array:
    """`2 / x` with two integer bits, of `1 <= x < 2` with none, by three Newton steps."""
    times, half = partial(high_product, bits=width), x >> 1
    y = constant(48 / 17, 29, width) + times(half, constant(-32 / 17, 29, width))
    for _ in range(3):
        y = y + (times(y, (1 << width - 2) - times(half, y)) << 2)
    return y


def reciprocal(x: Array, width: int = 31) -> Array:
    """`1 / x` for `1 <= x < 2`, both with `width` fraction bits."""
    return np.minimum(twice_reciprocal(x, width) << 1, 2**width - 1)
