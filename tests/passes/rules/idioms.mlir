// RUN: npuc-opt %s --split-input-file --apply-rules=ids=recognize-leaky-relu,recognize-clamp,recognize-channel-shuffle,recognize-gelu,recognize-silu,recognize-mish,recognize-hard-swish,recognize-hard-sigmoid,fold-splat | FileCheck %s

// Upstream: glow foldLeakyReluFromSplat
func.func @leaky_relu(%x: tensor<5x2xf32>) -> tensor<5x2xf32> {
  %0 = graph.constant 0.25 : tensor<5x2xf32>
  %m = graph.mul %0, %x : tensor<5x2xf32>
  %y = graph.max %m, %x : tensor<5x2xf32>
  func.return %y : tensor<5x2xf32>
}
// CHECK-LABEL: @leaky_relu(
// CHECK-NEXT: %[[A:.*]] = graph.leaky_relu %x {alpha = 0.25}
// CHECK-NEXT: func.return %[[A]]

// -----

// Upstream: glow foldLeakyReluFromConst
func.func @leaky_relu_with_tiled_slope(%x: tensor<5x2xf32>) -> tensor<5x2xf32> {
  %0 = graph.constant 0.75 : tensor<1xf32>
  %1 = graph.reshape %0 {shape = [1, 1]} : tensor<1x1xf32>
  %2 = graph.tile %1 {repeats = [1, 2]} : tensor<1x2xf32>
  %a = graph.tile %2 {repeats = [5, 1]} : tensor<5x2xf32>
  %m = graph.mul %x, %a : tensor<5x2xf32>
  %y = graph.max %x, %m : tensor<5x2xf32>
  func.return %y : tensor<5x2xf32>
}
// CHECK-LABEL: @leaky_relu_with_tiled_slope(
// CHECK-NEXT: %[[A:.*]] = graph.leaky_relu %x {alpha = 0.75}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_slopes_outside_the_unit_interval(%x: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  %0 = graph.constant 1.5 : tensor<f32>
  %1 = graph.mul %x, %0 : tensor<5xf32>
  %a = graph.max %x, %1 : tensor<5xf32>
  %2 = graph.constant 0.0 : tensor<f32>
  %3 = graph.mul %x, %2 : tensor<5xf32>
  %c = graph.max %x, %3 : tensor<5xf32>
  func.return %a, %c : tensor<5xf32>, tensor<5xf32>
}
// CHECK-LABEL: @keep_slopes_outside_the_unit_interval(
// CHECK-NEXT: %[[A:.*]] = graph.constant 1.5
// CHECK-NEXT: %[[B:.*]] = graph.mul %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.max %x, %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.constant 0.0
// CHECK-NEXT: %[[E:.*]] = graph.mul %x, %[[D]]
// CHECK-NEXT: %[[F:.*]] = graph.max %x, %[[E]]
// CHECK-NEXT: func.return %[[C]], %[[F]]

// -----

func.func @keep_shared_product(%x: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  %0 = graph.constant 0.5 : tensor<f32>
  %m = graph.mul %x, %0 : tensor<5xf32>
  %y = graph.max %x, %m : tensor<5xf32>
  func.return %m, %y : tensor<5xf32>, tensor<5xf32>
}
// CHECK-LABEL: @keep_shared_product(
// CHECK-NEXT: %[[A:.*]] = graph.constant 0.5
// CHECK-NEXT: %[[B:.*]] = graph.mul %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.max %x, %[[B]]
// CHECK-NEXT: func.return %[[B]], %[[C]]

// -----

func.func @clamps(%x: tensor<5xf32>) -> tensor<5xf32> {
  %0 = graph.constant -0.5 : tensor<f32>
  %a = graph.max %x, %0 : tensor<5xf32>
  %1 = graph.constant 0.75 : tensor<f32>
  %y = graph.min %1, %a : tensor<5xf32>
  func.return %y : tensor<5xf32>
}
// CHECK-LABEL: @clamps(
// CHECK-NEXT: %[[A:.*]] = graph.clamp %x {min = -0.5}
// CHECK-NEXT: %[[B:.*]] = graph.clamp %[[A]] {max = 0.75}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_bounds_that_are_no_clamp(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<3x2xf32>) {
  %0 = graph.constant [1.0, 2.0] : tensor<2xf32>
  %a = graph.max %x, %0 : tensor<2xf32>
  %1 = graph.constant nan : tensor<f32>
  %c = graph.min %x, %1 : tensor<2xf32>
  %2 = graph.constant 1.0 : tensor<3x2xf32>
  %d = graph.max %x, %2 : tensor<3x2xf32>
  func.return %a, %c, %d : tensor<2xf32>, tensor<2xf32>, tensor<3x2xf32>
}
// CHECK-LABEL: @keep_bounds_that_are_no_clamp(
// CHECK-NEXT: %[[A:.*]] = graph.constant [1.0, 2.0]
// CHECK-NEXT: %[[B:.*]] = graph.max %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.constant nan
// CHECK-NEXT: %[[D:.*]] = graph.min %x, %[[C]]
// CHECK-NEXT: %[[E:.*]] = graph.constant 1.0
// CHECK-NEXT: %[[F:.*]] = graph.max %x, %[[E]]
// CHECK-NEXT: func.return %[[B]], %[[D]], %[[F]]

// -----

// Upstream: glow foldChannelShuffle
func.func @channel_shuffle(%x: tensor<?x8x3x3xf32, #graph.axes<dims = [n]>>) -> tensor<?x8x3x3xf32, #graph.axes<dims = [n]>> {
  %a = graph.reshape %x {shape = [n, 4, 2, 3, 3]} : tensor<?x4x2x3x3xf32, #graph.axes<dims = [n]>>
  %t = graph.transpose %a {perm = [0, 2, 1, 3, 4]} : tensor<?x2x4x3x3xf32, #graph.axes<dims = [n]>>
  %y = graph.reshape %t {shape = [n, 8, 3, 3]} : tensor<?x8x3x3xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x8x3x3xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @channel_shuffle(
// CHECK-NEXT: %[[A:.*]] = graph.channel_shuffle %x {groups = 4}
// CHECK-NEXT: func.return %[[A]]

// -----

// Upstream: glow NoFoldChannelShuffle
func.func @keep_shuffle_into_another_shape(%x: tensor<2x12xf32>) -> tensor<8x3xf32> {
  %a = graph.reshape %x {shape = [2, 3, 4]} : tensor<2x3x4xf32>
  %t = graph.transpose %a {perm = [0, 2, 1]} : tensor<2x4x3xf32>
  %y = graph.reshape %t {shape = [8, 3]} : tensor<8x3xf32>
  func.return %y : tensor<8x3xf32>
}
// CHECK-LABEL: @keep_shuffle_into_another_shape(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [2, 3, 4]}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [0, 2, 1]}
// CHECK-NEXT: %[[C:.*]] = graph.reshape %[[B]] {shape = [8, 3]}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_swap_of_other_axes(%x: tensor<2x6x4xf32>) -> tensor<2x6x4xf32> {
  %a = graph.reshape %x {shape = [2, 2, 3, 4]} : tensor<2x2x3x4xf32>
  %t = graph.transpose %a {perm = [0, 1, 3, 2]} : tensor<2x2x4x3xf32>
  %y = graph.reshape %t {shape = [2, 6, 4]} : tensor<2x6x4xf32>
  func.return %y : tensor<2x6x4xf32>
}
// CHECK-LABEL: @keep_swap_of_other_axes(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [2, 2, 3, 4]}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [0, 1, 3, 2]}
// CHECK-NEXT: %[[C:.*]] = graph.reshape %[[B]] {shape = [2, 6, 4]}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @gelu_halved_last(%x: tensor<?x4xf32, #graph.axes<dims = [n]>>) -> tensor<?x4xf32, #graph.axes<dims = [n]>> {
  %0 = graph.constant 1.4142135 : tensor<f32>
  %1 = graph.div %x, %0 : tensor<?x4xf32, #graph.axes<dims = [n]>>
  %e = graph.erf %1 : tensor<?x4xf32, #graph.axes<dims = [n]>>
  %2 = graph.constant 1.0 : tensor<f32>
  %3 = graph.add %e, %2 : tensor<?x4xf32, #graph.axes<dims = [n]>>
  %4 = graph.mul %x, %3 : tensor<?x4xf32, #graph.axes<dims = [n]>>
  %5 = graph.constant 0.5 : tensor<f32>
  %y = graph.mul %4, %5 : tensor<?x4xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x4xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @gelu_halved_last(
// CHECK-NEXT: %[[A:.*]] = graph.gelu %x
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @gelu_in_half_precision(%x: tensor<4xf16>) -> tensor<4xf16> {
  %0 = graph.constant 0.707 : tensor<f16>
  %1 = graph.mul %x, %0 : tensor<4xf16>
  %e = graph.erf %1 : tensor<4xf16>
  %2 = graph.constant 1.0 : tensor<f16>
  %3 = graph.add %e, %2 : tensor<4xf16>
  %4 = graph.constant 0.5 : tensor<f16>
  %5 = graph.mul %4, %3 : tensor<4xf16>
  %y = graph.mul %x, %5 : tensor<4xf16>
  func.return %y : tensor<4xf16>
}
// CHECK-LABEL: @gelu_in_half_precision(
// CHECK-NEXT: %[[A:.*]] = graph.gelu %x
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @gelu_by_tanh(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.constant 3.0 : tensor<f32>
  %1 = graph.pow %x, %0 : tensor<4xf32>
  %2 = graph.constant 0.044715 : tensor<f32>
  %3 = graph.mul %1, %2 : tensor<4xf32>
  %4 = graph.add %x, %3 : tensor<4xf32>
  %5 = graph.constant 0.7978846 : tensor<f32>
  %6 = graph.mul %4, %5 : tensor<4xf32>
  %t = graph.tanh %6 : tensor<4xf32>
  %7 = graph.constant 0.5 : tensor<f32>
  %8 = graph.mul %x, %7 : tensor<4xf32>
  %9 = graph.constant 1.0 : tensor<f32>
  %10 = graph.add %t, %9 : tensor<4xf32>
  %y = graph.mul %8, %10 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @gelu_by_tanh(
// CHECK-NEXT: %[[A:.*]] = graph.gelu %x {approximate = "tanh"}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @gelu_by_tanh_factored(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.constant 0.7978846 : tensor<f32>
  %1 = graph.mul %x, %0 : tensor<4xf32>
  %2 = graph.constant 0.044715 : tensor<f32>
  %3 = graph.mul %x, %2 : tensor<4xf32>
  %4 = graph.mul %3, %x : tensor<4xf32>
  %5 = graph.constant 1.0 : tensor<f32>
  %6 = graph.add %4, %5 : tensor<4xf32>
  %7 = graph.mul %1, %6 : tensor<4xf32>
  %t = graph.tanh %7 : tensor<4xf32>
  %8 = graph.constant 0.5 : tensor<f32>
  %9 = graph.mul %x, %8 : tensor<4xf32>
  %10 = graph.constant 1.0 : tensor<f32>
  %11 = graph.add %t, %10 : tensor<4xf32>
  %y = graph.mul %9, %11 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @gelu_by_tanh_factored(
// CHECK-NEXT: %[[A:.*]] = graph.gelu %x {approximate = "tanh"}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_gelu_with_another_width(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.constant 1.414 : tensor<f32>
  %1 = graph.div %x, %0 : tensor<4xf32>
  %e = graph.erf %1 : tensor<4xf32>
  %2 = graph.constant 1.0 : tensor<f32>
  %3 = graph.add %e, %2 : tensor<4xf32>
  %4 = graph.mul %x, %3 : tensor<4xf32>
  %5 = graph.constant 0.5 : tensor<f32>
  %y = graph.mul %4, %5 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @keep_gelu_with_another_width(
// CHECK-NEXT: %[[A:.*]] = graph.constant 1.414
// CHECK-NEXT: %[[B:.*]] = graph.div %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.erf %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.constant 1.0
// CHECK-NEXT: %[[E:.*]] = graph.add %[[C]], %[[D]]
// CHECK-NEXT: %[[F:.*]] = graph.mul %x, %[[E]]
// CHECK-NEXT: %[[G:.*]] = graph.constant 0.5
// CHECK-NEXT: %[[H:.*]] = graph.mul %[[F]], %[[G]]
// CHECK-NEXT: func.return %[[H]]

// -----

func.func @keep_gelu_of_another_value(%x: tensor<4xf32>, %z: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.constant 1.4142135 : tensor<f32>
  %1 = graph.div %x, %0 : tensor<4xf32>
  %e = graph.erf %1 : tensor<4xf32>
  %2 = graph.constant 1.0 : tensor<f32>
  %3 = graph.add %e, %2 : tensor<4xf32>
  %4 = graph.mul %z, %3 : tensor<4xf32>
  %5 = graph.constant 0.5 : tensor<f32>
  %y = graph.mul %4, %5 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @keep_gelu_of_another_value(
// CHECK-NEXT: %[[A:.*]] = graph.constant 1.4142135
// CHECK-NEXT: %[[B:.*]] = graph.div %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.erf %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.constant 1.0
// CHECK-NEXT: %[[E:.*]] = graph.add %[[C]], %[[D]]
// CHECK-NEXT: %[[F:.*]] = graph.mul %z, %[[E]]
// CHECK-NEXT: %[[G:.*]] = graph.constant 0.5
// CHECK-NEXT: %[[H:.*]] = graph.mul %[[F]], %[[G]]
// CHECK-NEXT: func.return %[[H]]

// -----

func.func @keep_gelu_whose_curve_is_returned(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = graph.constant 1.4142135 : tensor<f32>
  %1 = graph.div %x, %0 : tensor<4xf32>
  %e = graph.erf %1 : tensor<4xf32>
  %2 = graph.constant 1.0 : tensor<f32>
  %3 = graph.add %e, %2 : tensor<4xf32>
  %4 = graph.mul %x, %3 : tensor<4xf32>
  %5 = graph.constant 0.5 : tensor<f32>
  %y = graph.mul %4, %5 : tensor<4xf32>
  func.return %e, %y : tensor<4xf32>, tensor<4xf32>
}
// CHECK-LABEL: @keep_gelu_whose_curve_is_returned(
// CHECK-NEXT: %[[A:.*]] = graph.constant 1.4142135
// CHECK-NEXT: %[[B:.*]] = graph.div %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.erf %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.constant 1.0
// CHECK-NEXT: %[[E:.*]] = graph.add %[[C]], %[[D]]
// CHECK-NEXT: %[[F:.*]] = graph.mul %x, %[[E]]
// CHECK-NEXT: %[[G:.*]] = graph.constant 0.5
// CHECK-NEXT: %[[H:.*]] = graph.mul %[[F]], %[[G]]
// CHECK-NEXT: func.return %[[C]], %[[H]]

// -----

func.func @silu(%x: tensor<4xf32>, %z: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.sigmoid %x : tensor<4xf32>
  %a = graph.mul %0, %x : tensor<4xf32>
  %y = graph.mul %a, %z : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @silu(
// CHECK-NEXT: %[[A:.*]] = graph.silu %x
// CHECK-NEXT: %[[B:.*]] = graph.mul %[[A]], %z
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_gate_of_another_value(%x: tensor<4xf32>, %z: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.sigmoid %x : tensor<4xf32>
  %y = graph.mul %0, %z : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @keep_gate_of_another_value(
// CHECK-NEXT: %[[A:.*]] = graph.sigmoid %x
// CHECK-NEXT: %[[B:.*]] = graph.mul %[[A]], %z
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @mish(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.softplus %x : tensor<4xf32>
  %1 = graph.tanh %0 : tensor<4xf32>
  %y = graph.mul %x, %1 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @mish(
// CHECK-NEXT: %[[A:.*]] = graph.mish %x
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_mish_without_softplus(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.tanh %x : tensor<4xf32>
  %y = graph.mul %x, %0 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @keep_mish_without_softplus(
// CHECK-NEXT: %[[A:.*]] = graph.tanh %x
// CHECK-NEXT: %[[B:.*]] = graph.mul %x, %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @hard_swish_from_relu6(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.constant 3.0 : tensor<f32>
  %1 = graph.add %x, %0 : tensor<4xf32>
  %c = graph.clamp %1 {min = 0.0, max = 6.0} : tensor<4xf32>
  %2 = graph.mul %x, %c : tensor<4xf32>
  %3 = graph.constant 6.0 : tensor<f32>
  %y = graph.div %2, %3 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @hard_swish_from_relu6(
// CHECK-NEXT: %[[A:.*]] = graph.hard_swish %x
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @hard_swish_from_hard_sigmoid(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.hard_sigmoid %x {alpha = 0.16666666666666666} : tensor<4xf32>
  %y = graph.mul %x, %0 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @hard_swish_from_hard_sigmoid(
// CHECK-NEXT: %[[A:.*]] = graph.hard_swish %x
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_gate_with_another_slope(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.hard_sigmoid %x : tensor<4xf32>
  %y = graph.mul %x, %0 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @keep_gate_with_another_slope(
// CHECK-NEXT: %[[A:.*]] = graph.hard_sigmoid %x
// CHECK-NEXT: %[[B:.*]] = graph.mul %x, %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @hard_sigmoids(%x: tensor<4xf32>, %z: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = graph.constant 3.0 : tensor<f32>
  %1 = graph.add %x, %0 : tensor<4xf32>
  %2 = graph.clamp %1 {min = 0.0, max = 6.0} : tensor<4xf32>
  %3 = graph.constant 6.0 : tensor<f32>
  %a = graph.div %2, %3 : tensor<4xf32>
  %4 = graph.constant 0.25 : tensor<f32>
  %5 = graph.mul %z, %4 : tensor<4xf32>
  %6 = graph.constant 0.5 : tensor<f32>
  %7 = graph.add %5, %6 : tensor<4xf32>
  %c = graph.clamp %7 {min = 0.0, max = 1.0} : tensor<4xf32>
  func.return %a, %c : tensor<4xf32>, tensor<4xf32>
}
// CHECK-LABEL: @hard_sigmoids(
// CHECK-NEXT: %[[A:.*]] = graph.hard_sigmoid %x {alpha = 0.1666666716337204}
// CHECK-NEXT: %[[B:.*]] = graph.hard_sigmoid %z {alpha = 0.25}
// CHECK-NEXT: func.return %[[A]], %[[B]]

// -----

func.func @keep_ramp_of_another_height(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.constant 3.0 : tensor<f32>
  %1 = graph.add %x, %0 : tensor<4xf32>
  %2 = graph.clamp %1 {min = 0.0, max = 6.0} : tensor<4xf32>
  %3 = graph.constant 5.0 : tensor<f32>
  %y = graph.div %2, %3 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @keep_ramp_of_another_height(
// CHECK-NEXT: %[[A:.*]] = graph.constant 3.0
// CHECK-NEXT: %[[B:.*]] = graph.add %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.clamp %[[B]] {min = 0.0, max = 6.0}
// CHECK-NEXT: %[[D:.*]] = graph.constant 5.0
// CHECK-NEXT: %[[E:.*]] = graph.div %[[C]], %[[D]]
// CHECK-NEXT: func.return %[[E]]

// -----

func.func @relu(%x: tensor<5xf32>) -> tensor<5xf32> {
  %0 = graph.constant 0.0 : tensor<f32>
  %y = graph.max %x, %0 : tensor<5xf32>
  func.return %y : tensor<5xf32>
}
// CHECK-LABEL: @relu(
// CHECK-NEXT: %y = graph.clamp %x {min = 0.0}
