"""Fold explicit pads into the padding of convolutions and pools, and into each other."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...dialects import graph as g
from ...dialects.fields import integers, require
from ...dialects.symbolic import at_most
from ..analysis.ranges import Interval, sees_the_image, stored_as, value_range
from ..rule import Outcome, Rewriter, rule, why_shared


def _pad_before(op: g.Op, *, crops: bool) -> g.Pad | None:
    """The pad that `op` reads, if it has negative amounts just when `crops` is set."""
    pad = g.producer(op.x, g.Pad)
    if pad is None or pad.x.type.element_type != pad.result.type.element_type:
        return None
    return pad if crops == (not all(at_most(0, n) for n in pad.before + pad.after)) else None


def _summed_pads(op: g.Windowed, pad: g.Pad) -> Sequence[int]:
    """The op's `pads` with the pad's positive amounts added."""
    require(pad.mode == "constant", f"the pad's mode is '{pad.mode}'")
    require(not op.same, "the op's own padding depends on the image's size")
    before, after = ([max(n, 0) for n in integers(side)] for side in (pad.before, pad.after))
    require(not any(before[:2] + after[:2]), "the pad adds batches or channels")
    amounts = before[2:] + after[2:]
    return [n + own for n, own in zip(amounts, op.pads or [0] * len(amounts), strict=True)]


def _padded(op: g.Windowed, b: Rewriter, pad: g.Pad, x: g.Value) -> Outcome:
    """Build `op` on `x` with the pad's positive amounts as its own padding."""
    pads = _summed_pads(op, pad)
    if isinstance(op, g.Conv):
        require(pad.value == op.x_zero, "the pad's value is not zero")
        return b.like(op, x, *op.inputs[1:], pads=pads)
    require(not op.attrs.get("ceil_mode"), "the pool is in ceil mode")
    image = x.type.dims[2:]
    is_filled = all(at_most(1, a) or a == z for a, z in zip(image, op.x.type.dims[2:], strict=True))
    require(is_filled, "the image may be empty, which a pool refuses")
    if isinstance(op, g.AveragePool):
        require(pad.value == 0, "the pad's value is not zero")
        require(op.count_include_pad or not op.pads, "the pool leaves its own padding uncounted")
        require(x.type.is_float, "the pool averages integers")
        y = b.like(op, x, pads=pads, count_include_pad=True)
    else:
        fill = Interval(pad.value, pad.value)
        fill = fill if x.type.is_encoded else stored_as(x.type.dtype, fill)
        require(fill.low <= value_range(x).low, "the pad's value could be the maximum")
        y = b.like(op, x, pads=pads)
    pool = g.producer(y, g.Pool)
    require(pool and sees_the_image(pool), "a window would hold only padding")
    return y


@rule("pad-into-conv", g.Conv, quantized=True, after=g.Pad)
def pad_into_conv(op: g.Conv, b: Rewriter) -> Outcome:
    """Zeros around the image add to a convolution's own padding."""
    pad = _pad_before(op, crops=False)
    return pad and _padded(op, b, pad, pad.x)


@rule("pad-into-pool", g.MaxPool, quantized=True, after=g.Pad)
def pad_into_max_pool(op: g.MaxPool, b: Rewriter) -> Outcome:
    """A border that can never be the maximum adds to a max pool's own padding."""
    pad = _pad_before(op, crops=False)
    return pad and _padded(op, b, pad, pad.x)


@rule("pad-into-pool", g.AveragePool, exactness="rounding", after=g.Pad)
def pad_into_average_pool(op: g.AveragePool, b: Rewriter) -> Outcome:
    """Zeros around the image become padding that an average pool counts."""
    pad = _pad_before(op, crops=False)
    return pad and _padded(op, b, pad, pad.x)


@rule("split-cropping-pad", g.Conv, g.MaxPool, quantized=True, phase="merge", after=g.Pad)
def split_cropping_pad(op: g.Windowed, b: Rewriter) -> Outcome:
    """A pad that also crops becomes a slice, if the rest of it goes into the reader's padding."""
    if (pad := _pad_before(op, crops=True)) is None:
        return None
    if reason := why_shared(op.x):
        return reason
    starts, ends = ([max(-n, 0) for n in integers(side)] for side in (pad.before, pad.after))
    sizes = [dim - a - z for dim, a, z in zip(pad.x.type.dims, starts, ends, strict=True)]
    if not all(at_most(0, size) for size in sizes):
        return "the pad may crop more than there is"
    b.location = pad.location
    return _padded(op, b, pad, b(g.Slice, pad.x, starts=starts, sizes=sizes))


@rule("merge-pads", g.Pad, quantized=True)
def merge_pads(op: g.Pad, b: Rewriter) -> Outcome:
    """Two pads that add the same constant are one."""
    inner = _pad_before(op, crops=False)
    if inner is None or not all(at_most(0, n) for n in op.before + op.after):
        return None
    values = [(pad.mode, pad.value, math.copysign(1, pad.value)) for pad in (op, inner)]
    if op.mode != "constant" or values[0] != values[1]:
        return "the pads add different values"
    before = [a + z for a, z in zip(op.before, inner.before, strict=True)]
    after = [a + z for a, z in zip(op.after, inner.after, strict=True)]
    return b.like(op, inner.x, before=before, after=after)
