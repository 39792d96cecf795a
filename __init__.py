"""An MLIR-style compiler for neural networks."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import NpucError, Program, compile, evaluate, load, optimize, save, to_text

__all__ = ["NpucError", "Program", "compile", "evaluate", "load", "optimize", "save", "to_text"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that each command loads only what it needs."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)
