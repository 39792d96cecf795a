import itertools
import operator

import numpy as np
import pytest
from npuc.dialects import symbolic as s

N, T = s.symbol("n"), s.symbol("t")


def test_equal_polynomials_are_equal():
    assert (N + 1) * (N - 1) == N * N - 1
    assert N - N == 0
    assert N * T * 768 // (N * 768) == T
    assert ((N + 1) // 2 + 1) // 2 == (N + 3) // 4
    assert (4 * N + 2) % 4 == 2
    assert s.anonymous() != s.anonymous()


def test_sizes_are_not_negative():
    assert s.minimum(N, 2**63 - 1) == N
    assert s.maximum(N, 0) == N
    assert s.at_most(s.minimum(N, 512), N)
    assert not s.at_most(1, N)
    assert s.broadcast(N, 3) == 3
    assert s.broadcast(N, T) not in (N, T)


@pytest.mark.parametrize("seed", range(5))
def test_expressions_keep_their_values_and_bounds(seed):
    rng = np.random.default_rng(seed)
    forms = [
        (operator.add, operator.add),
        (operator.sub, operator.sub),
        (operator.mul, operator.mul),
        (s.minimum, np.minimum),
        (s.maximum, np.maximum),
    ]
    n, t = np.array(list(itertools.product(range(7), repeat=2))).T
    for _ in range(60):
        known = [(N, n), (T, t), *((int(k), k + 0 * n) for k in rng.integers(-3, 6, 2))]
        for _ in range(4):
            (a, left), (b, right) = (known[k] for k in rng.integers(len(known), size=2))
            symbolic, numeric = forms[rng.integers(len(forms))]
            divisor = int(rng.choice([1, 2, 3, 4, -2]))
            known.append((symbolic(a, b) // divisor, numeric(left, right) // divisor))
        for dim, values in known:
            np.testing.assert_array_equal(s.substitute(dim, {"n": n, "t": t}), values)
            low, high = s.bounds(dim)
            assert low <= values.min() and values.max() <= high
