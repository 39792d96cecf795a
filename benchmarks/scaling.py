"""How each stage's time and memory grow from 2,000 to 20,000 ops, on deep and wide graphs."""

import gc
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import npuc
import numpy as np
from measure import table
from npuc.compilation import run_steps
from npuc.dialects import graph as g
from npuc.dialects.levels import level_of
from npuc.dialects.module import new_function
from npuc.passes.options import Options
from npuc.pipeline import STEPS
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block

SIZES = 2_000, 20_000
Shape = Callable[[g.Builder, int], Sequence[g.Value]]


def _input(b: g.Builder, rows: int = 4) -> g.Value:
    return b.block.insert_arg(g.tensor(np.float32, (rows, 4)), len(b.block.args))


def _weights(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=(4, 4)).astype(np.float32)


def chain(b: g.Builder, ops: int) -> list[g.Value]:
    """A layer after each layer."""
    x = _input(b)
    for k in range(ops // 4):
        x = b(g.Sin, b(g.Tanh, b(g.MatMul, x, _weights(k))))
    return [x]


def pointwise(b: g.Builder, ops: int) -> list[g.Value]:
    """One kernel, with thousands of operands."""
    x = _input(b)
    for k in range(ops // 3):
        x = b(g.Tanh, b(g.Add, x, _weights(k)))
    return [x]


def readers(b: g.Builder, ops: int) -> list[g.Value]:
    """One value that every layer reads."""
    total = x = b(g.Softmax, _input(b), axis=0)
    for k in range(ops // 4):
        total = b(g.Max, total, b(g.Softmax, b(g.Add, x, _weights(k)), axis=1))
    return [total]


def concat(b: g.Builder, ops: int) -> list[g.Value]:
    """Thousands of results that are live together."""
    x = _input(b)
    parts = [b(g.Softmax, b(g.Add, x, _weights(k)), axis=k % 2) for k in range(ops // 3)]
    return [b(g.Concat, *parts, axis=0)]


def inputs(b: g.Builder, ops: int) -> list[g.Value]:
    """A concat of 5,000 inputs."""
    return [b(g.Tanh, b(g.Concat, *(_input(b) for _ in range(ops // 4)), axis=0))]


def split(b: g.Builder, ops: int) -> list[g.Value]:
    """A split into 5,000 outputs."""
    x = b(g.Softmax, _input(b, rows := ops // 4), axis=1)
    return [b(g.Tanh, g.slice_axis(b, x, 0, k, 1)) for k in range(rows)]


SHAPES = chain, pointwise, readers, concat, inputs, split


def built(shape: Shape, ops: int) -> ModuleOp:
    results = shape(g.Builder(block := Block()), ops)
    block.add_op(ReturnOp(*results))
    names = [f"x{k}" for k in range(len(block.args))], [f"y{k}" for k in range(len(results))]
    return ModuleOp([new_function(block, *names)])


def _stages(module: ModuleOp, folder: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    def as_text() -> Iterator[tuple[str, Callable[[], Any]]]:
        yield f"print `{level_of(module)}`", partial(npuc.save, module, folder / "model.mlir")
        yield f"parse `{level_of(module)}`", partial(npuc.load, folder / "model.mlir")

    arguments = enumerate(module.body.block.first_op.args)
    feeds = {f"x{k}": np.ones(x.type.static_shape, np.float32) for k, x in arguments}
    yield "export", partial(npuc.save, module, folder / "model.onnx")
    yield "import", partial(npuc.load, folder / "model.onnx")
    yield from as_text()
    for step in STEPS:
        yield f"`{step}`", partial(run_steps, module, [step], Options(), {})
        if step in ("plan-schedule", "tile", "allocate"):
            yield from as_text()
    program = npuc.Program(module)
    yield "`stats`", lambda: program.stats
    yield "first run", partial(program.run, feeds)


def _peak_kibibytes() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0])


def _seconds(shape: Shape, ops: int) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, work in _stages(built(shape, ops), Path(folder)):
            start = time.process_time()
            work()
            seconds[name] = time.process_time() - start
            if name.startswith("parse"):
                gc.collect()  # the copy that it read
    return seconds | {"**all**": sum(seconds.values())}


def _costs(shape: Shape, ops: int) -> dict[str, float]:
    """Each stage's time, and the memory that they add together to a fresh process."""
    gc.disable()  # as the commands do
    _seconds(shape, 12)  # loads every module
    before = _peak_kibibytes()
    return _seconds(shape, ops) | {"**memory**": _peak_kibibytes() - before}


def scaling(models: Sequence[Path]) -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        costs = [list(fresh.map(partial(_costs, shape), SIZES)) for shape in SHAPES]
    rows = [[name, *(large[name] / small[name] for small, large in costs)] for name in costs[0][0]]
    rows.append(["**all, s**", *(large["**all**"] for _, large in costs)])
    table(["growth", *(shape.__name__ for shape in SHAPES)], rows)
