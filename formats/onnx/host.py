"""Runs a module's opaque ops on the host. `kernels/` says what each of them means."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import cast

import numpy as np
from onnx import numpy_helper
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block

from ...dialects import graph as g
from ...dialects.fields import Invalid
from ...dialects.graph.types import DType
from ...errors import NpucError
from ...passes.dead import remove_dead
from .arithmetic import Known, Operand
from .expansion import NodeExpander
from .functions import inlined
from .header import Header
from .inference import alone, first_line
from .kernels import VETTED
from .kernels.table import NEWEST, Data, Entry, Via
from .node import IMPORTERS
from .ops import load_rare_families
from .ops.table import own_node
from .protos import STANDARD, foreign_constant, kind_of, nested_nodes, node_of, pb
from .reading import ModelFile
from .vetting import VettedGraph, Vocabulary

_Program = Callable[..., list[g.Array]]
_Shown = tuple[DType, tuple[int, ...], bytes | None] | None
"""What an importer is shown of an operand: its type, and perhaps its elements."""
_CACHED_BYTES = 4096
_OWN_DOMAINS = *STANDARD, "ai.onnx.ml"


class _OneNode(NodeExpander):
    def program(self, node: pb.NodeProto, shown: Sequence[_Shown]) -> _Program:
        """The function of those operands whose elements are not shown."""
        self.used.update(filter(None, node.output))
        results = self.native(node, kind_of(node), list(map(self._operand, shown)))
        results = results[: len(node.output)]
        values = [self.b.value(y) for y in results]
        self.block.add_op(g.Yield.create(operands=values))
        remove_dead(self.block)  # an importer that declined may have built some ops
        return _runnable(self.block, values)

    def _operand(self, shown: _Shown) -> Operand | None:
        if shown is None:
            return None
        dtype, shape, data = shown
        if data is None:
            return cast(
                g.Value, self.block.insert_arg(g.tensor(dtype, shape), len(self.block.args))
            )
        return Known(np.frombuffer(data, dtype).reshape(shape))


def _runnable(block: Block, results: Sequence[g.Value]) -> _Program:
    """The function from a block's arguments to these of its values."""
    ops = [(op, op.inputs) for op in g.body_ops(block) if not isinstance(op, g.Constant)]
    read = [*results, *(x for _, inputs in ops for x in inputs)]
    constants = {x: array for x in read if (array := g.array_of(x)) is not None}

    def run(*operands: g.Array) -> list[g.Array]:
        arrays: dict[object, g.Array] = {
            **constants,
            **dict(zip(block.args, operands, strict=True)),
        }
        for op, inputs in ops:
            arrays.update(zip(op.results, g.evaluate(op, [arrays[x] for x in inputs]), strict=True))
        return [arrays[y] for y in results]

    return run


def _imported(node: bytes, opset: int, shown: tuple[_Shown, ...]) -> _Program | str:
    """A node as graph ops, or the reason why its importer declines."""
    importer = _OneNode(ModelFile(pb.ModelProto(opset_import=[{"version": opset}])))
    try:
        return importer.program(pb.NodeProto.FromString(node), shown)
    except Invalid as error:
        return str(error)


_remembered = lru_cache(maxsize=1024)(_imported)


def natively(node: pb.NodeProto, opset: int, operands: Sequence[g.Array | None]) -> list[g.Array]:
    """Show the importer as few elements as it needs, so that a loop's turns share its work."""
    key, found = node.SerializeToString(), ""
    for hidden in (len(operands), 1, 0):
        shown = tuple(
            None if x is None else (x.dtype, x.shape, None if at < hidden else x.tobytes())
            for at, x in enumerate(operands)
        )
        is_small = all(x is None or x.nbytes <= _CACHED_BYTES for x in operands[hidden:])
        found = (_remembered if is_small else _imported)(key, opset, shown)
        if not isinstance(found, str):
            return found(*(x for x in operands[:hidden] if x is not None))
    raise Invalid(found)


def _plugged_in(model: pb.ModelProto) -> dict[str, Entry]:
    """A plug-in answers for the ops of its own domain. Its importer must read every attribute."""
    names = {kind.onnx: list(kind.fields) for kind in g.OPS.values() if own_node(kind)}
    for node in (inner for outer in model.graph.node for inner in nested_nodes(outer)):
        if kind_of(node) in IMPORTERS and node.domain not in NEWEST:
            names.setdefault(kind_of(node), []).extend(a.name for a in node.attribute)
    return {
        str(kind): Entry(Via.IMPORTER, dict.fromkeys(attributes, ()))
        for kind, attributes in names.items()
    }


@contextmanager
def _naming(op: g.Opaque) -> Generator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:  # NumPy and ONNX raise errors of many classes on ill-formed data
        place = f"layer '{g.called(op)}' ({op.kind})"
        raise NpucError(f"{place} cannot run on the host: {first_line(error)}") from None


class HostRunner:
    def __init__(self, module: ModuleOp) -> None:
        load_rare_families()
        self.header = Header.of(module)
        self.graphs: dict[bytes, tuple[pb.NodeProto, VettedGraph | None]] = {}

    def custom_kind(self, op: g.Opaque) -> str | None:
        """The op of another party's domain, in or under this one, that nothing gives a meaning."""
        with _naming(op):
            model = inlined(alone(node_of(op), self.header))
        nodes = (inner for outer in model.graph.node for inner in nested_nodes(outer))
        kinds = (kind_of(node) for node in nodes if node.domain not in _OWN_DOMAINS)
        return next((k for k in kinds if k not in VETTED and k not in _plugged_in(model)), None)

    def vetted(self, op: g.Opaque) -> tuple[pb.NodeProto, VettedGraph | None]:
        """An op's node and what runs it, or an error that says why the host cannot.

        A Constant whose operand holds its bytes needs nothing to run it.
        """
        if op.node not in self.graphs:
            with _naming(op):
                node, graph = node_of(op), None
                if not op.inputs or foreign_constant(node) is None:
                    model = inlined(alone(node, self.header))
                    graph = VettedGraph(
                        model.graph, Vocabulary(model, natively, _plugged_in(model))
                    )
                self.graphs[op.node] = node, graph
        return self.graphs[op.node]

    def __call__(self, op: g.Opaque, operands: Sequence[Data]) -> Sequence[Data]:
        node, graph = self.vetted(op)
        with _naming(op):
            if graph is None:
                return [_from_bytes(node.attribute[0].t, np.asarray(operands[0]))]
            found = iter(graph.run(dict(zip(op.names, map(_plain, operands), strict=True))))
            results = [next(found) if name else None for name in node.output]
        return [_checked(op, y, known) for y, known in zip(results, op.result_types, strict=True)]


def _from_bytes(tensor: pb.TensorProto, data: g.Array) -> g.Array:
    whole = pb.TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data.tobytes())
    return numpy_helper.to_array(whole)


def _plain(x: Data) -> Data:
    """Kernels take arrays and not NumPy's scalars, and Python's strings and not NumPy's."""
    if isinstance(x, list):
        return list(map(_plain, x))
    if x is None or isinstance(x, dict):
        return x
    array = np.asarray(x)
    return array.astype(str).astype(object) if array.dtype.kind in "SU" else array


def _checked(op: g.Opaque, result: Data, known: Attribute) -> Data:
    """The ops that follow were compiled for the declared type."""
    if not isinstance(known, g.Tensor):
        return result
    if result is None:  # nothing reads it
        return np.zeros([dim if isinstance(dim, int) else 0 for dim in known.dims], known.dtype)
    array = np.asarray(result, known.dtype)
    if not known.admits(known.with_dims(array.shape)):
        raise NpucError(
            f"layer '{g.called(op)}' ({op.kind}) gave shape {list(array.shape)}, "
            f"where the model declares {list(known.dims)}"
        )
    return array
