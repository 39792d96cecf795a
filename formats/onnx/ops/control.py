"""An If whose condition is known, which exporters write for a test on a static shape."""

from __future__ import annotations

from typing import Any

from ....dialects.fields import require
from ..node import Node, importer
from ..protos import Message, pb


def _graph(value: Any) -> Message:
    require(isinstance(value, pb.GraphProto), "must be a graph")
    return value


@importer("If")
def _if(n: Node) -> Any:
    branches = n.get("else_branch", _graph), n.get("then_branch", _graph)
    taken = branches[bool(n.scalar(0))]
    require(not taken.input and len(taken.output) == len(n.message.output), "has an unfit branch")
    return n.graph.inline(taken)
