"""Puts graph ops in the place of each opaque node whose meaning they can say."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import graph as g
from ...dialects.fields import Invalid, require
from ...dialects.graph import Op, Value
from ...dialects.graph.control import captured
from ...dialects.locations import set_hint
from ...errors import NpucError
from ...passes.dead import remove_dead
from .arithmetic import SMALL, Known, Operand
from .folding import OpaqueFolder
from .header import Header
from .importer import GraphImporter
from .inference import alone
from .kernels import VETTED
from .kernels.table import Via
from .meanings import MEANINGS
from .narrow_types import as_float32, constant_numbers, element_code, host_cast, in_float32
from .node import Node, converted
from .ops import importer_for
from .protos import (
    BFLOAT16,
    as_bfloat16,
    has_subgraphs,
    kind_of,
    node_of,
    pb,
    type_message,
)
from .reading import ModelFile
from .vetting import VettedNode, Vocabulary


class NodeExpander(GraphImporter):
    """Builds single nodes from graph ops alone: by an importer, or else by a meaning."""

    def native(
        self, message: pb.NodeProto, kind: str, operands: Sequence[Operand | None]
    ) -> Sequence[Operand]:
        if kind not in MEANINGS:
            return super().native(message, kind, operands)
        with suppress(Invalid):
            return super().native(message, kind, operands)
        return converted(MEANINGS[kind], Node(message, kind, operands, self))

    def opaque(
        self,
        message: pb.NodeProto,
        inputs: Sequence[Operand | None],
        types: Sequence[Attribute] = (),
    ) -> Sequence[Value]:
        raise Invalid("graph ops cannot express it")


class _Defining(NodeExpander):
    """Also builds ONNX's own function for an op, where the host would run that."""

    expected: Sequence[Attribute] = ()

    def declared(self, message: pb.NodeProto) -> Sequence[Attribute]:
        return self.expected

    def native(
        self, message: pb.NodeProto, kind: str, operands: Sequence[Operand | None]
    ) -> Sequence[Operand]:
        try:
            return super().native(message, kind, operands)
        except Invalid:
            if kind not in VETTED or VETTED[kind].compute is not Via.DEFINITION:
                raise
        types = [x and type_message(x.type) for x in operands]
        model = VettedNode(message, Vocabulary(self.file.model)).defined_model(types)
        inner = _Defining(ModelFile(model))
        inner.b = self.b
        inner.values = {name: x for name, x in zip(message.input, operands, strict=True) if x}
        found = iter(inner.inline(model.graph))
        return [next(found) if name else Known(0.0) for name in message.output]


class _Expansion:
    def __init__(self, module: ModuleOp) -> None:
        self.header = Header.of(module)
        self.vocabulary, self.folder = Vocabulary(self.header.model), OpaqueFolder(self.header)
        self.reals: dict[SSAValue, Value] = {}
        """For a bfloat16 value, the float32 one with the same numbers."""

    def expand(self, op: g.Opaque) -> bool:
        message = node_of(op)
        kind = kind_of(message)
        is_known = kind in MEANINGS or kind in VETTED or importer_for(kind, self.header.opset)
        if not is_known or kind == "Constant" or self.header.function(message):
            return False
        if kind in ("If", "Loop", "Scan") and has_subgraphs(message):
            return False
        importer = _Defining(ModelFile(alone(message, self.header)))
        importer.used.update(
            n for n, y in zip(message.output, op.results, strict=True) if y.first_use
        )
        importer.expected, b = op.result_types, importer.b
        b.enter(g.layer_name(op))
        try:
            if kind in VETTED:
                VettedNode(message, self.vocabulary)  # what the host refuses has not been checked
            values = dict(zip(op.names, op.inputs, strict=True))
            operands = [self._operand(b, values[name]) if name else None for name in message.input]
            found = zip(
                op.results, importer.native(in_float32(message), kind, operands), strict=False
            )
            pairs = [(y, self._result(b, kind, y, b.value(new))) for y, new in found if y.first_use]
        except NpucError:
            importer.block.drop_all_references()
            return False
        for made in importer.block.ops:
            made.location = made.location if isinstance(made, g.Constant) else op.location
        Rewriter.inline_block(importer.block, InsertPoint.before(op))
        for old, new in pairs:
            _replace(old, new)
        return True

    def _operand(self, b: g.Builder, x: Value) -> Operand:
        if isinstance(foreign := cast(Attribute, x.type), g.Foreign):
            real = self.reals.get(x) or constant_numbers(b, captured(x))
            if (
                real is None
                and element_code(foreign) == BFLOAT16
                and (known := as_float32(foreign))
            ):
                real = host_cast(b, x, known)
            require(real, "has a foreign type")
            return cast(Value, real)
        require(x.type.is_static, "its sizes depend on the data")
        is_small = not x.type.is_float and x.type.nbytes <= 8 * SMALL
        array = self.folder.array(captured(x)) if is_small else g.array_of(captured(x))
        if array is None:
            return x
        known = Known(array)
        known.value = x if g.producer(x, g.Constant) else None
        return known

    def _result(self, b: g.Builder, kind: str, old: SSAValue, new: Value) -> Value:
        if isinstance(old.type, g.Tensor):
            require(old.type.admits(new.type), "is declared with another type")
        elif (code := element_code(old.type)) == BFLOAT16:
            is_moved = kind in VETTED and VETTED[kind].moves
            wide = new if new.type.dtype == np.float32 else b(g.Cast, new, element=np.float32)
            real = wide if is_moved else b(g.RoundBfloat16, wide)
            self.reals[new := host_cast(b, real, as_bfloat16(real.type))] = real
        else:
            require(code == element_code(new.type), "gives a foreign type")
        return new


def _replace(old: SSAValue, new: Value) -> None:
    if new.name_hint is None and isinstance(new.owner, Op):
        set_hint(new, old.name_hint)
    old.replace_all_uses_with(new)


def _size_again(op: Op) -> None:
    """An op whose operands had unknown sizes may now have known ones."""
    is_stale = not op.regions and op.inputs and not all(t.is_static for t in op.output_types)
    if is_stale and all(x.type.is_static for x in op.inputs):
        with suppress(Invalid):
            results = g.Builder(before=op).many_like(op, *op.inputs)
            for old, new in zip(op.results, results, strict=True):
                _replace(old, new)


def expand_all(module: ModuleOp) -> None:
    expansion, changed = _Expansion(module), False
    ops = [op for op in module.walk() if isinstance(op, Op)]
    for op in ops:
        if isinstance(op, g.Opaque):
            changed |= expansion.expand(op)
        elif changed:
            _size_again(op)
    for block in reversed(dict.fromkeys(op.parent for op in ops) if changed else {}):
        if block is not None:
            remove_dead(block)
