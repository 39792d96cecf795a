"""What stands for each tensor of one graph while it is imported."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...dialects import graph as g
from ...dialects.fields import Invalid, require
from ...dialects.graph import Array, Builder, Value
from ...dialects.graph.types import Element
from ..evaluator import Evaluator
from .folding import is_computable
from .reader import Graph, TensorRecord
from .state import State

CHANNELS_FIRST, CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def element_of(record: TensorRecord, axis: int | None = None) -> Element:
    """A tensor's element type. Scales that are all 0 mean plain integers, unless `axis` is given.

    That says which axis is quantised, whatever the file claims.
    """
    require(record.dtype.kind != "c", f"cannot take the complex tensor '{record.name}'")
    if record.block:  # no type holds such scales, so the tensor is decoded
        return np.dtype(np.float32)
    scales, zero_points = record.scales, record.zero_points
    nonzero = np.count_nonzero(scales)
    has_scales = nonzero if axis is None else len(scales)
    if record.dtype.kind not in "iu" or record.dtype.itemsize > 2 or not has_scales:
        return record.dtype
    if nonzero < len(scales):  # converters give a tensor or a channel of zeros the scale 0
        scales = np.where(scales == 0, np.finfo(np.float32).tiny, scales)
    try:
        require(len(zero_points) in (1, len(scales)), "expected one zero point for each scale")
        if len(scales) == 1:
            return g.Quantized.of(record.dtype, scales, zero_points)
        if axis is None:
            axis = record.quantized_axis if len(record.shape) > 1 else 0
        return g.Quantized.of(record.dtype, scales, zero_points, axis)
    except Invalid as error:
        raise Invalid(f"tensor '{record.name}': {error}") from None


def as_element(b: Builder, x: Value, element: Element) -> Value:
    """The same stored numbers under another element type."""
    if x.type.element_type == g.types.element_attribute(element):
        return x
    storage = element.storage if isinstance(element, g.Encoded) else element
    require(x.type.dtype == storage, f"gives {x.type.dtype}, not {storage}")
    return b(g.Reinterpret, x, element=element)


class Phases(NamedTuple):
    """A tensor that is SPACE_TO_BATCH_ND of `whole`, with a block size for every axis."""

    whole: Value
    blocks: list[int]


class OpenSlice(NamedTuple):
    """A slice whose sizes only the run knows."""

    x: Value
    starts: Value
    sizes: Value


class Values:
    """The value of each tensor, as the file lays it out, channels first, or both.

    Layers hand images to each other channels first, so that no pair of Transposes is built.
    """

    def __init__(
        self, graph: Graph, b: Builder, state: State, *, has_file_shapes: bool = False
    ) -> None:
        self.graph, self.b, self.state, self.has_file_shapes = graph, b, state, has_file_shapes
        self.native: dict[int, Value] = {}
        self.images: dict[int, Value] = {}
        self.phases: dict[int, Phases] = {}
        self.open_slices: dict[int, OpenSlice] = {}
        self.complex: dict[int, list[Value]] = {}
        """The real and the imaginary part of each complex tensor."""
        self.handles: dict[int, str] = {}
        """The variable that each resource tensor names."""
        self.known, self.callers = Evaluator(is_computable), list[int]()

    def __contains__(self, index: int) -> bool:
        return index in self.native or index in self.images

    def get(self, index: int) -> Value:
        if index not in self.native:
            if index in self.images:
                self.native[index] = self.b(g.Transpose, self.images[index], perm=CHANNELS_LAST)
            else:
                self.native[index] = self._unwritten(index, self.graph.tensor(index))
        return self.native[index]

    def _unwritten(self, index: int, record: TensorRecord) -> Value:
        require(index not in self.open_slices, f"the size of '{record.name}' depends on the data")
        if record.is_variable and record.data is None:
            return as_element(self.b, self.state.read(self._variable(index)), element_of(record))
        data = np.empty(record.shape, record.dtype) if 0 in record.shape else record.data
        if data is None:
            raise Invalid(f"'{record.name}' is read before it is written")
        return self.constant(record, data, element_of(record))

    def constant(self, record: TensorRecord, data: Array, element: Element) -> Value:
        """A tensor's data, perhaps rearranged, in the width that the file gives it."""
        if record.block:
            real, block = np.dtype(np.float32), record.block
            return g.packed(self.b, data, "int4", record.scales, axis=1, block=block, element=real)
        if record.is_int4 and data.ndim and data.size:
            return as_element(self.b, g.packed(self.b, data, "int4"), element)
        return self.b.constant(data, element)

    def _variable(self, index: int) -> tuple[int, int]:
        """TFLite starts a variable tensor as zero bytes, or if it is int8 as its zero point."""
        key, record = (self.graph.number, index), self.graph.tensor(index)
        require(record.is_variable and record.data is None, f"'{record.name}' must be a variable")
        if key not in self.state.variables:
            zero = record.zero_points[:1].sum() if record.dtype == np.int8 else 0
            initial = np.broadcast_to(np.array(zero).astype(record.dtype), record.shape)
            self.state.declare(key, record.name, initial)
        return key

    def assign(self, index: int, stored: Value) -> None:
        """Give a variable tensor its next value."""
        key = self._variable(index)
        self.state.write(key, g.reshape(self.b, stored, self.graph.tensor(index).shape))
        self.native.pop(index, None)
        self.images.pop(index, None)

    def image(self, index: int) -> Value:
        if index not in self.images:
            require(self.get(index).type.rank == 4, "takes an image of rank 4")
            self.images[index] = self.b(g.Transpose, self.get(index), perm=CHANNELS_FIRST)
        return self.images[index]
