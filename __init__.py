"""An MLIR-style compiler for neural networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import Program as Program
    from .api import compile as compile
    from .api import evaluate as evaluate
    from .api import load as load
    from .api import optimize as optimize
    from .api import save as save
    from .api import to_text as to_text
    from .errors import NpucError as NpucError
    from .plugins import load_plugin as load_plugin

_HOMES = {
    **dict.fromkeys(("load", "save", "to_text", "optimize", "evaluate", "compile"), ".api"),
    "Program": ".api",
    "NpucError": ".errors",
    "load_plugin": ".plugins",
}


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that a command loads only what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
