"""Which views count as one operand, and so may share a tile."""

import numpy as np
from npuc.dialects import graph as g
from npuc.lowering.reading.layout import Layout
from xdsl.ir import Block


def test_views_are_one_operand_only_if_they_read_the_same_bits():
    block = Block(arg_types=[g.tensor(np.float32, [4])])
    b, (x,), layout = g.Builder(block), block.args, Layout()
    first, twin, negative = (
        layout.operand(b(g.Pad, x, before=[1], after=[1], value=fill)) for fill in (0.0, 0.0, -0.0)
    )
    assert first is twin
    assert first != negative
    assert layout.operand(b(g.Transpose, x, perm=[0])) is layout.operand(x)
