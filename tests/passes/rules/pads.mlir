// RUN: npuc-opt %s --split-input-file --pads --remarks 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t

// Upstream: glow fusePadIntoConv
// Upstream: xnnpack CONSTANT_PAD_THEN_CONVOLUTION.fusion
func.func @pads_add_up(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x1x4x6xf32, #graph.axes<dims = [batch]>> {
  %p = graph.pad %x {before = [0, 0, 1, 2], after = [0, 0, 3, 0]} : tensor<?x2x8x6xf32, #graph.axes<dims = [batch]>>
  %0 = graph.constant [[[[1.3, 1.3], [0.6, 0.2]], [[1.3, -0.7], [-0.7, 1.1]]]] : tensor<1x2x2x2xf32>
  %y = graph.conv %p, %0 {strides = [2, 1], pads = [1, 0, 0, 1]} : tensor<?x1x4x6xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x1x4x6xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @pads_add_up(
// CHECK: %y = graph.conv %x, %{{.*}} {strides = [2, 1], pads = [2, 2, 3, 1]} :
// CHECK-NEXT: return %y :

// -----

// Upstream: xnnpack CONSTANT_PAD_THEN_DEPTHWISE_CONVOLUTION.fusion
func.func @depthwise(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>> {
  %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1]} : tensor<?x2x6x6xf32, #graph.axes<dims = [batch]>>
  %0 = graph.constant [[[[-0.7, 2.1], [0.2, -1.2]]], [[[-1.5, 0.2], [0.2, 0.2]]]] : tensor<2x1x2x2xf32>
  %y = graph.conv %p, %0 {groups = 2} : tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @depthwise(
// CHECK: %y = graph.conv %x, %{{.*}} {pads = [1, 1, 1, 1], groups = 2} :
// CHECK-NEXT: return %y :

// -----

func.func @quantised(%x: tensor<1x1x4x!graph.quant<i8, 0.1, 7>>) -> tensor<1x1x6x!graph.quant<i8, 0.3, 1>> {
  %p = graph.pad %x {before = [0, 0, 1], after = [0, 0, 2]} : tensor<1x1x7x!graph.quant<i8, 0.1, 7>>
  %0 = graph.constant [[[3, -5]]] : tensor<1x1x2x!graph.quant<i8, 0.2, 0>>
  %y = graph.conv %p, %0 : tensor<1x1x6x!graph.quant<i8, 0.3, 1>>
  return %y : tensor<1x1x6x!graph.quant<i8, 0.3, 1>>
}
// CHECK-LABEL: @quantised(
// CHECK: %y = graph.conv %x, %{{.*}} {pads = [1, 2]} :
// CHECK-NEXT: return %y :

// -----

// Upstream: xnnpack CONSTANT_PAD_THEN_CONVOLUTION.not_fused_due_to_non_zero_padding_in_n_dimension
// Upstream: xnnpack CONSTANT_PAD_THEN_DEPTHWISE_CONVOLUTION.not_fused_due_to_non_zero_padding_in_n_dimension
func.func @batch_padding(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> (tensor<?x1x5x5xf32, #graph.axes<dims = [batch + 1]>>, tensor<?x2x5x5xf32, #graph.axes<dims = [batch + 1]>>) {
  %p = graph.pad %x {before = [1, 0, 1, 1], after = [0, 0, 1, 1]} : tensor<?x2x6x6xf32, #graph.axes<dims = [batch + 1]>>
  %0 = graph.constant [[[[0.2, 1.1], [0.2, 1.7]], [[-1.2, 0.6], [2.1, -1.2]]]] : tensor<1x2x2x2xf32>
  %dense = graph.conv %p, %0 : tensor<?x1x5x5xf32, #graph.axes<dims = [batch + 1]>>
  %1 = graph.constant [[[[2.1, 2.1], [-0.7, 1.1]]], [[[0.2, 1.3], [1.7, 1.7]]]] : tensor<2x1x2x2xf32>
  %depthwise = graph.conv %p, %1 {groups = 2} : tensor<?x2x5x5xf32, #graph.axes<dims = [batch + 1]>>
  return %dense, %depthwise : tensor<?x1x5x5xf32, #graph.axes<dims = [batch + 1]>>, tensor<?x2x5x5xf32, #graph.axes<dims = [batch + 1]>>
}
// CHECK-LABEL: @batch_padding(
// CHECK-NEXT: %p = graph.pad %x {before = [1, 0, 1, 1], after = [0, 0, 1, 1]} :
// CHECK: %dense = graph.conv %p, %{{.*}} :
// CHECK: %depthwise = graph.conv %p, %{{.*}} {groups = 2} :
// CHECK-NEXT: return %dense, %depthwise :
// REMARK: dense: missed pad-into-conv: the pad adds batches or channels
// REMARK: depthwise: missed pad-into-conv: the pad adds batches or channels

// -----

// Upstream: xnnpack CONSTANT_PAD_THEN_CONVOLUTION.not_fused_due_to_padding_value_not_zero
// Upstream: xnnpack CONSTANT_PAD_THEN_DEPTHWISE_CONVOLUTION.not_fused_due_to_padding_value_not_zero
func.func @other_value(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> (tensor<?x1x5x5xf32, #graph.axes<dims = [batch]>>, tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>>) {
  %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1], value = 1.0} : tensor<?x2x6x6xf32, #graph.axes<dims = [batch]>>
  %0 = graph.constant [[[[1.1, 1.3], [0.6, 2.1]], [[1.7, 2.1], [2.1, 1.7]]]] : tensor<1x2x2x2xf32>
  %dense = graph.conv %p, %0 : tensor<?x1x5x5xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant [[[[0.2, 1.7], [2.1, 1.3]]], [[[1.3, 1.1], [1.3, -0.3]]]] : tensor<2x1x2x2xf32>
  %depthwise = graph.conv %p, %1 {groups = 2} : tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>>
  return %dense, %depthwise : tensor<?x1x5x5xf32, #graph.axes<dims = [batch]>>, tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @other_value(
// CHECK-NEXT: %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1], value = 1.0} :
// CHECK: %dense = graph.conv %p, %{{.*}} :
// CHECK: %depthwise = graph.conv %p, %{{.*}} {groups = 2} :
// CHECK-NEXT: return %dense, %depthwise :
// REMARK: dense: missed pad-into-conv: the pad's value is not zero
// REMARK: depthwise: missed pad-into-conv: the pad's value is not zero

// -----

func.func @reflection(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x1x5x5xf32, #graph.axes<dims = [batch]>> {
  %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1], mode = "reflect"} : tensor<?x2x6x6xf32, #graph.axes<dims = [batch]>>
  %0 = graph.constant [[[[1.7, 0.6], [0.6, 1.7]], [[1.1, 0.2], [0.2, 2.1]]]] : tensor<1x2x2x2xf32>
  %y = graph.conv %p, %0 : tensor<?x1x5x5xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x1x5x5xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @reflection(
// CHECK-NEXT: %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1], mode = "reflect"} :
// CHECK: %y = graph.conv %p, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed pad-into-conv: the pad's mode is 'reflect'

// -----

func.func @transposed_conv(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x1x7x7xf32, #graph.axes<dims = [batch]>> {
  %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1]} : tensor<?x2x6x6xf32, #graph.axes<dims = [batch]>>
  %0 = graph.constant [[[[0.6, 1.3], [1.3, -0.3]]], [[[1.1, 2.1], [-0.7, -1.2]]]] : tensor<2x1x2x2xf32>
  %y = graph.conv_transpose %p, %0 : tensor<?x1x7x7xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x1x7x7xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @transposed_conv(
// CHECK-NEXT: %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1]} :
// CHECK: %y = graph.conv_transpose %p, %{{.*}} :
// CHECK-NEXT: return %y :

// -----

// The crop is not netted against the convolution's padding: a cropped row must read as zeros.
// Upstream: glow fusePadIntoConvNeg1 fusePadIntoConvNeg2
func.func @crop(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x1x5x6xf32, #graph.axes<dims = [batch]>> {
  %p = graph.pad %x {before = [0, 0, -1, 2], after = [0, 0, 1, -2]} : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
  %0 = graph.constant [[[[-1.5, -1.2], [-0.3, -0.3]], [[1.7, -0.3], [0.2, -0.7]]]] : tensor<1x2x2x2xf32>
  %y = graph.conv %p, %0 {pads = [2, 0, 0, 3]} : tensor<?x1x5x6xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x1x5x6xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @crop(
// CHECK: %{{.*}} = graph.slice %x {starts = [0, 0, 1, 0], sizes = [batch, 2, 3, 2]} :
// CHECK-NEXT: %y = graph.conv %{{.*}}, %{{.*}} {pads = [2, 2, 1, 3]} :
// CHECK-NEXT: return %y :

// -----

func.func @crop_with_another_value(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x1x2x5xf32, #graph.axes<dims = [batch]>> {
  %p = graph.pad %x {before = [0, 0, -1, 2], after = [0, 0, 0, 0], value = 1.0} : tensor<?x2x3x6xf32, #graph.axes<dims = [batch]>>
  %0 = graph.constant [[[[2.1, 1.3], [1.1, 0.6]], [[-0.3, 1.7], [-0.3, -1.5]]]] : tensor<1x2x2x2xf32>
  %y = graph.conv %p, %0 : tensor<?x1x2x5xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x1x2x5xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @crop_with_another_value(
// CHECK-NEXT: %p = graph.pad %x {before = [0, 0, -1, 2], after = [0, 0, 0, 0], value = 1.0} :
// CHECK: %y = graph.conv %p, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed split-cropping-pad: the pad's value is not zero

// -----

func.func @lowest_before_max_pool(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>> {
  %p = graph.pad %x {before = [0, 0, 1, 0], after = [0, 0, 1, 1], value = -inf} : tensor<?x2x6x5xf32, #graph.axes<dims = [batch]>>
  %y = graph.max_pool %p {kernel = [3, 2]} : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @lowest_before_max_pool(
// CHECK-NEXT: %y = graph.max_pool %x {pads = [1, 0, 1, 1], kernel = [3, 2]} :
// CHECK-NEXT: return %y :

// -----

func.func @zeros_after_relu(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>> {
  %r = graph.clamp %x {min = 0.0} : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
  %p = graph.pad %r {before = [0, 0, 1, 1], after = [0, 0, 1, 1]} : tensor<?x2x6x6xf32, #graph.axes<dims = [batch]>>
  %y = graph.max_pool %p {kernel = [2, 2]} : tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @zeros_after_relu(
// CHECK-NEXT: %r = graph.clamp %x {min = 0.0} :
// CHECK-NEXT: %y = graph.max_pool %r {pads = [1, 1, 1, 1], kernel = [2, 2]} :
// CHECK-NEXT: return %y :

// -----

func.func @zeros_could_win(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>> {
  %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1]} : tensor<?x2x6x6xf32, #graph.axes<dims = [batch]>>
  %y = graph.max_pool %p {kernel = [2, 2]} : tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x5x5xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @zeros_could_win(
// CHECK-NEXT: %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1]} :
// CHECK-NEXT: %y = graph.max_pool %p {kernel = [2, 2]} :
// CHECK-NEXT: return %y :
// REMARK: y: missed pad-into-pool: the pad's value could be the maximum

// -----

func.func @window_of_padding(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x5x3xf32, #graph.axes<dims = [batch]>> {
  %r = graph.clamp %x {min = 0.0} : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
  %p = graph.pad %r {before = [0, 0, 2, 0], after = [0, 0, 0, 0]} : tensor<?x2x6x4xf32, #graph.axes<dims = [batch]>>
  %y = graph.max_pool %p {kernel = [2, 2]} : tensor<?x2x5x3xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x5x3xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @window_of_padding(
// CHECK-NEXT: %r = graph.clamp %x {min = 0.0} :
// CHECK-NEXT: %p = graph.pad %r {before = [0, 0, 2, 0], after = [0, 0, 0, 0]} :
// CHECK-NEXT: %y = graph.max_pool %p {kernel = [2, 2]} :
// CHECK-NEXT: return %y :
// REMARK: y: missed pad-into-pool: a window would hold only padding

// -----

func.func @zeros_count_in_the_average(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>> {
  %p = graph.pad %x {before = [0, 0, 1, 0], after = [0, 0, 1, 1]} : tensor<?x2x6x5xf32, #graph.axes<dims = [batch]>>
  %y = graph.average_pool %p {kernel = [3, 2]} : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @zeros_count_in_the_average(
// CHECK-NEXT: %y = graph.average_pool %x {pads = [1, 0, 1, 1], kernel = [3, 2], count_include_pad = true} :
// CHECK-NEXT: return %y :

// -----

func.func @other_averages(%x: tensor<?x2x4x4xf32, #graph.axes<dims = [batch]>>) -> (tensor<?x2x6x6xf32, #graph.axes<dims = [batch]>>, tensor<?x2x3x3xf32, #graph.axes<dims = [batch]>>) {
  %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1]} : tensor<?x2x6x6xf32, #graph.axes<dims = [batch]>>
  %uncounted = graph.average_pool %p {pads = [1, 1, 1, 1], kernel = [3, 3]} : tensor<?x2x6x6xf32, #graph.axes<dims = [batch]>>
  %ceiling = graph.average_pool %p {strides = [2, 2], kernel = [3, 3], ceil_mode = true} : tensor<?x2x3x3xf32, #graph.axes<dims = [batch]>>
  return %uncounted, %ceiling : tensor<?x2x6x6xf32, #graph.axes<dims = [batch]>>, tensor<?x2x3x3xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @other_averages(
// CHECK-NEXT: %p = graph.pad %x {before = [0, 0, 1, 1], after = [0, 0, 1, 1]} :
// CHECK-NEXT: %uncounted = graph.average_pool %p {pads = [1, 1, 1, 1], kernel = [3, 3]} :
// CHECK-NEXT: %ceiling = graph.average_pool %p {strides = [2, 2], kernel = [3, 3], ceil_mode = true} :
// CHECK-NEXT: return %uncounted, %ceiling :
// REMARK: uncounted: missed pad-into-pool: the pool leaves its own padding uncounted
// REMARK: ceiling: missed pad-into-pool: the pool is in ceil mode

// -----

func.func @two_pads(%x: tensor<?x3xf32, #graph.axes<dims = [batch]>>) -> tensor<?x9xf32, #graph.axes<dims = [2 * batch + 2]>> {
  %p = graph.pad %x {before = [1, 0], after = [0, 2], value = 1.5} : tensor<?x5xf32, #graph.axes<dims = [batch + 1]>>
  %y = graph.pad %p {before = [batch, 3], after = [1, 1], value = 1.5} : tensor<?x9xf32, #graph.axes<dims = [2 * batch + 2]>>
  return %y : tensor<?x9xf32, #graph.axes<dims = [2 * batch + 2]>>
}
// CHECK-LABEL: @two_pads(
// CHECK-NEXT: %y = graph.pad %x {before = [batch + 1, 3], after = [1, 3], value = 1.5} :
// CHECK-NEXT: return %y :

// -----

func.func @two_values(%x: tensor<3xf32>) -> tensor<6xf32> {
  %p = graph.pad %x {before = [1], after = [0], value = 1.5} : tensor<4xf32>
  %y = graph.pad %p {before = [1], after = [1]} : tensor<6xf32>
  return %y : tensor<6xf32>
}
// CHECK-LABEL: @two_values(
// CHECK-NEXT: %p = graph.pad %x {before = [1], after = [0], value = 1.5} :
// CHECK-NEXT: %y = graph.pad %p {before = [1], after = [1]} :
// CHECK-NEXT: return %y :
// REMARK: y: missed merge-pads: the pads add different values

// -----

func.func @crop_then_pad(%x: tensor<3xf32>) -> tensor<3xf32> {
  %p = graph.pad %x {before = [-1], after = [0]} : tensor<2xf32>
  %y = graph.pad %p {before = [1], after = [0]} : tensor<3xf32>
  return %y : tensor<3xf32>
}
// CHECK-LABEL: @crop_then_pad(
// CHECK-NEXT: %p = graph.pad %x {before = [-1], after = [0]} :
// CHECK-NEXT: %y = graph.pad %p {before = [1], after = [0]} :
// CHECK-NEXT: return %y :
