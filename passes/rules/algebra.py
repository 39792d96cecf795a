"""Simplify arithmetic and logic, and leave broadcasting to the ops that do it themselves."""

from __future__ import annotations

from itertools import dropwhile

import numpy as np

from ...dialects import graph as g
from ..analysis.affine import affine_of, link_input, rounded
from ..analysis.sensitivity import why_rounded, why_signed
from ..matching import either_order, private
from ..rule import Outcome, Rewriter, is_interchangeable, is_private, rule
from .folding import splat

_NEUTRAL: dict[type, int] = {
    g.Add: 0, g.Sub: 0, g.Or: 0, g.Xor: 0, g.Mul: 1, g.Div: 1, g.Pow: 1, g.And: 1,
}  # fmt: skip
_ABSORBING: dict[type, int] = {g.Mul: 0, g.And: 0, g.Or: 1}

LONGEST_DETOUR = 2**10
"""The factor by which `x * a` may lie outside both `x` and `x * a * c`. float16 allows none."""


@rule("constant-to-right", g.Add, g.Mul, g.Min, g.Max, after=g.Constant)
def constant_to_right(op: g.Op, b: Rewriter) -> Outcome:
    """`c + x = x + c`, and so for `*`, min and max. The op is changed in place."""
    left, right = op.inputs
    if type(left.owner) is not g.Constant or type(right.owner) is g.Constant:
        return None
    op.operands = right, left, *op.operands[2:]
    return op.result


def _without_neutral(op: g.Op, b: Rewriter) -> Outcome:
    for x, other in either_order(op):
        if b.uniform(other) == _NEUTRAL[type(op)]:
            same = is_interchangeable(x.type, op.result.type)
            return x if same else "the constant changes the result's type"
    return None


@rule("neutral-operand", g.Add, g.Sub, exactness="rounding", after=g.Constant)
def add_zero(op: g.Op, b: Rewriter) -> Outcome:
    """`x + 0 = x - 0 = x`, but for the sign of a zero, unless something then divides by it."""
    x = _without_neutral(op, b)
    return (why_signed(op.result) if x and op.x.type.is_float else None) or x


@rule("neutral-operand", g.Mul, g.Div, g.Pow, g.And, g.Or, g.Xor, after=g.Constant)
def multiply_by_one(op: g.Op, b: Rewriter) -> Outcome:
    """`x * 1`, `x / 1`, `x ** 1`, `x and true`, `x or false` and `x xor false` are `x`."""
    return _without_neutral(op, b)


@rule("absorbing-zero", g.Mul, g.And, g.Or, after=g.Constant)
def absorb_integers(op: g.Op, b: Rewriter) -> Outcome:
    """Integer `x * 0`, `x and false` and `x or true` are splats."""
    absorbing = _ABSORBING[type(op)]
    if op.x.type.is_float or absorbing not in map(b.uniform, op.inputs):
        return None
    return splat(b, absorbing, op.result.type)


@rule("absorbing-zero", g.Mul, g.Div, exactness="lossy")
def absorb_floats(op: g.Op, b: Rewriter) -> Outcome:
    """`x * 0 = 0 / x = 0`, which hides NaN, infinity and `0 / 0`."""
    if any(b.uniform(zero) == 0 for zero, _ in either_order(op)):
        return splat(b, 0, op.result.type)
    return None


@rule("cancel-unary", g.Neg, g.Not, g.Abs, g.Sign, g.Floor, g.Ceil, g.Round)
def cancel_unary(op: g.Op, b: Rewriter) -> Outcome:
    """Two negations cancel, and a second abs, sign or rounding changes nothing."""
    inner = g.producer(op.x, type(op))
    return inner and (inner.x if isinstance(op, (g.Neg, g.Not)) else op.x)


@rule("absorb-negation", g.Add, g.Sub, after=g.Neg)
def add_negated(op: g.Op, b: Rewriter) -> Outcome:
    """`x + -z = x - z` and `x - -z = x + z`."""
    for x, other in either_order(op):
        if negation := private(other, g.Neg):
            return b(g.Sub if isinstance(op, g.Add) else g.Add, x, negation.x)
    return None


@rule("absorb-negation", g.Where)
def where_not(op: g.Op, b: Rewriter) -> Outcome:
    """`where(not c, x, z) = where(c, z, x)`."""
    negation, (_, x, z) = g.producer(op.x, g.Not), op.inputs
    return negation and b.like(op, negation.x, z, x)


def _inverted(op: g.Op, b: Rewriter) -> tuple[g.Value, g.Value] | None:
    """`x` and `z`, if `op` is `x * (1 / z)`."""
    for x, other in either_order(op):
        inner = private(other, g.Op)
        if not inner or not other.type.is_float:
            continue
        is_inverse = type(inner) is g.Reciprocal or (
            type(inner) is g.Div and b.uniform(inner.x) == 1
        )
        if is_inverse and inner.inputs[-1].type.dims == other.type.dims:
            return x, inner.inputs[-1]
    return None


@rule("reciprocal-to-divide", g.Mul, exactness="rounding", after=(g.Reciprocal, g.Div))
def divide_by_root(op: g.Op, b: Rewriter) -> Outcome:
    """`x * (1 / sqrt(z)) = x / sqrt(z)`: a root is never so small that its inverse overflows."""
    found = _inverted(op, b)
    if not found or not g.producer(found[1], g.Sqrt):
        return None
    return why_rounded(op.result) or b(g.Div, *found)


@rule("reciprocal-to-divide", g.Mul, exactness="lossy")
def reciprocal_to_divide(op: g.Op, b: Rewriter) -> Outcome:
    """`x * (1 / z) = x / z`, which is finite for some `z` whose inverse is not."""
    found = _inverted(op, b)
    return found and (why_rounded(op.result) or b(g.Div, *found))


@rule("log-of-softmax", g.Log, exactness="lossy")
def log_of_softmax(op: g.Op, b: Rewriter) -> Outcome:
    """`log(softmax(x))` is one op, which gives a finite number where the two gave `-inf`."""
    softmax = private(op.x, g.Softmax)
    return softmax and b(g.LogSoftmax, softmax.x, axis=softmax.axis)


def _link_before(op: g.Op, kinds: tuple[type[g.Op], ...]) -> g.Op | None:
    """The private op of these kinds before `op`, if each of the two has a constant operand."""
    x = link_input(op)
    if x is None or not isinstance(inner := x.owner, kinds) or not is_private(x):
        return None
    return inner if link_input(inner) else None


def _least_rank(data: g.Array) -> g.Array:
    return data.reshape(tuple(dropwhile(lambda size: size == 1, data.shape)))


def _largest_constant(*ops: g.Op) -> int:
    return max(data.size for op in ops for v in op.inputs if (data := g.array_of(v)) is not None)


@rule(
    "merge-constant-arithmetic",
    g.Mul,
    g.Div,
    exactness="rounding",
    phase="merge",
    after=(g.Mul, g.Div),
)
def merge_scales(op: g.Op, b: Rewriter) -> Outcome:
    """`x * a * c = x * (a * c)`, and so with divisions, for float constants."""
    inner = _link_before(op, (g.Mul, g.Div))
    if inner is None or not op.x.type.is_float:
        return None
    first, second = affine_of(inner, b).scale, affine_of(op, b).scale
    if np.broadcast(first, second).size > _largest_constant(inner, op):
        return "the constants vary along different axes"
    scale = rounded(first * second, dtype := op.result.type.dtype)
    if (np.abs(scale) < np.finfo(dtype).smallest_normal).any():
        return f"the product underflows {dtype}"
    room, size = 1 if dtype == np.float16 else LONGEST_DETOUR, np.abs(first * second)
    if (
        np.abs(first).clip(np.minimum(size, 1) / room, np.maximum(size, 1) * room) != abs(first)
    ).any():
        return "the first product may overflow or underflow"
    return b(g.Mul, link_input(inner), _least_rank(scale))


def _exceeds(large: g.Array, small: g.Array, factor: float, eps: float) -> bool:
    """Whether `large` is the greater by `factor` overall, or anywhere by half the digits."""
    large, small = np.abs(large), np.abs(small)
    return bool(large.max() > factor * small.max() or (large * eps**0.5 > small).any())


@rule(
    "merge-constant-arithmetic",
    g.Add,
    g.Sub,
    exactness="rounding",
    phase="merge",
    after=(g.Add, g.Sub),
)
def merge_shifts(op: g.Op, b: Rewriter) -> Outcome:
    """`x + a + c = x + (a + c)`, and so with subtractions, for floats that do not cancel."""
    inner = _link_before(op, (g.Add, g.Sub))
    if inner is None or not op.x.type.is_float:
        return None
    first, second = affine_of(inner, b), affine_of(op, b)
    if np.broadcast(first.shift, second.shift).size > _largest_constant(inner, op):
        return "the constants vary along different axes"
    both = first.then(second)
    shift = rounded(both.shift, op.result.type.dtype)
    eps = float(np.finfo(shift.dtype).eps)
    if _exceeds(first.shift, both.shift, 4, eps):
        return "the constants cancel, which may be meant to round"
    # In `1 - x + 1e-8`, the second constant is all that is left where `x` is 1.
    if _exceeds((shift - first.shift * second.scale - second.shift) / eps, second.shift, 16, eps):
        return "the second constant would be lost in the first"
    x, shift = link_input(inner), _least_rank(shift)
    return b(g.Sub, shift, x) if both.scales else b(g.Add, x, shift)
