"""Every op keeps another tool's attributes through its custom form."""

import npuc
import pytest
from lowering_steps import EDGE, planned, run_passes
from random_control import RandomControl
from random_networks import random_network
from xdsl.dialects.builtin import StringAttr


def marks(module):
    ours = (op for op in module.walk() if op.dialect_name() not in ("builtin", "func"))
    return [(op, op.attributes.get("my.note")) for op in ours]


@pytest.mark.parametrize(
    "make", [lambda seed: random_network(seed)[0], lambda seed: RandomControl(seed).model()]
)
@pytest.mark.parametrize("seed", range(2))
def test_a_note_on_each_op_comes_back(make, seed, tmp_path):
    module = planned(make(seed), EDGE, "sram")
    for passes in ([], ["tile"], ["bufferize"], ["lower-to-npu"]):
        run_passes(module, *passes)
        for op, _ in marks(noted := module.clone()):
            op.attributes["my.note"] = StringAttr("kept")
        npuc.save(noted, path := tmp_path / "noted.mlir")
        assert not {op.name for op, note in marks(npuc.load(path)) if note is None}
