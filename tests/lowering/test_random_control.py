"""Branches, loops and variables keep their meaning through every pass, in any SRAM."""

import npuc
import pytest
from lowering_steps import EDGE, FLASH, assert_close, run_passes
from npuc.dialects.module import entry, verify
from npuc.errors import DoesNotFit
from npuc.formats.tensors import Signature
from npuc.pipeline import STEPS
from npuc.simulator.interpreter import interpret
from npuc.targets.machine import record_target
from random_control import RandomControl


def check_runs(program, model, maker):
    """The state is compared too, over several runs."""
    state = list(program.variables.values())
    for _ in range(3):
        inputs = {"x": maker.array(), "z": maker.array()}
        want = interpret(entry(model), Signature(model).ordered(inputs)[:2] + state, None)
        assert_close(program.run(inputs), Signature(model).named(want))
        assert_close(dict(enumerate(program.variables.values())), dict(enumerate(want[2:])))
        state = list(program.variables.values())


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 5, 8])
def test_a_program_runs_in_ample_and_in_the_least_sram(seed):
    maker, target = RandomControl(seed), (EDGE, FLASH)[seed % 2]
    model = maker.model()
    with pytest.raises(DoesNotFit) as refusal:
        npuc.compile(model, target, 16)
    least = refusal.value.least
    for sram in (None, least, least + 3 * maker.square.nbytes):
        program = npuc.compile(model, target, sram, checked=True)
        verify(program.module)
        assert program.stats.host_ops == 0
        assert program.stats.sram_bytes <= program.target.sram
        check_runs(program, model, maker)
        check_runs(npuc.Program(program.module), model, maker)


@pytest.mark.parametrize("seed", [13, 14])
def test_every_level_is_saved_and_runs(seed, tmp_path):
    maker = RandomControl(seed)
    model, inputs = maker.model(), {"x": maker.array(), "z": maker.array()}
    want = npuc.evaluate(model, inputs)
    record_target(model, (EDGE, FLASH)[seed % 2])
    for step in STEPS:
        run_passes(model, step)
        npuc.save(model, tmp_path / "level.mlir")
        text, model = npuc.to_text(model), npuc.load(tmp_path / "level.mlir")
        assert npuc.to_text(model).count("\n") == text.count("\n")
        assert_close(npuc.evaluate(model, inputs), want)
