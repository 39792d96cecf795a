"""`plan-schedule`: one search for chains, tile sizes, loop order and what stays on the chip.

`space` lists the nests to try, `residency` the tensors that may stay between them, and `crossings`
pairs the two. `whole`, `tiled`, `chain` and `frugal` price nests, while `repeats`, `floors` and
`bids` see that nothing is priced twice or in vain. `search` finds the best sequence by `routes`,
and `ease` tells it where there is little to choose. Around it, `blocks` chooses among the
`holdings` and goes into branches and loops, and `moves` counts what placing adds. `record` writes
the result into the IR.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, StringAttr

from ...dialects import npu
from ...dialects.module import functions
from ...errors import unknown
from ...passes.base import Pass
from ...passes.options import Options
from ...targets.machine import recorded_target
from ..reading.network import Network
from .blocks import best_schedule
from .record import record
from .search import OBJECTIVES


@dataclass(frozen=True)
class PlanSchedule(Pass):
    """Group the stages into `loop.chain` and `loop.tiled` nests that fit the target's SRAM.

    `objective` is `cycles`, `traffic` or `sram`. With `across=false`, no kernels are chained and
    no tensor stays in SRAM between them.
    """

    name = "plan-schedule"
    takes = ("layouts",)
    gives = "schedule"
    objective: str = "cycles"
    across: bool = True

    def run(self, module: ModuleOp, options: Options) -> None:
        if self.objective not in OBJECTIVES:
            raise unknown("objective", self.objective, OBJECTIVES)
        target = recorded_target(module)
        module.attributes[npu.OBJECTIVE] = StringAttr(self.objective)
        for function in functions(module):
            record(best_schedule(Network(function.body.block), target, self.objective, self.across))
