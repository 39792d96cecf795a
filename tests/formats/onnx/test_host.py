"""The host honours every attribute of the ops that it runs, and compiling refuses the rest."""

import ml_dtypes
import npuc
import numpy as np
import onnx
import pytest
from host_cases import CASES, SCHEMAS, models
from npuc.dialects import graph as g
from npuc.dialects.module import entry
from npuc.formats.onnx import from_message
from npuc.formats.onnx.host import natively
from npuc.formats.onnx.kernels import VETTED
from npuc.formats.onnx.node import IMPORTERS
from npuc.formats.onnx.vetting import VettedGraph, Vocabulary
from onnx import helper, parser
from onnx_models import assert_close, build, feeds, kinds, noise, oracle, save
from onnxruntime.capi import onnxruntime_pybind11_state as ort

REFUSED = {"DequantizePacked", "ImageDecoder"}
PAST_ONNX_RUNTIME = {"Expm1", "GeGLU", "Log1p", "LogCumSumExp", "SwiGLU"}
"""ONNX's own tests, in `test_backend.py`, are the oracle for these."""
ORT_ERRORS = (
    ort.Fail,
    ort.InvalidArgument,
    ort.InvalidGraph,
    ort.NotImplemented,
    ort.RuntimeException,
)


def on_host(model, inputs):
    """Run every node on the host, even those that the importer would take."""
    with np.errstate(all="ignore"):
        return VettedGraph(model.graph, Vocabulary(model, natively)).run({}, list(inputs.values()))


def assert_same(found, expected):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, dict):
        assert found == expected
    elif expected.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=2e-4, atol=2e-4, strict=True)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("kind", sorted({case[0] for case in CASES} - PAST_ONNX_RUNTIME))
def test_an_op_agrees_with_onnx_runtime_at_each_opset(kind):
    compared = 0
    for case in (case for case in CASES if case[0] == kind):
        for model, inputs in models(*case, tries=6):
            try:
                expected = oracle(model)(inputs)
            except ORT_ERRORS:  # it lacks this version, or the choices do not go together
                continue
            try:
                assert_same(on_host(model, inputs), expected)
            except Exception as error:
                error.add_note(onnx.printer.to_text(model))
                raise
            compared += 1
    assert compared


def test_every_op_of_onnx_is_vetted_with_all_its_attributes():
    for (domain, name), schemas in SCHEMAS.items():
        if domain in ("", "ai.onnx.ml") and name not in REFUSED:
            meaning = VETTED[f"{domain}::{name}".removeprefix("::")]
            assert {key for s in schemas for key in s.attributes} <= meaning.attributes.keys(), name


@pytest.mark.parametrize(
    ("opset", "body", "cause"),
    [
        (20, "y = ImageDecoder(x)", "no implementation of ImageDecoder"),
        (17, "y = Relu<leak=0.5>(x)", "Relu has no attribute 'leak'"),
        (7, "y = Hardmax<axis=0.5>(x)", "'axis' of Hardmax has the wrong type"),
        (11, 'y = ScatterElements<reduction="add">(x, x, x)', "no attribute 'reduction' at this"),
        (11, "y = Celu(x)", "opset 11 has no Celu"),
        (99, "y = Shrink(x)", "knows Shrink only up to opset 29"),
        (20, 'y = GridSample<mode="lanczos">(x, x)', "GridSample with mode = 'lanczos'"),
        (17, 'y = RNN<activations=["Swish"]>(s, s, s)', "activation 'Swish' is not known"),
        (17, 'y = GRU<activations=["Tanh"]>(s, s, s)', "it needs 2 activations"),
        (17, "y = Cast<to=99>(x)", "the type 99 is not known"),
        (17, "y = LpPool(x)", "LpPool lacks 'kernel_shape'"),
        (17, "y = Compress(x)", "Compress lacks its input 'condition'"),
        (9, "y, a, b, d, e = BatchNormalization(x, x, x, x, x)", "statistics without"),
        (20, 'y = RegexFullMatch<pattern="[[:alpha:]]">(x)', "differs from RE2"),
        (
            17,
            "y = If<then_branch = t () => (float[2] p) { p = Neg(x) },"
            " else_branch = e () => (float[2] q) { [odd] q = Relu<leak=0.5>(x) }>(c)",
            "Relu has no attribute 'leak'",
        ),
    ],
)
def test_compiling_refuses_by_name_what_optimising_passes_through(opset, body, cause, tmp_path):
    model = parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}, "acme": 1]>'
        f"g (float[2] x, bool c, float[1, 1, 1] s) => (float[] y) {{ [odd] {body} }}"
    )
    module = from_message(model)
    with pytest.raises(npuc.NpucError, match=f"layer 'odd' .* cannot run on the host: .*{cause}"):
        npuc.compile(module)
    npuc.save(npuc.optimize(module), tmp_path / "out.onnx")
    assert kinds(onnx.load(tmp_path / "out.onnx")) == kinds(model)


def test_a_local_function_is_vetted_with_its_caller():
    text = """(float[2] x) => (float[2] y) { y = ai.onnx.contrib.Outer<how="SIDEWAYS">(x) }
    <domain: "ai.onnx.contrib", opset_import: ["": 17]>
    Outer <how> (p) => (r) { r = BitShift<direction: string = @how>(p, p) }"""
    with pytest.raises(npuc.NpucError, match="BitShift with direction = 'SIDEWAYS'"):
        npuc.compile(from_message(build(text, domain="ai.onnx.contrib")))


@pytest.mark.parametrize(
    "body",
    [
        "s = SplitToSequence(x)  t = SequenceInsert(s, x, three)"
        "  y = ConcatFromSequence<axis=0>(t)",
        "s = SplitToSequence(x)  t = SequenceInsert(s, x, back)  u = SequenceErase(t, back)"
        "  y = ConcatFromSequence<axis=0>(u)",
        "e = SequenceEmpty()  s = SequenceInsert(e, x)  t = SequenceMap<body = b (float[3] p,"
        " float[3] q) => (float[3] r) { r = Mul(p, q) }>(s, x)  y = SequenceAt(t, back)",
        "o = Optional(x)  y = OptionalGetElement(o)",
        "o = Optional<type = float[3]>()  h = OptionalHasElement(o)  y = Cast<to=1>(h)",
        "y = If<then_branch = t () => (float[?] p) { p = Slice(x, low, lower, zero, down) },"
        " else_branch = e () => (float[?] q) { q = Softmax(x) }>(c)",
        "h = Cast<to=16>(x)  t = Concat<axis=0>(h, h)  y = Cast<to=1>(t)",
    ],
)
def test_a_compiled_program_agrees_with_onnx_runtime(body):
    lists = {"low": [-10], "lower": [-100], "zero": [0], "down": [-1]}
    text = f"(float[3] x, bool c) => (float[] y) {{ {body} }}"
    model = build(text, three=3, back=-1, **lists)
    program = npuc.compile(from_message(model))
    for c in (True, False):
        inputs = {"x": noise(3), "c": np.array(c)}
        assert_close(program.run(inputs), oracle(model)(inputs))


@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_batch_first_layer_is_the_time_first_one_transposed(kind, gates):
    """ONNX Runtime refuses `layout`."""
    weights = {"w": noise(2, gates * 4, 2), "r": noise(2, gates * 4, 4), "n": np.int32([5, 2, 3])}
    text = "(float{} x, float{} h) => (float[] y, float[] last) {{ y, last = {}{} }}"
    node = '<hidden_size=4, direction="bidirectional", layout={}>(x, w, r, , n, h)'
    time_first = build(text.format([5, 3, 2], [2, 3, 4], kind, node.format(0)), **weights)
    batch_first = build(text.format([3, 5, 2], [3, 2, 4], kind, node.format(1)), **weights)
    inputs = feeds(time_first)
    y, last = oracle(time_first)(inputs)
    swapped = {name: x.swapaxes(0, 1) for name, x in inputs.items()}
    found = npuc.compile(from_message(batch_first)).run(swapped)
    assert_close(found, [y.transpose(2, 0, 1, 3), last.swapaxes(0, 1)])


def test_a_seed_repeats_a_stream_and_not_a_draw():
    text = """() => (float[999] n, float[999] u, int32[1,999] m, float[999] b) {
        n = RandomNormal<shape=[999], mean=5.0, scale=2.0, seed=1.0>()
        u = RandomUniformLike<low=3.0, high=4.0, seed=2.0>(n)
        m = Multinomial<sample_size=999, seed=3.0>(logits)
        b = Bernoulli<seed=4.0>(chance)
    }"""
    model = build(text, logits=np.log([[1, 3]], dtype="f"), chance=np.full(999, 0.1, "f"))
    program, twin = (npuc.compile(from_message(model)) for _ in range(2))
    first = program.run({})
    assert_close(twin.run({}), list(first.values()))
    assert not np.array_equal(program.run({})["n"], first["n"])
    moments = [first["n"].mean() / 5, first["n"].std() / 2, *(first[k].mean() for k in "umb")]
    np.testing.assert_allclose(moments, [1, 1, 3.5, 0.75, 0.1], atol=0.06)


@pytest.mark.parametrize(
    "node",
    [
        "QLinearAdd(x, s, z, x, t, z, s, z)",
        "QLinearMul(x, s, z, x, t, z, s, z)",
        "QLinearSigmoid(x, s, z, t, z)",
        "QLinearLeakyRelu<alpha=0.3>(x, s, z, t, z)",
        "QLinearConcat<axis=1>(s, z, x, s, z, x, t, z)",
        "QLinearSoftmax<axis=1, opset=13>(x, s, z, t, z)",
        "QLinearGlobalAveragePool(x, s, z, t, z)",
        "QLinearAveragePool<kernel_shape=[2,2], pads=[1,0,0,1], strides=[2,1]>(x, s, z, t, z)",
    ],
)
def test_a_qoperator_takes_its_scale_at_run_time(node):
    text = f"(uint8[1,2,3,3] x, float s) => (uint8[a,b,c,d] y) {{ y = com.microsoft.{node} }}"
    model = build(text, domain="com.microsoft", t=1 / 256, z=np.uint8(0))
    inputs = {"x": np.arange(18, dtype="u1").reshape(1, 2, 3, 3), "s": np.array(0.03, "f")}
    (found,) = npuc.compile(from_message(model)).run(inputs).values()
    np.testing.assert_allclose(found, oracle(model)(inputs)[0].astype(int), atol=1)


def test_a_plug_in_runs_inside_a_loop(monkeypatch):
    monkeypatch.setitem(IMPORTERS, "acme::Gain", lambda n: n.b(g.Mul, n.input(0), n.scalar(1)))
    text = """(float[2] x, int64 trips) => (float[2] y) {
        y = Loop<body = b (int64 i, bool c, float[2] s) => (bool c, float[2] t) {
            k = Cast<to=1>(i)  gain = Add(k, two)  t = acme.Gain(s, gain)
        }>(trips, , x)
    }"""
    program = npuc.compile(from_message(build(text, domain="acme", two=2.0)))
    assert program.run({"x": [1, 2], "trips": 3})["y"].tolist() == [24, 48]


def _retyped(x, dtype):
    return (x.astype(str) if dtype.kind == "O" else np.abs(x) * 2 + 1).astype(dtype)


def typed_models(case):
    """The case's last model, with its data in each element type that the op allows."""
    domain, _, name = case[0].rpartition("::")
    *_, (model, inputs) = models(*case, tries=1)
    schema = onnx.defs.get_schema(name, model.opset_import[-1].version, domain)
    formals = [*schema.inputs, *schema.inputs[-1:] * len(case[1])]
    data = [f"x{i}" for i, formal in enumerate(formals) if formal.type_str == formals[0].type_str]
    for text in sorted(formals[0].types):
        if text.startswith("tensor"):
            dtype = helper.tensor_dtype_to_np_dtype(
                onnx.TensorProto.DataType.Value(text[7:-1].upper())
            )
            yield model, {k: _retyped(x, dtype) if k in data else x for k, x in inputs.items()}


FIRST_CASES = {c[0]: c for c in reversed(CASES) if c[1] and getattr(c[1][0], "dtype", None) == "f"}
TIED_TO_FLOAT = {
    *("Attention", "BitCast", "Col2Im", "GridSample", "MaxRoiPool", "Range", "Resize", "Scan"),
    "ai.onnx.ml::LabelEncoder",
}
"""Their cases' attributes or other operands make no sense on every type."""


@pytest.mark.parametrize("kind", sorted(FIRST_CASES.keys() - TIED_TO_FLOAT))
def test_no_element_type_fails_at_run_time(kind):
    for model, inputs in typed_models(FIRST_CASES[kind]):
        found = on_host(model, inputs)
        assert len(found) == len(model.graph.output), inputs["x0"].dtype


def test_a_rare_type_is_moved_exactly_and_computed_in_float32():
    x = noise(2, 3).astype(ml_dtypes.bfloat16)
    text = "(bfloat16[2,3] x) => (bfloat16[3,3] y) { t = Transpose(x)  e = Exp(t)  y = Pad(e, p) }"
    (y,) = npuc.compile(from_message(build(text, p=[0, 1, 0, 0]))).run({"x": x}).values()
    expected = np.pad(np.exp(x.T.astype("f")), [(0, 0), (1, 0)]).astype(x.dtype)
    np.testing.assert_array_equal(y, expected, strict=True)


def test_folding_takes_the_vetted_path(tmp_path):
    text = "() => (float[3] y) {{ y = ScatterElements<{}>(x, i, u) }}"
    arrays = {"x": [1.0, 2.0, 3.0], "i": [0, 0], "u": [5.0, 7.0]}
    folded = from_message(build(text.format('reduction="mul"'), **arrays))
    assert not any(isinstance(op, g.Opaque) for op in entry(folded).walk())
    assert oracle(save(folded, tmp_path))({})[0].tolist() == [35, 2, 3]
    unknown = from_message(build(text.format('reduction="xor"'), **arrays))
    assert any(isinstance(op, g.Opaque) for op in entry(unknown).walk())
