"""TFLite files as converters write them, and bad ones."""

import contextlib
import os
import struct
import subprocess
import sys
import tracemalloc

import npuc
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from npuc.dialects import graph as g
from npuc.dialects.module import entry
from npuc.tools.main import npuc as command
from tflite_models import RELU, RELU6, Model, assert_same


def classifier(dtype="int8"):
    """Tensors: 0 input; 1, 2, 3 conv; 4, 5, 6 depthwise conv; 7, 8 mean; 9, 10, 11 logits."""
    m = Model(dtype)
    x = m.conv(m.input(1, 6, 6, 3), (4, 3, 3, 3), activation=RELU)
    x = m.conv(x, (1, 3, 3, 4), depthMultiplier=1)
    x = m.op("MEAN", [x, m.integers([1, 2])], "Reducer")
    m.op("FULLY_CONNECTED", [x, *m.parameters(x, (5, 4), 0)], "FullyConnected")
    return m


def ops_of(model):
    return [type(op) for op in g.body_ops(entry(model).body.block) if op.operands]


def test_bias_may_claim_any_axis_and_scale(tmp_path):
    m = classifier()
    inputs, wanted = m.reference()
    m[5].quantization.quantizedDimension = 3
    m[2].quantization = None
    assert_same(npuc.evaluate(npuc.load(m.save(tmp_path)), inputs), wanted)


def test_backward_slice_with_an_offset_reaches_the_first_element(tmp_path):
    m = Model("float32")
    lists = map(m.integers, ([2], [-3], [-1]))
    m.op("STRIDED_SLICE", [m.input(6), *lists], "StridedSlice", offset=True)
    (y,) = npuc.evaluate(npuc.load(m.save(tmp_path)), {"t0": np.arange(6, dtype="f")}).values()
    assert y.tolist() == [2, 1, 0]


def test_channel_may_have_no_scale(tmp_path):
    m = classifier()
    m[1].quantization.scale[2] = m[2].quantization.scale[2] = 0
    inputs, wanted = m.reference()
    assert_same(npuc.evaluate(npuc.load(m.save(tmp_path)), inputs), wanted)


def test_addend_of_zeros_may_have_no_scale(tmp_path):
    m = Model("int16")
    m.op("SUB", [m.tensor([9], (1e-12, 0), data=np.zeros(9)), m.input(9)], "Sub")
    inputs, wanted = m.reference()
    m[0].quantization.scale = [0]  # as the converter writes it, although LiteRT then aborts
    assert_same(npuc.evaluate(npuc.load(m.save(tmp_path)), inputs), wanted)


@pytest.mark.filterwarnings("error")
def test_extreme_scales_saturate(tmp_path):
    m = Model("int8")
    x = m.input(3, grid=(1e30, 0))
    m.op("MUL", [x, x], grid=(1e-30, 0))
    found = npuc.evaluate(npuc.load(m.save(tmp_path)), {"t0": np.int8([-1, 0, 1])})
    assert found["t1"].tolist() == [127, 0, 127]


def test_data_may_follow_the_flatbuffer(tmp_path):
    m = classifier()
    (inputs, wanted), buffer = m.reference(), m.model.buffers[m[1].buffer]
    data, buffer.data, buffer.offset, buffer.size = buffer.data.tobytes(), None, 8192, 108
    (path := tmp_path / "model.tflite").write_bytes(m.to_bytes().ljust(8192, b"\0") + data)
    assert_same(npuc.evaluate(npuc.load(path), inputs), wanted)


def test_dynamic_batch_is_one_unless_given(tmp_path):
    m = classifier()
    m[0].shapeSignature, m[11].shape = [-1, 6, 6, 3], [1, 5]
    path = m.save(tmp_path)
    for shapes in (None, {"t0": (3, 6, 6, 3)}):
        inputs, wanted = m.reference(shapes)
        assert_same(npuc.compile(npuc.load(path, shapes)).run(inputs), wanted)
    with pytest.raises(npuc.NpucError, match=r"the model takes \[\?, 6, 6, 3\]"):
        npuc.load(path, {"t0": (1, 8, 8, 3)})
    with pytest.raises(npuc.NpucError, match="unknown input 'to'"):
        npuc.load(path, {"to": (1, 6, 6, 3)})


def test_old_file_may_give_1_for_an_unknown_size(tmp_path):
    m = classifier()
    m[3].shape = [1, 1, 1, 4]
    inputs, wanted = m.reference()
    assert_same(npuc.evaluate(npuc.load(m.save(tmp_path)), inputs), wanted)


def test_signature_picks_a_graph_and_names_its_ends(tmp_path, capsys):
    m = classifier()
    inner, number = m.subgraph()
    x, y = inner.input(4), inner.input(4)
    difference = inner.op("SUB", [x, y], "Sub")
    ends = (
        [schema.TensorMapT("b", y), schema.TensorMapT("a", x)],
        [schema.TensorMapT("gap", difference)],
    )
    m.model.signatureDefs = [schema.SignatureDefT(*ends, "decode", number)]
    path, inputs = m.save(tmp_path), {"a": np.int8([1, 50, -3, 9]), "b": np.int8([7, -8, 0, 90])}
    wanted = Interpreter(str(path), experimental_op_resolver_type=m.kernels).get_signature_runner()
    assert_same(npuc.evaluate(npuc.load(path, signature="decode"), inputs), wanted(**inputs))
    assert command(["run", str(path), "--signature", "decode"]) == 0
    assert "sub" in capsys.readouterr().out.split()
    with pytest.raises(npuc.NpucError, match="unknown signature 'decod'; did you mean 'decode'"):
        npuc.load(path, signature="decod")
    npuc.save(npuc.load(path), tmp_path / "model.mlir")
    with pytest.raises(npuc.NpucError, match=r"only a \.tflite file has signatures"):
        npuc.load(tmp_path / "model.mlir", signature="decode")


def test_names_survive_as_text(tmp_path):
    m = classifier()
    m[0].name, m[3].name, m[11].name = "serving_default_größe:0", 'a;b/"c"', ""
    m.graph.outputs = [11, 3, 3]
    npuc.save(npuc.load(m.save(tmp_path)), tmp_path / "model.mlir")
    inputs, wanted = m.reference()
    found = npuc.evaluate(npuc.load(tmp_path / "model.mlir"), inputs)
    assert list(found) == ["_0", 'a;b/"c"', 'a;b/"c"_2']
    np.testing.assert_array_equal(found["_0"], wanted[""])


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_channels_last_costs_nothing(dtype, tmp_path):
    m = Model(dtype)
    x = m.conv(m.input(1, 8, 8, 4), (4, 1, 1, 4))
    y = m.move("PAD", [x, m.integers([[0, 0], [0, 0], [0, 0], [2, 2]])])
    m.conv(m.move("CONCATENATION", [y, x], "Concatenation", axis=3), (4, 1, 1, 12))
    model = npuc.load(m.save(tmp_path))
    assert ops_of(npuc.optimize(model)) == [
        g.Transpose,
        g.Conv,
        g.Pad,
        g.Concat,
        g.Conv,
        g.Transpose,
    ]
    assert npuc.compile(model).stats.dram_activation_bytes == 2 * 256 * m.dtype.itemsize


def test_activation_that_the_type_does_is_no_op(tmp_path):
    m = Model("int8")
    x = m.conv(m.input(1, 4, 4, 2), (2, 1, 1, 2), activation=RELU6, grid=(6 / 255, -128))
    m.conv(x, (2, 1, 1, 2), activation=RELU6, grid=(7 / 255, -128))
    assert ops_of(npuc.load(m.save(tmp_path))) == [
        g.Transpose,
        g.Conv,
        g.Conv,
        g.Clamp,
        g.Transpose,
    ]


def change(path, value):
    """Set `m.PATH`, where a number is an index."""

    def apply(m):
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        for step in steps:
            m = m[step] if isinstance(step, int) else getattr(m, step)
        m.__setitem__(last, value) if isinstance(last, int) else setattr(m, last, value)

    return apply


def with_float_input(m):
    m[0].type = schema.TensorType.FLOAT32


def with_index_past_the_end(m):
    m.move(
        "STRIDED_SLICE", [0, *map(m.integers, ([1], [2], [1]))], "StridedSlice", shrinkAxisMask=1
    )


def with_custom_quantization(m):
    m[1].quantization.detailsType, m[1].quantization.details = 1, schema.CustomQuantizationT()


def with_vast_window(m):
    m.move("MAX_POOL_2D", [0], "Pool2D", strideH=1, strideW=1, filterHeight=1, filterWidth=2**30)


FAULTS = {
    "index 1 is out of range": with_index_past_the_end,
    "its padding is above the limit": with_vast_window,
    "empty axis": lambda m: m.op(
        "ARG_MAX", [m.input(2, 0), m.integers(1)], "ArgMax", dtype="int64", outputType=4
    ),
    "OutputType is INT32": lambda m: m.op(
        "ARG_MAX", [0, m.integers(1)], "ArgMax", dtype="int64", outputType=2
    ),
    "OutType is INT64": lambda m: m.op("SHAPE", [0], "Shape", dtype="int32", outType=4),
    "ValuesCount is not 2": lambda m: m.move("PACK", [0, 0], "Pack", valuesCount=1),
    "with Offset, a slice must lie within": lambda m: m.move(
        "STRIDED_SLICE", [0, *map(m.integers, ([0], [2], [1]))], "StridedSlice", offset=True
    ),
    "window is larger than its input": lambda m: m.move(
        "MAX_POOL_2D", [0], "Pool2D", padding=1, strideH=2, strideW=2, filterHeight=7, filterWidth=1
    ),
    "Padding must be SAME or VALID": change("graph.operators.0.builtinOptions.padding", 2),
    "QuantizedBiasType INT64": change("graph.operators.0.builtinOptions.quantizedBiasType", 4),
    "field 6 of FullyConnectedOptions": change("graph.operators.3.builtinOptions.quantSpec", [1]),
    "unsupported kind of quantisation": with_custom_quantization,
    "unsupported TFLite operators: UNIQUE, WHERE": lambda m: m.op("WHERE", [m.op("UNIQUE", [0])]),
    "builtin op 999": change("model.operatorCodes.0.builtinCode", 999),
    "schema version 2": change("model.version", 2),
    "holds no graph": change("model.subgraphs", []),
    "has no output": change("graph.outputs", []),
    "there is no tensor 99": change("graph.outputs", [99]),
    "there is no operator code 9": change("graph.operators.0.opcodeIndex", 9),
    "listed twice": change("graph.inputs", [0, 0]),
    "layer 't3' .CONV_2D.: 't6' is read before": change("graph.operators.0.inputs.0", 6),
    "its output already has a value": change("graph.operators.1.outputs", [3]),
    "has 2 outputs": change("graph.operators.0.outputs", [3, 6]),
    "input 1 is missing": change("graph.operators.0.inputs", [0]),
    "input 't6' must be a constant": change("graph.operators.2.inputs.1", 6),
    "'t1' has no buffer": change("1.buffer", 99),
    "'t1' has 108 bytes of data, not 1099511627776": change("1.shape", [2**10] * 4),
    "input 't0': .* limit": change("0.shape", [1, 2**20, 2**20, 3]),
    "negative size": change("0.shape", [-1, 6, 6, 3]),
    "rank above 16": change("0.shape", [1] * 17),
    "takes an image of rank 4": change("0.shape", [6, 6, 3]),
    "has 4 input channels, not 3": change("0.shape", [1, 6, 6, 4]),
    r"gives shape \[1, 6, 6, 4\], not \[1, 5, 5, 4\]": change("3.shape", [1, 5, 5, 4]),
    "unsupported type STRING": change("0.type", schema.TensorType.STRING),
    "'t1' has a damaged sparse index": change("1.sparsity", schema.SparsityParametersT()),
    "must have one element type, not f32, i32": with_float_input,
    "'t3': scales must be positive": change("3.quantization.scale", [float("nan")]),
    "'t3': a zero point does not fit": change("3.quantization.zeroPoint", [300]),
    "one zero point for each scale": change("1.quantization.zeroPoint", [0, 0]),
    "strides must be positive": change("graph.operators.0.builtinOptions.strideH", 0),
    "a stride is above the limit": change("graph.operators.0.builtinOptions.strideW", 2**30),
    "can be fused": change("graph.operators.0.builtinOptions.fusedActivationFunction", 4),
    "shuffled weights": change("graph.operators.3.builtinOptions.weightsFormat", 1),
}


@pytest.mark.parametrize("message", FAULTS)
def test_fault_is_named_at_once(message, tmp_path):
    FAULTS[message](m := classifier())
    path = m.save(tmp_path)
    tracemalloc.start()
    try:
        with pytest.raises(npuc.NpucError, match=rf"model\.tflite: .*{message}"):
            npuc.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_other_kind_of_file_is_refused(tmp_path):
    (path := tmp_path / "model.tflite").write_text("<!doctype html><title>Sign in</title>")
    with pytest.raises(npuc.NpucError, match="not a TFLite model"):
        npuc.load(path)


def test_truncated_file_is_refused(tmp_path):
    data, path = classifier().to_bytes(), tmp_path / "model.tflite"
    for size in range(8, len(data) - 8, 37):
        path.write_bytes(data[:size])
        with pytest.raises(npuc.NpucError, match="truncated or damaged"):
            npuc.load(path)


def test_shared_lists_cannot_ask_for_endless_work(tmp_path):
    m = Model("int8")
    m.op("CONCATENATION", [m.input(1)] * 2000, "Concatenation")
    m.graph.operators += [schema.OperatorT() for _ in range(2000)]
    data = bytearray(m.to_bytes())
    table = schema.Model.GetRootAs(data).Subgraphs(0)._tab  # noqa: SLF001  # flatbuffers has no other way in
    start = table.Vector(table.Offset(10))
    first = table.Indirect(start)
    for slot in range(start, start + 4 * 2001, 4):
        struct.pack_into("<I", data, slot, first - slot)
    (path := tmp_path / "model.tflite").write_bytes(data)
    with pytest.raises(npuc.NpucError, match="its lists overlap"):
        npuc.load(path)


def test_damaged_file_is_refused_or_read(tmp_path):
    rng, path, refused = np.random.default_rng(0), tmp_path / "model.tflite", 0
    files = [classifier(dtype).to_bytes() for dtype in ("int8", "uint8", "float32")]
    for attempt in range(int(os.environ.get("NPUC_TEST_SEEDS", "3")) * 100):
        data = np.frombuffer(files[attempt % 3], np.uint8).copy()
        data[rng.integers(0, len(data), 2)] = rng.choice([0, 1, 4, 127, 128, 255], 2)
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        refused += 1
        with contextlib.suppress(npuc.NpucError):
            npuc.optimize(npuc.load(path))
            refused -= 1
    assert 0 < refused < attempt


def test_loading_imports_neither_every_accessor_nor_package_metadata(tmp_path):
    script = "import npuc, sys; npuc.load(sys.argv[1]); print(*sys.modules)"
    run = [sys.executable, "-c", script, classifier().save(tmp_path)]
    loaded = subprocess.check_output(run, cwd=tmp_path, text=True).split()
    assert not {"tflite", "importlib.metadata"}.intersection(loaded)


def test_a_compile_imports_nothing_that_it_does_not_use(tmp_path):
    script = "import sys; from npuc.tools.main import npuc; npuc(sys.argv[1:]); print(*sys.modules)"
    run = [sys.executable, "-c", script, "compile", classifier().save(tmp_path), "-o", "o.mlir"]
    loaded = subprocess.check_output(run, cwd=tmp_path, text=True).split()
    own = """dialects.c dialects.loop.proof dialects.tosa formats.c formats.onnx.protos
        formats.text.parser formats.tflite.converters.recurrent formats.tosa lowering.to_c quantizer
        reports.pages simulator.interpreter simulator.program simulator.timeline stretches"""
    others = """concurrent.futures google.protobuf hashlib importlib.metadata jinja2 logging
        numpy.ma numpy.random onnx rich subprocess tflite xdsl.dialects.arith zipfile"""
    assert "npuc.lowering.allocate" in loaded
    assert not {*(f"npuc.{name}" for name in own.split()), *others.split()}.intersection(loaded)
