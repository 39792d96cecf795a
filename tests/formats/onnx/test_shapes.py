"""Dynamic sizes: shape arithmetic folds, stays right at every size, and is written once."""

import itertools
import random

import npuc
import pytest
from onnx_models import (
    assert_close,
    build,
    feeds,
    kinds,
    load,
    opaque_kinds,
    oracle,
    round_trip,
    save,
)

FAR = 2**63 - 1
SIZES = [{"b": 2, "s": 3}, {"b": 1, "s": 1}, {"b": 3, "s": 0}, {"b": 0, "s": 5}]
SHAPE = "shape = Shape(x)  b = Gather(shape, i0)  s = Gather(shape, i1)"
NUMBERS = {f"i{n}": [n] for n in range(9)} | {"minus": [-1]}


def model_of(body, opset=17, x="b,s,8", outputs="float[] y", **arrays):
    return build(f"(float[{x}] x) => ({outputs}) {{ {SHAPE} {body} }}", opset, **NUMBERS, **arrays)


@pytest.mark.parametrize(
    ("target", "nodes"),
    [
        ("b, s, i2, i4", ["Reshape"]),
        ("rows, i8", ["Reshape"]),
        ("b, i1, s, i8", ["Unsqueeze"]),
        ("b, columns", ["Flatten"]),
        ("s, b, i8", ["Shape", "Shape", "Concat", "Reshape"]),
    ],
)
def test_a_reshape_takes_the_least_that_is_right_even_when_empty(target, nodes, tmp_path):
    body = f"""rows = Mul(b, s)  columns = Mul(s, i8)
        t = Concat<axis=0>({target})  y = Reshape<allowzero=1>(x, t)"""
    assert kinds(round_trip(model_of(body), tmp_path, *SIZES)) == nodes


def test_a_minus_one_comes_back_only_where_the_model_had_one(tmp_path):
    body = "t = Concat<axis=0>(b, {}, i2)  y = Reshape<allowzero=1>(x, t)"
    assert kinds(round_trip(model_of(body.format("minus")), tmp_path, *SIZES[:3])) == ["Reshape"]
    spelt_out = model_of("n = Mul(s, i4)  " + body.format("n"))
    assert "Shape" in kinds(round_trip(spelt_out, tmp_path, *SIZES))


def test_a_shape_is_computed_once(tmp_path):
    body = """t = Concat<axis=0>(s, b, i8)  y = Reshape(x, t)
        n = Neg(x)  again = Shape(n)  head = Gather(again, swap)
        u = Concat<axis=0>(head, i8)  z = Reshape(n, u)"""
    model = model_of(body, 13, outputs="float[] y, float[] z", swap=[1, 0])
    nodes = kinds(round_trip(model, tmp_path, *SIZES[:2]))
    assert (nodes.count("Shape"), nodes.count("Concat")) == (1, 1)


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_every_slice_of_a_dynamic_axis_is_one_node(step, tmp_path):
    ends = [-FAR, -4, -1, 0, 1, 3, *[FAR] * (step > 0)]
    pairs = list(itertools.product([*ends, FAR], ends))
    arrays = {f"{side}{n}": [pair[side == "e"]] for n, pair in enumerate(pairs) for side in "se"}
    nodes = " ".join(f"y{n} = Slice(x, s{n}, e{n}, i0, step)" for n in range(len(pairs)))
    outputs = ", ".join(f"float[] y{n}" for n in range(len(pairs)))
    model = model_of(nodes, x="b,2", outputs=outputs, step=[step], **arrays)
    assert not opaque_kinds(load(model, tmp_path))
    result = round_trip(model, tmp_path, *({"b": size} for size in range(7)), optimize=False)
    assert set(kinds(result)) <= {"Slice", "Identity"}


@pytest.mark.parametrize("seed", range(30))
def test_random_arithmetic_on_sizes(seed, tmp_path):
    rng, names, lines = random.Random(seed), ["b", "s", "s", "i1", "i2", "i5", "minus"], []
    for n in range(7):
        kind = rng.choice(["Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
        second = rng.choice(["i2", "i3"] if kind in ("Div", "Mod") else names)
        lines.append(f"v{n} = {kind}({rng.choice(names)}, {second})")
        names.append(f"v{n}")
    lines.append(f"y = Slice(x, v5, v6, i1)  z = Concat<axis=0>({', '.join(names[-5:])})")
    lines.append("low = Gather(v3, zero)  high = Gather(v4, zero)  r = Range(low, high, step)")
    arrays = {"zero": 0, "step": rng.choice([1, 2, -1, -3])}
    model = model_of(" ".join(lines), outputs="float[] y, int64[5] z, int64[] r", **arrays)
    round_trip(model, tmp_path, *SIZES, {"b": 4, "s": 7}, opset=rng.choice([11, 14, 17]))


def test_the_expand_of_exporters_folds(tmp_path):
    body = """t = Concat<axis=0>(b, minus, minus)  rank = Shape(t)
        ones = ConstantOfShape<value=int64[1]{1}>(rank)  negative = Mul(ones, minus)
        kept = Equal(t, negative)  target = Where(kept, ones, t)
        tokens = Expand(token, target)  y = Concat<axis=1>(tokens, x)"""
    result = round_trip(model_of(body, token=[[[0.5] * 8]]), tmp_path, *SIZES)
    assert kinds(result) == ["Shape", "Concat", "Expand", "Concat"]


def test_image_sizes_are_tracked_through_windows(tmp_path):
    text = """(float[1,1,h,w] x) => (float[] y) {
        p = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(x)
        size = Shape(x)  r = Resize<mode="linear">(p, , , size)  y = Add(r, x)
    }"""
    result = round_trip(build(text), tmp_path, {"h": 5, "w": 8}, {"h": 2, "w": 3})
    assert kinds(result) == ["MaxPool", "Shape", "Resize", "Add"]


def test_a_size_that_the_data_decides_leaves_the_others_known(tmp_path):
    body = """positive = Greater(x, zero)  places = NonZero(positive)  size = Shape(places)
        rank = Gather(size, i0)  count = Gather(size, i1)  t = Concat<axis=0>(count, rank)
        r = Reshape(places, t)  f = Cast<to=1>(r)  a = Relu(f)  y = Relu(a)"""
    model = model_of(body, zero=0.0)
    assert opaque_kinds(load(model, tmp_path)) == ["NonZero", "Shape", "Reshape"]
    nodes = kinds(round_trip(model, tmp_path, *SIZES[:2]))
    assert nodes.count("Relu") == 1 and nodes.count("Gather") <= 1


def test_an_if_on_a_static_size_is_inlined(tmp_path):
    branches = """then_branch = a () => (float[] t) { t = Neg(x) },
        else_branch = b () => (float[] t) { t = Abs(x) }"""
    body = f"""w = Gather(shape, i2)  is_8 = Equal(w, i8)  is_1 = Equal(b, i1)
        y = If<{branches}>(is_8)  z = If<{branches}>(is_1)"""
    nodes = kinds(round_trip(model_of(body, outputs="float[] y, float[] z"), tmp_path, *SIZES[:2]))
    assert (nodes.count("Neg"), nodes.count("If")) == (1, 1)


def test_placeholder_names_do_not_make_sizes_equal(tmp_path):
    model = build("(float[None,None] x) => (float[] y) { s = Shape(x)  y = ConstantOfShape(s) }")
    inputs = feeds(build("(float[2,3] x) => () {}"))
    assert_close(oracle(round_trip(model, tmp_path, {"None": 1}))(inputs), oracle(model)(inputs))


def test_shapes_fix_every_input_that_shares_a_name_and_the_outputs(tmp_path):
    model = build(
        "(float[n,3] x, float[n,m] z) => (float[rows,width] y) { y = Concat<axis=1>(x, z) }"
    )
    graph = save(load(model, tmp_path, shapes={"x": (2, 3)}), tmp_path).graph
    sizes = [info.type.tensor_type.shape.dim for info in (*graph.input, *graph.output)]
    found = [[size.dim_param or size.dim_value for size in shape] for shape in sizes]
    assert found == [[2, 3], [2, "m"], [2, "width"]]
    for shapes, cause in [({"x": (2, 4)}, "the model takes"), ({"xx": (2, 3)}, "did you mean 'x'")]:
        with pytest.raises(npuc.NpucError, match=cause):
            load(model, tmp_path, shapes=shapes)


def test_nested_expressions_do_not_grow_without_bound(tmp_path):
    steps = [f"y{n + 1} = Slice(y{n}, back, minus, i1, i2)  " for n in range(200)]
    body = "y0 = Neg(x)  " + "".join(steps) + "y = Neg(y200)"
    round_trip(model_of(body, back=[-1000]), tmp_path, {"b": 1, "s": 9})


def test_static_arithmetic_folds_on_the_way_in(tmp_path):
    body = """half = Div(s, i2)  rest = Mod(s, i4)  f = Cast<to=1>(b)  root = Sqrt(f)
        whole = Cast<to=7>(root)  t = Concat<axis=0>(whole, half, rest, minus)  y = Reshape(x, t)"""
    assert kinds(round_trip(model_of(body, x="4,6,8"), tmp_path, optimize=False)) == ["Reshape"]
