import mmap
import shutil

import npuc
import numpy as np
import pytest
import safetensors.numpy
from npuc.dialects import graph as g
from npuc.dialects.graph.types import PLAIN
from npuc.dialects.module import entry, input_names, new_function
from npuc.formats.files import protecting
from npuc.formats.text import parse_text
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block

SOURCE = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = graph.neg %x : tensor<2xf32> loc("größe")
  return %y : tensor<2xf32>
}
"""


def returning(arrays):
    block = Block()
    block.add_op(ReturnOp(*[g.Builder(block).constant(array) for array in arrays]))
    return ModuleOp([new_function(block, [], [f"y{index}" for index in range(len(arrays))])])


def constants(module):
    return [op.array for op in module.walk() if isinstance(op, g.Constant)]


def random_bits(dtype, count, seed=0):
    data = np.random.default_rng(seed).bytes(count * dtype.itemsize)
    return np.frombuffer(data, np.uint8) > 127 if dtype.kind == "b" else np.frombuffer(data, dtype)


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "a model.mlir"
    npuc.save(returning([np.arange(100.0)]), path)
    return path, tmp_path / "a model.mlir.safetensors"


def test_every_type_survives_bit_for_bit_inline_and_in_the_weights_file(tmp_path):
    inline = [random_bits(dtype, 64, seed) for dtype in PLAIN for seed in range(4)]
    arrays = [x[x == x] for x in inline] + [random_bits(dtype, 65) for dtype in PLAIN]
    npuc.save(returning(arrays), tmp_path / "m.mlir")
    loaded = constants(npuc.load(tmp_path / "m.mlir"))
    assert [(x.dtype, x.tobytes()) for x in loaded] == [(x.dtype, x.tobytes()) for x in arrays]
    assert all(x.flags.aligned for x in loaded)


def test_shared_and_broadcast_weights_are_stored_once_and_reprint_the_same(tmp_path):
    table = np.arange(200, dtype=np.float32).reshape(10, 20)
    arrays = [table, table, table.T, np.broadcast_to(table[0], (1000, 20))]
    (tmp_path / "again").mkdir()
    npuc.save(returning(arrays), first := tmp_path / "m.mlir")
    npuc.save(npuc.load(first), second := tmp_path / "again" / "m.mlir")
    assert first.read_text() == second.read_text()
    assert all(map(np.array_equal, constants(npuc.load(second)), arrays))
    stored = safetensors.numpy.load_file(f"{second}.safetensors")
    assert {k: v.shape for k, v in stored.items()} == {
        "w0": (10, 20),
        "w1": (20, 10),
        "w2": (1, 20),
    }


def test_a_command_maps_the_weights(saved):
    npuc.save(returning([np.arange(2.0**20)]), saved[0])
    with protecting({}):
        (owner,) = constants(npuc.load(saved[0]))
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner.obj, mmap.mmap)


def test_a_model_can_be_saved_over_itself(saved):
    npuc.save(npuc.load(saved[0]), saved[0])
    assert constants(npuc.load(saved[0]))[0].tolist() == list(range(100))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "cut short, at 'w0'"),
        (lambda data: data[:20], "not in the safetensors format"),
        (lambda data: b"", "not in the safetensors format"),
        (lambda data: data.replace(b"[100]", b"[999]"), "not in the safetensors format"),
    ],
)
def test_a_damaged_weights_file_is_named(saved, damage, message):
    saved[1].write_bytes(damage(saved[1].read_bytes()))
    with pytest.raises(npuc.NpucError, match=f"a model.mlir.safetensors: .*{message}"):
        npuc.load(saved[0])


def test_the_checksum_covers_every_byte(saved):
    whole = saved[1].read_bytes()
    for place in range(len(whole) - 800, len(whole), 61):
        saved[1].write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(npuc.NpucError, match="the weights of another model"):
            npuc.load(saved[0])


def test_a_header_in_a_comment_or_a_string_says_nothing(saved):
    path, _ = saved
    expected, text = npuc.to_text(npuc.load(path)), path.read_text()
    old = 'npuc.version = 9, npuc.weights = "old.safetensors", npuc.check = "crc32:0"'
    path.write_text(f'// {{{old}}}\n#note = "npuc.version = 9" // {old}\n{text}')
    assert npuc.to_text(npuc.load(path)) == expected


def test_missing_weights_and_another_models_are_refused(saved, tmp_path):
    saved[1].unlink()
    with pytest.raises(npuc.NpucError, match=r"'a model\.mlir\.safetensors' is missing"):
        npuc.load(saved[0])
    npuc.save(returning([np.arange(100.0) + 1]), tmp_path / "other.mlir")
    shutil.copy(tmp_path / "other.mlir.safetensors", saved[1])
    with pytest.raises(npuc.NpucError, match="the weights of another model"):
        npuc.load(saved[0])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"w0"', '"w1"', "not in the weights file"), ("100xf64", "100xf32", r"is float64\[100\]")],
)
def test_a_constant_must_match_its_weights(saved, old, new, message):
    saved[0].write_text(saved[0].read_text().replace(old, new))
    with pytest.raises(npuc.NpucError, match=f"mlir:3:5: error: .*{message}"):
        npuc.load(saved[0])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SOURCE,
        SOURCE.replace("\n", "\r\n"),
        "// note" + SOURCE.replace("\n", "\r"),
        SOURCE.replace("  ", "\t"),
        SOURCE.replace("  ", "\xa0"),
        SOURCE.strip() + " // no newline",
    ],
)
def test_files_as_editors_save_them_read_like_clean_ones(tmp_path, text):
    (path := tmp_path / "m.mlir").write_bytes(text.encode())
    assert npuc.to_text(npuc.load(path)) == npuc.to_text(parse_text(SOURCE))


@pytest.mark.parametrize("name", ["x_1", "é", "größe"])
def test_an_input_keeps_its_name_through_a_copy(name):
    module = parse_text(SOURCE.replace("%x", f"%{name}")).clone()
    assert input_names(entry(parse_text(npuc.to_text(module)))) == [name]


def test_an_error_shows_the_place_and_the_line():
    with pytest.raises(npuc.NpucError) as caught:
        parse_text(SOURCE.replace("neg %x", "neg %z"), "m.mlir")
    assert str(caught.value).splitlines() == [
        "m.mlir:3:18: error: %z is not defined before this use",
        '  %y = graph.neg %z : tensor<2xf32> loc("größe")',
        "                 ^",
    ]
