"""Where a tensor's elements lie: in the arena, perhaps in a ring, or in flash."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import graph as g
from ...dialects import loop
from ...dialects.graph import Access, Array
from ...dialects.graph.order import axis_order
from .code import Code, Scalar, pointer_to
from .indices import Index, Range

Point = Sequence[Index]


def followed(access: Access, point: Point) -> list[Index]:
    """The element of an operand that a result reads, where each window is one element."""
    return [point[window.axis] if window else 0 for window in access]


def constant_behind(value: loop.Memory) -> loop.Memory | None:
    """The constant that a buffer is, or is only ever a plain copy of. A CPU reads it in flash."""
    if loop.allocation(value).is_constant:
        return value
    buffer = value.owner
    if not (isinstance(buffer, loop.OnChip) and isinstance(buffer.parent_op(), loop.LoopOp)):
        return None
    writers = [use.operation for use in value.uses if use.index == 0]
    if len(writers) != 1 or not isinstance(copy := writers[0], loop.Transfer) or not copy.sources:
        return None
    (source,) = copy.sources
    is_plain = source.type.static_shape == value.type.static_shape
    return source if is_plain and loop.allocation(source).is_constant else None


def _stored(memory: loop.Allocation) -> Array:
    """A constant's elements, as they lie."""
    array, kind = np.asarray(g.array_of(memory.operands[0])), memory.type
    flat = np.zeros(kind.nbytes // array.itemsize, array.dtype)
    _strided(flat, kind)[...] = array
    return flat


def _strided(flat: Array, kind: loop.BufferType) -> Array:
    strides = [stride * flat.itemsize for stride in kind.strides]
    return np.ndarray(kind.held, flat.dtype, flat, kind.offset * flat.itemsize, strides)


def constant_array(value: loop.Memory) -> Array:
    """What a constant, or a view of one, holds."""
    return _strided(_stored(loop.allocation(value)), value.type)


class Frame:
    """What one function knows: the arena, and the indices of the loops around its call."""

    def __init__(self, b: Code, arena: SSAValue, outer: Callable[[Hashable], Index]) -> None:
        self.b, self.arena, self.outer = b, arena, outer

    def ends(self, op: loop.Indexed) -> list[Index]:
        symbols = {name: self.outer(index) for name, index in op.indices.items()}
        return [self.b.evaluated(end, symbols) for end in op.ends]

    def box(self, op: loop.Boxed) -> list[Range]:
        ends = self.ends(op)
        return list(zip(ends[::2], ends[1::2], strict=True))

    def start(self, memory: loop.Allocation, name: str) -> SSAValue:
        """A pointer to its first element."""
        if isinstance(memory, loop.Row):
            turn = self.outer(memory.parent_op())
            return self.b.at(
                self.start(memory.base, name), turn * math.prod(memory.type.static_shape)
            )
        if memory.is_constant:
            stored = _stored(memory)
            return self.b.table(
                stored.view(np.uint16) if stored.dtype == np.float16 else stored, name
            )
        return self.b.at(self.arena, memory.place or 0, pointer_to(memory.type.dtype), name)


class Place:
    """One operand of an instruction."""

    def __init__(self, frame: Frame, value: loop.Memory, name: str) -> None:
        value = self._value = constant_behind(value) or value
        self.b, self.type, self.memory = frame.b, value.type, loop.allocation(value)
        self.strides, self.shape = self.type.strides, self.type.static_shape
        self._origin: list[Index] = [0] * self.type.rank
        self._start = frame.start(self.memory, name)
        for axis, first in enumerate(() if self.memory.is_whole else frame.ends(self.memory)):
            self._origin[axis] = first if axis == self.type.ring else frame.b.maximum(first, 0)

    @cached_property
    def array(self) -> Array | None:
        """Its values, if it is a constant."""
        is_fixed = self.memory.is_constant and not isinstance(self.memory, loop.Row)
        return constant_array(self._value) if is_fixed else None

    def position(self, axis: int, index: Index) -> Index:
        """Where the buffer holds an index of one axis."""
        index -= self._origin[axis]
        return self.b.remainder(index, self.type.held[axis]) if axis == self.type.ring else index

    def wraps(self, axis: int) -> bool:
        return axis == self.type.ring

    def overlaps(self, other: Place) -> bool:
        mine, its = self.memory, other.memory
        if mine.place is None or its.place is None or mine.is_constant or its.is_constant:
            return False
        return -mine.size < mine.place - its.place < its.size

    def slides_over(self, other: Place) -> int:
        """How many bytes above another buffer this one starts, if they overlap. Else 0."""
        return ((self.memory.place or 0) - (other.memory.place or 0)) * self.overlaps(other)

    def _offset(self, point: Point) -> Index:
        moving = (axis for axis, size in enumerate(self.shape) if size > 1 or self._origin[axis])
        return sum((self.position(a, point[a]) * self.strides[a] for a in moving), self.type.offset)

    def pointer(self, point: Point) -> SSAValue:
        return self.b.at(self._start, self._offset(point))

    def load(self, point: Point) -> Scalar:
        """A half can only be a weight, and is read as a float."""
        found = self.b.load(self._start, self._offset(point))
        is_half = self.type.dtype == np.float16
        return self.b.apply("float16_of_bits", found, to=np.float32) if is_half else found

    def store(self, point: Point, value: Scalar) -> None:
        self.b.store(self._start, self._offset(point), value)

    @property
    def order(self) -> list[int]:
        """Its axes as they lie, outermost first."""
        return axis_order(self.strides)


class Followed:
    """An operand that is read element by element, over the axes of its instruction's result."""

    def __init__(self, place: Place, access: Access, rank: int) -> None:
        self.place, self.access = place, access
        self._own = {w.axis: own for own, w in enumerate(access) if w and place.shape[own] > 1}
        self.strides = [place.strides[self._own[a]] if a in self._own else 0 for a in range(rank)]

    def wraps(self, axis: int) -> bool:
        return axis in self._own and self.place.wraps(self._own[axis])

    def pointer(self, point: Point) -> SSAValue:
        return self.place.pointer(followed(self.access, point))
