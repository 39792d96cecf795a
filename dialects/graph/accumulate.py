"""Sums of products as the MAC array takes them: narrow operands, a wide and exact accumulator."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from xdsl.irdl import traits_def

from ..fields import attribute, integer, require
from .builder import Builder
from .elementwise import Add, Cast
from .op import Op
from .tape import AT_ONCE, Tape
from .traits import RunsOn
from .types import Array, DType, Element, Tensor, Value


def accumulator(dtype: DType) -> DType:
    if dtype.itemsize == 8:  # NumPy would promote uint64 to a float
        return dtype
    return np.promote_types(dtype, np.float32 if dtype.kind == "f" else np.int32)


def product_element(op: Op, x: Tensor, w: Tensor, *bias: Tensor) -> Element:
    """The element type of `x * w + bias`. Quantised factors may have a float32 bias."""
    is_real = x.quantization and all(vector.dtype == np.float32 for vector in bias)
    return op.common_element(x, w, *(() if is_real else bias))


class Contraction(Op):
    """An op on the MAC array. It is a primitive when its result has the accumulator's type.

    On plain integers, `x_zero` and `w_zero` are subtracted from the first two operands. Sums of
    i16 may be asked for in i64.
    """

    traits = traits_def(RunsOn("mac"))
    combine = np.add
    x_zero = attribute(integer, default=0)
    w_zero = attribute(integer, default=0)

    def result_element(self, x: Tensor, w: Tensor, *bias: Tensor) -> Element:
        require(x.dtype.kind != "b", "does not take i1")
        if self.element == np.int64 and x.element == np.int16 and not (bias or w.is_encoded):
            require(w.dtype.kind in "iu" and w.dtype.itemsize <= 2, "takes narrow weights")
            return np.dtype(np.int64)
        wide = (
            self.element is not None and not x.is_encoded and self.element == accumulator(x.dtype)
        )
        if wide and not bias and not w.is_encoded and accumulator(w.dtype) == self.element:
            return accumulator(x.dtype)
        return product_element(self, x, w, *bias)

    def widened(self, b: Builder, x: Value, w: Value, bias: Value | None = None) -> Value | None:
        """Decompose into the primitive form, the addition of a shaped bias, and one rounding."""
        wide, result = accumulator(x.type.dtype), self.result.type.dtype
        if bias is None and result in (wide, np.int64):
            return None
        y = b(type(self), x, w, element=wide, **self.attrs)
        if bias is not None:
            y = b(Add, y, bias if bias.type.dtype == wide else b(Cast, bias, element=wide))
        return y if result == wide else b(Cast, y, element=result)

    def prepared(self, position: int, constant: Array) -> Array:
        """Weights as floats, with the axis that BLAS copies them along innermost."""
        if position != 1 or self.arithmetic.dtype.kind != "f":
            return constant
        weights = self.arithmetic.centred(constant, self.w_zero)
        if weights.ndim < 2 or not all(weights.strides):
            return weights
        order = self.weight_order(weights.ndim)
        return np.ascontiguousarray(weights.transpose(order)).transpose(np.argsort(order))

    def weight_order(self, rank: int) -> Sequence[int]:
        return range(rank)

    @cached_property
    def arithmetic(self) -> Arithmetic:
        x, w = (value.type.dtype for value in self.inputs)
        result = dtype = self.result.type.dtype
        terms = sys.maxsize
        if x.kind != "f" and max(x.itemsize, w.itemsize) <= 2:
            largest = _reach(x, self.x_zero) * _reach(w, self.w_zero)
            dtype = np.dtype(np.float32 if largest <= 2**16 else np.float64)
            terms = 2 ** (np.finfo(dtype).nmant + 1) // largest
        return Arithmetic(dtype, terms, result, self.x_zero, self.w_zero)


class Arithmetic(NamedTuple):
    """How NumPy computes a primitive. BLAS sums integers exactly while a float holds them."""

    dtype: DType
    terms: int
    """How many products `dtype` can sum exactly."""
    result: DType
    x_zero: int
    w_zero: int

    def centred(self, array: Array, zero: int, tape: Tape = AT_ONCE) -> Array:
        """`array - zero`, ready to multiply. Floats that stand for integers are centred already."""
        wide = tape.converted(array, self.dtype)
        if not zero or (wide is array and self.dtype != self.result):
            return wide
        tape.call(np.subtract, wide, zero, centred := tape.like(wide) if wide is array else wide)
        return centred

    def multiply(self, a: Array, b: Array, tape: Tape = AT_ONCE) -> Array:
        """`a @ b` in the result's type."""
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) if b.ndim > 2 else a.shape[:-2]
        y = tape.empty((*batch, a.shape[-2], b.shape[-1]), self.result)
        self.multiply_into(y, a, b, tape)
        return y

    def multiply_into(self, y: Array, a: Array, b: Array, tape: Tape) -> None:
        if b.shape[-1] > 1 and not b.strides[-1]:  # BLAS may round equal columns differently
            return tape.call(np.copyto, y, self.multiply(a, tape.contiguous(b[..., :1]), tape))
        if self.dtype == self.result:
            return tape.call(np.matmul, a, b, y)
        sums, chunk = tape.like(y, self.dtype), self.terms
        for k in range(0, max(a.shape[-1], 1), chunk):
            tape.call(np.matmul, a[..., k : k + chunk], b[..., k : k + chunk, :], sums)
            if k:
                tape.call(np.add, y, sums, y, dtype=self.result, casting="unsafe")
            else:
                tape.call(np.copyto, y, sums, "unsafe")
        return None


def _reach(dtype: DType, zero: int) -> int:
    bits = 8 * dtype.itemsize
    low = -(2 ** (bits - 1)) if dtype.kind == "i" else 0
    return max(abs(low - zero), abs(low + 2**bits - 1 - zero))
