"""Prints functions as C. A value that has one use is written where it is used."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, NameLoc
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects import c
from ...dialects import graph as g
from ...dialects.locations import layer_name, located, short_name
from ...dialects.module import entry, functions
from ...targets.machine import recorded_target
from . import library
from .header import banner
from .spelling import as_dtype, comment, declared, number, table, type_name

_ATOM, _PREFIX, _CHOICE = 9, 8, 1
_BINDING = {
    "*": 7,
    "/": 7,
    "%": 7,
    "+": 6,
    "-": 6,
    "<": 4,
    "<=": 4,
    "==": 4,
    "!=": 4,
    "&&": 2,
    "||": 2,
}
_BITWISE = ("&", "|", "^", "<<", ">>")
_ARITH: dict[type[Operation], str] = {
    arith.AddiOp: "+",
    arith.AndIOp: "&&",
    arith.CmpiOp: "<",
    arith.DivUIOp: "quotient",
    arith.MaxSIOp: "greatest",
    arith.MinSIOp: "least",
    arith.MuliOp: "*",
    arith.RemUIOp: "modulo",
    arith.SelectOp: "?:",
    arith.SubiOp: "-",
}
_LONGEST = 76

_LAYER = """\
/* Each layer keeps its own frame, so the stack is that of the largest. GCC must not look inside
   one at all: version 12 can mistake its own strength-reduced loops for reads of a null pointer,
   and then drops the call. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
#define LAYER static __attribute__((noipa))
#elif defined(__GNUC__)
#define LAYER static __attribute__((noinline))
#else
#define LAYER static
#endif"""
_NO_FUSING = """\
/* Floats become integers here, and a fused multiply-add would move some of them across a tie. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#else
#pragma STDC FP_CONTRACT OFF
#endif"""


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM
    reads: bool = False
    """Whether it reads memory, and so must not move past a statement."""

    def at_least(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def source_text(module: ModuleOp, prefix: str, header: str) -> str:
    unit, core = _Unit(module, prefix), recorded_target(module).core
    main = entry(module)
    code = "\n\n".join(_FunctionText(unit, f).text() for f in functions(module) if f is not main)
    floats = any("float" in name or "IN_FLOATS=1" in given for name, given, _ in unit.kernels)
    return "\n\n".join(
        [
            f'{banner(module)}\n#include "{header}"',
            "#include <math.h>\n#include <string.h>",
            *library.guard(core, floats=floats),
            *[_NO_FUSING] * any(map(_rounds, module.walk())),
            _LAYER,
            *library.helpers(core, code),
            *library.kernels(core, unit.kernels),
            *unit.tables.values(),
            code + "\n",
        ]
    )


def _rounds(op: Operation) -> bool:
    return isinstance(op, c.Apply) and op.function.startswith(("round_even", "round_away"))


class _Unit:
    """What the functions of one file share."""

    def __init__(self, module: ModuleOp, prefix: str) -> None:
        self.tables: dict[str, str] = {}
        self.kernels: dict[tuple[str, str, int], str] = {}
        self._tables: dict[tuple[str, bytes], str] = {}
        self.names: dict[str, str] = {}
        self._taken = set[str]()
        for function in sorted(functions(module), key=lambda f: bool(f.sym_visibility)):
            name = c.identifier(function.sym_name.data)
            self.names[name] = self._unique(name if function.sym_visibility else f"{prefix}_{name}")

    def _unique(self, name: str) -> str:
        while name in self._taken:
            name += f"_{len(self.tables)}"
        self._taken.add(name)
        return name

    def table(self, op: c.Table) -> str:
        if (key := (op.array.dtype.str, op.array.tobytes())) not in self._tables:
            name = self._tables[key] = self._unique(op.label)
            self.tables[name] = table(name, op.array)
        return self._tables[key]

    def kernel(self, op: c.Kernel) -> str:
        pairs = "; ".join(f"{key}={value}" for key, value in zip(op.keys, op.values, strict=True))
        lines = "\n".join(f'          "{line} "' for line in textwrap.wrap(pairs + ";", 84))
        key = op.kernel, lines, len(op.operands)
        return self.kernels.setdefault(key, f"{op.kernel}_kernel{len(self.kernels)}")


class _FunctionText:
    def __init__(self, unit: _Unit, function: FuncOp) -> None:
        self.unit, self.function = unit, function
        self.lines, self.depth = list[str](), 1
        self._texts: dict[SSAValue, _Text] = {}
        self._waiting: dict[SSAValue, None] = {}
        """The values that have no name, and whose one use is still to come."""
        self._names = Counter[str]()

    def text(self) -> str:
        function, block = self.function, self.function.body.block
        parameters = [declared(type_name(x.type), self._name(x)) for x in block.args]
        for unused in (x for x in block.args if x.first_use is None):
            self._line(f"(void){self._texts[unused].text};")
        self._block(block)
        head = f"void {self.unit.names[function.sym_name.data]}({', '.join(parameters)}) {{"
        notes = [comment(short_name(layer_name(function)))] * isinstance(function.location, NameLoc)
        return "\n".join(
            [*notes, "LAYER " * bool(function.sym_visibility) + head, *self.lines, "}"]
        )

    def _name(self, value: SSAValue) -> str:
        """A number at its end keeps a name clear of C's own."""
        hint = re.sub(r"[^a-z]", "", value.name_hint or "") or "v"
        name = hint if hint == "arena" and not self._names[hint] else f"{hint}_{self._names[hint]}"
        self._names[hint] += 1
        self._texts[value] = _Text(name)
        return name

    def _use(self, value: SSAValue) -> _Text:
        self._waiting.pop(value, None)
        return self._texts[value]

    def _list(self, op: Operation) -> str:
        return ", ".join(self._use(x).text for x in op.operands)

    def _line(self, text: str) -> None:
        self.lines.append("  " * self.depth + text)

    def _define(self, value: SSAValue, text: str) -> None:
        self._line(f"{declared(type_name(value.type), self._name(value))} = {text};")

    def _statement(self, text: str) -> None:
        for value in [x for x in self._waiting if self._texts[x].reads]:
            self._define(value, self._use(value).text)
        self._line(text)

    def _block(self, block: Block) -> None:
        for op in block.ops:
            if (found := self._expression(op)) is None:
                self._effect(op)
                continue
            (value,) = op.results
            user = value.get_user_of_unique_use()
            is_near = user is not None and user.parent is block
            is_near = is_near and not isinstance(user, scf.ForOp | scf.WhileOp)  # it would repeat
            if isinstance(op, c.Literal | c.Table | arith.ConstantOp):
                self._texts[value] = found
            elif is_near and len(found.text) <= _LONGEST:
                self._texts[value], self._waiting[value] = found, None
            else:
                self._define(value, found.text)

    def _expression(self, op: Operation) -> _Text | None:
        if isinstance(op, arith.ConstantOp) and isa(op.value, IntegerAttr):
            return _signed(str(op.value.value.data))
        if isinstance(op, c.Literal):
            return _signed(number(op.value, as_dtype(op.results[0].type)))
        if isinstance(op, c.Table):  # its pointers are never written through
            return _Text(f"({type_name(op.results[0].type)}){self.unit.table(op)}", _PREFIX)
        if not isinstance(op, c.Apply | c.At | c.Load) and type(op) not in _ARITH:
            return None
        if isinstance(op, arith.CmpiOp) and op.predicate.value.data != 2:
            raise located(op, "can be printed as C only as 'slt'")
        given, kind = list(map(self._use, op.operands)), op.results[0].type
        if isinstance(op, c.Load):
            return _Text(f"{self._indexed(op)}[{given[1].text}]", reads=True)
        function = op.function if isinstance(op, c.Apply) else _ARITH.get(type(op), "+")
        found = (
            given[0] if isinstance(op, c.At) and given[1].text == "0" else _applied(function, given)
        )
        if _needs_cast(op, function):
            found = _Text(f"({type_name(kind)}){found.at_least(_PREFIX)}", _PREFIX)
        return found._replace(reads=any(x.reads for x in given))

    def _indexed(self, op: c.Load | c.Store) -> str:
        table_op = op.operands[0].owner
        if isinstance(table_op, c.Table):
            return self.unit.table(table_op)
        return self._use(op.operands[0]).at_least(_ATOM)

    def _effect(self, op: Operation) -> None:
        if isinstance(op, c.Store):
            index, value = (self._use(x).text for x in op.operands[1:])
            self._statement(f"{self._indexed(op)}[{index}] = {value};")
        elif isinstance(op, c.Call | c.Kernel):
            name = op.function if isinstance(op, c.Call) else self.unit.kernel(op)
            self._statement(f"{name}({self._list(op)});")
        elif isinstance(op, CallOp) and op.callee.string_value() in self.unit.names:
            self._statement(f"{self.unit.names[op.callee.string_value()]}({self._list(op)});")
        elif isinstance(op, scf.ForOp):
            self._for(op)
        elif isinstance(op, scf.WhileOp):
            self._while(op)
        elif isinstance(op, scf.IfOp) and not op.results:
            self._nested(f"if ({self._use(op.cond).text}) {{", op.true_region.block)
            for block in op.false_region.blocks:
                self.lines.pop()
                self._nested("} else {", block)
        elif not isinstance(op, g.Constant | scf.YieldOp | scf.ConditionOp | ReturnOp):
            raise located(op, "cannot be printed as C")

    def _carry(self, first: list[SSAValue], *aliases: list[SSAValue]) -> list[str]:
        """A variable for each value that a loop carries."""
        for start, own, *others in zip(first, *aliases, strict=True):
            self._define(own, self._use(start).text)
            self._texts.update(dict.fromkeys(others, self._texts[own]))
        return [self._texts[own].text for own in aliases[0]]

    def _nested(self, head: str, block: Block, carried: list[str] | None = None) -> None:
        self._statement(head)
        self.depth += 1
        self._block(block)
        if carried and block.last_op is not None:
            values = list(block.last_op.operands)
            for value in values * (len(values) > 1):  # all are worked out before any changes
                self._define(value, self._use(value).text)
            for name, value in zip(carried, values, strict=True):
                self._statement(f"{name} = {self._use(value).text};")
        self.depth -= 1
        self._line("}")

    def _for(self, op: scf.ForOp) -> None:
        block = op.body.block
        carried = self._carry([*op.iter_args], [*block.args[1:]], [*op.results])
        start, stop, step = (self._use(x).text for x in (op.lb, op.ub, op.step))
        i = self._name(block.args[0])
        onward = f"{i}++" if step == "1" else f"{i} += {step}"
        self._nested(f"for (int32_t {i} = {start}; {i} < {stop}; {onward}) {{", block, carried)

    def _while(self, op: scf.WhileOp) -> None:
        test, body = op.before_region.block, op.after_region.block
        last = test.last_op
        if not isinstance(last, scf.ConditionOp) or tuple(last.args) != tuple(test.args):
            raise located(op, "must hand its body what it carries, to be printed as C")
        carried = self._carry([*op.operands], [*body.args], [*test.args], [*op.results])
        self._statement("for (;;) {")
        start, self.depth = len(self.lines), self.depth + 1
        self._block(test)
        condition, self.depth = self._use(last.condition), self.depth - 1
        if len(self.lines) == start:
            self.lines.pop()
            return self._nested(f"while ({condition.text}) {{", body, carried)
        return self._nested(f"  if (!{condition.at_least(_PREFIX)}) break;", body, carried)


def _signed(text: str) -> _Text:
    return _Text(text, _PREFIX if text.startswith("-") else _ATOM)


def _applied(function: str, given: list[_Text]) -> _Text:
    if function == "cast":
        return given[0]
    if function == "?:":
        test, a, b = (x.at_least(_CHOICE + 1) for x in given)
        return _Text(f"{test} ? {a} : {b}", _CHOICE)
    if function not in c.OPERATORS:
        return _Text(f"{function}({', '.join(x.text for x in given)})")
    if len(given) == 1:
        return _Text(function + given[0].at_least(_ATOM), _PREFIX if function == "-" else 3)
    if function in _BITWISE:
        return _Text(f" {function} ".join(x.at_least(_PREFIX) for x in given), _CHOICE + 1)
    binding = _BINDING[function]
    chains = binding > 4 or (function == "&&" and not re.search(r"[|^]| & |<<|>>", given[0].text))
    left, right = given[0].at_least(binding + (not chains)), given[1].at_least(binding + 1)
    return _Text(f"{left} {function} {right}", binding)


def _needs_cast(op: Operation, function: str) -> bool:
    kind = op.results[0].type
    if isinstance(op, c.At):
        return kind != op.operands[0].type
    if not isinstance(op, c.Apply) or isinstance(kind, c.Pointer):
        return False
    if function in ("cast", "whole_power"):
        return True
    is_narrow = as_dtype(kind).itemsize < 4 and as_dtype(kind).kind != "b"
    differs = function == "*" and any(x.type != kind for x in op.operands)
    return differs or (is_narrow and function != "?:")
