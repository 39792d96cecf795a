"""The loops around a tuned kernel: they find its pixels among borders and rings, and call it."""

from __future__ import annotations

import math
from itertools import accumulate

import numpy as np
from xdsl.ir import SSAValue

from ....dialects import c
from ....dialects.loop import aligned
from ..anchors import tapped
from ..code import Scalar, pointer_to
from ..elements import arithmetic
from ..indices import Index, Range
from ..instructions import ScalarBody
from ..places import Place, Point
from . import portable
from .layers import KernelLayer
from .packing import packed
from .patches import Pixel, Windows

_MOST_UNROLLED = 9


class Calls:
    """The kernel runs along the `inner` axis, and on through the `rows` if they follow on."""

    def __init__(self, work: ScalarBody, layer: KernelLayer, scratch: SSAValue | None) -> None:
        self.b, self.work, self.layer = work.b, work, layer
        anchor, self.slidings = layer.anchor, layer.slidings
        self.x, self.shape = work.place_of(anchor.x), anchor.result.type.static_shape
        self.axes = [window.axis for window in layer.body.needed[anchor.result] if window]
        """The body's axis for each of the anchor's."""
        self.box = [work.box[axis] for axis in self.axes]
        moving = [axis for axis in self.slidings if self.shape[axis] > 1] or [max(self.slidings)]
        self.inner = moving[-1]
        self.rows = moving[-2] if len(moving) > 1 and self._follows_on(moving[-2]) else None
        self._scratch = scratch
        self._parts = dict(
            zip(layer.scratch, accumulate(layer.scratch.values(), initial=0), strict=False)
        )
        self.windows = Windows(self.b, layer, self.x)

    def _part(self, name: str, kind: c.Pointer) -> SSAValue:
        assert self._scratch is not None
        return self.b.at(self._scratch, self._parts[name], kind, name)

    def _step(self, axis: int) -> int:
        """How far the input moves from one result to the next."""
        return self.x.strides[axis] * self.slidings[axis].stride

    def _follows_on(self, rows: int) -> bool:
        layer, inner, width = self.layer, self.inner, self.shape[self.inner]
        if layer.by_taps or self.box[inner] != (0, width):
            return False
        if (layer.gathers or not layer.is_direct) and not width % 2:
            return False  # the pairs come out even anyway
        x_does = self._step(rows) == width * self._step(inner) and not self.x.wraps(inner)
        y_does = layer.y_strides[rows] == width * layer.y_strides[inner]
        y_does = y_does and not self.work.target.wraps(self.axes[inner])
        return (x_does or layer.gathers) and (y_does or not layer.is_direct)

    def _in_body(self, point: Point) -> list[Index]:
        return [point[self.axes.index(axis)] for axis in range(len(point))]

    def write_all(self) -> None:
        b, layer, inner, rows = self.b, self.layer, self.inner, self.rows
        self.x_step = aligned(layer.depth) if layer.gathers else self._step(inner)
        if layer.family != "portable":
            table, self.settings = packed(layer)
            self.table = b.table(table, "weights")
            y_step = layer.y_strides[inner] if layer.is_direct else layer.width * layer.itemsize
            if layer.kernel != "dense":
                self.settings |= {"X_STEP": self.x_step * layer.x_dtype.itemsize, "Y_STEP": y_step}
        outer = [axis for axis in self.slidings if axis not in (inner, rows)]
        run, span = self._by_taps if layer.by_taps else self._product, self.box[inner]
        if rows is not None:
            span = self.box[rows][0] * self.shape[inner], self.box[rows][1] * self.shape[inner]
        with b.loops([self.box[axis] for axis in outer], "row") as indices:
            self.fixed = dict(zip(outer, indices, strict=True))
            b.stride_through(span, lambda at: run(at, self._unbroken(at, span)))

    def _pixel(self, at: Index) -> Pixel:
        b, width = self.b, self.shape[self.inner]
        if self.rows is None:
            return self.fixed | {self.inner: at}
        return self.fixed | {self.rows: b.quotient(at, width), self.inner: b.remainder(at, width)}

    def _unbroken(self, at: Index, span: Range) -> Index:
        """How many pixels from here on lie evenly, in what the kernel reads and writes itself."""
        b, layer, pixel, count = self.b, self.layer, self._pixel(at), span[1] - at
        axis = self.inner if self.rows is None else self.rows
        ends: list[tuple[Place, int, Index, int]] = []
        if not layer.gathers:
            s = self.slidings[axis]
            if s.kernel > 1 and self.x.wraps(axis):
                return 1
            ends.append((self.x, axis, tapped(s, pixel[axis], 0), s.stride))
        if layer.is_direct:
            ends.append((self.work.target, self.axes[axis], pixel[axis], 1))
        for place, own, index, stride in ends:
            if place.wraps(own):
                room = b.quotient(
                    place.type.held[own] + (stride - 1) - place.position(own, index), stride
                )
                if self.rows is not None:
                    room = room * self.shape[self.inner] - pixel[self.inner]
                count = b.minimum(count, room)
        return count

    def _product(self, at: Index, count: Index) -> Index:
        b, layer, first = self.b, self.layer, self._pixel(at)
        if layer.gathers or not layer.is_direct:
            count = 1 if layer.on_shorts else b.minimum(count, layer.pixels)
        if layer.gathers:
            source = self._part("patch", pointer_to(layer.x_dtype))
            with b.loop((0, count), "pixel") as k:
                self.windows.gather(self._pixel(at + k), b.at(source, k * aligned(layer.depth)))
        else:
            corner = self.windows.tapped(first, [0] * len(first))
            source = self.x.pointer(self.windows.point(corner))
        wide = [self._part("wide", pointer_to(np.int16))] if layer.scratch["wide"] else []
        self._call(at, count, source, *wide)
        return count

    def _by_taps(self, at: Index, count: Index) -> Index:
        """A tap in the padding points at a row of zero points, so such a pixel goes alone."""
        b, x, layer, pixel = self.b, self.x, self.layer, self._pixel(at)
        count = b.minimum(count, self.windows.clear(self.inner)[1] - at)
        count = b.either(layer.is_direct and self.windows.is_inside(pixel), count, 1)
        taps = self._part("taps", c.Pointer(pointer_to(x.type.dtype)))
        for tap in b.each(self.windows.kernel, _MOST_UNROLLED):
            window = self.windows.tapped(pixel, tap)
            inside = b.all_of(b.within(window[axis], 0, x.shape[axis]) for axis in window)
            source = x.pointer(self.windows.point(window))
            if inside is not True:
                zeros = b.table(np.full(layer.channels, layer.padding, x.type.dtype), "padding")
                source = b.apply("?:", b.truth(inside), source, zeros)
            for first in range(0, layer.depth, math.prod(self.windows.kernel)):
                b.store(taps, first + self.windows.position(tap), source)
        self._call(at, count, taps)
        return count

    def _call(self, at: Index, count: Index, source: SSAValue, *more: SSAValue) -> None:
        b, layer, work = self.b, self.layer, self.work
        if layer.is_direct:
            to = work.target.pointer(self._in_body(self.windows.point(self._pixel(at))))
        else:
            dtype = layer.made.type.dtype if layer.itemsize == 1 or layer.on_floats else np.int32
            to = self._part("tile", pointer_to(dtype))
        pixels = 2 if layer.on_shorts else count
        if layer.family != "portable":
            name = "float_" * layer.on_floats + layer.kernel
            b.kernel(name, self.settings, source, self.table, to, pixels, *more)
        elif layer.by_taps:
            portable.depthwise(b, layer, source, to)
        else:  # a lone pixel is made twice
            pair = source, b.at(source, (pixels - 1) * self.x_step)
            portable.product(b, layer, pair[: layer.pixels], to)
        if not layer.is_direct:
            with b.loop((0, count), "pixel") as k:
                self._finish(self._pixel(at + k), b.at(to, k * layer.width))

    def _finish(self, pixel: Pixel, row: SSAValue) -> None:
        """Do the rest of the body, from a row of channels that the kernel has made."""
        b, layer, work = self.b, self.layer, self.work
        axis, channels = self.axes[layer.channel_axis], self.shape[layer.channel_axis]
        if (rest := layer.rest) is not None:
            places = {x: work.over_result(x) for x in rest.sources if x is not layer.made}
            ends = work.target, *places.values()
            if all(place.strides[axis] == 1 and not place.wraps(axis) for place in ends):
                point = self._in_body(self.windows.point(pixel))
                sources = [places[x].pointer(point) if x in places else row for x in rest.sources]
                return rest.call(b, sources, work.target.pointer(point), channels)
        with b.loop((0, channels), "channel") as channel:
            point = self.windows.point(pixel, channel)
            work.assume(layer.made, point, self._made(row, channel))
            return work.write(self._in_body(point))

    def _made(self, row: SSAValue, channel: Index) -> Scalar:
        """An element of the body's value, from the parts in which the kernel has summed it."""
        b, layer, dtype = self.b, self.layer, self.layer.made.type.dtype

        def plus(x: Scalar, factor: int, y: Scalar) -> Scalar:
            return arithmetic(b, "+", x, arithmetic(b, "*", y, b.literal(factor, dtype)))

        def whole(channel: Index) -> Scalar:
            found = b.cast(b.load(row, channel), dtype)
            if not layer.on_shorts:
                return found
            totals = b.table(layer.weights.sum(1).astype(np.int32), "totals")
            lows, total = b.load(row, channel + layer.width), b.load(totals, channel)
            return plus(plus(b.cast(lows, dtype), 128, b.cast(total, dtype)), 256, found)

        own = whole(channel)
        return plus(own, layer.offset, whole(layer.channels - 1)) if layer.offset else own


def can_call(work: ScalarBody, layer: KernelLayer) -> bool:
    """Whether a box has whole rows of channels, and may be written pixel by pixel."""
    body, x, target = layer.body, work.place_of(layer.anchor.x), work.target
    axes = [window.axis for window in body.needed[layer.anchor.result] if window]
    channels = axes.pop(layer.channel_axis)
    whole = all(
        work.box[a] == (0, body.sizes[a]) for a in (channels, *range(body.rank, len(body.sizes)))
    )
    in_order = [a for a in target.order if body.sizes[a] > 1] == [
        a for a in (*axes, channels) if body.sizes[a] > 1
    ]
    in_rings = x.wraps(layer.channel_axis) or target.wraps(channels)
    return whole and not in_rings and (in_order or not work.slides)
