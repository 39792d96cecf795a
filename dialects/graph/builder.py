"""Builds graph ops, as they are or broken down into primitives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from ...errors import NpucError
from .constants import Constant, array_of, compact
from .elementwise import Cast
from .op import Op
from .types import Array, Encoded, Tensor, Value

_VALUES = OpResult, BlockArgument, SSAValue
"""The usual classes go first, as a check against an abstract one is slow."""


class Builder:
    """Inserts ops: `b(Add, x, 1.0)`, `b(Transpose, x, perm=(1, 0))`, `b(Cast, x, element=f16)`.

    An array operand becomes a constant, and a Python number a scalar of the last tensor operand's
    type. Ops go before `before`, or at the end of `block`; with neither they stay detached.
    """

    tabulates = True
    """Whether arithmetic on one byte is better as a table of its 32-bit results."""
    has_int64 = True
    """Without it, forms that need only be nearly exact keep to 32 bits."""

    def __init__(self, block: Block | None = None, before: Operation | None = None) -> None:
        self.block, self.before = block, before
        self.location = before.location if before else None

    def __call__(self, kind: type[Op], *operands: Any, element: Any = None, **attrs: Any) -> Value:
        return next(iter(self.many(kind, *operands, element=element, **attrs)))

    def many(
        self, kind: type[Op], *operands: Any, element: Any = None, **attrs: Any
    ) -> Sequence[Value]:
        """Build an op and give all its results."""
        return self.add(kind.make(self._values(operands), attrs, element=element))

    def like(self, op: Op, *operands: Any, element: Any = None, **changes: Any) -> Value:
        """Build `op` again, under its layer's name, on other operands or with other attributes."""
        return next(iter(self.many_like(op, *operands, element=element, **changes)))

    def many_like(
        self, op: Op, *operands: Any, element: Any = None, **changes: Any
    ) -> Sequence[Value]:
        values = self._values(operands)
        if element is None and not (op.is_view and values):
            pairs = zip(values, op.inputs, strict=False)
            kept = all(new.type.element_type == old.type.element_type for new, old in pairs)
            element = op.element if kept or op.sets_element else None
        if changes:
            new = op.make(values, op.attrs | changes, element=element)
        else:
            new = op.remade(values, element)
        outer, self.location = self.location, op.location
        try:
            return self.add(new)
        finally:
            self.location = outer

    def expand(self, op: Op, inputs: Sequence[Value]) -> Sequence[Value]:
        """Build what `op` means, on `inputs`."""
        return self.many_like(op, *inputs)

    def constant(self, array: Any, element: Any = None) -> Value:
        if element is not None:
            array = np.asarray(array, element.storage if isinstance(element, Encoded) else element)
        return next(iter(self.insert(Constant.of(array, element))))

    def add(self, op: Op) -> Sequence[Value]:
        """Take a new op. A subclass may give other values in its place."""
        return self.insert(op)

    def insert(self, op: Op) -> Sequence[Value]:
        if self.location is not None:
            op.location = self.location
        if self.before is not None and self.before.parent is not None:
            self.before.parent.insert_op_before(op, self.before)
        elif self.block is not None:
            self.block.add_op(op)
        return op.outputs

    def _values(self, operands: Sequence[Any]) -> Sequence[Value]:
        values: list[Value] = [operand for operand in operands if isinstance(operand, _VALUES)]
        if len(values) == len(operands):
            return values
        return [self._value(operand, values) for operand in operands]

    def _value(self, operand: Any, tensors: Sequence[Value]) -> Value:
        if isinstance(operand, _VALUES):
            return operand
        is_array = isinstance(operand, np.ndarray | np.generic)
        return self.constant(operand, None if is_array else tensors[-1].type.dtype)


class Decomposer(Builder):
    """A builder of ops on plain types that leaves only primitives, and folds those on constants."""

    runs = False
    """Whether it is running the model, so that even a random op is evaluated."""

    def add(self, op: Op) -> Sequence[Value]:
        results = self.expand(op, op.inputs, fresh=True)
        if results is not op.results:
            op.drop_all_references()
        return results

    def expand(self, op: Op, inputs: Sequence[Value], *, fresh: bool = False) -> Sequence[Value]:
        """With `fresh`, `op` is new and on these inputs, so it may itself be inserted."""
        if isinstance(op, Constant):
            return [self.constant(op.array)]
        if op.widens and inputs[0].type.dtype == np.float16:
            wide = [
                self(Cast, x, element=np.float32) if x.type.dtype == np.float16 else x
                for x in inputs
            ]
            results = zip(self.many(type(op), *wide, **op.attrs), op.output_types, strict=True)
            return [self(Cast, y, element=narrow.dtype) for y, narrow in results]
        if (parts := op.decompose(self, *inputs)) is not None:
            return as_values(parts)
        arrays = [array for value in inputs if (array := array_of(value)) is not None]
        if len(arrays) == len(inputs) and (self.runs or (op.is_pure and not op.decodes)):
            return list(map(self.constant, evaluate_primitive(op, arrays)))
        return self.insert(op if fresh else op.remade(inputs, op.element))


def as_values(values: Value | Sequence[Value]) -> Sequence[Value]:
    return [values] if isinstance(values, _VALUES) else values


def evaluate_primitive(op: Op, arrays: Sequence[Array]) -> list[Array]:
    types = op.output_types
    with np.errstate(all="ignore"):
        if op.is_elementwise and len(types) == 1 and any(0 in array.strides for array in arrays):
            # Work on each repeated element once, so that a splat stays a splat.
            small = op.tile((), ())(*map(compact, arrays))
            shape = np.broadcast_shapes(*(array.shape for array in arrays))
            return [np.broadcast_to(np.asarray(small, types[0].dtype), shape)]
        found = (op.tile((), ()) if op.is_elementwise else op.evaluate)(*arrays)
        if len(types) == 1:
            return [_checked(op, found, types[0])]
        if not isinstance(found, tuple | list) or len(found) != len(types):
            raise NpucError(f"the op {op.name} must compute a tuple of {len(types)} results")
        return [_checked(op, *pair) for pair in zip(found, types, strict=True)]


def _checked(op: Op, found: Array, result: Tensor) -> Array:
    array = np.asarray(found, result.dtype)
    if result.is_static and array.shape != result.static_shape:
        shapes = f"{list(array.shape)}, not {list(result.static_shape)}"
        raise NpucError(f"the op {op.name} computes the shape {shapes}")
    return array
