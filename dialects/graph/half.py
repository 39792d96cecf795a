"""Conversions to and from float16, with NumPy's results. NumPy's own go element by element."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .types import Array, DType

_WORTH_IT = 4096
"""Below this many elements, one slow call beats several fast ones."""
_LARGEST = 65504
_REBIAS = np.float32(2.0**112)
"""Between the two formats' exponents."""


def convert(x: Array, dtype: DType) -> Array:
    """`x.astype(dtype, copy=False)`."""
    if x.size < _WORTH_IT or x.dtype == dtype:
        return x.astype(dtype, copy=False)
    assign(y := np.empty_like(x, dtype), x)
    return y


def assign(y: Array, x: Array) -> None:
    """`y[...] = x`, for two arrays of one shape."""
    kinds = x.dtype.char + y.dtype.char if x.size >= _WORTH_IT else ""
    if not ((kinds == "ef" and _widen(y, x)) or (kinds == "fe" and _narrow(y, x))):
        y[...] = x


def _widen(y: Array, x: Array) -> bool:
    """Whether it did, which it cannot for an infinity or a NaN."""
    bits = y.view(np.int32)
    bits[...] = x.view(np.int16)
    bits <<= 13
    bits &= ~0x70000000  # the copies of the sign
    y *= _REBIAS
    return y.min() >= -_LARGEST and y.max() <= _LARGEST


def _narrow(y: Array, x: Array) -> bool:
    """Whether it did, which it cannot past the largest float16."""
    size = np.abs(x)
    if not size.max() <= _LARGEST:
        return False
    # Adding a power of two 13 places up rounds, and leaves the kept bits at the bottom.
    unit: Array = size.view(np.int32) & 0x7F800000
    unit = unit.clip(np.int32(113 << 23), np.int32(0x7F800000), out=unit)
    unit += 13 << 23
    size += unit.view(np.float32)
    bits = size.view(np.int32)
    unit -= 126 << 23
    unit >>= 13
    bits += unit
    sign = np.right_shift(x.view(np.int32), 16, out=unit)
    sign &= 0x8000
    bits += sign
    y.view(np.int16)[...] = bits
    return True


def rounded(x: Array) -> Array:
    """The nearest float16s, kept as float32s. That is quicker than going there and back."""
    x = np.asarray(x)
    unit: Array = np.bitwise_and(x.view(np.int32), 0x7F800000, out=...)
    if x.size < _WORTH_IT or unit.max() >= 142 << 23:  # the last octave may overflow
        return x.astype(np.float16).astype(np.float32)
    unit.clip(np.int32(113 << 23), np.int32(142 << 23), out=unit)
    unit += 13 << 23 | 1 << 22  # half as much again, so that either sign stays in its octave
    y = x + unit.view(np.float32)
    y -= unit.view(np.float32)
    bits = y.view(np.int32)
    bits |= np.bitwise_and(x.view(np.int32), -(2**31), out=unit)  # the sign of a zero
    return y


def through_float32(function: Callable[..., Array], *operands: Array, wide: bool = False) -> Array:
    """Apply a ufunc to float16 operands as NumPy does: in float32, with one rounding.

    An operand may be a float32 that `rounded` gave, and with `wide` so is the result.
    """
    y = np.asarray(function(*[convert(x, np.dtype(np.float32)) for x in operands]))
    return rounded(y) if wide else convert(y, np.dtype(np.float16))
