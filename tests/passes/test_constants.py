"""Binding inputs, recording folds, and the limits on what folding may cost."""

import numpy as np
import pytest
from graph_building import kinds_of, module_of, ops_of, weights
from npuc.dialects import graph as g
from npuc.dialects.module import entry, functions, verify
from npuc.dialects.symbolic import symbol
from npuc.errors import NpucError
from npuc.passes.constants import bind_inputs, discard_records, fold_value, fold_with_records
from npuc.passes.optimize_graph import optimize
from npuc.passes.rewriter import stored_bytes
from npuc.passes.rule import Options
from npuc.simulator.interpreter import interpret


def returned(module):
    return g.yielded(entry(module).body.block)


# Upstream: glow ConvertPlaceholdersToConstants
def test_only_supplied_inputs_are_bound():
    module = module_of(lambda b, *inputs: inputs, a=[2], c=[2], d=[2])
    signature, data = entry(module).function_type, weights(2)
    bind_inputs(entry(module), {"a": data, "c": data}, exclude=["c"])
    verify(module)
    first, *others = returned(module)
    assert g.array_of(first).tolist() == data.tolist()
    assert not np.shares_memory(g.array_of(first), data)
    assert others == list(entry(module).args[1:])
    assert entry(module).function_type == signature


# Upstream: glow QuantizedFC
def test_binding_keeps_quantised_types():
    byte, word = g.Quantized.of(np.int8, 1, 0), g.Quantized.of(np.int32, 1, 0)
    types = {"x": g.tensor(byte, [2, 3]), "w": g.tensor(byte, [3, 3]), "c": g.tensor(word, [3])}
    module = module_of(lambda b, *inputs: b(g.Gemm, *inputs), **types)
    bind_inputs(entry(module), {"w": np.eye(3, dtype=np.int8), "c": np.ones(3, np.int32)})
    assert [op.result.type for op in ops_of(module, g.Constant)] == [types["w"], types["c"]]


def test_a_dynamic_input_can_be_bound():
    module = module_of(lambda b, x, z: b(g.Add, x, z), x=[symbol("n")], z=[symbol("n")])
    bind_inputs(entry(module), {"z": np.float32([1, 2])})
    optimize(module, Options())
    (y,) = interpret(entry(module), [np.float32([5, 5]), np.float32([0, 0])], None)
    assert y.tolist() == [6, 7]


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"imgae": weights(2)}, "did you mean 'image'"),
        ({"image": weights(3)}, r"has shape \[3\]"),
        ({"image": np.zeros(2, np.int64)}, "is int64"),
    ],
)
def test_a_wrong_tensor_is_refused(tensors, message):
    module = module_of(lambda b, x: x, image=[2])
    with pytest.raises(NpucError, match=message):
        bind_inputs(entry(module), tensors)
    assert ops_of(module) == []


# Upstream: glow constantFoldSingleNode
def test_one_value_folds_alone():
    def body(b, x):
        one = b.constant([1, 1], np.float32)
        return b(g.Mul, b(g.Add, one, 2.0), 6.0), b(g.Add, one, x)

    module = module_of(body, x=[2])
    constant, live = returned(module)
    assert fold_value(constant, Options()).tolist() == [18, 18]
    assert fold_value(live, Options()) is None
    assert kinds_of(module) == ["add", "mul", "add"]


def check_replay(module, records):
    verify(module)
    for constant, (function, position) in records.items():
        assert interpret(function, [], None)[position].tobytes() == g.array_of(constant).tobytes()


# Upstream: glow constantFoldWithRecordMultiChain
def test_separate_roots_each_copy_their_prefix():
    def body(b, x):
        w = b(g.Cast, b(g.Clamp, weights(4, 3), min=-0.5, max=0.5), element=np.float16)
        return b(g.MatMul, x, b(g.Transpose, w, perm=(1, 0))), b(g.Sigmoid, w)

    module = module_of(body, x=g.tensor(np.float16, [2, 3]))
    records = fold_with_records(module, Options())
    check_replay(module, records)
    bodies = [[op.name for op in g.body_ops(r.function.body.block)] for r in records.values()]
    prefix = ["graph.constant", "graph.clamp", "graph.cast"]
    assert bodies == [[*prefix, "graph.transpose"], [*prefix, "graph.sigmoid"]]
    discard_records(records)
    assert (len(list(functions(module))), kinds_of(module)) == (1, ["matmul"])


# Upstream: glow constantFoldWithRecordSingleChainMultiOutput
def test_results_of_one_op_share_a_record():
    def body(b, x):
        values, indices = b.many(g.TopK, b(g.Sigmoid, weights(9)), axis=0, k=3)
        return b(g.Add, x, values), indices

    module = module_of(body, x=[3])
    records = fold_with_records(module, Options())
    check_replay(module, records)
    first, second = records.values()
    assert (first.function, first.position, second.position) == (second.function, 0, 1)


def test_constants_fold_again_after_a_frozen_run():
    module = module_of(lambda b: b(g.Neg, weights(3)))
    assert not optimize(module, Options(frozen=True))
    assert optimize(module, Options())
    assert kinds_of(module) == []


def test_layout_of_a_constant_is_a_view():
    data = weights(512, 512)

    def body(b):
        w = b.constant(data)
        halves = [g.slice_axis(b, w, 0, start, 256) for start in (0, 256)]
        return [
            b(g.Transpose, b(g.Reshape, h, shape=(2, 128, 512)), perm=(2, 0, 1)) for h in halves
        ]

    module = module_of(body)
    optimize(module, Options())
    assert all(np.shares_memory(g.array_of(value), data) for value in returned(module))


def test_a_tied_weight_is_not_copied():
    def body(b, ids):
        table = b.constant(weights(1024, 64))
        logits = b(g.MatMul, b(g.Gather, table, ids), b(g.Transpose, table, perm=(1, 0)))
        return logits, b(g.Mul, b(g.MatMul, logits, table), 0.5)

    module = module_of(body, ids=g.tensor(np.int64, [1, 2]))
    optimize(module, Options())
    assert sum(map(stored_bytes, ops_of(module))) < 1024 * 64 * 4 + 64


def test_tables_fold_while_the_model_can_afford_them():
    def body(b):
        column = b.constant(weights(256, 1))
        tables = [b(g.Sub, column, weights(256, seed=seed)) for seed in range(1, 9)]
        return b.constant(weights(1024, 1024)), *tables

    module = module_of(body)
    before = sum(map(stored_bytes, ops_of(module)))
    optimize(module, Options())
    assert 0 < kinds_of(module).count("sub") < 8
    assert sum(map(stored_bytes, ops_of(module))) <= 1.05 * before + 2**19 + 2048
