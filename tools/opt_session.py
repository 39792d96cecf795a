"""One run of `npuc-opt`: reads, runs the passes, and writes."""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.module import functions, input_names, name_inputs, verify
from ..errors import NpucError
from ..formats import files, models, text
from ..formats.text.context import with_dialects
from ..formats.text.printer import Form
from ..passes.base import Compilation
from ..passes.options import Options
from . import diagnostics
from .from_flags import load_model, options_from, show_remarks
from .process import report, say

SEPARATOR = "// -----\n"
_SEPARATOR_LINE = re.compile(r"^[ \t]*// -{5,}[ \t\r]*(?:\n|\Z)", re.MULTILINE)


def run_pass(compiler_pass: ModulePass, module: ModuleOp, options: Options) -> None:
    compiler_pass.apply(with_dialects(Compilation(options=options)), module)


class Session:
    def __init__(self, flags: argparse.Namespace, steps: Sequence[ModulePass]) -> None:
        self.flags, self.steps = flags, steps
        self.form = Form(flags.print_op_generic, flags.print_debuginfo)
        self.seconds: dict[str, float] = {}

    @contextmanager
    def timed(self, step: str) -> Generator[None]:
        start = time.perf_counter()
        yield
        self.seconds[step] = self.seconds.get(step, 0) + time.perf_counter() - start

    def text_of(self, module: ModuleOp) -> str:
        return text.to_text(module, self.form)

    def transform(self, read: Callable[[], ModuleOp]) -> ModuleOp:
        with self.timed("read"):
            module = read()
        for function in functions(module) if self.form.generic else ():
            name_inputs(function, input_names(function))  # MLIR renames every value
        for compiler_pass in self.steps:
            run, options = partial(run_pass, compiler_pass), options_from(self.flags)
            if self.flags.print_ir_before_all:
                sys.stderr.write(f"// IR before {compiler_pass.name}\n{self.text_of(module)}")
            with self.timed(compiler_pass.name):
                if self.flags.verify_numerics:
                    from .verifying import run_verified

                    verdict = run_verified(run, module, options, self.flags.inputs)
                    say(f"{compiler_pass.name}: {verdict}")
                else:
                    run(module, options)
            show_remarks(self.flags, options)
            if self.flags.print_ir_after_all:
                sys.stderr.write(f"// IR after {compiler_pass.name}\n{self.text_of(module)}")
            with self.timed("verify"):
                verify(module)
        return module

    def run(self) -> int:
        flags, shapes, values = self.flags, dict(self.flags.shape), dict(self.flags.value)
        name = "<stdin>" if flags.file == "-" else flags.file
        if Path(name).suffix.lower() in (".onnx", ".tflite"):
            return self.write(self.transform(lambda: load_model(flags, name)))
        models.check_signature(name, flags.signature)
        source = sys.stdin.buffer.read() if flags.file == "-" else files.map_file(name)
        models.check_kind(name, source)

        def read(part: str, first_line: int = 1) -> ModuleOp:
            module = models.with_shapes(text.parse_text(part, name, first_line), shapes)
            return models.with_values(module, values)

        content = files.decode(source, name)
        if flags.split_input_file or flags.verify_diagnostics:
            return self.run_parts(content, name, read)
        return self.write(self.transform(partial(read, content)))

    def run_parts(self, content: str, name: str, read: Callable[[str, int], ModuleOp]) -> int:
        """Run each part of a test file, whether or not the others fail."""
        printed, failed, line = list[str](), False, 1
        for part in _SEPARATOR_LINE.split(content) if self.flags.split_input_file else [content]:
            failure = None
            try:
                module = self.transform(partial(read, part, line))
                with self.timed("write"):
                    printed.append(self.text_of(module))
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
        output, suffix = self.flags.output, Path(self.flags.output).suffix.lower()
        with self.timed("write"):
            if output == "-":
                sys.stdout.write(self.text_of(module))
            elif suffix in (".onnx", ".tflite", ".c") or models.is_tosa(output):
                models.save(module, output)
                if notice := models.rounding_notice(module, output):
                    say(f"note: {notice}")
            else:
                text.save(module, output, self.form)
        return 0
