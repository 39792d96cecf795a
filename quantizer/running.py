"""Runs a float graph one op at a time, so that a pass can watch or change each value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from ..dialects import graph as g
from ..dialects.graph import Array, Op, Value
from ..dialects.graph.replay import Replay
from ..dialects.module import entry, input_names, inputs_of
from ..formats.onnx import run_opaque
from ..passes.specialize import bind_symbols, specialize
from ..simulator.interpreter import run_op
from .samples import Sample

Progress = Callable[[str, float], object]
"""Told what is being done, and the share of it that is finished."""
Sized = dict[Op, Op]
"""For each op, its twin with one sample's sizes in place of symbols."""
Values = dict[Value, Array]
Trace = Iterator[tuple[Value, Array]]

_MOST_SIZES = 16
"""Each sample may have sizes of its own, and so a graph of its own."""


def quietly(activity: str, share: float) -> None:
    pass


class Runner:
    def __init__(self, module: ModuleOp) -> None:
        self.function, self.host = entry(module), run_opaque(module)
        block = self.function.body.block
        self.inputs, self.outputs = list(inputs_of(self.function).values()), g.yielded(block)
        self.ops = [op for op in g.body_ops(block) if not isinstance(op, g.Constant)]
        self.constants = {op.result: op.array for op in block.ops if isinstance(op, g.Constant)}
        self.last_reader = {x: op for op in block.ops for x in op.operands}
        self._sized: dict[tuple[int, ...], Sized] = {}
        self._replays: dict[Op, Replay] = {}

    def sized(self, sample: Sample) -> Sized:
        shapes = zip(input_names(self.function), sample, strict=True)
        sizes = bind_symbols(self.function, {name: getattr(x, "shape", ()) for name, x in shapes})
        if (key := tuple(sizes.values())) not in self._sized:
            if len(self._sized) == _MOST_SIZES:
                self._sized, self._replays = {}, {}
            twin = self.function.clone() if sizes else self.function
            if sizes:
                specialize(twin, sizes)
            pairs = (g.body_ops(function.body.block) for function in (self.function, twin))
            self._sized[key] = dict(zip(*pairs, strict=True))
        return self._sized[key]

    def run(self, op: Op, operands: Sequence[Array]) -> Sequence[Array]:
        if type(op).decompose is Op.decompose:
            return run_op(op, operands, self.host)
        if op not in self._replays:  # its primitives take longer to build than to run once
            self._replays[op] = Replay(_alone(op), partial(run_op, host=self.host))
        return self._replays[op](operands)

    def start(self, sample: Sample) -> Values:
        return self.constants | dict(zip(self.inputs, sample, strict=True))

    def advance(self, op: Op, results: Sequence[Array], values: Values) -> None:
        """Enter an op's results, and drop what nothing later reads."""
        values.update(zip(op.outputs, results, strict=True))
        for x in op.inputs:
            if self.last_reader[x] is op:
                values.pop(x, None)

    def trace(self, sample: Sample) -> Trace:
        """Each input, and then each result, with its value on this sample."""
        sized, values = self.sized(sample), self.start(sample)
        yield from zip(self.inputs, sample, strict=True)
        for op in self.ops:
            results = self.run(sized[op], [values[x] for x in op.inputs])
            yield from zip(op.outputs, results, strict=True)
            self.advance(op, results, values)


def _alone(op: Op) -> Block:
    block = Block(arg_types=[x.type for x in op.inputs])
    block.add_op(g.Yield.create(operands=g.Builder(block).many_like(op, *block.args)))
    return block
