"""The body of one instruction: primitives on whole-tensor types, run on a box of the result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

from xdsl.ir import Block

from . import graph as g
from .fields import integers, require
from .graph import Access, Array, Op, Value, Window
from .graph.access import compose, hull, identity
from .graph.stage import anchors_among


def _snapshot(block: Block) -> list[object]:
    """All that a body follows from. Attributes and a value's type never change."""
    found: list[object] = [block, block.args]
    op = block.first_op
    while op is not None:
        operands = op.inputs if isinstance(op, Op) else tuple(iter(op.operands))
        found += op, op.results, operands, op.properties.copy()
        op = op.next_op
    return found


class Body:
    """What follows from a block's ops, as they were when it was made.

    Its axes are the result's, then those that its anchor reduces.
    """

    def __init__(self, block: Block) -> None:
        self.block, self._made_from = block, _snapshot(block)
        self.ops = g.body_ops(block)
        self.operands = cast(tuple[Value, ...], block.args)
        require(len(g.yielded(block)) == 1, "its body must yield one value")
        (self.result,) = g.yielded(block)
        anchors = anchors_among(self.ops)
        require(len(anchors) <= 1, "its body has more than one anchor")
        self.anchor = anchors[0] if anchors else None
        self.engine = self.anchor.engine if self.anchor else "vector"
        self.rank = self.result.type.rank
        reduction = integers(self.anchor.reduction()) if self.anchor else ()
        self.sizes = (*self.result.type.static_shape, *reduction)

        self.needed: dict[Value, Access] = {self.result: identity(self.rank)}
        """The part of each value that its readers need, over the body's axes."""
        self.computed: dict[Op, Access] = {}
        """The part of its result that each op computes: more, on axes that it cannot tile."""
        self.reads: dict[Op, list[Access]] = {}
        self.grain = [1] * len(self.sizes)
        """For each axis, what tile sizes must be multiples of."""
        for op in reversed(self.ops):
            require(op.result in self.needed, f"its body holds an unused {op.name}")
            self._follow(op)

    def describes(self, block: Block) -> bool:
        """Whether this is the block that it was made from, with no edit since."""
        return _snapshot(block) == self._made_from

    def _follow(self, op: Op) -> None:
        reads = op.reads()
        followed = {window.axis for access in reads for window in access if window}
        axes = list(self.needed[op.result])
        for axis, window in enumerate(axes):
            if window and op.inputs and axis not in followed:
                self.grain[window.axis], axes[axis] = self.sizes[window.axis], None
        self.computed[op] = tuple(axes)
        if op is self.anchor:
            axes += map(Window, range(self.rank, len(self.sizes)))
        self.reads[op] = [compose(access, tuple(axes)) for access in reads]
        for value, access in zip(op.inputs, self.reads[op], strict=True):
            self.needed[value] = hull(self.needed.get(value, access), access)
            for window in access:
                if window and window.per > 1:
                    self.grain[window.axis] = math.lcm(self.grain[window.axis], window.per)

    @cached_property
    def accesses(self) -> list[Access]:
        """What the body reads of each operand."""
        return [self.needed.get(x, (None,) * x.type.rank) for x in self.operands]

    @cached_property
    def macs_per_point(self) -> int:
        return self.anchor.work() if self.anchor and self.engine == "mac" else 0

    @cached_property
    def vector_bytes(self) -> int:
        """The bytes that pass through the vector unit, or the MAC array's epilogue, in all."""
        total = 0
        for op in self.ops:
            if op.inputs and not (op is self.anchor and self.engine == "mac"):
                points = math.prod((*op.result.type.static_shape, *integers(op.reduction())))
                width = min(op.result.type.dtype.itemsize, op.x.type.dtype.itemsize)
                total += points * op.work() * width
        return total

    @cached_property
    def weight_axes(self) -> frozenset[int]:
        """The axes along which the MAC array's second operand varies."""
        if not self.anchor or self.engine != "mac" or len(self.anchor.inputs) < 2:
            return frozenset()
        return frozenset(window.axis for window in self.reads[self.anchor][1] if window)

    @cached_property
    def streamable(self) -> list[bool]:
        """Which operands the MAC array can stream: weights, and per-channel parameters."""
        if not self.anchor or self.engine != "mac":
            return [False] * len(self.operands)
        return [
            x is not self.anchor.x
            and all(
                not window or size == 1 or window.axis in self.weight_axes
                for window, size in zip(access, x.type.static_shape, strict=True)
            )
            for x, access in zip(self.operands, self.accesses, strict=True)
        ]

    def pixels(self, extents: Sequence[int | Array] | Array) -> Any:
        """How many results of a box of these extents share each weight."""
        return math.prod(extents[a] for a in range(self.rank) if a not in self.weight_axes)
