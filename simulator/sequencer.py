"""The host's small part in a branch or a loop on buffers: it says which steps run next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import cast

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from ..dialects import loop
from ..dialects.graph import Array, Tensor
from ..dialects.graph.control import stacked
from ..dialects.graph.control_regions import failure
from ..dialects.locations import located
from .checker import Shadow
from .memory import Memory
from .recording import Step


@dataclass
class Sequencer:
    memory: Memory
    shadow: Shadow | None
    values: dict[SSAValue, Array]
    """The host's tensors."""
    fetch: Callable[[Sequence[SSAValue]], list[Array]]

    def step(self, op: loop.Control, steps_of: Callable[[Block], list[Step]]) -> Step:
        paths = list(map(steps_of, op.blocks))
        if isinstance(op, loop.Repeat):
            return partial(self._repeat, op, *paths)
        assert isinstance(op, loop.If)
        return partial(self._branch, op, paths)

    def _scalar(self, memory: loop.Memory, reader: Operation) -> int:
        self._expect(memory, reader)
        return self.memory.array(memory).item()

    def _expect(self, memory: loop.Memory, reader: Operation) -> None:
        if self.shadow and not loop.allocation(memory).is_constant:
            self.shadow.expect_whole(memory, reader)

    def _branch(self, op: loop.If, paths: Sequence[Sequence[Step]]) -> None:
        chosen = int(not self._scalar(op.condition, op))
        if fail := failure(block := op.blocks[chosen]):
            raise located(op, f"took a path that cannot run: {fail.reason}")
        for step in paths[chosen]:
            step()
        self.values.update(zip(op.results, self.fetch(op.yielded(block)), strict=True))

    def _repeat(self, op: loop.Repeat, steps: Sequence[Step]) -> None:
        """The steps are bound to fixed arrays, so a row is a copy here and not a moving address."""
        most, condition, index = op.turn_range[1], op.condition, op.turn
        if op.limit is not None:
            limit = max(self._scalar(op.limit, op), 0)
            most = limit if most is None else min(most, limit)
        rows, yields, ends = loop.rows_of(op.body), list[list[Array]](), op.yielded(op.body)
        read = [self._row_bytes(row) for row in rows if not row.fills]
        filled = [self._row_bytes(row) for row in rows if row.fills]
        if self.shadow:
            steps = self._checked(rows, steps, self.shadow)
        carried, state = [x for x, _ in op.iter_args], self.fetch([x for _, x in op.iter_args])
        for turn in islice(count(), most):
            if condition is not None and not self._scalar(condition, op):
                break
            if index is not None:
                self.values[index] = np.array(turn, np.int64)
            self.values.update(zip(carried, state, strict=True))
            for row, sequence in read:
                row[...] = sequence[turn]
            for step in steps:
                step()
            for row, sequence in filled:
                sequence[turn] = row
            state, row_ends = self.fetch(ends[: len(state)]), ends[len(state) :]
            yields += [self.fetch(row_ends)] if row_ends else []
        results = *state, *stacked(op, yields, cast("list[Tensor]", op.result_types[len(state) :]))
        self.values.update(zip(op.results, results, strict=True))

    def _row_bytes(self, row: loop.Row) -> tuple[Array, Array]:
        """Its own bytes, and those of each row of its sequence."""
        size, whole = row.type.nbytes, row.base.type.nbytes
        sequence = self.memory.bytes_of(row.base)[: whole - whole % size].reshape(-1, size)
        return self.memory.bytes_of(row)[:size], sequence

    def _checked(
        self, rows: Sequence[loop.Row], steps: Sequence[Step], shadow: Shadow
    ) -> list[Step]:
        """Each turn must make the rows that it fills, and leave the sequences as they were."""
        before, after = list[Step](), list[Step]()
        for row in rows:
            before.append(partial(shadow.bytes_of(row).fill, 0))
            before.append(partial(shadow.fill, (row.base if row.fills else row).result))
            after += [partial(self._expect, x.result, row) for x in (row, row.base)]
        return [*before, *steps, *after]
