"""Reads TFLite models: float32, int8 and the older uint8."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp

from ...errors import NpucError
from ..files import PathLike, map_file
from .importer import import_graph
from .reader import read_graph


def load(path: PathLike, shapes: Mapping[str, Sequence[int]] | None = None) -> ModuleOp:
    """Import the main graph. A dynamic axis has the size in the file, unless `shapes` gives one."""
    data = map_file(path)
    try:
        return import_graph(read_graph(data), shapes or {})
    except NpucError as error:
        raise NpucError(f"{path}: {error}") from None
