"""How long the MAC array and the vector unit take over an instruction's boxes."""

from __future__ import annotations

import math
from functools import reduce
from itertools import starmap
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..dialects import graph as g
from ..dialects.body import Body
from . import cpu
from .cost import WHOLE, Block, Boxes, Counts, is_depthwise, mac_rate, peak_rate
from .machine import Target

_PRODUCT, _SUM = 1.5, 3.0
"""An elementwise op's time in the output stage, beside that of a rescaling."""


class EngineTime(NamedTuple):
    """The first three run side by side, and the others follow."""

    anchor: Counts
    """Of the product on the MAC array, idle lanes included, or of a pool or a reduction."""
    weights: Counts
    """To get the weights into the array."""
    output: Counts
    passes: Counts
    """Of the elementwise ops that cannot run beside the anchor."""
    stalls: Counts
    """For operands to come from the SRAM, and results to go there."""
    starting: Counts

    @property
    def cycles(self) -> Counts:
        beside = [time for time in self[:3] if not isinstance(time, int)]
        return reduce(np.maximum, beside) + (self.passes + self.stalls + self.starting)


class _Rate(NamedTuple):
    """The cycles for each block of a shape."""

    block: Block
    cycles: float

    def over(self, boxes: Boxes) -> Counts:
        return boxes.cover(self.block) * self.cycles if self.cycles else 0


class _Rates(NamedTuple):
    anchor: _Rate
    weights: _Rate
    output: _Rate
    passes: _Rate
    stalls: list[_Rate]
    starts: int


_KNOWN = WeakKeyDictionary[Body, tuple[Target, _Rates | cpu.Estimate]]()


def _model(target: Target, body: Body) -> _Rates | cpu.Estimate:
    if (known := _KNOWN.get(body)) is None or known[0] is not target:
        model = cpu.Estimate(target.core, body) if target.core else _rates(target, body)
        known = _KNOWN[body] = target, model
    return known[1]


def engine_time(target: Target, body: Body, boxes: Boxes) -> EngineTime:
    """The time for all of an instruction's executions, if it never waits for memory."""
    if isinstance(rates := _model(target, body), cpu.Estimate):
        return EngineTime(rates.over(boxes), 0, 0, 0, 0, boxes.runs * target.instruction_cycles)
    return EngineTime(
        rates.anchor.over(boxes),
        rates.weights.over(boxes),
        rates.output.over(boxes),
        rates.passes.over(boxes),
        sum([rate.over(boxes) for rate in rates.stalls]),
        boxes.runs * (rates.starts * target.instruction_cycles),
    )


def least_cycles(target: Target, body: Body, whole: Boxes) -> float:
    """What a body takes at least, however its `whole` box is cut."""
    if isinstance(model := _model(target, body), cpu.Estimate):
        return model.least(whole) + target.instruction_cycles
    return float(engine_time(target, body, whole).cycles)


def splitting_cycles(target: Target, body: Body) -> float:
    """What a reduction in parts adds at least: one more start, and one more write of its sums."""
    sums = body.anchor.result.type.nbytes if body.anchor and body.engine != "dma" else 0
    written = sums if sums >= body.result.type.nbytes and not target.core else 0
    return target.instruction_cycles + written * target.memory_stall / target.sram_bytes_per_cycle


def _rates(target: Target, body: Body) -> _Rates:
    point, points = (1,) * len(body.sizes), math.prod(body.sizes)
    anchor = weights = passes = _Rate(point, 0)
    starts = 1
    if body.macs_per_point:
        anchor, weights = _array_rates(target, body)
    if not target.output_rate or body.engine == "dma":
        copied = 0 if body.macs_per_point else body.result.type.dtype.itemsize
        output = _Rate(point, (_vector_bytes(body) / points or copied) / target.vector_bytes)
    else:
        if body.anchor and not body.macs_per_point:
            width = body.anchor.work() * body.anchor.x.type.dtype.itemsize
            anchor = _Rate(point, width / target.vector_bytes)
        first, *rest = _passes(target, body)
        # A reduction that is cut writes its sums after each part.
        each_result = (*point[: body.rank], *[WHOLE] * (len(point) - body.rank))
        output = _Rate(each_result, first / _count(body.result) / target.output_rate)
        passes, starts = _Rate(point, sum(rest) / points / target.output_rate), 1 + len(rest)
    return _Rates(anchor, weights, output, passes, _stall_rates(target, body, starts), starts)


def _vector_bytes(body: Body) -> int:
    """An online softmax also takes each score through a max, a sub, an exp and an add."""
    anchor = body.anchor
    return body.vector_bytes + (
        4 * anchor.x.type.nbytes if isinstance(anchor, g.SoftmaxSums) else 0
    )


def _stall_rates(target: Target, body: Body, passes: int) -> list[_Rate]:
    """Each execution reads its share of every operand, and each pass writes a result."""
    if not target.memory_stall or body.engine == "dma":
        return []
    moved = [(body.needed[body.result], body.result.type.nbytes * (2 * passes - 1))]
    moved += [(read, x.type.nbytes) for x, read in zip(body.operands, body.accesses, strict=True)]
    each_byte, rates = target.memory_stall / target.sram_bytes_per_cycle, dict[Block, float]()
    for access, nbytes in moved:
        axes = {window.axis for window in access if window}
        block = tuple(1 if axis in axes else WHOLE for axis in range(len(body.sizes)))
        share = nbytes / math.prod(body.sizes[axis] for axis in axes)
        rates[block] = rates.get(block, 0) + share * each_byte
    return list(starmap(_Rate, rates.items()))


def _array_rates(target: Target, body: Body) -> tuple[_Rate, _Rate]:
    """The array works in whole blocks, and a weight that it holds serves one box's pixels."""
    block, taps = array_block(target, body)
    cycles = math.prod(block) * taps / mac_rate(target, body)
    if not target.weight_rate:
        return _Rate(block, cycles), _Rate(block, 0)
    shared = [axis < body.rank and axis not in body.weight_axes for axis in range(len(block))]
    held = taps * math.prod(n for n, is_pixel in zip(block, shared, strict=True) if not is_pixel)
    all_pixels = tuple(WHOLE if is_pixel else n for n, is_pixel in zip(block, shared, strict=True))
    held *= peak_rate(target, body) / mac_rate(target, body)  # an idle lane is loaded too
    return _Rate(block, cycles), _Rate(all_pixels, held / target.weight_rate)


def array_block(target: Target, body: Body) -> tuple[Block, int]:
    """The block on each of a body's axes, and the multiplies for each point of it."""
    assert body.anchor is not None
    block, axes = [1] * len(body.sizes), [w.axis for w in body.needed[body.anchor.result] if w]
    channels = [axis for axis in axes if axis in body.weight_axes]
    pixels = [axis for axis in axes if axis not in body.weight_axes]
    if channels:
        block[channels[-1]] = target.block_channels
    if body.anchor.is_spatial and len(pixels) > 2 and body.sizes[pixels[-2]] > 1:
        block[pixels[-2]], block[pixels[-1]] = target.block_height, target.block_width
    elif pixels:
        block[pixels[-1]] = target.block_height * target.block_width
    taps, depth, steps = body.macs_per_point, target.block_depth, target.block_steps
    if len(block) == body.rank:
        return tuple(block), _rounded(taps, steps if is_depthwise(body) else depth * steps)
    # A block's steps go through the kernel's taps or through the input channels.
    ways = (depth, _rounded(taps, steps)), (depth * steps, taps)
    block[-1], taps = min(ways, key=lambda way: _rounded(body.sizes[-1], way[0]) * way[1])
    return tuple(block), taps


def _count(x: g.Value) -> int:
    return math.prod(x.type.static_shape)


def _rounded(count: int, block: int) -> int:
    return -(-count // block) * block


def _passes(target: Target, body: Body) -> list[float]:
    """The work of each pass through the output stage, in rescalings. An anchor's comes first."""
    passes = [float(_count(body.result))] if body.anchor else []
    for op in body.ops:
        if op is body.anchor or not op.inputs or _is_part_of_a_pass(op, body):
            continue
        size = _count(op.result)
        if isinstance(op, g.Lookup):  # a table gives one element a cycle, at the end of a pass
            passes[-1:] = [max([size * target.output_rate, *passes[-1:]])]
        else:
            passes.append(size * op.work() * (_PRODUCT if isinstance(op, g.Mul) else _SUM))
    return passes or [_count(body.result)]


def _is_part_of_a_pass(op: g.Op, body: Body) -> bool:
    """A pass may scale its operands, add a bias, and rescale and clamp its result."""
    if isinstance(op, g.Lookup):
        return any(isinstance(use.operation, g.Add | g.Sub) for use in op.result.uses)
    if isinstance(op, g.Add) and body.anchor and body.anchor.result in op.inputs:
        biases = (x for x, streams in zip(body.operands, body.streamable, strict=True) if streams)
        return any(x in op.inputs for x in biases)
    return op.is_view or isinstance(op, g.Requantize | g.Clamp | g.Cast)
