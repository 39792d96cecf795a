"""Embedding tables: types whose rows carry their own scale, and sums over segments of rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import Data
from xdsl.irdl import traits_def
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..fields import Invalid, require
from ..symbolic import Dim
from .access import Access, Box, Window
from .builder import Builder
from .constants import Range
from .elementwise import Add, And, Cast, Greater, Less, LessOrEqual, Mul, Not, Sub, Where
from .indexing import Gather
from .matmul import MatMul
from .movement import Concat, along, reshape, slice_axis
from .op import Op
from .reductions import CumSum
from .traits import RunsOn
from .types import (
    PLAIN,
    Array,
    DType,
    Encoded,
    Tensor,
    Value,
    element_from_attribute,
    may_equal,
    product,
    tensor,
)


class Rowwise(Data[DType], Encoded):
    """`!graph.rowwise<f16>`: bytes, of which each row's last ones are its scale and offset."""

    name = "graph.rowwise"

    @property
    def storage(self) -> DType:
        return np.dtype(np.uint8)

    @property
    def trailer(self) -> int:
        """How many bytes of a row are its parameters."""
        return 2 * self.data.itemsize

    def verify(self) -> None:
        require(self.data in (np.float16, np.float32), "row parameters are f16 or f32")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> DType:
        with parser.in_angle_brackets():
            element = element_from_attribute(parser.parse_type())
        if not isinstance(element, np.dtype):
            raise Invalid("row parameters are f16 or f32")
        return element

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_attribute(PLAIN[self.data])


def _rows(x: Tensor) -> Rowwise:
    if not isinstance(x.element, Rowwise) or x.rank != 2:
        raise Invalid("takes a matrix of a row-wise type")
    return x.element


class Bitcast(Op):
    """The bytes of each row, read as elements of the result's type."""

    name = "graph.bitcast"

    def infer(self, x: Tensor) -> Tensor:
        result = tensor(x.element if self.element is None else self.element, x.dims)
        is_plain = not x.is_encoded and not result.is_encoded and result.dtype != np.bool_
        require(x.rank == 2 and is_plain, "takes a matrix of plain numbers")
        columns, rest = divmod(x.static_shape[1] * x.dtype.itemsize, result.dtype.itemsize)
        require(not rest, "a row is not a whole number of elements")
        return result.with_dims((x.dims[0], columns))

    def evaluate(self, x: Array) -> Array:
        return np.ascontiguousarray(x).view(self.result.type.dtype)

    def reads(self) -> Sequence[Access]:
        return [(Window(0), None)]

    def tile(self, box: Box, operand_boxes: Sequence[Box]) -> Callable[..., Array]:
        return lambda x: self.evaluate(x)[:, slice(*box[1])]


class RowwiseOp(Op):
    """Takes a row-wise table. Its `on_bytes` says what it means."""

    sets_element = True
    takes_rowwise = True

    def payload_dims(self, x: Tensor) -> tuple[Dim, Dim]:
        trailer = _rows(x).trailer
        return x.dims[0], x.dims[1] - trailer

    def split(self, b: Builder, x: Value) -> tuple[Value, Value]:
        """The payload of stored rows, and each one's scale and offset."""
        element = _rows(self.x.type)
        columns = self.payload_dims(self.x.type)[1]
        trailer = slice_axis(b, x, 1, columns, element.trailer)
        return slice_axis(b, x, 1, 0, columns), b(Bitcast, trailer, element=element.data)

    def on_bytes(self, b: Builder, x: Value) -> Value:
        raise NotImplementedError


class RowwiseCast(RowwiseOp):
    """The same payload, with row parameters of the result's precision."""

    name = "graph.rowwise_cast"

    def infer(self, x: Tensor) -> Tensor:
        (rows, columns), element = self.payload_dims(x), self.element
        if not isinstance(element, Rowwise):
            raise Invalid("needs a row-wise result type")
        return tensor(element, (rows, columns + element.trailer))

    def on_bytes(self, b: Builder, x: Value) -> Value:
        (payload, parameters), element = self.split(b, x), _rows(self.result.type)
        parameters = b(Cast, parameters, element=element.data)
        return b(Concat, payload, b(Bitcast, parameters, element=np.uint8), axis=1)


class RowwiseDequantize(RowwiseOp):
    """`payload * scale + offset` in float32, with each row's own scale and offset."""

    name = "graph.rowwise_dequantize"

    def infer(self, x: Tensor) -> Tensor:
        return tensor(np.float32, self.payload_dims(x))

    def on_bytes(self, b: Builder, x: Value) -> Value:
        payload, parameters = self.split(b, x)
        parameters = b(Cast, parameters, element=np.float32)
        scale, offset = (slice_axis(b, parameters, 1, column, 1) for column in (0, 1))
        return b(Add, b(Mul, b(Cast, payload, element=np.float32), scale), offset)


class SparseLengthsWeightedSum(Op):
    """Weighted sums of rows. The operands are the data, weights, indices and lengths.

    The lengths cut the indices, and their weights, into one segment for each row of the result.
    """

    name = "graph.sparse_lengths_weighted_sum"
    arity = 4
    traits = traits_def(RunsOn("mac"))
    widens = True

    def infer(self, data: Tensor, weights: Tensor, indices: Tensor, lengths: Tensor) -> Tensor:
        require(data.rank and (data.is_float or data.is_encoded), "takes rows of floats")
        require(weights.rank == indices.rank == lengths.rank == 1, "takes three vectors")
        require(may_equal(weights.size, indices.size), "needs one weight for each index")
        is_whole = all(t.dtype.kind == "i" and not t.is_encoded for t in (indices, lengths))
        require(is_whole, "indices and lengths must be signed integers")
        return tensor(self.common_element(data, weights), (lengths.size, *data.dims[1:]))

    def decompose(
        self, b: Builder, data: Value, weights: Value, indices: Value, lengths: Value
    ) -> Value:
        count, row = indices.type.size, data.type.dims[1:]
        rows = reshape(b, b(Gather, data, indices), (count, product(row)))
        if lengths.type.dtype != np.int64:
            lengths = b(Cast, lengths, element=np.int64)
        lengths = along(b, lengths, 0, 2)
        ends, positions = b(CumSum, lengths, axis=0), b(Range, count=count)
        mask = b(And, b(LessOrEqual, b(Sub, ends, lengths), positions), b(Less, positions, ends))
        terms = b(Mul, rows, along(b, weights, 0, 2))
        sums = _chosen_sums(b, b(Cast, mask, element=terms.type.dtype), terms)
        return reshape(b, sums, (lengths.type.size, *row))


def _chosen_sums(b: Builder, mask: Value, terms: Value) -> Value:
    """`mask @ terms`, where a zero of the mask also hides a term that is not finite."""
    below, above = b(Less, terms, np.inf), b(Greater, terms, -np.inf)  # NaN is neither
    sums = b(MatMul, mask, b(Where, b(And, below, above), terms, 0.0))
    for inside, infinity in ((below, np.inf), (above, -np.inf)):
        count = b(MatMul, mask, b(Cast, b(Not, inside), element=terms.type.dtype))
        sums = b(Add, sums, b(Where, b(Greater, count, 0.0), infinity, count))
    return sums
