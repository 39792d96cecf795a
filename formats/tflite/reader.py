"""Reads a TFLite flatbuffer into plain records. Weights stay views of the file."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from flatbuffers.number_types import Int32Flags, Uint16Flags  # pyright: ignore[reportMissingTypeStubs]
from flatbuffers.table import Table  # pyright: ignore[reportMissingTypeStubs]

from ...dialects.fields import Invalid, require
from ...dialects.graph import Array
from ...dialects.graph.types import MAX_RANK, PLAIN, DType
from ...errors import unknown
from .options import OPTIONS
from .sparse import Level, densified

if TYPE_CHECKING:
    import tflite  # pyright: ignore[reportMissingTypeStubs]
else:
    from . import schema as tflite

T = TypeVar("T")
TensorTables = Callable[[int], "tflite.Tensor"]

VERSION = 3
ABSENT = -1
"""The index of an optional input that is left out."""


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if isinstance(code, int)}


_OPERATORS, _OPTIONS = _names(tflite.BuiltinOperator), _names(tflite.BuiltinOptions)
_LATER_OPTIONS = _names(tflite.BuiltinOptions2)
_TYPES, _DTYPES = _names(tflite.TensorType), {dtype.name.upper(): dtype for dtype in PLAIN}
_DTYPES |= {
    "COMPLEX64": np.dtype(np.complex64),
    "INT4": np.dtype(np.int8),
    "RESOURCE": np.dtype(np.int32),
}
_INDICES = {1: "Int32Vector", 2: "Uint16Vector", 3: "Uint8Vector"}

_MOST_FIELDS = 16
_BLOCKWISE = 2


class TensorRecord(NamedTuple):
    name: str
    dtype: DType
    shape: tuple[int, ...]
    signature: tuple[int, ...]
    """The shape, with -1 for each dynamic axis."""
    scales: Array
    zero_points: Array
    quantized_axis: int
    data: Array | None
    is_int4: bool
    """Whether the file holds two elements in each byte. `data` has one."""
    is_variable: bool
    block: int
    """If not 0, so many elements of a row share a scale, and `scales` is a matrix."""


class OperatorRecord(NamedTuple):
    kind: str
    inputs: list[int]
    outputs: list[int]
    options: object
    unknown_option: str | None
    """A field that is set, and is newer than the importer."""
    intermediates: list[int]
    custom: tuple[str, bytes]
    """A custom operator's name and options."""

    def option(self, field: str) -> int:
        """A field of the options. As in TFLite, options that are left out are all zero."""
        with _undamaged():
            return getattr(self.options, field, int)()

    def text(self, field: str) -> str:
        with _undamaged():
            return (getattr(self.options, field, bytes)() or b"").decode(errors="replace")

    def listed(self, field: str, most: int = MAX_RANK) -> list[int]:
        """A field that holds a list, such as a shape."""
        count = self.option(f"{field}Length")
        require(count <= most, f"{field} is too long")
        with _undamaged():
            return [getattr(self.options, field)(index) for index in range(count)]

    def type_option(self, field: str) -> str:
        """The name of the element type in a field. One that is left out reads as FLOAT32."""
        return _TYPES.get(self.option(field), "unknown")


class Graph(NamedTuple):
    number: int
    inputs: list[int]
    outputs: list[int]
    operators: list[OperatorRecord]
    tensor: Callable[[int], TensorRecord]
    subgraph: Callable[[int], Graph]
    """Any graph of the same file."""


@contextmanager
def _undamaged() -> Generator[None]:
    """The generated accessors check nothing, so a bad offset surfaces as one of these."""
    try:
        yield
    except (struct.error, TypeError, ValueError, OverflowError):
        raise Invalid("the file is truncated or damaged") from None


def _present(table: T | None) -> T:
    if table is None:
        raise Invalid("the file is truncated or damaged")
    return table


def _vector(values: Array | int) -> Array:
    """The accessors give 0 for a list that is left out."""
    return np.empty(0, np.uint8) if isinstance(values, int) else values


def _tables(accessor: Callable[[int], T | None], count: int) -> Iterator[T]:
    return map(_present, map(accessor, range(count)))


def _tensor_table(graph: tflite.SubGraph, count: int, index: int) -> tflite.Tensor:
    require(0 <= index < count, f"there is no tensor {index}")
    return _present(graph.Tensors(index))


class Entry(NamedTuple):
    """A graph to run, with the name and the index of each input and output."""

    graph: Graph
    inputs: list[tuple[str, int]]
    outputs: list[tuple[str, int]]


def read_entry(data: memoryview, signature: str | None) -> Entry:
    """A signature's graph with its own names, or else the first graph with its tensors' names."""
    require(data[4:8] == b"TFL3", "not a TFLite model")
    with _undamaged():
        reader = _Reader(data)
        if signature is not None:
            return reader.signature(signature)
        graph = reader.subgraph(0)
    ends = ([(graph.tensor(i).name, i) for i in end] for end in (graph.inputs, graph.outputs))
    return Entry(graph, *ends)


class _Reader:
    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.model = tflite.Model.GetRootAs(data)
        version = self.model.Version()
        require(version == VERSION, f"the file has schema version {version}, not {VERSION}")
        require(self.model.SubgraphsLength(), "the model holds no graph")
        self.subgraph, self.kind = cache(self._graph), cache(self._kind)
        self.buffers = range(self.model.BuffersLength())
        # Records may share their lists, so a small file could otherwise ask for endless work.
        self.allowance = 8 * len(data)

    def counted(self, values: Array | int) -> Array:
        self.spend(len(values := _vector(values)))
        return values

    def spend(self, count: int) -> None:
        self.allowance -= count
        require(self.allowance >= 0, "the file is damaged: its lists overlap")

    def integers(self, values: Array | int) -> list[int]:
        return self.counted(values).tolist()

    def text(self, value: bytes | None) -> str:
        self.spend(len(value := value or b""))
        return value.decode(errors="replace")

    def signature(self, key: str) -> Entry:
        entries = _tables(self.model.SignatureDefs, self.model.SignatureDefsLength())
        known = {self.text(entry.SignatureKey()): entry for entry in entries}
        require(known, "the model has no signatures")
        if (found := known.get(key)) is None:
            raise unknown("signature", key, known)
        ends = (found.Inputs, found.InputsLength()), (found.Outputs, found.OutputsLength())
        named = ([(self.text(x.Name()), x.TensorIndex()) for x in _tables(*end)] for end in ends)
        return Entry(self.subgraph(found.SubgraphIndex()), *named)

    def _graph(self, number: int) -> Graph:
        with _undamaged():
            require(0 <= number < self.model.SubgraphsLength(), f"there is no subgraph {number}")
            graph = _present(self.model.Subgraphs(number))
            operators = list(map(self.operator, _tables(graph.Operators, graph.OperatorsLength())))
            ends = self.integers(graph.InputsAsNumpy()), self.integers(graph.OutputsAsNumpy())
            table = partial(_tensor_table, graph, graph.TensorsLength())
        return Graph(number, *ends, operators, cache(partial(self.tensor, table)), self.subgraph)

    def operator(self, op: tflite.Operator) -> OperatorRecord:
        ends = self.integers(op.InputsAsNumpy()), self.integers(op.OutputsAsNumpy())
        kind, name = self.kind(op.OpcodeIndex())
        custom = name, self.counted(op.CustomOptionsAsNumpy()).tobytes() if name else b""
        intermediates = self.integers(op.IntermediatesAsNumpy()) if "LSTM" in kind else []
        return OperatorRecord(kind, *ends, *_options(op, kind), intermediates, custom)

    def _kind(self, index: int) -> tuple[str, str]:
        require(index < self.model.OperatorCodesLength(), f"there is no operator code {index}")
        code = _present(self.model.OperatorCodes(index))
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        return _OPERATORS.get(number, f"builtin op {number}"), self.text(code.CustomCode())

    def tensor(self, table_at: TensorTables, index: int) -> TensorRecord:
        with _undamaged():
            tensor = table_at(index)
            name, kind = self.text(tensor.Name()), _TYPES.get(tensor.Type(), "unknown")
            require(kind in _DTYPES, f"tensor '{name}' has the unsupported type {kind}")
            shape = tuple(self.integers(tensor.ShapeAsNumpy()))
            is_shape = len(shape) <= MAX_RANK and min(shape, default=0) >= 0
            require(is_shape, f"tensor '{name}' has a negative size or a rank above {MAX_RANK}")
            signature = tuple(self.integers(tensor.ShapeSignatureAsNumpy()))
            scales, zero_points, axis, block = np.empty(0), np.empty(0), 0, 0
            if (quantization := tensor.Quantization()) is not None and quantization.DetailsType():
                is_blockwise = quantization.DetailsType() == _BLOCKWISE and kind == "INT4"
                require(is_blockwise, f"tensor '{name}' has an unsupported kind of quantisation")
                scales, block = self.blocks(name, table_at, _present(quantization.Details()), shape)
            elif quantization is not None:
                scales = self.counted(quantization.ScaleAsNumpy())
                zero_points = self.counted(quantization.ZeroPointAsNumpy())
                axis = quantization.QuantizedDimension() if len(scales) > 1 else 0
            data, is_variable = self.contents(name, tensor, kind, shape), tensor.IsVariable()
        signature = signature if len(signature) == len(shape) else shape
        grid = scales, zero_points, axis
        return TensorRecord(
            name, _DTYPES[kind], shape, signature, *grid, data, kind == "INT4", is_variable, block
        )

    def blocks(
        self, name: str, table_at: TensorTables, table: Table, shape: tuple[int, ...]
    ) -> tuple[Array, int]:
        """Blockwise scales and their block's length. The generated accessors lack this table."""
        index, zero_points, block = (table.GetSlot(4 + 2 * k, 0, Int32Flags) for k in range(3))
        is_plain = zero_points <= 0 and not table.Offset(10) and len(shape) == 2
        require(is_plain, f"tensor '{name}' needs blocks along rows, without zero points")
        require(block > 0 and shape[1] % block == 0, f"the blocks of '{name}' do not fill its rows")
        halves = table_at(index)
        require(halves.Type() == tflite.TensorType.FLOAT16, f"'{name}' needs float16 scales")
        scales = self.contents(name, halves, "FLOAT16", (shape[0], shape[1] // block))
        return _present(scales), block

    def contents(
        self, name: str, tensor: tflite.Tensor, kind: str, shape: tuple[int, ...]
    ) -> Array | None:
        if not (index := tensor.Buffer()):
            return None
        require(index in self.buffers, f"tensor '{name}' has no buffer")
        buffer, dtype = _present(self.model.Buffers(index)), _DTYPES[kind]
        if buffer.Offset() > 1:  # a file over 2 GB keeps its data after the flatbuffer
            raw = np.frombuffer(self.data, np.uint8, buffer.Size(), buffer.Offset())
        elif not len(raw := _vector(buffer.DataAsNumpy())) and tensor.Sparsity() is None:
            return None

        def elements(count: int) -> Array:
            wanted = (count + 1) // 2 if kind == "INT4" else count * dtype.itemsize
            require(
                len(raw) == wanted, f"tensor '{name}' has {len(raw)} bytes of data, not {wanted}"
            )
            if kind == "INT4":
                return np.stack([raw << 4, raw], -1).view(dtype).ravel()[:count] >> 4
            return raw.view(dtype)

        if (sparsity := tensor.Sparsity()) is None:
            return elements(math.prod(shape)).reshape(shape)
        order, blocks = sparsity.TraversalOrderAsNumpy(), sparsity.BlockMapAsNumpy()
        levels = list(map(self.level, _tables(sparsity.DimMetadata, sparsity.DimMetadataLength())))
        return densified(name, shape, self.integers(order), self.integers(blocks), levels, elements)

    def level(self, entry: tflite.DimensionMetadata) -> Level:
        if entry.Format() == tflite.DimensionType.DENSE:
            return entry.DenseSize()
        starts = self.indices(entry.ArraySegmentsType(), entry.ArraySegments())
        return starts, self.indices(entry.ArrayIndicesType(), entry.ArrayIndices())

    def indices(self, kind: int, table: Table | None) -> Array:
        vector, table = getattr(tflite, _present(_INDICES.get(kind)))(), _present(table)
        vector.Init(table.Bytes, table.Pos)
        return self.counted(vector.ValuesAsNumpy()).astype(np.int64)


def _options(op: tflite.Operator, kind: str) -> tuple[object, str | None]:
    """The options, and any unknown field. As in TFLite, another operator's table counts as none."""
    name, known = OPTIONS.get(kind, (kind.title().replace("_", ""), 0))
    if code := op.BuiltinOptionsType():
        table, found = op.BuiltinOptions(), _OPTIONS.get(code)
    else:
        table, found = op.BuiltinOptions2(), _LATER_OPTIONS.get(op.BuiltinOptions2Type())
    if table is None or found != f"{name}Options":
        return None, None
    options = getattr(tflite, f"{name}Options")()
    options.Init(table.Bytes, table.Pos)
    # A vtable holds its own size and the table's, and then a slot for each field.
    fields = table.Get(Uint16Flags, table.Pos - table.Get(Int32Flags, table.Pos)) // 2 - 2
    newer = (k for k in range(known, min(fields, _MOST_FIELDS)) if table.Offset(4 + 2 * k))
    return options, next((f"field {field + 1} of {name}Options" for field in newer), None)
