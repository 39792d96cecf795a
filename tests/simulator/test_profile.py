import npuc
import pytest
from npuc.formats.text import parse_text

BLOCK = """
func.func @main(%x: tensor<1x8x32x32xf32>) -> tensor<1x8x32x32xf32> {
  %w = graph.constant 0.01 : tensor<8x8x3x3xf32>
  %v = graph.constant 0.02 : tensor<8x8x1x1xf32>
  %a = graph.conv %x, %w {pads = [1, 1, 1, 1]} : tensor<1x8x32x32xf32> loc("wide")
  %b = graph.max_pool %a {kernel = [3, 3], pads = [1, 1, 1, 1]} : tensor<1x8x32x32xf32> loc("pool")
  %c = graph.conv %b, %v : tensor<1x8x32x32xf32> loc("narrow")
  %y = graph.add %c, %a : tensor<1x8x32x32xf32>
  func.return %y : tensor<1x8x32x32xf32>
}"""


def test_the_kernels_of_a_chain_have_their_own_costs():
    profile = npuc.compile(parse_text(BLOCK), sram="16K", objective="traffic").profile
    (chain,) = profile.nests
    assert chain.layers == ("wide", "pool", "narrow")
    rows = [
        (k.reads, k.macs, k.dram_weight_bytes, k.dram_activation_bytes) for k in profile.kernels
    ]
    assert rows == [((), 8192 * 72, 2304, 32768), ((0,), 0, 0, 0), ((0, 1), 8192 * 8, 256, 32768)]
    assert sum(k.cycles for k in profile.kernels) == pytest.approx(profile.stats.cycles, abs=1)
