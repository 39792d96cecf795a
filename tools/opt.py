"""`npuc-opt`: runs passes on a model and prints its IR."""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import NpucError, unknown
from ..passes.registry import PASSES
from . import pipelines
from .process import ArgumentParser, add_model_flags, report, run_process, say

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

SEPARATOR = "// -----\n"
_SEPARATOR_LINE = re.compile(r"^[ \t]*// -{5,}[ \t\r]*(?:\n|\Z)", re.MULTILINE)
_SWITCHES = {
    "--list-passes": "list the passes and their options",
    "--split-input-file": "treat each part between `// -----` lines as a file of its own",
    "--verify-diagnostics": "check errors against `// expected-error {{text}}` comments",
    "--verify-numerics": "run the IR before and after each pass, and compare the results",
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
        parser.add_argument(flag, action="store_true", help=description)
    add_model_flags(parser)
    return parser


def _parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Take each flag that is not the command's own for a pass, and keep the passes in order."""
    parser = argument_parser()
    flags, rewritten = parser.flags, list[str]()
    for argument in arguments:
        flag, _, options = argument.partition("=")
        is_pass = flag.startswith("--") and flag not in (*flags, "--")
        rewritten.append(f"--pass-pipeline={flag}{{{options}}}" if is_pass else argument)
    return parser.parse_args(rewritten)


def _steps(pipeline_texts: Sequence[str]) -> Iterator[pipelines.Step]:
    for text in pipeline_texts:
        flag = text.partition("{")[0]
        if flag.startswith("--") and pipelines.find_pass(flag[2:]) is None:
            known = [*argument_parser().flags, *(f"--{name}" for name in PASSES)]
            raise unknown("pass or flag", flag, known)
        yield from pipelines.parse_pipeline(text.removeprefix("--"))


def _list_passes() -> None:
    passes = sorted(pipelines.all_passes().items())
    width = max(len(name) for name, _ in passes)
    for name, found in passes:
        print(f"--{name:{width}}  {pipelines.summary(found)}")
        for key, default in pipelines.option_defaults(found).items():
            print(f"    {key}={str(default).lower() if isinstance(default, bool) else default}")


class Session:
    """One run of the command."""

    def __init__(self, flags: argparse.Namespace) -> None:
        self.flags = flags
        self.steps = list(_steps(flags.passes))
        self.seconds: dict[str, float] = {}

    @contextmanager
    def timed(self, step: str) -> Generator[None]:
        start = time.perf_counter()
        yield
        self.seconds[step] = self.seconds.get(step, 0) + time.perf_counter() - start

    def transform(self, read: Callable[[], ModuleOp]) -> ModuleOp:
        from ..dialects.module import verify
        from ..formats.text import to_text
        from .rewriting import options_from, run_verified, show_remarks

        with self.timed("read"):
            module = read()
        for compiler_pass, keywords in self.steps:
            run, options = partial(compiler_pass.run, **keywords), options_from(self.flags)
            with self.timed(compiler_pass.name):
                if self.flags.verify_numerics:
                    say(f"{compiler_pass.name}: {run_verified(run, module, options)}")
                else:
                    run(module, options)
            show_remarks(self.flags, options)
            if self.flags.print_ir_after_all:
                sys.stderr.write(f"// IR after {compiler_pass.name}\n{to_text(module)}")
            with self.timed("verify"):
                verify(module)
        return module

    def run(self) -> int:
        from ..formats import files, models, text

        flags, shapes = self.flags, dict(self.flags.shape)
        name = "<stdin>" if flags.file == "-" else flags.file
        if Path(name).suffix.lower() in (".onnx", ".tflite"):
            return self.write(self.transform(lambda: models.load(name, shapes, flags.bind_inputs)))
        source = sys.stdin.buffer.read() if flags.file == "-" else files.map_file(name)
        models.check_kind(name, source)

        def read(part: str, first_line: int = 1) -> ModuleOp:
            return models.with_shapes(text.parse_text(part, name, first_line), shapes)

        content = files.decode(source, name)
        if flags.split_input_file or flags.verify_diagnostics:
            return self.run_parts(content, name, read)
        return self.write(self.transform(partial(read, content)))

    def run_parts(self, content: str, name: str, read: Callable[[str, int], ModuleOp]) -> int:
        """Run each part of a test file, whether or not the others fail."""
        from ..formats import files, text
        from . import diagnostics

        printed, failed, line = list[str](), False, 1
        for part in _SEPARATOR_LINE.split(content) if self.flags.split_input_file else [content]:
            failure = None
            try:
                module = self.transform(partial(read, part, line))
                with self.timed("write"):
                    printed.append(text.to_text(module))
            except NpucError as error:
                failure = error
            try:
                if self.flags.verify_diagnostics:
                    diagnostics.check(diagnostics.expectations(part, name, line), failure, name)
                elif failure:
                    raise failure
            except NpucError as error:
                report(error)
                failed = True
            line += part.count("\n") + 1
        if self.flags.output == "-":
            sys.stdout.write(SEPARATOR.join(printed))
        elif not failed:
            files.write_files({self.flags.output: SEPARATOR.join(printed)})
        return int(failed)

    def write(self, module: ModuleOp) -> int:
        from ..formats import models, text

        with self.timed("write"):
            if (output := self.flags.output) == "-":
                sys.stdout.write(text.to_text(module))
            elif Path(output).suffix.lower() in models.READS:
                models.save(module, output)
            else:
                text.save(module, output)
        return 0


def opt(arguments: Sequence[str]) -> int:
    flags = _parse_arguments(arguments)
    from .rewriting import load_plugins

    load_plugins(flags)
    if flags.list_passes:
        _list_passes()
        return 0
    session = Session(flags)
    status = session.run()
    if flags.timing:
        for step, seconds in [*session.seconds.items(), ("total", sum(session.seconds.values()))]:
            say(f"{seconds * 1e3:10.1f} ms  {step}")
    return status


def main() -> None:
    run_process(opt)
