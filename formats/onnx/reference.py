"""`onnx.reference`, with the ops that it gets wrong or lacks put right."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
from onnx import inliner
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import load_op

from ...errors import NpucError
from .protos import DTYPES, Message

Natively = Callable[[Message, Sequence[Any]], Sequence[Any] | None]
"""Runs a node with graph ops, or gives None if they cannot express it."""

_RIGHT_FROM = {
    **{"Softmax": 13, "LogSoftmax": 13, "BatchNormalization": 14},
    **{"ConvTranspose": 0, "AveragePool": 0, "DequantizeLinear": 0},
}
"""Graph ops run these. The reference errs before these opsets, with groups, or with `ceil_mode`."""
_FIRST_DEQUANTIZE = 19


def evaluator(model: Message, opset: int, natively: Natively) -> ReferenceEvaluator:
    """Functions are inlined, since the replacements know nothing of a caller's attributes."""
    runs = {kind: _through_graph_ops(kind, opset, natively) for kind in _RIGHT_FROM}
    runs |= {"Hardmax": _hardmax(opset), "MaxPool": _max_pool(natively), "Scatter": _scatter}
    runs["OneHot"] = _one_hot
    replacements = [type(kind, (OpRun,), {"_run": run}) for kind, run in runs.items()]
    model = inliner.inline_local_functions(model) if model.functions else model
    return ReferenceEvaluator(model, new_ops=[*replacements, Loop])


def _integer(op: OpRun, name: str, default: int) -> int:
    return next((a.i for a in op.onnx_node.attribute if a.name == name), default)


def _through_graph_ops(kind: str, opset: int, natively: Natively) -> Callable[..., Any]:
    def run(op: OpRun, *operands: Any, **_: Any) -> Any:
        if (results := natively(op.onnx_node, operands)) is not None:
            return tuple(results)
        if opset < _RIGHT_FROM[kind] or _integer(op, "group", 1) > 1:
            raise NpucError(f"this form of {kind} is not implemented")
        original = load_op("", kind, max(opset, _FIRST_DEQUANTIZE))
        return original(op.onnx_node, op.run_params).run(*operands)

    return run


def _hardmax(opset: int) -> Callable[..., Any]:
    """Before opset 13 it takes all the axes from `axis` as one."""

    def run(op: OpRun, x: Any, **_: Any) -> Any:
        axis = _integer(op, "axis", 1 if opset < 13 else -1) % x.ndim
        y = np.zeros((*x.shape[:axis], np.prod(x.shape[axis:])) if opset < 13 else x.shape, x.dtype)
        if x.size:
            np.put_along_axis(y, x.reshape(y.shape).argmax(axis, keepdims=True), 1, axis)
        return (y.reshape(x.shape),)

    return run


def _max_pool(natively: Natively) -> Callable[..., Any]:
    """The reference's indices may lack the channel's offset. Pooling the ranks finds them."""

    def run(op: OpRun, x: Any, **_: Any) -> Any:
        node = copy(op.onnx_node)
        del node.output[1:]
        order = x.size - 1 - x.ravel()[::-1].argsort(stable=True)  # of equals, the first wins
        ranks = natively(node, [order.argsort().reshape(x.shape)])
        if ranks is None:
            return load_op("", "MaxPool")(op.onnx_node, op.run_params).run(x)
        indices = order[ranks[0]]
        y = x.ravel()[indices]
        if _integer(op, "storage_order", 0):
            flipped = np.arange(x.size).reshape(*x.shape[:2], *x.shape[:1:-1])
            indices = flipped.transpose(0, 1, *range(x.ndim - 1, 1, -1)).ravel()[indices]
        return (y, indices)[: len(op.onnx_node.output)]

    return run


def _scatter(op: OpRun, x: Any, indices: Any, updates: Any, **_: Any) -> Any:
    y, places = x.copy(), list(np.indices(indices.shape))
    places[_integer(op, "axis", 0)] = indices
    y[tuple(places)] = updates
    return (y,)


def _one_hot(op: OpRun, indices: Any, depth: Any, values: Any, **_: Any) -> Any:
    """The reference wraps indices that are out of range, and refuses a depth in a vector."""
    count, indices = int(depth.item()), indices.astype(np.int64)[..., None]
    is_hot = (indices == np.arange(count)) | (indices == np.arange(-count, 0))
    return (np.moveaxis(values[is_hot.astype(np.intp)], -1, _integer(op, "axis", -1)),)


class Loop(OpRun):
    """The reference skips a loop that has no condition, and gives scan outputs the wrong rank."""

    def need_context(self) -> bool:
        return True

    def _run(self, *operands: Any, context: Any = None, **attributes: Any) -> Any:
        trips, condition, *carried = (*operands, *[None] * (2 - len(operands)))
        body, steps, going = attributes["body"], list[Any](), condition is None or condition.item()
        while going and (trips is None or len(steps) < trips):
            own = np.array(len(steps), np.int64), np.array(True), *carried
            more, *results = body.run(None, context | dict(zip(body.input_names, own, strict=True)))
            carried, going = results[: len(carried)], more.item()
            steps.append(results[len(carried) :])
        if steps:
            return *carried, *map(np.stack, zip(*steps, strict=True))
        (graph,) = (attribute.g for attribute in self.onnx_node.attribute)
        rows = [info.type.tensor_type for info in graph.output[1 + len(carried) :]]
        shapes = [(0, *(size.dim_value for size in row.shape.dim)) for row in rows]
        return *carried, *map(np.empty, shapes, (DTYPES.get(row.elem_type) for row in rows))
