"""Number formats that NumPy lacks, and the op that reads weights in the width they are stored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
from xdsl.irdl import traits_def

from ..fields import attribute, integer, integers, one_of, require
from ..symbolic import Dim, Dims
from .access import Access, Box, Window
from .builder import Builder
from .elementwise import Elementwise
from .half import convert
from .op import Op, check_axis
from .traits import DecodesWeights
from .types import Array, DType, Tensor, Value, may_equal, tensor

_FP4 = (0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4)
_BITSANDBYTES = {
    "bnb_fp4": (*_FP4, *(-number for number in _FP4)),
    "bnb_nf4": (
        *(-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.09105004, 0),
        *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1),
    ),
}
"""The number of each code, in the formats whose first code is in a byte's highest bits."""
BITS = {
    **dict.fromkeys(_BITSANDBYTES, 4),
    **{"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4_e2m1fn": 4, "bfloat16": 16},
    **{f"float8_{kind}": 8 for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")},
}
"""The width of each format. In the others, a byte's first code is in its lowest bits."""


def codes_per_byte(format: str) -> int:
    return max(8 // BITS.get(format, 8), 1)


def storage_of(format: str) -> DType:
    return np.dtype(np.uint16 if format == "bfloat16" else np.uint8)


def holder_of(format: str) -> DType:
    """The NumPy type that holds every number of a format."""
    return np.dtype(format[:-1] + "8" if "int" in format else np.float32)


@cache
def _numbers(format: str, dtype: DType) -> Array:
    """For each byte, the numbers in it."""
    bits = BITS[format]
    codes = (np.arange(256)[:, None] >> np.arange(0, 8, bits)) % 2**bits
    if format in _BITSANDBYTES:
        return np.array(_BITSANDBYTES[format], np.float32)[codes[:, ::-1]].astype(dtype)
    if "int" in format:
        negative = codes >> (bits - 1) if format.startswith("int") else 0
        return (codes - negative * 2**bits).astype(dtype)
    import ml_dtypes

    return codes.astype(np.uint8).view(getattr(ml_dtypes, format)).astype(dtype)


def decoded(stored: Array, format: str, axis: int, dtype: DType) -> Array:
    """The numbers in an array of codes, with any that only fill the last byte of `axis`."""
    if format not in BITS:
        return convert(stored, dtype)
    if format == "bfloat16":
        return np.left_shift(stored, 16, dtype=np.uint32).view(np.float32).astype(dtype, copy=False)
    if codes_per_byte(format) == 1:
        return _numbers(format, dtype)[:, 0][stored]
    rows = _numbers(format, dtype).take(np.moveaxis(stored, axis, -1), 0)
    return np.moveaxis(rows.reshape(*rows.shape[:-2], rows.shape[-2] * rows.shape[-1]), -1, axis)


def encoded(codes: Array, format: str, axis: int) -> Array:
    """Pack integers that fit a format narrower than a byte."""
    bits, count = BITS[format], codes_per_byte(format)
    rows = np.moveaxis(codes, axis, -1).astype(np.uint8) & (2**bits - 1)
    stored = rows[..., ::count].copy()
    for place in range(1, count):
        part = rows[..., place::count]
        stored[..., : part.shape[-1]] |= part << (place * bits)
    return np.moveaxis(stored, -1, axis)


class Decode(Op):
    """`(data - zero_points) * scales`, from the operands data, scales and zero points.

    The last two are optional and have the data's rank. On each axis they have one entry, or one
    for each of its `blocks`. The MAC array does this to its weights as they pass.
    """

    name = "graph.decode"
    arity = (1, 3)
    traits = traits_def(DecodesWeights())
    sets_element = True
    format = attribute(one_of("plain", *BITS), default="plain")
    """That of the data, and of zero points of the data's type."""
    axis = attribute(integer, default=0)
    """The axis along which several codes share a byte."""
    spare = attribute(integer, default=0)
    """How many codes at its end only fill the last byte."""
    blocks = attribute(integers, default=())
    """For each axis, how many elements share a scale. Without it, none do."""

    def infer(self, data: Tensor, *parameters: Tensor) -> Tensor:
        require(self.element is not None, "needs an element type")
        dims, count = list(data.dims), codes_per_byte(self.format)
        if self.format in BITS:
            storage = storage_of(self.format)
            require(
                data.dtype == storage, "takes {} in {}, not {}", self.format, storage, data.dtype
            )
        require(0 <= self.spare < count, f"'spare' must be from 0 to {count - 1}")
        if count > 1:
            check_axis(self.axis, data.rank)
            dims[self.axis] = dims[self.axis] * count - self.spare
        result = tensor(self.element, dims)
        require(not any(t.is_encoded for t in (data, *parameters, result)), "takes plain types")
        fits = len(self.blocks) in (0, data.rank) and min(self.blocks, default=1) > 0
        require(fits, "needs one positive block size for each axis")
        for position, given in enumerate(parameters, 1):
            wanted = _counts(result.dims, self._shared(position, given))
            pairs = zip(given.dims, wanted, strict=False)
            fits = given.rank == data.rank and all(n == 1 or may_equal(n, m) for n, m in pairs)
            if codes_per_byte(self.format_of(position, given)) > 1:
                fits = fits and may_equal(given.dims[self.axis], wanted[self.axis])
            require(fits, "operand {} has the shape {}, not {}", position, list(given.dims), wanted)
        return result

    def format_of(self, position: int, operand: Tensor) -> str:
        is_coded = position != 1 and operand.dtype == self.x.type.dtype
        return self.format if is_coded else "plain"

    def _blocks(self, position: int) -> Sequence[int]:
        return self.blocks if position and self.blocks else (1,) * self.x.type.rank

    def _shared(self, position: int, operand: Tensor) -> list[int]:
        """For each axis, how many results read one stored element of an operand."""
        count = codes_per_byte(self.format_of(position, operand))
        return [n * count if a == self.axis else n for a, n in enumerate(self._blocks(position))]

    def reads(self) -> Sequence[Access]:
        return [
            tuple(
                None if position and x.type.dims[axis] == 1 else Window(axis, per=per)
                for axis, per in enumerate(self._shared(position, x.type))
            )
            for position, x in enumerate(self.inputs)
        ]

    def evaluate(self, *operands: Array) -> Array:
        return self._part(tuple((0, size) for size in self.result.type.static_shape), *operands)

    def tile(self, box: Box, operand_boxes: Sequence[Box]) -> Callable[..., Array]:
        return partial(self._part, box)

    def _part(self, box: Box, *operands: Array) -> Array:
        result = self.result.type.dtype
        dtype = np.promote_types(result, np.float32) if result.kind == "f" else result
        y, *parameters = (self._spread(k, x, box, dtype) for k, x in enumerate(operands))
        if len(parameters) == 2:
            y = y - parameters[1]
        return convert(np.asarray(y * parameters[0] if parameters else y), result)

    def _spread(self, position: int, stored: Array, box: Box, dtype: DType) -> Array:
        """An operand's numbers, shaped to broadcast against the box."""
        known = self.inputs[position].type
        numbers = decoded(stored, self.format_of(position, known), self.axis, dtype)
        sizes = zip(box, self._blocks(position), self._shared(position, known), strict=True)
        for axis, ((start, stop), block, shared) in enumerate(sizes):
            if numbers.shape[axis] > 1 and shared > 1:
                first = start % shared
                numbers = numbers.repeat(block, axis) if block > 1 else numbers
                numbers = numbers[(slice(None),) * axis + (slice(first, first + stop - start),)]
        return numbers


def _counts(dims: Dims, shared: Sequence[int]) -> list[Dim]:
    return [(dim + per - 1) // per for dim, per in zip(dims, shared, strict=True)]


def packed(
    b: Builder,
    codes: Array,
    format: str,
    scales: Array | None = None,
    *,
    axis: int = 0,
    block: int = 1,
    element: DType | None = None,
) -> Value:
    """Build integers from a constant that holds them in a format narrower than a byte.

    With `scales`, each for a `block` along `axis`, the result is floats.
    """
    count = codes_per_byte(format)
    along = max(range(codes.ndim), key=lambda a: (codes.shape[a] % count == 0, codes.shape[a], a))
    attrs = {"format": format, "axis": along, "spare": -codes.shape[along] % count}
    stored = encoded(codes, format, along)
    if scales is None:
        return b(Decode, stored, element=element or holder_of(format), **attrs)
    blocks = [block if a == axis else 1 for a in range(codes.ndim)]
    return b(Decode, stored, scales, element=element or scales.dtype, blocks=blocks, **attrs)


class RoundBfloat16(Elementwise):
    """The float32 nearest to its operand that a bfloat16 holds. Ties go to even."""

    name = "graph.round_bfloat16"

    def infer(self, x: Tensor) -> Tensor:
        require(x.element == np.float32, "takes f32")
        return x.with_dims(x.dims)

    def evaluate(self, x: Array) -> Array:
        bits = x.view(np.uint32)
        rounded = np.asarray((bits + (bits >> 16 & 1) + 0x7FFF) & 0xFFFF0000)
        return np.where(np.isnan(x), x, rounded.view(np.float32))
