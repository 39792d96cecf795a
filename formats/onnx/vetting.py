"""Turns a node into the function that runs it on the host, or refuses it.

Whatever could be refused is refused here, before any data is seen. The node's bodies and the
local functions that it calls are vetted with it.
"""

from __future__ import annotations

import inspect
from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, cast

import ml_dtypes
import numpy as np
from onnx import defs, helper, numpy_helper

from ...dialects.fields import Invalid, require
from ...dialects.graph import Array
from ...dialects.graph.types import DType
from .functions import inlined
from .kernels import VETTED
from .kernels.table import NEWEST, Data, Entry, Via
from .protos import CODES, attribute_value, domain_of, kind_of, pb
from .scopes import in_order

Values = Mapping[str, Data]
Natively = Callable[[pb.NodeProto, int, Sequence[Array | None]], Sequence[Array]]
"""Runs a node of some opset with graph ops, or raises `Invalid`."""


def _without_importers(*_: object) -> Sequence[Array]:
    raise Invalid("it needs an importer")


class Vocabulary:
    """What nodes mean under a model's opsets."""

    def __init__(
        self,
        model: pb.ModelProto,
        natively: Natively = _without_importers,
        extra: Mapping[str, Entry] | None = None,
    ) -> None:
        imports = sorted((each.version, domain_of(each)) for each in model.opset_import)
        self.opsets = {domain: version for version, domain in imports}
        self.natively, self.extra = natively, extra or {}

    def entry(self, node: pb.NodeProto) -> tuple[Entry, defs.OpSchema | None]:
        """A node's entry, and its schema if ONNX defines the op."""
        kind, domain = kind_of(node), domain_of(node)
        entry = VETTED.get(kind) or self.extra.get(kind)
        if entry is None:
            raise Invalid(f"npuc has no implementation of {kind}")
        if kind not in VETTED or not defs.has(node.op_type, domain):
            return entry, None
        opset, known = self.opsets.get(domain, 0), _newest_known(domain)
        if kind == "LayerNormalization":  # ONNX Runtime's optimiser writes it at any opset
            opset = max(opset, 17)
        require(defs.has(node.op_type, opset, domain), f"opset {opset} has no {kind}")
        schema = defs.get_schema(node.op_type, opset, domain)
        is_vetted = opset <= known and schema.since_version <= NEWEST[domain]
        require(is_vetted, f"npuc knows {kind} only up to opset {NEWEST[domain]}, not at {opset}")
        return entry, schema


def _newest_known(domain: str) -> int:
    """Past this opset, the installed ONNX cannot tell whether an op has changed."""
    return max(NEWEST[domain], 0 if domain else defs.onnx_opset_version())


class VettedGraph:
    def __init__(self, graph: pb.GraphProto, vocabulary: Vocabulary) -> None:
        self.graph = graph
        self.constants = {t.name: _array(t) for t in graph.initializer}
        self.constants |= {t.values.name: _dense(t) for t in graph.sparse_initializer}
        self.steps = [VettedNode(node, vocabulary) for node, _, _ in in_order(graph.node)]

    def run(self, outer: Values, operands: Sequence[Data] = ()) -> list[Data]:
        names = [info.name for info in self.graph.input]
        required = sum(name not in self.constants for name in names)
        require(required <= len(operands) <= len(names), f"a body takes {len(names)} inputs")
        own: dict[str, Data] = {**self.constants, **dict(zip(names, operands, strict=False))}
        values = ChainMap(own, cast(MutableMapping[str, Data], outer))
        for step in self.steps:
            own.update(zip(step.outputs, step.run(values), strict=False))
        return [values[info.name] for info in self.graph.output]


class _Body:
    """A graph, with the values around its node."""

    def __init__(self, graph: VettedGraph, outer: Values) -> None:
        self.graph, self.outer, self.message = graph, outer, graph.graph

    def __call__(self, *operands: Data) -> list[Data]:
        return self.graph.run(self.outer, operands)

    def input_rank(self, index: int) -> int:
        return len(self.message.input[index].type.tensor_type.shape.dim)

    def no_rows(self, index: int) -> Array:
        row = self.message.output[index].type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(row.elem_type or pb.TensorProto.FLOAT)
        return np.empty((0, *(max(size.dim_value, 0) for size in row.shape.dim)), dtype)


class VettedNode:
    def __init__(self, node: pb.NodeProto, vocabulary: Vocabulary) -> None:
        self.node, self.vocabulary, self.kind = node, vocabulary, kind_of(node)
        self.inputs: list[str] = list(node.input)
        self.outputs: list[str] = list(node.output)
        self.opset = vocabulary.opsets.get("", 0)
        self.entry, self.schema = vocabulary.entry(node)
        self.attributes = self._vetted_attributes()
        self._vet_operands()
        compute = self.entry.compute
        parameters = {} if isinstance(compute, Via) else _keywords(compute)
        self.keywords = {key: x for key, x in self.attributes.items() if key in parameters}
        self.keywords |= {"node": self} if "node" in parameters else {}
        for key, is_required in parameters.items():
            require(key in self.keywords or not is_required, f"{self.kind} lacks '{key}'")
        self.definitions: dict[tuple[bytes, ...], VettedGraph] = {}

    def _vetted_attributes(self) -> dict[str, object]:
        known = self.schema.attributes if self.schema else {}
        given = {key: a.default_value for key, a in known.items() if a.default_value.type}
        for attribute in self.node.attribute:
            key = attribute.name
            is_known = key in self.entry.attributes and (key in known or not self.schema)
            require(is_known, f"{self.kind} has no attribute '{key}' at this opset")
            is_typed = key not in known or attribute.type == int(cast("int", known[key].type))
            require(is_typed, f"the attribute '{key}' of {self.kind} has the wrong type")
            given[key] = attribute
        for key, attribute in known.items():
            require(key in given or not attribute.required, f"{self.kind} lacks '{key}'")
        values = {key: self._value(attribute) for key, attribute in given.items()}
        for key, value in values.items():
            if (allowed := self.entry.attributes.get(key)) and value not in allowed:
                raise Invalid(f"npuc has no implementation of {self.kind} with {key} = {value!r}")
        return values

    def _value(self, attribute: pb.AttributeProto) -> object:
        match attribute.type:
            case pb.AttributeProto.TENSOR:
                return _array(attribute.t)
            case pb.AttributeProto.SPARSE_TENSOR:
                return _dense(attribute.sparse_tensor)
            case pb.AttributeProto.GRAPH:
                return VettedGraph(attribute.g, self.vocabulary)
            case _:
                return attribute_value(attribute)

    def _vet_operands(self) -> None:
        while self.inputs and not self.inputs[-1]:
            self.inputs.pop()
        if s := self.schema:
            fits = len(self.inputs) <= s.max_input and len(self.outputs) <= s.max_output
            require(fits, f"{self.kind} has too many inputs or outputs for its opset")
            for formal, name in zip(s.inputs, [*self.inputs, *[""] * len(s.inputs)], strict=False):
                is_needed = formal.option == defs.OpSchema.FormalParameterOption.Single
                require(name or not is_needed, f"{self.kind} lacks its input '{formal.name}'")
        refuses = self.entry.refuses
        if refuses and (why := refuses(self.attributes, self.inputs, self.outputs)):
            raise Invalid(f"npuc has no implementation of this {self.kind}: {why}")

    @cached_property
    def random(self) -> np.random.RandomState:
        seed = self.attributes.get("seed")
        return np.random.RandomState(int(seed) % 2**32 if isinstance(seed, int | float) else None)

    def natively(self, *operands: Array | None) -> tuple[Array, ...]:
        """Graph ops lack the rare element types: those are moved as integers, or widened."""
        given = dict(enumerate(operands))
        places = range(len(operands))[self.entry.moves or slice(0)]
        moved = {index: x for index in places if (x := operands[index]) is not None}
        codes, decode = _encoded(list(moved.values()))
        given.update(zip(moved, codes, strict=True))
        plain = [x if x is None or x.dtype in CODES else _numbers(x) for x in given.values()]
        require(all(x is None or x.dtype in CODES for x in plain), "it does not take this type")
        return tuple(map(decode, self.vocabulary.natively(self.node, self.opset, plain)))

    def run(self, values: Values) -> list[Data]:
        operands = [values[name] if name else None for name in self.inputs]
        results = self._results(operands, values)
        return self._typed(results if isinstance(results, tuple) else (results,), operands)

    def _results(self, operands: Sequence[Data], values: Values) -> object:
        compute = self.entry.compute
        if not isinstance(compute, Via):
            keywords = {
                key: _Body(x, values) if isinstance(x, VettedGraph) else x
                for key, x in self.keywords.items()
            }
            if self.entry.widens:
                operands = [_widened(x) if isinstance(x, np.ndarray) else x for x in operands]
            return compute(*operands, **keywords)
        arrays = [None if x is None else np.asarray(x) for x in operands]
        try:
            return self.natively(*arrays)
        except Invalid:
            if compute is Via.IMPORTER:
                raise
        found = iter(self._definition(arrays).run(values))
        return tuple(next(found) if name else None for name in self.outputs)

    def defined_model(self, operands: Sequence[pb.TypeProto | None]) -> pb.ModelProto:
        """A model whose graph is ONNX's function for the op, and captures the node's inputs."""
        if self.schema is None:
            raise Invalid(f"ONNX does not define {self.kind}")
        types = [b"" if known is None else known.SerializeToString() for known in operands]
        model = _defined_model(self.node, self.attributes, self.schema, types[: len(self.inputs)])
        for domain in self.vocabulary.opsets.keys() - set(map(domain_of, model.opset_import)):
            model.opset_import.add(domain=domain, version=self.vocabulary.opsets[domain])
        return model

    def _definition(self, operands: Sequence[Array | None]) -> VettedGraph:
        """ONNX's function for the op, which may depend on the operands' types."""
        messages = [None if x is None else _type_of(x) for x in operands]
        types = tuple(b"" if known is None else known.SerializeToString() for known in messages)
        if types not in self.definitions:
            model = self.defined_model(messages)
            vocabulary = Vocabulary(model, self.vocabulary.natively, self.vocabulary.extra)
            # Only the latest is kept, since a past grows.
            self.definitions = {types: VettedGraph(model.graph, vocabulary)}
        return self.definitions[types]

    def _typed(self, results: Sequence[object], operands: Sequence[Data]) -> list[Data]:
        """Give each result the element type that the op's signature ties to an operand's."""
        inputs, outputs = self._type_names
        pairs = zip(inputs, operands, strict=False)
        dtypes = {name: x.dtype for name, x in pairs if name and isinstance(x, np.ndarray)}
        return [
            y if y is None or isinstance(y, list | dict) else np.asarray(y, dtypes.get(name))
            for y, name in zip(results, outputs, strict=False)
        ]

    @cached_property
    def _type_names(self) -> tuple[list[str], list[str]]:
        def names(formals: Sequence[defs.OpSchema.FormalParameter], count: int) -> list[str]:
            listed = [formal.type_str if formal.is_homogeneous else "" for formal in formals]
            return listed + (listed[-1:] or [""]) * (count - len(listed))

        inputs, outputs = (self.schema.inputs, self.schema.outputs) if self.schema else ((), ())
        return names(inputs, len(self.inputs)), names(outputs, len(self.outputs))


@cache
def _keywords(compute: Callable[..., object]) -> dict[str, bool]:
    """A kernel's keyword parameters, and whether each is required."""
    parameters = inspect.signature(compute).parameters.values()
    return {p.name: p.default is p.empty for p in parameters if p.kind is p.KEYWORD_ONLY}


def _defined_model(
    node: pb.NodeProto,
    attributes: Mapping[str, object],
    schema: defs.OpSchema,
    types: Sequence[bytes],
) -> pb.ModelProto:
    """A model whose graph does what the node does, and captures its inputs."""
    call = pb.NodeProto(op_type=node.op_type, input=node.input[: len(types)], output=node.output)
    call.attribute.extend(node.attribute)
    untyped = cast("Any", schema)  # ONNX's stubs lack these members
    if untyped.has_context_dependent_function:
        data = untyped.get_context_dependent_function(call.SerializeToString(), list(types))
    else:
        data = untyped.get_function_with_opset_version(untyped.function_opset_versions[-1])
    require(data, "ONNX does not define it for these operands")
    model = pb.ModelProto()
    function = model.functions.add()
    function.ParseFromString(data)
    function.domain = call.domain = "definition"
    for key, attribute in schema.attributes.items():
        if key in attributes and attribute.default_value.type:
            function.attribute_proto.append(attribute.default_value)
    model.graph.node.append(call)
    model.graph.output.extend(pb.ValueInfoProto(name=name) for name in call.output if name)
    return inlined(model)


def _encoded(arrays: Sequence[Array]) -> tuple[Sequence[Array], Callable[[Array], Array]]:
    """Arrays of a type that graph ops have, in which 0 stands for the zero, and the way back."""
    if not arrays or (dtype := arrays[0].dtype) in CODES:
        return arrays, np.asarray
    if dtype.kind != "O" and dtype.itemsize <= 8:
        return [x.view(f"u{dtype.itemsize}") for x in arrays], lambda y: y.view(dtype)
    zero = np.array(["" if dtype.kind == "O" else 0], dtype)
    pool = np.concatenate([zero, *(x.ravel() for x in arrays)])
    starts = accumulate((x.size for x in arrays), initial=1)
    codes = [
        np.arange(at, at + x.size).reshape(x.shape) for at, x in zip(starts, arrays, strict=False)
    ]
    return codes, lambda y: np.asarray(pool[y], dtype)


def _type_of(x: Array) -> pb.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)


@cache
def _is_narrow_float(dtype: DType) -> bool:
    return "float" in dtype.name and ml_dtypes.finfo(dtype).bits < 32


def _widened(x: Array) -> Array:
    return x.astype(np.float32) if _is_narrow_float(x.dtype) else x


def _numbers(x: Array) -> Array:
    return x.astype(np.int8) if x.dtype.kind == "V" and "int" in x.dtype.name else _widened(x)


def _array(tensor: pb.TensorProto) -> Array:
    """Read-only, since every run gives the same array."""
    require(not tensor.external_data, "a tensor in it has external data")
    array = numpy_helper.to_array(tensor)
    array.flags.writeable = False
    return array


def _dense(sparse: pb.SparseTensorProto) -> Array:
    values, indices = _array(sparse.values), _array(sparse.indices)
    dense = np.full(tuple(sparse.dims), "" if values.dtype == object else 0, values.dtype)
    places = indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)
    dense.flat[places] = values
    dense.flags.writeable = False
    return dense
