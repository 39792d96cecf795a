"""A tensor that is returned, and that one product reads, is stored as the product goes through it.

That is a language model's cache, which then crosses the bus once each way.
"""

from __future__ import annotations

from xdsl.dialects.func import ReturnOp
from xdsl.ir import Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import graph as g
from ...dialects.fields import integer
from ...dialects.graph import Op
from ...dialects.graph.stage import permutes
from ...passes.matching import few_readers


class WriteThrough(RewritePattern):
    """The stage that makes the tensor joins its reader's kernel, so that they can share a nest."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: g.StageOp, rewriter: PatternRewriter) -> None:
        if (use := _other_use(op)) is None:
            return
        read = use.operation.operands[use.index]
        view = use.operation if isinstance(use.operation, Op) and permutes(use.operation) else None
        if view is not None:
            use = view.result.first_use if view.result.has_one_use() else None
        if use is None or not isinstance(reader := use.operation, g.StageOp):
            return
        argument = reader.body.args[use.index]
        inner = argument.first_use if argument.has_one_use() else None
        if not inner or inner.index != 1 or getattr(inner.operation, "engine", None) != "mac":
            return
        # With many rows of results, the product goes through the tensor more than once anyway.
        if integer(reader.result.type.size) >= integer(op.result.type.size):
            return
        if view is not None:
            stored = reader.body.insert_arg(op.result.type, use.index)
            turned = view.clone({view.x: stored})
            Rewriter.insert_op(turned, InsertPoint.before(inner.operation))
            argument.replace_all_uses_with(turned.result)
            reader.body.erase_arg(argument)
        reader.operands[use.index] = op.result
        if read is not op.result:
            op.operands = [read]  # its own twin may come after the reader
        op.detach()
        rewriter.insert(op, InsertPoint.before(reader))
        op.set(kernel=reader.kernel, label=reader.label, layer=reader.layer)


def _other_use(op: g.StageOp) -> Use | None:
    """The one use, beside its return, of a stage's result or of the view that it only stores."""
    if not any(isinstance(use.operation, ReturnOp) for use in op.result.uses):
        return None
    uses = (use for x in (op.result, *_views_stored(op)) for use in x.uses)
    others = [u for u in uses if u.operation is not op and not isinstance(u.operation, ReturnOp)]
    return others[0] if len(others) == 1 else None


def _views_stored(op: g.StageOp) -> list[g.Value]:
    """The view that a copy stores, and its twins: fusion gives each reader its own."""
    view = None if g.body_ops(op.body) else g.producer(op.x, Op)
    if view is None or not view.is_view:
        return []
    readers = dict.fromkeys(few_readers(view.x) or [view])
    same = (type(view), view.inputs, view.properties)
    return [
        r.result for r in readers if isinstance(r, Op) and (type(r), r.inputs, r.properties) == same
    ]
