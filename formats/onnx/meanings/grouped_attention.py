"""ONNX Runtime's GroupQueryAttention, whose cache may be longer than what it holds."""

from __future__ import annotations

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import flag, integer, real
from ....dialects.graph import Value
from ....dialects.symbolic import Dim, anonymous, maximum
from ..arithmetic import is_nameable
from ..node import Imported, Node, supported
from ..ops.attention import in_heads, joined, scale_of
from .fused import rotated
from .table import Unsized, cast, counting, microsoft, number, optional, padded, rows_at, split


@microsoft("GroupQueryAttention")
def _group_query_attention(n: Node) -> Imported:
    b, (q, k, v) = n.b, _operands(n)
    batch, _, queries, _ = q.type.dims
    length = _present_length(n, q, k)
    # A first prompt that is padded counts fewer tokens than it has.
    last = g.reshape(b, cast(b, n.input(5), np.int64), (batch, 1, 1, 1))
    past = b(g.Clamp, b(g.Add, last, number(b, 1 - queries)), min=0)
    places = b(g.Add, past, counting(b, queries, 2, 4))
    q, k = _rotated(n, q, k, g.reshape(b, places, (batch, queries)))
    k, v = (_written(b, optional(n, at), new, past, length) for at, new in ((3, k), (4, v)))

    keys = counting(b, length)
    seen = b(g.LessOrEqual, keys, b(g.Min, places, last) if n.get("causal", flag, True) else last)
    if (window := n.get("local_window_size", integer, -1)) >= 0:
        seen = b(g.And, seen, b(g.Greater, keys, b(g.Sub, places, window)))
    masks = [padded(b, x, 3, 0, length - x.type.dims[3]) for x in [optional(n, 10)] if x]
    attrs = {"scale": scale_of(n, q), "softcap": n.get("softcap", real, 0.0)}
    operands = _with_sink(n, q, [k, v, *masks, seen])
    return [joined(b, b(g.Attention, q, *operands, **attrs)), k, v]


def _operands(n: Node) -> list[Value]:
    heads, shared = n.get("num_heads", integer), n.get("kv_num_heads", integer)
    counts = heads, shared, shared
    supported(n.get("qk_output", integer, 0) == 0, "gives its scores")
    if n.has(1):
        return [in_heads(n.b, n.input(index), count) for index, count in enumerate(counts)]
    return split(n.b, in_heads(n.b, n.input(0), sum(counts)), 1, counts)


def _present_length(n: Node, q: Value, k: Value) -> Dim:
    """Where the total is data, a file may still declare the length."""
    (total,) = n.sizes(6)
    if is_nameable(total):
        return maximum(total, n.input(3).type.dims[2] if n.has(3) else 0)
    for known in n.declared[1:3]:
        if isinstance(known, g.Tensor) and known.rank == 4 and is_nameable(known.dims[2]):
            return known.dims[2]
    batch, heads, queries, features = q.type.dims
    present = k.type.with_dims((*k.type.dims[:2], anonymous(), features))
    raise Unsized([q.type.with_dims((batch, queries, heads * features)), present, present])


def _rotated(n: Node, q: Value, k: Value, places: Value) -> list[Value]:
    interleaved, given = n.get("rotary_interleaved", flag, False), optional(n, 9)
    if not n.get("do_rotary", flag, False):
        n.unread -= {7, 8}
        return [q, k]
    tables, places = (n.input(7), n.input(8)), given or places
    return [rotated(n.b, x, places, *tables, heads_at=1, interleaved=interleaved) for x in (q, k)]


def _written(b: g.Builder, old: Value | None, new: Value, past: Value, length: Dim) -> Value:
    """Each sequence's `past` rows of `old`, then the new rows, then zeros."""
    count = new.type.dims[2]
    if old is None or count == length:
        return padded(b, new, 2, 0, length - count)
    rows = b(g.Sub, counting(b, length, 2, 4), past)
    new = b(g.Where, b(g.Less, rows, number(b, count)), rows_at(b, new, rows, 2), 0.0)
    return b(g.Where, b(g.Less, rows, 0), padded(b, old, 2, 0, length - old.type.dims[2]), new)


def _with_sink(n: Node, q: Value, operands: list[Value]) -> list[Value]:
    """A sink is one more key, whose score is given and whose value is zero."""
    b, is_smooth = n.b, n.get("smooth_softmax", integer, 0) == 1
    if not (is_smooth or n.has(11)):
        return operands
    k, v, *biases, seen = operands
    length = k.type.dims[2]
    biases = [padded(b, bias, 3, 0, 1) for bias in biases]
    if n.has(11):
        biases.append(padded(b, g.along(b, n.input(11), 1, 4), 2, length, 0))
    return [*(padded(b, x, 2, 0, 1) for x in (k, v)), *biases, padded(b, seen, 3, 0, 1, True)]
