// RUN: npuc-opt %s --split-input-file --record-folds | FileCheck %s

// Upstream: glow constantFoldWithRecordSingleChain
func.func @chain(%x: tensor<2x2xf16>) -> tensor<2x2xf16> {
  %0 = graph.constant [[1.0, 9.0], [-7.0, 2.0]] : tensor<2x2xf32>
  %c = graph.clamp %0 {min = -5.0, max = 5.0} : tensor<2x2xf32>
  %h = graph.cast %c : tensor<2x2xf16>
  %t = graph.transpose %h {perm = [1, 0]} : tensor<2x2xf16>
  %y = graph.matmul %x, %t : tensor<2x2xf16>
  return %y : tensor<2x2xf16>
}
// CHECK-LABEL: @chain(
// CHECK-NEXT: %t = graph.constant {{\[}}[1.0, -5.0], [5.0, 2.0]] : tensor<2x2xf16>
// CHECK-NEXT: %y = graph.matmul %x, %t : tensor<2x2xf16>
// CHECK-NEXT: return %y :
// CHECK-LABEL: @fold0(
// CHECK-NEXT: %0 = graph.constant {{\[}}[1.0, 9.0], [-7.0, 2.0]] : tensor<2x2xf32>
// CHECK-NEXT: %c = graph.clamp %0 {min = -5.0, max = 5.0} : tensor<2x2xf32>
// CHECK-NEXT: %h = graph.cast %c : tensor<2x2xf16>
// CHECK-NEXT: %t = graph.transpose %h {perm = [1, 0]} : tensor<2x2xf16>
// CHECK-NEXT: return %t :
