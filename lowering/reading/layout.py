"""How each stored tensor lies in memory, and so which strided pieces each view is."""

from __future__ import annotations

import math
from collections.abc import Container, Hashable, Iterable, Sequence
from functools import lru_cache

from xdsl.ir import SSAValue

from ...dialects import graph as g
from ...dialects.graph import Op, Tensor, Value
from ...dialects.graph.order import dense_strides
from ...dialects.loop import aligned
from ...passes.analysis.mosaic import Mosaic, Piece, viewed, whole

Order = tuple[int, ...]
"""A tensor's axes as they lie in memory, outermost first."""


def is_constant(value: Value | None) -> bool:
    return value is not None and isinstance(value.owner, g.Constant)


def view_of(value: SSAValue) -> Op | None:
    """The view that makes a value, which is then not stored."""
    op = value.owner
    return op if isinstance(op, Op) and op.is_view else None


def views_behind(value: SSAValue, known: Container[SSAValue] = ()) -> list[Op]:
    """The views that make a value from stored or `known` ones, each after its operands."""
    found: dict[Op, None] = {}
    pending = [(value, False)]
    while pending:
        value, is_ready = pending.pop()
        if (op := view_of(value)) and op not in found and value not in known:
            if is_ready:
                found[op] = None
            else:
                pending += [(value, True), *((x, False) for x in op.inputs)]
    return list(found)


class Operand:
    """A tensor that an instruction reads or writes, as pieces of stored tensors.

    A layout makes one for all values that read the same, so they compare by identity.
    """

    __slots__ = "is_strided", "pieces", "reader", "sources", "tensor", "type"

    def __init__(
        self, type: Tensor, pieces: Mosaic, tensor: Value | None, reader: Value | None = None
    ) -> None:
        self.type, self.pieces = type, pieces
        self.tensor = tensor
        """The stored tensor that it is, unless it is a view."""
        self.reader = reader
        """Set where one stage's use must not share a tile with another's."""
        self.sources: Sequence[Value] = [x.source for x in pieces if x.source is not None]
        self.is_strided = len(pieces) == len(self.sources) == 1
        """Whether an engine could read it where it lies."""

    def part(self, piece: Piece) -> Operand:
        return Operand(self.type, (piece,), self.tensor, self.reader)


class Layout:
    """Reads each tensor's order from the op that makes it. It remembers what it has read."""

    def __init__(self) -> None:
        self._pieces: dict[SSAValue, Mosaic] = {}
        self._operands: dict[Value, Operand] = {}
        self._views: dict[Hashable, Operand] = {}
        self._nbytes: dict[Value, int] = {}
        self._strides: dict[Value, tuple[int, ...]] = {}

    def strides(self, value: Value) -> tuple[int, ...]:
        """Those of a stored tensor."""
        if (strides := self._strides.get(value)) is None:
            op = value.owner
            strides = self._strides[value] = (
                op.strides if isinstance(op, g.LaidOut) else dense_strides(value.type.static_shape)
            )
        return strides

    def nbytes(self, value: Value) -> int:
        """The SRAM that a stored tensor takes."""
        if (size := self._nbytes.get(value)) is None:
            pairs = zip(value.type.static_shape, self.strides(value), strict=True)
            elements = 1 + sum((n - 1) * stride for n, stride in pairs)
            size = self._nbytes[value] = aligned(elements * value.type.dtype.itemsize)
        return size

    def pieces(self, value: Value, limit: float = math.inf) -> Mosaic:
        """Raises `TooManyPieces` as soon as a view that it has not met passes the limit."""
        if view_of(value) is None:
            return whole(value, self.strides(value))
        for op in views_behind(value, self._pieces):
            parts = [self.pieces(x) for x in op.inputs]
            self._pieces[op.result] = viewed(op, parts, limit if op.result is value else math.inf)
        return self._pieces[value]

    def operand(self, value: Value) -> Operand:
        if (operand := self._operands.get(value)) is None:
            operand = self._operands[value] = (
                self._view(value)
                if view_of(value)
                else Operand(value.type, self.pieces(value), value)
            )
        return operand

    def _view(self, value: Value) -> Operand:
        pieces = self.pieces(value)
        source = pieces[0].source if len(pieces) == 1 else None
        stored = source if source is not None and pieces == self.pieces(source) else None
        if stored is not None and stored.type == value.type:
            return self.operand(stored)
        fills = tuple([repr(x.fill) for x in pieces if x.source is None])  # -0.0 is not 0.0
        key = value.type, pieces, fills
        return self._views.setdefault(key, Operand(value.type, pieces, stored))

    def sources(self, values: Iterable[Value]) -> list[Value]:
        """The stored tensors behind some values, each once, but for constants."""
        operands = [self.operand(x) for x in values if not is_constant(x)]
        return list({s: None for x in operands for s in x.sources if not is_constant(s)})

    def order(self, value: Value) -> Order:
        """How a value's axes lie where it is read from."""
        shape = value.type.static_shape
        if view_of(value) is None:
            return _order(shape, self.strides(value) if all(shape) else ())
        first = next((piece for piece in self.pieces(value) if piece.source is not None), None)
        return _order(shape, tuple(span.stride for span in first.spans) if first else ())


@lru_cache(maxsize=1024)
def _order(shape: tuple[int, ...], strides: tuple[int, ...]) -> Order:
    """Axes that do not move through memory keep their places."""
    moving = [axis for axis, stride in enumerate(strides) if stride and shape[axis] > 1]
    by_stride = iter(sorted(moving, key=lambda axis: -abs(strides[axis])))
    return tuple(next(by_stride) if axis in moving else axis for axis in range(len(shape)))


class RowMajor(Layout):
    """The layout in which `outline-stages` counted each view's pieces."""

    def strides(self, value: Value) -> tuple[int, ...]:
        return dense_strides(value.type.static_shape)
