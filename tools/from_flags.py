"""Turns the flags that commands share into guarded files, plug-ins, a model and options."""

from __future__ import annotations

import argparse
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..formats import files, models
from ..passes.options import Options
from ..passes.remarks import Remarks
from ..plugins import load_installed, load_plugin
from .process import say

_OUTPUT_FLAGS = ("output", "outputs", "report", "trace", "csv", "plot")


@contextmanager
def command_files(flags: argparse.Namespace) -> Generator[None]:
    """Keep a command's inputs from being replaced, and refuse a bad output before any work."""
    given = {key: value for key, value in vars(flags).items() if value}
    model = given.get("model", given.get("file", "-"))
    inputs = dict.fromkeys(flags.load_plugin, "a plug-in")
    if "inputs" in given:
        inputs[flags.inputs] = "the file of inputs"
    if "calibration" in given:
        inputs[flags.calibration] = "the file of samples"
    if "target" in given:
        from ..targets.machine import PRESETS

        for target in [flags.target] if isinstance(flags.target, str) else flags.target:
            inputs[str(PRESETS.get(target, target))] = "the target file"
    if given.get("command") != "optimize" or _suffix(model) != _suffix(flags.output):
        inputs["/dev/stdin" if model == "-" else model] = "the model"
    outputs = [given[key] for key in _OUTPUT_FLAGS if given.get(key, "-") != "-"]
    with files.protecting(inputs):
        files.side_files_of(model)  # once looked up, they are known wherever they lie
        files.check_writable(*outputs)
        yield


def _suffix(path: str) -> str:
    return Path(path).suffix.lower()


def load_plugins(flags: argparse.Namespace) -> None:
    load_installed()
    for file in flags.load_plugin:
        load_plugin(file)


def load_model(
    flags: argparse.Namespace, path: files.PathLike, shapes: models.Shapes | None = None
) -> ModuleOp:
    """`shapes` takes the place of `--shape`."""
    shapes = dict(flags.shape) if shapes is None else shapes
    return models.load(path, shapes, flags.bind_inputs, dict(flags.value), flags.signature)


def options_from(flags: argparse.Namespace, remarks: Remarks | None = None) -> Options:
    remarks = remarks or (Remarks() if flags.remarks else None)
    return Options(lossy=flags.lossy, disabled=frozenset(flags.disable), remark=remarks)


def show_remarks(flags: argparse.Namespace, options: Options) -> None:
    if flags.remarks and isinstance(options.remark, Remarks):
        for remark in options.remark.listed():
            say(remark)
