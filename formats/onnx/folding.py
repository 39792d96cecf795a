"""What is safe to do with an opaque node: compute it from constants, or let its twin serve."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from ...dialects import graph as g
from ...dialects.symbolic import anonymous
from ...errors import NpucError
from ..evaluator import Evaluator
from .arithmetic import SMALL, Known, Operand
from .header import Header
from .inference import alone
from .protos import STANDARD, graph_type, has_subgraphs, pb, tensor_message

_FOLDED = {
    *("ScatterND", "ScatterElements", "Scatter", "OneHot", "EyeLike", "NonZero", "Compress"),
    "Einsum",
}
"""Exporters leave these on constants. The host computes them, as it would at run time."""
_RANDOM = ("Random", "Multinomial", "Bernoulli", "Dropout")
_MOST_ELEMENTS = 2**18
_SPARE_BYTES = 2**12
"""How much larger than its operands a folded result may be."""


def identity(
    node: pb.NodeProto, operands: Mapping[str, Operand], header: Header
) -> Hashable | None:
    """A key that nodes share only if they give the same results."""
    is_standard = node.domain in STANDARD and not header.function(node)
    if not is_standard or node.op_type.startswith(_RANDOM) or has_subgraphs(node):
        return None

    def key(x: Operand | None) -> Hashable:
        if type(x) is not Known or x.array.size > SMALL:
            return x
        return x.type, tuple(x.array.flat) if x.is_symbolic else x.array.tobytes()

    inputs = tuple(key(operands.get(name)) for name in node.input)
    attributes = tuple(attribute.SerializeToString() for attribute in node.attribute)
    return node.op_type, inputs, attributes, tuple(map(bool, node.output))


class OpaqueFolder:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.evaluated = Evaluator(_is_computable)

    def results(
        self, node: pb.NodeProto, inputs: Sequence[Operand | None]
    ) -> Sequence[Known] | None:
        if node.op_type not in _FOLDED or node.domain not in STANDARD or self.header.function(node):
            return None
        pairs = zip(node.input, inputs, strict=True)
        found = {name: self.array(x) for name, x in pairs if x is not None}
        arrays = {k: a for k, a in found.items() if a is not None and a.size <= _MOST_ELEMENTS}
        if len(arrays) < len(found):
            return None
        if node.op_type == "NonZero" and not all(array.ndim for array in arrays.values()):
            return None  # runtimes differ on its shape
        from onnx import shape_inference

        from .vetting import VettedGraph, Vocabulary

        model = alone(node, self.header)
        model.graph.initializer.extend(tensor_message(a, name) for name, a in arrays.items())
        room = _SPARE_BYTES + sum(array.nbytes for array in arrays.values())
        with suppress(Exception), np.errstate(all="ignore"):  # an ill node stays as it came
            (info,) = shape_inference.infer_shapes(model, True, True).graph.output
            known = graph_type(info.type, lambda *_: anonymous())
            sizes = [size.dim_value for size in info.type.tensor_type.shape.dim]
            if isinstance(known, g.Tensor) and math.prod(sizes) <= room:
                (result,) = VettedGraph(model.graph, Vocabulary(model)).run({})
                y = np.asarray(result, known.dtype)
                is_as_inferred = known.admits(known.with_dims(y.shape))
                return [Known(y)] if is_as_inferred and y.nbytes <= room else None
        return None

    def array(self, operand: Operand) -> g.Array | None:
        """The elements of an operand that constants alone decide."""
        if type(operand) is Known:
            return None if operand.is_symbolic else operand.array
        try:
            return self.evaluated(operand)
        except NpucError:
            return None


def _is_computable(op: g.Op) -> bool:
    if not op.is_pure or op.is_quantized:
        return False
    is_small = op.result.type.is_static and math.prod(op.result.type.static_shape) <= _MOST_ELEMENTS
    return is_small and not op.names_sizes
