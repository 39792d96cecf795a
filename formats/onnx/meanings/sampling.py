"""GridSample, as one lookup for each corner around the points."""

from __future__ import annotations

import math
from itertools import product

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import flag, one_of, require
from ....dialects.graph import Value
from ..node import Node
from .table import cast, chained, meaning, split, wide

Tap = tuple[Value, Value | None]
"""Along one axis: an index for each point, and its weight unless that is 1."""
_MODE = one_of("linear", "bilinear", "nearest", "cubic", "bicubic")
_CUBIC = -0.75


def _cubic(b: g.Builder, distance: Value, *, is_near: bool) -> Value:
    a = _CUBIC
    first, *rest = (a + 2, -a - 3, 0.0, 1.0) if is_near else (a, -5 * a, 8 * a, -4 * a)
    y = b(g.Mul, distance, first)
    for coefficient in rest[:-1]:
        y = b(g.Mul, b(g.Add, y, coefficient), distance)
    return b(g.Add, y, rest[-1])


def _taps(b: g.Builder, centres: Value, mode: str) -> list[Tap]:
    if mode == "nearest":
        return [(cast(b, b(g.Round, centres), np.int64), None)]
    below = b(g.Floor, centres)
    index, part, taps = cast(b, below, np.int64), b(g.Sub, centres, below), list[Tap]()
    for step in (0, 1) if mode == "linear" else (-1, 0, 1, 2):
        distance = b(g.Abs, b(g.Sub, part, float(step)))
        if mode == "linear":
            weight = b(g.Sub, 1.0, distance)
        else:
            weight = _cubic(b, distance, is_near=step in (0, 1))
        taps.append((b(g.Add, index, step), weight))
    return taps


def _reflected(b: g.Builder, index: Value, size: int, *, on_corners: bool) -> Value:
    """The mirrors stand on the first and last elements, or else just outside them."""
    period = max(2 * size - 2 * on_corners, 1)
    turned = b(g.Mod, index, period)
    return b(g.Min, turned, b(g.Sub, period - 1 + on_corners, turned))


@meaning("GridSample")
def _grid_sample(n: Node) -> Value:
    b, x, grid = n.b, n.input(0), wide(n.b, n.input(1))
    (batch, channels, *image), places = x.type.static_shape, grid.type.static_shape[1:-1]
    require(grid.type.dims[-1:] == (len(image),), "needs one coordinate for each image axis")
    on_corners, mode = n.get("align_corners", flag, False), n.get("mode", _MODE, "linear")
    padding = n.get("padding_mode", one_of("zeros", "border", "reflection"), "zeros")
    count = math.prod(places)
    coordinates = split(b, g.reshape(b, grid, (batch, count, len(image))), 2, [1] * len(image))
    axes: list[list[tuple[Value, Value | None, Value | None]]] = []
    for axis, (size, points) in enumerate(zip(image, coordinates[::-1], strict=True)):
        points = b(g.Add, g.reshape(b, points, (batch, 1, count)), 1.0)
        centres = b(g.Mul, points, (size - on_corners) / 2)
        centres = centres if on_corners else b(g.Sub, centres, 0.5)
        axes.append([])
        for index, weight in _taps(b, centres, mode.removeprefix("bi")):
            if padding == "reflection":
                index = _reflected(b, index, size, on_corners=on_corners)
            inside = b(g.Clamp, index, min=0, max=max(size - 1, 0))
            is_inside = b(g.Equal, inside, index) if padding == "zeros" else None
            axes[-1].append((b(g.Mul, inside, math.prod(image[axis + 1 :])), weight, is_inside))

    flat, terms = g.reshape(b, x, (batch, channels, math.prod(image))), list[Value]()
    for corner in product(*axes):
        offsets, weights, tests = ([v for v in each if v] for each in zip(*corner, strict=True))
        index = b(g.Expand, chained(b, g.Add, offsets), shape=(batch, channels, count))
        term = b(g.GatherElements, flat, index, axis=2)
        term = b(g.Where, chained(b, g.And, tests), term, 0) if tests else term
        if weights:
            term = wide(b, term)
            term = b(g.Mul, term, cast(b, chained(b, g.Mul, weights), term.type.dtype))
        terms.append(term)
    return g.reshape(b, cast(b, chained(b, g.Add, terms), x.type.dtype), (batch, channels, *places))
