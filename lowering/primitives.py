"""Expands a function's kernels into primitives on plain types, and sets host work aside."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, SSAValue

from ..dialects import graph as g
from ..dialects.graph import Op, Tensor, Value
from ..dialects.module import input_names
from ..errors import NpucError
from ..passes.driver import remove_dead
from ..passes.fusion import label
from ..passes.grouping import renames
from ..targets.machine import Target


def stored_type(known: Any) -> Any:
    """A type with its quantisation left out."""
    return (
        known.with_element(known.dtype) if isinstance(known, Tensor) and known.is_encoded else known
    )


def is_static(value: SSAValue[Any]) -> bool:
    return isinstance(value.type, Tensor) and value.type.is_static


class Primitives(g.Expander):
    """A block that computes what the function does. Its fused and opaque ops run on the host."""

    def __init__(self, function: FuncOp, target: Target) -> None:
        _require_sizes(function)
        source = function.body.block
        self.graph = Block(arg_types=[stored_type(arg.type) for arg in source.args])
        super().__init__(self.graph)
        self.kernels: list[Op] = []
        self.kernel_of: dict[Op, int] = {}
        self.alignments: dict[Value, tuple[int, ...]] = {}
        values: dict[Any, Any] = dict(zip(source.args, self.graph.args, strict=True))
        for op in g.body_ops(source):
            inputs, self.location = [values[x] for x in op.inputs], op.location
            self.kernels.append(op)
            results = self._host(op, inputs) if _needs_host(op, target) else self.expand(op, inputs)
            for old, new in zip(op.results, results, strict=True):
                values[old], new.name_hint = new, new.name_hint or old.name_hint
                if alignment := getattr(old.type, "alignment", ()):
                    self.alignments[new] = alignment
        self.graph.add_op(ReturnOp(*(values[x] for x in g.yielded(source))))
        remove_dead(self.graph)

    def expand(self, op: Op, inputs: Sequence[Value], *, fresh: bool = False) -> Sequence[Value]:
        inputs = [x if x.type.size else self._empty(x.type) for x in inputs]
        if fresh and list(op.inputs) != inputs:
            op.operands = inputs
        results = super().expand(op, inputs, fresh=fresh)
        empty = any(y.type.size == 0 for y in results)
        return [y if y.type.size else self._empty(y.type) for y in results] if empty else results

    def _empty(self, like: Tensor) -> Value:
        return self.constant(np.empty(like.shape, like.dtype))

    def insert(self, op: Op) -> Sequence[Value]:
        self.kernel_of[op] = len(self.kernels) - 1
        return super().insert(op)

    def _host(self, op: Op, inputs: Sequence[Value]) -> Sequence[Value]:
        if isinstance(op, g.Opaque):
            return self.insert(g.Opaque.build(inputs, op.attrs, types=op.result_types))
        body = Block(arg_types=[x.type for x in inputs])
        b = g.Builder(body)
        b.location = op.location
        arguments: Any = body.args
        typed = [_retyped(b, new, old.type) for new, old in zip(arguments, op.inputs, strict=True)]
        results = op.decompose(b, *typed) if isinstance(op, g.Fused) else b.many_like(op, *typed)
        body.add_op(g.Yield.create(operands=[_retyped(b, y, stored_type(y.type)) for y in results]))
        return self.insert(g.Fused.around(inputs, body, kernel_label(op)))


def kernel_label(op: Op) -> str:
    return op.label if isinstance(op, g.Fused) else label([op])


def _retyped(b: g.Builder, value: Value, wanted: Tensor) -> Value:
    same = value.type.is_encoded == wanted.is_encoded
    return value if same else b(g.Reinterpret, value, element=wanted.element)


def _needs_host(op: Op, target: Target) -> bool:
    if isinstance(op, g.Opaque) or not all(map(is_static, (*op.inputs, *op.results))):
        return True
    if renames(op) or all(g.producer(x, g.Constant) for x in op.inputs):
        return False
    ops = g.body_ops(op.body) if isinstance(op, g.Fused) else [op]
    types: list[Any] = [value.type for inner in ops for value in (*inner.inputs, *inner.results)]
    return any(t.is_float and not target.has_float(t.dtype.itemsize) for t in types)


def _require_sizes(function: FuncOp) -> None:
    for name, arg in zip(input_names(function), function.args, strict=True):
        if isinstance(arg.type, Tensor) and not arg.type.is_static:
            example = "x".join(str(dim) if isinstance(dim, int) else "1" for dim in arg.type.dims)
            raise NpucError(
                f"input '{name}' has the dynamic shape {list(arg.type.dims)}, and the NPU needs"
                f" numbers; give them as in --shape {name}={example}, or `shapes=` in npuc.load"
            )
