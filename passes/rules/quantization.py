"""Turn float ops between a Dequantize and a Quantize into ops on quantised types."""

from __future__ import annotations

import math

import numpy as np

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ...dialects.graph.integer_forms import keeps_grid, rounds_nothing
from ...dialects.graph.integer_forms.grids import Grid, is_byte_grid
from ...dialects.graph.types import Element
from ..matching import all_of, maker, private
from ..rule import Outcome, Rewriter, is_private, rule, why_shared

_PRODUCTS = g.Convolution, g.MatMul, g.Gemm


def _requantized(op: Op, b: Rewriter, source: Value) -> Outcome:
    if source.type.element == op.element:
        return source if source.type.dtype.itemsize <= 2 else "a float32 does not hold 32 bits"
    if op.rounding != "even":
        return "TFLite rescales with another rounding"
    return b(g.Rescale, source, element=op.element)


@rule("requantize-to-rescale", g.Quantize, quantized=True)
def requantize_to_rescale(op: Op, b: Rewriter) -> Outcome:
    """quantize(dequantize(q)) = rescale(q), which is q if the parameters are equal."""
    inner = g.producer(op.x, g.Dequantize)
    return _requantized(op, b, inner.x) if inner and op.x.type.dtype != np.float16 else None


@rule("requantize-to-rescale", g.Quantize, exactness="lossy", quantized=True)
def requantize_through_half(op: Op, b: Rewriter) -> Outcome:
    """The same through float16, whose rounding is then lost."""
    inner = g.producer(op.x, g.Dequantize)
    return _requantized(op, b, inner.x) if inner and op.x.type.dtype == np.float16 else None


@rule("form-quantized-op", g.Quantize, exactness="rounding", quantized=True)
def form_quantized_op(op: Op, b: Rewriter) -> Outcome:
    """quantize(op(dequantize(q), ..)) = op(q, ..) on quantised types. A clamp may come between.

    A result that is nearly a tie may land one step away.
    """
    if op.rounding != "even" or op.x.type.dtype != np.float32:
        return None
    clamp = private(op.x, g.Clamp)
    if clamp and not g.producer(clamp.x, g.Dequantize):
        formed = _formed(b, clamp.x, op.element, is_last=False)
        return formed if formed is None or isinstance(formed, str) else b.like(clamp, formed)
    return _formed(b, op.x, op.element, is_last=True)


def _formed(b: Rewriter, real: Value, element: Element | None, is_last: bool) -> Value | str | None:
    """Build the op that makes `real` on quantised types, with this result."""
    op = g.producer(real, Op)
    if not op or op.sets_element or op.regions or isinstance(op, g.Opaque | g.Concat):
        return None
    sources = [source for x in op.inputs if (source := g.producer(x, g.Dequantize))]
    if not sources or len(op.results) > 1:
        return None
    if reason := why_shared(real):
        return reason
    operands = [_quantized(b, op, position) for position in range(len(op.inputs))]
    if any(x is None for x in operands):
        return f"an operand of {g.called(op)} is not quantised"
    y = b.like(op, *operands, element=element)
    is_done = y.type.element == element
    if is_done and (is_last or not keeps_grid(maker(y))):
        return y
    if not is_done and not rounds_nothing(maker(y)):
        return f"{g.called(op)} cannot change the scale"
    # What is left moves data, and ONNX then needs another DequantizeLinear after it.
    if b.options.for_runtime and (reason := why_shared(sources[0].result)):
        return reason
    return y if is_done else b(g.Rescale, y, element=element)


def _quantized(b: Rewriter, op: Op, position: int) -> Value | None:
    """What stands for an operand once its op works on quantised types."""
    x = op.inputs[position]
    if source := g.producer(x, g.Dequantize):
        return source.x if x.type.dtype == np.float32 else None
    if not x.type.is_float or (isinstance(op, _PRODUCTS) and position == 2):
        return x  # indices, a condition, or a bias
    constant = g.producer(x, g.Constant)
    if not constant or not constant.is_splat or not math.isfinite(real := constant.array.item(0)):
        return None
    # The Dequantize of a splat has folded. One step of the right size is the same number.
    steps = np.broadcast_to(np.int8(np.sign(real)), x.type.static_shape)
    return b.constant(steps, g.Quantized.of(np.int8, abs(real) or 1, 0))


@rule("search-quantized", g.ArgMax, g.ArgMin)
def search_quantized(op: Op, b: Rewriter) -> Outcome:
    """argmax(dequantize(q)) = argmax(q), and so for argmin, since one scale keeps the order."""
    if not (source := g.producer(op.x, g.Dequantize)):
        return None
    if not is_byte_grid(source.x.type):
        return "it is not a tensor of bytes with one scale"
    with np.errstate(all="ignore"):
        codes = np.arange(256).astype(source.x.type.dtype)
        reals = Grid.of(source.x.type).real(codes).astype(op.x.type.dtype)
    return b.like(op, source.x) if len(set(reals)) == 256 else "some steps become the same float"


@rule("merge-reinterprets", g.Reinterpret, quantized=True)
def merge_reinterprets(op: Op, b: Rewriter) -> Outcome:
    """Only the last reading of some stored integers counts."""
    if (data := b.stored(op.x)) is not None:
        b.location = maker(op.x).location
        return b.why_too_big(data.nbytes, op.x) or b.constant(data, op.element)
    inner = g.producer(op.x, g.Reinterpret)
    if inner and inner.x.type.element_type == op.result.type.element_type:
        return inner.x
    return inner and b.like(op, inner.x)


@rule("sink-reinterpret", g.Reshape, g.Transpose, g.MaxPool, phase="quantize", after=g.Reinterpret)
def sink_reinterpret(op: Op, b: Rewriter) -> Outcome:
    """A view or maximum of stored integers is one of the quantised values, if one scale serves."""
    inner = g.producer(op.x, g.Reinterpret)
    if not inner or not inner.x.type.quantization or inner.x.type.is_per_axis:
        return None
    return b.like(inner, b.like(op, inner.x))


@rule(
    "fold-quantize-constant",
    g.Quantize,
    g.Rescale,
    quantized=True,
    phase="quantize",
    after=g.Constant,
)
def fold_quantize_constant(op: Op, b: Rewriter) -> Outcome:
    """A quantised constant takes the place of a constant's Quantize. Other readers keep theirs."""
    if (data := b.stored(op.x)) is None:
        return None
    reason = b.why_too_big(op.result.type.nbytes, op.x)
    return reason or b.constant(g.evaluate(op, [data])[0], op.element)


@rule("fold-rowwise-cast", g.RowwiseCast, quantized=True)
def fold_rowwise_cast(op: Op, b: Rewriter) -> Outcome:
    """The cast of a row-wise constant is a constant with the same payload bytes."""
    if (data := b.stored(op.x)) is None:
        return None
    reason = b.why_too_big(op.result.type.nbytes, op.x, cap=math.inf)
    return reason or b.constant(g.evaluate(op, [data])[0], op.element)


@rule("raise-relu-above-dequantize", g.Clamp, phase="quantize", after=(g.Dequantize, g.Concat))
def raise_relu_above_dequantize(op: g.Clamp, b: Rewriter) -> Outcome:
    """relu(dequantize(gemm)) = dequantize(relu(gemm)), since zero lies on every grid.

    Run alone, it also rises through a Concat of such operands, which takes a Relu for each.
    """
    concat = private(op.x, g.Concat)
    sources = all_of(private(x, g.Dequantize) for x in (concat or op).inputs)
    if (op.min, op.max) != (0, math.inf) or not sources:
        return None
    if not all(isinstance(s.x.owner, _PRODUCTS) and is_private(s.x) for s in sources):
        return None
    if concat and not b.options.eager:
        return "each operand would need its own Relu"
    raised = [b.like(s, b.like(op, s.x, rounding=maker(s.x).rounding)) for s in sources]
    return b.like(concat, *raised) if concat else raised[0]


@rule("raise-quantize-above-concat", g.Quantize, quantized=True, phase="quantize", after=g.Concat)
def raise_quantize_above_concat(op: Op, b: Rewriter) -> Outcome:
    """quantize(concat(a, ..)) = concat(quantize(a), ..), where some operand was quantised."""
    concat = g.producer(op.x, g.Concat)
    if not concat or op.result.type.is_per_axis:
        return None
    sources = [source for x in concat.inputs if (source := g.producer(x, g.Dequantize))]
    if not sources and not all(map(_is_moved, concat.inputs)):
        return None
    if reason := why_shared(op.x):
        return reason
    is_exact = op.rounding == "even" and op.x.type.dtype == np.float32
    same = [source for source in sources if is_exact and source.x.type.element == op.element]
    added = len(concat.inputs) - len(same) - sum(is_private(s.result) for s in same) - 1
    # A Concat of Rescales alone can be written to ONNX as it came.
    is_free = is_exact and len(sources) == len(concat.inputs)
    # The NPU counts no nodes, and may have no floats.
    is_wanted = b.options.eager or (
        not b.options.for_runtime and all(map(_is_moved, concat.inputs))
    )
    if added > 0 and not (is_free or is_wanted):
        return f"it would take {added} more nodes"
    return b.like(concat, *[b.like(op, x) for x in concat.inputs], element=op.element)


def _is_moved(x: Value) -> bool:
    """Whether a float tensor only rearranges or picks from constants and dequantised values."""
    op = g.producer(x, Op)
    while op and op.inputs and (op.is_view or isinstance(op, g.Resize | g.MaxPool | g.Gather)):
        op = g.producer(op.x, Op)
    return isinstance(op, g.Dequantize | g.Constant)
