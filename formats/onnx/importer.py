"""Turns an ONNX graph into a function of graph ops."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Generator, Iterable, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from itertools import chain, dropwhile
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block

from ...dialects import graph as g
from ...dialects.fields import Invalid, require
from ...dialects.module import hold, new_function
from ...errors import NpucError
from ...passes.dead import remove_dead
from ..values import FIXED, Values
from .arithmetic import Known, Operand, Unsupported
from .functions import inlined_where_safe
from .header import Header, hint_for
from .interface import fixed_arrays, input_types
from .node import Node, converted
from .ops import importer_for
from .protos import OPSETS, Type, kind_of, pb, without
from .reading import ModelFile
from .scopes import Wired, in_order
from .state import IllFormed, ImportState

_FULLY_CHECKED = ("Conv", "ConvTranspose", "Gemm", "Reshape")
"""ONNX's own inference lets ill-shaped nodes of these kinds pass."""
_LAYERS = {"Conv", "ConvTranspose", "Gemm", "MatMul", "MatMulInteger", "LSTM", "GRU", "RNN"}
_TRIALS = 32
"""How often the rest of a graph may be read to learn whether it can follow a branch."""
_WIDER_IN_RUNTIME = {
    *("LayerNormalization", "SimplifiedLayerNormalization", "ParametricSoftplus", "ScaledTanh"),
    *("Affine", "Crop", "ImageScaler", "Scale", "STFT"),
}
"""The ops of the standard domain that ONNX Runtime takes in forms which ONNX cannot type."""


def import_model(
    file: ModelFile,
    shapes: Mapping[str, Sequence[int]],
    bind_inputs: bool = False,
    values: Values | None = None,
) -> ModuleOp:
    try:
        if file.model.functions:
            file.model = inlined_where_safe(file.model)
        return GraphImporter(file).run(shapes, bind_inputs, values or {})
    except NpucError as error:
        place = f"{file.path or 'the model'}: "
        raise NpucError(place + str(error).removeprefix(place)) from None


def _header(file: ModelFile) -> Header:
    """Training information and annotations are dropped: they name values that rewrites remove."""
    kept = without(file.model, "training_info")
    for field in ("node", "initializer", "sparse_initializer", "value_info"):
        kept.graph.ClearField(field)
    kept.graph.ClearField("quantization_annotation")
    file.embed_functions(kept)
    return Header(kept)


class GraphImporter(ImportState):
    def __init__(self, file: ModelFile) -> None:
        super().__init__(file, _header(file))
        self.hints: dict[str, str | None] = {}
        """The name behind each hint, or None if several share it."""
        self.kinds: set[str] = set()
        self.steps: Sequence[Wired] = ()
        """The nodes of the graph that is being read."""
        self.trials = _TRIALS

    def run(
        self, shapes: Mapping[str, Sequence[int]], bind_inputs: bool, values: Values
    ) -> ModuleOp:
        model, kept = self.file.model, self.header.model.graph
        require(model.opset_import, "not an ONNX model, or a truncated one: it names no opset")
        require(
            self.header.opset >= OPSETS.start,
            f"opset {self.header.opset} is too old; bring it to {OPSETS.start} or later "
            "with onnx.version_converter",
        )
        _check_text([part.name for part in (*kept.input, *kept.output)])
        self.is_narrowed = bool(shapes or values)
        defaults, fixed = self._inputs(shapes, bind_inputs or model.ir_version < 4, values)
        results = self._add_graph(model.graph, {*fixed, *(info.name for info in kept.input)})
        self.b.enter(None)
        self.block.add_op(ReturnOp(*map(self.b.value, results)))
        remove_dead(self.block)

        outputs = [info.name for info in kept.output]
        function = new_function(self.block, [info.name for info in kept.input], outputs)
        hold(module := ModuleOp([function]), "defaults", defaults)
        hold(module, FIXED, fixed)
        remember = kept.value_info.add
        for hint, name in self.hints.items():
            if name not in (None, hint):
                remember(name=name)
        self.header.files = self.file.names
        self.header.nonzero = tuple(self.nonzero)
        self.header.kinds = tuple(sorted(self.kinds))
        self.header.attach(module)
        return module

    def _inputs(
        self, shapes: Mapping[str, Sequence[int]], bind: bool, values: Values
    ) -> tuple[dict[str, g.Array], dict[str, g.Array]]:
        """Define the inputs. Give the defaults of those with initialisers, and the fixed values."""
        graph, kept = self.file.model.graph, self.header.model.graph
        tensors = {tensor.name: tensor for tensor in graph.initializer}
        inputs = [info for info in graph.input if not (bind and info.name in tensors)]
        kept.ClearField("input")
        kept.input.extend(info for info in inputs if info.name not in values)
        fixed = fixed_arrays(inputs, shapes, values)
        shapes = {**shapes, **{name: array.shape for name, array in fixed.items()}}
        defaults: dict[str, g.Array] = {}
        for info, known in zip(inputs, input_types(inputs, shapes), strict=True):
            require(info.name not in self.values, f"two inputs are named '{info.name}'")
            if info.name in fixed:
                self._define(info.name, Known(fixed[info.name]))
                continue
            argument = self.block.insert_arg(known, len(self.block.args))
            self._define(info.name, cast("g.Value", argument))
            self.oracle.inputs.append(known)
            if (tensor := tensors.pop(info.name, None)) is None:
                continue
            if (array := self.file.array(tensor)) is not None:
                defaults[info.name] = array
            else:
                self.file.embed(tensor)
                kept.initializer.append(tensor)
        return defaults, fixed

    def _add_graph(self, graph: pb.GraphProto, inputs: Set[str] = frozenset()) -> list[Operand]:
        """Import a graph whose inputs are defined, and give its outputs."""
        names = [tensor.name for tensor in graph.initializer]
        _check_text(names, [part.name for part in (*graph.input, *graph.output)])
        for name, tensor in zip(names, graph.initializer, strict=True):
            if name not in inputs:
                self._define(name, self.constant(tensor, name))
        nodes = [*map(_sparse_constant, graph.sparse_initializer), *graph.node]
        steps, outputs = in_order(nodes, self.values), [info.name for info in graph.output]
        _check_text(*[(node.name, node.op_type, node.domain, *made) for node, _, made in steps])
        self.used.update(outputs, *[reads for _, reads, _ in steps])
        for node, reads, made in reversed(steps):
            if not self.features.isdisjoint(made) or node.op_type in _LAYERS:
                self.features.update(reads)
        self._add_nodes(steps)
        if missing := [name for name in outputs if name not in self.values]:
            raise NpucError(f"nothing defines the output '{missing[0]}'")
        return [self.values[name] for name in outputs]

    def _add_nodes(self, steps: Sequence[Wired]) -> None:
        outer, self.steps = self.steps, steps
        try:
            for step in steps:
                self._add_node(*step)
        finally:
            self.steps = outer

    @contextmanager
    def _scope(self) -> Generator[None]:
        outer, self.values = self.values, ChainMap({}, self.values)
        try:
            yield
        finally:
            self.values = outer

    def inline(self, graph: pb.GraphProto, inputs: Sequence[Operand] = ()) -> list[Operand]:
        with self._scope(), self.oracle.inside(graph):
            given = {info.name: x for info, x in zip(graph.input, inputs, strict=False)}
            for name, operand in given.items():
                self._define(name, operand)
            return self._add_graph(graph, given.keys())

    def fault_after(self, node: pb.NodeProto, branch: pb.GraphProto) -> str | None:
        if not self.trials:
            return None
        rest = list(dropwhile(lambda step: step[0] is not node, self.steps))[1:]
        outer, self.trials, self.is_narrowed = (self.trials - 1, self.is_narrowed), 0, True
        try:
            with self.region(scratch := Block()), self._scope(), ExitStack() as cleanup:
                cleanup.callback(scratch.drop_all_references)
                self.values.update(zip(node.output, self.inline(branch), strict=True))
                self.values.pop("", None)
                self._add_nodes(rest)
        except NpucError as error:
            return str(error) if isinstance(error, IllFormed) else None
        finally:
            self.trials, self.is_narrowed = outer
        return None

    def _add_node(self, message: pb.NodeProto, reads: list[str], outputs: list[str]) -> None:
        kind = kind_of(message)
        layer = message.name or next(filter(None, outputs), kind)
        self.b.enter(layer)
        self.kinds.add(kind)
        inputs = list(map(self.values.get, message.input[:]))
        try:
            try:
                results = self.native(message, kind, inputs)
            except Invalid as error:
                if not isinstance(error, Unsupported) and self._is_ill(message, reads):
                    raise
                results = self.folder.results(message, inputs) or self._kept(message, inputs)
            for name, result in zip(outputs, results, strict=False):
                if name:
                    self._define(name, result)
        except NpucError as error:
            cause = str(error).removeprefix(f"{self.file.path}: ")
            fault = IllFormed if isinstance(error, Invalid | IllFormed) else NpucError
            raise fault(f"node '{layer}' ({kind}): {cause}") from None

    def _is_ill(self, message: pb.NodeProto, reads: Sequence[str]) -> bool:
        """A node that makes no valid graph op is refused only on a second opinion."""
        operands = {name: self.values[name] for name in reads}
        is_static = all(getattr(x.type, "is_static", False) for x in operands.values())
        if message.op_type in _FULLY_CHECKED and is_static and self.header.opset in OPSETS:
            return True
        return self.oracle.refuses(message, operands)

    def native(
        self, message: pb.NodeProto, kind: str, operands: Sequence[Operand | None]
    ) -> Sequence[Operand]:
        """Build a node from graph ops, or raise `Invalid`."""
        convert = importer_for(kind, self.header.opset)
        if convert is None or (self.header.functions and self.header.function(message)):
            raise Unsupported("is not known")
        return converted(convert, Node(message, kind, operands, self))

    def _kept(self, message: pb.NodeProto, inputs: Sequence[Operand | None]) -> Sequence[Operand]:
        types: Sequence[Type] = ()
        if message.domain == "com.microsoft" or message.op_type in _WIDER_IN_RUNTIME:
            from .node_types import types_of_meaning

            types = () if self.header.function(message) else types_of_meaning(message, inputs, self)
        return self.opaque(message, inputs, types)

    def _define(self, name: str, operand: Operand) -> None:
        self.values[name] = operand
        if type(operand) is Known:
            operand.name = operand.name or name
            return
        if operand.name_hint is None:
            operand.name_hint = hint = hint_for(name)
            self.hints[hint] = name if self.hints.get(hint, name) == name else None


def _sparse_constant(sparse: pb.SparseTensorProto) -> pb.NodeProto:
    node = pb.NodeProto(op_type="Constant", output=[sparse.values.name])
    kind = pb.AttributeProto.SPARSE_TENSOR
    node.attribute.add(name="sparse_value", type=kind, sparse_tensor=sparse)
    return node


def _check_text(*groups: Iterable[str]) -> None:
    """Protobuf gives bytes for a string that is not UTF-8."""
    names = chain.from_iterable(groups)
    require(bytes not in map(type, names), "the file is damaged: a name in it is not UTF-8")
