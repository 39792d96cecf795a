import math

import numpy as np
import pytest
from npuc.dialects import graph as g


def computed(kind, *arrays):
    return g.evaluate(g.Builder()(kind, *arrays).owner, arrays)[0]


def test_erf_keeps_its_precision_from_the_least_float_to_saturation():
    x = np.concatenate([np.geomspace(1e-37, 1, 999), np.linspace(0, 6, 70_000)]).astype("f")
    x = np.concatenate([x, -x, np.float32([1e30, np.inf, -np.inf, np.nan])])
    y = computed(g.Erf, x)
    np.testing.assert_allclose(y, list(map(math.erf, x)), rtol=5e-7)
    assert np.nanmax(np.abs(y)) == 1
    assert (np.abs(y[np.abs(x) > 4.1]) == 1).all()


@pytest.mark.parametrize("shape", [(), (1,), (4,)])
def test_a_power_of_a_half_is_no_square_root(shape):
    y = computed(g.Pow, np.float32([-np.inf, -0.0, 4, np.inf]), np.full(shape, 0.5, "f"))
    assert y.tobytes() == np.float32([np.inf, 0, 2, np.inf]).tobytes()
