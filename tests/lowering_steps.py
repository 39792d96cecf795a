"""Runs lowering passes one at a time, for two small machines."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from npuc.lowering.plan_schedule.bids import Appraiser
from npuc.lowering.plan_schedule.prices import Prices
from npuc.pipeline import OWN_PASSES
from npuc.targets.machine import load_target, record_target
from xdsl.context import Context

EDGE = replace(load_target("edge"), accumulators=8192)
BLOCKED = replace(load_target("mini"), f32_macs=64)
FLASH = replace(EDGE, dram_writable=False)


def run_passes(module, *names, **options):
    for name in names:
        OWN_PASSES[name]()(**options).apply(Context(), module)


def planned(model, target, objective, *, fuse=True):
    """A copy of the model, after `plan-schedule`."""
    module = model.clone()
    record_target(module, target)
    run_passes(module, *["operator-fusion"] * fuse)
    run_passes(module, "decompose-kernels", "outline-stages", "assign-layouts")
    run_passes(module, "plan-schedule", objective=str(objective))
    return module


@contextmanager
def choosing_at_random(seed):
    """The search takes any schedule that fits and has few nests, so that rare kinds get tried."""
    rng = np.random.default_rng(seed)
    with (
        patch.object(Prices, "scores", lambda prices, _: 1 + rng.random(prices.sram.shape)),
        patch.object(Appraiser, "least", lambda *_: 0),
    ):
        yield


def assert_close(got, want):
    assert list(got) == list(want)
    for name, expected in want.items():
        np.testing.assert_allclose(got[name], expected, atol=2e-4 * (1 + np.abs(expected).max()))


def traffic(program):
    return program.stats.dram_weight_bytes + program.stats.dram_activation_bytes
