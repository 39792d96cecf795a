"""An elementwise op: the Snake activation of neural vocoders."""

import numpy as np
from npuc.extend import Array, Elementwise, Tensor, attribute, real, require


class Snake(Elementwise):
    """`x + sin(alpha * x) ** 2 / alpha`."""

    name = "example.snake"
    onnx = "com.example::Snake"
    alpha = attribute(real, default=1.0)

    def infer(self, x: Tensor) -> Tensor:
        require(self.alpha != 0, "alpha must not be zero")
        return super().infer(x)

    def evaluate(self, x: Array) -> Array:
        return x + np.sin(self.alpha * x) ** 2 / self.alpha
