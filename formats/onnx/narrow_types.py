"""Tensors of the element types that graph ops lack, as the numbers that they hold."""

from __future__ import annotations

import math

import numpy as np

from ...dialects import graph as g
from ...dialects.fields import require
from ...dialects.graph import Value
from ...dialects.graph.codes import BITS, codes_per_byte, decoded, storage_of
from .arithmetic import Operand
from .protos import (
    BFLOAT16,
    CODES,
    Type,
    add_attribute,
    foreign_constant,
    node_of,
    parse,
    pb,
    tensor_message,
    without,
)

_FORMATS = {
    code: format
    for name, code in pb.TensorProto.DataType.items()
    for format in BITS
    if format.upper().replace("_", "") in (name, f"{name}FN", f"{name}FNU")
}


def element_code(known: object) -> int:
    """ONNX's number for a tensor's element type; 0 for any other type, or if it is not known."""
    if isinstance(known, g.Foreign):
        return parse(pb.TypeProto, known.data, "a foreign type").tensor_type.elem_type
    return CODES[known.dtype] if isinstance(known, g.Tensor) else 0


def constant_numbers(b: g.Builder, x: Operand) -> Value | None:
    """An opaque constant in int8 or float32, decoded from the bytes in which it stays stored."""
    op = getattr(x, "owner", None)
    if not isinstance(op, g.Opaque) or op.kind != "Constant":
        return None
    tensor = foreign_constant(node_of(op))
    if tensor is None or (format := _FORMATS.get(tensor.data_type)) is None:
        return None
    raw, storage = g.array_of(op.x) if op.inputs else None, storage_of(format)
    stored = np.array(tensor.int32_data).astype(storage) if raw is None else raw
    shape, count = tuple(tensor.dims), codes_per_byte(format)
    size = math.prod(shape)
    require(stored.nbytes == (size * BITS[format] + 7) // 8, "a constant has the wrong length")
    stored, dtype = stored.view(storage), np.dtype(np.int8 if "int" in format else np.float32)
    if count == 1:
        return b(g.Decode, stored.reshape(shape), format=format, element=dtype)
    if shape and shape[-1] % count == 0:
        rows = stored.reshape(*shape[:-1], shape[-1] // count)
        return b(g.Decode, rows, format=format, axis=len(shape) - 1, element=dtype)
    # ONNX lets a row start inside a byte.
    numbers = decoded(stored, format, 0, dtype)[:size].reshape(shape)
    if not shape or "int" not in format:
        return b.constant(numbers)
    return g.packed(b, numbers, format, element=dtype)


def in_float32(node: pb.NodeProto) -> pb.NodeProto:
    """The node that gives float32 where this one's attributes ask for bfloat16."""
    node = without(node)
    for attribute in node.attribute:
        if attribute.name in ("to", "dtype", "output_dtype") and attribute.i == BFLOAT16:
            attribute.i = pb.TensorProto.FLOAT
        elif (tensor := attribute.t).data_type == BFLOAT16:
            stored = np.frombuffer(tensor.raw_data, np.uint16)
            stored = stored if stored.size else np.array(tensor.int32_data, np.uint16)
            numbers = decoded(stored, "bfloat16", 0, np.dtype(np.float32))
            tensor.CopyFrom(tensor_message(numbers.reshape(tuple(tensor.dims))))
    return node


def host_cast(b: g.Builder, x: Value, result: Type) -> Value:
    """The Cast by which the host turns bfloat16 into float32, or back."""
    node = pb.NodeProto(op_type="Cast", input=["x"], output=["y"])
    add_attribute(node, "to", element_code(result))
    attrs = {"kind": "Cast", "node": node.SerializeToString(), "names": ["x"]}
    return b.insert(g.Opaque.make([x], attrs, types=[result]))[0]


def as_float32(known: g.Foreign) -> g.Tensor | None:
    """The float32 type of a foreign tensor's shape, if that is known."""
    declared = parse(pb.TypeProto, known.data, "a foreign type").tensor_type
    sizes = declared.shape.dim
    if not declared.HasField("shape") or not all(size.HasField("dim_value") for size in sizes):
        return None
    return g.tensor(np.float32, [size.dim_value for size in sizes])
