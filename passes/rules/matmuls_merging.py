"""Matrix products that share an operand become one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...dialects import graph as g
from ...dialects.graph import Array, Op, Value
from ..analysis.affine import constant
from ..matching import all_of, either_order, few_readers, maker, only_reader, private
from ..rule import Outcome, Rewriter, is_private, rule
from .shapes_slices import same_but_for, share

MOST_PRODUCTS = 64
LARGEST_COPY = 16 << 20
"""Weights of more bytes stay mapped from their file: so large a product gains little anyway."""


def varies_by_row(bias: Value) -> bool:
    return bias.type.rank == 2 and bias.type.dims[0] != 1


def _treats_rows_alike(op: Op) -> bool:
    """Whether a product does the same to each row of its first operand."""
    x, w, *bias = op.inputs
    is_plain = not (any(map(varies_by_row, bias)) or op.is_quantized or op.attrs.get("trans_a"))
    return is_plain and x.type.rank >= w.type.rank == 2


@rule("merge-matmuls", g.Concat, exactness="rounding", phase="merge", after=(g.MatMul, g.Gemm))
def merge_matmuls(op: g.Concat, b: Rewriter) -> Outcome:
    """concat(a @ w, b @ w, ..) = concat(a, b, ..) @ w."""
    first = private(op.x, g.MatMul) or private(op.x, g.Gemm)
    if not first or not _treats_rows_alike(first):
        return None
    if op.axis == op.x.type.rank - 1 or len(op.inputs) < 2:
        return None
    products = all_of(private(value, Op) for value in op.inputs)
    if not products or not all(same_but_for(first, other, 0) for other in products):
        return "not every operand is a product with the same weights and no other reader"
    return b.like(first, b.like(op, *(other.x for other in products)), *first.inputs[1:])


@rule("merge-matmuls", g.MatMul, g.Gemm, exactness="rounding", phase="request")
def merge_scattered_matmuls(op: Op, b: Rewriter) -> Outcome:
    """a_i @ w for all i = slices of concat(a_i) @ w, wherever the products go."""
    if not _treats_rows_alike(op):
        return None
    readers = dict.fromkeys(few_readers(op.inputs[1], MOST_PRODUCTS) or ())
    alike = [
        other
        for other in sorted(readers, key=b.positions.__getitem__)
        if isinstance(other, Op)
        and same_but_for(op, other, 0)
        and other.x.type.dims[1:] == op.x.type.dims[1:]
    ]
    # A product that is not read before `op` feeds none of the others, and can wait until then.
    products = [
        other
        for other in alike
        if b.comes_before(other, op)
        and all(b.comes_before(op, use.operation) for use in other.result.uses)
    ]
    if not products or op is not alike[-1]:
        return None
    rows = b(g.Concat, *(other.x for other in products), op.x, axis=0)
    return share(b, op, [*products, op], b.like(op, rows, *op.inputs[1:]), 0)


class Dense(NamedTuple):
    """`y = x @ weights + bias`, as a MatMul and perhaps an Add, or as a Gemm."""

    product: Op
    weights: Array
    bias: Value | None
    y: Value


def dense(b: Rewriter, op: object) -> Dense | None:
    """Read `op` as a float layer with small constant weights of its own."""
    if not isinstance(op, g.MatMul | g.Gemm) or op.is_quantized or op.attrs.keys() - {"trans_b"}:
        return None
    _, w, *rest = op.inputs
    weights = b.array(w)
    if weights is None or weights.ndim != 2 or not w.type.is_float or w.type.element != op.element:
        return None
    if weights.nbytes > LARGEST_COPY or not is_private(w) or 0 in weights.strides:
        return None
    y, weights = op.result, weights.T if op.attrs else weights

    def is_bias(c: Value) -> bool:
        is_row = c.type.size == weights.shape[1] and c.type.dims[-1:] == weights.shape[1:]
        return is_row and c.type.rank <= y.type.rank and b.array(c) is not None

    if rest:
        return Dense(op, weights, rest[0], y) if is_bias(rest[0]) else None
    if add := only_reader(y, g.Add):
        for value, other in either_order(add):
            if value is y and is_bias(other):
                return Dense(op, weights, other, add.result)
    return Dense(op, weights, None, y)


def _is_projection(layer: Dense | None, x: Value) -> bool:
    """Whether a layer reads `x`, and has no elementwise op after it that would fuse with it."""
    if layer is None or layer.product.x is not x or layer.product.predicate is not None:
        return False
    readers = few_readers(layer.y)
    return readers is not None and not any(getattr(r, "is_elementwise", False) for r in readers)


def _sharing_inputs(ops: list[Op]) -> list[Op]:
    return [op for op in ops if not is_private(op.x)]


@rule(
    "merge-projections",
    g.MatMul,
    g.Gemm,
    exactness="rounding",
    phase="merge",
    among=_sharing_inputs,
)
def merge_projections(op: Op, b: Rewriter) -> Outcome:
    """x @ w_i + c_i for all i = slices of x @ concat(w_i) + concat(c_i), as for Q, K and V."""
    x = op.x
    if is_private(x) or not _is_projection(dense(b, op), x):
        return None
    readers = sorted(few_readers(x) or (), key=b.positions.__getitem__)
    found = [dense(b, reader) for reader in readers]
    layers = [layer for layer in found if layer and _is_projection(layer, x)]
    if len(layers) < 2:
        return None
    if b.options.for_runtime:
        return "a runtime would spend more on splitting the result than the one product saves"
    # The Slices count as one Split.
    adds = sum(layer.y is not layer.product.result for layer in layers)
    if len(layers) + adds <= 2 + bool(adds):
        return "merging would save no op"
    if sum(layer.weights.nbytes for layer in layers) > LARGEST_COPY:
        return "the weights are too large to copy"
    b.build_after(x)
    widths = [layer.weights.shape[1] for layer in layers]
    weights = np.empty((len(layers[0].weights), sum(widths)), x.type.dtype)
    y = b(g.MatMul, x, np.concatenate([layer.weights for layer in layers], 1, out=weights))
    if any(layer.bias for layer in layers):
        biases = [
            constant(b, layer.bias).ravel() if layer.bias else np.zeros(width, weights.dtype)
            for layer, width in zip(layers, widths, strict=True)
        ]
        y = b(g.Add, y, np.concatenate(biases))
    start = 0
    for layer, width in zip(layers, widths, strict=True):
        b.location = maker(layer.y).location
        b.replace(layer.y, g.slice_axis(b, y, y.type.rank - 1, start, width))
        start += width
    return op.result
