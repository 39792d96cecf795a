"""Seeded random ONNX models, rich in patterns that the rules match or only just miss.

`random_case(seed)` gives a model with inputs and ONNX Runtime's results for them. The patterns
are in random_graphs_patterns.py and random_graphs_idioms.py.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np
import onnx
import onnxruntime
import random_graphs_idioms  # noqa: F401  (it enters its patterns)
from onnx import helper, numpy_helper
from random_graphs_patterns import DYNAMIC, PATTERNS, Rejected

LARGEST = 6000
REFUSALS = (
    onnx.defs.SchemaError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    KeyError,
)


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return int(np.prod(self.shape))

    def type(self, shape):
        return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(self.dtype), shape)


class Graph:
    """Collects nodes. `g.Add(x, 1.0)` adds one, and raises `Rejected` if ONNX refuses it."""

    def __init__(self, rng, opset, special):
        self.rng, self.opset, self.special = rng, opset, special
        self.nodes, self.inputs, self.constants = [], [], {}
        self.floats = []
        self.names = (f"v{number}" for number in count())

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def input(self, shape):
        self.inputs.append(Value(next(self.names), tuple(shape), np.dtype(np.float32)))
        self.floats.append(self.inputs[-1])
        return self.inputs[-1]

    def constant(self, array):
        if isinstance(array, float):
            array = np.float32(array)
        array = np.array(array, np.int64) if isinstance(array, list) else np.asarray(array)
        value = Value(next(self.names), array.shape, array.dtype)
        self.constants[value.name] = numpy_helper.from_array(array, value.name)
        return value

    def weights(self, *shape, spread=0.5):
        return self.constant(self.rng.normal(0, spread, shape).astype(np.float32))

    def positive(self, *shape):
        return self.constant(self.rng.uniform(0.5, 2, shape).astype(np.float32))

    def __getattr__(self, kind):
        return lambda *operands, **attributes: self.node(kind, *operands, **attributes)

    def node(self, kind, *operands, results=1, shape=None, **attributes):
        """`shape` is the result's, for a node whose operands' values decide it."""
        values = [x if isinstance(x, Value) else self.constant(x) for x in operands]
        names = [next(self.names) for _ in range(results)]
        try:
            schema = onnx.defs.get_schema(kind, self.opset)
            # What is an input in later opsets is an attribute in earlier ones.
            for key in [key for key in attributes if key not in schema.attributes]:
                values.append(self.constant(attributes.pop(key)))
            node = helper.make_node(kind, [x.name for x in values], names, names[0], **attributes)
            types = {x.name: x.type(x.shape) for x in values}
            known = {x.name: self.constants[x.name] for x in values if x.name in self.constants}
            imports = [helper.make_opsetid("", self.opset)]
            found = onnx.shape_inference.infer_node_outputs(
                schema, node, types, known, opset_imports=imports
            )
            made = [_value(name, found[name].tensor_type, shape) for name in names]
        except REFUSALS as error:
            raise Rejected from error
        self.nodes.append(node)
        self.floats += [value for value in made if value.dtype == np.float32]
        return made[0] if results == 1 else made

    def grow(self, patterns):
        """Apply one pattern, mostly to the latest value, and leave no trace if it is refused."""
        x = self.floats[-1] if self.chance(0.75) else self.pick(*self.floats)
        lengths = [(items, len(items)) for items in (self.nodes, self.inputs, self.floats)]
        try:
            return self.pick(*patterns)(self, x)
        except Rejected:
            for items, length in lengths:
                del items[length:]
            return None

    def model(self, outputs, dynamic):
        def declared(x):
            return [("n" if dynamic and size == DYNAMIC else size) for size in x.shape]

        used = {name for node in self.nodes for name in node.input}
        graph = helper.make_graph(
            self.nodes,
            "random",
            [helper.make_value_info(x.name, x.type(declared(x))) for x in self.inputs],
            [helper.make_value_info(y.name, y.type([None] * y.rank)) for y in outputs],
            [tensor for name, tensor in self.constants.items() if name in used],
        )
        imports = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    def sample(self, dynamic_size):
        inputs = {}
        for x in self.inputs:
            shape = [dynamic_size if size == DYNAMIC else size for size in x.shape]
            data = inputs[x.name] = self.rng.normal(size=shape).astype(np.float32)
            if self.special and self.chance(0.7):
                data.flat[self.rng.integers(data.size)] = self.pick(np.nan, np.inf, -np.inf)
        return inputs


def _value(name, tensor_type, shape):
    if not shape and not tensor_type.HasField("shape"):
        raise Rejected
    shape = shape or tuple(dim.dim_value for dim in tensor_type.shape.dim)
    if not 0 < np.prod(shape) <= LARGEST or len(shape) > 6:
        raise Rejected
    return Value(name, shape, helper.tensor_dtype_to_np_dtype(tensor_type.elem_type))


def run_in_onnxruntime(model, inputs):
    """The results by name, with ONNX Runtime's own rewrites off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


@dataclass(frozen=True)
class Case:
    model: onnx.ModelProto
    samples: list
    """Inputs and the results for them; for a dynamic model perhaps at a second size too."""

    @property
    def shapes(self):
        """The input shapes of the first sample."""
        return {name: array.shape for name, array in self.samples[0][0].items()}


def random_case(seed, steps=8):
    """A model of up to `steps` patterns. In one of five, the inputs hold NaN and infinity."""
    rng = np.random.default_rng(seed)
    while True:
        g = Graph(
            rng, int(rng.choice([7, 9, 11, 13, 14, 17, 18, 20, 23])), special=rng.random() < 0.2
        )
        patterns = [pattern for pattern in PATTERNS if pattern.takes_nan or not g.special]
        # A few kinds of pattern in each model meet each other far more often than all would.
        patterns = [g.pick(*patterns) for _ in range(g.between(2, 8))]
        shape = [g.pick(1, 2, 3, 4, 4, 6, 8) for _ in range(g.pick(2, 3, 3, 4, 4, 4))]
        shape[0] = g.pick(1, 2, DYNAMIC, DYNAMIC)
        g.input(shape)
        ends = [g.grow(patterns) for _ in range(g.between(2, steps))]
        read = {name for node in g.nodes for name in node.input}
        outputs = [y for y in ends if y and y.name not in read]
        outputs += [y for y in g.floats if y.name in read and g.chance(0.04)]
        if outputs and (case := _checked(g, list(dict.fromkeys(outputs)))):
            return case


def _checked(g, outputs):
    """ONNX Runtime refuses a few models, and more at a size that their constants do not fit."""
    dynamic = g.chance(0.7)
    model, samples = g.model(outputs, dynamic), []
    for size in (DYNAMIC, g.pick(1, 2, 5))[: 1 + dynamic]:
        inputs = g.sample(size)
        try:
            samples.append((inputs, run_in_onnxruntime(model, inputs)))
        except Exception:  # its errors share no base class
            break
    return Case(model, samples) if samples else None


def assert_close(found, wanted):
    """Equal up to rounding. Reordered sums may turn an infinity into NaN, but not into a number."""
    assert list(found) == list(wanted)
    for name, want in wanted.items():
        got = np.asarray(found[name])
        assert (got.dtype, got.shape) == (want.dtype, want.shape), name
        if want.dtype.kind != "f":
            np.testing.assert_array_equal(got, want, name)
            continue
        got, want = (np.where(np.isfinite(array), array, np.nan) for array in (got, want))
        scale = max(float(np.fmax.reduce(np.abs(want), None, initial=0)), 1)
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-3 * scale, err_msg=name)
