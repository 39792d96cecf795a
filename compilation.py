"""Runs the steps of the pipeline that a module has not passed yet."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from .dialects.levels import LEVELS, level_of
from .errors import NpucError
from .formats.onnx import vet_opaque
from .formats.text.context import with_dialects
from .passes.base import Compilation, Pass
from .passes.options import Options
from .pipeline import FOR_CPUS, STEPS, all_passes, beside
from .targets.machine import Target, load_target, record_target, recorded_target

FUSION = "operator-fusion"
_OPTIONAL = {"expand-opaque", "narrow-weights", FUSION}
"""The passes that a compile lets a caller disable like a rule."""


def run_steps(
    module: ModuleOp,
    steps: Iterable[str],
    options: Options,
    settings: Mapping[str, Mapping[str, object]],
) -> None:
    """Run those of these steps that the module has not passed, each with its `settings`."""
    passes, skipped = all_passes(), options.disabled & _OPTIONAL
    options = replace(options, disabled=options.disabled - skipped)
    context = with_dialects(Compilation(options=options))
    for step in steps:
        if step in FOR_CPUS and not recorded_target(module).core:
            continue
        kind: type[ModulePass] = passes[step]()
        if not issubclass(kind, Pass) or level_of(module) in kind.takes:
            for name in beside(step):
                if name not in skipped:
                    passes[name]()(**settings.get(name, {})).apply(context, module)


def between(first: str, last: str) -> list[str]:
    steps = list(STEPS)
    return steps[steps.index(first) : steps.index(last) + 1]


def choose_target(
    module: ModuleOp, target: Target | str | Path | None, sram: int | str | None
) -> Target:
    """Record the machine, unless the module is already lowered for another."""
    level, recorded = level_of(module), recorded_target(module)
    machine = load_target(target or recorded, sram)
    fixed = machine if _is_scheduled(module) else replace(machine, sram=recorded.sram)
    if level != "graph" and fixed != recorded:
        raise _already_scheduled(recorded)
    record_target(module, machine)
    return machine


def _is_scheduled(module: ModuleOp) -> bool:
    return LEVELS.index(level_of(module)) >= LEVELS.index("schedule")


def _already_scheduled(target: Target) -> NpucError:
    return NpucError(
        f"this program is already scheduled for {target.name} with {target.sram} bytes of "
        "SRAM; to choose a target, a size or an objective, start from the model"
    )


def compile_in_place(
    module: ModuleOp,
    target: Target | str | Path | None,
    sram: int | str | None,
    objective: str | None,
    options: Options,
    *,
    across: bool = True,
) -> None:
    """Take a module from its level to an NPU program. One that is placed stays as it is."""
    if level_of(module) == "c":
        raise NpucError("this is C in all but syntax; start from the model or its placed program")
    machine = choose_target(module, target, sram)
    if objective is not None and _is_scheduled(module):
        raise _already_scheduled(machine)
    settings: dict[str, dict[str, object]] = {
        FUSION: {"epilogue": machine.epilogue},
        "plan-schedule": {"objective": objective or "cycles", "across": across},
    }
    first = between("expand-opaque", "optimize-graph")
    run_steps(module, first, options, settings)
    vet_opaque(module)  # only now, since the rules may have removed what the host would refuse
    if not _is_placed(module):
        run_steps(module, list(STEPS)[len(first) :], options, settings)


def lowered_to_c(module: ModuleOp) -> ModuleOp:
    """A copy of a program that is placed for a CPU, as scalar code."""
    if level_of(module) != "c":
        all_passes()["lower-to-c"]()().apply(Compilation(), module := module.clone())
    return module


def _is_placed(module: ModuleOp) -> bool:
    if level_of(module) != "npu":
        return False
    from .dialects import loop, npu

    buffers = (op for op in loop.walk(module) if isinstance(op, npu.Sram))
    return all(buffer.place is not None for buffer in buffers)
