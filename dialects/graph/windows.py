"""What convolutions and pools share: a window that slides over a padded image."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.irdl import traits_def

from ..fields import attribute, integers, one_of, require
from ..symbolic import Dim, Dims
from .access import Access, Box, Window
from .op import Op
from .tape import AT_ONCE, Tape
from .traits import IsSpatial
from .types import Array, DType, Tensor

_Shape = tuple[int, ...]
_Index = tuple[slice, ...]
Margins = tuple[tuple[int, int], ...]
"""The padding before and after each image axis. A negative amount crops."""
_FEW_CHANNELS = 4


class Sliding(NamedTuple):
    """How a window moves along one image axis."""

    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1


class Windowed(Op):
    """An op on `[batch, channels, *image]`. `pads` lists every axis's start, then every end.

    With `same`, the pads are those for stride 1. They shrink to the least that gives as many
    windows, and an odd element then goes to the `upper` or the `lower` end.
    A subclass gives `kernel_shape` and `slide`.
    """

    traits = traits_def(IsSpatial())
    strides = attribute(integers, default=())
    dilations = attribute(integers, default=())
    pads = attribute(integers, default=())
    same = attribute(one_of("", "upper", "lower"), default="")

    @classmethod
    def convert(cls, values: dict[str, Any]) -> dict[str, Any]:
        neutral = {"strides": {1}, "dilations": {1}, "pads": {0}}
        kept = {
            k: v for k, v in values.items() if k not in neutral or set(integers(v)) != neutral[k]
        }
        return super().convert(kept)

    @property
    def kernel_shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    @property
    def slidings(self) -> list[Sliding]:
        kernel = self.kernel_shape
        rank, ones = len(kernel), (1,) * len(kernel)
        pads = self.pads or (0,) * 2 * rank
        lists = kernel, self.strides or ones, self.dilations or ones, pads[:rank], pads[rank:]
        require(all(len(values) == rank for values in lists), "needs one entry for each image axis")
        slidings = list(map(Sliding, *lists))
        return list(map(self._shrunk, slidings, self.x.type.dims[2:])) if self.same else slidings

    def _shrunk(self, s: Sliding, size: Dim) -> Sliding:
        fits = s.before + s.after == s.extent - 1 and s.stride > 0
        require(fits, "with `same`, the pads of an axis must sum to one less than the window")
        if not isinstance(size, int):
            return s
        total = max(s.extent - 1 - (size - 1) % s.stride, 0)
        before = total // 2 if self.same == "upper" else total - total // 2
        return s._replace(before=before, after=total - before)

    def checked_slidings(self, x: Tensor) -> list[Sliding]:
        slidings = self.slidings
        require(
            slidings and x.rank == len(slidings) + 2, "the kernel does not match the input's rank"
        )
        require(
            all(min(s[:3]) > 0 for s in slidings), "sizes, strides and dilations must be positive"
        )
        return slidings

    def image_dims(self, x: Tensor) -> Dims:
        slidings = self.checked_slidings(x)
        require(min(self.pads, default=0) >= 0, "pads must not be negative")
        return tuple(map(self.positions, x.dims[2:], slidings))

    def positions(self, size: Dim, s: Sliding) -> Dim:
        """How many windows lie along an axis."""
        return (size + s.before + s.after - s.extent) // s.stride + 1

    def image_access(self) -> Access:
        return tuple(
            Window(a, s.stride, -s.before, s.extent) for a, s in enumerate(self.slidings, 2)
        )

    def slide(
        self, slidings: Sequence[Sliding], margins: Margins, *operands: Any, **_: Any
    ) -> Array:
        """Compute every window of the first operand once it has these margins."""
        raise NotImplementedError

    def evaluate(self, *operands: Array) -> Array:
        image = operands[0].shape[2:]
        box = tuple((0, size) for size in map(self.positions, image, self.slidings))
        whole = ((0, 0), (0, 0), *((0, size) for size in image))
        return self.tile(((0, 0), (0, 0), *box), [whole])(*operands)

    def tile(self, box: Box, operand_boxes: Sequence[Box]) -> Callable[..., Array]:
        slidings = self.slidings
        margins = tuple(map(self.margins, slidings, box[2:], operand_boxes[0][2:]))
        return partial(self.slide, slidings, margins)

    def margins(self, s: Sliding, made: tuple[int, int], held: tuple[int, int]) -> tuple[int, int]:
        first = made[0] * s.stride - s.before
        return held[0] - first, first + (made[1] - made[0] - 1) * s.stride + s.extent - held[1]


def channels_last(x: Array) -> Array:
    return x.transpose(0, *range(2, x.ndim), 1)


def channels_first(x: Array) -> Array:
    return x.transpose(0, -1, *range(1, x.ndim - 1))


@lru_cache(maxsize=4096)
def _padding(shape: _Shape, margins: Margins) -> tuple[_Shape, _Index, _Index, list[_Index]]:
    """The padded shape, the part of the image that is kept, where it goes, and the borders."""
    grown, source, target, borders = [shape[0]], [slice(None)], [slice(None)], list[_Index]()
    for size, (before, after) in zip(shape[1:], margins, strict=False):
        start, kept = max(before, 0), max(size + min(before, 0) + min(after, 0), 0)
        outer = (slice(None),) * len(grown)
        borders += [(*outer, slice(start))] * (before > 0)
        borders += [(*outer, slice(start + kept, None))] * (after > 0)
        grown.append(size + before + after)
        source.append(slice(start - before, start - before + kept))
        target.append(slice(start, start + kept))
    return (*grown, shape[-1]), tuple(source), tuple(target), borders


def padded(x: Array, margins: Margins, fill: float, dtype: DType, tape: Tape = AT_ONCE) -> Array:
    """`x` with its margins, contiguous and channels-last. With no margins it may be `x` itself."""
    x = channels_last(tape.converted(x, dtype) if x.dtype == np.float16 else x)
    shape, source, target, borders = _padding(x.shape, margins)
    if (x := x[source]).flags.c_contiguous and x.dtype == dtype and not borders:
        return x
    image = tape.empty(shape, np.dtype(dtype))
    is_planar = shape[-1] <= _FEW_CHANNELS and x.strides[-1] != x.itemsize  # NumPy pays by the run
    for channels in range(shape[-1]) if is_planar else [slice(None)]:
        tape.call(np.copyto, image[target][..., channels], x[..., channels], "unsafe")
    for border in borders:
        tape.call(image[border].fill, fill)
    return image


@lru_cache(maxsize=4096)
def _windowing(
    shape: _Shape, itemsize: int, slidings: tuple[Sliding, ...]
) -> tuple[_Shape, _Shape]:
    steps = [math.prod(shape[axis + 1 :]) * itemsize for axis in range(len(shape))]
    axes = list(zip(shape[1:], steps[1:], slidings, strict=False))
    positions = [max((size - s.extent) // s.stride + 1, 0) for size, _, s in axes]
    moves = [step * s.stride for _, step, s in axes] + [step * s.dilation for _, step, s in axes]
    kernel = [s.kernel for s in slidings]
    return (shape[0], *positions, *kernel, shape[-1]), (steps[0], *moves, itemsize)


def windows(image: Array, slidings: Sequence[Sliding]) -> Array:
    """View a contiguous `[batch, *image, channels]` as `[batch, *positions, *kernel, channels]`."""
    shape, strides = _windowing(image.shape, image.itemsize, tuple(slidings))
    if not image.size:
        return np.zeros(shape, image.dtype)
    return np.ndarray(shape, image.dtype, image, 0, strides)
