"""Passes by name, for `npuc-opt` and plug-ins."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Pass:
    """`run(module, options, **keywords)` changes the module in place.

    The function's docstring describes the pass, and its keyword-only parameters, which are
    `bool`, `int` or `str`, are the pass's own options.
    """

    name: str
    run: Callable[..., Any]


PASSES: dict[str, Pass] = {}


def compiler_pass(name: str) -> Callable[[Function], Function]:
    """Enter a function as the pass `--name`."""

    def enter(function: Function) -> Function:
        PASSES[name] = Pass(name, function)
        return function

    return enter
