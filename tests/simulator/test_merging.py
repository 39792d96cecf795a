"""A nest's turns run together only where that gives what they give one by one."""

import npuc
import numpy as np
import pytest
from lowering_steps import assert_close
from npuc.dialects import loop
from npuc.simulator import constants, merging
from npuc.simulator.constants import Constants
from npuc.simulator.memory import Memory
from npuc.simulator.recording import Recorder
from npuc.simulator.trace import unroll
from random_networks import random_network

PROGRAM = """
!row = !loop.buffer<8xf32, strides = [1]>
!one = !loop.buffer<1xf32, strides = [1]>
func.func @main(%x: tensor<8xf32>, %z: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>, tensor<1xf32>) {
  %a = loop.array %x : !row
  %b = loop.array %z : !row
  %zero = graph.constant [0.0] : tensor<1xf32>
  %start = graph.neg %zero : tensor<1xf32>
  %sum = loop.array %start : !one
  loop.nest { BODY }
  %y = loop.read %a : tensor<8xf32>
  %w = loop.read %b : tensor<8xf32>
  %s = loop.read %sum : tensor<1xf32>
  return %y, %w, %s : tensor<8xf32>, tensor<8xf32>, tensor<1xf32>
}
"""  # noqa: E501
EACH = "loop.for %i = 0 to 8 step 1"


def negate(target, source, box="%i : %i + 1"):
    body = "%q = graph.neg %p : tensor<8xf32>\n graph.yield %q"
    return f"loop.compute {target}[{box}] = (%p = {source}) {{ {body} }}\n"


def add_up(box):
    body = "%q = graph.reduce_sum %p {axes = [0]} : tensor<1xf32>\n graph.yield %q"
    return f"loop.compute %sum[0 : 1, {box}] = (%p = %a) {{ {body} }}\n"


NESTS = {
    "each element once": (True, f"{EACH} {{ {negate('%b', '%a')} }}"),
    "through a staging buffer": (
        True,
        "%t = loop.buffer : !row\n"
        f"{EACH} {{ {negate('%t', '%a')} loop.copy %b[%i : %i + 1] = %t }}",
    ),
    "a sum in parts": (True, f"{EACH} {{ {add_up('%i : %i + 1')} }}"),
    "a sum in two instructions": (False, add_up("0 : 3") + add_up("3 : 8")),
    "gaps that must stay": (False, f"loop.for %i = 0 to 8 step 2 {{ {negate('%b', '%a')} }}"),
    "in place, twice over": (False, f"{EACH} {{ {negate('%a', '%a', '%i : %i + 2')} }}"),
    "two writers take turns": (
        False,
        f"{EACH} {{ {negate('%b', '%a')} loop.copy %b[%i + 1 : %i + 2] = 5.0 }}",
    ),
    "a read ahead of the writer": (
        False,
        f"{EACH} {{ loop.copy %b[%i : %i + 1] = 5.0\n {negate('%a', '%b', '%i + 1 : %i + 2')} }}",
    ),
    "a read behind the writer": (
        False,
        f"{EACH} {{ {negate('%a', '%b', '%i - 1 : %i')} loop.copy %b[%i : %i + 1] = 5.0 }}",
    ),
}


def merges(module):
    ops = list(loop.walk(module))
    memory = Memory([op for op in ops if isinstance(op, loop.Allocation)], 2**22)
    nests = (op for op in ops if isinstance(op, loop.Nest))
    found = (merging.merged(nest, unroll(nest), memory, Constants(), Recorder()) for nest in nests)
    return [steps is not None for steps in found]


@pytest.mark.parametrize("name", NESTS)
def test_only_a_nest_whose_order_cannot_matter_is_merged(name, tmp_path):
    is_regular, body = NESTS[name]
    (path := tmp_path / "nest.mlir").write_text(PROGRAM.replace("BODY", body))
    module, inputs = npuc.load(path), {"x": np.arange(1, 9, dtype="f"), "z": np.full(8, 9, "f")}
    assert merges(module) == [is_regular]
    np.testing.assert_equal(npuc.Program(module).run(inputs), npuc.evaluate(module, inputs))


@pytest.mark.parametrize("seed", range(8))
def test_bands_of_a_compiled_nest_give_the_graphs_results(seed, monkeypatch):
    monkeypatch.setattr(merging, "BAND_BYTES", 256)
    model, inputs = random_network(seed)
    program = npuc.compile(model, sram="16K")
    assert any(merges(program.module))
    assert_close(program.run(inputs), npuc.evaluate(model, inputs))


HALVES = """
func.func @main(%x: tensor<64x128xf16>, %y: tensor<64x128xf16>) -> tensor<64x128xf16> {
  %a = graph.mul %x, %y : tensor<64x128xf16>
  %b = graph.add %a, %x : tensor<64x128xf16>
  %c = graph.cast %b : tensor<64x128xf32>
  %d = graph.mul %c, %c : tensor<64x128xf32>
  %e = graph.cast %d : tensor<64x128xf16>
  %f = graph.sub %e, %a : tensor<64x128xf16>
  func.return %f : tensor<64x128xf16>
}"""


@pytest.mark.parametrize("scale", [1e-3, 1, 30])
def test_halves_that_stay_wide_round_at_every_op(scale, tmp_path):
    (path := tmp_path / "halves.mlir").write_text(HALVES)
    x, y = (np.random.default_rng(0).normal(size=(2, 64, 128)) * scale).astype(np.float16)
    (got,) = npuc.compile(npuc.load(path)).run({"x": x, "y": y}).values()
    with np.errstate(all="ignore"):
        want = np.square((x * y + x).astype("f")).astype(np.float16) - x * y
    assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize("budget", [0, 2**20])
def test_constants_give_the_same_integers_in_either_form(budget, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "BUDGET_BYTES", budget)
    rng = np.random.default_rng(0)
    w, bias = rng.integers(256, size=(6, 2, 3, 3)), rng.integers(-99, 99, size=(6, 1, 1))
    (path := tmp_path / "conv.mlir").write_text(f"""
    func.func @main(%x: tensor<1x4x9x9xui8>) -> tensor<1x6x7x7xi32> {{
      %w = graph.constant {w.tolist()} : tensor<6x2x3x3xui8>
      %b = graph.constant {bias.tolist()} : tensor<6x1x1xi32>
      %s = graph.conv %x, %w {{groups = 2, x_zero = 3, w_zero = 120}} : tensor<1x6x7x7xi32>
      %y = graph.add %s, %b : tensor<1x6x7x7xi32>
      func.return %y : tensor<1x6x7x7xi32>
    }}""")
    x = rng.integers(256, size=(1, 4, 9, 9), dtype=np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(x[0].astype(int) - 3, (3, 3), (1, 2))
    groups = windows.reshape(2, 2, 7, 7, 3, 3), (w - 120).reshape(2, 3, 2, 3, 3)
    want = np.einsum("gchwij,gocij->gohw", *groups).reshape(1, 6, 7, 7) + bias
    program = npuc.compile(npuc.load(path))
    for _ in range(2):
        np.testing.assert_array_equal(program.run({"x": x})["output0"], want)
