"""How a weight follows from the constants in which it is stored."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...dialects import graph as g
from ...dialects.graph import Array, Op, Value
from ...dialects.graph.codes import BITS, codes_per_byte, holder_of
from ...dialects.graph.control import captured
from ...dialects.graph.integer_forms.grids import Grid
from ...dialects.graph.movement import python_slice

_DEEPEST = 12
"""How many ops may stand between a constant and its reader."""
_FOLLOWED = (
    g.Transpose,
    g.Reshape,
    g.Slice,
    g.Reinterpret,
    g.Cast,
    g.Dequantize,
    g.Decode,
    g.Mul,
    g.Sub,
)


class Coded(NamedTuple):
    """The operands and attributes of the one `graph.decode` that gives a weight."""

    data: Array
    scales: Array | None = None
    zeros: Array | None = None
    format: str = "plain"
    axis: int = 0
    spare: int = 0
    blocks: tuple[int, ...] = ()

    @property
    def arrays(self) -> list[Array]:
        return [array for array in (self.data, self.scales, self.zeros) if array is not None]

    @property
    def is_packed(self) -> bool:
        return codes_per_byte(self.format) > 1

    def with_arrays(self, arrays: Sequence[Array]) -> Coded:
        return self._replace(**dict(zip(("data", "scales", "zeros"), arrays, strict=False)))

    def transposed(self, perm: Sequence[int]) -> Coded:
        moved = self.with_arrays([array.transpose(perm) for array in self.arrays])
        blocks = self.blocks and tuple(self.blocks[axis] for axis in perm)
        return moved._replace(axis=perm.index(self.axis), blocks=blocks)

    def is_separable(self, axis: int) -> bool:
        """Whether each index of an axis has bytes and scales of its own."""
        is_shared = self.is_packed and axis == self.axis
        return not is_shared and (not self.blocks or self.blocks[axis] == 1)

    def decoded(self, b: g.Builder, operands: Sequence[Value | Array], like: g.Tensor) -> Value:
        attrs = {"format": self.format, "axis": self.axis, "spare": self.spare}
        return b(g.Decode, *operands, element=like.dtype, blocks=self.blocks, **attrs)


def coded(value: Value, depth: int = _DEEPEST) -> Coded | None:
    """How constants give a value, if they do by moving elements and by scaling them once."""
    op = g.producer(captured(value), Op)
    if isinstance(op, g.Constant):
        return None if op.is_splat else Coded(op.array)
    if op is None or not isinstance(op, _FOLLOWED) or not depth or not value.type.rank:
        return None
    if not value.type.is_static or (inner := coded(op.x, depth - 1)) is None:
        return None
    if isinstance(op, g.Transpose):
        return inner.transposed(op.perm)
    if isinstance(op, g.Reshape):
        return _merged(inner, op.x.type.static_shape, value.type.static_shape)
    if isinstance(op, g.Slice):
        return _sliced(inner, op)
    if isinstance(op, g.Reinterpret):
        return inner
    if isinstance(op, g.Cast):
        return inner if value.type.is_float and _only_decodes(inner, op) else None
    if isinstance(op, g.Dequantize) and inner.scales is None:
        grid, rank = Grid.of(op.x.type), value.type.rank
        scales, zeros = _at_rank(grid.scale, rank), _at_rank(grid.zero, rank)
        stored = op.x.type.dtype if inner.format == "plain" else np.int8
        return inner._replace(scales=scales, zeros=zeros.astype(stored) if zeros.any() else None)
    if isinstance(op, g.Decode):
        return _decoding(op, inner) if inner.scales is None else None
    return None if isinstance(op, g.Dequantize) else _spelt_out(op, inner)


def _at_rank(parameter: Array, rank: int) -> Array:
    return np.reshape(parameter, (*[1] * rank, *np.shape(parameter))[-rank:])


def _only_decodes(inner: Coded, cast: g.Cast) -> bool:
    """Whether a cast does what decoding to its type does, which computes in float32."""
    source, result = cast.x.type.dtype, cast.result.type.dtype
    if inner.scales is not None:
        return source == np.float32 and result == np.float16
    return (
        BITS.get(inner.format, 8 * inner.data.itemsize) < 32 and source.itemsize < result.itemsize
    )


def _spelt_out(op: Op, inner: Coded) -> Coded | None:
    """Take in the Sub of a zero point, and then the Mul by a scale."""
    known, parameter = op.result.type, elements(op.inputs[1])
    if known.element != np.float32 or op.x.type != known or parameter is None or inner.blocks:
        return None
    parameter, one = _at_rank(parameter, known.rank), np.ones([1] * known.rank, np.float32)
    if inner.data.dtype == np.float32:
        return None
    if isinstance(op, g.Sub):
        return inner._replace(scales=one, zeros=parameter) if inner.scales is None else None
    is_unscaled = inner.scales is None or np.array_equal(inner.scales, one)
    return inner._replace(scales=parameter) if is_unscaled else None


def _sliced(inner: Coded, op: g.Slice) -> Coded | None:
    for axis, (window, size) in enumerate(zip(op.windows, op.x.type.dims, strict=True)):
        if window != (0, size, 1):
            if not inner.is_separable(axis):
                return None
            part = (*[slice(None)] * axis, python_slice(*window))
            inner = inner.with_arrays(
                [x[part] if x.shape[axis] == size else x for x in inner.arrays]
            )
    return inner


def _merged(inner: Coded, old: Sequence[int], new: Sequence[int]) -> Coded | None:
    """After a reshape that joins neighbouring axes, such as those of blocks and their elements."""
    groups, axis = list[range](), 0
    for place, size in enumerate(new, 1):
        first = axis
        while axis < len(old) and (math.prod(old[first:axis]) < size or place == len(new)):
            axis += 1
        groups.append(range(first, axis))
    if [math.prod(old[a] for a in group) for group in groups] != list(new):
        return None
    has_coded_zeros = inner.zeros is not None and inner.zeros.dtype == inner.data.dtype
    blocks: list[int] = []
    for group in groups:
        joins_bytes = len(group) > 1 and inner.is_packed and inner.axis in group
        if joins_bytes and (inner.axis != group[-1] or inner.spare or has_coded_zeros):
            return None
        if (block := _joint_block(inner, old, group)) is None:
            return None
        blocks.append(block)
    arrays = [
        x.reshape([math.prod(x.shape[a] for a in group) for group in groups]) for x in inner.arrays
    ]
    axis = next(k for k, group in enumerate(groups) if inner.axis in group)
    return inner.with_arrays(arrays)._replace(axis=axis, blocks=tuple(blocks) * (max(blocks) > 1))


def _joint_block(inner: Coded, old: Sequence[int], group: range) -> int | None:
    """How many elements share a scale along some joined axes, if that is one number."""
    own = [inner.blocks[axis] if inner.blocks else 1 for axis in group]
    if len(group) == 1 or max(own, default=1) > 1:
        return own[0] if len(group) == 1 else None
    sizes = tuple(old[axis] for axis in group)
    varying = {x.shape[group.start : group.stop] for x in inner.arrays[1:]} - {(1,) * len(group)}
    for k in reversed(range(len(group) + 1)):
        if varying <= {(*sizes[:k], *[1] * (len(group) - k))}:
            return math.prod(sizes[k:])
    return None


def _decoding(op: g.Decode, inner: Coded) -> Coded | None:
    if op.format != "plain":
        if inner.format != "plain":
            return None
        inner = inner._replace(format=op.format, axis=op.axis, spare=op.spare)
    holder = op.x.type.dtype if op.format == "plain" else holder_of(op.format)
    dtype, given = op.result.type.dtype, list(op.inputs[1:])
    is_exact = np.can_cast(holder, dtype) or (op.format.startswith("uint") and dtype == np.int8)
    parameters = [elements(x) for x in given]
    if not (given or is_exact) or any(array is None for array in parameters):
        return None
    scales, zeros = (*parameters, None, None)[:2]
    if zeros is not None and op.format != inner.format:
        own = coded(given[1])
        is_alike = (
            own and own.scales is None and (own.format, own.axis) == (inner.format, inner.axis)
        )
        if own and is_alike and zeros.shape[own.axis] > 1:
            zeros = own.data
        elif zeros.dtype == inner.data.dtype:  # they would be taken for codes
            zeros = zeros.astype(np.float32)
    return inner._replace(scales=scales, zeros=zeros, blocks=op.blocks)


def elements(value: Value, depth: int = _DEEPEST) -> Array | None:
    """The elements of a constant, or of views and conversions of constants."""
    op = g.producer(captured(value), Op)
    if isinstance(op, g.Constant):
        return op.array
    if op is None or not depth or not (op.is_view or op.sets_element) or len(op.inputs) > 3:
        return None
    arrays = [array for x in op.inputs if (array := elements(x, depth - 1)) is not None]
    is_known = len(arrays) == len(op.inputs) and value.type.is_static
    return g.evaluate(op, arrays)[0] if is_known else None
