"""The `outline-stages` pass: fusion's own patterns, on primitives, form one op per instruction."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from itertools import count
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects import graph as g
from ...dialects.body import Body
from ...dialects.graph import Op
from ...dialects.locations import located, set_hint
from ...dialects.module import functions
from ...passes.analysis.mosaic import is_view
from ...passes.base import Pass
from ...passes.dead import remove_dead
from ...passes.fusion import patterns, views
from ...passes.fusion.kernel import Fusion, FusionPattern, Kernel, computes, label
from ...passes.options import Options
from ...targets.machine import Target, recorded_target
from ..decompose_kernels.support import why_unsupported
from ..long_axes import tile_room
from ..reading.boundary import npu_blocks
from ..reading.stage import Origin
from .handover import copy_constant_outputs, hand_over
from .write_through import WriteThrough

_MOST_FOR_AN_OP = 2 * 16
"""The least tile of two more operands, in bytes."""
_GROWING = (
    patterns.FuseElementwise,
    patterns.FuseDecoder,
    patterns.FuseAnchor,
    patterns.FuseTranspose,
    patterns.FusePrologue,
    patterns.OpenKernel,
)


class OutlineStages(Pass):
    """Cut each kernel into `graph.stage` ops of one instruction each. Views stay between them.

    A `copy` stage stores a variable, or a value of a branch or a loop, that no other can store.
    """

    name = "outline-stages"
    takes = ("primitives",)
    gives = "stages"

    def run(self, module: ModuleOp, options: Options) -> None:
        target = recorded_target(module)
        for function in functions(module):
            kernels = count()
            for block in npu_blocks(function.body.block):
                _outline(block, target, kernels)
                hand_over(block, kernels)
            if target.core:
                copy_constant_outputs(function.body.block, kernels)


def _outline(block: Block, target: Target, kernels: Iterator[int]) -> None:
    fusion = _Staging(block, tile_room(target))
    fusion.sweep(_InlineKernel(fusion, target, kernels))
    remove_dead(block)
    fusion.sweep(*(pattern(fusion) for pattern in _GROWING), reverse=True)
    fusion.sweep(views.StoreIntricateView(fusion))
    fusion.sweep(views.StoreExposedView(fusion))
    finishing = _CopyView, _HoldImmediates, patterns.IsolateKernel
    fusion.sweep(*(pattern(fusion) for pattern in finishing), every=True)
    remove_dead(block)
    fusion.sweep(WriteThrough())
    remove_dead(block)
    for op in fusion.kernels:
        _separate_reads(cast(g.StageOp, op))


class _Staging(Fusion):
    """Its kernels are stages, and each lies within one of the user's kernels."""

    def __init__(self, block: Block, room: int) -> None:
        super().__init__(block)
        self.room = room
        self.origins: dict[Operation, Origin] = {}

    def objection(self, op: Op, followers: Collection[Op]) -> str | None:
        if self.origins[op] is not self.origins[next(iter(followers))]:
            return "it belongs to another kernel"
        if (kernel := self.kernel_of.get(next(iter(followers)))) and self._outgrows(op, kernel):
            return "the least tile of the stage would outgrow the SRAM"
        return "the DMA engine cannot compute" if op.engine == "dma" and not op.is_view else None

    def _outgrows(self, op: Op, kernel: Kernel) -> bool:
        """An op that makes whole rows needs whole rows of all that the ops after it read."""
        if not op.is_elementwise and (places := _least_places(op)) > 1:
            made = {op.result, *(member.result for member in kernel.members)}
            read = {x for member in kernel.members for x in member.inputs if x not in made}
            extra = sum(min(x.type.nbytes, places * x.type.dtype.itemsize) for x in read)
            grown = kernel.root.result.type.dtype.itemsize - op.result.type.dtype.itemsize
            return extra + places * grown > self.room
        return len(kernel.members) * _MOST_FOR_AN_OP > self.room

    def empty_kernel(self, root: Op) -> g.Fused:
        number, name, layer = self.origins[root]
        return g.StageOp.empty(root.result_types, label=name, kernel=number, layer=layer)


def _least_places(op: Op) -> int:
    """How many elements of its result an op must make at once."""
    windows = [window for access in op.reads() for window in access if window]
    grains = {window.axis: window.per for window in sorted(windows, key=lambda w: w.per)}
    return math.prod(grains.get(axis, n) for axis, n in enumerate(op.result.type.static_shape))


def _separate_reads(stage: g.StageOp) -> None:
    """A tensor that is read along different axes is passed once for each, as in `x @ x`.

    One tile for both uses would have to hold those axes whole.
    """
    block, operands = stage.body, list(stage.inputs)
    shared = {x: list[tuple[Op, int]]() for x in block.args if x.has_more_than_one_use()}
    if not shared or all(op.is_elementwise or not op.inputs for op in g.body_ops(block)):
        return
    body = Body(block)
    for op in body.ops:
        for k, x in enumerate(op.inputs):
            if isinstance(x, BlockArgument) and x in shared:
                shared[x].append((op, k))
    for argument, uses in shared.items():
        for op, k in uses[1:]:
            first, position = uses[0]
            pairs = zip(body.reads[first][position], body.reads[op][k], strict=True)
            crossed = [max(a.axis, b.axis) for a, b in pairs if a and b and a.axis != b.axis]
            # The scheduler can part a reduction from its epilogue by itself.
            if op is first is body.anchor or any(axis < body.rank for axis in crossed):
                operands.append(operands[argument.index])
                op.operands[k] = block.insert_arg(operands[-1].type, len(block.args))
    stage.operands = operands


class _InlineKernel(RewritePattern):
    """Lays a kernel's primitives bare, since a stage may read the views that end another kernel."""

    def __init__(self, fusion: _Staging, target: Target, kernels: Iterator[int]) -> None:
        self.fusion, self.target, self.kernels = fusion, target, kernels

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Op, rewriter: PatternRewriter) -> None:
        if isinstance(op, g.Fused) and not op.host:
            ops = g.body_ops(op.body)
            outer = dict[SSAValue, SSAValue](zip(op.body.args, op.inputs, strict=True))
            for inner in ops:
                inner.detach()
                inner.operands = [outer.get(x, x) for x in inner.operands]
            rewriter.insert(ops)
            self._enter(ops, op.label, op)
            for old, new in zip(op.results, g.yielded(op.body), strict=True):
                set_hint(new, old.name_hint)
                self.fusion.redirect(old, outer.get(new, new), rewriter)
        elif computes(op) and op not in self.fusion.origins:
            self._enter([op], label([op]), op)

    def _enter(self, ops: Collection[Op], name: str, kernel: Op) -> None:
        for op in ops:
            if reason := why_unsupported(op, self.target):
                raise located(op, f"must be in a host kernel, because {reason}")
        origin = Origin(next(self.kernels), name, g.layer_name(kernel))
        self.fusion.origins.update(dict.fromkeys(ops, origin))


class _CopyView(FusionPattern):
    """A stage that only stores a view holds no op: the DMA engine follows the view's pieces."""

    name = "copy-view"

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: g.StageOp, rewriter: PatternRewriter) -> None:
        root = self.fusion.kernels[op].root
        if op.body.first_op is root and is_view(root):
            root.detach()
            rewriter.insert(root, InsertPoint.before(op))


class _HoldImmediates(FusionPattern):
    """An elementwise op's operand that is one number is part of the instruction."""

    name = "hold-immediates"

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: g.StageOp, rewriter: PatternRewriter) -> None:
        for reader in g.body_ops(op.body):
            for index, x in enumerate(reader.inputs if reader.is_elementwise else ()):
                if (constant := g.producer(x, g.Constant)) and constant.is_splat:
                    held = rewriter.insert(constant.clone(), InsertPoint.before(reader))
                    reader.operands[index] = held.result
                    rewriter.notify_op_modified(reader)
