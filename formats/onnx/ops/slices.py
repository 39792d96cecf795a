"""Slice and Split. A Split imports as Slices, and sibling Slices export as one Split."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise, product

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import integer, integers, require
from ....dialects.graph.types import may_equal
from ....dialects.symbolic import (
    LARGEST_DIM,
    Dim,
    Expr,
    at_most,
    bounds,
    floordiv,
    maximum,
    minimum,
    symbols,
)
from ..arithmetic import Known, Unsupported, as_value, is_nameable
from ..emitter import Emitter, Written, exporter
from ..node import Imported, Node, importer, resolve_axis, supported
from ..turns import window_size

_FAR = 2**63 - 1


def _counts_back(index: Dim) -> bool:
    """Whether an index is negative. One that is sometimes so has no single meaning."""
    low, high = bounds(index)
    supported(low >= 0 or high < 0, "an index may have either sign")
    return high < 0


def _window(
    start: Dim, end: Dim, step: int, dim: Dim, sizes: Container[Dim] = ()
) -> tuple[Dim, Dim]:
    """The first index and the count that ONNX's bounds select. `sizes` are never negative."""
    start_back, end_back = (i not in sizes and _counts_back(i) for i in (start, end))
    start_far, end_far = (isinstance(i, int) and abs(i) >= LARGEST_DIM for i in (start, end))
    if step < 0:
        supported(end_back or not end_far, "runtimes differ on this end")
        if start_back:
            first = dim - 1 if start == -1 else minimum(maximum(start + dim, 0), dim - 1)
        else:
            first = dim - 1 if start_far else minimum(start, dim - 1)
        length = first - (-1 if end_far else maximum(end + dim, -1) if end_back else end)
    else:
        last = dim if end_far or end == dim else minimum(end, dim)
        last = (0 if end_far else end + dim) if end_back else last
        first = (0 if start_far else maximum(start + dim, 0)) if start_back else start
        length = last - first
        if start_back and not start_far and last == dim:
            length = minimum(-start, dim)
    if length != dim and length not in sizes:
        length = maximum(length, 0)
    count = floordiv(length + abs(step) - 1, abs(step))
    return (0, 0) if count == 0 else (first, count)


def _shortened(step: int, dim: Dim) -> int:
    """Any step that is as long as the axis picks one element, and a vast one would overflow."""
    longest = max(dim, 1) if isinstance(dim, int) else LARGEST_DIM
    return max(-longest, min(step, longest))


def _sliding_size(n: Node, length: Dim) -> int | None:
    if not (n.graph.trips and n.opset >= 10 and isinstance(length, int)):
        return None
    start, end = n.operand(1), n.operand(2)
    if isinstance(start, Known) or isinstance(end, Known):
        return None
    return window_size(start, end, length, n.graph.trips)


@importer("Slice")
def _slice(n: Node) -> Imported:
    x = n.operand(0)
    starts = n.sizes(1) if n.opset >= 10 else n.get("starts", integers)
    ends = n.sizes(2) if n.opset >= 10 else n.get("ends", integers)
    axes = n.numbers("axes", 3) or range(len(starts))
    steps = n.numbers("steps", 4) or [1] * len(starts)
    require(len(starts) == len(ends) == len(axes) == len(steps), "its lists differ in length")
    dims = x.type.dims
    n.b.sizes.update(dims)
    axes = [resolve_axis(axis, len(dims)) for axis in axes]
    require(len(set(axes)) == len(axes) and 0 not in steps, "repeats an axis or has a zero step")
    if tuple(steps) == (1,) and (size := _sliding_size(n, dims[axes[0]])):
        return n.keep(x.type.with_dims((*dims[: axes[0]], size, *dims[axes[0] + 1 :])))
    windows: list[tuple[Dim, Dim, int]] = [(0, dim, 1) for dim in dims]
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        step = _shortened(step, dims[axis])
        windows[axis] = (*_window(start, end, step, dims[axis], n.b.sizes), step)
    supported(windows, "slices a scalar")
    firsts, sizes, steps = zip(*windows, strict=True)
    if not all(map(is_nameable, (*firsts, *sizes))):
        return n.keep(x.type.with_dims(sizes))
    return n.b(g.Slice, x, starts=firsts, sizes=sizes, steps=steps)


@importer("Split")
def _split(n: Node) -> Imported:
    x, count = n.operand(0), len(n.message.output)
    axis = n.axis("axis", 0, x.type.rank)
    dim = x.type.dims[axis]
    require(count and n.get("num_outputs", integer, count) == count, "miscounts its results")
    sizes: Sequence[Dim] = n.sizes(1) if n.has(1) else n.get("split", integers, ())
    is_sized = n.has(1) and any(isinstance(size, Expr) for size in sizes)
    if not sizes:
        each = floordiv(dim + count - 1 if n.opset >= 18 else dim, count)
        sizes = [each] * (count - 1) + [dim - each * (count - 1) if n.opset >= 18 else each]
    require(len(sizes) == count and may_equal(sum(sizes), dim), "its parts do not fill the axis")
    if isinstance(dim, Expr) and not is_sized and count > 1:  # Slices would take more nodes
        dims = x.type.dims
        return [*n.keep(*(x.type.with_dims((*dims[:axis], s, *dims[axis + 1 :])) for s in sizes))]
    starts = accumulate(sizes, initial=0)
    return [
        g.slice_axis(n.b, as_value(x), axis, *part) for part in zip(starts, sizes, strict=False)
    ]


def _cut_axes(op: g.Slice) -> list[int]:
    dims = op.x.type.dims
    return [axis for axis, window in enumerate(op.windows) if window != (0, dims[axis], 1)]


def _parts(x: g.Value, axis: int) -> list[tuple[int, int]]:
    """The starts and sizes of Slices of `x` along one axis, as many as do not overlap."""
    found: set[tuple[int, int]] = set()
    for use in x.uses:
        op = use.operation
        if isinstance(op, g.Slice) and use.index == 0 and _cut_axes(op) == [axis]:
            start, size, step = op.windows[axis]
            if isinstance(start, int) and isinstance(size, int) and size and step == 1:
                found.add((start, size))
    parts: list[tuple[int, int]] = []
    for start, size in sorted(found, key=lambda part: (sum(part), part)):
        if not parts or sum(parts[-1]) <= start:
            parts.append((start, size))
    return parts


def _split_names(x: g.Value, axis: int, e: Emitter) -> dict[tuple[int, int], str]:
    """Write the Split of `x` that serves two Slices or more. Gaps become unread results."""
    dim, parts = x.type.dims[axis], _parts(x, axis)
    if len(parts) < 2 or not isinstance(dim, int):
        return {}
    cuts = sorted({0, dim, *(end for start, size in parts for end in (start, start + size))})
    sizes = [end - start for start, end in pairwise(cuts)]
    if e.opset >= 13:
        names = e.nodes("Split", len(sizes), x, e.vector(sizes), axis=axis)
    else:
        names = e.nodes("Split", len(sizes), x, axis=axis, split=sizes)
    return dict(zip(zip(cuts, sizes, strict=False), names, strict=True))


@exporter(g.Slice)
def _write_slice(op: g.Slice, e: Emitter) -> Written:
    axes, windows, dims = _cut_axes(op), op.windows, op.x.type.dims
    if not axes:
        return op.x
    if len(axes) == 1 and windows[axes[0]][2] == 1:
        if (key := ("Split", op.x, axes[0])) not in e.memo:
            e.memo[key] = _split_names(op.x, axes[0], e)
        if name := e.memo[key].get(windows[axes[0]][:2]):
            return name
    starts, ends = zip(*(_bounds(*windows[axis], dims[axis]) for axis in axes), strict=True)
    steps = [windows[axis][2] for axis in axes]
    is_plain = set(steps) == {1}
    if e.opset < 10 and is_plain and not any(isinstance(i, Expr) for i in (*starts, *ends)):
        return e.node("Slice", op.x, starts=starts, ends=ends, axes=axes)
    e.require(10, "a Slice with steps or dynamic bounds")
    lists = (starts, ends, axes) if is_plain else (starts, ends, axes, steps)
    return e.node("Slice", op.x, *map(e.vector, lists))


def flips(op: g.Slice, axis: int) -> bool:
    """Whether all that it does is to reverse one axis."""
    sizes = enumerate(op.x.type.dims)
    return op.windows == [(n - 1, n, -1) if at == axis else (0, n, 1) for at, n in sizes]


@exporter(g.Slice)
def _early_flip(op: g.Slice, e: Emitter) -> Written:
    """Opset 9 can scan backwards, and has no Slice that does."""
    for axis, size in enumerate(op.x.type.dims) if e.opset < 10 else ():
        if isinstance(size, int) and flips(op, axis):
            return e.node("Gather", op.x, np.arange(size, dtype=np.int64)[::-1], axis=axis)
    return None


@lru_cache(maxsize=1024)
def _bounds(first: Dim, count: Dim, step: int, dim: Dim) -> tuple[Dim, Dim]:
    """ONNX's start and end for a window: numbers, if its clamping then gives the same window."""
    end, far = first + count * step, _FAR if step > 0 else -_FAR
    if isinstance(first, int) and isinstance(end, int):
        return first, end if end >= 0 else -_FAR
    numbers = [0, _FAR, -_FAR]
    if symbols([first, count]) <= symbols([dim]):
        # Clamping and rounding have moved the given bounds by no more than a step.
        near = range(-min(abs(step), 8), min(abs(step), 8) + 1)
        found = [*_numbers(first), *_numbers(count * step), *_numbers(end - dim), *_numbers(end)]
        numbers += dict.fromkeys(s * (n + d) for n in found[:16] for d in near for s in (1, -1))
    starts = [s for s in (*numbers, first) if _gives(s, far, step, dim)[0] == first]
    stops = far, *numbers, *_unclamped(end), end
    for start, stop in product(starts, stops):
        if _gives(start, stop, step, dim) == (first, count):
            return start, stop
    if step > 0:
        return first, _FAR if at_most(dim, end) else end
    return first - dim, end - dim  # counted from the back, since an end of -1 is the last element


def _gives(start: Dim, end: Dim, step: int, dim: Dim) -> tuple[Dim | None, Dim | None]:
    try:
        return _window(start, end, step, dim)
    except Unsupported:
        return None, None


def _numbers(dim: Dim) -> Iterator[int]:
    """The constant terms of an expression, at every depth."""
    if not isinstance(dim, Expr):
        yield dim
        return
    yield dim.terms.get((), 0)
    for monomial in dim.terms:
        for atom in monomial:
            for arg in atom.args:
                yield from _numbers(arg)


def _unclamped(index: Dim) -> Sequence[Dim]:
    atom = index.atom if isinstance(index, Expr) else None
    return atom.args if atom and atom.name == "min" else ()
