"""Gives each buffer its memory and each instruction its engine."""

from __future__ import annotations

from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..dialects import graph as g
from ..dialects import loop, npu
from ..passes.base import Pass
from ..passes.dead import discard
from ..passes.options import Options
from ..passes.walking import rewrite_ops

_COUNTERPARTS: dict[type[Operation], type[loop.LoopOp]] = {
    loop.Array: npu.Dram,
    loop.Buffer: npu.Sram,
    loop.Copy: npu.Dma,
}


class _Convert(RewritePattern):
    """Puts its counterpart before a `loop` op, on the memories that stand for its operands.

    A `loop.compute` goes to the engine that its anchor runs on.
    """

    def __init__(self) -> None:
        self.memories: dict[SSAValue, SSAValue] = {}
        self.replaced: list[Operation] = []

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if type(op) is g.Constant:
            return
        body = op.body if type(op) is loop.Compute else None
        kind = npu.ENGINES[body.engine] if body else _COUNTERPARTS.get(type(op))
        if kind is None:
            if not self.memories.keys().isdisjoint(op.operands):
                op.operands = [self.memories.get(x, x) for x in op.operands]
                rewriter.notify_op_modified(op)
            return
        new = kind.create(
            operands=[self.memories.get(x, x) for x in op.operands],
            result_types=[result.type for result in op.results],
            properties=op.properties,
            attributes=op.attributes,
            location=op.location,
            regions=[op.detach_region(0)] if body else (),
        )
        if isinstance(new, loop.Bodied):
            new.analysis = body
        for before, after in zip(op.results, new.results, strict=True):
            self.memories[before], after.name_hint = after, before.name_hint
        rewriter.insert(new)
        self.replaced.append(op)


class SelectEngines(Pass):
    """Turn `loop` buffers and instructions into the NPU's own."""

    name = "select-engines"
    takes = ("loop",)
    gives = "npu"

    def run(self, module: ModuleOp, options: Options) -> None:
        pattern = _Convert()
        rewrite_ops(partial(loop.walk, module), pattern, apply_recursively=False)
        discard(reversed(pattern.replaced))
