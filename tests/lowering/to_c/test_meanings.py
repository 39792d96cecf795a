"""Each op's C gives what its NumPy gives, on the values where the two languages differ."""

import npuc
import numpy as np
import pytest
from c_programs import built
from graph_building import module_of
from npuc.dialects import graph as g
from npuc.dialects.fields import Invalid
from npuc.dialects.graph import codes
from npuc.dialects.graph.fixed_functions import FixedFunction
from npuc.dialects.graph.rowwise import Bitcast
from npuc.lowering.to_c import anchors, elements
from npuc.lowering.to_c.instructions import ELEMENTWISE

PARAMETRIC = {g.Cast, g.Discretize, g.Interpolate, g.Lookup, g.Requantize, g.Share, g.Where}
ATTRIBUTES = {
    g.BitShift: [{"direction": "LEFT"}, {"direction": "RIGHT"}],
    g.Clamp: [{"min": -3, "max": 100}, {"min": 0}],
    g.IsInf: [{}, {"detect_negative": False}],
    g.Mod: [{}, {"fmod": True}],
}


def edges(dtype):
    if (dtype := np.dtype(dtype)).kind == "f":
        return np.array([0, -0.0, 0.5, -1.5, 2.5, 3, -7, 90, np.inf, -np.inf, np.nan], dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([0, 1, 2, 7, high, high - 1, low, *[-1, -7] * (low < 0)], dtype)


def check(body, target="cpu", **inputs):
    model = module_of(body, **{k: g.tensor(x.dtype, x.shape) for k, x in inputs.items()})
    found = (program := built(model, target)).run(inputs)
    for name, array in npuc.evaluate(model, inputs).items():
        maker = g.yielded(next(iter(model.ops)).body.block)[int(name[1:])].owner
        if array.dtype.kind == "f":
            np.testing.assert_allclose(found[name], array, 2e-6, 1e-7, err_msg=maker.name)
        else:
            np.testing.assert_array_equal(found[name], array, strict=True, err_msg=maker.name)
    return program


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "?"])
def test_elementwise_ops_on_extreme_values(dtype):
    def every_op(b, x, y, nonzero):
        for kind in sorted(elements.MEANINGS.keys() - PARAMETRIC, key=lambda kind: kind.name):
            second = nonzero if kind in (g.Div, g.Mod) else y
            if kind is g.Pow and np.dtype(dtype).kind != "f":
                second = np.array([0, 1, 5], dtype)[:, None, None]
            for attrs in ATTRIBUTES.get(kind, [{}]):
                try:
                    yield b(kind, *[x, second][: 1 + (kind.arity == 2)], **attrs)
                except Invalid:
                    continue
        yield b(g.Where, b(g.Equal, x, y), x, y)
        finite = (
            x
            if np.dtype(dtype).kind != "f"
            else b(g.Clamp, b(g.Where, b(g.IsNaN, x), 1, x), min=0, max=99)
        )
        yield from (b(g.Cast, finite, element=np.dtype(to)) for to in ("f4", "i1", "u2", "i8", "?"))

    values = edges(dtype)
    check(lambda *given: list(every_op(*given)), x=values[:, None], y=values, z=values[values != 0])


def test_integers_divided_by_zero_give_zero():
    model = module_of(
        lambda b, x, y: [b(g.Div, x, y), b(g.Mod, x, y)], x=(t := g.tensor(np.int32, [2])), y=t
    )
    found = built(model, "cpu").run({"x": np.array([5, -5], np.int32), "y": np.zeros(2, np.int32)})
    assert [y.tolist() for y in found.values()] == [[0, 0], [0, 0]]


@pytest.mark.parametrize("target", ["cpu", "cortex-m4", "cortex-m55"])
def test_roundings_take_ties_and_extremes_as_the_graph_does(target):
    def roundings(b, x, wide, real):
        shifts = np.array([0, 20, 31, 32, 33, 40, 62], np.int8)[:, None]
        for dtype, zero in ((np.int8, 3), (np.uint8, 0), (np.int16, 0), (np.int32, -5)):
            to = {"element": dtype, "zero_point": zero}
            yield b(
                g.Requantize, wide, np.int32(2**30), shifts, np.int32(1), rounding="double", **to
            )
            yield b(g.Requantize, wide, np.int64(3 << 51), shifts + 23, rounding="single", **to)
            yield from (b(g.Discretize, real, rounding=way, **to) for way in ("even", "single"))
        part = b(g.Abs, b(g.Clamp, x, min=-(2**30)))
        yield b(g.Share, part, b(g.Cast, b(g.Mul, part, 40001), element=np.int64), element=np.uint8)

    x = np.concatenate([np.arange(-40, 40), [-(2**31), 2**31 - 1, 768, -768, 2**29]])
    real = np.concatenate([np.arange(-9, 9) / 2, [0.49999997, -0.49999997, 3e9, -np.inf, np.inf]])
    x = x.astype("i4")
    check(
        lambda *given: list(roundings(*given)),
        target,
        x=x,
        rows=np.tile(x, (7, 1)),
        y=real.astype("f4"),
    )


def test_functions_in_fixed_point_on_every_short_and_on_words_of_every_length():
    rng = np.random.default_rng(0)

    def functions(b, shorts, words):
        for name, fraction in (("logistic", 12), ("logistic", 15), ("tanh", 9), ("tanh", 15)):
            yield b(FixedFunction, shorts, function=name, fraction=fraction)
        yield b(g.Interpolate, shorts, table=rng.bytes(1026), element=np.int16)
        names = "table_logistic table_tanh bit_length reciprocal inverse_root inverse_root_shift"
        for name in (*names.split(), "log", "round_24"):
            yield b(FixedFunction, words, function=name)

    words = rng.integers(-(2**31), 2**31, 4000) >> rng.integers(0, 32, 4000)
    check(
        lambda *given: list(functions(*given)),
        shorts=np.arange(2**16).astype(np.int16),
        words=np.append(words, edges("i4")).astype(np.int32),
    )


@pytest.mark.parametrize("dtype", ["f4", "i1"])
def test_searches_and_gathers(dtype):
    def searches(b, x, picks, raw):
        for kind in (g.ArgMax, g.ArgMin):
            yield from (b(kind, x, axes=[1], last=last) for last in (False, True))
        yield from (b(g.ArgTopK, x, axis=1, k=5, largest=largest) for largest in (False, True))
        yield from (b(kind, x, axes=[0]) for kind in (g.ReduceMax, g.ReduceMin, g.ReduceProd))
        for reverse in (False, True):
            yield b(g.CumSum, x, axis=0, reverse=reverse, exclusive=not reverse)
        yield from (b(kind, x, picks) for kind in (g.Gather, g.GatherElements, g.GatherND))
        yield from (b(Bitcast, raw, element=np.dtype(to)) for to in ("f4", "i2"))

    x = np.random.default_rng(0).choice(edges(dtype), (6, 7))
    raw = np.arange(16, dtype=np.uint8).reshape(2, 8) * 13
    check(lambda *given: list(searches(*given)), x=x, picks=np.array([[0, -1], [5, -6]]), raw=raw)


def test_narrow_weights_are_decoded_where_they_lie():
    rng = np.random.default_rng(0)
    halves = np.append(rng.normal(size=45), [6e-8, -1e-5, 65504]).astype(np.float16).reshape(8, 6)
    raw = rng.integers(0, 120, (8, 6)).astype(np.uint8)

    def products(b, x):
        scales = rng.uniform(1, 2, (2, 6)).astype(np.float32)
        nibbles = codes.packed(b, rng.integers(-8, 8, (8, 6)), "int4", scales, block=4)
        stored = (halves, "plain"), (raw, "float8_e4m3fn"), (raw + np.uint16(16200), "bfloat16")
        others = [
            b.insert(g.Decode.make([b.constant(w)], {"format": f}, types=[nibbles.type]))[0]
            for w, f in stored
        ]
        return [b(g.MatMul, x, w) for w in (nibbles, *others)]

    program = check(products, x=np.eye(8, dtype=np.float32))
    assert sum(isinstance(op, g.Decode) for op in program.module.walk()) == 4


def test_a_scan_passes_its_axis_once():
    def scans(b, x):
        sums = [b(g.CumSum, x, axis=1, reverse=k & 1 > 0, exclusive=k > 1) for k in range(4)]
        return [*sums, b(g.Abs, b(g.CumSum, x, axis=0)), b(g.ArgTopK, x, axis=1, k=30)]

    x = np.random.default_rng(0).integers(-99, 99, (2, 1000), np.int32)
    program = check(scans, "cortex-m4", x=x)
    assert program.executable.measured.instructions < 30 * 30 * x.size


def test_a_chain_of_ops_may_be_longer_than_the_stack_of_python():
    def chain(b, x):
        for _ in range(300):
            x = b(g.Sin, b(g.Cos, x))
        return x

    check(chain, x=np.float32([0, 1]))


def test_a_build_that_fuses_products_with_sums_rounds_alike():
    """GCC does by default, where the core can."""

    def rounded(b, x, y):
        return b(g.Discretize, b(g.Add, b(g.Mul, x, 3.5), y), element=np.int8)

    x = np.linspace(1, 9, 999, dtype=np.float32)
    inputs = {"x": x, "y": 0.5 - x * np.float32(3.5)}
    model = module_of(rounded, x=x.shape, y=x.shape)
    found = built(model, "cortex-m4", flags=["-std=gnu17"]).run(inputs)
    np.testing.assert_equal(found, npuc.evaluate(model, inputs))


def test_a_table_of_floats_keeps_every_bit():
    bits = np.random.default_rng(0).integers(0, 0x7F800000, 99, np.uint32)
    table = np.append(bits, np.uint32([0, 1, 0x7FFFFF, 0x800000, 0x7F7FFFFF])).view(np.float32)
    table, at = np.append(table, -table), np.arange(2 * len(table))
    model = module_of(lambda b, at: b(g.Gather, table, at), at=g.tensor(at.dtype, at.shape))
    assert built(model, "cpu").run({"at": at})["y0"].tobytes() == table.tobytes()


def test_a_constant_output_counts_in_the_least_sram():
    model = module_of(lambda b, x: [b(g.Neg, x), b.constant(np.arange(40))], x=[3])
    found = built(model, "cpu", sram=16).run({"x": np.ones(3, np.float32)})
    assert [y.tolist() for y in found.values()] == [[-1] * 3, list(range(40))]


def test_an_index_out_of_range_stays_inside_the_data():
    model = module_of(lambda b, x, at: b(g.Gather, x, at), x=[3], at=g.tensor(np.int64, [2]))
    inputs = {"x": np.array([1, 2, 3], np.float32), "at": np.array([2**40, -9])}
    assert built(model, "cpu").run(inputs)["y0"].tolist() == [3, 1]


def test_every_primitive_has_a_meaning():
    """Those left out never reach a CPU's stages."""
    primitives = {kind for kind in g.OPS.values() if kind.dialect_name() == "graph"}
    computed = {
        kind for kind in primitives if kind.evaluate is not g.Op.evaluate and not kind.is_view
    }
    missing = computed - ELEMENTWISE.keys() - anchors.MEANINGS.keys()
    assert missing == {
        g.AveragePool,
        g.Constant,
        *(g.Gru, g.Lstm, g.Rnn),
        g.Range,
        g.Sizes,
        g.SoftmaxQuotient,
        g.SoftmaxSums,
    }
