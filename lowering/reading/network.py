"""What the scheduler sees: a block's stages, host ops, branches and loops, in order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeGuard

from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block, Operation

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ...dialects.graph.order import is_row_major
from ...dialects.locations import located
from ...passes.analysis.mosaic import MOST_PIECES, TooManyPieces
from .boundary import Boundary, is_storable, sequenced, works_in_place
from .layout import Layout, RowMajor, view_of
from .stage import Stage

_IDLE = g.Constant, ReturnOp, g.Yield, g.Fail


def runs_on_host(op: object) -> bool:
    return _is_step(op) and not (isinstance(op, g.StageOp) or sequenced(op))


def _is_step(op: object) -> TypeGuard[Op]:
    return isinstance(op, (g.Opaque, g.Fused, g.Control))


def read_by_host(block: Block) -> Iterator[Value]:
    """The stored tensors that the host reads, or another block: row-major, in any shape."""
    seen: set[Value] = set()
    others = (op for op in g.body_ops(block) if _is_step(op) and not isinstance(op, g.StageOp))
    hosted = [x for op in others for x in op.inputs]
    for value in (*hosted, *g.yielded(block)):
        while value not in seen:
            seen.add(value)
            if (op := view_of(value)) is None:
                yield value
            elif op.renames:
                value = op.x
            else:
                raise located(op, "is read by the host, so a stage must store it")


class Network:
    """It changes nothing, and refuses stages or orders that the machine could not follow."""

    def __init__(self, block: Block) -> None:
        self.graph, self.layout, self.boundary = block, Layout(), Boundary(block)
        self.steps: list[Stage | Op] = list(self._steps(self.graph.ops))
        for value in read_by_host(self.graph):
            self._require_row_major(value)
        self._drop_unread()
        self._replaced = {new: old for old, new in self.boundary.updates.items()}

    def _steps(self, ops: Iterable[Operation]) -> Iterator[Stage | Op]:
        plain = RowMajor()
        for op in ops:
            if isinstance(op, g.StageOp):
                stage = Stage(self.layout, op)
                self._require_readable(stage, plain)
                yield stage
            elif _is_step(op):
                yield op
            elif not (isinstance(op, _IDLE) or (isinstance(op, Op) and op.is_view)):
                raise located(op, "computes, so it must be in a stage or a host kernel")

    def _require_readable(self, stage: Stage, plain: Layout) -> None:
        for position, value in enumerate(stage.values):
            if view := view_of(value):
                try:
                    self.layout.pieces(value, MOST_PIECES)
                except TooManyPieces:
                    if len(self.layout.pieces(value)) > len(plain.pieces(value)):
                        complaint = f"is more than {MOST_PIECES} strided pieces in this layout"
                        raise located(view, f"{complaint}; keep its sources row-major") from None
                if stage.indexes(position) and not self.layout.operand(value).is_strided:
                    raise located(view, "must be one strided piece for the DMA engine to pick from")

    def _require_row_major(self, value: Value) -> None:
        op = g.producer(value, g.LaidOut)
        if op and not is_row_major(value.type.static_shape, op.strides):
            raise located(op, "is read by the host, so its result must be row-major")

    def _drop_unread(self) -> None:
        """A view may skip one of its operands altogether, which then need not be computed."""
        read, kept = set(self.reads(None)), list[Stage | Op]()
        for step in reversed(self.steps):
            if isinstance(step, Op) or step.result in read:
                read.update(self.reads(step))
                kept.append(step)
        self.steps = kept[::-1]

    def spoiler(self, stages: Sequence[Stage], *, rolls: bool) -> Stage | None:
        """A stage of a nest that would write the next value of an argument that the nest reads."""
        for stage in stages:
            if (argument := self._replaced.get(stage.result)) is not None:
                is_read = any(argument in x.sources for other in stages for x in other.operands)
                if is_read and (rolls or len(stages) > 1 or not works_in_place(stage.op, argument)):
                    return stage
        return None

    def reads(self, step: Stage | Op | None) -> list[Value]:
        """The stored tensors, other than constants, that a step reads. None is the return."""
        if isinstance(step, Stage):
            return step.sources.copy()
        values = g.yielded(self.graph) if step is None else step.inputs
        if not sequenced(step):  # the host keeps its own copy of what it made
            values = [
                x for x in values if not (isinstance(x.owner, Block) or runs_on_host(x.owner))
            ]
        return self.layout.sources(filter(is_storable, values))
