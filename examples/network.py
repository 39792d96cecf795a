"""Writes a small image classifier with seeded weights: `python network.py network.onnx`.

It is left as an exporter would leave it, with every normalisation and activation a node of its own.
"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Network:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def node(self, kind: str, name: str, *inputs: str, **attributes: object) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [name], name, None, None, **attributes))  # pyright: ignore[reportArgumentType]
        return name

    def weight(self, name: str, shape: list[int], mean: float, deviation: float) -> str:
        data = self.random.normal(mean, deviation, shape).astype(np.float32)
        self.weights.append(numpy_helper.from_array(data, name))
        return name

    def conv(
        self, name: str, x: str, channels: tuple[int, int], size: int, stride: int, groups: int = 1
    ) -> str:
        """A convolution and its batch normalisation."""
        inputs, outputs = channels[0] // groups, channels[1]
        spread = (2 / (inputs * size * size)) ** 0.5
        filters = self.weight(f"{name}.weight", [outputs, inputs, size, size], 0, spread)
        window = {"strides": [stride] * 2, "pads": [size // 2] * 4, "group": groups}
        x = self.node("Conv", name, x, filters, **window)
        statistics = {"scale": 1, "bias": 0, "mean": 0, "variance": 1}
        vectors = [self.weight(f"{name}.{k}", [outputs], v, 0.1) for k, v in statistics.items()]
        return self.node("BatchNormalization", f"{name}.norm", x, *vectors)

    def relu(self, x: str) -> str:
        return self.node("Relu", f"{x}.relu", x)

    def bottleneck(self, name: str, x: str, inputs: int, outputs: int, stride: int) -> str:
        wide = 4 * inputs
        y = self.relu(self.conv(f"{name}.expand", x, (inputs, wide), 1, 1))
        y = self.relu(self.conv(f"{name}.depthwise", y, (wide, wide), 3, stride, wide))
        y = self.conv(f"{name}.project", y, (wide, outputs), 1, 1)
        return self.node("Add", f"{name}.sum", x, y) if (inputs, stride) == (outputs, 1) else y


def build() -> onnx.ModelProto:
    net = Network()
    x = net.relu(net.conv("stem", "image", (3, 16), 3, 2))
    for index, block in enumerate([(16, 16, 1), (16, 32, 2), (32, 32, 1), (32, 64, 2)], 1):
        x = net.bottleneck(f"block{index}", x, *block)
    x = net.node("Flatten", "flatten", net.node("GlobalAveragePool", "pool", x))
    x = net.node("MatMul", "classifier", x, net.weight("classifier.weight", [64, 10], 0, 0.05))
    x = net.node("Add", "logits", x, net.weight("classifier.bias", [10], 0, 0.1))
    net.node("Softmax", "scores", x)
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 128, 128])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, 10])
    graph = helper.make_graph(net.nodes, "network", [image], [scores], net.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


if __name__ == "__main__":
    onnx.save(build(), sys.argv[1] if len(sys.argv) > 1 else "network.onnx")
