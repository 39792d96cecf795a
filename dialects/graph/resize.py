"""Resizing by interpolation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..fields import attribute, dims, flag, integer, integers, list_of, one_of, real, require
from ..symbolic import Dim
from .builder import Builder
from .elementwise import Add, Cast, Div, Mul
from .indexing import Gather
from .movement import Expand, inverse, reshape
from .op import Op
from .types import Array, DType, Tensor, Value

_HALF = np.float32(0.5)
_UNIT = 2**10
"""Channels-last bytes are interpolated in fixed point, with this for 1."""
_ROUNDINGS = {
    "round_prefer_floor": lambda x: np.ceil(x - _HALF),
    "round_prefer_ceil": lambda x: np.floor(x + _HALF),
    "floor": np.floor,
    "ceil": np.ceil,
}
_COORDINATES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
)


def taps_around(
    centres: Array, mode: str, a: float = -0.75, stretch: float = 1
) -> tuple[Array, Array]:
    """On a new last axis: the indices around each point, and their linear or cubic weights."""
    reach = math.ceil((1 if mode == "linear" else 2) / stretch)
    indices = np.floor(centres).astype(np.int64)[..., None] + np.arange(1 - reach, reach + 1)
    distance = np.abs(indices - centres[..., None]) * stretch
    if mode == "linear":
        return indices, np.maximum(1 - distance, 0)
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return indices, np.select([distance <= 1, distance < 2], [near, far])


class Resize(Op):
    """Its operand, sampled at `sizes` points along each axis, as ONNX's Resize defines it.

    `scales` space the points, and default to the ratios of the sizes. Integers are interpolated
    only linearly, in ONNX Runtime's arithmetic, which truncates.
    """

    name = "graph.resize"
    widens = True
    sizes = attribute(dims)
    scales = attribute(list_of(real), default=())
    mode = attribute(one_of("nearest", "linear", "cubic"), default="nearest")
    coordinates = attribute(one_of(*_COORDINATES), default="half_pixel")
    nearest = attribute(one_of(*_ROUNDINGS), default="round_prefer_floor")
    cubic_a = attribute(real, default=-0.75)
    exclude_outside = attribute(flag, default=False)
    antialias = attribute(flag, default=False)

    def infer(self, x: Tensor) -> Tensor:
        lengths = len(self.sizes), len(self.scales or self.sizes)
        require(lengths == (x.rank, x.rank), "needs one entry for each axis")
        for old, new, scale in zip(x.dims, self.sizes, self.scales, strict=False):
            require(0 < scale < math.inf, "scales must be positive")
            # Antialiasing reads `1 / scale` elements for each point.
            least = (
                0.25 / old if self.antialias and new and old and isinstance(old, int) else 2**-64
            )
            require(least <= scale <= 2**64, "the scale {} does not suit its axis", scale)
        if self._truncates(x):
            is_plain = self.mode == "linear" and not self.antialias and x.dtype.kind != "b"
            require(is_plain, "interpolates integers only linearly, without antialiasing")
        for old, new in zip(x.dims, self.sizes, strict=True):
            require(old != 0 or new == 0, "cannot sample an empty axis")
        return x.with_dims(self.sizes)

    def permuted(self, perm: Sequence[int]) -> dict[str, object] | None:
        """Only towards channels first: runtimes resize no other layout as well."""
        moved = [perm[a] for a, dim in enumerate(self.x.type.dims) if self._changes(a, dim)]
        if moved != sorted(moved) or min(moved, default=2) < 2 or self._truncates(self.x.type):
            return None
        lists = {key: value for key, value in self.attrs.items() if key in ("sizes", "scales")}
        return {key: [value[axis] for axis in inverse(perm)] for key, value in lists.items()}

    def _truncates(self, x: Tensor) -> bool:
        return self.mode != "nearest" and not (x.is_float or x.is_encoded)

    def _changes(self, axis: int, old: Dim) -> bool:
        return old != self.sizes[axis] or bool(self.scales and self.scales[axis] != 1)

    def taps(self, axis: int) -> tuple[Array, Array]:
        """For each position along `axis`, the indices that it reads and their weights."""
        return self._taps(axis, self.x.type.static_shape[axis])

    def scale_of(self, axis: int, old: int) -> np.float32:
        return np.float32(
            self.scales[axis] if self.scales else integer(self.sizes[axis]) / max(old, 1)
        )

    def _taps(self, axis: int, old: int) -> tuple[Array, Array]:
        new, scale = integer(self.sizes[axis]), self.scale_of(axis, old)
        if scale == 1 or not new:
            return np.arange(new)[:, None], np.ones((new, 1))
        return self.taps_at(self._centres(old, new, scale), old, scale)

    def taps_at(self, centres: Array, old: int, scale: np.float32) -> tuple[Array, Array]:
        """The indices and weights for some points on an axis of `old` elements."""
        if self.mode == "nearest":
            indices = _ROUNDINGS[self.nearest](centres[:, None]).astype(np.int64)
            return indices.clip(0, old - 1), np.ones(indices.shape)
        stretch = min(float(scale), 1) if self.antialias else 1
        indices, weights = taps_around(centres, self.mode, self.cubic_a, stretch)
        if self.exclude_outside:
            weights *= (indices >= 0) & (indices < old)
        return indices.clip(0, old - 1), weights / weights.sum(1, keepdims=True)

    def _centres(self, old: int, new: int, scale: np.float32) -> Array:
        """Where each new point lies among the old. Runtimes use float32, which decides ties."""
        points = np.arange(new, dtype=np.float32)
        match self.coordinates:
            case "asymmetric":
                return points / scale
            case "align_corners":
                return points * (old - 1) / max(new - 1, 1)
            case "tf_half_pixel_for_nn":
                return (points + _HALF) / scale
            case "pytorch_half_pixel" if new == 1:
                return points
            case "half_pixel_symmetric":
                return old / 2 * (1 - new / (scale * old)) + (points + _HALF) / scale - _HALF
            case _:
                return (points + _HALF) / scale - _HALF

    def decompose(self, b: Builder, x: Value) -> Value:
        if 0 in self.sizes:
            return b.constant(np.empty(integers(self.sizes), x.type.dtype))
        if self._truncates(x.type):
            return self._truncated(b, x)
        repeats = [1] * x.type.rank
        for axis, old in enumerate(x.type.dims):
            if not self._changes(axis, old):
                continue
            indices, weights = self._taps(axis, old := integer(old))
            count = len(indices) // old
            if np.array_equal(indices, np.arange(old).repeat(count)[:, None]):
                repeats[axis] = count
            elif self.mode == "nearest":
                x = b(Gather, x, indices[:, 0], axis=axis)
            else:
                shape = (len(indices), *[1] * (x.type.rank - axis - 1))
                terms = [
                    b(Mul, b(Gather, x, column, axis=axis), weight.reshape(shape))
                    for column, weight in zip(
                        indices.T.copy(), weights.T.astype(x.type.dtype), strict=True
                    )
                ]
                x = reduce(lambda total, term: b(Add, total, term), terms)
        return repeated(b, x, repeats)

    def _truncated(self, b: Builder, x: Value) -> Value:
        """Sum the weighted corners of each cell. Truncation shows the order of every step."""
        shape, dtype = x.type.static_shape, x.type.dtype
        changed = [axis for axis, old in enumerate(shape) if self._changes(axis, old)]
        if not changed:
            return x
        is_channels_last = len(shape) == 4 and 1 in changed and changed[0] > 0 and changed[-1] < 3
        image = (1, 2) if is_channels_last else range(2 * (len(shape) > 3), len(shape))
        unit = _UNIT if is_channels_last and dtype.itemsize == 1 else 1
        wide = np.dtype(np.float32 if unit == 1 else np.int32)
        corners, axes = [(x, np.ones((), wide))], sorted({*image, *changed}, reverse=True)
        for axis in axes:
            corners = [
                (b(Gather, corner, indices, axis=axis), weight * share)
                for indices, share in self._ends(axis, shape[axis], unit, wide)
                for corner, weight in corners
            ]
        terms = [b(Mul, b(Cast, corner, element=wide), weight) for corner, weight in corners]
        total = reduce(lambda total, term: b(Add, total, term), terms)
        return b(Cast, total if unit == 1 else b(Div, total, unit ** len(axes)), element=dtype)

    def _ends(self, axis: int, old: int, unit: int, wide: DType) -> list[tuple[Array, Array]]:
        """The index and the share of `unit` of the element before each point, and the one after."""
        new, scale = integer(self.sizes[axis]), self.scale_of(axis, old)
        points = np.arange(new) if scale == 1 else self._centres(old, new, scale).clip(0, old - 1)
        before = points.astype(np.int64)
        after, scaled = np.minimum(before + 1, old - 1), (points * unit).astype(wide)
        shape = (new, *[1] * (len(self.sizes) - axis - 1))
        first, second = (
            np.where(before == after, unit / 2, np.abs(scaled - (other * unit).astype(wide)))
            for other in (after, before)
        )
        return [
            (before, first.astype(wide).reshape(shape)),
            (after, second.astype(wide).reshape(shape)),
        ]


def repeated(b: Builder, x: Value, repeats: list[int]) -> Value:
    """Repeat each element along each axis, with views alone."""
    pairs = list(zip(x.type.dims, repeats, strict=True))
    if all(count == 1 for count in repeats):
        return x
    split = [size for dim, count in pairs for size in ((dim,) if count == 1 else (dim, 1))]
    spread = [size for dim, count in pairs for size in ((dim,) if count == 1 else (dim, count))]
    x = b(Expand, reshape(b, x, split), shape=spread)
    return reshape(b, x, [dim * count for dim, count in pairs])
