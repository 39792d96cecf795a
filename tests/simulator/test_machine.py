"""The simulated NPU, on programs written by hand."""

from dataclasses import replace

import npuc
import numpy as np
import pytest
from npuc.errors import NpucError
from npuc.formats.text import parse_text
from npuc.targets.machine import load_target, record_target

ROUND = replace(
    load_target("edge"),
    f32_macs=8,
    instruction_cycles=0,
    dram_latency=0,
    dram_bytes_per_cycle=4,
    dram_burst=4,
)
X = np.arange(128, dtype=np.float32).reshape(16, 8)

PROGRAM = """
func.func @main(%x: tensor<16x8xf32>) -> tensor<16x8xf32> {{
  %weights = graph.constant 0.5 : tensor<8x8xf32>
  %outside = npu.dram %weights {{strides = [8, 1]}} : tensor<8x8xf32>
  %in = npu.dram %x {{strides = [8, 1], address = 0}} : tensor<16x8xf32>
  %out = npu.dram {{strides = [8, 1], address = 512}} : tensor<16x8xf32>
  loop.nest {{
    %inside = npu.sram {{strides = [8, 1], address = 1024}} : tensor<8x8xf32>
    npu.dma %inside[0 : 8, 0 : {kept}] = %outside
    loop.for i = 0 to 16 step 4 {{
      %a = npu.sram [i : i + 4, 0 : 8] {{{tile}, address = 0}} : tensor<16x8xf32>
      %b = npu.sram [i : i + 4, 0 : 8] {{{tile}, address = {b}}} : tensor<16x8xf32>
      npu.dma %a[i : i + {loaded}, 0 : 8] = %in
      npu.mac %b[i : i + 4, 0 : 8, 0 : 8] = (%0 = %a, %1 = %{weights}) {{
        %2 = graph.matmul %0, %1 : tensor<16x8xf32>
        graph.yield %2
      }}
      npu.dma %out[i : i + 4, 0 : 8] = %b
    }}
  }}
  func.return %out : tensor<16x8xf32>
}}"""


def program(target=ROUND, *, streams=False, copies=1, b=512, loaded=4, checked=True):
    tile = f"strides = [8, 1], extents = [4, 8], copies = {copies}"
    weights, kept = ("outside", 0) if streams else ("inside", 8)
    module = parse_text(PROGRAM.format(tile=tile, b=b, loaded=loaded, weights=weights, kept=kept))
    record_target(module, target)
    return npuc.Program(module, checked=checked)


def test_counters_come_from_the_instructions():
    kept, streamed = program(), program(streams=True)
    for each in (kept, streamed):
        np.testing.assert_array_equal(each.run({"x": X})["output0"], X @ np.full((8, 8), 0.5))
        assert (each.stats.macs, each.stats.dram_activation_bytes) == (16 * 8 * 8, 2 * 512)
    assert (kept.stats.dram_weight_bytes, streamed.stats.dram_weight_bytes) == (256, 4 * 256)
    assert kept.stats.sram_bytes == 1024 + 256


def test_engines_overlap_only_where_the_buffers_allow():
    # The weights take 64 cycles to load; a tile takes 32 to load, 32 to compute and 32 to store.
    assert program(copies=1).stats.cycles == 64 + 4 * 3 * 32
    assert program(copies=2).stats.cycles == 64 + 4 * 2 * 32


def test_the_sram_is_one_array_of_bytes():
    clobbered = program(b=1024, checked=False).run({"x": X})["output0"]
    assert not np.array_equal(clobbered, X @ np.full((8, 8), 0.5))


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"b": 1024}, "reads unwritten or overwritten bytes"),
        ({"loaded": 3}, "reads unwritten or overwritten bytes"),
        ({"loaded": 5}, "reaches outside what its buffer holds"),
        ({"target": replace(ROUND, sram=1024)}, "ends at byte 1280 of an SRAM of 1024"),
        ({"target": replace(ROUND, dram_writable=False)}, "holds only constants"),
        ({"target": replace(ROUND, f32_macs=0)}, "multiplies floats"),
        ({"target": replace(ROUND, accumulators=192), "streams": True}, "accumulators hold 3"),
    ],
)
def test_faulty_programs_are_refused(keywords, complaint):
    with pytest.raises(NpucError, match=complaint):
        program(**keywords).run({"x": X})
