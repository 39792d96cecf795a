"""On what npuc writes, TOSA's reference model agrees with LiteRT and with the interpreter."""

import itertools
import os
import re

import npuc
import numpy as np
import pytest
from npuc.dialects import graph as g
from npuc.dialects.graph.fixed_point import narrow_multiplier, wide_multiplier
from npuc.dialects.module import entry, inputs_of, new_function
from npuc.formats.text import parse_text
from random_networks import random_network
from tflite_cases import CASES, built
from tflite_models import assert_same
from tflite_networks import random_tflite_network
from tosa_judge import in_reference_model, needs_tosa_tools
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block

pytestmark = needs_tosa_tools
SEEDS = int(os.environ.get("NPUC_TEST_SEEDS", "2"))
EXTENSIONS = "doubleround,int16,controlflow"
REFUSED = "|".join(
    [
        "bitcast",
        "sums_beyond",
        "reduce_prod-int16",
        "batch_matmul-int16",
        "fully_connected-int16",
        "conv_3d-float32-[01]$",
        "floor_division-float32",
        "log_softmax-u?int8",
        "integer_lstm.*norm",
        "(resize|plain_bilinear)-(uint8|int16)",
    ]
)
"""The cases of which TOSA may not give every bit."""
SAMPLE = sorted(name for name in CASES if not re.match(REFUSED, name))
SAMPLE = SAMPLE[:: max(96 // SEEDS**2, 1)]


def judged(build, folder, *arrays, extensions="doubleround"):
    """Hold every value that `build` gives to the interpreter. One model serves many ops."""
    block = Block(arg_types=[g.tensor(x.dtype, x.shape) for x in arrays])
    results = list(build(g.Builder(block), *block.args))
    block.add_op(ReturnOp(*results))
    inputs = {f"x{k}": x for k, x in enumerate(arrays)}
    names = [f"{y.owner.name} {k}" for k, y in enumerate(results)]
    model = ModuleOp([new_function(block, list(inputs), names)])
    assert_close(
        in_reference_model(model, inputs, folder, extensions), npuc.evaluate(model, inputs)
    )


def assert_close(found, wanted, share=0):
    assert list(found) == list(wanted)
    for name, y in wanted.items():
        if y.dtype.kind == "f":
            relative = 4e-3 if y.dtype == np.float16 else 2e-5
            limit = share * np.abs(y[np.isfinite(y)]).max(initial=0) + 1e-7
            np.testing.assert_allclose(found[name], y, relative, limit, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(found[name], y, name, strict=True)


def whole(rng, dtype, *shape):
    return rng.integers(0, 2**32, shape).astype(dtype)


@pytest.mark.parametrize("name", SAMPLE)
def test_tflite_operator(name, tmp_path):
    m = built(name, 0)
    (inputs, wanted), model = m.reference(), npuc.optimize(npuc.load(m.save(tmp_path)))
    found = in_reference_model(model, inputs, tmp_path, EXTENSIONS)
    assert_same({name: found[name] for name in list(found)[: len(wanted)]}, wanted)


@pytest.mark.parametrize("seed", range(3 * SEEDS))
def test_random_tflite_network(seed, tmp_path):
    m = random_tflite_network(seed)
    (inputs, wanted), model = m.reference(), npuc.optimize(npuc.load(m.save(tmp_path)))
    try:
        assert_same(in_reference_model(model, inputs, tmp_path), wanted)
    except npuc.NpucError:
        assert seed % 2 and "graph.resize" in npuc.to_text(model)  # uint8, as float32 rounds it


@pytest.mark.parametrize("seed", range(4 * SEEDS))
def test_random_float_network(seed, tmp_path):
    model, inputs = random_network(seed)
    assert_close(in_reference_model(model, inputs, tmp_path), npuc.evaluate(model, inputs), 1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_float_functions(dtype, tmp_path):
    def build(b, x, y):
        unary = g.Abs, g.Neg, g.Sign, g.Ceil, g.Floor, g.Round, g.Reciprocal, g.Tanh, g.Sigmoid
        yield from (b(kind, x) for kind in (*unary, g.IsNaN, g.IsInf, g.LeakyRelu, g.Softplus))
        yield from (b(kind, x) for kind in (g.Expm1, g.Asinh, g.Sinh, g.Cosh))
        yield from (b(kind, b(g.Abs, x)) for kind in (g.Sqrt, g.Log1p))
        yield from (b(g.Acosh, b(g.Add, b(g.Abs, y), 1)), b(g.Atanh, b(g.Mul, y, 0.1)), b(g.Tan, y))
        yield from (b(kind, x, y) for kind in (g.Div, g.PRelu, g.Less, g.LessOrEqual, g.Equal))
        yield from (b(g.Pow, y, exponent) for exponent in (0, 2, 3, -2, 5))
        yield from (b(g.Pow, y, b(g.Ceil, y)), b(g.Pow, b(g.Abs, y), 1.7), b(g.Pow, 2, y))
        yield from (b(g.Cast, y, element=other) for other in (np.int8, np.int64, np.bool_))
        yield b(g.Floor, b(g.Div, b(g.Mul, b(g.Ceil, y), 41), 41))
        yield b(g.Atan, x)
        yield from (b(kind, b(g.Mul, b(g.Abs, y), 9000)) for kind in (g.Asinh, g.Acosh))
        yield b(g.Pow, b(g.Sub, y, 1), b(g.Sub, y, 1))
        yield from (b(kind, b(g.Clamp, x, min=-1, max=1)) for kind in (g.Asin, g.Acos))
        for data, largest in itertools.product((x, y), (False, True)):
            yield from b.many(g.TopK, data, axis=0, k=12, largest=largest)
        yield b(g.Round, b(g.Div, b(g.Mul, y, 41), 41))
        yield from (b(kind, y, axes=[0], last=True) for kind in (g.ArgMax, g.ArgMin))

    x = np.array([0, 1e-3, -1e-3, 0.5, -0.5, 1.5, 2.5, -3.7, 9, np.inf, -np.inf, np.nan], dtype)
    y = np.array([1, 2, -1, 0.5, -2.5, 3, 3, -3.5, 0.25, -2, 7, -3.5], dtype)
    judged(build, tmp_path, x, y)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32])
def test_integer_functions(dtype, tmp_path):
    def build(b, x, y):
        yield from (b(kind, x) for kind in (g.Abs, g.Neg, g.Sign, g.BitwiseNot))
        kinds = g.Add, g.Sub, g.Mul, g.Div, g.Mod, g.Min, g.Max, g.BitwiseXor, g.Less, g.Equal
        yield from (b(kind, x, y) for kind in kinds)
        yield from (b(g.Mod, x, y, fmod=True), b(g.Clamp, x, min=3, max=90), b(g.Pow, y, 2))
        amount = b(g.Sub, b(g.BitwiseAnd, y, 63), 9)
        yield from (b(g.BitShift, x, amount, direction=way) for way in ("LEFT", "RIGHT"))
        yield from (b(g.Cast, x, element=t) for t in (np.uint8, np.int16, np.float32, np.bool_))
        yield from (b(kind, x, axes=[1]) for kind in (g.ReduceMax, g.ReduceSum, g.ArgMax, g.ArgMin))
        yield b(g.ReduceProd, b(g.BitwiseOr, x, 1), axes=[0, 1])
        yield from (b(g.CumSum, x, axis=1, exclusive=flag, reverse=flag) for flag in (False, True))
        yield from (b(g.Pad, x, before=(1, 0), after=(0, 2), value=7), b(g.Concat, x, y, axis=0))
        yield b(g.MatMul, x, b(g.Transpose, y, perm=(1, 0)))

    x, y = whole(np.random.default_rng(0), dtype, 2, 5, 7)
    if dtype in (np.int32, np.uint16, np.int16):  # whose sums TOSA does not let wrap
        x, y = x >> 8 * x.itemsize - 12, y >> 8 * x.itemsize - 12
    judged(build, tmp_path, x, np.where(y == 0, 1, y))


def test_gathers_and_views(tmp_path):
    def build(b, x, indices):
        turned = b(g.Transpose, x, perm=(2, 0, 3, 1))
        for data in (x, turned, b(g.Less, x, 0)):
            yield from (b(g.Gather, data, indices, axis=axis) for axis in range(4))
            yield from (
                b(g.GatherND, data, indices, batch_dims=0),
                b(g.Tile, data, repeats=(2, 1, 1, 3)),
            )
            yield b(g.GatherElements, data, b(g.Reshape, indices, shape=(1, 3, 2, 1)), axis=2)
            yield b(g.Slice, data, starts=(2, 0, 2, 1), sizes=(2, 2, 3, 1), steps=(-2, 2, -1, 5))
            yield from (
                b(g.Reshape, data, shape=s) for s in ((12, 30), (2, 1, 180), (3, 2, 2, 5, 3, 2))
            )
        yield b(g.GatherND, x, indices, batch_dims=1)
        yield b(g.Concat, *[turned] * 70, axis=1)
        yield from (b(g.Gather, x, np.array(picks), axis=3) for picks in ([5, 3, 1], [0, -1, 2], 4))

    x = np.random.default_rng(0).normal(size=(3, 4, 5, 6)).astype(np.float32)
    judged(build, tmp_path, x, np.array([[0, -1], [2, 1], [-3, 2]]))


def test_windows(tmp_path):
    rng = np.random.default_rng(0)

    def weights(*shape):
        return rng.integers(-3, 4, shape).astype(np.float32)

    def build(b, line, image, volume):
        yield b(g.Conv, line, weights(6, 2, 3), weights(6), groups=2, strides=[2], pads=[2, 0])
        yield b(
            g.ConvTranspose, line, weights(4, 3, 2), strides=[3], pads=[3, 1], output_padding=[2]
        )
        yield b(g.ConvTranspose, image, weights(4, 1, 2, 3), groups=2, dilations=(2, 1))
        yield b(g.Conv, volume, weights(3, 2, 2, 2, 3), strides=(1, 2, 2))
        for x in (line, image, volume):
            rank = x.type.rank - 2
            window = {"kernel": [2] * rank, "strides": [2] * rank, "pads": [1] * rank + [0] * rank}
            yield from (b(kind, x, ceil_mode=True, **window) for kind in (g.MaxPool, g.AveragePool))
            yield b(g.AveragePool, x, count_include_pad=True, **window)
            yield b(g.MaxPool, x, dilations=[2] * rank, **window)
        for size in ((12, 14), (9, 4), (1, 21)):
            for coordinates in ("half_pixel", "asymmetric", "align_corners"):
                attrs = {"sizes": (1, 4, *size), "coordinates": coordinates}
                yield from (
                    b(g.Resize, image, mode=mode, **attrs) for mode in ("nearest", "linear")
                )
                yield b(g.Resize, image, nearest="floor", **attrs)

    inputs = (weights(*shape) + 9 for shape in ((2, 4, 9), (1, 4, 6, 7), (1, 2, 4, 5, 6)))
    judged(build, tmp_path, *inputs)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_resizing_bytes(dtype, tmp_path):
    def build(b, x):
        x = b(g.Reinterpret, x, element=g.Quantized.of(dtype, 0.1, 3))
        for size in ((8, 10), (4, 40), (16, 5), (2, 20)):
            for coordinates in ("half_pixel", "asymmetric"):
                attrs = {"sizes": (2, 3, *size), "coordinates": coordinates, "rounding": "double"}
                yield b(g.Resize, x, mode="linear", **attrs)
                yield b(g.Resize, x, nearest="floor", **attrs)
        yield b(
            g.Resize,
            x,
            sizes=(2, 3, 7, 17),
            mode="linear",
            coordinates="align_corners",
            rounding="double",
        )

    judged(build, tmp_path, whole(np.random.default_rng(0), dtype, 2, 3, 4, 5))


def test_scalings_at_their_steps(tmp_path):
    """Each sum lies beside a point at which the result steps, or at an end of its range."""
    gains = np.array([2.0**-9, 1 / 384, 3.3e-7, 1.234567e-7, 0.5, 3, 700.3, 1e-12])
    ties = np.rint((np.arange(-130, 131) + 0.5)[:, None] / gains).clip(-(2**31) + 2, 2**31 - 2)
    ends = np.broadcast_to([[-(2**31) + 1], [2**31 - 1]], (2, len(gains)))
    sums = np.concatenate([ties - 1, ties, ties + 1, ends]).astype(np.int32)

    def build(b, x, multiplier, shift):
        for dtype, zero in ((np.int8, -3), (np.uint8, 100)):
            attrs = {"element": dtype, "zero_point": zero}
            yield b(g.Requantize, x, *wide_multiplier(gains), rounding="single", **attrs)
            yield b(g.Requantize, x, *narrow_multiplier(-gains), rounding="double", **attrs)
        for dtype in (np.int16, np.int32):
            yield b(g.Requantize, x, *wide_multiplier(2.0**-9), rounding="single", element=dtype)
            yield b(g.Requantize, x, *narrow_multiplier(gains), rounding="double", element=dtype)
            yield b(g.Requantize, x, multiplier, shift, rounding="double", element=dtype)
        functions = "bit_length", "reciprocal", "inverse_root", "inverse_root_shift", "table_tanh"
        yield from (b(g.FixedFunction, x, function=name) for name in (*functions, "table_logistic"))

    rng = np.random.default_rng(0)
    multiplier = rng.integers(0, 2**31, sums.shape) >> rng.integers(0, 31, sums.shape)
    factor = multiplier.astype(np.int32), rng.integers(0, 63, sums.shape).astype(np.int8)
    judged(build, tmp_path, sums, *factor)


@pytest.mark.parametrize("rounding", ["even", "double"])
def test_quantising_floats_beside_ties(rounding, tmp_path):
    ties = ((np.arange(-140, 141) + 0.5) * np.float32(0.0123)).astype(np.float32)
    x = np.concatenate(
        [np.nextafter(ties, -9), ties, np.nextafter(ties, 9), np.float32([1e30, -np.inf])]
    )
    grids = g.Quantized.of(np.int8, 0.0123, 5), g.Quantized.of(np.uint8, 0.0123, 0)
    judged(
        lambda b, x: [b(g.Quantize, x, element=q, rounding=rounding) for q in grids], tmp_path, x
    )


def test_a_softmax_whose_total_outgrows_32_bits(tmp_path):
    def build(b, x):
        x = b(g.Reinterpret, x, element=g.Quantized.of(np.int8, 0.1, 0))
        yield b(
            g.Softmax, x, axis=1, element=g.Quantized.of(np.int8, 1 / 256, -128), rounding="double"
        )

    x = np.full((3, 5000), -100, np.int8)
    x[1, :3], x[2, :300] = (90, 80, 70), 50
    judged(build, tmp_path, x)


def test_onnx_rounding_differs_only_beside_ties(tmp_path):
    rng = np.random.default_rng(0)
    grid, shares = g.Quantized.of(np.uint8, 0.037, 99), g.Quantized.of(np.int8, 1 / 255, -128)
    block = Block(arg_types=[g.tensor(grid, (1, 3, 9, 300))])
    b, (x,) = g.Builder(block), block.args
    w = b.constant(whole(rng, np.int8, 4, 3, 3, 3), g.Quantized.of(np.int8, [0.0011] * 4, 0, 0))
    results = [
        *(b(g.Softmax, x, axis=axis, element=shares) for axis in (1, 3)),
        *(b(g.Resize, x, sizes=(1, 3, 20, 77), mode=mode) for mode in ("linear", "cubic")),
        b(g.Resize, x, sizes=(1, 3, 27, 900), mode="linear"),
        b(g.Conv, x, w, np.float32([0.3, -1, 0, 2]), element=grid),
        b(g.AveragePool, x, kernel=(3, 3), pads=[1] * 4, element=g.Quantized.of("u1", 0.031, 9)),
        *(b(kind, x, b(g.Tanh, x, element=shares), element=grid) for kind in (g.Add, g.Mul)),
    ]
    block.add_op(ReturnOp(*results))
    model = ModuleOp([new_function(block, ["x"], [f"y{k}" for k in range(len(results))])])
    inputs = {"x": whole(rng, np.uint8, 1, 3, 9, 300)}
    found = in_reference_model(model, inputs, tmp_path)
    assert "xf32>" not in (tmp_path / "net.tosa.mlir").read_text()
    for name, wanted in npuc.evaluate(model, inputs).items():
        steps = np.abs(found[name].astype(int) - wanted)
        assert steps.max() <= 1 and steps.mean() < 0.01, name


def test_a_quantised_model_stays_within_a_few_steps(network, tmp_path):
    model, rng = npuc.load(network), np.random.default_rng(0)
    ((name, argument),) = inputs_of(entry(model)).items()
    samples = [{name: rng.normal(size=argument.type.static_shape).astype("f")} for _ in range(4)]
    small = npuc.optimize(npuc.quantize(model, samples))
    found = in_reference_model(small, samples[0], tmp_path)
    assert_close(found, npuc.evaluate(small, samples[0]), share=0.02)


@pytest.mark.parametrize("turns", [0, 2, 9])
def test_branches_and_loops(turns, tmp_path):
    model = parse_text("""
      func.func @main(%n: tensor<i64>, %x: tensor<2xf32>, %rows: tensor<4x2xf32>) -> tensor<2xf32> {
        %w = graph.constant [3.0, -1.0] : tensor<2xf32>
        %y = graph.loop %i to %n {carried = 1, scanned = 1}
            (%h = %x, %row : tensor<2xf32> = %rows, %k = %w) {
          %one = graph.constant 1 : tensor<i64>
          %is_second = graph.equal %i, %one : tensor<i1>
          %z = graph.if %is_second (%a = %h, %b = %k) {
            %product = graph.mul %a, %b : tensor<2xf32>
            graph.yield %product
          } else (%c = %h, %d = %row) {
            %sum = graph.add %c, %d : tensor<2xf32>
            graph.yield %sum
          } : tensor<2xf32>
          graph.yield %z
        } : tensor<2xf32>
        return %y : tensor<2xf32>
      }""")
    rows = np.arange(8, dtype=np.float32).reshape(4, 2)
    inputs = {"n": np.array(turns), "x": np.float32([1, 2]), "rows": rows}
    found = in_reference_model(model, inputs, tmp_path, EXTENSIONS)
    assert_close(found, npuc.evaluate(model, inputs))


def test_a_while_loop_as_it_is_exported(tmp_path):
    model = parse_text("""
      func.func @main(%x: tensor<f32>) -> tensor<f32> {
        %true = graph.constant true : tensor<i1>
        %ended, %y = graph.loop %i {carried = 2, conditional = true, trips = 9223372036854775807}
            (%goes_on = %true, %h = %x) {
          %twice = graph.add %h, %h : tensor<f32>
          %nine = graph.constant 9.0 : tensor<f32>
          %is_small = graph.less %twice, %nine : tensor<i1>
          graph.yield %is_small, %twice
        } : tensor<i1>, tensor<f32>
        return %y : tensor<f32>
      }""")
    found = in_reference_model(model, {"x": np.ones((), np.float32)}, tmp_path, EXTENSIONS)
    assert list(found.values()) == [16]
