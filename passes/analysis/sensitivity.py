"""Finds the readers that would turn a change in a value's last bit into a large one."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from xdsl.ir import Operation

from ...dialects import graph as g

REACH = 12
"""How many readers one question looks at, which keeps it constant in time."""


def _reader(value: g.Value, is_wanted: Callable[[Operation], bool]) -> Operation | None:
    """A wanted op that reads `value`, perhaps through elementwise ops and views on floats."""
    readers = [use.operation for use in islice(value.uses, REACH)]
    for op in readers:
        if is_wanted(op):
            return op
        if isinstance(op, g.Op) and (op.is_elementwise or op.is_view) and op.result.type.is_float:
            readers += [use.operation for use in islice(op.result.uses, REACH - len(readers))]
    return None


def _rounds(op: Operation) -> bool:
    if isinstance(op, g.Cast):
        return op.result.type.dtype.kind in "iu"
    return isinstance(op, (g.Floor, g.Ceil, g.Round, g.Mod))


def why_rounded(value: g.Value) -> str | None:
    """The reason to give if `value` is then cut to whole numbers, as in `floor(x * a / c)`."""
    op = _reader(value, _rounds)
    return op and f"{g.layer_name(op)} would turn a rounding error into a whole step"


def why_guarding(value: g.Value) -> str | None:
    """The reason to give if `value` may be keeping a function inside its domain."""
    op = _reader(value, lambda op: isinstance(op, (g.Sqrt, g.Log, g.Pow, g.Opaque)))
    return op and f"a rounding error could leave the domain of {g.layer_name(op)}"
