"""The result types of ONNX Runtime's own ops, which ONNX's inference does not know."""

from __future__ import annotations

from collections.abc import Sequence

from ...dialects import graph as g
from ...errors import NpucError
from .arithmetic import Operand
from .meanings import MEANINGS
from .meanings.table import Unsized
from .narrow_types import constant_numbers, element_code
from .node import Node, converted
from .protos import BFLOAT16, Type, kind_of, pb
from .state import ImportState


def types_of_meaning(
    message: pb.NodeProto, inputs: Sequence[Operand | None], graph: ImportState
) -> Sequence[Type]:
    """Those of the ops that the node means, which nothing reads; or none."""
    kind, count = kind_of(message), len(message.output)
    if kind not in MEANINGS or any(x and element_code(x.type) == BFLOAT16 for x in inputs):
        return ()
    try:
        operands = [x and (constant_numbers(graph.b, x) or x) for x in inputs]
        types = [y.type for y in converted(MEANINGS[kind], Node(message, kind, operands, graph))]
    except Unsized as error:
        types = error.types
    except NpucError:
        return ()
    return [*types, *[g.Foreign(b"")] * count][:count]
