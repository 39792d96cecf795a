"""Builtin tensor types with symbolic dimensions, and their element types."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Data, SSAValue, TypeAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..fields import Invalid, integer, integers, list_of, real, require
from ..symbolic import Dim, Dims, Expr, anonymous, broadcast, is_anonymous
from ..syntax import Plain, parse_entries, parse_value, print_entries, print_value

Array = np.ndarray[Any, Any]
DType = np.dtype[Any]

MAX_RANK = 16
MAX_BYTES = 2**36

_UNSIGNED = builtin.Signedness.UNSIGNED
PLAIN: dict[DType, Attribute] = {
    np.dtype(np.float16): builtin.f16,
    np.dtype(np.float32): builtin.f32,
    np.dtype(np.float64): builtin.f64,
    np.dtype(np.bool_): builtin.i1,
    **{np.dtype(f"int{n}"): builtin.IntegerType(n) for n in (8, 16, 32, 64)},
    **{np.dtype(f"uint{n}"): builtin.IntegerType(n, _UNSIGNED) for n in (8, 16, 32, 64)},
}
_DTYPES = {attribute: dtype for dtype, attribute in PLAIN.items()}


class Quantization(NamedTuple):
    """`real = scale * (stored - zero_point)`, with one pair per index of `axis` or one in all."""

    storage: DType
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None


class Encoded(TypeAttribute):
    """An element type whose stored integers stand for other numbers."""

    @property
    def storage(self) -> DType:
        raise NotImplementedError


class Quantized(Data[Quantization], Encoded):
    """`!graph.quant<i8, 0.5, -3>`, or per axis `!graph.quant<i8, [0.5, 2.0], [0, 0], 1>`."""

    name = "graph.quant"

    @staticmethod
    def of(storage: Any, scales: Any, zero_points: Any, axis: int | None = None) -> Quantized:
        """Scales are float32 values. One zero point may serve every scale."""
        scales = tuple(np.asarray(scales, np.float32).ravel().tolist())
        zeros = tuple(np.asarray(zero_points).ravel().tolist())
        zeros = zeros * len(scales) if len(zeros) == 1 else zeros
        return Quantized(Quantization(np.dtype(storage), scales, zeros, axis))

    @property
    def storage(self) -> DType:
        return self.data.storage

    def verify(self) -> None:
        storage, scales, zero_points, axis = self.data
        require(storage.kind in "iu", "a quantised type is stored in integers")
        require(len(zero_points) == len(scales), "expected one zero point for each scale")
        require(axis is not None or len(scales) == 1, "several scales need an axis")
        are_sound = min(scales, default=1) > 0 and math.isfinite(sum(scales))
        require(are_sound, "scales must be positive and finite")
        limits = np.iinfo(storage)
        if min(zero_points, default=0) < limits.min or max(zero_points, default=0) > limits.max:
            raise Invalid(f"a zero point does not fit {storage}")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Quantization:
        with parser.in_angle_brackets():
            storage, values = element_from_attribute(parser.parse_type()), list[Any]()
            while parser.parse_optional_punctuation(","):
                values.append(parse_value(parser))
        require(isinstance(storage, np.dtype), "a quantised type is stored in integers")
        if len(values) == 2:
            return cls.of(storage, real(values[0]), integer(values[1])).data
        require(len(values) == 3, "expected a scale and a zero point, or lists of them and an axis")
        scales, zero_points = list_of(real)(values[0]), integers(values[1])
        return cls.of(storage, scales, zero_points, integer(values[2])).data

    def print_parameter(self, printer: Printer) -> None:
        storage, scales, zero_points, axis = self.data
        scales = tuple(np.array(scales, np.float32))
        zero_points = zero_points[:1] if len(set(zero_points)) == 1 else zero_points
        with printer.in_angle_brackets():
            printer.print_attribute(PLAIN[storage])
            for value in (*scales, *zero_points) if axis is None else (scales, zero_points, axis):
                printer.print_string(", ")
                print_value(printer, value)


Element = DType | Encoded


def element_from_attribute(attribute: Attribute) -> Element:
    if isinstance(attribute, Encoded):
        return attribute
    if attribute not in _DTYPES:
        raise Invalid(f"{attribute} is not an element type of the graph dialect")
    return _DTYPES[attribute]


def as_element(value: Any) -> Element:
    """Accept an element type, or anything that NumPy takes for a dtype."""
    if not isinstance(value, np.dtype) and isinstance(value, Encoded):  # the second is slow
        return value
    dtype = np.dtype(value)
    if dtype not in PLAIN:
        raise Invalid(f"{dtype} is not an element type of the graph dialect")
    return dtype


def element_attribute(element: Element) -> Attribute:
    return element if isinstance(element, Encoded) else PLAIN[element]


def element_text(element: Element) -> str:
    return str(element_attribute(element))


class Axes(NamedTuple):
    dims: tuple[Dim | None, ...] = ()
    """What each `?` stands for; None where only the data decides."""
    align: tuple[int, ...] = ()


class Encoding(Data[Axes]):
    """`#graph.axes<dims = [batch], align = [1, 8]>`: what each `?` stands for, and alignments."""

    name = "graph.axes"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Axes:
        entries = parse_entries(parser, parser.Delimiter.ANGLE)
        require(entries.keys() <= {"dims", "align"}, "#graph.axes takes 'dims' and 'align'")
        return Axes(list_of(_named)(entries.get("dims", ())), integers(entries.get("align", ())))

    def print_parameter(self, printer: Printer) -> None:
        dims = tuple(anonymous() if dim is None else dim for dim in self.data.dims)
        entries = {"dims": dims, "align": self.data.align}
        with printer.in_angle_brackets():
            print_entries(printer, {key: value for key, value in entries.items() if value})


def _named(dim: Dim) -> Dim | None:
    return (None if is_anonymous(dim) else dim) if isinstance(dim, Expr) else integer(dim)


class Facts(builtin.TensorType[Attribute] if TYPE_CHECKING else object):
    """What follows from a builtin tensor type. Every `TensorType` gets these members.

    As in MLIR, `==` takes two bare `?` for equal. `dims` tells such sizes apart.
    """

    @cached_property
    def axes(self) -> Axes:
        if isinstance(self.encoding, Encoding):
            return self.encoding.data
        require(isinstance(self.encoding, builtin.NoneAttr), "expected #graph.axes<...>")
        return Axes()

    @cached_property
    def dims(self) -> Dims:
        """The size of each axis, with an expression behind each `?`."""
        sizes: list[Dim] = list(self.get_shape())
        dynamic = [axis for axis, size in enumerate(sizes) if size == builtin.DYNAMIC_INDEX]
        named = self.axes.dims or [None] * len(dynamic)
        require(len(named) == len(dynamic), "expected one entry in 'dims' for each '?'")
        for axis, dim in zip(dynamic, named, strict=True):
            sizes[axis] = anonymous() if dim is None else dim
        return tuple(sizes)

    @cached_property
    def alignment(self) -> tuple[int, ...]:
        return self.axes.align

    @cached_property
    def element(self) -> Element:
        return element_from_attribute(self.element_type)

    @cached_property
    def dtype(self) -> DType:
        """How an element is stored."""
        return self.element.storage if isinstance(self.element, Encoded) else self.element

    @cached_property
    def rank(self) -> int:
        return len(self.shape.data)

    @cached_property
    def is_static(self) -> bool:
        return all(isinstance(dim, int) for dim in self.dims)

    @cached_property
    def is_encoded(self) -> bool:
        return isinstance(self.element_type, Encoded)

    @cached_property
    def static_shape(self) -> tuple[int, ...]:
        """The dimensions as numbers. A rule that asks this of a dynamic type declines."""
        require(self.is_static, "needs a static shape, not {}", list(self.dims))
        return integers(self.dims)

    @cached_property
    def size(self) -> Dim:
        return product(self.dims)

    @cached_property
    def nbytes(self) -> int:
        return math.prod(self.static_shape) * self.dtype.itemsize

    @cached_property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @cached_property
    def quantization(self) -> Quantization | None:
        return self.element.data if isinstance(self.element, Quantized) else None

    @property
    def is_per_axis(self) -> bool:
        """Whether it is quantised with a scale for each index of an axis."""
        return self.quantization is not None and self.quantization.axis is not None

    @cached_property
    def text(self) -> str:
        return str(self)

    def with_dims(self, dims: Iterable[Dim]) -> Tensor:
        return tensor(self.element, dims)

    def with_element(self, element: Any) -> Tensor:
        return tensor(element, self.dims, self.alignment)

    def with_alignment(self, alignment: Sequence[int]) -> Tensor:
        return tensor(self.element, self.dims, alignment)

    def admits(self, other: Tensor) -> bool:
        """Whether both could be the type of one value: nothing known of them differs."""
        if self is other:
            return True
        if self.rank != other.rank or self.element_type != other.element_type:
            return False
        return self.dims == other.dims or all(map(may_equal, self.dims, other.dims))


# The types that any xDSL tool makes are plain `TensorType`s, and ops and plug-ins read `dims`,
# `dtype` and `rank` of them all. So the members go on that class; none hides one of its own.
if TYPE_CHECKING:
    Tensor = Facts
else:
    Tensor = builtin.TensorType
    for _name, _member in vars(Facts).items():
        if not _name.startswith("__"):
            setattr(Tensor, _name, _member)


def tensor(element: Any, dims: Iterable[Dim], alignment: Sequence[int] = ()) -> Tensor:
    if not {int, Expr}.issuperset(map(type, dims := tuple(dims))):
        dims = tuple(dim if isinstance(dim, Expr) else int(dim) for dim in dims)
    return _interned(as_element(element), dims, tuple(alignment))


def canonical(written: Tensor) -> Tensor:
    """A type from elsewhere, checked, and spelt as `tensor` would."""
    return tensor(written.element, written.dims, written.alignment)


@lru_cache(maxsize=8192)
def _interned(element: Element, dims: Dims, alignment: tuple[int, ...]) -> Tensor:
    require(len(dims) <= MAX_RANK, f"rank {len(dims)} is above the limit of {MAX_RANK}")
    numbers = [dim for dim in dims if isinstance(dim, int)]
    require(min(numbers, default=0) >= 0, "shape {} has a negative size", list(dims))
    require(len(alignment) in (0, len(dims)), "expected one alignment for each axis")
    require(min(alignment, default=1) > 0, "alignments must be positive")
    if isinstance(element, Quantized) and (axis := element.data.axis) is not None:
        matches = 0 <= axis < len(dims) and dims[axis] == len(element.data.scales)
        require(matches, f"expected one scale for each index of axis {axis}")
    dtype = element.storage if isinstance(element, Encoded) else element
    if math.prod(filter(None, numbers)) * dtype.itemsize > MAX_BYTES:
        raise Invalid(f"shape {list(dims)} is above the limit of {MAX_BYTES >> 30} GiB")
    named = tuple(_named(dim) for dim in dims if isinstance(dim, Expr))
    axes = Axes(named if any(named) else (), alignment)
    sizes = [
        _size_attribute(dim if isinstance(dim, int) else builtin.DYNAMIC_INDEX) for dim in dims
    ]
    made = Tensor(element_attribute(element), sizes, *[Encoding(axes)] if any(axes) else ())
    is_static, is_encoded = not named, isinstance(element, Encoded)
    vars(made).update(dims=dims, element=element, dtype=dtype, alignment=alignment, rank=len(dims))
    vars(made).update(is_static=is_static, is_encoded=is_encoded)
    return made


_size_attribute = lru_cache(maxsize=4096)(builtin.IntAttr)


class Foreign(Plain, TypeAttribute):
    """A type that only opaque ops handle, such as a sequence, as its format serialises it."""

    name = "graph.foreign"


Value = SSAValue[Tensor]


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(dims)  # pyright: ignore[reportCallIssue, reportArgumentType]


def may_equal(a: Dim, b: Dim) -> bool:
    return a == b or isinstance(a, Expr) or isinstance(b, Expr)


def broadcast_dims(*shapes: Dims) -> Dims:
    """NumPy's broadcasting, on symbolic shapes."""
    result = list(max(shapes, key=len))
    for shape in shapes:
        for axis, dim in enumerate(shape, len(result) - len(shape)):
            if dim != result[axis]:
                if 1 not in (dim, result[axis]) and not may_equal(dim, result[axis]):
                    listed = " and ".join(str(list(shape)) for shape in shapes)
                    raise Invalid(f"shapes {listed} do not broadcast")
                result[axis] = broadcast(result[axis], dim)
    return tuple(result)
