"""The interval in which a value's elements lie, NaN aside. Quantised values count as real ones."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...dialects import graph as g
from ...dialects.graph.types import DType

REACH = 32
"""How many values one question looks at, which keeps it constant in time."""


class Interval(NamedTuple):
    low: float
    high: float

    def holds(self, other: Interval) -> bool:
        return self.low <= other.low and other.high <= self.high

    def clamp(self, other: Interval) -> Interval:
        """Where a clamp to this interval takes `other`. They need not overlap."""
        return Interval(*(min(max(end, self.low), self.high) for end in other))

    def join(self, other: Interval) -> Interval:
        return Interval(min(self.low, other.low), max(self.high, other.high))


EVERYTHING = Interval(-math.inf, math.inf)
_PICKING = g.Max, g.Min, g.Where, g.MaxPool, g.Gather, g.GatherElements, g.GatherND
_OF_FLOAT_OPS: dict[type, Interval] = {
    **dict.fromkeys((g.Abs, g.Exp, g.Softplus), Interval(0, math.inf)),
    **dict.fromkeys((g.Sigmoid, g.HardSigmoid, g.Softmax), Interval(0, 1)),
    **dict.fromkeys((g.Tanh, g.Erf, g.Sin, g.Cos, g.Sign), Interval(-1, 1)),
}


@lru_cache(maxsize=256)
def stored_as(dtype: DType, interval: Interval) -> Interval:
    """Round the ends as a clamp or a pad on this plain type does. A zero has no sign."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return Interval(*(np.array(interval, np.float64).astype(dtype) + 0).tolist())
    return Interval(*map(int, _of_dtype(dtype).clamp(interval)))


def _of_dtype(dtype: DType) -> Interval:
    if dtype.kind in "fb":
        return EVERYTHING if dtype.kind == "f" else Interval(0, 1)
    return Interval(np.iinfo(dtype).min, np.iinfo(dtype).max)


def type_range(type: g.Tensor, inset: float = 0) -> Interval:
    """What a type can hold; for a quantised one, less `inset` steps at each end."""
    if (quantization := type.quantization) is None:
        return EVERYTHING if type.is_encoded else _of_dtype(type.dtype)
    low, high = _of_dtype(type.dtype)
    scales, zero_points = np.array(quantization.scales), np.array(quantization.zero_points)
    lows, highs = (low + inset - zero_points) * scales, (high - inset - zero_points) * scales
    return Interval(float(lows.min(initial=0)), float(highs.max(initial=0)))


def value_range(value: g.Value) -> Interval:
    """Join the ranges of the values whose elements `value` copies."""
    if not _copied(value):
        return _computed(value)
    found, waiting = Interval(math.inf, -math.inf), [value]
    for _ in range(REACH):
        source = waiting.pop()
        copied = _copied(source)
        waiting += copied
        if not copied:
            found = found.join(_computed(source))
        elif isinstance(pad := source.owner, g.Pad) and pad.mode == "constant":
            if math.isnan(pad.value):
                break
            found = found.join(stored_as(source.type.dtype, Interval(pad.value, pad.value)))
        if not waiting:
            return found
    return type_range(value.type)


def _copied(value: g.Value) -> list[g.Value]:
    """The operands from which every element of `value` comes, if it only moves them."""
    op = value.owner
    if not isinstance(op, g.Op) or not (op.is_view or isinstance(op, _PICKING)):
        return []
    if len(op.inputs) > REACH or op.is_quantized:
        return []
    if op.is_view or isinstance(op, (g.Max, g.Min)):
        return list(op.inputs)
    if isinstance(op, g.Where):
        return list(op.inputs[1:])
    return [] if isinstance(op, g.MaxPool) and not sees_the_image(op) else [op.x]


def sees_the_image(pool: g.Pool) -> bool:
    """Whether no window lies wholly in the padding."""
    return all(max(s.before, s.after) < (s.kernel if s.dilation == 1 else 1) for s in pool.slidings)


def _computed(value: g.Value) -> Interval:
    op, type = value.owner, value.type
    if type.is_encoded:
        return type_range(type)
    if isinstance(op, g.Clamp):
        return stored_as(type.dtype, Interval(op.min, op.max))
    if isinstance(op, g.Dequantize):
        return stored_as(type.dtype, stored_as(np.dtype(np.float32), type_range(op.x.type)))
    if isinstance(op, g.Constant) and op.is_splat and not np.isnan(only := op.array.item(0)):
        return Interval(only, only)
    if isinstance(op, g.Cast) and op.x.type.dtype == np.bool_:
        return Interval(0, 1)
    return _OF_FLOAT_OPS.get(op.__class__, EVERYTHING) if type.is_float else type_range(type)
