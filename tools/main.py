"""`npuc`: the flags of each subcommand. The work is in the module of the same name."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Sequence
from importlib import import_module

from .arguments import ArgumentParser, ShowVersion, add_model_flags, comma_separated
from .process import run_process

OBJECTIVES = ("cycles", "traffic", "sram")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a positive whole number, not '{text}'")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not '{text}'")
    return int(text)


def _milliseconds(text: str) -> float:
    found = re.fullmatch(r"\s*((\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?)\s*(ms)?\s*", text, re.I | re.A)
    if not found:
        raise argparse.ArgumentTypeError(f"expected milliseconds, such as 2.5, not '{text}'")
    return float(found[1])


def _add_build_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    presets = "edge (the default), mini, micro, ethos-u55-256, cpu, cortex-m4, cortex-m55"
    add("--target", metavar="NAME|FILE", help=f"{presets} or a TOML file")
    add("--sram", metavar="SIZE", help="another size of SRAM, such as 96K")
    _add_objective(parser)
    add("--json", action="store_true", help="print every figure, or the error, as JSON")
    add("--report", metavar="R.html", help="write a page that explains the cost, and works offline")
    add("--max-ms", type=_milliseconds, metavar="X", help="give status 2 if it may take longer")
    add("--max-host-ops", type=_count, metavar="N", help="give status 2 if the host runs more")
    add("--max-flash", metavar="SIZE", help="give status 2 if it needs more flash")


def _add_objective(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--objective", choices=OBJECTIVES, help="what to minimise; cycles by default"
    )


def _optimize_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="OUT", help="a .onnx, .mlir or .tosa.mlir file")
    add("--opset", type=_positive, metavar="N", help="write this ONNX opset, not the model's own")
    add("--verify", action="store_true", help="run the model and the written file, and compare")
    add("--inputs", metavar="IN.npz", help="the inputs for --verify; by default, made up")


def _quantize_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--calibration", required=True, metavar="SAMPLES.npz", help="typical inputs, by name")
    add("-o", "--output", required=True, metavar="OUT", help="a .onnx, .mlir or .tosa.mlir file")
    add("--integer-io", action="store_true", help="take and return int8, not floats")
    add("--keep-float", action="append", default=[], metavar="LAYER", help="leave it in floats")


def _compile_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="write a .mlir program, or .c for a CPU"
    )
    _add_build_flags(parser)


def _run_flags(parser: argparse.ArgumentParser) -> None:
    _add_build_flags(parser)
    add = parser.add_argument
    add("--inputs", metavar="IN.npz", help="the inputs by name; by default, random and checked")
    add("--outputs", metavar="OUT.npz", help="write the outputs by name")
    add("--seed", type=_count, default=0, metavar="N", help="the seed of the random inputs")
    add("--checked", action="store_true", help="prove that each read finds its operand")
    add("--compare-unfused", action="store_true", help="also show the cost with no fusion")
    add("--trace", metavar="T.json", help="write the engines' timeline for Perfetto")


def _sweep_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    many = {"action": "extend", "type": comma_separated}
    add("--sram", **many, metavar="SIZE,...", help="SRAM sizes; by default, each target's own")
    add("--target", **many, metavar="NAME|FILE,...", help="targets; edge by default")
    _add_objective(parser)
    add("-j", "--jobs", type=_positive, metavar="N", help="processes; by default, one a core")
    add("--csv", metavar="FILE", help="write the table as CSV")
    add("--plot", metavar="P.html", help="write a plot that works offline")


COMMANDS = {
    "optimize": ("Simplify a model, and write it as standard ONNX.", _optimize_flags),
    "quantize": ("Turn a float model into an int8 one.", _quantize_flags),
    "compile": ("Compile a model into a program for an NPU, or into C.", _compile_flags),
    "run": ("Run a model on the simulated NPU or as C, and show its cost.", _run_flags),
    "sweep": ("Compile a model for several SRAM sizes and targets.", _sweep_flags),
}


def argument_parser(names: Iterable[str] = COMMANDS) -> ArgumentParser:
    parser = ArgumentParser(prog="npuc", description="A compiler for neural networks.")
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True)
    for name in names:
        description, add_flags = COMMANDS[name]
        command = commands.add_parser(name, help=description, description=description)
        command.add_argument("model", metavar="MODEL", help="a .onnx, .tflite or .mlir file")
        add_flags(command)
        add_model_flags(command, remarks=name != "sweep")
    parser.commands = commands.choices
    return parser


def npuc(arguments: Sequence[str]) -> int:
    flags = argument_parser(COMMANDS.keys() & arguments[:1] or COMMANDS).parse(arguments)
    # Imported here, once the collector is off and the flags are known to be right.
    from .from_flags import command_files, load_plugins

    with command_files(flags):
        load_plugins(flags)
        return import_module(f".{flags.command}", __package__).command(flags)


def main() -> None:
    run_process(npuc)
