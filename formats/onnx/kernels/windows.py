"""Convolutions and pools. Padding is made explicit here, and graph ops do the rest."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import require
from ....dialects.graph import Array
from ....dialects.graph.windows import Sliding
from .table import Call, Ints, along, compute, kernel

AutoPad = Literal["", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


def _travel(s: Sliding, size: int) -> int:
    return size + s.before + s.after - s.extent


def tap_places(s: Sliding, size: int) -> Array:
    """The index that each tap reads at each position. Those in the padding lie outside."""
    starts = np.arange(_travel(s, size) // s.stride + 1) * s.stride - s.before
    return np.arange(0, s.extent, s.dilation)[:, None] + starts


def slidings(
    image: Ints,
    taps: Ints,
    strides: Ints,
    dilations: Ints,
    pads: Ints,
    auto_pad: AutoPad = "",
    slack: int = 0,
) -> list[Sliding]:
    """Where strides skip elements, SAME's padding is negative, and shifts the windows.

    ONNX Runtime halves it towards zero, after sparing `slack` elements.
    """
    rank, ones = len(image), [1] * len(image)
    pads = pads if pads and auto_pad in ("", "NOTSET") else [0] * 2 * rank
    columns = taps, strides or ones, dilations or ones, pads[:rank], pads[rank:]
    found = [Sliding(*row) for row in zip(*columns, strict=True)]
    for axis, s in enumerate(found if auto_pad.startswith("SAME") else ()):
        total = s.extent - 1 - (image[axis] - 1) % s.stride
        before = math.trunc((total + slack * (total < 0) + (auto_pad == "SAME_LOWER")) / 2)
        found[axis] = s._replace(before=before, after=total - before)
    return found


def _slid(kind: type[g.Op], axes: list[Sliding], x: Array, *more: Array, **attrs: object) -> Array:
    inside = [slice(max(-s.before, 0), min(s.after, 0) or None) for s in axes]
    pads = [max(s.before, 0) for s in axes] + [max(s.after, 0) for s in axes]
    steps = {"strides": [s.stride for s in axes], "dilations": [s.dilation for s in axes]}
    return compute(kind, x[:, :, *inside], *more, pads=pads, **steps, **attrs)


@kernel("Conv", also=["kernel_shape"])
def convolve(
    x: Array,
    w: Array,
    *bias: Array,
    auto_pad: AutoPad,
    dilations: Ints = (),
    group: int,
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    axes = slidings(x.shape[2:], w.shape[2:], strides, dilations, pads, auto_pad, slack=1)
    return _slid(g.Conv, axes, x, w, *bias, groups=group)


@kernel("ConvTranspose", also=["kernel_shape"])
def _conv_transpose(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad,
    dilations: Ints = (),
    group: int,
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    """Computes all that the windows reach, and then cuts or extends it."""
    y = compute(g.ConvTranspose, x, w, strides=strides, dilations=dilations, groups=group)
    axes = slidings(
        x.shape[2:], w.shape[2:], strides, dilations, () if auto_pad == "VALID" else pads
    )
    before, after = [0, 0], [0, 0]
    for axis, s in enumerate(axes):
        reached = y.shape[2 + axis]
        whole = reached + (output_padding[axis] if output_padding else 0)
        cut, size = s.before, whole - s.before - s.after
        if output_shape or auto_pad.startswith("SAME"):
            stretched = min(x.shape[2 + axis] * s.stride, whole)
            size = output_shape[axis - len(axes)] if output_shape else stretched
            cut = (max(whole - size, 0) + (auto_pad != "SAME_UPPER")) // 2
        before.append(-cut)
        after.append(cut + size - reached)
    y = np.pad(y, [(max(low, 0), max(high, 0)) for low, high in zip(before, after, strict=True)])
    ends = zip(before, after, y.shape, strict=True)
    y = y[*(slice(max(-low, 0), size + min(high, 0)) for low, high, size in ends)]
    return y if bias is None else y + along(bias, 1, y.ndim)


def _pooled(
    kind: type[g.Pool], x: Array, axes: list[Sliding], ceil_mode: int, **attrs: object
) -> Array:
    """Runtimes divide towards zero, so a window that overhangs by less than a stride counts."""
    y = _slid(kind, axes, x, kernel=[s.kernel for s in axes], ceil_mode=True, **attrs)
    steps = (_travel(s, size) / s.stride for s, size in zip(axes, x.shape[2:], strict=True))
    counts = [None if ceil_mode else max(math.trunc(count) + 1, 0) for count in steps]
    return y[:, :, *map(slice, counts)]


@kernel("AveragePool")
def _average_pool(
    x: Array,
    *,
    auto_pad: AutoPad,
    ceil_mode: int = 0,
    count_include_pad: int,
    dilations: Ints = (),
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    axes = slidings(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    return _pooled(g.AveragePool, x, axes, ceil_mode, count_include_pad=bool(count_include_pad))


@kernel("LpPool")
def _lp_pool(
    x: Array,
    *,
    auto_pad: AutoPad,
    ceil_mode: int = 0,
    dilations: Ints = (),
    kernel_shape: Ints,
    p: int,
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    axes = slidings(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    return _pooled(g.SumPool, np.abs(x) ** p, axes, ceil_mode) ** (1 / p)


@kernel("MaxPool")
def _max_pool(
    x: Array,
    *,
    auto_pad: AutoPad,
    ceil_mode: int = 0,
    dilations: Ints = (),
    kernel_shape: Ints,
    pads: Ints = (),
    storage_order: Literal[0, 1] = 0,
    strides: Ints = (),
    node: Call,
) -> tuple[Array, ...]:
    """Pooling the elements' ranks finds the indices."""
    axes = slidings(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    y = _pooled(g.MaxPool, x, axes, ceil_mode)
    if not any(node.outputs[1:]):
        return (y,)
    order = x.size - 1 - x.ravel()[::-1].argsort(stable=True)  # of equals, the first wins
    ranks = _pooled(g.MaxPool, order.argsort().reshape(x.shape), axes, ceil_mode)
    if storage_order:
        flipped = np.arange(x.size).reshape(*x.shape[:2], *x.shape[:1:-1])
        order = flipped.transpose(0, 1, *range(x.ndim - 1, 1, -1)).ravel()[order]
    return y, np.where(ranks < 0, -1, order[np.maximum(ranks, 0)]).astype(np.int64)


@kernel("MaxUnpool")
def _max_unpool(
    x: Array,
    indices: Array,
    shape: Array | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    """The indices count in the result, as in ONNX Runtime and PyTorch."""
    axes = slidings(x.shape[2:], kernel_shape, strides, (), pads)
    pairs = zip(axes, x.shape[2:], strict=True)
    image = [(size - 1) * s.stride + s.kernel - s.before - s.after for s, size in pairs]
    y = np.zeros((*x.shape[:2], *image) if shape is None else shape.tolist(), x.dtype)
    y.ravel()[indices.ravel()] = x.ravel()
    return y


@kernel("Col2Im")
def _col2im(
    x: Array,
    image: Array,
    block: Array,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    sizes = image.tolist()
    axes = list(zip(slidings(sizes, block.tolist(), strides, dilations, pads), sizes, strict=True))
    places = [tap_places(s, size) + s.before for s, size in axes]
    counts = [each.shape[1] for each in places]
    require(x.shape[2] == math.prod(counts), f"it needs {math.prod(counts)} columns")
    columns = x.reshape(len(x), x.shape[1] // block.prod(), *block, *counts)
    y = np.zeros((*columns.shape[:2], *(size + s.before + s.after for s, size in axes)), x.dtype)
    for tap in np.ndindex(*block):
        written = np.ix_(*(each[at] for each, at in zip(places, tap, strict=True)))
        y[:, :, *written] += columns[:, :, *tap]
    return y[:, :, *(slice(s.before, s.before + size) for s, size in axes)]
