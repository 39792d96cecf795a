"""Writes an ONNX file. Weights stream to it from where they lie, and enter no message."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ...dialects.graph import Array
from ...dialects.graph.constants import release
from ...errors import NpucError
from ..files import atomic_write, reserved, side_path, was_read
from ..wire import prefix
from .protos import pb, without
from .reading import point_outside

LARGEST_FILE = 2**31 - 1
"""Protobuf's limit on a message."""
_EXTERNAL_BYTES = 1024
"""Smaller tensors stay in the model, where shape inference can read them."""
_CHUNK_BYTES = 2**23
_PAGE_BYTES = 4096
_STRIP = 16
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9

Piece = bytes | Array
Weight = tuple[pb.TensorProto, Array]
"""A tensor message with no data, and the array whose bytes are its data."""


class Exported(NamedTuple):
    model: pb.ModelProto
    weights: list[Weight]
    sources: tuple[str, ...]
    """As `Header.files`. A model that came with external data leaves with it."""


def write_model(exported: Exported, path: Path) -> list[Path]:
    model, weights = exported.model, exported.weights
    files = {} if exported.sources else {path: _pieces(model, weights)}
    if not files or _length(files[path]) > LARGEST_FILE:
        side = side_path(path, ".data")
        outside = _set_aside([w for w in weights if w[1].nbytes >= _EXTERNAL_BYTES], side.name)
        files = {path: _pieces(model, weights)} | ({side: outside} if outside else {})
        if _length(files[path]) > LARGEST_FILE:
            limit = "exceeds ONNX's limit of 2 GiB even without its weights"
            raise NpucError(f"{path}: the model {limit}")
    # Reserving forgoes ext4's flush on a rename, so a file that replaces its source goes without.
    in_place = any(map(was_read, files))
    with atomic_write(*files) as streams:
        for stream, contents in zip(streams, files.values(), strict=True):
            with nullcontext() if in_place else reserved(stream, _length(contents)):
                for piece in contents:
                    if isinstance(piece, bytes):
                        stream.write(piece)
                    else:
                        _write_array(stream, piece)
    return list(files)


def _length(pieces: list[Piece]) -> int:
    return sum([len(piece) if isinstance(piece, bytes) else piece.nbytes for piece in pieces])


def _pieces(model: pb.ModelProto, weights: list[Weight]) -> list[Piece]:
    """The file as bytes and arrays. A message's fields may come in any order."""
    graph: list[Piece] = [model.graph.SerializeToString()]
    for tensor, array in weights:
        head = tensor.SerializeToString()
        if tensor.data_location == pb.TensorProto.EXTERNAL:
            graph.append(prefix(_INITIALIZER, len(head)) + head)
            continue
        head += prefix(_RAW_DATA, array.nbytes)
        head = prefix(_INITIALIZER, len(head) + array.nbytes) + head
        graph += [head + array.tobytes()] if array.nbytes < _PAGE_BYTES else [head, array]
    return [without(model, "graph").SerializeToString(), prefix(_GRAPH, _length(graph)), *graph]


def _set_aside(weights: list[Weight], location: str) -> list[Piece]:
    """Lay weights out in a side file. Large ones start on a page, so that runtimes can map them."""
    pieces: list[Piece] = []
    offset = 0
    for tensor, array in weights:
        gap = -offset % (_PAGE_BYTES if array.nbytes >= 2**20 else 16)
        point_outside(tensor, location, offset + gap, array.nbytes)
        pieces += bytes(gap), array
        offset += gap + array.nbytes
    return pieces


def _write_array(stream: BinaryIO, array: Array) -> None:
    """Write in row-major order, holding no more than a chunk in memory."""
    if array.nbytes <= _CHUNK_BYTES:
        stream.write(_row_major(array).reshape(-1).view(np.uint8).data)
        release(array)
    elif len(array) == 1:
        _write_array(stream, array[0])
    else:
        _write_array(stream, array[: len(array) // 2])
        _write_array(stream, array[len(array) // 2 :])


def _row_major(array: Array) -> Array:
    """A transposed matrix is copied in strips that fit the cache, which is four times as fast."""
    if array.ndim != 2 or array.flags.c_contiguous or len(array) < 256:
        return np.ascontiguousarray(array)
    copy = np.empty(array.shape, array.dtype)
    for start in range(0, array.shape[1], _STRIP):
        copy[:, start : start + _STRIP] = array[:, start : start + _STRIP]
    return copy
