"""Lets the DMA engine move one tile while another is computed."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from ..dialects import loop, npu
from ..dialects.graph.order import dense_strides
from ..dialects.locations import located
from ..passes.base import Pass
from ..passes.options import Options


class DoubleBuffer(Pass):
    """In each `pipelined` nest, double the buffers that DMA fills or drains in a loop.

    A tile gets a second copy, and a ring twice the rows. A buffer in a `slot` stays as it is.
    """

    name = "double-buffer"
    takes = ("npu",)

    def run(self, module: ModuleOp, options: Options) -> None:
        for nest in loop.walk(module):
            if isinstance(nest, loop.Nest) and nest.pipelined:
                for buffer in loop.walk(nest):
                    if isinstance(buffer, npu.Sram) and buffer.slot < 0 and _moves(buffer):
                        _double(buffer)
                nest.pipelined, nest.double_buffered = False, True


def _moves(buffer: npu.Sram) -> list[npu.Dma]:
    """The copies that fill it, or drain it off the chip."""
    return [
        dma
        for use in buffer.result.uses
        if isinstance(dma := use.operation, npu.Dma)
        and (dma.target is buffer.result or not loop.allocation(dma.target).on_chip)
    ]


def _double(buffer: npu.Sram) -> None:
    if buffer.place is not None:
        raise located(buffer, "has its address already; run --double-buffer before --allocate")
    if (axis := buffer.type.ring) is not None:
        Rewriter.replace_value_with_new_type(buffer.result, _longer_ring(buffer.type, axis))
    elif isinstance(buffer.parent_op(), loop.For) and not _is_moved_in_parts(buffer):
        buffer.copies = 2


def _longer_ring(ring: loop.BufferType, axis: int) -> loop.BufferType:
    extents = list(ring.held)
    extents[axis] = min(2 * extents[axis], ring.static_shape[axis])
    order = sorted(range(ring.rank), key=lambda a: (-ring.strides[a], ring.held[a] == 1))
    return loop.BufferType.of(ring.tensor, dense_strides(extents, order), extents, axis)


def _is_moved_in_parts(buffer: npu.Sram) -> bool:
    """Whether it is filled or drained bit by bit, so that it needs no twin."""
    moves = _moves(buffer)
    return any(dma.parent is not buffer.parent or dma.box != moves[0].box for dma in moves)
