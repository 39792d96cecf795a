"""The table of vetted ops, and what a kernel is given."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, Protocol, TypeAlias, TypeVar, get_args, get_origin

import numpy as np
from xdsl.ir import Block

from ....dialects import graph as g
from ....dialects.graph import Array

NEWEST = {"": 29, "ai.onnx.ml": 5, "ai.onnx.preview": 1, "com.microsoft": 1}
"""For each domain, the last opset that has been vetted. A later version of an op is refused."""

Data: TypeAlias = "Array | list[Data] | dict[int | str, float | int | str] | None"
"""A tensor, a sequence or a map. None is an empty optional, or an input that is left out."""
Ints = Sequence[int]
Floats = Sequence[float]
Strings = Sequence[str]
Attributes = Mapping[str, object]
Compute = Callable[..., object]
"""Gives a result, or a tuple of them."""


class Call(Protocol):
    """A node while it runs. A kernel gets it by naming a keyword parameter `node`."""

    @property
    def kind(self) -> str: ...

    @property
    def opset(self) -> int: ...

    @property
    def outputs(self) -> Strings: ...

    @property
    def random(self) -> np.random.RandomState:
        """Seeded by the attribute `seed`, and going on from one run to the next."""
        ...

    def natively(self, *operands: Array | None) -> tuple[Array, ...]:
        """Run the node with the graph ops that its importer builds for these operands."""
        ...


class GraphAttribute(Protocol):
    """A graph attribute. It sees the values around its node."""

    def __call__(self, *operands: Data) -> list[Data]: ...

    def input_rank(self, index: int) -> int: ...

    def no_rows(self, index: int) -> Array:
        """A stack of none of this output."""
        ...


class Via(Enum):
    IMPORTER = auto()
    """The op's importer, which accepts every valid node whose operands are known."""
    DEFINITION = auto()
    """The importer where it accepts the node, else the function by which ONNX defines the op."""


@dataclass(frozen=True)
class Entry:
    """How the host runs one kind of node."""

    compute: Compute | Via
    attributes: Mapping[str, tuple[object, ...]]
    """Those that it honours, each with the values that it takes, or none if it takes any."""
    widens: bool = True
    """Whether it is given float32 for narrower floats. Its results are narrowed again."""
    moves: slice | None = None
    """The operands whose elements it only moves, which may therefore have any type."""
    refuses: Callable[[Attributes, Strings, Strings], object] | None = None
    """From a node's attributes, inputs and outputs: the reason not to run it, if there is one."""


VETTED: dict[str, Entry] = {}
"""By `Name` or `domain::Name`."""

KernelT = TypeVar("KernelT", bound=Compute)


def kernel(
    *kinds: str,
    widens: bool = True,
    moves: slice | None = None,
    refuses: Callable[[Attributes, Strings, Strings], object] | None = None,
    also: Strings = (),
) -> Callable[[KernelT], KernelT]:
    """Enter a function of a node's inputs, whose keyword parameters are the attributes it honours.

    A `Literal` annotation lists an attribute's values. ONNX's default, where it has one, is
    passed for an attribute that the node leaves out. The attributes in `also` are accepted and
    not passed: they change nothing, or `node` applies them.
    """

    def enter(function: KernelT) -> KernelT:
        attributes = {
            p.name: get_args(p.annotation) if get_origin(p.annotation) is Literal else ()
            for p in inspect.signature(function, eval_str=True).parameters.values()
            if p.kind is p.KEYWORD_ONLY and p.name != "node"
        }
        entry = Entry(function, dict.fromkeys(also, ()) | attributes, widens, moves, refuses)
        VETTED.update(dict.fromkeys(kinds, entry))
        return function

    return enter


def compute(kind: type[g.Op], *arrays: Array, element: object = None, **attrs: object) -> Array:
    """A graph op's first result."""
    return compute_all(kind, *arrays, element=element, **attrs)[0]


def compute_all(
    kind: type[g.Op], *arrays: Array, element: object = None, **attrs: object
) -> list[Array]:
    return g.evaluate(kind.make(taking(*arrays).args, attrs, element=element), arrays)


def taking(*arrays: Array) -> Block:
    """An empty block whose arguments stand for these arrays, and do not keep them alive."""
    return Block(arg_types=[g.tensor(x.dtype, x.shape) for x in arrays])


def along(vector: Array, axis: int, rank: int) -> Array:
    """A vector, shaped to broadcast along one axis."""
    return vector.reshape(-1, *[1] * (rank - 1 - axis % rank))
