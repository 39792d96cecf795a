"""What a program costs, counted from its instructions and their loops."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation

from ..dialects import graph as g
from ..dialects import loop, npu
from ..dialects.module import located
from ..dialects.variables import variables
from ..targets.flash import flash_bytes
from ..targets.host import Work, host_ops
from ..targets.machine import Target
from .causes import cause_of
from .counters import Cost, CostedOp, Counted, count_nest, nest_cycles
from .host import HostOp, custom_ops, described, kind_of, sram_while_hosting, work_of
from .memory import address, end_address

if TYPE_CHECKING:
    from .pictures import Event, Occupancy, Picture

SKETCHED = 1000


@dataclass(frozen=True)
class Stats:
    """docs/machine.md explains each counter."""

    kernels: int
    host_ops: int
    macs: int
    cycles: int
    sram_bytes: int
    dram_weight_bytes: int
    dram_activation_bytes: int
    host_cycles: int = 0
    at_least: bool = False
    host_reason: str = ""
    host_advice: str = ""
    start_cycles: int = 0
    flash_bytes: int = 0
    state_bytes: int = 0
    state_sram_bytes: int = 0
    open_loops: int = 0
    custom_ops: str = ""
    as_c: bool = False


@dataclass
class Profile:
    stats: Stats
    nests: list[Cost]
    kernels: list[Cost]
    host_ops: list[HostOp]
    draw: Callable[[float], Picture] = field(repr=False, compare=False)
    """Plays about so many executions of each nest, at most."""

    @cached_property
    def _picture(self) -> Picture:
        return self.draw(math.inf)

    @cached_property
    def sketch(self) -> Picture:
        """For a page, which cannot show more: long loops take fewer, longer turns."""
        return self.draw(SKETCHED)

    @property
    def events(self) -> list[Event]:
        return self._picture.events

    @property
    def buffers(self) -> list[Occupancy]:
        return self._picture.buffers


_COUNTS = ("macs", "dram_weight_bytes", "dram_activation_bytes", "compute_cycles", "memory_cycles")


def profile_of(function: FuncOp, target: Target) -> Profile:
    """The simulator's counts, with the arithmetic skipped."""
    memories = [op for op in loop.walk(function) if isinstance(op, loop.Allocation)]
    for memory in memories:
        if address(memory) < 0 and not (memory.is_constant or isinstance(memory, loop.Row)):
            raise located(memory, "has no address yet, so it has no cost; run --lower-to-npu")
    block, tally = function.body.block, _Tally(target)
    tally.add_block(block)
    nests, works = tally.nests, tally.works
    hosted = [described(op, work, target) for op, work in works.items()]
    on_chip = [op for op in memories if isinstance(op, npu.Sram)]
    reason, advice = _main_cause(hosted)
    state = [variable.argument for variable in variables(function)]
    stats = Stats(
        kernels=len(tally.kernel_numbers),
        host_ops=len(hosted),
        macs=sum(row.macs for row in nests),
        cycles=math.ceil(tally.now),
        sram_bytes=max([sram_while_hosting(block, works, target), *map(end_address, on_chip)]),
        dram_weight_bytes=sum(row.dram_weight_bytes for row in nests),
        dram_activation_bytes=sum(row.dram_activation_bytes for row in nests),
        host_cycles=int(sum(row.cycles for row in nests if row.on_host)),
        at_least=bool(tally.open_loops) or any(work.unknown for work in works.values()),
        host_reason=reason,
        host_advice=advice,
        start_cycles=target.start_cycles,
        flash_bytes=flash_bytes(function),
        state_bytes=sum(x.type.nbytes for x in state),
        state_sram_bytes=sum(x.type.nbytes for x in state if _is_on_chip(x)),
        open_loops=tally.open_loops,
        custom_ops=custom_ops(function) if hosted else "",
    )
    return Profile(stats, nests, tally.kernels, hosted, tally.draw)


def _is_on_chip(argument: g.Value) -> bool:
    return any(isinstance(use.operation, npu.Sram) for use in argument.uses)


def _main_cause(hosted: Sequence[HostOp]) -> tuple[str, str]:
    """The reason that costs most, and its advice."""
    cycles = Counter[tuple[str, str]]()
    for op in hosted:
        cycles[op.reason, op.advice] += op.cycles
    return max(cycles, key=cycles.__getitem__, default=("", ""))


class _Tally:
    """Counts and times a program. Each nest and host op starts when the one before is done."""

    def __init__(self, target: Target) -> None:
        self.target, self.now = target, float(target.start_cycles)
        self.nests, self.kernels = list[Cost](), list[Cost]()
        self.works: dict[g.Op, Work] = {}
        self.kernel_numbers: set[int] = set()
        self.open_loops = 0
        self.steps: list[CostedOp] = []
        self.makers: dict[Operation | Block, int] = {}
        """The kernel that last wrote each allocation, and that of each host op."""

    def add_block(self, block: Block) -> None:
        hosted = {op: work_of(op, self.target) for op in host_ops(block)}
        self.works |= hosted
        for op in block.ops:
            if isinstance(op, loop.Nest):
                self.add_nest(op)
            elif isinstance(op, g.Op) and op in hosted:
                self.add_host_op(op, hosted[op])
            elif isinstance(op, loop.Repeat):
                self._add_loop(op)
            elif isinstance(op, loop.If):
                self._add_dearest(op.blocks)

    def _add_loop(self, op: loop.Repeat) -> None:
        """Each row stands for all its turns. A loop of unknown length counts as one turn."""
        start, nests, kernels = self.now, len(self.nests), len(self.kernels)
        self.add_block(op.body)
        least, most = op.turn_range
        turns, is_open = least if least == most else 1, least != most
        self.open_loops += is_open
        self.now = start + (self.now - start) * turns
        for row in (*self.nests[nests:], *self.kernels[kernels:]):
            for name in (*_COUNTS, "cycles", "turns"):
                setattr(row, name, getattr(row, name) * turns)
            row.start, row.end = (start + (time - start) * turns for time in (row.start, row.end))
            row.at_least |= is_open

    def _add_dearest(self, blocks: Sequence[Block]) -> None:
        """Only one branch leaves rows. The kernels and the host ops of all are counted."""
        paths: list[_Tally] = []
        for block in blocks:
            path = copy(self)
            path.nests, path.kernels = self.nests.copy(), self.kernels.copy()
            path.steps, path.makers = self.steps.copy(), self.makers.copy()
            path.add_block(block)
            self.open_loops = path.open_loops
            paths.append(path)
        dearest = max(paths, key=lambda path: path.now)
        vars(self).update(vars(dearest), open_loops=self.open_loops)

    def add_nest(self, op: loop.Nest) -> None:
        target, nest, first = self.target, len(self.nests), len(self.kernels)
        labels = op.label.split(" + ", max(len(op.layers) - 1, 0))
        rows = [Cost(text, op.layers[k : k + 1], nest) for k, text in enumerate(labels)]
        self.kernels += rows
        self.kernel_numbers.update(op.kernels)
        counted, kernel_of = count_nest(op, target), dict[Operation, int]()
        own: list[list[Counted]] = [[] for _ in rows]
        for x, layer in zip(counted, _layers([x.op for x in counted]), strict=True):
            number = kernel_of[x.op] = first + min(max(layer, 0), len(labels) - 1)
            self._note_reads(number, list(map(loop.allocation, x.op.sources)))
            self.makers[loop.allocation(x.op.target)] = number
            own[number - first].append(x)
        for row, instructions in zip(rows, own, strict=True):
            _fill(row, instructions, target)
        start, cycles = self.now, nest_cycles(op, counted, target)
        self.now += cycles
        busy = [max(row.compute_cycles, row.memory_cycles) for row in rows]
        for row, share in zip(rows, busy, strict=True):
            row.start, row.end, row.cycles = start, self.now, cycles * share / (sum(busy) or 1)
        whole = replace(self._summed(rows), cycles=cycles)
        if len(rows) > 1:
            _explain(whole, counted, target)
        self.nests.append(whole)
        self.steps.append(CostedOp(op, whole, kernel_of, counted))

    def add_host_op(self, op: g.Op, work: Work) -> None:
        target, nest, number, start = self.target, len(self.nests), len(self.kernels), self.now
        self.now += work.cycles(target)
        row = Cost(
            kind_of(op), (g.layer_name(op),), nest, (), work.macs, *work.external_bytes(target)
        )
        row.compute_cycles, row.memory_cycles = (
            work.compute_cycles(target),
            work.memory_cycles(target),
        )
        row.start, row.end, row.cycles = start, self.now, work.cycles(target)
        row.on_host, row.at_least = True, bool(work.unknown)
        hosted = described(op, work, target)
        row.cause, row.advice = f"on the host: {hosted.reason}", hosted.advice
        self.kernels.append(row)
        read = [
            loop.allocation(x.owner.source) for x in op.inputs if isinstance(x.owner, loop.Read)
        ]
        users = (use.operation for y in op.results for use in y.uses)
        filled = [user for user in users if isinstance(user, loop.Allocation)]
        self._note_reads(number, [*read, *(x.owner for x in op.inputs)])
        self.makers.update(dict.fromkeys((op, *filled), number))
        self.nests.append(self._summed([row]))
        self.steps.append(CostedOp(op, row, {op: number}, used=[*read, *filled]))

    def _note_reads(self, number: int, sources: Sequence[Operation | Block]) -> None:
        row, read = self.kernels[number], {self.makers.get(x, number) for x in sources}
        row.reads = tuple(sorted(read.union(row.reads) - {number}))

    def _summed(self, rows: Sequence[Cost]) -> Cost:
        nest = rows[0].nest
        reads = {self.kernels[k].nest for row in rows for k in row.reads} - {nest}
        counts = {name: sum(getattr(row, name) for row in rows) for name in _COUNTS}
        label, layers = " + ".join(row.label for row in rows), sum((row.layers for row in rows), ())
        return replace(rows[0], label=label, layers=layers, reads=tuple(sorted(reads)), **counts)

    def draw(self, most: float) -> Picture:
        from .pictures import draw

        return draw(self.steps, self.kernels, self.target, most)


def _explain(row: Cost, instructions: Sequence[Counted], target: Target) -> None:
    cause = cause_of(instructions, target)
    row.cause, row.advice = str(cause), cause.advice


def _fill(row: Cost, instructions: Sequence[Counted], target: Target) -> None:
    _explain(row, instructions, target)
    for x in instructions:
        row.macs += x.macs
        row.dram_weight_bytes += x.weight_bytes
        row.dram_activation_bytes += x.activation_bytes
        row.compute_cycles += x.compute_cycles
        row.memory_cycles += x.memory_cycles


def _layers(instructions: Sequence[loop.Instruction]) -> list[int]:
    """Each instruction's layer. A copy has that of the first computation to touch its buffer."""
    owners: dict[loop.Allocation, int] = {}
    for op in instructions:
        if isinstance(op, loop.Computation):
            for value in op.values:
                owners.setdefault(loop.allocation(value), op.layer)
    return [
        op.layer
        if isinstance(op, loop.Computation)
        else next((owners[x] for x in map(loop.allocation, op.values) if x in owners), 0)
        for op in instructions
    ]
