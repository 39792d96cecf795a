"""How the axes of a stored tensor lie in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ..fields import FieldOp, attribute, integers, require
from .types import Tensor


def dense_strides(
    shape: Sequence[int], order: Sequence[int] | None = None, align: Sequence[int] = ()
) -> tuple[int, ...]:
    """The strides of a tensor whose axes lie in `order`, outermost first."""
    if align:
        shape = [-(-size // unit) * unit for size, unit in zip(shape, align, strict=True)]
    strides, size = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = size
        size = size * shape[axis]
    return tuple(strides)


def axis_order(strides: Sequence[int]) -> list[int]:
    """The axes of a tensor that has these strides, outermost first."""
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def is_row_major(shape: Sequence[int], strides: Sequence[int]) -> bool:
    axes = zip(shape, strides, dense_strides(shape), strict=True)
    return all(size <= 1 or found == wanted for size, found, wanted in axes)


class LaidOut(FieldOp):
    """An op that says how its result lies in memory. That changes none of its values."""

    order = attribute(integers, default=())
    """The result's axes, outermost first. Without it, the result is row-major."""
    align = attribute(integers, default=())
    """For each axis, what its size in memory is rounded up to a multiple of."""

    @property
    def stored_type(self) -> Tensor:
        return cast("Tensor", self.results[0].type)

    @property
    def strides(self) -> tuple[int, ...]:
        return dense_strides(self.stored_type.static_shape, self.order or None, self.align)

    def verify_(self) -> None:
        super().verify_()
        rank, order, align = self.stored_type.rank, list(self.order), self.align
        permutes = not order or sorted(order) == list(range(rank))
        require(permutes, "its order {} is not a permutation of {} axes", order, rank)
        fits = len(align) in (0, rank) and min(align, default=1) > 0
        require(fits, "its `align` needs one positive number for each axis")
