"""`npuc compile`: writes a model's program, if it keeps to its budgets."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from ..api import Program, save
from ..dialects.levels import level_of
from ..errors import NpucError
from ..formats import models
from ..formats.files import held_back, write_files
from ..targets.machine import Target, load_target, recorded_target
from .building import Build
from .from_flags import load_model
from .terminal import progress


def command(flags: argparse.Namespace) -> int:
    build = Build(flags)
    as_c = flags.output is not None and models.suffix_of(flags.output, [".mlir", ".c"]) == ".c"
    load = partial(load_model, flags, flags.model)
    with progress(f"reading {build.name}") as relabel:
        module = load()
        is_graph = level_of(module) == "graph"
        if as_c:
            _require_cpu(load_target(flags.target or recorded_target(module)))
        relabel("compiling")
        with build.explaining_misfit(load):
            build.compile(module)
        program = Program(module)
        is_within_budget = not build.missed(program)
        with held_back():
            if flags.report:
                write_files({flags.report: build.report(program, is_graph)})
            if flags.output is not None and is_within_budget:
                relabel(f"writing {Path(flags.output).name}")
                save(program, flags.output)
    return build.finish(program, {})


def _require_cpu(target: Target) -> None:
    if not target.core:
        raise NpucError(
            f"{target.name} is an NPU; for C, give --target cpu, cortex-m4 or cortex-m55"
        )
