"""The `narrow-weights` pass: weights reach their readers in the width that they are stored in."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import graph as g
from ..dialects.graph import Value
from ..dialects.graph.control import captured
from ..dialects.graph.integer_forms.products import Product, sums_integers
from ..dialects.locations import set_hint
from ..dialects.module import functions
from .analysis.coded import Coded, coded, elements
from .base import Pass
from .dead import remove_dead
from .optimize_graph import rules_named
from .options import Options
from .orders import note_orders
from .rule_set import RuleSet
from .walking import blocks_from

_WIDENING = g.Cast, g.Dequantize, g.Decode


def _narrow(value: Value) -> Coded | None:
    """The stored form of a value, if that takes fewer bytes."""
    if g.producer(captured(value), g.Constant) or not value.type.is_static or not value.type.rank:
        return None
    weight = coded(value)
    return weight if weight and sum(a.nbytes for a in weight.arrays) < value.type.nbytes else None


def _needs_floats(op: Product) -> bool:
    """Whether a product on stored quantised weights has no integer form."""
    x, w, *_ = op.inputs
    is_stored = w.type.quantization and x.type.is_static and coded(w)
    return bool(is_stored) and not sums_integers(op, x.type.static_shape)


def _spell_out_floats(op: Product) -> None:
    """Left to its kernel, it would store its weights as floats."""
    b = g.Builder(before=op)
    reals = (b(g.Dequantize, x) if x.type.quantization else x for x in op.inputs)
    y = b(type(op), *reals, **op.attrs | {"rounding": "even"})
    if op.result.type.quantization:
        y = b(g.Quantize, y, element=op.result.type.element, rounding=op.rounding)
    set_hint(y, op.result.name_hint)
    Rewriter.replace_op(op, [], [y])


def _product(op: Product, b: g.Builder) -> Value | None:
    x, w, *bias = op.inputs
    if (weight := _narrow(w)) is None:
        return None
    known, changes = w.type, {}
    if isinstance(op, g.Gemm) and op.trans_b:
        changes, weight = {"trans_b": False}, weight.transposed((1, 0))
        known = g.transpose(b, w, (1, 0)).type
    w = weight.decoded(b, weight.arrays, known)
    w = b(g.Reinterpret, w, element=known.element) if known.is_encoded else w
    return b.like(op, x, w, *bias, element=op.element, **changes)


def _lookup(op: g.Gather, b: g.Builder) -> Value | None:
    """Pick the rows first, and decode only those."""
    table, indices = op.inputs
    weight, axis = _narrow(table), op.axis
    if weight is None or op.is_quantized or not weight.is_separable(axis):
        return None
    flat = g.reshape(b, indices, (indices.type.size,))
    rows = [
        b(g.Gather, array, flat, axis=axis) if not k or array.shape[axis] > 1 else b.constant(array)
        for k, array in enumerate(weight.arrays)
    ]
    return g.reshape(b, weight.decoded(b, rows, table.type), op.result.type.dims)


def _give_decoders(block: Block) -> set[Operation]:
    """Rewrite each reader of narrow weights, and list the ops that stand for it."""
    made: set[Operation] = set()
    for op in list(block.ops):
        if isinstance(op, Product | g.Gather):
            b = g.Builder(Block())
            b.location = op.location
            new = _lookup(op, b) if isinstance(op, g.Gather) else _product(op, b)
            if new is not None and b.block is not None:
                made.update(b.block.ops)
                Rewriter.inline_block(b.block, InsertPoint.before(op))
                set_hint(new, op.result.name_hint)
                op.result.replace_all_uses_with(new)
    return made


def _rewrite(top: Block, options: Options) -> None:
    blocks = list(blocks_from(top))
    made = {op for block in blocks for op in _give_decoders(block)}
    for block in reversed(blocks):
        remove_dead(block)
    others = [op for op in top.walk() if isinstance(op, g.Decode) and op not in made]
    for op in reversed(others):
        if _is_read(op.result) and (array := elements(op.result)) is not None:
            op.result.replace_all_uses_with(g.Builder(before=op).constant(array))
    for block in reversed(blocks):
        if made and any(isinstance(op, g.Control) for op in block.ops):
            RuleSet(block, options).run(rules_named(["trim-operands"]))
        remove_dead(block)


def _is_read(value: Value) -> bool:
    """Whether anything reads a value but regions that no longer use it."""
    return any(
        not isinstance(use.operation, g.Control) or any(map(_is_read, g.passed_on(use)))
        for use in value.uses
    )


class NarrowWeights(Pass):
    """Give each product or lookup on narrow weights a `graph.decode` of its own.

    Weights that any other op reads are decoded now, and stored at their full width.
    """

    name = "narrow-weights"

    def run(self, module: ModuleOp, options: Options) -> None:
        for function in functions(module):
            ops = list(function.walk())
            in_floats = [op for op in ops if isinstance(op, Product) and _needs_floats(op)]
            for op in in_floats:
                _spell_out_floats(op)
            if in_floats or any(isinstance(op, _WIDENING) for op in ops):
                _rewrite(function.body.block, options)
                note_orders(module)
