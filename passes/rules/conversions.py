"""Merge conversions between element types."""

from __future__ import annotations

import numpy as np

from ...dialects import graph as g
from ...dialects.graph.types import DType
from ..rule import Outcome, Rewriter, is_interchangeable, rule


def _holds_every(outer: DType, inner: DType) -> bool:
    """Whether each value of `inner` is one of `outer`. NumPy thinks that of int64 and float64."""
    rounds = inner.kind in "iu" and outer.kind == "f" and inner.itemsize >= outer.itemsize
    return not rounds and bool(np.can_cast(inner, outer, "safe"))


@rule("merge-casts", g.Cast)
def merge_casts(op: g.Cast, b: Rewriter) -> Outcome:
    """Two casts are one, or none, if the type between them holds every value of the first."""
    inner = g.producer(op.x, g.Cast)
    if inner is None or inner.is_quantized:
        return None
    first, middle, last = inner.x.type.dtype, op.x.type.dtype, op.result.type.dtype
    if not _holds_every(middle, first):
        return f"{middle} does not hold every {first}"
    if (
        first.kind != "f"
        and middle.kind == "f"
        and last.kind in "iu"
        and not _holds_every(last, first)
    ):
        return f"a float out of the range of {last} does not wrap as an integer does"
    return inner.x if is_interchangeable(inner.x.type, op.result.type) else b.like(op, inner.x)
