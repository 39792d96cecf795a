"""What the search finds, and what becomes of a schedule that a person has edited."""

import os
import re
from contextlib import suppress
from dataclasses import replace

import npuc
import numpy as np
import pytest
from lowering_steps import BLOCKED, EDGE, FLASH, assert_close, planned, run_passes
from npuc.dialects import graph as g
from npuc.dialects import loop
from npuc.dialects.module import entry, verify
from npuc.errors import DoesNotFit, NpucError
from npuc.lowering.plan_schedule.bids import Appraiser
from npuc.lowering.plan_schedule.routes import Routes
from npuc.lowering.plan_schedule.space import Nests
from npuc.targets.machine import load_target
from random_networks import random_network, viewing_network
from xdsl.rewriter import InsertPoint, Rewriter

SEEDS = range(int(os.environ.get("NPUC_SEEDS", "40")))


def loaded(tmp_path, text):
    (tmp_path / "model.mlir").write_text(text)
    return npuc.load(tmp_path / "model.mlir")


def convolutions(tmp_path, count):
    """One channel in and out, and eight between. An image of eight takes 128 KiB."""
    lines, channels = [], [1, *[8] * (count - 1), 1]
    for k in range(count):
        lines += [
            f"%w{k} = graph.constant 0.05 : tensor<{channels[k + 1]}x{channels[k]}x3x1xf32>",
            f"%x{k + 1} = graph.conv %x{k}, %w{k} {{pads = [1, 0, 1, 0]}}"
            f" : tensor<1x{channels[k + 1]}x512x8xf32>",
        ]
    image, body = "tensor<1x1x512x8xf32>", "\n".join(lines)
    text = f"func.func @main(%x0: {image}) -> {image} {{\n{body}\nreturn %x{count} : {image}\n}}"
    return loaded(tmp_path, text)


def test_twenty_kernels_roll_without_traffic_between_them(tmp_path):
    program = npuc.compile(convolutions(tmp_path, 20), EDGE, "64K", "traffic")
    assert program.stats.dram_activation_bytes == 2 * 512 * 8 * 4


@pytest.mark.parametrize("objective", ["sram", "cycles"])
def test_twenty_kernels_roll_in_less_sram_than_one_of_their_images(tmp_path, objective):
    program = npuc.compile(convolutions(tmp_path, 20), FLASH, "64K", objective)
    assert [len(nest.layers) for nest in program.profile.nests if nest.layers] == [20]


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 5])
def test_reusing_and_skipping_prices_changes_no_schedule(seed, monkeypatch):
    model, _ = random_network(seed + 4 * 10**6)
    target, objective = replace(EDGE, sram=200_000 >> seed % 4), ("cycles", "traffic")[seed % 2]
    quick = npuc.to_text(planned(model, target, objective))
    monkeypatch.setattr("npuc.lowering.plan_schedule.repeats._form", id)
    monkeypatch.setattr(Appraiser, "least", lambda *_: 0)
    monkeypatch.setattr(Appraiser, "glance", lambda *_: (0, None))
    assert npuc.to_text(planned(model, target, objective)) == quick


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 5])
def test_no_floor_is_above_a_price(seed, monkeypatch):
    model, _ = (random_network, viewing_network)[seed % 2](seed + 5 * 10**6)
    target = (EDGE, BLOCKED, FLASH, load_target("cortex-m4"))[seed // 2 % 4]
    add, gaps = Routes.add, []

    def checked(routes, start, end, price, step, rank):
        looks = [(price, step)] if isinstance(step[0], Nests) else []
        for floor, look in looks:
            closer = routes.refine(look) or ()
            gaps.extend(x - floor for x, (*_, option) in closer if option)
            looks += [(max(floor, x), priced) for x, priced in closer]
        add(routes, start, end, price, step, rank)

    monkeypatch.setattr(Routes, "add", checked)
    with suppress(DoesNotFit):
        planned(
            model, replace(target, sram=100_000 >> seed % 5), ("cycles", "traffic")[seed % 3 // 2]
        )
    assert min(gaps) > -1e-6


HOSTED = """
func.func @main(%x: tensor<64x64xf32>, %unread: tensor<16xf32>) -> tensor<64x64xf32> {
  %a = graph.cum_sum %x {axis = 0} : tensor<64x64xf32>
  %b = graph.cum_sum %a {axis = 1} : tensor<64x64xf32>
  %y = graph.cum_sum %b {axis = 0} : tensor<64x64xf32>
  %z = graph.add %y, %x : tensor<64x64xf32>
  return %z : tensor<64x64xf32>
}
"""


def test_a_host_that_shares_the_sram_needs_room_for_its_tensors(tmp_path):
    model, least = loaded(tmp_path, HOSTED), 3 * 64 * 64 * 4
    with pytest.raises(DoesNotFit, match=f"the least that would do is {least}"):
        npuc.compile(model, "micro", least - 1)
    program = npuc.compile(model, "micro", least, checked=True)
    assert program.stats.sram_bytes == least
    inputs = {"x": np.eye(64, dtype=np.float32), "unread": np.zeros(16, np.float32)}
    assert_close(program.run(inputs), npuc.evaluate(model, inputs))


SUMS = """
builtin.module attributes {npuc.level = "tiles"} {
  func.func @main(%x: tensor<4x6xf32>) -> tensor<4x1xf32> {
    %y = loop.tensor_nest {} {
      %out = loop.empty {resident = true} : tensor<4x1xf32>
      %all = loop.for %k = 0 to 6 step 2 iter_args(%sum = %out) {
        %in = loop.take %x[0 : 4, %k : %k + 2]
        %more = loop.tile [0 : 4, 0 : 1, %k : %k + 2] into %sum (%0 = %in) {
          %1 = graph.reduce_sum %0 {axes = [1]} : tensor<4x1xf32>
          graph.yield %1
        }
        loop.yield %more
      }
      loop.yield %all
    }
    func.return %y : tensor<4x1xf32>
  }
}
"""


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("0 to 6", "0 to 4", r"yields %all, whose element \[0, 0\] is not made"),
        ("0 to 6", "2 to 6", r"yields %all, whose element \[0, 0\] is not made"),
        ("%x[0 : 4", "%x[0 : 3", r"reads %in, whose element \[3, 0\] is not made"),
    ],
)
def test_loops_that_leave_a_gap_neither_run_nor_compile(tmp_path, old, new, complaint):
    inputs = {"x": np.ones((4, 6), np.float32)}
    assert npuc.evaluate(loaded(tmp_path, SUMS), inputs)["output0"].tolist() == [[6]] * 4
    edited = loaded(tmp_path, SUMS.replace(old, new))
    with pytest.raises(NpucError, match=complaint):
        npuc.evaluate(edited, inputs)
    with pytest.raises(NpucError, match=r"model\.mlir:\d+"):
        npuc.compile(edited).run(inputs)


def edit_sizes(nest, rng):
    if isinstance(nest, loop.Chain):
        axes = (
            {"axis": rng.integers(5), "strip_axis": rng.integers(4)} if rng.random() < 0.3 else {}
        )
        nest.set(**axes, rows=rng.integers(1, 9))
        nest.set(strip=rng.integers(9) * (nest.strip_axis >= 0))
    else:
        tile = [rng.integers(1, size + 2) if rng.random() < 0.5 else size for size in nest.tile]
        nest.set(tile=tile, loops=rng.permutation(len(tile)))
        nest.set(split_tile=[rng.integers(1, 9) for _ in nest.split_tile])


def edit_flag(nest, rng):
    stage = rng.choice([op for op in nest.body.ops if isinstance(op, g.StageOp)])
    op, name = [(stage, "resident"), (stage, "streams"), (nest, "double_buffer")][rng.integers(3)]
    op.set(**{name: not getattr(op, name)})


def edit_overwriting(nest, rng):
    read = [x for op in nest.body.ops for x in op.operands if x.owner.parent is not nest.body]
    if isinstance(nest, loop.Chain):
        nest.operands = [read[rng.integers(len(read))]]


def regroup(nest, earlier, kind, **attrs):
    """Put the ops of the earlier nests, and all since, into one new nest of some kind."""
    ops, op = [], earlier
    while op is not nest.next_op:
        ops.append(op)
        op = op.next_op
    block, place = type(nest.body)(), InsertPoint.after(nest)
    results = [x for op in ops for x in op.results]
    for op in ops:
        op.detach()
    block.add_ops(ops)
    outside = {x: [use for use in x.uses if not block.is_ancestor(use.operation)] for x in results}
    outside = {x: uses for x, uses in outside.items() if uses}
    block.add_op(loop.Yield.make(*outside))
    merged = kind.around(block, **attrs)
    Rewriter.insert_op(merged, place)
    for result, uses in zip(merged.results, outside.values(), strict=True):
        for use in uses:
            use.operation.operands[use.index] = result
    for op in ops:
        if isinstance(op, loop.PlannedNest):
            last = op.body.last_op
            values = list(last.operands)
            Rewriter.erase_op(last)
            Rewriter.inline_block(op.body, InsertPoint.before(op))
            Rewriter.replace_op(op, [], values)


def edit_nests(nest, rng):
    """Join a nest with the one before it, or not, and give it either kind."""
    earlier = nest.prev_op
    while earlier is not None and not isinstance(earlier, loop.PlannedNest):
        earlier = earlier.prev_op
    earlier = earlier if earlier is not None and rng.random() < 0.7 else nest
    shape = nest.results[-1].type.static_shape
    if rng.random() < 0.5:
        regroup(nest, earlier, loop.Tiled, tile=[rng.integers(1, size + 1) for size in shape])
    else:
        regroup(
            nest, earlier, loop.Chain, axis=rng.integers(len(shape) or 1), rows=rng.integers(1, 5)
        )


def try_an_edit(seed):
    """Give the reason for refusing a random edit, or else check that it computes the same."""
    model, inputs = random_network(seed + 3 * 10**6)
    rng = np.random.default_rng(seed)
    target = replace((EDGE, EDGE, FLASH)[seed % 3], sram=int(2 ** rng.uniform(12, 17)))
    try:
        module = planned(model, target, rng.choice(["cycles", "traffic"]))
    except DoesNotFit:
        module = planned(model, FLASH, "sram")
    nests = [op for op in entry(module).body.ops if isinstance(op, loop.PlannedNest)]
    if not nests:
        return "nothing to edit"
    edits = edit_sizes, edit_sizes, edit_flag, edit_overwriting, edit_nests, edit_nests
    rng.choice(edits)(rng.choice(nests), rng)
    try:
        verify(module)
        run_passes(module, "tile")
    except NpucError as error:
        return str(error)
    want = npuc.evaluate(model, inputs)
    verify(module)
    assert_close(npuc.evaluate(module, inputs), want)
    run_passes(module, "bufferize", "select-engines", "double-buffer")
    try:
        run_passes(module, "allocate")
    except NpucError as error:
        assert re.search(r"needs \d+ bytes of SRAM", str(error))
        return str(error)
    verify(module)
    assert_close(npuc.Program(module, checked=True).run(inputs), want)
    return None


def test_an_edited_schedule_is_refused_or_right():
    refusals = [reason for reason in map(try_an_edit, SEEDS) if reason]
    assert len(SEEDS) // 8 < len(refusals) < len(SEEDS) * 3 // 4
