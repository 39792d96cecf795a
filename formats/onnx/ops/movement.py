"""Ops that move elements, other than reshapes and slices."""

from __future__ import annotations

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import REQUIRED, integers, real, require, text
from ....dialects.graph.types import MAX_BYTES, broadcast_dims
from ....dialects.symbolic import Dim, Expr, floordiv
from ..arithmetic import Known, Operand, Unsupported, is_nameable
from ..emitter import Emitter, Written, exporter
from ..node import Imported, Node, importer, resolve_axis, supported


@importer("Transpose")
def _transpose(n: Node) -> Operand:
    x = n.operand(0)
    perm = n.get("perm", integers, tuple(reversed(range(x.type.rank))))
    require(min(perm, default=0) >= 0, "'perm' has a negative axis")
    return n.b(g.Transpose, x, perm=perm)


@exporter(g.Transpose)
def _write_transpose(op: g.Transpose, e: Emitter) -> Written:
    if name := e.memo.get(("stacked", op)):  # a Scan gave its rows along that axis
        return name
    return e.node("Transpose", op.x, perm=op.perm) if op.perm else op.x


@importer("Concat")
def _concat(n: Node) -> Operand:
    return n.b(g.Concat, *n.all_operands(), axis=n.axis("axis", REQUIRED, n.operand(0).type.rank))


@importer("Gather", "GatherElements")
def _gather(n: Node) -> Operand:
    kind = g.Gather if n.kind == "Gather" else g.GatherElements
    x, indices = n.operand(0), n.operand(1)
    require(indices.type.dtype.kind == "i", "indices must be signed integers")
    return n.b(kind, x, indices, axis=n.axis("axis", 0, x.type.rank))


@exporter(g.Concat, g.Gather, g.GatherElements)
def _write_along_axis(op: g.Concat | g.Gather | g.GatherElements, e: Emitter) -> str:
    return e.node(type(op).__name__, *op.inputs, axis=op.axis)


@exporter(g.GatherND)
def _write_gather_nd(op: g.GatherND, e: Emitter) -> str:
    e.require(12 if op.batch_dims else 11, "this GatherND")
    x, indices = op.inputs
    wide = indices if indices.type.dtype == np.int64 else e.cast(indices, np.int64)
    return e.node("GatherND", x, wide, batch_dims=op.batch_dims or None)


@importer("ScatterND")
def _scatter_nd(n: Node) -> Operand:
    """`x[:, a:b] = y`, for which PyTorch builds an index of every element, is a Concat."""
    x, indices = n.input(0), n.operand(1)
    supported(type(indices) is not Known, "is shorter as it is")
    supported(n.get("reduction", text, "none") == "none" and x.type.is_static, "is no assignment")
    return box_written(n, n.graph.folder.array(indices))


def box_written(n: Node, places: g.Array | None) -> Operand:
    """A ScatterND whose `places` fill a slice of one axis."""
    x, updates = n.input(0), n.operand(2)
    if places is None or not places.size or places.ndim != places.shape[-1] + 1:
        raise Unsupported("does not fill a box")
    box, corner = places.shape[:-1], places[(0,) * (places.ndim - 1)]
    is_box = (places - corner == np.moveaxis(np.indices(box), 0, -1)).all()
    supported(is_box and len(box) <= x.type.rank, "does not fill a box")
    cut = [axis for axis, size in enumerate(box) if corner[axis] or size != x.type.dims[axis]]
    supported(len(cut) == 1, "does not fill a slice of one axis")
    axis, start = cut[0], int(corner[cut[0]])
    end, size = start + box[axis], x.type.dims[axis]
    supported(start >= 0 and end <= size, "wraps around")
    before, after = (
        g.slice_axis(n.b, x, axis, 0, start),
        g.slice_axis(n.b, x, axis, end, size - end),
    )
    return n.b(g.Concat, before, updates, after, axis=axis)


@importer("Expand")
def _expand(n: Node) -> Imported:
    x, shape = n.operand(0), n.sizes(1)
    if not all(map(is_nameable, shape)):
        return n.keep(x.type.with_dims(broadcast_dims(x.type.dims, shape)))
    return n.b(g.Expand, x, shape=shape)


@exporter(g.Expand)
def _write_expand(op: g.Expand, e: Emitter) -> Written:
    old = (*[1] * len(op.shape), *op.x.type.dims)[::-1]
    pairs = zip(op.shape[::-1], old, strict=False)
    least = [1 if dim == had else dim for dim, had in pairs][::-1]
    if not e.has("Expand"):
        dims = (*[1] * (len(least) - op.x.type.rank), *op.x.type.dims)
        pairs = zip(dims, op.result.type.dims, strict=True)
        repeats = [1 if had == dim else floordiv(dim, had) for had, dim in pairs]
        x = g.reshape(e.b, op.x, dims)
        return x if set(repeats) <= {1} else e.b(g.Tile, x, repeats=repeats)
    is_written = any(isinstance(dim, Expr) for dim in least) and op.shape in e.sizes.written
    return e.node("Expand", op.x, e.vector(op.shape if is_written else least))


@importer("Tile")
def _tile(n: Node) -> Operand:
    return n.b(g.Tile, n.operand(0), repeats=n.sizes(1))


@exporter(g.Tile)
def _write_tile(op: g.Tile, e: Emitter) -> str:
    return e.node("Tile", op.x, e.vector(op.repeats))


@importer("Pad")
def _pad(n: Node) -> Operand:
    x, mode = n.operand(0), n.get("mode", text, "constant")
    rank = x.type.rank
    pads = n.sizes(1) if n.opset >= 11 else n.get("pads", integers)
    is_filled = n.has(2) and n.operand(2).type.size != 0
    value = n.scalar(2) if is_filled else n.get("value", real, 0)
    axes = [resolve_axis(axis, rank) for axis in n.numbers("axes", 3) or range(rank)]
    require(len(pads) == 2 * len(set(axes)) == 2 * len(axes), "needs two amounts for each axis")
    before: list[Dim] = [0] * rank
    after: list[Dim] = [0] * rank
    for axis, low, high in zip(axes, pads, pads[len(axes) :], strict=False):
        before[axis], after[axis] = low, high
    is_zero = mode != "constant" or (value == 0 and not np.signbit(value))
    return n.b(g.Pad, x, before=before, after=after, mode=mode, value=0 if is_zero else value)


@exporter(g.Pad)
def _write_pad(op: g.Pad, e: Emitter) -> Written:
    pads, mode = (*op.before, *op.after), None if op.mode == "constant" else op.mode
    if op.mode == "wrap" and e.opset < 19:
        return _wrapped(op, e)
    if e.opset < 11 and op.x.type.is_float and not any(isinstance(dim, Expr) for dim in pads):
        return e.node("Pad", op.x, pads=pads, mode=mode, value=float(op.value))
    e.require(13 if op.x.type.dtype == np.bool_ else 11, "this Pad")
    value = np.array(op.value, op.x.type.dtype)
    return e.node("Pad", op.x, e.vector(pads), value if any(value.tobytes()) else None, mode=mode)


def _wrapped(op: g.Pad, e: Emitter) -> g.Value:
    """Gather along each padded axis, whatever the sizes of the others."""
    x = op.x
    for axis, (size, low, high) in enumerate(zip(x.type.dims, op.before, op.after, strict=True)):
        if (low, high) == (0, 0):
            continue
        if not (isinstance(size, int) and isinstance(low, int) and isinstance(high, int)):
            e.require(19, "a Pad that wraps a dynamic axis")
            continue
        kept = np.arange(max(-low, 0), size - max(-high, 0), dtype=np.int64)
        x = e.b(g.Gather, x, np.pad(kept, (max(low, 0), max(high, 0)), "wrap"), axis=axis)
    return x


@exporter(g.DepthToSpace, g.SpaceToDepth)
def _write_blocks(op: g.DepthToSpace | g.SpaceToDepth, e: Emitter) -> Written:
    has_modes = e.opset >= (11 if isinstance(op, g.DepthToSpace) else 28)
    return None if has_modes or op.mode == "DCR" else op.decompose(e.b, op.x)


@importer("Trilu")
def _trilu(n: Node) -> Operand:
    diagonal = n.sizes(1) if n.has(1) else (0,)
    supported(len(diagonal) == 1, "needs one diagonal")
    if isinstance(k := diagonal[0], int):  # no axis is longer, and a vast one would overflow
        k = max(-MAX_BYTES, min(k, MAX_BYTES))
    return n.b(g.Trilu, n.operand(0), k=k, **n.given(g.Trilu, "upper"))


@exporter(g.Trilu)
def _write_trilu(op: g.Trilu, e: Emitter) -> str | None:
    if not e.has("Trilu"):
        return None
    return e.node("Trilu", op.x, None if op.k == 0 else e.sizes.element(op.k, 0), upper=op.upper)
