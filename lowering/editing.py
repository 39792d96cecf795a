"""Edits of the IR whose cost does not grow with the operands of an op."""

from __future__ import annotations

from collections.abc import Mapping

from xdsl.ir import SSAValue


def replace_values(replacements: Mapping[SSAValue, SSAValue]) -> None:
    """`replace_all_uses_with`, for many at once: xDSL copies all operands to change one."""
    readers = {use.operation: None for old in replacements for use in old.uses}
    for reader in readers:
        reader.operands = [replacements.get(x, x) for x in reader.operands]
    for old, new in replacements.items():
        if new.name_hint is None:
            new.name_hint = old.name_hint
