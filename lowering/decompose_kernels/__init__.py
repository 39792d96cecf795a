"""The `decompose-kernels` pass: primitives on plain types, and what the host must run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from ...dialects import graph as g
from ...dialects.graph import Value
from ...dialects.locations import set_hint
from ...dialects.module import functions
from ...passes.base import Pass
from ...passes.dead import discard, remove_dead
from ...passes.options import Options
from ...passes.specialize import require_sizes
from ...passes.sweeper import Sweeper
from ...targets.machine import Target, load_target, record_target, recorded_target
from ..expand_recurrent import expand_recurrent
from .conversions import converts_on_bits
from .patterns import DecomposeKernel, ReturnPlain, is_encoded, stored_type


@dataclass(frozen=True)
class DecomposeKernels(Pass):
    """Expand kernels into primitives on plain types, and mark what the host must run, and why.

    It records the target in the module, for the later passes. That is `edge`, unless one is
    given or recorded already. An op whose least tile would outgrow that target's SRAM becomes
    ops on shorter axes, and attention over many keys becomes an online softmax.
    """

    name = "decompose-kernels"
    gives = "primitives"
    target: str = ""
    sram: str = ""

    def run(self, module: ModuleOp, options: Options) -> None:
        target = load_target(self.target or recorded_target(module), self.sram or None)
        for function in functions(module):
            require_sizes(function, "the NPU")
            expand_recurrent(function.body.block, target)
            _decompose(function.body.block, target)
        record_target(module, target)


def _decompose(block: Block, target: Target) -> None:
    pattern = DecomposeKernel(target, converts_on_bits(block, target))
    encoded = [arg for arg in block.args if is_encoded(arg)]
    for arg in encoded:
        plain = block.insert_arg(stored_type(cast(Value, arg)), arg.index)
        pattern.plain[arg] = cast(Value, plain)
        set_hint(plain, arg.name_hint)
    remove_dead(block)
    Sweeper(block).sweep(pattern, ReturnPlain(pattern.plain))
    discard(reversed(pattern.replaced))
    remove_dead(block)
    for arg in encoded:
        block.erase_arg(arg)
    for inner in [x for op in block.ops if isinstance(op, g.Control) for x in op.blocks]:
        _decompose(inner, target)
