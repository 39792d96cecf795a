"""The memory of each tensor that outlives a nest, and the host's way to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar, cast

from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph as g
from ...dialects import loop
from ...dialects.graph import Tensor, Value
from ...dialects.locations import located
from ...passes.analysis.mosaic import Piece
from ...targets.host import held_bytes
from ...targets.machine import Target
from ..reading.boundary import Boundary
from ..reading.layout import Layout, view_of

OpT = TypeVar("OpT", bound=Operation)


class Memories:
    """A tensor gets its memory just before the op that first needs it."""

    def __init__(self, target: Target, block: Block) -> None:
        self.target, self.layout, self.boundary = target, Layout(), Boundary(block)
        self.ops = list(block.ops)
        """The block's, as they were at first."""
        self.destinations: dict[int, loop.Memory] = {}
        """Where each yield that lies in memory is wanted, by its position."""
        self._known: dict[SSAValue, loop.Memory] = {}
        self._placed: set[SSAValue] = set()
        """The values that came in memory, so that the host does not have them."""
        self._overwritten: dict[SSAValue, Operation] = {}
        """The arguments that have their next values, and the op that wrote each."""
        self.work_before(self.ops[0])

    def work_before(self, op: Operation) -> None:
        self._op = op

    def insert(self, op: OpT) -> OpT:
        self.boundary.block.insert_op_before(op, self._op)
        return op

    def place(self, value: SSAValue, memory: loop.Memory) -> None:
        """Say that a value lies in memory that exists, which may have another shape."""
        self._known[value] = memory
        self._placed.add(value)

    def place_variables(self) -> None:
        """They come first, and are read last, so no other buffer ever takes their bytes."""
        held = self.boundary.on_chip(self.target)
        for position, argument in self.boundary.updated.items():
            self.destinations[position] = self.allocate(
                argument, argument, on_chip=argument in held
            )
            self.place(argument, self.destinations[position])

    def of(self, value: Value) -> loop.Memory:
        """A nest's result starts empty. A constant, or a value of the host's, is put there."""
        if self._overwritten and self._overwritten.get(value, self._op) is not self._op:
            raise located(self._op, "reads a value that its next value has been written over")
        if (memory := self._known.get(value)) is None:
            if isinstance(owner := value.owner, loop.Empty):
                memory = self._destination(value) or self.allocate(value, on_chip=owner.resident)
            else:
                memory = self.allocate(value, value, on_chip=False)
            self._known[value] = memory
        return memory

    def behind(self, value: Value) -> loop.Memory:
        """The memory of the stored tensor that a value is, in whatever shape."""
        (source,) = self.layout.operand(value).sources
        return self.of(source)

    def _destination(self, value: Value) -> loop.Memory | None:
        for use in value.uses if self.destinations else ():
            if use.operation is self.ops[-1] and use.index in self.destinations:
                if argument := self.boundary.updated.get(use.index):
                    self._overwritten[argument] = self._op
                return self.destinations[use.index]
        return None

    def allocate(self, like: Value, *initial: Value, on_chip: bool) -> loop.Memory:
        kind = loop.Buffer if on_chip else loop.Array
        return self._named(
            kind.create(operands=initial, result_types=[self._stored_type(like)]), like
        )

    def row(self, sequence: loop.Memory, like: Value, *, fills: bool = False) -> loop.Memory:
        row = loop.Row.make(sequence, types=[self._stored_type(like)], fills=fills)
        return self._named(row, like)

    def _stored_type(self, value: Value) -> loop.BufferType:
        return loop.BufferType.of(value.type, self.layout.strides(value))

    def _named(self, op: loop.Allocation, like: SSAValue) -> loop.Memory:
        memory = self.insert(op).result
        memory.name_hint = like.name_hint
        return memory

    def on_chip(self, memory: loop.Memory) -> loop.Memory:
        """Memory, or else a copy of it in SRAM."""
        if loop.allocation(memory).on_chip:
            return memory
        return self.copy(self._named(loop.Buffer.make(types=[memory.type]), memory), memory)

    def copy(self, target: loop.Memory, source: loop.Memory) -> loop.Memory:
        """Fill a whole target, in a nest of its own."""
        copy = loop.Copy.make(target, source, box=loop.whole_box(target.type.static_shape))
        label = "load" if loop.allocation(target).on_chip else "store"
        self.insert(loop.Nest.make(block=Block([copy]), label=label))
        return target

    def take_from_host(self, values: Iterable[SSAValue]) -> None:
        """A host that has no other memory keeps its tensors in the SRAM from the start."""
        for value in values:
            if self.target.host_shares_sram and held_bytes(value):
                tensor = cast(Value, value)
                self._known[value] = self.allocate(tensor, tensor, on_chip=True)

    def viewed(
        self, piece: Piece, like: Tensor, insert: Callable[[loop.View], object]
    ) -> loop.Memory:
        """The memory that a piece reads, with the piece's shape."""
        assert piece.source is not None
        memory = self.of(piece.source)
        shape, strides = tuple(s.count for s in piece.spans), tuple(s.stride for s in piece.spans)
        if (shape, strides) == (memory.type.static_shape, memory.type.strides):
            return memory
        seen = loop.BufferType.of(like.with_dims(shape), strides, offset=piece.offset)
        insert(view := loop.View.make(memory, types=[seen]))
        return view.result

    def for_host(self, value: Value) -> SSAValue:
        """A value as a host op or the return reads it."""
        maker = g.producer(value, loop.Empty) or view_of(value)
        if maker is None and value not in self._placed:
            memory = self._known.get(value)
            if memory is None or not loop.allocation(memory).on_chip:
                return value  # the host has it
            return self.insert(loop.Read.of(memory)).result
        operand = self.layout.operand(value)
        if not operand.is_strided:
            raise located(maker or self._op, "is read by the host, so a nest must store it")
        memory = self.viewed(operand.pieces[0], value.type, self.insert)
        read = self.insert(loop.Read.of(memory))
        read.result.name_hint, read.location = value.name_hint, (maker or self._op).location
        return read.result
