// RUN: npuc-opt %s --split-input-file --split-gemm-columns="chunks=4 min-columns=4" | FileCheck %s

// Upstream: glow SplitFCIntoMultipleOps
func.func @last_takes_the_rest(%x: tensor<?x3xf32, #graph.axes<dims = [batch]>>, %w: tensor<3x10xf32>, %bias: tensor<10xf32>) -> tensor<?x10xf32, #graph.axes<dims = [batch]>> {
  %y = graph.gemm %x, %w, %bias : tensor<?x10xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x10xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @last_takes_the_rest(
// CHECK-NEXT: %{{.*}} = graph.slice %w {starts = [0, 0], sizes = [3, 3]} :
// CHECK-NEXT: %{{.*}} = graph.slice %bias {starts = [0], sizes = [3]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %{{.*}} = graph.slice %w {starts = [0, 3], sizes = [3, 3]} :
// CHECK-NEXT: %{{.*}} = graph.slice %bias {starts = [3], sizes = [3]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %{{.*}} = graph.slice %w {starts = [0, 6], sizes = [3, 3]} :
// CHECK-NEXT: %{{.*}} = graph.slice %bias {starts = [6], sizes = [3]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %{{.*}} = graph.slice %w {starts = [0, 9], sizes = [3, 1]} :
// CHECK-NEXT: %{{.*}} = graph.slice %bias {starts = [9], sizes = [1]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %y = graph.concat %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} {axis = 1} :
// CHECK-NEXT: return %y :

// -----

func.func @no_empty_chunk(%x: tensor<2x3xf32>, %w: tensor<5x3xf32>, %bias: tensor<2x1xf32>) -> tensor<2x5xf32> {
  %y = graph.gemm %x, %w, %bias {trans_b = true} : tensor<2x5xf32>
  return %y : tensor<2x5xf32>
}
// CHECK-LABEL: @no_empty_chunk(
// CHECK-NEXT: %{{.*}} = graph.slice %w {starts = [0, 0], sizes = [2, 3]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %x, %{{.*}}, %bias {trans_b = true} :
// CHECK-NEXT: %{{.*}} = graph.slice %w {starts = [2, 0], sizes = [2, 3]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %x, %{{.*}}, %bias {trans_b = true} :
// CHECK-NEXT: %{{.*}} = graph.slice %w {starts = [4, 0], sizes = [1, 3]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %x, %{{.*}}, %bias {trans_b = true} :
// CHECK-NEXT: %y = graph.concat %{{.*}}, %{{.*}}, %{{.*}} {axis = 1} :
// CHECK-NEXT: return %y :

// -----

func.func @too_narrow(%x: tensor<2x3xf32>, %w: tensor<3x3xf32>) -> tensor<2x3xf32> {
  %y = graph.gemm %x, %w : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @too_narrow(
// CHECK-NEXT: %y = graph.gemm %x, %w :
// CHECK-NEXT: return %y :
