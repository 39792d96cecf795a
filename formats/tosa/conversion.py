"""Applies the conversion patterns to a block, and keeps what stands for each of its old values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ...dialects import graph as g
from ...dialects.fields import Invalid
from ...dialects.locations import located
from ...passes.sweeper import Sweeper
from .bounds import Span, span_of, widest
from .builder import Builder
from .layout import Laid, row_major
from .storage import tensor_type

Convert = TypeVar("Convert", bound=Callable[..., Laid | Sequence[Laid]])
PATTERNS: dict[type[Operation], Callable[..., Laid | Sequence[Laid]]] = {}


def converts(*kinds: type[g.Op]) -> Callable[[Convert], Convert]:
    """Enter a pattern. It takes the op, the conversion and the laid operands, and gives results.

    It refuses by `require`, with words that follow "has no TOSA form:".
    """

    def enter(convert: Convert) -> Convert:
        PATTERNS.update(dict.fromkeys(kinds, convert))
        return convert

    return enter


def refusal(op: Operation, reason: object = "") -> Exception:
    return located(op, f"has no TOSA form: {reason}" if reason else "has no TOSA form")


class Conversion(Builder):
    """Puts TOSA ops among a block's graph ops, which `finish` then erases."""

    def __init__(self, block: Block) -> None:
        super().__init__(block.add_op)
        self.block, self.old_ops, self.old_arguments = block, list(block.ops), block.args
        self.converted: dict[SSAValue, Laid] = {}
        self.spans: dict[SSAValue, Span] = {}
        self.absorbed: set[Operation] = set()
        """The scalings whose bias the product before them has added."""
        self._insert_before(self.old_ops[0])

    def _insert_before(self, anchor: Operation) -> None:
        self.insert = lambda op: self.block.insert_op_before(op, anchor)

    def argument(self, like: Laid | g.Tensor) -> Laid:
        """Give the block a new argument."""
        shape = like.shape if isinstance(like, Laid) else like.static_shape
        value = self.block.insert_arg(tensor_type(like.dtype, shape), len(self.block.args))
        return Laid(shape, like.dtype, row_major(len(shape)), value)

    def bind(self, old: SSAValue[Any], new: Laid, span: Span | None = None) -> None:
        self.converted[old], self.spans[old] = new, span or widest(new.dtype)

    def run(self) -> list[Laid]:
        """Convert each op, once the old arguments are bound. Gives what the block yields."""
        Sweeper(self.block).sweep(_ByRoot(self))
        self._insert_before(self.old_ops[-1])
        self.location = None
        return [self.converted[y] for y in self.old_ops[-1].operands]

    def finish(self, terminator: Operation) -> None:
        for op in reversed(self.old_ops):
            self.block.erase_op(op)
        for argument in reversed(self.old_arguments):
            self.block.erase_arg(argument)
        self.block.add_op(terminator)
        for op in reversed(self.block.ops):
            if op is not terminator and all(y.first_use is None for y in op.results):
                self.block.erase_op(op)


@dataclass
class _ByRoot(RewritePattern):
    """Looks the pattern up by the op's class."""

    b: Conversion

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if not isinstance(op, g.Op):
            return
        if (convert := PATTERNS.get(type(op))) is None:
            raise refusal(op)
        b = self.b
        b.insert, b.location = rewriter.insert, op.location
        try:
            is_plain = not isinstance(op, g.Control)
            span = span_of(op, [b.spans[x] for x in op.inputs]) if is_plain else None
            results = convert(op, b, *(b.converted[x] for x in op.inputs))
        except Invalid as error:
            raise refusal(op, error) from None
        for old, new in zip(
            op.results, [results] if isinstance(results, Laid) else results, strict=True
        ):
            b.bind(old, new, span)
