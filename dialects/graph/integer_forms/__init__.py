"""What an op on quantised types means, as ops on the stored integers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..builder import Builder
from ..elementwise import Cast, Clamp, Max, Min
from ..indexing import Indexed
from ..movement import Identity, Pad, Reshape, Slice, Transpose
from ..op import Op
from ..pooling import MaxPool
from ..quantization import Conversion, Reinterpret, Rescale
from ..reductions import ArgReduce, Ranking, ReduceMax, ReduceMin
from ..resize import Resize
from ..rowwise import RowwiseOp
from ..types import Value
from .grids import Grid, dequantize, quantize, through_floats

_SELECTIONS = Indexed, MaxPool, ReduceMax, ReduceMin, ArgReduce, Ranking, Max, Min, Clamp


@np.errstate(all="ignore")
def integer_form(op: Op, b: Builder, *inputs: Value) -> Value | Sequence[Value]:
    """Build `op` on `inputs`, which have its operands' storage types, as do the results."""
    if isinstance(op, Reinterpret):
        return inputs[0]
    if isinstance(op, RowwiseOp):
        return op.on_bytes(b, *inputs)
    if keeps_grid(op):
        return _on_storage(op, b, *inputs)
    from .choice import computed  # a float model needs none of its forms

    if (found := computed(op, b, *inputs)) is not None:
        return found
    return (_converted if isinstance(op, Conversion) else through_floats)(op, b, *inputs)


def keeps_grid(op: Op) -> bool:
    """Whether an op only chooses among values on one grid, so that it works on their storage."""
    if isinstance(op, Identity | Reshape | Transpose | Slice):  # their types follow each scale
        return True
    is_nearest = isinstance(op, Resize) and op.mode == "nearest"
    if not (op.is_view or is_nearest or isinstance(op, _SELECTIONS)):
        return False
    first = op.x.type.quantization
    found = [value.type.quantization for value in (*op.inputs, op.result)]
    return bool(first) and first.axis is None and all(q in (None, first) for q in found)


def rounds_nothing(op: Op) -> bool:
    """Whether an op keeps its grid, and brings in no bound or value that may lie off it."""
    is_exact = not isinstance(op, Clamp) and not (isinstance(op, Pad) and op.value)
    return is_exact and op.is_quantized and keeps_grid(op)


def _on_storage(op: Op, b: Builder, *inputs: Value) -> Sequence[Value]:
    attrs = op.attrs | {"rounding": "even"}
    if isinstance(op, Pad):
        attrs["value"] = Grid.of(op.x.type).stored(op.value, op.rounding).item()
    if isinstance(op, Clamp):
        bounds = Grid.of(op.x.type).stored([op.min, op.max], op.rounding)
        attrs["min"], attrs["max"] = bounds.tolist()
    return b.many(type(op), *inputs, **attrs)


def _converted(op: Op, b: Builder, x: Value) -> Value:
    result = op.result.type
    if isinstance(op, Rescale) and op.x.type.element == result.element:
        return x
    if op.x.type.quantization:
        x = dequantize(b, x, op.x.type)
    if result.quantization:
        return quantize(b, x, result, op.rounding)
    return x if result.dtype == np.float32 else b(Cast, x, element=result.dtype)
