"""Builds each op of a block again on plain types: from primitives, or else for the host."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, cast

from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from ...dialects import graph as g
from ...dialects.graph import Op, Tensor, Value
from ...dialects.locations import located, set_hint
from ...passes.analysis.mosaic import is_view
from ...passes.fusion.kernel import is_light, isolated, label
from ...targets.machine import Target
from ..long_axes import tile_room
from ..reading.boundary import operand_positions
from ..reading.layout import is_constant
from .conversions import on_bits
from .primitives import Primitives
from .support import why_unsupported


class _Part(NamedTuple):
    """Ops of one kernel that go to the NPU together, or to the host."""

    ops: Sequence[Op]
    label: str
    named_after: Op

    @property
    def results(self) -> list[Value]:
        inside = set(self.ops)
        made = (y for op in self.ops for y in op.outputs)
        return [y for y in made if any(use.operation not in inside for use in y.uses)]


class DecomposeKernel(RewritePattern):
    """Builds each kernel again before itself, on the values that stand for its operands."""

    def __init__(self, target: Target, converts: bool) -> None:
        self.target, self.room = target, tile_room(target)
        self.converts = converts
        """Whether conversions are to be built from integer ops."""
        self.plain: dict[SSAValue, Value] = {}
        self.replaced: list[Op] = []

    def _inputs(self, op: Op) -> list[Value]:
        return [self.plain.get(x, x) for x in op.inputs]

    def _bind(self, old: Sequence[SSAValue], new: Sequence[Value]) -> None:
        for before, after in zip(old, new, strict=True):
            self.plain[before] = after
            if after.name_hint is None and isinstance(after.owner, Operation):
                set_hint(after, before.name_hint)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Op, rewriter: PatternRewriter) -> None:
        if isinstance(op, g.Constant) and not op.is_quantized and op.predicate is None:
            return
        self.replaced.append(op)
        if isinstance(op, g.Constant):
            stored = g.Constant.of(op.array)
            stored.location = op.location
            if op.order and op.array.size:
                stored.order = op.order
            self._bind(op.results, rewriter.insert(stored).outputs)
        elif isinstance(op, g.Opaque):
            copy = g.Opaque.make(self._inputs(op), op.attrs, types=op.result_types)
            copy.location = op.location
            self._bind(op.results, rewriter.insert(copy).outputs)
        elif isinstance(op, g.Control):
            self._bind(op.results, rewriter.insert(self._decomposed(op)).outputs)
        elif isinstance(op, g.Fused):
            self.plain.update(zip(op.body.args, self._inputs(op), strict=True))
            for outer, inner in zip(op.results, g.yielded(op.body), strict=True):
                set_hint(inner, outer.name_hint)  # it may be the kernel's only name
            self._lower(_Part(g.body_ops(op.body), op.label, op), rewriter, op.host)
            for outer, inner in zip(op.results, g.yielded(op.body), strict=True):
                self.plain[outer] = self.plain[inner]
        else:
            self._lower(_Part([op], label([op]), op), rewriter)

    def _decomposed(self, op: g.Control) -> g.Control:
        """Its blocks take in the constants that they read, to lay them out and to stream them."""
        operands, sunk = self._inputs(op), set[int]()
        for block in op.blocks:
            places = operand_positions(op, block)
            sunk |= {places[x] for x, _ in op.captures(block) if is_constant(operands[places[x]])}
        for block, places in [(block, operand_positions(op, block)) for block in op.blocks]:
            for inner in [x for x in block.args if places.get(x) in sunk]:
                _sink(cast(g.Constant, operands[places[inner]].owner), inner)
        new = type(op).create(
            operands=[x for position, x in enumerate(operands) if position not in sunk],
            result_types=[stored_type(y) if is_encoded(y) else y.type for y in op.outputs],
            properties=op.convert(op.attrs),
            regions=list(map(op.detach_region, op.regions)),
        )
        new.location = op.location
        return new

    def _lower(self, part: _Part, rewriter: PatternRewriter, host: str = "") -> None:
        """Give the NPU all of a part if it can, and else each run of the ops that it can."""
        values = (x for op in part.ops for x in (*op.inputs, *op.outputs))
        if not host and not all(x.type.is_static for x in values):
            host = "its sizes depend on the data"
        if host:
            return self._on_host(part, host, rewriter)
        if not (refused := self._on_npu(part, rewriter)):
            return None
        lacks = set(map(self.target.lack_of, self.target.lacked_ops)).issuperset(refused.values())
        runs = groupby(part.ops, lambda op: op not in refused and (lacks or _is_integer(op)))
        parts = [_part_of(list(ops)) for _, ops in runs]
        if len(parts) == 1:
            return self._on_host(part, next(iter(refused.values())), rewriter)
        for smaller in parts:
            self._lower(smaller, rewriter)
        return None

    def _on_npu(self, part: _Part, rewriter: PatternRewriter) -> dict[Op | None, str]:
        """Build a part from primitives, or give the ops that the NPU refuses, and why."""
        b = Primitives(rewriter, self.room)
        for op in part.ops:
            b.source, b.location = op, op.location
            inputs = self._inputs(op)
            y = on_bits(b, op, *inputs) if self.converts and isinstance(op, g.Conversion) else None
            self._bind(op.results, b.expand(op, inputs) if y is None else [y])
        old = part.results
        b.prune([self.plain[y] for y in old])
        refused: dict[Op | None, str] = {
            op: self.target.lack_of(op.name) for op in part.ops if op.name in self.target.lacked_ops
        }
        for op, source in b.made.items():
            if reason := why_unsupported(op, self.target):
                is_lacked = op.name in self.target.lacked_ops
                refused.setdefault(
                    source, reason if is_lacked else _through_floats(source) + reason
                )
        if refused:
            b.prune([])
        elif b.made:
            self._wrap(part, list(b.made), old, rewriter)
        return refused

    def _wrap(
        self, part: _Part, ops: Sequence[Op], old: list[Value], rewriter: PatternRewriter
    ) -> None:
        inside = set(ops)
        # Several results may be one value, and one that was folded needs no kernel.
        standing: dict[Value, list[Value]] = {}
        for y in old:
            if self.plain[y].owner in inside:
                standing.setdefault(self.plain[y], []).append(y)
        results = [_aligned(new, ys[0].type.alignment) for new, ys in standing.items()]
        if len(part.ops) > 1 or len(ops) > 1 or label(ops) != part.label:
            kernel = g.Fused.around(*isolated(ops, results), part.label)
            ops, results = [kernel], kernel.outputs
            kernel.location = part.named_after.location
        rewriter.insert(ops)
        for new, ys in zip(results, standing.values(), strict=True):
            self._bind(ys, [new] * len(ys))

    def _on_host(self, part: _Part, reason: str, rewriter: PatternRewriter) -> None:
        """The host runs the user's own ops, between reinterpretations of what is stored."""
        scratch, old = Block(), part.results
        b, typed = g.Builder(scratch), dict[SSAValue, Value]()
        for op in part.ops:
            b.location = op.location
            for x in op.inputs:
                if x not in typed:
                    typed[x] = _retyped(b, self.plain.get(x, x), x.type)
            for y, new in zip(op.results, b.many_like(op, *map(typed.get, op.inputs)), strict=True):
                typed[y] = new
                set_hint(new, y.name_hint)
        results = [_retyped(b, typed[y], stored_type(typed[y])) for y in old]
        kernel = g.Fused.around(*isolated(g.body_ops(scratch), results), part.label, host=reason)
        kernel.location = part.named_after.location
        self._bind(old, rewriter.insert(kernel).outputs)


class ReturnPlain(RewritePattern):
    def __init__(self, plain: dict[SSAValue, Value]) -> None:
        self.plain = plain

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if isinstance(op, ReturnOp | g.Yield | g.Fail):
            op.operands = [self.plain.get(x, x) for x in op.operands]
            rewriter.notify_op_modified(op)
        elif not isinstance(op, Op):
            raise located(op, "is not a graph op, so a pass must rewrite it before lowering")


def _sink(constant: g.Constant, argument: BlockArgument) -> None:
    """Put a copy of a plain constant in the place of an argument that it feeds."""
    b = g.Builder(before=argument.block.first_op)
    b.location, known = constant.location, cast(Value, argument).type
    (copy,) = b.insert(g.Constant.make((), constant.attrs, element=known.element))
    argument.replace_all_uses_with(copy)
    argument.block.erase_arg(argument)


def _part_of(ops: Sequence[Op]) -> _Part:
    shown = [op for op in ops if op.inputs and not is_view(op)] or ops
    return _Part(ops, label(shown), next((op for op in shown if not is_light(op)), shown[-1]))


def _is_integer(op: Op) -> bool:
    """Whether an op is a layer of an integer network. A plain view goes where floats go."""
    integers = all(x.type.dtype.kind in "iu" for x in (*op.inputs, *op.outputs))
    return integers and (op.is_quantized or not op.is_view)


def _through_floats(op: Op | None) -> str:
    needs_floats = op is not None and op.is_quantized and _is_integer(op)
    return f"{label([op])} on these types needs floats, and " if op and needs_floats else ""


def is_encoded(value: SSAValue) -> bool:
    return isinstance(value.type, Tensor) and value.type.is_encoded


def stored_type(value: Value) -> Tensor:
    """A value's type with its quantisation left out."""
    return value.type.with_element(value.type.dtype) if value.type.is_encoded else value.type


def _retyped(b: g.Builder, value: Value, wanted: Tensor) -> Value:
    same = value.type.is_encoded == wanted.is_encoded
    return value if same else b(g.Reinterpret, value, element=wanted.element)


def _aligned(value: Value, alignment: Sequence[int]) -> Value:
    if alignment and value.type.alignment != alignment:
        wanted = value.type.with_alignment(alignment)
        return cast(Value, Rewriter.replace_value_with_new_type(value, wanted))
    return value
