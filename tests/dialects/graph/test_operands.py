"""An op's `inputs` follow each of xDSL's ways to change its operands."""

import numpy as np
import pytest
from npuc.dialects import graph as g
from xdsl.ir import Block


@pytest.fixture
def values():
    floats = g.tensor(np.float32, [2])
    return Block(arg_types=[floats, floats, floats, g.tensor(np.bool_, [])]).args


@pytest.mark.parametrize("predicated", [False, True])
def test_inputs_follow_edits(values, predicated):
    a, b, c, condition = values
    predicate = condition if predicated else None
    op = g.Add.make([a, b], {}, predicate=predicate)
    assert (op.inputs, op.predicate) == ((a, b), predicate)

    a.replace_all_uses_with(c)
    assert (op.inputs, op.x) == ((c, b), c)
    op.operands[1] = a
    assert op.inputs == (c, a)
    op.operands = [b, b, *op.operands[2:]]
    assert (op.inputs, op.predicate) == ((b, b), predicate)

    for copy in (op.clone({b: a}), op.clone_without_regions({b: a})):
        assert (copy.inputs, copy.predicate) == ((a, a), predicate)


def test_a_predicate_comes_and_goes(values):
    a, b, _, condition = values
    op = g.Add(a, b)
    for predicate in (condition, condition, None, None):
        op.predicate = predicate
        assert op.inputs == (a, b)
        assert list(op.operands)[2:] == [condition] * (predicate is not None)
        assert condition.has_one_use() == (predicate is not None)


def test_an_op_is_remade_without_its_predicate(values):
    a, b, _, condition = values
    op = g.Clamp.make([a], {"min": 0.0}, predicate=condition).remade([b])
    assert (tuple(op.operands), op.inputs, op.attrs) == ((b,), (b,), {"min": 0.0})


def test_like_ops_are_typed_by_their_own_attributes_operands_and_element():
    wide, tall = Block(arg_types=[g.tensor(np.float32, s) for s in ([2, 3], [3, 2])]).args
    for _ in range(2):
        for x in (wide, tall):
            for axis in (0, 1):
                shape = np.concatenate([np.empty(x.type.dims)] * 2, axis).shape
                assert g.Concat(x, x, axis=axis).result.type.dims == shape
            for dtype in (np.int8, np.float16):
                assert g.Cast(x, element=dtype).result.type.dtype == dtype
