"""TFLite's bilinear resize: ten fraction bits if signed, and for uint8 the bits of float32."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING

import numpy as np

from ..builder import Builder
from ..elementwise import Add, Cast, Div, Mul
from ..fixed_functions import FixedFunction
from ..fixed_point import bit_length
from ..indexing import Gather
from ..op import Op
from ..resize import Resize
from ..types import Array, DType, Value
from .grids import shift_right

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Corner = tuple[Value, Array, Array]
"""One neighbour of each new point, and its weights down and across."""

_UNIT = 2**10
_EXACT_BITS = 14
"""Weights with this many fraction bits between them leave float32 nothing to round."""
_SUM_BITS = 52
"""The fraction bits of a sum that follows float32. Only a term below 2**-28 loses any."""
_COORDINATES = "asymmetric", "half_pixel", "align_corners"


def _neighbours(op: Resize, axis: int) -> list[tuple[Array, Array]]:
    """The index and weight of the element before each new point, and of the one after."""
    old, new = op.x.type.static_shape[axis], op.result.type.static_shape[axis]
    span, steps = (
        (old - 1, new - 1) if op.coordinates == "align_corners" and new > 1 else (old, new)
    )
    is_centred = op.coordinates == "half_pixel"
    if op.x.type.dtype.kind == "i":
        unit, step = _UNIT, (_UNIT * span + steps // 2) // steps
        points = np.arange(new, dtype=np.int32) * step + is_centred * (step // 2 - unit // 2)
    else:
        unit, step, half = 1, np.float32(span) / steps, is_centred / 2
        points = (np.arange(new, dtype=np.float32) + half) * step - half
    before, after = (np.clip(end, 0, old - 1) for end in (points // unit, -(-points // unit)))
    weight = (points - unit * before).reshape(-1, *[1] * (3 - axis))
    return [(before.astype(np.int32), unit - weight), (after.astype(np.int32), weight)]


def bilinear_form(op: Resize, b: Builder, x: Value) -> Value | None:
    source, result = op.x.type, op.result.type
    is_tflite = op.rounding != "even" and op.mode == "linear" and op.coordinates in _COORDINATES
    is_image = source.rank == 4 and source.dims[:2] == result.dims[:2] and result.size
    if not is_tflite or not is_image or op.scales or op.antialias:
        return None
    rows = [(b(Gather, x, index, axis=2), weight) for index, weight in _neighbours(op, 2)]
    corners = [
        (b(Gather, row, index, axis=3), down, across)
        for index, across in _neighbours(op, 3)
        for row, down in rows
    ]
    if source.dtype.kind == "i":
        wide = np.int32 if source.dtype == np.int8 else np.int64
        return _blended(b, corners, wide, 20, result.dtype)
    above = max(int(_split(down)[1].max()) for _, down, _ in corners)
    beside = max(int(_split(across)[1].max()) for _, _, across in corners)
    if above + beside > _EXACT_BITS:
        return _as_float32_rounds(b, corners)
    whole = [(x, np.ldexp(down, above), np.ldexp(across, beside)) for x, down, across in corners]
    return _blended(b, whole, np.int32, above + beside, result.dtype)


def _blended(
    b: Builder, corners: Sequence[Corner], wide: DTypeLike, bits: int, storage: DType
) -> Value:
    terms = [
        b(Mul, b(Mul, b(Cast, x, element=wide), down.astype(wide)), across.astype(wide))
        for x, down, across in corners
    ]
    return shift_right(b, reduce(partial(b, Add), terms), bits, storage)


def _split(weights: Array) -> tuple[Array, Array]:
    """Each float32 as an integer over the least power of two, and that power's exponent."""
    fraction, exponent = np.frexp(weights)
    whole = np.ldexp(fraction, 24).astype(np.int64)
    zeros = bit_length(whole & -whole) - 1
    bits = np.where(whole == 0, 0, np.maximum(24 - exponent - zeros, 0))
    return np.ldexp(weights, bits).astype(np.int64), bits


def _as_float32_rounds(b: Builder, corners: Sequence[Corner]) -> Value:
    """Blend in 64-bit integers, and round each product and sum to float32's 24 bits."""

    def rounded(kind: type[Op], x: Value, y: Value | Array) -> Value:
        return b(FixedFunction, b(kind, x, y), function="round_24")

    terms: list[Value] = []
    for x, *weights in corners:
        (down, above), (across, beside) = map(_split, weights)
        term = rounded(Mul, rounded(Mul, b(Cast, x, element=np.int64), down), across)
        for bits in (above, beside):
            term = b(Mul, term, 1 << np.maximum(_SUM_BITS // 2 - bits, 0))
        for bits in (above, beside):
            if (bits > _SUM_BITS // 2).any():
                term = b(Div, term, 1 << np.maximum(bits - _SUM_BITS // 2, 0))
        terms.append(term)
    unit = 1 << _SUM_BITS
    total = reduce(partial(rounded, Add), terms)
    return b(Cast, b(Div, rounded(Add, total, np.array(unit // 2)), unit), element=np.uint8)
