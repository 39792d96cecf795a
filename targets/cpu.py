"""A CPU as a target: the instructions that it takes to run a body's C.

They are estimates of what an emulator counts. A chip's cycles also depend on its memories.
"""

from __future__ import annotations

import math
from collections.abc import Container
from typing import NamedTuple

from xdsl.dialects.builtin import DictionaryAttr

from ..dialects import graph as g
from ..dialects.body import Body
from ..dialects.fields import flag, integer, text
from ..dialects.graph.fixed_functions import FixedFunction
from ..dialects.properties import as_attribute, value_of
from .cost import WHOLE, Block, Boxes, Counts

Rates = list[tuple[Block, float]]
"""The instructions for each block of a shape, over a body's axes."""


class _KernelCost(NamedTuple):
    mac: float
    result: float
    pixel: float
    """Besides gathering its window."""
    widening: float = 0
    """For each input of a pixel."""


_KERNELS = {
    ("c99", "product"): _KernelCost(2.1, 3, 10),
    ("c99", "dense"): _KernelCost(2.8, 3, 10),
    ("c99", "depthwise"): _KernelCost(3.2, 4, 10),
    ("dsp", "product"): _KernelCost(0.77, 7.5, 9, 0.9),
    ("dsp", "dense"): _KernelCost(1.03, 8, 10),
    ("dsp", "depthwise"): _KernelCost(1.9, 7, 8),
    ("dsp", "max_pool"): _KernelCost(1, 0.7, 5),
    ("helium", "product"): _KernelCost(0.113, 2.7, 6),
    ("helium", "dense"): _KernelCost(0.145, 3.3, 10),
    ("helium", "depthwise"): _KernelCost(0.55, 1.9, 12),
    ("helium", "max_pool"): _KernelCost(0.25, 0.13, 6),
}
_ON_FLOATS = {
    ("dsp", "product"): _KernelCost(1.25, 0.6, 6),
    ("dsp", "dense"): _KernelCost(1.38, 0.6, 10),
    ("dsp", "depthwise"): _KernelCost(1.5, 0.7, 10),
    ("helium", "depthwise"): _KernelCost(1, 0.5, 10),
    ("helium", "product"): _KernelCost(0.53, 0.5, 6),
    ("helium", "dense"): _KernelCost(0.69, 0.6, 10),
}
_RUNS = {("dsp", "join"): 13, ("dsp", "map"): 5, ("helium", "join"): 3.5, ("helium", "map"): 0.25}
"""For each element."""
_CALL, _WINDOW, _TAP_POINTER = 40, 45, 7
_SCALAR_MAC, _SCALAR_LOOP, _SCALAR_OP, _LIBRARY_CALL, _FIXED_FUNCTION = 6, 4, 2, 50, 150
_ROUNDINGS = {"double": 16, "single": 55, "even": 12}
_IN_LIBRARY = (
    g.Cos,
    g.Erf,
    g.Exp,
    g.Log,
    g.Mod,
    g.Pow,
    g.Sigmoid,
    g.Sin,
    g.Softplus,
    g.Tanh,
)
_CHOICE = "c.kernel"


class KernelChoice(NamedTuple):
    """What `select-kernels` leaves on a body's anchor, or else on its last op, as `c.kernel`."""

    name: str
    scratch: int = 0
    depth: int = 0
    """How many products the kernel works out for each result."""
    gathers: bool = False
    """Whether each window is first copied into one run of bytes."""
    then: str = "nothing"
    """What is left: `nothing`, a `join` or a `map`, `scalar` code, or that and the `scaling`."""

    def mark(self, body: Body) -> None:
        entries = {key: as_attribute(value) for key, value in self._asdict().items()}
        (body.anchor or body.ops[-1]).attributes[_CHOICE] = DictionaryAttr(entries)

    @staticmethod
    def of(body: Body) -> KernelChoice | None:
        """An anchor that the scheduler has cut off from its scaling has lost its kernel."""
        stored = (body.anchor or body.ops[-1]).attributes.get(_CHOICE) if body.ops else None
        if not isinstance(stored, DictionaryAttr):
            return None
        given = (value_of(stored.data.get(key, stored)) for key in KernelChoice._fields)
        readers = text, integer, integer, flag, text
        choice = KernelChoice._make(read(x) for read, x in zip(readers, given, strict=True))
        is_cut_off = body.anchor and body.anchor.result is body.result and choice.name != "max_pool"
        return None if is_cut_off and choice.then != "scaling" else choice


def scratch_bytes(*bodies: Body) -> int:
    """What the kernels of one nest need. They run in turn, so they share it."""
    return max((choice.scratch for choice in map(KernelChoice.of, bodies) if choice), default=0)


def cause(body: Body) -> tuple[str, str]:
    """How a body runs, as a head and a detail."""
    if (choice := KernelChoice.of(body)) is None:
        what = "no tuned kernel takes it" if body.macs_per_point else "one element at a time"
        return "scalar loops", what
    rests = {"nothing": "", "join": ", then join", "map": ", then map"}
    rest = rests.get(choice.then, ", then scalar loops")
    return "tuned kernel", choice.name + ", on copied windows" * choice.gathers + rest


def _op_cost(op: g.Op) -> float:
    if isinstance(op, g.Requantize | g.Discretize):
        return _ROUNDINGS.get(op.rounding, 12)
    if isinstance(op, g.Share | FixedFunction):
        return _ROUNDINGS["double"] if isinstance(op, g.Share) else _FIXED_FUNCTION
    return _LIBRARY_CALL if isinstance(op, _IN_LIBRARY) else _SCALAR_OP * (not op.is_view)


def _element_cost(body: Body) -> float:
    """Of all but the anchor, for each result."""
    others = (op for op in body.ops if op.inputs and op is not body.anchor)
    return _SCALAR_LOOP + len(body.operands) + sum(map(_op_cost, others))


def _blocks(body: Body, whole: Container[int] = ()) -> Block:
    """One result, with all that it reduces, and all of some other axes."""
    return tuple(WHOLE if a >= body.rank or a in whole else 1 for a in range(len(body.sizes)))


def _scalar_rates(core: str, body: Body, choice: KernelChoice | None) -> Rates:
    each = _RUNS.get((core, choice.name if choice else ""), _element_cost(body))
    if (anchor := body.anchor) is None:
        return [(_blocks(body), each)]
    step = anchor.work() * (_SCALAR_MAC if body.macs_per_point else _SCALAR_LOOP)
    return [((1,) * len(body.sizes), step), (_blocks(body), each + 2 * _SCALAR_LOOP)]


def _channel_axis(body: Body) -> int:
    assert body.anchor is not None
    window = body.needed[body.anchor.result][-1 if isinstance(body.anchor, g.MatMul) else 1]
    return window.axis if window else 0


def _tuned_rates(core: str, body: Body, choice: KernelChoice) -> Rates:
    assert body.anchor is not None
    cost, depth, axis = _KERNELS[core, choice.name], choice.depth, _channel_axis(body)
    if (x := body.anchor.x.type).is_float:
        cost = _ON_FLOATS.get((core, choice.name), _KERNELS["c99", choice.name])
    elif core == "helium" and x.dtype.kind == "u":  # each input is first made signed
        cost = cost._replace(mac=cost.mac * 1.15)
    channels, pixel = body.sizes[axis], list(_blocks(body, [axis]))
    moving = [a for a in range(body.rank) if a != axis and body.sizes[a] > 1]
    row = _blocks(body, [axis, *moving[-1:]])
    each = depth * cost.widening + cost.pixel + channels * (depth * cost.mac + cost.result)
    around = choice.gathers * (
        _WINDOW + depth * x.dtype.itemsize / (3 if core == "helium" else 1.5)
    )
    if choice.then != "nothing":
        scalar = _element_cost(body) - _ROUNDINGS["double"] * (choice.then == "scalar")
        around += _CALL + channels * _RUNS.get((core, choice.then), max(scalar, _SCALAR_LOOP))
    rates: Rates = [(tuple(pixel), around)]
    if choice.name in ("depthwise", "max_pool") and choice.then != "nothing":
        each += depth * _TAP_POINTER
    elif choice.name in ("depthwise", "max_pool"):
        rates.append((row, 3 * (_CALL + depth * _TAP_POINTER)))
    elif choice.name == "product" and len(moving) == 1:
        pixel[moving[0]], each = 2, 2 * each
    elif choice.name == "product" and moving and body.sizes[moving[-1]] % 2:
        pixel[moving[-2]], pixel[moving[-1]] = 2, WHOLE  # rows of odd length go in pairs
        rates.append((row, each * (body.sizes[moving[-1]] - 0.5)))
    return [*rates, (tuple(pixel), each)]


class Estimate:
    """The instructions of one body. A kernel needs boxes with every channel, and whole sums."""

    def __init__(self, core: str, body: Body) -> None:
        choice = KernelChoice.of(body)
        self._scalar, self._tuned = _scalar_rates(core, body, choice), Rates()
        self._whole: dict[int, int] = {}
        if choice and body.anchor and (core, choice.name) in _KERNELS:
            axes = _channel_axis(body), *range(body.rank, len(body.sizes))
            self._tuned = _tuned_rates(core, body, choice)
            self._whole = {axis: body.sizes[axis] for axis in axes}

    def over(self, boxes: Boxes) -> Counts:
        scalar = _total(self._scalar, boxes)
        if not self._tuned:
            return scalar
        is_whole = math.prod(boxes.largest[axis] >= size for axis, size in self._whole.items())
        return is_whole * _total(self._tuned, boxes) + (1 - is_whole) * scalar

    def least(self, whole: Boxes) -> float:
        """With its kernel or without."""
        return min(_total(rates, whole) for rates in (self._scalar, self._tuned) if rates)


def _total(rates: Rates, boxes: Boxes) -> Counts:
    return sum([boxes.cover(block) * each for block, each in rates], boxes.runs * float(_CALL))
