"""Proves that every read in a function finds the elements that it names.

The function is run on boxes in place of values. That refuses a read of what nothing wrote, a ring
too short for its reader, buffers that overlap while both are needed, and a reduction that skips
or repeats a part. Loops leap over their steady turns, so the cost does not grow with the image.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial, reduce
from itertools import groupby
from typing import NamedTuple, cast

from xdsl.ir import Block, Operation, SSAValue

from ...fields import Invalid
from ...graph import Access, Box
from ...graph.access import box_read, identity
from ...graph.control_regions import failure
from ...locations import located
from ...symbolic import Expr, substitute
from ..affine import terms
from ..boxes import Indexed, whole_box
from ..instructions import Computation, Transfer
from ..lifetimes import Lifetimes
from ..rows import rows_of
from ..scopes import Control, For, Nest
from ..storage import Allocation, View, allocation
from ..types import BufferType, Memory
from .contents import Contents, Ledger, Places
from .overlaps import bytes_touched, in_step, neighbours
from .regions import box_text, clipped
from .steady import run_loop

Step = Callable[[], None]
Ends = Callable[[], list[int]]
State = dict[Allocation, Contents]
FEW_PIECES = 16


def prove(ops: Sequence[Operation]) -> None:
    prover = _Prover(ops)
    for op in ops:
        for step in prover.steps([op], 0):
            step()


class _Source(NamedTuple):
    value: Memory
    memory: Allocation
    access: Access
    shape: Sequence[int]


def _name(value: SSAValue, role: str) -> str:
    return f"%{value.name_hint}" if value.name_hint else role


def _box_of_copy(op: Operation) -> Hashable:
    return (op.ends, *op.indices.values()) if isinstance(op, Transfer) else None


def _either(a: State, b: State) -> State:
    return {memory: held.either(b[memory]) for memory, held in a.items()}


def _picked(box: Box, places: Places) -> Box:
    """The part of a copy's source that lands in a box of its target."""
    return tuple(
        (-((first - start) // step), -((first - stop) // step))
        for (first, step, _), (start, stop) in zip(places, box, strict=True)
    )


def _landing(read: Box, places: Places) -> Box:
    return tuple(
        (first + start * step, first + (stop - 1) * step + 1)
        for (first, step, _), (start, stop) in zip(places, read, strict=True)
    )


class _Prover:
    """Turns each op into a step on `contents`, so that a loop's turns do little but arithmetic."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self.neighbours = neighbours(Lifetimes(ops))
        self.ledgers: dict[Allocation, Ledger] = {}
        self.contents: dict[Allocation, Contents] = {}
        self.indices: dict[SSAValue, int] = {}
        self.changed: dict[Allocation, None] = {}
        """The buffers that the steps made so far for the innermost loop may change."""

    def steps(self, ops: Iterable[Operation], depth: int) -> list[Step]:
        steps: list[Step] = []
        for box, group in groupby(ops, _box_of_copy):
            alike = list(group)
            if box is not None and len(alike) > FEW_PIECES:
                copies = cast(list[Transfer], alike)
                steps.append(self._pieces(copies, self._ends(copies[0]))[0])
            else:
                steps += self._each(alike, depth)
        return steps

    def _pieces(self, copies: Sequence[Transfer], ends: Ends) -> tuple[Step, Box]:
        """Many copies into one box, as of a wide concat, and the hull of their places.

        A turn skips each half that it misses.
        """
        if len(copies) <= FEW_PIECES:
            steps = self._each(copies, 0)
            boxes = [[(first, first + step * n) for first, step, n in op.places] for op in copies]
        else:
            halves = copies[: len(copies) // 2], copies[len(copies) // 2 :]
            steps, boxes = zip(*(self._pieces(half, ends) for half in halves), strict=True)
        hull = tuple(
            (min(low for low, _ in axis), max(high for _, high in axis))
            for axis in zip(*boxes, strict=True)
        )

        def run() -> None:
            now = ends()
            pairs = zip(now[::2], now[1::2], hull, strict=True)
            if all(start < high and low < stop for start, stop, (low, high) in pairs):
                for step in steps:
                    step()

        return run, hull

    def _each(self, ops: Iterable[Operation], depth: int) -> list[Step]:
        steps: list[Step] = []
        for op in ops:
            if isinstance(op, Nest):
                steps += self.steps(op.body.ops, depth)
            elif isinstance(op, For):
                steps.append(self._loop(op, depth + 1))
            elif isinstance(op, Control):
                steps.append(self._control(op))
            elif isinstance(op, Allocation):
                steps += [] if op.is_constant else [self._allocation(op)]
            elif isinstance(op, Transfer | Computation):
                memory = allocation(op.target)
                self.changed |= dict.fromkeys([memory, *self.neighbours.get(memory, ())])
                steps.append(self._copy(op) if isinstance(op, Transfer) else self._compute(op))
            elif not isinstance(op, View):
                steps += self._whole_reads(op, op.operands)
        return steps

    def _whole_reads(self, op: Operation, values: Sequence[SSAValue]) -> list[Step]:
        buffers = [cast(Memory, x) for x in values if isinstance(x.type, BufferType)]
        return [partial(self._read_whole, op, x) for x in self._sources(buffers)]

    def _control(self, op: Control) -> Step:
        """Every path starts from what is sure at the top, which shrinks until turns keep it."""
        self.changed, outer = {}, self.changed
        tests, (least, most) = self._whole_reads(op, op.operands), op.turn_range
        paths = [self._turn(block) for block in op.blocks if not failure(block)]
        changed, contents = list(self.changed), self.contents
        self.changed = outer | self.changed

        def after(steps: Sequence[Step], state: State) -> State:
            contents.update(state)
            for step in (*tests, *steps):
                step()
            return {memory: contents[memory] for memory in state}

        def run() -> None:
            top = {x: contents[x] for x in changed if x in contents and not op.is_ancestor(x)}
            while True:
                end = reduce(_either, [after(steps, top) for steps in paths])
                top, before = _either(top, end), top
                if top == before or most == 1:
                    break
            contents.update(end if least else after((), top))

        return run

    def _turn(self, block: Block) -> list[Step]:
        """A sequence counts as written from the first turn on, since only its rows are in use."""
        rows = [row for row in rows_of(block) if not row.is_constant]
        steps = self.steps(block.ops, 0)
        for row in rows:
            whole = row.base if row.fills else row
            self.changed |= dict.fromkeys([whole, *self.neighbours.get(whole, ())])
            write, box = self.ledgers[whole].write, whole_box(whole.type.held)
            steps.insert(len(rows), partial(self._write, row, whole.result, box, write, ()))
            steps += self._whole_reads(row, [row.result, row.base.result])
        return steps

    def _loop(self, op: For, depth: int) -> Step:
        outer, self.changed = self.changed, {}
        steps = self.steps(op.body.ops, depth)
        changed, contents, index = list(self.changed), self.contents, op.index
        outer |= self.changed
        self.changed = outer

        def enter(state: tuple[Contents | None, ...]) -> None:
            for memory, held in zip(changed, state, strict=True):
                if held is None:
                    contents.pop(memory, None)
                else:
                    contents[memory] = held

        def turn(value: int, state: tuple[Contents | None, ...]) -> tuple[Contents | None, ...]:
            enter(state)
            self.indices[index] = value
            for step in steps:
                step()
            return tuple(map(contents.get, changed))

        def run() -> None:
            enter(run_loop(op.turns, turn, tuple(map(contents.get, changed)), depth))
            self.indices.pop(index, None)

        return run

    def _ends(self, op: Indexed) -> Ends:
        """What gives an op's ends in the current turn."""
        ends, indices, current = op.ends, op.indices, self.indices
        if not indices:
            return partial(list, cast("Sequence[int]", ends))
        constants = [end.terms.get((), 0) if isinstance(end, Expr) else end for end in ends]
        linear: list[tuple[int, int, SSAValue]] = []
        dividing: list[tuple[int, Expr]] = []
        for position, end in enumerate(ends):
            if isinstance(end, Expr) and any(atom.args for atom, _ in terms(end)):
                dividing.append((position, end))
            elif isinstance(end, Expr):
                linear += [(position, factor, indices[atom.name]) for atom, factor in terms(end)]

        def now() -> list[int]:
            found = constants.copy()
            for position, factor, index in linear:
                found[position] += factor * current[index]
            if dividing:
                values = {name: current[index] for name, index in indices.items()}
                for position, end in dividing:
                    found[position] = substitute(end, values)
            return found

        return now

    def _allocation(self, op: Allocation) -> Step:
        try:
            ledger = self.ledgers[op] = Ledger(op)
        except Invalid as error:
            raise located(op, error) from None
        origin, zeros, is_filled = self._ends(op), (0,) * op.type.rank, op.initial is not None
        self.changed[op] = None

        def step() -> None:
            self.contents[op] = ledger.empty(origin() or zeros)
            if is_filled and op.type.nbytes:
                self._write(op, op.result, whole_box(op.type.held), ledger.write, ())

        return step

    def _sources(self, values: Sequence[Memory], accesses: Sequence[Access] = ()) -> list[_Source]:
        """The operands that are not constants. With no access, each is read where it is written."""
        accesses = accesses or [identity(x.type.rank) for x in values]
        return [
            _Source(value, memory, access, value.type.static_shape)
            for value, access in zip(values, accesses, strict=True)
            if not (memory := allocation(value)).is_constant
        ]

    def _copy(self, op: Transfer) -> Step:
        ends, target, places = self._ends(op), op.target, op.places
        counts, picks = [count for _, _, count in places], op.picks if op.axes else ()
        sources = self._sources(op.sources)
        write = partial(self.ledgers[allocation(target)].write, places=places if op.steps else ())

        is_plain = not (op.starts or op.steps)

        def step() -> None:
            now = ends()
            box = tuple(zip(now[::2], now[1::2], strict=True))
            if (read := clipped(box if is_plain else _picked(box, places), counts)) is not None:
                written = read if is_plain else _landing(read, places)
                read = tuple(w.span(*read[w.axis]) for w in picks) or read
                self._write(op, target, written, write, [self._read(op, x, read) for x in sources])

        return step

    def _compute(self, op: Computation) -> Step:
        ends, target, body = self._ends(op), op.target, op.body
        sizes, rank, ledger = body.sizes, body.rank, self.ledgers[allocation(target)]
        sources, whole = self._sources(op.sources, body.accesses), whole_box(sizes[rank:])
        grains = [(axis, grain) for axis, grain in enumerate(body.grain) if grain > 1]

        def step() -> None:
            now = ends()
            if (box := clipped(tuple(zip(now[::2], now[1::2], strict=True)), sizes)) is None:
                return
            for axis, grain in grains:
                if any(end != sizes[axis] and end % grain != 0 for end in box[axis]):
                    complaint = f"must cut axis {axis} at multiples of {grain}, not {box_text(box)}"
                    raise self._error(op, complaint)
            reads = [
                self._read(op, x, read)
                for x in sources
                if (read := clipped(box_read(x.access, x.shape, box), x.shape)) is not None
            ]
            write = ledger.write
            if box[rank:] != whole:
                write = partial(ledger.reduce, part=box[rank:], sizes=sizes[rank:])
            self._write(op, target, box[:rank], write, reads)

        return step

    def _read_whole(self, op: Operation, source: _Source) -> None:
        if all(source.shape):
            self._read(op, source, whole_box(source.shape))

    def _read(self, op: Operation, source: _Source, box: Box) -> tuple[_Source, Box]:
        value, memory = source.value, source.memory
        contents = self.contents[memory]
        try:
            if contents.lost is not None:
                low, high = bytes_touched(value, box, contents.corner)
                if low < contents.lost[1] and contents.lost[0] < high:
                    raise Invalid(f"which overlaps {contents.overwriter} and has been overwritten")
            is_view = value is not memory.result  # it may read any of its base
            self.ledgers[memory].read(contents, whole_box(memory.type.held) if is_view else box)
        except Invalid as error:
            name = _name(value, _name(memory.result, "its source"))
            raise self._error(op, f"reads {box_text(box)} of {name}, {error}") from None
        return source, box

    def _write(
        self,
        op: Operation,
        target: Memory,
        box: Box,
        write: Callable[[Contents, Box], Contents],
        reads: Sequence[tuple[_Source, Box]],
    ) -> None:
        memory = allocation(target)
        others = self.neighbours.get(memory, {})
        try:
            contents = self.contents[memory] = write(self.contents[memory], box)
            if not others and all(source.memory is not memory for source, _ in reads):
                return
            low, high = bytes_touched(target, box, contents.corner)
            for source, read in reads:
                if (above := 0 if source.memory is memory else others.get(source.memory)) is None:
                    continue
                start, end = bytes_touched(source.value, read, self.contents[source.memory].corner)
                if low < end + above and start + above < high:
                    # A plain copy may slide either way; a computation must not pass its own reads.
                    is_copy = isinstance(op, Transfer)
                    behind = not (op.steps or op.axes) if is_copy else low <= start + above
                    if not (behind and in_step(target, box, source.value, read, source.access)):
                        name = _name(source.value, "a source")
                        raise Invalid(f"which overlaps what it reads of {name}")
        except Invalid as error:
            name = _name(target, "its target")
            raise self._error(op, f"writes {box_text(box)} of {name}, {error}") from None
        for other, above in others.items():
            start, end = max(low - above, 0), min(high - above, other.size)
            if start < end and (held := self.contents.get(other)) is not None:
                if held.lost is not None:
                    start, end = min(start, held.lost[0]), max(end, held.lost[1])
                name = _name(target, "another buffer")
                self.contents[other] = held._replace(lost=(start, end), overwriter=name)

    def _error(self, op: Operation, complaint: str) -> Exception:
        turns = ", ".join(f"{_name(x, 'its index')} = {value}" for x, value in self.indices.items())
        return located(op, complaint + f" (at {turns})" * bool(turns))
