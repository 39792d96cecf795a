"""Writes the loops of a `loop.tiled`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import ExitStack

from ...dialects import loop
from ...dialects.graph import Access, Box
from ...dialects.locations import located
from ...dialects.symbolic import symbol
from ...targets.machine import Target
from ..nests.common import CannotNest, length
from ..nests.overwriting import parking_axis, tiled_lead, tiles_may_overwrite
from ..nests.tiling import Tiling
from ..reading.layout import Operand
from ..reading.stage import Stage
from .builder import NestBuilder, Versions
from .plan import NestPlan
from .streaming import check_streaming


class TiledLoops:
    def __init__(self, plan: NestPlan, op: loop.Tiled, target: Target) -> None:
        self.plan, self.op = plan, op
        split = {stage: _split_axes(stage) for stage in plan.stages if stage.op.split}
        outputs = {stage.result for stage in plan.outputs}
        self.tiling = tiling = Tiling(plan.stages, outputs, split, op.joined)
        self.tiles = _cut_axes(op, tiling)
        """The tile size of each axis that has a loop, outermost first."""
        self.slots = tiling.slots.of.copy()
        if tiling.finishing_slot is not None and not op.double_buffer:
            self.slots[plan.stages[-1]] = tiling.finishing_slot
        self.outer = [axis for axis in self.tiles if axis < tiling.rank]
        self.inner = [axis for axis in self.tiles if axis >= tiling.rank]
        for stage in plan.stages:
            if stage.op.streams:
                extents = self._extents(tiling.axes[stage], stage.body.sizes)
                check_streaming(stage, stage in tiling.weights.values(), extents, target)
        self.loads = [
            operand
            for operand, (stage, position) in reversed(tiling.first_reader.items())
            if stage.ops
            and not (plan.residence.holds(operand) or stage.indexes(position))
            and not (stage.op.streams and operand in tiling.weights)
        ]

    def _name(self, axis: int) -> str:
        return f"i{axis}" if axis < self.tiling.rank else f"k{axis - self.tiling.rank}"

    def _box(self, access: Access, shape: Sequence[int]) -> Box:
        box = [(0, size) for size in shape]
        for axis, window in enumerate(access):
            if window and window.axis in self.tiles:
                index = symbol(self._name(window.axis))
                box[axis] = window.span(index, index + self.tiles[window.axis])
        return tuple(box)

    def _extents(self, access: Access, shape: Sequence[int]) -> list[int]:
        return [
            int(length(w, self.tiles[w.axis], size)) if w and w.axis in self.tiles else size
            for w, size in zip(access, shape, strict=True)
        ]

    def _depth(self, axes: Collection[int]) -> int:
        """In how many outer loops an op must stand to have the indices of these axes."""
        return max((k for k, axis in enumerate(self.outer, 1) if axis in axes), default=0)

    def _load_depth(self, operand: Operand) -> int:
        return self._depth([window.axis for window in self.tiling.accesses[operand] if window])

    def lead(self) -> int:
        """How far below the tensor that it overwrites the result starts."""
        if (source := self.op.overwrites) is None:
            return 0
        why, parks = self.plan.why_not_overwritten(), self.op.parks
        if not (why or tiles_may_overwrite(self.tiling, self.op.tile, self.outer, parks)):
            why = "each tile must span all rows" if parks else "a later tile needs it; park rows"
        if why:
            raise located(self.op, f"cannot overwrite that tensor: {why}")
        return tiled_lead(self.tiling, source, parks)

    def write(self, b: NestBuilder) -> None:
        tiling, last = self.tiling, self.tiling.stages[-1]
        inside = [x for x in self.loads if tiling.is_inner(tiling.accesses[x])]
        outside = [x for x in self.loads if x not in inside]
        joined = tiling.inner_stages if tiling.joined else []
        groups = [joined if x in joined else [x] for x in tiling.stages if x not in joined[:-1]]
        if self.op.parks:
            b.start_parking(last)
        with ExitStack() as loops:
            for depth, axis in enumerate((*self.outer, None)):
                self._load(b, [x for x in outside if self._load_depth(x) == depth])
                for stages in groups:
                    if self._depth(tiling.loops_around(stages[-1])) == depth:
                        self._write_stages(b, stages, inside)
                if axis is not None:
                    self._enter(b, loops, axis, [*b.parked.values(), *b.stored.values()])
        if self.op.parks:
            b.unpark(last, self._parted(loop.whole_box(last.result.type.static_shape))[1])

    def _parted(self, box: Box) -> tuple[Box, Box]:
        """The rows of a box of the result that stay on the chip, and those that are parked."""
        axis = parking_axis(self.tiling.stages[-1]) or 0
        rows = self.tiling.sizes[axis]
        kept, parked = (0, rows - self.op.parks), (rows - self.op.parks, rows)
        return (*box[:axis], kept, *box[axis + 1 :]), (*box[:axis], parked, *box[axis + 1 :])

    def _enter(self, b: NestBuilder, loops: ExitStack, axis: int, carried: list[Versions]) -> None:
        turns = range(0, self.tiling.sizes[axis], self.tiles[axis])
        loops.enter_context(b.loop(self._name(axis), turns, carried))

    def _load(self, b: NestBuilder, operands: Sequence[Operand]) -> None:
        for operand in operands:
            box = self._box(self.tiling.accesses[operand], operand.type.static_shape)
            b.load(operand, self.tiling.first_reader[operand], box)

    def _write_stages(
        self, b: NestBuilder, stages: Sequence[Stage], inner_loads: Sequence[Operand]
    ) -> None:
        """The stages share the inner loops of the last, if it has any."""
        tiling, slots, last = self.tiling, self.slots, stages[-1]
        with ExitStack() as loops:
            if last in tiling.split and self.inner:
                result = b.start_result(last, last.order, slots.get(last, -1))
                stored = [b.stored[stage] for stage in stages[:-1] if stage in b.stored]
                for axis in self.inner:
                    self._enter(b, loops, axis, [result, *stored])
            for stage in stages:
                self._load(b, [x for x in inner_loads if tiling.first_reader[x].stage is stage])
                box = self._box(tiling.axes[stage], stage.body.sizes)
                b.compute(stage, box, stage.order, slots.get(stage, -1))
                if stage is not last:
                    self._store(b, stage)
        self._store(b, last)

    def _store(self, b: NestBuilder, stage: Stage) -> None:
        box = self._box(self.tiling.needed[stage.result], stage.result.type.static_shape)
        if stage in b.parked:
            box, parked = self._parted(box)
            b.park(stage, parked)
        b.store(stage, box)


def _split_axes(stage: Stage) -> tuple[int, ...]:
    axes, body = stage.op.split, stage.body
    if len(set(axes).intersection(range(len(body.sizes)))) != len(axes):
        raise CannotNest(stage, f"its split must be different axes below {len(body.sizes)}")
    if max(axes) >= body.rank and not (body.anchor and body.anchor.result is body.result):
        raise CannotNest(stage, "ops follow the reduction that it splits; give them a stage")
    return axes


def _cut_axes(op: loop.Tiled, tiling: Tiling) -> dict[int, int]:
    rank, sizes, tiles = tiling.rank, tiling.sizes, (*op.tile, *op.split_tile)
    for name, given, wanted in (
        ("tile", op.tile, rank),
        ("split_tile", op.split_tile, len(sizes) - rank),
    ):
        if len(given) != wanted:
            raise located(op, f"needs {wanted} sizes in its {name}, not {len(given)}")
    cut = [
        axis for axis in dict.fromkeys((*op.loops, *range(len(sizes)))) if tiles[axis] < sizes[axis]
    ]
    for axis in cut:
        if tiles[axis] % (grain := tiling.grain[axis]):
            allowed = (
                f"multiples of {grain}" if grain < sizes[axis] else f"all {sizes[axis]} at once"
            )
            name = f"axis {axis}" if axis < rank else f"split axis {axis - rank}"
            raise located(
                op, f"cannot cut {name} into tiles of {tiles[axis]}: its ops make {allowed}"
            )
    return {axis: tiles[axis] for axis in cut}
