"""Turns one nest on tensors into a nest on buffers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph as g
from ...dialects import loop
from ...dialects.body import Body
from ...dialects.graph import Value
from ...dialects.graph.access import identity
from ...dialects.graph.order import dense_strides
from ...dialects.locations import located
from ...passes.analysis.mosaic import Piece, picks, placed, takes_all
from ..editing import replace_values
from ..reading.layout import is_constant, view_of
from .extents import PartRead, footprint
from .memories import Memories


def merge_versions(nests: Sequence[loop.TensorNest]) -> dict[Operation, set[SSAValue]]:
    """All versions of a tensor share one buffer, so make them one value. List each nest's."""
    tensors, merged = dict[Operation, set[SSAValue]](), dict[SSAValue, SSAValue]()
    for nest in nests:
        origins = {version: origin.result for version, origin in nest.origins().items()}
        merged |= {version: first for version, first in origins.items() if version is not first}
        merged |= zip(nest.results, map(origins.__getitem__, g.yielded(nest.body)), strict=True)
        tensors[nest] = set(origins.values())
    replace_values(merged)
    return tensors


class _Access(NamedTuple):
    """What a part writes and reads, and the body that computes it."""

    written: Value
    sources: Sequence[Value]
    body: Body | None


class NestBufferizer:
    """`tensors` are those that the nest makes, after `merge_versions`."""

    def __init__(self, nest: loop.TensorNest, tensors: set[SSAValue], memories: Memories) -> None:
        self.nest, self.memories, self.layout = nest, memories, memories.layout
        self.stored = g.yielded(nest.body)
        self.tiles = tensors.difference(self.stored)
        """The tensors that live only in the nest."""
        self.writes = defaultdict[SSAValue, list[loop.Part]](list)
        self.reads = defaultdict[SSAValue, list[PartRead]](list)
        parts = [op for op in loop.walk(nest) if isinstance(op, loop.Part)]
        self.accesses = {op: self._noted(op) for op in parts}
        self.buffers: dict[SSAValue, loop.Memory] = {}
        self.indices: dict[SSAValue, SSAValue] = {}
        self.block = Block()
        """The new nest's. Its views come first."""

    def _noted(self, op: loop.Part) -> _Access:
        body = op.body if isinstance(op, loop.StagePart) else None
        found = _Access(op.into or op.result, op.sources, body)
        self.writes[found.written].append(op)
        for position, value in enumerate(found.sources if self.tiles else ()):
            windows = body.accesses[position] if body else identity(value.type.rank)
            if value in self.tiles:
                self.reads[value].append(PartRead(op, windows, identity(value.type.rank)))
            elif view_of(value):
                view = self.layout.operand(value)
                for tile in filter(self.tiles.__contains__, dict.fromkeys(view.sources)):
                    for access in placed(view.pieces, self._whole(tile)):
                        if access is None:
                            raise located(op, "reads a tile through a view that no copy can follow")
                        self.reads[tile].append(PartRead(op, windows, access))
        return found

    def _whole(self, tensor: Value) -> Piece:
        return self.layout.operand(tensor).pieces[0]

    def bufferize(self) -> loop.Nest:
        nest, overwritten = self.nest, []
        if nest.overwrites is not None:
            overwritten = [self.memories.of(self.stored[-1]), self.memories.of(nest.overwrites)]
        self.block.add_ops(self._convert(nest.body))
        attrs = nest.attrs
        attrs["pipelined"] = attrs.pop("double_buffer", False)
        converted = loop.Nest.make(*overwritten, block=self.block, **attrs)
        converted.location = nest.location
        return converted

    def _convert(self, block: Block) -> list[loop.LoopOp]:
        ops: list[loop.LoopOp] = []
        for op in block.ops:
            if isinstance(op, loop.For):
                plain = loop.For.over(op.start, op.stop, op.step, op.index.name_hint or "i")
                self.indices[op.index] = plain.index
                plain.body.add_ops(self._convert(op.body))
                ops.append(plain)
            elif isinstance(op, loop.Tensorial) and op.result in self.tiles and self._is_used(op):
                ops.append(self._allocate(op))
            if isinstance(op, loop.Part):
                instructions = self._instructions(op)
                for instruction in instructions:
                    instruction.location = op.location
                ops += instructions
        return ops

    def _is_used(self, op: loop.Tensorial) -> bool:
        return op.result in self.writes or op.result in self.reads

    def _renamed(self, indices: Mapping[str, SSAValue]) -> dict[str, SSAValue]:
        """An inner loop's index has no counterpart yet, and no origin names it."""
        return {name: self.indices[x] for name, x in indices.items() if x in self.indices}

    def _allocate(self, op: loop.Tensorial) -> loop.Buffer:
        tensor = op.result
        extents, origin, indices, ring = footprint(op, self.writes[tensor], self.reads[tensor])
        held = loop.BufferType.of(
            tensor.type, dense_strides(extents, op.order or None), extents, ring
        )
        indices = self._renamed(indices or {})
        buffer = loop.Buffer.make(types=[held], origin=origin, indices=indices, slot=op.slot)
        self.buffers[tensor], buffer.result.name_hint = buffer.result, tensor.name_hint
        return buffer

    def _memory(self, piece: Piece, like: Value) -> loop.Memory:
        if piece.source is not None and piece.source in self.buffers:
            return self.buffers[piece.source]
        return self.memories.viewed(piece, like.type, self.block.add_op)

    def _picking(self, piece: Piece, source: Value) -> dict[str, object] | None:
        """A tensor that the nest is still making has no view, so a copy must pick from it."""
        if source not in self.writes or (windows := picks(piece, self._whole(source))) is None:
            return None
        if takes_all(piece, self._whole(source)):
            return {}
        attrs: dict[str, object] = {"counts": [span.count for span in piece.spans]}
        attrs["axes"] = [window.axis if window.stride else -1 for window in windows]
        if any(firsts := [window.offset for window in windows]):
            attrs["firsts"] = firsts
        if max(strides := [max(window.stride, 1) for window in windows]) > 1:
            attrs["strides"] = strides
        return attrs

    def _instructions(self, op: loop.Part) -> Sequence[loop.Instruction]:
        written, sources, body = self.accesses[op]
        target = self.buffers.get(written) or self.memories.of(written)
        box, indices = op.map, [self.indices[index] for index in op.indices.values()]
        if body is not None and body.ops:
            memories = [self._in_place(op, value) for value in sources]
            layer = cast(loop.StagePart, op).layer
            op.regions[0].detach_block(0)
            return [loop.Compute.make(target, *memories, *indices, body=body, layer=layer, map=box)]
        source = sources[body.operands.index(body.result) if body else 0]

        def copy(*source: loop.Memory, **attrs: Any) -> loop.Copy:
            return loop.Copy.make(target, *source, *indices, map=box, **attrs)

        if source in self.buffers:
            return [copy(self.buffers[source])]
        copies: list[loop.Copy] = []
        for piece in self.layout.operand(source).pieces:
            if piece.source is None:
                copies.append(copy(**_placing(piece)))
            elif (picking := self._picking(piece, piece.source)) is not None:
                memory = self.buffers.get(piece.source) or self.memories.of(piece.source)
                copies.append(copy(memory, **_placing(piece), **picking))
            else:
                copies.append(copy(self._memory(piece, source), **_placing(piece)))
        return copies

    def _in_place(self, op: loop.Part, value: Value) -> loop.Memory:
        """The memory in which an engine reads an operand."""
        if value in self.buffers:
            return self.buffers[value]
        if is_constant(value):
            return self.memories.of(value)
        operand = self.layout.operand(value)
        if not self.tiles.isdisjoint(operand.sources) and operand.tensor is None:
            raise located(op, "reads a view of a tile; loop.take it first")
        if not operand.is_strided:
            raise located(op, "reads a view that lies in several pieces; loop.take it first")
        return self._memory(operand.pieces[0], value)


def _placing(piece: Piece) -> dict[str, object]:
    """The attributes of the copy that puts a piece in its place, or fills that."""
    starts, steps = [s.start for s in piece.spans], [s.step for s in piece.spans]
    attrs: dict[str, object] = {"starts": starts} if any(starts) else {}
    if max(steps, default=1) > 1:
        attrs["steps"] = steps
    if piece.source is None:
        attrs |= {"fill": piece.fill, "counts": [span.count for span in piece.spans]}
    return attrs
