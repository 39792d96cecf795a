"""Erases the ops that nothing reads."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.transforms.dead_code_elimination import would_be_trivially_dead

from ..dialects import graph as g
from ..dialects.graph.constants import release
from .walking import ops_of

_LARGE_BYTES = 2**17


def is_dead(op: Operation) -> bool:
    for result in op.results:
        if result.first_use is not None:
            return False
    return (isinstance(op, g.Op) and op.is_pure) or would_be_trivially_dead(op)


def discard(ops: Iterable[Operation]) -> None:
    """Erase ops, each after its readers. `erase` spends half its time on stand-ins for results."""
    for op in ops:
        if op.parent is not None:
            op.parent.detach_op(op)
        op.drop_all_references()
        for result in op.results:
            assert result.first_use is None


def erase_dead(suspects: Iterable[Operation | Block], rewriter: PatternRewriter) -> list[Operation]:
    """Erase those of these ops that are dead, and then what only they read. List them all."""
    waiting, erased = list[Any](suspects), list[Operation]()
    while waiting:
        op = waiting.pop()
        if op.parent is not None and type(op) is not Block and is_dead(op):
            operands = tuple(iter(op.operands))
            rewriter.handle_operation_removal(op)
            discard([op])
            erased.append(op)
            for value in operands:
                waiting.append(value.owner)
                # A value that has become private may now match a rule on its reader.
                if value.first_use and (reader := value.get_user_of_unique_use()) is not None:
                    rewriter.notify_op_modified(reader)
    rewriter.has_done_action |= bool(erased)
    return erased


def free_weights(op: Operation) -> None:
    """An erased op and its result refer to each other, so its data would wait for the collector."""
    if type(op) is g.Constant:
        if op.array.nbytes >= _LARGE_BYTES:
            release(op.array)
        op.properties.clear()


def remove_dead(block: Block) -> None:
    for op in reversed(ops_of(block)):
        if is_dead(op):
            discard([op])
            free_weights(op)
