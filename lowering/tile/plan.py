"""Reads a function's schedule, and checks what does not depend on the kind of nest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import graph as g
from ...dialects import loop
from ...dialects.locations import located
from ...passes.dead import discard
from ...targets.machine import Target
from ..editing import replace_values
from ..nests.common import Residence
from ..nests.lives import TensorLives
from ..reading.network import Network
from ..reading.stage import Stage


class NestPlan(NamedTuple):
    """A `loop.chain` or a `loop.tiled`, that has left the function, and the ops that it held."""

    op: loop.PlannedNest
    stages: list[Stage]
    outputs: list[Stage]
    """The stages whose results are read after the nest."""
    views: dict[g.Op, None]
    """The views of the stages' results, in order."""
    residence: Residence

    def why_not_overwritten(self) -> str | None:
        """Why no kind of nest could put its result where the tensor that it names is."""
        if not {self.op.overwrites, self.stages[-1].result} <= self.residence.tensors:
            return "the nest must read it, and both it and the result must be resident"
        return None if self.op.overwrites in self.residence.dying else "it is read after the nest"


def read_plans(block: Block, target: Target) -> Iterator[NestPlan]:
    """Take the stages back out of their nests, so that each tensor is one value again."""
    nests = [op for op in block.ops if isinstance(op, loop.PlannedNest)]
    contents = _inline(nests)
    network = Network(block)
    lives = TensorLives(network, target)
    last_read, resident = lives.last_read, set(lives.host_values)
    held = network.boundary.on_chip(target)
    unplanned: dict[Operation, int] = {stage.op: k for k, stage in lives.stages.items()}
    for nest, ops in contents.items():
        # A stage that nothing reads is no step of the network.
        steps = [unplanned.pop(op) for op in ops if op in unplanned]
        stages, end = [lives.stages[k] for k in steps], max(steps, default=0)
        outputs = [stage for stage in stages if last_read[stage.result] > end]
        for stage in outputs:
            if not (stage.op.resident or target.dram_writable):
                raise located(
                    stage.op, f"must be resident, as '{target.name}' cannot write to DRAM"
                )
        resident.update(stage.result for stage in outputs if stage.op.resident)
        inputs = resident.intersection(x for k in steps for x in lives.reads[k])
        kept = resident.intersection(stage.result for stage in outputs)
        dying = frozenset(x for x in inputs if last_read[x] <= end) - held
        residence = Residence(held | inputs | kept, dying)
        if stage := network.spoiler(stages, rolls=isinstance(nest, loop.Chain)):
            raise located(stage.op, "writes over a value that its nest reads; give it its own")
        yield NestPlan(nest, stages, outputs, _views(stages, ops), residence)
    for op in unplanned:
        raise located(op, "is in no loop.chain or loop.tiled")


def _inline(nests: Sequence[loop.PlannedNest]) -> dict[loop.PlannedNest, list[Operation]]:
    contents, made = dict[loop.PlannedNest, list[Operation]](), dict[SSAValue, SSAValue]()
    for nest in nests:
        body = nest.body
        *contents[nest], last = body.ops
        for result, value in zip(nest.results, last.operands, strict=True):
            value = made[result] = made.get(value, value)
            value.name_hint = result.name_hint or value.name_hint
        discard([last])
        Rewriter.inline_block(body, InsertPoint.before(nest))
        nest.detach()
    replace_values(made)
    return contents


def _views(stages: Sequence[Stage], ops: Sequence[Operation]) -> dict[g.Op, None]:
    made, views = {stage.result for stage in stages}, dict[g.Op, None]()
    for op in ops:
        if isinstance(op, g.Op) and op.is_view and not made.isdisjoint(op.inputs):
            made.add(op.result)
            views[op] = None
    return views
