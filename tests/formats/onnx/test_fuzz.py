"""A damaged model is imported and exported, or refused with a message. Nothing else happens.

`NPUC_FUZZ=100 pytest tests/formats/onnx/test_fuzz.py` runs a hundred times as many cases.
"""

import os
import random
from contextlib import suppress

import npuc
import onnx
import pytest
from onnx_models import build, noise

ROUNDS = 150 * int(os.environ.get("NPUC_FUZZ", "1"))
NUMBERS = [0, 1, -1, 2, -2, 3, 7, 17, 2**31, 2**62, -(2**63), 2**63 - 1]
TEXT = """(float[n,2,6,6] x, bool c) => (float[] y, int64[] i) {
    p = Pad<mode="reflect">(x, pads)
    a = Conv<strides=[2,2], group=2, auto_pad="SAME_UPPER">(p, w, v)
    b = BatchNormalization<epsilon=0.1>(a, v, v, v, v)
    t = ConvTranspose<output_shape=[7,7], group=2>(b, w)
    m = MaxPool<kernel_shape=[2,2], ceil_mode=1, pads=[0,1,0,1]>(t)
    r = Resize<mode="linear">(m, , scales)
    s = Shape<start=0>(r)  n = Gather<axis=0>(s, zero)  shape = Concat<axis=0>(n, rest)
    f = Reshape(r, shape)  g, h = Split<axis=1>(f)  k = Slice(g, zero, n, zero, one)
    u = Unsqueeze(k, one)  e = Tile(u, rest4)  q = Squeeze(e, one)  o = Transpose<perm=[0,2,1]>(q)
    l = Softmax<axis=-1>(o)  z = ReduceMean<keepdims=1>(l)  top, i = TopK<axis=1>(h, one)
    count = Squeeze(n)  range = Range(count, count, step)  fill = ConstantOfShape(shape)
    cast = Cast<to=1>(range)  clip = Clip(cast, low)  sum = Sum(z, clip, fill)
    y = If<then_branch = a () => (float[] t1) { t1 = Neg(sum) },
           else_branch = b () => (float[] t2) { t2 = Abs(z) }>(c)
}"""
SEED = build(
    TEXT, pads=[0, 0, 1, 1] * 2, w=noise(2, 1, 4, 4), v=[1.0, 2.0], scales=[1.0, 1.0, 2.0, 2.0],
    zero=[0], one=[1], rest=[2, -1], rest4=[1, 1, 2, 1], step=1, low=0.0,
)  # fmt: skip


def leaves(message):
    for field, value in message.ListFields():
        if field.type != field.TYPE_MESSAGE or field.is_repeated:
            yield message, field
        if field.type == field.TYPE_MESSAGE:
            for inner in value if field.is_repeated else [value]:
                yield from leaves(inner)


def changed_fields(rng):
    """Change numbers and names, and drop entries, so that the file still parses."""
    model = onnx.load_from_string(SEED.SerializeToString())
    places = list(leaves(model))
    words = ["", *(word for n in SEED.graph.node for word in (n.op_type, *n.input))]
    for message, field in rng.sample(places, rng.randint(1, 3)):
        value = getattr(message, field.name)
        with suppress(ValueError, TypeError, IndexError):
            if field.name == "raw_data" and message.data_type == onnx.TensorProto.INT64:
                at, number = rng.randrange(len(value) // 8) * 8, rng.choice(NUMBERS)
                message.raw_data = (
                    value[:at] + number.to_bytes(8, "little", signed=True) + value[at + 8 :]
                )
            elif not field.is_repeated:
                setattr(message, field.name, rng.choice(words if type(value) is str else NUMBERS))
            elif rng.random() < 0.3 or field.type == field.TYPE_MESSAGE:
                del value[rng.randrange(len(value))]
            else:
                value[rng.randrange(len(value))] = rng.choice(
                    words if type(value[0]) is str else NUMBERS
                )
    return model.SerializeToString()


def changed_bytes(rng):
    data = bytearray(SEED.SerializeToString())
    for _ in range(rng.randint(1, 2)):
        data[rng.randrange(len(data))] = rng.randrange(256)
    return data


def convert(data, folder):
    (folder / "in.onnx").write_bytes(data)
    npuc.save(npuc.optimize(npuc.load(folder / "in.onnx")), folder / "out.onnx")


def test_the_seed_is_sound(tmp_path):
    convert(SEED.SerializeToString(), tmp_path)
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)


@pytest.mark.parametrize("damage", [changed_fields, changed_bytes])
def test_damage_gives_a_model_or_a_message(damage, tmp_path):
    faults = {}
    for seed in range(ROUNDS):
        try:
            convert(damage(random.Random(seed)), tmp_path)
        except npuc.NpucError as error:
            assert str(error)
        except Exception as error:
            faults.setdefault(repr(error)[:80], seed)
    assert not faults
