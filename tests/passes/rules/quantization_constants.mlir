// RUN: npuc-opt %s --fold-quantize-constant | FileCheck %s
// RUN: npuc-opt %s --folding | FileCheck %s --check-prefix=KEPT
// RUN: npuc-opt %s --optimize-graph=frozen=true | FileCheck %s --check-prefix=KEPT

// The pass may come before a target's lowerings or after them.
// Upstream: glow foldQuantizeIntoConstantBeforePostLowering foldQuantizeIntoConstantAfterPostLowering
// RUN: npuc-opt %s --fold-quantize-constant --lowerings | FileCheck %s
// RUN: npuc-opt %s --lowerings --fold-quantize-constant | FileCheck %s

// Upstream: glow foldQuantizeIntoConstant
func.func @rounds_and_saturates() -> tensor<4x!graph.quant<i8, 2.0, 1>> {
  %c = graph.constant [10.0, 5.0, -7.0, 900.0] : tensor<4xf32>
  %y = graph.quantize %c : tensor<4x!graph.quant<i8, 2.0, 1>>
  return %y : tensor<4x!graph.quant<i8, 2.0, 1>>
}
// CHECK-LABEL: @rounds_and_saturates(
// CHECK-NEXT: %y = graph.constant [6, 3, -3, 127] : tensor<4x!graph.quant<i8, 2.0, 1>>
// CHECK-NEXT: return
// KEPT-LABEL: @rounds_and_saturates(
// KEPT: %y = graph.quantize %c

// Upstream: glow foldQuantizeIntoConstantMultipleUsages
func.func @other_readers(%x: tensor<2xf32>) -> (tensor<2x!graph.quant<i8, [2.0, 0.5], [0, 9], 0>>, tensor<2xf32>, tensor<2x!graph.quant<i8, 2.0, 0>>) {
  %c = graph.constant [5.0, 1.25] : tensor<2xf32>
  %y = graph.quantize %c {rounding = "double"} : tensor<2x!graph.quant<i8, [2.0, 0.5], [0, 9], 0>>
  %z = graph.quantize %x : tensor<2x!graph.quant<i8, 2.0, 0>>
  return %y, %c, %z : tensor<2x!graph.quant<i8, [2.0, 0.5], [0, 9], 0>>, tensor<2xf32>, tensor<2x!graph.quant<i8, 2.0, 0>>
}
// CHECK-LABEL: @other_readers(
// CHECK-NEXT: %c = graph.constant [5.0, 1.25]
// CHECK-NEXT: %y = graph.constant [3, 12]
// CHECK-NEXT: %z = graph.quantize %x
