"""Scaled dot-product attention."""

from __future__ import annotations

from ..fields import attribute, real, require
from .builder import Builder
from .elementwise import Add, Mul
from .matmul import MatMul
from .movement import Transpose
from .norms import Softmax
from .op import Op
from .types import Tensor, Value, tensor


class Attention(Op):
    """`softmax(scale * q @ k.T + mask) @ v` on `[batch, heads, sequence, features]`."""

    name = "graph.attention"
    arity = (3, 4)
    engine = "mac"
    scale = attribute(real)

    def infer(self, q: Tensor, k: Tensor, v: Tensor, *mask: Tensor) -> Tensor:
        require(q.rank == k.rank == v.rank == 4, "takes operands of rank 4")
        return tensor(self.common_element(q, k, v, *mask), (*q.dims[:3], v.dims[3]))

    def decompose(
        self, b: Builder, q: Value, k: Value, v: Value, mask: Value | None = None
    ) -> Value:
        scores = b(Mul, b(MatMul, q, b(Transpose, k, perm=(0, 1, 3, 2))), self.scale)
        scores = scores if mask is None else b(Add, scores, mask)
        return b(MatMul, b(Softmax, scores, axis=3), v)
