// RUN: npuc-opt %s --split-input-file --optimize-graph=training=true --remarks 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t

// Upstream: glow BatchNormAfterConvNotOptimizeForTrain
func.func @not_folded_or_extended(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[[1.7]], [[1.7]]], [[[1.3]], [[1.1]]], [[[1.3]], [[1.7]]]] : tensor<3x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [2.1, 1.1, 1.3] : tensor<3xf32>
  %2 = graph.constant [1.3, -1.2, -0.3] : tensor<3xf32>
  %3 = graph.constant [-1.5, -0.3, 0.2] : tensor<3xf32>
  %4 = graph.constant [1.6, 1.2, 1.6] : tensor<3xf32>
  %norm = graph.batch_norm %c, %1, %2, %3, %4 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %5 = graph.constant 2.0 : tensor<f32>
  %y = graph.mul %norm, %5 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @not_folded_or_extended(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %norm = graph.batch_norm %c, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK: %y = graph.mul %norm, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: norm: missed batchnorm-into-conv: batch normalisation stays as it is for training
// REMARK: y: missed affine-into-batchnorm: batch normalisation stays as it is for training

// -----

func.func @not_moved(%x: tensor<2x3x2x2xf32>) -> tensor<2x3x2xf32> {
  %r = graph.reshape %x {shape = [2, 3, 4]} : tensor<2x3x4xf32>
  %0 = graph.constant [0.6, 2.1, 1.7] : tensor<3xf32>
  %1 = graph.constant [2.1, 0.6, 2.1] : tensor<3xf32>
  %2 = graph.constant [0.2, 1.7, 1.1] : tensor<3xf32>
  %3 = graph.constant [1.2, 0.7, 2.3] : tensor<3xf32>
  %norm = graph.batch_norm %r, %0, %1, %2, %3 : tensor<2x3x4xf32>
  %y = graph.slice %norm {starts = [0, 0, 1], sizes = [2, 3, 2]} : tensor<2x3x2xf32>
  return %y : tensor<2x3x2xf32>
}
// CHECK-LABEL: @not_moved(
// CHECK-NEXT: %r = graph.reshape %x {shape = [2, 3, 4]} :
// CHECK: %norm = graph.batch_norm %r, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %y = graph.slice %norm {starts = [0, 0, 1], sizes = [2, 3, 2]} :
// CHECK-NEXT: return %y :
// REMARK: norm: missed raise-batchnorm-above-reshape: batch normalisation stays as it is for training
// REMARK: y: missed sink-batchnorm-below-slice: batch normalisation stays as it is for training

// -----

func.func @not_moved_above_a_transpose(%x: tensor<2x3x2xf32>) -> tensor<2x3x2xf32> {
  %t = graph.transpose %x {perm = [0, 2, 1]} : tensor<2x2x3xf32>
  %0 = graph.constant [-0.3, -0.7] : tensor<2xf32>
  %1 = graph.constant [1.1, 1.7] : tensor<2xf32>
  %2 = graph.constant [2.1, -1.5] : tensor<2xf32>
  %3 = graph.constant [2.3, 1.6] : tensor<2xf32>
  %norm = graph.batch_norm %t, %0, %1, %2, %3 : tensor<2x2x3xf32>
  %y = graph.transpose %norm {perm = [0, 2, 1]} : tensor<2x3x2xf32>
  return %y : tensor<2x3x2xf32>
}
// CHECK-LABEL: @not_moved_above_a_transpose(
// CHECK-NEXT: %t = graph.transpose %x {perm = [0, 2, 1]} :
// CHECK: %norm = graph.batch_norm %t, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %y = graph.transpose %norm {perm = [0, 2, 1]} :
// CHECK-NEXT: return %y :

// -----

func.func @structural_rules_still_run(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %i = graph.identity %x : tensor<2x3xf32>
  %0 = graph.constant [-1.5, -1.5, 0.2] : tensor<3xf32>
  %1 = graph.constant [1.7, 0.6, 1.1] : tensor<3xf32>
  %2 = graph.constant [1.7, 1.3, 1.7] : tensor<3xf32>
  %3 = graph.constant [2.3, 2.3, 0.7] : tensor<3xf32>
  %y = graph.batch_norm %i, %0, %1, %2, %3 : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @structural_rules_still_run(
// CHECK: %y = graph.batch_norm %x, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :
