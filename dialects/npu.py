"""The `npu` dialect: the machine's memories and instructions, inside the `loop` dialect's loops."""

from __future__ import annotations

from typing import ClassVar

from . import graph as g
from . import loop
from .fields import attribute, integer, require

UNPLACED = -1


class Dram(loop.Array):
    """A whole tensor in external memory. A constant's is read-only and has no address."""

    name = "npu.dram"
    address = attribute(integer, default=UNPLACED)


class Sram(loop.Buffer):
    """A `loop.buffer` at a byte address of the SRAM."""

    name = "npu.sram"
    address = attribute(integer, default=UNPLACED)


def is_constant(memory: loop.Allocation) -> bool:
    return any(isinstance(initial.owner, g.Constant) for initial in memory.operands)


class Dma(loop.Copy):
    """A strided or filling copy by the DMA engine, into, out of or within the SRAM."""

    name = "npu.dma"

    def verify_(self) -> None:
        super().verify_()
        ends = [loop.allocation(operand) for operand in self.operands]
        require(any(end.on_chip for end in ends), "neither end is in SRAM")
        require(not is_constant(ends[0]), "writes to a constant")


class EngineOp(loop.Compute):
    engine: ClassVar[str]

    def verify_(self) -> None:
        super().verify_()
        require(self.body.engine == self.engine, f"its body needs the {self.body.engine} engine")
        require(loop.allocation(self.target).on_chip, "must write to SRAM")
        for position, source in enumerate(self.sources):
            memory = loop.allocation(source)
            reachable = memory.on_chip or self.reads_off_chip(position, memory)
            require(reachable, f"operand {position} must be in SRAM")

    def reads_off_chip(self, position: int, memory: loop.Allocation) -> bool:
        return False


class Mac(EngineOp):
    """A convolution or matrix product, then elementwise ops. It may stream constant weights."""

    name = "npu.mac"
    engine = "mac"

    def reads_off_chip(self, position: int, memory: loop.Allocation) -> bool:
        return self.body.streamable[position] and is_constant(memory)

    def verify_(self) -> None:
        super().verify_()
        anchor = self.body.anchor
        early = anchor and any(isinstance(x.owner, g.Op) for x in anchor.inputs)
        require(not early, "the MAC array cannot compute its operands")


class Vector(EngineOp):
    """Elementwise work on the vector unit, around at most one pool or reduction."""

    name = "npu.vector"
    engine = "vector"


class Gather(EngineOp):
    """An indexed copy by the DMA engine. The data may lie in either memory."""

    name = "npu.gather"
    engine = "dma"

    def reads_off_chip(self, position: int, memory: loop.Allocation) -> bool:
        return self.body.anchor is not None and self.body.operands[position] is self.body.anchor.x

    def verify_(self) -> None:
        super().verify_()
        require(len(self.body.ops) == 1, "the DMA engine cannot compute")


ENGINES: dict[str, type[EngineOp]] = {op.engine: op for op in (Mac, Vector, Gather)}
OPS = [Dram, Sram, Dma, Mac, Vector, Gather]
