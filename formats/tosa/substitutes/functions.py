"""Elementwise functions that TOSA lacks."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ....dialects import graph as g
from ....dialects.graph import Builder, Value
from ....dialects.graph.constants import compact
from ...formulas import expm1, log1p
from ..storage import I32

_MOST_MULTIPLIED = 64
"""A whole exponent up to this becomes products."""


def _pow(op: g.Pow, b: Builder, x: Value, y: Value) -> Value | None:
    """TOSA's takes no negative base, nor 0 to the power of 0."""
    given = g.array_of(y)
    if given is not None and compact(given).size == 1:
        exponent, shape = given.flat[0].item(), op.result.type.dims
        is_whole = exponent % 1 == 0 and abs(exponent) <= _MOST_MULTIPLIED
        if abs(exponent) == 0.5 or (is_whole and (exponent > 0 or x.type.is_float)):
            size = b(g.Sqrt, x) if abs(exponent) == 0.5 else _power(b, x, int(abs(exponent)))
            size = b(g.Reciprocal, size) if exponent < 0 else size
            return size if size.type.dims == shape else b(g.Expand, size, shape=shape)
    if not x.type.is_float:
        return None
    if y.type.dtype != x.type.dtype:
        return b(g.Pow, x, b(g.Cast, y, element=x.type.dtype))
    if given is not None and (given % 1 != 0).all():
        return None
    if (base := g.array_of(x)) is not None and (base > 0).all():
        return None
    size, half = b(g.Where, b(g.Equal, y, 0), 1, b(g.Abs, x)), b(g.Mul, y, 0.5)
    (size,) = b.insert(g.Pow(size, y))  # as it is, or it would come here again
    signed = b(g.Where, b(g.Equal, b(g.Floor, half), half), size, b(g.Neg, size))
    negative = b(g.Where, b(g.Equal, b(g.Floor, y), y), signed, math.nan)
    return b(g.Where, b(g.Less, x, 0), negative, size)


def _power(b: Builder, x: Value, exponent: int) -> Value:
    if exponent < 2:
        return x if exponent else b.constant(1, x.type.dtype)
    root = _power(b, x, exponent // 2)
    square = b(g.Mul, root, root)
    return b(g.Mul, square, x) if exponent % 2 else square


def _mod(op: g.Mod, b: Builder, x: Value, y: Value) -> Value | None:
    if x.type.is_float:
        return None
    if x.type.dtype == np.int64:  # the product cannot outgrow `x`, which no bound would show
        narrow = (b(g.Cast, each, element=I32) for each in (x, y))
        return b(g.Cast, b(g.Mod, *narrow, fmod=op.fmod), element=np.int64)
    rest = b(g.Sub, x, b(g.Mul, b(g.Div, x, y), y))
    if op.fmod or x.type.dtype.kind == "u":
        return rest
    is_across = b(g.Where, b(g.Less, y, 0), b(g.Greater, rest, 0), b(g.Less, rest, 0))
    return b(g.Add, rest, b(g.Where, is_across, y, 0))


def _is_inf(op: g.IsInf, b: Builder, x: Value) -> Value:
    above = b(g.Equal, x, math.inf if op.detect_positive else math.nan)
    return b(g.Or, above, b(g.Equal, x, -math.inf if op.detect_negative else math.nan))


def _sign(op: g.Op, b: Builder, x: Value) -> Value:
    if not x.type.is_float:
        return b(g.Clamp, x, min=-1, max=1)
    return b(g.Where, b(g.Greater, x, 0), 1, b(g.Where, b(g.Less, x, 0), -1, x))


def _cosh(op: g.Op, b: Builder, x: Value) -> Value:
    return b(g.Add, *(b(g.Exp, b(g.Sub, each, math.log(2))) for each in (x, b(g.Neg, x))))


def _asinh(op: g.Op, b: Builder, x: Value) -> Value:
    size = b(g.Abs, x)
    inverse = b(g.Reciprocal, size)
    root = b(g.Sqrt, b(g.Add, b(g.Mul, inverse, inverse), 1))
    near = b(g.Log1p, b(g.Add, size, b(g.Div, size, b(g.Add, inverse, root))))
    return b(g.Mul, b(g.Sign, x), _or_log_of_twice(b, size, near))


def _acosh(op: g.Op, b: Builder, x: Value) -> Value:
    above = b(g.Sub, x, 1)
    near = b(g.Log1p, b(g.Add, above, b(g.Mul, b(g.Sqrt, above), b(g.Sqrt, b(g.Add, x, 1)))))
    return _or_log_of_twice(b, x, near)


def _or_log_of_twice(b: Builder, x: Value, near: Value) -> Value:
    """Far from 0 both functions are `log(2 * x)`, and their sums would overflow."""
    return b(g.Where, b(g.Greater, x, 2**13), b(g.Add, b(g.Log, x), math.log(2)), near)


def _atanh(op: g.Op, b: Builder, x: Value) -> Value:
    return b(g.Mul, b(g.Sub, b(g.Log1p, x), b(g.Log1p, b(g.Neg, x))), 0.5)


def _atan(op: g.Op, b: Builder, x: Value) -> Value:
    """A rough angle up to 45 degrees, plus the tangent of what it lacks, which is as good."""
    size = b(g.Abs, x)
    slope = b(g.Min, size, b(g.Reciprocal, size))
    rough = b(g.Div, slope, b(g.Add, b(g.Mul, b(g.Mul, slope, slope), 0.28), 1))
    own = b(g.Tan, rough)
    angle = b(g.Add, rough, b(g.Div, b(g.Sub, slope, own), b(g.Add, b(g.Mul, slope, own), 1)))
    angle = b(g.Where, b(g.Greater, size, 1), b(g.Sub, math.pi / 2, angle), angle)
    return b(g.Mul, b(g.Sign, x), angle)


def _asin(op: g.Op, b: Builder, x: Value) -> Value:
    return b(g.Atan, b(g.Div, x, b(g.Sqrt, b(g.Mul, b(g.Sub, 1, x), b(g.Add, x, 1)))))


def _acos(op: g.Op, b: Builder, x: Value) -> Value:
    return b(g.Mul, b(g.Atan, b(g.Sqrt, b(g.Div, b(g.Sub, 1, x), b(g.Add, x, 1)))), 2)


def _softplus(op: g.Op, b: Builder, x: Value) -> Value:
    return b(g.Add, b(g.Clamp, x, min=0), b(g.Log1p, b(g.Exp, b(g.Neg, b(g.Abs, x)))))


FUNCTIONS: dict[type[g.Op], Callable[..., Value | None]] = {
    g.Acos: _acos,
    g.Acosh: _acosh,
    g.Asin: _asin,
    g.Asinh: _asinh,
    g.Atan: _atan,
    g.Atanh: _atanh,
    g.Cosh: _cosh,
    g.Expm1: lambda _, b, x: expm1(b, x),
    g.IsInf: _is_inf,
    g.IsNaN: lambda _, b, x: b(g.Not, b(g.Equal, x, x)),
    g.LeakyRelu: lambda op, b, x: b(g.PRelu, x, op.alpha),
    g.Less: lambda _, b, x, y: b(g.Greater, y, x),
    g.LessOrEqual: lambda _, b, x, y: b(g.GreaterOrEqual, y, x),
    g.Log1p: lambda _, b, x: log1p(b, x),
    g.Mod: _mod,
    g.Pow: _pow,
    g.PRelu: lambda _, b, x, slope: b(g.Where, b(g.Less, x, 0), b(g.Mul, x, slope), x),
    g.Sign: _sign,
    g.Sinh: lambda _, b, x: b(g.Mul, b(g.Tanh, x), b(g.Cosh, x)),
    g.Softplus: _softplus,
    g.Tan: lambda _, b, x: b(g.Div, b(g.Sin, x), b(g.Cos, x)),
}
