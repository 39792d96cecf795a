"""Index tensors that only count along their axes, as exporters write broadcast indexing."""

from __future__ import annotations

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ...dialects.graph.types import product
from ...dialects.symbolic import Dim, Dims
from ..matching import either_order
from ..rule import Rewriter

DEPTH = 6


def row_major(dims: Dims) -> Dims:
    """The steps of the index tensor that counts through every element in order."""
    return tuple(0 if dim == 1 else product(dims[axis + 1 :]) for axis, dim in enumerate(dims))


def index_steps(b: Rewriter, value: Value, depth: int = DEPTH) -> Dims | None:
    """What a step along each axis adds to an index tensor that starts at 0. Unit axes have 0."""
    op, dims = value.owner, value.type.dims
    if isinstance(op, g.Range) and op.start == 0:
        return (op.step * (dims != (1,)),)
    if b.uniform(value) == 0:
        return (0,) * len(dims)
    if not depth or not isinstance(op, Op):
        return None
    if isinstance(op, g.Reshape):
        return _reshaped(op, index_steps(b, op.x, depth - 1))
    if isinstance(op, g.Expand):
        return _broadcast(b, op.x, dims, depth)
    if type(op) is g.Add:
        left, right = (_broadcast(b, x, dims, depth) for x in op.inputs)
        if left is None or right is None:
            return None
        return tuple(map(sum, zip(left, right, strict=True)))
    for x, other in either_order(op) if type(op) is g.Mul else ():
        if (factor := _number(b, other)) is not None and (steps := _broadcast(b, x, dims, depth)):
            return tuple(step * factor for step in steps)
    return None


def _number(b: Rewriter, value: Value) -> Dim | None:
    sizes = g.producer(value, g.Sizes)
    return sizes.values[0] if sizes and len(sizes.values) == 1 else b.uniform(value)


def _reshaped(op: g.Reshape, steps: Dims | None) -> Dims | None:
    """Follow a Reshape that only adds or drops unit axes."""
    old = op.x.type.dims
    if steps is None or [d for d in old if d != 1] != [d for d in op.shape if d != 1]:
        return None
    kept = (step for step, dim in zip(steps, old, strict=True) if dim != 1)
    return tuple(0 if dim == 1 else next(kept) for dim in op.shape)


def _broadcast(b: Rewriter, value: Value, dims: Dims, depth: int) -> Dims | None:
    own, steps = value.type.dims, index_steps(b, value, depth - 1)
    added = len(dims) - len(own)
    if steps is None or any(a not in (1, c) for a, c in zip(own, dims[added:], strict=True)):
        return None
    return (0,) * added + steps
