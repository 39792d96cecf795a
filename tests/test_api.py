from concurrent.futures import ThreadPoolExecutor

import npuc
import numpy as np
import pytest

TEXT = """
func.func @main(%x: tensor<?xf32, #graph.axes<dims = [n]>>, %i: tensor<i8>)
    -> (tensor<?xf32> {graph.name = "z"}, tensor<i8> {graph.name = "a"}) {
  %once = graph.neg %x : tensor<?xf32>
  %twice = graph.neg %once : tensor<?xf32>
  %y = graph.add %twice, %x : tensor<?xf32>
  return %y, %i : tensor<?xf32>, tensor<i8>
}
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "m.mlir").write_text(TEXT)
    return tmp_path / "m.mlir"


def test_no_function_changes_its_argument(network, tmp_path):
    model = npuc.load(network)
    before = npuc.to_text(model)
    assert npuc.to_text(npuc.optimize(model)) != before
    assert "npu.mac" in npuc.to_text(npuc.compile(model))
    npuc.save(model, tmp_path / "m.onnx", opset=13)
    npuc.evaluate(model, {"image": np.zeros((1, 3, 128, 128), np.float32)})
    assert npuc.to_text(model) == before


def test_outputs_are_in_order_and_belong_to_the_caller(path):
    i = np.array(3, np.int8)
    outputs = npuc.evaluate(npuc.load(path), {"i": i, "x": [1, 2.5]})
    assert [(name, y.tolist()) for name, y in outputs.items()] == [("z", [2, 5]), ("a", 3)]
    outputs["a"] += 1
    assert i == 3


@pytest.mark.parametrize("value", [300, 1.5, np.int64(3), "3", [[1], [1, 2]], None])
def test_an_input_that_would_change_is_refused(path, value):
    with pytest.raises(npuc.NpucError, match="input 'i'"):
        npuc.evaluate(npuc.load(path), {"x": [1], "i": value})


def test_a_saved_program_compiles_to_itself_and_runs_from_several_threads(path, tmp_path):
    program = npuc.compile(npuc.load(path, shapes={"x": (4096,)}), sram="4K", checked=True)
    npuc.save(program, tmp_path / "p.mlir")
    again = npuc.compile(npuc.load(tmp_path / "p.mlir"))
    assert (again.stats, again.target) == (program.stats, program.target)

    def run(value):
        return set(again.run({"x": [value] * 4096, "i": 0})["z"].tolist())

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(run, range(16))) == [{2 * value} for value in range(16)]


def test_fusion_can_be_disabled_like_a_rule(network):
    model = npuc.load(network)
    unfused = npuc.compile(model, disable="operator-fusion")
    assert unfused.stats.kernels > npuc.compile(model).stats.kernels


def test_a_program_stands_in_for_a_model_and_a_path_does_not(path):
    program = npuc.compile(npuc.load(path, shapes={"x": (1,)}))
    assert npuc.evaluate(program, {"x": [2], "i": 0})["z"].tolist() == [4]
    assert npuc.compile(program).stats == program.stats
    for function in (npuc.optimize, npuc.compile, npuc.to_text):
        with pytest.raises(npuc.NpucError, match=r"from npuc\.load\(path\), not a str"):
            function(str(path))
    with pytest.raises(npuc.NpucError, match="a dict by input name"):
        npuc.load(path, shapes=(1,))
