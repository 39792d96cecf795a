"""Rules under the walker: termination, options, remarks and work that grows linearly."""

import sys

import numpy as np
import pytest
from graph_building import kinds_of, module_of, named, ops_of, weights
from npuc.dialects import graph as g
from npuc.dialects.module import verify
from npuc.errors import NpucError
from npuc.passes.optimize_graph import apply, optimize, rules_named
from npuc.passes.remarks import Remarks
from npuc.passes.rule import Options, Rule


def apply_one(function, root, module):
    return apply(module, [Rule("mine", "tests", (root,), "exact", function)], Options())


def negation():
    return module_of(lambda b, x: b(g.Neg, x), x=[2])


def test_rules_that_never_settle_are_an_error():
    with pytest.raises(RuntimeError, match="do not terminate; 'mine'"):
        apply_one(lambda op, b: b.like(op, op.x), g.Neg, negation())


def test_a_replacement_of_another_type_is_an_error():
    with pytest.raises(RuntimeError, match="'mine' replaces tensor<2xf32> by tensor<1x2xf32>"):
        apply_one(lambda op, b: b(g.Reshape, op.x, shape=(1, 2)), g.Neg, negation())


def test_a_rule_that_declines_leaves_nothing_behind():
    module = negation()
    assert not apply_one(lambda op, b: b(g.Reshape, b(g.Abs, op.x), shape=(7,)), g.Neg, module)
    verify(module)
    assert kinds_of(module) == ["neg"]
    assert ops_of(module)[0].x.has_one_use()


@pytest.mark.parametrize(
    ("condition", "tried"),
    [({"after": g.Abs}, 1), ({"after": g.Exp}, 0), ({"among": lambda ops: []}, 0), ({}, 2)],
)
def test_a_rule_is_tried_only_where_it_asks(condition, tried):
    module, seen = module_of(lambda b, x: b(g.Neg, b(g.Abs, b(g.Neg, x))), x=[2]), []
    rule = Rule("mine", "tests", (g.Neg,), "exact", lambda op, b: seen.append(op), **condition)
    assert not apply(module, [rule], Options())
    assert len(seen) == tried


def test_a_misspelt_rule_is_refused_with_the_nearest():
    with pytest.raises(NpucError, match="unknown rule 'merge-clamp'; did you mean 'merge-clamps'"):
        optimize(negation(), Options(disabled=frozenset({"merge-clamp"})))
    with pytest.raises(NpucError, match="did you mean 'cse'"):
        rules_named(["csee"])


def test_each_rule_can_be_disabled():
    def body(b, x):
        b(g.Abs, x)
        return b(g.Sub, weights(3, 1), b(g.Conv, x, weights(3, 2, 1)))

    module = module_of(body, x=[1, 2, 4])
    assert not optimize(module, Options(disabled=frozenset({"dce", "scale-into-conv"})))
    assert not optimize(module, Options(disabled=frozenset({"cleanup", "affine"})))
    assert optimize(module, Options())
    assert kinds_of(module) == ["conv"]


def test_remarks_name_the_users_layers():
    def body(b, x):
        conv = named(b(g.Conv, x, weights(3, 2, 1)), "conv_3")
        scaled = named(b(g.Mul, conv, 2.0), "scale")
        return conv, named(b(g.Add, scaled, 0.0), "bias")

    remarks = Remarks()
    optimize(module_of(body, x=[1, 2, 4]), Options(remark=remarks))
    assert list(map(str, remarks.listed())) == [
        "scale: missed scale-into-conv: conv_3 is also a graph output",
        "bias: applied neutral-operand",
    ]


def test_a_miss_is_forgotten_once_the_rule_fires():
    def body(b, x):
        conv = named(b(g.Conv, x, weights(3, 2, 1)), "conv")
        return named(b(g.Mul, conv, 2.0), "first"), named(b(g.Mul, conv, 2.0), "twin")

    remarks = Remarks()
    optimize(module_of(body, x=[1, 2, 4]), Options(remark=remarks))
    found = list(map(str, remarks.listed()))
    assert "first: applied scale-into-conv" in found
    assert not any("missed" in remark for remark in found)


def test_a_miss_is_forgotten_once_its_op_is_gone():
    def body(b, x):
        conv = named(b(g.Conv, x, weights(3, 2, 1)), "conv")
        return named(b(g.Max, conv, named(b(g.Mul, conv, 0.25), "slope")), "leaky")

    remarks = Remarks()
    optimize(module_of(body, x=[1, 2, 4]), Options(remark=remarks))
    assert list(map(str, remarks.listed())) == ["leaky: applied recognize-leaky-relu"]


def chain(b, x, size):
    x = b(g.Transpose, x, perm=(1, 0))
    for step in range(size):
        x = b(g.Clamp, b(g.Sin, b(g.Add, b(g.Identity, x), step + 1.0)), min=-0.5)
    return x


def diamonds(b, x, size):
    for _ in range(size):
        x = b(g.Max, b(g.Add, b(g.Abs, x), b(g.Abs, x)), b(g.Clamp, x, max=1.0))
    return x


def dead_diamonds(b, x, size):
    diamonds(b, x, size)
    return x


def many_readers(b, x, size):
    shared = b(g.Identity, b(g.Exp, x))
    return [b(g.Mul, b(g.Identity, shared), step + 2.0) for step in range(size)]


def wide_concat(b, x, size):
    pieces = [b(g.Identity, b(g.Add, x, b(g.Neg, np.float32(step + 1)))) for step in range(size)]
    return b(g.Clamp, b(g.Concat, *pieces, axis=0), min=0.0)


def similar_constants(b, x, size):
    tables = np.zeros((size, 40, 2, 3), np.float32)
    tables[:, -1, -1, -1] = np.arange(1, size + 1)
    return [b(g.Add, x, table) for table in tables]


def calls_to_optimize(shape, size):
    module, calls = module_of(lambda b, x: shape(b, x, size), x=[2, 3]), 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        optimize(module, Options())
    finally:
        sys.setprofile(None)
    verify(module)
    return calls


@pytest.mark.parametrize(
    "shape", [chain, diamonds, dead_diamonds, many_readers, wide_concat, similar_constants]
)
def test_work_is_linear(shape):
    assert calls_to_optimize(shape, 240) < 4.5 * calls_to_optimize(shape, 60)
