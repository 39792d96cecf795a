"""Collects the ONNX nodes for graph ops, and holds the table of exporters."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np
from xdsl.dialects.builtin import NameLoc
from xdsl.ir import Block, SSAValue

from ...dialects import graph as g
from ...dialects.fields import Invalid, Unnameable
from ...dialects.symbolic import Dim
from ...errors import NpucError
from .header import Header
from .lines import SHARED_ELEMENTS, SINCE, Input, Line, Lines
from .protos import CODES
from .sizes import SizeWriter

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

OpT = TypeVar("OpT", bound=g.Op)
Written = str | g.Value | Sequence[Input] | None
Exporter = Callable[[OpT, "Emitter"], Written]
_EXPORTERS: dict[tuple[type, bool], list[Exporter[g.Op]]] = {}
_SINGLE = str, SSAValue


def exporter(
    *kinds: type[OpT], quantized: bool = False
) -> Callable[[Exporter[OpT]], Exporter[OpT]]:
    """Enter a function `(op, emitter)` that writes these ops and their subclasses.

    It returns a name or a value for each result, or None to leave the op to earlier exporters
    and at last to its decomposition. Ops on quantised types go only to `quantized` exporters.
    """

    def enter(function: Exporter[OpT]) -> Exporter[OpT]:
        for kind in kinds:
            _EXPORTERS.setdefault((kind, quantized), []).insert(0, cast("Exporter[g.Op]", function))
        return function

    return enter


def entered_for(kind: type[g.Op], quantized: bool) -> list[Exporter[g.Op]]:
    """The exporters for a class and then for each of its bases."""
    return [write for base in kind.__mro__ for write in _EXPORTERS.get((base, quantized), ())]


class _Exporting(g.Builder):
    """Exports each op as it is built, or folds it."""

    def __init__(self, emitter: Emitter) -> None:
        super().__init__(Block())
        self.emitter = emitter

    def add(self, op: g.Op) -> Sequence[g.Value]:
        results = self.insert(op)
        arrays = [array for value in op.inputs if (array := g.array_of(value)) is not None]
        if arrays and len(arrays) == len(op.inputs) and not op.is_quantized:
            limit = max(SHARED_ELEMENTS, *(g.compact(array).size for array in arrays))
            if all(y.type.is_static and np.prod(y.type.static_shape) <= limit for y in results):
                return [self.constant(array) for array in g.evaluate(op, arrays)]
        self.emitter.export(op)
        return results


class Emitter(Lines):
    def __init__(
        self,
        header: Header,
        opset: int,
        exporters_for: Callable[[type[g.Op], bool], Sequence[Exporter[g.Op]]],
    ) -> None:
        super().__init__(header, opset)
        self._exporters_for = cache(exporters_for)
        self.b: g.Builder = _Exporting(self)
        self.sizes = SizeWriter(self)
        self.types_agree = True
        """Whether ONNX's inference finds the shapes that we do, so that we may declare them."""

    def export(self, op: g.Op) -> None:
        if isinstance(op, g.Constant):
            return
        outer, location = (self.layer, self._is_pure), op.location
        self.layer = location.desc.data if type(location) is NameLoc else self.layer
        self._is_pure = op.is_pure
        if (results := self._results(op)) is None:
            self.require(SINCE.get(op.onnx or "", 0), str(op.onnx))
            raise Invalid(f"has no form in ONNX at opset {self.opset}")
        results = (results,) if isinstance(results, _SINGLE) else results
        for value, result in zip(op.results, results, strict=True):
            self.names[value] = name = self.name(result)
            self.sizes.offer(name, value.type)
        self.layer, self._is_pure = outer

    def _results(self, op: g.Op) -> Written:
        is_quantized = op.is_quantized
        for write in self._exporters_for(type(op), is_quantized):
            try:
                if (results := write(op, self)) is not None:
                    return results
            except Unnameable:
                continue  # a plainer form may do without that size
        return None if is_quantized else self._decomposed(op)

    def _decomposed(self, op: g.Op) -> g.Value | Sequence[g.Value] | None:
        try:
            return op.decompose(self.b, *op.inputs)
        except NpucError as error:
            raise Invalid(
                f"has no node of its own at opset {self.opset}, and its expansion {error}"
            ) from None

    @contextmanager
    def inner_graph(self) -> Generator[list[Line]]:
        """Collect the lines of an inner graph. It may reuse outer nodes, and nothing reuses its."""
        outer = self.lines, self.memo, self.sizes, self.is_inner
        self.lines, self.memo, self.sizes = [], ChainMap({}, self.memo), self.sizes.inner()
        self.is_inner = True
        yield self.lines
        self.lines, self.memo, self.sizes, self.is_inner = outer

    def close(self) -> None:
        """Take back the uses that ops built on the way have of the module's values."""
        for op in self.b.block.ops if self.b.block else ():
            op.drop_all_references()

    def vector(self, dims: Sequence[Dim]) -> str:
        """The name of an i64 vector of these sizes."""
        return self.sizes.vector(tuple(dims))

    def cast(self, x: Input, dtype: DTypeLike) -> str:
        return self.node("Cast", x, to=CODES[np.dtype(dtype)])

    def with_axes(
        self, kind: str, x: Input, axes: Sequence[int], since: int, **others: object
    ) -> str:
        """Write an op whose `axes` are an attribute before opset `since`, and an input from it."""
        if self.opset >= since:
            return self.node(kind, x, self.vector(axes), **others)
        return self.node(kind, x, axes=list(axes), **others)
