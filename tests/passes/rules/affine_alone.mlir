// RUN: npuc-opt %s --split-input-file --apply-rules=ids=raise-batchnorm-above-reshape,batchnorm-into-conv | FileCheck %s

// Upstream: glow sinkReshapeBelowBatchNormAndDoNotFuseConvBatchNorm
func.func @rises_to_another_axis(%x: tensor<1x2x3x4xf32>) -> tensor<2x3x4xf32> {
  %0 = graph.constant [[[[-1.2]], [[1.1]]], [[[-0.7]], [[1.3]]]] : tensor<2x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<1x2x3x4xf32>
  %r = graph.reshape %c {shape = [2, 3, 4]} : tensor<2x3x4xf32>
  %1 = graph.constant [-1.5, -1.5, 0.2] : tensor<3xf32>
  %2 = graph.constant [1.1, -0.7, -0.7] : tensor<3xf32>
  %3 = graph.constant [-0.7, 0.6, -0.3] : tensor<3xf32>
  %4 = graph.constant [2.3, 2.3, 1.2] : tensor<3xf32>
  %y = graph.batch_norm %r, %1, %2, %3, %4 : tensor<2x3x4xf32>
  return %y : tensor<2x3x4xf32>
}
// CHECK-LABEL: @rises_to_another_axis(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %{{.*}} = graph.batch_norm %c, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} {axis = 2} :
// CHECK-NEXT: %y = graph.reshape %{{.*}} {shape = [2, 3, 4]} :
// CHECK-NEXT: return %y :
