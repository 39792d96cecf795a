"""What the converter of one TFLite operator is handed, and the table of converters."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from importlib import import_module

import numpy as np

from ...dialects import graph as g
from ...dialects.fields import Invalid, require
from ...dialects.graph import Array, Value
from ...dialects.graph.builder import as_values
from ...dialects.graph.fixed_point import wide_multiplier
from ...dialects.graph.integer_forms.grids import Grid, centred, is_byte_grid, is_short_grid
from ...dialects.graph.integer_ops import limits
from ...dialects.graph.types import Element, element_attribute
from .reader import ABSENT, OperatorRecord, TensorRecord
from .values import CHANNELS_LAST, Values, as_element, element_of

ACTIVATIONS = {1: (0.0, math.inf), 2: (-1.0, 1.0), 3: (0.0, 6.0)}
"""The bounds of each fused activation, by its code."""

_VIEWS = "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE"

Converter = Callable[["Node"], Value | Sequence[Value]]
FAMILIES = (
    "products", "windows", "movement", "reductions", "elementwise", "slices", "resize",
    "indexing", "control", "recurrent", "signals", "custom",
)  # fmt: skip
"""The files of converters, the most used first. A model imports them only as far as it needs."""
_entered = defaultdict[str, dict[str, Converter]](dict)


def converter(*kinds: str) -> Callable[[Converter], Converter]:
    """Enter a function as the importer of these builtin operators."""

    def enter(function: Converter) -> Converter:
        _entered[function.__module__].update(dict.fromkeys(kinds, function))
        return function

    return enter


def converters_in(family: str) -> dict[str, Converter]:
    return _entered[import_module(f".converters.{family}", __package__).__name__]


def _converter_of(kind: str) -> Converter | None:
    return next((table[kind] for table in map(converters_in, FAMILIES) if kind in table), None)


class Node:
    """One operator. A converter that has asked for an `image` gives its result channels first."""

    def __init__(self, record: OperatorRecord, values: Values) -> None:
        require(not record.unknown_option, f"{record.unknown_option} is not supported")
        self.record, self.values, self.b = record, values, values.b
        self.kind, self.option = record.kind, cache(record.option)
        self.outputs = list(map(values.graph.tensor, record.outputs))
        self.gives_image = False

    @property
    def output(self) -> TensorRecord:
        require(self.outputs, "has no output")
        return self.outputs[0]

    @cached_property
    def element(self) -> Element:
        return element_of(self.output)

    @property
    def is_quantized(self) -> bool:
        return isinstance(self.element, g.Quantized)

    @property
    def grid(self) -> Grid:
        return grid_of(g.tensor(self.element, self.output.shape))

    def has(self, position: int) -> bool:
        return position < len(self.record.inputs) and self.record.inputs[position] != ABSENT

    def index(self, position: int) -> int:
        require(self.has(position), f"input {position} is missing")
        return self.record.inputs[position]

    def tensor(self, position: int) -> TensorRecord:
        return self.values.graph.tensor(self.index(position))

    def input(self, position: int) -> Value:
        x, record = self.values.get(self.index(position)), self.tensor(position)
        is_zeros = len(record.scales) == 1 and not record.scales[0]
        if is_zeros and self.outputs and self.is_quantized:
            return as_element(self.b, x, element_of(record, 0))
        return x

    def image(self, position: int) -> Value:
        self.gives_image = True
        return self.values.image(self.index(position))

    def alike(self, count: int) -> list[Value]:
        """The inputs of an elementwise operator, channels first if they all are already."""
        stay = all(self.index(position) in self.values.images for position in range(count))
        return list(map(self.image if stay else self.input, range(count)))

    def inputs(self) -> list[Value]:
        return list(map(self.input, range(len(self.record.inputs) or 1)))

    def known(self, position: int) -> Array | None:
        """An input's elements, if they follow from constants."""
        data = self.tensor(position).data
        if self.index(position) in self.values or data is None:
            return self.values.known(self.input(position))
        return data

    def constant(self, position: int) -> Array:
        data = self.known(position)
        if data is None:
            raise Invalid(f"input '{self.tensor(position).name}' must be a constant")
        return data

    def integers(self, position: int, count: int | None = None) -> list[int]:
        """A short list that an input holds, such as a shape or some axes."""
        data = self.constant(position)
        fits = data.size <= 2 * g.types.MAX_RANK if count is None else data.size == count
        wanted = "a few" if count is None else count
        require(fits and data.dtype.kind == "i", f"input {position} must hold {wanted} integers")
        return data.ravel().tolist()

    def weights(self, position: int, perm: Sequence[int], channels: int) -> Value:
        """An input with its axes permuted. Any per-channel scales then lie along `channels`."""
        record = self.tensor(position)
        require(len(record.shape) == len(perm), f"takes weights of rank {len(perm)}")
        if record.data is None or record.block:
            return g.transpose(self.b, self.input(position), perm)
        return self.values.constant(
            record, record.data.transpose(perm), element_of(record, channels)
        )

    def compute(self, kind: type[g.Op], *operands: Value, **attrs: object) -> Value:
        """Build an op that computes, with the output's element type."""
        rounding = attrs.pop("rounding", "double")
        if self.is_quantized:
            grid_of(operands[0].type)
            attrs |= {"element": self.element, "rounding": rounding}
        return self.b(kind, *operands, **attrs)

    def relabelled(self, x: Value, output: int = 0) -> Value:
        """`x` with an output's parameters. Operators that only move bytes ignore their input's."""
        return as_element(self.b, x, self.element_of(output))

    def element_of(self, output: int) -> Element:
        return element_of(self.outputs[output]) if output else self.element

    def stored(self, x: Value) -> Value:
        return as_element(self.b, x, x.type.dtype)

    def steps(self, x: Value) -> Value:
        """How many steps of its grid each element lies from zero, as an int32."""
        return centred(self.b, self.stored(x), grid_of(x.type))

    def from_steps(self, total: Value, source: Value) -> Value:
        """A sum of steps of `source`, rounded once to the output's grid."""
        factor = wide_multiplier(grid_of(source.type).ratio(self.grid))
        attrs = {"element": self.grid.storage, "zero_point": self.grid.zero, "rounding": "single"}
        return self.relabelled(self.b(g.Requantize, total, *factor, **attrs))

    def unquantized(self, *operands: Value) -> Sequence[Value]:
        require(not any(x.type.is_encoded for x in operands), "is not supported on quantised types")
        return operands

    def check_output_type(self, field: str) -> None:
        """TFLite takes the result's type from this option, and not from the tensor."""
        kind, dtype = self.record.type_option(field), self.output.dtype
        require(kind == dtype.name.upper(), f"{field} is {kind}, but the result is {dtype}")

    def activated(self, y: Value) -> Value:
        """Apply the fused activation, unless the type's own range does the same."""
        if not (code := self.option("FusedActivationFunction")):
            return y
        require(code in ACTIVATIONS, "only RELU, RELU6 and RELU_N1_TO_1 can be fused")
        low, high = ACTIVATIONS[code]
        if is_byte_grid(y.type) or is_short_grid(y.type):
            ends = Grid.of(y.type).stored([low, high], "double")
            if tuple(ends) == limits(y.type.dtype):
                return y
        return self.compute(g.Clamp, y, min=low, max=high)


def grid_of(known: g.Tensor) -> Grid:
    require(is_byte_grid(known) or is_short_grid(known), "takes 8 or 16 bits with one scale")
    return Grid.of(known)


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def import_operators(values: Values) -> None:
    """Build a graph's operators, once its inputs have values."""
    operators = values.graph.operators
    kinds = {op.kind for op in operators}
    converters = {kind: found for kind in kinds if (found := _converter_of(kind))}
    if refused := sorted(kinds - converters.keys()):
        raise Invalid(
            f"unsupported TFLite operator{'s' * (len(refused) > 1)}: {', '.join(refused)}"
        )
    for op in operators:
        layer = values.graph.tensor(op.outputs[0]).name if op.outputs else ""
        values.b.location = g.named(layer or op.kind)
        try:
            _import_operator(Node(op, values), converters[op.kind])
        except Invalid as error:
            raise Invalid(f"layer '{layer}' ({op.kind}): {error}") from None


def _import_operator(n: Node, convert: Converter) -> None:
    """A converter that gives no results has entered its outputs in another form."""
    values, indices = n.values, n.record.outputs
    for index, output in zip(indices, n.outputs, strict=True):
        require(index not in values and output.data is None, "its output already has a value")
    if n.kind in _VIEWS and n.index(0) in values.complex:
        return _view_parts(n, convert)
    results = as_values(convert(n))
    require(len(results) in (0, len(indices)), f"has {len(indices)} outputs")
    for position, y in enumerate(results):
        index, output = indices[position], n.outputs[position]
        if y.type.element_type != element_attribute(n.element_of(position)):
            raise Invalid(f"gives {g.types.element_text(y.type.element)}, not {output.dtype}")
        shape = [y.type.dims[axis] for axis in CHANNELS_LAST] if n.gives_image else y.type.dims
        # Like TFLite, go by the inferred shape where the file gives none or a dynamic one.
        if output.shape and -1 not in output.signature and values.has_file_shapes:
            same = y.type.size == g.types.product(output.shape) or _is_guess(output.shape, shape)
            require(same, f"gives shape {list(shape)}, not {list(output.shape)}")
        (values.images if n.gives_image else values.native)[index] = y


def _is_guess(claimed: Sequence[int], shape: Sequence[object]) -> bool:
    """The first converters wrote 1 for a size that they did not know, and no signature."""
    pairs = zip(claimed, shape, strict=False)
    return len(claimed) == len(shape) and all(size in (1, found) for size, found in pairs)


def _view_parts(n: Node, convert: Converter) -> None:
    """A view of a complex tensor is that view of each part."""
    n.outputs, parts = [n.output._replace(dtype=np.dtype(np.float32))], list[Value]()
    for part in n.values.complex[n.index(0)]:
        n.values.native[n.index(0)] = part
        parts += as_values(convert(n))
    require(parts, "its size depends on the data")
    del n.values.native[n.index(0)]
    n.values.complex[n.record.outputs[0]] = parts
