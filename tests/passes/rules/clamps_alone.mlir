// RUN: npuc-opt %s --split-input-file --apply-rules=ids=raise-clamp | FileCheck %s

// Upstream: glow RaiseClipsAboveShapeNodesTest
func.func @as_far_as_it_can(%x: tensor<4x6xf32>) -> (tensor<2x12xf32>, tensor<3x6xf32>) {
  %shared = graph.reshape %x {shape = [2, 12]} : tensor<2x12xf32>
  %r = graph.reshape %shared {shape = [6, 4]} : tensor<6x4xf32>
  %t = graph.transpose %r {perm = [1, 0]} : tensor<4x6xf32>
  %s = graph.slice %t {starts = [1, 0], sizes = [3, 6]} : tensor<3x6xf32>
  %y = graph.clamp %s {min = -0.1, max = 0.1} : tensor<3x6xf32>
  return %shared, %y : tensor<2x12xf32>, tensor<3x6xf32>
}
// CHECK-LABEL: @as_far_as_it_can(
// CHECK-NEXT: %shared = graph.reshape %x {shape = [2, 12]} :
// CHECK-NEXT: %{{.*}} = graph.clamp %shared {min = -0.1, max = 0.1} :
// CHECK-NEXT: %{{.*}} = graph.reshape %{{.*}} {shape = [6, 4]} :
// CHECK-NEXT: %{{.*}} = graph.transpose %{{.*}} {perm = [1, 0]} :
// CHECK-NEXT: %y = graph.slice %{{.*}} {starts = [1, 0], sizes = [3, 6]} :
// CHECK-NEXT: return %shared, %y :
