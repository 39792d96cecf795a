"""Pools, and how a sliding window fits TOSA's rules."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects import graph as g
from ....dialects import tosa
from ....dialects.fields import require
from ....dialects.graph.windows import Sliding
from ..builder import Builder
from ..conversion import Conversion, converts
from ..layout import Laid, Shape, channels_last
from ..storage import F32, I32, tensor_type

MAX_KERNEL = 8192
"""The longest window and stride at TOSA's level 8K."""


def as_image(b: Builder, x: Laid) -> Laid:
    """Give a tensor with one image axis a height of 1."""
    return b.reshape(x, (*x.shape[:2], 1, x.shape[2])) if x.rank == 3 else x


def slidings_of(op: g.Windowed) -> list[Sliding]:
    """One for each axis of `as_image`."""
    slidings = op.slidings
    is_short = all(max(s.extent, s.stride, s.before, s.after) <= MAX_KERNEL for s in slidings)
    require(is_short, f"its window or its stride is longer than {MAX_KERNEL}")
    return [Sliding(1, 1, 1, 0, 0)] * (len(slidings) == 1) + slidings


def image_shape(op: g.Op) -> Shape:
    shape = op.result.type.static_shape
    return (*shape[:2], 1, shape[2]) if len(shape) == 3 else shape


def overhangs(image: Shape, made: Shape, slidings: Sequence[Sliding]) -> list[int]:
    """How far the last window reaches beyond the end of each axis."""
    sizes = zip(image[2:], made[2:], slidings, strict=True)
    return [(count - 1) * s.stride + s.extent - s.before - size for size, count, s in sizes]


def fitted(b: Builder, x: Laid, made: Shape, slidings: Sequence[Sliding]) -> tuple[Laid, Shape]:
    """TOSA's last window must end where the padded image does. Gives the image and its pads."""
    beyond = overhangs(x.shape, made, slidings)
    sizes = [size + min(more, 0) for size, more in zip(x.shape[2:], beyond, strict=True)]
    require(min(sizes) > 0, "its windows lie wholly in the padding")
    pads = (
        end for s, more in zip(slidings, beyond, strict=True) for end in (s.before, max(more, 0))
    )
    return b.slice(x, (0,) * x.rank, (*x.shape[:2], *sizes)), tuple(pads)


def is_plain_pool(op: g.Pool) -> bool:
    """Whether TOSA's pools have its windows: undilated, on two axes, and never in the padding."""
    if op.x.type.rank > 4 or any(s.dilation > 1 or s.extent > MAX_KERNEL for s in op.slidings):
        return False
    beyond = overhangs(op.x.type.static_shape, op.result.type.static_shape, op.slidings)
    if isinstance(op, g.AveragePool) and op.count_include_pad and any(op.pads):
        return False
    return all(max(s.before, more) < s.kernel for s, more in zip(op.slidings, beyond, strict=True))


@converts(g.MaxPool, g.AveragePool)
def pool(op: g.Pool, b: Conversion, x: Laid) -> Laid:
    """An average of bytes is that of the stored integers, as in TFLite."""
    made, slidings, order = image_shape(op), slidings_of(op), channels_last(4)
    x, pads = fitted(b, as_image(b, x), made, slidings)
    kernel, stride = tuple(s.kernel for s in slidings), tuple(s.stride for s in slidings)
    image, like = b.value(x, order), x._replace(shape=made, order=order)
    attrs = {"kernel": kernel, "stride": stride, "pad": pads}
    if isinstance(op, g.MaxPool):
        y = b.laid(tosa.MaxPool2D, [image], like, **attrs)
    else:
        wide, zero = tensor_type(F32 if x.is_float else I32, ()), b.const(0, x.dtype)
        y = b.laid(tosa.AvgPool2D, (image, zero, zero), like, acc_type=wide.element_type, **attrs)
    return b.reshape(y, op.result.type.static_shape)
