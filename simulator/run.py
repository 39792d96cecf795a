"""Runs a module at whatever level it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..dialects.levels import level_of
from ..dialects.module import entry
from ..passes.specialize import bind_inputs
from .interpreter import Host, interpret


def run(module: ModuleOp, inputs: Sequence[Any], host: Host) -> list[Any]:
    if (level := level_of(module)) == "c":
        from .native import Executable

        return Executable(module).run(inputs)
    if level not in ("loop", "npu"):
        return interpret(entry(module), inputs, host)
    from .program import Simulation

    bind_inputs(entry(module), inputs)
    return Simulation(module, host).run(inputs)
