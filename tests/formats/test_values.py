"""`values=` and `--value`, in each format."""

import npuc
import numpy as np
import onnx
import pytest
from graph_building import kinds_of
from npuc.dialects.module import entry, input_names
from npuc.tools.arguments import value_argument
from npuc.tools.main import npuc as command
from onnx_models import assert_close, build, kinds, noise
from tflite_models import Model, assert_same

MODEL = """(float[N] x, int32 sr, float[N] gain) => (float[N] y) <int32 k = {16000}> {
    c = Equal(sr, k)
    y = If(c) <then_branch = a () => (float[N] t) { t = Mul(x, gain) },
               else_branch = b () => (float[N] e) { e = Tanh(x) }>
}"""


@pytest.fixture(params=["onnx", "mlir"])
def path(request, tmp_path):
    onnx.save(build(MODEL), tmp_path / "m.onnx")
    npuc.save(npuc.load(tmp_path / "m.onnx"), tmp_path / "m.mlir")
    return tmp_path / f"m.{request.param}"


def test_a_value_decides_a_branch_and_leaves_the_interface(path):
    model = npuc.optimize(npuc.load(path, values={"sr": 8000}))
    assert kinds_of(model) == ["tanh"] and input_names(entry(model)) == ["x", "gain"]


def test_a_list_also_fixes_sizes(path):
    program = npuc.compile(npuc.load(path, values={"sr": 16000, "gain": [1, 2.5]}))
    assert_close(program.run({"x": noise(2)}), [noise(2) * np.float32([1, 2.5])])


def test_a_caller_may_repeat_the_value_but_not_change_it(path):
    model, inputs = npuc.load(path, values={"sr": 8000}), {"x": noise(2), "gain": noise(2)}
    assert_close(npuc.evaluate(model, inputs | {"sr": np.array(8000)}), [np.tanh(noise(2))])
    with pytest.raises(npuc.NpucError, match="input 'sr' was fixed to 8000"):
        npuc.evaluate(model, inputs | {"sr": 16000})


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"rs": 1}, "unknown input 'rs'"),
        ({"sr": 0.5}, "input 'sr' is int32, which cannot hold 0.5"),
        ({"sr": 2**40}, "cannot hold 1099511627776"),
        ({"gain": [1e60]}, "input 'gain' is float32, which cannot hold 1e"),
        ({"sr": [1, 2]}, r"input 'sr' has shape \[2\]; the model takes \[\]"),
        ({"gain": 1}, r"input 'gain' has shape \[\]; the model takes \[N\]"),
        ({"gain": [[1], [1, 2]]}, "rows of unequal length"),
        ({"sr": "fast"}, "must be numbers, not 'fast'"),
        ({"x": [1], "gain": [1, 2]}, r"has shape \[\d\]; the model takes \[\d\]"),
        ([16000], "the values must be a dict"),
    ],
)
def test_a_wrong_value_is_refused_with_its_cause(path, values, cause):
    with pytest.raises(npuc.NpucError, match=cause):
        npuc.load(path, values=values)


@pytest.mark.parametrize(
    ("text", "value"),
    [("16000", 16000), (" True", True), ("-.5", -0.5), ("1e3", 1000), ("1,2", [1, 2]),
     ("[3]", [3]), ("[[1], [2]]", [[1], [2]]), ("-inf", -np.inf)],
)  # fmt: skip
def test_a_value_as_people_type_it(text, value):
    assert value_argument(f"a=b={text}") == ("a=b", value)


def test_every_command_takes_a_value(path, tmp_path):
    flags = [str(path), "--value", "sr=8000", "--value", "gain=1,2"]
    assert command(["optimize", *flags, "--verify", "-o", str(tmp_path / "out.onnx")]) == 0
    result = onnx.load(tmp_path / "out.onnx")
    assert kinds(result) == ["Tanh"] and [info.name for info in result.graph.input] == ["x"]
    np.savez(tmp_path / "in.npz", x=noise(2), sr=8000)
    assert command(["run", *flags, "--inputs", str(tmp_path / "in.npz")]) == 0
    assert command(["sweep", *flags, "-j", "1"]) == 0
    assert command(["compile", *flags, "-o", str(tmp_path / "npu.mlir")]) == 0
    with pytest.raises(npuc.NpucError, match="already lowered"):
        npuc.load(tmp_path / "npu.mlir", values={"x": [1, 2]})


def test_a_quantised_tflite_input_takes_its_stored_integers(tmp_path):
    m = Model("int8")
    m.op("ADD", [m.input(1, 4), m.input(1, 4)], "Add")
    inputs, wanted = m.reference()
    name, array = inputs.popitem()
    model = npuc.load(m.save(tmp_path), values={name: array.tolist()})
    assert_same(npuc.compile(model).run(inputs), wanted)
