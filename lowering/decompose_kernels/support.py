"""Which primitives a machine can run."""

from __future__ import annotations

from ...dialects import graph as g
from ...dialects.graph import Op
from ...targets.machine import Target


def why_unsupported(op: Op, target: Target) -> str | None:
    """Why the machine cannot run a primitive, in words that follow "because"."""
    if op.is_view or not op.inputs:
        return None
    if op.name in target.lacked_ops:
        return target.lack_of(op.name)
    if op.engine == "mac" and not target.mac_rate(dtype := op.x.type.dtype) > 0:
        return f"{target.name} has no {dtype} multipliers"
    if len(op.results) > 1:
        return f"{op.name} has no `decompose`, and an instruction has only one result"
    if op.engine == "mac":
        return None
    values = [op.result, *(x for x in op.inputs if not g.producer(x, g.Constant))]
    is_move = op.engine == "dma" or isinstance(op, g.SameBits)
    if is_move or target.has_floats or not any(x.type.is_float for x in values):
        return None  # any engine can move floats
    return f"{target.name} has no float arithmetic"
