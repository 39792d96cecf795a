"""Cuts ops into chunks that can run side by side: slice the operands, apply, and concatenate."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, Literal

from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph as g
from ..dialects.fields import Invalid, require
from ..dialects.module import functions, located
from ..errors import NpucError, unknown
from .base import Pass
from .matching import maker
from .options import Options
from .rule import Outcome, Rewriter, Rule
from .rule_set import RuleSet

Parallelism = Literal["data", "model"]
"""Along axis 0, or along the last axis, which holds the features."""
Cut = tuple[int, Sequence[int]]
"""An axis of an op's result, and the sizes of the chunks along it."""


def _operand_axes(op: g.Op, axis: int) -> list[int | None]:
    """The axis of each operand that becomes `axis` of the result. None keeps it whole."""
    result = op.result.type

    def broadcast(value: g.Value) -> int | None:
        own = axis - result.rank + value.type.rank
        if own < 0 or value.type.dims[own] == 1:
            return None
        require(value.type.dims[own] == result.dims[axis], "may broadcast along that axis")
        return own

    require(not result.quantization or result.quantization.axis != axis, "has scales on that axis")
    if isinstance(op, g.Transpose):
        return [op.perm[axis]]
    if isinstance(op, g.Gemm):
        factors = [int(op.trans_a), None] if axis == 0 else [None, int(not op.trans_b)]
        return [*factors, *map(broadcast, op.inputs[2:])]
    if isinstance(op, g.BatchNorm):
        return [axis, *[0 if axis == op.axis else None] * 4]
    require(op.is_elementwise, "cannot be split; Gemm, Transpose and elementwise ops can")
    return list(map(broadcast, op.inputs))


def _split(op: g.Op, b: Rewriter, axis: int, sizes: Sequence[int]) -> g.Value:
    axes, chunks = _operand_axes(op, axis), list[g.Value]()
    for start, size in zip(accumulate(sizes, initial=0), sizes, strict=False):
        operands = [
            value if own is None else g.slice_axis(b, value, own, start, size)
            for value, own in zip(op.inputs, axes, strict=True)
        ]
        chunks.append(b.like(op, *operands, element=op.element))
    return b(g.Concat, *chunks, axis=axis)


def _apply(
    module: ModuleOp, options: Options, id: str, cuts: Mapping[g.Op, Cut]
) -> dict[g.Op, g.Op]:
    """Make the cuts as rules, which sees to predicates, remarks and verification."""
    joined: dict[g.Op, g.Op] = {}

    def split(op: g.Op, b: Rewriter) -> Outcome:
        if op not in cuts:
            return None
        joined[op] = maker(y := _split(op, b, *cuts[op]))
        return y

    forms = [
        Rule(id, "splitting", (g.Gemm,), "rounding", split, quantized=True),
        Rule(id, "splitting", (g.Op,), "exact", split, quantized=True),
    ]
    for function in functions(module):
        RuleSet(function.body.block, options).run(forms)
    return joined


def _balanced_cut(op: g.Op, kind: Parallelism, count: int) -> Cut:
    require(len(op.results) == 1 and isinstance(op.result.type, g.Tensor), "cannot be split")  # pyright: ignore[reportUnnecessaryIsInstance]
    require(op.result.type.rank, "has no axis to split")
    axis = 0 if kind == "data" else op.result.type.rank - 1
    _operand_axes(op, axis)
    size = op.result.type.dims[axis]
    if not isinstance(size, int) or not 1 <= count <= size:
        raise Invalid(f"cannot make {count} chunks of an axis of size {size}")
    return axis, [size // count + (chunk < size % count) for chunk in range(count)]


def parallelize(
    module: ModuleOp,
    options: Options,
    kind: Parallelism,
    requests: Mapping[g.Op, int | None],
    chunks: int = 2,
) -> dict[g.Op, g.Op]:
    """Split each op into its number of balanced chunks, or `chunks`, and map it to its Concat.

    If one of the requests cannot be met, nothing is changed.
    """
    cuts: dict[g.Op, Cut] = {}
    for op, count in requests.items():
        try:
            cuts[op] = _balanced_cut(op, kind, chunks if count is None else count)
        except Invalid as error:
            raise located(op, error) from None
    return _apply(module, options, f"parallelize-{kind}", cuts)


def _ops(module: ModuleOp) -> list[g.Op]:
    return [op for function in functions(module) for op in g.body_ops(function.body.block)]


def _requests(
    module: ModuleOp, layers: str, fits: Callable[[g.Op], bool]
) -> dict[g.Op, int | None]:
    """Read `name,name:count`. With no names, take every op that fits."""
    if not layers:
        return dict.fromkeys(filter(fits, _ops(module)))
    named: dict[str, list[g.Op]] = {}
    for op in _ops(module):
        if not isinstance(op, g.Constant):
            named.setdefault(g.layer_name(op), []).append(op)
    requests: dict[g.Op, int | None] = {}
    for entry in layers.split(","):
        name, _, count = entry.rpartition(":")
        name, count = (name, count) if count.isdecimal() and entry not in named else (entry, "")
        if name not in named:
            raise unknown("layer", name, named)
        requests |= dict.fromkeys(named[name], int(count) if count else None)
    return requests


def _check(chunks: int) -> None:
    if chunks < 1:
        raise NpucError(f"'chunks' must be at least 1, not {chunks}")


@dataclass(frozen=True)
class ParallelizeData(Pass):
    """Split Gemm, Transpose and elementwise ops into `chunks` balanced parts along axis 0.

    `layers=a,b:4` chooses the ops, each with its own count if it has one. An op that is named
    and cannot be split is an error.
    """

    name = "parallelize-data"
    kind: ClassVar[Parallelism] = "data"

    layers: str = ""
    chunks: int = 2

    def run(self, module: ModuleOp, options: Options) -> None:
        _check(self.chunks)
        requests = _requests(module, self.layers, self._fits)
        parallelize(module, options, self.kind, requests, self.chunks)

    def _fits(self, op: g.Op) -> bool:
        try:
            return bool(_balanced_cut(op, self.kind, self.chunks))
        except Invalid:
            return False


class ParallelizeModel(ParallelizeData):
    """As `--parallelize-data`, along the last axis: a Gemm's weights and bias are sliced."""

    name = "parallelize-model"
    kind = "model"


@dataclass(frozen=True)
class SplitGemmColumns(Pass):
    """Split each Gemm of at least `min-columns` output columns into at most `chunks` Gemms.

    The chunks have the rounded-up size, and the last takes the rest.
    """

    name = "split-gemm-columns"

    chunks: int = 2
    min_columns: int = 0

    def run(self, module: ModuleOp, options: Options) -> None:
        _check(self.chunks)
        cuts: dict[g.Op, Cut] = {}
        for op in _ops(module):
            columns = op.result.type.dims[1] if isinstance(op, g.Gemm) else None
            if isinstance(columns, int) and columns >= max(self.min_columns, 2) and self.chunks > 1:
                size = -(-columns // self.chunks)
                cuts[op] = 1, [min(size, columns - start) for start in range(0, columns, size)]
        _apply(module, options, self.name, cuts)
