"""An MLIR-style compiler for neural networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .collector import collector_paused
from .stack import in_one_chunk

if TYPE_CHECKING:
    from .api import Program, compile, evaluate, load, optimize, quantize, save, to_text
    from .errors import NpucError
    from .plugins import load_plugin
    from .sweeps import sweep

_HOMES = {"NpucError": ".errors", "load_plugin": ".plugins", "sweep": ".sweeps"}
__all__ = [
    "NpucError", "Program", "compile", "evaluate", "load", "load_plugin", "optimize", "quantize",
    "save", "sweep", "to_text",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that a command loads only what it needs."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with collector_paused():
        home = in_one_chunk(lambda: import_module(_HOMES.get(name, ".api"), __name__))
    return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
