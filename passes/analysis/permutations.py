"""How an op is restated with its axes in another order, and whether that saves Transposes."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any

from xdsl.ir import Operation

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ..matching import FEW, few_readers, is_free_weight, is_weight, private
from ..rule import Rewriter, is_private

Perm = tuple[int, ...]

LOOKAHEAD = 32
"""How many ops are examined for the Transposes that would make up for an extra one."""


def compose(first: Sequence[int], second: Sequence[int]) -> Perm:
    return tuple(first[axis] for axis in second)


def moves_data(dims: Sequence[Any], perm: Sequence[int]) -> bool:
    """Whether a Transpose changes the order of the axes that are longer than 1."""
    order = [axis for axis in perm if dims[axis] != 1]
    return order != sorted(order)


def laid_out(op: Op) -> Sequence[Value]:
    """The operands whose axes correspond to the result's. Any others are parameters."""
    broadcasts = op.is_elementwise and not isinstance(op, g.BatchNorm)
    return op.inputs if broadcasts or isinstance(op, g.Concat) else op.inputs[:1]


def restated(b: Rewriter, op: Operation, perm: Perm) -> tuple[dict[str, Any], Perm] | None:
    """For `op(transpose(x, perm)) = transpose(op'(x), after)`: the attributes, and `after`."""
    if not isinstance(op, Op) or len(op.results) != 1:
        return None
    if isinstance(op, g.Reduce):
        axes = sorted(perm[axis] for axis in op.axes)
        kept = [axis for axis in perm if op.keepdims or axis not in axes]
        return {"axes": axes}, tuple(map(sorted(kept).index, kept))
    if getattr(op.result.type, "rank", None) != len(perm):
        return None
    if b.options.training and isinstance(op, g.BatchNorm):
        return None
    attrs = op.permuted(perm)
    return None if attrs is None else (attrs, perm)


def rebuild(b: Rewriter, op: Op, operands: Sequence[Value], perm: Perm) -> tuple[Value, Perm]:
    """Build `op'` on operands that have not been through `perm`, and give its `after`."""
    attrs, after = restated(b, op, perm) or ({}, perm)
    element = op.element
    if (quantization := op.result.type.quantization) and quantization.axis is not None:
        element = g.Quantized(quantization._replace(axis=after[quantization.axis]))
    parameters = op.inputs[len(operands) :]
    return b.like(op, *operands, *parameters, **attrs | {"element": element}), after


def source(b: Rewriter, value: Value) -> g.Transpose | None:
    """The Transpose that makes `value`, unless it is one that folds into a constant."""
    op = g.producer(value, g.Transpose)
    return op if op and not is_weight(b, op.x) else None


def permute(b: Rewriter, value: Value, perm: Perm) -> Value:
    """Build `transpose(value, perm)` in the cheapest way, adding axes that broadcasting implies."""
    dims = _full_dims(value, perm)
    if (op := source(b, value)) and len(op.perm) == len(perm):
        return g.transpose(b, op.x, compose(op.perm, perm))
    if value.type.size == 1 and is_weight(b, value):
        return value
    if not moves_data(dims, perm):
        return g.reshape(b, value, compose(dims, perm))  # pyright: ignore[reportArgumentType]
    return g.transpose(b, g.reshape(b, value, dims), perm)


def _full_dims(value: Value, perm: Perm) -> tuple[Any, ...]:
    return (1,) * (len(perm) - value.type.rank) + value.type.dims


def operand_cost(b: Rewriter, value: Value, perm: Perm) -> int:
    """How many ops the graph gains if one reader reads `permute(value, perm)` instead."""
    dims, alone = _full_dims(value, perm), is_private(value)
    if (op := source(b, value)) and len(op.perm) == len(perm):
        return (op.perm != g.inverse(perm)) - alone
    if is_free_weight(b, value):
        return 0
    merges = private(value, g.Reshape) is not None
    if not moves_data(dims, perm):
        return not (merges or compose(dims, perm) == value.type.dims)
    readers = () if alone else few_readers(value) or ()
    exists = any(isinstance(other, g.Transpose) and other.perm == perm for other in readers)
    return (not exists) + (dims != value.type.dims and not merges)


def op_cost(op: Op, attrs: dict[str, Any]) -> int:
    """What it costs to give `op` these attributes: ONNX and the NPU prefer some axes."""
    if isinstance(op, g.BatchNorm):
        return (attrs["axis"] != 1) - (op.axis != 1)
    if isinstance(op, g.Softmax | g.LogSoftmax):
        last = op.x.type.rank - 1
        return (attrs["axis"] != last) - (op.axis != last)
    if op.sets_element and op.x.type.is_encoded and not op.result.type.is_encoded:
        # A Transpose here would part a Dequantize from the op that it belongs to.
        readers = few_readers(op.result) or ()
        return any(isinstance(r, Op) and (r.is_spatial or r.engine == "mac") for r in readers)
    return 0


class Sinking:
    """A trial, in which one permutation sinks through a growing set of ops. Nothing is changed."""

    def __init__(self, b: Rewriter, perm: Perm) -> None:
        self.b, self.perm = b, perm
        self.moved: set[Operation] = set()
        self.waiting: dict[Value, int] = {}
        """For each value that a Transpose makes, or would, the uses that still need it."""
        self.candidates: deque[Operation] = deque()
        self.growth = 0

    def pays(self, op: Op) -> bool:
        """Whether sinking below `op` adds no op, at once or a few ops further on."""
        if not all(map(self._is_at_hand, laid_out(op))):
            # The Transposes that this adds could sink straight back, so the gain must be at once.
            self._move(op)
            return self.growth < 0
        self._move(op)
        while self.candidates and self.growth > 0 and len(self.moved) < LOOKAHEAD:
            other: Any = self.candidates.popleft()
            if self._can_move(other):
                self._move(other)
        return self.growth <= 0

    def _is_transposed(self, value: Value) -> bool:
        op = source(self.b, value)
        return value in self.waiting or (op is not None and op.perm == self.perm)

    def _is_at_hand(self, value: Value) -> bool:
        """Whether `value` can be had in the other order without a new Transpose."""
        back = g.inverse(self.perm)
        if self._is_transposed(value) or not moves_data(_full_dims(value, back), back):
            return True
        return is_free_weight(self.b, value)

    def _can_move(self, op: Any) -> bool:
        if op in self.moved or len(op.operands) > FEW or not restated(self.b, op, self.perm):
            return False
        operands = laid_out(op)
        return any(map(self._is_transposed, operands)) and all(map(self._is_at_hand, operands))

    def _move(self, op: Op) -> None:
        attrs, after = restated(self.b, op, self.perm) or ({}, self.perm)
        self.moved.add(op)
        self.growth += op_cost(op, attrs)
        for value in laid_out(op):
            if not self._is_transposed(value):
                self.growth += operand_cost(self.b, value, g.inverse(self.perm))
                continue
            if value not in self.waiting:
                self._watch(value, few_readers(value))
            self.waiting[value] -= 1
            self.growth -= self.waiting[value] == 0
        if after == tuple(sorted(after)):
            return
        readers = few_readers(op.result)
        if readers is not None:
            merging = [reader for reader in readers if isinstance(reader, g.Transpose)]
            self.growth -= sum(reader.perm == g.inverse(after) for reader in merging)
            readers = [reader for reader in readers if reader not in merging]
        self.growth += readers != []
        if after == self.perm:
            self._watch(op.result, readers)

    def _watch(self, value: Value, readers: list[Operation] | None) -> None:
        self.waiting[value] = -1 if readers is None else len(readers)
        self.candidates += readers or ()
