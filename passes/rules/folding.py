"""Compute at compile time what depends on no input, unless that would inflate the model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from ...dialects import graph as g
from ...errors import NpucError
from ..matching import all_of, maker, private
from ..rewriter import COPY_BYTES, stored_bytes
from ..rule import Outcome, Rewriter, is_elementwise, is_not_constant, rule

TABLE_BYTES = 2**20
"""The most that one computed constant, such as an attention mask, may add to a model."""
SPLAT_ELEMENTS = 2**22
"""The largest splat that is spelt out in order to reduce or multiply it."""

_LAYOUT = (g.Transpose, g.Reshape, g.Slice)
_SPLATS = (g.Constant, g.Expand)


def _is_static(op: g.Op) -> bool:
    """Whether no dynamic dimension decides anything about the op."""
    return all(t.is_static for t in op.output_types) and not op.names_sizes


def splat(b: Rewriter, element: g.Array | float, like: g.Tensor) -> g.Value:
    """Build a tensor of type `like` that holds one element throughout."""
    element = np.asarray(element, like.dtype).reshape(())
    if like.is_static:
        return b.constant(np.broadcast_to(element, like.static_shape), like.element)
    return b(g.Expand, b.constant(element, like.element), shape=like.dims)


def _filling(value: g.Value) -> g.Array | None:
    """The one element of a splat. One with a dynamic shape is an Expand of a constant."""
    owner = value.owner
    if type(owner) is g.Expand:
        owner = owner.x.owner
    if type(owner) is not g.Constant or not owner.is_splat:
        return None
    return g.compact(owner.array).reshape(())


@rule(
    "fold-splat",
    *_LAYOUT,
    g.Tile,
    g.Expand,
    g.Concat,
    g.ChannelShuffle,
    quantized=True,
    after=_SPLATS,
)
def fold_view_of_splat(op: g.Op, b: Rewriter) -> Outcome:
    """A view of a splat is a splat, and is never spelt out."""
    element, result = _filling(op.x), op.result.type
    if element is None or (type(op) is g.Expand and not result.is_static):
        return None
    for value in op.inputs:
        if (other := _filling(value)) is None or other.tobytes() != element.tobytes():
            return None
        if type(op) is g.Concat and value.type.element_type != result.element_type:
            return None
    return splat(b, element, result)


@rule("fold-splat", g.Op, quantized=True, only=is_elementwise, after=_SPLATS)
def fold_elementwise_of_splats(op: g.Op, b: Rewriter) -> Outcome:
    """An elementwise op on splats is evaluated for one element."""
    if _filling(op.x) is None or not op.is_pure:
        return None
    elements = all_of(map(_filling, op.inputs))
    types = [value.type for value in (*op.inputs, op.result)]
    if not elements or any(map(_varies_by_position, types)):
        return None
    scalars = [
        b.constant(element.reshape((1,) * value.type.rank), value.type.element)
        for element, value in zip(elements, op.inputs, strict=True)
    ]
    small = maker(b.like(op, *scalars))
    return splat(b, g.evaluate(small, all_of(map(b.stored, scalars)))[0], op.result.type)


def _varies_by_position(type: g.Tensor) -> bool:
    return type.is_encoded and (type.quantization is None or type.is_per_axis)


def _why_copied(op: g.Op, b: Rewriter, source: g.Value) -> str | None:
    """The reason to give if a view of the constant `source` would be a second copy of it."""
    nbytes = math.prod(op.result.type.static_shape) * source.type.dtype.itemsize
    if (reason := b.why_too_big(nbytes, source)) is None:
        return None
    # Slices that share the constant out among themselves replace it together.
    readers = [use.operation for use in islice(source.uses, 256)]
    parts = [reader for reader in readers if type(reader) is g.Slice and _is_static(reader)]
    if len(parts) == len(readers) < 256:
        total = sum(part.result.type.nbytes for part in parts)
        return None if total <= stored_bytes(source.owner) else reason
    return reason


@rule("fold-layout-of-constant", *_LAYOUT, quantized=True, after=(g.Constant, g.Conversion))
def fold_layout_of_constant(op: g.Transpose | g.Reshape | g.Slice, b: Rewriter) -> Outcome:
    """A transpose, reshape or slice of a constant is a view of the same data.

    It looks through a private quantisation or dequantisation, which stays.
    """
    source, conversions = op.x, list[g.Conversion]()
    while len(conversions) < 4 and (conversion := private(source, g.Conversion)):
        conversions.append(conversion)
        source = conversion.x
    if (data := b.stored(source)) is None or not _is_static(op):
        return None
    if reason := _why_copied(op, b, source):
        return reason
    moved = op.infer(source.type)
    value = b.align(b.constant(op.evaluate(data), moved.element), op.result.type.alignment)
    for conversion in reversed(conversions):
        moved = op.infer(conversion.result.type)
        value = b.like(conversion, value, *conversion.inputs[1:], element=moved.element)
    return value


@rule("fold-constants", g.Op, quantized=True, only=is_not_constant)
def fold_constants(op: g.Op, b: Rewriter) -> Outcome:
    """An op on constants is its results. Weights are not quantised, dequantised or repeated."""
    arrays: list[g.Array] = []
    for value in op.inputs:
        if (data := b.stored(value)) is None:
            return None
        arrays.append(data)
    if not op.is_pure or op.regions or (op.sets_element and op.is_quantized) or not _is_static(op):
        return None
    if type(op) is g.Identity and op.predicate is not None:
        return None
    if op.decodes and op.result.type.rank > 1:
        return None
    if reason := _why_too_costly(op, b, arrays):
        return reason
    try:
        results = g.evaluate(op, arrays)
    except NpucError as error:
        return str(error)
    return [b.constant(data, t.element) for data, t in zip(results, op.output_types, strict=True)]


def _why_too_costly(op: g.Op, b: Rewriter, arrays: Sequence[g.Array]) -> str | None:
    if type(op) in _LAYOUT:
        return _why_copied(op, b, op.x)
    if not op.is_elementwise and any(a.size - g.compact(a).size > SPLAT_ELEMENTS for a in arrays):
        return "a large splat would be spelt out"
    cap = COPY_BYTES if op.is_view or op.sets_element else TABLE_BYTES
    return b.why_too_big(sum(t.nbytes for t in op.output_types), *op.inputs, cap=cap)
