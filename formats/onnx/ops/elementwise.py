"""Elementwise ops that are more than a row of the table."""

from __future__ import annotations

import math

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import integer, real, require
from ....dialects.graph.types import DType
from ...formulas import expm1, log1p
from ..arithmetic import Operand
from ..emitter import Emitter, Written, exporter
from ..node import Node, importer, supported
from ..protos import DTYPES


@importer("Identity")
def _identity(n: Node) -> Operand:
    return n.of_any_type(0)


@importer("Dropout")
def _dropout(n: Node) -> Operand:
    n.ignore("ratio", "seed")
    n.unread.discard(1)
    supported(not (n.has(2) and n.scalar(2)), "is in training mode")
    return n.operand(0)


@importer("Cast", "CastLike")
def _cast(n: Node) -> Operand:
    n.ignore("saturate", "round_mode")  # they concern 8-bit floats
    dtype = DTYPES.get(n.get("to", integer)) if n.kind == "Cast" else n.operand(1).type.dtype
    supported(dtype is not None, "casts to a foreign type")
    x = n.operand(0)
    return x if x.type.dtype == dtype else n.b(g.Cast, x, element=dtype)


@exporter(g.Cast)
def _write_cast(op: g.Cast, e: Emitter) -> str:
    return e.cast(op.x, op.result.type.dtype)


_VARIADIC = {"Sum": g.Add, "Mean": g.Add, "Max": g.Max, "Min": g.Min}


@importer(*_VARIADIC)
def _variadic(n: Node) -> Operand:
    first, others = n.operand(0), n.all_operands()[1:]
    is_narrow_mean = n.kind == "Mean" and first.type.dtype == np.float16
    supported(not (is_narrow_mean and others), "its sum may overflow")
    total = first
    for other in others:
        total = n.b(_VARIADIC[n.kind], total, other)
    if n.kind != "Mean" or not others:
        return total
    return n.b(g.Div, total, np.array(len(others) + 1, total.type.dtype))


def _link(value: g.Value, kind: type[g.Op], reader: g.Op) -> g.Op | None:
    """The op of this kind that feeds only `reader`, if the two came from one layer."""
    op = g.producer(value, kind)
    is_linked = op is not None and op.location is reader.location and value.has_one_use()
    return op if is_linked and reader.parent is getattr(op, "parent", None) else None


def _terms(op: g.Op) -> list[g.Value]:
    terms = [op.inputs[1]]
    while inner := _link(op.x, type(op), op):
        op = inner
        terms.append(op.inputs[1])
    return [op.x, *reversed(terms)]


@exporter(g.Add, g.Max, g.Min)
def _write_chain(op: g.Op, e: Emitter) -> str | None:
    """Join the ops that one variadic node became."""
    is_float = op.result.type.is_float
    if not isinstance(op, g.Add) and not is_float and e.opset < 12:
        test = e.node("Greater" if isinstance(op, g.Max) else "Less", *op.inputs)
        return e.node("Where", test, *op.inputs)
    if not isinstance(op, g.Add) and e.opset < 8:  # these two do not broadcast yet
        dims = op.result.type.dims
        whole = [x if x.type.dims == dims else e.b(g.Expand, x, shape=dims) for x in op.inputs]
        return e.node(str(op.onnx), *whole)
    reader = op.result.get_user_of_unique_use()
    if (
        type(reader) is type(op)
        and isinstance(reader, g.Op)
        and _link(reader.x, g.Op, reader) is op
    ):
        return None  # the last link writes the chain, so that the time stays linear
    kind = "Sum" if isinstance(op, g.Add) else str(op.onnx)
    if e.opset < 8 or not is_float or kind not in e.header.kinds or len(terms := _terms(op)) < 3:
        return None
    return e.node(kind, *terms)


@exporter(g.Div)
def _write_mean(op: g.Op, e: Emitter) -> str | None:
    if "Mean" not in e.header.kinds or e.opset < 8:
        return None
    total, count = _link(op.x, g.Add, op), g.array_of(op.inputs[1])
    if total is None or count is None or count.ndim or count.dtype != np.float32:
        return None
    return e.node("Mean", *terms) if len(terms := _terms(total)) == count else None


@importer("Relu")
def _relu(n: Node) -> Operand:
    x = n.operand(0)
    return n.b(g.Clamp, x, min=0.0 if x.type.is_float else 0)


def open_bounds(dtype: DType) -> tuple[float, float]:
    """What Clip takes for a missing bound. It clips the infinities."""
    largest = float(np.finfo(dtype).max) if dtype.kind == "f" else math.inf
    return -largest, largest


@importer("Clip")
def _clip(n: Node) -> Operand:
    x = n.operand(0)
    low, high = open_bounds(x.type.dtype if n.opset >= 11 else np.dtype(np.float32))
    low = n.scalar(1) if n.has(1) else n.get("min", real, low)
    high = n.scalar(2) if n.has(2) else n.get("max", real, high)
    supported(not (math.isnan(low) or math.isnan(high)), "has a bound that is not a number")
    bounds = [n.operand(index).type for index in (1, 2) if n.has(index)]
    require(all(bound.dtype == x.type.dtype for bound in bounds), "bounds must have its type")
    return n.b(g.Clamp, x, min=min(low, high), max=high)


@exporter(g.Clamp)
def _write_clamp(op: g.Clamp, e: Emitter) -> Written:
    dtype, ends = op.x.type.dtype, (op.min, op.max)
    has_relu = dtype.kind == "f" or (e.opset >= 14 and dtype in (np.int8, np.int32))
    if ends == (0, math.inf) and has_relu:
        return e.node("Relu", op.x)
    if dtype == np.float64 and 8 <= e.opset < 12:  # ONNX Runtime lacks this Clip
        x = op.x if op.min == -math.inf else e.b(g.Max, op.x, op.min)
        return x if op.max == math.inf else e.b(g.Min, x, op.max)
    if dtype.kind == "f" and e.opset < 11:
        return e.node("Clip", op.x, min=float(op.min), max=float(op.max))
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        ends = [end if math.isinf(end) else min(max(end, limits.min), limits.max) for end in ends]
    with np.errstate(over="ignore"):
        pairs = zip(ends, open_bounds(dtype), strict=True)
        low, high = (None if end == default else np.array(end, dtype) for end, default in pairs)
    if dtype.kind == "f" or e.opset >= 12:
        return e.node("Clip", op.x, low, high)
    x = op.x if low is None else e.b(g.Max, op.x, low)
    return x if high is None else e.b(g.Min, x, high)


@exporter(g.LessOrEqual, g.GreaterOrEqual)
def _write_comparison(op: g.Op, e: Emitter) -> str | None:
    if e.has(str(op.onnx)):
        return None
    strict, opposite = ("Less", "Greater")[:: 1 if isinstance(op, g.LessOrEqual) else -1]
    if not op.x.type.is_float:
        return e.node("Not", e.node(opposite, *op.inputs))
    return e.node("Or", e.node(strict, *op.inputs), e.node("Equal", *op.inputs))


@exporter(g.Expm1, g.Log1p)
def _write_near_zero(op: g.Op, e: Emitter) -> g.Value | None:
    if e.has(str(op.onnx)):
        return None
    if op.onnx == "Expm1":
        return expm1(e.b, op.x)
    e.require(11, "Log1p")  # its formula compares floats
    return log1p(e.b, op.x)


@exporter(g.Mod)
def _write_mod(op: g.Mod, e: Emitter) -> str:
    e.require(28 * (op.x.type.is_float and not op.fmod), "this Mod on floats")
    return e.node("Mod", *op.inputs, fmod=op.fmod or None)


@importer("Swish")
def _swish(n: Node) -> Operand:
    supported(n.get("alpha", real, 1.0) == 1, "is scaled")
    return n.b(g.Silu, n.operand(0))


@exporter(g.Silu)
def _write_silu(op: g.Silu, e: Emitter) -> str | None:
    # ONNX Runtime has Swish at opset 24 alone, and fuses its parts into a faster kernel.
    return e.node("Swish", op.x) if e.has("Swish") and "Swish" in e.header.kinds else None
