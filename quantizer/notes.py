"""The `quant.*` attributes in which each pass leaves its decisions for the next."""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FloatAttr, UnitAttr, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument, Operation, OpResult, SSAValue

from ..dialects import graph as g
from ..dialects.graph.constants import Payload
from ..dialects.locations import located
from ..errors import NpucError

PREFIX = "quant."
RANGE, CHANNELS, FLOAT = "quant.range", "quant.channels", "quant.float"
_FITTED = "quant.weights", "quant.scales", "quant.bias"


class Range(NamedTuple):
    """The real values that a tensor's grid must span."""

    low: float
    high: float


class Weights(NamedTuple):
    """A layer's weights in steps, the size of each output channel's step, and any real bias."""

    steps: g.Array
    scales: g.Array
    bias: g.Array | None


def _function(argument: SSAValue) -> FuncOp:
    function = argument.owner.parent_op()
    assert isinstance(function, FuncOp)
    return function


def _key(result: OpResult, key: str) -> str:
    return f"{key}{result.index or ''}"


def _note(value: SSAValue, key: str) -> Attribute | None:
    """A result's note is an attribute of its op, and an input's is one of its argument."""
    if isinstance(value, OpResult):
        return value.op.attributes.get(_key(value, key))
    entries = _function(value).arg_attrs
    return entries.data[cast(BlockArgument, value).index].data.get(key) if entries else None


def _write(value: SSAValue, key: str, note: Attribute) -> None:
    if isinstance(value, OpResult):
        value.op.attributes[_key(value, key)] = note
        return
    function, index = _function(value), cast(BlockArgument, value).index
    given = function.arg_attrs
    entries = [*given.data] if given else [DictionaryAttr({})] * len(function.args)
    entries[index] = DictionaryAttr({**entries[index].data, key: note})
    function.arg_attrs = ArrayAttr(entries)


def _malformed(value: SSAValue, wanted: str) -> NpucError:
    return located(value.op if isinstance(value, OpResult) else _function(value), f"needs {wanted}")


def range_of(value: SSAValue) -> Range | None:
    if (note := _note(value, RANGE)) is None:
        return None
    items = note.data if isinstance(note, ArrayAttr) else ()
    ends = [end.value.data for end in items if isinstance(end, FloatAttr)]
    if not (len(items) == len(ends) == 2 and np.isfinite(ends).all() and ends[0] <= ends[1]):
        raise _malformed(value, f"two finite floats in {RANGE}, the lesser first")
    return Range(*ends)


def set_range(value: SSAValue, ends: Range) -> None:
    _write(value, RANGE, ArrayAttr(FloatAttr(float(end) + 0.0, f32) for end in ends))


def channels_of(value: SSAValue, count: int) -> g.Array | None:
    """Two rows: the least and the greatest value of each channel."""
    if (note := _note(value, CHANNELS)) is None:
        return None
    if not isinstance(note, Payload) or note.array.shape != (2, count):
        raise _malformed(value, f"two rows of {count} floats in {CHANNELS}")
    return note.array


def set_channels(value: SSAValue, ends: g.Array) -> None:
    _write(value, CHANNELS, Payload(ends.astype(np.float32)))


def fitted(op: Operation) -> Weights | None:
    found = map(op.attributes.get, _FITTED)
    steps, scales, bias = (note.array if isinstance(note, Payload) else None for note in found)
    return None if steps is None or scales is None else Weights(steps, scales, bias)


def set_fitted(op: Operation, weights: Weights) -> None:
    pairs = zip(_FITTED, weights, strict=True)
    op.attributes.update({key: Payload(array) for key, array in pairs if array is not None})


def keep_float(op: Operation) -> None:
    op.attributes[FLOAT] = UnitAttr()


def erase(function: FuncOp) -> None:
    """Remove every note, once it has been applied."""

    def others(entries: dict[str, Attribute]) -> dict[str, Attribute]:
        return {key: value for key, value in entries.items() if not key.startswith(PREFIX)}

    for op in function.body.block.ops:
        op.attributes = others(op.attributes)
    if function.arg_attrs is not None:
        kept = [others(dict(entry.data)) for entry in function.arg_attrs]
        function.arg_attrs = ArrayAttr(map(DictionaryAttr, kept)) if any(kept) else None
