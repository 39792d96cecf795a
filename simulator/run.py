"""Runs a module at whatever level it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..dialects.module import entry
from .interpreter import Host, interpret


def run(module: ModuleOp, inputs: Sequence[Any], host: Host) -> list[Any]:
    function = entry(module)
    if all(op.dialect_name() in ("graph", "func") for op in function.body.ops):
        return interpret(function, inputs, host)
    from .program import Simulation

    return Simulation(module, host).run(inputs)
