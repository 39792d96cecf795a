"""The graph optimiser: every rule, phase by phase. Importing this enters the graph passes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules
from typing import get_args

from xdsl.dialects.builtin import ModuleOp

from ..dialects.module import functions
from ..errors import NpucError, unknown
from . import constants, splitting  # noqa: F401  # pyright: ignore[reportUnusedImport]
from . import rules as _families
from .driver import Driver
from .registry import compiler_pass
from .rule import RULES, Options, Phase, Rule

FAMILIES = (
    "cleanup", "folding", "conversions", "algebra", "clamps", "idioms", "affine", "pads",
    "transposes", "shapes", "matmuls", "quantization", "lowerings",
)  # fmt: skip
"""On each op, the families are tried in this order, and then those of plug-ins."""
_RANKS = {family: rank for rank, family in enumerate(FAMILIES)}


def apply(module: ModuleOp, rules: Sequence[Rule], options: Options) -> bool:
    """Run these rules on every function, each phase to a fixed point. Say whether any fired."""
    options = replace(options, disabled=frozenset(r.id for r in rules_named(options.disabled)))
    rules = sorted(rules, key=lambda rule: _RANKS.get(rule.family, len(_RANKS)))
    phases: dict[Phase, list[Rule]] = {
        phase: [r for r in (RULES if phase == "start" else rules) if r.phase == phase]
        for phase in get_args(Phase)
    }
    changed = False
    for function in functions(module):
        driver = Driver(function.body.block, options)
        for phase, own in phases.items():
            alone = phase in ("start", "simplify", "request")
            changed |= driver.run(own, () if alone else phases["simplify"])
    return changed


def optimize(module: ModuleOp, options: Options) -> bool:
    """Run the default pipeline in place."""
    return apply(module, [rule for rule in RULES if rule.phase != "request"], options)


def rules_named(ids: Iterable[str]) -> list[Rule]:
    """Every form of these rules, or every rule of these families. A misspelt name is an error."""
    ids, known = set(ids), {name for rule in RULES for name in (rule.id, rule.family)}
    for id in sorted(ids - known):
        raise unknown("rule", id, known)
    return [rule for rule in RULES if rule.id in ids or rule.family in ids]


def _listed(text: str) -> frozenset[str]:
    return frozenset(text.replace(",", " ").split())


def _enter_pass(name: str, description: str | None, family: str | None) -> None:
    """Enter a pass for one family, or for all. A family with only on-request rules runs those."""

    def run(
        module: ModuleOp,
        options: Options,
        *,
        lossy: bool = False,
        training: bool = False,
        frozen: bool = False,
        disable: str = "",
    ) -> bool:
        options = replace(
            options,
            lossy=lossy or options.lossy,
            training=training or options.training,
            frozen=frozen or options.frozen,
            disabled=_listed(disable) | options.disabled,
        )
        rules = [rule for rule in RULES if family in (None, rule.family)]
        return apply(module, [rule for rule in rules if rule.phase != "request"] or rules, options)

    run.__doc__ = description
    compiler_pass(name)(run)


@compiler_pass("apply-rules")
def apply_rules(
    module: ModuleOp, options: Options, *, ids: str = "", training: bool = False
) -> bool:
    """Run only the rules named in `ids`, wherever they are valid, even those that are lossy."""
    if not _listed(ids):
        raise NpucError("--apply-rules needs the rules' names, as in --apply-rules=ids=cse,dce")
    options = replace(options, lossy=True, eager=True, training=training or options.training)
    return apply(module, rules_named(_listed(ids)), options)


for _file in iter_modules(_families.__path__):
    import_module(f".{_file.name}", _families.__name__)
_enter_pass("optimize-graph", "Run every rule that is not lossy or on request.", None)
for _family in FAMILIES:
    _enter_pass(_family, getattr(_families, _family).__doc__, _family)
