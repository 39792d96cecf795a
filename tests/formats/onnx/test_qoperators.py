"""ONNX Runtime's QOperator nodes run on the NPU, and are written back as they came."""

import npuc
import numpy as np
import pytest
from onnx_models import build, kinds, load, oracle, save

NODES = [
    "QLinearAdd(x, s, z, c, t, z, u, v)",
    "QLinearAdd(x, s, z, x, t, v, u, v)",
    "QLinearMul(x, s, z, c, t, v, u, v)",
    "QLinearSigmoid(x, s, z, t, v)",
    "QLinearLeakyRelu<alpha=0.3>(x, s, z, t, v)",
    "QLinearAveragePool<kernel_shape=[3,2], pads=[1,0,1,1]>(x, s, z, t, v)",
    "QLinearAveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(x, s, z, t, v)",
    "QLinearGlobalAveragePool<channels_last=0>(x, s, z, t, v)",
    "QLinearSoftmax<axis=1, opset=13>(x, s, z, share, least)",
    "QLinearSoftmax<axis=3, opset=11>(x, s, z, share, least)",
    "QLinearConcat<axis=-3>(u, v, x, s, z, x, t, v)",
    "QGemm<transB=1>(m, s, z, w, scales, zeros, bias, u, v)",
    "QGemm<transA=1>(m, t, z, w, t, zero, , u, v)",
]


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("node", NODES)
def test_a_qoperator_runs_on_the_npu_and_is_written_back(node, dtype, tmp_path):
    rng, low = np.random.default_rng(0), np.iinfo(dtype).min

    def codes(*shape, dtype=dtype):
        return rng.integers(0, 256, shape).astype(dtype)

    result = f"{dtype}[?,?]" if "Gemm" in node else f"{dtype}[?,?,?,?]"
    model = build(
        f"({dtype}[2,3,4,5] x, {dtype}[6,6] m) => ({result} y) {{ y = com.microsoft.{node} }}",
        domain="com.microsoft",
        **{"s": 0.0213, "t": 0.0171, "u": 0.0637, "c": codes(5), "w": codes(6, 6, dtype="int8")},
        **{"z": np.array(low + 120, dtype), "v": np.array(low + 99, dtype), "zero": np.int8(0)},
        **{"share": 1 / 256, "least": np.array(low, dtype)},
        scales=np.linspace(0.003, 0.02, 6, dtype=np.float32),
        zeros=np.zeros(6, np.int8),
        bias=rng.integers(-9999, 9999, 6, np.int32),
    )
    inputs = {"x": codes(2, 3, 4, 5), "m": codes(6, 6) // 2}  # x86 kernels saturate on more
    (wanted,) = oracle(model)(inputs)
    exported = save(npuc.optimize(load(model, tmp_path)), tmp_path)
    assert kinds(exported) == kinds(model)
    np.testing.assert_array_equal(oracle(exported)(inputs)[0], wanted)
    program = npuc.compile(load(model, tmp_path))
    steps = abs(program.run(inputs)["y"].astype(int) - wanted)
    assert program.stats.host_ops == 0 and steps.max() <= 1 and steps.mean() < 0.02
