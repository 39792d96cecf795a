"""What a chain of Reshapes and Transposes does to its source, and the shortest way to do it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...dialects import graph as g
from ...dialects.graph.types import product
from ...dialects.symbolic import Dim, Dims

Step = tuple[Dims, tuple[int, ...]]
"""A Transpose: the shape of its operand, and its permutation."""


class Run(NamedTuple):
    """`size` elements of the source, `stride` apart. A list of runs nests, outermost first."""

    size: Dim
    stride: Dim


class Plan(NamedTuple):
    """Reshape to `dims`, transpose by `perm`, and reshape to the result."""

    dims: Dims
    perm: tuple[int, ...]

    def length(self, source: Dims, result: Dims) -> int:
        """How many of the three steps change something."""
        permuted = tuple(self.dims[axis] for axis in self.perm)
        return (self.dims != source) + (list(self.perm) != sorted(self.perm)) + (permuted != result)


def quotient(a: Dim, b: Dim) -> Dim | None:
    """`a / b`, if `b` is known to divide `a`."""
    if b == 0:
        return None
    result = a // b
    return result if result * b == a else None


def _joined(runs: Iterable[Run]) -> list[Run]:
    joined: list[Run] = []
    for run in runs:
        if joined and joined[-1].stride == run.size * run.stride:
            run = Run(joined.pop().size * run.size, run.stride)
        joined.append(run)
    return joined


def _grouped(runs: Sequence[Run], dims: Dims) -> list[list[Run]] | None:
    """Cut the runs up among the axes of `dims`, if no axis ends partway through a step."""
    rest, groups = list(reversed(runs)), list[list[Run]]()
    for need in dims:
        groups.append([])
        while need != 1:
            if not rest:
                return None
            run = rest.pop()
            if (times := quotient(need, run.size)) is None:
                if (inner := quotient(run.size, need)) is None:
                    return None
                rest.append(Run(inner, run.stride))
                run, times = Run(need, run.stride * inner), 1
            groups[-1].append(run)
            need = times
    return None if rest else groups


def steps_of(chain: Iterable[g.Op]) -> tuple[Step, ...]:
    """All that a chain of views does to the order of the elements."""
    return tuple((op.x.type.dims, op.perm) for op in chain if isinstance(op, g.Transpose))


def trace(source: Dims, chain: Iterable[g.Op]) -> list[Run] | None:
    """The order in which these views, applied in turn, read a source of this shape."""
    return _traced(source, steps_of(chain))


def _traced(source: Dims, transposes: Iterable[Step]) -> list[Run] | None:
    size = product(source)
    runs = None if size == 0 else [Run(size, 1)] * (size != 1)
    for dims, perm in transposes:
        runs = transposed(runs, dims, perm)
    return runs


def transposed(runs: list[Run] | None, dims: Dims, perm: Sequence[int]) -> list[Run] | None:
    """The runs after a Transpose of a tensor of this shape, if they are still regular."""
    groups = None if runs is None else _grouped(runs, dims)
    return None if groups is None else _joined(run for axis in perm for run in groups[axis])


def _source_order(runs: Sequence[Run]) -> list[int] | None:
    """The runs' positions, from the outermost in the source to the innermost."""
    by_stride = {run.stride: index for index, run in enumerate(runs)}
    order: list[int] = []
    stride: Dim = 1
    while stride in by_stride:
        order.insert(0, by_stride.pop(stride))
        stride = stride * runs[order[0]].size
    return order if len(order) == len(runs) else None


def _owners(runs: Sequence[Run], order: Sequence[int], dims: Dims) -> list[int] | None:
    """For each axis, the one run of those in `order` that holds it. Unit axes join a neighbour."""
    groups = _grouped([runs[index] for index in order], dims)
    if groups is None or any(len(group) > 1 for group in groups):
        return None
    owners: list[int] = []
    position = 0
    for group in groups:
        owners.append(order[min(position, len(order) - 1)])
        position += bool(group) and group[0].stride == runs[owners[-1]].stride
    return owners


@lru_cache(maxsize=1024)  # each layer of a model asks the same
def shortest(source: Dims, transposes: tuple[Step, ...], result: Dims) -> Plan | None:
    """The plan with the fewest steps that reads `source` as these Transposes do."""
    if (runs := _traced(source, transposes)) is None:
        return None
    if len(runs) < 2:
        return Plan(source, tuple(range(len(source))))
    if (order := _source_order(runs)) is None:
        return None
    plans: list[Plan] = []
    if owners := _owners(runs, range(len(runs)), result):
        places = [order.index(owner) for owner in owners]
        axes = sorted(range(len(result)), key=places.__getitem__)
        axes = _units_as_in(source, axes, result)
        plans.append(Plan(tuple(result[axis] for axis in axes), g.inverse(axes)))
    if owners := _owners(runs, order, source):
        plans.append(Plan(source, tuple(sorted(range(len(source)), key=owners.__getitem__))))
    plans.append(Plan(tuple(runs[index].size for index in order), g.inverse(order)))
    return min(plans, key=lambda plan: plan.length(source, result))


def _units_as_in(source: Dims, axes: list[int], result: Dims) -> list[int]:
    """Place the unit axes so that `axes` spell `source` if they can, or else leave them be."""
    units = sorted(axis for axis in axes if result[axis] == 1)
    others = [axis for axis in axes if result[axis] != 1]
    spells = len(source) == len(axes) and [d for d in source if d != 1] == [
        result[a] for a in others
    ]
    return [(units if dim == 1 else others).pop(0) for dim in (source if spells else result)]


def joining_axes(outer: Dim, shapes: Sequence[Dims]) -> list[int]:
    """The axes with `outer` elements before them, on which alone the shapes differ.

    Joining or cutting along any such axis, in any shape, orders the elements alike.
    """
    first = shapes[0]
    if any(len(dims) != len(first) for dims in shapes):
        return []
    return [
        axis
        for axis in range(len(first))
        if product(first[:axis]) == outer
        and len({dims[:axis] + dims[axis + 1 :] for dims in shapes}) == 1
    ]


def broadcast_in(operand: Dims, full: Dims, other: Dims) -> Dims | None:
    """The shape in which an operand broadcasts to `other`, a reshape of `full`, as it did."""
    operand = (1,) * (len(full) - len(operand)) + operand
    spans: list[tuple[bool, Dim]] = []
    for own, dim in zip(operand, full, strict=True):
        if own not in (1, dim):
            return None
        if dim != 1:
            varies = own != 1
            spans.append(
                (varies, dim * spans.pop()[1] if spans and spans[-1][0] == varies else dim)
            )
    # Here a run's stride only says whether the operand varies along it.
    groups = _grouped([Run(size, int(varies)) for varies, size in spans], other)
    if groups is None or any(len(group) > 1 for group in groups):
        return None
    return tuple(group[0].size if group and group[0].stride != 0 else 1 for group in groups)
