"""Ops with no operands: constants, and tensors that the dynamic dimensions alone decide."""

from __future__ import annotations

import mmap
from functools import cached_property
from typing import Any, Self

import numpy as np
from xdsl.dialect_interfaces import DialectInterface
from xdsl.interfaces import HasFolderInterface
from xdsl.ir import Data, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import ConstantLike

from ..fields import (
    Invalid,
    attribute,
    dim,
    dims,
    flag,
    integer,
    integers,
    require,
    take_discardable,
)
from ..symbolic import maximum
from ..syntax import float_text, parse_value, print_value
from .op import Op
from .order import LaidOut
from .types import Array, Tensor, canonical, product, tensor

INLINE_ELEMENTS = 64
"""Larger constants print as a key into the weights file, or else in hexadecimal."""
_SAMPLED = 16
"""A hash looks at no more elements."""


def compact(array: Array) -> Array:
    """Drop the repeats of a broadcast array, keeping its rank. A splat becomes one element."""
    if 0 not in array.strides or not array.size:
        return array
    return array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]


def release(array: Array) -> None:
    """Let go of the pages of the mapped file that an array views, if it views one."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        with memoryview(owner) as view:
            if view.readonly and array.nbytes >= mmap.PAGESIZE:
                owner.madvise(mmap.MADV_DONTNEED)


class WeightSource(DialectInterface):
    """Gives the arrays that IR text names by key."""

    def array(self, parser: AttrParser, key: str) -> Array:
        raise NotImplementedError


class WeightSink:
    """A printer that keeps large arrays out of the text."""

    def weight_key(self, array: Array) -> str | None:
        raise NotImplementedError


class Payload(Data[Any]):
    """`#graph.data<[1, 2] : tensor<2xi8>>`: a read-only array that compares by its bits.

    A splat is a broadcast of one element. Unlike `dense<...>`, it need not copy a mapped file.
    """

    name = "graph.data"

    def __init__(self, array: Any) -> None:
        view = np.asarray(array).view()
        view.setflags(write=False)
        object.__setattr__(self, "data", view)

    @property
    def array(self) -> Array:
        return self.data

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Array:
        with parser.in_angle_brackets():
            written = parse_value(parser)
            parser.parse_punctuation(":")
            return Payload(_written_array(parser, written, parser.parse_type())).data

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            self.print_array(printer)
            printer.print_string(" : ")
            printer.print_attribute(tensor(self.data.dtype, self.data.shape))

    def print_array(self, printer: Printer) -> None:
        array = self.data
        if (small := compact(array)).size == 1:
            printer.print_string(_numbers_text(small.reshape(())))
        elif array.size <= INLINE_ELEMENTS:
            printer.print_string(_numbers_text(array))
        else:
            key = printer.weight_key(array) if isinstance(printer, WeightSink) else None
            print_value(printer, array.tobytes() if key is None else key)

    @cached_property
    def sample(self) -> tuple[Any, ...]:
        array = self.data
        some = array if array.size <= _SAMPLED else array.flat[:: -(-array.size // _SAMPLED)]
        return array.dtype, array.shape, some.tobytes()

    def __hash__(self) -> int:
        return hash(self.sample)

    def __eq__(self, other: object) -> bool:
        if type(other) is not Payload or self.sample != other.sample:
            return False
        if self is other or self.array.size <= _SAMPLED:
            return True
        bits = f"u{self.array.itemsize}"
        return bool((compact(self.array).view(bits) == compact(other.array).view(bits)).all())

    def __repr__(self) -> str:
        return f"Payload({self.array.dtype}{list(self.array.shape)})"


def payload(value: Any) -> Payload:
    return value if type(value) is Payload else Payload(value)


class Constant(LaidOut, Op, HasFolderInterface):
    """Immutable data: a splat `1.5`, `[[1, 2], [3, 4]]`, `hex("...")`, or a weight's `"key"`."""

    name = "graph.constant"
    arity = 0
    value = attribute(payload)
    resident = attribute(flag, default=False)
    """In a scheduled loop: whether it is loaded into SRAM once, before the first turn."""
    traits = traits_def(ConstantLike())

    @classmethod
    def of(cls, array: Any, element: Any = None) -> Self:
        """Make a detached constant. `element` may be a quantised type that the array stores."""
        data = payload(array)
        return cls.create(properties={"value": data}, result_types=[_type_of(data.data, element)])

    def fold(self) -> tuple[Payload]:
        return (self.value,)

    @property
    def array(self) -> Array:
        return self.properties["value"].data  # pyright: ignore[reportAttributeAccessIssue]

    @property
    def is_splat(self) -> bool:
        return compact(self.array).size == 1

    def infer(self) -> Tensor:
        return _type_of(self.array, self.element)

    def evaluate(self) -> Array:
        return self.array

    def verify_(self) -> None:
        require(type(self.properties.get("value")) is Payload, "its value must be #graph.data<...>")
        super().verify_()

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        self.value.print_array(printer)
        self.print_attrs(printer, omit=("value",))
        self.print_tail(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        written, attrs = parse_value(parser), cls.parse_attrs(parser)
        predicate, types = cls.parse_tail(parser)
        discardable, attrs["value"] = (
            take_discardable(attrs),
            _written_array(parser, written, types[0]),
        )
        op = cls.make((), attrs, predicate=predicate, types=types)
        op.attributes = discardable
        return op


def _type_of(array: Array, element: Any) -> Tensor:
    result = tensor(array.dtype if element is None else element, array.shape)
    if result.dtype != array.dtype:
        raise Invalid(f"holds {array.dtype}, not {result.dtype}")
    return result


def _written_array(parser: AttrParser, written: object, declared: object) -> Array:
    if not isinstance(declared, Tensor):
        raise Invalid("a constant is a ranked tensor")
    declared = canonical(declared)
    if isinstance(written, bytes):
        require(len(written) == declared.nbytes, f"has {len(written)} bytes, not {declared.nbytes}")
        return np.frombuffer(written, declared.dtype).reshape(declared.static_shape)
    if not isinstance(written, str):
        return _from_text(written, declared)
    source = parser.ctx.get_dialect("graph").get_interface(WeightSource)
    if source is None:
        raise Invalid(f"names '{written}', but this parser reads no weights file")
    array, shape = source.array(parser, written), declared.static_shape
    sizes = zip(array.shape, shape, strict=False)
    fits = array.ndim == declared.rank and all(size in (1, whole) for size, whole in sizes)
    if array.dtype != declared.dtype or not fits:
        raise Invalid(f"'{written}' is {array.dtype}{list(array.shape)} in the weights file")
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _numbers_text(array: Array) -> str:
    """`[[1, 2], [3, 4]]`, or a scalar alone."""
    if array.dtype.kind != "f":
        return str(array.tolist()).lower()
    texts = np.array([*map(float_text, array.flat)], object).reshape(array.shape)
    return str(texts.tolist()).replace("'", "")


def _from_text(data: Any, declared: Tensor) -> Array:
    try:
        with np.errstate(over="raise"):
            array = np.array(data, declared.dtype)
        written = np.array(data, object)
        exact = all(isinstance(item, int | float) for item in written.flat)
        exact = exact and (declared.is_float or np.array_equal(array, written))
    except (ValueError, TypeError, ArithmeticError):
        exact, array = False, np.empty(0)
    if not exact:
        raise Invalid(f"the data is not an array of {declared.dtype}")
    if array.ndim == 0:
        return np.broadcast_to(array, declared.static_shape)
    fits = array.shape == declared.static_shape or array.size == declared.size == 0
    require(fits, f"the data has shape {list(array.shape)}, not {list(declared.static_shape)}")
    return array.reshape(declared.static_shape)


def array_of(value: SSAValue[Any]) -> Array | None:
    """The data of `value`, if it is a constant. Rules ask their `Rewriter` instead."""
    owner = value.owner
    return owner.array if isinstance(owner, Constant) else None


class Sizes(Op):
    """Expressions in the dynamic dimensions, as i64: what shape arithmetic folds to."""

    name = "graph.sizes"
    arity = 0
    values = attribute(dims)
    shape = attribute(integers)

    def infer(self) -> Tensor:
        require(product(self.shape) == len(self.values), "expected one value for each element")
        return tensor(np.int64, self.shape)

    def evaluate(self) -> Array:
        return np.array(self.values, np.int64).reshape(self.shape)


class Range(Op):
    """The `count` integers from `start`, `step` apart."""

    name = "graph.range"
    arity = 0
    count = attribute(dim)
    start = attribute(dim, default=0)
    step = attribute(integer, default=1)

    def infer(self) -> Tensor:
        return tensor(np.int64, [maximum(self.count, 0)])

    def evaluate(self) -> Array:
        return np.arange(integer(self.count), dtype=np.int64) * self.step + integer(self.start)
