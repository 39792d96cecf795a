"""Ops that work along whole axes: reductions, scans and selections."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..fields import attribute, dim, flag, integer, integers, require
from ..symbolic import Dims, at_most
from .access import Access, Window, identity
from .builder import Builder
from .elementwise import Abs, Cast, Div, Mul, Sqrt
from .indexing import GatherElements
from .op import Op, check_axis
from .types import Array, DType, Tensor, Value, product, tensor

_SHORT_ROW = 1024
"""`einsum` sums a row more quickly than `add.reduce`, which rounds less on long ones."""


def lowest(dtype: DType) -> float:
    return -np.inf if dtype.kind == "f" else False if dtype.kind == "b" else np.iinfo(dtype).min


def highest(dtype: DType) -> float:
    return np.inf if dtype.kind == "f" else True if dtype.kind == "b" else np.iinfo(dtype).max


class Reduce(Op):
    """Reduces `axes`, which ascend. With `keepdims` they stay, with size 1."""

    axes = attribute(integers)
    keepdims = attribute(flag, default=True)

    def infer(self, x: Tensor) -> Tensor:
        return tensor(self.common_element(x), self.reduced_dims(x))

    def reduced_dims(self, x: Tensor) -> Dims:
        require(list(self.axes) == sorted(set(self.axes)), "axes must ascend")
        for axis in self.axes:
            check_axis(axis, x.rank)
        kept = (a for a in range(x.rank) if self.keepdims or a not in self.axes)
        return tuple(1 if axis in self.axes else x.dims[axis] for axis in kept)

    def reduction(self) -> Dims:
        return tuple(self.x.type.dims[axis] for axis in self.axes) if self.combine else ()

    def reads(self) -> Sequence[Access]:
        access: list[Window | None] = []
        for axis in range(self.x.type.rank):
            earlier = sum(other < axis for other in self.axes)
            if axis not in self.axes:
                access.append(Window(axis if self.keepdims else axis - earlier))
            else:
                access.append(Window(self.result.type.rank + earlier) if self.combine else None)
        return [tuple(access)]


class ReduceSum(Reduce):
    """The sum. The result may have a wider element type, in which it is then taken."""

    name = "graph.reduce_sum"
    widens = True
    combine = np.add

    def infer(self, x: Tensor) -> Tensor:
        plain = self.element is not None and not x.is_encoded
        return tensor(self.element, self.reduced_dims(x)) if plain else super().infer(x)

    def evaluate(self, x: Array) -> Array:
        is_of_rows = self.axes == (x.ndim - 1,) and x.shape[-1] <= _SHORT_ROW
        if is_of_rows and x.dtype == self.result.type.dtype == np.float32:
            return np.einsum("...k->...", x)[(..., *[None] * self.keepdims)]
        return np.add.reduce(x, self.axes, self.result.type.dtype, keepdims=self.keepdims)


class ReduceProd(Reduce):
    """The product."""

    name = "graph.reduce_prod"
    widens = True
    combine = np.multiply

    def evaluate(self, x: Array) -> Array:
        return np.multiply.reduce(x, self.axes, x.dtype, keepdims=self.keepdims)


class ReduceMax(Reduce):
    """The greatest element."""

    name = "graph.reduce_max"
    combine = np.maximum

    def evaluate(self, x: Array) -> Array:
        return np.maximum.reduce(x, self.axes, keepdims=self.keepdims, initial=lowest(x.dtype))


class ReduceMin(Reduce):
    """The least element."""

    name = "graph.reduce_min"
    combine = np.minimum

    def evaluate(self, x: Array) -> Array:
        return np.minimum.reduce(x, self.axes, keepdims=self.keepdims, initial=highest(x.dtype))


class ReduceMean(Reduce):
    """The mean. That of no elements is 0, as in ONNX Runtime."""

    name = "graph.reduce_mean"
    widens = True

    def decompose(self, b: Builder, x: Value) -> Value:
        count = integer(product(x.type.dims[axis] for axis in self.axes)) or 1
        dtype = x.type.dtype
        if x.type.is_float:
            return b(Div, b(ReduceSum, x, **self.attrs), count)
        wide = np.int64 if dtype.itemsize < 8 else np.float64  # so that the sum cannot wrap
        total = b(ReduceSum, x, element=wide, **self.attrs)
        return b(Cast, b(Div, total, count), element=dtype)


class ReduceL1(Reduce):
    """The sum of magnitudes."""

    name = "graph.reduce_l1"
    widens = True

    def decompose(self, b: Builder, x: Value) -> Value:
        return b(ReduceSum, b(Abs, x), **self.attrs)


class ReduceSumSquare(Reduce):
    """The sum of squares."""

    name = "graph.reduce_sum_square"
    widens = True

    def decompose(self, b: Builder, x: Value) -> Value:
        return b(ReduceSum, b(Mul, x, x), **self.attrs)


class ReduceL2(Reduce):
    """The square root of the sum of squares."""

    name = "graph.reduce_l2"
    widens = True

    def decompose(self, b: Builder, x: Value) -> Value:
        wide = x if x.type.is_float else b(Cast, x, element=np.float64)
        norm = b(Sqrt, b(ReduceSum, b(Mul, wide, wide), **self.attrs))
        return norm if x.type.is_float else b(Cast, norm, element=x.type.dtype)


class ArgReduce(Reduce):
    """The i64 index of an extreme element along one axis: the first, or the `last`."""

    last = attribute(flag, default=False)

    def infer(self, x: Tensor) -> Tensor:
        require(len(self.axes) == 1, "takes one axis")
        dims = self.reduced_dims(x)
        require(x.dims[self.axes[0]] != 0, "cannot search an empty axis")
        return tensor(np.int64, dims)

    def search(self, find: Callable[..., Array], x: Array) -> Array:
        (axis,) = self.axes
        if self.last:
            return x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=self.keepdims)
        return find(x, axis, keepdims=self.keepdims)


class ArgMax(ArgReduce):
    """The index of the greatest element along one axis: the first, or the `last`."""

    name = "graph.arg_max"

    def evaluate(self, x: Array) -> Array:
        return self.search(np.argmax, x)


class ArgMin(ArgReduce):
    """The index of the least element along one axis: the first, or the `last`."""

    name = "graph.arg_min"

    def evaluate(self, x: Array) -> Array:
        return self.search(np.argmin, x)


class AlongAxis(Op):
    """An op that needs all of `axis` at once, and treats the other axes alike."""

    axis = attribute(integer)

    def infer(self, x: Tensor) -> Tensor | Sequence[Tensor]:
        check_axis(self.axis, x.rank)
        return tensor(self.common_element(x), x.dims)

    def reads(self) -> Sequence[Access]:
        axes = identity(self.x.type.rank)
        return [(*axes[: self.axis], None, *axes[self.axis + 1 :])]

    def permuted(self, perm: Sequence[int]) -> dict[str, object] | None:
        return {"axis": perm[self.axis]}


class CumSum(AlongAxis):
    """Running sums along `axis`, from its end if `reverse`, without the element if `exclusive`."""

    name = "graph.cum_sum"
    widens = True
    exclusive = attribute(flag, default=False)
    reverse = attribute(flag, default=False)

    def evaluate(self, x: Array) -> Array:
        x = np.flip(x, self.axis) if self.reverse else x
        sums = np.cumsum(x, self.axis, x.dtype)
        if self.exclusive:
            sums = np.roll(sums, 1, self.axis)
            sums[(slice(None),) * self.axis + (slice(1),)] = 0
        return np.flip(sums, self.axis) if self.reverse else sums


class Ranking(AlongAxis):
    k = attribute(dim)
    largest = attribute(flag, default=True)

    def chosen_dims(self, x: Tensor) -> Dims:
        check_axis(self.axis, x.rank)
        require(not at_most(x.dims[self.axis] + 1, self.k), "'k' is longer than the axis")
        return (*x.dims[: self.axis], self.k, *x.dims[self.axis + 1 :])


class ArgTopK(Ranking):
    """The indices of the `k` largest or smallest elements, in order; of equals, the first."""

    name = "graph.arg_top_k"

    def infer(self, x: Tensor) -> Tensor:
        return tensor(np.int64, self.chosen_dims(x))

    def evaluate(self, x: Array) -> Array:
        axis = self.axis
        if self.largest:
            order = x.shape[axis] - 1 - np.flip(np.flip(x, axis).argsort(axis, stable=True), axis)
        else:
            order = x.argsort(axis, stable=True)
        return order[(slice(None),) * axis + (slice(self.k),)]


class TopK(Ranking):
    """The elements that `graph.arg_top_k` finds, and their indices."""

    name = "graph.top_k"

    def infer(self, x: Tensor) -> Sequence[Tensor]:
        return x.with_dims(self.chosen_dims(x)), tensor(np.int64, self.chosen_dims(x))

    def decompose(self, b: Builder, x: Value) -> Sequence[Value]:
        indices = b(ArgTopK, x, **self.attrs)
        return b(GatherElements, x, indices, axis=self.axis), indices

    def permuted(self, perm: Sequence[int]) -> None:
        return None
