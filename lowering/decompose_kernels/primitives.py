"""The builder that breaks one kernel down."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import graph as g
from ...dialects.graph import Op, Tensor, Value
from ..long_axes import shortened
from .staircases import as_views


class Primitives(g.Expander):
    """Builds primitives and holds them back, for a kernel to take. Constants go in at once."""

    def __init__(self, rewriter: PatternRewriter, room: int) -> None:
        super().__init__()
        self.rewriter, self.room = rewriter, room
        self.source: Op | None = None
        self.made: dict[Op, Op | None] = {}
        """Each primitive, and the op of the user's graph that it is part of."""

    def expand(self, op: Op, inputs: Sequence[Value], *, fresh: bool = False) -> Sequence[Value]:
        """An empty tensor is a constant, so no instruction ever has nothing to do."""
        if not any(result.size for result in op.output_types):
            return [self._empty(result) for result in op.output_types]
        inputs = [x if x.type.size else self._empty(x.type) for x in inputs]
        if fresh and list(op.inputs) != inputs:
            op.operands = inputs
        if (result := shortened(self, op, inputs, self.room)) is not None:
            return [result]
        if (result := as_views(self, op, inputs)) is not None:
            return [result]
        results = super().expand(op, inputs, fresh=fresh)
        if folded := g.producer(results[0], g.Constant):
            _keep_order(folded, op, inputs)
        return results

    def _empty(self, like: Tensor) -> Value:
        return self.constant(np.empty(like.static_shape, like.dtype))

    def insert(self, op: Op) -> Sequence[Value]:
        if isinstance(op, g.Constant):
            self.rewriter.insert(op)
        else:
            self.made[op] = self.source
        return super().insert(op)

    def prune(self, results: Sequence[Value]) -> None:
        """Forget the primitives that these results do not need."""
        needed = {result.owner for result in results}
        for op in reversed(list(self.made)):
            if op not in needed and all(result.first_use is None for result in op.results):
                op.drop_all_references()
                del self.made[op]


def _keep_order(folded: g.Constant, op: Op, inputs: Sequence[Value]) -> None:
    """Folding a transpose moves no data. Saying how it lies spares the simulator a copy."""
    if isinstance(op, g.Constant) and op.order:
        folded.order = op.order
    elif isinstance(op, g.Transpose) and (source := g.producer(inputs[0], g.Constant)):
        folded.order = tuple(map(op.perm.index, source.order or sorted(op.perm)))
