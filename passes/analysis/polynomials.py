"""Arithmetic read as a polynomial, so that an idiom matches however it was bracketed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ...dialects import graph as g
from ...dialects.graph import Op, Value
from ..matching import only_reader, private
from ..rule import Rewriter

Term = tuple[Value, ...]
Polynomial = dict[Term, float]
"""The coefficient of each product of values. Its factors are in the order that `term` gives."""

DEPTH = 5
MOST_TERMS = 4
_ARITHMETIC = (g.Add, g.Sub, g.Mul, g.Div, g.Pow)


def term(*factors: Value) -> Term:
    return tuple(sorted(factors, key=id))


def polynomial(b: Rewriter, value: Value) -> Polynomial:
    """`value` in terms of what lies beyond the private arithmetic that leads to it."""
    op = g.producer(value, Op)
    return (op and _of_op(b, op, DEPTH)) or {(value,): 1.0}


def _of_operand(b: Rewriter, value: Value, depth: int) -> Polynomial:
    if (number := b.uniform(value)) is not None:
        return {(): number}
    op = private(value, Op)
    return (op and _of_op(b, op, depth)) or {(value,): 1.0}


def _of_op(b: Rewriter, op: Op, depth: int) -> Polynomial | None:
    if not depth or not isinstance(op, _ARITHMETIC) or op.is_quantized:
        return None
    left, right = (_of_operand(b, x, depth - 1) for x in op.inputs)
    number = right[()] if right.keys() == {()} else None
    kind = type(op)
    if kind is g.Mul:
        result = _product(left, right)
    elif kind is g.Div:
        result = _product(left, {(): 1 / number}) if number else None
    elif kind is g.Pow:
        result = _product(left, left) if number in (2, 3) else None
        result = _product(result, left) if result and number == 3 else result
    elif left.keys().isdisjoint(right):
        result = left | {key: c if kind is g.Add else -c for key, c in right.items()}
    else:
        return None  # like terms are kept apart on purpose, as in `1 - x + 1e-8`
    return result if result and len(result) <= MOST_TERMS else None


def _product(left: Polynomial, right: Polynomial) -> Polynomial:
    result: Polynomial = {}
    for one, a in left.items():
        for other, c in right.items():
            key = term(*one, *other)
            result[key] = result.get(key, 0) + a * c
    return result


def is_about(a: float, b: float, like: Value) -> bool:
    """Whether two numbers differ by no more than a few roundings to the type of `like`."""
    return math.isclose(a, b, rel_tol=3 * float(np.finfo(like.type.dtype).eps))


def matches(found: Polynomial, wanted: Mapping[Term, float], like: Value) -> bool:
    same = found.keys() == wanted.keys()
    return same and all(is_about(found[key], c, like) for key, c in wanted.items())


def line(found: Polynomial) -> tuple[Value, float, float] | None:
    """`x`, `a` and `c`, if the polynomial is `a * x + c`."""
    terms = [key for key in found if key]
    if len(terms) != 1 or len(terms[0]) != 1:
        return None
    return terms[0][0], found[terms[0]], found.get((), 0.0)


def arithmetic_after(op: Op) -> Iterator[Op]:
    """The arithmetic ops that follow `op`, for as long as each is the only reader."""
    dims = op.result.type.dims
    for _ in range(DEPTH):
        reader = only_reader(op.result, Op)
        if not reader or not isinstance(reader, _ARITHMETIC) or reader.result.type.dims != dims:
            return
        yield (op := reader)
