"""Reads an ONNX file. Large tensors are mapped where they lie, and never parsed or copied."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...dialects.graph import Array
from ...dialects.graph.types import MAX_RANK
from ...errors import NpucError
from ..files import PathLike, map_file, side_file
from ..wire import WEIGHT_ROUTES, Routes, long_fields, prefix
from .protos import DTYPES, parse, pb

_LONG_BYTES = 4096
"""Tensors from this size are left in the file."""
_SMALL_FILE_BYTES = 2**20
"""Up to this size, parsing every byte is quicker than stepping over the weights."""
_OWN_FILE = "\0"
"""Stands as the location of data that is in the model's own file. No file has this name."""
_RAW_FIELDS = (4, 9, 10)  # packed floats and doubles have the bytes of raw data
_TYPED_FIELDS = {
    "float32": ("float_data", np.float32),
    "float64": ("double_data", np.float64),
    "int64": ("int64_data", np.int64),
    "uint32": ("uint64_data", np.uint64),
    "uint64": ("uint64_data", np.uint64),
}


def point_outside(tensor: pb.TensorProto, location: str, offset: int, length: int) -> None:
    tensor.data_location = pb.TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))


def _without_weights(data: memoryview, start: int, end: int, routes: Routes) -> bytes:
    """A message's bytes, with each long tensor turned into a reference to its place in `data`."""
    pieces: list[bytes | memoryview] = []
    found = list(long_fields(data, start, end, _LONG_BYTES))
    for field, head, body, tail in found:
        if not routes and field in _RAW_FIELDS and len(found) == 1:
            point_outside(reference := pb.TensorProto(), _OWN_FILE, body, tail - body)
            # It comes last, since a tensor that was once external says that it no longer is.
            return b"".join([data[start:head], data[tail:end], reference.SerializeToString()])
        if field in routes:
            inner = _without_weights(data, body, tail, routes[field])
            pieces += data[start:head], prefix(field, len(inner)), inner
            start = tail
    return b"".join([*pieces, data[start:end]])


def _lightened(data: memoryview) -> bytes:
    if len(data) > _SMALL_FILE_BYTES:
        return _without_weights(data, 0, len(data), WEIGHT_ROUTES)
    list(long_fields(data, 0, len(data), _LONG_BYTES))  # it tells a truncated file from others
    return bytes(data)


def _byte_count(tensor: pb.TensorProto) -> int | None:
    """How long a tensor's raw data is, for a file that does not say. Narrow types are packed."""
    if tensor.data_type not in pb.TensorProto.DataType.values():
        return None
    name = pb.TensorProto.DataType.Name(tensor.data_type)
    width = re.search(r"\d+", name)
    bits = int(width[0]) if width else {"BOOL": 8, "FLOAT": 32, "DOUBLE": 64}.get(name)
    return bits and (math.prod(tensor.dims) * bits + 7) // 8


class ModelFile:
    """A model's messages, and the data of its tensors."""

    def __init__(self, model: pb.ModelProto, path: Path | None = None) -> None:
        self.model, self.path = model, path
        self.files: dict[str, memoryview] = {}

    @classmethod
    def open(cls, path: PathLike) -> ModelFile:
        data = map_file(path)
        try:
            model = parse(pb.ModelProto, _lightened(data), "the file")
            if not model.HasField("graph"):
                raise NpucError("not an ONNX model: it holds no graph")
        except NpucError as error:
            raise NpucError(f"{path}: {error}") from None
        file = cls(model, Path(path))
        file.files[_OWN_FILE] = data
        return file

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the data files that it has read."""
        return tuple(sorted(Path(location).name for location in self.files.keys() - {_OWN_FILE}))

    def raw(self, tensor: pb.TensorProto) -> bytes | memoryview | None:
        """A tensor's raw bytes, if it has that form."""
        if tensor.data_location != pb.TensorProto.EXTERNAL:
            return tensor.raw_data if tensor.HasField("raw_data") else None
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        data = self._file(location)
        try:
            start = int(entries.get("offset", 0))
            length = int(entries.get("length", 0)) or _byte_count(tensor)
        except ValueError:
            raise NpucError(f"tensor '{tensor.name}' has no valid offset and length") from None
        end = max(start, len(data)) if length is None else start + length
        if not 0 <= start <= end <= len(data):
            raise NpucError(
                f"the data file {location!r} is too short: it has {len(data)} bytes, "
                f"and tensor '{tensor.name}' lies from {start} to {end}"
            )
        return data[start:end]

    def _file(self, location: str) -> memoryview:
        if location not in self.files:
            if self.path is None:
                raise NpucError(f"the external data {location!r} has not been loaded")
            self.files[location] = map_file(side_file(self.path, str(location)))
            if self.files[location][:23] == b"version https://git-lfs":
                raise NpucError(f"{location!r} is a Git LFS pointer; run `git lfs pull`")
        return self.files[location]

    def array(self, tensor: pb.TensorProto) -> Array | None:
        """A tensor's data, or None if the graph dialect lacks its type."""
        dtype, shape = DTYPES.get(tensor.data_type), tensor.dims[:]
        if dtype is None or len(shape) > MAX_RANK:
            return None
        data = self.raw(tensor)
        if data is None:
            field, wide = _TYPED_FIELDS.get(dtype.name, ("int32_data", np.int32))
            listed = np.array(getattr(tensor, field), wide)
            data = listed.astype(np.uint16 if dtype == np.float16 else dtype).tobytes()
        count = math.prod(shape)
        is_shape = min(shape, default=0) >= 0 and math.prod(filter(None, shape)) < 2**56
        if not is_shape or len(data) != count * dtype.itemsize:
            raise NpucError(
                f"tensor '{tensor.name}' claims to be {dtype}{shape}, but holds {len(data)} bytes"
            )
        return np.ndarray(shape, dtype, data)

    def embed(self, tensor: pb.TensorProto) -> None:
        """Bring a tensor's data into its message."""
        if tensor.data_location == pb.TensorProto.EXTERNAL:
            array = self.array(tensor)
            tensor.raw_data = bytes(self.raw(tensor) or b"") if array is None else array.tobytes()
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")

    def embed_all(self, node: pb.NodeProto) -> None:
        """Make a node independent of every file."""
        for tensor in _held(node.attribute):
            self.embed(tensor)

    def embed_functions(self, model: pb.ModelProto) -> None:
        for function in model.functions:
            for node in function.node:
                self.embed_all(node)
            for tensor in _held(function.attribute_proto):
                self.embed(tensor)


def _held(attributes: Sequence[pb.AttributeProto]) -> Iterator[pb.TensorProto]:
    """The tensors in attributes, at any depth."""
    for attribute in attributes:
        sparse = [attribute.sparse_tensor, *attribute.sparse_tensors]
        yield from (attribute.t, *attribute.tensors)
        for graph in (attribute.g, *attribute.graphs):
            yield from graph.initializer
            sparse += graph.sparse_initializer
            for node in graph.node:
                yield from _held(node.attribute)
        for tensor in sparse:
            yield from (tensor.values, tensor.indices)
