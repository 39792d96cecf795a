// RUN: not npuc-opt %s --lower-to-loop="sram=64" 2>&1 | FileCheck %s --check-prefix SMALL
// RUN: not npuc-opt %s --lower-to-loop --lower-to-npu="sram=1K" 2>&1 | FileCheck %s --check-prefix SHRUNK
// RUN: not npuc-opt %s --lower-to-loop="objective=trafic" 2>&1 | FileCheck %s --check-prefix OBJECTIVE

func.func @main(%x: tensor<8x128xf32>) -> tensor<8x128xf32> {
  %y = graph.cum_sum %x {axis = 1} : tensor<8x128xf32> loc("running/total")
  func.return %y : tensor<8x128xf32>
}
// SMALL: layer 'running/total' cannot fit in 64 bytes of SRAM; the least that would do is 1024
// SHRUNK: layer 'running/total' needs {{[0-9]+}} bytes of SRAM; there are 1024
// OBJECTIVE: unknown objective 'trafic'; did you mean 'traffic'?
