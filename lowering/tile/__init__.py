"""`tile`: carries out a schedule as loops on tensors, or says why it cannot work."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import graph as g
from ...dialects import loop
from ...dialects.locations import located
from ...dialects.module import functions
from ...passes.base import Pass
from ...passes.dead import discard, is_dead
from ...passes.options import Options
from ...targets.machine import Target, recorded_target
from ..editing import replace_values
from ..nests.common import CannotNest
from ..reading.boundary import npu_blocks
from .builder import NestBuilder
from .chain import ChainLoops
from .plan import NestPlan, read_plans
from .tiled import TiledLoops


class TileNests(Pass):
    """Turn each `loop.chain` and `loop.tiled` into loops that make tensors a box at a time."""

    name = "tile"
    takes = ("schedule",)
    gives = "tiles"

    def run(self, module: ModuleOp, options: Options) -> None:
        target = recorded_target(module)
        for block in (x for function in functions(module) for x in npu_blocks(function.body.block)):
            plans = list(read_plans(block, target))
            # The plans name the stages' results, so nothing is replaced until all are built.
            nests = [(plan, _build(plan, target)) for plan in plans if plan.stages]
            replace_values({old: new for pair in nests for old, new in _insert(*pair)})
            discard(plan.op for plan in plans)
            _erase_stages(block)


def _build(plan: NestPlan, target: Target) -> loop.TensorNest:
    op, b = plan.op, NestBuilder(plan)
    try:
        if isinstance(op, loop.Chain):
            loops = ChainLoops(plan, op, target)
        else:
            assert isinstance(op, loop.Tiled)
            loops = TiledLoops(plan, op, target)
        lead = loops.lead()
    except CannotNest as error:
        raise located(error.stage.op, f"cannot run in its {op.name}: {error.reason}") from None
    loops.write(b)
    nest = loop.TensorNest.around(
        b.finish(),
        op.operands,
        label=" + ".join(kernel.label for kernel in b.kernels),
        layers=[kernel.layer for kernel in b.kernels],
        kernels=[kernel.number for kernel in b.kernels],
        double_buffer=op.double_buffer,
        lead=lead,
    )
    nest.location = op.location
    return nest


def _insert(plan: NestPlan, nest: loop.TensorNest) -> Iterable[tuple[SSAValue, SSAValue]]:
    """Put a nest after its stages. Pair each of their results with the nest's."""
    for view in plan.views:
        view.detach()
    Rewriter.insert_op([nest, *plan.views], InsertPoint.after(plan.stages[-1].op))
    return zip([stage.result for stage in plan.outputs[::-1]], reversed(nest.results), strict=False)


def _erase_stages(block: Block) -> None:
    for op in reversed(block.ops):
        if isinstance(op, g.StageOp) and op.result.first_use:  # by a view that skips it
            Rewriter.replace_op(op, loop.Empty.make(types=op.result_types))
        elif isinstance(op, g.StageOp) or (isinstance(op, g.Op) and is_dead(op)):
            discard([op])
