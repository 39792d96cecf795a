"""Runs a nest one instruction after another, each on all of its boxes at once.

The verifier has proved that every read finds the elements that it names. So if each element has one
writer, which stands before its readers, the loops only decide when it is made. The nest then gives
the same results from whole tensors, in far fewer calls. Buffers that outlive it keep their
addresses. A nest of any other form is left to run turn by turn.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations, product

import numpy as np

from ..dialects import loop
from ..dialects.body import Body
from ..dialects.graph import Array
from .constants import Constants
from .instructions import recorded
from .memory import Memory, scratch_bytes
from .recording import Recorder, Step
from .trace import Boxes, Executions, Touch, boxes_read

BAND_BYTES = 2**20
"""How much of a result is made at a time, so that its temporaries stay in the cache."""
BAND_POINTS = 2**30
"""Bounds what an op holds for each point, such as attention's scores."""
SCRATCH_BYTES = 2**29
"""The most that a nest's own buffers may take as whole tensors."""
MOST_INSTRUCTIONS = 256
"""Instructions are compared in pairs. A nest of more is unrolled, and has few turns to merge."""

Writers = dict[loop.Allocation, list[Executions]]


def merged(
    nest: loop.Nest,
    trace: Sequence[Executions],
    memory: Memory,
    constants: Constants,
    tape: Recorder,
) -> list[Step] | None:
    if len(trace) > MOST_INSTRUCTIONS:
        return None
    writers: Writers = defaultdict(list)
    for executions in trace:
        writers[executions.target.memory].append(executions)
    private = {x for x in writers if _is_private(x, nest)}
    if not _is_regular(nest, trace, writers, private):
        return None
    stands_for, skipped = _shortcuts(trace, writers, private)
    scratch = [x for x in writers if x in private and x not in stands_for]
    if scratch_bytes(types := [x.type for x in scratch]) > SCRATCH_BYTES:
        return None
    whole = dict(zip(scratch, memory.scratch(types), strict=True))

    def array(touch: Touch) -> Array:
        value = _original(touch.value, stands_for)
        return whole[owner] if (owner := loop.allocation(value)) in whole else memory.array(value)

    work = [(x, *map(array, x.touches)) for x in trace if x not in skipped]
    if _overwrites_too_soon(work, stands_for):
        return None
    steps = list[Step]()
    for executions, *arrays in work:
        if isinstance(op := executions.op, loop.Computation):
            homes = (loop.allocation(_original(x, stands_for)) for x in op.sources)
            fixed = [
                k for k, x in enumerate(homes) if x.is_constant and not isinstance(x, loop.Row)
            ]
            steps += _computed(op.body, _hull(executions), fixed, constants, tape, *arrays)
        else:
            steps.append(_transferred(executions, *arrays))
    return steps


def _original(value: loop.Memory, stands_for: dict[loop.Allocation, loop.Memory]) -> loop.Memory:
    while (owner := loop.allocation(value)) in stands_for:
        value = stands_for[owner]
    return value


def _is_private(memory: loop.Allocation, nest: loop.Nest) -> bool:
    """Whether nothing can tell where its bytes lie."""
    users = (use.operation for use in memory.result.uses)
    return nest.is_ancestor(memory) and all(isinstance(op, loop.Instruction) for op in users)


def _is_regular(
    nest: loop.Nest, trace: Sequence[Executions], writers: Writers, private: set[loop.Allocation]
) -> bool:
    done = set[Executions]()
    for executions in trace:
        op, target = executions.op, executions.target.memory
        for touch in executions.touches:
            memory = touch.memory
            if memory not in private and not (memory.is_whole and not touch.copy.any()):
                return False
        for memory in (x.memory for x in executions.sources if x.memory in writers):
            if not (done.issuperset(writers[memory]) and _begins_in(memory, nest)):
                return False
        body = op.body if isinstance(op, loop.Computation) else None
        starts, stops = _hull(executions)
        if body and (stops - starts)[body.rank :].tolist() != list(body.sizes[body.rank :]):
            return False
        # Elements in the gaps between its boxes may be made too, if nothing reads or keeps them.
        may_fill_gaps = target in private and not (body and body.engine == "dma")
        if not (may_fill_gaps or _fills_hull(executions.box)):
            return False
        done.add(executions)
    shared = ([_touched(x.target) for x in some] for some in writers.values() if len(some) > 1)
    return all(_are_apart(*pair) for parts in shared for pair in combinations(parts, 2))


def _begins_in(memory: loop.Allocation, nest: loop.Nest) -> bool:
    """Whether all that it holds when the nest reads it was written by this run of the nest."""
    if nest.is_ancestor(memory):
        return True
    users = [use.operation for use in memory.result.uses]
    writers = (op for op in users if isinstance(op, loop.Instruction) and op.target.owner is memory)
    is_fresh = memory.parent is nest.parent and not memory.operands
    has_rows = any(isinstance(op, loop.Row) for op in users)
    return is_fresh and not has_rows and all(map(nest.is_ancestor, writers))


def _hull(executions: Executions) -> Boxes:
    return executions.box[0].min(0), executions.box[1].max(0)


def _fills_hull(boxes: Boxes) -> bool:
    """Whether the boxes are a whole grid, of ranges that leave no gap on any axis."""
    cells, count = np.zeros(len(boxes[0]), np.int64), 1
    if len(cells) == 1:
        return True
    for starts, stops in zip(boxes[0].T, boxes[1].T, strict=True):
        if (base := int(stops.max()) + 1) >= 2**31:
            return False
        ranges, which = np.unique(starts * base + stops, return_inverse=True)
        firsts, ends = np.divmod(ranges, base)
        cells, count = cells * len(ranges) + which, count * len(ranges)
        if count > len(cells) or (firsts[1:] > np.maximum.accumulate(ends)[:-1]).any():
            return False
    return len(np.unique(cells)) == count


def _touched(touch: Touch) -> tuple[slice, ...]:
    ends = touch.starts.min(0).tolist(), touch.stops.max(0).tolist(), touch.steps.tolist()
    return tuple(map(slice, *ends))


def _are_apart(first: Sequence[slice], second: Sequence[slice]) -> bool:
    return any(
        a.stop <= b.start or b.stop <= a.start or (a.start - b.start) % math.gcd(a.step, b.step)
        for a, b in zip(first, second, strict=True)
    )


def _shortcuts(
    trace: Sequence[Executions], writers: Writers, private: set[loop.Allocation]
) -> tuple[dict[loop.Allocation, loop.Memory], set[Executions]]:
    """The private buffers that only stage another tensor, and the copies that this spares."""
    stands_for, skipped = dict[loop.Allocation, loop.Memory](), set[Executions]()
    for copy in trace:
        op, target = copy.op, copy.target.memory
        if not (isinstance(op, loop.Transfer) and op.sources) or op.starts or op.steps or op.axes:
            continue
        source = copy.sources[0].memory
        if op.sources[0].type.tensor != op.target.type.tensor or len(writers[target]) > 1:
            continue
        if target in private:
            stands_for[target] = op.sources[0]
            skipped.add(copy)
        elif source in private and source not in stands_for and _copies_all(copy):
            stands_for[source] = op.target
            skipped.add(copy)
    return stands_for, skipped


def _copies_all(copy: Executions) -> bool:
    starts, stops = _hull(copy)
    return (stops - starts).tolist() == list(copy.target.value.type.static_shape)


def _overwrites_too_soon(
    work: Sequence[tuple[Executions, *tuple[Array, ...]]],
    stands_for: dict[loop.Allocation, loop.Memory],
) -> bool:
    """Whether a result lands on bytes that a later instruction needs for another tensor."""

    def home(touch: Touch) -> loop.Allocation:
        return loop.allocation(_original(touch.value, stands_for))

    results = dict[loop.Allocation, Array]()
    for executions, *arrays in work:
        for touch, array in zip(executions.touches, arrays, strict=True):
            others = (result for memory, result in results.items() if memory is not home(touch))
            if any(np.may_share_memory(result, array) for result in others):
                return True
        results[home(executions.target)] = arrays[0]
    return False


def _transferred(executions: Executions, target: Array, *sources: Array) -> Step:
    op = executions.op
    assert isinstance(op, loop.Transfer)
    if sources:
        values = op.arranged(sources[0][(*_touched(executions.sources[0]), ...)])
    else:
        values = np.array(op.fill).astype(target.dtype)
    return partial(np.copyto, target[(*_touched(executions.target), ...)], values)


def _computed(
    body: Body,
    hull: Boxes,
    fixed: Sequence[int],
    constants: Constants,
    tape: Recorder,
    target: Array,
    *sources: Array,
) -> list[Step]:
    """`fixed` has the positions of the sources that are constants."""
    is_in_place = any(np.may_share_memory(target, source) for source in sources)
    boxes = (hull[0][None], hull[1][None]) if is_in_place else _bands(body, *hull, target, sources)
    written, read = _parts(target, boxes), list[list[tuple[Array]]]()
    for k, (source, access) in enumerate(zip(sources, body.accesses, strict=True)):
        source = constants.prepared(body, k, source) if k in fixed else source
        parts = _parts(source, boxes_read(access, source.shape, boxes))
        if k in fixed:
            pairs = zip(parts, written, strict=True)
            parts = [(constants.spread(body, k, part, band),) for (part,), (band,) in pairs]
        read.append(parts)
    return recorded(body, boxes, written, read, tape)


def _parts(array: Array, boxes: Boxes) -> list[tuple[Array]]:
    starts, stops = (ends[:, : array.ndim].tolist() for ends in boxes)
    return [(array[(*map(slice, a, z), ...)],) for a, z in zip(starts, stops, strict=True)]


def _bands(
    body: Body, starts: Array, stops: Array, target: Array, sources: Sequence[Array]
) -> Boxes:
    """Cut a box along the axes that are outermost in memory, but not those of the weights.

    BLAS packs the weights anew for each band, so a band is no smaller than they are.
    """
    extents, rank = (stops - starts).tolist(), body.rank
    points, nbytes = (
        math.prod(extents),
        4 * math.prod(extents[: rank if body.macs_per_point else None]),
    )
    streamed = (x.size for x, is_weight in zip(sources, body.streamable, strict=True) if is_weight)
    room = max(BAND_BYTES, 8 * sum(streamed))
    has_temporaries = len(body.ops) > 1 or body.engine == "mac"
    wanted = max(nbytes // room * has_temporaries, points // BAND_POINTS, 1)
    cuts = [[(start, stop)] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]
    for axis in sorted(range(rank), key=lambda axis: -target.strides[axis]):
        if wanted > 1 and (axis not in body.weight_axes or _is_batch(body, axis)):
            ((start, stop),), grain = cuts[axis], body.grain[axis]
            size = -(-extents[axis] // (wanted * grain)) * grain
            cuts[axis] = [(k, min(k + size, stop)) for k in range(start, stop, size)]
            wanted //= len(cuts[axis])
    boxes = np.array(list(product(*cuts)), np.int64)
    boxes = boxes.reshape(len(boxes), len(cuts), 2)
    return boxes[..., 0], boxes[..., 1]


def _is_batch(body: Body, axis: int) -> bool:
    """Whether both factors vary along an axis, as they do along attention's heads."""
    assert body.anchor is not None
    return all(any(w and w.axis == axis for w in access) for access in body.reads[body.anchor])
