"""The `prepare-quantization` pass: rewrites float ops as others that have integer forms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph as g
from ..dialects.graph import Op, Value
from ..dialects.graph.types import product
from ..dialects.locations import layers_in, located, short_name
from ..dialects.module import defaults, entry, inputs_of
from ..dialects.symbolic import is_anonymous
from ..dialects.variables import initial_values
from ..errors import NpucError, unknown
from ..passes.base import Pass
from ..passes.dead import remove_dead
from ..passes.options import Options
from ..passes.walking import rewrite_region
from . import notes
from .attention import plain_attention
from .building import Inserter
from .grids import is_real, tables
from .layers import Layer

_DECOMPOSED = (
    g.FlatSoftmax, g.LogSoftmax, g.Einsum, g.ReduceL1, g.ReduceL2, g.ReduceSumSquare, g.Trilu,
)  # fmt: skip


@dataclass(frozen=True)
class PrepareQuantization(Pass):
    """Rewrite float ops that have no integer form as ops that have, and join biases to products.

    The layers named in `keep-float` are marked `quant.float` instead, which later passes obey.
    """

    name = "prepare-quantization"
    keep_float: str = ""

    def run(self, module: ModuleOp, options: Options) -> None:
        prepare(module, filter(None, self.keep_float.split(",")))


def prepare(module: ModuleOp, keep_float: Iterable[str]) -> None:
    function = entry(module)
    _refuse_unfit(module)
    _mark(g.body_ops(function.body.block), keep_float)
    for op in (*tables(function.body.block), *_sampling(g.body_ops(function.body.block))):
        notes.keep_float(op)
    rewrite_region(function.body, _Prepare(function.body.block))
    remove_dead(function.body.block)


def _refuse_unfit(module: ModuleOp) -> None:
    function = entry(module)
    optional = defaults(module).keys() - initial_values(module).keys()
    for name, x in inputs_of(function).items():
        readers = (use.operation for use in x.uses if use.index == 1)
        if name in optional and any(getattr(op, "engine", "") == "mac" for op in readers):
            raise NpucError(
                f"the weights '{name}' are also an input, so they cannot be quantised; add "
                "--bind-inputs, or `bind_inputs=True` in npuc.load"
            )
    for op in g.body_ops(function.body.block):
        if isinstance(op, g.Fused):
            raise located(op, "is a kernel; quantise a model before fusion")
        types = (x.type for x in op.inputs if g.array_of(x) is None)
        if isinstance(op, g.Discretize) or any(getattr(t, "quantization", None) for t in types):
            raise located(op, "is quantised already; give a float model")


def _mark(ops: Sequence[Op], names: Iterable[str]) -> None:
    """A layer goes by its name, its short name, or that of one that was merged into it."""
    known: dict[str, list[Op]] = {}
    for op in (op for op in ops if op.inputs):
        own = g.layer_name(op)
        for name in {own, own.partition(";")[0], short_name(own), *layers_in(op.location)}:
            known.setdefault(name, []).append(op)
    for name in names:
        if name not in known:
            raise unknown("layer", name, {g.called(ops[0]) for ops in known.values()})
        for op in known[name]:
            notes.keep_float(op)


def _sampling(ops: Sequence[Op]) -> list[Op]:
    """The parts of each layer that makes indices of floats, as a GridSample does.

    No 8-bit grid holds a position together with its fraction.
    """
    layers = {op: next(layers_in(op.location), None) for op in ops if op.inputs}
    casts = (op for op in layers if isinstance(op, g.Cast) and is_real(op.x))
    indexing = {layers[op] for op in casts if op.result.type.dtype.kind in "iu"} - {None}
    return [op for op, layer in layers.items() if layer in indexing]


@dataclass
class _Prepare(RewritePattern):
    block: Block

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Op, rewriter: PatternRewriter) -> None:
        is_ours = op.parent is self.block and notes.FLOAT not in op.attributes
        is_real_op = is_ours and len(op.results) == 1 and is_real(op.result)
        if is_real_op and (y := _rewritten(op, Inserter(rewriter, op))) is not None:
            rewriter.replace(op, [], [y])


def _rewritten(op: Op, b: Inserter) -> Value | None:
    match op:
        case g.Dequantize() | g.Cast() if (stored := g.array_of(op.x)) is not None:
            return b.constant_for(op.x, g.evaluate(op, [stored])[0], None)
        case g.Div() if (divisor := g.array_of(op.inputs[1])) is not None and divisor.all():
            with np.errstate(over="ignore"):
                inverse = 1 / divisor
            return b(g.Mul, op.x, inverse) if np.isfinite(inverse).all() else None
        case g.Div():
            return b(g.Mul, op.x, b(g.Reciprocal, op.inputs[1]))
        case g.Pow() if (power := g.array_of(op.inputs[1])) is not None and power.size == 1:
            return _power(b, op.x, power.item()) if power.ndim <= op.x.type.rank else None
        case g.ReduceSum() if op.x.type.dtype == op.result.type.dtype:
            count = product(op.x.type.dims[axis] for axis in op.axes)
            if not isinstance(count, int) or not 0 < count <= float(np.finfo(op.x.type.dtype).max):
                return None
            return b(g.Mul, b(g.ReduceMean, op.x, **op.attrs), count)
        case g.BatchNorm():
            return _affine(op, b)
        case g.Add():
            return _with_bias(op, b)
        case g.Gemm() if not Layer.of(op):
            return _plain_gemm(op, b) or op.decompose(b, *op.inputs)
        case g.Convolution() if len(op.inputs) == 3 and not Layer.of(op):
            bias = g.along(b, op.inputs[2], 1, op.x.type.rank)
            return b(g.Add, b.like(op, *op.inputs[:2]), bias)
        case g.Attention():
            return plain_attention(op, b)
        case _ if isinstance(op, _DECOMPOSED):
            return cast(Value, op.decompose(b, *op.inputs))
        case _:
            return None


def _power(b: Inserter, x: Value, exponent: float) -> Value | None:
    if exponent in (2, 3, 4):
        return reduce(partial(b, g.Mul), [x] * int(exponent))
    if exponent in (0.5, -0.5, -1):
        y = x if exponent == -1 else b(g.Sqrt, x)
        return y if exponent > 0 else b(g.Reciprocal, y)
    return None


def _affine(op: g.BatchNorm, b: Inserter) -> Value | None:
    """An image's norm becomes a depthwise layer, which has a scale for each channel."""
    arrays = [array for x in op.inputs[1:] if (array := g.array_of(x)) is not None]
    if len(arrays) < 4:
        return None
    (scale, bias, mean, variance), (dtype, rank) = arrays, (op.x.type.dtype, op.x.type.rank)
    gain = (scale / np.sqrt(variance + op.epsilon)).astype(dtype)
    offset = (bias - mean * gain).astype(dtype)
    if op.axis == 1 and rank > 2:
        return b(g.Conv, op.x, gain.reshape(-1, *[1] * (rank - 1)), offset, groups=len(gain))
    shape = (-1, *[1] * (rank - op.axis - 1))
    return b(g.Add, b(g.Mul, op.x, gain.reshape(shape)), offset.reshape(shape))


def _vector(value: Value, size: int) -> g.Array | None:
    """A constant that varies at most along its last axis, as a vector of this size."""
    array = g.array_of(value)
    fits = array is not None and array.size in (1, size) and array.shape[-1:] in ((), (array.size,))
    return np.broadcast_to(np.ravel(array), size).copy() if array is not None and fits else None


def _with_bias(op: Op, b: Inserter) -> Value | None:
    """`x @ w + bias` as one Gemm on rows, which rounds once."""
    for y, addend in (op.inputs, op.inputs[::-1]):
        matmul = g.producer(y, g.MatMul)
        layer = matmul and notes.FLOAT not in matmul.attributes and Layer.of(matmul)
        if matmul and layer and y.has_one_use() and y.type.dims == op.result.type.dims:
            *outer, inner = matmul.x.type.dims
            is_sized = not any(map(is_anonymous, outer))
            if is_sized and (bias := _vector(addend, layer.outputs)) is not None:
                b.location = matmul.location
                rows = g.reshape(b, matmul.x, (product(outer), inner))
                return g.reshape(b, b(g.Gemm, rows, matmul.inputs[1], bias), y.type.dims)
    return None


def _plain_gemm(op: g.Gemm, b: Inserter) -> Value | None:
    """With constant weights, the factors fold into them."""
    weights, columns = g.array_of(op.inputs[1]), op.result.type.dims[1]
    if weights is None or g.array_of(op.x) is not None or not isinstance(columns, int):
        return None
    biases = [bias * op.beta for c in op.inputs[2:] if (bias := _vector(c, columns)) is not None]
    if len(biases) < len(op.inputs) - 2 or not weights.size:
        return None
    x = b(g.Transpose, op.x, perm=(1, 0)) if op.trans_a else op.x
    return b(g.Gemm, x, weights * op.alpha, *biases, trans_b=op.trans_b)
