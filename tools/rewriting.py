"""Turns the commands' shared flags into plug-ins, options and checks of the rules."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..formats.onnx import run_opaque
from ..passes.remarks import Remarks
from ..passes.rule import Options
from ..plugins import load_installed, load_plugin
from .process import collect_garbage, say


def load_plugins(flags: argparse.Namespace) -> None:
    load_installed()
    for file in flags.load_plugin:
        load_plugin(file)


def options_from(flags: argparse.Namespace, remarks: Remarks | None = None) -> Options:
    remarks = remarks or (Remarks() if flags.remarks else None)
    return Options(lossy=flags.lossy, disabled=frozenset(flags.disable), remark=remarks)


def show_remarks(flags: argparse.Namespace, options: Options) -> None:
    if flags.remarks and isinstance(options.remark, Remarks):
        for remark in options.remark.listed():
            say(str(remark).replace("\n", "\\n"))


def execute(module: ModuleOp, inputs: Sequence[Any]) -> list[Any]:
    from ..simulator.run import run

    return run(module, inputs, run_opaque(module))


def run_verified(
    run: Callable[[ModuleOp, Options], Any], module: ModuleOp, options: Options
) -> str:
    """Run a pass, and hold its result to what the module computed before. Gives the verdict."""
    from ..simulator.numerics import verify_numerics

    collect_garbage()
    return verify_numerics(run, module, options, execute)
