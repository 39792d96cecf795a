"""Turns each execution of an instruction into a closure over NumPy views, once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat, starmap
from typing import Any

import numpy as np

from ..dialects import graph as g
from ..dialects import loop
from ..dialects.body import Body
from ..dialects.graph import Access, Array, Box, Op, Value
from ..dialects.graph.half import rounded, through_float32
from ..dialects.graph.tape import AT_ONCE, Tape
from .memory import Memory, Views
from .recording import Recorder, Step
from .trace import Boxes, Executions, boxes_read, continuing

Call = tuple[Callable[..., Any], tuple[int, ...], int]
"""A function, the registers that it reads, and the one that it writes."""
_MOST_RECORDED = 16
"""Of an instruction's turns. Each recorded call holds its own views."""


def closures(executions: Executions, memory: Memory, tape: Recorder | None) -> list[Step]:
    """A step for each execution."""
    op, target = executions.op, executions.target
    written = memory.views(target)
    read = [memory.views(source) for source in executions.sources]
    if isinstance(op, loop.Computation):
        rings = [touch.ring for touch in executions.touches]
        turns = _BodyCompiler(op.body, executions.box).programs(written, read, rings)
        if tape and len(written) <= _MOST_RECORDED:
            return [_together(_record(*turn, tape)) for turn in turns]
        return [partial(_run, *turn) for turn in turns]
    assert isinstance(op, loop.Transfer)
    if not read:
        fill = np.array(op.fill).astype(op.target.type.dtype)
        return [_together([partial(np.copyto, part, fill) for part in parts]) for parts in written]
    picked, ring = read[0], executions.sources[0].ring
    if op.axes:
        picked, ring = [list(map(op.arranged, parts)) for parts in picked], op.axes[ring]
    pairs = zip(written, picked, strict=True)
    return [_copy(to, target.ring, source, ring) for to, source in pairs]


def recorded(
    body: Body,
    boxes: Boxes,
    written: Sequence[Views],
    read: Sequence[Sequence[Views]],
    tape: Recorder,
) -> list[Step]:
    """The steps for some boxes, of which none wraps around a ring."""
    turns = _BodyCompiler(body, boxes).programs(written, read, [-1] * (1 + len(read)))
    return [step for turn in turns for step in _record(*turn, tape)]


def _record(calls: Sequence[Call], registers: list[Any], tape: Recorder) -> list[Step]:
    """Calls are recorded up to the first whose result has no fixed place."""
    with tape.scope():
        for done, (function, arguments, result) in enumerate(calls):
            if not _takes(function, "tape"):
                tape.call(_run, calls[done:], registers)
                break
            registers[result] = function(*[registers[k] for k in arguments], tape=tape)
    return tape.taken()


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


def _accumulate(combine: Callable[..., Array], parts: Views, axis: int, array: Array) -> None:
    for part, values in zip(parts, _split_like(array, parts, axis), strict=True):
        combine(part, values, out=part)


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


def _takes(function: Callable[..., Any], keyword: str) -> bool:
    while isinstance(function, partial):
        function = function.func
    return keyword in (getattr(function, "__kwdefaults__", None) or ())


def _takes_out(function: Callable[..., Any]) -> bool:
    """Whether it can be told where to write, which may be over an operand."""
    return isinstance(function, np.ufunc) or _takes(function, "out")


def _is_half_ufunc(op: object) -> bool:
    return isinstance(op, g.Elementwise) and op.is_half_ufunc


def _kept_wide(op: Op) -> Callable[..., Array] | None:
    """For a float16 that all its readers would widen: a function that gives it as a float32."""

    def widens(reader: object) -> bool:
        is_cast = isinstance(reader, g.Cast) and reader.result.type.dtype == np.float32
        return is_cast or _is_half_ufunc(reader)

    if op.result.type.dtype != np.float16 or not all(widens(x.operation) for x in op.result.uses):
        return None
    if isinstance(op, g.Cast) and op.x.type.dtype == np.float32:
        return rounded
    return partial(through_float32, op.evaluate, wide=True) if _is_half_ufunc(op) else None


def _into(function: Callable[..., Any], y: Array, *operands: Array, tape: Tape = AT_ONCE) -> Array:
    tape.call(function, *operands, out=y)
    return y


def _over(function: Callable[..., Any], k: int, *operands: Array, tape: Tape = AT_ONCE) -> Array:
    return _into(function, operands[k], *operands, tape=tape)


def _beside(function: Callable[..., Any], k: int, *operands: Array, tape: Tape = AT_ONCE) -> Array:
    return _into(function, tape.like(operands[k]), *operands, tape=tape)


def _part(x: Array, index: tuple[slice, ...], *, tape: Tape = AT_ONCE) -> Array:
    return x[index]


def _copy_out(x: Array, *, out: Array) -> None:
    out[...] = x


def _run(calls: Sequence[Call], initial: list[Any]) -> None:
    registers = initial.copy()
    for function, arguments, result in calls:
        registers[result] = function(*[registers[k] for k in arguments])


class _BodyCompiler:
    """Compiles a body to calls on registers, each of which holds a box of one value.

    The calls are the same for every execution, but for functions and registers that vary.
    """

    def __init__(self, body: Body, boxes: Boxes) -> None:
        self.body, self.boxes, self.turns = body, boxes, len(boxes[0])
        self.held: dict[Value, Access] = dict(zip(body.operands, body.accesses, strict=True))
        self.held |= {op.result: access for op, access in body.computed.items()}
        self.register = {value: k for k, value in enumerate(self.held)}
        self.initial: list[Iterable[Any]] = [repeat(None)] * len(self.held)
        """For each register, what it starts each execution with."""
        self.calls: list[Iterable[Call]] = []
        self.fresh = set[Value]()
        """The values whose arrays are their own, and no view of another."""
        for op in body.ops:
            self._compute(op)
        self.result = self._read(body.result, body.needed[body.result])

    def _boxes(self, value: Value, access: Access) -> list[Box]:
        starts, stops = (
            ends.tolist() for ends in boxes_read(access, value.type.static_shape, self.boxes)
        )
        return [tuple(zip(*pair, strict=True)) for pair in zip(starts, stops, strict=True)]

    def _new(self, values: Iterable[Any]) -> int:
        self.initial.append(values)
        return len(self.initial) - 1

    def _read(self, value: Value, access: Access) -> int:
        """The register with the box of `value` that `access` reads."""
        if access == self.held[value]:
            return self.register[value]
        pairs = zip(self._boxes(value, access), self._boxes(value, self.held[value]), strict=True)
        indices = [
            tuple(slice(a - base, z - base) for (a, z), (base, _) in zip(*pair, strict=True))
            for pair in pairs
        ]
        arguments, result = (self.register[value], self._new(indices)), self._new(repeat(None))
        self.calls.append(repeat((_part, arguments, result)))
        return result

    def _compute(self, op: Op) -> None:
        result, made = self.register[op.result], self.body.computed[op]
        if isinstance(op, g.Constant):
            boxes = self._boxes(op.result, made) if made else [()] * self.turns
            self.initial[result] = [op.array[(*starmap(slice, box), ...)] for box in boxes]
            return
        reads = list(zip(op.inputs, self.body.reads[op], strict=True))
        arguments = tuple(starmap(self._read, reads))
        if op.is_elementwise or type(op).tile is Op.tile:
            function = _kept_wide(op) or op.tile((), ())
            if _takes_out(function) or _takes(function, "tape"):
                self.fresh.add(op.result)
            self.calls.append(repeat((self._placed(function, op), arguments, result)))
        else:
            operand_boxes = zip(*starmap(self._boxes, reads), strict=True)
            functions = map(op.tile, self._boxes(op.result, made), operand_boxes)
            self.calls.append([(function, arguments, result) for function in functions])
        if op.engine == "mac":
            self.fresh.add(op.result)

    def _placed(self, function: Callable[..., Array], op: Op) -> Callable[..., Array]:
        """Write over an operand like the result that nothing else needs, or else beside one."""
        y = op.result
        if not _takes_out(function) or y is self.body.result or not y.type.rank:
            return function
        alike = [k for k, x in enumerate(op.inputs) if x.type == y.type]
        for k in alike:
            x = op.inputs[k]
            if x in self.fresh and x.has_one_use() and self.held[x] == self.held[y]:
                return partial(_over, function, k)
        return partial(_beside, function, alike[0]) if alike else function

    def programs(
        self, written: Sequence[Views], read: Sequence[Sequence[Views]], rings: Sequence[int]
    ) -> Iterator[tuple[list[Call], list[Any]]]:
        """Each box's calls and registers. `rings` has the axis on which each operand wraps."""
        axis, *axes = rings
        adds_to_earlier = continuing(self.boxes, self.body.rank)
        calls = zip(*self.calls, strict=False) if self.calls else repeat(())
        turns = zip(written, adds_to_earlier, calls, zip(*self.initial, strict=False), strict=False)
        for turn, (target, continues, middle, initial) in enumerate(turns):
            program, registers = list[Call](), list(initial)
            for k, views in enumerate(read):
                registers[k], *rest = views[turn]
                if rest:
                    program.append((partial(_join, axes[k], *views[turn]), (), k))
            program += middle
            self._finish(program, target, axis, continues)
            yield program, registers

    def _finish(self, calls: list[Call], target: Views, axis: int, continues: bool) -> None:
        """Add the calls that write the result."""
        result, anchor = self.result, self.body.anchor
        if continues and anchor is not None and anchor.combine is not None:
            calls.append((partial(_accumulate, anchor.combine, target, axis), (result,), result))
        elif len(target) > 1:
            calls.append((partial(_store, target, axis), (result,), result))
        elif calls and _takes_out(calls[-1][0]) and calls[-1][2] == result:
            calls[-1] = partial(_into, calls[-1][0], target[0]), *calls[-1][1:]
        else:
            calls.append((partial(_into, _copy_out, target[0]), (result,), result))
