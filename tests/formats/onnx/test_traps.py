"""Kinds of fault that optimisers are known for: lost interfaces, false constants, inflation."""

import os
import subprocess
import sys

import npuc
import numpy as np
import onnx
import pytest
from onnx_models import assert_close, build, feeds, kinds, load, noise, oracle, round_trip, save


def test_the_interface_and_the_metadata_are_kept(tmp_path):
    text = """(float[n,2] x, float[?,2] unused) => (float[rows,2] second, float[n,2] first,
            float[n,2] echo, float[n,2] x, float[2] fixed) {
        ["/block.0/Tanh"] "/block.0/Tanh_output_0" = Tanh(x)
        ["層 </script>"] r = Exp("/block.0/Tanh_output_0")
        first = Identity(r)  second = Identity(r)  echo = Identity(x)  fixed = Neg(k)
    }"""
    model = build(text, k=noise(2))
    model.doc_string, model.graph.doc_string, model.graph.input[0].doc_string = "a", "b", "c"
    onnx.helper.set_model_props(model, {"labels": "cat,dog"})
    result = round_trip(model, tmp_path, {"n": 3})
    assert [node.name for node in result.graph.node[:2]] == ["/block.0/Tanh", "層 </script>"]
    assert result.graph.node[0].output == ["/block.0/Tanh_output_0"]
    for each in (model, result):
        for field in ("node", "initializer", "value_info"):
            each.graph.ClearField(field)
    assert result == model


def test_text_that_is_not_utf8_is_kept(tmp_path):
    model = build("(float[2] x) => (float[2] y) { y = Neg(x) }")
    model.doc_string = model.graph.name = "caf?"
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString().replace(b"caf?", b"caf\xe9"))
    npuc.save(npuc.load(tmp_path / "m.onnx"), tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").read_bytes().count(b"caf\xe9") == 2


def test_the_same_input_gives_the_same_bytes(network, tmp_path):
    for seed in "12":
        code = "import npuc, sys; npuc.save(npuc.optimize(npuc.load(sys.argv[1])), sys.argv[2])"
        command = [sys.executable, "-P", "-c", code, network, tmp_path / f"{seed}.onnx"]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": seed})
    assert (tmp_path / "1.onnx").read_bytes() == (tmp_path / "2.onnx").read_bytes()


def test_the_common_path_does_not_import_onnx(network, tmp_path):
    code = "import npuc, sys; npuc.save(npuc.load(sys.argv[1]), sys.argv[2])"
    code += "; sys.exit('onnx' in sys.modules)"
    subprocess.run([sys.executable, "-P", "-c", code, network, tmp_path / "o.onnx"], check=True)


GAIN = "(float[3] x, float[3] gain) => (float[3] y) { k = Mul(gain, gain)  y = Mul(x, k) }"


def test_an_initialiser_that_is_an_input_is_only_a_default(tmp_path):
    model = build(GAIN, gain=[1.0, 2.0, 3.0])
    npuc.save(npuc.optimize(load(model, tmp_path)), tmp_path / "m.mlir")
    module = npuc.load(tmp_path / "m.mlir")
    for inputs in (feeds(model), {"x": noise(3)}):
        expected = oracle(model)(inputs)
        assert_close(oracle(save(module, tmp_path))(inputs), expected)
        assert_close(npuc.evaluate(module, inputs), expected)
        assert_close(npuc.compile(module).run(inputs), expected)


@pytest.mark.parametrize(("ir_version", "bind"), [(8, True), (3, False)])
def test_a_bound_initialiser_folds(ir_version, bind, tmp_path):
    model = build(GAIN, 8, gain=[1.0, 2.0, 3.0])
    model.ir_version = ir_version
    result = save(npuc.optimize(load(model, tmp_path, bind_inputs=bind)), tmp_path)
    assert kinds(result) == ["Mul"] and [info.name for info in result.graph.input] == ["x"]


def test_generated_constants_are_not_written_out(tmp_path):
    text = """(float[512] x) => (float[512] y) {
        fill = ConstantOfShape<value = float[1] {0.015625}>(size)
        tiled = Tile(seed, repeats)  spread = Expand(column, size)
        a = MatMul(x, fill)  b = MatMul(a, tiled)  y = MatMul(b, spread)
    }"""
    arrays = {"seed": noise(1, 4) / 99, "column": noise(512, 1) / 99}
    model = build(text, size=[512, 512], repeats=[512, 128], **arrays)
    assert round_trip(model, tmp_path).ByteSize() < 2 * model.ByteSize()


def test_a_tied_embedding_is_stored_once(tmp_path):
    text = """(int64[n] ids) => (float[n,2000] y) {
        e = Gather(table, ids)  t = Transpose(table)  y = MatMul(e, t)
    }"""
    model = build(text, table=noise(2000, 16))
    assert round_trip(model, tmp_path, {"n": 3}).ByteSize() < 1.1 * model.ByteSize()


def test_integer_division_of_constants_and_sizes_truncates(tmp_path):
    text = """(float[n] x) => (int64[2] y, int64[1] z) {
        y = Div(top, bottom)  n = Shape(x)  less = Sub(n, four)  z = Div(less, three)
    }"""
    model = build(text, top=[-7, 27021597764222979], bottom=[2, 3], four=[4], three=[3])
    result = round_trip(model, tmp_path, {"n": 0}, {"n": 2}, {"n": 9})
    assert oracle(result)({"x": np.zeros(2, np.float32)})[0].tolist() == [-3, 9007199254740993]


def test_nodes_may_come_in_any_order(tmp_path):
    model = build("(float[2] x) => (float[2] y) { y = Neg(b)  b = Abs(a)  a = Sin(x) }")
    assert kinds(round_trip(model, tmp_path)) == ["Sin", "Abs", "Neg"]
