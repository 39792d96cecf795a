"""What `npuc compile` and `npuc run` share: budgets, the report, and the summary."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..api import Program
from ..compilation import compile_in_place
from ..errors import DoesNotFit
from ..formats.files import write_files
from ..passes.options import Options
from ..passes.remarks import Remarks
from ..reports import summary
from ..reports.budgets import Budgets
from ..targets.machine import load_target, parse_size, recorded_target
from .from_flags import options_from, show_remarks
from .process import say

OVER_BUDGET = 2


class Build:
    """One model's way from a command's flags to what the command prints."""

    def __init__(self, flags: argparse.Namespace) -> None:
        self.flags, self.name = flags, Path(flags.model).name
        self.remarks = Remarks() if flags.report or flags.remarks else None
        self.options = options_from(flags, self.remarks)
        flash = None if flags.max_flash is None else parse_size(flags.max_flash)
        self.budgets = Budgets(flags.max_ms, flags.max_host_ops, flash)

    def compile(
        self, module: ModuleOp, options: Options | None = None, *, across: bool = True
    ) -> None:
        choices = self.flags.target, self.flags.sram, self.flags.objective
        compile_in_place(module, *choices, options or self.options, across=across)

    @contextmanager
    def explaining_misfit(self, fresh_model: Callable[[], ModuleOp]) -> Generator[None]:
        """If the model does not fit, the report shows it in the least SRAM that would do."""
        try:
            yield
        except DoesNotFit as error:
            if self.flags.report and error.least:
                from ..reports.pages.report import Misfit, page

                module, options = fresh_model(), replace(self.options, remark=None)
                machine = load_target(self.flags.target or recorded_target(module), self.flags.sram)
                compile_in_place(module, machine, error.least, self.flags.objective, options)
                text = page(self.name, Program(module), misfit=Misfit(error, machine.sram))
                write_files({self.flags.report: text})
            raise

    def missed(self, program: Program) -> dict[str, str]:
        return self.budgets.missed(program.stats, program.target)

    def report(self, program: Program, from_graph: bool) -> str:
        from ..reports.pages.report import page

        remarks = self.remarks.listed() if self.remarks and from_graph else None
        return page(self.name, program, remarks, self.missed(program))

    def finish(self, program: Program, data: Mapping[str, object], *paragraphs: str | None) -> int:
        """Print the summary, with more `data` as JSON or else more text, and give the status."""
        show_remarks(self.flags, self.options)
        missed = self.missed(program)
        if self.flags.json:
            print(summary.as_json(program, self.flags.model, missed=list(missed), **data))
        else:
            print("\n\n".join(filter(None, (summary.as_text(program), *paragraphs))), flush=True)
        for flag, why in missed.items():
            say(f"error: missed --{flag}: {why}")
        return OVER_BUDGET if missed else 0
