"""The nodes and constants of an ONNX graph that is being written, each written once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from xdsl.ir import Attribute, OpResult, SSAValue

from ...dialects import graph as g
from ...dialects.fields import Invalid
from ...dialects.graph.constants import Payload
from .header import Header
from .protos import pb

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Input: TypeAlias = "str | SSAValue | ArrayLike | None"
"""A working name, a value, the elements of a constant, or None for an absent input."""
SHARED_ELEMENTS = 64
"""Equal constants of up to this size are stored once."""
_VALUES = OpResult, SSAValue
"""Most are results, and a test for an abstract class is slow."""

SINCE = {
    **{"Expand": 8, "ConstantOfShape": 9, "Where": 9, "Erf": 9, "IsNaN": 9, "Sign": 9},
    **{"IsInf": 10, "Mod": 10, "ConvInteger": 10, "MatMulInteger": 10},
    **{"CumSum": 11, "GatherElements": 11, "GatherND": 11, "Range": 11, "Round": 11},
    **dict.fromkeys(("Sinh", "Cosh", "Asinh", "Acosh", "Atanh"), 9),
    **dict.fromkeys(("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot"), 18),
    **{"BitShift": 11, "Einsum": 12, "Expm1": 29, "Log1p": 29},
    **{"GreaterOrEqual": 12, "LessOrEqual": 12, "HardSwish": 14, "Trilu": 14, "CastLike": 15},
    **{"LayerNormalization": 17, "Mish": 18, "Gelu": 20, "GroupNormalization": 21},
    **{"RMSNormalization": 23, "Swish": 24},
}
"""The first opset that has each op, as npuc reads and writes it, where that is after 7."""


class Line(NamedTuple):
    """A node to be. Its values have working names until the whole graph is known."""

    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, object]
    layer: str | None = None
    message: pb.NodeProto | None = None
    """An opaque node."""
    reads: Sequence[str] = ()
    """The names that `message` has for the inputs."""
    bodies: Mapping[str, InnerGraph] | None = None
    """The graphs among its attributes."""


Port = tuple[str, Attribute]
"""The working name and the type of an inner graph's input or output."""


class InnerGraph(NamedTuple):
    """An inner graph to be. Its constants are the main graph's."""

    inputs: Sequence[Port]
    lines: Sequence[Line]
    outputs: Sequence[Port]
    name: str = ""
    doc: str | None = None


def nested(lines: Iterable[Line]) -> Iterator[Line]:
    """These lines, and those inside them."""
    for line in lines:
        yield line
        for body in line.bodies.values() if line.bodies else ():
            yield from nested(body.lines)


def live(lines: Sequence[Line], outputs: Sequence[str]) -> list[Line]:
    needed, kept = set(outputs), list[Line]()
    for line in reversed(lines):
        if not needed.isdisjoint(line.outputs):
            needed.update(line.inputs)
            if line.bodies:
                needed.update(*(inner.inputs for inner in nested([line])))
            kept.append(line)
    return kept[::-1]


class Lines:
    def __init__(self, header: Header, opset: int) -> None:
        self.header, self.opset = header, opset
        self.lines: list[Line] = []
        self.names: dict[SSAValue, str] = {}
        self.constants: dict[str, tuple[g.Array, str, pb.TensorProto | None]] = {}
        """The data and preferred name of each, and its header if it has a foreign type."""
        self.layer: str | None = None
        self.memo: MutableMapping[Hashable, Any] = {}
        """What has been written, so that it is written once. Exporters may add their own keys."""
        self.is_inner = False
        """Whether an inner graph is being written."""
        self._stored: dict[Hashable, str] = {}
        self._count = 0
        self._is_pure = True

    def fresh(self) -> str:
        self._count += 1
        return f"%{self._count}"

    def fresh_names(self, count: int) -> tuple[str, ...]:
        return tuple(self.fresh() for _ in range(count))

    def name(self, operand: Input) -> str:
        """The working name of a value, or of a constant with these elements. None is no input."""
        if operand is None or isinstance(operand, str):
            return operand or ""
        if not isinstance(operand, _VALUES):
            return self.constant(np.asarray(operand), "constant")
        if (name := self.names.get(operand)) is None:
            if not isinstance(owner := operand.owner, g.Constant):
                raise Invalid("reads a value that is defined after it")
            self.names[operand] = name = self.constant(owner.array, g.layer_name(owner))
        return name

    def constant(self, array: g.Array, label: str) -> str:
        key = (array.dtype, array.shape, array.tobytes()) if array.size <= SHARED_ELEMENTS else 0
        if not key and self.is_inner:  # each region has its own copy, which no rule can merge
            key = Payload(array)
        if not key or key not in self._stored:
            self._stored[key] = name = self.fresh()
            self.constants[name] = array, label.removeprefix("graph."), None
        return self._stored[key]

    def node(self, kind: str, *operands: Input, **attributes: object) -> str:
        """Write a node, unless an equal one exists. Attributes that are None are left out."""
        return self._written(kind, 1, operands, attributes)[0]

    def nodes(self, kind: str, count: int, *operands: Input, **attributes: object) -> Sequence[str]:
        return self._written(kind, count, operands, attributes)

    def _written(
        self, kind: str, count: int, operands: Sequence[Input], attributes: Mapping[str, object]
    ) -> Sequence[str]:
        if kind in SINCE:
            self.require(SINCE[kind], kind)
        inputs = tuple(map(self.name, operands))
        while inputs and not inputs[-1]:
            inputs = inputs[:-1]
        spelt = ""
        if attributes:
            attributes = {key: value for key, value in attributes.items() if value is not None}
            arrays = [v.tobytes() for v in attributes.values() if isinstance(v, np.ndarray)]
            spelt = repr((attributes, arrays)) if attributes else ""
        key = kind, count, inputs, spelt
        if not (self._is_pure and (outputs := self.memo.get(key))):
            self.memo[key] = outputs = (self.fresh(),) if count == 1 else self.fresh_names(count)
            self.lines.append(Line(kind, inputs, outputs, attributes, self.layer))
        return outputs

    def holder(
        self,
        kind: str,
        count: int,
        operands: Sequence[Input],
        bodies: Mapping[str, InnerGraph],
        **attributes: object,
    ) -> Sequence[str]:
        """Write a node that holds graphs."""
        inputs, outputs = tuple(map(self.name, operands)), self.fresh_names(count)
        self.lines.append(Line(kind, inputs, outputs, attributes, self.layer, bodies=bodies))
        return outputs

    def has(self, kind: str) -> bool:
        return self.opset >= SINCE.get(kind, 0)

    def require(self, opset: int, what: str) -> None:
        if self.opset < opset:
            raise Invalid(f"needs opset {opset} for {what}, and the model's is {self.opset}")
