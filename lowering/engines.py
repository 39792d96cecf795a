"""Gives each buffer its memory and each instruction its engine."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from ..dialects import loop, npu
from ..passes.registry import compiler_pass
from ..passes.rule import Options

_COUNTERPARTS: dict[type, type] = {loop.Array: npu.Dram, loop.Buffer: npu.Sram, loop.Copy: npu.Dma}


@compiler_pass("select-engines")
def select_engines(module: ModuleOp, options: Options) -> None:
    """Turn `loop` buffers and instructions into the NPU's own."""
    # Each npu op extends its loop op, so its operands, uses and attributes carry over in place.
    for op in loop.walk(module):
        if type(op) is loop.Compute:
            op.__class__ = npu.ENGINES[op.body.engine]
        elif type(op) in _COUNTERPARTS:
            op.__class__ = _COUNTERPARTS[type(op)]
