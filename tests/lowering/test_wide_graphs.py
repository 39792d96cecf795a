"""Ops with many operands. Each piece of a concat is a copy in every turn of its nest."""

import npuc
import numpy as np
import pytest
from npuc.compilation import run_steps
from npuc.dialects import loop
from npuc.dialects.module import entry
from npuc.lowering.plan_schedule import prices
from npuc.passes.options import Options
from npuc.pipeline import STEPS
from xdsl.ir import OpOperands

PIECES = 70


@pytest.fixture
def concat(tmp_path):
    names, whole = [f"%x{k}" for k in range(PIECES)], f"tensor<1x{64 * PIECES}x8xf32>"
    (path := tmp_path / "model.mlir").write_text(
        f"""func.func @main({", ".join(f"{x}: tensor<1x64x8xf32>" for x in names)}) -> {whole} {{
          %c = graph.concat {", ".join(names)} {{axis = 1}} : {whole}
          %y = graph.clamp %c {{min = 0.0}} : {whole}
          return %y : {whole}
        }}"""
    )
    return npuc.load(path)


def instructions(program):
    nests = (op for op in entry(program.module).walk() if isinstance(op, loop.Nest))
    return max(loop.length(nest.body) for nest in nests)


def test_a_nest_stays_within_the_limit_on_copies(concat, monkeypatch):
    assert instructions(npuc.compile(concat, sram="64K")) > 1000
    monkeypatch.setattr(prices, "MOST_COPIES", 700)
    program = npuc.compile(concat, sram="64K")
    assert instructions(program) <= 1000
    parts = np.random.default_rng(0).normal(size=(PIECES, 1, 64, 8)).astype(np.float32)
    (y,) = program.run({f"x{k}": part for k, part in enumerate(parts)}).values()
    np.testing.assert_array_equal(y, np.maximum(np.concatenate(parts, 1), 0))


@pytest.mark.parametrize("piece", [1, 17, 34, 35, PIECES - 1])
def test_a_missing_piece_is_refused(concat, piece):
    module = npuc.compile(concat, sram="64K").module
    copies = (op for op in module.walk() if isinstance(op, loop.Transfer))
    missing = next(op for op in copies if op.starts == (0, 64 * piece, 0))
    missing.parent.erase_op(missing)
    inputs = {f"x{k}": np.zeros((1, 64, 8), np.float32) for k in range(PIECES)}
    with pytest.raises(npuc.NpucError, match="reads"):
        npuc.Program(module).run(inputs)


def test_lowering_changes_the_operands_of_a_wide_op_at_once(tmp_path, monkeypatch):
    """xDSL copies them all to change one, so doing that for each would be quadratic."""
    row, numbers = "tensor<1x4xf32>", range(PIECES)
    rows = ", ".join([row] * PIECES)
    (path := tmp_path / "model.mlir").write_text(
        f"func.func @main({', '.join(f'%x{k}: {row}' for k in numbers)}) -> ({rows}) {{"
        + "".join(f"%y{k} = graph.tanh %x{k} : {row}\n" for k in numbers)
        + f"return {', '.join(f'%y{k}' for k in numbers)} : {rows} }}"
    )
    module, steps = npuc.load(path), list(STEPS)
    run_steps(module, steps[: steps.index("tile")], Options(), {})
    widths, change = [], OpOperands.__setitem__

    def counting(operands, index, value):
        widths.append(len(operands))
        change(operands, index, value)

    monkeypatch.setattr(OpOperands, "__setitem__", counting)
    run_steps(module, steps[steps.index("tile") :], Options(), {})
    assert PIECES not in widths
    outputs = npuc.Program(module).run({f"x{k}": np.full((1, 4), k / 99, "f") for k in numbers})
    found = [y[0, 0] for y in outputs.values()]
    np.testing.assert_allclose(found, np.tanh(np.arange(PIECES) / 99), atol=1e-6)
