"""Each kind of layer: little noise, standard ONNX, and nothing left for an integer NPU's host."""

import npuc
import numpy as np
import onnx
import pytest
from c_programs import built
from graph_building import module_of, weights
from npuc.dialects import graph as g
from npuc.dialects.symbolic import symbol
from npuc.quantizer import notes
from npuc.quantizer.apply import ApplyRanges
from npuc.quantizer.noise import left_float
from npuc.quantizer.running import Runner
from onnx_models import build, load, oracle
from xdsl.context import Context

IMAGE, TOKENS = (1, 4, 8, 8), (1, 6, 8)
KEYS = g.tensor(np.int64, (1, 6))
TRIANGLE = np.tri(6, dtype=bool)


def conv(b, x, outputs, size=1, groups=1, seed=0):
    inputs = x.type.dims[1] // groups
    gains = np.geomspace(0.2, 1, outputs, dtype="f")[:, None, None, None] / size / inputs**0.5
    operands = weights(outputs, inputs, size, size, seed=seed) * gains, weights(outputs) / 8
    return b(g.Conv, x, *operands, pads=[size // 2] * 4, groups=groups)


def dense(b, x, outputs, seed=0):
    inputs = x.type.dims[-1]
    return b(
        g.Add, b(g.MatMul, x, weights(inputs, outputs, seed=seed) / inputs**0.5), weights(outputs)
    )


def residual(b, x):
    x = b(g.Clamp, conv(b, b(g.Clamp, x, min=0.25), 8, 3), min=0, max=6)
    x = b(g.Clamp, b(g.Add, x, conv(b, x, 8, 3, seed=1)), min=0)
    return b(g.Softmax, dense(b, b(g.ReduceMean, x, axes=[2, 3], keepdims=False), 5), axis=1)


def squeeze_excite(b, x):
    x = b(g.HardSwish, conv(b, conv(b, x, 8), 8, 3, groups=8))
    gate = conv(b, b(g.Clamp, conv(b, b(g.ReduceMean, x, axes=[2, 3]), 4), min=0), 8)
    return conv(b, b(g.Mul, x, b(g.HardSigmoid, gate)), 4)


def pyramid(b, x):
    x = b(g.Silu, conv(b, x, 6, 3))
    padded = b(g.Pad, x, before=(0, 0, 1, 1), after=(0, 0, 0, 0), mode="reflect")
    low = conv(b, b(g.MaxPool, padded, kernel=(2, 2), strides=(2, 2)), 4)
    ups = [b(g.Resize, low, sizes=IMAGE, mode=mode) for mode in ("nearest", "linear")]
    ups.append(b(g.ConvTranspose, low, weights(4, 2, 2, 2), strides=(2, 2)))
    ups.append(b(g.ConvTranspose, low, weights(4, 1, 2, 2), weights(4), strides=(2, 2), groups=4))
    return conv(b, b(g.Concat, x, *ups, axis=1), 3), low


def two_towers(b, x, y):
    x, y = dense(b, x, 6), b(g.Tanh, dense(b, y, 6, seed=1))
    unit = b(g.Div, x, b(g.ReduceL2, x, axes=[1]))
    return b(g.Mul, unit, y), b(g.LogSoftmax, b(g.Sub, x, y), axis=1), b(g.ArgMax, x, axes=[1])


def normed(kind, **attrs):
    def layers(b, x):
        scale = weights(8) * np.float32(np.arange(8) != 3)
        parameters = (scale,) if kind is g.RmsNorm else (scale, weights(8, seed=1))
        return b(kind, conv(b, x, 8), *parameters, **attrs)

    return layers


def attending(mask=lambda b, keys: (), **attrs):
    def layers(b, x, keys):
        split = (g.reshape(b, dense(b, x, 8, seed), (1, 6, 2, 4)) for seed in range(3))
        heads = (b(g.Transpose, y, perm=(0, 2, 1, 3)) for y in split)
        return b(
            g.Attention, *heads, *mask(b, g.reshape(b, keys, (1, 1, 1, 6))), scale=0.5, **attrs
        )

    return layers, {"x": TOKENS, "keys": KEYS}


def scaled_mask(b, keys):
    return [b(g.Mul, b(g.Sub, 1, b(g.Cast, keys, element=np.float32)), -3.4e38)]


def chosen_mask(b, keys):
    return [b(g.Where, b(g.Cast, keys, element=np.bool_), np.float32(0), np.float32(-np.inf))]


def shared_mask(b, x):
    hidden = b.constant(-np.inf, np.float32)
    scores = (b(g.Where, TRIANGLE, dense(b, x, 6, seed), hidden) for seed in range(2))
    return [b(g.Softmax, y, axis=2) for y in scores]


CASES = {
    "shared-mask": (shared_mask, {"x": TOKENS}),
    "residual": (residual, {"x": IMAGE}),
    "dynamic-batch": (residual, {"x": (symbol("batch"), *IMAGE[1:])}),
    "squeeze-excite": (squeeze_excite, {"x": IMAGE}),
    "pyramid": (pyramid, {"x": IMAGE}),
    "two-towers": (two_towers, {"x": (4, 8), "y": (4, 3)}),
    "dynamic-tokens": (lambda b, x: dense(b, x, 16), {"x": (symbol("n"), symbol("length"), 8)}),
    "layer-norm": (normed(g.LayerNorm, axis=3), {"x": IMAGE}),
    "rms-norm": (normed(g.RmsNorm, axis=3), {"x": IMAGE}),
    "instance-norm": (normed(g.InstanceNorm), {"x": IMAGE}),
    "group-norm": (normed(g.GroupNorm, groups=2), {"x": IMAGE}),
    "attention": attending(guard=True),
    "causal": attending(causal=True),
    "scaled-mask": attending(scaled_mask),
    "chosen-mask": attending(chosen_mask, guard=True, causal=True),
    "constant-mask": attending(lambda b, _: [np.where(TRIANGLE, weights(6, 6), -100)]),
}


def samples_of(inputs, count, seed):
    random = np.random.default_rng(seed)

    def draw(kind):
        if kind is KEYS:
            return np.int64([[*random.integers(2, size=5), 1]])
        return random.standard_normal([n if isinstance(n, int) else 1 for n in kind], np.float32)

    return [{name: draw(kind) for name, kind in inputs.items()} for _ in range(count)]


def decibels(wants, gots):
    want, got = np.array(wants, float), np.array(gots, float)
    return 10 * np.log10(np.sum(want**2) / max(np.sum((want - got) ** 2), 1e-30))


@pytest.mark.parametrize("case", CASES)
def test_a_network(case, tmp_path):
    layers, inputs = CASES[case]
    model, path = module_of(layers, **inputs), tmp_path / "small.onnx"
    small, unseen = npuc.quantize(model, samples_of(inputs, 24, 0)), samples_of(inputs, 4, 1)
    assert left_float(small) == {}
    npuc.save(small, path)
    onnx.checker.check_model(path, full_check=True)
    shapes = {name: x.shape for name, x in unseen[0].items()}
    program = npuc.compile(npuc.load(path, shapes), target="micro")
    assert program.stats.host_ops == 0
    wants = [list(npuc.evaluate(model, sample).values()) for sample in unseen]
    theirs = list(map(oracle(path), unseen))
    ours = [list(program.run(sample).values()) for sample in unseen]
    for want, their, our in zip(
        *(zip(*y, strict=True) for y in (wants, theirs, ours)), strict=True
    ):
        assert decibels(want, their) > 27
        assert decibels(their, our) > 40  # they differ at ties


@pytest.mark.parametrize("case", ["residual", "pyramid", "group-norm", "chosen-mask"])
def test_c_gives_the_same_bits(case):
    layers, inputs = CASES[case]
    *known, unseen = samples_of(inputs, 5, 0)
    small = npuc.quantize(module_of(layers, **inputs), known)
    np.testing.assert_equal(built(small, "cpu").run(unseen), npuc.evaluate(small, unseen))


@pytest.mark.parametrize("kind, low, high", [(g.Asin, -1, 0.8), (g.Acosh, 1, 3.3)])
def test_rounding_takes_no_value_out_of_a_functions_domain(kind, low, high):
    model = module_of(lambda b, x: b(kind, b(g.Clamp, x, min=low, max=high)), x=[64])
    samples = [{"x": 3 * weights(64, seed=seed)} for seed in range(8)]
    want, got = (npuc.evaluate(m, samples[0])["y0"] for m in (model, npuc.quantize(model, samples)))
    assert np.abs(want - got).max() < 0.2


def test_what_would_overflow_float16_stays_as_it_is():
    def layers(b, x):
        return b(g.ReduceSum, x, axes=[0]), b(g.Div, b(g.Tanh, x), 1e-5)

    x = np.float16(weights(70_000) / 100)
    small = npuc.quantize(module_of(layers, x=g.tensor(x.dtype, x.shape)), [{"x": x}])
    assert set(left_float(small).values()) == {"graph.reduce_sum", "graph.div"}


def test_a_grid_sample_keeps_its_positions(tmp_path):
    source = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 20]>
        g (float[1, 2, 90, 90] x, float[1, 9, 9, 2] at) => (float[1, 2, 9, 9] y) {
            sampled = GridSample(x, at)
            y = Tanh(sampled) }""")
    onnx.save(source, tmp_path / "model.onnx")
    model = npuc.load(tmp_path / "model.onnx")
    samples = samples_of({"x": (1, 2, 90, 90), "at": (1, 9, 9, 2)}, 4, 0)
    small = npuc.quantize(model, samples)
    assert list(left_float(small)) == ["sampled"]
    assert decibels(*(npuc.evaluate(m, samples[0])["y"] for m in (model, small))) > 30


def test_rounding_to_bfloat16_gives_way():
    model = module_of(lambda b, x: b(g.Sin, b(g.RoundBfloat16, b(g.Tanh, x))), x=[9])
    assert not left_float(npuc.quantize(model, samples_of({"x": [9]}, 4, 0)))


def test_a_model_of_one_constant_stays_as_it_is():
    small = npuc.quantize(module_of(lambda b: b.constant(weights(8))), [{}])
    np.testing.assert_array_equal(npuc.evaluate(small, {})["y0"], weights(8))


def test_bfloat16_inside_a_model_is_no_obstacle(tmp_path):
    nodes = "n = Cast<to = 16>(x) f = Cast<to = 1>(n) y = MatMul(f, w)"
    text = f"(float[4, 8] x) => (float[4, 3] y, bfloat16[4, 8] n) {{ {nodes} }}"
    model, sample = load(build(text, 20, w=weights(8, 3)), tmp_path), {"x": weights(4, 8, seed=1)}
    want, got = (npuc.evaluate(m, sample)["y"] for m in (model, npuc.quantize(model, [sample])))
    assert 0 < np.abs(want - got).max() < 0.05 * np.abs(want).max()


def test_small_tensors_need_no_files(monkeypatch):
    """A wide graph has more of them live than a process may open."""
    monkeypatch.delattr("tempfile.TemporaryFile")
    layers, inputs = CASES["two-towers"]
    assert not left_float(npuc.quantize(module_of(layers, **inputs), samples_of(inputs, 4, 0)))


def test_it_leaves_under_half_the_noise_of_plain_rounding():
    """That is each tensor's extremes as its range, and the nearest weights."""
    layers, inputs = CASES["squeeze-excite"]
    model, known = module_of(layers, **inputs), samples_of(inputs, 32, 0)
    plain, seen = model.clone(), {}
    runner = Runner(plain)
    for sample in known:
        for value, array in runner.trace(list(sample.values())):
            seen.setdefault(value, []).append(array)
    for value, arrays in seen.items():
        notes.set_range(value, notes.Range(np.min(arrays), np.max(arrays)))
    ApplyRanges().apply(Context(), plain)
    want, theirs, ours = (
        [npuc.evaluate(m, sample)["y0"] for sample in samples_of(inputs, 16, 1)]
        for m in (model, plain, npuc.quantize(model, known))
    )
    assert decibels(want, ours) > decibels(want, theirs) + 3
