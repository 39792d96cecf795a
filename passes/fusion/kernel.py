"""What the fusion patterns share: the kernels that are being formed, and who may join one.

A kernel is *open* while it grows: its ops read outer values directly, so that moving an op into
it costs the same however many operands it has. `isolate-kernel` gives it arguments in the end.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import ClassVar, NamedTuple

from xdsl.ir import Block, Operation, Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from ...dialects import graph as g
from ...dialects.fields import require
from ...dialects.graph import Op, Value
from ...dialects.graph.stage import permutes
from ...dialects.locations import set_hint
from ..analysis.mosaic import Mosaic
from ..options import Remarker
from ..sweeper import Sweeper

_LABEL_WORDS = 6
_APART = g.Opaque, g.Fused, g.Control, g.Recurrent


def computes(op: object) -> bool:
    """Whether an op can be part of a kernel: it is no constant, and holds no ops or node itself."""
    return isinstance(op, Op) and bool(op.inputs) and not isinstance(op, _APART)


def is_light(op: Op) -> bool:
    """Whether an op can follow an anchor: it makes each element from one of each operand."""
    return op.is_elementwise or permutes(op)


def uses_of(op: Operation) -> list[Use]:
    uses: list[Use] = []
    for result in op.results:
        uses += result.uses
    return uses


def is_predicate(use: Use) -> bool:
    reader = use.operation
    return (
        isinstance(reader, Op)
        and reader.predicate is not None
        and use.index == len(reader.operands) - 1
    )


def label(ops: Iterable[Op]) -> str:
    """Name a kernel after its ops, as in `conv_add_relu`."""
    words = [word for word, _ in groupby(map(_word, ops))]
    return "_".join(words[:_LABEL_WORDS] + ["etc"] * (len(words) > _LABEL_WORDS))


def _word(op: Op) -> str:
    if isinstance(op, g.Clamp) and (op.min, op.max) == (0, float("inf")):
        return "relu"
    if isinstance(op, g.Conv) and op.is_depthwise:
        return "depthwise"
    return op.name.partition(".")[2]


def isolated(ops: Sequence[Op], results: Sequence[Value]) -> tuple[list[Value], Block]:
    """Move ops into a block that yields `results`. Give the outer values for its arguments too."""
    inside = set(ops)
    read = (*(x for op in ops for x in op.inputs), *results)
    outer = list(dict.fromkeys(x for x in read if x.owner not in inside))
    block = Block(arg_types=[x.type for x in outer])
    arguments = dict(zip(outer, block.args, strict=True))
    for x, argument in arguments.items():
        set_hint(argument, x.name_hint)
    for op in ops:
        if op.parent is not None:
            op.detach()
        if op.predicate is not None:
            op.predicate = None
        if not arguments.keys().isdisjoint(op.inputs):
            op.operands = [arguments.get(x, x) for x in op.inputs]
        block.add_op(op)
    block.add_op(g.Yield.create(operands=[arguments.get(y, y) for y in results]))
    return outer, block


@dataclass(eq=False)
class Kernel:
    """An open kernel. It grows backwards from its root, whose results alone are read outside."""

    op: g.Fused
    root: Op
    anchor: Op | None = None
    """The first of its ops that is not light."""
    members: list[Op] = field(default_factory=list[Op])
    """Its ops, last first."""
    kinds: dict[str, Op] = field(default_factory=dict[str, Op])
    """One member of each name."""
    early: set[Operation] = field(default_factory=set[Operation])
    """The anchor, and the members that lead to it."""

    def feeds_anchor(self, op: Op) -> bool:
        return any(use.operation in self.early for use in uses_of(op))


class ReadableView(NamedTuple):
    """A view that a kernel can read without its being stored."""

    cone: tuple[Op, ...]
    """The views that make it from stored tensors, in program order."""
    pieces: Mosaic | None
    """None if its sizes are not known."""


class Fusion(Sweeper):
    """The open kernels of one block. A subclass says what else may not share a kernel."""

    skipped = (g.Constant,)

    def __init__(self, block: Block, remark: Remarker | None = None) -> None:
        super().__init__(block)
        self.remark = remark
        self.kernels: dict[Operation, Kernel] = {}
        """By their `graph.fused`."""
        self.kernel_of: dict[Operation, Kernel] = {}
        """By member."""
        self.views: dict[Value, ReadableView] = {}
        self.copies: dict[Op, Value] = {}
        """For each view that had to be stored, the stored tensor."""
        self.settled: set[Operation] = set()
        """The views whose pieces are known, and which therefore keep their operands."""

    def objection(self, op: Op, followers: Collection[Op]) -> str | None:
        """Why `op` may not be in a kernel with ops of these kinds after it."""
        return None

    def empty_kernel(self, root: Op) -> g.Fused:
        """A kernel with no operands and an empty block, with the result types of `root`."""
        return g.Fused.empty(root.result_types, label="")

    def open(self, op: Op, rewriter: PatternRewriter, like: Op | None = None) -> Kernel:
        """Put a kernel in the place of `op`, with `op` in it. A clone is `like` its original."""
        fused = rewriter.insert(self.empty_kernel(like or op), InsertPoint.after(op))
        for inner, outer in zip(op.results, fused.results, strict=True):
            set_hint(outer, inner.name_hint)
            self.redirect(inner, outer, rewriter)
        rewriter.insert(g.Yield.create(operands=op.results), InsertPoint.at_end(fused.body))
        kernel = self.kernels[fused] = Kernel(fused, op)
        self.move(op, kernel, rewriter)
        return kernel

    def move(self, op: Op, kernel: Kernel, rewriter: PatternRewriter) -> None:
        """Make `op` the kernel's first op."""
        if not (is_light(op) or (op.decodes and kernel.anchor)):
            kernel.anchor = op
        if kernel.anchor is op or kernel.feeds_anchor(op):
            kernel.early.add(op)
        kernel.members.append(op)
        kernel.kinds.setdefault(op.name, op)
        self.kernel_of[op] = kernel
        op.detach()
        rewriter.insert(op, InsertPoint.at_start(kernel.op.body))


@dataclass
class FusionPattern(RewritePattern, ABC):
    """A pattern of `operator-fusion`. It is given each op after that op's readers."""

    name: ClassVar[str]
    fusion: Fusion

    def consumer(self, op: Op) -> Kernel | None:
        """The kernel that `op` could move into: the one that holds all its readers."""
        kernel_of, uses = self.fusion.kernel_of, uses_of(op)
        kernel = kernel_of.get(uses[0].operation) if uses and computes(op) else None
        if kernel is None or any(kernel_of.get(use.operation) is not kernel for use in uses):
            readers = [use.operation for use in uses] if self.fusion.remark else ()
            if any(isinstance(r, Op) and r.is_elementwise and r in kernel_of for r in readers):
                returned = not all(isinstance(reader, Op) for reader in readers)
                why = "is also a graph output" if returned else "has other readers"
                self.decline(op, f"{g.called(op)} {why}")
            return None
        if any(map(is_predicate, uses)):
            return self.decline(op, f"{g.called(op)} is a predicate")
        return kernel

    def fuse(self, op: Op, kernel: Kernel, rewriter: PatternRewriter) -> None:
        """Move `op` into its `consumer`, unless the target objects."""
        for use in uses_of(op):
            inside = self.fusion.kernel_of.get(use.operation) is kernel and not is_predicate(use)
            require(inside, f"{self.name} fuses an op that is read outside the kernel")
        if reason := self.fusion.objection(op, kernel.kinds.values()):
            self.decline(op, reason)
        else:
            self.fusion.move(op, kernel, rewriter)
            self.applied(op)

    def applied(self, op: Op) -> None:
        if self.fusion.remark:
            self.fusion.remark(self.name, op, None)

    def decline(self, op: Op, reason: str) -> None:
        """Leave a remark that says why `op` stays where it is."""
        if self.fusion.remark:
            self.fusion.remark(self.name, op, f"not fused: {reason}")
