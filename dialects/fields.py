"""Typed attributes, declared in an op's class body and stored as xDSL properties."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

from xdsl.ir import Operation, OpTraits, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..errors import NpucError, unknown
from .symbolic import Dim, Dims, Expr, is_anonymous
from .syntax import Literal, parse_entries, print_entries

T = TypeVar("T")
REQUIRED: Any = object()


class Invalid(NpucError):
    """These operands and attributes make no valid op."""


class Unnameable(Invalid):
    """An attribute would need a size that only the data decides."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Invalid(complaint)


class attribute(Generic[T]):
    """Declare an attribute: `axis = attribute(integer, default=-1)`."""

    def __init__(self, convert: Callable[[Any], T], default: T = REQUIRED) -> None:
        self.convert, self.default = convert, default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, op: None, owner: type) -> Self: ...
    @overload
    def __get__(self, op: Operation, owner: type) -> T: ...
    def __get__(self, op: Operation | None, owner: type) -> Any:
        if op is None:
            return self
        stored: Any = op.properties.get(self.name)
        return self.default if stored is None else stored.data


def _of_type(kind: Any, description: str, convert: Callable[[Any], T]) -> Callable[[Any], T]:
    def check(value: Any) -> T:
        if not isinstance(value, kind):
            raise Invalid(f"must be {description}, not {value!r}")
        return convert(value)

    return check


integer = _of_type((int, numbers.Integral), "an integer", int)
real = _of_type((float, numbers.Real), "a number", float)
flag = _of_type((int, numbers.Integral), "true or false", bool)
text = _of_type(str, "a string", str)
blob = _of_type(bytes, "bytes", bytes)


def number(value: Any) -> int | float:
    """An integer or a float, kept as it is: a float cannot hold every 64-bit integer."""
    return int(value) if isinstance(value, numbers.Integral) else real(value)


def dim(value: Any) -> Dim:
    if not isinstance(value, Expr):
        return integer(value)
    if is_anonymous(value):
        raise Unnameable("names a size that only the data decides")
    return value


def list_of(convert: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    def check(values: Any) -> tuple[T, ...]:
        require(hasattr(values, "__iter__") and not isinstance(values, str), "must be a list")
        return tuple(map(convert, values))

    return check


integers: Callable[[Any], tuple[int, ...]] = list_of(integer)
dims: Callable[[Any], Dims] = list_of(dim)


def one_of(*choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if text(value) not in choices:
            raise Invalid(f"has an {unknown('value', value, choices)}")
        return value

    return check


class FieldOp(Operation):
    """An xDSL operation whose properties are declared with `attribute`."""

    traits = OpTraits(tuple)
    fields: ClassVar[dict[str, attribute[Any]]] = {}

    def __init_subclass__(cls) -> None:
        members = {k: v for base in reversed(cls.__mro__) for k, v in vars(base).items()}
        cls.fields = {k: v for k, v in members.items() if isinstance(v, attribute)}

    @classmethod
    def convert(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Check attribute values, and wrap those that differ from their default."""
        properties: dict[str, Any] = {}
        for key, field in cls.fields.items():
            if key in values:
                try:
                    value = field.convert(values[key])
                except Invalid as error:
                    raise type(error)(f"attribute '{key}' {error}") from None
                if field.default is REQUIRED or repr(value) != repr(field.default):
                    properties[key] = Literal(value)
            elif field.default is REQUIRED:
                raise Invalid(f"attribute '{key}' is missing")
        for key in values.keys() - cls.fields.keys():
            raise Invalid(str(unknown("attribute", key, cls.fields)))
        return properties

    @property
    def attrs(self) -> dict[str, Any]:
        """The attributes that differ from their defaults, as Python values."""
        properties: dict[str, Any] = self.properties
        return {key: value.data for key, value in properties.items() if key in self.fields}

    def set(self, **values: Any) -> None:
        kept = {key: value for key, value in self.properties.items() if key not in self.fields}
        self.properties = self.convert(self.attrs | values) | kept

    def print_attrs(self, printer: Printer, *, omit: tuple[str, ...] = ()) -> None:
        if shown := {key: value for key, value in self.attrs.items() if key not in omit}:
            printer.print_string(" {")
            print_entries(printer, shown)
            printer.print_string("}")

    @staticmethod
    def parse_attrs(parser: Parser) -> dict[str, Any]:
        return parse_entries(parser, parser.Delimiter.BRACES)


def parse_optional_operand(parser: Parser) -> SSAValue[Any] | None:
    """Read `%name`. Its type is that of its definition, which must come first."""
    operand = parser.parse_optional_unresolved_operand()
    if operand is None:
        return None
    values = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(values):
        parser.raise_error(f"%{operand.operand_name} is not defined before this use", operand.span)
    return values[operand.index]


def parse_operand(parser: Parser) -> SSAValue[Any]:
    return parser.expect(lambda: parse_optional_operand(parser), "expected an operand")


def parse_operands(parser: Parser) -> list[SSAValue[Any]]:
    found = parser.parse_optional_undelimited_comma_separated_list(
        lambda: parse_optional_operand(parser), lambda: parse_operand(parser)
    )
    return found or []


def print_operands(printer: Printer, operands: Any) -> None:
    for position, operand in enumerate(operands):
        printer.print_string(", " if position else " ")
        printer.print_ssa_value(operand)
