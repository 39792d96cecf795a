"""Elementwise work on runs of bytes, by tables: a function of one tensor, or a join of two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ....dialects import graph as g
from ....dialects.body import Body
from ....dialects.graph import Array, Value
from ..code import Code
from ..indices import Index
from ..instructions import ScalarBody, contiguous_run
from .scaling import Constants, Scaling, scaling_of

_CODES = np.arange(256, dtype=np.uint8)


class TableRun(NamedTuple):
    """With a `scaling`, two words are added or multiplied: a table's, and a table's or memory's.

    Otherwise one table holds the results.
    """

    sources: list[Value]
    tables: Array
    scaling: Scaling | None = None
    multiplies: bool = False

    @property
    def name(self) -> str:
        return "map" if self.scaling is None else "join"

    def call(self, b: Code, sources: Sequence[SSAValue], to: SSAValue, count: Index) -> None:
        table = b.table(self.tables.ravel(), "table")
        if self.scaling is None:
            return b.call("map_bytes", to, sources[0], table, count)
        settings = self.scaling.constants(uniform=True)
        settings |= {"MULTIPLIES": self.multiplies, "TABLES": len(self.tables)}
        return b.kernel("join", settings, sources[0], table, to, count, sources[1])

    def write_all(self, work: ScalarBody) -> None:
        """Every source lies in memory."""
        places = list(map(work.over_result, self.sources))
        outer, length = contiguous_run(work.target, places, work.box)
        if length == 1:
            return work.write_all()
        with work.b.loops([work.box[axis] for axis in outer]) as indices:
            given = dict(zip(outer, indices, strict=True))
            point = [given.get(axis, start) for axis, (start, _) in enumerate(work.box)]
            to, *sources = (place.pointer(point) for place in (work.target, *places))
            return self.call(work.b, sources, to, length)


def last_computed(body: Body) -> Value:
    """The result, before any transposes that only say how it is stored."""
    value = body.result
    while op := g.producer(value, g.Transpose):
        value = op.x
    return value


def is_bytes(value: Value) -> bool:
    return value.type.dtype.kind in "iu" and value.type.dtype.itemsize == 1


def _is_followed(body: Body, value: Value) -> bool:
    """Whether each result reads one element of it."""
    windows = zip(body.needed.get(value, ()), value.type.static_shape, strict=False)
    return all(size == 1 or (window and window.is_identity) for window, size in windows)


class _Table(NamedTuple):
    source: Value | None
    """None for a constant."""
    entries: Array


def _tabulated(body: Body, constants: Constants, made: Value | None) -> dict[Value, _Table]:
    """Each value that follows from one byte, for all 256 of them."""
    found: dict[Value, _Table] = {}
    for value in (*body.operands, *(op.result for op in body.ops)):
        array, op = constants(value), value.owner
        if array is not None and g.compact(array).size == 1:
            found[value] = _Table(None, g.compact(array).reshape(1))
        elif value is made or op is body.block:
            if is_bytes(value) and _is_followed(body, value):
                found[value] = _Table(value, _CODES.view(value.type.dtype))
        elif isinstance(op, g.Transpose) and op.x in found:
            found[value] = found[op.x]
        elif isinstance(op, g.Op) and op.is_elementwise and all(x in found for x in op.inputs):
            sources = {found[x].source for x in op.inputs} - {None}
            if len(sources) == 1 and not isinstance(op, g.Div | g.Mod | g.Pow):  # they may raise
                with np.errstate(all="ignore"):
                    tables = (np.broadcast_to(found[x].entries, 256) for x in op.inputs)
                    found[value] = _Table(sources.pop(), op.evaluate(*tables))
    return found


def run_of(body: Body, constants: Constants, made: Value | None = None) -> TableRun | None:
    """What gives the body's result from its operands, and from what a kernel has `made`."""
    if not body.ops or not is_bytes(body.result):
        return None
    tables = _tabulated(body, constants, made)
    if (whole := tables.get(body.result)) and whole.source is not None:
        return TableRun([whole.source], whole.entries.view(np.uint8))
    joins = (op for op in body.ops if isinstance(op, g.Add | g.Sub | g.Mul))
    runs = (_join(op, body, tables, constants) for op in joins if op.result.type.dtype == np.int32)
    return next(filter(None, runs), None)


def _join(
    op: g.Op, body: Body, tables: dict[Value, _Table], constants: Constants
) -> TableRun | None:
    """Words from memory may be any, so whatever is past the kernel's range must saturate."""
    sources, words, in_memory = list[Value](), list[Array](), list[Value]()
    for position, x in enumerate(op.inputs):
        sign = -1 if position and isinstance(op, g.Sub) else 1
        if x in tables and (source := tables[x].source) is not None:
            sources.append(source)
            words.append(sign * tables[x].entries.astype(np.int64))
        elif sign > 0 and x.owner is body.block and _is_followed(body, x):
            in_memory.append(x)
    if not sources or len(sources + in_memory) < 2:
        return None
    how = np.multiply if isinstance(op, g.Mul) else np.add
    joined = np.array([1 - 2**30, 2**30 - 1]) if in_memory else how.outer(*words)
    reach = np.array([[joined.min()], [joined.max()]])
    scaling = scaling_of(op.result, None, reach, constants)
    if scaling is None or scaling.result is not last_computed(body):
        return None
    if scaling.bias.any() or scaling.fixed.any() or not scaling.is_uniform:
        return None
    if in_memory and not scaling.saturates:
        return None
    return TableRun(
        sources + in_memory, np.array(words).astype(np.int32), scaling, how is np.multiply
    )
