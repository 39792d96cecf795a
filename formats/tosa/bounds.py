"""The least and greatest value of each integer tensor.

They show which 64-bit arithmetic fits TOSA's 32 bits, and which scalings need no guard.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...dialects import graph as g
from ...dialects.fields import integers, require
from ...dialects.graph.constants import compact
from ...dialects.graph.indexing import Indexed
from ...dialects.graph.integer_ops import limits
from ...dialects.graph.reductions import ArgReduce
from ...dialects.graph.types import DType
from .storage import I32, I64


class Span(NamedTuple):
    low: int
    high: int
    is_given: bool = False
    """Whether it comes from the caller's own numbers, whose sums are taken to fit 32 bits."""

    @property
    def reach(self) -> int:
        return max(-self.low, self.high)

    def fits(self, dtype: DType) -> bool:
        low, high = (0, 1) if dtype.kind == "b" else limits(dtype)
        return low <= self.low and self.high <= high


def widest(dtype: DType) -> Span:
    """That of an input. An i64 is passed as an i32."""
    if dtype.kind == "b":
        return Span(0, 1)
    return Span(*limits(dtype)) if dtype.itemsize < 4 and dtype.kind != "f" else _GIVEN


_GIVEN = Span(*limits(I32), is_given=True)
_FIXED = {"bit_length": [0, 31], "reciprocal": [0, _GIVEN.high], "inverse_root_shift": [31, 43]}
_SUMS = g.Add, g.Sub, g.Neg, g.Abs, g.ReduceSum, g.SumPool
_CHOICES = g.Min, g.Max, g.Where, g.ReduceMax, g.ReduceMin, g.MaxPool, g.Resize, g.Cast


def span_of(op: g.Op, operands: list[Span]) -> Span:
    """That of an op's result. It refuses an i64 that 32 bits may not hold."""
    dtype, is_given = op.result.type.dtype, any(x.is_given for x in operands)
    if dtype.kind in "fb":
        return widest(dtype)
    ends = _ends(op, operands) or limits(dtype)
    span = Span(min(ends), max(ends), is_given)
    if dtype != I64:
        return span if span.fits(dtype) else Span(*limits(dtype), is_given)
    if span.fits(I32) or isinstance(op, g.Constant) or op.engine == "mac":
        return span  # the patterns for constants and for products have their own checks
    require(is_given and isinstance(op, _SUMS), "its result may outgrow TOSA's 32 bits")
    return _GIVEN


def _ends(op: g.Op, operands: list[Span]) -> list[int] | None:
    """Numbers among which the result lies, if any are known."""
    if isinstance(op, g.Constant):
        array = compact(op.array)
        return [int(array.min()), int(array.max())] if array.size else [0]
    if isinstance(op, g.Lookup):
        return np.frombuffer(op.table, op.result.type.dtype).tolist()
    if isinstance(op, ArgReduce):
        return [0, op.x.type.static_shape[op.axes[0]] - 1]
    if not operands:
        return None
    x, y = operands[0], operands[-1]
    if op.is_view or isinstance(op, _CHOICES):
        if isinstance(op, g.Min | g.Max):
            pick = min if isinstance(op, g.Min) else max
            return [pick(x.low, y.low), pick(x.high, y.high)]
        fill = [int(op.value)] if isinstance(op, g.Pad) else []
        return [*fill, *(end for each in operands[isinstance(op, g.Where) :] for end in each[:2])]
    if isinstance(op, Indexed):
        return [x.low, x.high]
    if isinstance(op, g.Clamp):
        return [int(min(max(end, op.min), op.max)) for end in x[:2]]
    if isinstance(op, g.Add):
        return [x.low + y.low, x.high + y.high]
    if isinstance(op, g.Sub):
        return [x.low - y.high, x.high - y.low]
    if isinstance(op, g.Mul):
        return [left * right for left in x[:2] for right in y[:2]]
    if isinstance(op, g.Neg | g.Abs):
        return [-x.low, -x.high] if isinstance(op, g.Neg) else [0, x.reach]
    if isinstance(op, g.Div) or (isinstance(op, g.BitShift) and op.direction == "RIGHT"):
        return [0, x.low, x.high] if y.low >= 0 else [-x.reach, min(x.reach, _GIVEN.high)]
    if isinstance(op, g.BitwiseAnd | g.BitwiseOr | g.BitwiseXor | g.BitwiseNot):
        is_mask = isinstance(op, g.BitwiseAnd) and y.low >= 0
        return [0, y.high] if is_mask else list(_GIVEN[:2])
    if isinstance(op, g.ReduceSum | g.SumPool):
        return [0, x.low * _terms(op), x.high * _terms(op)]
    if isinstance(op, g.Convolution | g.MatMul):
        most = _terms(op) * _from(x, op.x_zero) * _from(operands[1], op.w_zero)
        return [-most, most]
    if isinstance(op, g.Requantize):
        return _scaled(op, operands)
    if isinstance(op, g.FixedFunction) and op.function in _FIXED:
        return _FIXED[op.function]
    return None


def _terms(op: g.Op) -> int:
    return op.work() * math.prod(integers(op.reduction()))


def _from(x: Span, zero: int) -> int:
    return max(zero - x.low, x.high - zero)


def _scaled(op: g.Requantize, operands: list[Span]) -> list[int]:
    x, multiplier, shift, *bias = operands
    reach = x.reach + sum(vector.reach for vector in bias)
    most = (reach * multiplier.reach >> max(shift.low, 0)) + 1
    return [op.zero_point - most, op.zero_point + most]
