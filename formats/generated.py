"""Loads one generated module of a package, where importing the package would load them all."""

from __future__ import annotations

import os
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from types import ModuleType


@cache
def _folder(package: str) -> str:
    if (spec := find_spec(package)) is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named '{package}'", name=package)
    return os.path.dirname(spec.origin)


def load_alone(name: str, **given: object) -> ModuleType:
    """`name` is `package.module`, and the module starts with the `given` globals."""
    package, _, stem = name.partition(".")
    module = ModuleType(name)
    vars(module).update(given)
    SourceFileLoader(name, os.path.join(_folder(package), f"{stem}.py")).exec_module(module)
    return module
