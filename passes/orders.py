"""Says in the IR how the data of large constants lies."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph as g
from ..dialects.graph.constants import INLINE_ELEMENTS
from ..dialects.graph.order import axis_order
from .walking import all_blocks, ops_of


def note_orders(module: ModuleOp) -> None:
    """Folding a transpose moves no weights, and lowering keeps them as they lie if it is told.

    It reads only the IR, so that it decides the same whether or not the module was saved.
    """
    for op in (op for block in all_blocks(module) for op in ops_of(block)):
        if isinstance(op, g.Constant) and not op.array.flags.c_contiguous:
            array = op.array
            if array.size > INLINE_ELEMENTS and all(array.strides):
                order = axis_order(array.strides)
                op.order = () if order == sorted(order) else tuple(order)
