"""The type of memory: which tensor it is for, how much of that it holds, and in what layout."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

from xdsl.ir import Data, SSAValue, TypeAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ...errors import unknown
from ..fields import Invalid, integer, integers, require
from ..graph import Array, Tensor, tensor
from ..graph.types import DType, element_from_attribute, element_text
from ..syntax import parse_value

ALIGNMENT = 16
"""Every buffer starts at a multiple of this many bytes."""
LARGEST_NUMBER = 2**48
"""Of an index, a stride or an address, so that the simulator's 64-bit arithmetic holds it."""

Size = TypeVar("Size", int, Array)


def aligned(nbytes: Size) -> Size:
    return (nbytes + (ALIGNMENT - 1)) // ALIGNMENT * ALIGNMENT


def check_magnitudes(*numbers: int) -> None:
    if numbers and max(map(abs, numbers)) > LARGEST_NUMBER:
        raise Invalid(f"has a number above the limit of {LARGEST_NUMBER}")


class BufferForm(NamedTuple):
    tensor: Tensor
    strides: tuple[int, ...]
    held: tuple[int, ...]
    ring: int | None
    offset: int


class BufferType(Data[BufferForm], TypeAttribute):
    """`!loop.buffer<1x8x24x24xf32, strides = [576, 1, 192, 8], extents = [1, 8, 3, 24], ring = 2>`.

    The shape is that of the whole tensor, of which it holds `extents` at a time, or else all. The
    axis `ring` is indexed modulo its extent. Strides, and a view's `offset`, count elements.
    """

    name = "loop.buffer"

    @staticmethod
    def of(
        tensor: Tensor,
        strides: Sequence[int],
        extents: Sequence[int] = (),
        ring: int | None = None,
        offset: int = 0,
    ) -> BufferType:
        require(tensor.is_static and not tensor.is_encoded, "a buffer needs a static, plain type")
        held = integers(extents) or tensor.static_shape
        ring = None if ring is None else integer(ring)
        whole = tensor.dtype, tensor.static_shape, tensor.alignment
        return _interned(*whole, integers(strides), held, ring, integer(offset))

    def verify(self) -> None:
        tensor, strides, held, ring, offset = self.data
        require(len(strides) == tensor.rank, "a buffer needs a stride for each axis")
        require(len(held) == tensor.rank, "a buffer needs an extent for each axis")
        require(held == tensor.dims or min(held) > 0, "a buffer must hold something")
        require(ring is None or 0 <= ring < tensor.rank, "a ring needs an axis of its buffer")
        check_magnitudes(offset, *strides, *held, self.nbytes)

    @property
    def tensor(self) -> Tensor:
        return self.data.tensor

    @property
    def static_shape(self) -> tuple[int, ...]:
        return self.data.tensor.static_shape

    @property
    def rank(self) -> int:
        return self.data.tensor.rank

    @property
    def dtype(self) -> DType:
        return self.data.tensor.dtype

    @property
    def strides(self) -> tuple[int, ...]:
        return self.data.strides

    @property
    def held(self) -> tuple[int, ...]:
        """How many elements of each axis it holds at a time."""
        return self.data.held

    @property
    def ring(self) -> int | None:
        return self.data.ring

    @property
    def offset(self) -> int:
        return self.data.offset

    @property
    def is_whole(self) -> bool:
        return self.ring is None and self.held == self.static_shape

    @cached_property
    def nbytes(self) -> int:
        """From its lowest element to the end of its highest."""
        span = sum((n - 1) * abs(step) for n, step in zip(self.held, self.strides, strict=True))
        return (span + 1) * self.dtype.itemsize * all(self.held)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> BufferForm:
        start, entries = parser.pos, {}
        try:
            with parser.in_angle_brackets():
                shape, element = parser.parse_ranked_shape()
                while parser.parse_optional_punctuation(","):
                    key = parser.parse_identifier()
                    if key not in _KEYS:
                        raise Invalid(str(unknown("entry", key, _KEYS)))
                    require(key not in entries, f"'{key}' is given twice")
                    parser.parse_punctuation("=")
                    entries[key] = parse_value(parser)
            require(min(shape, default=0) >= 0, "a buffer needs a static shape")
            alignment = integers(entries.pop("align", ()))
            whole = tensor(element_from_attribute(element), shape, alignment)
            return cls.of(whole, entries.pop("strides", ()), **entries).data
        except Invalid as error:
            parser.raise_error(str(error), start)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self._parameter_text)

    @cached_property
    def _parameter_text(self) -> str:
        tensor, strides, held, ring, offset = self.data
        extents = held != tensor.dims and list(held)
        values = list(strides), extents, ring is not None and str(ring), offset
        entries = zip(_KEYS, (*values, list(tensor.alignment)), strict=True)
        listed = "".join([f", {key} = {value}" for key, value in entries if value])
        return f"<{''.join([f'{n}x' for n in tensor.dims])}{_element_text(tensor.dtype)}{listed}>"


@lru_cache(maxsize=4096)
def _interned(
    dtype: DType,
    shape: tuple[int, ...],
    alignment: tuple[int, ...],
    strides: tuple[int, ...],
    held: tuple[int, ...],
    ring: int | None,
    offset: int,
) -> BufferType:
    return BufferType(BufferForm(tensor(dtype, shape, alignment), strides, held, ring, offset))


_element_text = lru_cache(element_text)
_KEYS = ("strides", "extents", "ring", "offset", "align")

Memory = SSAValue[BufferType]
"""A buffer, an array or a view."""
