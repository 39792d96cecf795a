"""Turns the commands' shared flags into plug-ins, options and checks of the rules."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from xdsl.dialects.builtin import ModuleOp

from ..api import rule_options
from ..dialects import graph as g
from ..errors import NpucError
from ..passes.rule import Options
from ..plugins import load_installed, load_plugin
from .process import say


def load_plugins(flags: argparse.Namespace) -> None:
    load_installed()
    for file in flags.load_plugin:
        load_plugin(file)


def options_from(flags: argparse.Namespace) -> Options:
    def remark(rule: str, op: g.Op, reason: str | None) -> None:
        layer = g.layer_name(op)
        say(f"{layer}: applied {rule}" if reason is None else f"{layer}: missed {rule}: {reason}")

    return rule_options(
        lossy=flags.lossy, disable=flags.disable, remark=remark if flags.remarks else None
    )


def apply(
    run: Callable[[ModuleOp, Options], object], module: ModuleOp, options: Options, *, verify: bool
) -> None:
    if verify:
        raise NpucError("this build cannot compare results")
    run(module, options)
