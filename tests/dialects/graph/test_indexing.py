import npuc
import numpy as np
import pytest
from npuc.dialects import graph as g


@pytest.mark.parametrize("kind", [g.Gather, g.GatherElements])
def test_the_largest_unsigned_index_is_not_minus_one(kind):
    arrays = np.float32([1, 2]), np.uint64([2**64 - 1])
    with pytest.raises(npuc.NpucError, match="out of bounds"):
        g.evaluate(g.Builder()(kind, *arrays).owner, arrays)
