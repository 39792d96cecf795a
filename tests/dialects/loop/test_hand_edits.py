"""An edit to a program's text is refused on load, with its place, or leaves the results right."""

import re

import npuc
import numpy as np
import pytest
from npuc.dialects.loop.proof import steady
from npuc.errors import NpucError
from npuc.formats.text import parse_text

CHAIN = """
!image = !loop.buffer<1x2x{n}x4xf32, strides = [1, 1, 8, 2]>
!half = !loop.buffer<1x2x{h}x2xf32, strides = [1, 1, 4, 2]>
module attributes {{npu.target = {{name = "edge", sram = 65536}}}} {{
func.func @main(%x: tensor<1x2x{n}x4xf32>) -> tensor<1x2x{h}x2xf32> {{
  %w = graph.constant 0.25 : tensor<2x1x3x3xf32>
  %weights = npu.dram %w : !loop.buffer<2x1x3x3xf32, strides = [9, 1, 3, 1]>
  %in = npu.dram %x {{address = 0}} : !image
  %out = npu.dram {{address = 1073741824}} : !half
  loop.nest {{
    %kept = npu.sram {{address = 0}} : !loop.buffer<2x1x3x3xf32, strides = [9, 1, 3, 1]>
    npu.dma %kept[0 : 2, 0 : 1, 0 : 3, 0 : 3] = %weights
    %a = npu.sram {{address = 80}} : !loop.buffer<1x2x{n}x4xf32, strides = [1, 1, 8, 2], extents = [1, 2, 3, 4], ring = 2>
    %b = npu.sram {{address = 176}} : !loop.buffer<1x2x{n}x4xf32, strides = [1, 1, 8, 2], extents = [1, 2, 2, 4], ring = 2>
    %c = npu.sram {{address = 240}} : !loop.buffer<1x2x{h}x2xf32, strides = [1, 1, 4, 2], extents = [1, 2, 1, 2], ring = 2>
    loop.for %row = -2 to {n} step 1 {{
      npu.dma %a[0 : 1, 0 : 2, %row + 1 : %row + 2, 0 : 4] = %in
      npu.mac %b[0 : 1, 0 : 2, %row : %row + 1, 0 : 4] = (%0 = %a, %1 = %kept) {{
        %2 = graph.conv %0, %1 {{pads = [1, 1, 1, 1], groups = 2}} : tensor<1x2x{n}x4xf32>
        graph.yield %2
      }}
      npu.vector %c[0 : 1, 0 : 2, %row floordiv 2 : (%row + 1) floordiv 2, 0 : 2] = (%0 = %b) {{
        %1 = graph.max_pool %0 {{strides = [2, 2], kernel = [2, 2]}} : tensor<1x2x{h}x2xf32>
        graph.yield %1
      }}
      npu.dma %out[0 : 1, 0 : 2, %row floordiv 2 : (%row + 1) floordiv 2, 0 : 2] = %c
    }}
  }}
  %y = loop.read %out : tensor<1x2x{h}x2xf32>
  func.return %y : tensor<1x2x{h}x2xf32>
}}
}}"""  # noqa: E501

PRODUCT = """
func.func @main(%x: tensor<8x12xf32>) -> tensor<8x8xf32> {
  %in = loop.array %x : !loop.buffer<8x12xf32, strides = [12, 1]>
  %out = loop.array : !loop.buffer<8x8xf32, strides = [8, 1]>
  loop.nest {
    %t = loop.view %in : !loop.buffer<8x12xf32, strides = [12, 1]> to !loop.buffer<12x8xf32, strides = [1, 12]>
    loop.for %i = 0 to 8 step 2 {
      %sum = loop.buffer origin [%i, 0] {slot = 0} : !loop.buffer<8x8xf32, strides = [8, 1], extents = [2, 8]>
      loop.for %k = 0 to 12 step 4 {
        %a = loop.buffer origin [%i, %k] {slot = 1} : !loop.buffer<8x12xf32, strides = [4, 1], extents = [2, 4]>
        loop.copy %a[%i : %i + 2, %k : %k + 4] = %in
        loop.compute %sum[%i : %i + 2, 0 : 8, %k : %k + 4] = (%0 = %a, %1 = %t) {
          %2 = graph.matmul %0, %1 : tensor<8x8xf32>
          graph.yield %2
        }
      }
      %done = loop.buffer origin [%i, 0] {slot = 0} : !loop.buffer<8x8xf32, strides = [8, 1], extents = [2, 8]> // over %sum
      loop.compute %done[%i : %i + 2, 0 : 8] = (%0 = %sum) {
        %1 = graph.tanh %0 : tensor<8x8xf32>
        graph.yield %1
      }
      loop.copy %out[%i : %i + 2, 0 : 8] = %done
    }
  }
  %y = loop.read %out : tensor<8x8xf32>
  func.return %y : tensor<8x8xf32>
}"""  # noqa: E501

IN_PLACE = """
!rows = !loop.buffer<1x1x8x4xf32, strides = [1, 1, 4, 1]>
func.func @main(%x: tensor<1x1x8x4xf32>) -> tensor<1x1x8x4xf32> {
  %in = loop.buffer %x : !rows
  %out = loop.buffer : !rows
  loop.nest %out, %in attributes {lead = 32} {
    loop.for %row = 0 to 8 step 1 {
      loop.compute %out[0 : 1, 0 : 1, %row : %row + 1, 0 : 4] = (%0 = %in) {
        %1 = graph.max_pool %0 {kernel = [3, 3], pads = [1, 1, 1, 1]} : tensor<1x1x8x4xf32>
        graph.yield %1
      }
    }
  }
  %y = loop.read %out : tensor<1x1x8x4xf32>
  func.return %y : tensor<1x1x8x4xf32>
}"""

WOVEN = """
func.func @main(%x: tensor<4xf32>) -> tensor<9xf32> {
  %in = npu.sram %x {address = 48} : !loop.buffer<4xf32, strides = [1]>
  %out = npu.sram {address = 0} : !loop.buffer<9xf32, strides = [1]>
  loop.nest {
    npu.dma %out[0 : 9] = %in {starts = [1], steps = [2]}
    npu.dma %out[0 : 9] = 7.0 {steps = [2], counts = [5]}
  }
  %y = loop.read %out : tensor<9xf32>
  func.return %y : tensor<9xf32>
}"""

PICKED = """
func.func @main(%x: tensor<2x6x4xf32>) -> tensor<3x2xf32> {
  %in = loop.array %x : !loop.buffer<2x6x4xf32, strides = [24, 4, 1]>
  %out = loop.buffer : !loop.buffer<3x2xf32, strides = [2, 1]>
  loop.nest {
    %ring = loop.buffer : !loop.buffer<2x6x4xf32, strides = [4, 8, 1], extents = [2, 2, 4], ring = 1>
    loop.for %row = 0 to 3 step 1 {
      loop.copy %ring[0 : 2, 2 * %row : 2 * %row + 2, 1 : 4] = %in
      loop.copy %out[%row : %row + 1, 0 : 2] = %ring {counts = [3, 2], axes = [1, 0, -1], firsts = [0, 1, 2], strides = [1, 2, 1]}
    }
  }
  %y = loop.read %out : tensor<3x2xf32>
  func.return %y : tensor<3x2xf32>
}"""  # noqa: E501

GROUPED = """
func.func @main(%x: tensor<1x4x2xf32>, %w: tensor<4x2x1xf32>) -> tensor<1x4x2xf32> {
  %in = loop.buffer %x : !loop.buffer<1x4x2xf32, strides = [8, 2, 1]>
  %weights = loop.buffer %w : !loop.buffer<4x2x1xf32, strides = [2, 1, 1]>
  %out = loop.buffer : !loop.buffer<1x4x2xf32, strides = [8, 2, 1]>
  loop.nest {
    loop.for %c = 0 to 4 step 2 {
      loop.compute %out[0 : 1, %c : %c + 2, 0 : 2] = (%0 = %in, %1 = %weights) {
        %2 = graph.conv %0, %1 {groups = 2} : tensor<1x4x2xf32>
        graph.yield %2
      }
    }
  }
  %y = loop.read %out : tensor<1x4x2xf32>
  func.return %y : tensor<1x4x2xf32>
}"""

NESTED = """
func.func @main(%x: tensor<240x24xi8>) -> tensor<240x24xi8> {
  %in = loop.array %x : !loop.buffer<240x24xi8, strides = [24, 1]>
  %out = loop.array : !loop.buffer<240x24xi8, strides = [24, 1]>
  loop.nest {
    loop.for %i = 0 to 240 step 12 {
      %ring = loop.buffer : !loop.buffer<240x24xi8, strides = [24, 1], extents = [3, 24], ring = 0>
      loop.for %j = -2 to 12 step 1 {
        loop.for %k = 0 to 48 step 3 {
          loop.copy %ring[%i + %j + 2 : %i + %j + 3, %k floordiv 2 : (%k + 3) floordiv 2] = %in
        }
        loop.copy %out[%i + %j : %i + %j + 1 + %j floordiv 99, 0 : 24] = %ring
      }
    }
  }
  %y = loop.read %out : tensor<240x24xi8>
  func.return %y : tensor<240x24xi8>
}"""


def chain(rows=8):
    return CHAIN.format(n=rows, h=rows // 2)


PROGRAMS = {
    "chain": chain(),
    "tall": chain(120),
    "product": PRODUCT,
    "in_place": IN_PLACE,
    "woven": WOVEN,
    "grouped": GROUPED,
    "picked": PICKED,
}
LOAD = "      npu.dma %a[0 : 1, 0 : 2, %row + 1 : %row + 2, 0 : 4] = %in\n"
STORE = "      npu.dma %out[0 : 1, 0 : 2, %row floordiv 2 : (%row + 1) floordiv 2, 0 : 2] = %c\n"
UNWRITTEN = "where nothing has written"

WRONG = [
    # Boxes.
    ("chain", "%row + 1 : %row + 2", "%row : %row + 1", rf":18:7: .* of %a, {UNWRITTEN}"),
    ("chain", "%row + 1 : %row + 2", "%row + 2 : %row + 3", "ring is too short"),
    ("chain", "%row + 1 : %row + 2", "%row + 1 : %row + 5", "ring holds only 3 rows"),
    ("chain", "%row + 2, 0 : 4]", "%row + 2, 0 : 3]", rf"{UNWRITTEN} \[0, 0, 0, 3\]"),
    ("chain", "%b[0 : 1, 0 : 2,", "%b[0 : 1, 1 : 2,", rf"of %b, {UNWRITTEN}"),
    ("chain", "%kept[0 : 2,", "%kept[0 : 1,", rf"of %kept, {UNWRITTEN} \[1, 0, 0, 0\]"),
    ("chain", "%c[0 : 1, 0 : 2, %row f", "%c[0 : 1, 0 : 2, 1 + %row f", rf"of %c, {UNWRITTEN}"),
    ("tall", "%out[0 : 1, 0 : 2, %row floordiv 2", "%out[0 : 1, 0 : 2, %row - 50", "of %c"),
    ("tall", ": %row + 2,", ": %row + 2 - %row floordiv 77,", "at %row = -2|at %row = 77"),
    ("product", "%k : %k + 4] = %in", "%k : %k + 5] = %in", "has room only for"),
    ("product", "%k : %k + 4] = (", "%k : %k + 3] = (", r"has not gone over \[3 : 4\]"),
    ("product", "%k : %k + 4] = (", "%k + 1 : %k + 4] = (", "not under way"),
    ("product", "origin [%i, %k]", "origin [%i, %k + 1]", "has room only for"),
    ("product", "origin [%i, %k]", "origin [0, %k]", r"room only .* \(at %i = 2, %k = 0\)"),
    ("grouped", "%c : %c + 2", "%c : %c + 3", "must cut axis 1 at multiples of 2"),
    # Loops.
    ("chain", "-2 to 8", "0 to 8", UNWRITTEN),
    ("chain", "-2 to 8", "-2 to 7", rf":29:3: .*'loop.read' .*{UNWRITTEN} \[0, 0, 3, 0\]"),
    ("chain", "step 1", "step 2", UNWRITTEN),
    ("tall", "-2 to 120", "-2 to 119", rf"{UNWRITTEN} \[0, 0, 59, 0\]"),
    ("product", "0 to 8 step 2", "0 to 8 step 4", UNWRITTEN),
    ("product", "0 to 8 step 2", "2 to 8 step 2", UNWRITTEN),
    ("product", "0 to 12 step 4", "0 to 8 step 4", r"has not gone over \[8 : 12\]"),
    ("product", "0 to 12 step 4", "4 to 12 step 4", "not under way"),
    ("product", "0 to 12 step 4", "0 to 12 step 2", r"some of \[2 : 6\] already"),
    ("product", "0 to 12 step 4", "0 to 12 step 8", r"has not gone over \[4 : 8\]"),
    ("product", "0 to 12 step 4", "0 to 0 step 4", UNWRITTEN),
    ("product", "0 to 12 step 4", "0 to 99999999 step 1", "runs more than the limit"),
    ("grouped", "step 2", "step 1", "multiples of 2"),
    # Addresses, slots and leads.
    ("chain", "address = 176", "address = 160", "overlaps what it reads of %a"),
    ("chain", "address = 80", "address = 64", "of %kept, which overlaps %a"),
    ("chain", "address = 240", "address = 80", "of %a, .* since %c, which overlaps it"),
    ("chain", "address = 240", "address = 65536", ":15:5: .*ends at byte 65552 of an SRAM"),
    ("chain", "address = 240", "address = 242", "must be a multiple of 16"),
    ("chain", "address = 240", "address = -16", "must be a multiple of 16"),
    ("chain", "address = 1073741824", "address = 128", "of %in, which overlaps %out"),
    ("chain", "{address = 176}", "{address = 176, copies = 2}", "overlaps"),
    ("woven", "address = 48", "address = 16", "overlaps what it reads of %in"),
    ("product", "slot = 1", "slot = 0", "overlaps"),
    ("product", "[8, 1], extents = [2, 8]> //", "[1, 2], extents = [2, 8]> //", "overlaps what"),
    ("in_place", "lead = 32", "lead = 16", "overlaps what it reads of %in"),
    ("in_place", "lead = 32", "lead = 0", "overlaps what it reads of %in"),
    ("in_place", "%row : %row + 1", "%row : %row + 2", "overlaps what it reads of %in"),
    ("in_place", "loop.read %out", "loop.read %in", "which overlaps %out"),
    # Extents and strides.
    ("chain", "[1, 2, 3, 4], ring", "[1, 2, 2, 4], ring", "too short: it holds 2 rows of 3"),
    ("chain", "[1, 2, 2, 4], ring", "[1, 2, 1, 4], ring", "too short: it holds 1 rows of 2"),
    ("chain", "[1, 2, 3, 4], ring", "[1, 2, 4, 4], ring", "overlaps"),
    ("chain", "[1, 2, 3, 4], ring = 2", "[1, 2, 3, 4]", "has room only for"),
    ("chain", "[1, 2, 3, 4], ring = 2", "[1, 2, 3, 4], ring = 3", "has room only for"),
    ("chain", "8, 2], extents = [1, 2, 3", "6, 2], extents = [1, 2, 3", "share a place"),
    ("chain", "8, 2], extents = [1, 2, 3", "16, 2], extents = [1, 2, 3", "overlaps"),
    ("product", "extents = [2, 4]", "extents = [2, 3]", "has room only for"),
    ("product", "%x : !loop.buffer<8x12xf32, strides = [12, 1]", "%x : !loop.buffer<8x12xf32, "
     "strides = [1, 8]", "its operand is"),
    ("product", "strides = [1, 12]", "strides = [1, 13]", "reaches outside its operand"),
    ("woven", "counts = [5]", "counts = [4]", rf"{UNWRITTEN} \[8\]"),
    ("woven", "starts = [1], ", "", rf"{UNWRITTEN} \[1\]"),
    ("woven", "steps = [2]}", "steps = [1]}", rf"{UNWRITTEN} \[5\]"),
    # Picks.
    ("picked", "firsts = [0, 1, 2]", "firsts = [0, 1, 0]", rf"{UNWRITTEN} \[0, 1, 0\]"),
    ("picked", "firsts = [0, 1, 2]", "firsts = [0, 2, 2]", "picks outside its source"),
    ("picked", "firsts = [0, 1, 2]", "firsts = [-1, 1, 2]", "picks outside its source"),
    ("picked", "firsts = [0, 1, 2]", "firsts = [0, 1]", "one entry for each axis of its source"),
    ("picked", "[1, 2, 1]}", "[1, 1, 1]}", "ring is too short"),
    ("picked", "[1, 2, 1]}", "[1, 0, 1]}", "strides must be positive"),
    ("picked", "axes = [1, 0, -1]", "axes = [1, 0, 0]", "must be different axes"),
    ("picked", "axes = [1, 0, -1]", "axes = [1, 0, -2]", "must be different axes"),
    ("picked", "axes = [1, 0, -1]", "axes = [-1, 0, -1]", "leave out one that has several"),
    ("picked", "counts = [3, 2]", "counts = [2, 2]", rf"{UNWRITTEN} \[2, 0\]"),
    ("picked", "= %ring {", "= %in {", "can pick only from a buffer"),
    # Instructions dropped, moved or redirected.
    ("chain", LOAD, "", rf"of %a, {UNWRITTEN}"),
    ("chain", STORE, "", rf"of %out, {UNWRITTEN}"),
    ("chain", (LOAD, STORE), ("", STORE + LOAD), UNWRITTEN),
    ("chain", (STORE, LOAD), ("", STORE + LOAD), rf"of %c, {UNWRITTEN}"),
    ("chain", "npu.dram %x", "npu.dram", rf"of %in, {UNWRITTEN}"),
    ("product", "= %done", "= %sum", "which overlaps %done"),
    ("product", "loop.copy %a[", "// loop.copy %a[", rf"of %a, {UNWRITTEN}"),
    ("woven", "npu.dma %out[0 : 9] = 7.0", "// 7.0", UNWRITTEN),
]  # fmt: skip

HARMLESS = [
    ("chain", "-2 to 8", "-5 to 12"),
    ("chain", "address = 240", "address = 4096"),
    ("chain", "[1, 2, 1, 2], ring", "[1, 2, 3, 2], ring"),
    ("chain", "[1, 1, 8, 2], extents = [1, 2, 3", "[1, 12, 4, 1], extents = [1, 2, 3"),
    ("chain", LOAD, LOAD + LOAD),
    ("product", "0 to 8 step 2", "0 to 8 step 1"),
    ("product", "{slot = 1}", "{copies = 2}"),
    ("in_place", "lead = 32", "lead = 64"),
    ("picked", "%row + 2, 1 : 4]", "%row + 2, 2 : 3]"),
]  # fmt: skip


def edited(name, old, new):
    text = PROGRAMS[name]
    for before, after in [(old, new)] if isinstance(old, str) else zip(old, new, strict=True):
        assert text.count(before) == 1
        text = text.replace(before, after)
    return text


def results(text):
    """On the NPU's own memories, where the checked mode follows every byte."""
    module, rng = parse_text(text), np.random.default_rng(0)
    module.attributes.pop("npu.target", None)
    arguments = module.body.block.first_op.args
    inputs = {x.name_hint: rng.normal(size=x.type.dims).astype(np.float32) for x in arguments}
    return npuc.compile(module, checked=True).run(inputs)["output0"]


@pytest.mark.parametrize(("name", "old", "new", "complaint"), WRONG)
def test_a_wrong_edit_is_refused_on_load(name, old, new, complaint):
    with pytest.raises(NpucError, match=complaint) as refusal:
        parse_text(edited(name, old, new), "edit.mlir")
    assert re.match(r"edit.mlir:\d+:\d+: error: ", str(refusal.value))


@pytest.mark.parametrize(("name", "old", "new"), HARMLESS)
def test_a_harmless_edit_runs(name, old, new):
    np.testing.assert_allclose(results(edited(name, old, new)), results(PROGRAMS[name]), atol=1e-5)


def verdict(text):
    try:
        parse_text(text)
    except NpucError as error:
        return str(error)
    return None


def nudged(text, count, seed):
    """Texts with one number changed, outside the graph ops and the shapes."""
    rng = np.random.default_rng(seed)
    lines = re.finditer(r"^(?!.*(graph\.|func\.|loop\.view|module|7\.0)).*$", text, re.MULTILINE)
    number = re.compile(r"(?<![\w%<.])\d+\b")
    numbers = [found for line in lines for found in number.finditer(text, *line.span())]
    for position in rng.choice(len(numbers), count):
        found = numbers[position]
        value = int(found[0]) + rng.choice([-16, -2, -1, 1, 2, 16])
        yield f"{text[: found.start()]}{value}{text[found.end() :]}"


@pytest.mark.parametrize("name", ["chain", "product", "in_place", "grouped"])
def test_no_changed_number_gives_other_results(name):
    wanted, accepted = results(PROGRAMS[name]), 0
    for text in nudged(PROGRAMS[name], 40, 0):
        try:
            found = results(text)
        except NpucError as error:
            assert "unwritten or overwritten" not in str(error), "only the checked mode saw it"
        else:
            accepted += 1
            np.testing.assert_allclose(found, wanted, atol=1e-5, err_msg=text)
    assert 0 < accepted < 40


@pytest.mark.parametrize(("text", "count"), [(chain(120), 40), (NESTED, 6)], ids=["tall", "nested"])
def test_leaping_over_turns_changes_no_verdict(text, count, monkeypatch):
    texts = [text, *nudged(text, count, 1)]
    monkeypatch.setattr(steady, "WORTH_A_LEAP", 2)
    leaping = list(map(verdict, texts))
    monkeypatch.setattr(steady, "WORTH_A_LEAP", 10**9)
    assert leaping[0] is None
    assert leaping == list(map(verdict, texts))


def test_the_proof_takes_no_more_turns_for_a_larger_image(monkeypatch):
    turns, run_loop = [], steady.run_loop

    def counting(indices, turn, state, depth):
        def counted(index, state):
            turns[-1] += 1
            return turn(index, state)

        return run_loop(indices, counted, state, depth)

    monkeypatch.setattr("npuc.dialects.loop.proof.dataflow.run_loop", counting)
    for rows in (1000, 1_000_000):
        turns.append(0)
        parse_text(chain(rows))
    assert turns[0] == turns[1] < 60
    with pytest.raises(NpucError, match=r"nothing has written \[0, 0, 499999, 0\]"):
        parse_text(chain(1_000_000).replace("to 1000000", "to 999999"))
