"""Seeded random networks give the same results as C, on all three targets."""

import npuc
import numpy as np
import pytest
from c_programs import TARGETS, built, seeds
from lowering_steps import assert_close, choosing_at_random
from npuc.dialects.module import entry
from npuc.formats.tensors import Signature
from npuc.simulator.interpreter import interpret
from random_control import RandomControl
from random_networks import random_network, viewing_network
from tflite_models import SAME, VALID, Model, assert_same
from tflite_networks import random_tflite_network


def pick(m, *choices):
    return choices[m.rng.integers(len(choices))]


def layer(m, x, shape):
    """One more layer or block, and the shape of its result."""
    _, height, width, channels = shape
    kernel = pick(m, (1, 1), (1, 1), (3, 3), (3, 3), (5, 1), (2, 3), (4, 4))
    stride = pick(m, (1, 1), (1, 1), (2, 2), (1, 2))
    fits = kernel[0] <= height and kernel[1] <= width
    padding = pick(m, SAME, VALID) if fits else SAME
    window = {"stride": stride, "padding": padding, "activation": pick(m, 0, 1, 1, 3)}
    spare = [(k - 1) * (padding == VALID) for k in kernel]
    image = [-((n - size) // s) for size, n, s in zip(shape[1:3], spare, stride, strict=True)]
    outputs = pick(m, 1, 3, 4, 8, 13, 16, 18, 40, 70)
    match pick(m, "conv", "conv", "depthwise", "depthwise", "residual", "pool", "add"):
        case "conv":
            y = m.conv(x, (outputs, *kernel, channels), per_channel=pick(m, True, False), **window)
            return y, (shape[0], *image, outputs)
        case "depthwise":
            y = m.conv(x, (1, *kernel, channels), depthMultiplier=1, **window)
            return y, (shape[0], *image, channels)
        case "residual":
            y = m.conv(m.conv(x, (outputs, 1, 1, channels)), (channels, *kernel, outputs))
            return m.op(pick(m, "ADD", "SUB"), pick(m, [x, y], [y, x])), shape
        case "pool":
            kind, size = pick(m, "MAX_POOL_2D", "AVERAGE_POOL_2D"), pick(m, 2, 3)
            sizes = {"filterHeight": size, "filterWidth": size, "strideH": 2, "strideW": 2}
            y = m.move(kind, [x], "Pool2D", padding=SAME, **sizes)
            return y, (shape[0], -(-height // 2), -(-width // 2), channels)
    return m.op("ADD", [x, m.op("HARD_SWISH", [x])], "Add"), shape


def integer_network(seed):
    m = Model("uint8" if seed % 7 == 6 else "int8", seed)
    shape = pick(m, 1, 1, 1, 2), pick(m, 5, 12, 21), pick(m, 1, 5, 8, 11), pick(m, 1, 3, 8, 20)
    ends = [m.input(*shape)]
    for _ in range(pick(m, 2, 4, 6)):
        y, shape = layer(m, ends[-1], shape)
        ends.append(y)
    mean = m.op("MEAN", [ends[-1], m.integers([1, 2])], "Reducer")
    weights = m.parameters(mean, (pick(m, 2, 10, 33), shape[3]), 0, pick(m, True, False))
    logits = m.op("FULLY_CONNECTED", [mean, *weights], "FullyConnected")
    scores = m.op("SOFTMAX", [logits], "Softmax", beta=1, grid=(1 / 256, m.lowest))
    m.graph.outputs = sorted({logits, scores, ends[-1], pick(m, *ends[1:])})
    return m


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", seeds(5))
def test_integer_networks_match_litert_bit_for_bit(seed, target, tmp_path):
    m = integer_network(seed)
    (inputs, wanted), model = m.reference(), npuc.load(m.save(tmp_path))
    program = built(model, target, pick(m, 16, 16, 6000, None))
    assert_same(program.run(inputs), wanted)
    assert program.executable.measured.stack_bytes < 1024
    assert program.stats.sram_bytes <= program.target.sram


@pytest.mark.parametrize("seed", seeds(6))
def test_networks_of_views_and_elementwise_ops_match_litert(seed, tmp_path):
    m = random_tflite_network(seed)
    (inputs, wanted), model = m.reference(), npuc.load(m.save(tmp_path))
    assert_same(built(model, TARGETS[seed % 3], pick(m, 16, None)).run(inputs), wanted)


@pytest.mark.parametrize("seed", seeds(6))
def test_float_networks_match_the_graph(seed):
    model, inputs = random_network(seed)
    rng = np.random.default_rng(seed)
    sram, objective = int(2 ** rng.uniform(11, 18)), rng.choice(["cycles", "traffic", "sram"])
    program = built(model, TARGETS[seed % 3], sram, objective)
    assert_close(program.run(inputs), npuc.evaluate(model, inputs))
    assert program.executable.measured.stack_bytes < 1024


@pytest.mark.parametrize("seed", seeds(4))
def test_chains_through_views_match_the_graph(seed):
    model, inputs = viewing_network(seed)
    with choosing_at_random(seed):
        program = built(model, "cpu", 2**20, "traffic")
    assert_close(program.run(inputs), npuc.evaluate(model, inputs))


@pytest.mark.parametrize("seed", seeds(6))
def test_branches_loops_and_state_match_the_graph_over_several_runs(seed):
    maker = RandomControl(seed)
    model = maker.model()
    program = built(model, TARGETS[seed % 3], 16 if seed % 2 else None)
    for _ in range(3):
        inputs, state = {"x": maker.array(), "z": maker.array()}, [*program.variables.values()]
        want = interpret(entry(model), Signature(model).ordered(inputs)[:2] + state, None)
        assert_close(program.run(inputs), Signature(model).named(want))
        assert_close(dict(enumerate(program.variables.values())), dict(enumerate(want[2:])))
