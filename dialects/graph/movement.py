"""Views: ops that rearrange elements in a fixed pattern, which a DMA engine can follow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.irdl import traits_def

from ..fields import attribute, dims, integer, integers, number, one_of, require
from ..symbolic import Dim, Dims, Expr, at_most
from .access import Access, Window
from .builder import Builder
from .op import MANY, Op, check_axis
from .traits import IsView, Renames, RunsOn
from .types import Array, Quantized, Tensor, Value, broadcast_dims, may_equal, product, tensor


def inverse(perm: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def _unpermute(values: Sequence[Dim], perm: Sequence[int]) -> Dims:
    return tuple(values[axis] for axis in inverse(perm))


class View(Op):
    traits = traits_def(IsView(), RunsOn("dma"))

    def one_for_each_axis(self, x: Tensor, *lists: Sequence[Dim]) -> None:
        require(all(len(values) == x.rank for values in lists), "needs one entry for each axis")


class Identity(View):
    """Its operand."""

    name = "graph.identity"
    onnx = "Identity"
    traits = traits_def(Renames())

    def infer(self, x: Tensor) -> Tensor:
        return x

    def decompose(self, b: Builder, x: Value) -> Value:
        return x


class Reshape(View):
    """The same elements in row-major order, in another shape."""

    name = "graph.reshape"
    traits = traits_def(Renames())
    shape = attribute(dims)

    def infer(self, x: Tensor) -> Tensor:
        fits = may_equal(x.size, product(self.shape))
        require(fits, "cannot reshape {} to {}", list(x.dims), list(self.shape))
        element = x.element
        if (quantization := x.quantization) and quantization.axis is not None:
            key = x.dims[quantization.axis], product(x.dims[: quantization.axis])
            axes = [a for a, dim in enumerate(self.shape) if (dim, product(self.shape[:a])) == key]
            require(axes, "would split or merge the quantised axis")
            element = Quantized(quantization._replace(axis=axes[0]))
        return tensor(element, self.shape)

    def evaluate(self, x: Array) -> Array:
        return x.reshape(integers(self.shape))


def reshape(b: Builder, x: Value, shape: Sequence[Dim]) -> Value:
    """Build a Reshape, unless `x` has that shape."""
    return x if x.type.dims == tuple(shape) else b(Reshape, x, shape=shape)


def along(b: Builder, vector: Value, axis: int, rank: int) -> Value:
    """Shape a vector so that it broadcasts along `axis` of a tensor of this rank."""
    return reshape(b, vector, (vector.type.size, *[1] * (rank - axis - 1)))


class Transpose(View):
    """Axis `i` of the result is axis `perm[i]` of the operand."""

    name = "graph.transpose"
    perm = attribute(integers)

    def infer(self, x: Tensor) -> Tensor:
        is_permutation = sorted(self.perm) == list(range(x.rank))
        require(is_permutation, "{} is not a permutation of {} axes", list(self.perm), x.rank)
        element = x.element
        if (quantization := x.quantization) and quantization.axis is not None:
            element = Quantized(quantization._replace(axis=self.perm.index(quantization.axis)))
        return tensor(element, [x.dims[axis] for axis in self.perm])

    def evaluate(self, x: Array) -> Array:
        return x.transpose(self.perm)

    def reads(self) -> Sequence[Access]:
        return [tuple(map(Window, inverse(self.perm)))]

    def work(self) -> int:
        return 0


def transpose(b: Builder, x: Value, perm: Sequence[int]) -> Value:
    """Build a Transpose, unless it would keep every axis in place."""
    return x if list(perm) == sorted(perm) else b(Transpose, x, perm=perm)


class Slice(View):
    """On each axis, `sizes` elements from `starts`, `steps` apart. All lie inside the operand."""

    name = "graph.slice"
    starts = attribute(dims)
    sizes = attribute(dims)
    steps = attribute(integers, default=())

    @property
    def windows(self) -> list[tuple[Dim, Dim, int]]:
        """The start, size and step on each axis."""
        steps = self.steps or (1,) * len(self.starts)
        return list(zip(self.starts, self.sizes, steps, strict=True))

    @classmethod
    def convert(cls, values: dict[str, Any]) -> dict[str, Any]:
        if set(integers(values.get("steps", ()))) == {1}:
            values = values | {"steps": ()}
        return super().convert(values)

    def infer(self, x: Tensor) -> Tensor:
        self.one_for_each_axis(x, self.starts, self.sizes, self.steps or self.starts)
        for (start, size, step), dim in zip(self.windows, x.dims, strict=True):
            require(step != 0, "a step is zero")
            if size != 0 and not any(isinstance(value, Expr) for value in (start, size)):
                for end in (start, start + (size - 1) * step):
                    require(at_most(0, end) and not at_most(dim, end), "reads outside its operand")
        element = x.element
        if (quantization := x.quantization) and (axis := quantization.axis) is not None:
            chosen = python_slice(*self.windows[axis])
            parameters = quantization.scales[chosen], quantization.zero_points[chosen]
            element = Quantized.of(quantization.storage, *parameters, axis)
        return tensor(element, self.sizes)

    def evaluate(self, x: Array) -> Array:
        return x[tuple(python_slice(*window) for window in self.windows)]

    def permuted(self, perm: Sequence[int]) -> dict[str, object]:
        return {key: _unpermute(v, perm) for key, v in self.attrs.items() if isinstance(v, tuple)}


def python_slice(start: Dim, size: Dim, step: int) -> slice:
    stop = integer(start + size * step)
    return slice(start, stop if stop >= 0 else None, step) if size else slice(0)


def slice_axis(b: Builder, x: Value, axis: int, start: Dim, size: Dim, step: int = 1) -> Value:
    """Build a Slice along one axis, unless it would take everything."""
    windows = [(0, dim, 1) for dim in x.type.dims]
    if windows[axis] == (start, size, step):
        return x
    starts, sizes, steps = zip(
        *windows[:axis], (start, size, step), *windows[axis + 1 :], strict=True
    )
    return b(Slice, x, starts=starts, sizes=sizes, steps=steps)


class Concat(View):
    """Its operands, joined along `axis`."""

    name = "graph.concat"
    arity = (1, MANY)
    axis = attribute(integer)

    def infer(self, *operands: Tensor) -> Tensor:
        axis, shape = self.axis, list(operands[0].dims)
        check_axis(axis, len(shape))
        for other in operands[1:]:
            require(other.rank == len(shape), "operands must have one rank")
            for position, dim in enumerate(other.dims):
                if position == axis:
                    shape[axis] += dim
                else:
                    require(may_equal(shape[position], dim), f"operands differ on axis {position}")
                    shape[position] = dim if isinstance(dim, int) else shape[position]
        return tensor(self.common_element(*operands), shape)

    def evaluate(self, *operands: Array) -> Array:
        return np.concatenate(operands, self.axis)

    def permuted(self, perm: Sequence[int]) -> dict[str, object]:
        return {"axis": perm[self.axis]}


class Pad(View):
    """Add `before` and `after` elements on each axis. A negative amount crops, first."""

    name = "graph.pad"
    before = attribute(dims)
    after = attribute(dims)
    mode = attribute(one_of("constant", "reflect", "edge", "wrap"), default="constant")
    value = attribute(number, default=0)

    @property
    def amounts(self) -> list[tuple[Dim, Dim]]:
        return list(zip(self.before, self.after, strict=True))

    def infer(self, x: Tensor) -> Tensor:
        self.one_for_each_axis(x, self.before, self.after)
        if self.mode == "constant" and x.dtype.kind in "iu" and not x.is_encoded:
            fits = np.iinfo(x.dtype).min <= self.value <= np.iinfo(x.dtype).max
            require(fits, "its value {} does not fit {}", self.value, x.dtype)
        return x.with_dims(dim + a + z for dim, (a, z) in zip(x.dims, self.amounts, strict=True))

    def decompose(self, b: Builder, x: Value) -> Value | None:
        before, after = integers(self.before), integers(self.after)
        if self.mode == "constant" and min(before + after, default=0) >= 0:
            return None
        fill_before, fill_after = list[int](), list[int]()
        for axis, (low, high) in enumerate(zip(before, after, strict=True)):
            size = x.type.static_shape[axis]
            kept = max(size + min(low, 0) + min(high, 0), 0)
            x = slice_axis(b, x, axis, -min(low, 0) if kept else 0, kept)
            fill_before.append(min(max(low, 0), size + low + high))
            fill_after.append(size + low + high - kept - fill_before[-1])
            if self.mode != "constant" and fill_before[-1] + fill_after[-1]:
                require(kept, "has nothing to repeat")
                mode = (
                    "edge" if self.mode == "edge" else "wrap" if self.mode == "wrap" else "reflect"
                )
                sources = np.pad(np.arange(kept), (fill_before[-1], fill_after[-1]), mode)
                x = b(Concat, *runs_along(b, x, axis, sources.tolist()), axis=axis)
        if self.mode != "constant":
            return x
        return b(Pad, x, before=fill_before, after=fill_after, value=self.value)

    def evaluate(self, x: Array) -> Array:
        shape = [
            integer(size + sum(ends)) for size, ends in zip(x.shape, self.amounts, strict=True)
        ]
        y = np.full(shape, self.value, x.dtype)
        y[tuple(slice(low, low + size) for low, size in zip(self.before, x.shape, strict=True))] = x
        return y

    def permuted(self, perm: Sequence[int]) -> dict[str, object]:
        return {"before": _unpermute(self.before, perm), "after": _unpermute(self.after, perm)}


def runs_along(b: Builder, x: Value, axis: int, indices: list[int]) -> list[Value]:
    """Cut `x[indices]` along an axis into slices that ascend, descend or repeat."""
    pieces: list[Value] = []
    start = 0
    while start < len(indices):
        stop = start + 1
        step = indices[stop] - indices[start] if stop < len(indices) else 1
        while stop < len(indices) and indices[stop] - indices[stop - 1] == step:
            stop += 1
        piece = slice_axis(b, x, axis, indices[start], stop - start if step else 1, step or 1)
        shape = (*x.type.dims[:axis], stop - start, *x.type.dims[axis + 1 :])
        pieces.append(piece if step else b(Expand, piece, shape=shape))
        start = stop
    return pieces


class Expand(View):
    """Its operand, broadcast against `shape`."""

    name = "graph.expand"
    shape = attribute(dims)

    def infer(self, x: Tensor) -> Tensor:
        return x.with_dims(broadcast_dims(x.dims, self.shape))

    def evaluate(self, x: Array) -> Array:
        return np.broadcast_to(x, np.broadcast_shapes(x.shape, integers(self.shape)))


class Tile(View):
    """Its operand, repeated `repeats` times along each axis."""

    name = "graph.tile"
    repeats = attribute(dims)

    def infer(self, x: Tensor) -> Tensor:
        self.one_for_each_axis(x, self.repeats)
        return x.with_dims(dim * count for dim, count in zip(x.dims, self.repeats, strict=True))

    def decompose(self, b: Builder, x: Value) -> Value:
        for axis, count in enumerate(self.repeats):
            if count != 1:
                outer, (dim, *inner) = x.type.dims[:axis], x.type.dims[axis:]
                x = b(Expand, reshape(b, x, (*outer, 1, dim, *inner)), shape=(count, dim, *inner))
                x = reshape(b, x, (*outer, count * dim, *inner))
        return x


class ChannelShuffle(View):
    """Split `axis` into `groups` groups and interleave them."""

    name = "graph.channel_shuffle"
    groups = attribute(integer)
    axis = attribute(integer, default=1)

    def infer(self, x: Tensor) -> Tensor:
        check_axis(self.axis, x.rank)
        divides = self.groups > 0 and may_equal(x.dims[self.axis] % self.groups, 0)
        require(divides, f"{self.groups} groups do not divide the axis")
        return x.with_dims(x.dims)

    def decompose(self, b: Builder, x: Value) -> Value:
        axis, shape = self.axis, x.type.dims
        split = (*shape[:axis], self.groups, shape[axis] // self.groups, *shape[axis + 1 :])
        perm = (*range(axis), axis + 1, axis, *range(axis + 2, len(split)))
        return b(Reshape, b(Transpose, b(Reshape, x, shape=split), perm=perm), shape=shape)

    def permuted(self, perm: Sequence[int]) -> dict[str, object]:
        return {"axis": perm[self.axis]}


class BlockMove(View):
    """Trades channels for square blocks of an image. In `DCR` mode the block is outermost."""

    blocksize = attribute(integer)
    mode = attribute(one_of("DCR", "CRD"), default="DCR")

    def checked_dims(self, x: Tensor) -> Dims:
        require(x.rank == 4 and self.blocksize > 0, "needs rank 4 and a positive block size")
        return x.dims

    @property
    def into_image(self) -> tuple[int, ...]:
        """The permutation that takes split channels to `[n, c, h, block, w, block]`."""
        return (0, 3, 4, 1, 5, 2) if self.mode == "DCR" else (0, 1, 4, 2, 5, 3)


class DepthToSpace(BlockMove):
    """Move blocks of channels into the image. In `DCR` mode the block is outermost."""

    name = "graph.depth_to_space"
    onnx = "DepthToSpace"

    def infer(self, x: Tensor) -> Tensor:
        (n, c, h, w), size = self.checked_dims(x), self.blocksize
        require(may_equal(c % size**2, 0), "the block does not divide the channels")
        return x.with_dims((n, c // size**2, h * size, w * size))

    def decompose(self, b: Builder, x: Value) -> Value:
        (n, c, h, w), size = x.type.dims, self.blocksize
        split = _unpermute((n, c // size**2, h, size, w, size), self.into_image)
        moved = b(Transpose, b(Reshape, x, shape=split), perm=self.into_image)
        return b(Reshape, moved, shape=self.infer(x.type).dims)


class SpaceToDepth(BlockMove):
    """The inverse of `graph.depth_to_space` in the same mode."""

    name = "graph.space_to_depth"
    onnx = "SpaceToDepth"

    def infer(self, x: Tensor) -> Tensor:
        (n, c, h, w), size = self.checked_dims(x), self.blocksize
        divides = may_equal(h % size, 0) and may_equal(w % size, 0)
        require(divides, "the block does not divide the image")
        return x.with_dims((n, c * size**2, h // size, w // size))

    def decompose(self, b: Builder, x: Value) -> Value:
        (n, c, h, w), size = x.type.dims, self.blocksize
        split = b(Reshape, x, shape=(n, c, h // size, size, w // size, size))
        moved = b(Transpose, split, perm=inverse(self.into_image))
        return b(Reshape, moved, shape=self.infer(x.type).dims)
