"""Any copy or computation as scalar loops, which write their target in the order that it lies."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import cached_property, partial
from typing import cast

import numpy as np
from xdsl.ir import Block

from ...dialects import graph as g
from ...dialects import loop
from ...dialects.graph import Value, Window
from ...dialects.graph.order import dense_strides
from ...dialects.locations import located
from . import anchors, elements, traced
from .code import Code, Scalar
from .indices import Condition, Index, Range
from .places import Followed, Frame, Place, Point, followed

ELEMENTWISE: dict[type[g.Op], elements.Meaning] = {
    **elements.MEANINGS,
    **traced.MEANINGS,
    g.Transpose: lambda b, op, x: x,
}
"""The ops that read one element of each operand."""
_ROLES = {
    g.Convolution | g.MatMul: ("in", "weights"),
    g.Requantize: ("in", "multiplier", "shift", "bias"),
    g.Discretize: ("in", "scale", "bias"),
}


def why_not_in_c(op: g.Op) -> str | None:
    """Why a primitive has no scalar form."""
    weights = op.inputs if isinstance(op, g.Decode) else ()
    if any(x.type.dtype == np.float16 for x in (*op.inputs, *op.outputs) if x not in weights):
        return "C99 has no f16, but for weights"
    known = type(op) in ELEMENTWISE or type(op) in anchors.MEANINGS
    return None if known else "npuc has no C for it"


def has_work(b: Code, box: Sequence[Range]) -> Condition:
    return b.all_of(b.less(*span) for span in box)


def contiguous_run(
    target: Place,
    sources: Sequence[Place | Followed],
    box: Sequence[Range],
    skipping: Container[int] = (),
) -> tuple[list[int], Index]:
    """The axes that need loops, outermost first, and how many elements follow on inside them."""
    outer, length = [a for a in target.order if box[a][1] - box[a][0] != 1], 1
    while outer and (axis := outer[-1]) not in skipping:
        if any(place.strides[axis] != length or place.wraps(axis) for place in (target, *sources)):
            break
        start, stop = box[outer.pop()]
        if not isinstance(extent := stop - start, int):
            return outer, extent * length
        length *= extent
    return outer, length


def _in_order(values: Sequence[Index], order: Sequence[int]) -> list[Index]:
    """A point, from its coordinates along these axes."""
    return [value for _, value in sorted(zip(order, values, strict=True), key=lambda x: x[0])]


def _role(operand: Value) -> str:
    """What to call an operand in C."""
    for use in operand.uses:
        for kind, roles in _ROLES.items():
            if isinstance(use.operation, kind):
                return roles[use.index]
    return "in"


def _sources(value: Value, point: Point) -> list[tuple[Value, Point]]:
    """The elements from which an op of `ELEMENTWISE` makes this one. Any other op has none."""
    if not isinstance(op := value.owner, g.Op) or type(op) not in ELEMENTWISE:
        return []
    return [(x, followed(access, point)) for x, access in zip(op.inputs, op.reads(), strict=True)]


class ScalarBody:
    """One instruction's body, of which it reads any value at any point."""

    def __init__(self, frame: Frame, op: loop.Computation) -> None:
        self.b, self.op, self.body = frame.b, op, op.body
        self.box = list(map(self.b.clipped, frame.box(op), self.body.sizes))
        self.reduced = self.box[self.body.rank :]
        self.target = Place(frame, op.target, "out")
        pairs = zip(self.body.operands, op.sources, strict=True)
        self._places = {inner: Place(frame, outer, _role(inner)) for inner, outer in pairs}

    def place_of(self, value: Value) -> Place:
        if not isinstance(value.owner, Block):
            raise located(self.op, "must read that operand from memory")
        return self._places[value]

    def over_result(self, value: Value) -> Followed:
        return Followed(self.place_of(value), self.body.needed[value], self.body.rank)

    def array_of(self, value: Value) -> g.Array | None:
        return self._places[value].array if value in self._places else g.array_of(value)

    def assume(self, value: Value, point: Point, element: Scalar) -> None:
        """Take an element as worked out already."""
        self.b.known[self._key(value, point)] = element

    def _key(self, value: Value, point: Point) -> tuple[Index | Value, ...]:
        sizes = value.type.static_shape
        return value, *(0 if size == 1 else x for size, x in zip(sizes, point, strict=True))

    def read(self, value: Value, point: Point) -> Scalar:
        """Operands go first, from a list, since a chain of ops may outgrow Python's stack."""
        known, wanted = self.b.known, [(value, point)]
        while wanted:
            if (key := self._key(*wanted[-1])) in known:
                wanted.pop()
            elif missing := [x for x in _sources(*wanted[-1]) if self._key(*x) not in known]:
                wanted += reversed(missing)
            else:
                known[key] = self._computed(*wanted.pop())
        return known[self._key(value, point)]

    def _computed(self, value: Value, point: Point) -> Scalar:
        b, op, array = self.b, value.owner, self.array_of(value)
        if array is not None and g.compact(array).size == 1:
            return b.literal(
                g.compact(array).item(), np.float32 if array.dtype == np.float16 else array.dtype
            )
        if not isinstance(op, g.Op):
            return self._places[value].load(point)
        if array is not None:
            strides = dense_strides(array.shape)
            offset = sum((x * stride for x, stride in zip(point, strides, strict=True)), 0)
            return b.load(b.table(array, "data"), offset)
        if reason := why_not_in_c(op):
            raise located(op, f"cannot be compiled to C, because {reason}")
        if type(op) in anchors.MEANINGS:
            return anchors.MEANINGS[type(op)](self, op, point)
        return ELEMENTWISE[type(op)](b, op, *(self.read(*x) for x in _sources(value, point)))

    def write(self, point: Point) -> None:
        """Work out one element. A reduction that an earlier execution began goes on."""
        b, anchor, result = self.b, self.body.anchor, self.read(self.body.result, point)
        store = partial(self.target.store, point)

        def go_on() -> None:
            assert anchor is not None and anchor.combine is not None
            store(anchors.JOINS[anchor.combine][0](b, self.target.load(point), result))

        b.branch(
            b.all_of(b.less(start, 1) for start, _ in self.reduced), lambda: store(result), go_on
        )
        if self._changes_type_in_place:
            b.call("keep_order")

    @cached_property
    def _changes_type_in_place(self) -> bool:
        """C assumes that two types never share bytes, unless one of them is a byte."""
        dtype, places = self.target.type.dtype, filter(self.target.overlaps, self._places.values())
        return dtype.itemsize > 1 and any(place.type.dtype != dtype for place in places)

    @property
    def slides(self) -> bool:
        """Whether the target overlaps a source from another address, and so needs its own order."""
        return any(map(self.target.slides_over, self._places.values()))

    def write_all(self) -> None:
        if isinstance(anchor := self.body.anchor, anchors.Scan) and self._can_scan(anchor):
            return self._scan(anchor)
        order = self.target.order
        with self.b.loops([self.box[axis] for axis in order[:-1]]) as outer:
            self._read_ahead(dict(zip(order, outer, strict=False)))
            with self.b.loops([self.box[axis] for axis in order[-1:]]) as inner:
                return self.write(_in_order([*outer, *inner], order))

    def _can_scan(self, anchor: anchors.Scan) -> bool:
        """Whether the box holds the whole of the anchor's axis, and in any order."""
        windows, size = self.body.needed[anchor.result], anchor.result.type.dims[anchor.axis]
        is_plain = all(not w or w.is_identity for w in windows) and not self.slides
        along = windows[anchor.axis]
        return is_plain and along is not None and self.box[along.axis] == (0, size)

    def _scan(self, anchor: anchors.Scan) -> None:
        """Write each element as the anchor passes it, so that none starts from the beginning."""
        windows = self.body.needed[anchor.result]
        along = cast(Window, windows[anchor.axis]).axis
        order = [axis for axis in self.target.order if axis != along]
        with self.b.loops([self.box[axis] for axis in order]) as outer:

            def emit(index: Index, element: Scalar) -> None:
                point = _in_order([*outer, index], [*order, along])
                self.assume(anchor.result, followed(windows, point), element)
                self.write(point)

            start = followed(windows, _in_order([*outer, 0], [*order, along]))
            anchors.MEANINGS[type(anchor)](self, anchor, start, emit)

    def _read_ahead(self, known: dict[int, Index]) -> None:
        """Load what an inner loop shares. A C compiler cannot, since its stores might change it."""
        for value, access in zip(self.body.operands, self.body.accesses, strict=True):
            windows = [w for w, n in zip(access, value.type.static_shape, strict=True) if n > 1]
            if all(w and w.is_identity and w.axis in known for w in windows):
                self.read(value, [known.get(w.axis, 0) if w else 0 for w in access])


class ScalarCopy:
    """A copy or a fill. What is contiguous at both ends goes as one run of bytes."""

    def __init__(self, frame: Frame, op: loop.Transfer) -> None:
        self.b, self.op, self.target = frame.b, op, Place(frame, op.target, "out")
        self.source = Place(frame, op.sources[0], "in") if op.sources else None
        self.box: list[Range] = []
        """Of the places that it writes, counted from 0."""
        for span, (start, step, count) in zip(frame.box(op), op.places, strict=True):
            low, high = (self.b.quotient(end - start + (step - 1), step) for end in span)
            self.box.append(self.b.clipped((low, high), count))

    def _in_target(self, point: Point) -> list[Index]:
        return [start + x * step for x, (start, step, _) in zip(point, self.op.places, strict=True)]

    def _in_source(self, point: Point) -> list[Index]:
        return [point[w.axis] * w.stride + w.offset for w in self.op.picks]

    def _contiguous_run(self) -> tuple[list[int], Index]:
        op, source = self.op, self.source
        skipping = {axis for axis, (_, step, _) in enumerate(op.places) if step != 1}
        if source is None or not op.axes:
            return contiguous_run(self.target, [*filter(None, [source])], self.box, skipping)
        skipping |= set(range(len(self.box))) - {w.axis for w in op.picks if w.stride}  # repeats
        for axis, window in enumerate(op.picks):
            is_alike = source.strides[axis] * window.stride == self.target.strides[window.axis]
            if window.stride and (source.wraps(axis) or not is_alike):
                skipping.add(window.axis)
        return contiguous_run(self.target, [], self.box, skipping)

    def write_all(self) -> None:
        b, dtype = self.b, self.target.type.dtype
        backwards = self.source is not None and self.target.slides_over(self.source) > 0
        with np.errstate(all="ignore"):
            fill = np.array(self.op.fill).astype(dtype)
        outer, length = self._contiguous_run()
        if self.source is None and len(set(fill.tobytes())) > 1:
            outer, length = self.target.order, 1
        with b.loops([self.box[axis] for axis in outer]) as indices:
            point = [start for start, _ in self.box]
            for axis, index in zip(outer, indices, strict=True):
                point[axis] = sum(self.box[axis]) - 1 - index if backwards else index
            to, point = self._in_target(point), self._in_source(point)
            nbytes = length * dtype.itemsize
            if length == 1:
                value = self.source.load(point) if self.source else b.literal(fill.item(), dtype)
                self.target.store(to, value)
            elif self.source:
                how = "copy_backwards" if backwards else "copy_bytes"
                b.call(how, self.target.pointer(to), self.source.pointer(point), nbytes)
            else:
                b.call("fill_bytes", self.target.pointer(to), fill.tobytes()[0], nbytes)
