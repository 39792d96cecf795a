"""Reads IR text."""

from __future__ import annotations

import json
import re
from collections import ChainMap
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue, TypeAttribute
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ...dialects import graph as g
from ...dialects.fields import Invalid
from ...dialects.graph.types import canonical
from ...dialects.locations import found_at, named, set_hint
from ...dialects.module import input_names, match_signature, name_inputs, verify
from ...dialects.symbolic import is_anonymous
from ...dialects.syntax import NumberReader
from ...errors import NpucError, unknown
from .lexer import Lexer, Token

_TENSOR = re.compile(r"tensor<[^<>\n]*+(?:<[^<>\n]*+>[^<>\n]*+)*+>")
_BUFFER = re.compile(r"!loop\.buffer<[\w, =\[\]-]*+>")
_TYPES = {"tensor": _TENSOR, "!loop.buffer": _BUFFER}
_LAYER = re.compile(r'loc\("([^"\\\n]*+)"\)')
_NUMBER = r"-?(?:0|[1-9][0-9]{0,19})(?:\.[0-9]+(?:e[+-][0-9]+)?)?"
_NUMBERS = re.compile(rf"\[{_NUMBER}(?:, {_NUMBER})*+\]")
_FAULTS = VerifyException, ValueError, TypeError, ArithmeticError
"""What xDSL and our ops raise, with no place, on text that is wrong."""


class TextParser(Parser, NumberReader):
    """xDSL's parser, with a place for every op and error, in time linear in the text."""

    def __init__(self, context: Context, text: str, name: str, first_line: int = 1) -> None:
        super().__init__(context, "", name)
        self._parser_state.lexer = Lexer(Input(text, name))
        self._parser_state.dialect_stack.append("func")
        self._file = builtin.StringAttr(name)
        self._types: dict[str, TypeAttribute] = {}
        self._places: dict[Operation, builtin.FileLineColLoc] = {}
        self._fragile_names: dict[SSAValue, str] = {}
        self._reading = ""
        """The name of the latest op."""
        self._first_line = first_line
        self._line, self._line_start, self._counted = first_line, 0, 0

    @contextmanager
    def explaining(self) -> Generator[None]:
        """Start at the first token, and raise what is wrong as an `NpucError` with its place."""
        try:
            try:
                self._resume_from(0)
                yield
            except _FAULTS as error:
                self.raise_error(str(error))
            except RecursionError:
                self.raise_error("the expression nests too deeply")
        except ParseError as error:
            raise self._explained(error) from None

    def read_module(self) -> builtin.ModuleOp:
        """Parse the rest of the text. `builtin.module` may be left out."""
        ops: list[Operation] = []
        while (kind := self._current_token.kind) is not MLIRTokenKind.EOF:
            if kind in (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT):
                self._parse_alias_def()
            else:
                ops.append(self.expect(self.parse_optional_operation, "expected an op"))
        wrapped = len(ops) == 1 and isinstance(ops[0], builtin.ModuleOp)
        return ops[0] if wrapped else builtin.ModuleOp(ops)  # pyright: ignore[reportReturnType]

    def verified(self, module: builtin.ModuleOp) -> builtin.ModuleOp:
        try:
            verify(module)
        except NpucError:
            # Say it again with places in the file, where layers' names stood.
            for op, place in self._places.items():
                op.location = place
            verify(module)
        for function in self._places:
            if type(function) is FuncOp and function.body.blocks:
                self._pin_input_names(function)
                match_signature(function)
        return module

    # Errors and places.

    @property
    def pos(self) -> int:
        """Where the current token starts, without the cost of its span."""
        token = cast(Token, self._current_token)
        return token.end - len(token.text)

    def parse_optional_location(self) -> builtin.LocationAttr | None:
        """Most ops have one that only names a layer."""
        if match := _LAYER.match(self.lexer.input.content, self.pos):
            self._resume_from(match.end())
            return named(match[1])
        return super().parse_optional_location()

    def _explained(self, error: ParseError) -> NpucError:
        """`file:line:col: error: cause`, then the line itself and a caret."""
        source, start = self.lexer.input, min(error.span.start, len(self.lexer.input))
        line = self._first_line + source.content.count("\n", 0, start)
        line_start = source.get_start_of_line(start)
        shown_from = max(line_start, start - 80)
        shown = source.content[shown_from : min(source.get_end_of_line(start), start + 80)]
        shown = "".join(c if c.isprintable() else " " for c in shown).rstrip()
        place = f"{source.name}:{line}:{start - line_start + 1}"
        return NpucError(f"{place}: error: {error.msg}", shown, f"{' ' * (start - shown_from)}^")

    def _place(self, position: int) -> builtin.FileLineColLoc:
        """The line and column of a position that is past those asked before."""
        text = self.lexer.input.content
        if newlines := text.count("\n", self._counted, position):
            self._line += newlines
            self._line_start = text.rfind("\n", 0, position) + 1
        self._counted = position
        return found_at(self._file, self._line, position - self._line_start + 1)

    # Ops and regions.

    def parse_operation(self) -> Operation:
        start, outer = self.pos, self._reading
        place = self._place(start)
        try:
            op = super().parse_operation()
        except _FAULTS as error:
            self.raise_error(f"'{self._reading}' {error}", start)
        self._places[op], self._reading = place, outer
        if type(op.location) is builtin.UnknownLoc:
            op.location = place
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        kind = self.ctx.get_optional_op(name, dialect_stack=("builtin", "func"))
        if kind is None:
            self.ctx.get_optional_dialect("graph")
            start = self.lexer.input.content.rfind(name, 0, self.pos)
            known = [op.name for op in self.ctx.loaded_ops]
            self.raise_error(str(unknown("op", name, known)), max(start, 0))
        self._reading = kind.name
        return kind

    def _parse_block(self) -> Block:
        if self._current_token.kind is not MLIRTokenKind.CARET_IDENT:
            self.raise_error("expected an op or '}'")
        return super()._parse_block()

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        if name in self.ssa_values:
            self.raise_error(f"%{name} is already defined", span)
        self.ssa_values[name] = tuple(values)
        if name.isdecimal():
            return
        hint = name if SSAValue.is_valid_name(name) else f"_{name}"
        for value in values:
            set_hint(value, hint)
            if type(value) is BlockArgument and SSAValue.extract_valid_name(hint) != name:
                self._fragile_names[value] = name

    def _pin_input_names(self, function: FuncOp) -> None:
        """Record an input's name as an attribute if its hint would not keep it."""
        if any(arg in self._fragile_names for arg in function.args):
            name_inputs(
                function, map(self._fragile_names.get, function.args, input_names(function))
            )

    def resolve_operand(self, operand: UnresolvedOperand, type: Attribute) -> SSAValue[Any]:
        """Let a use write a bare `?` where the definition knows the expression."""
        values = self.ssa_values.get(operand.operand_name, ())
        if operand.index >= len(values):
            self.raise_error(
                f"%{operand.operand_name} is not defined before this use", operand.span
            )
        known = values[operand.index].type
        admitted = isinstance(type, g.Tensor) and isinstance(known, g.Tensor) and type.admits(known)
        if not admitted and type != known:
            self.raise_error(f"%{operand.operand_name} is {known}, not {type}", operand.span)
        return values[operand.index]

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        """xDSL copies every value in sight for each region, so it is shown only the new ones."""
        outer = self.ssa_values
        scopes = outer.maps if isinstance(outer, ChainMap) else [outer]
        self.ssa_values = ChainMap({}, *scopes)  # pyright: ignore[reportAttributeAccessIssue]
        try:
            return super().parse_optional_region(arguments)
        finally:
            self.ssa_values = outer

    # Types and constants.

    def parse_optional_type(self) -> TypeAttribute | None:
        """A type that was read before is known by its text."""
        if (pattern := _TYPES.get(self._current_token.text)) is None:
            return super().parse_optional_type()
        match = pattern.match(self.lexer.input.content, self.pos)
        if match and (known := self._types.get(match[0])) is not None:
            self._resume_from(match.end())
            return known
        parsed = self._parse_tensor() if pattern is _TENSOR else super().parse_optional_type()
        is_fixed = not any(map(is_anonymous, getattr(parsed, "dims", ())))
        # Each bare `?` is a new size; and the pattern is blind to brackets inside quotes.
        if match and parsed is not None and is_fixed and '"' not in match[0]:
            self._types[match[0]] = parsed
        return parsed

    def _parse_tensor(self) -> g.Tensor:
        start = self.pos
        try:
            parsed = super().parse_optional_type()
            if not isinstance(parsed, g.Tensor):
                raise Invalid("a tensor needs a rank")
            return canonical(parsed)
        except Invalid as error:
            self.raise_error(str(error), start)

    def parse_optional_numbers(self) -> tuple[int | float, ...] | None:
        if (match := _NUMBERS.match(self.lexer.input.content, self.pos)) is None:
            return None
        self._resume_from(match.end() - 1)  # the lexer counts brackets
        self.parse_punctuation("]")
        return tuple(json.loads(match[0]))

    def parse_optional_str_literal(self) -> str | None:
        if (token := self._parse_optional_token(MLIRTokenKind.STRING_LIT)) is None:
            return None
        try:
            plain = "\\" not in token.text
            return token.text[1:-1] if plain else token.kind.get_string_literal_value(token.span)
        except UnicodeDecodeError:
            self.raise_error("the string's escapes are not UTF-8", token.span)

    def parse_optional_attribute(self) -> Attribute | None:
        if self._current_token.text in ("dense", "dense_resource", "sparse"):
            self.raise_error("xDSL misreads some floats in this form; write #graph.data<...>")
        return super().parse_optional_attribute()
