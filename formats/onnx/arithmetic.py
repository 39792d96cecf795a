"""Folds shape arithmetic while a model is imported, so that shapes can become attributes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast, final

import numpy as np
from xdsl.ir import Block
from xdsl.rewriter import Rewriter

from ...dialects import graph as g
from ...dialects.fields import Invalid, integers
from ...dialects.graph.movement import python_slice
from ...dialects.symbolic import (
    Dim,
    Expr,
    anonymous,
    at_most,
    floordiv,
    is_anonymous,
    maximum,
    minimum,
    truncdiv,
)
from ...errors import NpucError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

SMALL = 32
"""The most elements that are folded here: two for each axis. The rules fold larger constants."""
_LONGEST_EXPRESSION = 400
"""Characters. Nesting can double an expression with each op; beyond this it is left to run time."""
_LISTS = tuple, list
_INDEX_TYPES = (np.dtype(np.int64), np.dtype(np.int32))


class Unsupported(Invalid):
    """A node may be valid, but graph ops cannot say what it does."""


def supported(condition: object, why: str) -> None:
    if not condition:
        raise Unsupported(why)


def is_nameable(dim: object) -> bool:
    """Whether an attribute may hold this size."""
    return not isinstance(dim, Expr) or not (is_anonymous(dim) or _is_unwieldy(dim))


def _is_unwieldy(dim: Dim) -> bool:
    return isinstance(dim, Expr) and len(dim.text) > _LONGEST_EXPRESSION


def _is_plain(dim: Dim) -> bool:
    """Whether a size is worth tracking. An expression in anonymous sizes only grows."""
    if not isinstance(dim, Expr):
        return True
    return bool(dim.atom and not dim.atom.args) if is_anonymous(dim) else not _is_unwieldy(dim)


@final
class Known:
    """A tensor whose elements are known: numbers, or expressions in an array of objects.

    It stands for a value, and becomes one only if an op that does not fold reads it.
    """

    def __init__(
        self, array: object, dtype: DTypeLike | None = None, name: str | None = None
    ) -> None:
        array = np.asarray(array)
        self.dtype = array.dtype if dtype is None else np.dtype(dtype)
        self.is_symbolic = array.dtype.hasobject and Expr in map(type, array.flat)
        is_kept = dtype is None or self.is_symbolic
        self.array: g.Array = array if is_kept else array.astype(self.dtype, copy=False)
        self.name = name
        self.value: g.Value | None = None

    @cached_property
    def type(self) -> g.Tensor:
        return g.tensor(self.dtype, self.array.shape)

    @property
    def is_nameable(self) -> bool:
        return not self.is_symbolic or all(map(is_nameable, self.array.flat))


Operand = g.Value | Known
"""A value or a `Known`. Each has a `type`, and `Folder` takes both."""


def _is_small(x: object) -> bool:
    return type(x) is Known and x.array.size <= SMALL


def as_value(x: Operand) -> g.Value:
    """For the graph dialect's helpers, which only read its type and hand it to a `Folder`."""
    return cast("g.Value", x)


def _reshape(x: g.Array, shape: Sequence[int]) -> g.Array:
    if min(shape, default=0) < 0:
        raise ValueError(shape)
    return x.reshape(shape)


def _slice(
    x: g.Array, starts: Sequence[int], sizes: Sequence[int], steps: Sequence[int] = ()
) -> g.Array:
    return x[tuple(map(python_slice, starts, sizes, steps or [1] * x.ndim))]


# These work alike on numbers and on expressions, and many times faster than building an op.
_MOVES: dict[type[g.Op], Callable[..., g.Array]] = {
    g.Reshape: _reshape,
    g.Slice: _slice,
    g.Transpose: lambda x, perm: x.transpose(perm),
    g.Concat: lambda *parts, axis: np.concatenate(parts, axis),
    g.Gather: lambda x, indices, axis: x.take(indices, axis),
    g.Expand: lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, shape)),
    g.Where: np.where,
}
_SUMS: dict[type[g.Op], np.ufunc] = {g.Add: np.add, g.Sub: np.subtract, g.Mul: np.multiply}


class Folder(g.Builder):
    """A builder that gives a `Known` in place of any small op on known operands."""

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self.root = block
        """Constants go here, so that they serve every region."""
        self._stored = g.Builder(block)
        """Builds the constants that have a name of their own."""
        self.layer: str | None = None
        self.sizes: set[Dim] = set()
        """Expressions that are never negative, since some tensor has them in its shape."""

    def many(
        self, kind: type[g.Op], *operands: object, element: object = None, **attrs: object
    ) -> Sequence[Any]:
        known = None
        if operands and all(map(_is_small, operands)):
            known = self._fold(kind, cast("Sequence[Known]", operands), element, attrs)
            if known is not None and known.is_nameable:
                return [known]
        for value in attrs.values():
            entries = value if isinstance(value, _LISTS) else (value,)
            if Expr in map(type, entries):
                supported(all(map(is_nameable, entries)), "needs a size that only the data decides")
        values = self._values([self.value(x) if type(x) is Known else x for x in operands])
        results = self.insert(kind.make(values, attrs, element=element))
        if known is None or any(map(_is_unwieldy, known.array.flat)):
            return results
        known.value = results[0]  # a later op may pick out the elements that can be named
        return [known]

    def enter(self, layer: str | None) -> None:
        """Name the ops that follow. The location waits for the first, since most nodes fold."""
        self.layer, self.location = layer, None

    def insert(self, op: g.Op) -> Sequence[g.Value]:
        if self.location is None and self.layer is not None:
            self.location = g.named(self.layer)
        for value in super().insert(op):
            known = value.type
            if type(known) is g.Tensor and not (known.is_static or all(map(_is_plain, known.dims))):
                plain = known.with_dims(d if _is_plain(d) else anonymous() for d in known.dims)
                Rewriter.replace_value_with_new_type(value, plain)
        return op.outputs

    def value(self, x: Operand) -> g.Value:
        if type(x) is not Known:
            return x
        if x.value is None and x.is_symbolic:
            sizes = self(g.Sizes, values=tuple(x.array.flat), shape=x.array.shape)
            value = sizes if x.dtype == np.int64 else self(g.Cast, sizes, element=x.dtype)
            x.value = value if self.block is self.root else None
            return value
        if x.value is None and x.name:
            self._stored.location = g.named(x.name)
            x.value = self._stored.constant(x.array)
        elif x.value is None:
            inner, self.block = self.block, self.root
            x.value, self.block = self.constant(x.array), inner
        return x.value

    def is_size(self, dim: Dim) -> bool:
        """Whether it is never negative."""
        return dim >= 0 if isinstance(dim, int) else dim in self.sizes or at_most(0, dim)

    def _fold(
        self,
        kind: type[g.Op],
        operands: Sequence[Known],
        element: object,
        attrs: dict[str, object],
    ) -> Known | None:
        """Give None for whatever is amiss: building the op then names the fault."""
        try:
            if kind in _MOVES:
                return _move(kind, operands, attrs)
            with np.errstate(all="ignore"):
                if any(x.is_symbolic for x in operands):
                    known = self._symbolic(kind, operands, element, attrs)
                elif kind is g.Cast:
                    known = Known(operands[0].array, cast("DTypeLike", element))
                elif kind in _SUMS and [x.dtype for x in operands] == [np.int64] * 2:
                    known = Known(_SUMS[kind](operands[0].array, operands[1].array))
                else:
                    known = _evaluate(kind, operands, element, attrs)
        except (ValueError, TypeError, LookupError, ArithmeticError, NpucError):
            return None
        return known if known is not None and known.array.size <= SMALL else None

    def _symbolic(
        self,
        kind: type[g.Op],
        operands: Sequence[Known],
        element: object,
        attrs: dict[str, object],
    ) -> Known | None:
        dtype, arrays = operands[0].dtype, [x.array.astype(object) for x in operands]
        if any(x.dtype != dtype for x in operands):
            return None
        if kind is g.Cast:
            return Known(arrays[0], cast("DTypeLike", element)) if element in _INDEX_TYPES else None
        if kind in (g.ReduceProd, g.ReduceSum):
            combine = np.multiply if kind is g.ReduceProd else np.add
            axes, keepdims = integers(attrs["axes"]), bool(attrs["keepdims"])
            total = combine.reduce(arrays[0], axes, keepdims=keepdims)
            return Known(total, dtype)
        functions: dict[type, tuple[Callable[..., object], DTypeLike]] = {
            g.Add: (operator.add, dtype),
            g.Sub: (operator.sub, dtype),
            g.Neg: (operator.neg, dtype),
            g.Mul: (self._multiply, dtype),
            g.Div: (self._divide, dtype),
            g.Mod: (self._fmod if attrs.get("fmod") else operator.mod, dtype),
            g.Abs: (lambda a: a if self.is_size(a) else maximum(a, -a), dtype),
            g.Min: (minimum, dtype),
            g.Max: (maximum, dtype),
            g.Equal: (self._equal, bool),
            g.Less: (self._less, bool),
            g.Greater: (lambda a, b: self._less(b, a), bool),
            g.LessOrEqual: (lambda a, b: not self._less(b, a), bool),
            g.GreaterOrEqual: (lambda a, b: not self._less(a, b), bool),
        }
        function, result = functions[kind]
        return Known(np.frompyfunc(function, len(arrays), 1)(*arrays), result)

    def _multiply(self, a: Dim, b: Dim) -> Dim:
        product = a * b
        if self.is_size(a) and self.is_size(b):
            self.sizes.add(product)
        return product

    def _divide(self, a: Dim, b: Dim) -> Dim:
        """Divide towards zero."""
        supported(self.is_size(b), "the divisor may be negative")
        if not self.is_size(a):
            return truncdiv(a, b)
        self.sizes.add(quotient := floordiv(a, b))
        return quotient

    def _fmod(self, a: Dim, b: Dim) -> Dim:
        return a - self._divide(a, b) * b

    def _at_most(self, a: Dim, b: Dim) -> bool:
        return at_most(a, b) or (self.is_size(b) and at_most(a, 0))

    def _less(self, a: Dim, b: Dim) -> bool:
        is_less = self._at_most(a + 1, b)
        supported(is_less or self._at_most(b, a), "depends on the sizes")
        return is_less

    def _equal(self, a: Dim, b: Dim) -> bool:
        differ = self._at_most(a + 1, b) or self._at_most(b + 1, a)
        supported(differ or a == b, "depends on the sizes")
        return not differ


def _move(kind: type[g.Op], operands: Sequence[Known], attrs: dict[str, object]) -> Known | None:
    data = operands[:1] if kind is g.Gather else operands[1:] if kind is g.Where else operands
    if len(data) > 1 and any(x.dtype != data[0].dtype for x in data):
        return None
    moved = np.asarray(_MOVES[kind](*[x.array for x in operands], **attrs))
    return Known(moved, data[0].dtype) if moved.size <= SMALL else None


def _evaluate(
    kind: type[g.Op], operands: Sequence[Known], element: object, attrs: dict[str, object]
) -> Known | None:
    b, arrays = g.Builder(), [x.array for x in operands]
    op = kind.make([b.constant(array) for array in arrays], attrs, element=element)
    result = op.result.type
    is_small = result.is_static and result.nbytes <= SMALL * result.dtype.itemsize
    if not (is_small and op.is_pure) or op.is_quantized or len(op.results) > 1:
        return None
    return Known(g.evaluate(op, arrays)[0])
