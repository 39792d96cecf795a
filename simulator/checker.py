"""The checked mode: every byte that an instruction reads must hold the element that it expects.

A shadow of the memory says, for each byte, which element of which buffer was written there last.
That catches reads of unwritten bytes, and of bytes that another buffer or row has overwritten.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.ir import Operation

from ..dialects import loop
from ..dialects.graph import Array
from ..dialects.graph.order import dense_strides
from ..dialects.module import located
from .memory import Memory, address, copy_bytes, end_address, layout
from .trace import Executions, Touch, continuing


class Shadow(Memory):
    """Memory with an int64 in place of each byte. Its views have a last axis over those bytes."""

    def __init__(self, memory: Memory) -> None:
        self.spaces = {
            on_chip: np.zeros(len(data), np.int64) for on_chip, data in memory.spaces.items()
        }
        self._bytes, self._arrays = {}, {}
        self._ids: dict[loop.Allocation, int] = {}

    def bytes_of(self, memory: loop.Allocation) -> Array:
        start, end = address(memory), end_address(memory)
        if start >= 0:
            return self.spaces[memory.on_chip][start:end]
        return self._bytes.setdefault(memory, np.zeros(end - start, np.int64))

    def over(self, data: Array, value: loop.Memory, copy: int) -> Array:
        offset, shape, strides = layout(value)
        size = value.type.dtype.itemsize
        start = copy * copy_bytes(loop.allocation(value)) + offset * size
        return as_strided(data[start:], (*shape, size), (*(s * size * 8 for s in strides), 8))

    def _tags(self, value: loop.Memory, ranges: Iterable[Array]) -> Array:
        """Name elements by their buffer, and their place in the whole tensor."""
        offset, _, strides = layout(value)
        if not loop.allocation(value).is_whole:
            strides = dense_strides(value.type.static_shape)
        identity = self._ids.setdefault(loop.allocation(value), len(self._ids) + 1) << 40
        places = (index * stride for index, stride in zip(np.ix_(*ranges), strides, strict=True))
        return np.asarray(sum(places, identity + offset))[..., None]

    def fill(self, value: loop.Memory) -> None:
        self.array(value)[...] = self._tags(value, map(np.arange, value.type.static_shape))

    def expect_whole(self, value: loop.Memory, reader: Operation) -> None:
        if (self.array(value) != self._tags(value, map(np.arange, value.type.static_shape))).any():
            raise located(reader, "reads bytes that do not hold its operand")

    def checks(self, executions: Executions) -> list[Callable[[], None]]:
        """For each execution, a step that checks its reads and records its writes."""
        op, target = executions.op, executions.target
        sources = [touch for touch in executions.sources if not touch.memory.is_constant]
        views = {id(touch): self.views(touch) for touch in (target, *sources)}
        continues = continuing(executions.box, executions.op.target.type.rank)

        def parts(touch: Touch, turn: int) -> Iterable[tuple[Array, Array]]:
            ranges = map(np.arange, touch.starts[turn], touch.stops[turn], touch.steps)
            tags, found = self._tags(touch.value, ranges), views[id(touch)][turn]
            cuts = [view.shape[touch.ring] for view in found[:-1]]
            return zip(found, np.split(tags, cuts, touch.ring), strict=True)

        def check(turn: int) -> None:
            for touch in sources + [target] * continues[turn]:
                if any((view != tags).any() for view, tags in parts(touch, turn)):
                    where = touch.starts[turn].tolist()
                    raise located(op, f"reads unwritten or overwritten bytes from {where} on")
            for view, tags in parts(target, turn):
                view[...] = tags

        return [lambda turn=turn: check(turn) for turn in range(len(executions.order))]
