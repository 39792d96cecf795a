"""Sets of a tensor's elements, as unions of boxes."""

from __future__ import annotations

from collections.abc import Sequence

from ...fields import require
from ...graph import Box

Region = tuple[Box, ...]

MOST_BOXES = 512
SCATTERED = f"leaves its target in more scattered parts than the limit of {MOST_BOXES}"


def clipped(box: Box, sizes: Sequence[int]) -> Box | None:
    """What lies inside a tensor, unless that is nothing."""
    kept: list[tuple[int, int]] = []
    for (start, stop), size in zip(box, sizes, strict=True):
        start, stop = 0 if start < 0 else start, stop if stop < size else size
        if not start < stop:
            return None
        kept.append((start, stop))
    return tuple(kept)


def meet(a: Box, b: Box) -> bool:
    return all(low < stop and start < high for (start, stop), (low, high) in zip(a, b, strict=True))


def _contains(outer: Box, inner: Box) -> bool:
    for (low, high), (start, stop) in zip(outer, inner, strict=True):
        if start < low or high < stop:
            return False
    return True


def _replaced(box: Box, axis: int, start: int, stop: int) -> Box:
    return (*box[:axis], (start, stop), *box[axis + 1 :])


def _joined(a: Box, b: Box) -> Box | None:
    """The union of two boxes, if that is a box."""
    differing = [axis for axis in range(len(a)) if a[axis] != b[axis]]
    if len(differing) != 1:
        return a if _contains(a, b) else b if _contains(b, a) else None
    (start, stop), (low, high) = a[differing[0]], b[differing[0]]
    if stop < low or high < start:
        return None
    return _replaced(a, differing[0], min(start, low), max(stop, high))


def including(region: Region, box: Box) -> Region:
    """A region with one more box. Neighbours merge, so tiles written in order stay a few boxes."""
    for position in range(len(region) - 1, -1, -1):
        if (both := _joined(region[position], box)) is not None:
            return including(region[:position] + region[position + 1 :], both)
    require(len(region) < MOST_BOXES, SCATTERED)
    return (*region, box)


def within(region: Region, axis: int, low: int, high: int) -> Region:
    """The part of a region that lies between two places on an axis."""
    kept: Region = ()
    for box in region:
        start, stop = max(box[axis][0], low), min(box[axis][1], high)
        if start < stop:
            kept = including(kept, _replaced(box, axis, start, stop))
    return kept


def missing(region: Region, box: Box) -> Box | None:
    """A part of a box that the region lacks, if there is one."""
    rest = [box]
    for known in region:
        if _contains(known, box):
            return None
        rest = [part for piece in rest for part in _without(piece, known)]
    return rest[0] if rest else None


def _without(box: Box, hole: Box) -> list[Box]:
    if not meet(box, hole):
        return [box]
    parts: list[Box] = []
    for axis, (low, high) in enumerate(hole):
        start, stop = box[axis]
        if start < low:
            parts.append(_replaced(box, axis, start, low))
        if high < stop:
            parts.append(_replaced(box, axis, high, stop))
        box = _replaced(box, axis, max(start, low), min(stop, high))
    return parts


def box_text(box: Box) -> str:
    return f"[{', '.join(f'{start} : {stop}' for start, stop in box)}]"
