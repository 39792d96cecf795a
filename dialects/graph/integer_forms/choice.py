"""Chooses the form in which an op computes on integers."""

from __future__ import annotations

from collections.abc import Callable

from ..builder import Builder
from ..convolution import Convolution
from ..elementwise import Abs, Add, Clamp, LeakyRelu, Max, Min, Mul, PRelu, Sub, Where
from ..matmul import Gemm, MatMul
from ..movement import Concat
from ..norms import NORMS, LogSoftmax, Softmax
from ..op import Op
from ..pooling import AveragePool, MaxPool
from ..quantization import Rescale
from ..reductions import ReduceMax, ReduceMean, ReduceMin, ReduceSum
from ..resize import Resize
from ..types import Value
from .arithmetic import average_pool_form, mean_form, multiply_form, prelu_form, sum_form
from .bilinear import bilinear_form
from .grids import is_byte_grid, is_short_grid
from .norms import norm_form
from .precise import precise_resize, precise_softmax
from .products import product_form
from .shorts import unary_form
from .softmax import log_softmax_form, softmax_form
from .tables import CURVES, choice_form, table_form

_ARITHMETIC: dict[type[Op], Callable[..., Value | None]] = {
    Add: sum_form,
    Sub: sum_form,
    Mul: multiply_form,
    PRelu: prelu_form,
    AveragePool: average_pool_form,
    ReduceMean: mean_form,
    Resize: bilinear_form,
    Softmax: softmax_form,
    ReduceSum: mean_form,
}
_ON_SHORTS = _ARITHMETIC | dict.fromkeys((Abs, Clamp, LeakyRelu, Rescale, *CURVES), unary_form)
"""Forms with TFLite's rounding, for ops of which an operand or the result has 16 bits."""
_ON_BYTES = _ARITHMETIC | {
    LogSoftmax: log_softmax_form,
    **dict.fromkeys((Max, Min, Concat, MaxPool, ReduceMax, ReduceMin), choice_form),
}
"""Forms for ops whose operands and result each have 8 bits and one scale."""
_PRECISE: dict[type[Op], Callable[..., Value | None]] = {
    Softmax: precise_softmax,
    Resize: precise_resize,
}
"""Those that ONNX's rounding takes in place of TFLite's coarser ones."""


def computed(op: Op, b: Builder, *inputs: Value) -> Value | None:
    """Build `op` with no floats between its ends, if it has such a form."""
    if isinstance(op, Convolution | MatMul | Gemm):
        return product_form(op, b, *inputs)
    if isinstance(op, NORMS):
        return norm_form(op, b, *inputs)
    types = [value.type for value in (*op.inputs, op.result)]
    if isinstance(op, Where) and all(map(is_byte_grid, types[1:])):
        return choice_form(op, b, *inputs)
    form = None
    if all(map(is_byte_grid, types)):
        form = _PRECISE.get(type(op)) if op.rounding == "even" else None
        form = form or _ON_BYTES.get(type(op))
        if form is None and op.is_elementwise and len(inputs) == 1:
            form = table_form
    elif op.rounding != "even" and all(is_byte_grid(t) or is_short_grid(t) for t in types):
        form = _ON_SHORTS.get(type(op))
    return form(op, b, *inputs) if form else None
