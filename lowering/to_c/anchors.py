"""What each op that reads many elements means in C, as scalar loops for one of its results."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from ...dialects import graph as g
from ...dialects.graph import Value, codes
from ...dialects.graph.reductions import highest, lowest
from ...dialects.graph.rowwise import Bitcast
from ...dialects.graph.types import DType
from ...dialects.graph.windows import Sliding
from .code import Code, Scalar, dtype_of, pointer_to
from .elements import arithmetic, clamped, compare, greatest, is_float, is_nan, least, like, select
from .indices import Index, Range
from .places import Place, Point, followed

Scan = g.CumSum | g.ArgTopK
"""The ops that make each element along their `axis` from the one before."""
Emit = Callable[[Index, Scalar], None]
"""Given one, a scan goes along all of its axis, and hands it each index and element."""
_BYTES = np.arange(256, dtype=np.uint8)[:, None]


class Reader(Protocol):
    """The instruction that an anchor is part of."""

    b: Code
    reduced: list[Range]
    """The part of the anchor's reduction that this execution covers."""

    def read(self, value: Value, point: Point) -> Scalar: ...

    def place_of(self, value: Value) -> Place: ...


def replaced(point: Point, axis: int, index: Index) -> list[Index]:
    return [*point[:axis], index, *point[axis + 1 :]]


def taps_inside(b: Code, s: Sliding, index: Index, size: int) -> Range:
    """The taps of the window at `index` that do not fall in the padding."""
    first = index * s.stride - s.before
    ends = (b.quotient(edge - first + (s.dilation - 1), s.dilation) for edge in (0, size))
    return b.clipped((next(ends), next(ends)), s.kernel)


def tapped(s: Sliding, index: Index, tap: Index) -> Index:
    return index * s.stride + tap * s.dilation - s.before


def stamps(b: Code, s: Sliding, index: Index, size: int) -> Range:
    """The inputs of a transposed convolution whose stamps reach the result at `index`."""
    start, stop = (b.quotient(index + s.before - n, s.stride) + 1 for n in (s.extent, 0))
    return b.clipped((start, stop), size)


def _window(b: Code, op: g.Windowed, point: Point) -> list[Range]:
    axes = zip(op.slidings, point[2:], op.x.type.static_shape[2:], strict=True)
    return [taps_inside(b, *axis) for axis in axes]


def _sum_of_products(
    r: Reader,
    op: g.Convolution | g.MatMul,
    spans: Sequence[Range],
    points: Callable[[list[Index]], tuple[Point, Point, Scalar | None]],
) -> Scalar:
    """`points` gives each term's place in both operands, and perhaps whether it counts."""
    b, dtype = r.b, op.result.type.dtype
    terms = math.prod(b.bounds(stop)[1] - b.bounds(start)[0] for start, stop in spans)
    is_narrow = all(x.type.dtype.itemsize == 1 for x in op.inputs)
    is_safe = is_narrow and max(abs(op.x_zero), abs(op.w_zero)) < 256 and terms * 2**18 < 2**31
    operate = b.apply if is_safe else partial(arithmetic, b)

    def centred(value: Value, point: Point, zero: int) -> Scalar:
        wide = b.cast(r.read(value, point), dtype)
        sign = "-" if zero > 0 else "+"
        return operate(sign, wide, like(b, abs(zero), wide)) if zero else wide

    def step(point: list[Index], held: list[Scalar]) -> list[Scalar]:
        in_x, in_w, counts = points(point)
        factors = centred(op.x, in_x, op.x_zero), centred(op.inputs[1], in_w, op.w_zero)
        total = operate("+", held[0], operate("*", *factors))
        return [total if counts is None else select(b, counts, total, held[0])]

    return b.fold(spans, [b.literal(0, dtype)], step)[0]


def _conv(r: Reader, op: g.Conv, point: Point) -> Scalar:
    outputs, inputs, *_ = op.inputs[1].type.static_shape
    first = r.b.quotient(point[1], outputs // op.groups) * inputs

    def points(at: list[Index]) -> tuple[Point, Point, None]:
        *taps, channel = at
        pixel = map(tapped, op.slidings, point[2:], taps)
        return [point[0], first + channel, *pixel], [point[1], channel, *taps], None

    channels = r.reduced or [(0, inputs)]
    return _sum_of_products(r, op, [*_window(r.b, op, point), *channels], points)


def _conv_transpose(r: Reader, op: g.ConvTranspose, point: Point) -> Scalar:
    b, (inputs, outputs, *_) = r.b, op.inputs[1].type.static_shape
    group, each = b.quotient(point[1], outputs), inputs // op.groups
    sizes = op.x.type.static_shape[2:]
    spans = [stamps(b, *axis) for axis in zip(op.slidings, point[2:], sizes, strict=True)]

    def points(at: list[Index]) -> tuple[Point, Point, Scalar | None]:
        *pixel, channel = at
        axes = zip(op.slidings, point[2:], pixel, strict=True)
        gaps = [(index + s.before - source * s.stride, s.dilation) for s, index, source in axes]
        hits = b.all_of(b.less(b.remainder(*gap), 1) for gap in gaps)
        in_w = [group * each + channel, point[1] - group * outputs, *(b.quotient(*x) for x in gaps)]
        return [point[0], in_w[0], *pixel], in_w, None if hits is True else b.truth(hits)

    return _sum_of_products(r, op, [*spans, *(r.reduced or [(0, each)])], points)


def _matmul(r: Reader, op: g.MatMul, point: Point) -> Scalar:
    def points(at: list[Index]) -> tuple[Point, Point, None]:
        in_x, in_w = (followed(access, [*point, *at]) for access in op.reads())
        return in_x, in_w, None

    return _sum_of_products(r, op, r.reduced, points)


JOINS: dict[object, tuple[Callable[[Code, Scalar, Scalar], Scalar], Callable[..., float]]] = {
    np.add: (lambda b, x, y: arithmetic(b, "+", x, y), lambda dtype: 0),
    np.multiply: (lambda b, x, y: arithmetic(b, "*", x, y), lambda dtype: 1),
    np.maximum: (greatest, lowest),
    np.minimum: (least, highest),
}
"""How two partial results are joined, and the result of no elements."""


def _joined(
    r: Reader, op: g.Op, how: object, spans: Sequence[Range], place: Callable[[Point], Point]
) -> Scalar:
    (join, empty), b, dtype = JOINS[how], r.b, op.result.type.dtype

    def step(at: list[Index], held: list[Scalar]) -> list[Scalar]:
        return [join(b, held[0], b.cast(r.read(op.x, place(at)), dtype))]

    return b.fold(spans, [b.literal(empty(dtype), dtype)], step)[0]


def _pool(how: np.ufunc, r: Reader, op: g.Pool, point: Point) -> Scalar:
    def place(taps: Point) -> Point:
        return [*point[:2], *map(tapped, op.slidings, point[2:], taps)]

    return _joined(r, op, how, _window(r.b, op, point), place)


def _reduce(r: Reader, op: g.Reduce, point: Point) -> Scalar:
    assert op.combine is not None
    (access,) = op.reads()
    return _joined(r, op, op.combine, r.reduced, lambda at: followed(access, [*point, *at]))


def _cum_sum(r: Reader, op: g.CumSum, point: Point, emit: Emit | None = None) -> Scalar:
    b, axis, size = r.b, op.axis, op.x.type.static_shape[op.axis]

    def in_turn(k: Index) -> Index:
        return size - 1 - k if op.reverse else k

    def step(at: list[Index], held: list[Scalar]) -> list[Scalar]:
        index = in_turn(at[0])
        total = arithmetic(b, "+", held[0], r.read(op.x, replaced(point, axis, index)))
        if emit:
            emit(index, held[0] if op.exclusive else total)
        return [total]

    turns = size if emit else in_turn(point[axis]) + (1 - op.exclusive)
    return b.fold([(0, turns)], [b.literal(0, op.result.type.dtype)], step)[0]


def _precedes(b: Code, x: Scalar, y: Scalar, *, nan_is_least: bool = False) -> Scalar:
    """`x < y`, in an order that has NaN at one end."""
    less = compare(b, "<", x, y)
    if not is_float(x):
        return less
    nan, other = (x, y) if nan_is_least else (y, x)
    return b.apply("||", less, b.apply("&&", is_nan(b, nan), compare(b, "==", other, other)))


def _arg_extreme(r: Reader, op: g.ArgMax | g.ArgMin, point: Point) -> Scalar:
    b, (axis,) = r.b, op.axes
    size, base = op.x.type.static_shape[axis], followed(op.reads()[0], point)

    def entry(k: Index) -> list[Scalar]:
        index = size - 1 - k if op.last else k
        return [r.read(op.x, replaced(base, axis, index)), b.cast(b.value(index), np.int64)]

    def step(at: list[Index], best: list[Scalar]) -> list[Scalar]:
        new = entry(at[0])
        if isinstance(op, g.ArgMax):
            wins = _precedes(b, best[0], new[0])
        else:
            wins = _precedes(b, new[0], best[0], nan_is_least=True)
        return [select(b, wins, *pair) for pair in zip(new, best, strict=True)]

    return b.fold([(1, size)], entry(0), step)[1]


def _arg_top_k(r: Reader, op: g.ArgTopK, point: Point, emit: Emit | None = None) -> Scalar:
    """Finds each rank in turn, up to the one that is asked for. So it needs no memory."""
    b, axis = r.b, op.axis
    size, none = op.x.type.static_shape[axis], r.b.literal(-1, np.int32)

    def before(x: list[Scalar], y: list[Scalar]) -> Scalar:
        low, high = (y[0], x[0]) if op.largest else (x[0], y[0])
        tied = b.apply("&&", b.apply("!", _precedes(b, high, low)), compare(b, "<", x[1], y[1]))
        return b.apply("||", _precedes(b, low, high), tied)

    def next_rank(rank: list[Index], last: list[Scalar]) -> list[Scalar]:
        def step(at: list[Index], best: list[Scalar]) -> list[Scalar]:
            new = [r.read(op.x, replaced(point, axis, at[0])), b.cast(b.value(at[0]), np.int32)]
            is_open = b.apply("||", compare(b, "==", last[1], none), before(last, new))
            is_best = b.apply("||", compare(b, "==", best[1], none), before(new, best))
            wins = b.apply("&&", is_open, is_best)
            return [select(b, wins, *pair) for pair in zip(new, best, strict=True)]

        found = b.fold([(0, size)], [last[0], none], step)
        if emit:
            emit(rank[0], b.cast(found[1], np.int64))
        return found

    ranks = op.result.type.static_shape[axis] if emit else point[axis] + 1
    start = [b.literal(0, op.x.type.dtype), none]
    return b.cast(b.fold([(0, ranks)], start, next_rank)[1], np.int64)


def _picked(r: Reader, op: g.Op, point: Point, axis: int) -> Index:
    """An index from the data. C cannot raise an error, so one that is out of range is clamped."""
    b, size = r.b, op.x.type.static_shape[axis]
    given = r.read(op.inputs[1], point)
    index = b.as_index(
        clamped(b, given, -size, size - 1), -size * (dtype_of(given).kind == "i"), size - 1
    )
    return b.either(b.less(index, 0), index + size, index)


def _gather(r: Reader, op: g.Gather, point: Point) -> Scalar:
    axis, end = op.axis, op.axis + op.inputs[1].type.rank
    return r.read(op.x, [*point[:axis], _picked(r, op, point[axis:end], axis), *point[end:]])


def _gather_elements(r: Reader, op: g.GatherElements, point: Point) -> Scalar:
    return r.read(op.x, replaced(point, op.axis, _picked(r, op, point, op.axis)))


def _gather_nd(r: Reader, op: g.GatherND, point: Point) -> Scalar:
    batch, (*outer, depth) = op.batch_dims, op.inputs[1].type.static_shape
    picked = [_picked(r, op, [*point[: len(outer)], k], batch + k) for k in range(depth)]
    return r.read(op.x, [*point[:batch], *picked, *point[len(outer) :]])


def _bitcast(r: Reader, op: Bitcast, point: Point) -> Scalar:
    """Puts the result together from its bytes, the least first."""
    b, dtype, each = r.b, op.result.type.dtype, op.x.type.dtype.itemsize
    bits = b.literal(0, np.uint64)
    for byte in reversed(range(dtype.itemsize)):
        at = point[1] * dtype.itemsize + byte
        element = r.place_of(op.x).pointer([point[0], b.quotient(at, each)])
        found = b.load(b.at(element, 0, pointer_to(np.uint8)), b.remainder(at, each))
        bits = b.apply("+", b.apply("*", bits, like(b, 256, bits)), b.cast(found, np.uint64))
    if dtype.kind == "f":
        return b.apply(f"float{8 * dtype.itemsize}_of_bits", bits, to=dtype)
    return b.cast(bits, dtype)


def _decoded(r: Reader, op: g.Decode, position: int, point: Point, dtype: DType) -> Scalar:
    """The number that one operand has for a result."""
    b, x = r.b, op.inputs[position]
    windows, format = op.reads()[position], op.format_of(position, x.type)
    stored = r.read(x, [b.quotient(point[w.axis], w.per) if w else 0 for w in windows])
    if format == "bfloat16":
        bits = b.apply("<<", b.cast(stored, np.uint32), b.literal(16, np.uint32))
        return b.cast(b.apply("float32_of_bits", bits, to=np.float32), dtype)
    if format not in codes.BITS:
        return b.cast(stored, dtype)
    count, numbers = codes.codes_per_byte(format), codes.decoded(_BYTES, format, 1, dtype)
    along = windows[op.axis] if count > 1 else None
    place = b.remainder(b.quotient(point[op.axis], along.per // count), count) if along else 0
    return b.load(b.table(numbers.ravel(), "codes"), b.as_index(stored, 0, 255) * count + place)


def _decode(r: Reader, op: g.Decode, point: Point) -> Scalar:
    result = op.result.type.dtype
    dtype = np.promote_types(result, np.float32) if result.kind == "f" else result
    y, *parameters = (_decoded(r, op, k, point, dtype) for k in range(len(op.inputs)))
    for operator, parameter in zip("-*"[2 - len(parameters) :], parameters[::-1], strict=True):
        y = arithmetic(r.b, operator, y, parameter)
    return y


MEANINGS: dict[type[g.Op], Callable[..., Scalar]] = {
    Bitcast: _bitcast,
    g.ArgMax: _arg_extreme,
    g.ArgMin: _arg_extreme,
    g.ArgTopK: _arg_top_k,
    g.Conv: _conv,
    g.ConvTranspose: _conv_transpose,
    g.CumSum: _cum_sum,
    g.Decode: _decode,
    g.Gather: _gather,
    g.GatherElements: _gather_elements,
    g.GatherND: _gather_nd,
    g.MatMul: _matmul,
    g.MaxPool: partial(_pool, np.maximum),
    g.ReduceMax: _reduce,
    g.ReduceMin: _reduce,
    g.ReduceProd: _reduce,
    g.ReduceSum: _reduce,
    g.SumPool: partial(_pool, np.add),
}
"""Each takes a `Reader`, the op, and the point of its result. A `Scan` may take an `Emit`."""
