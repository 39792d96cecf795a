"""Writes operators.md from the tables of the importers and of the host."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from pathlib import Path

from npuc.formats.onnx.kernels import VETTED
from npuc.formats.onnx.kernels.table import Via
from npuc.formats.onnx.meanings import MEANINGS
from npuc.formats.onnx.ops import importer_for
from npuc.formats.onnx.protos import OPSETS
from npuc.formats.tflite.node import FAMILIES, converters_in

PAGE = Path(__file__).with_name("operators.md")

INTRODUCTION = """\
# Operators

<!-- Written by generate_operators.py; run `make docs`. -->

Each operator that npuc knows, by the furthest that it gets."""

ONNX_KINDS = {
    "Native": "These become [graph ops](dialects.md) when a model is read, so rules rewrite them."
    " Some of their forms stay [opaque](onnx.md#opaque-nodes).",
    "Expanded": "These stay opaque in `npuc optimize`, and are [expanded](onnx.md#expanded-nodes)"
    " into graph ops when a model is compiled.",
    "Host": "These run only [on the host](host.md).",
}

TFLITE = (
    "All but CUSTOM become graph ops. Any other operator is refused by name."
    " [TFLite models](tflite.md) gives the types and the limits."
)


def paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def by_domain(kinds: Iterable[str]) -> str:
    names: dict[str, list[str]] = {}
    for domain, _, name in sorted(kind.rpartition("::") for kind in kinds):
        names.setdefault(domain, []).append(name)
    rows = [f"| {f'`{d}`' if d else 'Standard'} | {', '.join(ops)} |" for d, ops in names.items()]
    return "\n".join(["| Domain | Ops |", "|---|---|", *rows])


def onnx_section() -> str:
    def reach(kind: str) -> str:
        if importer_for(kind, OPSETS[-1]):
            return "Native"
        is_expanded = kind in MEANINGS or VETTED[kind].compute is Via.DEFINITION
        return "Expanded" if is_expanded else "Host"

    parts = ["## ONNX"]
    for title, text in ONNX_KINDS.items():
        kinds = [kind for kind in VETTED if reach(kind) == title]
        parts += f"### {title}", paragraph(text), by_domain(kinds)
    return "\n\n".join(parts)


def tflite_section() -> str:
    families: dict[str, list[str]] = {}
    for kind, converter in sorted(x for name in FAMILIES for x in converters_in(name).items()):
        families.setdefault(converter.__module__.rpartition(".")[2], []).append(kind)
    rows = [f"| {name.title()} | {', '.join(families[name])} |" for name in sorted(families)]
    table = "\n".join(["| Family | Operators |", "|---|---|", *rows])
    return "\n\n".join(["## TFLite", paragraph(TFLITE), table])


def page() -> str:
    return "\n\n".join([INTRODUCTION, onnx_section(), tflite_section()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
