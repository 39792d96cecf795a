// RUN: npuc-opt %s --split-input-file --parallelize-data=chunks=2 | FileCheck %s

// Upstream: glow ParallelizeGraph_Add
func.func @broadcast_operand_stays_whole(%x: tensor<5x3xf32>, %z: tensor<3xf32>) -> tensor<5x3xf32> {
  %y = graph.add %x, %z : tensor<5x3xf32>
  return %y : tensor<5x3xf32>
}
// CHECK-LABEL: @broadcast_operand_stays_whole(
// CHECK-NEXT: %{{.*}} = graph.slice %x {starts = [0, 0], sizes = [3, 3]} :
// CHECK-NEXT: %{{.*}} = graph.add %{{.*}}, %z :
// CHECK-NEXT: %{{.*}} = graph.slice %x {starts = [3, 0], sizes = [2, 3]} :
// CHECK-NEXT: %{{.*}} = graph.add %{{.*}}, %z :
// CHECK-NEXT: %y = graph.concat %{{.*}}, %{{.*}} {axis = 0} :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow ParallelizeGraph_Transpose
func.func @transpose(%x: tensor<2x4xf32>) -> tensor<4x2xf32> {
  %y = graph.transpose %x {perm = [1, 0]} : tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}
// CHECK-LABEL: @transpose(
// CHECK-NEXT: %{{.*}} = graph.slice %x {starts = [0, 0], sizes = [2, 2]} :
// CHECK-NEXT: %{{.*}} = graph.transpose %{{.*}} {perm = [1, 0]} :
// CHECK-NEXT: %{{.*}} = graph.slice %x {starts = [0, 2], sizes = [2, 2]} :
// CHECK-NEXT: %{{.*}} = graph.transpose %{{.*}} {perm = [1, 0]} :
// CHECK-NEXT: %y = graph.concat %{{.*}}, %{{.*}} {axis = 0} :
// CHECK-NEXT: return %y :

// -----

func.func @gemm(%x: tensor<3x4xf32>, %w: tensor<3x2xf32>, %bias: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %y = graph.gemm %x, %w, %bias {trans_a = true} : tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}
// CHECK-LABEL: @gemm(
// CHECK-NEXT: %{{.*}} = graph.slice %x {starts = [0, 0], sizes = [3, 2]} :
// CHECK-NEXT: %{{.*}} = graph.slice %bias {starts = [0, 0], sizes = [2, 2]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %{{.*}}, %w, %{{.*}} {trans_a = true} :
// CHECK-NEXT: %{{.*}} = graph.slice %x {starts = [0, 2], sizes = [3, 2]} :
// CHECK-NEXT: %{{.*}} = graph.slice %bias {starts = [2, 0], sizes = [2, 2]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %{{.*}}, %w, %{{.*}} {trans_a = true} :
// CHECK-NEXT: %y = graph.concat %{{.*}}, %{{.*}} {axis = 0} :
// CHECK-NEXT: return %y :

// -----

func.func @others_stay(%x: tensor<4x3xf32>, %z: tensor<1x3xf32>) -> (tensor<4x3xf32>, tensor<1x3xf32>) {
  %y = graph.softmax %x {axis = 0} : tensor<4x3xf32>
  %short = graph.neg %z : tensor<1x3xf32>
  return %y, %short : tensor<4x3xf32>, tensor<1x3xf32>
}
// CHECK-LABEL: @others_stay(
// CHECK-NEXT: %y = graph.softmax %x {axis = 0} :
// CHECK-NEXT: %short = graph.neg %z :
// CHECK-NEXT: return %y, %short :
