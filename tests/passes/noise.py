"""An elementwise op that gives other results on each run, for noise.mlir."""

import numpy as np
from npuc.extend import Elementwise, FreshResults
from xdsl.irdl import traits_def


class Noise(Elementwise):
    name = "test.noise"
    traits = traits_def(FreshResults())

    def evaluate(self, x):
        return x + np.random.default_rng().random(x.shape, x.dtype)
