"""Elementwise arithmetic, logic and casts."""

from __future__ import annotations

import math

import numpy as np

from ....dialects import graph as g
from ....dialects import tosa
from ....dialects.fields import require
from ....dialects.graph.constants import compact
from ....dialects.graph.integer_ops import limits
from ....passes.analysis.sensitivity import why_rounded
from ..conversion import Conversion, converts
from ..layout import Laid, constant
from ..rescaling import narrowed, widened
from ..storage import BOOL, F32, I8, I32, holder
from .steps import steps_of

_ARITHMETIC: dict[type[g.Op], tosa.Kind] = {
    g.Abs: tosa.Abs,
    g.Add: tosa.Add,
    g.BitwiseAnd: tosa.BitwiseAnd,
    g.BitwiseNot: tosa.BitwiseNot,
    g.BitwiseOr: tosa.BitwiseOr,
    g.BitwiseXor: tosa.BitwiseXor,
    g.Ceil: tosa.Ceil,
    g.Cos: tosa.Cos,
    g.Erf: tosa.Erf,
    g.Exp: tosa.Exp,
    g.Floor: tosa.Floor,
    g.Log: tosa.Log,
    g.Max: tosa.Maximum,
    g.Min: tosa.Minimum,
    g.Pow: tosa.Pow,
    g.Sigmoid: tosa.Sigmoid,
    g.Sin: tosa.Sin,
    g.Sub: tosa.Sub,
    g.Tanh: tosa.Tanh,
}
_LOGIC: dict[type[g.Op], tosa.Kind] = {
    g.And: tosa.LogicalAnd,
    g.Not: tosa.LogicalNot,
    g.Or: tosa.LogicalOr,
    g.Where: tosa.Select,
    g.Xor: tosa.LogicalXor,
}
_COMPARISONS: dict[type[g.Op], tosa.Kind] = {
    g.Equal: tosa.Equal,
    g.Greater: tosa.Greater,
    g.GreaterOrEqual: tosa.GreaterEqual,
}


@converts(*_ARITHMETIC, g.Mul, g.Neg, g.BitShift)
def arithmetic(op: g.Op, b: Conversion, *operands: Laid) -> Laid:
    """Narrow integers are widened for it. Centring and shifting bytes is one `tosa.rescale`."""
    if (steps := steps_of(op.result)) is not None:
        return steps.times(b)
    require(operands[0].is_float or not isinstance(op, g.Pow), "TOSA raises only floats to powers")
    x, *others = (widened(b, x) for x in operands)
    if isinstance(op, g.Mul):
        y = b.mul(x, others[0])
    elif isinstance(op, g.Neg):
        y = b(tosa.Negate, x, then=[b.const(0, x.dtype)] * 2)
    elif isinstance(op, g.BitShift):
        y = _shifted(op, b, x, *others)
    else:
        y = b(_ARITHMETIC[type(op)], x, *others)
    return narrowed(b, y, op.result.type.dtype)


def _shifted(op: g.BitShift, b: Conversion, x: Laid, amount: Laid) -> Laid:
    """NumPy lets every bit be shifted out, as a negative amount does too, and TOSA does not."""
    span, parts = b.spans[op.inputs[1]], [amount]
    if span.low < 0:
        amount = b(tosa.Select, b(tosa.Greater, 0, amount, dtype=BOOL), 32, amount)
    if span.low < 0 or span.high > 31:
        parts = [b.clamp(amount, 0, 16), b(tosa.Sub, b.clamp(amount, 16, 32), 16)]
    for part in parts:
        x = b(tosa.LogicalLeftShift, x, part) if op.direction == "LEFT" else b.shift_right(x, part)
    return x


@converts(g.Div)
def quotient(op: g.Div, b: Conversion, x: Laid, y: Laid) -> Laid:
    """TOSA has only a float's reciprocal. Before a rounding, whole numbers and ties stay so."""
    if not x.is_float:
        return narrowed(b, b(tosa.IntDiv, widened(b, x), widened(b, y)), x.dtype)
    dtype = x.dtype
    if dtype != F32:  # the reciprocal of a small float16 overflows
        x, y = (b(tosa.Cast, each, dtype=F32) for each in (x, y))
    guess = b.mul(x, _inverse(b, op.inputs[1], y))
    if why_rounded(op.result) or isinstance(op.result.get_user_of_unique_use(), g.Discretize):
        halves = b.mul(b(tosa.Floor, b(tosa.Add, b.mul(guess, 2), 0.5)), 0.5)
        guess = b(tosa.Select, b(tosa.Equal, b.mul(halves, y), x, dtype=BOOL), halves, guess)
    return guess if dtype == F32 else b(tosa.Cast, guess, dtype=dtype)


@converts(*_LOGIC)
def logic(op: g.Op, b: Conversion, *operands: Laid) -> Laid:
    return b(_LOGIC[type(op)], *operands)


@converts(*_COMPARISONS)
def comparison(op: g.Op, b: Conversion, x: Laid, y: Laid) -> Laid:
    return b(_COMPARISONS[type(op)], widened(b, x), widened(b, y), dtype=BOOL)


@converts(g.Sqrt)
def square_root(op: g.Op, b: Conversion, x: Laid) -> Laid:
    return b(tosa.Reciprocal, b(tosa.Rsqrt, x))


@converts(g.Reciprocal)
def reciprocal(op: g.Op, b: Conversion, x: Laid) -> Laid:
    return _inverse(b, op.x, x)


def _inverse(b: Conversion, old: g.Value, x: Laid) -> Laid:
    if x.array is not None:
        with np.errstate(all="ignore"):
            return constant(np.broadcast_to(1 / compact(x.array), x.shape))
    if (root := g.producer(old, g.Sqrt)) and old.type.dtype == x.dtype:
        return b(tosa.Rsqrt, b.converted[root.x])
    return b(tosa.Reciprocal, x)


@converts(g.Clamp)
def clamp(op: g.Clamp, b: Conversion, x: Laid) -> Laid:
    least, most = (-math.inf, math.inf) if x.is_float else limits(x.dtype)
    if holder(x.dtype) == I32:
        least, most = limits(I32)
    low, high = (min(max(end, least), most) for end in (op.min, op.max))
    if (low, high) == (least, most):
        return x
    if x.is_float or holder(x.dtype) == I8:
        return b.clamp(x, low, high)
    return narrowed(b, b.clamp(widened(b, x), int(low), int(high)), x.dtype)


@converts(g.Cast)
def cast(op: g.Cast, b: Conversion, x: Laid) -> Laid:
    dtype = op.result.type.dtype
    if dtype == x.dtype:
        return x
    if dtype.kind == "f":
        return b(tosa.Cast, x if x.dtype.kind in "fi" else widened(b, x), dtype=dtype)
    if x.is_float and dtype == BOOL:
        return b(tosa.LogicalNot, b(tosa.Equal, x, 0, dtype=BOOL))
    if x.is_float:  # TOSA rounds to the nearest
        is_negative = b(tosa.Greater, 0, x, dtype=BOOL)
        x = b(tosa.Cast, b(tosa.Select, is_negative, b(tosa.Ceil, x), b(tosa.Floor, x)), dtype=I32)
    return narrowed(b, widened(b, x), dtype)


@converts(g.Round)
def nearest(op: g.Op, b: Conversion, x: Laid) -> Laid:
    """A cast rounds ties to even. Floats too large for it are whole already."""
    is_small = b(
        tosa.Greater, 2**10 if x.dtype.itemsize == 2 else 2**23, b(tosa.Abs, x), dtype=BOOL
    )
    whole = b(tosa.Cast, b(tosa.Select, is_small, x, 0), dtype=I32)
    return b(tosa.Select, is_small, b(tosa.Cast, whole, dtype=x.dtype), x)
