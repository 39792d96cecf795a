"""How C spells types, numbers and tables, and how a model's text is kept inside a comment."""

from __future__ import annotations

import math
import re
from binascii import hexlify

import numpy as np
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute

from ...dialects import c
from ...dialects.graph import Array
from ...dialects.graph.types import DType, element_from_attribute
from ...errors import NpucError

_FLOATS = {4: "float", 8: "double"}
_BYTES = np.arange(256, dtype=np.uint8)


def dtype_name(dtype: DType) -> str:
    if dtype.kind in "iu":
        return f"{dtype.name}_t"
    if dtype.kind != "b" and dtype.itemsize not in _FLOATS:
        raise NpucError(f"C99 has no {dtype}")
    return "bool" if dtype.kind == "b" else _FLOATS[dtype.itemsize]


def as_dtype(kind: Attribute) -> DType:
    dtype = np.dtype(np.int32) if isinstance(kind, IndexType) else element_from_attribute(kind)
    if not isinstance(dtype, np.dtype):
        raise NpucError(f"C has no type {kind}")
    return dtype


def type_name(kind: Attribute) -> str:
    if isinstance(kind, c.Pointer):
        return f"{type_name(kind.element)} *".replace("* *", "**")
    return dtype_name(as_dtype(kind))


def declared(kind: str, name: str) -> str:
    return kind + " " * (not kind.endswith("*")) + name


def number(value: float, dtype: DType) -> str:
    """A literal that reads back as the same value."""
    if dtype.kind == "b":
        return "true" if value else "false"
    if dtype.kind == "f":
        if not math.isfinite(value):
            return "NAN" if math.isnan(value) else "-" * (value < 0) + "INFINITY"
        return f"{np.float32(value)!s}f" if dtype.itemsize == 4 else repr(float(value))
    if dtype.itemsize < 4:
        return str(int(value))
    if value and value == np.iinfo(dtype).min:
        return f"{dtype.name.upper()}_MIN"
    return f"{int(value)}" + "u" * (dtype.kind == "u") + "ll" * (dtype.itemsize == 8)


def table(name: str, array: Array) -> str:
    """NumPy spells the numbers, in parts of fixed widths whose padding is then dropped."""
    values, dtype = array.ravel(), array.dtype
    if dtype == np.uint32:
        each, parts = 8, [np.full(len(values), b"0x"), _hexadecimal(values, 8)]
    elif dtype.itemsize == 1 and dtype.kind != "b":
        each, parts = 20, [_BYTES.view(dtype).astype("S4")[values.view(np.uint8)]]
    elif dtype == np.float32 and len(values) > 64 and np.isfinite(values).all():
        each, parts = 6, _exact_floats(values)
    else:
        each, parts = 6, [np.array([number(x, dtype) for x in values.tolist()], "S")]
    ends = np.full(len(values), b",", "S4")
    ends[each - 1 :: each], ends[-1:] = b",\n  ", b""
    body = np.rec.fromarrays([*parts, ends]).tobytes().translate(None, b"\0").decode() or "0"
    return f"static const {dtype_name(dtype)} {name}[] = {{\n  {body}\n}};"


def _hexadecimal(words: Array, digits: int) -> Array:
    spelt = np.frombuffer(hexlify(words.astype(">u4").data), "S8")
    return spelt.getfield(np.dtype(f"S{digits}"), 8 - digits)


def _exact_floats(values: Array) -> list[Array]:
    """`-0xc00000p-23f`: a whole number and a power of two, which compilers also read quickly."""
    bits = values.view(np.uint32)
    exponents = bits >> 23 & 0xFF
    wholes = bits & 0x7FFFFF | np.minimum(exponents, 1) << 23
    powers = np.array([f"p{max(exponent, 1) - 150}f" for exponent in range(256)], "S")
    return [np.array([b"0x", b"-0x"])[bits >> 31], _hexadecimal(wholes, 6), powers[exponents]]


def comment(text: str, width: int = 90) -> str:
    """Only characters that can neither end it, nor start another, nor join lines are kept."""
    plain = re.sub(r"[^A-Za-z0-9 _./:;,()\[\]'+=<>#@-]", "_", text)
    return f"/* {plain if len(plain) <= width else plain[: width - 3] + '...'} */"
