"""Builds small modules for tests."""

import numpy as np
from npuc.dialects import graph as g
from npuc.dialects.module import entry, new_function, verify
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block


def module_of(body, **inputs):
    """`body(b, *arguments)` gives the results. An input is a type, or the shape of a float one."""
    types = [t if isinstance(t, g.Tensor) else g.tensor(np.float32, t) for t in inputs.values()]
    block = Block(arg_types=types)
    results = body(g.Builder(block), *block.args)
    results = results if isinstance(results, list | tuple) else [results]
    block.add_op(ReturnOp(*results))
    module = ModuleOp([new_function(block, list(inputs), [f"y{i}" for i in range(len(results))])])
    verify(module)
    return module


def named(value, layer):
    value.owner.location = g.named(layer)
    return value


def ops_of(module, kind=g.Op):
    return [op for op in entry(module).body.block.ops if isinstance(op, kind)]


def kinds_of(module):
    """The names of the ops, constants aside."""
    return [op.name.removeprefix("graph.") for op in ops_of(module) if type(op) is not g.Constant]


def weights(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
