"""TFLite's functions of one operand, where it or the result has 16 bits."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..builder import Builder
from ..elementwise import Abs, Clamp, LeakyRelu, Less, Sigmoid, Tanh, Where
from ..fixed_functions import FixedFunction
from ..fixed_point import round_away
from ..integer_ops import Interpolate, Requantize, limits
from ..op import Op
from ..types import Array, Value
from .grids import Grid, centred, times
from .tables import CURVES

_SHORT = limits(np.dtype(np.int16))


def interpolate(
    b: Builder, x: Value, function: Callable[[Array], Array], source: Grid, result: Grid
) -> Value:
    """A function of reals as 512 lines, each moved by half of its error at its middle.

    The arithmetic has the type of the scales.
    """
    kind = type(source.scale)
    (low, high), (least, most) = (
        grid.scale * (np.array(_SHORT) - grid.zero).astype(kind) for grid in (source, result)
    )
    step, gain = (high - low) / 512, 2**16 / (most - least)
    points = low + np.arange(513, dtype=kind) * step
    values, middles = function(points) * gain, function(points[:-1] + step / 2) * gain
    table = round_away(values)
    table[:-1] -= round_away((round_away((values[1:] + table[:-1]) / 2) - round_away(middles)) / 2)
    table[-1] = round_away(function(np.array([high])) * gain)[0]
    entries = np.nan_to_num(table, nan=_SHORT[1]).clip(*_SHORT).astype(np.int16)
    return b(Interpolate, x, table=entries.tobytes(), element=np.int16)


def exponent_of(scale: float) -> int | None:
    """The power of two that TFLite takes a scale for, if it takes it for one."""
    exponent = round(math.log2(scale))
    return exponent if abs(math.log2(scale) - exponent) < 1e-3 else None


def squashed(b: Builder, x: Value, scale: float, *, is_tanh: bool) -> Value:
    """The logistic function or tanh. Both read one table, in units of 1/12288."""
    exponent, multiplier, shift = exponent_of(scale), scale * 3 * 4096, 0
    if exponent in (-12, -12 + is_tanh):
        multiplier = 3 * 2 ** (exponent + 12)
    else:
        while multiplier <= _SHORT[1] / 2 and shift <= 30:
            multiplier, shift = 2 * multiplier, shift + 1
    factor = np.int32(min(multiplier, 2**31 - 1)), np.int8(shift)
    units = b(Requantize, x, *factor, element=np.int32, rounding="double")
    return b(FixedFunction, units, function="table_tanh" if is_tanh else "table_logistic")


def unary_form(op: Op, b: Builder, x: Value) -> Value | None:
    source, result = Grid.of(op.x.type), Grid.of(op.result.type)
    if type(op) in CURVES:
        if source.storage != result.storage or source.zero or result.zero:
            return None
        if isinstance(op, Sigmoid | Tanh):
            if exponent_of(result.scale) != -15:
                return None
            return squashed(b, x, float(source.scale), is_tanh=isinstance(op, Tanh))
        return interpolate(b, x, lambda real: CURVES[type(op)](op, real), source, result)

    def scaled(steps: Value, gain: float) -> Value:
        return times(b, steps, gain, result.storage, zero=result.zero)

    steps, gain = centred(b, x, source), source.ratio(result)
    if isinstance(op, Abs):
        return scaled(b(Abs, steps), gain)
    if isinstance(op, LeakyRelu):
        sloped = scaled(steps, op.alpha * gain)
        return b(Where, b(Less, steps, 0), sloped, scaled(steps, gain))
    if isinstance(op, Clamp):
        low, high = result.stored([op.min, op.max], op.rounding).tolist()
        return b(Clamp, scaled(steps, gain), min=low, max=high)
    return scaled(steps, gain)
