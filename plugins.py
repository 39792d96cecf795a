"""Loads plug-ins: Python files that define ops, rules and passes."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any

from .errors import NpucError

ENTRY_POINT_GROUP = "npuc.plugins"
LOADED: list[Path] = []
"""The plug-in files that this process has run."""


@contextmanager
def _blaming(plugin: str, file: str | None = None) -> Generator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        from traceback import extract_tb

        frames = extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == file]
        cause = error if isinstance(error, NpucError) else f"{type(error).__name__}: {error}"
        raise NpucError(f"plug-in {plugin}{''.join(lines[-1:])} failed to load: {cause}") from error


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Run a plug-in file, once in a process."""
    file = Path(path).resolve()
    if file in LOADED:
        return
    if not file.is_file():
        raise NpucError(f"plug-in {path}: no such file")
    name = f"npuc_plugin_{len(LOADED)}.{file.stem}"
    spec: Any = spec_from_loader(name, SourceFileLoader(name, str(file)))
    module = sys.modules[name] = module_from_spec(spec)
    with _blaming(str(path), str(file)):
        spec.loader.exec_module(module)
    LOADED.append(file)


@cache
def load_installed() -> None:
    """Import the plug-ins that installed packages announce."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        with _blaming(f"'{entry.name}' ({entry.value})"):
            entry.load()
