"""What a saved module says of itself: its format version, and the file that holds its weights."""

from __future__ import annotations

import re
from collections.abc import Mapping

from xdsl.context import Context
from xdsl.parser import AttrParser, Parser

from ...dialects.fields import Invalid, require
from ...dialects.graph.constants import WeightSource
from ...dialects.graph.types import Array
from ...dialects.syntax import parse_text
from ...errors import NpucError
from ..files import side_file
from .weights import map_weights, matches

CURRENT_VERSION = 2
VERSION, WEIGHTS, CHECK = "npuc.version", "npuc.weights", "npuc.check"
"""The module's attributes. They belong to the file, and so are dropped once it is read."""
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_CODE = re.compile(rf'(?:[^"/]|/(?!/)|{_STRING})*+')
"""The start of a line, if no comment or string is open at its end."""


def _stated(key: str, text: str) -> str | None:
    """A module attribute as it is written. In generic form it comes after all that needs it."""
    for found in re.finditer(rf"{re.escape(key)}\s*=\s*({_STRING}|\d+)", text):
        if _CODE.fullmatch(text, text.rfind("\n", 0, found.start()) + 1, found.start()):
            return found[1]
    return None


def _stated_text(key: str, text: str) -> str | None:
    literal = _stated(key, text)
    return literal and parse_text(Parser(Context(), literal))


def check_version(text: str, name: str) -> None:
    if (version := _stated(VERSION, text)) not in (None, str(CURRENT_VERSION)):
        known = f"npuc reads versions up to {CURRENT_VERSION}"
        raise NpucError(f"{name}: error: the file has format version {version}; {known}")


def open_weights(name: str, file: str, check: str | None) -> Mapping[str, Array]:
    """Map the weights `file` of the text called `name`."""
    weights = map_weights(side_file(name, file))
    if check is not None and not matches(check, weights):
        raise NpucError(f"{name}: {file} holds the weights of another model")
    return weights


class StoredWeights(WeightSource):
    """Opens the file that the text names when it first meets a key, unless it is given arrays."""

    def __init__(self, arrays: Mapping[str, Array] | None = None) -> None:
        self.arrays = arrays

    def array(self, parser: AttrParser, key: str) -> Array:
        if self.arrays is None:
            source = parser.lexer.input
            if (file := _stated_text(WEIGHTS, source.content)) is None:
                raise Invalid(f"names '{key}', but this text has no weights file; save it with -o")
            self.arrays = open_weights(source.name, file, _stated_text(CHECK, source.content))
        require(key in self.arrays, f"names '{key}', which is not in the weights file")
        return self.arrays[key]
