"""Small ONNX models from text, and their round trip through npuc against ONNX Runtime."""

import zlib

import npuc
import numpy as np
import onnx
import onnxruntime
from npuc.dialects import graph as g
from npuc.dialects.module import entry
from onnx import helper, numpy_helper, parser


def build(text, opset=17, domain=None, **arrays):
    """Parse `(inputs) => (outputs) { nodes }`. Each keyword becomes an initialiser."""
    imports = f'"": {opset}' + (f', "{domain}": 1' if domain else "")
    version = helper.find_min_ir_version_for([helper.make_opsetid("", max(opset, 15))])
    model = parser.parse_model(f"<ir_version: {version}, opset_import: [{imports}]> g {text}")
    for name, value in arrays.items():
        array = np.asarray(value)
        is_python_float = array.dtype == np.float64 and not hasattr(value, "dtype")
        array = array.astype(np.float32) if is_python_float else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def feeds(model, **sizes):
    """Seeded inputs, with these sizes for the named dimensions."""
    arrays = {}
    for info in model.graph.input:
        known = info.type.tensor_type
        shape = [sizes[d.dim_param] if d.dim_param else d.dim_value for d in known.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(known.elem_type)
        rng = np.random.default_rng(zlib.crc32(info.name.encode()))
        data = rng.normal(size=shape) if dtype.kind == "f" else rng.integers(2, size=shape)
        arrays[info.name] = np.asarray(data).astype(dtype)
    return arrays


def oracle(model):
    """ONNX Runtime with its own rewrites off, as a function of the inputs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options)
    return lambda inputs: session.run(None, inputs)


def assert_close(found, expected):
    found = list(found.values()) if isinstance(found, dict) else found
    for a, b in zip(found, expected, strict=True):
        tolerance = 1e-2 if b.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, strict=True)


def load(model, folder, **options):
    onnx.save(model, folder / "in.onnx")
    return npuc.load(folder / "in.onnx", **options)


def save(module, folder, opset=None):
    """Export, and give the model once ONNX's checker has passed it."""
    npuc.save(module, folder / "out.onnx", opset)
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    return onnx.load(folder / "out.onnx")


def round_trip(model, folder, *sizes, opset=None, optimize=True):
    """Check both the evaluator and the export at each of the sizes, and give the export."""
    module = load(model, folder)
    result = save(npuc.optimize(module) if optimize else module, folder, opset)
    before, after = oracle(model), oracle(result)
    for bound in sizes or [{}]:
        inputs = feeds(model, **bound)
        assert_close(after(inputs), before(inputs))
        assert_close(npuc.evaluate(module, inputs), before(inputs))
    return result


def kinds(model):
    return [node.op_type for node in model.graph.node]


def opaque_kinds(module):
    return [op.kind for op in entry(module).walk() if isinstance(op, g.Opaque)]
