"""The ops that keep the order of elements. All import as Reshape."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import Invalid, flag, integer, require
from ....dialects.graph.types import may_equal, product
from ....dialects.symbolic import (
    Dim,
    Dims,
    Expr,
    anonymous,
    bounds,
    floordiv,
    minimum,
    symbols,
)
from ..arithmetic import Known, Operand, is_nameable
from ..emitter import Emitter, Written, exporter
from ..node import Imported, Node, importer, resolve_axis, supported
from ..sizes import factors


def _reshaped(n: Node, x: Operand, dims: Sequence[Dim]) -> Imported:
    if not all(map(is_nameable, dims)):
        return n.keep(x.type.with_dims(dims))
    old = x.array.shape if type(x) is Known else x.type.dims
    return x if old == tuple(dims) else n.b(g.Reshape, x, shape=dims)


def _copied(n: Node, old: Dims, target: Sequence[Dim], axis: int) -> Dim:
    """The size that an entry of a target means: 0 copies the input's, even if it is computed."""
    dim = target[axis]
    if not isinstance(dim, Expr):
        return old[axis] if dim == 0 else dim
    if axis >= len(old) or dim == old[axis] or bounds(dim)[0] > 0:
        return dim
    if not is_nameable(dim):
        return anonymous()
    # With no -1, the count of elements rules out a copy for a size that comes from the input's.
    if -1 not in target and dim.symbols <= symbols(old):
        return dim
    parts = set(factors(dim))
    if parts <= _factors(old[axis : axis + 1]):
        return dim
    # A copy would hand a layer an empty tensor with its axes mixed up, which no model relies on.
    if parts <= _factors(old) and n.message.output[0] in n.graph.features:
        return dim
    supported(n.b.is_size(dim), "may hold a -1")
    return dim + old[axis] * (1 - minimum(dim, 1))


def _factors(dims: Dims) -> set[Dim]:
    return {part for size in dims if isinstance(size, Expr) for part in factors(size)}


@importer("Reshape")
def _reshape(n: Node) -> Imported:
    x, target = n.operand(0), list(n.sizes(1))
    old = x.type.dims
    if not n.get("allowzero", flag, False):
        require(0 not in target[len(old) :], "a 0 in the shape has no axis to copy")
        copying = [0 if old[axis:][:1] == (dim,) else dim for axis, dim in enumerate(target)]
        if not all(map(is_nameable, target)) and Expr not in map(type, copying):
            n.operands[1] = Known(copying, np.int64)  # the node stays opaque, but needs no Shape
        target = [_copied(n, old, target, axis) for axis in range(len(target))]
    supported(all(bounds(d)[1] > 0 for d in target if isinstance(d, Expr)), "may hold a -1")
    if -1 in target:
        axis = target.index(-1)
        others = product(target[:axis] + target[axis + 1 :])
        supported(others != 0, "divides by zero")
        is_known = all(map(is_nameable, target))
        if not may_equal(x.type.size % others, 0):
            raise Invalid(f"cannot reshape {list(old)} to {target}")
        target[axis] = floordiv(x.type.size, others) if is_known else anonymous()
        for dim in target[:axis] + target[axis + 1 :] if is_known else ():
            n.graph.nonzero.update(dict.fromkeys(factors(dim) if isinstance(dim, Expr) else ()))
    return _reshaped(n, x, target)


@importer("Flatten")
def _flatten(n: Node) -> Imported:
    x, axis = n.operand(0), n.get("axis", integer, 1)
    dims = x.type.dims
    require(abs(axis) <= len(dims), f"axis {axis} is out of range for rank {len(dims)}")
    return _reshaped(n, x, (product(dims[:axis]), product(dims[axis:])))


@importer("Squeeze")
def _squeeze(n: Node) -> Imported:
    x, axes = n.operand(0), n.numbers("axes", 1)
    dims = x.type.dims
    supported(axes or (axes is None and x.type.is_static), "its rank depends on the sizes")
    dropped = {resolve_axis(axis, len(dims)) for axis in axes or ()}
    require(all(may_equal(dims[axis], 1) for axis in dropped), "drops an axis longer than 1")
    kept = [dim for axis, dim in enumerate(dims) if (axis not in dropped if axes else dim != 1)]
    return _reshaped(n, x, kept)


@importer("Unsqueeze")
def _unsqueeze(n: Node) -> Imported:
    x, axes = n.operand(0), n.numbers("axes", 1)
    require(axes is not None, "needs axes")
    dims = list(x.array.shape if type(x) is Known else x.type.dims)
    added = {resolve_axis(axis, len(dims) + len(axes or ())) for axis in axes or ()}
    require(len(added) == len(axes or ()), "repeats an axis")
    for axis in sorted(added):
        dims.insert(axis, 1)
    return _reshaped(n, x, dims)


def _unit_axes(longer: Dims, shorter: Dims) -> list[int] | None:
    """The axes of size 1 without which `longer` is `shorter`."""
    axes: list[int] = []
    for axis, dim in enumerate(longer):
        if shorter[axis - len(axes) :][:1] != (dim,):
            axes.append(axis)
    fits = len(longer) - len(axes) == len(shorter) and all(longer[axis] == 1 for axis in axes)
    return axes if fits else None


@exporter(g.Reshape)
def _write_reshape(op: g.Reshape, e: Emitter) -> Written:
    old, new = op.x.type.dims, op.shape
    if (target := _constant_target(old, new, e)) is not None:
        return e.node("Reshape", op.x, e.vector(target))
    if axes := _unit_axes(new, old):
        return e.with_axes("Unsqueeze", op.x, axes, 13)
    if axes := _unit_axes(old, new):
        return e.with_axes("Squeeze", op.x, axes, 13)
    has_flatten = len(new) == 2 and (e.opset >= 9 or op.x.type.is_float)
    for axis in range(len(old) + 1) if has_flatten else ():
        if new == (product(old[:axis]), product(old[axis:])):
            return e.node("Flatten", op.x, axis=axis)
    if e.opset >= 14:
        is_nonzero = all(map(e.sizes.is_nonzero, new))
        return e.node("Reshape", op.x, e.vector(new), allowzero=None if is_nonzero else 1)
    if 0 in new:
        return e.b(g.Expand, np.empty([int(dim != 0) for dim in new], op.x.type.dtype), shape=new)
    may_copy = any(
        not e.sizes.is_nonzero(dim) and old[axis:][:1] != (dim,) for axis, dim in enumerate(new)
    )
    if may_copy and sum(not e.sizes.is_nonzero(dim) for dim in new) == 1:
        target = [dim if e.sizes.is_nonzero(dim) else -1 for dim in new]
        return e.node("Reshape", op.x, e.vector(target))
    if may_copy and (y := _between_unit_axes(op, e)) is not None:
        return y
    if may_copy and "Shape" not in e.header.kinds and e.header.kinds and e.has("Where"):
        return _without_zeros(op, e)
    return e.node("Reshape", op.x, e.vector(new))


def _between_unit_axes(op: g.Reshape, e: Emitter) -> str | None:
    """A constant target may serve once the axes of size 1 are out of the way."""
    old, new = op.x.type.dims, op.shape
    for before, after in ((old, _squeezed(new)), (_squeezed(old), new), map(_squeezed, (old, new))):
        if (target := _constant_target(before, after, e)) is not None:
            dropped, added = _unit_axes(old, before), _unit_axes(new, after)
            x = e.with_axes("Squeeze", op.x, dropped, 13) if dropped else op.x
            y = e.node("Reshape", x, e.vector(target))
            return e.with_axes("Unsqueeze", y, added, 13) if added else y
    return None


def _squeezed(dims: Dims) -> Dims:
    return tuple(dim for dim in dims if dim != 1)


def _without_zeros(op: g.Reshape, e: Emitter) -> str:
    """Before `allowzero`: reshape with -1 for the first 0 and 1 for the others, then shrink those.

    Only a source with no computed target needs it, since such a target would copy there too.
    """
    target: list[Dim] = []
    is_full: Dim = 1
    for dim in op.shape:
        has_any = 1 if e.sizes.is_nonzero(dim) else minimum(dim, 1)
        target.append(dim + (1 - has_any) * (1 - 2 * is_full))
        is_full *= has_any
    return e.node("Expand", e.node("Reshape", op.x, e.vector(target)), e.vector(op.shape))


def _constant_target(old: Dims, new: Dims, e: Emitter) -> list[Dim] | None:
    """The shape with 0 for each size that stays, and -1 for one that the others must decide."""
    target: list[Dim] = []
    for axis, dim in enumerate(new):
        if isinstance(dim, int) and dim:
            target.append(dim)
        elif old[axis:][:1] == (dim,):
            target.append(0)
        elif all(map(e.sizes.is_nonzero, (*new[:axis], *new[axis + 1 :]))) and -1 not in target:
            target.append(-1)
        else:
            return None
    return target
