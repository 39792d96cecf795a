"""Builds TOSA ops on laid tensors, with the broadcasts, reshapes and transposes that they need."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects import tosa
from ...dialects.graph.constants import Payload, compact
from ...dialects.graph.types import Array, DType
from .layout import (
    Laid,
    Order,
    Shape,
    arranged,
    cheapest_order,
    constant,
    merged,
    reshaping,
    row_major,
    with_size,
)
from .storage import I8, I16, I32, held, holder, tensor_type

Operand = Laid | Array | float
_MOST_JOINED = 64
"""The longest list of tensors that TOSA's level 8K allows."""
_USUAL_RANK = 4


@cache
def _attribute(name: str, value: bool | int | tuple[int, ...]) -> Attribute:
    if isinstance(value, tuple):
        width = builtin.i32 if name == "perms" else builtin.i64
        return builtin.DenseArrayBase.from_list(width, value)
    return builtin.IntegerAttr(int(value), builtin.i1 if isinstance(value, bool) else builtin.i32)


def shape_of(value: SSAValue[Any]) -> Shape:
    return value.type.get_shape()


class Builder:
    """Makes the ops of one block, each of them once, and hands them to `insert`."""

    def __init__(self, insert: Callable[[Operation], object]) -> None:
        self.insert = insert
        self.location: builtin.LocationAttr | None = None
        self._made: dict[Hashable, SSAValue] = {}

    # Ops as they are.

    def op(
        self, kind: tosa.Kind, operands: Sequence[SSAValue], result: Attribute, **properties: Any
    ) -> SSAValue:
        key = kind, *operands, result, *properties.items()
        if key not in self._made:
            for name, value in properties.items():
                properties[name] = (
                    value if isinstance(value, Attribute) else _attribute(name, value)
                )
            op = kind.create(operands=operands, result_types=[result], properties=properties)
            if operands and self.location is not None:
                op.location = self.location
            self.insert(op)
            self._made[key] = op.results[0]
        return self._made[key]

    def const(self, numbers: Array | float, dtype: DType) -> SSAValue:
        """A constant of the graph's type. A single number becomes a vector."""
        array = held(numbers if isinstance(numbers, np.ndarray) else [numbers], dtype)
        known = tensor_type(dtype, array.shape)
        return self.op(tosa.Const, (), known, values=tosa.Elements(Payload(array), known))

    def sizes(self, sizes: Sequence[int]) -> SSAValue:
        known = builtin.TensorType(builtin.IndexType(), [len(sizes)])
        values = tosa.Elements(Payload(np.array(sizes, np.int64)), known)
        return self.op(
            tosa.ConstShape, (), tosa.ShapeType(builtin.IntAttr(len(sizes))), values=values
        )

    # From laid tensors to values, and back.

    def value(self, x: Laid, order: Order | None = None, shape: Shape | None = None) -> SSAValue:
        """`x` with its axes in this order, by default the graph's, and perhaps then reshaped."""
        order = row_major(x.rank) if order is None else order
        shape = arranged(x.shape, order) if shape is None else shape
        if not isinstance(data := self.ordered(x, order).data, SSAValue):
            return self.const(data.transpose(order).reshape(shape), x.dtype)
        if shape_of(data) == shape:
            return data
        return self.op(tosa.Reshape, (data, self.sizes(shape)), tensor_type(x.dtype, shape))

    def ordered(self, x: Laid, order: Order) -> Laid:
        if x.lies(order):
            return x._replace(order=order) if x.array is None else x
        shape, perm = arranged(x.shape, x.order), tuple(map(x.order.index, order))
        if x.rank > _USUAL_RANK:
            shape, perm = merged(shape, perm)
        source, result = self.value(x, x.order, shape), tensor_type(x.dtype, arranged(shape, perm))
        return x._replace(order=order, data=self.op(tosa.Transpose, [source], result, perms=perm))

    def laid(
        self, kind: tosa.Kind, operands: Sequence[SSAValue], like: Laid, **properties: Any
    ) -> Laid:
        """Build an op whose result has the shape, the type and the order of `like`."""
        result = tensor_type(like.dtype, arranged(like.shape, like.order))
        return like._replace(data=self.op(kind, operands, result, **properties))

    # Views.

    def reshape(self, x: Laid, shape: Shape) -> Laid:
        if x.array is not None:
            return constant(x.array.reshape(shape))
        if x.shape == shape:
            return x
        before, after = reshaping(x, shape)
        return self.ordered(x, before)._replace(shape=shape, order=after)

    def slice(self, x: Laid, starts: Sequence[int], sizes: Shape) -> Laid:
        if x.array is not None:
            index = (slice(start, start + n) for start, n in zip(starts, sizes, strict=True))
            return constant(x.array[(*index, ...)])
        if sizes == x.shape:
            return x
        window = (self.sizes(arranged(values, x.order)) for values in (starts, sizes))
        return self.laid(tosa.Slice, (self.value(x, x.order), *window), x._replace(shape=sizes))

    def part(self, x: Laid, axis: int, start: int, size: int) -> Laid:
        return self.slice(x, with_size((0,) * x.rank, axis, start), with_size(x.shape, axis, size))

    def pad(self, x: Laid, before: Sequence[int], after: Sequence[int], fill: float = 0) -> Laid:
        if not any((*before, *after)):
            return x
        amounts = self.sizes([ends[axis] for axis in x.order for ends in (before, after)])
        operands = self.value(x, x.order), amounts, self.const(fill, x.dtype)
        shape = tuple(map(sum, zip(x.shape, before, after, strict=True)))
        return self.laid(tosa.Pad, operands, x._replace(shape=shape))

    def tile(self, x: Laid, shape: Shape) -> Laid:
        """Repeat `x` along each axis until it has this shape."""
        x = self.reshape(x, (1,) * (len(shape) - x.rank) + x.shape)
        if x.shape == shape:
            return x
        repeats = [shape[axis] // x.shape[axis] for axis in x.order]
        operands = self.value(x, x.order), self.sizes(repeats)
        return self.laid(tosa.Tile, operands, x._replace(shape=shape))

    def concat(self, parts: Sequence[Laid], axis: int) -> Laid:
        if len(parts) == 1:
            return parts[0]
        if holder(dtype := parts[0].dtype) == I16:  # which TOSA 1.0 does not join
            wide = self.concat([self(tosa.Cast, x, dtype=I32) for x in parts], axis)
            return self(tosa.Cast, wide, dtype=dtype)
        if len(parts) > _MOST_JOINED:
            starts = range(0, len(parts), _MOST_JOINED)
            return self.concat(
                [self.concat(parts[k : k + _MOST_JOINED], axis) for k in starts], axis
            )
        order, first = cheapest_order(parts), parts[0]
        shape = with_size(first.shape, axis, sum(x.shape[axis] for x in parts))
        operands = [self.value(x, order) for x in parts]
        like = first._replace(shape=shape, order=order)
        return self.laid(tosa.Concat, operands, like, axis=order.index(axis))

    # Elementwise ops.

    def __call__(
        self,
        kind: tosa.Kind,
        *operands: Operand,
        dtype: DType | None = None,
        then: Sequence[SSAValue] = (),
        **properties: Any,
    ) -> Laid:
        """Broadcast as NumPy does. Numbers, and by default the result, have the last tensor's type.

        `then` are further operands, which are not broadcast.
        """
        own = next(x.dtype for x in reversed(operands) if isinstance(x, Laid))
        given = [x if isinstance(x, Laid) else constant(x, own) for x in operands]
        shape = np.broadcast_shapes(*(x.shape for x in given))
        given = [self.reshape(x, (1,) * (len(shape) - x.rank) + x.shape) for x in given]
        small = [x if x.array is None else constant(compact(x.array)) for x in given]
        given = small if np.broadcast_shapes(*(x.shape for x in small)) == shape else given
        order = cheapest_order(given)
        given, form = [self.ordered(x, order) for x in given], arranged(shape, order)
        whole = next((x.data for x in given if x.shape == shape), None)
        if isinstance(whole, SSAValue) and all(x.shape == shape or x.size == 1 for x in given):
            form = shape_of(whole)  # any shape will do, and this one needs no reshape
            forms = [form if x.shape == shape else (1,) * len(form) for x in given]
        else:
            forms = [arranged(x.shape, order) for x in given]
        values = [self.value(x, order, each) for x, each in zip(given, forms, strict=True)]
        dtype = own if dtype is None else dtype
        result = self.op(kind, (*values, *then), tensor_type(dtype, form), **properties)
        return Laid(shape, dtype, order, result)

    def mul(self, x: Operand, y: Operand, shift: int = 0) -> Laid:
        """The product, with `shift` bits rounded off. Ties go up."""
        return self(tosa.Mul, x, y, then=[self.const(shift, I8)])

    def shift_right(self, x: Laid, bits: Operand, *, rounds: bool = False) -> Laid:
        return self(tosa.ArithmeticRightShift, x, bits, round=rounds)

    def clamp(self, x: Laid, low: Any, high: Any) -> Laid:
        if holder(x.dtype) == I32:
            return self(tosa.Minimum, self(tosa.Maximum, x, low), high)
        element: Any = tensor_type(x.dtype, ()).element_type
        attribute: Any = builtin.FloatAttr if x.is_float else builtin.IntegerAttr
        with np.errstate(over="ignore"):
            low, high = (attribute(held(end, x.dtype).item(), element) for end in (low, high))
        return self(tosa.Clamp, x, min_val=low, max_val=high)
