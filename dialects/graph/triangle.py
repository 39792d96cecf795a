"""Triangles of matrices."""

from __future__ import annotations

from ..fields import attribute, dim, flag, require
from .builder import Builder
from .constants import Range
from .elementwise import And, Greater, Less, Where
from .movement import reshape
from .op import Op
from .types import Tensor, Value


class Trilu(Op):
    """Each matrix from diagonal `k` upwards, or downwards, with zeros elsewhere."""

    name = "graph.trilu"
    k = attribute(dim, default=0)
    upper = attribute(flag, default=True)

    def infer(self, x: Tensor) -> Tensor:
        require(x.rank >= 2, "takes matrices")
        return x.with_dims(x.dims)

    def decompose(self, b: Builder, x: Value) -> Value:
        rows, columns = x.type.dims[-2:]
        outside = b(Range, count=rows, start=self.k + (-1 if self.upper else 1))
        side = Greater if self.upper else Less
        kept = b(side, b(Range, count=columns), reshape(b, outside, (rows, 1)))
        return b(And, kept, x) if x.type.dtype.kind == "b" else b(Where, kept, x, 0)
