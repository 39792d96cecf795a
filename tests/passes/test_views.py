"""Random chains of Reshapes and Transposes shrink, and every element still lands where it did."""

import npuc
import numpy as np
import pytest
from graph_building import kinds_of, module_of
from npuc.dialects import graph as g
from npuc.dialects.graph.types import product
from npuc.dialects.symbolic import symbol

BATCH = symbol("batch")


def cut(rng, factors):
    """Group the factors into axes, some of them of size 1."""
    ends = sorted(rng.integers(len(factors) + 1, size=rng.integers(1, 5)))
    return [factors[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]


@pytest.mark.parametrize("seed", range(60))
def test_a_chain_needs_at_most_three_views(seed):
    rng = np.random.default_rng(seed)
    start = cut(rng, rng.choice([2, 2, 3], 4).tolist())
    start.insert(rng.integers(len(start)), [BATCH])

    def chain(b, x):
        axes = start
        for _ in range(3):
            axes = cut(rng, [factor for axis in axes for factor in axis])
            perm = rng.permutation(len(axes)).tolist()
            x = b(g.Transpose, b(g.Reshape, x, shape=map(product, axes)), perm=perm)
            axes = [axes[axis] for axis in perm]
        return x

    module = module_of(chain, x=list(map(product, start)))
    shorter = npuc.optimize(module)
    assert kinds_of(shorter).count("transpose") <= 1
    assert len(kinds_of(shorter)) <= 3
    for batch in (0, 1, 5):
        shape = [product(batch if size == BATCH else size for size in axis) for axis in start]
        inputs = {"x": np.arange(product(shape), dtype=np.float32).reshape(shape)}
        np.testing.assert_equal(npuc.evaluate(shorter, inputs), npuc.evaluate(module, inputs))
