"""What the recorded ranges imply: which ops work on integers, and the grid of each value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from xdsl.ir import Block

from ..dialects import graph as g
from ..dialects.graph import Array, Op, Value
from ..dialects.graph.indexing import Indexed
from ..dialects.graph.integer_forms.grids import Grid
from ..dialects.graph.norms import NORMS
from ..dialects.graph.reductions import ArgReduce
from . import notes
from .layers import Layer
from .notes import Range, Weights

LEAST, GREATEST = -128, 127
HUGE = 1e30
"""Values beyond this are masks, which no grid holds together with the data."""

_INT8 = np.dtype(np.int8)
_PROBABILITIES = Grid(_INT8, np.float32(1 / 256), LEAST)
_CHOICES = g.Clamp, g.Where, g.MaxPool, g.ReduceMax, g.ReduceMin, Indexed
_ARITHMETIC = (
    g.Add, g.Sub, g.Mul, g.Max, g.Min, g.PRelu, g.AveragePool, g.ReduceMean, g.Resize, g.Softmax,
    ArgReduce,
)  # fmt: skip
_DOMAINS: dict[type[Op], Range] = {
    **dict.fromkeys((g.Acos, g.Asin, g.Atanh), Range(-1, 1)),
    **dict.fromkeys((g.Log, g.Sqrt), Range(0, np.inf)),
    g.Acosh: Range(1, np.inf),
    g.Log1p: Range(-1, np.inf),
}
"""Beyond these, a function gives NaN."""


def grid_for(ends: Range) -> Grid:
    """The int8 grid that spans a range. Zero lies on it, since padding needs that."""
    low, high = min(ends.low, 0.0), max(ends.high, 0.0)
    scale = np.float32(max((high - low) / (GREATEST - LEAST), 1e-20) if high > low else 1)
    return Grid(_INT8, scale, LEAST + round(-low / float(scale)))


def constant_grid(array: Array) -> Grid:
    return grid_for(Range(float(array.min(initial=0)), float(array.max(initial=0))))


@np.errstate(over="ignore")
def snapped(x: Array, grid: Grid) -> Array:
    """The real values of the grid's points that are nearest to `x`."""
    y = np.asarray(np.divide(x, grid.scale, dtype=np.float32))
    np.rint(y, out=y).clip(LEAST - grid.zero, GREATEST - grid.zero, out=y)
    return np.multiply(y, grid.scale, out=y).astype(x.dtype, copy=False)


def is_real(value: Value) -> bool:
    return isinstance(value.type, g.Tensor) and value.type.is_float  # pyright: ignore[reportUnnecessaryIsInstance]


def only_chooses(op: Op) -> bool:
    """Whether each element of an op's result is one of an operand's, or a bound or a filler."""
    is_nearest = isinstance(op, g.Resize) and op.mode == "nearest"
    return op.is_view or is_nearest or isinstance(op, _CHOICES) or is_float_cast(op)


def is_float_cast(op: Op) -> bool:
    return isinstance(op, g.Cast | g.RoundBfloat16) and is_real(op.x) and is_real(op.result)


def is_curve(op: Op) -> bool:
    """Whether an op is a function of one real number, which on bytes is a table."""
    is_unary = op.is_elementwise and len(op.inputs) == len(op.results) == 1 and op.is_pure
    return is_unary and not op.sets_element and is_real(op.x) and is_real(op.result)


def has_integer_form(op: Op) -> bool:
    if len(op.results) != 1 or op.is_quantized or not any(map(is_real, op.inputs)):
        return False
    if isinstance(op, g.Convolution | g.MatMul | g.Gemm):
        return len(op.inputs) == 2 or Layer.of(op) is not None
    if isinstance(op, NORMS):
        return all(g.array_of(parameter) is not None for parameter in op.inputs[1:])
    return only_chooses(op) or is_curve(op) or isinstance(op, _ARITHMETIC)


def stays_float(op: Op) -> bool:
    return notes.FLOAT in op.attributes or not has_integer_form(op)


def tables(block: Block) -> set[Op]:
    """The float ops on positions and sizes alone, which fold once the sizes are known."""
    fixed, found = set[Value](), set[Op]()
    for op in g.body_ops(block):
        if op.is_pure and fixed.issuperset(op.inputs):
            fixed.update(op.outputs)
            is_start = isinstance(op, g.Cast) and not is_real(op.x) and g.array_of(op.x) is None
            if is_start or any(x.owner in found for x in op.inputs):
                found.add(op)
    return found


def sole_reader(value: Value) -> Op | None:
    """The one op that reads a value, if it is to work on integers."""
    reader = value.get_user_of_unique_use()
    return reader if isinstance(reader, Op) and not stays_float(reader) else None


def borrows_grid(value: Value) -> bool:
    """Whether a value is rounded for its reader's result, so that the two round only once."""
    reader = sole_reader(value)
    if isinstance(reader, Indexed):  # other inputs may pick what the samples did not
        return False
    return reader is not None and only_chooses(reader)


class Grids:
    """The plan for one block. It holds until an op there is replaced."""

    def __init__(self, block: Block) -> None:
        ops = g.body_ops(block)
        self.integer_ops = {op for op in ops if not stays_float(op) and _is_measured(op)}
        self._grids: dict[Value, Grid] = {}
        for op in filter(self.integer_ops.__contains__, reversed(ops)):
            for x in op.inputs:
                if is_real(x) and borrows_grid(x):
                    self._grids[x] = self.of(op.result)
        for op in filter(self.integer_ops.__contains__, ops):
            if isinstance(op, g.Softmax):
                self._grids[op.result] = self._probabilities(op.result)
            elif factor := _factor(op):
                grid = self.of(op.x)
                self._grids[op.result] = grid._replace(scale=np.float32(grid.scale * factor))
            elif isinstance(op, g.Resize) or (only_chooses(op) and self._can_pass_on(op)):
                self._grids[op.result] = self.of(op.x)

    def of(self, value: Value) -> Grid:
        """The grid of a real operand or result of an integer op."""
        if value not in self._grids:
            ends, array = notes.range_of(value), g.array_of(value)
            self._grids[value] = grid_for(ends) if ends else constant_grid(np.asarray(array))
        return self._grids[value]

    def of_operand(self, op: Op, value: Value) -> Grid:
        """A constant choice may be a mask, which saturates the grid of each op that shares it."""
        is_mask = isinstance(op, g.Where) and g.array_of(value) is not None
        return self.of(op.result if is_mask else value)

    def domain(self, op: Op) -> Range | None:
        """The ends of its operand's grid that a function can take, if rounding could leave them."""
        if (ends := _DOMAINS.get(type(op))) is None:
            return None
        points = self.of(op.x).real(np.arange(LEAST, GREATEST + 1))
        inside = points[(ends.low <= points) & (points <= ends.high)].tolist()
        return Range(inside[0], inside[-1]) if 0 < len(inside) < len(points) else None

    def _probabilities(self, value: Value) -> Grid:
        """Weights for a product may all be small. Any others get all of 0 to 1."""
        reader = sole_reader(value)
        while reader and only_chooses(reader):
            reader = sole_reader(reader.result)
        if not isinstance(reader, g.MatMul):
            return _PROBABILITIES
        return _PROBABILITIES._replace(scale=np.float32(self.of(value).scale.clip(2**-16, 1)))

    def _can_pass_on(self, op: Op) -> bool:
        """Whether the first operand's grid holds all that the op may give."""
        if isinstance(op, g.Where):
            return False
        grid = self.of(op.x)
        if isinstance(op, g.Clamp):
            return op.min <= 0 <= op.max
        if isinstance(op, g.Pad):
            return not op.value
        return all(self.of(x) == grid for x in op.inputs if is_real(x))

    def weights(self, layer: Layer) -> Weights:
        """Those that were fitted, or else the nearest."""
        return notes.fitted(layer.op) or layer.nearest(float(self.of(layer.op.x).scale))

    def reader(self, op: Op) -> Callable[[Sequence[Array]], Sequence[Array]]:
        """Gives what an op sees of its operands once the model is quantised, as real values."""
        if op not in self.integer_ops:
            return list
        if layer := Layer.of(op):
            weights = layer.real(self.weights(layer))
            return lambda arrays: [self.seen(op, op.x, arrays[0]), *weights]
        if isinstance(op, NORMS):
            return lambda arrays: [self.seen(op, op.x, arrays[0]), *arrays[1:]]
        if ends := self.domain(op):
            return lambda arrays: [self.seen(op, op.x, arrays[0]).clip(*ends)]
        return lambda arrays: list(map(partial(self.seen, op), op.inputs, arrays))

    def seen(self, op: Op, value: Value, array: Array) -> Array:
        """A value as an integer op reads it. One that such an op made is on its grid already."""
        is_rounded = value.owner in self.integer_ops or not is_real(value)
        return array if is_rounded else snapped(array, self.of_operand(op, value))

    def results(self, op: Op, arrays: Sequence[Array]) -> Sequence[Array]:
        rounds = op in self.integer_ops and is_real(op.result)
        return [snapped(arrays[0], self.of(op.result))] if rounds else arrays


def _factor(op: Op) -> float | None:
    """The positive number that an op multiplies by. That changes the grid, and no stored value."""
    constant = g.producer(op.inputs[1], g.Constant) if isinstance(op, g.Mul) else None
    factor = float(constant.array.item(0)) if constant and constant.is_splat else 0
    return factor if 2**-30 < factor < 2**30 else None


def _is_measured(op: Op) -> bool:
    def has_range(value: Value) -> bool:
        if (array := g.array_of(value)) is None:
            return notes.range_of(value) is not None
        return isinstance(op, g.Where) or float(np.abs(g.compact(array)).max(initial=0)) < HUGE

    return all(has_range(value) for value in (*op.inputs, op.result) if is_real(value))
