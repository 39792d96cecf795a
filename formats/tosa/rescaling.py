"""Changes of integer type and scale, within what `tosa.rescale` allows."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import SSAValue

from ...dialects import tosa
from ...dialects.fields import require
from ...dialects.graph.constants import compact
from ...dialects.graph.fixed_point import MAX_SHIFT, ONE, bit_length
from ...dialects.graph.integer_ops import limits
from ...dialects.graph.types import DType
from .bounds import Span
from .builder import Builder, shape_of
from .layout import Laid, arranged, constant
from .storage import BOOL, I8, I16, I32, I48, I64, holder, offset, tensor_type

UNIT = 2**30, 30
"""The multiplier and the shift that change nothing."""


def rescale(
    b: Builder,
    x: Laid,
    multiplier: ArrayLike,
    shift: ArrayLike,
    dtype: DType,
    *,
    zeros: tuple[int, int] = (0, 0),
    twice: bool = False,
    **unsigned: bool,
) -> Laid:
    """One `tosa.rescale`. The axes along which its factor varies become its channels."""
    factors = np.broadcast_arrays(multiplier, shift, np.zeros((1,) * x.rank, I8))[:2]
    if all(factor.min() == factor.max() for factor in factors):
        factors = [np.ravel(factor)[:1].reshape((1,) * x.rank) for factor in factors]
    varying = [axis for axis in x.order if factors[0].shape[axis] > 1]
    order, count = x.with_last(varying), factors[0].size
    x, form = b.ordered(x, order), arranged(x.shape, order)
    if isinstance(x.data, SSAValue) and (not varying or shape_of(x.data)[-1:] == (count,)):
        form = shape_of(x.data)
    elif len(varying) > 1:
        form = (*form[: -len(varying)], count)
    multiplier, shift = (factor.transpose(order).ravel() for factor in factors)
    mode = tosa.RoundingMode.DOUBLE_ROUND if twice else tosa.RoundingMode.SINGLE_ROUND
    operands = (
        b.value(x, order, form),
        b.const(multiplier, I16 if x.dtype == I48 else I32),
        b.const(shift, I8),
        b.const(zeros[0], x.dtype),
        b.const(zeros[1], dtype),
    )
    result = b.op(
        tosa.Rescale,
        operands,
        tensor_type(dtype, form),
        scale32=x.dtype != I48,
        rounding_mode=tosa.RoundingModeAttr(mode),
        per_channel=bool(varying),
        **{"input_unsigned": False, "output_unsigned": False} | unsigned,
    )
    return Laid(x.shape, dtype, order, result)


def from_bits(b: Builder, x: Laid) -> Laid:
    """Take in a tensor whose data has the graph's own bits, as an unsigned input has."""
    if not (middle := offset(x.dtype)):
        return x
    signed = x._replace(dtype=holder(x.dtype))
    y = rescale(b, signed, *UNIT, signed.dtype, zeros=(-middle, 0), input_unsigned=True)
    return y._replace(dtype=x.dtype)


def as_bits(b: Builder, x: Laid) -> Laid:
    """The reverse, in a signed type."""
    if not (middle := offset(x.dtype)):
        return x
    if x.array is not None:
        return constant(x.array.view(holder(x.dtype)))
    signed = x._replace(dtype=holder(x.dtype))
    return rescale(b, signed, *UNIT, signed.dtype, zeros=(0, -middle), output_unsigned=True)


def widened(b: Builder, x: Laid) -> Laid:
    """Integers or truth values in 32 bits, in which TOSA does all arithmetic. Floats stay."""
    if x.is_float or x.dtype == I32:
        return x
    if x.array is not None and x.dtype != I64:
        return constant(np.broadcast_to(compact(x.array).astype(I32), x.shape))
    if x.dtype == I64:
        return x if x.array is not None else x._replace(dtype=I32)
    if x.dtype == np.uint8:
        return rescale(b, x, *UNIT, I32)
    wide = b(tosa.Cast, x, dtype=I32)
    return b(tosa.Add, wide, offset(x.dtype)) if offset(x.dtype) else wide


def narrowed(b: Builder, x: Laid, dtype: DType) -> Laid:
    """What `widened` gave, in an integer type again. It wraps, as NumPy does."""
    if x.is_float or holder(dtype) == holder(x.dtype):
        return x._replace(dtype=dtype)
    return from_bits(b, b(tosa.Cast, x, dtype=dtype))


def saturated(b: Builder, x: Laid, dtype: DType, zero: int = 0) -> Laid:
    """`x + zero` of 32-bit integers, clipped to a type."""
    if dtype.itemsize == 4:
        return narrowed(b, b(tosa.Add, x, zero) if zero else x, dtype)
    x, zero = b.clamp(x, *(end - zero for end in limits(dtype))), zero - offset(dtype)
    return b(tosa.Cast, b(tosa.Add, x, zero) if zero else x, dtype=dtype)


def scaled(
    b: Builder,
    x: Laid,
    span: Span,
    multiplier: ArrayLike,
    shift: ArrayLike,
    dtype: DType,
    *,
    zeros: tuple[int, int] = (0, 0),
    twice: bool,
) -> Laid:
    """`x * multiplier / 2**shift`, saturated, for any factor and any `x` within `span`.

    Only bytes may have a zero point on the way in.
    """
    multiplier, shift = np.broadcast_arrays(np.asarray(multiplier, I64), np.asarray(shift, I64))
    if holder(x.dtype) != I8 and x.dtype != I16:
        x = widened(b, x)
    # With a longer multiplier the shift is longer, and so is the range that TOSA allows `x`.
    spare = 31 - bit_length(np.abs(multiplier))
    spare = np.minimum(spare, np.maximum((31 if twice else MAX_SHIFT) - shift, 0))
    multiplier = multiplier << spare
    shift = np.where(multiplier == 0, MAX_SHIFT, np.minimum(shift + spare, MAX_SHIFT))
    allowed = 1 << np.clip(shift, 2, 32) - 1
    is_negative = multiplier < 0
    is_guarded = (np.where(is_negative, span.reach, max(~span.low, span.high)) >= allowed) & (
        shift < 32
    )
    if is_guarded.any() or is_negative.any():
        x = widened(b, x)
        x, zeros = b(tosa.Sub, x, zeros[0]) if zeros[0] else x, (0, zeros[1])
        x = b.mul(x, np.where(is_negative, -1, 1)) if is_negative.any() else x
        multiplier = np.abs(multiplier)
    if is_guarded.any():
        if multiplier[is_guarded].min() < 4 * 256**dtype.itemsize:  # a guard would not saturate
            require(twice or shift.max() < 32, "it scales beyond the range of tosa.rescale")
            y = long_product(b, x, constant(multiplier, I32), constant(shift, I32))
            return saturated(b, y, dtype, zeros[1])
        x, shift = b.clamp(x, -allowed, allowed - 1), np.maximum(shift, 2)
    if dtype.itemsize == 1 or (dtype.kind == "i" and not zeros[1]):
        return rescale(b, x, multiplier, shift, dtype, zeros=zeros, twice=twice)
    wide = rescale(b, x, multiplier, shift, I32, zeros=(zeros[0], 0), twice=twice)
    return saturated(b, wide, dtype, zeros[1])


def long_product(
    b: Builder, x: Laid, multiplier: Laid, shift: Laid, *, least_shift: int = 0, signed: bool = True
) -> Laid:
    """`x * multiplier / 2**shift` of any 32-bit tensors, with double rounding, saturated."""
    high = b.mul(x, multiplier, 31)
    right, left = (b.clamp(b(tosa.Sub, *pair), 0, 31) for pair in ((shift, 31), (31, shift)))
    y = b.shift_right(b(tosa.Abs, high) if signed else high, right, rounds=True)
    if signed:
        y = b(tosa.Select, b(tosa.Greater, 0, high, dtype=BOOL), b(tosa.Sub, 0, y), y)
    if least_shift >= 31:
        return y
    # The low 31 bits of the product, as a signed number, are what `high` has rounded away.
    low = b.shift_right(b(tosa.LogicalLeftShift, b.mul(x, multiplier), 1), 1)
    rest = b.shift_right(low, b(tosa.Sub, 31, left), rounds=True)
    # The halves of the result cannot overflow.
    room = b.shift_right(constant(2**30, I32), b(tosa.Maximum, b(tosa.Sub, left, 1), 0))
    kept = b.clamp(high, b(tosa.Sub, 0, room), room)
    is_kept = b(tosa.Equal, kept, high, dtype=BOOL)
    rest = b(tosa.Select, is_kept, rest, 0)
    half = b(tosa.LogicalLeftShift, kept, b(tosa.Maximum, b(tosa.Sub, left, 1), 0))
    half = b(tosa.Add, half, b.shift_right(rest, 1))
    fitting = b.clamp(half, -(2**30), 2**30 - 1)
    whole = b(tosa.Add, b.mul(fitting, 2), b(tosa.BitwiseAnd, rest, 1))
    end = b(tosa.BitwiseXor, b.shift_right(half, 31), ONE)
    whole = b(tosa.Select, b(tosa.Equal, fitting, half, dtype=BOOL), whole, end)
    return b(tosa.Select, b(tosa.Greater, left, 0, dtype=BOOL), whole, y)
