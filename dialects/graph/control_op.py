"""The base of branches and loops: what rules and lowering may ask of either."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

from xdsl import irdl
from xdsl.ir import Attribute, Block, BlockArgument, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, RecursiveMemoryEffect

from ..fields import attribute, integers, require, take_discardable
from ..locations import located, set_hint
from .control_regions import Binding, Fail, check_passed, failure, reconciled
from .op import MANY, Op, check_count
from .structure import Yield

RunBlock = Callable[[Block, Sequence[Any]], Sequence[Any]]
"""Gives what a block yields for these arguments."""


class Control(Op):
    """An op that decides at run time which of its regions run, and how often."""

    arity = (0, MANY)
    arguments = irdl.var_operand_def()
    returned = irdl.var_result_def()
    resident = attribute(integers, default=())
    """Once it is scheduled: the positions of the operands that are in SRAM while it runs."""
    traits = irdl.traits_def(IsolatedFromAbove(), RecursiveMemoryEffect())

    @property
    def is_pure(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return all(op.is_pure for block in self.blocks for op in block.ops if isinstance(op, Op))

    @property
    def is_quantized(self) -> bool:
        return False  # its regions say what quantised operands mean

    @property
    def blocks(self) -> list[Block]:
        return [region.block for region in self.regions]

    def bindings(self, block: Block) -> list[Binding]:
        """Each argument of one of its blocks that an operand feeds, with that operand."""
        raise NotImplementedError

    def captures(self, block: Block) -> list[Binding]:
        """The bindings whose argument simply is the outer value."""
        return self.bindings(block)

    def like(self, blocks: Sequence[Block]) -> Self:
        """The same op, detached, around other blocks such as `open` gives."""
        raise NotImplementedError

    def inferred(self) -> Sequence[Attribute]:
        """The result types that follow from the regions."""
        raise NotImplementedError

    def run(self, operands: Sequence[Any], run_block: RunBlock) -> Sequence[Any]:
        raise NotImplementedError

    def result_types_for(self, declared: Sequence[Any] | None) -> Sequence[Attribute]:
        types = self.inferred()
        if declared is None:
            return types
        check_count(declared, types)
        return list(map(reconciled, declared, types))

    def open(self) -> list[Block]:
        """Take the blocks out, and let them read the outer values. The op must then be erased."""
        blocks = self.blocks
        for block, captures in [(block, self.captures(block)) for block in blocks]:
            for inner, outer in reversed(captures):
                hint = outer.name_hint
                inner.replace_all_uses_with(outer)
                set_hint(outer, hint)
                block.erase_arg(inner)
        for region in self.regions:
            region.detach_block(0)
            region.add_block(Block([Yield.create()]))
        return blocks

    @classmethod
    def _made(
        cls, operands: Sequence[SSAValue[Any]], blocks: Sequence[Block], attrs: dict[str, Any]
    ) -> Self:
        regions = [Region(block) for block in blocks]
        op = cls.create(operands=operands, properties=cls.convert(attrs), regions=regions)
        op.infer_results(None, None)
        return op

    def _check_regions(self, wanted: int) -> None:
        is_whole = len(self.regions) == wanted and all(len(r.blocks) == 1 for r in self.regions)
        require(is_whole, f"needs {wanted} region(s) of one block")
        for block in self.blocks:
            ends = isinstance(block.last_op, Yield | Fail)
            require(ends, "its regions must end in graph.yield or graph.fail")

    def verify_(self) -> None:
        super().verify_()
        for block in self.blocks:
            for inner, outer in self.bindings(block):
                check_passed(outer.type, self._fed_type(inner, outer))
            for op in block.ops:
                require(op is block.last_op or not isinstance(op, Fail), "has ops after graph.fail")
                for value in op.operands:
                    home = value.owner if isinstance(value.owner, Block) else value.owner.parent
                    require(home is block, "its regions may read only their own values")

    def _fed_type(self, inner: BlockArgument, outer: SSAValue[Any]) -> Attribute:
        return inner.type

    def _run_region(self, block: Block, arguments: Sequence[Any], run: RunBlock) -> Sequence[Any]:
        if (fail := failure(block)) is not None:
            raise located(self, f"took a path that cannot run: {fail.reason}")
        return run(block, arguments)

    def print_tail(self, printer: Printer) -> None:
        if self.results:
            super().print_tail(printer)

    @classmethod
    def _parsed(
        cls,
        parser: Parser,
        operands: Sequence[SSAValue[Any]],
        attrs: dict[str, Any],
        regions: Sequence[Region],
    ) -> Self:
        has_tail = parser.lexer.input.content.startswith((":", "if "), parser.pos)
        predicate, types = cls.parse_tail(parser) if has_tail else (None, [])
        attributes = take_discardable(attrs)
        op = cls.create(operands=operands, properties=cls.convert(attrs), regions=regions)
        op.infer_results(None, types)
        op.predicate, op.attributes = predicate, attributes
        return op
