"""Sees an op with constant operands as `scale * x + shift`."""

from __future__ import annotations

import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from ...dialects import graph as g
from ...dialects.fields import Invalid, require
from ...dialects.graph.types import DType
from ...dialects.symbolic import Dim
from ..rule import Rewriter
from .sensitivity import why_rounded

ARITHMETIC = g.Add, g.Sub, g.Mul, g.Div
LINKS = *ARITHMETIC, g.BatchNorm
"""The kinds of op that can be affine."""

LARGEST_SCALE = 2**24
_BUFFER = 256
"""NumPy scales weights twice as fast this many at a time as by default."""
TRAINING = "batch normalisation stays as it is for training"


class Affine(NamedTuple):
    """Float64 arrays of the rank of `x`, with size 1 on each axis along which they do not vary."""

    scale: g.Array
    shift: g.Array

    @property
    def scales(self) -> bool:
        return bool(np.count_nonzero(self.scale != 1))

    @property
    def shifts(self) -> bool:
        return bool(np.count_nonzero(self.shift))

    def then(self, outer: Affine) -> Affine:
        return Affine(self.scale * outer.scale, self.shift * outer.scale + outer.shift)

    def varies_only_along(self, axes: Container[int]) -> bool:
        shapes = {self.scale.shape, self.shift.shape}
        return all(n == 1 or axis in axes for shape in shapes for axis, n in enumerate(shape))

    def vectors(self, axis: int, size: Dim) -> Affine:
        """One scale and shift for each index of `axis`. A rule declines if that is too few."""
        if not self.varies_only_along([axis]):
            raise Invalid("the constant varies within a channel")
        if not isinstance(size, int):
            raise Invalid("the number of channels is dynamic")
        return Affine(_spread(self.scale, size), _spread(self.shift, size))


def _spread(part: g.Array, size: int) -> g.Array:
    return part.ravel() if part.size == size else np.full(size, part.ravel())


def link_input(op: g.Op) -> g.Value | None:
    """The `x` of an op that may be affine. This reads no data, so ask it first."""
    x, other, *_ = op.inputs
    if type(other.owner) is g.Constant:
        return x
    return other if type(x.owner) is g.Constant and type(op) not in (g.Div, g.BatchNorm) else None


def affine_of(op: g.Op, b: Rewriter) -> Affine:
    """What an op among `LINKS` does to its `link_input`. A rule declines if it is not affine."""
    x, rank = link_input(op), op.result.type.rank
    require(x is not None and x.type.is_float, "it is not a float op with a constant")
    require(x and x.type.dims == op.result.type.dims, "the constant enlarges the result")
    if reason := why_rounded(op.result):
        raise Invalid(reason)
    if isinstance(op, g.BatchNorm):
        require(not b.options.training, TRAINING)
        gamma, beta, mean, variance = [wide(b, value) for value in op.inputs[1:]]
        gain, axis = gamma / np.sqrt(variance + op.epsilon), op.axis
        shape = (1,) * axis + (-1,) + (1,) * (rank - axis - 1)
        return Affine(gain.reshape(shape), (beta - gain * mean).reshape(shape))
    one, first = np.ones((1,) * rank), x is op.x
    data = _without_repeats(constant(b, op.inputs[1 if first else 0]))
    data = data.astype(np.float64).reshape((1,) * (rank - data.ndim) + data.shape)
    if isinstance(op, (g.Mul, g.Div)):
        return Affine(data if isinstance(op, g.Mul) else 1 / data, one * 0)
    # Adding and subtracting a number that takes half the digits is how some models round.
    large = float(np.finfo(op.result.type.dtype).eps) ** -0.5
    require(not np.count_nonzero(np.abs(data) >= large), "so large a shift may be meant to round")
    if isinstance(op, g.Sub):
        return Affine(one, -data) if first else Affine(-one, data)
    return Affine(one, data)


def _without_repeats(data: g.Array) -> g.Array:
    data = g.compact(data)
    require(data.size, "the constant is empty")
    for axis, size in enumerate(data.shape):
        if size > 1 and not np.count_nonzero(data != (first := data.take([0], axis))):
            data = first
    return data


def constant(b: Rewriter, value: g.Value, what: str = "a parameter") -> g.Array:
    """The data of `value`. A rule declines if it has none."""
    if (data := b.array(value)) is None:
        raise Invalid(f"{what} is not constant")
    return data


def wide(b: Rewriter, value: g.Value, what: str = "a parameter") -> g.Array:
    return constant(b, value, what).astype(np.float64)


def rounded(data: g.Array, dtype: DType) -> g.Array:
    """Round a new constant, once. A rule declines if it is not finite."""
    result = np.array(data, dtype)
    if np.count_nonzero(np.isfinite(result)) < result.size:
        raise Invalid(f"the new constant is not finite in {dtype}")
    return result


def scaled(weights: g.Array, scale: g.Array) -> g.Array:
    """`weights * scale` in float64, rounded once, with no float64 copy of the weights."""
    dtype = weights.dtype
    peak = float(np.abs(scale).max(initial=0))
    require(math.isfinite(peak), "the scale is not finite")
    is_moderate = not peak or 1 / LARGEST_SCALE <= peak <= LARGEST_SCALE
    require(is_moderate, "so extreme a scale may decide what overflows or underflows")
    try:
        with np.errstate(over="raise", invalid="raise"):
            if weights.size > _BUFFER:
                np.setbufsize(_BUFFER)  # which ends with the error state
            result = np.multiply(weights, scale, out=np.empty_like(weights), casting="same_kind")
    except FloatingPointError:
        raise Invalid(f"the scaled weights are not finite in {dtype}") from None
    if _underflows(weights, scale, result):
        raise Invalid(f"the scaled weights would underflow {dtype}")
    return result


def _underflows(weights: g.Array, scale: g.Array, result: g.Array) -> bool:
    """Whether a float16 channel, or all of a wider tensor, has sunk below the normal numbers.

    Trained float32 layers have dead channels down there, which count for nothing beside the rest.
    """
    least, is_half = np.finfo(result.dtype).smallest_normal, result.dtype == np.float16
    if not is_half and any(abs(number) >= least for number in result.flat[:64]):
        return False
    within = tuple(axis for axis, size in enumerate(scale.shape) if size == 1)
    peaks = np.abs(weights).max(within, keepdims=True, initial=0)
    faint = peaks * np.abs(scale) < least
    return bool((faint & (peaks > 0) & (scale != 0)).any() and (is_half or faint.all()))
