// RUN: npuc-opt %s --load-plugin %S/noise.py --optimize-graph | FileCheck %s

!bytes = tensor<8x!graph.quant<i8, 0.05, 0>>

// Each element draws its own number, so the op may not run before the repeats are made.
func.func @not_computed_small(%x: tensor<1xf32>) -> tensor<8xf32> {
  %wide = graph.expand %x {shape = [8]} : tensor<8xf32>
  %y = test.noise %wide : tensor<8xf32>
  return %y : tensor<8xf32>
}
// CHECK-LABEL: @not_computed_small(
// CHECK-NEXT: graph.expand
// CHECK-NEXT: test.noise

func.func @not_tabulated(%x: !bytes) -> !bytes {
  %real = graph.dequantize %x : tensor<8xf32>
  %noisy = test.noise %real : tensor<8xf32>
  %y = graph.quantize %noisy {rounding = "double"} : !bytes
  return %y : !bytes
}
// CHECK-LABEL: @not_tabulated(
// CHECK-NEXT: graph.dequantize
// CHECK-NEXT: test.noise

func.func @not_merged(%x: tensor<4xf32>, %z: tensor<4xf32>) -> tensor<8xf32> {
  %a = test.noise %x : tensor<4xf32>
  %b = test.noise %z : tensor<4xf32>
  %y = graph.concat %a, %b {axis = 0} : tensor<8xf32>
  return %y : tensor<8xf32>
}
// CHECK-LABEL: @not_merged(
// CHECK-NEXT: test.noise %x
// CHECK-NEXT: test.noise %z
