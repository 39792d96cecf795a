"""`npuc-opt`: its flags, among which each pass has one."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from .arguments import ArgumentParser, ShowVersion, add_model_flags
from .process import run_process, say

_SWITCHES = {
    "--list-passes": "list the passes and their options",
    "--split-input-file": "treat each part between `// -----` lines as a file of its own",
    "--verify-diagnostics": "check errors against `// expected-error {{text}}` comments",
    "--verify-numerics": "run the IR before and after each pass, and compare the results",
    "--print-op-generic": "print MLIR's generic form, with every constant in the text",
    "--print-debuginfo": "also print each op's place in the text that it was read from",
    "--print-ir-before-all": "print the IR to stderr before each pass",
    "--print-ir-after-all": "print the IR to stderr after each pass",
    "--timing": "print the time of each step to stderr",
}


def argument_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="npuc-opt",
        usage="%(prog)s [FILE] [--PASS[=OPTIONS]]... [-p PIPELINE] [-o OUT] [flags]",
        description="Run passes on a model, in the order given, and print its IR.",
    )
    parser.add_argument(
        "file", nargs="?", default="-", help="a .mlir, .onnx or .tflite file; by default, stdin"
    )
    parser.add_argument(
        "-o", "--output", default="-", metavar="OUT", help="write IR, or a .onnx file, here"
    )
    parser.add_argument(
        "-p",
        "--pass-pipeline",
        action="append",
        dest="passes",
        default=[],
        metavar="PIPELINE",
        help="passes with their options, as `first,second{key=value key=value}`",
    )
    for flag, description in _SWITCHES.items():
        spellings = (
            [flag, f"--mlir-{flag[2:]}"] if flag.startswith(("--print", "--timing")) else [flag]
        )
        parser.add_argument(*spellings, action="store_true", help=description)
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
    parser.add_argument("--inputs", metavar="IN.npz", help="the inputs for --verify-numerics")
    add_model_flags(parser)
    return parser


def _parse_arguments(parser: ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    """Take each flag that is not the command's own for a pass, and keep the passes in order."""
    flags, rewritten = parser.flags, list[str]()
    for argument in arguments:
        flag, _, options = argument.partition("=")
        is_pass = flag.startswith("--") and flag not in (*flags, "--")
        rewritten.append(f"--pass-pipeline={flag}{{{options}}}" if is_pass else argument)
    return parser.parse(rewritten)


def opt(arguments: Sequence[str]) -> int:
    flags = _parse_arguments(parser := argument_parser(), arguments)
    # Imported here, once the collector is off and the flags are known to be right.
    from .from_flags import command_files, load_plugins
    from .opt_session import Session
    from .pipelines import list_passes, passes_from

    load_plugins(flags)
    if flags.list_passes:
        print(list_passes())
        return 0
    session = Session(flags, passes_from(flags.passes, parser.flags))
    with command_files(flags):
        status = session.run()
    if flags.timing:
        for step, seconds in [*session.seconds.items(), ("total", sum(session.seconds.values()))]:
            say(f"{seconds * 1e3:10.1f} ms  {step}")
    return status


def main() -> None:
    run_process(opt)
