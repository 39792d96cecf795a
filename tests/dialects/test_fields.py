"""xDSL's own definitions in an op of the short form, whose IRDL is made only when needed."""

import pytest
from npuc.dialects.fields import FieldOp
from xdsl import irdl
from xdsl.dialects.builtin import IntegerAttr, StringAttr, i64
from xdsl.ir import Block


@pytest.fixture
def kind():
    class Pair(FieldOp):
        name = "test.pair"
        first = irdl.operand_def()
        rest = irdl.var_operand_def()
        note = irdl.opt_prop_def(StringAttr)

    return Pair


def test_an_accessor_can_be_written_before_it_is_read(kind):
    op = kind.create(operands=Block(arg_types=[i64]).args)
    op.note = StringAttr("a")
    assert op.properties == {"note": StringAttr("a")}


def test_a_subclass_has_its_own_accessors_and_defaults(kind):
    a, b, c = Block(arg_types=[i64] * 3).args
    assert kind.create(operands=[a, b, c]).rest == (b, c)

    class Triple(kind):
        name = "test.triple"
        last = irdl.operand_def()
        bits = irdl.prop_def(IntegerAttr, default_value=IntegerAttr(8, i64))

    op = Triple.create(operands=[a, b, c])
    assert (op.first, op.rest, op.last, op.bits) == (a, (b,), c, IntegerAttr(8, i64))
    op.verify()
