"""How each family of ops is imported and exported. Differences between opsets end here."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from ....dialects import graph as g
from ..emitter import Exporter, entered_for
from ..lines import SINCE
from ..node import IMPORTERS, Importer
from .table import own_node, table_importer

# Where two export one op, the later is asked first.
_COMMON = (
    ".constants", ".elementwise", ".movement", ".reductions", ".reshapes", ".slices", ".windows",
    ".norms", ".attention", ".spellings",
)  # fmt: skip
_RARE = (
    ".control", ".opaque", ".recurrent", ".resize", ".sequences", ".quantized", ".qoperators",
    ".control_writing",
)  # fmt: skip
for _family in _COMMON:
    import_module(_family, __package__)


@cache
def load_rare_families() -> None:
    """They wait for the first op that no common family knows."""
    for family in _RARE:
        import_module(family, __package__)


def exporters_for(kind: type[g.Op], quantized: bool) -> list[Exporter[g.Op]]:
    """Those to ask, in order. The last, for any op, is the table's."""
    if quantized or not (own_node(kind) or entered_for(kind, quantized)[:-1]):
        load_rare_families()
    return entered_for(kind, quantized)


def importer_for(kind: str, opset: int) -> Importer | None:
    if opset < SINCE.get(kind, 0):
        return None
    if (found := IMPORTERS.get(kind) or table_importer(kind)) is None:
        load_rare_families()
    return found or IMPORTERS.get(kind)
