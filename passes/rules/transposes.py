"""Transposes sink towards the results, where they meet and cancel."""

from __future__ import annotations

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ..analysis.permutations import (
    Perm,
    Sinking,
    compose,
    laid_out,
    moves_data,
    op_cost,
    operand_cost,
    permute,
    rebuild,
    restated,
    source,
)
from ..matching import FEW, few_readers, is_weight, private
from ..rule import Outcome, Rewriter, rule

CLIMB = 8
"""How many ops a Transpose is raised through at once."""


@rule("merge-transposes", g.Transpose, quantized=True)
def merge_transposes(op: g.Transpose, b: Rewriter) -> Outcome:
    """transpose(transpose(x, p), q) = transpose(x, p[q]), which may be x."""
    inner = g.producer(op.x, g.Transpose)
    return inner and g.transpose(b, inner.x, compose(inner.perm, op.perm))


@rule("transpose-to-reshape", g.Transpose, quantized=True, phase="settle")
def transpose_to_reshape(op: g.Transpose, b: Rewriter) -> Outcome:
    """A Transpose that keeps the order of the axes longer than 1 is a Reshape."""
    return None if moves_data(op.x.type.dims, op.perm) else g.reshape(b, op.x, op.result.type.dims)


@rule("sink-transpose-unary", Op, quantized=True, phase="sink")
def sink_below_unary(op: Op, b: Rewriter) -> Outcome:
    """f(transpose(x)) = transpose(f(x)) for an elementwise f, with any axis remapped."""
    return _sink(op, b) if op.is_elementwise and len(laid_out(op)) == 1 else None


@rule("sink-transpose-binary", Op, quantized=True, phase="sink")
def sink_below_binary(op: Op, b: Rewriter) -> Outcome:
    """op(transpose(x), transpose(z)) = transpose(op(x, z)). A constant is permuted back."""
    return _sink(op, b) if op.is_elementwise and len(laid_out(op)) > 1 else None


@rule("sink-transpose-axis-op", Op, quantized=True, phase="sink")
def sink_below_view(op: Op, b: Rewriter) -> Outcome:
    """op(transpose(x), ..) = transpose(op'(x, ..)) for Concat, Pad, Slice and other views."""
    return _sink(op, b) if op.is_view else None


@rule("sink-transpose-axis-op", Op, exactness="rounding", quantized=True, phase="sink")
def sink_below_axis_op(op: Op, b: Rewriter) -> Outcome:
    """The same for Softmax, reductions and Resize, which may then sum in another order."""
    return None if op.is_view or op.is_elementwise else _sink(op, b)


def _sink(op: Op, b: Rewriter) -> Outcome:
    sources = (source(b, value) for value in laid_out(op))
    first = next((found for found in sources if found and restated(b, op, found.perm)), None)
    if first is None:
        return None
    if not Sinking(b, first.perm).pays(op):
        return f"moving {g.layer_name(first)} below it would add an op"
    back = g.inverse(first.perm)
    moved, after = rebuild(b, op, [permute(b, value, back) for value in laid_out(op)], first.perm)
    # Cancel at once, or the Transpose that was to go could draw the op back again.
    for reader in few_readers(op.result) or ():
        if isinstance(reader, g.Transpose) and reader.perm == g.inverse(after):
            b.replace(reader.result, moved)
    return g.transpose(b, moved, after)


@rule("raise-transpose", g.Transpose, quantized=True, phase="settle")
def raise_transpose(op: g.Transpose, b: Rewriter) -> Outcome:
    """transpose(op(x, z)) = op(transpose(x), transpose(z)), where that leaves fewer Transposes."""
    if not private(op.x, Op):
        return None
    through: set[Value] = set()
    saves = _climb(b, op.x, op.perm, CLIMB, through) < 1 and op.x in through
    return _raised(b, op.x, op.perm, through) if saves else None


def _climb(b: Rewriter, value: Value, perm: Perm, depth: int, through: set[Value]) -> int:
    """The least cost of transposing `value`. `through` gains the values whose ops it climbs."""
    here = operand_cost(b, value, perm)
    op = private(value, Op)
    if not op or not depth or len(op.operands) > FEW or is_weight(b, value):
        return here
    form = (op.is_elementwise or op.is_view) and restated(b, op, g.inverse(perm))
    if not form:
        return here
    above = op_cost(op, form[0]) + sum(_climb(b, x, perm, depth - 1, through) for x in laid_out(op))
    if above < here:
        through.add(value)
    return min(above, here)


def _raised(b: Rewriter, value: Value, perm: Perm, through: set[Value]) -> Value:
    op = private(value, Op)
    if not op or value not in through:
        return permute(b, value, perm)
    return rebuild(b, op, [_raised(b, x, perm, through) for x in laid_out(op)], g.inverse(perm))[0]
