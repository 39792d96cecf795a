"""The elementwise primitives on plain integers that ops on quantised types expand to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ..fields import Invalid, attribute, blob, integer, require
from .access import Box
from .elementwise import Elementwise
from .fixed_point import (
    MAX_SHIFT,
    ONE,
    high_product,
    reciprocal,
    round_away,
    round_twice,
    shifted,
)
from .tape import AT_ONCE, Tape
from .types import Array, DType, Tensor, broadcast_dims, tensor


@cache
def limits(dtype: DType) -> tuple[int, int]:
    """The least and greatest value of an integer type."""
    return np.iinfo(dtype).min, np.iinfo(dtype).max


class IntegerOp(Elementwise):
    """Gives integers of the result's type, in the first operand's shape."""

    def infer(self, *operands: Tensor) -> Tensor:
        require(self.element is not None, "needs an element type")
        result = tensor(self.element, operands[0].dims)
        require(not any(t.is_encoded for t in (*operands, result)), "does not take quantised types")
        require(result.dtype.kind in "iu" and result.dtype.itemsize <= 4, "gives 8 to 32 bits")
        joint = broadcast_dims(*(operand.dims for operand in operands))
        require(result.admits(result.with_dims(joint)), "operands must broadcast to the first")
        return result


class Saturating(IntegerOp):
    """Ends by adding `zero_point` and clipping to the result's type."""

    zero_point = attribute(integer, default=0)

    def infer(self, *operands: Tensor) -> Tensor:
        result = super().infer(*operands)
        low, high = limits(result.dtype)
        if not low <= self.zero_point <= high:
            raise Invalid(f"the zero point does not fit {result.dtype}")
        return result

    def finish(self) -> Callable[..., Array]:
        """Give the function that does so to an array of whole numbers, which it may overwrite."""
        dtype, zero = self.result.type.dtype, self.zero_point
        low, high = (end - zero for end in limits(dtype))
        narrow_zero = dtype.type(zero)

        def on_wide(y: Array, tape: Tape = AT_ONCE) -> Array:
            kind, is_float = y.dtype.type, y.dtype.kind == "f"
            tape.call(y.clip, kind(low), kind(high), y)
            if zero and is_float:
                tape.call(np.add, y, kind(zero), y)
            narrow = tape.converted(y, dtype)
            if zero and not is_float:  # it wrapped, and so does the addition that brings it back
                tape.call(np.add, narrow, narrow_zero, narrow)
            return narrow

        return on_wide

    def evaluate(self, *operands: Array) -> Array:
        return self.tile((), ())(*operands)


class Requantize(Saturating):
    """`(x + bias) * multiplier / 2**shift + zero_point`, rounded and saturated.

    The operands are x, the multiplier, the shift and an optional bias. With `double` rounding
    the multiplier has 31 bits, and the product is rounded after 31 bits of the shift and again
    after the rest. With `single` it has 53, and ties go away from zero.
    """

    name = "graph.requantize"
    arity = (3, 4)

    def infer(self, *operands: Tensor) -> Tensor:
        require(self.rounding != "even", "needs 'single' or 'double' rounding")
        require(all(t.dtype.kind == "i" for t in operands), "takes signed integers")
        return super().infer(*operands)

    def tile(self, box: Box, operand_boxes: Sequence[Box]) -> Callable[..., Array]:
        finish = self.finish()
        signed = self.zero_point > limits(self.result.type.dtype)[0]

        def once(x: Array, multiplier: Array, shift: Array, bias: Array | int = 0) -> Array:
            real = np.ldexp(multiplier.astype(np.float64), -shift.astype(np.int32))
            return finish(np.asarray(round_away(np.add(x, bias, dtype=np.float64) * real)))

        def twice(x: Array, multiplier: Array, shift: Array, bias: Array | int = 0) -> Array:
            return finish(round_twice(x, multiplier, np.minimum(shift, MAX_SHIFT), bias, signed))

        return once if self.rounding == "single" else twice


class Discretize(Saturating):
    """`(x + bias) * scale + zero_point` in float arithmetic, rounded and saturated.

    The operands are x, an optional scale and an optional bias. Ties go to even, or with any
    other rounding away from zero.
    """

    name = "graph.discretize"
    arity = (1, 3)

    @property
    def _wide(self) -> DType:
        """A float32 cannot hold the limits of a 32-bit result."""
        return np.dtype(np.float64 if self.result.type.dtype.itemsize > 2 else np.float32)

    def prepared(self, position: int, constant: Array) -> Array:
        return constant.astype(self._wide, copy=False) if position == 2 else constant

    def tile(self, box: Box, operand_boxes: Sequence[Box]) -> Callable[..., Array]:
        finish, wide, is_even = self.finish(), self._wide, self.rounding == "even"

        def discretize(
            x: Array, scale: Array | None = None, bias: Array | None = None, *, tape: Tape = AT_ONCE
        ) -> Array:
            tape.call(np.copyto, y := tape.like(x, wide), x, "unsafe")
            if bias is not None:
                tape.call(np.add, y, tape.converted(bias, wide), y)
            if scale is not None:
                tape.call(np.multiply, y, scale, y)
            tape.call(np.rint if is_even else lambda x, y: np.copyto(y, round_away(x)), y, y)
            return finish(y, tape)

        return discretize


class Lookup(IntegerOp):
    """The entry of `table`, 256 little-endian integers, that a byte's bits select."""

    name = "graph.lookup"
    table = attribute(blob)

    def infer(self, *operands: Tensor) -> Tensor:
        (x,), result = operands, super().infer(*operands)
        require(x.dtype.kind in "iu" and x.dtype.itemsize == 1, "takes 8-bit integers")
        require(len(self.table) == 256 * result.dtype.itemsize, "the table needs 256 entries")
        return result

    def evaluate(self, x: Array) -> Array:
        table = np.frombuffer(self.table, self.result.type.dtype)
        index = np.asarray(x).view(np.uint8).astype(np.intp)
        y = np.empty_like(index, table.dtype)  # laid out as `x` is, so both ravel to views
        table.take(index.ravel("K"), out=y.ravel("K"), mode="clip")
        return y


class Interpolate(IntegerOp):
    """A function of an i16, along straight lines between the 513 i16 entries of `table`.

    The high nine bits choose a line, from the least value up. Ties round up.
    """

    name = "graph.interpolate"
    table = attribute(blob)

    def infer(self, *operands: Tensor) -> Tensor:
        (x,), result = operands, super().infer(*operands)
        require(x.dtype == result.dtype == np.int16, "takes and gives i16")
        require(len(self.table) == 2 * 513, "the table needs 513 entries")
        return result

    def evaluate(self, x: Array) -> Array:
        table, line = np.frombuffer(self.table, np.int16), (x >> 7) + 256
        rise = np.diff(table)[line].astype(np.int32)
        return (table[line] + (rise * (x & 127) + 64 >> 7)).astype(np.int16)


class Share(Saturating):
    """`256 * part / total + zero_point`, saturated, by a fixed-point reciprocal.

    The part has 31 fraction bits. The total has 19, and is at least 1.
    """

    name = "graph.share"
    arity = 2

    def infer(self, *operands: Tensor) -> Tensor:
        require(all(t.dtype.kind == "i" for t in operands), "takes signed integers")
        return super().infer(*operands)

    def tile(self, box: Box, operand_boxes: Sequence[Box]) -> Callable[..., Array]:
        finish = self.finish()

        def share(part: Array, total: Array) -> Array:
            total = np.clip(total, 1 << 19, ONE).astype(np.int64)
            bits = np.frexp(total)[1].astype(np.int64)
            product = high_product(reciprocal(total << 32 - bits), part.astype(np.int64))
            return finish(np.asarray(shifted(product, bits + 3)))

        return share
