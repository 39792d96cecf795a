"""The steps of TFLite's recurrent layers. A state is `[batch, size]`, and is its stored numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import require
from ....dialects.graph import Builder, Value
from ..node import ACTIVATIONS, Node
from ..values import as_element
from .hybrid import hybrid_matmul, is_hybrid, narrow_weights

Step = Callable[[Builder, Value, Sequence[Value]], Sequence[Value]]
"""From the input's share of the gates and the state, to the next state. Its first is the output."""


def activate(n: Node, b: Builder, x: Value) -> Value:
    code = n.option("FusedActivationFunction")
    if code in ACTIVATIONS:
        return b(g.Clamp, x, min=ACTIVATIONS[code][0], max=ACTIVATIONS[code][1])
    require(code in (0, 4), "its activation must be NONE, TANH or a RELU")
    return b(g.Tanh, x) if code else x


def columns(n: Node, positions: Sequence[int]) -> Value:
    """Matrices of weights, transposed and side by side. Each column keeps its scale."""
    records = list(map(n.tensor, positions))
    forms = {(record.dtype, record.shape, record.is_int4) for record in records}
    require(len(forms) == 1 and len(records[0].shape) == 2, "its weights must be matrices alike")
    if records[0].dtype.kind == "f":
        parts = [g.transpose(n.b, n.input(position), (1, 0)) for position in positions]
        return n.b(g.Concat, *parts, axis=1) if len(parts) > 1 else parts[0]
    is_plain = records[0].dtype.itemsize == 1 and all(len(r.scales) == 1 for r in records)
    require(is_plain, "takes float weights, or int8 ones with one scale")
    scales = np.repeat([record.scales[0] for record in records], records[0].shape[0])
    element = g.Quantized.of(np.int8, np.maximum(scales, np.finfo(np.float32).tiny), 0, 1)
    stored = np.concatenate(list(map(n.constant, positions))).view(np.int8)
    return n.values.constant(records[0], stored.T, element)


def linear(n: Node, b: Builder, x: Value, w: Value) -> Value:
    return hybrid_matmul(n, b, x, w) if is_hybrid(x, w) else b(g.MatMul, x, w)


def real(n: Node, position: int) -> Value:
    """Weights that TFLite turns into floats before it uses them."""
    if not (x := n.input(position)).type.is_encoded:
        return x
    require(not x.type.is_per_axis, "takes weights with one scale")
    stored, (scale,) = narrow_weights(n.b, x, 0)
    return n.b(g.Dequantize, as_element(n.b, stored, g.Quantized.of(np.int8, scale, 0)))


def clipped(b: Builder, x: Value, bound: float) -> Value:
    return b(g.Clamp, x, min=-bound, max=bound) if bound > 0 else x
