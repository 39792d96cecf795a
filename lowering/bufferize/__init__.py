"""`bufferize`: gives each tensor its memory, and turns views and `loop.take` into copies."""

from __future__ import annotations

from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects import graph as g
from ...dialects import loop
from ...dialects.locations import located
from ...dialects.module import functions
from ...passes.base import Pass
from ...passes.dead import discard
from ...passes.options import Options
from ...targets.machine import recorded_target
from ..reading.boundary import sequenced
from ..reading.network import runs_on_host
from .control import ControlBufferizer
from .memories import Memories
from .nest import NestBufferizer, merge_versions


class Bufferize(Pass):
    """Put the tensors in arrays, buffers and rings, each just large enough for the boxes in use."""

    name = "bufferize"
    takes = ("tiles",)
    gives = "loop"

    def run(self, module: ModuleOp, options: Options) -> None:
        for function in functions(module):
            memories = Memories(recorded_target(module), function.body.block)
            memories.place_variables()
            _bufferize(memories)


def _bufferize(memories: Memories) -> None:
    boundary, ops, replaced = memories.boundary, memories.ops, list[Operation]()
    origins = merge_versions([op for op in ops if isinstance(op, loop.TensorNest)])
    memories.take_from_host(boundary.host_arguments)
    for op in ops:
        if isinstance(op, g.Constant):
            continue
        memories.work_before(op)
        if isinstance(op, loop.TensorNest):
            memories.insert(NestBufferizer(op, origins[op], memories).bufferize())
            replaced.append(op)
        elif isinstance(op, loop.Empty) or (isinstance(op, g.Op) and op.is_view):
            replaced.append(op)
        elif control := sequenced(op):
            ControlBufferizer(control, memories).bufferize(_bufferize)
            replaced.append(op)
        elif isinstance(op, g.Yield):
            hosted = (
                x for k, x in enumerate(g.yielded(boundary.block)) if k not in boundary.stored
            )
            op.operands = list(map(memories.for_host, hosted))
        elif runs_on_host(op) or op is ops[-1]:
            op.operands = [memories.for_host(cast(g.Value, x)) for x in op.operands]
            memories.work_before(op.next_op or op)
            memories.take_from_host(op.results)
        else:
            raise located(op, "must be in a loop.tensor_nest or a host kernel")
    discard(reversed(replaced))
