"""The `apply-ranges` and `integer-io` passes: patterns that give ops their quantised types."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph as g
from ..dialects.graph import Op, Value
from ..dialects.graph.integer_forms.grids import Grid
from ..dialects.graph.integer_forms.products import bias_scales
from ..dialects.graph.norms import NORMS
from ..dialects.locations import set_hint
from ..dialects.module import defaults, entry, input_names, inputs_of, name_inputs
from ..dialects.variables import variables
from ..passes.base import Pass
from ..passes.dead import remove_dead
from ..passes.options import Options
from ..passes.sweeper import Sweeper
from . import notes
from .building import Inserter
from .grids import GREATEST, LEAST, Grids, is_float_cast, is_real, only_chooses
from .layers import Layer


@dataclass(frozen=True)
class ApplyRanges(Pass):
    """Turn each op whose operands and result have a `quant.range` into an op on int8.

    Weights get a scale for each output channel, and are the nearest integers unless
    `quant.weights` gives others. An op with `quant.float`, or with no integer form, stays as it
    is, between conversions. So do the function's inputs and outputs.
    """

    name = "apply-ranges"

    def run(self, module: ModuleOp, options: Options) -> None:
        function = entry(module)
        block = function.body.block
        pattern = _QuantizeOp(Grids(block))
        Sweeper(block).sweep(pattern)
        Sweeper(block).sweep(_DequantizeResult(pattern.twins))
        remove_dead(block)
        notes.erase(function)


def _element(grid: Grid) -> g.Quantized:
    return g.Quantized.of(*grid)


@dataclass
class _QuantizeOp(RewritePattern):
    """Builds each op's integer twin before it, on the twins of its operands."""

    grids: Grids
    twins: dict[SSAValue, Value] = field(default_factory=dict[SSAValue, Value])
    converted: dict[tuple[Value, Grid], Value] = field(default_factory=dict)
    """The rounded forms of values that are made as floats."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Op, rewriter: PatternRewriter) -> None:
        if op not in self.grids.integer_ops:
            return
        b = Inserter(rewriter, op)
        if layer := Layer.of(op):
            operands = [self._operand(b, op, op.x), *self._weights(b, layer)]
        elif isinstance(op, NORMS):
            operands = [self._operand(b, op, op.x), *(_parameter(b, x) for x in op.inputs[1:])]
        else:
            operands = [self._operand(b, op, x) for x in op.inputs]
        if ends := self.grids.domain(op):
            operands = [b(g.Clamp, operands[0], min=ends.low, max=ends.high)]
        if not is_real(op.result):
            self.twins[op.result] = b.like(op, *operands)
            return
        grid = self.grids.of(op.result)
        if only_chooses(op):
            operands = [_regridded(b, x, grid) for x in operands]
        is_idle = is_float_cast(op) or (isinstance(op, g.Clamp) and _saturates(grid, op))
        y = operands[0] if is_idle else b.like(op, *operands, element=_element(grid))
        set_hint(y, op.result.name_hint)
        self.twins[op.result] = y

    def _operand(self, b: Inserter, op: Op, x: Value) -> Value:
        if x in self.twins or not is_real(x):
            return self.twins.get(x, x)
        grid = self.grids.of_operand(op, x)
        if (x, grid) not in self.converted:
            if (array := g.array_of(x)) is not None:
                stored = np.broadcast_to(grid.stored(g.compact(array)), array.shape)
                self.converted[x, grid] = b.constant_for(x, stored, _element(grid))
            else:
                self.converted[x, grid] = b(g.Quantize, x, element=_element(grid))
        return self.converted[x, grid]

    def _weights(self, b: Inserter, layer: Layer) -> list[Value]:
        x, *sources = layer.op.inputs
        steps, scales, bias = self.grids.weights(layer)
        axis = layer.output_axis if len(scales) > 1 else None
        operands = [b.constant_for(sources[0], steps, g.Quantized.of(np.int8, scales, 0, axis))]
        if bias is not None:
            units = bias_scales(scales.astype(np.float64) * float(self.grids.of(x).scale))
            stored = np.rint(bias / units.astype(np.float64)).clip(-(2**30), 2**30)
            element = g.Quantized.of(np.int32, units, 0, None if axis is None else 0)
            operands.append(b.constant_for(sources[1], stored, element))
        return operands


def _parameter(b: Inserter, x: Value) -> Value:
    """A norm's scale or bias, with all the bits that it had."""
    array = np.asarray(g.array_of(x), np.float32)
    grid = Grid(np.dtype(np.int32), np.float32(max(np.abs(array).max(), 1e-20) / 2**23), 0)
    return b.constant_for(x, grid.stored(array), _element(grid))


def _regridded(b: g.Builder, x: Value, grid: Grid) -> Value:
    is_there = not x.type.quantization or x.type.element == _element(grid)
    return x if is_there else b(g.Rescale, x, element=_element(grid))


def _saturates(grid: Grid, clamp: g.Clamp) -> bool:
    return grid.stored([clamp.min, clamp.max]).tolist() == [LEAST, GREATEST]


@dataclass
class _DequantizeResult(RewritePattern):
    """Hands the readers that stay float the real values of each twin."""

    twins: dict[SSAValue, Value]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Op, rewriter: PatternRewriter) -> None:
        if op.results and (y := self.twins.get(op.result)) is not None:
            if y.type.quantization:
                y = Inserter(rewriter, op)(g.Dequantize, y, element=op.result.type.dtype)
            hint = y.name_hint
            rewriter.replace(op, [], [y])
            set_hint(y, hint)


@dataclass(frozen=True)
class IntegerIo(Pass):
    """Drop the conversions at a function's ends, so that it takes and returns stored integers.

    An input that a float op reads stays float, as does an output that such an op makes.
    """

    name = "integer-io"

    def run(self, module: ModuleOp, options: Options) -> None:
        function = entry(module)
        name_inputs(function, input_names(function))
        optional = defaults(module)
        inputs = {x for name, x in inputs_of(function).items() if name not in optional}
        Sweeper(function.body.block).sweep(
            _TakeIntegers(inputs), _ReturnIntegers(len(variables(function)))
        )
        remove_dead(function.body.block)


@dataclass
class _TakeIntegers(RewritePattern):
    inputs: set[Value]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: g.Quantize, rewriter: PatternRewriter) -> None:
        if op.x in self.inputs and op.x.has_one_use():
            hint, x = op.x.name_hint, rewriter.replace_value_with_new_type(op.x, op.result.type)
            rewriter.replace(op, [], [x])
            set_hint(x, hint)


@dataclass
class _ReturnIntegers(RewritePattern):
    variables: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ReturnOp, rewriter: PatternRewriter) -> None:
        for index, y in enumerate(op.operands[: len(op.operands) - self.variables]):
            if source := g.producer(y, g.Dequantize):
                op.operands[index] = source.x
        rewriter.notify_op_modified(op)
