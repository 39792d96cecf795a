"""Finds the readers that would turn a change in a value's last bit into a large one."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import cast

from xdsl.ir import Operation, Use

from ...dialects import graph as g
from ...dialects.graph.elementwise import Predicate

REACH = 16
"""How many uses one question looks at, which keeps it constant in time."""

_SELECTIONS = g.Gather, g.GatherElements, g.GatherND, g.MaxPool, g.ReduceMax, g.ReduceMin


@cache
def _takes_one_by_one(kind: type[Operation]) -> bool:
    return issubclass(kind, g.Op) and (
        kind.is_elementwise or kind.is_view or issubclass(kind, _SELECTIONS)
    )


def _reader(value: g.Value, is_wanted: Callable[[Use], bool]) -> Operation | None:
    """A wanted reader of `value`, perhaps behind ops that take its floats one by one."""
    values, seen = [value], 0
    for value in values:
        for use in value.uses:
            op = use.operation
            if is_wanted(use):
                return op
            if (seen := seen + 1) == REACH:
                return None
            if not _takes_one_by_one(type(op)):
                values += g.passed_on(use)
            elif (result := cast("g.Op", op).result).type.is_float:
                values.append(result)
    return None


@cache
def _may_jump(kind: type[Operation]) -> bool:
    return issubclass(kind, (g.Cast, g.Opaque, g.Floor, g.Ceil, g.Round, g.Mod, g.Sign, Predicate))


def _jumps(use: Use) -> bool:
    op = use.operation
    if not _may_jump(type(op)):
        return False
    if isinstance(op, g.Opaque):  # a few floats may be the limits of a range, or scales of sizes
        known = op.operands[use.index].type
        return isinstance(known, g.Tensor) and known.rank < 2
    return not (isinstance(op, g.Cast) and op.result.type.is_float)


def _divides(use: Use) -> bool:
    op = use.operation
    return isinstance(op, g.Reciprocal) or (isinstance(op, g.Div) and use.index == 1)


def _has_domain(use: Use) -> bool:
    return _divides(use) or isinstance(use.operation, (g.Sqrt, g.Log, g.Pow, g.Opaque))


def why_rounded(value: g.Value) -> str | None:
    """The reason to give if `value` is then compared or cut, as in `floor(x * a / c)`."""
    op = _reader(value, _jumps)
    return op and f"{g.called(op)} would turn a rounding error into a whole step"


def why_guarding(value: g.Value) -> str | None:
    """The reason to give if the very ends of the range of `value` may matter."""
    if op := _reader(value, _has_domain):
        return f"a rounding error could leave the domain of {g.called(op)}"
    return why_rounded(value)


def why_signed(value: g.Value) -> str | None:
    """The reason to give if the sign of a zero in `value` may choose that of an infinity."""
    op = _reader(value, _divides)
    return op and f"{g.called(op)} would see the sign of a zero"
