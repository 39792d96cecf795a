// RUN: npuc-opt %s --split-input-file --folding --affine --remarks 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t

// Upstream: onnxsim fuse_mul_into_conv
func.func @scale(%x: tensor<?x1x3xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x2xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[1.0, 2.0]], [[3.0, 4.0]]] : tensor<2x1x2xf32>
  %1 = graph.constant [1.0, -1.0] : tensor<2xf32>
  %c = graph.conv %x, %0, %1 : tensor<?x2x2xf32, #graph.axes<dims = [batch]>>
  %2 = graph.constant [[2.0], [10.0]] : tensor<2x1xf32>
  %y = graph.mul %2, %c : tensor<?x2x2xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x2xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @scale(
// CHECK-NEXT: %0 = graph.constant {{.*}} : tensor<2x1x2xf32>
// CHECK-NEXT: %1 = graph.constant [2.0, -10.0] : tensor<2xf32>
// CHECK-NEXT: %y = graph.conv %x, %0, %1 : tensor<?x2x2xf32, #graph.axes<dims = [batch]>>
// CHECK-NEXT: return %y :

// -----

func.func @divide_grouped(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x4x3x3xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[[1.3, 0.2], [0.2, 2.1]]], [[[-1.2, 1.3], [-1.5, -0.3]]], [[[1.7, 1.1], [2.1, 0.2]]], [[[-0.3, -1.2], [-0.7, 1.3]]]] : tensor<4x1x2x2xf32>
  %c = graph.conv %x, %0 {groups = 2} : tensor<?x4x3x3xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [[[[0.7]], [[2.3]], [[1.2]], [[0.7]]]] : tensor<1x4x1x1xf32>
  %y = graph.div %c, %1 : tensor<?x4x3x3xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x4x3x3xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @divide_grouped(
// CHECK: %y = graph.conv %x, %{{.*}} {groups = 2} :
// CHECK-NEXT: return %y :

// -----

func.func @scale_grouped_transposed(%x: tensor<1x4x2x2xf32>) -> tensor<1x4x2x3xf32> {
  %0 = graph.constant [[[[1.7, -1.2]], [[-1.5, 2.1]]], [[[-1.5, 2.1]], [[-1.5, -1.5]]], [[[-1.5, -1.2]], [[0.2, 2.1]]], [[[0.6, -0.7]], [[1.7, -0.7]]]] : tensor<4x2x1x2xf32>
  %1 = graph.constant [0.6, -1.5, -1.5, 1.3] : tensor<4xf32>
  %c = graph.conv_transpose %x, %0, %1 {groups = 2} : tensor<1x4x2x3xf32>
  %2 = graph.constant [[[1.0]], [[2.0]], [[3.0]], [[4.0]]] : tensor<4x1x1xf32>
  %y = graph.mul %c, %2 : tensor<1x4x2x3xf32>
  return %y : tensor<1x4x2x3xf32>
}
// CHECK-LABEL: @scale_grouped_transposed(
// CHECK: %y = graph.conv_transpose %x, %{{.*}}, %{{.*}} {groups = 2} :
// CHECK-NEXT: return %y :

// -----

func.func @scale_along_width(%x: tensor<1x2x3x3xf32>) -> tensor<1x3x3x3xf32> {
  %0 = graph.constant [[[[-1.5]], [[-1.2]]], [[[0.2]], [[-0.3]]], [[[-0.7]], [[1.3]]]] : tensor<3x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<1x3x3x3xf32>
  %1 = graph.constant [1.0, 2.0, 3.0] : tensor<3xf32>
  %y = graph.mul %c, %1 : tensor<1x3x3x3xf32>
  return %y : tensor<1x3x3x3xf32>
}
// CHECK-LABEL: @scale_along_width(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y = graph.mul %c, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed scale-into-conv: the constant varies within a channel

// -----

func.func @scale_that_adds_rank(%x: tensor<1x2x3x3xf32>) -> tensor<1x1x3x3x3xf32> {
  %0 = graph.constant [[[[0.6]], [[-1.5]]], [[[1.3]], [[1.1]]], [[[1.7]], [[-0.7]]]] : tensor<3x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<1x3x3x3xf32>
  %1 = graph.constant [[[[[2.1]], [[-0.7]], [[1.1]]]]] : tensor<1x1x3x1x1xf32>
  %y = graph.mul %c, %1 : tensor<1x1x3x3x3xf32>
  return %y : tensor<1x1x3x3x3xf32>
}
// CHECK-LABEL: @scale_that_adds_rank(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y = graph.mul %c, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed scale-into-conv: the constant enlarges the result

// -----

func.func @constant_over_conv(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[[1.7]], [[2.1]]], [[[1.1]], [[1.7]]], [[[-1.2]], [[1.7]]]] : tensor<3x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [[[1.3]], [[0.6]], [[1.7]]] : tensor<3x1x1xf32>
  %y = graph.div %1, %c : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @constant_over_conv(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y = graph.div %{{.*}}, %c :
// CHECK-NEXT: return %y :

// -----

func.func @scale_that_overflows(%x: tensor<1x1x2xf16>) -> tensor<1x1x2xf16> {
  %0 = graph.constant 400.0 : tensor<1x1x1xf16>
  %c = graph.conv %x, %0 : tensor<1x1x2xf16>
  %1 = graph.constant 256.0 : tensor<f16>
  %y = graph.mul %c, %1 : tensor<1x1x2xf16>
  return %y : tensor<1x1x2xf16>
}
// CHECK-LABEL: @scale_that_overflows(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y = graph.mul %c, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed scale-into-conv: the scaled weights are not finite in float16

// -----

func.func @scale_that_underflows(%x: tensor<1x1x2xf16>) -> tensor<1x1x2xf16> {
  %0 = graph.constant 0.001 : tensor<1x1x1xf16>
  %c = graph.conv %x, %0 : tensor<1x1x2xf16>
  %1 = graph.constant 0.0001 : tensor<f16>
  %y = graph.mul %c, %1 : tensor<1x1x2xf16>
  return %y : tensor<1x1x2xf16>
}
// CHECK-LABEL: @scale_that_underflows(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y = graph.mul %c, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed scale-into-conv: the scaled weights would underflow float16

// -----

func.func @division_by_zero(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[[-1.2]], [[0.2]]], [[[1.3]], [[-1.2]]]] : tensor<2x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [[[0.0]], [[2.0]]] : tensor<2x1x1xf32>
  %y = graph.div %c, %1 : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @division_by_zero(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y = graph.div %c, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed scale-into-conv: the scale is not finite

// -----

func.func @integer_conv(%x: tensor<1x1x4xi32>) -> tensor<1x1x4xi32> {
  %0 = graph.constant 3 : tensor<1x1x1xi32>
  %c = graph.conv %x, %0 : tensor<1x1x4xi32>
  %1 = graph.constant 2 : tensor<i32>
  %y = graph.div %c, %1 : tensor<1x1x4xi32>
  return %y : tensor<1x1x4xi32>
}
// CHECK-LABEL: @integer_conv(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y = graph.div %c, %{{.*}} :
// CHECK-NEXT: return %y :

// -----

func.func @scale_before_padded_conv(%x: tensor<?x4x3xf32, #graph.axes<dims = [batch]>>) -> tensor<?x6x4xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[1.0], [2.0], [4.0], [8.0]] : tensor<4x1xf32>
  %d = graph.div %x, %0 : tensor<?x4x3xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [[[-1.2, -0.3], [1.3, 1.1]], [[0.6, 1.3], [1.7, 0.2]], [[1.3, 1.1], [1.3, 0.2]], [[-0.7, 0.6], [1.1, 1.3]], [[-1.2, 1.7], [1.1, -1.2]], [[-1.2, 1.7], [-0.3, 1.1]]] : tensor<6x2x2xf32>
  %2 = graph.constant [-0.7, 1.7, 0.6, -0.7, 2.1, -1.5] : tensor<6xf32>
  %y = graph.conv %d, %1, %2 {pads = [1, 1], groups = 2} : tensor<?x6x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x6x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @scale_before_padded_conv(
// CHECK: %y = graph.conv %x, %{{.*}}, %{{.*}} {pads = [1, 1], groups = 2} :
// CHECK-NEXT: return %y :

// -----

func.func @shift_before_conv(%x: tensor<1x2x3xf32>) -> tensor<1x2x4xf32> {
  %0 = graph.constant [[1.7], [1.3]] : tensor<2x1xf32>
  %a = graph.add %x, %0 : tensor<1x2x3xf32>
  %1 = graph.constant [[[1.1, 0.6], [1.1, -1.2]], [[0.2, 2.1], [-1.2, 0.2]]] : tensor<2x2x2xf32>
  %y = graph.conv %a, %1 {pads = [1, 1]} : tensor<1x2x4xf32>
  return %y : tensor<1x2x4xf32>
}
// CHECK-LABEL: @shift_before_conv(
// CHECK: %a = graph.add %x, %{{.*}} :
// CHECK: %y = graph.conv %a, %{{.*}} {pads = [1, 1]} :
// CHECK-NEXT: return %y :

// -----

func.func @shared_scale_before_conv(%x: tensor<1x2x3xf32>) -> (tensor<1x2x3xf32>, tensor<1x2x2xf32>) {
  %0 = graph.constant 2.0 : tensor<f32>
  %p = graph.mul %x, %0 : tensor<1x2x3xf32>
  %1 = graph.constant [[[1.3, -0.7], [0.6, 0.6]], [[1.3, 0.2], [1.7, 0.6]]] : tensor<2x2x2xf32>
  %y = graph.conv %p, %1 : tensor<1x2x2xf32>
  return %p, %y : tensor<1x2x3xf32>, tensor<1x2x2xf32>
}
// CHECK-LABEL: @shared_scale_before_conv(
// CHECK: %p = graph.mul %x, %{{.*}} :
// CHECK: %y = graph.conv %p, %{{.*}} :
// CHECK-NEXT: return %p, %y :
// REMARK: y: missed scale-into-next-conv: p is also a graph output

// -----

// Upstream: glow FoldConvTransposeAddIntoBiasAddRHS FoldConvTransposeAddIntoBiasAddLHS
func.func @shift_by_contents(%x: tensor<1x2x1xf32>, %w: tensor<2x2x2xf32>) -> tensor<1x2x2xf32> {
  %0 = graph.constant [1.0, 2.0] : tensor<2xf32>
  %c = graph.conv_transpose %x, %w, %0 : tensor<1x2x2xf32>
  %1 = graph.constant [[[3.0, 3.0], [-8.0, -8.0]]] : tensor<1x2x2xf32>
  %a = graph.add %c, %1 : tensor<1x2x2xf32>
  %2 = graph.constant [[10.0], [20.0]] : tensor<2x1xf32>
  %y = graph.add %2, %a : tensor<1x2x2xf32>
  return %y : tensor<1x2x2xf32>
}
// CHECK-LABEL: @shift_by_contents(
// CHECK-NEXT: %0 = graph.constant [14.0, 14.0] : tensor<2xf32>
// CHECK-NEXT: %y = graph.conv_transpose %x, %w, %0 : tensor<1x2x2xf32>
// CHECK-NEXT: return %y :

// -----

func.func @constant_minus_conv(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x3x3x3xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[[0.2, 1.7], [-0.3, 1.7]], [[1.3, -1.5], [-0.7, -0.7]]], [[[1.1, -1.5], [0.2, -0.7]], [[-0.3, -1.5], [0.6, 1.1]]], [[[1.3, -0.3], [0.6, 1.1]], [[1.3, -0.3], [1.7, 1.3]]]] : tensor<3x2x2x2xf32>
  %1 = graph.constant [2.1, 1.3, 0.2] : tensor<3xf32>
  %c = graph.conv %x, %0, %1 : tensor<?x3x3x3xf32, #graph.axes<dims = [batch]>>
  %2 = graph.constant [[[0.6]], [[-0.7]], [[0.2]]] : tensor<3x1x1xf32>
  %y = graph.sub %2, %c : tensor<?x3x3x3xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x3x3x3xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @constant_minus_conv(
// CHECK: %y = graph.conv %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :

// -----

func.func @shift_by_batch(%x: tensor<2x2x3x3xf32>) -> tensor<2x3x3x3xf32> {
  %0 = graph.constant [[[[-1.5]], [[-0.7]]], [[[-0.7]], [[1.1]]], [[[0.6]], [[0.2]]]] : tensor<3x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<2x3x3x3xf32>
  %1 = graph.constant [[[[1.0]]], [[[2.0]]]] : tensor<2x1x1x1xf32>
  %y = graph.add %c, %1 : tensor<2x3x3x3xf32>
  return %y : tensor<2x3x3x3xf32>
}
// CHECK-LABEL: @shift_by_batch(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y = graph.add %c, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed shift-into-conv: the constant varies within a channel

// -----

// Upstream: glow optimizeBatchNormAfterConv optimizeBatchNormAfterConvWithPred
func.func @batchnorm(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>, %p: tensor<1xi1>, %q: tensor<1xi1>) -> tensor<?x3x5x4xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[[1.1, -0.3], [0.6, -0.7]], [[-1.2, -1.2], [0.6, 0.2]]], [[[1.7, -0.7], [-0.7, 0.2]], [[-1.5, 0.6], [1.3, -1.5]]], [[[0.6, 1.7], [1.7, 2.1]], [[2.1, -1.2], [0.6, -0.7]]]] : tensor<3x2x2x2xf32>
  %1 = graph.constant [1.1, 0.6, 2.1] : tensor<3xf32>
  %c = graph.conv %x, %0, %1 {pads = [1, 0, 1, 1]} if %p : tensor<?x3x5x4xf32, #graph.axes<dims = [batch]>>
  %2 = graph.constant [1.3, 0.6, 1.7] : tensor<3xf32>
  %3 = graph.constant [-1.5, 0.2, 0.6] : tensor<3xf32>
  %4 = graph.constant [1.7, -0.7, -0.3] : tensor<3xf32>
  %5 = graph.constant [2.3, 2.3, 0.5] : tensor<3xf32>
  %y = graph.batch_norm %c, %2, %3, %4, %5 {epsilon = 0.25} if %q : tensor<?x3x5x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x3x5x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @batchnorm(
// CHECK: %y = graph.conv %x, %{{.*}}, %{{.*}} {pads = [1, 0, 1, 1]} if %q :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow optimizeBatchNormAfterConvFP16
func.func @batchnorm_in_half(%x: tensor<1x2x3x3xf16>) -> tensor<1x3x3x3xf16> {
  %0 = graph.constant [[[[-1.5]], [[0.6]]], [[[-0.7]], [[2.1]]], [[[0.2]], [[0.2]]]] : tensor<3x2x1x1xf16>
  %c = graph.conv %x, %0 : tensor<1x3x3x3xf16>
  %1 = graph.constant [1.3, -0.3, -0.7] : tensor<3xf16>
  %2 = graph.constant [-1.5, 0.6, -0.3] : tensor<3xf16>
  %3 = graph.constant [0.2, 2.1, -1.5] : tensor<3xf16>
  %4 = graph.constant [0.7, 0.7, 1.2] : tensor<3xf16>
  %y = graph.batch_norm %c, %1, %2, %3, %4 : tensor<1x3x3x3xf16>
  return %y : tensor<1x3x3x3xf16>
}
// CHECK-LABEL: @batchnorm_in_half(
// CHECK: %y = graph.conv %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow optimizeBatchNormAfterConvMultiple optimizeBatchNormAfterConvButVarReused
func.func @batchnorm_with_shared_weights(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> (tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>, tensor<3x2x1x1xf32>, tensor<3xf32>) {
  %w = graph.constant [[[[1.3]], [[-1.5]]], [[[0.2]], [[1.1]]], [[[1.7]], [[-1.2]]]] : tensor<3x2x1x1xf32>
  %bias = graph.constant [-0.3, -0.7, -0.3] : tensor<3xf32>
  %c = graph.conv %x, %w, %bias : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %0 = graph.constant [2.1, -1.5, 1.3] : tensor<3xf32>
  %1 = graph.constant [-1.2, 2.1, -1.5] : tensor<3xf32>
  %2 = graph.constant [2.1, 0.2, 2.1] : tensor<3xf32>
  %3 = graph.constant [0.7, 0.7, 0.5] : tensor<3xf32>
  %y = graph.batch_norm %c, %0, %1, %2, %3 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  return %y, %w, %bias : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>, tensor<3x2x1x1xf32>, tensor<3xf32>
}
// CHECK-LABEL: @batchnorm_with_shared_weights(
// CHECK: %y = graph.conv %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y, %w, %bias :

// -----

// Upstream: glow optimizeBatchNormAfterConvWithTransposedWeights optimizeBatchNormAfterConvWithReshapeConst
func.func @batchnorm_with_laid_out_weights(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x3x3x3xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[1.1, 1.3, 0.2], [-1.5, 1.1, -0.7]], [[-0.3, -0.3, -1.2], [-1.2, 2.1, 0.2]], [[0.6, 0.2, -1.2], [0.2, -0.7, 1.1]], [[-0.7, -0.7, -1.2], [1.3, 2.1, 2.1]]] : tensor<4x2x3xf32>
  %t = graph.transpose %0 {perm = [2, 1, 0]} : tensor<3x2x4xf32>
  %w = graph.reshape %t {shape = [3, 2, 2, 2]} : tensor<3x2x2x2xf32>
  %c = graph.conv %x, %w : tensor<?x3x3x3xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [-1.5, -0.7, 1.7] : tensor<3xf32>
  %2 = graph.constant [1.7, -1.5, 1.1] : tensor<3xf32>
  %3 = graph.constant [0.6, -1.5, -0.7] : tensor<3xf32>
  %4 = graph.constant [2.3, 1.6, 1.2] : tensor<3xf32>
  %y = graph.batch_norm %c, %1, %2, %3, %4 : tensor<?x3x3x3xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x3x3x3xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @batchnorm_with_laid_out_weights(
// CHECK: %y = graph.conv %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow optimizeBatchNormAfterConvButConvReused batchNormAfterConvNotOptimizeWhenMoreThanOneUseOfConv
func.func @batchnorm_of_an_output(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> (tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>, tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>) {
  %0 = graph.constant [[[[0.2]], [[2.1]]], [[[1.7]], [[1.1]]], [[[-1.5]], [[-0.7]]]] : tensor<3x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [0.6, -0.3, -1.5] : tensor<3xf32>
  %2 = graph.constant [1.7, 0.2, 1.3] : tensor<3xf32>
  %3 = graph.constant [0.6, 0.6, -1.5] : tensor<3xf32>
  %4 = graph.constant [0.5, 0.7, 0.7] : tensor<3xf32>
  %y = graph.batch_norm %c, %1, %2, %3, %4 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  return %c, %y : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>, tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @batchnorm_of_an_output(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y = graph.batch_norm %c, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %c, %y :
// REMARK: y: missed batchnorm-into-conv: c is also a graph output

// -----

func.func @batchnorm_with_run_time_weights(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>, %w: tensor<3x2x1x1xf32>) -> tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>> {
  %c = graph.conv %x, %w : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %0 = graph.constant [0.2, 0.2, 0.6] : tensor<3xf32>
  %1 = graph.constant [1.7, 0.2, -1.2] : tensor<3xf32>
  %2 = graph.constant [1.3, 1.7, 0.6] : tensor<3xf32>
  %3 = graph.constant [1.6, 2.3, 0.5] : tensor<3xf32>
  %y = graph.batch_norm %c, %0, %1, %2, %3 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @batchnorm_with_run_time_weights(
// CHECK-NEXT: %c = graph.conv %x, %w :
// CHECK: %y = graph.batch_norm %c, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed batchnorm-into-conv: the weight tensor is not constant

// -----

func.func @batchnorm_on_another_axis(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x4x4x4xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[[-1.2]], [[-1.5]]], [[[-1.2]], [[1.3]]], [[[1.3]], [[-0.3]]], [[[1.3]], [[-1.2]]]] : tensor<4x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<?x4x4x4xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [1.3, 1.7, 0.6, 1.7] : tensor<4xf32>
  %2 = graph.constant [-1.5, -1.2, -1.5, -0.7] : tensor<4xf32>
  %3 = graph.constant [-0.3, 0.2, 1.3, -0.7] : tensor<4xf32>
  %4 = graph.constant [1.2, 1.2, 1.2, 1.6] : tensor<4xf32>
  %y = graph.batch_norm %c, %1, %2, %3, %4 {axis = 3} : tensor<?x4x4x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x4x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @batchnorm_on_another_axis(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y = graph.batch_norm %c, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} {axis = 3} :
// CHECK-NEXT: return %y :
// REMARK: y: missed batchnorm-into-conv: the constant varies within a channel

// -----

func.func @batch_statistics(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[[2.1]], [[-0.3]]], [[[-0.3]], [[2.1]]], [[[1.1]], [[-1.5]]]] : tensor<3x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [0.6, 1.7, 1.1] : tensor<3xf32>
  %2 = graph.constant [-0.7, 0.2, -1.5] : tensor<3xf32>
  %3 = graph.constant [-0.7, 1.7, 0.2] : tensor<3xf32>
  %4 = graph.constant [0.5, 1.2, 1.6] : tensor<3xf32>
  %y, %mean, %variance = graph.training_batch_norm %c, %1, %2, %3, %4 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>, tensor<3xf32>, tensor<3xf32>
  return %y : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @batch_statistics(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK: %y, %mean, %variance = graph.training_batch_norm %c, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow MergeBatchNormalizationWithArithmeticChainTest
func.func @chain_after_batchnorm(%x: tensor<?x2x3xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x3xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [-0.3, 1.1, -1.5] : tensor<3xf32>
  %1 = graph.constant [1.7, -0.7, 1.3] : tensor<3xf32>
  %2 = graph.constant [-1.5, -0.3, 1.7] : tensor<3xf32>
  %3 = graph.constant [0.5, 1.2, 0.7] : tensor<3xf32>
  %norm = graph.batch_norm %x, %0, %1, %2, %3 {axis = 2} : tensor<?x2x3xf32, #graph.axes<dims = [batch]>>
  %4 = graph.constant [0.7, 1.2, 0.5] : tensor<3xf32>
  %a = graph.div %norm, %4 : tensor<?x2x3xf32, #graph.axes<dims = [batch]>>
  %5 = graph.constant [0.6, 2.1, 0.2] : tensor<3xf32>
  %s = graph.sub %5, %a : tensor<?x2x3xf32, #graph.axes<dims = [batch]>>
  %6 = graph.constant 2.5 : tensor<f32>
  %p = graph.mul %6, %s : tensor<?x2x3xf32, #graph.axes<dims = [batch]>>
  %7 = graph.constant [-0.3, 0.6, -1.2] : tensor<3xf32>
  %8 = graph.constant [0.6, -1.5, 1.1] : tensor<3xf32>
  %9 = graph.constant [-1.5, 1.7, 1.3] : tensor<3xf32>
  %10 = graph.constant [0.5, 0.7, 1.6] : tensor<3xf32>
  %y = graph.batch_norm %p, %7, %8, %9, %10 {axis = 2} : tensor<?x2x3xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x3xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @chain_after_batchnorm(
// CHECK: %y = graph.batch_norm %x, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} {axis = 2} :
// CHECK-NEXT: return %y :

// -----

func.func @after_group_norm(%x: tensor<1x4x3xf32>) -> tensor<1x4x3xf32> {
  %0 = graph.constant [-0.7, -0.7, 0.2, -1.2] : tensor<4xf32>
  %1 = graph.constant [-1.5, -1.5, -0.7, -1.2] : tensor<4xf32>
  %norm = graph.group_norm %x, %0, %1 {groups = 2} : tensor<1x4x3xf32>
  %2 = graph.constant [[-0.3], [-1.2], [1.7], [-1.5]] : tensor<4x1xf32>
  %a = graph.mul %norm, %2 : tensor<1x4x3xf32>
  %3 = graph.constant [[-1.2], [1.3], [-0.7], [-1.2]] : tensor<4x1xf32>
  %y = graph.add %a, %3 : tensor<1x4x3xf32>
  return %y : tensor<1x4x3xf32>
}
// CHECK-LABEL: @after_group_norm(
// CHECK: %y = graph.group_norm %x, %{{.*}}, %{{.*}} {groups = 2} :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow FoldArithmeticChainAfterConvIntoBatchNorm
func.func @chain_after_run_time_conv(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>, %w: tensor<3x2x1x1xf32>, %bias: tensor<3xf32>) -> tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>> {
  %c = graph.conv %x, %w, %bias : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %0 = graph.constant [[[1.1]], [[1.7]], [[1.3]]] : tensor<3x1x1xf32>
  %s = graph.sub %c, %0 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant 4.0 : tensor<f32>
  %p = graph.mul %s, %1 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %2 = graph.constant 3.0 : tensor<f32>
  %a = graph.add %p, %2 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %3 = graph.constant 2.0 : tensor<f32>
  %y = graph.div %a, %3 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @chain_after_run_time_conv(
// CHECK-NEXT: %c = graph.conv %x, %w, %bias :
// CHECK: %y = graph.batch_norm %c, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} {epsilon = 0.0} :
// CHECK-NEXT: return %y :
// REMARK: y: missed batchnorm-into-conv: the bias is not constant

// -----

// Upstream: glow foldMulAddIntoLayerNorm
func.func @after_layernorm(%x: tensor<?x2x2x3xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x2x3xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[1.3, 1.1, 0.6], [-0.7, -1.2, 0.2]] : tensor<2x3xf32>
  %1 = graph.constant 1.5 : tensor<2x3xf32>
  %norm = graph.layer_norm %x, %0, %1 {axis = 2} : tensor<?x2x2x3xf32, #graph.axes<dims = [batch]>>
  %2 = graph.constant 0.5 : tensor<2x3xf32>
  %p = graph.mul %norm, %2 : tensor<?x2x2x3xf32, #graph.axes<dims = [batch]>>
  %3 = graph.constant [[[[0.2, -1.5, -0.7], [-0.7, 1.7, -1.5]]]] : tensor<1x1x2x3xf32>
  %y = graph.add %p, %3 : tensor<?x2x2x3xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x2x3xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @after_layernorm(
// CHECK: %y = graph.layer_norm %x, %{{.*}}, %{{.*}} {axis = 2} :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow foldMulAddIntoLayerNormNoBatch
func.func @layernorm_gains_a_bias(%x: tensor<1x1x3xf32>) -> tensor<1x1x3xf32> {
  %0 = graph.constant [1.0, 2.0, 3.0] : tensor<3xf32>
  %norm = graph.layer_norm %x, %0 {axis = 2} : tensor<1x1x3xf32>
  %1 = graph.constant [[[4.0, 5.0, 6.0]]] : tensor<1x1x3xf32>
  %y = graph.sub %norm, %1 : tensor<1x1x3xf32>
  return %y : tensor<1x1x3xf32>
}
// CHECK-LABEL: @layernorm_gains_a_bias(
// CHECK-NEXT: %0 = graph.constant [1.0, 2.0, 3.0] : tensor<3xf32>
// CHECK-NEXT: %1 = graph.constant [-4.0, -5.0, -6.0] : tensor<3xf32>
// CHECK-NEXT: %y = graph.layer_norm %x, %0, %1 {axis = 2} : tensor<1x1x3xf32>
// CHECK-NEXT: return %y :

// -----

func.func @layernorm_scaled_by_row(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = graph.constant [-0.7, -0.3, 0.2] : tensor<3xf32>
  %norm = graph.layer_norm %x, %0 {axis = 1} : tensor<3x3xf32>
  %1 = graph.constant [[1.0], [2.0], [3.0]] : tensor<3x1xf32>
  %y = graph.mul %norm, %1 : tensor<3x3xf32>
  return %y : tensor<3x3xf32>
}
// CHECK-LABEL: @layernorm_scaled_by_row(
// CHECK: %norm = graph.layer_norm %x, %{{.*}} {axis = 1} :
// CHECK: %y = graph.mul %norm, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed affine-into-layernorm: the constant varies along axes that are not normalised

// -----

func.func @rms_norm_takes_no_shift(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = graph.constant [0.6, -1.2, 1.7] : tensor<3xf32>
  %norm = graph.rms_norm %x, %0 {axis = 1} : tensor<2x3xf32>
  %1 = graph.constant [1.7, 1.1, -1.5] : tensor<3xf32>
  %p = graph.mul %norm, %1 : tensor<2x3xf32>
  %2 = graph.constant [0.2, -1.5, -1.5] : tensor<3xf32>
  %y = graph.add %p, %2 : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @rms_norm_takes_no_shift(
// CHECK: %p = graph.rms_norm %x, %{{.*}} {axis = 1} :
// CHECK: %y = graph.add %p, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed affine-into-layernorm: an RMS norm has no bias

// -----

func.func @after_gemm(%x: tensor<3x2xf32>) -> tensor<2x3xf32> {
  %0 = graph.constant [[1.7, 1.3, 2.1], [-0.3, 1.7, -1.2], [1.3, -1.5, 0.6]] : tensor<3x3xf32>
  %1 = graph.constant [-0.7, 0.2, -1.2] : tensor<3xf32>
  %p = graph.gemm %x, %0, %1 {alpha = 0.5, beta = 3.0, trans_a = true, trans_b = true} : tensor<2x3xf32>
  %2 = graph.constant [-0.7, 0.6, -1.2] : tensor<3xf32>
  %3 = graph.constant [0.6, 0.2, 0.6] : tensor<3xf32>
  %4 = graph.constant [1.1, -0.3, -1.5] : tensor<3xf32>
  %5 = graph.constant [0.5, 1.2, 2.3] : tensor<3xf32>
  %y = graph.batch_norm %p, %2, %3, %4, %5 : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @after_gemm(
// CHECK: %y = graph.gemm %x, %{{.*}}, %{{.*}} {alpha = 0.5, trans_a = true, trans_b = true} :
// CHECK-NEXT: return %y :

// -----

func.func @gemm_with_a_run_time_bias(%x: tensor<2x3xf32>, %c: tensor<3xf32>) -> tensor<2x3xf32> {
  %0 = graph.constant [[1.1, 0.6, 0.6], [1.7, -1.2, -1.2], [-0.7, -1.2, 1.3]] : tensor<3x3xf32>
  %p = graph.gemm %x, %0, %c : tensor<2x3xf32>
  %1 = graph.constant [2.1, 0.2, 2.1] : tensor<3xf32>
  %y = graph.mul %p, %1 : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @gemm_with_a_run_time_bias(
// CHECK: %p = graph.gemm %x, %{{.*}}, %c :
// CHECK: %y = graph.mul %p, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed affine-into-gemm: the bias is not constant

// -----

func.func @after_matmul(%x: tensor<?x2x3xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x4xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[1.1, 1.1, 0.6, -1.5], [0.2, 0.6, 1.1, -0.7], [0.6, 0.6, 1.1, 1.7]] : tensor<3x4xf32>
  %p = graph.matmul %x, %0 : tensor<?x2x4xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [0.6, 2.1, 2.1, -0.3] : tensor<4xf32>
  %y = graph.mul %p, %1 : tensor<?x2x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @after_matmul(
// CHECK: %y = graph.matmul %x, %{{.*}} :
// CHECK-NEXT: return %y :

// -----

func.func @after_matmul_and_bias(%x: tensor<?x2x3xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x4xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[0.6, 1.3, 0.2, 1.3], [0.2, -0.3, -1.2, 0.6], [-1.5, 0.6, 0.6, -1.5]] : tensor<3x4xf32>
  %p = graph.matmul %x, %0 : tensor<?x2x4xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [0.2, 1.3, 2.1, 1.3] : tensor<4xf32>
  %a = graph.add %1, %p : tensor<?x2x4xf32, #graph.axes<dims = [batch]>>
  %2 = graph.constant [0.6, 1.1, 1.3, 1.7] : tensor<4xf32>
  %y = graph.mul %a, %2 : tensor<?x2x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @after_matmul_and_bias(
// CHECK: %{{.*}} = graph.matmul %x, %{{.*}} :
// CHECK: %y = graph.add %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :

// -----

func.func @matmul_scaled_by_row(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = graph.constant [[-0.7, 1.3, 0.6], [1.7, -0.3, 1.7], [-0.3, 0.6, 0.2]] : tensor<3x3xf32>
  %p = graph.matmul %x, %0 : tensor<3x3xf32>
  %1 = graph.constant [[1.0], [2.0], [3.0]] : tensor<3x1xf32>
  %y = graph.mul %p, %1 : tensor<3x3xf32>
  return %y : tensor<3x3xf32>
}
// CHECK-LABEL: @matmul_scaled_by_row(
// CHECK: %p = graph.matmul %x, %{{.*}} :
// CHECK: %y = graph.mul %p, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed affine-into-gemm: the constant varies within a channel

// -----

// Upstream: glow optimizeBatchNormAfterConvAndReshapeNHWC optimizeBatchNormAfterConvAndReshapeNHWC2
func.func @behind_reshapes(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x3x16xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant [[[[1.7]], [[-1.2]]], [[[-1.2]], [[2.1]]], [[[0.2]], [[1.3]]]] : tensor<3x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<?x3x4x4xf32, #graph.axes<dims = [batch]>>
  %r = graph.reshape %c {shape = [batch, 3, 2, 8]} : tensor<?x3x2x8xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [0.2, 2.1, -0.7] : tensor<3xf32>
  %2 = graph.constant [0.6, 1.7, 2.1] : tensor<3xf32>
  %3 = graph.constant [1.3, 1.1, 1.3] : tensor<3xf32>
  %4 = graph.constant [0.5, 0.7, 0.5] : tensor<3xf32>
  %a = graph.batch_norm %r, %1, %2, %3, %4 : tensor<?x3x2x8xf32, #graph.axes<dims = [batch]>>
  %f = graph.reshape %a {shape = [batch, 3, 16]} : tensor<?x3x16xf32, #graph.axes<dims = [batch]>>
  %5 = graph.constant [1.1, 1.3, 1.7] : tensor<3xf32>
  %6 = graph.constant [-0.3, 1.7, 1.7] : tensor<3xf32>
  %7 = graph.constant [-1.2, -0.7, 1.1] : tensor<3xf32>
  %8 = graph.constant [1.2, 1.2, 0.7] : tensor<3xf32>
  %y = graph.batch_norm %f, %5, %6, %7, %8 : tensor<?x3x16xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x3x16xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @behind_reshapes(
// CHECK: %{{.*}} = graph.conv %x, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %{{.*}} = graph.reshape %{{.*}} {shape = [batch, 3, 2, 8]} :
// CHECK-NEXT: %y = graph.reshape %{{.*}} {shape = [batch, 3, 16]} :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow optimizeBatchNormAfterConvAndReshapeNHWCneg
func.func @reshape_that_mixes_channels(%x: tensor<1x2x2x2xf32>) -> tensor<1x6x2xf32> {
  %0 = graph.constant [[[[1.7]], [[2.1]]], [[[1.1]], [[1.3]]], [[[0.6]], [[-0.3]]]] : tensor<3x2x1x1xf32>
  %c = graph.conv %x, %0 : tensor<1x3x2x2xf32>
  %r = graph.reshape %c {shape = [1, 6, 2]} : tensor<1x6x2xf32>
  %1 = graph.constant [-0.7, -1.2, 1.1, 2.1, -0.7, 0.2] : tensor<6xf32>
  %2 = graph.constant [-0.3, -1.5, 1.1, 1.7, -1.2, 1.3] : tensor<6xf32>
  %3 = graph.constant [1.7, 1.3, -1.2, -1.2, 1.7, -0.3] : tensor<6xf32>
  %4 = graph.constant [0.7, 2.3, 0.7, 2.3, 2.3, 2.3] : tensor<6xf32>
  %y = graph.batch_norm %r, %1, %2, %3, %4 : tensor<1x6x2xf32>
  return %y : tensor<1x6x2xf32>
}
// CHECK-LABEL: @reshape_that_mixes_channels(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK-NEXT: %r = graph.reshape %c {shape = [1, 6, 2]} :
// CHECK: %y = graph.batch_norm %r, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed raise-batchnorm-above-reshape: the reshape splits or merges the channel axis

// -----

// Upstream: glow SkipReshapeSinkBatchNorm
func.func @reshape_of_a_matrix(%x: tensor<2x3xf32>) -> tensor<2x3x1xf32> {
  %r = graph.reshape %x {shape = [2, 3, 1]} : tensor<2x3x1xf32>
  %0 = graph.constant [-1.2, -0.7, 1.7] : tensor<3xf32>
  %1 = graph.constant [-1.5, -0.3, 1.7] : tensor<3xf32>
  %2 = graph.constant [-1.5, -0.3, -0.3] : tensor<3xf32>
  %3 = graph.constant [1.6, 2.3, 1.6] : tensor<3xf32>
  %y = graph.batch_norm %r, %0, %1, %2, %3 : tensor<2x3x1xf32>
  return %y : tensor<2x3x1xf32>
}
// CHECK-LABEL: @reshape_of_a_matrix(
// CHECK-NEXT: %r = graph.reshape %x {shape = [2, 3, 1]} :
// CHECK: %y = graph.batch_norm %r, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :

// -----

func.func @reshape_from_another_axis(%x: tensor<2x2x3x4xf32>) -> tensor<4x3x4xf32> {
  %r = graph.reshape %x {shape = [4, 3, 4]} : tensor<4x3x4xf32>
  %0 = graph.constant [-0.7, 2.1, 2.1] : tensor<3xf32>
  %1 = graph.constant [-0.7, -0.3, 0.6] : tensor<3xf32>
  %2 = graph.constant [0.6, 0.2, 1.3] : tensor<3xf32>
  %3 = graph.constant [0.7, 0.5, 1.6] : tensor<3xf32>
  %y = graph.batch_norm %r, %0, %1, %2, %3 : tensor<4x3x4xf32>
  return %y : tensor<4x3x4xf32>
}
// CHECK-LABEL: @reshape_from_another_axis(
// CHECK-NEXT: %r = graph.reshape %x {shape = [4, 3, 4]} :
// CHECK: %y = graph.batch_norm %r, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed raise-batchnorm-above-reshape: off axis 1, ONNX would need two nodes for it

// -----

// Upstream: glow sinkBatchNormBelowSlice
func.func @below_one_slice_of_two(%x: tensor<1x3x4xf32>) -> tensor<1x3x2xf32> {
  %0 = graph.constant [2.1, 0.6, -0.3] : tensor<3xf32>
  %1 = graph.constant [-1.2, -1.5, 2.1] : tensor<3xf32>
  %2 = graph.constant [-0.7, 2.1, 1.7] : tensor<3xf32>
  %3 = graph.constant [1.2, 1.6, 1.2] : tensor<3xf32>
  %norm = graph.batch_norm %x, %0, %1, %2, %3 : tensor<1x3x4xf32>
  %crop = graph.slice %norm {starts = [0, 0, 1], sizes = [1, 3, 2]} : tensor<1x3x2xf32>
  %y = graph.slice %crop {starts = [0, 2, 0], sizes = [1, 3, 2], steps = [1, -1, 1]} : tensor<1x3x2xf32>
  return %y : tensor<1x3x2xf32>
}
// CHECK-LABEL: @below_one_slice_of_two(
// CHECK: %{{.*}} = graph.slice %x {starts = [0, 0, 1], sizes = [1, 3, 2]} :
// CHECK-NEXT: %crop = graph.batch_norm %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} :
// CHECK-NEXT: %y = graph.slice %crop {starts = [0, 2, 0], sizes = [1, 3, 2], steps = [1, -1, 1]} :
// CHECK-NEXT: return %y :
// REMARK: y: missed sink-batchnorm-below-slice: the slice drops or reorders channels
