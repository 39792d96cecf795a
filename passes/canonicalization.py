"""What xDSL's `canonicalize` does to graph ops: the exact rules that only ever simplify."""

from __future__ import annotations

import numpy as np
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.transforms.canonicalize import CanonicalizePass

from ..dialects import graph as g
from ..dialects.graph.traits import CANONICALIZATIONS
from ..dialects.levels import LEVEL
from .optimize_graph import in_order
from .rule import RULES, signature
from .rule_set import RuleIndex

_FAMILIES = ("cleanup", "folding", "conversions", "algebra", "clamps", "transposes", "shapes")


class ExactRules(RewritePattern):
    """Inside a kernel, and once lowering has begun, each op is a decision, and so stays."""

    def __init__(self) -> None:
        exact = (r for r in RULES if r.exactness == "exact" and r.phase == "simplify")
        self.rules = RuleIndex(in_order(rule for rule in exact if rule.family in _FAMILIES))

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        function = op.parent_op()
        module = function and function.parent_op()
        if module is None or module.parent is not None or LEVEL in module.attributes:
            return
        with np.errstate(all="ignore"):
            for rule in self.rules[signature(op)] if isinstance(op, g.Op) else ():
                rule.match_and_rewrite(op, rewriter)
                if rewriter.has_done_action:
                    return


CANONICALIZATIONS.append(ExactRules())
__all__ = ["CanonicalizePass"]
