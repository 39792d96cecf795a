"""Attention: ONNX's own op from opset 23, and a few plain nodes before that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import integer, real
from ....dialects.graph import Value
from ....dialects.graph.attention import swap_last
from ....passes.analysis.ranges import value_range
from ....passes.analysis.strides import trace, transposed
from ..emitter import Emitter, Written, exporter
from ..node import Imported, Node, importer, supported

_FIRST_OPSET = 23
_HEADS_FIRST = (0, 2, 1, 3)
"""Between `[batch, sequence, heads, features]` and `[batch, heads, sequence, features]`."""


@importer("Attention")
def _attention(n: Node) -> Imported:
    supported(not n.has(4), "has a past")
    return attended(n, *split_operands(n))


def split_operands(n: Node) -> list[Value]:
    """The queries, keys and values of ONNX's op, in heads."""
    operands = [n.input(index) for index in range(3)]
    rank = operands[0].type.rank
    supported(n.opset >= _FIRST_OPSET and rank in (3, 4), "is not ONNX's Attention")
    counts = n.get("q_num_heads", integer, 0), n.get("kv_num_heads", integer, 0)
    if rank == 4:
        return operands
    return [in_heads(n.b, x, counts[index > 0]) for index, x in enumerate(operands)]


def scale_of(n: Node, q: Value) -> float:
    return n.get("scale", real, 0.0) or 1 / math.sqrt(integer(q.type.dims[3]) or 1)


def attended(n: Node, q: Value, k: Value, v: Value, *later_masks: Value) -> Value:
    """The first result of ONNX's op."""
    masks = [n.input(3)] if n.has(3) else []
    # From opset 24 a short mask is padded, not broadcast.
    supported(all(mask.type.dims[-1:] == k.type.dims[2:3] for mask in masks), "has a short mask")
    scale = scale_of(n, q)
    attrs = n.given(g.Attention, "softcap", causal="is_causal") | {"guard": True, "verbatim": True}
    y = n.b(g.Attention, q, k, v, *masks, *later_masks, scale=scale, **attrs)
    return joined(n.b, y) if n.operand(0).type.rank == 3 else y


def in_heads(b: g.Builder, x: Value, heads: int) -> Value:
    supported(x.type.rank == 3 and heads > 0, "mixes ranks, or does not count its heads")
    batch, length, width = x.type.dims
    return g.transpose(b, g.reshape(b, x, (batch, length, heads, width // heads)), _HEADS_FIRST)


def joined(b: g.Builder, y: Value) -> Value:
    """The inverse of `in_heads`."""
    batch, heads, length, features = y.type.dims
    return g.reshape(b, g.transpose(b, y, _HEADS_FIRST), (batch, length, heads * features))


@exporter(g.Attention)
def _write_attention(op: g.Attention, e: Emitter) -> Written:
    q, k, v, *_ = op.inputs
    if _has_op(op, e) and q.type.rank == 4:
        return _node(op, e, (q, k, v))
    if _has_op(op, e) and q.type.rank == 3 and q.type.dims[0] == k.type.dims[0]:
        return _node(op, e, (q, k, v), q_num_heads=1, kv_num_heads=1)
    return _expanded(op, e)


def _has_op(op: g.Attention, e: Emitter) -> bool:
    """Whether ONNX's op does the same in ONNX Runtime, which refuses an empty operand.

    It only adds masks and only guards masked rows, so it would let a NaN through.
    """
    keeps_scale = op.element != np.float64 or all(
        float(np.float32(number)) == number for number in (op.scale, op.softcap)
    )
    hides_nan = op.guard or op.causal or any(not mask.type.is_float for mask in op.inputs[3:])
    is_full = all(e.sizes.is_nonzero(dim) for x in op.inputs[:3] for dim in x.type.dims)
    is_as_it_came = op.verbatim and len(op.inputs) <= 4
    return (
        e.opset >= _FIRST_OPSET and keeps_scale and (is_as_it_came or (is_full and not hides_nan))
    )


def _expanded(op: g.Attention, e: Emitter) -> Value | None:
    q, k, v, *masks = op.inputs
    b, axis = e.b, q.type.rank - 3
    heads, shared = q.type.dims[axis], k.type.dims[axis]
    if shared not in (1, heads):
        if not isinstance(heads, int) or not isinstance(shared, int):
            return None
        indices = np.arange(shared, dtype=np.int64).repeat(heads // shared)
        k, v = (b(g.Gather, x, indices, axis=axis) for x in (k, v))
    perm = swap_last(k.type.rank)
    if inner := g.producer(k, g.Transpose):
        k, perm = inner.x, tuple(inner.perm[axis] for axis in perm)
    weights = b(g.Softmax, op.scores(b, q, g.transpose(b, k, perm), *masks), axis=axis + 2)
    return b(g.MatMul, b(g.Where, b(g.IsNaN, weights), 0.0, weights) if op.guard else weights, v)


def _node(op: g.Attention, e: Emitter, operands: Sequence[Value], **heads: object) -> str:
    mask = None
    if masks := op.inputs[3:]:
        key = "mask", *masks, op.verbatim, op.score_dims[-2:]
        if key not in e.memo:
            e.memo[key] = _spread(op, e, _joint_mask(op, e, masks))
        mask = e.memo[key]
        if op.x.type.rank == mask.type.rank == 3:
            mask = g.reshape(e.b, mask, (mask.type.dims[0], 1, *mask.type.dims[1:]))
    options = {"is_causal": 1 if op.causal else None, "softcap": op.softcap or None}
    return e.node("Attention", *operands, mask, scale=op.scale, **options, **heads)


def _spread(op: g.Attention, e: Emitter, mask: Value) -> Value:
    """ONNX Runtime does not broadcast a mask's last two axes."""
    shape = op.score_dims[-2:]
    return mask if mask.type.dims[-2:] == shape else e.b(g.Expand, mask, shape=shape)


def _joint_mask(op: g.Attention, e: Emitter, masks: Sequence[Value]) -> Value:
    """One mask with which a fully masked row comes out of ONNX Runtime as it does of `op`.

    That gives zeros where the mask is minus infinity, and also where it is the least float.
    """
    b, dtype = e.b, op.x.type.dtype
    if op.verbatim and len(masks) == 1:
        return masks[0]
    zero, least = dtype.type(0), np.finfo(dtype).min
    mask = reduce(lambda total, then: b(g.Add, total, then), masks)
    with np.errstate(over="ignore"):
        low = sum(min(_lowest(x), zero) for x in masks)
    if low <= least:
        mask = _raised(b, mask, least)
    if low == -math.inf and mask.type.rank:
        # Zero times minus infinity is the NaN that such a row must give.
        mask = b(g.Add, mask, b(g.Mul, b(g.ReduceMax, mask, axes=[mask.type.rank - 1]), zero))
    return mask


def _lowest(mask: Value) -> np.floating:
    if (total := g.producer(mask, g.Add)) and all(g.array_of(x) is not None for x in total.inputs):
        return _lowest(total.x) + _lowest(total.inputs[1])
    data = g.array_of(mask)
    low = (
        value_range(mask).low if data is None else np.fmin.reduce(g.compact(data), None, initial=0)
    )
    return mask.type.dtype.type(low)


def _raised(b: g.Builder, mask: Value, least: np.floating) -> Value:
    """The mask with the next float in place of the least, which then gives a uniform row."""
    view = g.producer(mask, g.Reshape)
    if view and g.producer(view.x, g.Where):
        return b.like(view, _raised(b, view.x, least))
    select = g.producer(mask, g.Where)
    if select and all(g.array_of(x) is not None for x in select.inputs[1:]):
        return b(g.Where, select.x, *(_raised(b, x, least) for x in select.inputs[1:]))
    return b(g.Where, b(g.Equal, mask, least), np.nextafter(least, least.dtype.type(0)), mask)


@exporter(g.Reshape)
def _write_packed_attention(op: g.Reshape, e: Emitter) -> Written:
    """Write Attention on rank 3, if that saves splitting the heads before it and joining them."""
    join = g.producer(op.x, g.Transpose)
    attention = join and g.producer(join.x, g.Attention)
    if not join or not attention or join.perm != _HEADS_FIRST or not _has_op(attention, e):
        return None
    heads = [x.type.dims[1] for x in attention.inputs[:2]]
    if not all(isinstance(count, int) for count in heads):
        return None
    if not (op.x.has_one_use() and join.x.has_one_use()):
        return None
    # Built first and exported afterwards, so that sibling Slices are seen to be a Split.
    b = g.Builder(e.b.block)
    operands = [packed for x in attention.inputs[:3] if (packed := _packed(b, x))]
    if len(operands) < 3:
        return None
    for x in operands:
        _export_unnamed(x, e)
    batch, length, count, features = op.x.type.dims
    y = b(g.Reshape, op.x, shape=(batch, length, count * features))
    e.layer = g.layer_name(attention) if e.layer else None
    e.names[y] = _node(attention, e, operands, q_num_heads=heads[0], kv_num_heads=heads[1])
    return g.reshape(e.b, y, op.shape)


def _packed(b: g.Builder, x: Value) -> Value | None:
    """Build `x` as `[batch, sequence, heads * features]`, if no element has to move."""
    batch, heads, length, features = x.type.dims
    if part := g.producer(x, g.Slice):
        (start, _, step), dims = part.windows[1], part.x.type.dims
        is_of_heads = not part.steps and (batch, length, features) == (dims[0], *dims[2:])
        whole = _packed(b, part.x) if is_of_heads and not g.producer(part.x, g.Slice) else None
        return whole and g.slice_axis(b, whole, 2, start * features, heads * features, step)
    chain: list[g.Op] = []
    source = x
    for _ in range(3):
        if not isinstance(view := source.owner, g.Reshape | g.Transpose):
            break
        chain.insert(0, view)
        source = view.x
    for start, source in enumerate([*(view.x for view in chain), x]):
        runs = transposed(trace(source.type.dims, chain[start:]), x.type.dims, _HEADS_FIRST)
        if runs is not None and len(runs) < 2:
            return g.reshape(b, source, (batch, length, heads * features))
    return None


def _export_unnamed(x: Value, e: Emitter) -> None:
    if x not in e.names and isinstance(op := x.owner, g.Slice | g.Reshape):
        _export_unnamed(op.x, e)
        e.export(op)
