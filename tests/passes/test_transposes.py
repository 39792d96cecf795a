"""Transposes in a dense tangle of forks and joins come to rest, and never grow in number."""

import random

import npuc
import numpy as np
import pytest
from graph_building import kinds_of, module_of, weights
from npuc.dialects import graph as g


def tangle(rng, b, *values):
    """Every value is 2 x 2 x 2, or broadcasts to that, so any may meet any other."""
    values = list(values)
    perms = [rng.sample(range(3), 3) for _ in range(2)]
    perms.append(g.inverse(perms[0]))

    def pick():
        return rng.choice(values[-4:] if rng.random() < 0.8 else values)

    def join():
        parts = [x for x in (pick() for _ in range(4)) if x.type.dims == (2, 2, 2)] or values[:1]
        axis = rng.randrange(3)
        return g.slice_axis(b, b(g.Concat, *parts, axis=axis), axis, 0, 2, 2 * len(parts) - 1)

    steps = [
        *[lambda: b(g.Transpose, pick(), perm=rng.choice(perms))] * 5,
        *[lambda: b(g.Sub, pick(), pick())] * 2,
        lambda: b(g.Sin, pick()),
        lambda: b(g.Softmax, pick(), axis=rng.randrange(3)),
        lambda: b(g.ReduceMax, pick(), axes=[rng.randrange(3)]),
        lambda: b(g.MatMul, b(g.Add, pick(), values[0]), weights(2, 2)),
        join,
    ]
    for _ in range(rng.randint(4, 30)):
        values.append(rng.choice(steps)())
    return [x for x in values[2:] if x.first_use is None or rng.random() < 0.05]


@pytest.mark.parametrize("seed", [*range(60), 285, 465, 503, 793])
def test_a_tangle_comes_to_rest(seed):
    rng = random.Random(seed)
    module = module_of(lambda b, *inputs: tangle(rng, b, *inputs), x=(2, 2, 2), z=(2, 2, 2))
    optimized = npuc.optimize(module)
    assert kinds_of(optimized).count("transpose") <= kinds_of(module).count("transpose")
    inputs = {"x": weights(2, 2, 2, seed=1), "z": weights(2, 2, 2, seed=2)}
    found, wanted = npuc.evaluate(optimized, inputs), npuc.evaluate(module, inputs)
    for name in wanted:
        np.testing.assert_allclose(found[name], wanted[name], atol=1e-4)
