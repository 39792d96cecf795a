"""Composites that normalise: softmax and the norms."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..fields import attribute, flag, integer, real, require
from .activations import EPSILON
from .builder import Builder
from .elementwise import Add, Div, Exp, Log, Mul, Pow, Sqrt, Sub
from .movement import Expand, along, reshape
from .op import Op, check_axis
from .pooling import SumPool
from .reductions import AlongAxis, ReduceMax, ReduceMean, ReduceSum
from .types import Tensor, Value, broadcast_dims, may_equal, product, tensor


class Softmax(AlongAxis):
    """`exp(x)` over its sum along `axis`."""

    name = "graph.softmax"
    widens = True

    def decompose(self, b: Builder, x: Value) -> Value:
        powers = b(Exp, b(Sub, x, b(ReduceMax, x, axes=[self.axis])))
        return b(Div, powers, b(ReduceSum, powers, axes=[self.axis]))


class LogSoftmax(AlongAxis):
    """The logarithm of `graph.softmax`."""

    name = "graph.log_softmax"
    widens = True

    def decompose(self, b: Builder, x: Value) -> Value:
        shifted = b(Sub, x, b(ReduceMax, x, axes=[self.axis]))
        return b(Sub, shifted, b(Log, b(ReduceSum, b(Exp, shifted), axes=[self.axis])))


class FlatSoftmax(Op):
    """A softmax, or its `log`, over `axis` and every axis after it, as ONNX's before opset 13."""

    name = "graph.flat_softmax"
    axis = attribute(integer)
    log = attribute(flag, default=False)

    def infer(self, x: Tensor) -> Tensor:
        check_axis(self.axis, x.rank)
        return tensor(self.common_element(x), x.dims)

    def decompose(self, b: Builder, x: Value) -> Value:
        dims, axis = x.type.dims, self.axis
        rows = reshape(b, x, (*dims[:axis], product(dims[axis:])))
        return reshape(b, b(LogSoftmax if self.log else Softmax, rows, axis=axis), dims)


class LocalResponseNorm(Op):
    """`x / (bias + alpha * s) ** beta`, where `s` is the mean square of `size` nearby channels."""

    name = "graph.lrn"
    onnx = "LRN"
    widens = True
    size = attribute(integer)
    alpha = attribute(real, default=float(np.float32(1e-4)))
    beta = attribute(real, default=0.75)
    bias = attribute(real, default=1.0)

    def infer(self, x: Tensor) -> Tensor:
        require(x.rank > 2 and (x.is_float or x.is_encoded), "takes an image of floats")
        require(self.size > 0, "the size must be positive")
        return tensor(self.common_element(x), x.dims)

    def decompose(self, b: Builder, x: Value) -> Value:
        dims, pads = x.type.dims, ((self.size - 1) // 2, 0, self.size // 2, 0)
        squares = reshape(b, b(Mul, x, x), (dims[0], 1, dims[1], product(dims[2:])))
        sums = reshape(b, b(SumPool, squares, kernel=(self.size, 1), pads=pads), dims)
        return b(Div, x, b(Pow, b(Add, b(Mul, sums, self.alpha / self.size), self.bias), self.beta))


class Norm(Op):
    widens = True
    epsilon = attribute(real, default=EPSILON)

    def same_as(self, x: Tensor, *parameters: Tensor) -> Tensor:
        require(x.is_float or x.is_encoded, "takes floats")
        return tensor(self.common_element(x, *parameters), x.dims)

    def rms(self, b: Builder, x: Value, axes: Sequence[int]) -> Value:
        return b(Sqrt, b(Add, b(ReduceMean, b(Mul, x, x), axes=axes), self.epsilon))

    def over_rms(self, b: Builder, x: Value, axes: Sequence[int]) -> Value:
        return b(Div, x, self.rms(b, x, axes))

    def standardized(self, b: Builder, x: Value, axes: Sequence[int]) -> Value:
        return self.over_rms(b, b(Sub, x, b(ReduceMean, x, axes=axes)), axes)


class TrailingNorm(Norm):
    """A norm over `axis` and every axis after it, whose parameters broadcast to `x`."""

    axis = attribute(integer)

    def infer(self, x: Tensor, *parameters: Tensor) -> Tensor:
        check_axis(self.axis, x.rank)
        joint = broadcast_dims(x.dims, *(parameter.dims for parameter in parameters))
        fits = len(joint) == x.rank and all(map(may_equal, joint, x.dims))
        require(fits, "the scale and bias must broadcast to the input")
        return self.same_as(x, *parameters)


class LayerNorm(TrailingNorm):
    """Zero mean and unit variance over `axis` and those after it. Operands: x, scale, bias."""

    name = "graph.layer_norm"
    arity = (2, 3)

    def decompose(self, b: Builder, x: Value, scale: Value, bias: Value | None = None) -> Value:
        y = b(Mul, self.standardized(b, x, range(self.axis, x.type.rank)), scale)
        return y if bias is None else b(Add, y, bias)


class RmsNorm(TrailingNorm):
    """Unit root mean square over `axis` and those after it. Operands: x, scale."""

    name = "graph.rms_norm"
    arity = 2

    def decompose(self, b: Builder, x: Value, scale: Value) -> Value:
        return b(Mul, self.over_rms(b, x, range(self.axis, x.type.rank)), scale)


class ChannelNorm(Norm):
    """A norm whose parameters are vectors along axis 1."""

    arity = 3

    def infer(self, x: Tensor, *vectors: Tensor) -> Tensor | Sequence[Tensor]:
        require(x.rank >= 2, "needs a channel axis")
        fits = all(v.rank == 1 and may_equal(v.dims[0], x.dims[1]) for v in vectors)
        require(fits, "needs one parameter for each channel")
        return self.same_as(x, *vectors)

    def affine(self, b: Builder, x: Value, scale: Value, bias: Value) -> Value:
        rank = x.type.rank
        return b(Add, b(Mul, x, along(b, scale, 1, rank)), along(b, bias, 1, rank))


class InstanceNorm(ChannelNorm):
    """Zero mean and unit variance over each channel's image. Operands: x, scale, bias."""

    name = "graph.instance_norm"
    onnx = "InstanceNormalization"

    def decompose(self, b: Builder, x: Value, scale: Value, bias: Value) -> Value:
        return self.affine(b, self.standardized(b, x, range(2, x.type.rank)), scale, bias)


class GroupNorm(ChannelNorm):
    """Zero mean and unit variance over each group of channels. Operands: x, scale, bias."""

    name = "graph.group_norm"
    groups = attribute(integer)

    def infer(self, x: Tensor, *vectors: Tensor) -> Tensor | Sequence[Tensor]:
        result = super().infer(x, *vectors)
        divides = self.groups > 0 and may_equal(x.dims[1] % self.groups, 0)
        require(divides, f"{self.groups} groups do not divide the channels")
        return result

    def decompose(self, b: Builder, x: Value, scale: Value, bias: Value) -> Value:
        batch, channels, *image = x.type.dims
        split = (batch, self.groups, channels // self.groups)
        grouped, axes = reshape(b, x, (*split, *image)), range(2, x.type.rank + 1)
        mean = b(ReduceMean, grouped, axes=axes)
        deviation = self.rms(b, b(Sub, grouped, mean), axes)
        # The statistics are spread over the channels, so that the result needs no reshaping.
        ones = [1] * len(image)
        mean, deviation = (
            reshape(b, b(Expand, v, shape=(*split, *ones)), (batch, channels, *ones))
            for v in (mean, deviation)
        )
        return self.affine(b, b(Div, b(Sub, x, mean), deviation), scale, bias)


NORMS = LayerNorm, RmsNorm, InstanceNorm, GroupNorm
"""Those that only normalise, and keep no running statistics."""


class TrainingBatchNorm(ChannelNorm):
    """Batch normalisation by the batch's own statistics. No rule folds or moves it.

    The operands are x, scale, bias and the running mean and variance, which it also returns,
    updated.
    """

    name = "graph.training_batch_norm"
    arity = 5
    momentum = attribute(real, default=0.8999999761581421)

    def infer(self, x: Tensor, *vectors: Tensor) -> Sequence[Tensor]:
        super().infer(x, *vectors)
        return x.with_dims(x.dims), *vectors[2:]

    def decompose(
        self, b: Builder, x: Value, scale: Value, bias: Value, *running: Value
    ) -> Sequence[Value]:
        axes, rank = (0, *range(2, x.type.rank)), x.type.rank
        mean = b(ReduceMean, x, axes=axes, keepdims=False)
        centred = b(Sub, x, along(b, mean, 1, rank))
        variance = b(ReduceMean, b(Mul, centred, centred), axes=axes, keepdims=False)
        deviation = along(b, b(Sqrt, b(Add, variance, self.epsilon)), 1, rank)
        updated = [
            b(Add, b(Mul, old, self.momentum), b(Mul, new, 1 - self.momentum))
            for old, new in zip(running, (mean, variance), strict=True)
        ]
        return self.affine(b, b(Div, centred, deviation), scale, bias), *updated
