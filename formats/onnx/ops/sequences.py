"""Sequences of known items, or of a tensor's rows, as PyTorch writes for split, unbind and append.

The node that makes one stays opaque, and is dead once all its readers have taken the items.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import REQUIRED, flag, integer, require
from ....dialects.graph.types import may_equal
from ....dialects.symbolic import Dim, anonymous
from ..arithmetic import Known, Operand, as_value, is_nameable
from ..node import Imported, Node, importer, supported
from ..protos import add_attribute, pb, type_message

_LONGEST = 1024


def _sequence_of(item: g.Tensor) -> g.Foreign:
    message = pb.TypeProto(sequence_type={"elem_type": type_message(item)})
    return g.Foreign(message.SerializeToString())


def _sequence(n: Node, items: Sequence[Operand]) -> Sequence[g.Value]:
    types = [item.type for item in items]
    supported(len({(known.dtype, known.rank) for known in types}) == 1, "is empty or mixed")
    axes = zip(*(known.dims for known in types), strict=True)
    common = types[0].with_dims(dims[0] if len(set(dims)) == 1 else anonymous() for dims in axes)
    results = n.keep(_sequence_of(common))
    n.graph.sequences[results[0]] = items
    return results


def _items(n: Node) -> Sequence[Operand]:
    supported(n.has(0) and n.operands[0] in n.graph.sequences, "reads an unknown sequence")
    n.unread.discard(0)
    return n.graph.sequences[n.operands[0]]


def rows_as_sequence(n: Node, x: g.Value) -> g.Value:
    """The sequence of a tensor's rows."""
    message = pb.NodeProto(op_type="SplitToSequence", input=["x"], output=["rows"])
    add_attribute(message, "keepdims", 0)
    (rows,) = n.graph.opaque(message, [x], [_sequence_of(x.type.with_dims(x.type.dims[1:]))])
    n.graph.stacks[rows] = x, 0
    return rows


def _stack(n: Node) -> tuple[g.Value, int]:
    supported(n.of_any_type(0) in n.graph.stacks, "reads an unknown sequence")
    return n.graph.stacks[n.operands[0]]


@importer("SequenceEmpty")
def _empty(n: Node) -> Imported:
    results = n.keep()
    n.graph.sequences[results[0]] = ()
    return results


@importer("SequenceInsert")
def _append(n: Node) -> Imported:
    items = [*_items(n), n.operand(1)]
    supported(not n.has(2) and len(items) <= _LONGEST and not n.attributes, "does not append")
    return _sequence(n, items)


@importer("SequenceConstruct")
def _construct(n: Node) -> Imported:
    items = n.all_operands()
    supported(not n.attributes, "has more than is known")
    return _sequence(n, items)


@importer("SplitToSequence")
def _split(n: Node) -> Imported:
    # PyTorch's `unbind` gives a scalar 1 and relies on ONNX Runtime, which then drops the axis.
    x, is_listed = n.operand(0), n.has(1) and n.operand(1).type.rank > 0
    keeps_axis = n.get("keepdims", flag, True) or is_listed
    axis = n.axis("axis", 0, x.type.rank)
    dims, sizes = x.type.dims, n.sizes(1) if n.has(1) else (1,)
    if not keeps_axis:
        supported(sizes == (1,), "drops an axis that may be longer than 1")
        return _unbound(n, n.b.value(x), axis)
    if not is_listed:
        sizes = _chunks(dims[axis], sizes[0])
    supported(len(sizes) <= _LONGEST and not n.attributes, "has more than is known")
    require(may_equal(sum(sizes), dims[axis]), "its parts do not fill the axis")
    parts = zip(accumulate(sizes, initial=0), sizes, strict=False)
    items = [g.slice_axis(n.b, as_value(x), axis, *part) for part in parts]
    return _sequence(n, items)


def _unbound(n: Node, x: g.Value, axis: int) -> Sequence[g.Value]:
    count, row = x.type.dims[axis], x.type.dims[:axis] + x.type.dims[axis + 1 :]
    if isinstance(count, int) and 0 < count <= _LONGEST:
        parts = (g.slice_axis(n.b, x, axis, index, 1) for index in range(count))
        results = _sequence(n, [g.reshape(n.b, part, row) for part in parts])
    else:
        results = n.keep(_sequence_of(x.type.with_dims(row)))
    n.graph.stacks[results[0]] = x, axis
    return results


def _chunks(dim: Dim, size: Dim) -> list[int]:
    supported(isinstance(dim, int) and isinstance(size, int), "has a dynamic length")
    dim, size = integer(dim), integer(size)
    supported(size > 0 and dim <= size * _LONGEST, "is too long")
    return [min(size, dim - start) for start in range(0, dim, size)]


@importer("SequenceAt")
def _at(n: Node) -> Operand:
    is_fixed = type(at := n.operand(1)) is Known and not at.is_symbolic
    if not (is_fixed and n.operands[0] in n.graph.sequences):
        x, axis = _stack(n)
        return n.b(g.Gather, x, g.reshape(n.b, n.input(1), ()), axis=axis)
    items, position = _items(n), integer(n.scalar(1))
    require(-len(items) <= position < len(items), "its position is out of range")
    return items[position]


@importer("SequenceLength")
def _length(n: Node) -> Operand:
    if n.of_any_type(0) in n.graph.sequences:
        return Known(len(_items(n)), "int64")
    x, axis = _stack(n)
    supported(is_nameable(length := x.type.dims[axis]), "has a length that only the data decides")
    return Known(np.array(length, object), "int64")


@importer("ConcatFromSequence")
def _concat(n: Node) -> Operand:
    if n.of_any_type(0) not in n.graph.sequences:
        return _joined_rows(n, *_stack(n))
    items, stacks = _items(n), n.get("new_axis", flag, False)
    supported(items, "has nothing to join")
    axis = n.axis("axis", REQUIRED, items[0].type.rank + stacks)
    if stacks:
        items = [
            g.reshape(n.b, as_value(x), (*x.type.dims[:axis], 1, *x.type.dims[axis:]))
            for x in items
        ]
    return n.b(g.Concat, *items, axis=axis)


def _joined_rows(n: Node, x: g.Value, along: int) -> g.Value:
    stacks, others = n.get("new_axis", flag, False), [a for a in range(x.type.rank) if a != along]
    axis = n.axis("axis", REQUIRED, len(others) + stacks)
    x = g.transpose(n.b, x, (*others[:axis], along, *others[axis:]))
    dims = x.type.dims
    if stacks:
        return x
    supported(all(map(is_nameable, dims)), "has sizes that only the data decides")
    return g.reshape(n.b, x, (*dims[:axis], dims[axis] * dims[axis + 1], *dims[axis + 2 :]))
