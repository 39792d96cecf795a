"""Scans, pools, gathers and rankings that TOSA lacks."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from numpy.typing import ArrayLike

from ....dialects import graph as g
from ....dialects.fields import integer, integers, require
from ....dialects.graph import Builder, Value
from ....dialects.graph.order import dense_strides
from ....dialects.graph.reductions import highest, lowest
from ..layout import with_size
from ..patterns.windows import is_plain_pool, overhangs
from ..storage import I8, I32

_MOST_RANKED = 1024


def _cum_sum(op: g.CumSum, b: Builder, x: Value) -> Value:
    """Each round adds the sums that lie twice as far back."""
    size, none = x.type.static_shape[op.axis], (0,) * x.type.rank

    def moved(x: Value, by: int) -> Value:
        ends = with_size(none, op.axis, by), with_size(none, op.axis, -by)
        return b(g.Pad, x, before=ends[op.reverse], after=ends[not op.reverse])

    x = moved(x, 1) if op.exclusive else x
    for power in range((size - 1).bit_length()):
        x = b(g.Add, x, moved(x, 2**power))
    return x


def _pool(op: g.MaxPool | g.SumPool, b: Builder, x: Value) -> Value | None:
    """Sums are a depthwise convolution. Else the taps of each axis are joined, slice by slice."""
    is_max, result = isinstance(op, g.MaxPool), op.result.type
    if is_max and is_plain_pool(op) and (x.type.is_float or x.type.dtype.itemsize == 1):
        return None
    beyond = overhangs(x.type.static_shape, result.static_shape, op.slidings)
    before, after = [s.before for s in op.slidings], [max(more, 0) for more in beyond]
    if not is_max and x.type.rank <= 4 and (x.type.is_float or x.type.dtype.itemsize == 1):
        channels = x.type.static_shape[1]
        ones = np.broadcast_to(
            np.ones((), x.type.dtype if x.type.is_float else I8), (channels, 1, *op.kernel)
        )
        attrs = {"strides": op.strides, "dilations": op.dilations, "pads": (*before, *after)}
        return b(g.Conv, x, ones, groups=channels, element=result.dtype, **attrs)
    x = x if x.type.dtype == result.dtype else b(g.Cast, x, element=result.dtype)
    fill = lowest(x.type.dtype) if is_max else 0
    x = b(g.Pad, x, before=(0, 0, *before), after=(0, 0, *after), value=fill)
    for axis, s in enumerate(op.slidings, 2):
        starts = range(0, s.extent, s.dilation)
        taps = [g.slice_axis(b, x, axis, start, result.dims[axis], s.stride) for start in starts]
        x = reduce(partial(b, g.Max if is_max else g.Add), taps)
    return x


def _from_the_start(b: Builder, indices: Value, sizes: ArrayLike) -> Value:
    indices = b(g.Cast, indices, element=I32)
    return b(g.Where, b(g.Less, indices, 0), b(g.Add, indices, np.array(sizes, I32)), indices)


def _gather_elements(op: g.GatherElements, b: Builder, x: Value, indices: Value) -> Value:
    shape, grid = x.type.static_shape, np.indices(indices.type.static_shape, I32, sparse=True)
    strides = dense_strides(shape)
    places = b(g.Mul, _from_the_start(b, indices, shape[op.axis]), strides[op.axis])
    for axis, stride in enumerate(strides):
        if axis != op.axis and grid[axis].size > 1:
            places = b(g.Add, places, grid[axis] * stride)
    return b(g.Gather, g.reshape(b, x, [x.type.size]), places)


def _gather_nd(op: g.GatherND, b: Builder, x: Value, indices: Value) -> Value:
    (*outer, depth), shape, batch = indices.type.static_shape, x.type.static_shape, op.batch_dims
    chosen, rest = shape[: batch + depth], shape[batch + depth :]
    strides = np.array(dense_strides(chosen[batch:], range(depth)), I32)
    terms = b(g.Mul, _from_the_start(b, indices, chosen[batch:]), strides)
    places = b(g.ReduceSum, terms, axes=[len(outer)], keepdims=False)
    if batch:
        firsts = np.arange(math.prod(shape[:batch]), dtype=I32) * math.prod(chosen[batch:])
        places = b(g.Add, places, firsts.reshape(*shape[:batch], *[1] * (len(outer) - batch)))
    return b(g.Gather, g.reshape(b, x, (math.prod(chosen), *rest)), places)


def _gather(op: g.Gather, b: Builder, x: Value, indices: Value) -> Value | None:
    """Evenly spaced constants are a slice."""
    if (given := g.array_of(indices)) is None:
        return None
    size, places = x.type.static_shape[op.axis], given.ravel().astype(np.int64)
    if ((places < -size) | (places >= size)).any():
        op.evaluate(np.broadcast_to(0, x.type.static_shape), given)  # which says what is wrong
    steps = set(np.diff(places % size).tolist()) or {1}
    if len(steps) > 1 or steps == {0}:
        return None
    part = g.slice_axis(b, x, op.axis, int(places[0] % size), given.size, *steps)
    return g.reshape(b, part, op.result.type.dims)


def _arg_top_k(op: g.ArgTopK, b: Builder, x: Value) -> Value:
    """TOSA cannot sort, so each round finds the best that is left. A NaN is the greatest."""
    shape, axes, found = x.type.static_shape, [op.axis], list[Value]()
    require(integer(op.k) <= _MOST_RANKED, f"it takes more than {_MOST_RANKED} elements")
    places = np.arange(shape[op.axis]).reshape(-1, *[1] * (len(shape) - op.axis - 1))
    is_nan = b(g.IsNaN, x) if x.type.is_float else b.constant(False)
    is_left = b.constant(np.broadcast_to(True, shape))
    dtype = I32 if x.type.dtype == np.int64 else x.type.dtype
    kind, worst = (g.ReduceMax, lowest(dtype)) if op.largest else (g.ReduceMin, highest(dtype))
    numbers = x if op.largest else b(g.Where, is_nan, worst, x)
    for _ in range(integer(op.k)):
        best = b(kind, b(g.Where, is_left, numbers, worst), axes=axes)
        is_best = b(g.Or, b(g.Equal, x, best), is_nan) if op.largest else b(g.Equal, x, best)
        merit = b(g.Where, is_left, b(g.Cast, is_best, element=I8), -1)
        found.append(b(g.ArgMax, merit, axes=axes))
        is_left = b(g.And, is_left, b(g.Not, b(g.Equal, found[-1], places)))
    return b(g.Concat, *found, axis=op.axis)


def _share(op: g.Share, b: Builder, part: Value, total: Value) -> Value | None:
    """A long softmax's total may outgrow 32 bits. From 2**28 on, every share rounds to 0."""
    summing = g.producer(total, g.ReduceSum)
    table = summing and g.producer(summing.x, g.Lookup)
    if summing is None or table is None or table.result.type.dtype != I32:
        return None
    terms, count = np.frombuffer(table.table, I32), math.prod(integers(summing.reduction()))
    if count * int(terms.max()) < 2**31 or terms.min() < 0 or terms.max() > 2**20 or count > 2**20:
        return None
    high, low = (
        b(g.ReduceSum, half, **summing.attrs)
        for half in (
            b(g.BitShift, summing.x, 10, direction="RIGHT"),
            b(g.BitwiseAnd, summing.x, 1023),
        )
    )
    total = b(g.Add, b(g.Mul, b(g.Min, high, 2**18), 2**10), b(g.Min, low, 2**28))
    return b.like(op, part, total, element=op.element)


def _reduce_sum(op: g.ReduceSum, b: Builder, x: Value) -> Value | None:
    """An image of bytes is summed by a depthwise convolution, to which its scaling is joined."""
    shape, dtype = x.type.static_shape, x.type.dtype
    is_bytes = dtype.kind in "iu" and dtype.itemsize == 1 and op.result.type.dtype == I32
    if not is_bytes or op.axes != (2, 3) or len(shape) != 4 or max(shape[2:]) > 64:
        return None
    return g.reshape(b, b(g.SumPool, x, kernel=shape[2:]), op.result.type.dims)


def _reduce_prod(op: g.ReduceProd, b: Builder, x: Value) -> Value | None:
    """TOSA's takes only floats, so each round multiplies one half of the integers by the other."""
    if x.type.is_float:
        return None
    none = (0,) * x.type.rank
    for axis in op.axes:
        while (size := x.type.static_shape[axis]) != 1:
            half = max(-(-size // 2), 1)
            x = b(g.Pad, x, before=none, after=with_size(none, axis, 2 * half - size), value=1)
            x = b(g.Mul, *(g.slice_axis(b, x, axis, start, half) for start in (0, half)))
    return g.reshape(b, x, op.result.type.dims)


ALONG_AXES: dict[type[g.Op], Callable[..., Value | None]] = {
    g.ArgTopK: _arg_top_k,
    g.CumSum: _cum_sum,
    g.Gather: _gather,
    g.GatherElements: _gather_elements,
    g.GatherND: _gather_nd,
    g.MaxPool: _pool,
    g.ReduceProd: _reduce_prod,
    g.ReduceSum: _reduce_sum,
    g.Share: _share,
    g.SumPool: _pool,
}
