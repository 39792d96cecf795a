"""Runs the lit cases of the rules before and after each rewrite.

An `exact` rule must keep every bit, also on NaN, infinity and negative zero. A `rounding` rule
must stay close. A case that cannot run says `// Not evaluated: why`.
"""

import re
import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from npuc.dialects import graph as g
from npuc.dialects.module import functions, output_names
from npuc.formats.text import parse_text
from npuc.passes import optimize_graph
from npuc.passes.rule import RULES, Options, Rewriter, signature
from npuc.simulator.interpreter import interpret
from npuc.simulator.numerics import difference, random_inputs, tolerances
from npuc.tools.opt_session import run_pass
from npuc.tools.pipelines import parse_pipeline
from xdsl.pattern_rewriter import PatternRewriter

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("rules/*.mlir"), *HERE.glob("splitting/*.mlir")])
NOT_PASSES = {"split-input-file", "remarks", "verify-numerics", "verify-diagnostics", "lossy"}


def commands(text):
    """The passes and options of each `npuc-opt %s` in a lit file."""
    for line in re.findall(r"// RUN: npuc-opt %s([^|\n]*)", text):
        words, steps, disabled = iter(shlex.split(line)), [], set()
        for word in words:
            name, _, value = word.removeprefix("--").partition("=")
            if word == "-p":
                steps += parse_pipeline(next(words))
            elif name == "disable":
                disabled.update((value or next(words)).split(","))
            elif word.startswith("--") and name not in NOT_PASSES:
                steps += parse_pipeline(f"{name}{{{value}}}")
        yield steps, Options(lossy="--lossy" in line, disabled=frozenset(disabled))


def with_special_values(array):
    if array.dtype.kind != "f":
        return array
    array, specials = array.copy(), [-0.0, np.inf, 0.0, np.nan, -np.inf][: array.size // 2]
    array.flat[: 2 * len(specials) : 2] = specials
    return array


def bits(array, signed_zeros):
    array = array if signed_zeros or array.dtype.kind != "f" else array + 0
    array = np.where(array != array, np.nan, array).astype(array.dtype)
    return array.dtype, array.shape, array.tobytes()


class Watch:
    """Holds one function to its last results."""

    def __init__(self, function):
        self.function, inputs = function, random_inputs(function)
        self.samples = inputs, [with_special_values(array) for array in inputs]
        self.limits = tolerances(function, rounds=True)
        # The maximum of 0.0 and -0.0 may be either.
        self.signed = not any(isinstance(op, (g.Clamp, g.Max, g.Min)) for op in function.walk())
        self.results = self.run()

    def run(self):
        return [interpret(self.function, sample, host=None) for sample in self.samples]

    def check(self, cause, exactness):
        before, self.results = self.results, self.run()
        where = f"{cause} in @{self.function.sym_name.data}"
        if exactness == "exact":
            for got, want in zip(self.results, before, strict=True):
                for new, old in zip(got, want, strict=True):
                    equal = bits(new, self.signed) == bits(old, self.signed)
                    assert equal, f"{where}: {new} is not {old}"
        elif exactness == "rounding":
            found = map(difference, output_names(self.function), self.results[0], before[0])
            for moved, limit in zip(found, self.limits, strict=True):
                assert moved.share <= limit, f"{where}: {moved.description}"


@cache
def fired_in(path):
    """Check every case of a file, and give the rules that fired."""
    text, fired = path.read_text(), set()
    for steps, options in commands(text):
        for case in re.split(r"^// -----\n", text, flags=re.MULTILINE):
            if "expected-error" not in case:
                fired |= check_case(case, steps, options)
    return fired


def check_case(case, steps, options):
    module, fired = parse_text(case), set()
    watches = [] if "// Not evaluated:" in case else [Watch(f) for f in functions(module)]

    def after_rewrite(rule, layer):
        fired.add(rule)
        for watch in watches:
            watch.check(f"{rule.id} on {layer}", rule.exactness)

    for compiler_pass in steps:
        run_pass(compiler_pass, module, replace(options, after_rewrite=after_rewrite))
        for watch in watches:
            watch.check(f"--{compiler_pass.name}", "exact")
    return fired


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_rewrites_keep_the_results(path):
    assert fired_in(path) or "// REMARK" in path.read_text(), "no rule fired"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_after_hides_no_match_from_a_rule(path):
    for case in re.split(r"^// -----\n", path.read_text(), flags=re.MULTILINE):
        for op in () if "expected-error" in case else list(parse_text(case).walk()):
            makers = signature(op)[1:]
            for rule in RULES:
                takes_types = rule.quantized or not getattr(op, "is_quantized", False)
                if takes_types and rule.takes(type(op)) and not rule.follows(makers):
                    b = Rewriter(op.parent, Options(eager=True))
                    b.start(op, PatternRewriter(op))
                    assert rule.attempt(op, b) is None, rule.id
                    assert not b.rewriter.has_done_action, rule.id


def test_every_rule_fires_in_a_lit_case():
    fired = set().union(*map(fired_in, FILES))
    own = [rule for rule in RULES if rule.family in optimize_graph.FAMILIES]
    assert [f"{rule.id}: {rule.apply.__name__}" for rule in own if rule not in fired] == []
