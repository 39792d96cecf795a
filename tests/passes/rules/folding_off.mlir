// RUN: npuc-opt %s --split-input-file --folding=disable=fold-constants | FileCheck %s

// Upstream: glow ReshapeConstantOneUse FoldSlicesIntoConstantsTest
func.func @layout_still_folds() -> tensor<2xf32> {
  %0 = graph.constant [[1.0, 2.0], [3.0, 4.0]] : tensor<2x2xf32>
  %r = graph.reshape %0 {shape = [4]} : tensor<4xf32>
  %a = graph.slice %r {starts = [0], sizes = [2]} : tensor<2xf32>
  %c = graph.slice %r {starts = [2], sizes = [2]} : tensor<2xf32>
  %y = graph.add %a, %c : tensor<2xf32>
  return %y : tensor<2xf32>
}
// CHECK-LABEL: @layout_still_folds(
// CHECK-NEXT: %a = graph.constant [1.0, 2.0] : tensor<2xf32>
// CHECK-NEXT: %c = graph.constant [3.0, 4.0] : tensor<2xf32>
// CHECK-NEXT: %y = graph.add %a, %c : tensor<2xf32>
// CHECK-NEXT: return %y :

// -----

func.func @splats_still_fold() -> tensor<3x2xf32> {
  %0 = graph.constant 2.0 : tensor<1x2xf32>
  %t = graph.tile %0 {repeats = [3, 1]} : tensor<3x2xf32>
  %y = graph.neg %t : tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}
// CHECK-LABEL: @splats_still_fold(
// CHECK-NEXT: %y = graph.constant -2.0 : tensor<3x2xf32>
// CHECK-NEXT: return %y :
