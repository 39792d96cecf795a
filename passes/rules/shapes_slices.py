"""Slices merge, reach into Concats, and share the work that follows them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from weakref import WeakKeyDictionary

from ...dialects import graph as g
from ...dialects.fields import integer
from ...dialects.graph import Op, Tensor, Value
from ...dialects.graph.types import product
from ...dialects.symbolic import Dim, at_most, symbols
from ..analysis.strides import joining_axes
from ..matching import all_of, few_readers, only_reader, private
from ..rule import Outcome, Rewriter, is_elementwise, rule

Windows = Sequence[tuple[Dim, Dim, int]]


def take(b: Rewriter, x: Value, windows: Windows) -> Value:
    """Build a Slice, unless it would take everything."""
    if list(windows) == [(0, dim, 1) for dim in x.type.dims]:
        return x
    starts, sizes, steps = zip(*windows, strict=True)
    return b(g.Slice, x, starts=starts, sizes=sizes, steps=steps)


def cut_axis(op: g.Slice) -> int | None:
    """The one axis that a Slice does not take whole and in order, if there is just one."""
    dims = op.x.type.dims
    cut = [axis for axis, window in enumerate(op.windows) if window != (0, dims[axis], 1)]
    return cut[0] if len(cut) == 1 else None


def abut(left: g.Slice, right: g.Slice, axis: int) -> bool:
    """Whether `right` goes on where `left` stops on `axis`, and they agree on the other axes."""
    first, second = left.windows, right.windows
    (start, size, step), (then, _, other_step) = first.pop(axis), second.pop(axis)
    follows = step == other_step == 1 and start + size == then
    return left.x is right.x and follows and first == second


def spanning(b: Rewriter, slices: Sequence[g.Slice], axis: int) -> Value:
    """Build the one Slice that holds a row of abutting ones."""
    windows = slices[0].windows
    windows[axis] = (windows[axis][0], sum(part.sizes[axis] for part in slices), 1)
    return take(b, slices[0].x, windows)


@rule("merge-slices", g.Slice, quantized=True)
def merge_slices(op: g.Slice, b: Rewriter) -> Outcome:
    """slice(slice(x)) = slice(x), with the windows composed."""
    if not (inner := g.producer(op.x, g.Slice)):
        return None
    if not all(isinstance(reader, g.Slice) for reader in few_readers(op.x) or ()):
        return f"{g.called(inner)} has other readers"
    windows: list[tuple[Dim, Dim, int]] = []
    for first, second, dim in zip(inner.windows, op.windows, inner.x.type.dims, strict=True):
        (origin, length, stride), (start, size, step) = first, second
        window = (origin + start * stride, size, stride * step) if size != 0 else (0, 0, 1)
        if symbols(window) and first != (0, dim, 1) and second != (0, length, 1):
            return "the joint window would have to be computed at run time"
        windows.append(window)
    return take(b, inner.x, windows)


_OFFSETS: WeakKeyDictionary[g.Concat, tuple[Tensor, list[Dim]]] = WeakKeyDictionary()


def _offsets(op: g.Concat) -> list[Dim]:
    """Where each operand starts, and the last ends. Kept, as thousands of Slices may ask."""
    if op not in _OFFSETS or _OFFSETS[op][0] != op.result.type:
        sizes = (x.type.dims[op.axis] for x in op.inputs)
        _OFFSETS[op] = op.result.type, list(accumulate(sizes, initial=0))
    return _OFFSETS[op][1]


@rule("slice-of-concat", g.Slice, quantized=True)
def slice_of_concat(op: g.Slice, b: Rewriter) -> Outcome:
    """A Slice that lies within one operand of a Concat reads that operand."""
    if not (concat := g.producer(op.x, g.Concat)) or 0 in op.sizes:
        return None
    windows, offsets = op.windows, _offsets(concat)
    start, size, step = windows[concat.axis]
    low, high = (start, start + (size - 1) * step)[:: 1 if step > 0 else -1]
    index = bisect_left(offsets, True, key=lambda offset: not at_most(offset, low)) - 1
    inside = 0 <= index < len(offsets) - 1 and at_most(offsets[index], low)
    if not inside or not at_most(high + 1, offsets[index + 1]):
        return "the window is not within one operand"
    part = concat.inputs[index]
    if part.type.element != op.x.type.element:
        return "the Concat rescales that operand"
    windows[concat.axis] = (start - offsets[index], size, step)
    return take(b, part, windows)


def _row(value: Value) -> tuple[list[g.Slice], int] | None:
    """The Slices that cut the same tensor as `value` into parts along one axis, and that axis."""
    if not (part := private(value, g.Slice)):
        return None
    if (axis := cut_axis(part)) is None:
        return None
    readers = few_readers(part.x) or ()
    row = [r for r in readers if isinstance(r, g.Slice) and isinstance(r.starts[axis], int)]
    row.sort(key=lambda other: integer(other.starts[axis]))
    tiles = len(row) > 1 and part in row and all(abut(*pair, axis) for pair in pairwise(row))
    return (row, axis) if tiles else None


def _followers(op: Op, row: Sequence[g.Slice]) -> list[Op] | None:
    """The one reader of each Slice, if they are all of the same kind as `op`."""
    readers = all_of(only_reader(part.result, type(op)) for part in row)
    return readers if all(reader.predicate is None for reader in readers) else None


def share(b: Rewriter, op: Op, ops: Sequence[Op], whole: Value, axis: int) -> Value:
    """Replace each of `ops` by its part of `whole`, and give the part for `op`."""
    start: Dim = 0
    parts: dict[Op, Value] = {}
    for other in ops:
        size = other.result.type.dims[axis]
        parts[other] = g.slice_axis(b, whole, axis, start, size)
        start += size
    for other in ops:
        if other is not op:
            b.replace(other.result, parts[other])
    return parts[op]


@rule("merge-sliced-views", g.Reshape, g.Transpose, quantized=True, phase="merge", after=g.Slice)
def merge_sliced_views(op: g.Reshape | g.Transpose, b: Rewriter) -> Outcome:
    """view(slice_i(x)) for all i = slices of view(x), as when Q, K and V are cut into heads."""
    row, axis = _row(op.x) or ([], 0)
    views = _followers(op, row)
    if not views or sum(part.sizes[axis] for part in row) != row[0].x.type.dims[axis]:
        return None
    x = row[0].x
    b.build_after(x)
    if isinstance(op, g.Transpose):
        alike = all(view.attrs == op.attrs for view in views)
        return share(b, op, views, b.like(op, x), op.perm.index(axis)) if alike else None
    shapes = [view.result.type.dims for view in views]
    axes = joining_axes(product(x.type.dims[:axis]), shapes)
    if not axes or symbols(dims[axes[-1]] for dims in shapes):
        return None  # only parts of known size are a Split
    joint = axes[-1]
    shape = (*op.shape[:joint], sum(dims[joint] for dims in shapes), *op.shape[joint + 1 :])
    return share(b, op, views, b.like(op, x, shape=shape), joint)


def same_but_for(op: Op, other: Op, position: int) -> bool:
    """Whether two ops differ only in one operand, so that one could do the work of both."""
    if type(other) is not type(op) or (other.attrs, other.element) != (op.attrs, op.element):
        return False
    ours, theirs = ([*o.inputs[:position], *o.inputs[position + 1 :]] for o in (op, other))
    return ours == theirs and op.is_pure


def _spreads_along(op: Op, position: int, axis: int) -> bool:
    """Whether an elementwise op has the shape of one operand, the others being alike on `axis`."""
    dims = op.result.type.dims
    if isinstance(op, g.BatchNorm) or op.inputs[position].type.dims != dims:
        return False
    others = (x.type.dims for index, x in enumerate(op.inputs) if index != position)
    back = len(dims) - axis
    return all(len(other) < back or other[-back] == 1 for other in others)


@rule("merge-sliced-elementwise", Op, phase="merge", only=is_elementwise, after=g.Slice)
def merge_sliced_elementwise(op: Op, b: Rewriter) -> Outcome:
    """op(slice_i(x), z) for all i = slices of op(x, z), where z is the same all along the axis."""
    position = next((i for i, x in enumerate(op.inputs) if private(x, g.Slice)), 0)
    row, axis = _row(op.inputs[position]) or ([], 0)
    ops = _followers(op, row)
    if not ops or not all(
        same_but_for(op, other, position) and _spreads_along(other, position, axis) for other in ops
    ):
        return None
    b.build_after(row[0].x)
    operands: list[Value | g.Array] = []
    for index, x in enumerate(op.inputs):
        if index == position:
            operands.append(spanning(b, row, axis))
        elif not isinstance(x.owner, Op) or (b.before and b.comes_before(x.owner, b.before)):
            operands.append(x)
        elif (data := b.array(x)) is not None:
            operands.append(data)
        else:
            return f"{g.called(x.owner)} is computed after the tensor that is sliced"
    return share(b, op, ops, b.like(op, *operands), axis)


@rule("merge-sliced-elementwise", g.Concat, phase="merge")
def merge_joined_elementwise(op: g.Concat, b: Rewriter) -> Outcome:
    """concat(op(slice_i(x), z), ..) = op(slice(x), z), however many slices there are."""
    first = private(op.x, Op)
    if not first or not first.is_elementwise or first.is_quantized:
        return None
    position = next((i for i, x in enumerate(first.inputs) if g.producer(x, g.Slice)), 0)
    row: list[g.Slice] = []
    for value in op.inputs:
        other = private(value, Op)
        if not other or not same_but_for(first, other, position):
            return None
        part = g.producer(other.inputs[position], g.Slice)
        if not part or not _spreads_along(other, position, op.axis):
            return None
        if row and not abut(row[-1], part, op.axis):
            return None
        row.append(part)
    operands = list(first.inputs)
    operands[position] = spanning(b, row, op.axis)
    return b.like(first, *operands)
