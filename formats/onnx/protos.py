"""ONNX's messages, and their translation to and from plain values and graph types."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from xdsl.ir import Attribute

from ...dialects import graph as g
from ...dialects.graph.types import MAX_RANK, DType
from ...dialects.symbolic import Dim, Expr
from ...errors import NpucError
from ..generated import load_alone

M = TypeVar("M", bound="ProtoMessage")
Type = g.Tensor | g.Foreign


if TYPE_CHECKING:
    from google.protobuf.message import Message as ProtoMessage
    from onnx import onnx_ml_pb2 as pb
else:
    pb = load_alone("onnx.onnx_ml_pb2")  # `import onnx` takes longer than most models do

OPSETS = range(7, 30)
STANDARD = ("", "ai.onnx")
BFLOAT16 = pb.TensorProto.BFLOAT16
DTYPES: dict[int, DType] = {
    pb.TensorProto.FLOAT: np.dtype(np.float32),
    pb.TensorProto.DOUBLE: np.dtype(np.float64),
    **{
        getattr(pb.TensorProto, name.upper()): np.dtype(name)
        for name in ("float16", "bool", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)))
    },
}
CODES = {dtype: code for code, dtype in DTYPES.items()}

_KINDS = pb.AttributeProto
_SCALARS = {_KINDS.INT: "i", _KINDS.FLOAT: "f", _KINDS.TENSOR: "t", _KINDS.GRAPH: "g"}
_LISTS = {_KINDS.INTS: "ints", _KINDS.FLOATS: "floats"}
_INTEGERS, _REALS = (int, np.integer), (float, np.floating)


def without(message: M, *fields: str) -> M:
    """A copy of a message that lacks these fields."""
    copy = type(message)()
    copy.CopyFrom(message)
    for field in fields:
        copy.ClearField(field)
    return copy


def domain_of(holder: pb.NodeProto | pb.OperatorSetIdProto) -> str:
    """The standard domain has two names, of which this gives the empty one."""
    return "" if holder.domain in STANDARD else holder.domain


def kind_of(node: pb.NodeProto) -> str:
    """`Name` for a standard op, else `domain::Name`."""
    return node.op_type if node.domain in STANDARD else f"{node.domain}::{node.op_type}"


def attribute_value(attribute: pb.AttributeProto) -> Any:
    """A number, string, tuple or tensor message. Any other kind stays an attribute message."""
    kind = attribute.type
    if kind in _SCALARS:
        return getattr(attribute, _SCALARS[kind])
    if kind in _LISTS:
        return tuple(getattr(attribute, _LISTS[kind])[:])
    if kind == _KINDS.STRING:
        return attribute.s.decode(errors="replace")
    if kind == _KINDS.STRINGS:
        return tuple(item.decode(errors="replace") for item in attribute.strings)
    return attribute


def add_attribute(node: pb.NodeProto, name: str, value: object) -> None:
    """The value is a number, a string, an array, or a sequence of numbers or of strings."""
    add = node.attribute.add
    if isinstance(value, _INTEGERS):
        add(name=name, type=_KINDS.INT, i=int(value))
    elif isinstance(value, _REALS):
        add(name=name, type=_KINDS.FLOAT, f=float(value))
    elif isinstance(value, str):
        add(name=name, type=_KINDS.STRING, s=value.encode())
    elif isinstance(value, np.ndarray):
        add(name=name, type=_KINDS.TENSOR, t=tensor_message(value))
    elif _holds(items := list(cast("Iterable[object]", value)), _INTEGERS):
        add(name=name, type=_KINDS.INTS, ints=cast("list[int]", items))
    elif _holds(items, str):
        add(name=name, type=_KINDS.STRINGS, strings=[str(item).encode() for item in items])
    else:
        add(name=name, type=_KINDS.FLOATS, floats=cast("list[float]", items))


def _holds(items: Iterable[object], kinds: type | tuple[type, ...]) -> bool:
    return all(map(isinstance, items, repeat(kinds)))


def tensor_header(array: g.Array, name: str | None = None) -> pb.TensorProto:
    """A tensor message with no data yet."""
    return pb.TensorProto(name=name, data_type=CODES[array.dtype], dims=array.shape)


def tensor_message(array: g.Array, name: str | None = None) -> pb.TensorProto:
    message = tensor_header(array, name)
    message.raw_data = array.tobytes()
    return message


def subgraphs(node: pb.NodeProto) -> Iterator[pb.GraphProto]:
    """The graphs in a node's own attributes."""
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def has_subgraphs(node: pb.NodeProto) -> bool:
    return next(subgraphs(node), None) is not None


def is_flat_standard(node: pb.NodeProto) -> bool:
    """A standard op that takes no graph. Its name says so sooner than its attributes would."""
    return not node.domain and node.op_type not in ("If", "Loop", "Scan", "SequenceMap")


def nested_nodes(node: pb.NodeProto) -> Iterator[pb.NodeProto]:
    """A node and all those inside it. Protobuf bounds the depth."""
    yield node
    for graph in subgraphs(node):
        for inner in graph.node:
            yield from nested_nodes(inner)


def node_kinds(holder: pb.GraphProto | pb.FunctionProto) -> list[str]:
    """The kind of each node, at any depth."""
    kinds: list[str] = []
    for node in holder.node:
        if is_flat_standard(node):
            kinds.append(node.op_type)
        else:
            kinds += map(kind_of, nested_nodes(node))
    return kinds


def graph_type(message: pb.TypeProto, symbol: Callable[[int, str], Dim]) -> Type:
    """The type for a type message. `symbol` gives an unnumbered size from its axis and name."""
    declared = message.tensor_type
    sizes = declared.shape.dim
    if declared.elem_type not in DTYPES or not declared.HasField("shape") or len(sizes) > MAX_RANK:
        return g.Foreign(message.SerializeToString())
    dims = [
        size.dim_value if is_numbered(size) else symbol(axis, size.dim_param)
        for axis, size in enumerate(sizes)
    ]
    return g.tensor(DTYPES[declared.elem_type], dims)


def is_numbered(size: pb.TensorShapeProto.Dimension) -> bool:
    return size.HasField("dim_value") and size.dim_value >= 0


def type_message(
    known: Attribute, name: Callable[[Expr], str | None] = lambda _: None
) -> pb.TypeProto:
    """The message for a type. `name` gives a dynamic size's name, if it is to have one."""
    if isinstance(known, g.Foreign):
        return parse(pb.TypeProto, known.data, "a foreign type")
    if not isinstance(known, g.Tensor):
        raise NpucError(f"ONNX has no type for {known}")
    message = pb.TypeProto()
    message.tensor_type.elem_type = CODES[known.dtype]
    shape = message.tensor_type.shape
    shape.SetInParent()
    for dim in known.dims:
        if isinstance(dim, Expr):
            shape.dim.add(dim_param=name(dim))
        else:
            shape.dim.add(dim_value=dim)
    return message


def as_bfloat16(known: g.Tensor) -> g.Foreign:
    message = type_message(known)
    message.tensor_type.elem_type = BFLOAT16
    return g.Foreign(message.SerializeToString())


def node_of(op: g.Opaque) -> pb.NodeProto:
    """The node that an opaque op holds."""
    return parse(pb.NodeProto, op.node, f"layer '{g.called(op)}'")


def constant_node(tensor: pb.TensorProto, name: str) -> pb.NodeProto:
    node = pb.NodeProto(op_type="Constant", output=[name])
    node.attribute.add(name="value", type=_KINDS.TENSOR, t=tensor)
    return node


def foreign_constant(node: pb.NodeProto) -> pb.TensorProto | None:
    """The tensor of an opaque Constant. If the op has an operand, that holds its raw bytes."""
    if kind_of(node) == "Constant" and node.attribute and node.attribute[0].HasField("t"):
        return node.attribute[0].t
    return None


def parse(kind: type[M], data: bytes, what: str) -> M:
    from google.protobuf.message import DecodeError

    try:
        return kind.FromString(data)
    except (DecodeError, TypeError):
        raise NpucError(f"{what} is damaged: it does not parse as {kind.__name__}") from None
