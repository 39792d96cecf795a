"""Makes constants on request: from inputs, from one value, or with a record of their origin."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from ..dialects import graph as g
from ..dialects.module import entry, functions, inputs_of, new_function
from ..errors import NpucError, unknown
from .base import Pass
from .options import Options
from .rule import RULES, Outcome, Rewriter
from .rule_set import RuleSet
from .rules.folding import fold_constants
from .specialize import bind_symbols

_FOLD = next(rule for rule in RULES if rule.apply is fold_constants)


def bind_inputs(
    function: FuncOp, tensors: Mapping[str, g.Array], exclude: Collection[str] = ()
) -> None:
    """Make constants of the arguments that have a tensor. The signature stays as it is."""
    arguments = inputs_of(function)
    for name in sorted({*tensors, *exclude} - arguments.keys()):
        raise unknown("input", name, arguments)
    bound = {name: data for name, data in tensors.items() if name not in exclude}
    bind_symbols(function, {name: data.shape for name, data in bound.items()})
    for name, data in bound.items():
        if data.dtype != getattr(type := arguments[name].type, "dtype", None):
            raise NpucError(f"input '{name}' is {data.dtype}; the model takes {type}")
    b = g.Builder(before=function.body.block.first_op)
    for name, data in bound.items():
        type, b.location = arguments[name].type, g.named(name)
        constant = b.constant(data.copy(), type.element)
        arguments[name].replace_all_uses_with(g.reshape(b, constant, type.dims))


def _cone(root: Operation | Block) -> list[g.Op]:
    """An op and all that it depends on, operands first. Predicates do not count."""
    done: dict[g.Op, None] = {}
    waiting = [(root, False)]
    while waiting:
        op, is_ready = waiting.pop()
        if not isinstance(op, g.Op) or op in done:
            continue
        if is_ready:
            done[op] = None
        else:
            waiting += [(op, True), *((value.owner, False) for value in op.inputs)]
    return list(done)


def _copy(ops: Iterable[g.Op], results: Sequence[SSAValue[Any]], name: str) -> FuncOp:
    """A private function without arguments that holds these ops."""
    block, values = Block(), dict[SSAValue, SSAValue]()
    for op in ops:
        block.add_op(copy := op.clone(values))
        copy.predicate = None
    block.add_op(ReturnOp(*(values[result] for result in results)))
    function = new_function(block, (), (), name)
    function.sym_visibility = StringAttr("private")
    return function


def fold_value(value: g.Value, options: Options) -> g.Array | None:
    """Compute one value, if it depends on constants alone. Its function stays as it is."""
    ops = _cone(value.owner)
    if not ops or not all(isinstance(x.owner, g.Op) for op in ops for x in op.inputs):
        return None
    block = _copy(ops, [value], "value").body.block
    RuleSet(block, options).run([_FOLD])
    return g.array_of(g.yielded(block)[0])


class Record(NamedTuple):
    """Result `position` of `function` recomputes a folded constant, bit for bit."""

    function: FuncOp
    position: int


def fold_with_records(module: ModuleOp, options: Options) -> dict[g.Value, Record]:
    """Fold the entry function, and add a private function for each op whose results live on."""
    function, before = entry(module), dict[SSAValue, SSAValue]()
    function.clone(before)
    origins: dict[g.Value, Any] = {}

    def fold(op: g.Op, b: Rewriter) -> Outcome:
        outcome = fold_constants(op, b)
        if isinstance(outcome, list):
            origins.update(zip(outcome, [before[result] for result in op.results], strict=True))
        return outcome

    RuleSet(function.body.block, options).run([replace(_FOLD, apply=fold)])
    taken = {other.sym_name.data for other in functions(module)}
    names = (name for n in count() if (name := f"fold{n}") not in taken)
    copies: dict[Operation, FuncOp] = {}
    records: dict[g.Value, Record] = {}
    for constant, origin in origins.items():
        if constant.first_use is not None:
            if (op := origin.owner) not in copies:
                copies[op] = _copy(_cone(op), op.results, next(names))
                module.body.block.add_op(copies[op])
            records[constant] = Record(copies[op], origin.index)
    return records


def discard_records(records: Mapping[g.Value, Record]) -> None:
    """Take the records' functions out of their module."""
    for function in {record.function for record in records.values()}:
        function.detach()


@dataclass(frozen=True)
class RecordFolds(Pass):
    """Fold constants, and keep private functions that recompute the new ones."""

    name = "record-folds"

    def run(self, module: ModuleOp, options: Options) -> None:
        fold_with_records(module, options)
