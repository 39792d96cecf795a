"""Pipelines as text: `fold,lower-to-loop{target=mini sram=96K}`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple

from ..errors import NpucError, unknown
from ..passes.registry import PASSES, Pass

_HOMES = ("..passes.pipeline", "..lowering.pipeline")
"""The modules that enter the passes. Each is imported only if a name calls for it."""
_STEP = re.compile(r"\s*([\w.-]+)\s*(?:\{([^{}]*)\})?\s*(?:,|$)")
_OPTION = re.compile(r"""([^\s=]+)(?:=("[^"]*"|'[^']*'|\S*))?""")
_BOOLEANS = {"true": True, "false": False}


class Step(NamedTuple):
    """A pass with values for its own options."""

    compiler_pass: Pass
    keywords: dict[str, Any]


def all_passes() -> dict[str, Pass]:
    for home in _HOMES:
        import_module(home, __package__)
    return PASSES


def find_pass(name: str) -> Pass | None:
    for home in _HOMES:
        if name not in PASSES:
            import_module(home, __package__)
    return PASSES.get(name)


def option_defaults(compiler_pass: Pass) -> dict[str, Any]:
    defaults = getattr(compiler_pass.run, "__kwdefaults__", None) or {}
    return {key.replace("_", "-"): value for key, value in defaults.items()}


def summary(compiler_pass: Pass) -> str:
    return (compiler_pass.run.__doc__ or "").strip().partition("\n")[0]


def parse_step(name: str, options: str) -> Step:
    """Read a pass's options, `key=value key=value`. Each has the type of its default."""
    if (found := find_pass(name)) is None:
        raise unknown("pass", name, PASSES)
    defaults, keywords = option_defaults(found), dict[str, Any]()
    for match in _OPTION.finditer(options):
        key, text = match[1].replace("_", "-"), match[2]
        if key not in defaults:
            raise NpucError(f"--{name}: {unknown('option', key, defaults)}")
        keywords[key.replace("-", "_")] = _value(f"--{name}: '{key}'", text, defaults[key])
    return Step(found, keywords)


def _value(option: str, text: str | None, default: Any) -> Any:
    if isinstance(default, bool):
        if (text := (text or "true").lower()) not in _BOOLEANS:
            raise NpucError(f"{option} must be true or false, not '{text}'")
        return _BOOLEANS[text]
    if text is None:
        raise NpucError(f"{option} needs a value")
    if not isinstance(default, int | float):
        return text[1:-1] if text[:1] in "\"'" and text[:1] == text[-1:] else text
    try:
        return type(default)(text)
    except ValueError:
        kind = "an integer" if isinstance(default, int) else "a number"
        raise NpucError(f"{option} must be {kind}, not '{text}'") from None


def parse_pipeline(text: str) -> Iterator[Step]:
    position = 0
    while text[position:].strip():
        if (match := _STEP.match(text, position)) is None:
            raise NpucError(f"expected PASS or PASS{{key=value}}, not '{text[position:]}'")
        yield parse_step(match[1], match[2] or "")
        position = match.end()
