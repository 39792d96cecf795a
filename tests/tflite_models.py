"""Builds small TFLite models, and runs them on LiteRT's reference kernels."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)


class Model:
    """A model whose activations have one type, and seeded scales, zero points and weights."""

    def __init__(self, dtype="int8", seed=0):
        self.dtype, self.rng = np.dtype(dtype), np.random.default_rng(seed)
        self.is_float = self.dtype.kind == "f"
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def __getitem__(self, index):
        return self.graph.tensors[index]

    def grid(self, scale=0.04):
        """A scale near this one, and a zero point. Every third scale is a power of two."""
        scale *= self.rng.uniform(0.5, 2)
        scale = 2 ** round(np.log2(scale)) if self.rng.integers(3) == 0 else scale
        return scale, self.lowest + self.rng.choice([0, 128, *self.rng.integers(60, 200, 2)])

    @property
    def lowest(self):
        return -128 if self.dtype == np.int8 else 0

    def grid_of(self, index):
        quantization = self[index].quantization
        return quantization and (quantization.scale, quantization.zeroPoint)

    def tensor(self, shape=(), grid=None, *, dtype=None, data=None, axis=0):
        tensor = schema.TensorT()
        dtype = np.dtype(dtype or self.dtype)
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = getattr(schema.TensorType, dtype.name.upper())
        if dtype.kind != "f" and (grid or dtype.itemsize == 1):
            scales, zeros = np.broadcast_arrays(*map(np.atleast_1d, grid or self.grid()))
            tensor.quantization = quantization = schema.QuantizationParametersT()
            quantization.scale, quantization.zeroPoint = scales.tolist(), zeros.tolist()
            quantization.quantizedDimension = axis
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(np.asarray(data, dtype).tobytes(), np.uint8)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *shape, **keywords):
        self.graph.inputs.append(self.tensor(shape, **keywords))
        return self.graph.inputs[-1]

    def integers(self, values):
        return self.tensor(np.shape(values), dtype="int32", data=values)

    def constant(self, *shape, **keywords):
        return self.tensor(shape, data=random(self.rng, shape, self.dtype), **keywords)

    def parameters(self, x, shape, axis, per_channel=True):
        """Weights with output channels along `axis`, and their bias."""
        channels = shape[axis]
        if self.is_float:
            return self.constant(*shape), self.constant(channels)
        is_int8 = self.dtype == np.int8
        scales = [self.grid(0.002)[0] for _ in range(channels if is_int8 and per_channel else 1)]
        data = random(self.rng, shape, self.dtype).clip(-127, None)
        w = self.tensor(shape, (scales, 0 if is_int8 else 121), data=data, axis=axis)
        units = np.multiply(scales, self.grid_of(x)[0][0])
        bias = self.rng.integers(-5000, 5000, channels)
        return w, self.tensor([channels], (units, 0), dtype="int32", data=bias)

    def op(self, kind, inputs, table=None, *, grid=None, dtype=None, **options):
        """Add an operator, whose result becomes the model's output."""
        code, op = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        op.opcodeIndex, op.inputs = len(self.model.operatorCodes), list(inputs)
        op.outputs = self.graph.outputs = [self.tensor((), grid, dtype=dtype)]
        if table:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            op.builtinOptions = getattr(schema, f"{table}OptionsT")(**options)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(op)
        return op.outputs[0]

    def move(self, kind, inputs, table=None, **options):
        """Add an operator that keeps its first input's scale and zero point."""
        return self.op(kind, inputs, table, grid=self.grid_of(inputs[0]), **options)

    def conv(self, x, shape, *, stride=(1, 1), padding=SAME, activation=NONE, bias=True, **more):
        """A convolution; a depthwise one if `depthMultiplier` is given."""
        is_depthwise = "depthMultiplier" in more
        w, b = self.parameters(x, shape, 3 * is_depthwise, more.pop("per_channel", True))
        return self.op(
            "DEPTHWISE_CONV_2D" if is_depthwise else "CONV_2D",
            [x, w, b][: 2 + bias],
            "DepthwiseConv2D" if is_depthwise else "Conv2D",
            strideH=stride[0],
            strideW=stride[1],
            padding=padding,
            fusedActivationFunction=activation,
            **more,
        )

    def to_bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder):
        path = folder / "model.tflite"
        path.write_bytes(self.to_bytes())
        return path

    def reference(self, shapes=None):
        """Seeded inputs, and LiteRT's outputs for them, both by name."""
        runner = Interpreter(
            model_content=self.to_bytes(), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        )
        for info in runner.get_input_details():
            runner.resize_tensor_input(
                info["index"], (shapes or {}).get(info["name"], info["shape"])
            )
        runner.allocate_tensors()
        inputs = {}
        for info in runner.get_input_details():
            inputs[info["name"]] = random(self.rng, info["shape"], np.dtype(info["dtype"]))
            runner.set_tensor(info["index"], inputs[info["name"]])
        runner.invoke()
        outputs = runner.get_output_details()
        return inputs, {info["name"]: runner.get_tensor(info["index"]) for info in outputs}


def random(rng, shape, dtype):
    if dtype.kind == "f":
        return (rng.integers(-400, 400, shape) / 64).astype(dtype)  # so that some are ties
    return rng.integers(0, 256, shape).astype(dtype)


def assert_same(found, wanted):
    assert list(found) == list(wanted)
    for name, array in wanted.items():
        if array.dtype.kind == "f":
            margin = 1e-5 * np.abs(array).max(initial=0)
            np.testing.assert_allclose(found[name], array, rtol=0, atol=margin, strict=True)
        else:
            np.testing.assert_array_equal(found[name], array, strict=True)
