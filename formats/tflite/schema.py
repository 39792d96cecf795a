"""The `tflite` package's generated accessors, each loaded when it is first used.

Importing the package would load all 200 of them, which takes longer than reading most models.
"""

from __future__ import annotations

import builtins
from functools import cache
from types import ModuleType
from typing import Any

from ..generated import load_alone

_PACKAGE = "tflite."


@cache
def _module(name: str) -> ModuleType:
    """An accessor imports those of its inner tables, which must not import the package either."""
    return load_alone(name, __builtins__=vars(builtins) | {"__import__": _import})


def _import(name: str, *context: Any) -> ModuleType:
    return _module(name) if name.startswith(_PACKAGE) else __import__(name, *context)


def __getattr__(name: str) -> Any:
    """`schema.Model` is `tflite.Model`."""
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(_module(_PACKAGE + name), name)
