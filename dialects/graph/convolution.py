"""Convolutions, over any number of image axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..fields import attribute, integer, integers, require
from ..symbolic import Dim, Dims
from .access import Access, Window
from .accumulate import Contraction
from .builder import Builder
from .filtering import convolve
from .movement import along
from .tape import AT_ONCE, Tape
from .types import Array, Tensor, Value, may_equal, tensor
from .windows import Margins, Sliding, Windowed, channels_first, channels_last, padded, windows


class Convolution(Windowed, Contraction):
    """The operands are the input, the weights and an optional bias vector."""

    arity = (2, 3)
    groups = attribute(integer, default=1)

    @property
    def kernel_shape(self) -> tuple[int, ...]:
        return integers(self.inputs[1].type.dims[2:])

    def typed(
        self, x: Tensor, w: Tensor, bias: Sequence[Tensor], channels: Dim, image: Dims
    ) -> Tensor:
        fits = all(v.rank == 1 and may_equal(v.dims[0], channels) for v in bias)
        require(fits, "the bias needs one element for each output channel")
        return tensor(self.result_element(x, w, *bias), (x.dims[0], channels, *image))

    def decompose(self, b: Builder, x: Value, w: Value, bias: Value | None = None) -> Value | None:
        return self.widened(b, x, w, None if bias is None else along(b, bias, 1, x.type.rank))

    def reduction(self) -> Dims:
        return self.x.type.dims[1:2] if self.groups == 1 else ()


class Conv(Convolution):
    """A convolution with weights `[output channels, input channels / groups, *kernel]`."""

    name = "graph.conv"

    def infer(self, x: Tensor, w: Tensor, *bias: Tensor) -> Tensor:
        image = self.image_dims(x)
        divides = self.groups > 0 and may_equal(w.dims[0] % self.groups, 0)
        require(divides, f"{self.groups} groups do not divide the output channels")
        expected = w.dims[1] * self.groups
        require(may_equal(x.dims[1], expected), f"has {x.dims[1]} input channels, not {expected}")
        return self.typed(x, w, bias, w.dims[0], image)

    @property
    def is_depthwise(self) -> bool:
        return self.groups > 1 and self.inputs[1].type.dims[1] == 1

    def reads(self) -> Sequence[Access]:
        outputs, inputs, *kernel = self.inputs[1].type.static_shape
        summed = Window(self.x.type.rank) if self.groups == 1 else None
        channels = summed or Window(1, stride=inputs, extent=inputs, per=outputs // self.groups)
        return [
            (Window(0), channels, *self.image_access()),
            (Window(1), summed, *[None] * len(kernel)),
        ]

    def work(self) -> int:
        return math.prod(self.inputs[1].type.static_shape[2 if self.groups == 1 else 1 :])

    def weight_order(self, rank: int) -> Sequence[int]:
        return (*range(2, rank), 1, 0)

    def slide(
        self,
        slidings: Sequence[Sliding],
        margins: Margins,
        x: Array,
        w: Array,
        *,
        tape: Tape = AT_ONCE,
    ) -> Array:
        array = self.arithmetic
        image = padded(x, margins, array.x_zero, array.dtype, tape)
        if array.x_zero:
            centred = tape.like(image) if image.dtype == x.dtype else image
            tape.call(np.subtract, image, array.x_zero, centred)
            image = centred
        filters = channels_last(array.centred(w, array.w_zero, tape))
        return channels_first(convolve(array, image, slidings, filters, tape))


class ConvTranspose(Convolution):
    """The gradient of a convolution, with weights `[input channels, outputs / groups, *kernel]`.

    `pads` crop the result, and `output_padding` lengthens its far ends.
    """

    name = "graph.conv_transpose"
    output_padding = attribute(integers, default=())

    @property
    def slidings(self) -> list[Sliding]:
        slidings = super().slidings
        extra = self.output_padding or (0,) * len(slidings)
        require(len(extra) == len(slidings), "needs one entry for each image axis")
        return [s._replace(after=s.after - more) for s, more in zip(slidings, extra, strict=True)]

    def positions(self, size: Dim, s: Sliding) -> Dim:
        return (size - 1) * s.stride + s.extent - s.before - s.after

    def infer(self, x: Tensor, w: Tensor, *bias: Tensor) -> Tensor:
        image = tuple(map(self.positions, x.dims[2:], self.checked_slidings(x)))
        require(may_equal(x.dims[1], w.dims[0]), f"has {x.dims[1]} input channels, not {w.dims[0]}")
        divides = self.groups > 0 and may_equal(w.dims[0] % self.groups, 0)
        require(divides, f"{self.groups} groups do not divide the input channels")
        return self.typed(x, w, bias, w.dims[1] * self.groups, image)

    def reads(self) -> Sequence[Access]:
        inputs, outputs, *kernel = self.inputs[1].type.static_shape
        image: list[Window] = []
        for axis, s in enumerate(self.slidings, 2):
            extent = max(s.extent - s.stride + 1, 1)
            image.append(Window(axis, 1, s.before - extent + 1, extent, per=s.stride))
        if self.groups == 1:
            channels, columns = Window(self.x.type.rank), Window(1)
        else:
            each = inputs // self.groups
            channels, columns = Window(1, stride=each, extent=each, per=outputs), None
        return [(Window(0), channels, *image), (channels, columns, *[None] * len(kernel))]

    def work(self) -> int:
        taps = math.prod(-(-s.kernel // s.stride) for s in self.slidings)
        return taps * (1 if self.groups == 1 else self.x.type.static_shape[1] // self.groups)

    def weight_order(self, rank: int) -> Sequence[int]:
        return (0, *range(2, rank), 1)

    def margins(self, s: Sliding, made: tuple[int, int], held: tuple[int, int]) -> tuple[int, int]:
        first = held[0] * s.stride - s.before
        return first - made[0], made[1] - (first + (held[1] - held[0] - 1) * s.stride + s.extent)

    def slide(self, slidings: Sequence[Sliding], margins: Margins, x: Array, w: Array) -> Array:
        batch, channels, *image = x.shape
        each = channels if self.groups == 1 else integer(self.x.type.dims[1]) // self.groups
        array, groups, kernel = self.arithmetic, channels // each, w.shape[2:]
        pixels = channels_last(array.centred(x, array.x_zero)).reshape(-1, groups, each)
        filters = channels_last(array.centred(w, array.w_zero)).reshape(groups, each, -1)
        stamps = array.multiply(pixels.transpose(1, 0, 2), filters)
        stamps = np.moveaxis(stamps.reshape(groups, batch, *image, *kernel, w.shape[1]), 0, -2)
        full = [max((n - 1) * s.stride + s.extent, 0) for n, s in zip(image, slidings, strict=True)]
        y = np.zeros((batch, *full, groups * w.shape[1]), stamps.dtype)
        if x.size:
            places = windows(y, slidings).reshape(stamps.shape)
            for tap in np.ndindex(kernel):
                index = (..., *tap, slice(None), slice(None))
                places[index] += stamps[index]
        lengths = zip(full, image, slidings, margins, strict=True)
        margins = tuple(
            (a, z + (n - 1) * s.stride + s.extent - size) for size, n, s, (a, z) in lengths
        )
        return channels_first(padded(channels_first(y), margins, 0, y.dtype))
