"""Ops that read an image between its elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import Literal

import numpy as np

from ....dialects import graph as g
from ....dialects.graph import Array
from ....dialects.graph.resize import taps_around
from .table import Call, Floats, Ints, along, compute, kernel, taking
from .windows import slidings, tap_places

Taps = tuple[Array, Array]
"""Along one axis: indices and their weights, with the taps of a point on the last axis."""
_HALF = np.float32(0.5)


def _corners(image: Array, axes: Sequence[Taps]) -> list[Array]:
    """The weighted elements around some points, in the last axes of an image."""
    terms: list[Array] = []
    for corner in product(*(range(indices.shape[-1]) for indices, _ in axes)):
        chosen = [
            (at[..., i], weights[..., i]) for (at, weights), i in zip(axes, corner, strict=True)
        ]
        weight = reduce(np.multiply, [weights.astype(image.dtype) for _, weights in chosen])
        terms.append(weight * image[..., *(at for at, _ in chosen)])
    return terms


def _sampled(image: Array, axes: Sequence[Taps]) -> Array:
    return reduce(np.add, _corners(image, axes))


def _zero_outside(taps: Taps, size: int) -> Taps:
    indices, weights = taps
    return indices.clip(0, size - 1), np.where((indices >= 0) & (indices < size), weights, 0)


def _clamped(centres: Array, size: int) -> Taps:
    indices, weights = taps_around(centres.clip(0, size - 1), "linear")
    return indices.clip(0, size - 1), weights


def _sizes_and_scales(
    shape: Ints, axes: Ints, scales: Array, sizes: Array | None, policy: str
) -> tuple[list[int], list[float]]:
    """Runtimes work these out in float32."""
    old, chosen = np.array(shape, np.float32), list(axes or range(len(shape)))
    new, factors = np.array(shape, np.int64), np.ones_like(old)
    if sizes is None or not sizes.size:
        factors[chosen] = scales
        new[chosen] = factors[chosen] * old[chosen]
        return new.tolist(), factors.tolist()
    new[chosen] = sizes
    ratios = np.where(old > 0, new.astype(np.float32) / old, 1)[chosen]
    if policy == "stretch":
        return new.tolist(), []
    factors[chosen] = ratios.min() if policy == "not_larger" else ratios.max()
    new[chosen] = np.floor(factors[chosen] * old[chosen] + _HALF)
    return new.tolist(), factors.tolist()


@kernel("Resize", "Upsample")
def _resize(
    x: Array,
    roi: Array | None = None,
    factors: Array | None = None,
    sizes: Array | None = None,
    *,
    antialias: int = 0,
    axes: Ints = (),
    coordinate_transformation_mode: Literal[
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
        "align_corners", "asymmetric", "tf_crop_and_resize",
    ] = "asymmetric",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    mode: Literal["nearest", "linear", "cubic"],
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] = "floor",
    scales: Floats = (),
    node: Call,
) -> Array:  # fmt: skip
    given = np.asarray(scales or (roi if node.opset < 11 else factors))
    new, ratios = _sizes_and_scales(x.shape, axes, given, sizes, keep_aspect_ratio_policy)
    if 0 in new:
        return np.empty(new, x.dtype)
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    attrs: dict[str, object] = {
        **{"sizes": new, "scales": ratios, "mode": mode, "nearest": nearest_mode},
        **{"cubic_a": cubic_coeff_a, "exclude_outside": exclude_outside, "antialias": antialias},
        **({} if crops else {"coordinates": coordinate_transformation_mode}),
    }
    # Picking the nearest element works on its place, and so on any type.
    work = np.arange(x.size).reshape(x.shape) if mode == "nearest" else x
    truncates = mode == "linear" and not antialias
    if mode != "nearest" and x.dtype.kind != "f" and (crops or not truncates):
        work = x.astype(np.float32)
    op = g.Resize.make(taking(work).args, attrs)
    outside = np.zeros((), bool)
    if crops:
        box = np.array([[0] * x.ndim, [1] * x.ndim], np.float32)
        box[:, list(axes or range(x.ndim))] = np.asarray(roi).reshape(2, -1)
        y, outside = _cropped(op, work, box)
    elif node.opset < 11 and mode == "nearest":  # a shrinking axis rounds up
        shrunk = {"sizes": np.minimum(new, x.shape).tolist(), "scales": [min(s, 1) for s in ratios]}
        y = compute(g.Resize, work, **attrs | shrunk | {"nearest": "ceil"})
        y = compute(g.Resize, y, **attrs | {"scales": [max(s, 1) for s in ratios]})
    else:
        (y,) = g.evaluate(op, [work])
    if mode == "nearest":
        y = x.ravel()[y]
    elif x.dtype.kind in "iu" and y.dtype.kind == "f":
        limits = np.iinfo(x.dtype)
        y = (y if truncates else np.rint(y)).clip(limits.min, limits.max)
    return np.where(outside, np.array(extrapolation_value).astype(x.dtype), y) if crops else y


def _cropped(op: g.Resize, x: Array, box: Array) -> tuple[Array, Array]:
    """The samples in a box, and which of them lie outside the image."""
    outside = np.zeros((), bool)
    for axis, (old, new) in enumerate(zip(x.shape, op.result.type.static_shape, strict=True)):
        start, end = box[:, axis]
        if (old, start, end) == (new, 0, 1):
            continue
        span = np.arange(new, dtype=np.float32) * (end - start) * (old - 1) / max(new - 1, 1)
        centres = start * (old - 1) + span if new > 1 else span + (start + end) / 2 * (old - 1)
        outside = outside | along((centres < 0) | (centres > old - 1), axis, x.ndim)
        taps = op.taps_at(centres.clip(0, old - 1), old, op.scale_of(axis, old))
        x = np.moveaxis(_sampled(np.moveaxis(x, axis, -1), [taps]), -1, axis)
    return x, outside


@kernel("RoiAlign")
def _roi_align(
    x: Array,
    rois: Array,
    batches: Array,
    *,
    coordinate_transformation_mode: Literal[
        "half_pixel", "output_half_pixel"
    ] = "output_half_pixel",
    mode: Literal["avg", "max"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Array:
    """`max` is of the weighted corners and not of their sums, in runtimes and ONNX's tests."""
    is_shifted = coordinate_transformation_mode == "half_pixel"

    def taps(start: Array, end: Array, bins: int, size: int) -> Taps:
        """Shaped as bins, samples in a bin, taps."""
        step = (end - start if is_shifted else np.maximum(end - start, 1)) / bins
        count = sampling_ratio or max(math.ceil(step), 0)
        within = (np.arange(count, dtype=x.dtype) + _HALF) * step / max(count, 1)
        centres = start + np.arange(bins, dtype=x.dtype)[:, None] * step + within
        at, weights = _clamped(centres, size)
        return at, weights * ((centres >= -1) & (centres <= size))[..., None]

    y = np.zeros((len(rois), x.shape[1], output_height, output_width), x.dtype)
    for at, (left, top, right, bottom) in enumerate(rois * spatial_scale - _HALF * is_shifted):
        indices, weights = taps(top, bottom, output_height, x.shape[2])
        rows = indices[:, :, None, None], weights[:, :, None, None]
        terms = _corners(x[batches[at]], [rows, taps(left, right, output_width, x.shape[3])])
        if terms[0].size:
            y[at] = np.max(terms, (0, 3, 5)) if mode == "max" else np.sum(terms, 0).mean((2, 4))
    return y


@kernel("MaxRoiPool")
def _max_roi_pool(x: Array, rois: Array, *, pooled_shape: Ints, spatial_scale: float) -> Array:
    def bins(start: int, end: int, count: int) -> list[slice]:
        edges = np.arange(count + 1, dtype=np.float32) * (
            np.float32(max(end - start + 1, 1)) / count
        )
        pairs = zip(np.floor(edges[:-1]) + start, np.ceil(edges[1:]) + start, strict=True)
        return [slice(max(int(low), 0), max(int(high), 0)) for low, high in pairs]

    scaled = rois[:, 1:] * spatial_scale
    boxes = np.trunc(scaled + np.copysign(_HALF, scaled)).astype(np.int64).tolist()
    y = np.zeros((len(rois), x.shape[1], *pooled_shape), x.dtype)
    for at, (left, top, right, bottom) in enumerate(boxes):
        rows, columns = bins(top, bottom, pooled_shape[0]), bins(left, right, pooled_shape[1])
        for i, j in np.ndindex(*pooled_shape):
            if (window := x[int(rois[at, 0]), :, rows[i], columns[j]]).size:
                y[at, :, i, j] = window.max((1, 2))
    return y


@kernel("DeformConv", also=["kernel_shape"])
def _deform_conv(
    x: Array,
    w: Array,
    offsets: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    *,
    dilations: Ints = (),
    group: int,
    offset_group: int,
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    """Samples what each tap reads, as channels for a pointwise convolution."""
    axes = slidings(x.shape[2:], w.shape[2:], strides, dilations, pads)
    rank, taps, image = len(axes), math.prod(w.shape[2:]), offsets.shape[2:]
    shifts = offsets.reshape(len(x), offset_group, *w.shape[2:], rank, *image)
    parts = x.reshape(len(x), offset_group, x.shape[1] // offset_group, *x.shape[2:])
    columns = np.empty((*parts.shape[:3], taps, *image), x.dtype)
    for at in np.ndindex(len(x), offset_group):
        found: list[Taps] = []
        for axis, (s, size) in enumerate(zip(axes, x.shape[2:], strict=True)):
            others = [a for a in range(2 * rank) if a % rank != axis]
            places = np.expand_dims(tap_places(s, size), others)
            centres = places.astype(x.dtype) + shifts[at].take(axis, rank)
            found.append(_zero_outside(taps_around(centres, "linear"), size))
        columns[at] = _sampled(parts[at], found).reshape(columns.shape[2:])
    if mask is not None:
        columns *= mask.reshape(len(x), offset_group, 1, taps, *image)
    columns = columns.reshape(len(x), x.shape[1] * taps, *image)
    more = [] if bias is None else [bias]
    return compute(g.Conv, columns, w.reshape(len(w), -1, *[1] * rank), *more, groups=group)
