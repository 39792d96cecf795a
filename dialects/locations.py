"""Where an op came from: a layer of the user's model, a place in a file, or a name in IR text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

from xdsl.dialects.builtin import (
    ArrayAttr,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Operation, SSAValue

from ..errors import NpucError

AttributeT = TypeVar("AttributeT", bound=Attribute)
_NOWHERE = NoneAttr()
MOST_ABSORBED = 32
"""How many other layers' names an op keeps."""


def _unchecked(kind: type[AttributeT], **fields: object) -> AttributeT:
    """Make an attribute of sound fields. xDSL's checks of locations take a tenth of an import."""
    made = object.__new__(kind)
    vars(made).update(fields)
    return made


def named(layer: str, inner: Attribute = _NOWHERE) -> NameLoc:
    """The location that carries a layer's name in the user's model."""
    return _unchecked(NameLoc, desc=_unchecked(StringAttr, data=layer), location=inner)


def layers_in(location: Attribute) -> Iterator[str]:
    """A location's layer, and then those that were merged into it."""
    if type(location) is NameLoc:
        yield location.desc.data
        yield from layers_in(location.location)
    elif type(location) is FusedLoc and isinstance(location.locations, ArrayAttr):
        for inner in location.locations:
            yield from layers_in(inner)


def only_layer(location: Attribute) -> str | None:
    """The layer that a location names, if it says nothing more."""
    if type(location) is NameLoc and type(location.location) is NoneAttr:
        return location.desc.data
    return None


def absorb(op: Operation, others: Iterable[Operation]) -> None:
    """Note that `op` now does the work of other layers too, as `loc("conv"(fused["norm"]))`."""
    if type(op.location) is NameLoc:
        known = dict.fromkeys(layers_in(op.location))
        merged = known | {name: None for other in others for name in layers_in(other.location)}
        if len(known) < min(len(merged), MOST_ABSORBED):
            own, *rest = merged
            locations = ArrayAttr(map(named, rest[:MOST_ABSORBED]))
            fused = _unchecked(FusedLoc, locations=locations, metadata=_NOWHERE)
            op.location = named(own, fused)


def found_at(file: StringAttr, line: int, column: int) -> FileLineColLoc:
    """The place of an op in the text being read. It serves errors, and is not written back."""
    at = {"line": _unchecked(IntAttr, data=line), "column": _unchecked(IntAttr, data=column)}
    return _unchecked(FileLineColLoc, filename=file, **at, found=True)


def is_written(location: LocationAttr) -> bool:
    """Whether a location is part of the IR."""
    return type(location) is not UnknownLoc and "found" not in vars(location)


def set_hint(value: SSAValue, hint: str | None) -> None:
    """Name a value in IR text. xDSL strips one suffix such as `_1`, so it is given one to strip."""
    value.name_hint = hint and f"{hint}_0"


def layer_name(op: Operation) -> str:
    """The user's name for an op: its layer, else its result in IR text, else its kind."""
    if isinstance(op.location, NameLoc):
        return op.location.desc.data
    return next((result.name_hint for result in op.results if result.name_hint), op.name)


def short_name(layer: str, width: int = 44) -> str:
    """What to call a layer, for people: in tables, pages, errors and C.

    TFLite's converter joins the names of all that went into a layer with `;`, its own first. If
    that is too long, folders go from the left, but last of all those with the numbers that tell
    a layer from its neighbours.
    """
    *folders, own = layer.partition(";")[0].strip("/").split("/")
    spare = sorted(range(len(folders)), key=lambda k: (_is_telling(folders, k), k))
    length, dropped = sum(map(len, folders)) + len(folders) + len(own), set[int]()
    for position in spare:
        if length > width:
            length -= len(folders[position]) + 1
            dropped.add(position)
    name = "/".join([*(part for k, part in enumerate(folders) if k not in dropped), own]) or layer
    half = (width - 3) // 2
    return name if len(name) <= width else f"{name[:half]}...{name[half + 3 - width :]}"


def _is_telling(folders: list[str], position: int) -> bool:
    """The outermost folder is the model's, whatever its version, and the innermost the layer's."""
    has_number = position > 0 and any(map(str.isdigit, folders[position]))
    return has_number or position == len(folders) - 1


def called(op: Operation) -> str:
    """An op's name in a message."""
    return short_name(layer_name(op))


def located(op: Operation, message: object) -> NpucError:
    """An error that says where `op` is: its place in a file, or its layer."""
    place = op.location
    if isinstance(place, FileLineColLoc):
        where = f"{place.filename.data}:{place.line.data}:{place.column.data}"
    else:
        where = f"layer '{called(op)}'"
    return NpucError(f"{where}: error: '{op.name}' {message}")
