"""Each native op comes back as the node that it was, and converts between opsets."""

import itertools

import npuc
import numpy as np
import pytest
from onnx_models import (
    assert_close,
    build,
    feeds,
    kinds,
    load,
    noise,
    opaque_kinds,
    oracle,
    round_trip,
    save,
)  # fmt: skip

ARRAYS = {
    "w": noise(4, 2, 3, 3),
    "wt": noise(4, 3, 2, 2),
    "c": noise(4),
    "v": np.abs(noise(4)) + 0.5,
    "row": noise(6),
    "half": 0.5,
    "two": np.int64(2),
    "k": [2],
    "axes": [1, 3],
    "pads": [0, 0, 1, 2, 0, 0, 2, -1],
    "twice": [1.0, 1.0, 2.0, 2.0],
    "odd": [1.0, 1.0, 1.5, 0.75],
    "sizes": [2, 4, 5, 9],
    "repeats": [1, 2, 1, 1],
    "picks": [[0, -1], [2, 2]],
}

# The opset that a node is written in, the oldest that it converts to, and the node.
NODES = [
    (17, 7, 'Conv<group=2, auto_pad="SAME_LOWER", strides=[2,1]>(x, w, c)'),
    (17, 7, "Conv<group=2, dilations=[1,2], pads=[1,0,0,2]>(x, w)"),
    (17, 7, "ConvTranspose<strides=[2,3], output_padding=[1,0], group=2>(x, wt)"),
    (17, 7, "ConvTranspose<strides=[2,2], output_shape=[7,11]>(x, wt)"),
    (17, 7, 'ConvTranspose<strides=[1,2], auto_pad="SAME_UPPER">(x, wt)'),
    (17, 10, "MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x)"),
    (17, 7, "AveragePool<kernel_shape=[2,3], pads=[1,1,0,1], count_include_pad=1>(x)"),
    (17, 7, "GlobalAveragePool(x)"),
    (17, 7, "BatchNormalization<epsilon=0.1>(x, c, c, c, v)"),
    (17, 7, "InstanceNormalization(x, v, c)"),
    (17, 7, "LayerNormalization<epsilon=0.01>(x, row, row)"),
    (23, 7, "RMSNormalization(x, row)"),
    (21, 7, "GroupNormalization<num_groups=2>(x, v, c)"),
    (17, 7, "Softmax<axis=1>(x)"),
    (11, 7, "Softmax<axis=1>(x)"),
    (11, 7, "LogSoftmax<axis=2>(x)"),
    (20, 9, "Gelu(x)"),
    (20, 7, 'Gelu<approximate="tanh">(x)'),
    (17, 7, "HardSwish(x)"),
    (18, 7, "Mish(x)"),
    (24, 7, "Swish(x)"),
    (17, 7, "Relu(x)"),
    (17, 7, "Clip(x, , half)"),
    (9, 7, "Clip<min=-0.5>(x)"),
    (17, 8, "Sum(x, row, half, x)"),
    (17, 8, "Mean(x, row, half)"),
    (17, 8, "Max(x, row, row, x)"),
    (18, 7, "ReduceMean<keepdims=0>(x, axes)"),
    (13, 7, "ReduceSum(x, axes)"),
    (11, 7, "ReduceL2<axes=[-1]>(x)"),
    (17, 11, "CumSum<reverse=1>(x, two)"),
    (17, 7, "Pad(x, pads, half)"),
    (9, 7, 'Pad<mode="edge", pads=[0,0,1,2,0,0,2,1]>(x)'),
    (17, 9, "Trilu<upper=0>(x, two)"),
    (17, 7, "Tile(x, repeats)"),
    (17, 7, "Gather<axis=2>(x, picks)"),
    (17, 7, 'DepthToSpace<blocksize=2, mode="CRD">(x)'),
    (17, 7, "SpaceToDepth<blocksize=2>(x)"),
    (9, 7, "Slice<starts=[1,-3], ends=[3,99], axes=[1,3]>(x)"),
    (9, 7, 'Upsample<mode="linear">(x, twice)'),
    (10, 7, "Resize(x, twice)"),
    (19, 7, 'Resize<mode="cubic">(x, , odd)'),
    (19, 7, 'Resize<mode="linear", antialias=1>(x, , odd)'),
    (19, 7, 'Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , , sizes)'),
]


def one_node(node, opset):
    used = {
        name: ARRAYS[name] for name in node.rpartition("(")[2][:-1].split(", ") if name in ARRAYS
    }
    return build(f"(float[2,4,4,6] x) => (float[] y) {{ y = {node} }}", opset, **used)


@pytest.mark.parametrize(("opset", "oldest", "node"), NODES)
def test_a_node_stays_one_node_and_converts(opset, oldest, node, tmp_path):
    model = one_node(node, opset)
    module = load(model, tmp_path)
    assert not opaque_kinds(module)
    assert kinds(round_trip(model, tmp_path, optimize=False)) == kinds(model)
    inputs = feeds(model)
    expected = oracle(model)(inputs)
    assert_close(npuc.compile(module).run(inputs), expected)
    for target in (oldest, 11, 13, 18, 24):
        result = save(module, tmp_path, target)
        assert [entry.version for entry in result.opset_import] == [target]
        assert_close(oracle(result)(inputs), expected)


COORDINATES = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


@pytest.mark.parametrize(("coordinates", "rounding"), [*itertools.product(COORDINATES, ROUNDINGS)])
def test_nearest_breaks_ties_as_runtimes_do(coordinates, rounding, tmp_path):
    mode = f'coordinate_transformation_mode="{coordinates}", nearest_mode="{rounding}"'
    text = f"(float[1,1,h,w] x) => (float[] y) {{ y = Resize<{mode}>(x, , , sizes) }}"
    shapes = [{"h": h, "w": w} for h, w in [(2, 3), (4, 7), (6, 14), (9, 10), (12, 1)]]
    round_trip(build(text, sizes=[1, 1, 6, 7]), tmp_path, *shapes)


def test_a_missing_bound_of_clip_catches_infinity_and_a_missing_max_does_not(tmp_path):
    text = "(float[2] x) => (float[2] y, float[2] z) { y = Clip(x, low)  z = Max(x, low) }"
    model, inputs = build(text, low=0.5), {"x": np.array([np.inf, -np.inf], np.float32)}
    result = round_trip(model, tmp_path)
    assert_close(oracle(result)(inputs), oracle(model)(inputs))


@pytest.mark.parametrize(
    ("node", "opset", "cause"),
    [
        ("Erf(x)", 8, "needs opset 9 for Erf"),
        ("CumSum(x, two)", 10, "needs opset 11 for CumSum"),
        ("Relu(x)", 6, "opset 6 is not known"),
        ("Relu(x)", 99, "opset 99 is not known"),
    ],
)
def test_an_opset_that_lacks_an_op_is_refused(node, opset, cause, tmp_path):
    with pytest.raises(npuc.NpucError, match=cause):
        save(load(one_node(node, 17), tmp_path), tmp_path, opset)
    assert not (tmp_path / "out.onnx").exists()


def test_an_opset_that_lacks_an_element_type_is_refused(tmp_path):
    model = build("(int8[2] x) => (int8[2] y) { [twice] y = Add(x, x) }")
    with pytest.raises(npuc.NpucError, match=r"opset 13 cannot hold.*twice.*int8"):
        save(load(model, tmp_path), tmp_path, 13)


def test_sibling_slices_become_one_split(tmp_path):
    text = """(float[n,9] x) => (float[] y, float[] z, float[] overlapping) {
        y = Slice<starts=[0], ends=[2], axes=[1]>(x)
        z = Slice<starts=[4], ends=[7], axes=[1]>(x)
        overlapping = Slice<starts=[1], ends=[8], axes=[1]>(x)
    }"""
    assert kinds(round_trip(build(text, 9), tmp_path, {"n": 2})) == ["Split", "Slice"]


def test_an_expansion_has_no_more_nodes_than_it_came_in(tmp_path):
    text = """(float[n,6] x) => (float[n,6] y) {
        mean = ReduceMean<axes=[-1]>(x)  d = Sub(x, mean)  square = Pow(d, two)
        v = ReduceMean<axes=[-1]>(square)  e = Add(v, epsilon)  s = Sqrt(e)  y = Div(d, s)
    }"""
    model = build(text, 13, two=2.0, epsilon=1e-5)
    assert kinds(round_trip(model, tmp_path, {"n": 3})) == kinds(model)
    assert kinds(round_trip(model, tmp_path, {"n": 3}, opset=17)) == ["LayerNormalization"]


def test_a_fused_module_exports_unchanged_by_the_export(cli, network, tmp_path):
    cli("npuc-opt", network, "--optimize-graph", "--operator-fusion", "-o", tmp_path / "f.mlir")
    module = npuc.load(tmp_path / "f.mlir")
    text = npuc.to_text(module)
    uses = [len(list(result.uses)) for op in module.walk() for result in op.results]
    result = save(module, tmp_path)
    assert "graph.fused" in text and npuc.to_text(module) == text
    assert uses == [len(list(result.uses)) for op in module.walk() for result in op.results]
    inputs = feeds(result, batch=1)
    assert_close(oracle(result)(inputs), oracle(network)(inputs))


def test_ops_that_only_ir_text_has_export(tmp_path):
    (tmp_path / "m.mlir").write_text("""
    func.func @main(%x: tensor<1x4x3x3xf16>, %q: tensor<2x2xui8>)
        -> (tensor<1x4x2x2xf32>, tensor<1x1x3x3xi64>, tensor<2x2xi32>, tensor<1x4x3x3xf16>) {
      %s = graph.sum_pool %x {kernel = [2, 2]} : tensor<1x4x2x2xf32>
      %k = graph.arg_top_k %x {axis = 1, k = 1} : tensor<1x1x3x3xi64>
      %m = graph.matmul %q, %q {x_zero = 3} : tensor<2x2xi32>
      %c = graph.channel_shuffle %x {groups = 2} : tensor<1x4x3x3xf16>
      func.return %s, %k, %m, %c
        : tensor<1x4x2x2xf32>, tensor<1x1x3x3xi64>, tensor<2x2xi32>, tensor<1x4x3x3xf16>
    }""")
    module = npuc.load(tmp_path / "m.mlir")
    result = save(module, tmp_path)
    assert_close(npuc.evaluate(module, feeds(result)), oracle(result)(feeds(result)))


def test_a_compiled_program_is_not_saved_as_onnx(network, tmp_path):
    program = npuc.compile(load(one_node("Relu(x)", 17), tmp_path))
    with pytest.raises(npuc.NpucError, match="not a graph op"):
        save(program, tmp_path)


def test_a_channels_last_resize_loses_its_transposes(tmp_path):
    text = """(float[1,2,4,6] x) => (float[] y) {
        t = Transpose<perm=[0,2,3,1]>(x)  r = Resize<mode="linear">(t, , scales)
        y = Transpose<perm=[0,3,1,2]>(r)
    }"""
    assert kinds(round_trip(build(text, scales=[1.0, 2.0, 1.5, 1.0]), tmp_path)) == ["Resize"]


def test_layers_that_differ_only_in_the_sign_of_a_zero_stay_apart(tmp_path):
    nodes = "a = LeakyRelu<alpha = 0.0>(x) b = LeakyRelu<alpha = -0.0>(x)"
    model = build(f"(float[1] x) => (float[1] a, float[1] b) {{ {nodes} }}")
    found = npuc.evaluate(load(model, tmp_path), {"x": [-1]})
    assert [bool(np.signbit(y[0])) for y in found.values()] == [True, False]


@pytest.mark.parametrize("far", [2**63 - 1, -(2**63)])
@pytest.mark.parametrize("rows", [3, "n"])
@pytest.mark.parametrize("node", ["Trilu(x, k)", "Trilu<upper = 0>(x, k)", "Slice(x, a, b, c, d)"])
def test_the_largest_diagonals_and_steps_do_not_overflow(node, rows, far, tmp_path):
    lists = {"a": [1], "b": [9 if far > 0 else -9], "c": [0], "d": [far]}
    model = build(
        f"(float[{rows}, 3] x) => (float[m, 3] y) {{ y = {node} }}", k=np.int64(far), **lists
    )
    x = noise(3, 3)
    is_kept = ("upper" in node) == (far > 0)
    expected = x[1:2] if "Slice" in node else x * is_kept
    assert np.array_equal(npuc.evaluate(load(model, tmp_path), {"x": x})["y"], expected)
    program = npuc.compile(load(model, tmp_path, shapes={"x": x.shape}))
    assert np.array_equal(program.run({"x": x})["y"], expected)
    assert np.array_equal(oracle(save(load(model, tmp_path), tmp_path))({"x": x})[0], expected)


def test_a_mean_of_float16_does_not_overflow(tmp_path):
    model = build("(float16[1] x) => (float16[1] y) { y = Mean(x, x, x) }")
    module, inputs = load(model, tmp_path), {"x": [6e4]}
    assert npuc.evaluate(module, inputs)["y"] == npuc.compile(module).run(inputs)["y"] == 6e4
    assert save(module, tmp_path).graph.node == model.graph.node


@pytest.mark.parametrize(("kind", "exact"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
def test_expm1_and_log1p_stay_accurate_at_an_earlier_opset(kind, exact, tmp_path):
    x = np.array([1e-20, -1e-6, 1e-3, -0.9, 0, 3, 80, np.inf, np.nan], np.float32)
    model = build(f"(float[9] x) => (float[9] y) {{ y = {kind}(x) }}", 29)
    (y,) = oracle(save(load(model, tmp_path), tmp_path, 13))({"x": x})
    np.testing.assert_allclose(y, exact(x), rtol=1e-5)


@pytest.mark.parametrize(
    ("node", "opset"),
    [("Celu(x)", 17), ("Scatter(x, places, x)", 10), ("BitCast<to = 6>(x)", 26)],
)
def test_what_quantising_expands_can_be_written(node, opset, tmp_path):
    element = "int32" if "BitCast" in node else "float"
    model = build(f"(float[3] x) => ({element}[3] y) {{ y = {node} }}", opset, places=[2, 0, 1])
    inputs = {"x": noise(3)}
    small = npuc.quantize(load(model, tmp_path), [inputs])
    assert_close(npuc.evaluate(small, inputs), oracle(save(small, tmp_path))(inputs))
