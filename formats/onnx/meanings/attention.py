"""Attention with a past: ONNX's own op, and those of ONNX Runtime's that take a padding mask."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import flag, integer, integers, real
from ....dialects.graph import Value
from ....dialects.symbolic import Dim
from ..node import Imported, Node, supported
from ..ops.attention import attended, in_heads, joined, scale_of, split_operands
from .quantized import scaled_product
from .table import cast, counting, meaning, microsoft, optional, plus, split


def _sees(b: g.Builder, queries: Dim, keys: Dim, past: Dim) -> Value:
    """True where a key is not later than a query, which comes after the past."""
    own = g.reshape(b, b(g.Range, count=queries, start=past), (queries, 1))
    return b(g.LessOrEqual, counting(b, keys), own)


@meaning("Attention")
def _attention(n: Node) -> Imported:
    """Any rarer form is left to ONNX's function for the op."""
    b, (q, k, v) = n.b, split_operands(n)
    past, causal = n.input(4).type.dims[2], n.get("is_causal", flag, False)
    supported(not causal or q.type.dims[2] == k.type.dims[2], "has more keys than queries")
    k, v = b(g.Concat, n.input(4), k, axis=2), b(g.Concat, n.input(5), v, axis=2)
    queries, keys = q.type.dims[2], k.type.dims[2]
    order = [_sees(b, queries, keys, past)] if causal and queries != 1 else []
    return [attended(n, q, k, v, *order), k, v]


def _padding(b: g.Builder, mask: Value, batch: Dim, keys: Dim) -> Value:
    """True for the keys that count, from lengths, from ends and starts, or from a flag for each."""
    dims = mask.type.dims
    if mask.type.rank in (2, 3):
        return g.reshape(b, b(g.Greater, mask, 0), (dims[0], 1, *[1] * (3 - len(dims)), *dims[1:]))
    supported(dims in ((batch,), (2 * batch,)), "has a rare form of mask")
    mask, places = cast(b, mask, np.int64), counting(b, keys)
    ends = g.along(b, g.slice_axis(b, mask, 0, 0, batch), 0, 4)
    if dims == (batch,):
        return b(g.Less, places, ends)
    starts = g.along(b, g.slice_axis(b, mask, 0, batch, batch), 0, 4)
    return b(g.And, b(g.Less, places, ends), b(g.GreaterOrEqual, places, starts))


def _masked(
    n: Node, operands: Sequence[Value], past: Dim, mask: Value | None, bias: Value | None
) -> Value:
    """Padding is not hidden altogether: `mask_filter_value` is added to its scores."""
    b, (q, k, _) = n.b, operands
    (batch, _, queries, _), keys, number = q.type.dims, k.type.dims[2], q.type.dtype.type
    least = np.finfo(q.type.dtype).min
    filtered, added = number(max(n.get("mask_filter_value", real, -1e4), float(least))), None
    if mask is not None:
        added = b(g.Where, _padding(b, mask, batch, keys), number(0), filtered)
    causal = n.get("unidirectional", flag, False) and queries != 1
    if causal and (added is not None or past != 0):
        visible = number(0) if added is None else added
        added, causal = b(g.Where, _sees(b, queries, keys, past), visible, least), False
    masks = [each for each in (bias, added) if each is not None]
    return joined(b, b(g.Attention, *operands, *masks, scale=scale_of(n, q), causal=causal))


def _self_attention(
    n: Node, projected: Value, mask: Value | None, past: Value | None, bias: Value | None = None
) -> Imported:
    """The past and the present each hold the keys and then the values."""
    b, heads = n.b, n.get("num_heads", integer)
    is_rare = n.get("do_rotary", flag, False) or n.get("past_present_share_buffer", flag, False)
    supported(not is_rare and projected.type.rank == 3, "rotates, or shares its past's buffer")
    n.ignore("rotary_embedding_dim")
    sizes = n.get("qkv_hidden_sizes", integers, ()) or [projected.type.dims[2] // 3] * 3
    q, *cache = (in_heads(b, part, heads) for part in split(b, projected, 2, sizes))
    if past is not None:
        old = [g.reshape(b, half, past.type.dims[1:]) for half in split(b, past, 0, (1, 1))]
        cache = [b(g.Concat, *pair, axis=2) for pair in zip(old, cache, strict=True)]
    y = _masked(n, [q, *cache], 0 if past is None else past.type.dims[3], mask, bias)
    if not any(n.message.output[1:]):
        return y
    return [y, b(g.Concat, *(g.reshape(b, x, (1, *x.type.dims)) for x in cache), axis=0)]


@microsoft("Attention")
def _projecting_attention(n: Node) -> Imported:
    projected = plus(n.b, n.b(g.MatMul, n.input(0), n.input(1)), optional(n, 2))
    return _self_attention(n, projected, optional(n, 3), optional(n, 4), optional(n, 5))


@microsoft("QAttention")
def _quantized_attention(n: Node) -> Imported:
    factors = (n.input(0), n.input(3), optional(n, 6)), (n.input(1), n.input(4), optional(n, 7))
    projected = plus(n.b, scaled_product(n.b, *factors), optional(n, 2))
    return _self_attention(n, projected, optional(n, 5), optional(n, 8))


@microsoft("MultiHeadAttention")
def _multi_head_attention(n: Node) -> Imported:
    """Keys and values that come in heads already have their bias."""
    b, heads, given = n.b, n.get("num_heads", integer), [n.input(index) for index in range(3)]
    supported(given[0].type.rank == 3 and given[1].type.rank < 5, "has packed operands")
    widths = [x.type.dims[2] if x.type.rank == 3 else heads * x.type.dims[3] for x in given]
    biases = split(b, n.input(3), 0, widths) if n.has(3) else [None] * 3
    q, k, v = (
        in_heads(b, plus(b, x, bias), heads) if x.type.rank == 3 else x
        for x, bias in zip(given, biases, strict=True)
    )
    past = n.input(6).type.dims[2] if n.has(6) else 0
    if n.has(6):
        supported(given[1].type.rank == 3, "has a past beside keys that are in heads")
        k, v = b(g.Concat, n.input(6), k, axis=2), b(g.Concat, n.input(7), v, axis=2)
    return [_masked(n, (q, k, v), past, optional(n, 4), optional(n, 5)), k, v]
