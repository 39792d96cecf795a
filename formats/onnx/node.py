"""One ONNX node as its importer sees it, and the table of importers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from xdsl.ir import Attribute, OpResult, SSAValue

from ...dialects import graph as g
from ...dialects.fields import REQUIRED, Invalid, integer, integers
from ...dialects.symbolic import Dims, anonymous
from .arithmetic import SMALL, Known, Operand, Unsupported, supported
from .protos import Type, attribute_value, pb
from .state import ImportState

__all__ = ["IMPORTERS", "Imported", "Node", "converted", "importer", "resolve_axis", "supported"]

T = TypeVar("T")
Imported = Operand | Sequence[Operand]
Importer = Callable[["Node"], Imported]
IMPORTERS: dict[str, Importer] = {}
_SINGLE = OpResult, Known, SSAValue


def importer(*kinds: str) -> Callable[[Importer], Importer]:
    """Enter the function that builds graph ops for nodes of these kinds: `Name` or `domain::Name`.

    It returns the node's result or results. The node stays opaque if the function raises
    `Invalid`, leaves an attribute or an input unread, or omits a result that is used.
    """

    def enter(function: Importer) -> Importer:
        IMPORTERS.update(dict.fromkeys(kinds, function))
        return function

    return enter


def resolve_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Invalid(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


class Node:
    def __init__(
        self,
        message: pb.NodeProto,
        kind: str,
        operands: Sequence[Operand | None],
        graph: ImportState,
    ) -> None:
        self.message, self.kind, self.graph = message, kind, graph
        self.b, self.opset = graph.b, graph.header.opset
        self.operands = list(operands)
        self.attributes: dict[str, pb.AttributeProto] = {}
        """Those that have not been read."""
        for attribute in message.attribute[:]:
            self.attributes[attribute.name] = attribute
        self.unread = set(range(len(operands)))
        """The places of the inputs that have not been read, or are left out."""

    # Inputs.

    def has(self, index: int) -> bool:
        return index < len(self.operands) and self.operands[index] is not None

    def of_any_type(self, index: int) -> Operand:
        if index >= len(self.operands) or (operand := self.operands[index]) is None:
            raise Invalid(f"input {index} is missing")
        self.unread.discard(index)
        return operand

    def operand(self, index: int) -> Operand:
        """An input as `b` takes it, which lets small ops on known inputs fold."""
        operand = self.of_any_type(index)
        if type(operand) is Known or type(operand.type) is g.Tensor:
            return operand
        raise Unsupported("has a foreign type")

    def all_operands(self) -> list[Operand]:
        """Every input up to the last that is given."""
        count = len(self.operands)
        while count and self.operands[count - 1] is None:
            count -= 1
        return list(map(self.operand, range(count)))

    def input(self, index: int) -> g.Value:
        return self.b.value(self.operand(index))

    def constant(self, index: int) -> g.Array:
        known = self.operand(index)
        if type(known) is not Known or known.is_symbolic:
            raise Unsupported("needs a constant")
        return known.array

    def scalar(self, index: int) -> float:
        array = self.constant(index)
        supported(array.size == 1, "needs one element")
        return array.item()

    def sizes(self, index: int) -> Dims:
        """The integers in an input. Those that only the data decides are anonymous."""
        x = self.operand(index)
        if (x.dtype if type(x) is Known else x.type.dtype).kind not in "iu":
            raise Invalid(f"input {index} must hold integers")
        if type(x) is Known and x.array.ndim <= 1:
            supported(x.array.size <= 2**20, "is too long")
            return tuple(x.array.ravel().tolist())
        supported(x.type.is_static and x.type.rank <= 1, "needs a vector of known length")
        supported((count := integer(x.type.size)) <= SMALL, "is too long")
        return tuple(anonymous() for _ in range(count))

    def numbers(self, name: str, index: int) -> tuple[int, ...] | None:
        """A list that old opsets give as an attribute, and new ones as an optional input."""
        if not self.has(index):
            return self.get(name, integers, None)
        self.constant(index)
        return integers(self.sizes(index))

    # Attributes.

    def get(self, name: str, convert: Callable[[object], T], default: object = REQUIRED) -> T:
        if (attribute := self.attributes.pop(name, None)) is None:
            if default is REQUIRED:
                raise Invalid(f"attribute '{name}' is missing")
            return cast("T", default)
        try:
            return convert(attribute_value(attribute))
        except Invalid as error:
            raise type(error)(f"attribute '{name}' {error}") from None

    def given(self, kind: type[g.Op], *same: str, **renamed: str) -> dict[str, object]:
        """Those of these attributes that the node has, under the names that `kind` gives them."""
        if not self.attributes:
            return {}
        names = {name: name for name in same} | renamed
        return {
            ours: self.get(theirs, kind.fields[ours].convert)
            for ours, theirs in names.items()
            if theirs in self.attributes
        }

    def ignore(self, *names: str) -> None:
        """Pass over attributes that change nothing in this form of the op."""
        for name in names:
            self.attributes.pop(name, None)

    def axis(self, name: str, default: object, rank: int) -> int:
        return resolve_axis(self.get(name, integer, default), rank)

    # Results.

    def uses(self, index: int) -> bool:
        """Whether anything reads this result."""
        outputs = self.message.output
        return index < len(outputs) and outputs[index] in self.graph.used

    def keep(self, *types: Type) -> Sequence[g.Value]:
        """Leave the node opaque, with better result types than ONNX would infer."""
        self.attributes.clear()
        self.unread.clear()
        return self.graph.opaque(self.message, self.operands, types)

    @property
    def declared(self) -> Sequence[Attribute]:
        """The types that the model gives the results."""
        return self.graph.declared(self.message)


def converted(convert: Importer, node: Node) -> Sequence[Operand]:
    """Build a node from graph ops, or raise `Invalid` if they would leave any of it out."""
    results = convert(node)
    results = [results] if isinstance(results, _SINGLE) else results
    if node.attributes or (node.unread and any(map(node.has, node.unread))):
        raise Unsupported("has more than is known")
    for index in range(len(results), len(node.message.output)):
        supported(not node.uses(index), "has more results than are known")
    return results
