"""The result types of opaque nodes: from ONNX's inference, else from what the file declares."""

from __future__ import annotations

import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from ...dialects import graph as g
from ...dialects.symbolic import Dim, Expr, anonymous, symbol, symbols
from .arithmetic import SMALL, Known, Operand
from .disputes import NO_RANK, WINDOWS_FIXED, miscounts_windows, trusted_axes
from .functions import adopt_opsets, called, inlined
from .header import Header
from .protos import (
    STANDARD,
    Type,
    domain_of,
    graph_type,
    has_subgraphs,
    nested_nodes,
    pb,
    subgraphs,
    tensor_message,
    type_message,
)

if TYPE_CHECKING:
    from onnx.defs import OpSchema
    from onnx.onnx_cpp2py_export.checker import CheckerContext


def alone(node: pb.NodeProto, header: Header) -> pb.ModelProto:
    """A model of one node and the functions that it needs, with no inputs yet."""
    source = header.model
    model = pb.ModelProto(ir_version=max(source.ir_version, 4))
    for entry in source.opset_import:
        domain = domain_of(entry)
        model.opset_import.add(domain=domain, version=entry.version)
    model.graph.name = "node"
    model.graph.node.append(node)
    if node.domain in STANDARD:
        model.graph.node[0].ClearField("domain")
    for name in filter(None, node.output):
        model.graph.output.add(name=name)
    model.functions.extend(called([node], header.functions))
    adopt_opsets(model)
    return model


def schema_of(node: pb.NodeProto, opsets: Sequence[pb.OperatorSetIdProto]) -> OpSchema | None:
    """ONNX's definition of a node's op under these opsets, or None."""
    from onnx import defs

    domains = STANDARD if node.domain in STANDARD else (node.domain,)
    version = max((entry.version for entry in opsets if entry.domain in domains), default=0)
    try:
        return defs.get_schema(node.op_type, version, domains[0])
    except (defs.SchemaError, TypeError):
        return None


def checker_context(model: pb.ModelProto) -> CheckerContext:
    from onnx.onnx_cpp2py_export.checker import CheckerContext

    context = CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {entry.domain: entry.version for entry in model.opset_import}
    return context


def first_line(error: Exception) -> str:
    """The gist of an error from ONNX."""
    line = next(iter(str(error).strip().splitlines()), type(error).__name__)
    return re.sub(r"\[\w+Error\] |Inference error\(s\): |\(op_type:.*?\): ", "", line)[:300]


class _Declarations:
    def __init__(self, graph: pb.GraphProto) -> None:
        self.graph = graph

    @cached_property
    def types(self) -> dict[str, pb.TypeProto]:
        return {info.name: info.type for info in (*self.graph.value_info, *self.graph.output)}


def _inner_graphs(graph: pb.GraphProto) -> list[pb.GraphProto]:
    return [inner for node in graph.node for n in nested_nodes(node) for inner in subgraphs(n)]


class TypeOracle:
    def __init__(self, graph: pb.GraphProto, header: Header) -> None:
        self.graph, self.header = graph, header
        self.inputs: list[Type] = []
        """The types of the model's inputs."""
        self.declarations = _Declarations(graph)

    @contextmanager
    def inside(self, graph: pb.GraphProto) -> Generator[None]:
        """An inner graph may use the name of an outer value for one of its own."""
        outer, self.declarations = self.declarations, _Declarations(graph)
        try:
            yield
        finally:
            self.declarations = outer

    def result_types(self, node: pb.NodeProto, operands: Mapping[str, Operand]) -> list[Type]:
        """Runtimes take many nodes that ONNX's own checks refuse, so a refusal is no error."""
        model, dims = self._model(node, operands)
        inferred, trusted = self._inferred(node, model, dims) or {}, trusted_axes(model)
        types: list[Type] = []
        for name in node.output:
            found = inferred.get(name, g.Foreign(b""))
            if isinstance(found, g.Foreign) and name in self.declarations.types:
                declared = self._declared(name)
                found = declared if isinstance(declared, g.Tensor) or not found.data else found
            types.append(found if trusted is None else _doubted(found, trusted))
        return types

    def refuses(self, node: pb.NodeProto, operands: Mapping[str, Operand]) -> bool:
        return self._inferred(node, *self._model(node, operands)) is None

    def _model(
        self, node: pb.NodeProto, operands: Mapping[str, Operand]
    ) -> tuple[pb.ModelProto, dict[str, Dim]]:
        """The node alone and without its functions, and the size that each name in it means."""
        model, names = alone(node, self.header), dict[Expr, str]()
        for name, operand in operands.items():
            if type(operand) is Known and not operand.is_symbolic and operand.array.size <= SMALL:
                model.graph.initializer.append(tensor_message(operand.array, name))
            else:
                known = type_message(operand.type, lambda d: names.setdefault(d, f"?{len(names)}"))
                model.graph.input.add(name=name, type=known)
        model = inlined(model)
        for graph in _inner_graphs(model.graph):
            if not self._sizes_are_current:
                for info in (*graph.input, *graph.value_info, *graph.output):
                    for size in info.type.tensor_type.shape.dim:
                        size.Clear()
        return model, {name: dim for dim, name in names.items()}

    def _inferred(
        self, node: pb.NodeProto, model: pb.ModelProto, dims: Mapping[str, Dim]
    ) -> dict[str, Type] | None:
        is_call = self.header.function(node) is not None
        if not is_call and node.domain not in STANDARD and "ai.onnx" not in node.domain:
            return {}
        from onnx import checker, shape_inference

        schema = None if is_call else schema_of(node, model.opset_import)
        if schema is None and not is_call:
            return {}
        if schema and any(attribute.name not in schema.attributes for attribute in node.attribute):
            return {}
        if any(info.type.WhichOneof("value") is None for info in model.graph.input):
            return {}
        if len(model.graph.node) == 1 and miscounts_windows(model.graph.node[0]):
            for entry in model.opset_import:
                entry.version = entry.version if entry.domain else max(entry.version, WINDOWS_FIXED)
        # A branch that is never taken may well be ill-shaped.
        is_strict = not is_call and not has_subgraphs(node)
        try:
            if is_strict:
                checker.check_node(model.graph.node[0], checker_context(model))
            model = shape_inference.infer_shapes(model, is_strict, is_strict)
        except Exception:  # ONNX's C++ raises errors of many classes
            return None
        return {
            info.name: graph_type(
                _without_names(info.type), lambda _, name: dims.get(name) or anonymous()
            )
            for info in model.graph.output
        }

    @cached_property
    def _symbols(self) -> frozenset[str]:
        return symbols(dim for known in self.inputs for dim in getattr(known, "dims", ()))

    @cached_property
    def _sizes_are_current(self) -> bool:
        """People make a batch dynamic by editing the inputs alone, which leaves the rest stale."""

        def names(infos: Sequence[pb.ValueInfoProto]) -> set[str]:
            sizes = [size for info in infos for size in info.type.tensor_type.shape.dim]
            return {size.dim_param for size in sizes if size.dim_value <= 0}

        dynamic = names(self.graph.input)
        inner = [
            i for graph in _inner_graphs(self.graph) for i in (*graph.value_info, *graph.output)
        ]
        return not dynamic or bool(dynamic & names([*self.graph.value_info, *inner]))

    def _declared(self, name: str) -> Type:
        def dynamic(_: int, size: str) -> Dim:
            return symbol(size) if size in self._symbols else anonymous()

        known = graph_type(self.declarations.types[name], dynamic)
        if isinstance(known, g.Tensor) and not self._sizes_are_current:
            return known.with_dims(anonymous() for _ in known.dims)
        return known


def _doubted(known: Type, trusted: int) -> Type:
    """The type with only so many leading sizes, or with no rank."""
    if isinstance(known, g.Tensor) and trusted != NO_RANK:
        return known.with_dims(
            (*known.dims[:trusted], *(anonymous() for _ in known.dims[trusted:]))
        )
    message = type_message(known)
    inner = item_type(message)
    for size in inner.tensor_type.shape.dim[trusted:]:
        size.Clear()
    if trusted == NO_RANK and inner.HasField("tensor_type"):
        inner.tensor_type.ClearField("shape")
    return g.Foreign(message.SerializeToString())


def _without_names(known: pb.TypeProto) -> pb.TypeProto:
    """Drop the sizes' names from a type that stays foreign: they mean nothing to other nodes."""
    if isinstance(graph_type(known, lambda *_: 0), g.Tensor):
        return known
    for size in item_type(known).tensor_type.shape.dim:
        size.ClearField("dim_param")
    return known


def item_type(known: pb.TypeProto) -> pb.TypeProto:
    while (wrapper := known.WhichOneof("value")) in ("sequence_type", "optional_type"):
        known = getattr(known, wrapper).elem_type
    return known
