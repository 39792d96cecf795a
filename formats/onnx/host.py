"""Runs opaque nodes on the host: with graph ops where they now serve, else `onnx.reference`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import numpy_helper
from xdsl.dialects.builtin import ModuleOp

from ...dialects import graph as g
from ...dialects.fields import Invalid
from ...errors import NpucError
from .arithmetic import Known
from .header import Header
from .importer import GraphImporter
from .inference import alone, first_line
from .ops.opaque import foreign_constant
from .protos import CODES, Message, kind_of, parse, pb, subgraphs
from .reading import ModelFile
from .reference import evaluator


class _Natively(GraphImporter):
    """Imports one node on known operands, and evaluates the ops that it becomes."""

    def results(self, node: Message, operands: Sequence[Any]) -> list[Any] | None:
        self.used.update(filter(None, node.output))
        try:
            known = [None if x is None else Known(x) for x in operands]
            results = [self.b.value(y) for y in self.native(node, kind_of(node), known)]
        except Invalid:
            return None
        arrays: dict[Any, Any] = {}
        for op in g.body_ops(self.block):
            found = g.evaluate(op, [arrays[value] for value in op.inputs])
            arrays.update(zip(op.results, found, strict=True))
        return [arrays[value] for value in results]

    def opaque(self, *_: Any, **__: Any) -> Sequence[g.Value]:
        raise Invalid("stays opaque")


class HostRunner:
    def __init__(self, module: ModuleOp) -> None:
        self.header = Header.of(module)
        self.bare = ModelFile(pb.ModelProto(opset_import=self.header.model.opset_import))
        self.bare.embed_functions(self.header.model)
        self.evaluators: dict[bytes, Any] = {}

    def __call__(self, op: g.Opaque, operands: Sequence[Any]) -> Sequence[Any]:
        try:
            results = self._run(op, dict(zip(op.names, operands, strict=True)))
        except Exception as error:  # `onnx.reference` raises errors of many classes
            cause = first_line(error).partition(", known functions")[0]
            place = f"layer '{g.layer_name(op)}' ({op.kind})"
            raise NpucError(f"{place} cannot run on the host: {cause}") from None
        return [_checked(op, y, known) for y, known in zip(results, op.result_types, strict=True)]

    def _natively(self, node: Message, operands: Sequence[Any]) -> list[Any] | None:
        is_plain = all(x is None or getattr(x, "dtype", None) in CODES for x in operands)
        has_graphs = any(True for _ in subgraphs(node))
        return _Natively(self.bare).results(node, operands) if is_plain and not has_graphs else None

    def _run(self, op: g.Opaque, values: Mapping[str, Any]) -> list[Any]:
        node = parse(pb.NodeProto, op.node, "the node")
        self.bare.embed_all(node)  # refuses external data, which IR text could have put there
        if (tensor := foreign_constant(node)) is not None:
            for data in values.values():
                tensor.raw_data = data.tobytes()
            return [numpy_helper.to_array(tensor)]
        if kind_of(node) == "Constant" and node.attribute[0].HasField("sparse_tensor"):
            return [_dense(node.attribute[0].sparse_tensor)]
        if not self.header.function(node):
            results = self._natively(node, [values.get(name) for name in node.input])
            if results is not None:
                return [*results, *[None] * len(node.output)][: len(node.output)]
        if op.node not in self.evaluators:
            model = alone(node, self.header)
            for name in values:
                model.graph.input.add(name=name)
            self.evaluators[op.node] = evaluator(model, self.header.opset, self._natively)
        with np.errstate(all="ignore"):
            found = iter(self.evaluators[op.node].run(None, dict(values)))
        return [next(found) if name else None for name in node.output]


def _dense(sparse: Message) -> g.Array:
    values, indices = map(numpy_helper.to_array, (sparse.values, sparse.indices))
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, dense.shape)] = (
        values
    )
    return dense


def _checked(op: g.Opaque, result: Any, known: Any) -> Any:
    """The ops that follow were compiled for the declared type."""
    if not isinstance(known, g.Tensor):
        return result
    if result is None:  # nothing reads it
        return np.zeros([dim if isinstance(dim, int) else 0 for dim in known.dims], known.dtype)
    array = np.asarray(result, known.dtype)
    if not known.admits(known.with_dims(array.shape)):
        raise NpucError(
            f"layer '{g.layer_name(op)}' ({op.kind}) gave shape {list(array.shape)}, "
            f"where the model declares {list(known.dims)}"
        )
    return array
