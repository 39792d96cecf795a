"""Writes opaque ops back as the nodes that they hold."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects import graph as g
from ....dialects.fields import require
from ..disputes import WINDOWS_FIXED, may_unbind, miscounts_windows
from ..emitter import Emitter, exporter
from ..lines import Line
from ..protos import kind_of, nested_nodes, parse, pb
from ..scopes import names_read
from ..versions import at_opset


def foreign_constant(node: pb.NodeProto) -> pb.TensorProto | None:
    """The tensor of an opaque Constant. If the op has an operand, that holds its raw bytes."""
    if kind_of(node) == "Constant" and node.attribute and node.attribute[0].HasField("t"):
        return node.attribute[0].t
    return None


@exporter(g.Opaque)
def _opaque(op: g.Opaque, e: Emitter) -> Sequence[str]:
    node = parse(pb.NodeProto, op.node, f"layer '{g.called(op)}'")
    require(len(node.output) == len(op.results), "needs one result for each output of its node")
    if op.inputs and (tensor := foreign_constant(node)) is not None:
        data = g.array_of(op.x)
        if data is not None:
            e.constants[name := e.fresh()] = data, node.output[0], tensor
            return [name]
    require(set(names_read(node)) == set(op.names), "needs one name for each input of its node")
    names = {name: e.name(value) for name, value in zip(op.names, op.inputs, strict=True)}
    graph = None
    if e.opset != e.header.opset:
        graph = at_opset(node, dict(zip(op.names, op.inputs, strict=True)), e.header, e.opset)
    if graph is None:
        return _line(node, names, e)
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in names]:
        holder = pb.NodeProto(op_type="Constant", output=[tensor.name])
        holder.attribute.add(name="value", type=pb.AttributeProto.TENSOR, t=tensor)
        _line(holder, names, e)
    for inner in graph.node:
        _line(inner, names, e)
    return [names[name] if name else e.fresh() for name in node.output]


def _line(node: pb.NodeProto, names: dict[str, str], e: Emitter) -> Sequence[str]:
    """Add a node, given the working names of what it reads, and enter those of its results."""
    reads = names_read(node)
    e.types_agree &= e.opset >= WINDOWS_FIXED or not any(map(miscounts_windows, nested_nodes(node)))
    e.types_agree &= not may_unbind(node)
    inputs, outputs = tuple(names[name] for name in reads), e.fresh_names(len(node.output))
    e.lines.append(Line(node.op_type, inputs, outputs, {}, e.layer, node, reads))
    names.update(zip(node.output, outputs, strict=True))
    return outputs
