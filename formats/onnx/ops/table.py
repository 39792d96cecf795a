"""Ops that name an ONNX op with the same operands and attributes, in `Op.onnx`."""

from __future__ import annotations

from functools import lru_cache, partial

from ....dialects import graph as g
from ..emitter import Emitter, Written, exporter
from ..node import Imported, Importer, Node


def table_importer(kind: str) -> Importer | None:
    return _importers(len(g.OPS)).get(kind)


def own_node(kind: type[g.Op]) -> str | None:
    """A subclass need not mean what its base does."""
    return kind.onnx if "onnx" in vars(kind) else None


@lru_cache(maxsize=1)
def _importers(count: int) -> dict[str, Importer]:
    """The count of ops is the cache's key, since a plug-in may add one at any time."""
    rows = [kind for kind in g.OPS.values() if own_node(kind)]
    return {str(kind.onnx): partial(_import, kind) for kind in rows}


def _import(kind: type[g.Op], n: Node) -> Imported:
    return n.b.many(kind, *n.all_operands(), **n.given(kind, *kind.fields))


@exporter(g.Op)
def _export(op: g.Op, e: Emitter) -> Written:
    kind = own_node(type(op))
    if kind is None or not e.has(kind):
        return None
    attributes = {key: value for key, value in op.attrs.items() if key not in g.Op.fields}
    return e.nodes(kind, len(op.results), *op.inputs, **attributes)
