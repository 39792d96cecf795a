"""Converters for variables, and for the operators that call subgraphs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import cast

import numpy as np
from xdsl.ir import Block

from ....dialects import graph as g
from ....dialects.fields import Invalid, require
from ....dialects.graph import Builder, Value
from ....passes.dead import remove_dead
from ...evaluator import Evaluator
from ..node import Node, converter, import_operators
from ..state import State
from ..values import Values, as_element, element_of

Passed = Value | str
"""A tensor, or the name of a variable."""

_MOST_NESTED = 16
_MOST_COUNTED = 2**12


def _handle(n: Node) -> str:
    require(n.index(0) in n.values.handles, f"'{n.tensor(0).name}' is not from a VAR_HANDLE")
    return n.values.handles[n.index(0)]


@converter("VAR_HANDLE")
def _var_handle(n: Node) -> Sequence[Value]:
    parts = map(n.record.text, ("Container", "SharedName"))
    n.values.handles.update(dict.fromkeys(n.record.outputs, ":".join(filter(None, parts))))
    return ()


@converter("READ_VARIABLE")
def _read_variable(n: Node) -> Value:
    name, state = _handle(n), n.values.state
    require(name in state.variables, f"variable '{name}' is read before it is written")
    return n.relabelled(state.read(name))


@converter("ASSIGN_VARIABLE")
def _assign_variable(n: Node) -> Sequence[Value]:
    name, state, x = _handle(n), n.values.state, n.stored(n.input(1))
    if name not in state.variables:
        state.declare(name, name, np.broadcast_to(x.type.dtype.type(0), x.type.static_shape))
    state.write(name, x)
    return ()


@converter("CALL_ONCE")
def _call_once(n: Node) -> Sequence[Value]:
    """What it assigns becomes the initial values."""
    scratch, state = State(Block()), n.values.state
    scratch.called = state.called
    _call(n, "InitSubgraphIndex", Builder(scratch.block), [], scratch)
    state.called = scratch.called
    for key, value in scratch.written.items():
        name, initial = scratch.variables[key].name, n.values.known(value)
        require(key not in state.variables, f"variable '{name}' is used before it is initialised")
        if initial is None:
            raise Invalid(f"the initial value of variable '{name}' must be a constant")
        state.declare(key, name, initial)
    return ()


def _passed(values: Values, indices: Sequence[int]) -> list[Passed]:
    return [values.handles[i] if i in values.handles else values.get(i) for i in indices]


def _tensors(passed: Sequence[Passed]) -> list[Value]:
    return [x for x in passed if not isinstance(x, str)]


def _call(
    n: Node, field: str, b: Builder, inputs: Sequence[Passed], state: State | None = None
) -> list[Passed]:
    """Build the subgraph that an option names. Tensors come back as their stored numbers."""
    graph, state = n.values.graph.subgraph(n.option(field)), state or n.values.state
    values = Values(graph, b, state)
    values.known, values.callers = n.values.known, [*n.values.callers, n.values.graph.number]
    require(graph.number not in values.callers, f"subgraph {graph.number} calls itself")
    require(len(values.callers) <= _MOST_NESTED, f"subgraphs nest over {_MOST_NESTED} deep")
    require(len(inputs) == len(graph.inputs), f"subgraph {graph.number} takes other inputs")
    state.count_call(len(graph.operators))
    for index, x in zip(graph.inputs, inputs, strict=True):
        if isinstance(x, str):
            values.handles[index] = x
        else:
            values.native[index] = as_element(b, x, element_of(graph.tensor(index)))
    import_operators(values)
    b.location = n.b.location
    return [_stored(b, x) for x in _passed(values, graph.outputs)]


def _stored(b: Builder, x: Passed) -> Passed:
    return x if isinstance(x, str) else as_element(b, x, x.type.dtype)


def _results(n: Node, passed: Sequence[Passed]) -> Sequence[Value]:
    require(len(passed) == len(n.outputs), f"has {len(n.outputs)} outputs")
    for position, (index, y) in enumerate(zip(n.record.outputs, passed, strict=True)):
        if isinstance(y, str):
            n.values.handles[index] = y
        else:
            n.values.native[index] = n.relabelled(y, position)
    return ()


@converter("STABLEHLO_COMPOSITE")
def _composite(n: Node) -> Sequence[Value]:
    """A named layer, such as attention or a norm, means what its subgraph computes."""
    inputs = _passed(n.values, n.record.inputs)
    return _results(n, _call(n, "DecompositionSubgraphIndex", n.b, inputs))


def closed(block: Block, results: Sequence[Value]) -> Block:
    block.add_op(g.Yield.create(operands=results))
    remove_dead(block)
    return block


def builder_in(n: Node, block: Block) -> Builder:
    b = Builder(block)
    b.location = n.b.location
    return b


@converter("IF")
def _if(n: Node) -> Sequence[Value]:
    state, inputs = n.values.state, _passed(n.values, n.record.inputs[1:])
    fields = "ThenSubgraphIndex", "ElseSubgraphIndex"
    if (condition := n.known(0)) is not None and condition.size == 1:
        return _results(n, _call(n, fields[not condition.item()], n.b, inputs))
    before, blocks = state.written, (Block(), Block())
    ends, writes = list[list[Passed]](), list[dict[Hashable, Value]]()
    for field, block in zip(fields, blocks, strict=True):
        state.written = dict(before)
        ends.append(_call(n, field, builder_in(n, block), inputs))
        writes.append(state.written)
    forms = [[x if isinstance(x, str) else x.type for x in end] for end in ends]
    require(forms[0] == forms[1], "its branches give different types or shapes")
    changed = [k for k in state.variables if any(w.get(k) is not before.get(k) for w in writes)]
    for block, end, state.written in zip(blocks, ends, writes, strict=True):
        closed(block, [*_tensors(end), *map(state.read, changed)])
    results = iter(n.b.insert(g.If.around(n.input(0), *blocks)))
    outputs = [x if isinstance(x, str) else next(results) for x in ends[0]]
    state.written = before | dict(zip(changed, results, strict=True))
    return _results(n, outputs)


def _condition(n: Node, b: Builder, passed: Sequence[Passed]) -> Value:
    results = _tensors(_call(n, "CondSubgraphIndex", b, passed))
    is_flag = len(results) == 1 and (results[0].type.size, results[0].type.dtype) == (1, np.bool_)
    require(is_flag, "its condition must be one boolean")
    return results[0]


def _counted_turns(
    known: Evaluator, first: Sequence[Value], arguments: Sequence[Value], then: Sequence[Value]
) -> int | None:
    """How often a loop runs, if its counters alone decide that. The condition comes first."""
    counters = [k for k, x in enumerate(arguments) if x.type.size == 1]
    for turn in range(_MOST_COUNTED + 1):
        arrays = {arguments[k]: known(first[k]) for k in counters}
        if (goes_on := arrays[arguments[0]]) is None:
            return None
        if not goes_on.item():
            return turn
        known, first = known.given({x: a for x, a in arrays.items() if a is not None}), then
    return None


def _loop(n: Node, inputs: Sequence[Passed], keys: Sequence[Hashable] = ()) -> list[Passed]:
    """It carries a condition, the inputs that change, and the variables with these keys."""
    state, body = n.values.state, n.values.graph.subgraph(n.option("BodySubgraphIndex"))
    require(len(inputs) == len(body.inputs) == len(body.outputs), "its body takes other inputs")
    pairs = enumerate(zip(inputs, body.inputs, body.outputs, strict=True))
    moving = [k for k, (x, start, end) in pairs if start != end and not isinstance(x, str)]
    outside = state.written
    state.written = dict(outside)
    first = [_condition(n, n.b, inputs), *_tensors([_stored(n.b, inputs[k]) for k in moving])]
    first += map(state.read, keys)
    block, before = Block(arg_types=[g.TURN, *(x.type for x in first)]), state.written
    b, arguments = builder_in(n, block), cast("Sequence[Value]", block.args[1:])

    def bound(values: Sequence[Value]) -> list[Passed]:
        state.written = before | dict(zip(keys, values[1 + len(moving) :], strict=True))
        fresh = dict(zip(moving, values[1:], strict=False))
        return [fresh.get(k, x) for k, x in enumerate(inputs)]

    try:
        ends = _call(n, "BodySubgraphIndex", b, bound(arguments))
        then = [_condition(n, b, ends), *_tensors([ends[k] for k in moving])]
        then += map(state.read, keys)
        forms = [
            [x if isinstance(x, str) else (x.type.dtype, x.type.dims) for x in xs]
            for xs in (inputs, ends)
        ]
        require(forms[0] == forms[1], "its body changes the type or the shape of a tensor")
    except Invalid:
        block.drop_all_references()
        state.written = outside
        raise
    if more := [k for k, x in state.written.items() if k not in keys and x is not before.get(k)]:
        block.drop_all_references()
        state.written = outside
        return _loop(n, inputs, [*keys, *more])
    turns = _counted_turns(n.values.known, first, arguments, then)
    if turns is None:
        return bound(n.b.insert(g.Loop.around(closed(block, then), first, conditional=True)))
    block.erase_arg(block.args[1])
    return bound(
        [first[0], *n.b.insert(g.Loop.around(closed(block, then[1:]), first[1:], trips=turns))]
    )


@converter("WHILE")
def _while(n: Node) -> Sequence[Value]:
    """A body whose sizes follow a counter fits no region, and is built once for each turn."""
    passed = _passed(n.values, n.record.inputs)
    try:
        return _results(n, _loop(n, passed))
    except Invalid:
        while (goes_on := n.values.known(_condition(n, n.b, passed))) is not None:
            if not goes_on.item():
                return _results(n, passed)
            passed = _call(n, "BodySubgraphIndex", n.b, passed)
        raise
