"""Which files hold a model's weights, and which models read a file."""

from __future__ import annotations

import mmap
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...errors import NpucError
from ..wire import WEIGHT_ROUTES, delimited, spans_around
from .reading import HEAD_BYTES, PathLike, read_head

_ONNX_START = b"\x08"  # `ir_version`, the first field
_STARTS = {".onnx": _ONNX_START, ".mlir": (b"builtin.module", b'"builtin.module"')}
"""How the models that npuc writes begin."""
_ONNX_LOCATION = re.compile(rb"\n\x08location\x12")
_LONG_BYTES = 2**14
"""A tensor of this size holds its own data, and so names no file."""
_SMALL_FILE_BYTES = 2**22
"""Up to this size, searching every byte is quicker than stepping over the weights."""
_TEXT_WEIGHTS = rb'weights\s*=\s*"((?:[^"\\\n]|\\.)*)"'
_ESCAPE = rb"\\(?:([0-9A-Fa-f]{2})|.)"

_seen: defaultdict[tuple[int, int], set[Path]] = defaultdict(set)
"""For each side file that this process has looked up, the models that named it."""


def side_file(model: PathLike, name: str) -> Path:
    """Find a file that a model names. It must be a regular file inside the model's own folder."""
    if "\0" in name:
        raise NpucError(f"{model}: {name!r} is not a file name")
    path = _located(model, name)
    if os.path.isabs(name) or not any(map(path.is_relative_to, _folders(model))):
        raise NpucError(f"{model}: the data file '{name}' lies outside the model's folder")
    if not os.path.isfile(path):
        raise NpucError(f"{model}: the data file '{name}' is missing")
    _seen[_identity(path)].add(Path(model).absolute())
    return path


def side_files_of(model: PathLike) -> list[Path]:
    """The files that hold a model's weights. The model is searched for them, and not parsed."""
    found: set[Path] = set()
    for name in _named_in(model):
        with suppress(NpucError):  # reading the model will say so
            found.add(side_file(model, name))
    return sorted(found)


def readers_of(path: PathLike) -> Iterator[Path]:
    """The models that read a file, or would if it existed.

    They are sought, under any name, in its folder and among those that this process has read.
    """
    models: set[str] = set()
    with suppress(OSError):
        models.update(map(str, _seen.get(_identity(path), ())))
    if not _is_plainly_a_model(path):
        for folder in set(_folders(path)):
            with suppress(OSError), os.scandir(folder) as entries:
                models.update(entry.path for entry in entries)
    for model in sorted(models):
        if any(same_file(_located(model, name), path) for name in _named_in(model)):
            yield Path(model)


def same_file(a: PathLike, b: PathLike) -> bool:
    """Whether two paths lead to one file, by any spelling or link. Neither need exist."""
    try:
        return os.path.samefile(a, b)
    except OSError:
        return os.path.realpath(a) == os.path.realpath(b)


def _identity(path: PathLike) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _folders(path: PathLike) -> tuple[Path, Path]:
    """A model cache links both a model and its data into one store, which counts as its folder."""
    return Path(os.path.realpath(Path(path).parent)), Path(os.path.realpath(path)).parent


def _located(model: PathLike, name: str) -> Path:
    folder, store = _folders(model)
    return Path(os.path.realpath((folder if os.path.lexists(folder / name) else store) / name))


def _is_plainly_a_model(path: PathLike) -> bool:
    """Then it is no side file, and replacing it costs no search of its folder."""
    with suppress(NpucError):
        if (start := _STARTS.get(Path(path).suffix)) and os.path.isfile(path):
            return read_head(path).startswith(start)
    return False


def _named_in(path: PathLike) -> set[str]:
    """The names of the side files in an ONNX model or in IR text. Any other file has none."""
    if not os.path.isfile(path):
        return set()
    try:
        with open(path, "rb", buffering=0) as file:
            head, name = file.read(HEAD_BYTES), os.fspath(path).lower()
            if head.startswith(_ONNX_START) or name.endswith(".onnx"):
                search = _onnx_names
            elif name.endswith(".mlir") or _is_text(head):
                search = _text_names
            else:
                return set()
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return {os.fsdecode(found) for found in search(data) if b"\0" not in found}
    except (NpucError, OSError, ValueError):
        return set()


def _is_text(head: bytes) -> bool:
    return b"{-#" in head or (b"module" in head and bool(re.search(rb"\bmodule\b", head)))


def _onnx_names(data: memoryview) -> Iterator[bytes]:
    if len(data) <= _SMALL_FILE_BYTES and not _ONNX_LOCATION.search(data):
        return
    for start, end in spans_around(data, 0, len(data), WEIGHT_ROUTES, _LONG_BYTES):
        for found in _ONNX_LOCATION.finditer(data, start, end):
            yield bytes(delimited(data, found.end(), end))


def _text_names(data: memoryview) -> Iterator[bytes]:
    def unescaped(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 16)]) if escape[1] else escape[0][1:]

    return (re.sub(_ESCAPE, unescaped, found[1]) for found in re.finditer(_TEXT_WEIGHTS, data))
