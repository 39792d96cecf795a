"""The base of every graph op. An op is written once; every stage derives its work from that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

from xdsl import irdl
from xdsl.dialects.builtin import TensorType, UnitAttr
from xdsl.ir import Attribute, Operation, OpOperands, OpResult, OpTraits, SSAValue, SSAValues
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Commutative, MemoryEffect, NoMemoryEffect, OpTrait, Pure

from ...errors import NpucError, unknown
from ..fields import (
    FieldOp,
    Invalid,
    OperandDefinition,
    ResultDefinition,
    attribute,
    by_class,
    one_of,
    parse_operand,
    parse_operands,
    print_operands,
    require,
    take_discardable,
)
from ..symbolic import Dims, Expr, is_anonymous
from .access import Access, Box
from .traits import (
    Canonicalized,
    DecodesWeights,
    Engine,
    IsElementwise,
    IsSpatial,
    IsView,
    Renames,
    RunsOn,
)
from .types import Array, Element, Encoded, Tensor, Value, as_element, element_text, tensor

OPS: dict[str, type[Op]] = {}
"""Every graph op by name. Defining a subclass of `Op` with a `name` enters it."""

MANY = 2**31
_PREDICATED = "predicated"
_MOST_RECENT = 4096
_recent: dict[tuple[object, ...], tuple[Sequence[Attribute], object]] = {}
"""Result types, by the identities of what they follow from. Each entry keeps those alive."""


def _has(trait: type[OpTrait]) -> by_class[bool]:
    return by_class(lambda kind: kind.has_trait(trait))


def _engine(kind: type[Op]) -> Engine:
    said = [trait for trait in kind.traits.gen_traits() if isinstance(trait, RunsOn)]
    return said[0].engine if said else "vector"  # a class's own traits come before its bases'


def _is_pure(kind: type[Op]) -> bool:
    return all(isinstance(t, NoMemoryEffect) for t in kind.get_traits_of_type(MemoryEffect))


def _pure_unless_said(traits: OpTraits) -> OpTraits:
    def completed() -> tuple[OpTrait, ...]:
        said = traits.gen_traits()
        return said if any(isinstance(t, MemoryEffect) for t in said) else (*said, Pure())

    return OpTraits(completed)


class _Operands(OpOperands):
    """xDSL's view of an op's operands. A write through it also reaches the op's `inputs`."""

    def __setitem__(self, idx: int, operand: SSAValue) -> None:
        super().__setitem__(idx, operand)
        cast("Op", self._op).note_inputs(tuple(iter(self)))


_set_operands: Callable[[Operation, Sequence[SSAValue]], None] = vars(Operation)["operands"].fset


class Op(FieldOp):
    """`%y = graph.name %a, %b {key = value} if %predicate : type`

    A primitive gives `infer` and `evaluate`, and `reads` if it can be tiled. A composite gives
    `infer` and `decompose`. An op may be a composite in some forms and a primitive in others.
    It is `Pure` unless it has a trait that states its effects.
    """

    traits = irdl.traits_def(Canonicalized())
    is_pure = by_class(_is_pure)
    commutative = _has(Commutative)
    is_elementwise = _has(IsElementwise)
    is_view = _has(IsView)
    renames = _has(Renames)
    decodes = _has(DecodesWeights)
    is_spatial = _has(IsSpatial)
    engine = by_class(_engine)
    _follows_from_types = by_class(lambda kind: kind.__module__.startswith(f"{__package__}."))
    """A plug-in's `infer` may look further, as at a constant operand's values."""

    arity: ClassVar[int | tuple[int, int]] = 1
    """How many operands it takes, or the least and the most."""
    onnx: ClassVar[str | None] = None
    """The ONNX op, as `Name` or `domain::Name`, that has the same operands and attributes."""
    sets_element: ClassVar[bool] = False
    """Whether its purpose is to give the result another element type."""
    takes_rowwise: ClassVar[bool] = False
    """Whether an operand may have a row-wise type, whose last bytes are not elements."""
    widens: ClassVar[bool] = False
    """Whether a composite computes in float32 when it is given float16."""
    combine: ClassVar[Callable[..., Array] | None] = None
    """Joins the results over two parts of `reduction`. It is called as a ufunc is, with `out`."""

    rounding = attribute(one_of("even", "single", "double"), default="even")
    """For quantised types: ONNX's float arithmetic, or one of TFLite's fixed-point roundings."""

    if TYPE_CHECKING:
        inputs: tuple[Value, ...]
        """The operands, without the predicate. No member is read more, so it is kept ready."""

    def __init_subclass__(cls) -> None:
        if OperandDefinition in map(type, vars(cls).values()):
            cls.arity = vars(cls).get("arity", (0, MANY))  # IRDL counts them
        super().__init_subclass__()
        if "name" in vars(cls):
            require(cls.name not in OPS, f"an op named {cls.name} exists already")
            OPS[cls.name], cls.traits = cls, _pure_unless_said(cls.traits)

    @classmethod
    def implied_definitions(cls) -> dict[str, object]:
        defined = set(map(type, cls.definitions.values()))
        implied: dict[str, object] = {_PREDICATED: irdl.opt_prop_def(UnitAttr)}
        if OperandDefinition not in defined:
            least = cls.arity if isinstance(cls.arity, int) else cls.arity[0]
            for name in ("x", *(f"operand{k}" for k in range(1, least)))[:least]:
                implied[name] = irdl.operand_def(TensorType)
            if isinstance(cls.arity, int):
                implied["predicate"] = irdl.opt_operand_def(TensorType)
            else:
                implied["other_operands"] = irdl.var_operand_def(TensorType)
        if ResultDefinition not in defined:
            implied["outputs"] = irdl.var_result_def(TensorType)
        return implied

    def __init__(self, *inputs: SSAValue, element: Any = None, **attrs: Any) -> None:
        """`Transpose(x, perm=(1, 0))` infers its result. IRDL's own keywords work too."""
        if "result_types" in attrs:
            super().__init__(**attrs)
        else:
            Operation.__init__(self, operands=inputs, properties=self.convert(attrs))
            self.infer_results(element, None)

    # What an op defines.

    def infer(self, *operands: Any, **_: Any) -> Tensor | Sequence[Tensor]:
        """Give the result types for these operand types, or raise `Invalid`."""
        raise NpucError(f"the op {self.name} does not define `infer`")

    def evaluate(self, *operands: Any, **_: Any) -> Any:
        """Compute a primitive's result from NumPy arrays, without changing them."""
        raise NpucError(f"the op {self.name} defines neither `evaluate` nor `decompose`")

    def decompose(self, *builder_and_operands: Any, **_: Any) -> Value | Sequence[Value] | None:
        """Build the same results from simpler ops with a `Builder`; a primitive gives None."""
        return None

    def reads(self) -> Sequence[Access]:
        """What a box of the result reads of each operand; by default, all of it."""
        return [(None,) * value.type.rank for value in self.inputs]

    def reduction(self) -> Dims:
        """The sizes of the axes that `combine` can join over. `reads` numbers them last."""
        return ()

    def tile(self, box: Box, operand_boxes: Sequence[Box]) -> Callable[..., Array]:
        """Give the function that computes `box` of the result from those boxes of the operands.

        An elementwise op is given no boxes.
        """
        return self.evaluate

    def prepared(self, position: int, constant: Array) -> Array:
        """A constant operand in the form that `tile` takes most quickly, for many runs to share."""
        return constant

    def work(self) -> int:
        """Operations for each point of the op's axes; multiply-accumulates on the MAC array."""
        return 1

    def permuted(self, perm: Sequence[int]) -> dict[str, Any] | None:
        """The attributes with which `op(transpose(x, perm))` is `transpose(op(x), perm)`."""
        return None

    # What every op has.

    @classmethod
    def make(
        cls,
        inputs: Sequence[SSAValue[Any]],
        attrs: dict[str, Any],
        *,
        element: Any = None,
        predicate: SSAValue[Any] | None = None,
        types: Sequence[Attribute] | None = None,
    ) -> Self:
        """Make a detached op. `element` chooses the result's element type where the op lets it."""
        op = cls.create(operands=inputs, properties=cls.convert(attrs))
        op.infer_results(element, types)
        if predicate is not None:
            op.predicate = predicate
        return op

    def remade(self, inputs: Sequence[SSAValue[Any]], element: Any = None) -> Self:
        """Make a detached op of this kind and with these attributes, on other operands."""
        properties = self.properties.copy()
        properties.pop(_PREDICATED, None)
        op = self.create(operands=inputs, properties=properties)
        op.infer_results(element, None)
        return op

    def infer_results(self, element: Any, declared: Sequence[Attribute] | None) -> None:
        """Give a new op its results. One that is refused leaves no use behind."""
        try:
            self._element = None if element is None else as_element(element)
            types = self._inferred() if declared is None else self.result_types_for(declared)
        except BaseException:
            self.drop_all_references()
            raise
        self.results = SSAValues([OpResult(t, self, i) for i, t in enumerate(types)])

    def _inferred(self) -> Sequence[Attribute]:
        """Models repeat their layers, so the result types of recent ops are remembered."""
        if self.regions or not (self.inputs and self._follows_from_types):
            return self.result_types_for(None)
        # Types and properties are interned, and their own hashes are slow.
        given = self._element, *self.properties.values(), *[value.type for value in self.inputs]
        key = type(self), *self.properties, *map(id, given)
        if (found := _recent.get(key)) is None:
            if len(_recent) >= _MOST_RECENT:
                _recent.clear()
            found = _recent[key] = self.result_types_for(None), given
        return found[0]

    @property
    def element(self) -> Element | None:
        """The element type asked of the result, for `infer` to use."""
        return self.result.type.element if self.results else self._element

    def result_types_for(self, declared: Sequence[Any] | None) -> Sequence[Attribute]:
        """Infer the result types, and reconcile them with those that the user wrote."""
        inputs, arity = self.inputs, self.arity
        least, most = (arity, arity) if isinstance(arity, int) else arity
        if not least <= len(inputs) <= most:
            wanted = least if least == most else f"{least} or more" if most == MANY else None
            raise Invalid(f"takes {wanted or f'{least} to {most}'} operands, not {len(inputs)}")
        types = [value.type for value in inputs]
        for known in (*types, *declared) if declared else types:
            if not isinstance(known, Tensor):  # pyright: ignore[reportUnnecessaryIsInstance]
                raise Invalid(f"works on ranked tensors, not {known}")
        for known in types:
            if known.is_encoded and not known.quantization and not self.takes_rowwise:
                raise Invalid("does not take row-wise types")
        if declared and not self.results:
            self._element = declared[0].element
        inferred = self.infer(*types)
        inferred = [inferred] if isinstance(inferred, Tensor) else inferred
        if declared is None:
            return inferred
        check_count(declared, inferred)
        return list(map(refined, declared, inferred))

    def common_element(self, *operands: Tensor) -> Element:
        """The one element type of `operands`. On quantised types the result may have its own."""
        first = operands[0]
        if first.is_encoded and all(operand.quantization for operand in operands):
            return self.element if isinstance(self.element, Encoded) else first.element
        for operand in operands:
            if operand.is_encoded or operand.dtype != first.dtype:
                listed = ", ".join(element_text(operand.element) for operand in operands)
                raise Invalid(f"operands must have one element type, not {listed}")
        return first.element

    def __post_init__(self) -> None:
        if _PREDICATED in self.properties:  # xDSL sets the properties after the operands
            self.inputs = self.inputs[:-1]
        super().__post_init__()

    @property
    def operands(self) -> OpOperands:
        return _Operands(self)

    @operands.setter
    def operands(self, new: Sequence[SSAValue]) -> None:
        _set_operands(self, new := tuple(new))
        self.note_inputs(new)

    def note_inputs(self, operands: tuple[Any, ...]) -> None:
        is_predicated = _PREDICATED in getattr(self, "properties", ())
        self.inputs = operands[:-1] if is_predicated else operands

    @property
    def x(self) -> Value:
        """The first operand."""
        return self.inputs[0]

    @property
    def result(self) -> Value:
        return next(iter(self.results))  # pyright: ignore[reportReturnType]

    @property
    def outputs(self) -> SSAValues[Value]:
        """The results."""
        return self.results  # pyright: ignore[reportReturnType]

    @property
    def output_types(self) -> list[Tensor]:
        return [value.type for value in self.outputs]

    @property
    def predicate(self) -> Value | None:
        """A hint that the result is not needed where it is false. Ignoring it is always right."""
        return self.operands[-1] if _PREDICATED in self.properties else None  # pyright: ignore[reportReturnType]

    @predicate.setter
    def predicate(self, value: SSAValue[Any] | None) -> None:
        if value is None:
            self.properties.pop(_PREDICATED, None)
            self.operands = self.inputs
        else:
            self.properties[_PREDICATED] = UnitAttr()
            self.operands = (*self.inputs, value)

    @property
    def names_sizes(self) -> bool:
        """Whether an attribute holds a dynamic size."""
        values = (v for a in self.attrs.values() for v in (a if isinstance(a, tuple) else (a,)))
        return Expr in map(type, values)

    @property
    def is_quantized(self) -> bool:
        for value in self.inputs + self.results:  # noqa: SIM110, as `any` is twice as slow
            if getattr(value.type, "is_encoded", False):
                return True
        return False

    def verify_definition(self) -> None:
        """Check all that IRDL can, which is all but the type rule."""
        require(_PREDICATED not in self.properties or self.operands, "lacks its predicate")
        super().verify_()

    def verify_(self) -> None:
        self.verify_definition()
        self.result_types_for(self.result_types)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.inputs)
        self.print_attrs(printer)
        self.print_tail(printer)

    def print_tail(self, printer: Printer) -> None:
        if self.predicate is not None:
            printer.print_string(" if ")
            printer.print_ssa_value(self.predicate)
        printer.print_string(" : ")
        printer.print_list(self.result_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        inputs, attrs = parse_operands(parser), cls.parse_attrs(parser)
        predicate, types = cls.parse_tail(parser)
        discardable = take_discardable(attrs)
        op = cls.make(inputs, attrs, predicate=predicate, types=types)
        op.attributes = discardable
        return op

    @staticmethod
    def parse_tail(parser: Parser) -> tuple[SSAValue[Any] | None, list[Any]]:
        predicate = parse_operand(parser) if parser.parse_optional_keyword("if") else None
        parser.parse_punctuation(":", " before the result type")
        return predicate, parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_type
        )


def check_count(declared: Sequence[object], inferred: Sequence[object]) -> None:
    if len(declared) != len(inferred):
        raise Invalid(f"has {len(inferred)} result(s), not {len(declared)}")


def refined(declared: Tensor, inferred: Tensor) -> Tensor:
    """A result's type, from the one that the user wrote and the one that follows from the op."""
    if declared is inferred:
        return declared
    if not declared.admits(inferred):
        raise Invalid(f"the result type is {inferred}, not {declared}")
    pairs = zip(declared.dims, inferred.dims, strict=True)
    # A written expression refines an inferred one, but never a number.
    dims = [
        found if is_anonymous(given) or isinstance(found, int) else given for given, found in pairs
    ]
    return tensor(declared.element, dims, declared.alignment)


def op_names(listed: str) -> list[str]:
    """The ops in a list such as `add+graph.clamp`, as users write it."""
    words = listed.replace("+", " ").replace(",", " ").split()
    names = [word if "." in word else f"graph.{word}" for word in words]
    for name in names:
        if name not in OPS:
            raise unknown("op", name, OPS)
    return names


def check_axis(axis: int, rank: int) -> None:
    require(0 <= axis < rank, f"axis {axis} is out of range for rank {rank}")


OpT = TypeVar("OpT", bound=Operation)


def producer(value: SSAValue[Any], kind: type[OpT]) -> OpT | None:
    """The op that makes `value`, if it is of this kind."""
    owner = value.owner
    return owner if isinstance(owner, kind) else None
