"""Turns a module's entry function into an ONNX model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute

from ...dialects import graph as g
from ...dialects.fields import Invalid
from ...dialects.module import defaults, entry, input_names, located, output_names
from ...dialects.symbolic import anonymous
from ...errors import NpucError
from .emitter import Emitter
from .header import Header, hint_for
from .interface import describe, plain_name
from .lines import InnerGraph, Line, live, nested
from .ops import exporters_for
from .opsets import check_types, least_opset, set_opsets
from .protos import OPSETS, add_attribute, pb, tensor_header, type_message
from .scopes import UniqueNames, local_names, rename
from .writing import Exported, Weight

_SPARE_BYTES, _SPARE_SHARE = 2048, 0.02
"""How much a file may grow, in all, to hold repeated elements instead of nodes that repeat them."""


def export_model(module: ModuleOp, opset: int | None) -> Exported:
    header, function = Header.of(module), entry(module)
    if opset is not None and opset not in OPSETS:
        raise NpucError(f"opset {opset} is not known; choose from {OPSETS[0]} to {OPSETS[-1]}")
    opset = opset or max(header.opset, least_opset(function.body.block))
    e = Emitter(header, opset, exporters_for)
    try:
        outputs = _emit(function, e)
    finally:
        e.close()
    lines = live(e.lines, outputs)
    read = [line.inputs for line in nested(lines)]
    lines = [*_repeaters(e, set(outputs).union(*read)), *lines]
    names = _Names(e, function, outputs, list(nested(lines)))

    graph = header.model.graph
    if not graph.name:
        graph.name = function.sym_name.data
    graph.ClearField("value_info")
    _add_nodes(graph, [*lines, *names.copies], names, _Types(e))
    _declare_interface(graph, function)
    set_opsets(header, e.opset)
    weights = [(tensor_header(array, name), array) for name, array in defaults(module).items()]
    weights += [_weight(names.final[key], array, t) for key, (array, _, t) in e.constants.items()]
    if e.opset < header.opset:
        check_types(header.model, [tensor for tensor, _ in weights], e.opset)
    return Exported(header.model, weights, header.files)


def _emit(function: FuncOp, e: Emitter) -> list[str]:
    block = function.body.block
    for arg in block.args:
        e.names[arg] = name = e.fresh()
        e.sizes.offer(name, arg.type)
    for op in block.ops:
        if type(op) is g.Constant:  # it is written when it is first read
            continue
        try:
            if isinstance(op, g.Op):
                e.export(op)
            elif not isinstance(op, ReturnOp):
                raise Invalid("is not a graph op: save a lowered program as .mlir")
        except Invalid as error:
            raise located(op, error) from None
    return [e.name(value) for value in g.yielded(block)]


def _repeaters(e: Emitter, needed: set[str]) -> list[Line]:
    """Drop unread constants, and give the nodes that make those too repetitive to store."""
    e.constants = {name: entry for name, entry in e.constants.items() if name in needed}
    arrays = {name: entry[0] for name, entry in e.constants.items() if 0 in entry[0].strides}
    if not arrays:
        return []
    stored_bytes = sum(g.compact(array).nbytes for array, _, _ in e.constants.values())
    spare = _SPARE_BYTES + _SPARE_SHARE * stored_bytes
    lines: list[Line] = []

    def stored(array: g.Array, label: str) -> str:
        e.constants[name := e.fresh()] = array, label, None
        return name

    for name, array in sorted(arrays.items(), key=lambda item: item[1].nbytes):
        seed = g.compact(array)
        spare -= array.nbytes - seed.nbytes
        if spare >= 0 or seed.size == array.size:
            continue
        label, shape = e.constants.pop(name)[1], np.array(array.shape, np.int64)
        if seed.size == 1 and e.has("ConstantOfShape"):
            kind, inputs, attributes = "ConstantOfShape", (), {"value": seed.reshape(1)}
        else:
            kind, inputs, attributes = "Tile", (stored(seed, f"{label}_seed"),), {}
            shape //= seed.shape
        lines.append(Line(kind, (*inputs, stored(shape, f"{label}_shape")), (name,), attributes))
    return lines


class _Names:
    """The names in the file: the interface's, then the source's where a value still has one."""

    def __init__(
        self, e: Emitter, function: FuncOp, outputs: Sequence[str], lines: Sequence[Line]
    ) -> None:
        inputs = input_names(function)
        self.final = {"": ""} | dict(zip((e.names[a] for a in function.args), inputs, strict=True))
        self.interface = {*inputs}
        self.copies: list[Line] = []
        for working, name in zip(outputs, output_names(function), strict=True):
            if self.final.setdefault(working, name) != name:
                if name in self.interface:
                    raise NpucError(f"the output '{name}' has the name of another value")
                self.final[copy := e.fresh()] = name
                self.copies.append(Line("Identity", (working,), (copy,), {}))
            self.interface.add(name)

        inner = [name for line in lines if line.message for name in local_names(line.message)]
        self.values, self.layers = UniqueNames(*self.interface, *inner), UniqueNames()
        sources = {hint_for(info.name): info.name for info in e.header.model.graph.value_info}
        hints = {name: value.name_hint for value, name in e.names.items() if value.name_hint}
        made = [(name, line) for line in lines for name in line.outputs if name not in self.final]
        for name, _ in made:
            if hint := hints.get(name):
                self.final[name] = self.values.take(sources.get(hint, hint))
        for name, line in made:
            if name not in hints:
                wanted = f"{line.layer or line.kind}_output"
                self.final[name] = self.values.take(sources.get(wanted, wanted))
        for body in (body for line in lines if line.bodies for body in line.bodies.values()):
            for name, _ in body.inputs:
                wanted = hints.get(name, "body_input")
                self.final[name] = self.values.take(sources.get(wanted, wanted))
        for name, (_, label, _) in e.constants.items():
            if name not in self.final:
                self.final[name] = self.values.take(label)

    def inner(self, name: str) -> str:
        """The name for a value of an inner graph. Only the interface has not avoided those."""
        return self.values.take(name) if name in self.interface else name


class _Types:
    """The types to declare, for viewers and for whatever reads the file next."""

    def __init__(self, e: Emitter) -> None:
        self.are_sure = e.types_agree
        self.known = {name: value.type for value, name in e.names.items() if self.are_sure}
        self._messages: dict[int, tuple[Attribute, pb.TypeProto | None]] = {}
        """By a type's identity, since hashing it takes longer than writing it."""

    def message(self, known: Attribute) -> pb.TypeProto | None:
        if not self.are_sure and isinstance(known, g.Tensor):
            known = known.with_dims(anonymous() for _ in known.dims)
        if id(known) not in self._messages:
            is_told = known != g.Foreign(b"")
            self._messages[id(known)] = known, type_message(known, plain_name) if is_told else None
        return self._messages[id(known)][1]


def _add_nodes(graph: pb.GraphProto, lines: Sequence[Line], names: _Names, types: _Types) -> None:
    outputs = {info.name for info in graph.output}
    for line in lines:
        node = _add_node(graph, line, names)
        for key, body in line.bodies.items() if line.bodies else ():
            inner = node.attribute.add(name=key, type=pb.AttributeProto.GRAPH).g
            _add_body(inner, body._replace(name=body.name or key), names, types)
        for working in line.outputs:
            name, known = names.final[working], types.known.get(working)
            is_new = name not in names.interface and name not in outputs
            if is_new and known is not None and (message := types.message(known)) is not None:
                graph.value_info.add(name=name, type=message)


def _add_body(graph: pb.GraphProto, body: InnerGraph, names: _Names, types: _Types) -> None:
    graph.MergeFrom(pb.GraphProto(name=body.name, doc_string=body.doc))
    for infos, ports in ((graph.input, body.inputs), (graph.output, body.outputs)):
        for name, known in ports:
            infos.add(name=names.final[name], type=types.message(known))
    _add_nodes(graph, body.lines, names, types)


def _add_node(graph: pb.GraphProto, line: Line, names: _Names) -> pb.NodeProto:
    final = names.final.__getitem__
    inputs, outputs = list(map(final, line.inputs)), list(map(final, line.outputs))
    if (node := line.message) is not None:
        rename(node, dict(zip(line.reads, inputs, strict=True)), names.inner)
        pairs = zip(node.output, outputs, strict=True)
        node.output[:] = [new if old else "" for old, new in pairs]
        if node.name:
            node.name = names.layers.take(node.name)
        graph.node.append(node)
        return graph.node[-1]
    domain, _, op_type = line.kind.rpartition("::")
    name = names.layers.take(line.layer) if line.layer else None
    node = graph.node.add(
        op_type=op_type, domain=domain or None, name=name, input=inputs, output=outputs
    )
    for key, value in line.attributes.items():
        add_attribute(node, key, value)
    return node


def _declare_interface(graph: pb.GraphProto, function: FuncOp) -> None:
    """A size that was fixed at an input is fixed at the outputs too."""
    fixed = False
    for infos, names, values, is_input in (
        (graph.input, input_names(function), function.args, True),
        (graph.output, output_names(function), g.yielded(function.body.block), False),
    ):
        declared = {info.name: info for info in infos}
        kept = [declared.get(name) or pb.ValueInfoProto(name=name) for name in names]
        for info, value in zip(kept, values, strict=True):
            fixed |= describe(info, value.type, fixed=fixed or is_input) and is_input
        del infos[:]
        infos.extend(kept)


def _weight(name: str, array: g.Array, foreign: pb.TensorProto | None) -> Weight:
    tensor = foreign or tensor_header(array)
    tensor.name = name
    return tensor, array
