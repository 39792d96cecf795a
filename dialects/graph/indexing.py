"""Ops that read where another tensor says. A negative index counts from the end."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.irdl import traits_def

from ...errors import NpucError
from ..fields import attribute, integer, require
from ..locations import called
from ..symbolic import at_most
from .access import Access, identity
from .op import Op, check_axis
from .traits import RunsOn
from .types import Array, Tensor, may_equal


class Indexed(Op):
    """The operands are the data, which the DMA engine reads where it lies, and the indices."""

    arity = 2
    traits = traits_def(RunsOn("dma"))

    def check(self, indices: Tensor) -> None:
        require(indices.dtype.kind in "iu" and not indices.is_encoded, "indices must be integers")

    def evaluate(self, data: Array, indices: Array) -> Array:
        if indices.dtype == np.uint64:  # NumPy would read the largest as negative
            indices = np.minimum(indices, 2**63 - 1)
        try:
            return self.pick(data, indices)
        except IndexError as error:
            raise NpucError(f"{called(self)}: {error}") from None

    def pick(self, data: Array, indices: Array) -> Array:
        raise NotImplementedError


class Gather(Indexed):
    """Replace `axis` of the data by the axes of the indices."""

    name = "graph.gather"
    axis = attribute(integer, default=0)

    def infer(self, data: Tensor, indices: Tensor) -> Tensor:
        self.check(indices)
        check_axis(self.axis, data.rank)
        return data.with_dims((*data.dims[: self.axis], *indices.dims, *data.dims[self.axis + 1 :]))

    def pick(self, data: Array, indices: Array) -> Array:
        if data.flags.c_contiguous and indices.ndim and indices.dtype.kind == "i" and data.size:
            return data.take(indices, self.axis)  # quicker, but it would copy any other data whole
        return data[(slice(None),) * self.axis + (indices, ...)]

    def reads(self) -> Sequence[Access]:
        axes, end = identity(self.result.type.rank), self.axis + self.inputs[1].type.rank
        return [(*axes[: self.axis], None, *axes[end:]), axes[self.axis : end]]


class GatherElements(Indexed):
    """Each index replaces one coordinate, the one along `axis`."""

    name = "graph.gather_elements"
    axis = attribute(integer, default=0)

    def infer(self, data: Tensor, indices: Tensor) -> Tensor:
        self.check(indices)
        check_axis(self.axis, data.rank)
        require(data.rank == indices.rank, "the indices must have the data's rank")
        for axis, (have, want) in enumerate(zip(data.dims, indices.dims, strict=True)):
            require(
                axis == self.axis or not at_most(have + 1, want), "the indices outgrow the data"
            )
        return data.with_dims(indices.dims)

    def pick(self, data: Array, indices: Array) -> Array:
        used = tuple(slice(None if a == self.axis else n) for a, n in enumerate(indices.shape))
        return np.take_along_axis(data[used], indices, self.axis)

    def reads(self) -> Sequence[Access]:
        axes = identity(self.result.type.rank)
        return [(*axes[: self.axis], None, *axes[self.axis + 1 :]), axes]


class GatherND(Indexed):
    """The last axis of the indices holds coordinates, for the axes after the first `batch_dims`."""

    name = "graph.gather_nd"
    onnx = "GatherND"
    batch_dims = attribute(integer, default=0)

    def infer(self, data: Tensor, indices: Tensor) -> Tensor:
        self.check(indices)
        batch = self.batch_dims
        require(0 <= batch < min(data.rank, indices.rank), "'batch_dims' is out of range")
        require(all(map(may_equal, data.dims[:batch], indices.dims)), "the batch axes differ")
        depth = integer(indices.dims[-1])
        require(1 <= depth <= data.rank - batch, "has too many coordinates")
        return data.with_dims((*indices.dims[:-1], *data.dims[batch + depth :]))

    def pick(self, data: Array, indices: Array) -> Array:
        batches = np.indices(indices.shape[:-1], sparse=True)[: self.batch_dims]
        return data[(*batches, *np.moveaxis(indices, -1, 0), ...)]

    def reads(self) -> Sequence[Access]:
        indices = self.inputs[1].type
        axes, outer = identity(self.result.type.rank), indices.rank - 1
        picked = (None,) * integer(indices.dims[-1])
        return [(*axes[: self.batch_dims], *picked, *axes[outer:]), (*axes[:outer], None)]
