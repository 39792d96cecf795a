"""Runs a function on whole tensors, at any level above buffers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ..dialects import graph as g
from ..dialects import loop
from ..dialects.graph.replay import replaying
from ..dialects.locations import located
from ..passes.specialize import bind_inputs, specialize
from .tiles import run_nest, undefined

Host = Callable[[g.Opaque, Sequence[Any]], Sequence[Any]]
"""Runs an opaque op on its operands' values. The op's own format supplies it."""


def run_op(op: g.Op, operands: Sequence[Any], host: Host) -> Sequence[Any]:
    if isinstance(op, g.Control):
        return op.run(operands, replaying(partial(_run_region, host), partial(run_op, host=host)))
    return host(op, operands) if isinstance(op, g.Opaque) else g.evaluate(op, operands)


def _run_region(host: Host, block: Block, arguments: Sequence[Any]) -> list[Any]:
    return run_block(block, dict(zip(block.args, arguments, strict=True)), host)


def interpret(function: FuncOp, inputs: Sequence[Any], host: Host) -> list[Any]:
    if sizes := bind_inputs(function, inputs):
        function = function.clone()
        specialize(function, sizes)
    return _run_region(host, function.body.block, inputs)


def run_block(block: Block, values: dict[SSAValue, Any], host: Host) -> list[Any]:
    """Give what a block yields. Each array leaves `values` after its last reader here."""
    reads = {op: _reads(op, block) for op in block.ops}
    last_reader = {value: op for op, read in reads.items() for value in read}
    for op, read in reads.items():
        if isinstance(op, g.Op):
            results = run_op(op, [values[value] for value in op.inputs], host)
        elif isinstance(op, loop.PlannedNest):
            results = run_block(op.body, {value: values[value] for value in read}, host)
        elif isinstance(op, loop.TensorNest):
            results = run_nest(op, {value: values[value] for value in read})
        elif isinstance(op, loop.Empty):
            results = [undefined(op.result.type)]
        elif op is block.last_op:
            break
        else:
            raise located(op, "cannot run at the level that its module states")
        values.update(zip(op.results, results, strict=True))
        for value in read:
            if last_reader[value] is op:
                values.pop(value, None)
    return [values[value] for value in g.yielded(block)]


def _reads(op: Operation, block: Block) -> Sequence[SSAValue]:
    """An op's operands, and the block's values that a nest reads inside."""
    if not isinstance(op, loop.TensorScope):
        return op.operands
    read = (value for inner in (op, *loop.walk(op)) for value in inner.operands)
    return [value for value in read if value.owner is block or value.owner.parent is block]
