"""The way from buffers back to tensors."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import Self, cast

from xdsl.dialects.builtin import TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.irdl import operand_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind

from ..fields import Invalid, parse_operand, print_operands, require
from ..graph import Value
from ..locations import located
from ..variables import variables
from .op import LoopOp
from .scopes import Control, Nest
from .storage import allocation
from .types import BufferType, Memory


class ReadsOperand(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.READ, op.operands[0])}


class Read(LoopOp):
    """`%t = loop.read %memory : type`: what a whole tensor's memory holds now, for the host."""

    name = "loop.read"
    memory = operand_def(BufferType)
    tensor = result_def(TensorType)
    traits = traits_def(ReadsOperand())

    @classmethod
    def of(cls, source: Memory) -> Self:
        return cls.make(source, types=[source.type.tensor])

    @property
    def source(self) -> Memory:
        return cast(Memory, self.operands[0])

    @property
    def result(self) -> Value:
        return cast(Value, self.results[0])

    def verify_(self) -> None:
        super().verify_()
        require(not self.is_in_nest, "must be outside every nest")
        require(allocation(self.source).is_whole, "must read a whole tensor")
        held = self.source.type.tensor
        if not held.admits(self.result.type):
            raise Invalid(f"gives {held}, not {self.result.type}")
        prove_if_last(self)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        self.print_attrs(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, attrs = parse_operand(parser), cls.parse_attrs(parser)
        parser.parse_punctuation(":")
        return cls.make(source, types=[parser.parse_type()], **attrs)


def check_dataflow(ops: Sequence[Operation]) -> None:
    """Raise an error that names the first op of a function that would go wrong."""
    from .proof.dataflow import prove

    prove(ops)


def prove_if_last(op: Read | Control) -> None:
    """All that a function computes leaves through reads, which may be in a branch or a loop.

    The last answers for the rest, which have been verified by then, so that xDSL's own verifier
    runs the proof too.
    """
    if op.parent is None or isinstance(op.parent_op(), Control):
        return
    later = op.next_op
    while later is not None and not isinstance(later, Read | Control):
        later = later.next_op
    if later is None:
        ops = list(op.parent.ops)
        check_dataflow(ops[: ops.index(op) + 1])
        if isinstance(function := op.parent_op(), FuncOp):
            _check_variables(function, ops)


def _check_variables(function: FuncOp, ops: Sequence[Operation]) -> None:
    """Each has one buffer from before all work until after it, so the proof covers every run."""
    work = [k for k, op in enumerate(ops) if isinstance(op, Nest | Control)]
    for name, argument, result in variables(function):
        if not (work and argument.type.size):
            continue
        home, read = argument.get_user_of_unique_use(), result.owner
        stays = isinstance(read, Read) and allocation(read.source) is home
        if not (stays and home in ops[: work[0]] and read in ops[work[-1] :]):
            raise located(function, f"must keep '{name}' in one buffer, from its start to its end")
