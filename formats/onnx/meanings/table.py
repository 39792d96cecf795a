"""The table of meanings, and the steps that several of them take."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from numpy.typing import DTypeLike

from ....dialects import graph as g
from ....dialects.graph import Value
from ....dialects.symbolic import Dim
from ..arithmetic import Operand, Unsupported
from ..node import Importer, Node, converted
from ..ops import importer_for
from ..protos import add_attribute, pb

MEANINGS: dict[str, Importer] = {}
"""Each is written as an importer is, and is asked where the op's importer declines."""


class Unsized(Unsupported):
    """The data decides a size, but this much is known of the results."""

    def __init__(self, types: Sequence[g.Tensor]) -> None:
        super().__init__("needs a size that only the data decides")
        self.types = types


def meaning(*kinds: str) -> Callable[[Importer], Importer]:
    def enter(function: Importer) -> Importer:
        MEANINGS.update(dict.fromkeys(kinds, function))
        return function

    return enter


def microsoft(*kinds: str) -> Callable[[Importer], Importer]:
    return meaning(*(f"com.microsoft::{kind}" for kind in kinds))


def standard(n: Node, kind: str, x: Value, **attributes: object) -> Value:
    """Build what a standard op of one operand gives, at any opset."""
    message = pb.NodeProto(op_type=kind)
    for name, value in attributes.items():
        add_attribute(message, name, value)
    return n.b.value(_built(n, message, [x])[0])


def as_node(n: Node, kind: str, operands: Sequence[Operand | None]) -> Sequence[Operand]:
    """Build a node of another kind, which takes the attributes that are still unread."""
    message = pb.NodeProto(op_type=kind, output=n.message.output, attribute=n.attributes.values())
    results = _built(n, message, operands)
    n.attributes.clear()
    n.unread.clear()
    return results


def _built(n: Node, message: pb.NodeProto, operands: Sequence[Operand | None]) -> Sequence[Operand]:
    kind = message.op_type
    if (convert := importer_for(kind, 23) or MEANINGS.get(kind)) is None:
        raise Unsupported(f"applies {kind}, which is not known")
    return converted(convert, Node(message, kind, operands, n.graph))


def optional(n: Node, index: int) -> Value | None:
    return n.input(index) if n.has(index) else None


def cast(b: g.Builder, x: Value, dtype: DTypeLike) -> Value:
    return x if x.type.dtype == dtype else b(g.Cast, x, element=dtype)


def wide(b: g.Builder, x: Value) -> Value:
    """`x` in a float type that sums and squares do not overflow."""
    return cast(b, x, np.promote_types(x.type.dtype, np.float32) if x.type.is_float else np.float64)


def plus(b: g.Builder, x: Value, addend: Value | None) -> Value:
    return x if addend is None else b(g.Add, x, cast(b, addend, x.type.dtype))


def chained(b: g.Builder, kind: type[g.Op], values: Sequence[Value]) -> Value:
    """The values joined by an op of two operands, from the left."""
    return reduce(lambda total, value: b(kind, total, value), values)


def counting(b: g.Builder, count: Dim, axis: int = 0, rank: int = 1) -> Value:
    """The integers below `count`, shaped to broadcast along one axis."""
    return g.along(b, b(g.Range, count=count), axis, rank)


def number(b: g.Builder, size: Dim) -> Value:
    return b(g.Sizes, values=[size], shape=[])


def split(b: g.Builder, x: Value, axis: int, sizes: Sequence[Dim]) -> list[Value]:
    return [g.slice_axis(b, x, axis, sum(sizes[:k]), size) for k, size in enumerate(sizes)]


def padded(b: g.Builder, x: Value, axis: int, before: Dim, after: Dim, value: float = 0) -> Value:
    """A negative amount crops."""
    if before == after == 0:
        return x
    ends = [[n if a == axis else 0 for a in range(x.type.rank)] for n in (before, after)]
    return b(g.Pad, x, before=ends[0], after=ends[1], value=value)


def rows_at(b: g.Builder, x: Value, rows: Value, axis: int) -> Value:
    """The nearest of `x`'s rows along `axis` to each of `rows`, or one row that broadcasts."""
    dims = x.type.dims
    if dims[axis] == 1:
        return x
    sources = b(g.Min, b(g.Clamp, rows, min=0), number(b, dims[axis] - 1))
    shape = (*dims[:axis], rows.type.dims[axis], *dims[axis + 1 :])
    return b(g.GatherElements, x, b(g.Expand, sources, shape=shape), axis=axis)
