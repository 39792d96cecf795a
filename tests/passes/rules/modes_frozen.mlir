// RUN: npuc-opt %s --split-input-file --optimize-graph=frozen=true | FileCheck %s

// Upstream: glow constantFoldPreventedNoop
func.func @dense_constants_are_opaque(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2x1xf32>, tensor<2xf32>) {
  %a = graph.constant [1.0, 2.0] : tensor<2xf32>
  %same = graph.constant [1.0, 2.0] : tensor<2xf32>
  %s = graph.add %a, %same : tensor<2xf32>
  %r = graph.reshape %a {shape = [2, 1]} : tensor<2x1xf32>
  %ones = graph.constant [1.0, 1.0] : tensor<2xf32>
  %y = graph.mul %x, %ones : tensor<2xf32>
  return %s, %r, %y : tensor<2xf32>, tensor<2x1xf32>, tensor<2xf32>
}
// CHECK-LABEL: @dense_constants_are_opaque(
// CHECK: %s = graph.add %a, %same :
// CHECK-NEXT: %r = graph.reshape %a {shape = [2, 1]} :
// CHECK: %y = graph.mul %x, %ones :
// CHECK-NEXT: return %s, %r, %y :

// -----

func.func @splats_are_not(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = graph.constant 0.5 : tensor<2xf32>
  %1 = graph.constant 0.5 : tensor<2xf32>
  %s = graph.add %0, %1 : tensor<2xf32>
  %y = graph.mul %x, %s : tensor<2xf32>
  return %y : tensor<2xf32>
}
// CHECK-LABEL: @splats_are_not(
// CHECK-NEXT: return %x :
