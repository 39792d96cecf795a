"""Floats that stand between two integer layers of a TFLite model, as tables."""

from __future__ import annotations

import numpy as np

from ...dialects import graph as g
from ...dialects.graph import Array, Op, Value
from ...dialects.graph.builder import Decomposer
from ...dialects.graph.integer_forms.grids import Grid, is_byte_grid, lookup, quantize
from ..matching import FEW
from ..rule import Outcome, Rewriter, rule


def _function(b: Rewriter, result: Value) -> tuple[Value, list[Op]] | str | None:
    """The one tensor of bytes that a result follows from, and the ops between, operands first."""
    sources, ops, waiting = set[Value](), list[Op](), [result]
    while waiting:
        if (op := g.producer(x := waiting.pop(), Op)) is None or len(ops) > FEW:
            return None
        if isinstance(op, g.Dequantize) and is_byte_grid(op.x.type):
            sources.add(op.x)
        elif op.is_elementwise and op.is_pure and not op.is_quantized and op.inputs:
            waiting += [y for y in op.inputs if b.uniform(y) is None]
        else:
            return None
        if x.type.dims != result.type.dims:
            return None
        ops.append(op)
    if len(sources) != 1:
        return "it follows from several tensors" if sources else None
    return sources.pop(), ops[::-1]


@rule("tabulate-function", g.Quantize, quantized=True, phase="quantize")
def tabulate_function(op: Op, b: Rewriter) -> Outcome:
    """quantize(f(dequantize(q))) = table[q], for an elementwise f of one tensor of bytes.

    TFLite's converter leaves such floats wherever it has no integer kernel.
    """
    if op.rounding == "even" or op.result.type.is_per_axis or op.x.type.dtype != np.float32:
        return None
    if not isinstance(found := _function(b, op.x), tuple):
        return found
    source, ops = found

    def tabulate(codes: Array) -> Array:
        folder, values = Decomposer(), dict[Value, Value]()
        for step in ops:
            if step.result in values:
                continue
            if isinstance(step, g.Dequantize):
                y = folder.constant(Grid.of(source.type).real(codes), step.result.type.dtype)
            else:
                inputs = [
                    values[x] if x in values else folder.constant(b.uniform(x), x.type.dtype)
                    for x in step.inputs
                ]
                y = folder.like(step, *inputs, element=step.element)
            values[step.result] = y
        return np.asarray(g.array_of(quantize(folder, values[op.x], op.result.type, op.rounding)))

    stored = lookup(b, b(g.Reinterpret, source), tabulate, op.result.type.dtype)
    return b(g.Reinterpret, stored, element=op.element)
