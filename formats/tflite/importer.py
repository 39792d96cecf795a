"""Turns a TFLite graph into a function of graph ops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block

from ...dialects import graph as g
from ...dialects import variables
from ...dialects.fields import Invalid, require
from ...dialects.module import new_function
from ...errors import NpucError, unknown
from ...passes.dead import remove_dead
from .node import import_operators
from .reader import Entry, TensorRecord
from .state import State
from .values import Values, element_of


def import_entry(entry: Entry, shapes: Mapping[str, Sequence[int]]) -> ModuleOp:
    graph, inputs = entry.graph, [index for _, index in entry.inputs]
    require(entry.outputs, "the graph has no output")
    require(len(set(inputs)) == len(inputs), "a tensor is listed twice as an input")
    input_names, output_names = _names(entry.inputs), _names(entry.outputs)
    for name in shapes.keys() - input_names:
        raise unknown("input", name, input_names)
    records = list(map(graph.tensor, inputs))
    types = [
        _input_type(n, record, shapes.get(n))
        for n, record in zip(input_names, records, strict=True)
    ]
    is_resized = any(t.dims != record.shape for t, record in zip(types, records, strict=True))
    block = Block(arg_types=types)
    state = State(block, [*input_names, *output_names])
    values = Values(graph, g.Builder(block), state, has_file_shapes=not is_resized)
    values.native.update(zip(inputs, cast("Sequence[g.Value]", block.args), strict=True))
    with np.errstate(all="ignore"):
        import_operators(values)
    outputs = [values.get(index) for _, index in entry.outputs]
    block.add_op(ReturnOp(*outputs, *map(state.read, state.variables)))
    remove_dead(block)
    initial = {variable.name: variable.initial for variable in state.variables.values()}
    next_names = [f"{name}.next" for name in initial]
    module = ModuleOp([new_function(block, [*input_names, *initial], output_names + next_names)])
    variables.declare(module, initial)
    return module


def _names(ends: Sequence[tuple[str, int]]) -> list[str]:
    """A name that is empty or taken gets its position added."""
    names: dict[str, None] = {}
    for position, (name, _) in enumerate(ends):
        while not name or name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)


def _input_type(name: str, record: TensorRecord, shape: Sequence[int] | None) -> g.Tensor:
    if shape is not None:
        pairs = zip(record.signature, shape, strict=False)
        if len(shape) != len(record.shape) or any(dim not in (-1, size) for dim, size in pairs):
            takes = ", ".join("?" if dim == -1 else str(dim) for dim in record.signature)
            raise NpucError(f"input '{name}' has shape {list(shape)}; the model takes [{takes}]")
    element = element_of(record)
    try:
        return g.tensor(element, record.shape if shape is None else shape)
    except Invalid as error:
        raise NpucError(f"input '{name}': {error}") from None
