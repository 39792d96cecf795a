"""Which ops are evaluated where a converter needs a value that follows from constants."""

from __future__ import annotations

from ...dialects import graph as g

_MOST_BYTES = 2**24


def is_computable(op: g.Op) -> bool:
    if isinstance(op, g.Constant | g.Opaque):
        return isinstance(op, g.Constant)
    return all(y.is_static and y.nbytes <= _MOST_BYTES for y in op.output_types)
