"""Small questions that rules ask of the graph, each answered in constant time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from xdsl.ir import Operation

from ..dialects import graph as g
from ..dialects.graph import Array, Op, Value
from .rule import Rewriter, is_private

FEW = 16
T = TypeVar("T")
OpT = TypeVar("OpT", bound=Op)


def few_readers(value: Value, most: int = FEW) -> list[Operation] | None:
    """The reader of each use of `value`, or None if there are too many to look at."""
    readers = [use.operation for use in islice(value.uses, most + 1)]
    return readers if len(readers) <= most else None


def private(value: Value, kind: type[OpT]) -> OpT | None:
    """The op that makes `value`, if it is of this kind and `value` has one use."""
    op = g.producer(value, kind)
    return op if op and is_private(value) else None


def only_reader(value: Value, kind: type[OpT]) -> OpT | None:
    """The one op that reads `value`, if it is of this kind."""
    reader = value.get_user_of_unique_use()
    return reader if isinstance(reader, kind) else None


def all_of(items: Iterable[T | None]) -> list[T]:
    """The items, or none at all if one is missing."""
    found: list[T] = []
    for item in items:
        if item is None:
            return []
        found.append(item)
    return found


def maker(value: Value) -> Op:
    """The op behind a value that a rule has built or matched."""
    assert isinstance(value.owner, Op)
    return value.owner


def either_order(op: Op) -> Iterator[tuple[Value, Value]]:
    """The operands of a binary op, and then the other way round if it commutes."""
    left, right = op.inputs
    yield left, right
    if op.commutative:
        yield right, left


def with_number(b: Rewriter, op: Op | None) -> tuple[Value, float] | None:
    """`x` and `c`, if `op` is `x op c` for a uniform constant that leaves the shape of `x`."""
    for x, other in either_order(op) if op else ():
        if op and x.type.dims == op.result.type.dims and (number := b.uniform(other)) is not None:
            return x, number
    return None


def _weight_data(b: Rewriter, value: Value) -> Array | None:
    for kind in (g.Reshape, g.Conversion):  # a Reshape that has not been folded yet
        value = op.x if (op := g.producer(value, kind)) else value
    return b.stored(value)


def is_weight(b: Rewriter, value: Value) -> bool:
    """Whether `value` is a constant, perhaps dequantised, so that a view of it folds away."""
    return _weight_data(b, value) is not None


def is_free_weight(b: Rewriter, value: Value) -> bool:
    """Whether it is one that can be laid out anew without storing anything large twice."""
    data = _weight_data(b, value)
    return data is not None and (is_private(value) or not b.why_too_big(g.compact(data).nbytes))
