"""How rules rebuild branches and loops, and how every rule reaches into them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block

from ..dialects import graph as g
from ..dialects.symbolic import is_anonymous
from .dead import remove_dead
from .options import Options
from .rewriter import Rewriter
from .rule import Rule
from .rule_set import RuleSet
from .specialize import specialize
from .walking import blocks_from


def opened(op: g.Control) -> list[Block]:
    """Copies of an op's blocks that read the outer values, for `around` or `inline` to take."""
    copy = op.clone()
    blocks = copy.open()
    copy.drop_all_references()
    return blocks


def inline(b: Rewriter, block: Block) -> Sequence[g.Value]:
    """Build the ops of a block that has no arguments left in use, and give what it yields."""
    ends = g.yielded(block)
    for op in g.body_ops(block):
        move_out(b, op)
    block.erase(safe_erase=False)
    return ends


def move_out(b: Rewriter, op: g.Op) -> None:
    """Build an op of an opened block, under its own layer's name."""
    location = op.location
    op.detach()
    b.insert(op)
    op.location = location


def keep_yields(block: Block, indices: Sequence[int]) -> None:
    if isinstance(end := block.last_op, g.Yield):
        end.operands = [end.operands[index] for index in indices]
        remove_dead(block)


def rebuilt(b: Rewriter, new: g.Control, old: Sequence[g.Value]) -> Sequence[g.Value]:
    """Build an op whose results stand for `old`, with all that was known of their types."""
    new.infer_results(None, [value.type for value in old])
    return b.insert(new)


def with_others(op: g.Op, replacements: Mapping[g.Value, g.Value]) -> list[g.Value]:
    """A rule's outcome, in which a result that nobody reads needs no replacement."""
    return [replacements.get(result, result) for result in op.outputs]


def same_constant(a: g.Value, b: g.Value) -> bool:
    first, second = g.producer(a, g.Constant), g.producer(b, g.Constant)
    return bool(first and second and a.type == b.type and first.value == second.value)


def inner_blocks(block: Block) -> Iterator[Block]:
    """The blocks of branches and loops at any depth. The caller may rewrite each in its turn."""
    return islice(blocks_from(block), 1, None)


def _unknowns(function: FuncOp) -> int:
    """How many sizes and types only the data decides."""
    types = [known for op in function.walk() for known in op.result_types]
    sizes = [size for known in types if isinstance(known, g.Tensor) for size in known.dims]
    return sum(map(is_anonymous, sizes)) + sum(isinstance(known, g.Foreign) for known in types)


class FunctionRules:
    """Applies rules to a function and to the branches and loops in it, until none fires."""

    def __init__(self, function: FuncOp, options: Options) -> None:
        self.function = function
        self.top = RuleSet(function.body.block, options)
        self.has_regions = any(inner_blocks(self.top.block))
        is_plain = self.has_regions and not any(map(g.is_foreign, function.body.walk()))
        self.unknowns = _unknowns(function) if is_plain else 0

    def run(self, rules: Sequence[Rule], settled: Sequence[Rule] = ()) -> bool:
        """As `RuleSet.run`."""
        changed = self.top.run(rules, settled)
        while self.has_regions and rules:
            is_new = False
            for block in inner_blocks(self.top.block):
                given = ([*settled, *rules], ()) if changed or is_new else (rules, settled)
                is_new |= self.top.within(block).run(*given)
            if not ((changed or is_new) and self._refine()) and not is_new:
                break
            changed = True
            self.top.run([*settled, *rules])
        return changed

    def _refine(self) -> bool:
        """A branch or a count that has been decided may decide the sizes after it."""
        if not self.unknowns:
            return False
        before = _unknowns(self.function)
        specialize(self.function, {})
        self.unknowns = _unknowns(self.function)
        return self.unknowns < before
