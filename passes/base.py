"""The base of npuc's passes: a `ModulePass` that knows its levels and the caller's options."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import ClassVar, Self

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec

from ..dialects.levels import level_of, set_level
from ..dialects.module import functions, match_signature
from ..errors import NpucError, unknown
from .options import Options

OptionValue = bool | int | float | str
_BOOLEANS = {"true": True, "false": False}


@dataclass
class Compilation(Context):
    """A context that carries the caller's options to every pass. xDSL's own gives the defaults."""

    options: Options = field(default_factory=Options)


@dataclass(frozen=True)
class Pass(ModulePass):
    """A subclass gives `name` and `run`. One with options is a frozen dataclass, with defaults."""

    takes: ClassVar[tuple[str, ...]] = ("graph",)
    """The levels of IR that it works on."""
    gives: ClassVar[str | None] = None
    """The level that it leaves, if that is another."""

    def run(self, module: ModuleOp, options: Options) -> object:
        raise NotImplementedError

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (level := level_of(op)) not in self.takes:
            wanted = " or ".join(f"'{name}'" for name in self.takes)
            raise NpucError(
                f"--{self.name} takes IR at the level {wanted}, and this is at '{level}'"
            )
        self.run(op, ctx.options if isinstance(ctx, Compilation) else Options())
        if self.gives:
            set_level(op, self.gives)
        for function in functions(op):
            match_signature(function)

    @classmethod
    def from_spec(cls, spec: ArgSpec) -> Self:
        """Give each option the type of its default, so `sram=4096` and `ids=a,b` are text."""
        defaults, values = option_defaults(cls), dict[str, OptionValue]()
        for written, parts in spec.parameters.items():
            key = written.replace("_", "-")
            if key not in defaults:
                raise NpucError(f"--{cls.name}: {unknown('option', key, defaults)}")
            text = ",".join(map(str, parts)) if parts else None
            values[key.replace("-", "_")] = _value(f"--{cls.name}: '{key}'", text, defaults[key])
        return cls(**values)


def option_defaults(kind: type[ModulePass]) -> dict[str, object]:
    return {option.name.replace("_", "-"): option.default for option in fields(kind)}


def listed(names: str) -> list[str]:
    """The names in an option such as `a,b` or `a+b`."""
    return names.replace("+", " ").replace(",", " ").split()


def _value(option: str, text: str | None, default: object) -> OptionValue:
    if isinstance(default, bool):
        if (text := (text or "true").lower()) not in _BOOLEANS:
            raise NpucError(f"{option} must be true or false, not '{text}'")
        return _BOOLEANS[text]
    if text is None:
        raise NpucError(f"{option} needs a value")
    if not isinstance(default, int | float):
        return text
    try:
        return type(default)(text)
    except ValueError:
        kind = "an integer" if isinstance(default, int) else "a number"
        raise NpucError(f"{option} must be {kind}, not '{text}'") from None
