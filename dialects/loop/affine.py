"""Expressions over loop indices: as the affine maps that ops store, and as text."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from operator import add

from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..fields import Invalid, parse_optional_operand, require
from ..symbolic import Atom, Dim, Dims, Expr, floordiv, symbol
from ..syntax import next_character
from .types import check_magnitudes

Indices = dict[str, SSAValue]
"""The loop index that each symbol stands for."""

_NOT_AFFINE = "may multiply an index only by a constant, and divide it only by a positive one"


def _apply(operator: str, a: Dim, b: Dim) -> Dim:
    if operator in ("+", "-"):
        return a + b if operator == "+" else a - b
    if operator == "*":
        require(isinstance(a, int) or isinstance(b, int), _NOT_AFFINE)
        return a * b
    require(isinstance(b, int) and b > 0, _NOT_AFFINE)
    if operator == "ceildiv":
        return floordiv(a + b - 1, b)
    return floordiv(a, b) if operator == "floordiv" else a - floordiv(a, b) * b


def terms(dim: Expr) -> list[tuple[Atom, int]]:
    """Each index or quotient in a sum, with its factor."""
    require(all(len(monomial) <= 1 for monomial in dim.terms), _NOT_AFFINE)
    found = [(monomial[0], factor) for monomial, factor in dim.terms.items() if monomial]
    for atom, _ in found:
        divides = atom.name == "floordiv" and atom.args and isinstance(atom.args[1], int)
        require(divides or not atom.args, _NOT_AFFINE)
    return found


@lru_cache(maxsize=4096)
def to_map(ends: Dims) -> tuple[AffineMapAttr, tuple[str, ...]]:
    """The map with these results, and the symbol behind each of its dimensions."""
    names: dict[str, int] = {}

    def affine(dim: Dim) -> AffineExpr:
        if not isinstance(dim, Expr):
            return AffineConstantExpr(int(dim))
        parts = [
            factor * (affine(atom.args[0]) // affine(atom.args[1]))
            if atom.args
            else factor * AffineDimExpr(names.setdefault(atom.name, len(names)))
            for atom, factor in terms(dim)
        ]
        return reduce(add, parts) + dim.terms.get((), 0)

    results = tuple(map(affine, ends))
    return AffineMapAttr(AffineMap(len(names), 0, results)), tuple(names)


def from_map(stored: AffineMapAttr) -> Dims:
    """A map's results, over the symbols `d0`, `d1` and so on. It keeps them, being slow to hash."""
    if (known := vars(stored).get("ends")) is not None:
        return known

    def symbolic(expr: AffineExpr) -> Dim:
        if isinstance(expr, AffineConstantExpr):
            check_magnitudes(expr.value)
            return expr.value
        if isinstance(expr, AffineDimExpr):
            return symbol(f"d{expr.position}")
        if isinstance(expr, AffineBinaryOpExpr):
            return _apply(expr.kind.get_token(), symbolic(expr.lhs), symbolic(expr.rhs))
        raise Invalid("takes its indices as dimensions, not symbols")

    ends = tuple(map(symbolic, stored.data.results))
    check_magnitudes(*[end for end in ends if isinstance(end, int)])
    vars(stored)["ends"] = ends
    return ends


def reach(dim: Dim, indices: Mapping[str, int]) -> int:
    """A bound on every number that arises in evaluating it, from such bounds on the indices."""
    if not isinstance(dim, Expr):
        return abs(dim)
    return abs(dim.terms.get((), 0)) + sum(
        abs(factor) * (reach(atom.args[0], indices) if atom.args else indices[atom.name])
        for atom, factor in terms(dim)
    )


@lru_cache(maxsize=4096)
def end_text(dim: Dim) -> str:
    """`8 * %d0% + 1`, or `(%d0% + 1) floordiv 2`, for `print_indexed`."""
    if not isinstance(dim, Expr):
        return str(dim)
    text = ""
    for position, (atom, factor) in enumerate(terms(dim)):
        text += (" + ", " - ")[factor < 0] if position else "-" * (factor < 0)
        text += f"{abs(factor)} * " * (abs(factor) != 1)
        if atom.args:
            top, bottom = atom.args
            is_plain = isinstance(top, Expr) and top.atom
            quotient = f"{end_text(top) if is_plain else f'({end_text(top)})'} floordiv {bottom}"
            text += quotient if factor == 1 else f"({quotient})"
        else:
            text += f"%{atom.name}%"
    constant = dim.terms.get(())
    return f"{text} {'+-'[constant < 0]} {abs(constant)}" if constant else text


def print_indexed(printer: Printer, text: str, indices: Indices) -> None:
    """Print text, with its index in the place of each `%symbol%`."""
    for position, part in enumerate(text.split("%")):
        if position % 2:
            printer.print_ssa_value(indices[part])
        else:
            printer.print_string(part)


def parse_end(parser: Parser, indices: Indices) -> Dim:
    """Read an expression in the syntax of MLIR's affine ops. The indices in it join `indices`."""

    def chain(operators: Sequence[str], operand: Callable[[], Dim]) -> Dim:
        total = operand()
        while next_character(parser) not in ",:]" and (
            found := next(filter(None, map(parser.parse_optional_characters, operators)), None)
        ):
            total = _apply(found, total, operand())
        return total

    def factor() -> Dim:
        negative = next_character(parser) == "-" and parser.parse_optional_punctuation("-")
        if (value := parser.parse_optional_integer(False, False)) is not None:
            return -value if negative else value
        if (index := parse_optional_operand(parser)) is not None:
            name = next((k for k, known in indices.items() if known is index), f"d{len(indices)}")
            indices[name], inner = index, symbol(name)
        else:
            parser.parse_punctuation("(", " or a number or a loop's index")
            inner = parse_end(parser, indices)
            parser.parse_punctuation(")")
        return -inner if negative else inner

    return chain("+-", lambda: chain(("*", "floordiv", "ceildiv", "mod"), factor))
