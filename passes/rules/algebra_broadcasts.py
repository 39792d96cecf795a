"""Leave broadcasting to the ops that do it themselves, and do it as late as possible."""

from __future__ import annotations

from collections.abc import Sequence

from ...dialects import graph as g
from ...dialects.graph.elementwise import Predicate
from ...dialects.graph.types import broadcast_dims
from ...dialects.symbolic import Dims
from ..matching import few_readers
from ..rule import Outcome, Rewriter, rule

_BROADCASTING = (g.Binary, Predicate, g.Where)
_REPEATING = (g.Constant, g.Expand, g.Tile)


def _repeated(value: g.Value) -> g.Value | None:
    """The value of which `value` only repeats axes of size 1."""
    op = value.owner
    if type(op) is g.Tile:
        pairs = zip(op.x.type.dims, op.repeats, strict=True)
        return op.x if all(1 in pair for pair in pairs) else None
    return op.x if type(op) is g.Expand else None


def _small_dims(b: Rewriter, value: g.Value) -> Dims | None:
    """The shape of `value` without its repeats, if it has any."""
    if (data := b.array(value)) is not None:
        shape = g.compact(data).shape
        return None if shape == data.shape else shape
    source = _repeated(value)
    return source and source.type.dims


def _without_repeats(op: g.Op, b: Rewriter, position: int) -> g.Value:
    data = b.array(value := op.inputs[position])
    small = _repeated(value) if data is None else g.compact(data)
    return b.like(op, *op.inputs[:position], small, *op.inputs[position + 1 :])


def _others(op: g.Op, position: int) -> list[Dims]:
    return [value.type.dims for index, value in enumerate(op.inputs) if index != position]


@rule("drop-broadcast", *_BROADCASTING, after=_REPEATING)
def drop_broadcast(op: g.Op, b: Rewriter) -> Outcome:
    """`x + expand(z) = x + z`, and so for tiles and repeating constants, if the shape survives."""
    reason = None
    for position, value in enumerate(op.inputs):
        dims = _small_dims(b, value)
        if dims is None or (type(op) is g.PRelu and position == 0):
            continue
        if broadcast_dims(dims, *_others(op, position)) == op.result.type.dims:
            return _without_repeats(op, b, position)
        reason = "the broadcast sets the result's shape"
    return reason


@rule("drop-broadcast", g.MatMul, exactness="rounding", after=_REPEATING)
def drop_batch_broadcast(op: g.Op, b: Rewriter) -> Outcome:
    """A matrix product broadcasts its operands' batch axes itself."""
    for position, value in enumerate(op.inputs):
        if (dims := _small_dims(b, value)) is None:
            continue
        (other,) = _others(op, position)
        if min(len(dims), len(other)) < 2 or dims[-2:] != value.type.dims[-2:]:
            continue
        if broadcast_dims(dims[:-2], other[:-2]) == op.result.type.dims[:-2]:
            return _without_repeats(op, b, position)
    return None


@rule("merge-expands", g.Expand)
def merge_expands(op: g.Expand, b: Rewriter) -> Outcome:
    """Two broadcasts are one, and one that repeats nothing is a reshape."""
    dims, source = op.result.type.dims, op.x.type
    if inner := _repeated(op.x):
        return b.like(op, inner, shape=dims)
    adds_axes = len(dims) > source.rank and dims == (1,) * (len(dims) - source.rank) + source.dims
    return b(g.Reshape, op.x, shape=dims) if adds_axes else None


def _rejoins(op: g.Op, readers: Sequence[object] | None) -> bool:
    """Whether these readers are just `op`, or `op` and the one elementwise op that reads it."""
    after = op.result.get_user_of_unique_use()
    return readers is not None and all(
        reader is op or (reader is after and isinstance(after, _BROADCASTING)) for reader in readers
    )


@rule("sink-expand", g.Elementwise, after=g.Expand)
def sink_expand(op: g.Op, b: Rewriter) -> Outcome:
    """`f(expand(z), c) = expand(f(z, c))`, so that a mask is computed small."""
    expanded = [value for value in op.inputs if type(value.owner) is g.Expand]
    if not op.is_pure or not (len(op.inputs) == 1 or isinstance(op, _BROADCASTING)):
        return None
    if type(op) is g.PRelu or not any(_rejoins(op, few_readers(value, 3)) for value in expanded):
        return None
    small = b.like(op, *(_repeated(v) if v in expanded else v for v in op.inputs))
    return b(g.Expand, small, shape=op.result.type.dims)
