"""Remove ops that are dead, repeated or without effect."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np

from ...dialects import graph as g
from ..dead import is_dead
from ..rule import Outcome, Rewriter, is_interchangeable, is_not_constant, rule


@rule("dce", g.Op, quantized=True, phase="start", among=lambda ops: [*filter(is_dead, ops)])
def dce(op: g.Op, b: Rewriter) -> Outcome:
    """An op whose results nobody reads goes, with all that only it read. Every pass starts so."""
    return op.outputs if is_dead(op) else None


def _identity(op: g.Op) -> Hashable:
    commutes = type(op) in (g.Add, g.Mul)  # the others keep their first operand on a tie
    operands = (frozenset(op.inputs), op.predicate) if commutes else op.operands
    return type(op), *operands, *op.attrs.items(), op.result.type.dtype


def _op_keys(op: g.Op) -> Iterator[Hashable]:
    """Ever more telling keys. Most ops share not even the first with another."""
    yield type(op), frozenset(map(id, op.inputs))
    yield (identity := _identity(op))
    yield identity, op.result.type.element, op.result_types


def _are_twins(op: g.Op, other: g.Op) -> bool:
    if op.result_types != other.result_types or op.attributes != other.attributes:
        return False
    # `==` takes 0.0 for -0.0.
    return _identity(op) == _identity(other) and repr(op.attrs) == repr(other.attrs)


@rule("cse", g.Op, quantized=True, only=is_not_constant)
def cse(op: g.Op, b: Rewriter) -> Outcome:
    """Of two ops with equal operands, attributes, types and predicates, the earlier serves both."""
    if op.regions or not op.is_pure:
        return None
    twin = b.twin(op, _op_keys(op), _are_twins)
    return twin and twin.outputs


def _kind_of_data(op: g.Constant) -> Hashable:
    known = op.result.type
    return known.element, known.alignment, op.predicate


def _head(op: g.Constant) -> Hashable:
    array = op.array
    return array.shape, array.flat[:16].tobytes()


def _with_equal_heads(ops: list[g.Constant]) -> list[g.Constant]:
    counts = Counter(heads := list(map(_head, ops)))
    return [op for op, head in zip(ops, heads, strict=True) if counts[head] > 1]


def _data_keys(op: g.Constant) -> Iterator[Hashable]:
    """Ever more telling keys. Weights are mapped from their file, so each reads more of it."""
    yield (key := _head(op))
    yield (key := (key, _kind_of_data(op)))
    yield (key := (key, hash(op.value)))
    yield key, zlib.crc32(np.ascontiguousarray(g.compact(op.array)).data)


def _hold_the_same(op: g.Constant, other: g.Constant) -> bool:
    return _kind_of_data(op) == _kind_of_data(other) and op.value == other.value


@rule("dedup-constants", g.Constant, quantized=True, among=_with_equal_heads)
def dedup_constants(op: g.Constant, b: Rewriter) -> Outcome:
    """Constants with the same type and bits become one."""
    if b.options.frozen and not op.is_splat:
        return None
    twin = b.twin(op, _data_keys(op), _hold_the_same)
    return twin and twin.result


def _has_one_tap(op: g.Pool) -> bool:
    return set(op.kernel) == {1} and not op.strides and not op.pads


def _keeps_order(op: g.Op) -> bool:
    """Whether an op whose result has its operand's type leaves each element as it is."""
    match op:
        case g.Identity():
            return op.predicate is None
        case g.Transpose():
            return list(op.perm) == sorted(op.perm)
        case g.Slice():
            return all(start == 0 and (step == 1 or size == 1) for start, size, step in op.windows)
        case g.Pad():
            return set(op.before + op.after) <= {0}
        case g.Concat():
            return len(op.inputs) == 1
        case g.ChannelShuffle():
            return op.groups in (1, op.x.type.dims[op.axis])
        case g.MaxPool():
            return _has_one_tap(op)
        case g.Reshape() | g.Expand() | g.Tile() | g.ReduceMax() | g.ReduceMin():
            return True
        case _:
            return op.sets_element and not op.decodes


def _may_do_nothing(kind: type[g.Op]) -> bool:
    return kind.is_view or kind.sets_element or issubclass(kind, g.Pool | g.Reduce)


@rule("drop-noop", g.Op, quantized=True, only=_may_do_nothing)
def drop_noop(op: g.Op, b: Rewriter) -> Outcome:
    """A view, cast, rescale or pool that gives back its operand is that operand."""
    return op.x if is_interchangeable(op.x.type, op.result.type) and _keeps_order(op) else None


@rule("drop-noop", g.AveragePool, exactness="rounding", quantized=True)
def drop_average_of_one(op: g.AveragePool, b: Rewriter) -> Outcome:
    """The average of one element is that element, but for the sign of a zero."""
    return op.x if _has_one_tap(op) and is_interchangeable(op.x.type, op.result.type) else None


@rule("drop-noop", g.Where, quantized=True)
def drop_decided_where(op: g.Op, b: Rewriter) -> Outcome:
    """`where(true, x, z) = x`, `where(false, x, z) = z` and `where(c, x, x) = x`."""
    condition, x, z = op.inputs
    if (truth := True if x is z else b.uniform(condition)) is None:
        return None
    chosen = x if truth else z
    if not is_interchangeable(chosen.type, op.result.type):
        return "the chosen operand does not have the result's type"
    return chosen
