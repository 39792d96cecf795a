// RUN: npuc-opt %s --split-input-file --lowerings --remarks 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t

// Upstream: glow lowerConv2DToFCSingleBatch
func.func @pointwise(%x: tensor<1x2x3x4xf32>) -> tensor<1x3x3x4xf32> {
  %0 = graph.constant [[[[1.1]], [[-1.2]]], [[[-0.3]], [[0.2]]], [[[0.6]], [[1.1]]]] : tensor<3x2x1x1xf32>
  %1 = graph.constant [0.6, 0.6, 1.3] : tensor<3xf32>
  %y = graph.conv %x, %0, %1 : tensor<1x3x3x4xf32>
  return %y : tensor<1x3x3x4xf32>
}
// CHECK-LABEL: @pointwise(
// CHECK: %{{.*}} = graph.transpose %x {perm = [0, 2, 3, 1]} :
// CHECK-NEXT: %{{.*}} = graph.reshape %{{.*}} {shape = [12, 2]} :
// CHECK-NEXT: %{{.*}} = graph.reshape %{{.*}} {shape = [3, 2]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %{{.*}}, %{{.*}}, %{{.*}} {trans_b = true} :
// CHECK-NEXT: %{{.*}} = graph.reshape %{{.*}} {shape = [1, 3, 4, 3]} :
// CHECK-NEXT: %y = graph.transpose %{{.*}} {perm = [0, 3, 1, 2]} :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow lowerConv2DToFCMultiBatch
func.func @pointwise_batch(%x: tensor<?x2x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x3x4xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[-1.5], [1.7]], [[-0.3], [-0.7]], [[0.6], [1.7]]] : tensor<3x2x1xf32>
  %y = graph.conv %x, %0 : tensor<?x3x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x3x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @pointwise_batch(
// CHECK: %{{.*}} = graph.transpose %x {perm = [0, 2, 1]} :
// CHECK-NEXT: %{{.*}} = graph.reshape %{{.*}} {shape = [4 * batch, 2]} :
// CHECK-NEXT: %{{.*}} = graph.reshape %{{.*}} {shape = [3, 2]} :
// CHECK-NEXT: %{{.*}} = graph.gemm %{{.*}}, %{{.*}} {trans_b = true} :
// CHECK-NEXT: %{{.*}} = graph.reshape %{{.*}} {shape = [batch, 4, 3]} :
// CHECK-NEXT: %y = graph.transpose %{{.*}} {perm = [0, 2, 1]} :
// CHECK-NEXT: return %y :

// -----

func.func @not_pointwise(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> (tensor<?x3x2x2xf32, #graph.axes<dims = [batch]>>, tensor<?x3x5x4xf32, #graph.axes<dims = [batch]>>, tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) {
  %0 = graph.constant [[[[-1.2]], [[-0.3]]], [[[2.1]], [[1.3]]], [[[2.1]], [[0.2]]]] : tensor<3x2x1x1xf32>
  %strided = graph.conv %x, %0 {strides = [2, 2]} : tensor<?x3x2x2xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [[[[0.6]], [[0.2]]], [[[0.2]], [[1.1]]], [[[1.3]], [[-1.2]]]] : tensor<3x2x1x1xf32>
  %padded = graph.conv %x, %1 {pads = [1, 0, 0, 0]} : tensor<?x3x5x4xf32, #graph.axes<dims = [batch]>>
  %2 = graph.constant [[[[-0.7]]], [[[-0.7]]]] : tensor<2x1x1x1xf32>
  %grouped = graph.conv %x, %2 {groups = 2} : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
  return %strided, %padded, %grouped : tensor<?x3x2x2xf32, #graph.axes<dims = [batch]>>, tensor<?x3x5x4xf32, #graph.axes<dims = [batch]>>, tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @not_pointwise(
// CHECK: %strided = graph.conv %x, %{{.*}} {strides = [2, 2]} :
// CHECK: %padded = graph.conv %x, %{{.*}} {pads = [1, 0, 0, 0]} :
// CHECK: %grouped = graph.conv %x, %{{.*}} {groups = 2} :
// CHECK-NEXT: return %strided, %padded, %grouped :

// -----

// Upstream: glow convertReduceMean2AvgPool
func.func @means(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> (tensor<?x2xf32, #graph.axes<dims = [batch]>>, tensor<?x1x1x4xf32, #graph.axes<dims = [batch]>>) {
  %y = graph.reduce_mean %x {axes = [2, 3], keepdims = false} : tensor<?x2xf32, #graph.axes<dims = [batch]>>
  %other = graph.reduce_mean %x {axes = [1, 2]} : tensor<?x1x1x4xf32, #graph.axes<dims = [batch]>>
  return %y, %other : tensor<?x2xf32, #graph.axes<dims = [batch]>>, tensor<?x1x1x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @means(
// CHECK-NEXT: %{{.*}} = graph.average_pool %x {kernel = [4, 4]} :
// CHECK-NEXT: %y = graph.reshape %{{.*}} {shape = [batch, 2]} :
// CHECK-NEXT: %other = graph.reduce_mean %x {axes = [1, 2]} :
// CHECK-NEXT: return %y, %other :

// -----

// Upstream: glow convertBroadcastedBatchMatMulToMatMul
func.func @batches(%x: tensor<2x3x2xf32>, %w: tensor<2x1xf32>, %v: tensor<2x2x1xf32>) -> (tensor<2x3x1xf32>, tensor<2x3x1xf32>) {
  %y = graph.matmul %x, %w : tensor<2x3x1xf32>
  %other = graph.matmul %x, %v : tensor<2x3x1xf32>
  return %y, %other : tensor<2x3x1xf32>, tensor<2x3x1xf32>
}
// CHECK-LABEL: @batches(
// CHECK-NEXT: %{{.*}} = graph.reshape %x {shape = [6, 2]} :
// CHECK-NEXT: %{{.*}} = graph.matmul %{{.*}}, %w :
// CHECK-NEXT: %y = graph.reshape %{{.*}} {shape = [2, 3, 1]} :
// CHECK-NEXT: %other = graph.matmul %x, %v :
// CHECK-NEXT: return %y, %other :
// REMARK: other: missed batch-matmul-to-matmul: the right operand differs between batches

// -----

func.func @clamps(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %y = graph.clamp %x {min = -0.5, max = 0.5} : tensor<8xf32>
  %r = graph.clamp %x {min = 0.0} : tensor<8xf32>
  return %y, %r : tensor<8xf32>, tensor<8xf32>
}
// CHECK-LABEL: @clamps(
// CHECK-NEXT: %0 = graph.constant -0.5 : tensor<f32>
// CHECK-NEXT: %1 = graph.max %x, %0 : tensor<8xf32>
// CHECK-NEXT: %2 = graph.constant 0.5 : tensor<f32>
// CHECK-NEXT: %y = graph.min %1, %2 : tensor<8xf32>
// CHECK-NEXT: %3 = graph.constant 0.0 : tensor<f32>
// CHECK-NEXT: %r = graph.max %x, %3 : tensor<8xf32>
// CHECK-NEXT: return %y, %r :

// -----

func.func @shuffle(%x: tensor<?x6x2xf32, #graph.axes<dims = [batch]>>) -> tensor<?x6x2xf32, #graph.axes<dims = [batch]>> {
  %y = graph.channel_shuffle %x {groups = 2} : tensor<?x6x2xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x6x2xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @shuffle(
// CHECK-NEXT: %{{.*}} = graph.reshape %x {shape = [batch, 2, 3, 2]} :
// CHECK-NEXT: %{{.*}} = graph.transpose %{{.*}} {perm = [0, 2, 1, 3]} :
// CHECK-NEXT: %y = graph.reshape %{{.*}} {shape = [batch, 6, 2]} :
// CHECK-NEXT: return %y :
