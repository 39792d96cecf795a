"""The `assign-layouts` pass: the order in which each stored tensor's axes lie in memory."""

from __future__ import annotations

from collections.abc import Container, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from ..dialects import graph as g
from ..dialects.graph import Value
from ..dialects.graph.order import dense_strides
from ..dialects.module import functions
from ..passes.analysis.mosaic import MOST_PIECES, TooManyPieces
from ..passes.base import Pass
from ..passes.options import Options
from .reading.boundary import npu_blocks
from .reading.layout import Layout, Order, RowMajor, is_constant, view_of, views_behind
from .reading.network import read_by_host
from .reading.stage import Stage


class AssignLayouts(Pass):
    """Give each stage's result, and each constant, the `order` of its axes in memory."""

    name = "assign-layouts"
    takes = ("stages",)
    gives = "layouts"

    def run(self, module: ModuleOp, options: Options) -> None:
        for function in functions(module):
            for block in npu_blocks(function.body.block):
                _assign(block)


class _Trial(Layout):
    """One attempt. Each tensor keeps the first order that it is given."""

    def __init__(self, row_major: Container[Value]) -> None:
        super().__init__()
        self.row_major = row_major
        self.orders: dict[Value, Order] = {}

    def strides(self, value: Value) -> tuple[int, ...]:
        shape = value.type.static_shape
        if value in self.row_major:
            return dense_strides(shape)
        if value in self.orders:
            return dense_strides(shape, self.orders[value], value.type.alignment)
        return super().strides(value)


def _assign(block: Block) -> None:
    """Give each tensor its producer's order, and start again if a view cannot live with it."""
    row_major = set(read_by_host(block))
    trial, plain, fixed = _Trial(row_major), RowMajor(), -1
    stages = [Stage(trial, op) for op in block.ops if isinstance(op, g.StageOp)]
    while fixed < len(row_major):
        trial, fixed = _Trial(row_major), len(row_major)
        for stage in stages:
            stage.layout = trial
            for position, value in enumerate(stage.values):
                if is_constant(value):
                    trial.orders.setdefault(value, stage.operand_order(position))
                elif view_of(value) and _is_cut_up(value, trial, plain):
                    row_major.update(x for op in views_behind(value) for x in op.inputs)
            trial.orders[stage.result] = stage.preferred_order()
    for value in (*trial.orders, *row_major):
        if op := g.producer(value, g.LaidOut):
            free = value not in row_major
            order = trial.orders[value] if free else range(value.type.rank)
            _write(op, tuple(order), value.type.alignment if free else ())


def _is_cut_up(view: Value, trial: Layout, plain: Layout) -> bool:
    """Whether its sources' orders make a view more pieces than it need be."""
    try:
        pieces = len(trial.pieces(view, MOST_PIECES))
    except TooManyPieces:
        if len(plain.pieces(view)) <= MOST_PIECES:
            return True
        pieces = len(trial.pieces(view))
    return pieces > 1 and pieces > len(plain.pieces(view))


def _write(op: g.LaidOut, order: Order, align: Sequence[int]) -> None:
    if isinstance(op, g.Constant) and order == tuple(sorted(order)):
        order = ()  # most are biases and the like
    if (op.order, op.align) != (order, align):
        op.set(order=order, align=align)
