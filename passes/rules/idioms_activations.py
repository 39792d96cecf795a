"""Activations that exporters write out as arithmetic around one curve."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ..analysis.polynomials import (
    Polynomial,
    Term,
    arithmetic_after,
    is_about,
    line,
    matches,
    polynomial,
    term,
)
from ..analysis.sensitivity import why_guarding, why_rounded
from ..matching import private
from ..rule import Outcome, Rewriter, is_private, rule

TANH_SLOPE = math.sqrt(2 / math.pi)
TANH_CUBIC = 0.044715
LARGEST_OFFSET = 16
"""Further from zero than this many widths, a ramp loses digits unless it subtracts first."""


def _argument(b: Rewriter, curve: Op) -> Polynomial | None:
    """What a curve is applied to. Runtimes lack these activations in float64."""
    if curve.x.type.dtype not in (np.float16, np.float32):
        return None
    return polynomial(b, curve.x) if is_private(curve.x) else {(curve.x,): 1.0}


def _replace_end(
    b: Rewriter, curve: Op, wanted: Mapping[Term, float], kind: type[Op], x: Value, **attrs: object
) -> Outcome:
    """Find the op after `curve` that computes `wanted`, and put an activation in its place."""
    if x.type.dims != curve.result.type.dims:
        return None
    for end in arithmetic_after(curve):
        if matches(polynomial(b, end.result), wanted, x):
            # A ramp that is computed in another way may miss 0 or 1 where it turns.
            if reason := (why_guarding if kind is g.HardSigmoid else why_rounded)(end.result):
                return reason
            b.before, b.location = end, end.location
            b.replace(end.result, b(kind, x, **attrs))
            return curve.result
    return None


@rule("recognize-gelu", g.Erf, g.Tanh, exactness="rounding")
def recognize_gelu(op: Op, b: Rewriter) -> Outcome:
    """x / 2 * (1 + erf(x / sqrt(2))) = gelu(x), and likewise its tanh approximation."""
    argument = (any(arithmetic_after(op)) and _argument(b, op)) or {}
    if not (x := next((key[0] for key in argument if len(key) == 1), None)):
        return None
    if type(op) is g.Erf:
        inner, approximate = {term(x): math.sqrt(0.5)}, "none"
    else:
        inner, approximate = {term(x): TANH_SLOPE, term(x, x, x): TANH_SLOPE * TANH_CUBIC}, "tanh"
    if not matches(argument, inner, x):
        return None
    outer = {term(x): 0.5, term(x, op.result): 0.5}
    return _replace_end(b, op, outer, g.Gelu, x, approximate=approximate)


@rule("recognize-silu", g.Sigmoid, exactness="rounding")
def recognize_silu(op: Op, b: Rewriter) -> Outcome:
    """x * sigmoid(x) = silu(x)."""
    return _replace_end(b, op, {term(op.x, op.result): 1}, g.Silu, op.x)


@rule("recognize-mish", g.Tanh, exactness="rounding", after=g.Softplus)
def recognize_mish(op: Op, b: Rewriter) -> Outcome:
    """x * tanh(softplus(x)) = mish(x)."""
    softplus = private(op.x, g.Softplus)
    if not softplus or not _argument(b, op):
        return None
    return _replace_end(b, op, {term(softplus.x, op.result): 1}, g.Mish, softplus.x)


def _ramp(b: Rewriter, op: g.Clamp) -> tuple[Value, float, float] | None:
    """`x`, `alpha` and `beta`, if a Clamp is its upper bound times `hard_sigmoid(x)`."""
    if op.min != 0 or not 0 < op.max < math.inf:
        return None
    found = line(_argument(b, op) or {})
    if not found:
        return None
    x, slope, offset = found
    alpha, beta = (float(np.float32(number / op.max)) for number in (slope, offset))
    limits = np.finfo(x.type.dtype)
    fits = float(limits.smallest_normal) <= abs(alpha) <= float(limits.max)
    return (x, alpha, beta) if fits and abs(beta) <= LARGEST_OFFSET else None


@rule("recognize-hard-swish", g.Clamp, g.HardSigmoid, exactness="rounding")
def recognize_hard_swish(op: g.Clamp | g.HardSigmoid, b: Rewriter) -> Outcome:
    """x * clamp(x + 3, 0, 6) / 6 = x * hard_sigmoid(x, 1/6, 1/2) = hard_swish(x)."""
    found = _ramp(b, op) if isinstance(op, g.Clamp) else (op.x, op.alpha, op.beta)
    if not found:
        return None
    x, alpha, beta = found
    if not is_about(alpha, 1 / 6, x) or not is_about(beta, 0.5, x):
        return None
    height = op.max if isinstance(op, g.Clamp) else 1
    return _replace_end(b, op, {term(x, op.result): 1 / height}, g.HardSwish, x)


@rule("recognize-hard-sigmoid", g.Clamp, exactness="rounding")
def recognize_hard_sigmoid(op: g.Clamp, b: Rewriter) -> Outcome:
    """clamp(a * x + c, 0, h) / h = hard_sigmoid(x, a / h, c / h)."""
    if not (found := _ramp(b, op)):
        return None
    x, alpha, beta = found
    if op.max == 1 and x is not op.x and x.type.dims == op.x.type.dims:
        return why_guarding(op.result) or b(g.HardSigmoid, x, alpha=alpha, beta=beta)
    return _replace_end(
        b, op, {term(op.result): 1 / op.max}, g.HardSigmoid, x, alpha=alpha, beta=beta
    )
