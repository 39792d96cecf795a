"""Gathers with regular indices become views, which merge and cost a DMA engine nothing."""

from __future__ import annotations

import numpy as np

from ...dialects import graph as g
from ...dialects.fields import integer
from ...dialects.graph import Value
from ...dialects.graph.types import product
from ..analysis.indices import index_steps, row_major
from ..matching import all_of, few_readers, is_weight, only_reader, private
from ..rule import Outcome, Rewriter, rule
from .shapes_slices import cut_axis


def _run_of(b: Rewriter, op: g.Gather) -> tuple[int, int] | None:
    """The start and count of consecutive constant indices. Old opsets cannot slice with steps."""
    indices, size = b.array(op.inputs[1]), op.x.type.dims[op.axis]
    if indices is None or not isinstance(size, int) or not 0 < indices.size <= size:
        return None
    if is_weight(b, op.x) or not -size <= indices.min() <= indices.max() < size:
        return None
    flat = indices.astype(np.int64).ravel() % size
    return (int(flat[0]), flat.size) if (np.diff(flat) == 1).all() else None


@rule("gather-to-slice", g.Gather, quantized=True)
def gather_to_slice(op: g.Gather, b: Rewriter) -> Outcome:
    """A Gather of consecutive constant indices is a Slice, if that needs no extra Reshape."""
    if not (window := _run_of(b, op)):
        return None
    part = g.slice_axis(b, op.x, op.axis, *window)
    if part is op.x or op.inputs[1].type.rank == 1 or only_reader(op.result, g.Reshape):
        return g.reshape(b, part, op.result.type.dims)
    return None


@rule("gather-to-slice", g.Reshape, quantized=True, after=g.Gather)
def lookup_by_slice(op: g.Reshape, b: Rewriter) -> Outcome:
    """reshape(table[ids[:, i]]) = reshape(table[ids[:, i:i+1]]), whose columns are a Split."""
    lookup = private(op.x, g.Gather)
    column = lookup and private(lookup.inputs[1], g.Gather)
    if not lookup or not column or not (window := _run_of(b, column)):
        return None
    ids = g.slice_axis(b, column.x, column.axis, *window)
    return g.reshape(b, b.like(lookup, lookup.x, ids), op.shape)


@rule("gather-to-reshape", g.Gather, quantized=True)
def gather_to_reshape(op: g.Gather, b: Rewriter) -> Outcome:
    """A Gather whose indices count through the whole axis is a Reshape, at any dynamic size."""
    indices = op.inputs[1]
    if indices.type.size != op.x.type.dims[op.axis]:
        return None
    counts = index_steps(b, indices) == row_major(indices.type.dims)
    return g.reshape(b, op.x, op.result.type.dims) if counts else None


@rule("gather-to-reshape", g.GatherND, quantized=True)
def gather_nd_to_reshape(op: g.GatherND, b: Rewriter) -> Outcome:
    """So is a GatherND whose coordinates visit every element in order."""
    indices, dims = op.inputs[1].type, op.x.type.dims
    if op.batch_dims or op.result.type.size != op.x.type.size:
        return None
    depth = integer(indices.dims[-1])
    if (data := b.array(op.inputs[1])) is not None and op.x.type.is_static:
        wanted = np.indices(op.x.type.static_shape[:depth]).reshape(depth, -1).T
        counts = np.array_equal(data.reshape(-1, depth), wanted)
        return g.reshape(b, op.x, op.result.type.dims) if counts else None
    stack = g.producer(op.inputs[1], g.Concat)
    if not stack or stack.axis != indices.rank - 1 or len(stack.inputs) != depth:
        return None
    total = [0] * indices.rank
    for axis, coordinate in enumerate(stack.inputs):
        if coordinate.type.dims[-1] != 1 or not (steps := index_steps(b, coordinate)):
            return None
        stride = product(dims[axis + 1 : depth])
        total = [sum + step * stride for sum, step in zip(total, steps, strict=True)]
    counts = tuple(total) == row_major((*indices.dims[:-1], 1))
    return g.reshape(b, op.x, op.result.type.dims) if counts else None


def _selection(b: Rewriter, op: object) -> tuple[int, int, Value] | None:
    """The axis, the index and the result, if `op` takes one index of an axis to drop the axis."""
    if isinstance(op, g.Gather) and op.inputs[1].type.rank == 0:
        window = _run_of(b, op)
        return window and (op.axis, window[0], op.result)
    if not isinstance(op, g.Slice) or not only_reader(op.result, g.Reshape):
        return None
    axis = cut_axis(op)
    if axis is None or op.sizes[axis] != 1 or not isinstance(start := op.starts[axis], int):
        return None
    return axis, start, op.result


@rule("unbind-to-slices", g.Transpose, phase="merge", after=g.Reshape)
def unbind_to_slices(op: g.Transpose, b: Rewriter) -> Outcome:
    """q, k, v = transpose(x) are slices of the heads, once the two axes are merged in x."""
    picks = all_of(_selection(b, reader) for reader in few_readers(op.result) or ())
    if len(picks) < 2:
        return None
    axis, dims = picks[0][0], op.x.type.dims
    outer = op.perm[axis]
    if outer + 1 == len(dims) or not isinstance(size := dims[outer + 1], int):
        return None
    if sorted(pick[:2] for pick in picks) != [(axis, i) for i in range(len(picks))]:
        return None
    if dims[outer] != len(picks) or not g.producer(op.x, g.Reshape):
        return None
    merged = g.reshape(b, op.x, (*dims[:outer], len(picks) * size, *dims[outer + 2 :]))
    perm = [origin - (origin > outer) for origin in op.perm if origin != outer]
    whole = g.transpose(b, merged, perm)
    for _, index, result in sorted(picks, key=lambda pick: pick[1]):
        part = g.slice_axis(b, whole, perm.index(outer), index * size, size)
        b.replace(result, g.reshape(b, part, result.type.dims))
    return op.result


@rule("flatten-gather-nd", g.GatherND)
def flatten_gather_nd(op: g.GatherND, b: Rewriter) -> Outcome:
    """x[:, i, j] = flatten(x)[:, i * n + j], without the Transpose that brings i and j first."""
    front, indices = private(op.x, g.Transpose), b.array(op.inputs[1])
    if not front or indices is None or op.batch_dims:
        return None
    depth, first, dims = indices.shape[-1], front.perm[0], front.x.type.dims
    picked, others = front.perm[:depth], front.perm[depth:]
    if picked != tuple(range(first, first + depth)) or list(others) != sorted(others):
        return None
    sizes = front.x.type.with_dims(dims[first : first + depth]).static_shape
    if not ((indices >= np.negative(sizes)) & (indices < sizes)).all() or 0 in sizes:
        return None
    flat = np.ravel_multi_index(tuple(np.moveaxis(indices, -1, 0)), sizes, mode="wrap")
    x = g.reshape(b, front.x, (*dims[:first], product(sizes), *dims[first + depth :]))
    y = b(g.Gather, x, np.asarray(flat, np.int64), axis=first)
    end = first + indices.ndim - 1
    perm = (*range(first, end), *range(first), *range(end, y.type.rank))
    back = only_reader(op.result, g.Transpose)
    return g.transpose(b, y, perm) if back and back.perm == g.inverse(perm) else None
