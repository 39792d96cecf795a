"""Ops that move between floats, quantised types and the integers that store them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.irdl import traits_def

from ..fields import require
from .elementwise import Elementwise
from .traits import Renames
from .types import Element, Quantized, Tensor, tensor


class Conversion(Elementwise):
    """An op whose types say all that it does."""

    sets_element = True

    def permuted(self, perm: Sequence[int]) -> dict[str, object]:
        quantization = self.result.type.quantization
        if quantization is None or quantization.axis is None:
            return {}
        return {"element": Quantized(quantization._replace(axis=perm[quantization.axis]))}

    def quantized_result(self, x: Tensor) -> Tensor:
        require(isinstance(self.element, Quantized), "needs a quantised result type")
        return tensor(self.element, x.dims)


class Quantize(Conversion):
    """`round(x / scale) + zero_point`, saturated. TFLite's roundings take ties away from zero."""

    name = "graph.quantize"

    def infer(self, x: Tensor) -> Tensor:
        require(x.is_float, "takes floats")
        return self.quantized_result(x)


class Dequantize(Conversion):
    """`(x - zero_point) * scale`, computed in float32."""

    name = "graph.dequantize"

    def infer(self, x: Tensor) -> Tensor:
        require(x.quantization, "takes a quantised type")
        element: Element = np.dtype(np.float32) if self.element is None else self.element
        result = tensor(element, x.dims)
        require(result.is_float, "gives floats")
        return result


class Rescale(Conversion):
    """The same real values on another grid: a Dequantize to float32, then a Quantize."""

    name = "graph.rescale"

    def infer(self, x: Tensor) -> Tensor:
        require(x.quantization, "takes a quantised type")
        return self.quantized_result(x)


class Reinterpret(Conversion):
    """The same stored integers, with other quantisation parameters or with none."""

    name = "graph.reinterpret"
    traits = traits_def(Renames())

    def infer(self, x: Tensor) -> Tensor:
        result = tensor(x.dtype if self.element is None else self.element, x.dims)
        require(x.quantization or result.quantization, "needs a quantised operand or result")
        require(x.dtype == result.dtype, "cannot change the storage from {}", x.dtype)
        return result

    def work(self) -> int:
        return 0
