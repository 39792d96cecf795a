"""Matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from xdsl.irdl import traits_def

from ..fields import Invalid, attribute, flag, real, require
from ..symbolic import Dims
from .access import Access, Window, broadcasting
from .accumulate import Contraction, accumulator, product_element
from .builder import Builder
from .elementwise import Add, Cast, Mul
from .movement import Transpose
from .op import Op
from .tape import AT_ONCE, Tape
from .traits import RunsOn
from .types import Array, Tensor, Value, broadcast_dims, may_equal, tensor


class MatMul(Contraction):
    """NumPy's matrix product: batch axes broadcast, and either operand may be a vector."""

    name = "graph.matmul"
    arity = 2

    def infer(self, a: Tensor, b: Tensor) -> Tensor:
        require(a.rank and b.rank, "does not take scalars")
        if not may_equal(a.dims[-1], b.dims[-min(b.rank, 2)]):
            raise Invalid(f"cannot multiply {list(a.dims)} by {list(b.dims)}")
        columns = b.dims[-1:] if b.rank > 1 else ()
        shape = (*broadcast_dims(a.dims[:-2], b.dims[:-2]), *a.dims[-2:-1], *columns)
        return tensor(self.result_element(a, b), shape)

    def decompose(self, b: Builder, x: Value, w: Value) -> Value | None:
        return self.widened(b, x, w)

    def reduction(self) -> Dims:
        return self.x.type.dims[-1:]

    def reads(self) -> Sequence[Access]:
        a, b = (value.type for value in self.inputs)
        rank = self.result.type.rank
        batch = self.result.type.dims[: rank - (a.rank > 1) - (b.rank > 1)]
        rows = (Window(len(batch)),) * (a.rank > 1)
        columns = (Window(rank - 1),) * (b.rank > 1)
        return [
            (*broadcasting(a.dims[:-2], batch), *rows, Window(rank)),
            (*broadcasting(b.dims[:-2], batch), Window(rank), *columns),
        ]

    def evaluate(self, a: Array, b: Array, *, tape: Tape = AT_ONCE) -> Array:
        array = self.arithmetic
        a, b = array.centred(a, array.x_zero, tape), array.centred(b, array.w_zero, tape)
        if b.ndim > 2:
            y = array.multiply(np.atleast_2d(a), b, tape)
            return y if a.ndim > 1 else y[..., 0, :]
        rows = tape.reshaped(a, math.prod(a.shape[:-1]), a.shape[-1])  # one BLAS call for all
        y = array.multiply(rows, b if b.ndim > 1 else b[:, None], tape)
        return y.reshape(a.shape[:-1] + b.shape[1:])


class Gemm(Op):
    """`alpha * a @ b + beta * c` on matrices, each perhaps transposed. `c` broadcasts."""

    name = "graph.gemm"
    arity = (2, 3)
    traits = traits_def(RunsOn("mac"))
    alpha = attribute(real, default=1.0)
    beta = attribute(real, default=1.0)
    trans_a = attribute(flag, default=False)
    trans_b = attribute(flag, default=False)

    def infer(self, a: Tensor, b: Tensor, *c: Tensor) -> Tensor:
        require(a.rank == b.rank == 2, "takes matrices")
        rows, inner = a.dims[::-1] if self.trans_a else a.dims
        other, columns = b.dims[::-1] if self.trans_b else b.dims
        require(may_equal(inner, other), f"cannot multiply {[rows, inner]} by {[other, columns]}")
        joint = broadcast_dims((rows, columns), *(bias.dims for bias in c))
        fits = len(joint) == 2 and all(map(may_equal, joint, (rows, columns)))
        require(fits, "the bias must broadcast to the product")
        are_whole = self.alpha % 1 == self.beta % 1 == 0
        require(a.is_float or a.is_encoded or are_whole, "scales integers only by whole numbers")
        return tensor(product_element(self, a, b, *c), (rows, columns))

    def decompose(self, b: Builder, x: Value, w: Value, c: Value | None = None) -> Value:
        narrow, wide = x.type.dtype, accumulator(x.type.dtype)
        x = b(Transpose, x, perm=(1, 0)) if self.trans_a else x
        w = b(Transpose, w, perm=(1, 0)) if self.trans_b else w
        y = b(MatMul, x, w, element=wide)
        y = y if self.alpha == 1 else b(Mul, y, self.alpha)
        if c is not None and self.beta != 0:
            c = c if narrow == wide else b(Cast, c, element=wide)
            y = b(Add, y, c if self.beta == 1 else b(Mul, c, self.beta))
        return y if narrow == wide else b(Cast, y, element=narrow)
