"""Merge clamps (Relu, Relu6, Clip), drop those that cannot bite, and move them to fuse."""

from __future__ import annotations

import numpy as np

from ...dialects import graph as g
from ..analysis.ranges import Interval, stored_as, type_range, value_range
from ..analysis.sensitivity import why_guarding
from ..rule import Outcome, Rewriter, is_interchangeable, is_private, rule, why_shared

_VIEWS = g.Reshape, g.Transpose, g.Slice
_SAFE_INSET = 0.25
"""A bound this many steps inside a quantised type's range still rounds to its end."""


def _bounds(op: g.Clamp) -> Interval:
    return Interval(op.min, op.max)


def _keeps_type(op: g.Op) -> bool:
    return op.x.type.element_type == op.result.type.element_type


def _saturates_within(type: g.Tensor, bounds: Interval) -> bool:
    """Whether quantising to `type` takes everything beyond `bounds` to the end of its range."""
    return type.dtype.itemsize <= 2 and bounds.holds(type_range(type, _SAFE_INSET))


@rule("merge-clamps", g.Clamp, quantized=True, after=g.Clamp)
def merge_clamps(op: g.Clamp, b: Rewriter) -> Outcome:
    """Two clamps are one, whose bounds are the inner ones passed through the outer clamp."""
    inner = g.producer(op.x, g.Clamp)
    if inner is None or not (_keeps_type(op) and _keeps_type(inner)):
        return None
    if op.rounding != inner.rounding:
        return "the clamps round their bounds differently"
    low, high = _bounds(op).clamp(_bounds(inner))
    if (low, high) == _bounds(inner) and is_interchangeable(op.x.type, op.result.type):
        return op.x
    return b.like(op, inner.x, min=low, max=high)


@rule("drop-redundant-clamp", g.Clamp, quantized=True)
def drop_clamp_within_range(op: g.Clamp, b: Rewriter) -> Outcome:
    """A clamp whose operand already lies within its bounds is that operand."""
    type = op.x.type
    if not is_interchangeable(type, op.result.type):
        return None
    if type.is_encoded:
        return op.x if _saturates_within(type, _bounds(op)) else None
    if not stored_as(type.dtype, _bounds(op)).holds(value_range(op.x)):
        return None
    # A runtime's sigmoid or tanh may overshoot by a bit, which such a clamp is there to mend.
    return (why_guarding(op.result) if type.is_float else None) or op.x


@rule("drop-redundant-clamp", g.Quantize, quantized=True, after=g.Clamp)
def drop_clamp_before_quantize(op: g.Op, b: Rewriter) -> Outcome:
    """A clamp goes if the quantisation after it saturates at least as tightly."""
    if (clamp := g.producer(op.x, g.Clamp)) is None:
        return None
    narrow = op.x.type.dtype.itemsize <= op.result.type.dtype.itemsize  # too few digits to tell
    if narrow or not _saturates_within(op.result.type, stored_as(op.x.type.dtype, _bounds(clamp))):
        return "the clamp is tighter than the quantised type"
    return b.like(op, clamp.x)


@rule("drop-redundant-clamp", g.Max, g.Min, quantized=True)
def drop_bound_at_type_limit(op: g.Op, b: Rewriter) -> Outcome:
    """The maximum with the least value of an integer or quantised type is the other operand."""
    for x, other in (op.inputs, op.inputs[::-1]):
        data = b.stored(other)
        if data is None or x.type.is_float or other.type.element_type != x.type.element_type:
            continue
        limits = np.iinfo(data.dtype)
        at_limit = (g.compact(data) == (limits.min if isinstance(op, g.Max) else limits.max)).all()
        if at_limit and is_interchangeable(x.type, op.result.type):
            return x
    return None


@rule("sink-clamp-below-reshape", g.Reshape, phase="sink", after=g.Clamp)
def sink_clamp_below_reshape(op: g.Reshape, b: Rewriter) -> Outcome:
    """`reshape(clamp(x)) = clamp(reshape(x))`, which brings clamps together."""
    clamp = g.producer(op.x, g.Clamp)
    if clamp is None or not is_private(op.x):
        return None
    return b.like(clamp, b.like(op, clamp.x))


@rule("raise-clamp", g.Clamp, phase="raise", after=_VIEWS)
def raise_clamp(op: g.Clamp, b: Rewriter) -> Outcome:
    """A clamp rises through reshapes, transposes and slices to an op that it can fuse with."""
    views: list[g.Op] = []
    source = op.x
    while isinstance(view := source.owner, _VIEWS) and is_private(source):
        views.append(view)
        source = views[-1].x
    if not views:
        return None
    if not b.options.eager:
        producer = source.owner
        if not isinstance(producer, g.Op) or isinstance(
            producer, (g.Opaque, g.Control, g.Constant)
        ):
            return None
        if producer.is_view or len(producer.results) > 1:
            return None
        if reason := why_shared(source):
            return reason
    value = b.like(op, source)
    for view in reversed(views):
        value = b.like(view, value)
    return value
