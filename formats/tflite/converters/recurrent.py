"""Converters for the recurrent layers. A sequence becomes one loop, however long it is."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import cast

import numpy as np
from xdsl.ir import Block

from ....dialects import graph as g
from ....dialects.fields import require
from ....dialects.graph import Builder, Value
from ....dialects.graph.integer_forms.grids import Grid, times
from ..node import Node, converter, grid_of
from .cells import Step, activate, columns, linear, real
from .control import builder_in, closed
from .integer_lstm import ByteLstm, ShortLstm
from .lstm import Lstm
from .slices import reversed_along

_SWAP = 1, 0, 2


def _by_time(n: Node, position: int) -> Value:
    """An input as `[time, batch, features]`."""
    x = n.input(position)
    if "SEQUENCE" not in n.kind:
        require(x.type.rank in (2, 3), "takes a matrix")
        return x if x.type.rank == 3 else g.reshape(n.b, x, (1, *x.type.dims))
    require(x.type.rank == 3, "takes a sequence of rank 3")
    return x if n.option("TimeMajor") else g.transpose(n.b, x, _SWAP)


def _as_input(n: Node, y: Value) -> Value:
    if "SEQUENCE" not in n.kind:
        return y if len(n.tensor(0).shape) == 3 else g.reshape(n.b, y, y.type.dims[1:])
    return y if n.option("TimeMajor") else g.transpose(n.b, y, _SWAP)


def _scan(n: Node, step: Step, projected: Value, states: Sequence[int], backwards: bool) -> Value:
    """Run a step over time, from the variables at these inputs, and leave the last state there."""
    turns, batch, _ = projected.type.static_shape
    first = [n.stored(n.input(position)) for position in states]
    first = [g.reshape(n.b, x, (batch, x.type.size // (batch or 1))) for x in first]
    if turns == 1:
        last = step(n.b, g.reshape(n.b, projected, projected.type.dims[1:]), first)
        y = g.reshape(n.b, last[0], (1, *last[0].type.dims))
    else:
        row = projected.type.with_dims(projected.type.dims[1:])
        block = Block(arg_types=[g.TURN, *(x.type for x in first), row])
        b, (_, *state, share) = builder_in(n, block), cast("Sequence[Value]", block.args)
        then = step(b, share, state)
        require([x.type for x in then] == [x.type for x in first], "its state has the wrong shape")
        projected = reversed_along(n.b, projected, 0) if backwards else projected
        *last, y = n.b.insert(g.Loop.around(closed(block, [*then, then[0]]), first, [projected]))
        y = reversed_along(n.b, y, 0) if backwards else y
    for position, value in zip(states, last, strict=True):
        n.values.assign(n.index(position), value)
    return _as_input(n, y)


def _lstm(
    n: Node, source: int, first: int, states: Sequence[int], aux: int = 0, backwards: bool = False
) -> Value:
    """One direction. `first` is the input gate's weights, and `aux` those of a second input."""
    x = _by_time(n, source)
    kind = Lstm if x.type.is_float else ShortLstm if x.type.dtype == np.int16 else ByteLstm
    cell = kind(n, first, states)
    projected = cell.project(x)
    if aux:
        weights = columns(n, [aux + gate for gate in cell.gates])
        projected = n.b(g.Add, projected, linear(n, n.b, _by_time(n, 39), weights))
    return _scan(n, cell.step, projected, states, backwards)


@converter("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def _one_way_lstm(n: Node) -> Value:
    require(not n.option("KernelType"), "the BASIC kernel is not supported")
    return n.relabelled(_lstm(n, 0, 1, (18, 19)))


def _is_given(n: Node, position: int) -> bool:
    """Converters write an optional input that is left out as an empty tensor, too."""
    return n.has(position) and 0 not in n.tensor(position).shape


def _both_ways(n: Node, forward: Value, backward: Value) -> Sequence[Value]:
    if n.option("MergeOutputs"):
        return [n.b(g.Concat, forward, backward, axis=2)]
    return forward, backward


@converter("BIDIRECTIONAL_SEQUENCE_LSTM")
def _two_way_lstm(n: Node) -> Sequence[Value]:
    """A second input without weights is the backward direction's own."""
    n.unquantized(n.input(0))
    is_weighted = _is_given(n, 41)
    source = 39 if _is_given(n, 39) and not is_weighted else 0
    forward = _lstm(n, 0, 1, (35, 36), 40 * is_weighted)
    return _both_ways(n, forward, _lstm(n, source, 18, (37, 38), 44 * is_weighted, True))


def _rnn(n: Node, source: int, first: int, aux: int = 0, backwards: bool = False) -> Value:
    """From `first` come the weights, the recurrent weights, the bias and the state."""
    inputs = [(source, first), *[(9, aux)] * bool(aux)]
    n.unquantized(n.input(source))
    shares = [linear(n, n.b, _by_time(n, x), columns(n, [w])) for x, w in inputs]
    projected = reduce(partial(n.b, g.Add), shares, n.input(first + 2))
    recurrent = columns(n, [first + 1])

    def step(b: Builder, share: Value, state: Sequence[Value]) -> Sequence[Value]:
        return [activate(n, b, b(g.Add, share, linear(n, b, state[0], recurrent)))]

    return _scan(n, step, projected, [first + 3], backwards)


@converter("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def _one_way_rnn(n: Node) -> Value:
    return _rnn(n, 0, 1)


@converter("BIDIRECTIONAL_SEQUENCE_RNN")
def _two_way_rnn(n: Node) -> Sequence[Value]:
    is_weighted = _is_given(n, 10)
    source = 9 if _is_given(n, 9) and not is_weighted else 0
    return _both_ways(
        n, _rnn(n, 0, 1, 10 * is_weighted), _rnn(n, source, 5, 11 * is_weighted, True)
    )


@converter("SVDF")
def _svdf(n: Node) -> Value:
    """Each filter keeps its last outputs, and a unit weighs those of `Rank` filters."""
    b, x, features, state, rank = n.b, n.input(0), columns(n, [1]), n.input(4), n.option("Rank")
    require(x.type.rank == len(n.tensor(2).shape) == 2, "takes matrices")
    (batch, _), (filters, length) = x.type.static_shape, n.tensor(2).shape
    require(rank > 0 and filters % rank == 0, "Rank must divide the number of filters")
    bias = [n.input(3)] if n.has(3) else []
    if n.is_quantized:
        source, memory = grid_of(x.type), grid_of(state.type)
        sums = b(g.MatMul, n.stored(x), n.stored(features), x_zero=source.zero, element=np.int32)
        gain = Grid.of(features.type).scale.astype(float) * source.ratio(memory)
        newest = times(b, sums, gain, memory.storage, zero=memory.zero)
    else:
        newest = linear(n, b, x, features)
    past = g.slice_axis(
        b, g.reshape(b, n.stored(state), (batch, filters, length)), 2, 1, length - 1
    )
    state = b(g.Concat, past, g.reshape(b, newest, (batch, filters, 1)), axis=2)
    n.values.assign(n.index(4), state)

    def weighed(w: Value, **attrs: object) -> Value:
        units, span = filters // rank, rank * length
        rows, w = g.reshape(b, state, (batch, units, 1, span)), g.reshape(b, w, (units, span, 1))
        return g.reshape(b, b(g.MatMul, rows, w, **attrs), (batch, units))

    if not n.is_quantized:
        return activate(n, b, reduce(partial(b, g.Add), bias, weighed(real(n, 2))))
    activation = n.option("FusedActivationFunction")  # TFLite leaves a RELU to the result's range
    require(activation in (0, 1), "on integers its activation must be RELU or NONE")
    memory, weights = grid_of(n.input(4).type), grid_of(n.input(2).type)
    sums = weighed(n.stored(n.input(2)), x_zero=memory.zero, element=np.int32)
    gain = float(memory.scale) * weights.ratio(n.grid)
    return n.relabelled(times(b, sums, gain, n.grid.storage, *bias, zero=n.grid.zero))
