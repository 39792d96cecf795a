"""Protobuf's wire format, as far as is needed to pass over weights without touching them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from ..errors import NpucError

Routes = dict[int, "Routes"]
"""Field numbers that lead through nested messages. An empty one is the end of a route."""
WEIGHT_ROUTES: Routes = {7: {5: {}, 1: {5: {5: {}}}}}
"""From an ONNX model to its initialisers and to its Constant nodes' tensors."""
_VARINT, _DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


@lru_cache(maxsize=256)
def prefix(field: int, length: int) -> bytes:
    """The bytes that come before a field of this length."""
    encoded = bytearray()
    for number in (field << 3 | _DELIMITED, length):
        while number > 127:
            encoded.append(number & 127 | 128)
            number >>= 7
        encoded.append(number)
    return bytes(encoded)


def _varint(data: memoryview, position: int, end: int) -> tuple[int, int]:
    if position < end and (byte := data[position]) < 128:
        return byte, position + 1
    number = shift = 0
    while position < end and shift < 70:
        byte = data[position]
        number, shift, position = number | (byte & 127) << shift, shift + 7, position + 1
        if byte < 128:
            return number, position
    raise NpucError("not an ONNX model, or a truncated one")


def delimited(data: memoryview, position: int, end: int) -> memoryview:
    """The contents of the field whose length stands at `position`."""
    length, position = _varint(data, position, end)
    return data[position : min(position + length, end)]


def spans_around(
    data: memoryview, start: int, end: int, routes: Routes, least: int
) -> Iterator[tuple[int, int]]:
    """The starts and ends of all of a message but the long fields to which the routes lead."""
    for field, head, body, tail in long_fields(data, start, end, least):
        if field in routes:
            yield start, head
            if routes[field]:
                yield from spans_around(data, body, tail, routes[field], least)
            start = tail
    yield start, end


def long_fields(
    data: memoryview, position: int, end: int, least: int
) -> Iterator[tuple[int, int, int, int]]:
    """Find a message's long fields: the number, and where its prefix and contents start and end."""
    while position < end:
        start = position
        key, position = _varint(data, position, end)
        if key & 7 in _FIXED_WIDTHS:
            position += _FIXED_WIDTHS[key & 7]
            continue
        if key & 7 not in (_VARINT, _DELIMITED) or key < 8:
            raise NpucError("not an ONNX model")
        length, position = _varint(data, position, end)
        if key & 7 == _DELIMITED:
            if position + length > end:
                raise NpucError("not an ONNX model, or a truncated one")
            if length >= least:
                yield key >> 3, start, position, position + length
            position += length
