"""Each TFLite operator gives the bits of LiteRT's reference kernel, at every level."""

import os

import npuc
import pytest
from npuc.formats.tflite.node import FAMILIES, converters_in
from tflite_cases import CASES, built
from tflite_models import assert_same

SEEDS = int(os.environ.get("NPUC_TEST_SEEDS", "2"))


@pytest.mark.parametrize("name", CASES)
def test_operator_matches_reference(name, tmp_path):
    for seed in range(SEEDS):
        m = built(name, seed)
        (inputs, wanted), model = m.reference(), npuc.load(m.save(tmp_path))
        assert_same(npuc.evaluate(model, inputs), wanted)
        assert_same(npuc.evaluate(npuc.optimize(model), inputs), wanted)


@pytest.mark.parametrize("name", CASES)
def test_operator_matches_reference_on_the_npu(name, tmp_path):
    """A model without floats gets an NPU without them. State lasts until it is reset."""
    m = built(name, SEEDS)
    model, target = npuc.load(m.save(tmp_path)), "edge" if m.has_floats else "mini"
    program = npuc.compile(model, target, sram="8K", checked=True)
    steps = m.references(3 if m.has_state else 1)
    for inputs, wanted in steps:
        assert_same(program.run(inputs), wanted)
    if m.has_state:
        program.reset()
        assert_same(program.run(steps[0][0]), steps[0][1])
    assert program.stats.host_ops == 0


def test_every_operator_has_a_case():
    from tflite import opcode2name

    codes = (code.builtinCode for name in CASES for code in built(name, 0).model.operatorCodes)
    known = {kind for family in FAMILIES for kind in converters_in(family)}
    assert set(map(opcode2name, codes)) == known - {"CUSTOM"}
