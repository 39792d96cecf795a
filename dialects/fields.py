"""The short form of an IRDL op: typed properties that read and write as Python values."""

from __future__ import annotations

import numbers
from abc import ABCMeta
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, overload

from xdsl import irdl
from xdsl.dialects.builtin import UNKNOWN_LOC, LocationAttr
from xdsl.ir import Attribute, Block, IRNode, Operation, OpTraits, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ..errors import NpucError, unknown
from .properties import as_attribute, value_of
from .symbolic import Dim, Dims, Expr, is_anonymous
from .syntax import parse_entries, print_entries

T = TypeVar("T")
REQUIRED: Any = object()

# IRDL lets a class hold nothing but definitions, methods and properties.
if TYPE_CHECKING:

    class _Member: ...

else:
    _Member = property


class Invalid(NpucError, VerifyException):
    """These operands and attributes make no valid op."""


class Unnameable(Invalid):
    """An attribute would need a size that only the data decides."""


def require(condition: object, complaint: str, *shown: object) -> None:
    """Refuse an op. What is costly to print, such as a type, can be given for each `{}`."""
    if not condition:
        raise Invalid(complaint.format(*shown) if shown else complaint)


class by_class(_Member, Generic[T]):
    """A fact about an op's class, worked out once."""

    def __init__(self, find: Callable[[Any], T]) -> None:
        self.find = cache(find)

    def __get__(self, op: object, owner: type) -> T:
        return self.find(owner)


@dataclass(frozen=True)
class _Converts(irdl.AttrConstraint[Attribute]):
    """The attributes whose values a field takes."""

    check: Callable[[object], object]

    def verify(self, attr: Attribute, constraint_context: irdl.VerificationContext) -> None:
        self.check(value_of(attr))

    def mapping_type_vars(self, type_var_mapping: object) -> Self:
        return self


class attribute(_Member, Generic[T]):
    """Declare a property: `axis = attribute(integer, default=-1)`."""

    def __init__(self, convert: Callable[[Any], T], default: T = REQUIRED) -> None:
        self.convert, self.default = convert, default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        define = irdl.prop_def if self.default is REQUIRED else irdl.opt_prop_def
        setattr(owner, _stored_name(name), define(_Converts(self.checked), prop_name=name))

    def checked(self, value: object) -> T:
        try:
            return self.convert(value)
        except Invalid as error:
            raise type(error)(f"attribute '{self.name}' {error}") from None

    @overload
    def __get__(self, op: None, owner: type) -> Self: ...
    @overload
    def __get__(self, op: Operation, owner: type) -> T: ...
    def __get__(self, op: Operation | None, owner: type) -> Self | T:
        if op is None:
            return self
        stored = op.properties.get(self.name)
        return self.default if stored is None else value_of(stored)

    def __set__(self, op: FieldOp, value: T) -> None:
        op.set(**{self.name: value})


def _stored_name(field: str) -> str:
    return f"_{field}_property"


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


def _list_of_sizes(convert: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    in_turn = list_of(convert)

    def check(values: Any) -> tuple[Any, ...]:
        is_plain = type(values) in (tuple, list) and {int}.issuperset(map(type, values))
        return tuple(values) if is_plain else in_turn(values)

    return check


integers: Callable[[Any], tuple[int, ...]] = _list_of_sizes(integer)
dims: Callable[[Any], Dims] = _list_of_sizes(dim)


def one_of(*choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if text(value) not in choices:
            raise Invalid(f"has an {unknown('value', value, choices)}")
        return value

    return check


OperandDefinition = type(irdl.operand_def())
ResultDefinition = type(irdl.result_def())
_PropertyDefinition = type(irdl.prop_def())
_DEFINITIONS = (
    OperandDefinition,
    ResultDefinition,
    _PropertyDefinition,
    type(irdl.attr_def()),
    type(irdl.region_def()),
)
_READ_BY_IRDL = frozenset(
    ["name", "traits", "irdl_options", "assembly_format", "custom_directives", "_abc_impl"]
)


def _inherited(cls: type, table: str) -> dict[str, Any]:
    """What the bases have entered in a table, but for the names that `cls` redefines."""
    entries: dict[str, Any] = {}
    for base in reversed(cls.__bases__):
        entries |= getattr(base, table, {})
    for key in entries.keys() & vars(cls):
        del entries[key]
    return entries


class _Accessor(_Member):
    """Stands for one of IRDL's accessors, which it puts in its own place when first used."""

    def __init__(self, key: str) -> None:
        self.key = key

    def __get__(self, op: FieldOp | None, owner: type[FieldOp]) -> Any:
        if op is None:
            return self
        setattr(owner, self.key, vars(owner.as_irdl())[self.key])
        return getattr(op, self.key)

    def __set__(self, op: FieldOp, value: object) -> None:
        self.__get__(op, type(op))
        setattr(op, self.key, value)


class _PlainChecks(ABCMeta):
    """No class is registered as a virtual op, so type checks can skip the slow look for one."""

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


class FieldOp(irdl.IRDLOperation, metaclass=_PlainChecks):
    """An IRDL op that needs no decorator, and may have `attribute`s and plain class settings.

    Its body may also hold xDSL's own `operand_def`, `region_def`, `traits_def` and their kin.
    """

    if TYPE_CHECKING:
        fields: ClassVar[Mapping[str, attribute[Any]]]
        definitions: ClassVar[Mapping[str, object]]
        """Those that the class or its bases made with xDSL's own functions."""
    else:
        # By identity, as xDSL's, but with no call into Python for each look-up.
        __eq__, __hash__ = object.__eq__, object.__hash__

    def __init_subclass__(cls) -> None:
        own = dict(vars(cls))
        fields, definitions = _inherited(cls, "fields"), _inherited(cls, "definitions")
        settings: dict[str, Any] = {"fields": fields, "definitions": definitions}
        for key, value in own.items():
            if key in _READ_BY_IRDL or key.startswith("__"):
                continue
            if isinstance(value, attribute):
                fields[key] = value
            elif isinstance(value, _DEFINITIONS):
                if not isinstance(getattr(value, "param", None), _Converts):
                    definitions[key] = value
            elif not (hasattr(value, "__get__") or key.isupper()):
                settings[key] = value
        for key, value in settings.items():
            setattr(cls, key, staticmethod(value))  # which reads as the value, and IRDL allows
            own.get("__annotations__", {}).pop(key, None)  # as it does no lower-case `ClassVar`
        parts = [own.get("traits"), *(getattr(base, "traits", None) for base in cls.__bases__)]
        cls.traits = OpTraits(lambda: tuple(t for part in parts if part for t in part.gen_traits()))

    @classmethod
    def implied_definitions(cls) -> dict[str, object]:
        """The IRDL definitions that follow from a class's settings."""
        return {}

    @classmethod
    @cache
    def as_irdl(cls) -> type[irdl.IRDLOperation]:
        """Its twin in xDSL's long form. It is made on first use, as few ops need one."""
        implied = cls.implied_definitions()
        members = {_stored_name(key): _definition_of(cls, key) for key in cls.fields}
        members |= {**implied, **cls.definitions, "name": cls.name, "traits": cls.traits}
        members["irdl_options"] = getattr(cls, "irdl_options", ())
        twin = irdl.irdl_op_definition(type(cls.__name__, (irdl.IRDLOperation,), members))
        for key in implied:
            if not hasattr(cls, key):
                setattr(cls, key, vars(twin)[key])
        return twin

    @classmethod
    def get_irdl_definition(cls) -> irdl.OpDef:
        return cls.as_irdl().get_irdl_definition()

    @classmethod
    def create(
        cls,
        *,
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        properties: Mapping[str, Attribute] = {},
        attributes: Mapping[str, Attribute] = {},
        location: LocationAttr | None = UNKNOWN_LOC,  # xDSL would import it for each op
        successors: Sequence[Block] = (),
        regions: Sequence[Region] = (),
    ) -> Self:
        op = cls.__new__(cls)
        Operation.__init__(
            op,
            operands=operands,
            result_types=result_types,
            properties=properties,
            attributes=attributes,
            location=location,
            successors=successors,
            regions=regions,
        )
        return op

    def __post_init__(self) -> None:
        if self.definitions and self._has_defaults:
            super().__post_init__()

    @by_class
    def _has_defaults(cls: type[FieldOp]) -> bool:  # pyright: ignore[reportGeneralTypeIssues]
        """Whether IRDL has properties to fill in. Asking it also installs the accessors."""
        if "get_irdl_definition" in vars(cls):  # xDSL's decorator has installed them
            return True
        for key in cls.definitions:
            setattr(cls, key, _Accessor(key))
        return any(getattr(d, "default_value", None) is not None for d in cls.definitions.values())

    @by_class
    def raw_properties(cls: type[FieldOp]) -> frozenset[str]:  # pyright: ignore[reportGeneralTypeIssues]
        """Those made with `prop_def`, whose values are attributes as they stand."""
        definitions = cls.definitions.items()
        return frozenset(key for key, made in definitions if isinstance(made, _PropertyDefinition))

    @classmethod
    def convert(cls, values: dict[str, Any]) -> dict[str, Attribute]:
        """Check attribute values, and make properties of those that differ from their default."""
        properties: dict[str, Attribute] = {}
        fields, unread = cls.fields, len(values)
        for key, field in fields.items():
            if key in values:
                value, default, unread = field.checked(values[key]), field.default, unread - 1
                if value is not default and (default is REQUIRED or _differs(value, default)):
                    properties[key] = as_attribute(value)
            elif field.default is REQUIRED:
                raise Invalid(f"attribute '{key}' is missing")
        for key in values.keys() - fields.keys() if unread else ():
            if key not in cls.raw_properties:
                raise Invalid(str(unknown("attribute", key, [*fields, *cls.raw_properties])))
            properties[key] = values[key]
        return properties

    @property
    def attrs(self) -> dict[str, Any]:
        """The properties that differ from their defaults. An `attribute` gives its Python value."""
        if not self.properties:
            return {}
        fields, raw = self.fields, self.raw_properties
        return {
            key: value_of(stored) if key in fields else stored
            for key, stored in self.properties.items()
            if key in fields or key in raw
        }

    def set(self, **values: Any) -> None:
        kept = {key: value for key, value in self.properties.items() if key not in self.fields}
        self.properties = kept | self.convert(self.attrs | values)

    def verify_(self) -> None:
        for key in self.attributes:
            # As in MLIR, a discardable attribute has a dialect's prefix. Any other is a slip.
            require("." in key or key in self.definitions, f"has the unknown attribute '{key}'")
        self.get_irdl_definition().verify(self)

    def is_structurally_equivalent(
        self, other: IRNode, context: dict[IRNode | SSAValue, IRNode | SSAValue] | None = None
    ) -> bool:
        """Unlike xDSL's, this sees result types, so `cse` keeps apart regions that differ so."""
        same_types = isinstance(other, Operation) and self.result_types == other.result_types
        return same_types and super().is_structurally_equivalent(other, context)

    def print_attrs(self, printer: Printer, *, omit: tuple[str, ...] = ()) -> None:
        """Print the properties, and then any discardable attributes, in one dictionary."""
        shown = {key: value for key, value in self.attrs.items() if key not in omit}
        if shown or self.attributes:
            printer.print_string(" {")
            print_entries(printer, shown | self.attributes)
            printer.print_string("}")

    @classmethod
    def parse_attrs(cls, parser: Parser) -> dict[str, Any]:
        return parse_entries(parser, parser.Delimiter.BRACES, cls.raw_properties)


def _differs(value: object, other: object) -> bool:
    """Equal values may still differ, as 0.0 and -0.0 do."""
    return value != other or repr(value) != repr(other)


def _definition_of(cls: type, field: str) -> object:
    return next(vars(base)[_stored_name(field)] for base in cls.__mro__ if field in vars(base))


def take_discardable(entries: dict[str, Any]) -> dict[str, Attribute]:
    """Remove from what `parse_attrs` read the attributes that have a dialect's prefix."""
    return {key: entries.pop(key) for key in tuple(entries) if "." in key}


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


def print_operands(printer: Printer, operands: Iterable[SSAValue]) -> None:
    for position, operand in enumerate(operands):
        printer.print_string(", " if position else " ")
        printer.print_ssa_value(operand)
