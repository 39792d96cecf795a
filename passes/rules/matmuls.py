"""Matrix products take in the additions, Transposes and Reshapes around them."""

from __future__ import annotations

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ...dialects.graph.types import product
from ..analysis.permutations import source
from ..matching import either_order, is_free_weight, private
from ..rule import Outcome, Rewriter, rule, why_shared
from .matmuls_merging import varies_by_row


def _as_gemm(op: object) -> g.MatMul | g.Gemm | None:
    """`op`, if it multiplies two float matrices. ONNX runtimes have no integer Gemm."""
    if not isinstance(op, (g.MatMul, g.Gemm)) or (x := op.x.type).rank != 2 or op.is_quantized:
        return None
    return op if x.is_float and x.element == op.element and op.inputs[1].type.rank == 2 else None


def _gemm_like(b: Rewriter, op: Op, *operands: Value, **changes: object) -> Value:
    b.location = op.location
    attrs = op.attrs if isinstance(op, g.Gemm) else {}
    return b(g.Gemm, *operands, **{**attrs, **changes})


@rule("matmul-add-to-gemm", g.Add, exactness="rounding", after=(g.MatMul, g.Gemm))
def matmul_add_to_gemm(op: Op, b: Rewriter) -> Outcome:
    """a @ b + c = gemm(a, b, c) on matrices."""
    reason = None
    for value, addend in either_order(op):
        gemm = _as_gemm(value.owner)
        if not gemm or len(gemm.inputs) > 2 or (reason := why_shared(value)):
            continue
        if op.result.type.dims != value.type.dims:
            reason = "the addend enlarges the product"
            continue
        rows = b.array(addend)
        if rows is not None and rows.ndim == 2 and len(rows) > 1 and (rows == rows[0]).all():
            addend = b.constant(rows[0])
        return _gemm_like(b, gemm, *gemm.inputs, addend, beta=1.0)
    return reason


@rule("transpose-into-gemm", g.MatMul, g.Gemm, exactness="rounding", after=g.Transpose)
def transpose_into_gemm(op: Op, b: Rewriter) -> Outcome:
    """A Transpose of either matrix is one of Gemm's flags."""
    for position, flag in enumerate(("trans_a", "trans_b")):
        transpose = source(b, op.inputs[position])
        if transpose and transpose.perm == (1, 0) and _as_gemm(op):
            operands = list(op.inputs)
            operands[position] = transpose.x
            return _gemm_like(b, op, *operands, **{flag: not op.attrs.get(flag)})
    return None


@rule(
    "transpose-into-weights",
    g.MatMul,
    g.Gemm,
    exactness="rounding",
    quantized=True,
    after=g.Reshape,
)
def transpose_into_weights(op: Op, b: Rewriter) -> Outcome:
    """flatten(transpose(x)) @ w = flatten(x) @ w', with the rows of w in the other order."""
    flatten = private(op.x, g.Reshape)
    transpose = flatten and private(flatten.x, g.Transpose)
    w = op.inputs[1]
    if not flatten or not transpose or op.attrs.get("trans_a") or w.type.rank != 2:
        return None
    perm, dims = transpose.perm, transpose.result.type.dims
    kept = next((axis for axis, origin in enumerate(perm) if axis != origin), len(perm))
    contracted = op.x.type.dims[-1]
    first = next((a for a in range(kept, -1, -1) if product(dims[a:]) == contracted), None)
    if first is None:
        return f"{g.called(transpose)} moves elements between rows"
    if not is_free_weight(b, w):
        return "the weights are shared, or not constant"
    back = [axis - first for axis in g.inverse(perm)[first:]]
    if op.attrs.get("trans_b"):
        split, order = (w.type.dims[0], *dims[first:]), (0, *(axis + 1 for axis in back))
    else:
        split, order = (*dims[first:], w.type.dims[1]), (*back, len(back))
    w = g.reshape(b, g.transpose(b, g.reshape(b, w, split), order), w.type.dims)
    return b.like(op, g.reshape(b, transpose.x, flatten.shape), w, *op.inputs[2:])


@rule("unflatten-matmul", g.Reshape, exactness="rounding", after=(g.MatMul, g.Gemm))
def unflatten_matmul(op: g.Reshape, b: Rewriter) -> Outcome:
    """reshape(gemm(reshape(x), w, c)) = x @ w + c: MatMul takes any number of leading axes."""
    gemm = _as_gemm(private(op.x, Op))
    flatten = gemm and g.producer(gemm.x, g.Reshape)
    if not gemm or not flatten or gemm.attrs.keys() - {"trans_b"}:
        return None
    rows, w, *bias = gemm.inputs
    inner, columns = rows.type.dims[1], op.x.type.dims[1]
    if any(map(varies_by_row, bias)):
        return None
    if op.shape[-1:] == (columns,) and private(rows, g.Reshape):
        shape = (*op.shape[:-1], inner)
    else:
        shape = flatten.x.type.dims
    stays = (shape != flatten.x.type.dims) + ((*shape[:-1], columns) != op.shape)
    if len(shape) < 3 or shape[-1] != inner or stays + len(bias) > 1 + bool(private(rows, Op)):
        return None
    if gemm.attrs.get("trans_b"):
        if not is_free_weight(b, w):
            return None
        w = g.transpose(b, w, (1, 0))
    b.location = gemm.location
    y = b(g.MatMul, g.reshape(b, flatten.x, shape), w)
    return g.reshape(b, b(g.Add, y, *bias) if bias else y, op.shape)
