"""The graph optimiser's passes: every rule, one family, or rules by name, phase by phase."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import ClassVar, get_args

from xdsl.dialects.builtin import ModuleOp

from ..dialects.module import functions
from ..errors import NpucError, unknown
from . import rules as families
from .base import Pass, listed
from .options import Options
from .orders import note_orders
from .regions import FunctionRules
from .rule import RULES, Phase, Rule
from .rules import FAMILIES, FILES

_MODULES = [import_module(f".{file}", families.__name__) for file in FILES]
_RANKS = {module.__name__: rank for rank, module in enumerate(_MODULES)}


def in_order(rules: Iterable[Rule]) -> list[Rule]:
    return sorted(rules, key=lambda rule: _RANKS.get(rule.apply.__module__, len(_RANKS)))


def apply(module: ModuleOp, rules: Sequence[Rule], options: Options) -> bool:
    """Run these rules on every function, each phase to a fixed point. Say whether any fired."""
    options = replace(options, disabled=frozenset(r.id for r in rules_named(options.disabled)))
    phases: dict[Phase, list[Rule]] = {
        phase: in_order(r for r in (RULES if phase == "start" else rules) if r.phase == phase)
        for phase in get_args(Phase)
    }
    changed = False
    for function in functions(module):
        rule_set = FunctionRules(function, options)
        for phase, own in phases.items():
            alone = phase in ("start", "simplify", "request")
            changed |= rule_set.run(own, () if alone else phases["simplify"])
    return changed


def rules_named(ids: Iterable[str]) -> list[Rule]:
    """Every form of these rules, or every rule of these families. A misspelt name is an error."""
    ids, known = set(ids), {name for rule in RULES for name in (rule.id, rule.family)}
    for id in sorted(ids - known):
        raise unknown("rule", id, known)
    return [rule for rule in RULES if rule.id in ids or rule.family in ids]


@dataclass(frozen=True)
class OptimizeGraph(Pass):
    """Run every rule that is not lossy or on request."""

    name = "optimize-graph"
    family: ClassVar[str | None] = None

    lossy: bool = False
    training: bool = False
    frozen: bool = False
    disable: str = ""

    def run(self, module: ModuleOp, options: Options) -> bool:
        options = replace(
            options,
            lossy=self.lossy or options.lossy,
            training=self.training or options.training,
            frozen=self.frozen or options.frozen,
            disabled=options.disabled.union(listed(self.disable)),
        )
        rules = [rule for rule in RULES if self.family in (None, rule.family)]
        rules = [rule for rule in rules if rule.phase != "request"] or rules
        changed = apply(module, rules, options)
        if self.family is None:
            note_orders(module)
        return changed


def optimize(module: ModuleOp, options: Options) -> bool:
    """What `npuc optimize` does. A compile of its result runs the few rules that it spares."""
    return OptimizeGraph().run(module, replace(options, for_runtime=True))


def family_pass(family: str) -> type[Pass]:
    """The pass of one family. If all its rules are on request, it runs those."""
    assert family in FAMILIES
    members = {"name": family, "family": family, "__doc__": getattr(families, family).__doc__}
    return type(family.title(), (OptimizeGraph,), members)


@dataclass(frozen=True)
class ApplyRules(Pass):
    """Run only the rules named in `ids`, wherever they are valid, even those that are lossy."""

    name = "apply-rules"

    ids: str = ""
    training: bool = False

    def run(self, module: ModuleOp, options: Options) -> bool:
        if not listed(self.ids):
            raise NpucError("--apply-rules needs the rules' names, as in --apply-rules=ids=cse,dce")
        options = replace(
            options, lossy=True, eager=True, training=self.training or options.training
        )
        return apply(module, rules_named(listed(self.ids)), options)


class FoldQuantizeConstant(Pass):
    """Quantise constants, and do nothing else."""

    name = "fold-quantize-constant"

    def run(self, module: ModuleOp, options: Options) -> None:
        for function in functions(module):
            FunctionRules(function, options).run(rules_named([self.name]))
