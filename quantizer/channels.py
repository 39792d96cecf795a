"""Follows each layer's output channels through the ops that treat a channel's scale as theirs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from xdsl.ir import Block

from ..dialects import graph as g
from ..dialects.graph import Array, Op, Value
from ..dialects.graph.types import product
from .grids import is_real
from .layers import Layer


class Channels(NamedTuple):
    axis: int
    ids: Array
    """For each index of the axis, the number of the layer's output channel that it carries."""


def is_capped(value: Value) -> bool:
    """Whether a clamp makes it, with a bound that a scaled channel could pass."""
    clamp = g.producer(value, g.Clamp)
    return clamp is not None and not {abs(clamp.min), abs(clamp.max)} <= {0, np.inf}


class ChannelFlow:
    """Which channels can be scaled where they are made, and scaled back where layers read them."""

    def __init__(self, block: Block) -> None:
        self.of: dict[Value, Channels] = {}
        self._leaders: list[int] = [0]
        """A forest of the channels that must share a scale. Those under 0 must keep theirs."""
        for op in g.body_ops(block):
            self._follow(op)
        for value in g.yielded(block):
            self._pin(value)

    def classes(self) -> Array:
        """For each channel, the least that must share its scale."""
        return np.array([self._leader(channel) for channel in range(len(self._leaders))])

    def _leader(self, channel: int) -> int:
        while (parent := self._leaders[channel]) != channel:
            self._leaders[channel] = channel = self._leaders[parent]
        return channel

    def _join(self, first: Array, second: Array) -> None:
        for pair in zip(first.tolist(), second.tolist(), strict=True):
            least, other = sorted(map(self._leader, pair))
            self._leaders[other] = least

    def _pin(self, value: Value) -> None:
        if known := self.of.get(value):
            self._join(known.ids, np.zeros_like(known.ids))

    def _follow(self, op: Op) -> None:
        if layer := Layer.of(op):
            if op.x in self.of and self.of[op.x].axis != layer.channel_axis:
                self._pin(op.x)
            ids = np.arange(layer.outputs) + len(self._leaders)
            self._leaders += ids.tolist()
            self.of[op.result] = Channels(layer.channel_axis, ids)
            return
        is_reached = any(x in self.of for x in op.inputs) and len(op.results) == 1
        if is_reached and is_real(op.result) and (found := self._through(op)):
            self.of[op.result] = found
        else:
            for x in op.inputs:
                self._pin(x)

    def _through(self, op: Op) -> Channels | None:
        known = [self.of.get(x) for x in op.inputs]
        if isinstance(op, g.Concat):
            return self._concatenated(op, known)
        if isinstance(op, g.Mul):  # a gate has no channels to scale, and leaves the other's free
            carriers = [(x, found) for x, found in zip(op.inputs, known, strict=True) if found]
            (x, found), *others = carriers
            return found if not others and x.type.dims == op.result.type.dims else None
        if (first := known[0]) is None:
            return None
        if isinstance(op, g.Add | g.Sub | g.Max | g.Min):
            is_alike = all(x.type.rank == op.result.type.rank for x in op.inputs)
            return self._joined(known) if is_alike else None
        return None if any(known[1:]) else _moved(op, first)

    def _joined(self, known: list[Channels | None]) -> Channels | None:
        parts = [part for part in known if part]
        if len(parts) < len(known) or len({(p.axis, len(p.ids)) for p in parts}) > 1:
            return None
        for part in parts[1:]:
            self._join(parts[0].ids, part.ids)
        return parts[0]

    def _concatenated(self, op: g.Concat, known: list[Channels | None]) -> Channels | None:
        if any(part and part.axis != op.axis for part in known):
            return self._joined(known)
        sizes = [size for x in op.inputs if isinstance(size := x.type.dims[op.axis], int)]
        if len(sizes) < len(known):
            return None
        ids = [p.ids if p else np.zeros(size, int) for p, size in zip(known, sizes, strict=True)]
        return Channels(op.axis, np.concatenate(ids))


def _moved(op: Op, source: Channels) -> Channels | None:
    """Where the channels of an op's first operand go, if `op(s * x)` is `s * op(x)`."""
    (axis, ids), before, after = source, op.x.type.dims, op.result.type.dims
    match op:
        case g.Clamp():  # equalising keeps each channel within the bounds
            return source if op.min <= 0 <= op.max else None
        case g.LeakyRelu() | g.PRelu() | g.Identity():
            return source if before == after else None
        case g.MaxPool() | g.AveragePool() | g.SumPool():
            return source if axis == 1 else None
        case g.Resize():
            is_kept = before[axis] == after[axis] and (not op.scales or op.scales[axis] == 1)
            return source if is_kept else None
        case g.Pad():
            is_kept = not op.value and op.amounts[axis] == (0, 0)
            return source if is_kept else None
        case g.ReduceMean() | g.ReduceMax() if axis not in op.axes:
            return Channels(axis - sum(a < axis and not op.keepdims for a in op.axes), ids)
        case g.Transpose():
            return Channels(op.perm.index(axis), ids)
        case g.Reshape():
            return _reshaped(op, source)
        case g.Slice() | g.ChannelShuffle() if op.x.type.is_static:
            shape = [-1 if a == axis else 1 for a in range(len(before))]
            labels = np.broadcast_to(ids.astype(np.float32).reshape(shape), op.x.type.static_shape)
            (moved,) = g.evaluate(op, [labels])
            rows = np.moveaxis(moved, axis, -1).reshape(-1, max(moved.shape[axis], 1))
            return Channels(axis, rows[0].astype(int)) if rows.size else None
        case _:
            return None


def _reshaped(op: g.Reshape, source: Channels) -> Channels | None:
    """The channels stay on one axis if it holds them whole, perhaps with their neighbours."""
    (axis, ids), before, after = source, op.x.type.dims, op.result.type.dims
    for first in range(axis + 1):
        for last in range(axis + 1, len(before) + 1):
            outer, inner = product(before[first:axis]), product(before[axis + 1 : last])
            if isinstance(outer, int) and isinstance(inner, int):
                wanted = product(before[:first]), outer * len(ids) * inner
                for place, size in enumerate(after):
                    if (product(after[:place]), size) == wanted:
                        return Channels(place, np.tile(np.repeat(ids, inner), outer))
    return None
