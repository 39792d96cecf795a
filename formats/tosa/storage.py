"""How TOSA holds the graph's element types. Its integers are signed, and have at most 32 bits."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import IntegerType, TensorType

from ...dialects import graph as g
from ...dialects.fields import require
from ...dialects.graph.constants import compact
from ...dialects.graph.integer_ops import limits
from ...dialects.graph.types import DType

BOOL, I8, I16, I32, I64 = map(np.dtype, (np.bool_, np.int8, np.int16, np.int32, np.int64))
F16, F32 = np.dtype(np.float16), np.dtype(np.float32)
I48 = np.dtype("V6")
"""Stands for the sums of 16-bit products."""
MAX_RANK = 6

_HOLDERS: dict[DType, DType] = {own: own for own in (BOOL, I8, I16, I32, I48, F16, F32)}
_HOLDERS |= {np.dtype(np.uint8): I8, np.dtype(np.uint16): I16, I64: I32}


def holder(dtype: DType) -> DType:
    require(dtype in _HOLDERS, f"TOSA has no {dtype}")
    return _HOLDERS[dtype]


def offset(dtype: DType) -> int:
    """What is taken from unsigned numbers to hold them as signed ones, in the same order."""
    return -limits(holder(dtype))[0] if dtype.kind == "u" else 0


def held(numbers: ArrayLike, dtype: DType) -> g.Array:
    """Numbers of the graph's type, as TOSA holds them. A splat stays one."""
    array = np.asarray(numbers, I64 if dtype == I48 else dtype)
    if holder(dtype) == dtype:
        return array
    small, (low, high) = compact(array).astype(I64) - offset(dtype), limits(holder(dtype))
    require(((low <= small) & (small <= high)).all(), "one of its constants outgrows 32 bits")
    return np.broadcast_to(small.astype(holder(dtype)), array.shape)


def tensor_type(dtype: DType, shape: tuple[int, ...]) -> TensorType:
    require(len(shape) <= MAX_RANK, f"it needs {len(shape)} axes, and TOSA has {MAX_RANK}")
    require(0 not in shape, "TOSA has no empty tensors")
    return TensorType(IntegerType(48), shape) if dtype == I48 else g.tensor(holder(dtype), shape)
