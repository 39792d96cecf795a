"""Functions that a format may lack, in forms that stay accurate near zero."""

from __future__ import annotations

from ..dialects import graph as g
from ..dialects.graph import Builder, Value


def expm1(b: Builder, x: Value) -> Value:
    return b(g.Mul, b(g.Tanh, b(g.Mul, x, 0.5)), b(g.Add, b(g.Exp, x), 1))


def log1p(b: Builder, x: Value) -> Value:
    """The quotient makes up for the rounding of `1 + x`."""
    whole = b(g.Add, x, 1)
    kept, log = b(g.Sub, whole, 1), b(g.Log, whole)
    mended = b(g.Where, b(g.Equal, kept, x), log, b(g.Mul, log, b(g.Div, x, kept)))
    return b(g.Where, b(g.Equal, kept, 0), x, mended)
