"""Writes opaque ops back as the nodes that they hold."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects import graph as g
from ....dialects.fields import require
from ..disputes import WINDOWS_FIXED, may_unbind, miscounts_windows
from ..emitter import Emitter, exporter
from ..lines import Line
from ..protos import constant_node, foreign_constant, nested_nodes, node_of, pb
from ..scopes import names_read
from ..versions import at_opset


@exporter(g.Opaque)
def _opaque(op: g.Opaque, e: Emitter) -> Sequence[str]:
    node = node_of(op)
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
        _line(constant_node(tensor, tensor.name), names, e)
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
