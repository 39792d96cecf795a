"""Turns each execution of an instruction into a closure over NumPy views, once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import getitem
from typing import Any

import numpy as np

from ..dialects import graph as g
from ..dialects import loop
from ..dialects.body import Body
from ..dialects.graph import Access, Array, Box, Op
from .memory import Memory, Views
from .trace import Executions, boxes_read

Step = Callable[[], Any]
Call = tuple[Callable[..., Any], tuple[int, ...], int]
"""A function, the registers that it reads, and the one that it writes."""


def closures(executions: Executions, memory: Memory) -> list[Step]:
    op, target = executions.op, executions.target
    written = memory.views(target)
    read = [memory.views(source) for source in executions.sources]
    axes = [source.rolls for source in executions.sources]
    if isinstance(op, loop.Compute):
        return _BodyCompiler(op.body, executions).steps(written, target.rolls, read, axes)
    assert isinstance(op, loop.Copy)
    if not read:
        fill = np.array(op.fill).astype(op.target.type.dtype)
        return [_together([partial(np.copyto, part, fill) for part in parts]) for parts in written]
    pairs = zip(written, read[0], strict=True)
    return [_copy(to, target.rolls, source, axes[0]) for to, source in pairs]


def _together(steps: Sequence[Step]) -> Step:
    return steps[0] if len(steps) == 1 else lambda: [step() for step in steps]


def _split_like(array: Array, parts: Views, axis: int) -> Views:
    if len(parts) == 1:
        return (array,)
    outer, cut = (slice(None),) * axis, parts[0].shape[axis]
    return array[(*outer, slice(cut))], array[(*outer, slice(cut, None))]


def _store(parts: Views, axis: int, array: Array) -> None:
    for part, values in zip(parts, _split_like(array, parts, axis), strict=True):
        part[...] = values


def _join(axis: int, first: Array, second: Array) -> Array:
    shape = list(first.shape)
    shape[axis] += second.shape[axis]
    joined = np.empty_like(max(first, second, key=np.size), shape=shape)
    for part, values in zip(
        _split_like(joined, (first, second), axis), (first, second), strict=True
    ):
        part[...] = values
    return joined


def _copy(to: Views, to_axis: int, source: Views, source_axis: int) -> Step:
    if len(to) > 1 and len(source) > 1:
        return lambda: _store(to, to_axis, _join(source_axis, *source))
    if len(source) > 1:
        to = _split_like(to[0], source, source_axis)
    else:
        source = _split_like(source[0], to, to_axis)
    return _together([partial(np.copyto, a, b) for a, b in zip(to, source, strict=True)])


def _over(function: np.ufunc, spent: int, *operands: Array) -> Array:
    return function(*operands, out=operands[spent])


def _run(calls: Sequence[Call], initial: list[Any]) -> None:
    registers = initial.copy()
    for function, arguments, result in calls:
        registers[result] = function(*[registers[k] for k in arguments])


class _BodyCompiler:
    """Compiles a body to calls on registers, each of which holds a box of one value."""

    def __init__(self, body: Body, executions: Executions) -> None:
        self.body, self.boxes, self.continues = body, executions.box, executions.continues
        self._listed: dict[Any, list[Box]] = {}
        self.held: dict[Any, Access] = dict(zip(body.operands, body.accesses, strict=True))
        self.held |= {op.result: access for op, access in body.computed.items()}
        self.register = {value: k for k, value in enumerate(self.held)}

    def _boxes(self, value: Any, access: Access) -> list[Box]:
        key = value.type.shape, access
        if key not in self._listed:
            starts, stops = (ends.tolist() for ends in boxes_read(access, key[0], self.boxes))
            self._listed[key] = [
                tuple(zip(*pair, strict=True)) for pair in zip(starts, stops, strict=True)
            ]
        return self._listed[key]

    def steps(
        self,
        written: Sequence[Views],
        axis: int,
        read: Sequence[Sequence[Views]],
        axes: Sequence[int],
    ) -> list[Step]:
        steps: list[Step] = []
        for turn, target in enumerate(written):
            self.turn, self.calls = turn, list[Call]()
            self.initial: list[Any] = [None] * len(self.register)
            for k, (views, rolls) in enumerate(zip(read, axes, strict=True)):
                self.initial[k] = views[turn][0]
                if len(views[turn]) > 1:
                    self.calls.append((partial(_join, rolls, *views[turn]), (), k))
            for op in self.body.ops:
                self._compute(op)
            self._finish(target, axis, self.continues[turn])
            steps.append(partial(_run, self.calls, self.initial))
        return steps

    def _new(self, value: Any = None) -> int:
        self.initial.append(value)
        return len(self.initial) - 1

    def _read(self, value: Any, access: Access) -> int:
        """The register with the box of `value` that `access` reads."""
        if access == self.held[value]:
            return self.register[value]
        wanted, held = (
            self._boxes(value, access)[self.turn],
            self._boxes(value, self.held[value])[self.turn],
        )
        index = tuple(
            slice(a - base, z - base) for (a, z), (base, _) in zip(wanted, held, strict=True)
        )
        self.calls.append(
            (getitem, (self.register[value], self._new(index)), result := self._new())
        )
        return result

    def _compute(self, op: Op) -> None:
        result, access = self.register[op.result], self.body.computed[op]
        if isinstance(op, g.Constant):
            box = self._boxes(op.result, access)[self.turn] if access else ()
            self.initial[result] = op.array[(*(slice(*ends) for ends in box), ...)]
            return
        reads = list(zip(op.inputs, self.body.reads[op], strict=True))
        arguments = tuple(self._read(value, access) for value, access in reads)
        if op.is_elementwise:
            function: Any = op.tile((), ())
        else:
            boxes = [self._boxes(value, access)[self.turn] for value, access in reads]
            function = op.tile(self._boxes(op.result, access)[self.turn], boxes)
        if isinstance(function, np.ufunc):
            spent = [k for k, value in enumerate(op.inputs) if self._is_spent(value, op)]
            if spent and op.result is not self.body.result:
                function = partial(_over, function, spent[0])
        self.calls.append((function, arguments, result))

    def _is_spent(self, value: Any, reader: Op) -> bool:
        """Whether an operand is a fresh array like the result, which its reader may overwrite."""
        maker = value.owner
        fresh = isinstance(maker, Op) and (
            isinstance(maker.evaluate, np.ufunc) or maker.engine == "mac"
        )
        alike = value.type == reader.result.type and value.type.rank > 0
        return (
            fresh and alike and value.has_one_use() and self.held[value] == self.held[reader.result]
        )

    def _finish(self, target: Views, axis: int, continues: bool) -> None:
        body = self.body
        result = self._read(body.result, body.needed[body.result])
        if continues and body.anchor is not None:
            held = self._new(target[0])
            if len(target) > 1:
                self.calls.append((partial(_join, axis, *target), (), held))
            self.calls.append((body.anchor.combine or np.add, (held, result), result))
        function, arguments, last = self.calls[-1] if self.calls else (None, (), -1)
        if isinstance(function, np.ufunc) and last == result and len(target) == 1:
            self.calls[-1] = partial(function, out=target[0]), arguments, last
        elif len(target) == 1:
            self.calls.append((partial(target[0].__setitem__, ...), (result,), result))
        else:
            self.calls.append((partial(_store, target, axis), (result,), result))
