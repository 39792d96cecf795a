"""A function as its memory sees it: which buffers start and end at each of its ops."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation

from ...dialects import graph as g
from ...dialects import loop, npu
from ...dialects.locations import located
from ...dialects.variables import variables
from ...targets.machine import Target
from ..reading.host_memory import scratch_bytes
from .scratch import Scratch, packings


class Moment:
    """One op of a function's block, or of a branch's or a loop's."""

    def __init__(self, op: Operation, scratch: list[Scratch]) -> None:
        self.op, self.scratch = op, scratch
        """The ways to lay out the SRAM that only this op needs, the fastest first."""
        self.born: list[npu.Placed] = []
        self.dying: list[npu.Placed] = []
        self.inner: list[list[Moment]] = []
        """Of each block of a branch or a loop."""


def moments_of(block: Block, target: Target) -> list[Moment]:
    ops = list(block.ops)
    lifetimes = loop.Lifetimes(ops)
    for op in lifetimes.spans:
        if isinstance(op, loop.Allocation) and not isinstance(op, npu.Placed | loop.Row):
            raise located(op, "is in no memory yet; run --select-engines before --allocate")
    starts = [lifetimes.spans[op].first for op in ops]
    moments = [Moment(op, _scratch(op, lifetimes, target)) for op in ops]
    for moment in moments:
        if isinstance(moment.op, loop.Control):
            moment.inner = [moments_of(inner, target) for inner in moment.op.blocks]
    for memory in ops:
        if isinstance(memory, npu.Placed) and not memory.is_constant:
            first, last = _life(memory, lifetimes, target)
            moments[bisect_right(starts, first) - 1].born.append(memory)
            moments[bisect_right(starts, last) - 1].dying.append(memory)
    return moments


def take_out_variables(moments: Sequence[Moment]) -> list[npu.Sram]:
    """List the buffers of a function's variables, and leave them out of its moments."""
    function = moments[0].op.parent_op()
    state = {x.argument for x in variables(function)} if isinstance(function, FuncOp) else ()
    buffers = [x.op for x in moments if isinstance(x.op, npu.Sram) and x.op.initial in state]
    for moment in moments if buffers else ():
        moment.born, moment.dying = (
            [x for x in memories if x not in buffers] for memories in (moment.born, moment.dying)
        )
    return buffers


def _scratch(op: Operation, lifetimes: loop.Lifetimes, target: Target) -> list[Scratch]:
    if isinstance(op, loop.Nest):
        return packings(op, lifetimes)
    return [Scratch({}, scratch_bytes(op, target) if isinstance(op, g.Op) else 0)]


def _life(memory: npu.Placed, lifetimes: loop.Lifetimes, target: Target) -> loop.Life:
    """The host works in place: in what it reads, and in what it fills if it has no other memory."""
    spans = lifetimes.spans
    life = lifetimes.lives.get(memory, spans[memory])
    views = [use.operation for use in memory.result.uses if isinstance(use.operation, loop.View)]
    for use in (use for op in (memory, *views) for use in op.result.uses):
        if isinstance(read := use.operation, loop.Read):
            for reader in read.result.uses:
                life = life.hull(spans.get(reader.operation, life))
    if target.host_shares_sram and memory.on_chip and memory.initial is not None:
        maker = memory.initial.owner
        life = life.hull(loop.Life(0, 0) if isinstance(maker, Block) else spans[maker])
    return life
