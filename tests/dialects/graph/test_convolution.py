import numpy as np
import pytest
from npuc.dialects import graph as g
from npuc.dialects.graph import filtering


@pytest.mark.parametrize("groups", [1, 2])
def test_a_large_image_in_parts_gives_the_same_sums(monkeypatch, groups):
    rng, b = np.random.default_rng(0), g.Builder()
    x, w = (
        rng.integers(9, size=shape).astype(np.float32)
        for shape in ((2, 4, 9, 8), (2, 4 // groups, 3, 3))
    )
    op = b(g.Conv, x, w, pads=[1, 0, 1, 2], groups=groups).owner
    (whole,) = g.evaluate(op, [x, w])
    monkeypatch.setattr(filtering, "_MOST_COPIED", 100)
    np.testing.assert_array_equal(g.evaluate(op, [x, w])[0], whole)
