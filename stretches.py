"""`lower-to-loop` and `lower-to-npu`: passes that each run a stretch of the pipeline."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from .compilation import between, choose_target, run_steps
from .dialects.levels import LEVELS
from .passes.base import Pass
from .passes.options import Options
from .targets.machine import load_target, record_target, recorded_target


@dataclass(frozen=True)
class LowerToLoop(Pass):
    """Run the steps from `decompose-kernels` to `bufferize`, with their options."""

    name = "lower-to-loop"
    takes = LEVELS[: LEVELS.index("loop")]

    target: str = ""
    sram: str = ""
    objective: str = "cycles"
    across: bool = True

    def run(self, module: ModuleOp, options: Options) -> None:
        choose_target(module, self.target, self.sram or None)
        settings = {"plan-schedule": {"objective": self.objective, "across": self.across}}
        run_steps(module, between("record-scales", "reserve-scratch"), options, settings)


@dataclass(frozen=True)
class LowerToNpu(Pass):
    """Run `select-engines`, `double-buffer` and `allocate`, after `lower-to-loop` if need be.

    The target is the one that the loops were scheduled for, unless another is given.
    """

    name = "lower-to-npu"
    takes = LEVELS[: LEVELS.index("c")]

    target: str = ""
    sram: str = ""

    def run(self, module: ModuleOp, options: Options) -> None:
        record_target(
            module, load_target(self.target or recorded_target(module), self.sram or None)
        )
        run_steps(module, between("record-scales", "allocate"), options, {})
