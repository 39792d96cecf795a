"""How each family of ops is imported and exported. Differences between opsets end here."""

from __future__ import annotations

from ..emitter import SINCE
from ..node import IMPORTERS, Importer
from . import (
    constants,
    elementwise,
    movement,
    norms,
    opaque,
    reductions,
    reshapes,
    resize,
    slices,
    windows,
)
from .table import table_importer

__all__ = [
    "constants",
    "elementwise",
    "importer_for",
    "movement",
    "norms",
    "opaque",
    "reductions",
    "reshapes",
    "resize",
    "slices",
    "windows",
]


def importer_for(kind: str, opset: int) -> Importer | None:
    if opset < SINCE.get(kind, 0):
        return None
    return IMPORTERS.get(kind) or table_importer(kind)
