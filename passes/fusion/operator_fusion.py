"""The `operator-fusion` pass: which patterns it applies, and in what order."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from ...dialects import graph as g
from ...dialects.graph import Op
from ...dialects.locations import absorb
from ...errors import NpucError, unknown
from ..base import Pass, listed
from ..dead import remove_dead
from ..options import Options, Remarker
from ..walking import all_blocks, ops_of
from .kernel import Fusion, FusionPattern
from .patterns import (
    FuseAnchor,
    FuseDecoder,
    FuseElementwise,
    FuseTranspose,
    IsolateKernel,
    OpenKernel,
    UnwrapLoneOp,
)
from .views import CloneViews, StoreExposedView, StoreIntricateView

Pattern = TypeVar("Pattern", bound=type[FusionPattern])

_GROWING: list[type[FusionPattern]] = [
    FuseElementwise,
    FuseDecoder,
    FuseAnchor,
    FuseTranspose,
    OpenKernel,
]
"""From the outputs back, each op goes to these until one of them moves it."""
_FINISHING = [StoreIntricateView], [StoreExposedView], [CloneViews, UnwrapLoneOp, IsolateKernel]
"""Then come these sweeps, forwards."""
_ALWAYS = OpenKernel, StoreIntricateView, StoreExposedView, IsolateKernel
"""The other patterns rely on these."""


def all_patterns() -> dict[str, type[FusionPattern]]:
    return {pattern.name: pattern for sweep in (_GROWING, *_FINISHING) for pattern in sweep}


def fusion_pattern(pattern: Pattern) -> Pattern:
    """Enter a pattern. It is given each op that npuc's own patterns moved into no kernel."""
    if not issubclass(pattern, FusionPattern) or not hasattr(pattern, "name"):
        raise NpucError(f"{pattern.__name__} must be a FusionPattern with a `name`")
    if pattern.name in all_patterns():
        raise NpucError(f"a fusion pattern named {pattern.name} exists already")
    _GROWING.insert(_GROWING.index(OpenKernel), pattern)
    return pattern


class _ForTarget(Fusion):
    def __init__(self, block: Block, remark: Remarker | None, epilogue: Collection[str]) -> None:
        super().__init__(block, remark)
        self.epilogue = epilogue

    def objection(self, op: Op, followers: Collection[Op]) -> str | None:
        if not self.epilogue or op.is_elementwise:
            return None
        refused = next((other for other in followers if other.name not in self.epilogue), None)
        return refused and f"the target does not accept {refused.name} after {op.name}"


@dataclass(frozen=True)
class OperatorFusion(Pass):
    """Group ops into `graph.fused` kernels.

    `epilogue` limits the ops that may follow an anchor, as in `clamp+sigmoid`. `patterns` runs
    only those named, as in `fuse-anchor+clone-views`, beside the four that they rely on.
    """

    name = "operator-fusion"
    epilogue: str = ""
    patterns: str = ""

    def run(self, module: ModuleOp, options: Options) -> bool:
        """Say whether any kernel was formed."""
        allowed, known = g.op_names(self.epilogue), all_patterns()
        names = listed(self.patterns) or list(known)
        for name in names:
            if name not in known:
                raise unknown("fusion pattern", name, known)
        chosen, changed = {*_ALWAYS, *map(known.get, names)}, False
        for block in all_blocks(module):
            fusion = _ForTarget(block, options.remark, allowed)
            remove_dead(block)
            for sweep in (_GROWING, *_FINISHING):
                applied = [pattern(fusion) for pattern in sweep if pattern in chosen]
                fusion.sweep(*applied, reverse=sweep is _GROWING, every=sweep is not _GROWING)
            remove_dead(block)
            for op in ops_of(block):
                if isinstance(op, g.Fused):
                    _keep_names_of_views(op)
            changed |= bool(fusion.kernels)
        return changed


def _keep_names_of_views(kernel: g.Fused) -> None:
    """Views become DMA patterns, so an op that stays takes their layers' names."""
    ops = g.body_ops(kernel.body)
    views, others = [op for op in ops if op.is_view], [op for op in ops if not op.is_view]
    if views and others:
        absorb(others[-1], views)
