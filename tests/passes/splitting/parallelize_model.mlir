// RUN: npuc-opt %s --split-input-file --parallelize-model=layers=y:3,r | FileCheck %s

// Upstream: glow ParallelizeGraph_FC_ModelParallel
func.func @features(%x: tensor<?x3xf32, #graph.axes<dims = [batch]>>, %w: tensor<3x4xf32>, %bias: tensor<4xf32>) -> tensor<?x4xf32, #graph.axes<dims = [batch]>> {
  %y = graph.gemm %x, %w, %bias : tensor<?x4xf32, #graph.axes<dims = [batch]>>
  %r = graph.clamp %y {min = 0.0} : tensor<?x4xf32, #graph.axes<dims = [batch]>>
  %other = graph.neg %r : tensor<?x4xf32, #graph.axes<dims = [batch]>>
  return %other : tensor<?x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @features(
// CHECK-NEXT: %{{.*}} = graph.slice %w {starts = [0, 0], sizes = [3, 2]} :
// CHECK-NEXT: %{{.*}} = graph.slice %bias {starts = [0], sizes = [2]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %{{.*}} = graph.slice %w {starts = [0, 2], sizes = [3, 1]} :
// CHECK-NEXT: %{{.*}} = graph.slice %bias {starts = [2], sizes = [1]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %{{.*}} = graph.slice %w {starts = [0, 3], sizes = [3, 1]} :
// CHECK-NEXT: %{{.*}} = graph.slice %bias {starts = [3], sizes = [1]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %y = graph.concat %{{.*}}, %{{.*}}, %{{.*}} {axis = 1} :
// CHECK-NEXT: %{{.*}} = graph.slice %y {starts = [0, 0], sizes = [batch, 2]} :
// CHECK-NEXT: %{{.*}} = graph.clamp %{{.*}} {min = 0.0} :
// CHECK-NEXT: %{{.*}} = graph.slice %y {starts = [0, 2], sizes = [batch, 2]} :
// CHECK-NEXT: %{{.*}} = graph.clamp %{{.*}} {min = 0.0} :
// CHECK-NEXT: %r = graph.concat %{{.*}}, %{{.*}} {axis = 1} :
// CHECK-NEXT: %other = graph.neg %r :
// CHECK-NEXT: return %other :
