"""The `decompose-for-tosa` pass: a graph of only those ops that have a conversion pattern."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, SSAValue

from ...dialects import graph as g
from ...dialects.fields import Invalid, require
from ...dialects.graph import Value
from ...dialects.graph.builder import evaluate_primitive
from ...dialects.graph.integer_forms.grids import is_byte_grid
from ...dialects.locations import set_hint
from ...dialects.module import functions, input_names, inputs_of, name_inputs
from ...errors import NpucError
from ...passes.base import Pass
from ...passes.dead import remove_dead
from ...passes.options import Options
from ...passes.specialize import require_sizes
from ..onnx.expand_opaque import ExpandOpaque
from .conversion import refusal
from .patterns.resize import is_plain_resize
from .patterns.windows import is_plain_pool
from .substitutes import SUBSTITUTES

MOST_UNROLLED = 100_000
"""How many ops of a function's loops are spelt out."""


@dataclass(frozen=True)
class DecomposeForTosa(Pass):
    """Leave only graph ops that TOSA has, on plain types. Loops of known length are unrolled.

    `--convert-graph-to-tosa` starts with it.
    """

    name = "decompose-for-tosa"

    def run(self, module: ModuleOp, options: Options) -> None:
        for function in functions(module):
            require_sizes(function, "TOSA")
        ExpandOpaque().run(module, options)
        for function in functions(module):
            _decompose(function)


def _decompose(function: FuncOp) -> None:
    old = function.body.block
    remove_dead(old)
    for name, x in inputs_of(function).items():
        if not isinstance(x.type, g.Tensor) or x.type.dtype == np.float64:
            raise NpucError(f"input '{name}' is {x.type}, which TOSA does not have")
    name_inputs(function, input_names(function))
    new = Block(arg_types=map(_stored, old.args))
    for before, after in zip(old.args, new.args, strict=True):
        set_hint(after, before.name_hint)
    new.add_op(ReturnOp(*_Decomposer(new).inline(old, new.args)))
    remove_dead(new)
    function.body.erase_block(old, safe_erase=False)
    function.body.add_block(new)


def _stored(value: SSAValue[Any]) -> g.Tensor:
    known = value.type
    return g.tensor(np.float32 if known.dtype == np.float64 else known.dtype, known.dims)


def _stays_whole(op: g.Op) -> bool:
    """Whether TOSA has a composite as one op."""
    if isinstance(op, g.AveragePool):
        if op.x.type.is_float:
            return is_plain_pool(op) and op.kernel != op.x.type.dims[2:]
        is_tflite = op.rounding != "even" and op.x.type.element == op.result.type.element
        return is_tflite and is_byte_grid(op.x.type) and is_plain_pool(op)
    if isinstance(op, g.Resize):
        return is_plain_resize(op)
    if op.is_quantized:
        return False
    return isinstance(op, g.Tile) or (isinstance(op, g.Convolution) and op.x.type.is_float)


class _Decomposer(g.Expander):
    tabulates = has_int64 = False

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self.unrolled = 0

    def inline(self, block: Block, arguments: Sequence[SSAValue[Any]]) -> list[Value]:
        """Build a block's ops on these arguments, and give what it yields."""
        values = dict[SSAValue, Value](zip(block.args, arguments, strict=True))
        outer = self.location
        for op in g.body_ops(block):
            self.location = op.location
            try:
                results = self.expand(op, [values[x] for x in op.inputs])
            except Invalid as error:
                raise refusal(op, error) from None
            for old, new in zip(op.results, results, strict=True):
                values[old] = new
                if new.name_hint is None:
                    set_hint(new, old.name_hint)
        self.location = outer
        return [self._single(values[y]) for y in g.yielded(block)]

    def _single(self, x: Value) -> Value:
        """Only a constant can still be float64."""
        if x.type.dtype != np.float64 or (array := g.array_of(x)) is None:
            return x
        with np.errstate(over="ignore"):
            narrow = g.compact(array).astype(np.float32)
        require((np.isinf(narrow) == np.isinf(g.compact(array))).all(), "it outgrows float32")
        return self.constant(np.broadcast_to(narrow, array.shape))

    def _in_float32(self, op: g.Op, inputs: Sequence[Value]) -> Sequence[Value]:
        """Exporters promote floats to float64 by accident. Long integers are there on purpose."""
        is_exact = all(x.type.is_float or x.type.dtype.itemsize < 4 for x in inputs)
        require(is_exact or not isinstance(op, g.Cast | g.ReduceSum), "TOSA has no float64")
        element = np.float32 if op.element == np.float64 else op.element
        return self.many(type(op), *map(self._single, inputs), element=element, **op.attrs)

    def expand(self, op: g.Op, inputs: Sequence[Value], *, fresh: bool = False) -> Sequence[Value]:
        if isinstance(op, g.Opaque):
            raise Invalid(f"ONNX's {op.kind} is not known in this form")
        if isinstance(op, g.Control | g.Recurrent):
            inputs = list(map(self._single, inputs))
        if isinstance(op, g.If):
            return self._branch(op, inputs)
        require(all(y.is_static for y in op.output_types), "its sizes depend on the data")
        if isinstance(op, g.Loop):
            return self._loop(op, inputs)
        if isinstance(op, g.Recurrent):
            return op.as_loop(self, *inputs)
        if not any(y.size for y in op.output_types):
            return [self.constant(np.empty(y.static_shape, y.dtype)) for y in op.output_types]
        arrays = [array for x in inputs if (array := g.array_of(x)) is not None]
        if len(arrays) == len(inputs):
            if op.decodes:
                return list(map(self.constant, evaluate_primitive(op, arrays)))
        elif any(x.type.dtype == np.float64 for x in (*op.inputs, op.result)) and not op.regions:
            return self._in_float32(op, inputs)
        elif _stays_whole(op):
            return self._whole(op, inputs)
        elif not op.is_quantized and type(op) in SUBSTITUTES:
            result = SUBSTITUTES[type(op)](op, self, *inputs)
            if result is not None:
                return [result]
        return super().expand(op, inputs, fresh=fresh)

    def insert(self, op: g.Op) -> Sequence[Value]:
        if isinstance(op, g.Loop) and op.turns is not None:  # that of a recurrent layer
            return self.add(op)
        return super().insert(op)

    def _whole(self, op: g.Op, inputs: Sequence[Value]) -> Sequence[Value]:
        b = g.Builder(self.block)
        b.location = self.location
        if not op.is_quantized:
            return [b(type(op), *inputs, element=op.element, **op.attrs)]
        y = b(type(op), b(g.Reinterpret, *inputs, element=op.x.type.element), **op.attrs)
        return [b(g.Reinterpret, y)]

    def _region(self, block: Block, own: int, outer: Sequence[Value]) -> Block:
        """A new block with its first arguments, which reads `outer` in place of the others."""
        around, self.block = self.block, Block(arg_types=map(_stored, block.args[:own]))
        results = self.inline(block, (*self.block.args, *outer))
        new, self.block = self.block, around
        new.add_op(g.Yield.create(operands=results))
        remove_dead(new)
        return new

    def _branch(self, op: g.If, inputs: Sequence[Value]) -> Sequence[Value]:
        middle = 1 + len(op.blocks[0].args)
        branches = list(zip(op.blocks, (inputs[1:middle], inputs[middle:]), strict=True))
        if (known := g.array_of(inputs[0])) is not None:
            branches = [branches[not known.item()]]
        for block, _ in branches:
            if (fail := g.failure(block)) is not None:
                raise Invalid(f"one of its branches cannot run: {fail.reason}")
        if len(branches) == 1:
            return self.inline(*branches[0])
        require(all(y.is_static for y in op.output_types), "its branches give different sizes")
        blocks = [self._region(block, 0, outer) for block, outer in branches]
        return self.insert(g.If.around(inputs[0], *blocks))

    def _loop(self, op: g.Loop, inputs: Sequence[Value]) -> Sequence[Value]:
        require(g.failure(op.body) is None, "its body cannot run")
        limit, bound = inputs[: op.limit is not None], inputs[op.limit is not None :]
        own = op.carried + op.scanned
        state, sequences, others = bound[: op.carried], bound[op.carried : own], bound[own:]
        if not isinstance(turns := op.turns, int):
            require(len(op.results) == op.carried, "its sizes depend on the data")
            body = self._region(op.body, 1 + own, others)
            attrs = {"trips": op.trips, "conditional": op.conditional}
            return self.insert(
                g.Loop.around(body, state, sequences, limit=next(iter(limit), None), **attrs)
            )
        self.unrolled += turns * len(op.body.ops)
        require(
            self.unrolled <= MOST_UNROLLED,
            f"its {turns} turns would unroll to over {MOST_UNROLLED:,} ops",
        )
        stacks: list[list[Value]] = [[] for _ in op.results[op.carried :]]
        for turn in range(turns):
            rows = [
                g.reshape(self, g.slice_axis(self, x, 0, turn, 1), x.type.dims[1:])
                for x in sequences
            ]
            ends = self.inline(op.body, (self.constant(turn, np.int64), *state, *rows, *others))
            state = ends[: op.carried]
            for stack, row in zip(stacks, ends[op.carried :], strict=True):
                stack.append(g.reshape(self, row, (1, *row.type.dims)))
        return [*state, *(self(g.Concat, *stack, axis=0) for stack in stacks)]
