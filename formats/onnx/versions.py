"""Brings an opaque node to another opset, with ONNX's converter where that keeps its meaning."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...dialects import graph as g
from ...dialects.fields import Invalid
from .arithmetic import SMALL
from .disputes import short_constants
from .functions import inlined
from .header import Header
from .inference import alone, checker_context, first_line, schema_of
from .protos import (
    STANDARD,
    add_attribute,
    attribute_value,
    nested_nodes,
    pb,
    tensor_message,
    type_message,
)
from .scopes import UniqueNames, rename

_MISCONVERTED = {"Scan": 9, "GroupNormalization": 21}
"""Ops whose meaning changed at an opset in a way that ONNX's converter does not follow."""


def _changed(model: pb.ModelProto, opset: int) -> Iterator[pb.NodeProto]:
    """The standard nodes whose definition differs at `opset`."""
    target = [pb.OperatorSetIdProto(version=opset)]
    for outer in (*model.graph.node, *(node for f in model.functions for node in f.node)):
        for node in nested_nodes(outer):
            if node.domain in STANDARD:
                schemas = schema_of(node, model.opset_import), schema_of(node, target)
                old, new = (schema and schema.since_version for schema in schemas)
                if old != new:
                    yield node


def _differs(node: pb.NodeProto, model: pb.ModelProto, source: int, target: int) -> bool:
    """Whether the converter would let the node's meaning change. `model` declares its types."""

    def crosses(opset: int) -> bool:
        return min(source, target) < opset <= max(source, target)

    def sizes(index: int) -> Sequence[pb.TensorShapeProto.Dimension]:
        infos = (*model.graph.input, *model.graph.value_info)
        found = [info.type.tensor_type.shape.dim for info in infos if info.name == inputs[index]]
        return found[0] if found else ()

    attrs = {attribute.name: attribute_value(attribute) for attribute in node.attribute}
    inputs = [*node.input, *[""] * 4]
    match node.op_type:
        case "Hardmax" | "Softmax" | "LogSoftmax" if crosses(13):
            axis = attrs.get("axis", -1 if source >= 13 else 1)
            is_flattened = source < 13 and node.op_type != "Hardmax"
            return not is_flattened and axis not in (-1, len(sizes(0)) - 1)
        case "Resize" if crosses(11) and attrs.get("mode", "nearest") == "nearest":
            # At opset 10, runtimes round up where they shrink.
            scales = short_constants(model).get(inputs[1 if source < 11 else 2])
            return scales is None or bool((scales < 1).any())
        case "Attention" if crosses(24):  # a short mask is broadcast before, and padded after
            return any(size.dim_value == 1 for size in sizes(3)[-1:])
        case _:
            return crosses(_MISCONVERTED.get(node.op_type, 0))


def at_opset(
    node: pb.NodeProto, operands: Mapping[str, g.Value], header: Header, opset: int
) -> pb.GraphProto | None:
    """A graph that does at `opset` what the node does, or None if the node itself does."""
    from onnx import checker, shape_inference, version_converter

    model = alone(node, header)
    if not (changed := list(_changed(model, opset))):
        return None
    refusal = f"({changed[0].op_type}) cannot be converted from opset {header.opset} to {opset}"
    for name, value in operands.items():
        if (array := g.array_of(value)) is not None and array.size <= SMALL:
            model.graph.initializer.append(tensor_message(array, name))
        else:
            model.graph.input.add(name=name, type=type_message(value.type))
    try:
        model = inlined(model)
        names = UniqueNames(*operands, *(name for n in model.graph.node for name in n.output))
        for outer in model.graph.node:
            rename(outer, {}, names.take)  # so that a name means one value
        model = shape_inference.infer_shapes(model)
        for inner in _changed(model, opset):
            if _differs(inner, model, header.opset, opset):
                raise Invalid(f"the meaning of {inner.op_type} differs")
            if inner.op_type == "Hardmax" and not inner.attribute:
                add_attribute(inner, "axis", -1 if header.opset >= 13 else 1)
        model = version_converter.convert_version(model, opset)
        model.ir_version = pb.IR_VERSION
        if all(info.type.WhichOneof("value") for info in model.graph.input):
            shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        for name in ("input", "output"):  # the checker wants ranks that we may not know
            for info in getattr(model.graph, name):
                if info.type.WhichOneof("value") in (None, "tensor_type"):
                    info.type.tensor_type.elem_type = info.type.tensor_type.elem_type or 1
                    info.type.tensor_type.shape.SetInParent()
        checker.check_graph(model.graph, checker_context(model))
    except Exception as error:  # ONNX's C++ raises errors of many classes
        raise Invalid(f"{refusal}: {first_line(error).rpartition('failed: ')[2]}") from None
    return model.graph
