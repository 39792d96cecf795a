"""Runs a function of loop nests: a `loop` function, or an `npu` program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.traits import IsTerminator

from ..collector import collector_paused
from ..dialects import graph as g
from ..dialects import loop
from ..dialects.module import entry, located
from ..targets.machine import recorded_target
from .checker import Shadow
from .constants import Constants
from .counters import check_machine
from .instructions import closures
from .interpreter import Host, run_op
from .memory import Memory
from .merging import merged
from .recording import Recorder, Step
from .sequencer import Sequencer
from .trace import Executions, unroll


class Simulation:
    """A program on its machine.

    `checked` makes every read prove that it finds its operand. `merges` lets the turns of a nest
    run together, and records their NumPy calls for later runs.
    """

    def __init__(
        self, module: ModuleOp, host: Host, checked: bool = False, merges: bool = False
    ) -> None:
        self.merges = merges and not checked
        self.function, self.host, self.checked = entry(module), host, checked
        self.target, self._block = recorded_target(module), self.function.body.block
        self._values: dict[SSAValue, Any] = {}

    @cached_property
    def _allocations(self) -> list[loop.Allocation]:
        return [op for op in loop.walk(self.function) if isinstance(op, loop.Allocation)]

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        """The inputs must have the declared shapes."""
        steps = self._steps
        self._values.update(zip(self._block.args, inputs, strict=True))
        try:
            with np.errstate(all="ignore"):
                for step in steps:
                    step()
            return self._fetch(g.yielded(self._block))
        finally:
            self._values.clear()

    @cached_property
    @collector_paused()
    def _steps(self) -> list[Step]:
        loop.check_dataflow(list(self._block.ops))  # it may have been edited in Python
        self._memory = Memory(self._allocations, self.target.sram)
        self._constants, self._tape = Constants(), Recorder()
        self._shadow = Shadow(self._memory) if self.checked else None
        return self._block_steps(self._block)

    def _block_steps(self, block: Block) -> list[Step]:
        steps: list[Step] = []
        for op in block.ops:
            if isinstance(op, loop.Nest):
                steps += self._nest_steps(op)
            elif isinstance(op, loop.Control):
                sequencer = Sequencer(self._memory, self._shadow, self._values, self._fetch)
                steps.append(sequencer.step(op, self._block_steps))
            elif isinstance(op, loop.Allocation) and op.initial and not op.is_constant:
                steps.append(partial(self._place, op))
            elif isinstance(op, loop.Read):
                steps.append(partial(self._read, op))
            elif isinstance(op, g.Op) and not isinstance(op, g.Constant):
                steps.append(partial(self._on_host, op))
            elif not isinstance(op, loop.Storage | g.Constant) and not op.has_trait(IsTerminator):
                raise located(op, "cannot run beside nests; a pass must replace it first")
        return steps

    def _nest_steps(self, nest: loop.Nest) -> list[Step]:
        trace = unroll(nest)
        for executions in trace:
            check_machine(executions.op, executions.extents.max(0).tolist(), self.target)
        if self.merges:
            steps = merged(nest, trace, self._memory, self._constants, self._tape)
            if steps is not None:
                return steps
        running = partial(closures, memory=self._memory, tape=self._tape if self.merges else None)
        makers: list[Callable[[Executions], list[Step]]] = [running]
        makers += [self._shadow.checks] if self._shadow else []
        ordered = [
            entry
            for executions in trace
            for make in makers
            for entry in zip(executions.order.tolist(), make(executions), strict=True)
        ]
        return [step for _, step in sorted(ordered, key=lambda entry: entry[0])]

    def _fetch(self, values: Sequence[SSAValue]) -> list[Any]:
        return [self._values[x] if x in self._values else g.array_of(x) for x in values]

    def _read(self, op: loop.Read) -> None:
        if self._shadow and not loop.allocation(op.source).is_constant:
            self._shadow.expect_whole(op.source, op)
        self._values[op.result] = self._memory.array(op.source).copy()

    def _place(self, memory: loop.Allocation) -> None:
        self._memory.array(memory.result)[...] = self._fetch(memory.values)[0]
        if self._shadow:
            self._shadow.fill(memory.result)

    def _on_host(self, op: g.Op) -> None:
        results = run_op(op, self._fetch(op.inputs), self.host)
        self._values.update(zip(op.results, results, strict=True))
