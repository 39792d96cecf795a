"""Nodes that stay opaque in the graph agree with ONNX Runtime, on the host and on the NPU."""

import ml_dtypes
import npuc
import numpy as np
import onnx
import pytest
from npuc.formats.onnx import from_message
from npuc.formats.onnx.meanings import MEANINGS
from onnx import helper, numpy_helper
from onnx_models import assert_close, build, kinds, opaque_kinds, oracle

RNG = np.random.default_rng(0)
CASES = []


class Fixed:
    """An operand that is an initialiser."""

    def __init__(self, array, dtype=None):
        self.array = np.asarray(array, dtype)


def f(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def w(*shape):
    return Fixed(f(*shape) / 2)


def scales(*shape):
    return Fixed(RNG.uniform(0.01, 0.1, shape), np.float32)


def codes(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return RNG.integers(int(limits.min), int(limits.max) + 1, shape).astype(dtype)


def i4(*values):
    return np.array(values, np.int32)


def case(kind, *operands, outputs="y", opset=21, **attributes):
    """`ms.` is ONNX Runtime's domain. A `_` among the outputs is one that is left out."""
    CASES.append((kind, operands, outputs, opset, attributes))


def model_of(kind, operands, outputs, opset, attributes):
    names = ["" if x is None else f"x{k}" for k, x in enumerate(operands)]
    given = {name: x for name, x in zip(names, operands, strict=True) if name}
    inputs = {name: np.asarray(x) for name, x in given.items() if not isinstance(x, Fixed)}
    results = [name.strip("_") for name in outputs.split()]
    domain = "com.microsoft" * kind.startswith("ms.")
    node = helper.make_node(kind.removeprefix("ms."), names, results, domain=domain, **attributes)
    graph = helper.make_graph(
        [node],
        "g",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
        [numpy_helper.from_array(x.array, name) for name, x in given.items() if name not in inputs],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=11), inputs


X, V = f(2, 3, 16), w(16)
case("ms.Gelu", X)
case("ms.BiasGelu", X, V)
case("ms.FastGelu", X)
case("ms.FastGelu", X, V)
case("ms.QuickGelu", X)
case("ms.QuickGelu", X, alpha=1.0)
case("SimplifiedLayerNormalization", X, V, epsilon=0.1)
case("SimplifiedLayerNormalization", X, w(3, 16), axis=1, outputs="y inverse")
case("ms.SkipLayerNormalization", X, f(2, 3, 16), V)
case("ms.SkipLayerNormalization", X, f(3, 16), V, w(16), w(16), outputs="y _ _ sum", epsilon=0.1)
case("ms.SkipSimplifiedLayerNormalization", X, f(2, 3, 16), V, w(16), outputs="y _ _ sum")
IDS, TABLES = i4([1, 4, 2], [0, 3, 3]), (w(5, 16), w(6, 16))
case("ms.EmbedLayerNormalization", IDS, None, *TABLES, None, V, w(16), outputs="y count")
case(
    "ms.EmbedLayerNormalization",
    *(IDS, IDS % 2, *TABLES, w(2, 16), V, w(16), i4([1, 1, 0], [1, 0, 0]), i4([5, 0, 2])),
    outputs="y count sum",
)
case(
    "ms.QEmbedLayerNormalization",
    *(IDS, IDS % 2, *(Fixed(codes("u1", *shape, 16)) for shape in ([5], [6], [2], [], []))),
    *(IDS % 2, *(scales() for _ in range(5)), *(Fixed(codes("u1")) for _ in range(5))),
    outputs="y count",
)
case("LayerNormalization", X, V, w(16), opset=11)
case("ms.FusedMatMul", X, w(5, 16), transB=1, alpha=0.5)
case("ms.FusedMatMul", f(4, 2, 3), f(4, 2, 5), transA=1, transBatchA=1, transBatchB=1)
case("ms.TransposeMatMul", f(4), f(4, 2), transA=1)
IMAGE = f(1, 2, 5, 5), w(3, 2, 3, 3), w(3)
case("ms.FusedConv", *IMAGE, f(1, 3, 5, 5), activation="Relu", pads=[1] * 4)
case("ms.FusedConv", *IMAGE, activation="Clip", activation_params=[-0.5, 1.0], strides=[2, 1])
case("ms.FusedConv", *IMAGE, activation="HardSigmoid", activation_params=[0.3, 0.4])
case("ms.FusedGemm", f(2, 4), w(3, 4), w(3), transB=1, activation="LeakyRelu", activation_alpha=0.2)
case("ms.FusedGemm", f(2, 4), w(4, 3), activation="Tanh", alpha=0.5)
case("ms.RotaryEmbedding", X, IDS.astype(np.int64), w(6, 4), w(6, 4))
case("ms.RotaryEmbedding", f(2, 2, 3, 8), np.array([2]), w(6, 4), w(6, 4), interleaved=1)
case("ms.RotaryEmbedding", X, np.array([1]), w(6, 2), w(6, 2), rotary_embedding_dim=4, num_heads=2)

QKV, FLAGS = (X, w(16, 48), w(48)), i4([1, 1, 0], [0, 1, 1])
for mask in (None, i4(2, 3), i4(3, 2, 1, 0), FLAGS, codes(ml_dtypes.uint2, 2, 3, 3).astype("i4")):
    case("ms.Attention", *QKV, mask, num_heads=2)
case("ms.Attention", *QKV, None, None, f(1, 2, 3, 3), num_heads=2, unidirectional=1, scale=0.2)
case("ms.Attention", X, w(16, 24), w(24), num_heads=2, qkv_hidden_sizes=[4, 4, 16])
LONGER, PAST = i4([0, 1, 1, 1, 1], [1, 1, 0, 1, 1]), f(2, 2, 2, 2, 8)
case("ms.Attention", *QKV, LONGER, PAST, num_heads=2, unidirectional=1, outputs="y present")
case(
    "ms.QAttention",
    *(codes("u1", 2, 3, 16), Fixed(codes("u1", 16, 48)), w(48), np.float32(0.002), scales(48)),
    *(FLAGS, np.uint8(120), Fixed(codes("u1", 48))),
    num_heads=2,
)
case("ms.MultiHeadAttention", X, f(2, 5, 16), f(2, 5, 8), w(40), LONGER, num_heads=2)
case("ms.MultiHeadAttention", X, f(2, 2, 5, 8), f(2, 2, 5, 8), w(48), i4(4, 2), num_heads=2)
for mask in (None, LONGER):
    case(
        "ms.MultiHeadAttention",
        *(X, f(2, 3, 16), f(2, 3, 16), None, mask, f(2, 1, 3, 5), *PAST),
        num_heads=2,
        unidirectional=1,
        outputs="y k v",
    )


def grouped(queries, past, lasts, total, *more, packed=False, **attributes):
    batch = len(lasts)
    new = [f(batch, queries, 32), f(batch, queries, 16), f(batch, queries, 16)]
    new = [f(batch, queries, 64), None, None] if packed else new
    if more[:1] == ("rotary",):  # ONNX Runtime turns only heads of 16 features
        new = [x if x is None else np.tile(x, 2) for x in new]
        more, attributes = (w(12, 8), w(12, 8), *more[1:]), attributes | {"do_rotary": 1}
    size = new[0].shape[2] // (8 if packed else 4)
    old = [None] * 2 if past is None else f(2, batch, 2, past, size)
    operands = *new, *old, i4(*lasts), Fixed(total, np.int32), *more
    case(
        "ms.GroupQueryAttention",
        *operands,
        num_heads=4,
        kv_num_heads=2,
        outputs="y k v",
        **attributes,
    )


grouped(1, 5, [5], 6)
grouped(1, 8, [5, 2], 6, "rotary", packed=True)
grouped(3, None, [2, 2], 3, "rotary", rotary_interleaved=1)
grouped(3, 8, [2, 1], 3, scale=0.3, softcap=2.0)
grouped(3, 4, [6], 7, "rotary", local_window_size=3)
grouped(1, 5, [5], 6, "rotary", np.array([[9]]), f(1, 4, 1, 6))
grouped(2, 3, [4], 5, smooth_softmax=1)
grouped(2, 3, [4], 5, None, None, None, None, w(4))
for queries in (1, 3):
    new = f(2, 4, queries, 8), f(2, 2, queries, 8), f(2, 2, queries, 8), f(queries, 2 + queries)
    case("Attention", *new, *PAST, is_causal=1, outputs="y k v", opset=23)

for bits, inner in ((4, 64), (4, 40), (8, 48), (2, 64)):
    blocks = -(-inner // 16)
    stored = f(2, 3, inner), Fixed(codes("u1", 5, blocks, 2 * bits)), scales(5, blocks)
    sizes = {"K": inner, "N": 5, "block_size": 16, "bits": bits}
    case("ms.MatMulNBits", *stored, **sizes)
    case(
        "ms.MatMulNBits",
        *stored,
        Fixed(codes("u1", 5, -(-blocks * bits // 8))),
        None,
        w(5),
        **sizes,
    )
NIBBLES = f(1, 32), Fixed(codes("u1", 3, 2, 8)), scales(6)
case("ms.MatMulNBits", *NIBBLES, w(6), K=32, N=3, block_size=16, bits=4)
for dtype, zeros in ((ml_dtypes.int4, 2), (ml_dtypes.uint4, 2), (np.uint8, 1)):
    table = Fixed(codes(dtype, 5, 16 * zeros)), IDS, scales(5, 2)
    case("ms.GatherBlockQuantized", *table, block_size=16)
    case("ms.GatherBlockQuantized", *table, Fixed(codes(dtype, 5, zeros)), block_size=16)
case(
    "DequantizeLinear",
    codes("i1", 5, 3),
    scales(3, 3),
    Fixed(codes("i1", 3, 3)),
    axis=0,
    block_size=2,
)
case("DequantizeLinear", codes("u1", 5, 3), f(3), codes("u1", 3))
case("QuantizeLinear", f(5, 3), scales(3, 3), Fixed(codes("i1", 3, 3)), axis=0, block_size=2)
case("QuantizeLinear", f(5, 3), f(3) / 100, codes("u1", 3))
case("ms.QuantizeLinear", f(5, 3), scales(), Fixed(codes("u2")))
case("ms.DequantizeLinear", codes("i2", 5, 3), scales())
case("DynamicQuantizeLinear", X, outputs="y scale zero")
case("DynamicQuantizeLinear", X * 0, outputs="y scale zero")
BYTES, WEIGHTS = codes("u1", 2, 3, 16), Fixed(codes("u1", 16, 5))
case("MatMulInteger", BYTES, WEIGHTS, np.uint8(7), Fixed(codes("u1", 5)))
case("MatMulInteger", BYTES[0, 0], WEIGHTS, Fixed(7, np.uint8), Fixed(200, np.uint8))
case("ms.MatMulIntegerToFloat", BYTES, WEIGHTS, f(1), scales(5), codes("u1", 1), None, w(5))
case("ms.DynamicQuantizeMatMul", X, WEIGHTS, scales(5), Fixed(codes("u1", 5)), w(5))
FILTERS = Fixed(codes("u1", 3, 2, 3, 3))
case("ConvInteger", codes("u1", 1, 2, 4, 4), FILTERS, np.uint8(9), Fixed(3, np.uint8), pads=[1] * 4)
for kind, inner, columns in ((0, 32, 3), (1, 32, 3), (1, 7, 5)):
    stored = Fixed(codes("u1", -(-inner * columns // 2))), scales(-(-inner * columns // 16))
    case("ms.MatMulBnb4", f(2, inner), *stored, K=inner, N=columns, block_size=16, quant_type=kind)


def quantized_lstm(ways, batch, *optional, rows=(), **attributes):
    weights = [Fixed(codes("u1", ways, inner, 16)) for inner in (3, 4)]
    grid = Fixed(scales(ways, *rows).array / 10), Fixed(np.full((ways, *rows), 120), np.uint8)
    operands = f(5, batch, 3), *weights, w(ways, 32), *(*optional, *[None] * 4)[:4], *grid * 2
    case("ms.DynamicQuantizeLSTM", *operands, hidden_size=4, outputs="y h c", **attributes)


quantized_lstm(1, 2, None, f(1, 2, 4), f(1, 2, 4), w(1, 12), clip=1.0)
quantized_lstm(2, 1, i4(3), rows=[16], direction="bidirectional")

GRID, OTHER = (Fixed(0.1, "f"), Fixed(100, "u1")), (Fixed(0.37, "f"), Fixed(120, "u1"))
PIXELS, WIDE = codes("u1", 1, 4, 5, 2), (Fixed(9.7, "f"), Fixed(128, "u1"))
case("ms.NhwcMaxPool", PIXELS, kernel_shape=[2, 3], pads=[1, 0, 0, 1])
case("ms.QLinearConv", PIXELS, *GRID, FILTERS, *OTHER, *WIDE, channels_last=1, strides=[1, 2])
case("ms.QLinearAveragePool", PIXELS, *GRID, *OTHER, channels_last=1, kernel_shape=[3, 3])
case("ms.QLinearGlobalAveragePool", PIXELS, *GRID, *OTHER, channels_last=1)
case("ms.QLinearWhere", f(5, 2) > 0, PIXELS, *GRID, codes("u1", 2), *OTHER, *OTHER)
PRODUCT = BYTES[0], *GRID, WEIGHTS, *OTHER, Fixed(codes("i2", 5), np.int32)
case("ms.QGemm", *PRODUCT)
case("ms.QGemm", *PRODUCT, *WIDE, alpha=0.5)
case("ms.MatMulInteger16", codes("i2", 2, 3) // 4, codes("i2", 3, 2) // 4)
case("ms.GatherND", X, np.array([[1, 2], [0, -1]]))
case("ms.Trilu", X, Fixed(1), upper=0)
case("ms.ExpandDims", X, Fixed(-2, np.int32))
case("ms.GridSample", f(2, 3, 4, 5), f(2, 3, 2, 2), padding_mode="border")
for kind in ("Affine", "ScaledTanh", "ParametricSoftplus"):
    case(kind, X, alpha=0.5, beta=2.0, opset=8)
case("Scale", X, scale=0.5, opset=8)
case("ImageScaler", IMAGE[0], scale=0.5, bias=[1.0, 2.0], opset=8)
case("Crop", IMAGE[0], border=[1, 2, 0, 1], opset=8)
case("Crop", IMAGE[0], border=[1, 2, 0, 0], scale=[2, 3], opset=8)

for wrap in (np.array, Fixed):
    case("ScatterND", f(4, 3, 2), wrap([[1, -1], [3, 0]]), f(2, 2))
    case("ScatterND", f(40, 2), wrap(np.arange(39, 0, -2)[:, None]), f(20, 2))
    case("ScatterND", f(4, 3), wrap([[2]]), f(1, 3))
    case("TensorScatter", f(2, 2, 5, 3), f(2, 2, 2, 3), wrap([4, 1]), mode="circular", opset=24)
for reduction in ("add", "mul", "max", "min"):
    case("ScatterND", f(4, 3), np.array([[1], [1], [-1]]), f(3, 3), reduction=reduction)
case("ScatterElements", f(4, 3), np.array([[1, -1], [0, 2]]), f(2, 2))
case("Scatter", f(2, 3), np.array([[1], [0]]), f(2, 1), axis=1, opset=9)
case("Clip", X, np.float32(-0.5), np.float32(np.nan))
case("Shrink", X, bias=0.2)
case("CumProd", X, Fixed(1), exclusive=1, reverse=1, opset=26)
case("ReduceLogSum", X * X, Fixed([1]), keepdims=0)
case("ReduceLogSumExp", X * 100, Fixed([0, 2]))
case("LpNormalization", X, p=1)
case("LpPool", X, kernel_shape=[3], p=3, pads=[1, 0])
case("GlobalLpPool", X)
case("MeanVarianceNormalization", X, axes=[0, 2])
case("LayerNormalization", X, V, outputs="y mean inverse")
case("Hardmax", X.round(), axis=1, opset=11)
case("OneHot", np.array([[1, -1], [5, 0]]), Fixed(3), f(2), axis=1)
case("EyeLike", f(3, 4), k=1)
case("Compress", X, Fixed([True, False, True]), axis=1)
case("ReverseSequence", X, np.array([2, 0, 1]))
case("BitCast", X, to=6, opset=26)
case("Dropout", X, outputs="y mask")
for equation, *shapes in [
    ("...ii->...i", (2, 3, 3)),
    ("ba,cb", (2, 3), (4, 2)),
    ("...ij,...jk,kl->...li", (2, 1, 3, 4), (1, 5, 4, 2), (2, 3)),
    ("iij,jk->", (2, 2, 1), (3, 4)),
]:
    case("Einsum", *(f(*shape) for shape in shapes), equation=equation)
for mode, padding, corners in [
    ("linear", "zeros", 0),
    ("nearest", "reflection", 1),
    ("cubic", "reflection", 0),
]:
    sampling = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    case("GridSample", f(2, 3, 4, 5), f(2, 3, 2, 2), **sampling)
case("DFT", f(2, 6, 3, 2), Fixed(8), Fixed(1), inverse=1)
case("STFT", f(2, 20, 1), Fixed(4), w(8))


@pytest.mark.parametrize("given", CASES, ids=[kind for kind, *_ in CASES])
def test_a_node_agrees_with_onnx_runtime_and_goes_out_as_it_came(given, tmp_path):
    model, inputs = model_of(*given)
    expected, module = oracle(model)(inputs), from_message(model)
    assert_close(npuc.evaluate(module, inputs), expected)
    program = npuc.compile(module)
    assert_close(program.run(inputs), expected)
    assert program.stats.host_ops == 0
    npuc.save(npuc.optimize(module), tmp_path / "out.onnx")
    written = onnx.load(tmp_path / "out.onnx")
    assert kinds(written) == kinds(model)
    assert_close(oracle(written)(inputs), expected)


def test_every_meaning_has_a_case():
    covered = {kind.replace("ms.", "com.microsoft::") for kind, *_ in CASES}
    assert MEANINGS.keys() - covered == {"Gemm", "Mean", "Slice"}  # they have tests of their own


@pytest.mark.parametrize("shape", [(4,), (2, 4, 3)])
def test_a_gemm_with_any_batch_axes_runs_on_the_npu(shape):
    """ONNX Runtime lacks its opset."""
    x, weights, bias = f(*shape), w(5, 4), w(5)
    attributes = {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}
    model, inputs = model_of("Gemm", (x, weights, bias), "y", 29, attributes)
    program, rows = npuc.compile(from_message(model)), x.mT if x.ndim > 1 else x
    assert_close(program.run(inputs), [rows @ weights.array.T / 2 + 2 * bias.array])
    assert program.stats.host_ops == 0


@pytest.mark.parametrize("index", [[[4]], [[-5]]])
def test_a_scatter_out_of_range_fails(index):
    model, inputs = model_of("ScatterND", (f(4, 3), np.array(index), f(1, 3)), "y", 21, {})
    with pytest.raises(npuc.NpucError, match="out of bounds"):
        npuc.compile(from_message(model)).run(inputs)


def test_an_input_that_no_meaning_reads_is_refused():
    sizes = {"K": 32, "N": 3, "block_size": 16}
    model, _ = model_of("ms.MatMulNBits", (*NIBBLES, None, i4(*[0] * 32)), "y", 21, sizes)
    module = from_message(model)
    assert opaque_kinds(module) == ["com.microsoft::MatMulNBits"]
    with pytest.raises(npuc.NpucError, match="it has 'x4'"):
        npuc.compile(module)


@pytest.mark.parametrize("length", ["20", "n"])
def test_the_graph_after_a_transform_of_a_flat_signal_is_native(length):
    """PyTorch leaves out the last axis, and ONNX's inference then gives no rank."""
    text = f"""(float[2, {length}] x) => (float[2, m, 5, 2] y) {{
        s = STFT<onesided = 1>(x, step, window)  y = Abs(s) }}"""
    model, inputs = build(text, step=4, window=f(8)), {"x": f(2, 20)}
    module = from_message(model)
    assert opaque_kinds(module) == ["STFT"]
    assert_close(npuc.evaluate(module, inputs), oracle(model)(inputs))
