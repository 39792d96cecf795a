"""The bytes behind a program's buffers, and NumPy views of what an instruction touches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..dialects import graph as g
from ..dialects import loop, npu
from ..dialects.graph import Array
from ..dialects.graph.order import axis_order
from ..dialects.module import located

if TYPE_CHECKING:
    from .trace import Touch

Views = Sequence[Array]
"""One view, or two where a ring wraps around."""
CACHE_LINE = 64


def copy_bytes(memory: loop.Allocation) -> int:
    """The distance between a buffer's copies."""
    return loop.aligned(memory.type.nbytes)


def address(memory: loop.Allocation) -> int:
    return npu.UNPLACED if memory.place is None else memory.place


def end_address(memory: loop.Allocation) -> int:
    return address(memory) + memory.size


def layout(value: loop.Memory) -> tuple[int, Sequence[int], Sequence[int]]:
    """Where a value starts in its allocation, the shape that is held, and its strides."""
    return value.type.offset, value.type.held, value.type.strides


def in_whole_lines(size: int) -> int:
    return -(-size // CACHE_LINE) * CACHE_LINE


def scratch_bytes(types: Sequence[loop.BufferType]) -> int:
    """For the whole tensors of which these buffers hold parts, each on its own cache lines."""
    return sum(in_whole_lines(held.tensor.nbytes) for held in types)


class Memory:
    """One array for the SRAM and one for the DRAM. A buffer with no address gets its own."""

    def __init__(self, allocations: Sequence[loop.Allocation], sram: int) -> None:
        placed = [memory for memory in allocations if address(memory) >= 0]
        for memory in placed:
            if memory.on_chip and end_address(memory) > sram:
                raise located(memory, f"ends at byte {end_address(memory)} of an SRAM of {sram}")
        dram = max((end_address(memory) for memory in placed if not memory.on_chip), default=0)
        self.spaces = {True: aligned_bytes(sram if placed else 0), False: aligned_bytes(dram)}
        self._scratch = aligned_bytes(0)
        self._bytes: dict[loop.Allocation, Array] = {}
        self._arrays: dict[tuple[loop.Memory, int], Array] = {}

    def bytes_of(self, memory: loop.Allocation) -> Array:
        if memory not in self._bytes:
            start, end = address(memory), end_address(memory)
            if memory.is_constant and not isinstance(memory, loop.Row):
                self._bytes[memory] = _constant_bytes(memory)
            elif start >= 0:
                self._bytes[memory] = self.spaces[memory.on_chip][start:end]
            else:
                self._bytes[memory] = aligned_bytes(end - start)
        return self._bytes[memory]

    def array(self, value: loop.Memory, copy: int = 0) -> Array:
        """All that a buffer, array or view holds."""
        if (value, copy) not in self._arrays:
            memory = loop.allocation(value)
            self._arrays[value, copy] = self.over(self.bytes_of(memory), value, copy)
        return self._arrays[value, copy]

    def scratch(self, types: Sequence[loop.BufferType]) -> list[Array]:
        """Whole tensors, with their axes in these buffers' order. Every nest shares their bytes."""
        if (needed := scratch_bytes(types)) > len(self._scratch):
            self._scratch = aligned_bytes(2 * needed)  # pages cost nothing until they are touched
        arrays, start = list[Array](), 0
        for held in types:
            order = axis_order(held.strides)
            shape = [held.static_shape[axis] for axis in order]
            arrays.append(
                np.ndarray(shape, held.dtype, self._scratch, start).transpose(np.argsort(order))
            )
            start += in_whole_lines(held.tensor.nbytes)
        return arrays

    def over(self, data: Array, value: loop.Memory, copy: int) -> Array:
        offset, shape, strides = layout(value)
        dtype = value.type.dtype
        start = copy * copy_bytes(loop.allocation(value)) + offset * dtype.itemsize
        return np.ndarray(
            shape, dtype, data, start, [stride * dtype.itemsize for stride in strides]
        )

    def views(self, touch: Touch) -> list[Views]:
        """What each execution touches."""
        arrays = [self.array(touch.value, copy) for copy in range(int(touch.copy.max()) + 1)]
        steps, axis = touch.steps.tolist(), touch.ring
        ends = touch.local + (touch.stops - touch.starts)
        views: list[Views] = []
        for starts, stops, copy in zip(
            touch.local.tolist(), ends.tolist(), touch.copy.tolist(), strict=True
        ):
            array, index = arrays[copy], list(map(slice, starts, stops, steps))
            first = array[(*index, ...)]
            if axis < 0 or stops[axis] <= array.shape[axis]:
                views.append((first,))
                continue
            rest = starts[axis] + first.shape[axis] * steps[axis] - array.shape[axis]
            index[axis] = slice(rest, stops[axis] - array.shape[axis], steps[axis])
            views.append((first, array[(*index, ...)]))
        return views


def aligned_bytes(size: int) -> Array:
    """Zeroed bytes that start on a cache line."""
    data = np.zeros(size + CACHE_LINE, np.uint8)
    return data[-data.ctypes.data % CACHE_LINE :][:size]


def _constant_bytes(memory: loop.Allocation) -> Array:
    """A constant in its array's layout: its own bytes, if they lie that way already."""
    array, nbytes = cast(Array, g.array_of(memory.operands[0])), memory.type.nbytes
    strides = [stride * array.itemsize for stride in memory.type.strides]
    same = all(
        n == 1 or a == b for n, a, b in zip(array.shape, strides, array.strides, strict=True)
    )
    if same and array.flags.aligned:
        return as_strided(array, (nbytes // array.itemsize,), (array.itemsize,)).view(np.uint8)
    data = aligned_bytes(nbytes)
    np.ndarray(array.shape, array.dtype, data, 0, strides)[...] = array
    return data
