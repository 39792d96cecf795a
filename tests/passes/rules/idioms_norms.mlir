// RUN: npuc-opt %s --split-input-file --idioms | FileCheck %s

func.func @softmax(%x: tensor<?x3x4xf32, #graph.axes<dims = [n]>>) -> tensor<?x3x4xf32, #graph.axes<dims = [n]>> {
  %0 = graph.reduce_max %x {axes = [1]} : tensor<?x1x4xf32, #graph.axes<dims = [n]>>
  %1 = graph.sub %x, %0 : tensor<?x3x4xf32, #graph.axes<dims = [n]>>
  %e = graph.exp %1 : tensor<?x3x4xf32, #graph.axes<dims = [n]>>
  %2 = graph.reduce_sum %e {axes = [1]} : tensor<?x1x4xf32, #graph.axes<dims = [n]>>
  %y = graph.div %e, %2 : tensor<?x3x4xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x3x4xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @softmax(
// CHECK-NEXT: %[[A:.*]] = graph.softmax %x {axis = 1}
// CHECK-NEXT: func.return %[[A]]

// -----

// Without the maximum, large inputs overflow to NaN, which Softmax does not.
func.func @keep_softmax_without_maximum(%x: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %e = graph.exp %x : tensor<3x4xf32>
  %0 = graph.reduce_sum %e {axes = [1]} : tensor<3x1xf32>
  %y = graph.div %e, %0 : tensor<3x4xf32>
  func.return %y : tensor<3x4xf32>
}
// CHECK-LABEL: @keep_softmax_without_maximum(
// CHECK-NEXT: %[[A:.*]] = graph.exp %x
// CHECK-NEXT: %[[B:.*]] = graph.reduce_sum %[[A]] {axes = [1]}
// CHECK-NEXT: %[[C:.*]] = graph.div %[[A]], %[[B]]
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_maximum_over_another_axis(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = graph.reduce_max %x {axes = [0]} : tensor<1x3xf32>
  %1 = graph.sub %x, %0 : tensor<3x3xf32>
  %e = graph.exp %1 : tensor<3x3xf32>
  %2 = graph.reduce_sum %e {axes = [1]} : tensor<3x1xf32>
  %y = graph.div %e, %2 : tensor<3x3xf32>
  func.return %y : tensor<3x3xf32>
}
// CHECK-LABEL: @keep_maximum_over_another_axis(
// CHECK-NEXT: %[[A:.*]] = graph.reduce_max %x {axes = [0]}
// CHECK-NEXT: %[[B:.*]] = graph.sub %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.exp %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.reduce_sum %[[C]] {axes = [1]}
// CHECK-NEXT: %[[E:.*]] = graph.div %[[C]], %[[D]]
// CHECK-NEXT: func.return %[[E]]

// -----

func.func @layer_norm(%x: tensor<?x?x4xf32, #graph.axes<dims = [n, s]>>, %w: tensor<4xf32>, %c: tensor<4xf32>) -> tensor<?x?x4xf32, #graph.axes<dims = [n, s]>> {
  %0 = graph.reduce_mean %x {axes = [2]} : tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>
  %d = graph.sub %x, %0 : tensor<?x?x4xf32, #graph.axes<dims = [n, s]>>
  %1 = graph.constant 2.0 : tensor<f32>
  %2 = graph.pow %d, %1 : tensor<?x?x4xf32, #graph.axes<dims = [n, s]>>
  %v = graph.reduce_mean %2 {axes = [2]} : tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>
  %3 = graph.constant 0.125 : tensor<f32>
  %4 = graph.add %v, %3 : tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>
  %5 = graph.sqrt %4 : tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>
  %a = graph.div %d, %5 : tensor<?x?x4xf32, #graph.axes<dims = [n, s]>>
  %6 = graph.mul %a, %w : tensor<?x?x4xf32, #graph.axes<dims = [n, s]>>
  %y = graph.add %6, %c : tensor<?x?x4xf32, #graph.axes<dims = [n, s]>>
  func.return %y : tensor<?x?x4xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @layer_norm(
// CHECK-NEXT: %[[A:.*]] = graph.layer_norm %x, %w, %c {epsilon = 0.125, axis = 2}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @rms_norm_by_power(%x: tensor<2x3x4xf32>, %w: tensor<3x4xf32>) -> tensor<2x3x4xf32> {
  %0 = graph.mul %x, %x : tensor<2x3x4xf32>
  %v = graph.reduce_mean %0 {axes = [1, 2]} : tensor<2x1x1xf32>
  %1 = graph.constant 0.125 : tensor<f32>
  %2 = graph.add %v, %1 : tensor<2x1x1xf32>
  %3 = graph.constant -0.5 : tensor<f32>
  %4 = graph.pow %2, %3 : tensor<2x1x1xf32>
  %a = graph.mul %4, %x : tensor<2x3x4xf32>
  %y = graph.mul %w, %a : tensor<2x3x4xf32>
  func.return %y : tensor<2x3x4xf32>
}
// CHECK-LABEL: @rms_norm_by_power(
// CHECK-NEXT: %[[A:.*]] = graph.rms_norm %x, %w {epsilon = 0.125, axis = 1}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @rms_norm_in_single_precision(%x: tensor<2x4xf16>, %w: tensor<4xf16>) -> tensor<2x4xf16> {
  %f = graph.cast %x : tensor<2x4xf32>
  %0 = graph.constant 2.0 : tensor<f32>
  %1 = graph.pow %f, %0 : tensor<2x4xf32>
  %v = graph.reduce_mean %1 {axes = [1]} : tensor<2x1xf32>
  %2 = graph.constant 0.125 : tensor<f32>
  %3 = graph.add %v, %2 : tensor<2x1xf32>
  %4 = graph.sqrt %3 : tensor<2x1xf32>
  %a = graph.div %f, %4 : tensor<2x4xf32>
  %5 = graph.cast %a : tensor<2x4xf16>
  %y = graph.mul %w, %5 : tensor<2x4xf16>
  func.return %y : tensor<2x4xf16>
}
// CHECK-LABEL: @rms_norm_in_single_precision(
// CHECK-NEXT: %[[A:.*]] = graph.rms_norm %x, %w {epsilon = 0.125, axis = 1}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @centred_over_other_axes(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = graph.reduce_mean %x {axes = [0]} : tensor<1x4xf32>
  %d = graph.sub %x, %0 : tensor<4x4xf32>
  %1 = graph.constant 2.0 : tensor<f32>
  %2 = graph.pow %d, %1 : tensor<4x4xf32>
  %v = graph.reduce_mean %2 {axes = [1]} : tensor<4x1xf32>
  %3 = graph.constant 0.125 : tensor<f32>
  %4 = graph.add %v, %3 : tensor<4x1xf32>
  %5 = graph.sqrt %4 : tensor<4x1xf32>
  %y = graph.div %d, %5 : tensor<4x4xf32>
  func.return %y : tensor<4x4xf32>
}
// CHECK-LABEL: @centred_over_other_axes(
// CHECK-NEXT: %[[A:.*]] = graph.reduce_mean %x {axes = [0]}
// CHECK-NEXT: %[[B:.*]] = graph.sub %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.constant 1.0
// CHECK-NEXT: %[[D:.*]] = graph.rms_norm %[[B]], %[[C]] {epsilon = 0.125, axis = 1}
// CHECK-NEXT: func.return %[[D]]

// -----

func.func @keep_norm_over_a_leading_axis(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = graph.constant 2.0 : tensor<f32>
  %1 = graph.pow %x, %0 : tensor<4x4xf32>
  %v = graph.reduce_mean %1 {axes = [0]} : tensor<1x4xf32>
  %2 = graph.constant 0.125 : tensor<f32>
  %3 = graph.add %v, %2 : tensor<1x4xf32>
  %4 = graph.sqrt %3 : tensor<1x4xf32>
  %y = graph.div %x, %4 : tensor<4x4xf32>
  func.return %y : tensor<4x4xf32>
}
// CHECK-LABEL: @keep_norm_over_a_leading_axis(
// CHECK-NEXT: %[[A:.*]] = graph.constant 2.0
// CHECK-NEXT: %[[B:.*]] = graph.pow %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.reduce_mean %[[B]] {axes = [0]}
// CHECK-NEXT: %[[D:.*]] = graph.constant 0.125
// CHECK-NEXT: %[[E:.*]] = graph.add %[[C]], %[[D]]
// CHECK-NEXT: %[[F:.*]] = graph.sqrt %[[E]]
// CHECK-NEXT: %[[G:.*]] = graph.div %x, %[[F]]
// CHECK-NEXT: func.return %[[G]]

// -----

func.func @keep_mean_that_drops_its_axis(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = graph.constant 2.0 : tensor<f32>
  %1 = graph.pow %x, %0 : tensor<4x4xf32>
  %v = graph.reduce_mean %1 {axes = [1], keepdims = false} : tensor<4xf32>
  %2 = graph.constant 0.125 : tensor<f32>
  %3 = graph.add %v, %2 : tensor<4xf32>
  %4 = graph.sqrt %3 : tensor<4xf32>
  %y = graph.div %x, %4 : tensor<4x4xf32>
  func.return %y : tensor<4x4xf32>
}
// CHECK-LABEL: @keep_mean_that_drops_its_axis(
// CHECK-NEXT: %[[A:.*]] = graph.constant 2.0
// CHECK-NEXT: %[[B:.*]] = graph.pow %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.reduce_mean %[[B]] {axes = [1], keepdims = false}
// CHECK-NEXT: %[[D:.*]] = graph.constant 0.125
// CHECK-NEXT: %[[E:.*]] = graph.add %[[C]], %[[D]]
// CHECK-NEXT: %[[F:.*]] = graph.sqrt %[[E]]
// CHECK-NEXT: %[[G:.*]] = graph.div %x, %[[F]]
// CHECK-NEXT: func.return %[[G]]

// -----

func.func @keep_mean_of_another_power(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = graph.constant 4.0 : tensor<f32>
  %1 = graph.pow %x, %0 : tensor<4x4xf32>
  %v = graph.reduce_mean %1 {axes = [1]} : tensor<4x1xf32>
  %2 = graph.constant 0.125 : tensor<f32>
  %3 = graph.add %v, %2 : tensor<4x1xf32>
  %4 = graph.sqrt %3 : tensor<4x1xf32>
  %y = graph.div %x, %4 : tensor<4x4xf32>
  func.return %y : tensor<4x4xf32>
}
// CHECK-LABEL: @keep_mean_of_another_power(
// CHECK-NEXT: %[[A:.*]] = graph.constant 4.0
// CHECK-NEXT: %[[B:.*]] = graph.pow %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.reduce_mean %[[B]] {axes = [1]}
// CHECK-NEXT: %[[D:.*]] = graph.constant 0.125
// CHECK-NEXT: %[[E:.*]] = graph.add %[[C]], %[[D]]
// CHECK-NEXT: %[[F:.*]] = graph.sqrt %[[E]]
// CHECK-NEXT: %[[G:.*]] = graph.div %x, %[[F]]
// CHECK-NEXT: func.return %[[G]]

// -----

func.func @keep_scale_for_each_row(%x: tensor<4x4xf32>, %w: tensor<4x1xf32>) -> tensor<4x4xf32> {
  %0 = graph.constant 1.0 : tensor<4xf32>
  %1 = graph.rms_norm %x, %0 {axis = 1} : tensor<4x4xf32>
  %y = graph.mul %1, %w : tensor<4x4xf32>
  func.return %y : tensor<4x4xf32>
}
// CHECK-LABEL: @keep_scale_for_each_row(
// CHECK-NEXT: %[[A:.*]] = graph.constant 1.0
// CHECK-NEXT: %[[B:.*]] = graph.rms_norm %x, %[[A]] {axis = 1}
// CHECK-NEXT: %[[C:.*]] = graph.mul %[[B]], %w
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @group_norm(%x: tensor<?x4x2x3xf32, #graph.axes<dims = [n]>>, %w: tensor<4x1x1xf32>, %c: tensor<1x4x1x1xf32>) -> tensor<?x4x2x3xf32, #graph.axes<dims = [n]>> {
  %0 = graph.reshape %x {shape = [n, 2, 12]} : tensor<?x2x12xf32, #graph.axes<dims = [n]>>
  %1 = graph.constant 1.0 : tensor<2xf32>
  %2 = graph.constant 0.0 : tensor<2xf32>
  %a = graph.instance_norm %0, %1, %2 {epsilon = 0.125} : tensor<?x2x12xf32, #graph.axes<dims = [n]>>
  %3 = graph.reshape %a {shape = [n, 4, 2, 3]} : tensor<?x4x2x3xf32, #graph.axes<dims = [n]>>
  %4 = graph.mul %3, %w : tensor<?x4x2x3xf32, #graph.axes<dims = [n]>>
  %y = graph.add %4, %c : tensor<?x4x2x3xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x4x2x3xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @group_norm(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %w {shape = [4]}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %c {shape = [4]}
// CHECK-NEXT: %[[C:.*]] = graph.group_norm %x, %[[A]], %[[B]] {epsilon = 0.125, groups = 2}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_groups_that_cut_channels(%x: tensor<?x3x2x2xf32, #graph.axes<dims = [n]>>, %w: tensor<3x1x1xf32>) -> tensor<?x3x2x2xf32, #graph.axes<dims = [n]>> {
  %0 = graph.reshape %x {shape = [n, 2, 6]} : tensor<?x2x6xf32, #graph.axes<dims = [n]>>
  %1 = graph.constant 1.0 : tensor<2xf32>
  %2 = graph.constant 0.0 : tensor<2xf32>
  %a = graph.instance_norm %0, %1, %2 : tensor<?x2x6xf32, #graph.axes<dims = [n]>>
  %3 = graph.reshape %a {shape = [n, 3, 2, 2]} : tensor<?x3x2x2xf32, #graph.axes<dims = [n]>>
  %4 = graph.mul %3, %w : tensor<?x3x2x2xf32, #graph.axes<dims = [n]>>
  %y = graph.add %4, %w : tensor<?x3x2x2xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x3x2x2xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @keep_groups_that_cut_channels(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [n, 2, 6]}
// CHECK-NEXT: %[[B:.*]] = graph.constant 1.0
// CHECK-NEXT: %[[C:.*]] = graph.constant 0.0
// CHECK-NEXT: %[[D:.*]] = graph.instance_norm %[[A]], %[[B]], %[[C]]
// CHECK-NEXT: %[[E:.*]] = graph.reshape %[[D]] {shape = [n, 3, 2, 2]}
// CHECK-NEXT: %[[F:.*]] = graph.mul %[[E]], %w
// CHECK-NEXT: %[[G:.*]] = graph.add %[[F]], %w
// CHECK-NEXT: func.return %[[G]]

// -----

func.func @keep_group_parameters_along_the_width(%x: tensor<?x4x2x4xf32, #graph.axes<dims = [n]>>, %w: tensor<4xf32>) -> tensor<?x4x2x4xf32, #graph.axes<dims = [n]>> {
  %0 = graph.reshape %x {shape = [n, 2, 16]} : tensor<?x2x16xf32, #graph.axes<dims = [n]>>
  %1 = graph.constant 1.0 : tensor<2xf32>
  %2 = graph.constant 0.0 : tensor<2xf32>
  %a = graph.instance_norm %0, %1, %2 : tensor<?x2x16xf32, #graph.axes<dims = [n]>>
  %3 = graph.reshape %a {shape = [n, 4, 2, 4]} : tensor<?x4x2x4xf32, #graph.axes<dims = [n]>>
  %4 = graph.mul %3, %w : tensor<?x4x2x4xf32, #graph.axes<dims = [n]>>
  %y = graph.add %4, %w : tensor<?x4x2x4xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x4x2x4xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @keep_group_parameters_along_the_width(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [n, 2, 16]}
// CHECK-NEXT: %[[B:.*]] = graph.constant 1.0
// CHECK-NEXT: %[[C:.*]] = graph.constant 0.0
// CHECK-NEXT: %[[D:.*]] = graph.instance_norm %[[A]], %[[B]], %[[C]]
// CHECK-NEXT: %[[E:.*]] = graph.reshape %[[D]] {shape = [n, 4, 2, 4]}
// CHECK-NEXT: %[[F:.*]] = graph.mul %[[E]], %w
// CHECK-NEXT: %[[G:.*]] = graph.add %[[F]], %w
// CHECK-NEXT: func.return %[[G]]

// -----

func.func @softmax_in_single_precision(%x: tensor<2x4xf16>) -> tensor<2x4xf16> {
  %0 = graph.cast %x : tensor<2x4xf32>
  %1 = graph.softmax %0 {axis = 1} : tensor<2x4xf32>
  %y = graph.cast %1 : tensor<2x4xf16>
  func.return %y : tensor<2x4xf16>
}
// CHECK-LABEL: @softmax_in_single_precision(
// CHECK-NEXT: %[[A:.*]] = graph.softmax %x {axis = 1}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_parameters_that_half_cannot_hold(%x: tensor<2x2xf16>) -> tensor<2x2xf16> {
  %0 = graph.cast %x : tensor<2x2xf32>
  %1 = graph.constant [0.1, 0.3] : tensor<2xf32>
  %2 = graph.rms_norm %0, %1 {axis = 1} : tensor<2x2xf32>
  %y = graph.cast %2 : tensor<2x2xf16>
  func.return %y : tensor<2x2xf16>
}
// CHECK-LABEL: @keep_parameters_that_half_cannot_hold(
// CHECK-NEXT: %[[A:.*]] = graph.cast %x
// CHECK-NEXT: %[[B:.*]] = graph.constant [0.1, 0.3]
// CHECK-NEXT: %[[C:.*]] = graph.rms_norm %[[A]], %[[B]] {axis = 1}
// CHECK-NEXT: %[[D:.*]] = graph.cast %[[C]]
// CHECK-NEXT: func.return %[[D]]
