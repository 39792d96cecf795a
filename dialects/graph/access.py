"""Which box of an operand a box of a result reads. Halos, footprints and traffic follow from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..symbolic import Dims

Box = tuple[tuple[Any, Any], ...]
"""A start and a stop for each axis: numbers, expressions, or arrays of numbers."""


class Window(NamedTuple):
    """Index `i` of the op's `axis` reads `extent` elements from `stride * i + offset`.

    An op's axes are its result's, followed by those that it reduces. Positions are divided
    by `per`, for an operand that is shorter than the result; tiles are then multiples of it.
    """

    axis: int
    stride: int = 1
    offset: int = 0
    extent: int = 1
    per: int = 1

    def span(self, start: Any, stop: Any) -> tuple[Any, Any]:
        """The operand's range for a range of the op's axis. It may overhang the operand."""
        first = start * self.stride + self.offset
        end = stop * self.stride + (self.offset + self.extent - self.stride)
        return (first, end) if self.per == 1 else (first // self.per, (end - 1) // self.per + 1)

    @property
    def is_identity(self) -> bool:
        return self[1:] == (1, 0, 1, 1)


Access = tuple[Window | None, ...]
"""For each axis of an operand, its window, or None if the whole axis is read."""


def identity(rank: int) -> Access:
    return tuple(map(Window, range(rank)))


def broadcasting(operand: Dims, result: Dims) -> Access:
    """The access of an operand that is aligned to the right of the result."""
    return tuple(
        None if dim == 1 and result[axis] != 1 else Window(axis)
        for axis, dim in enumerate(operand, len(result) - len(operand))
    )


def compose(inner: Access, outer: Access) -> Access:
    """Restate `inner`, given over an op's axes, over the axes by which `outer` reads that op."""
    return tuple(_compose(w, outer[w.axis]) if w and w.axis < len(outer) else None for w in inner)


def _compose(inner: Window, outer: Window | None) -> Window | None:
    if outer is None or inner.is_identity:
        return outer
    if outer.is_identity:
        return inner._replace(axis=outer.axis)
    if inner.per != 1 or outer.per != 1:
        return None
    offset = outer.offset * inner.stride + inner.offset
    extent = (outer.extent - 1) * inner.stride + inner.extent
    return Window(outer.axis, outer.stride * inner.stride, offset, extent)


def hull(a: Access, b: Access) -> Access:
    """An access that covers both."""
    return a if a == b else tuple(map(_hull, a, b))


def _hull(a: Window | None, b: Window | None) -> Window | None:
    if a is None or b is None or (a.axis, a.stride, a.per) != (b.axis, b.stride, b.per):
        return None
    offset = min(a.offset, b.offset)
    return a._replace(offset=offset, extent=max(a.offset + a.extent, b.offset + b.extent) - offset)


def box_read(access: Access, shape: Sequence[int], box: Box) -> Box:
    """The box of an operand that `box` reads, not yet clipped to the operand."""
    return tuple(
        window.span(*box[window.axis]) if window else (0, size)
        for window, size in zip(access, shape, strict=True)
    )
