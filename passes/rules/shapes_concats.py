"""Concats flatten, undo the Slices before them, and take in what all their operands share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...dialects import graph as g
from ...dialects.fields import integers
from ...dialects.graph import Op, Value
from ...dialects.graph.types import product
from ...dialects.symbolic import Dim
from ..analysis.strides import joining_axes
from ..matching import all_of, either_order, maker, only_reader, private
from ..rule import Outcome, Rewriter, is_private, rule
from .shapes import HIGHEST_RANK
from .shapes_slices import abut, same_but_for, spanning

LONGEST_SIGNS = 256


def _joined(b: Rewriter, op: g.Concat, parts: Sequence[Value]) -> Value:
    if len(parts) == 1 and parts[0].type.element == op.element:
        return parts[0]
    return b.like(op, *parts, element=op.element)


def _nests_in(inner: g.Concat, outer: g.Concat | None) -> bool:
    return outer is not None and (outer.axis, outer.element) == (inner.axis, inner.element)


@rule("flatten-concats", g.Concat, quantized=True)
def flatten_concats(op: g.Concat, b: Rewriter) -> Outcome:
    """concat(a, concat(b, c)) = concat(a, b, c) on one axis. Empty operands are left out."""
    if _nests_in(op, only_reader(op.result, g.Concat)):
        return None  # the outermost takes the whole nest at once, in linear time
    parts: list[Value] = []
    rest = list(reversed(op.inputs))
    while rest:
        value = rest.pop()
        inner = private(value, g.Concat)
        if inner and _nests_in(inner, op) and inner.rounding == op.rounding:
            rest += reversed(inner.inputs)
        elif value.type.dims[op.axis] != 0:
            parts.append(value)
    return _joined(b, op, parts) if parts and parts != list(op.inputs) else None


@rule("join-adjacent-slices", g.Concat, quantized=True)
def join_adjacent_slices(op: g.Concat, b: Rewriter) -> Outcome:
    """Neighbouring operands that are neighbouring slices of one tensor are one slice of it."""
    rows: list[list[Value]] = []
    for value in op.inputs:
        part = g.producer(value, g.Slice)
        last = g.producer(rows[-1][-1], g.Slice) if part and rows else None
        if part and last and abut(last, part, op.axis):
            rows[-1].append(value)
        else:
            rows.append([value])
    parts: list[Value] = []
    for row in rows:
        slices = all_of(g.producer(value, g.Slice) for value in row)
        if len(row) > 1 and (any(map(is_private, row)) or _covers(slices, op.axis)):
            row = [spanning(b, slices, op.axis)]
        parts += row
    return _joined(b, op, parts) if len(parts) < len(op.inputs) else None


def _covers(slices: Sequence[g.Slice], axis: int) -> bool:
    dims = list(slices[0].sizes)
    dims[axis] = sum(part.sizes[axis] for part in slices)
    return tuple(dims) == slices[0].x.type.dims


@rule("sink-reshape-below-concat", g.Concat, quantized=True, phase="sink", after=g.Reshape)
def sink_reshape_below_concat(op: g.Concat, b: Rewriter) -> Outcome:
    """concat(reshape(a), reshape(b), ..) = reshape(concat(a, b, ..))."""
    if not all(private(value, g.Reshape) for value in op.inputs):
        return None
    if op.result.type.is_per_axis:
        return "the quantised axis would move"
    sources = [maker(value).x for value in op.inputs]
    dims = op.result.type.dims
    axes = joining_axes(product(dims[: op.axis]), [x.type.dims for x in sources])
    if not axes:
        return "the operands' sources have no axis to be joined on"
    # Slices join up again only on the axis that they were cut on.
    part = g.producer(sources[0], g.Slice)
    axis = next((a for a in axes if part and part.sizes[a] != part.x.type.dims[a]), axes[-1])
    return g.reshape(b, b.like(op, *sources, element=op.element, axis=axis), dims)


@rule("sink-unary-below-concat", g.Concat, quantized=True, phase="sink")
def sink_unary_below_concat(op: g.Concat, b: Rewriter) -> Outcome:
    """concat(f(a), f(b), ..) = f(concat(a, b, ..)), unless each f can fuse where it is."""
    first = private(op.x, Op)
    if not first or not first.is_elementwise or len(first.inputs) > 1 or len(op.inputs) < 2:
        return None
    sources: list[Value] = []
    for value in op.inputs:
        other = private(value, Op)
        if not other or not same_but_for(first, other, 0):
            return None
        sources.append(other.x)
    types = first.x.type, first.result.type
    if any(t.is_per_axis for t in types):
        return None
    if first.element != op.element or any(x.type.element != types[0].element for x in sources):
        return "the operands' types differ"
    if all((source := private(x, Op)) and source.engine == "mac" for x in sources):
        return f"{g.called(first)} costs nothing after the op that it follows"
    return b.like(first, b.like(op, *sources))


@rule("join-strided-slices", g.Concat, quantized=True, phase="merge", after=g.Slice)
def join_strided_slices(op: g.Concat, b: Rewriter) -> Outcome:
    """A Concat of every phase of a strided Slice, as in patch merging, is one Transpose."""
    parts = all_of(private(value, g.Slice) for value in op.inputs)
    if len(parts) < 3 or not all(part.x is parts[0].x for part in parts):
        return None
    x, first = parts[0].x, parts[0]
    if x.type.element != op.element or not first.steps or min(first.steps) < 1:
        return None
    if any((part.sizes, part.steps) != (first.sizes, first.steps) for part in parts):
        return None
    if x.type.dims != tuple(size * step for _, size, step in first.windows):
        return None
    starts = [part.starts for part in parts]
    strided = [axis for axis, step in enumerate(first.steps) if step > 1]
    if product(first.steps) != len(parts) or x.type.rank + len(strided) > HIGHEST_RANK:
        return None
    # The phases must count through the strided axes, the slowest axis first.
    strided.sort(key=lambda a: -next((i for i, start in enumerate(starts) if start[a] != 0), 0))
    phases = np.ndindex(*(first.steps[axis] for axis in strided))
    if any(tuple(s[a] for a in strided) != phase for s, phase in zip(starts, phases, strict=True)):
        return "the slices are not in a regular order"
    dims: list[Dim] = []
    perm: list[int] = []
    for _, size, step in first.windows:
        perm.append(len(dims))
        dims += [size, step] if step > 1 else [size]
    perm[op.axis : op.axis] = [perm[axis] + 1 for axis in strided]
    return g.reshape(b, g.transpose(b, g.reshape(b, x, dims), perm), op.result.type.dims)


@rule("negation-out-of-concat", g.Mul, after=g.Concat)
def negation_out_of_concat(op: Op, b: Rewriter) -> Outcome:
    """concat(-a, b) * s = concat(a, b) * (s * signs), for a shared s, as in rotary embeddings."""
    for joined, factor in either_order(op):
        concat = private(joined, g.Concat)
        if not concat or len(concat.inputs) != 2 or not joined.type.is_float or is_private(factor):
            continue
        negations = [private(value, g.Neg) for value in concat.inputs]
        back = joined.type.rank - concat.axis
        sizes = [value.type.dims[concat.axis] for value in concat.inputs]
        if not any(negations) or factor.type.dims[-back:][:1] != (sum(sizes),):
            continue
        if factor.type.rank < back or factor.type.dims == joined.type.dims:
            continue
        if not all(isinstance(size, int) and size <= LONGEST_SIGNS for size in sizes):
            continue
        signs = np.array([-1 if neg else 1 for neg in negations], joined.type.dtype).repeat(
            integers(sizes)
        )
        parts = [neg.x if neg else x for neg, x in zip(negations, concat.inputs, strict=True)]
        signed = b(g.Mul, factor, signs.reshape(-1, *[1] * (back - 1)))
        return b.like(op, b.like(concat, *parts), signed)
    return None
