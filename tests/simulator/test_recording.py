"""Recorded calls read their operands when they run, and give what calls made at once give."""

import numpy as np
import pytest
from npuc.dialects import graph as g
from npuc.simulator.recording import Recorder

SAME = {"pads": [1, 1, 1, 1]}
CASES = {
    "dense": (g.Conv, (2, 3, 9, 8), (5, 3, 3, 3), SAME),
    "pointwise": (g.Conv, (1, 6, 4, 4), (5, 6, 1, 1), {"strides": [2, 1]}),
    "grouped": (g.Conv, (2, 6, 9, 8), (4, 3, 3, 2), {"groups": 2, "dilations": [2, 1]}),
    "depthwise": (g.Conv, (2, 300, 5, 6), (300, 1, 3, 3), {"groups": 300, **SAME}),
    "strided depthwise": (g.Conv, (1, 6, 7, 7), (6, 1, 3, 3), {"groups": 6, "strides": [2, 2]}),
    "one axis": (g.Conv, (1, 6, 30), (6, 1, 3), {"groups": 6}),
    "long sums": (g.MatMul, (2, 3, 2000), (2000, 4), {}),
    "a vector first": (g.MatMul, (5,), (2, 5, 4), {}),
    "a vector second": (g.MatMul, (2, 4, 5), (5,), {}),
    "batches": (g.MatMul, (2, 1, 4, 5), (3, 5, 2), {}),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
@pytest.mark.parametrize("name", CASES)
def test_a_recorded_product_follows_its_operands(name, dtype):
    kind, *shapes, attrs = CASES[name]
    operands = [np.zeros(shape[::-1], dtype).T for shape in shapes]
    zeros = {"x_zero": 3, "w_zero": -2} if dtype == np.int8 else {}
    wide = np.int32 if zeros else np.float32
    op = g.Builder()(kind, *operands, element=wide, **attrs, **zeros).owner
    whole = [[(0, n) for n in shape] for shape in (op.result.type.static_shape, *shapes)]
    tape, rng = Recorder(), np.random.default_rng(0)
    y = op.tile(whole[0], whole[1:])(*operands, tape=tape)
    steps = tape.taken()
    for _ in range(2):
        for x in operands:
            x[...] = rng.integers(-50, 50, x.shape)
        for step in steps:
            step()
        np.testing.assert_array_equal(y, g.evaluate(op, operands)[0], strict=True)
        assert y.any()


def test_temporaries_share_bytes_only_once_their_scope_has_ended():
    tape, f32 = Recorder(), np.dtype(np.float32)
    kept = tape.empty([3], f32)
    with tape.scope():
        inner, large = tape.empty([5], f32), tape.empty([7], f32)
    later = tape.empty([5], f32)
    assert np.shares_memory(inner, later)
    assert not any(np.shares_memory(*pair) for pair in [(kept, inner), (inner, large)])
