"""Attention is found from its two products, and then takes in what surrounds them."""

from __future__ import annotations

import math

import numpy as np

from ...dialects import graph as g
from ...dialects.fields import require
from ...dialects.graph import Op, Value
from ...dialects.graph.attention import MOST_MASKS, swap_last
from ...dialects.symbolic import Dim, at_most, symbols
from ..analysis.affine import rounded, scaled
from ..matching import either_order, few_readers, is_weight, private, with_number
from ..rule import Outcome, Rewriter, is_private, rule, why_shared
from .matmuls_merging import Dense, dense

MOST_VIEWS = 6


def _unguarded(b: Rewriter, weights: Value) -> Value | None:
    """`w`, if `weights` is `where(is_nan(w), 0, w)` and nothing else reads `w`."""
    select = private(weights, g.Where)
    test = select and private(select.x, g.IsNaN)
    if not select or not test or select.inputs[2] is not test.x or b.uniform(select.inputs[1]) != 0:
        return None
    return test.x if test.x.type.dims == weights.type.dims and few_readers(test.x, 2) else None


def _unscaled(b: Rewriter, value: Value) -> tuple[Value, float]:
    """`x` and `c`, where `value` is a private `c * x` for a positive `c`, or else `1 * value`."""
    op = private(value, Op)
    found = (
        with_number(b, op) if type(op) in (g.Mul, g.Div) and op and not op.is_quantized else None
    )
    if not found or not 0 < found[1] < math.inf:
        return value, 1.0
    return found if type(op) is g.Mul else (found[0], 1 / found[1])


def _check_scale(scale: float, q: Value) -> None:
    """Attention scales its queries, in their own type. A rule declines if that could overflow."""
    dtype = q.type.dtype
    least, most = (2**-14, 1) if dtype == np.float16 else (2**-32, 2**10)
    require(least <= scale <= most, f"the scale is unsafe in {dtype}")


def _product(b: Rewriter, scores: Value) -> tuple[g.MatMul, dict[str, float]] | None:
    """The product behind unmasked scores, and how it is scaled and capped."""
    scores, scale = _unscaled(b, scores)
    attrs = {"scale": scale}
    if (cap := private(scores, g.Tanh)) and not cap.is_quantized:
        scores, inner = _unscaled(b, cap.x)
        attrs = {"scale": inner * scale, "softcap": scale}
        if inner == 1 or scale == 1:
            return None  # written out again, it would take more ops
    product = private(scores, g.MatMul)
    return (product, attrs) if product and not product.is_quantized else None


Masking = tuple[Value, float | None, bool]
"""A mask; for a boolean one also the score that it puts in, and whether it does so where true."""


def _unmasked(
    b: Rewriter, scores: Value, depth: int
) -> tuple[g.MatMul, dict[str, float], list[Masking]] | None:
    """The product, its scaling and the masks that make `scores`."""
    if found := _product(b, scores):
        return *found, []
    op = private(scores, Op)
    ways: list[tuple[Value, Masking]] = []
    if op and type(op) is g.Add and not op.is_quantized:
        ways = [(x, (mask, None, False)) for x, mask in either_order(op)]
    elif op and type(op) is g.Where:
        mask, first, second = op.inputs
        ways = [
            (x, (mask, fill, hides))
            for x, other, hides in ((first, second, False), (second, first, True))
            if (fill := b.uniform(other)) is not None and fill < math.inf
        ]
    for x, masking in ways if depth else ():
        # A mask that lengthened the last axis would not fit the values that follow.
        same = x.type.rank == scores.type.rank and x.type.dims[:-1] == scores.type.dims[:-1]
        if same and (inner := _unmasked(b, x, depth - 1)):
            return inner[0], inner[1], [*inner[2], masking]
    return None


@rule("recognize-attention", g.MatMul, exactness="rounding", after=(g.Softmax, g.Where))
def recognize_attention(op: g.MatMul, b: Rewriter) -> Outcome:
    """softmax(scale * q @ k.T + mask) @ v = attention(q, k, v, mask).

    Scores may be capped by a tanh, a mask may select them, and
    `where(is_nan(w), 0, w)` may guard the weights.
    """
    weights, v = op.inputs
    guarded = _unguarded(b, weights)
    softmax = g.producer(guarded or weights, g.Softmax)
    if not softmax or softmax.is_quantized or softmax.axis != weights.type.rank - 1:
        return None
    if not (found := _unmasked(b, softmax.x, MOST_MASKS)):
        return None
    if not guarded and (reason := why_shared(weights)):
        return reason
    product, scaling, maskings = found
    q, keys = product.inputs
    if (
        is_weight(b, keys)
        or is_weight(b, v)
        or not q.type.rank == keys.type.rank == v.type.rank > 2
    ):
        return None
    k = g.transpose(b, keys, swap_last(keys.type.rank))
    agree = k.type.dims[:-1] == v.type.dims[:-1] and k.type.dims[:-3] == q.type.dims[:-3]
    if not agree or k.type.dims[-3] not in (1, q.type.dims[-3]):
        return "the shapes of the queries, keys and values are not known to agree"
    fills = {fill for _, fill, _ in maskings if fill is not None} or {-math.inf}
    if len(fills) > 1 or op.element != q.type.element:
        return "the masks put in different scores"
    _check_scale(scaling["scale"], q)
    masks = [_negated(b, mask) if hides else mask for mask, _, hides in maskings]
    b.location = softmax.location
    return b(g.Attention, q, k, v, *masks, fill=fills.pop(), guard=bool(guarded), **scaling)


def _negated(b: Rewriter, mask: Value) -> Value:
    negation = g.producer(mask, g.Not)
    return negation.x if negation else b(g.Not, mask)


def _views(value: Value) -> tuple[Value, list[Op]]:
    """What lies behind the private Reshapes and Transposes that make `value`, and those in turn."""
    views: list[Op] = []
    while len(views) < MOST_VIEWS and (
        op := private(value, g.Reshape) or private(value, g.Transpose)
    ):
        views.insert(0, op)
        value = op.x
    return value, views


@rule("scale-into-attention", g.Attention, exactness="rounding")
def scale_into_attention(op: g.Attention, b: Rewriter) -> Outcome:
    """attention(c * q, k, v) = attention(q, c * k, v) = attention(q, k, v, scale=c)."""
    for position in (0, 1):
        product, views = _views(op.inputs[position])
        x, factor = _unscaled(b, product)
        if x is not product:
            _check_scale(op.scale * factor, op.x)
            for view in views:
                x = b.like(view, x)
            operands = list(op.inputs)
            operands[position] = x
            return b.like(op, *operands, scale=op.scale * factor)
    return None


def _unrepeated(b: Rewriter, value: Value, axis: int) -> Value | None:
    """Build `x`, if `value` repeats each of its elements along `axis` the same number of times."""
    if op := private(value, g.Transpose):
        inner = None if g.producer(op.x, g.Transpose) else _unrepeated(b, op.x, op.perm[axis])
        return inner and b.like(op, inner)
    dims = value.type.dims
    if (op := g.producer(value, g.Gather)) and op.axis == axis:
        indices, count = b.array(op.inputs[1]), op.x.type.dims[axis]
        if indices is None or not isinstance(count, int) or not 0 < count < indices.size:
            return None
        regular = np.array_equal(indices, np.arange(count).repeat(indices.size // count))
        return op.x if regular else None
    merge = g.producer(value, g.Reshape)
    repeat = merge and (g.producer(merge.x, g.Expand) or g.producer(merge.x, g.Tile))
    if not repeat or repeat.x.type.rank != len(dims) + 1:
        return None
    before, after, count = dims[:axis], dims[axis + 1 :], repeat.x.type.dims[axis]
    if repeat.x.type.dims != (*before, count, 1, *after) or count == 0:
        return None
    if repeat.result.type.dims != (*before, count, dims[axis] // count, *after):
        return None
    return g.reshape(b, repeat.x, (*before, count, *after))


@rule("groups-into-attention", g.Attention)
def groups_into_attention(op: g.Attention, b: Rewriter) -> Outcome:
    """Keys and values whose heads are repeated for groups of queries are read as they were."""
    q, k, v, *masks = op.inputs
    k, v = (_unrepeated(b, x, q.type.rank - 3) for x in (k, v))
    return b.like(op, q, k, v, *masks) if k and v and k.type.dims[-3] == v.type.dims[-3] else None


@rule("simplify-attention-masks", g.Attention, exactness="rounding")
def simplify_attention_masks(op: g.Attention, b: Rewriter) -> Outcome:
    """A mask that hides nothing goes. A guard stays: scores may overflow without any mask."""
    q, k, v, *given = op.inputs
    masks = [mask for mask in given if b.uniform(mask) != (0 if mask.type.is_float else True)]
    return b.like(op, q, k, v, *masks) if masks != given else None


def _layer_of(b: Rewriter, y: Value) -> Dense | None:
    add = g.producer(y, g.Add)
    layers = (dense(b, value.owner) for value in (add.inputs if add else [y]))
    return next((layer for layer in layers if layer and layer.y is y), None)


def _own_columns(part: g.Slice) -> tuple[Dim, Dim] | None:
    """The range of the last axis that a Slice takes, if no other reader sees any of it."""
    start, size, step = part.windows[-1]
    readers = few_readers(part.x)
    for other in readers or ():
        if not isinstance(other, g.Slice) or other.windows[-1][2] != 1:
            return None
        begin, count, _ = other.windows[-1]
        if symbols((start, size, begin, count)):
            return None
        if not (other is part or at_most(start + size, begin) or at_most(begin + count, start)):
            return None
    return (start, start + size) if readers and step == 1 else None


@rule("attention-scale-into-weights", g.Attention, exactness="rounding")
def attention_scale_into_weights(op: g.Attention, b: Rewriter) -> Outcome:
    """attention(x @ w + c, k, v, scale=s) = attention(x @ (s * w) + s * c, k, v)."""
    if op.scale == 1 or op.element == np.float16:  # small float16 weights would underflow
        return None
    y, _ = _views(op.x)
    part = private(y, g.Slice)
    columns = _own_columns(part) if part else (None, None) if is_private(y) else None
    layer = columns and _layer_of(b, part.x if part else y)
    if not columns or not layer:
        return None
    factors = np.ones(layer.weights.shape[1])
    factors[slice(*columns)] = op.scale
    bias = None if layer.bias is None else b.array(layer.bias)
    b.before, b.location = g.producer(layer.y, Op), layer.product.location
    y = b(g.MatMul, layer.product.x, scaled(layer.weights, factors[None]))
    b.replace(layer.y, y if bias is None else b(g.Add, y, rounded(bias * factors, bias.dtype)))
    b.before = op
    return b.like(op, *op.inputs, scale=1.0)
