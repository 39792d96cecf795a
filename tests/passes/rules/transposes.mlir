// RUN: npuc-opt %s --split-input-file --apply-rules=ids=merge-transposes,sink-transpose-unary,sink-transpose-binary,sink-transpose-axis-op,raise-transpose,transpose-to-reshape,fold-layout-of-constant,cse | FileCheck %s

// Upstream: glow cancelTwoTransposes
func.func @cancel(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %a = graph.transpose %x {perm = [1, 2, 0]} : tensor<3x4x2xf32>
  %c = graph.transpose %a {perm = [2, 0, 1]} : tensor<2x3x4xf32>
  %y = graph.clamp %c {min = 0.0} : tensor<2x3x4xf32>
  func.return %y : tensor<2x3x4xf32>
}
// CHECK-LABEL: @cancel(
// CHECK-NEXT: %[[A:.*]] = graph.clamp %x {min = 0.0}
// CHECK-NEXT: func.return %[[A]]

// -----

// Upstream: glow mergeNonInverseTransposes
func.func @compose(%x: tensor<2x3x4x5xf32>) -> tensor<3x2x5x4xf32> {
  %a = graph.transpose %x {perm = [0, 3, 2, 1]} : tensor<2x5x4x3xf32>
  %c = graph.transpose %a {perm = [0, 2, 3, 1]} : tensor<2x4x3x5xf32>
  %d = graph.transpose %c {perm = [1, 0, 3, 2]} : tensor<4x2x5x3xf32>
  %y = graph.transpose %d {perm = [3, 1, 2, 0]} : tensor<3x2x5x4xf32>
  func.return %y : tensor<3x2x5x4xf32>
}
// CHECK-LABEL: @compose(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0, 3, 2]}
// CHECK-NEXT: func.return %[[A]]

// -----

// Upstream: glow transposeIntoReshapeOptim
func.func @unit_axes_only(%x: tensor<1x3x2x4xf32>) -> tensor<3x2x1x4xf32> {
  %y = graph.transpose %x {perm = [1, 2, 0, 3]} : tensor<3x2x1x4xf32>
  func.return %y : tensor<3x2x1x4xf32>
}
// CHECK-LABEL: @unit_axes_only(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [3, 2, 1, 4]}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_transpose_that_moves_data(%x: tensor<4x1x4xf32>) -> tensor<1x4x4xf32> {
  %y = graph.transpose %x {perm = [1, 2, 0]} : tensor<1x4x4xf32>
  func.return %y : tensor<1x4x4xf32>
}
// CHECK-LABEL: @keep_transpose_that_moves_data(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 2, 0]}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_transpose_of_a_dynamic_axis(%x: tensor<?x4xf32, #graph.axes<dims = [n]>>) -> tensor<4x?xf32, #graph.axes<dims = [n]>> {
  %y = graph.transpose %x {perm = [1, 0]} : tensor<4x?xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<4x?xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @keep_transpose_of_a_dynamic_axis(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0]}
// CHECK-NEXT: func.return %[[A]]

// -----

// Upstream: glow TestSinkTransposeForDifferentCases
func.func @unary_ops(%x: tensor<?x3x4x2xf32, #graph.axes<dims = [n]>>) -> tensor<?x2x3x4x!graph.quant<i8, 0.25, 0>, #graph.axes<dims = [n]>> {
  %t = graph.transpose %x {perm = [0, 3, 1, 2]} : tensor<?x2x3x4xf32, #graph.axes<dims = [n]>>
  %a = graph.clamp %t {min = 0.0} : tensor<?x2x3x4xf32, #graph.axes<dims = [n]>>
  %c = graph.clamp %a {min = 0.5, max = 2.0} : tensor<?x2x3x4xf32, #graph.axes<dims = [n]>>
  %d = graph.sigmoid %c : tensor<?x2x3x4xf32, #graph.axes<dims = [n]>>
  %e = graph.tanh %d : tensor<?x2x3x4xf32, #graph.axes<dims = [n]>>
  %y = graph.quantize %e : tensor<?x2x3x4x!graph.quant<i8, 0.25, 0>, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x2x3x4x!graph.quant<i8, 0.25, 0>, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @unary_ops(
// CHECK-NEXT: %[[A:.*]] = graph.clamp %x {min = 0.0}
// CHECK-NEXT: %[[B:.*]] = graph.clamp %[[A]] {min = 0.5, max = 2.0}
// CHECK-NEXT: %[[C:.*]] = graph.sigmoid %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.tanh %[[C]]
// CHECK-NEXT: %[[E:.*]] = graph.quantize %[[D]] : tensor<?x3x4x2x!graph.quant<i8, 0.25, 0>, #graph.axes<dims = [n]>>
// CHECK-NEXT: %[[F:.*]] = graph.transpose %[[E]] {perm = [0, 3, 1, 2]} : tensor<?x2x3x4x!graph.quant<i8, 0.25, 0>, #graph.axes<dims = [n]>>
// CHECK-NEXT: func.return %[[F]]

// -----

// Upstream: glow TestSinkTransposeForDifferentCases
func.func @batch_norm_onto_channels(%x: tensor<2x2x3x4xf32>) -> tensor<2x3x4x2xf32> {
  %t = graph.transpose %x {perm = [0, 2, 3, 1]} : tensor<2x3x4x2xf32>
  %v = graph.constant [1.0, 2.0] : tensor<2xf32>
  %y = graph.batch_norm %t, %v, %v, %v, %v {axis = 3} : tensor<2x3x4x2xf32>
  func.return %y : tensor<2x3x4x2xf32>
}
// CHECK-LABEL: @batch_norm_onto_channels(
// CHECK-NEXT: %[[A:.*]] = graph.constant [1.0, 2.0]
// CHECK-NEXT: %[[B:.*]] = graph.batch_norm %x, %[[A]], %[[A]], %[[A]], %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.transpose %[[B]] {perm = [0, 2, 3, 1]}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_batch_norm_on_channels(%x: tensor<2x3x4x2xf32>) -> tensor<2x2x3x4xf32> {
  %t = graph.transpose %x {perm = [0, 3, 1, 2]} : tensor<2x2x3x4xf32>
  %v = graph.constant [1.0, 2.0] : tensor<2xf32>
  %y = graph.batch_norm %t, %v, %v, %v, %v : tensor<2x2x3x4xf32>
  func.return %y : tensor<2x2x3x4xf32>
}
// CHECK-LABEL: @keep_batch_norm_on_channels(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [0, 3, 1, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.constant [1.0, 2.0]
// CHECK-NEXT: %[[C:.*]] = graph.batch_norm %[[A]], %[[B]], %[[B]], %[[B]], %[[B]]
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @batch_norm_off_channels_to_cancel(%x: tensor<2x3x4x2xf32>) -> tensor<2x3x4x2xf32> {
  %t = graph.transpose %x {perm = [0, 3, 1, 2]} : tensor<2x2x3x4xf32>
  %v = graph.constant [1.0, 2.0] : tensor<2xf32>
  %a = graph.batch_norm %t, %v, %v, %v, %v : tensor<2x2x3x4xf32>
  %y = graph.transpose %a {perm = [0, 2, 3, 1]} : tensor<2x3x4x2xf32>
  func.return %y : tensor<2x3x4x2xf32>
}
// CHECK-LABEL: @batch_norm_off_channels_to_cancel(
// CHECK-NEXT: %[[A:.*]] = graph.constant [1.0, 2.0]
// CHECK-NEXT: %[[B:.*]] = graph.batch_norm %x, %[[A]], %[[A]], %[[A]], %[[A]] {axis = 3}
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow SinkTransposeBelowDequantize sinkTransposeBelowRescale
func.func @rescale_and_dequantize(%x: tensor<2x3x4x!graph.quant<i8, 0.5, 1>>) -> tensor<4x2x3xf32> {
  %t = graph.transpose %x {perm = [2, 0, 1]} : tensor<4x2x3x!graph.quant<i8, 0.5, 1>>
  %a = graph.rescale %t : tensor<4x2x3x!graph.quant<i8, 0.25, 3>>
  %y = graph.dequantize %a : tensor<4x2x3xf32>
  func.return %y : tensor<4x2x3xf32>
}
// CHECK-LABEL: @rescale_and_dequantize(
// CHECK-NEXT: %[[A:.*]] = graph.rescale %x : tensor<2x3x4x!graph.quant<i8, 0.25, 3>>
// CHECK-NEXT: %[[B:.*]] = graph.dequantize %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.transpose %[[B]] {perm = [2, 0, 1]}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_dequantize_beside_its_product(%x: tensor<2x3x4x!graph.quant<i8, 0.5, 1>>, %w: tensor<3x2xf32>) -> tensor<4x2x2xf32> {
  %t = graph.transpose %x {perm = [2, 0, 1]} : tensor<4x2x3x!graph.quant<i8, 0.5, 1>>
  %a = graph.dequantize %t : tensor<4x2x3xf32>
  %y = graph.matmul %a, %w : tensor<4x2x2xf32>
  func.return %y : tensor<4x2x2xf32>
}
// CHECK-LABEL: @keep_dequantize_beside_its_product(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [2, 0, 1]} : tensor<4x2x3x!graph.quant<i8, 0.5, 1>>
// CHECK-NEXT: %[[B:.*]] = graph.dequantize %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.matmul %[[B]], %w
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @per_axis_parameters(%x: tensor<2x2x2xf32>) -> tensor<2x2x2xf32> {
  %t = graph.transpose %x {perm = [1, 2, 0]} : tensor<2x2x2xf32>
  %a = graph.quantize %t : tensor<2x2x2x!graph.quant<i8, [0.5, 0.25], [0, 3], 1>>
  %c = graph.dequantize %a : tensor<2x2x2xf32>
  %y = graph.transpose %c {perm = [2, 0, 1]} : tensor<2x2x2xf32>
  func.return %y : tensor<2x2x2xf32>
}
// CHECK-LABEL: @per_axis_parameters(
// CHECK-NEXT: %[[A:.*]] = graph.quantize %x : tensor<2x2x2x!graph.quant<i8, [0.5, 0.25], [0, 3], 2>>
// CHECK-NEXT: %[[B:.*]] = graph.dequantize %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_shared_transpose(%x: tensor<2x3xf32>) -> (tensor<3x2xf32>, tensor<3x2xf32>) {
  %t = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
  %y = graph.clamp %t {min = 0.0} : tensor<3x2xf32>
  func.return %t, %y : tensor<3x2xf32>, tensor<3x2xf32>
}
// CHECK-LABEL: @keep_shared_transpose(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.clamp %[[A]] {min = 0.0}
// CHECK-NEXT: func.return %[[A]], %[[B]]

// -----

func.func @keep_fork_that_never_joins(%x: tensor<2x3xf32>) -> (tensor<3x2xf32>, tensor<3x2xf32>) {
  %t = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
  %a = graph.clamp %t {min = 0.0} : tensor<3x2xf32>
  %c = graph.tanh %t : tensor<3x2xf32>
  func.return %a, %c : tensor<3x2xf32>, tensor<3x2xf32>
}
// CHECK-LABEL: @keep_fork_that_never_joins(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.clamp %[[A]] {min = 0.0}
// CHECK-NEXT: %[[C:.*]] = graph.tanh %[[A]]
// CHECK-NEXT: func.return %[[B]], %[[C]]

// -----

func.func @fork_that_joins(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %t = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
  %a = graph.sigmoid %t : tensor<3x2xf32>
  %c = graph.tanh %t : tensor<3x2xf32>
  %d = graph.mul %a, %c : tensor<3x2xf32>
  %y = graph.transpose %d {perm = [1, 0]} : tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @fork_that_joins(
// CHECK-NEXT: %[[A:.*]] = graph.sigmoid %x
// CHECK-NEXT: %[[B:.*]] = graph.tanh %x
// CHECK-NEXT: %[[C:.*]] = graph.mul %[[A]], %[[B]]
// CHECK-NEXT: func.return %[[C]]

// -----

// Upstream: glow sinkTransposeBelowArithmeticNodes
func.func @binary_ops(%x: tensor<2x3x4xf32>, %z: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %a = graph.transpose %x {perm = [2, 0, 1]} : tensor<4x2x3xf32>
  %c = graph.transpose %z {perm = [2, 0, 1]} : tensor<4x2x3xf32>
  %d = graph.sub %c, %a : tensor<4x2x3xf32>
  %y = graph.transpose %d {perm = [1, 2, 0]} : tensor<2x3x4xf32>
  func.return %y : tensor<2x3x4xf32>
}
// CHECK-LABEL: @binary_ops(
// CHECK-NEXT: %[[A:.*]] = graph.sub %z, %x
// CHECK-NEXT: func.return %[[A]]

// -----

// Upstream: glow sinkTransposeBelowArithmeticNodesWithConstantOperand
func.func @constant_operands(%x: tensor<2x2x3xf32>) -> tensor<3x2x2xf32> {
  %t = graph.transpose %x {perm = [2, 0, 1]} : tensor<3x2x2xf32>
  %0 = graph.constant [[[-1.25, -0.5], [0.25, 1.0]], [[-1.5, -0.75], [0.0, 0.75]], [[1.5, -1.0], [-0.25, 0.5]]] : tensor<3x2x2xf32>
  %a = graph.sub %0, %t : tensor<3x2x2xf32>
  %1 = graph.constant [2.0, 4.0] : tensor<2xf32>
  %y = graph.div %a, %1 : tensor<3x2x2xf32>
  func.return %y : tensor<3x2x2xf32>
}
// CHECK-LABEL: @constant_operands(
// CHECK-NEXT: %[[A:.*]] = graph.constant {{\[\[}}[-1.25, -1.5, 1.5], [-0.5, -0.75, -1.0]], {{\[\[}}0.25, 0.0, -0.25], [1.0, 0.75, 0.5]]]
// CHECK-NEXT: %[[B:.*]] = graph.sub %[[A]], %x
// CHECK-NEXT: %[[C:.*]] = graph.constant {{\[\[}}[2.0], [4.0]]]
// CHECK-NEXT: %[[D:.*]] = graph.div %[[B]], %[[C]]
// CHECK-NEXT: %[[E:.*]] = graph.transpose %[[D]] {perm = [2, 0, 1]}
// CHECK-NEXT: func.return %[[E]]

// -----

func.func @keep_different_permutations(%x: tensor<3x3x3xf32>, %z: tensor<3x3x3xf32>) -> tensor<3x3x3xf32> {
  %a = graph.transpose %x {perm = [2, 0, 1]} : tensor<3x3x3xf32>
  %c = graph.transpose %z {perm = [1, 2, 0]} : tensor<3x3x3xf32>
  %y = graph.sub %a, %c : tensor<3x3x3xf32>
  func.return %y : tensor<3x3x3xf32>
}
// CHECK-LABEL: @keep_different_permutations(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [2, 0, 1]}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %z {perm = [1, 2, 0]}
// CHECK-NEXT: %[[C:.*]] = graph.sub %[[A]], %[[B]]
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_untransposed_operand(%x: tensor<2x3xf32>, %z: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %t = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
  %y = graph.add %t, %z : tensor<3x2xf32>
  func.return %y : tensor<3x2xf32>
}
// CHECK-LABEL: @keep_untransposed_operand(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.add %[[A]], %z
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_operand_of_higher_rank(%x: tensor<2x3xf32>) -> tensor<2x3x2xf32> {
  %t = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
  %0 = graph.constant [[[-1.25, -0.5]], [[0.25, 1.0]]] : tensor<2x1x2xf32>
  %y = graph.add %t, %0 : tensor<2x3x2xf32>
  func.return %y : tensor<2x3x2xf32>
}
// CHECK-LABEL: @keep_operand_of_higher_rank(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.constant {{\[\[}}[-1.25, -0.5]], {{\[\[}}0.25, 1.0]]]
// CHECK-NEXT: %[[C:.*]] = graph.add %[[A]], %[[B]]
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @one_transpose_for_two(%x: tensor<2x3xf32>, %z: tensor<3x2xf32>) -> tensor<2x3xf32> {
  %t = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
  %a = graph.add %t, %z : tensor<3x2xf32>
  %y = graph.transpose %a {perm = [1, 0]} : tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @one_transpose_for_two(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %z {perm = [1, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.add %x, %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @raise_to_cancel(%x: tensor<2x3xf32>, %z: tensor<3x2xf32>) -> tensor<2x3xf32> {
  %t = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
  %a = graph.add %t, %z : tensor<3x2xf32>
  %c = graph.clamp %a {min = 0.0} : tensor<3x2xf32>
  %y = graph.transpose %c {perm = [1, 0]} : tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @raise_to_cancel(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %z {perm = [1, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.add %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.clamp %[[B]] {min = 0.0}
// CHECK-NEXT: func.return %[[C]]

// -----

// Upstream: glow sinkTransposeBelowConcatNodes
func.func @concat(%x: tensor<2x3x4xf32>, %z: tensor<2x3x5xf32>) -> tensor<9x2x3xf32> {
  %a = graph.transpose %x {perm = [2, 0, 1]} : tensor<4x2x3xf32>
  %c = graph.transpose %z {perm = [2, 0, 1]} : tensor<5x2x3xf32>
  %y = graph.concat %a, %c {axis = 0} : tensor<9x2x3xf32>
  func.return %y : tensor<9x2x3xf32>
}
// CHECK-LABEL: @concat(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %z {axis = 2}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [2, 0, 1]}
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow sinkTransposeBelowPad
func.func @pad(%x: tensor<2x3x4xf32>) -> tensor<9x9x12xf32> {
  %t = graph.transpose %x {perm = [2, 0, 1]} : tensor<4x2x3xf32>
  %y = graph.pad %t {before = [1, 2, 3], after = [4, 5, 6], value = 1.5} : tensor<9x9x12xf32>
  func.return %y : tensor<9x9x12xf32>
}
// CHECK-LABEL: @pad(
// CHECK-NEXT: %[[A:.*]] = graph.pad %x {before = [2, 3, 1], after = [5, 6, 4], value = 1.5}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [2, 0, 1]}
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow sinkTransposeBelowChannelShuffleNodesAndEliminate
func.func @channel_shuffle(%x: tensor<2x3x3x8xf32>) -> tensor<2x3x3x8xf32> {
  %t = graph.transpose %x {perm = [0, 3, 1, 2]} : tensor<2x8x3x3xf32>
  %a = graph.channel_shuffle %t {groups = 4} : tensor<2x8x3x3xf32>
  %y = graph.transpose %a {perm = [0, 2, 3, 1]} : tensor<2x3x3x8xf32>
  func.return %y : tensor<2x3x3x8xf32>
}
// CHECK-LABEL: @channel_shuffle(
// CHECK-NEXT: %[[A:.*]] = graph.channel_shuffle %x {groups = 4, axis = 3}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @slice_and_softmax(%x: tensor<3x4x5xf32>) -> tensor<3x2x5xf32> {
  %t = graph.transpose %x {perm = [1, 2, 0]} : tensor<4x5x3xf32>
  %a = graph.slice %t {starts = [3, 0, 0], sizes = [2, 5, 3], steps = [-2, 1, 1]} : tensor<2x5x3xf32>
  %c = graph.softmax %a {axis = 2} : tensor<2x5x3xf32>
  %y = graph.transpose %c {perm = [2, 0, 1]} : tensor<3x2x5xf32>
  func.return %y : tensor<3x2x5xf32>
}
// CHECK-LABEL: @slice_and_softmax(
// CHECK-NEXT: %[[A:.*]] = graph.slice %x {starts = [0, 3, 0], sizes = [3, 2, 5], steps = [1, -2, 1]}
// CHECK-NEXT: %[[B:.*]] = graph.softmax %[[A]] {axis = 0}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_softmax_on_the_last_axis(%x: tensor<3x4xf32>) -> tensor<4x3xf32> {
  %t = graph.transpose %x {perm = [1, 0]} : tensor<4x3xf32>
  %y = graph.softmax %t {axis = 1} : tensor<4x3xf32>
  func.return %y : tensor<4x3xf32>
}
// CHECK-LABEL: @keep_softmax_on_the_last_axis(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.softmax %[[A]] {axis = 1}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @reduction_that_drops_axes(%x: tensor<?x4x2x3xf32, #graph.axes<dims = [n]>>) -> tensor<?x4xf32, #graph.axes<dims = [n]>> {
  %t = graph.transpose %x {perm = [0, 2, 3, 1]} : tensor<?x2x3x4xf32, #graph.axes<dims = [n]>>
  %y = graph.reduce_mean %t {axes = [1, 2], keepdims = false} : tensor<?x4xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x4xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @reduction_that_drops_axes(
// CHECK-NEXT: %[[A:.*]] = graph.reduce_mean %x {axes = [2, 3], keepdims = false}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @reduction_that_leaves_a_transpose(%x: tensor<2x3x4xf32>) -> tensor<4x2xi64> {
  %t = graph.transpose %x {perm = [2, 1, 0]} : tensor<4x3x2xf32>
  %y = graph.arg_max %t {axes = [1], keepdims = false} : tensor<4x2xi64>
  func.return %y : tensor<4x2xi64>
}
// CHECK-LABEL: @reduction_that_leaves_a_transpose(
// CHECK-NEXT: %[[A:.*]] = graph.arg_max %x {axes = [1], keepdims = false}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [1, 0]}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @dense_layer_and_norm(%x: tensor<2x3x4xf32>, %w: tensor<4x2xf32>, %gain: tensor<2xf32>) -> tensor<2x3x2xf32> {
  %t = graph.transpose %x {perm = [1, 0, 2]} : tensor<3x2x4xf32>
  %m = graph.matmul %t, %w : tensor<3x2x2xf32>
  %a = graph.rms_norm %m, %gain {axis = 2} : tensor<3x2x2xf32>
  %y = graph.transpose %a {perm = [1, 0, 2]} : tensor<2x3x2xf32>
  func.return %y : tensor<2x3x2xf32>
}
// CHECK-LABEL: @dense_layer_and_norm(
// CHECK-NEXT: %[[A:.*]] = graph.matmul %x, %w
// CHECK-NEXT: %[[B:.*]] = graph.rms_norm %[[A]], %gain {axis = 2}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_transpose_of_the_contracted_axis(%x: tensor<2x4x4xf32>, %w: tensor<4x2xf32>) -> tensor<2x4x2xf32> {
  %t = graph.transpose %x {perm = [0, 2, 1]} : tensor<2x4x4xf32>
  %y = graph.matmul %t, %w : tensor<2x4x2xf32>
  func.return %y : tensor<2x4x2xf32>
}
// CHECK-LABEL: @keep_transpose_of_the_contracted_axis(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [0, 2, 1]}
// CHECK-NEXT: %[[B:.*]] = graph.matmul %[[A]], %w
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_norm_with_a_scale_for_each_row(%x: tensor<2x2x4xf32>, %gain: tensor<2x4xf32>) -> tensor<2x2x4xf32> {
  %t = graph.transpose %x {perm = [1, 0, 2]} : tensor<2x2x4xf32>
  %y = graph.rms_norm %t, %gain {axis = 2} : tensor<2x2x4xf32>
  func.return %y : tensor<2x2x4xf32>
}
// CHECK-LABEL: @keep_norm_with_a_scale_for_each_row(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.rms_norm %[[A]], %gain {axis = 2}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @raise_to_join_a_transpose(%x: tensor<2x3x2x2xf32>, %w: tensor<6x2xf32>) -> tensor<2x2x2xf32> {
  %t = graph.transpose %x {perm = [2, 0, 1, 3]} : tensor<2x2x3x2xf32>
  %r = graph.reshape %t {shape = [2, 2, 6]} : tensor<2x2x6xf32>
  %m = graph.matmul %r, %w : tensor<2x2x2xf32>
  %y = graph.transpose %m {perm = [1, 0, 2]} : tensor<2x2x2xf32>
  func.return %y : tensor<2x2x2xf32>
}
// CHECK-LABEL: @raise_to_join_a_transpose(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [2, 0, 1, 3]}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [2, 2, 6]}
// CHECK-NEXT: %[[C:.*]] = graph.transpose %[[B]] {perm = [1, 0, 2]}
// CHECK-NEXT: %[[D:.*]] = graph.matmul %[[C]], %w
// CHECK-NEXT: func.return %[[D]]

// -----

// The op must not go back and forth between its two operands' orders.
func.func @keep_one_operand_transposed(%x: tensor<1x3x3x3xf32>) -> tensor<1x6x3x3xf32> {
  %t = graph.transpose %x {perm = [0, 2, 1, 3]} : tensor<1x3x3x3xf32>
  %e = graph.exp %x : tensor<1x3x3x3xf32>
  %c = graph.concat %t, %e {axis = 3} : tensor<1x3x3x6xf32>
  %y = graph.transpose %c {perm = [0, 3, 1, 2]} : tensor<1x6x3x3xf32>
  func.return %y : tensor<1x6x3x3xf32>
}
// CHECK-LABEL: @keep_one_operand_transposed(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [0, 2, 1, 3]}
// CHECK-NEXT: %[[B:.*]] = graph.exp %x
// CHECK-NEXT: %[[C:.*]] = graph.concat %[[A]], %[[B]] {axis = 3}
// CHECK-NEXT: %[[D:.*]] = graph.transpose %[[C]] {perm = [0, 3, 1, 2]}
// CHECK-NEXT: func.return %[[D]]

// -----

func.func @residual_on_the_input(%x: tensor<2x3xf32>, %w: tensor<2x2xf32>) -> (tensor<2x3xf32>, tensor<3x2xf32>) {
  %t = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
  %m = graph.matmul %t, %w : tensor<3x2xf32>
  %back = graph.transpose %m {perm = [1, 0]} : tensor<2x3xf32>
  %total = graph.add %x, %back : tensor<2x3xf32>
  %y = graph.transpose %total {perm = [1, 0]} : tensor<3x2xf32>
  func.return %total, %y : tensor<2x3xf32>, tensor<3x2xf32>
}
// CHECK-LABEL: @residual_on_the_input(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.matmul %[[A]], %w
// CHECK-NEXT: %[[C:.*]] = graph.add %[[A]], %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.transpose %[[C]] {perm = [1, 0]}
// CHECK-NEXT: func.return %[[D]], %[[C]]

// -----

func.func @keep_fixed_point_resize(%x: tensor<1x2x2x2x!graph.quant<i8, 0.5, 1>>) -> tensor<1x4x4x2x!graph.quant<i8, 0.5, 1>> {
  %t = graph.transpose %x {perm = [0, 2, 3, 1]} : tensor<1x2x2x2x!graph.quant<i8, 0.5, 1>>
  %y = graph.resize %t {rounding = "double", sizes = [1, 4, 4, 2], mode = "linear"} : tensor<1x4x4x2x!graph.quant<i8, 0.5, 1>>
  func.return %y : tensor<1x4x4x2x!graph.quant<i8, 0.5, 1>>
}
// CHECK-LABEL: @keep_fixed_point_resize(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [0, 2, 3, 1]} : tensor<1x2x2x2x!graph.quant<i8, 0.5, 1>>
// CHECK-NEXT: %[[B:.*]] = graph.resize %[[A]] {rounding = "double", sizes = [1, 4, 4, 2], mode = "linear"} : tensor<1x4x4x2x!graph.quant<i8, 0.5, 1>>
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @resize(%x: tensor<1x2x2x2xf32>) -> tensor<1x4x4x2xf32> {
  %t = graph.transpose %x {perm = [0, 2, 3, 1]} : tensor<1x2x2x2xf32>
  %y = graph.resize %t {sizes = [1, 4, 4, 2], mode = "linear"} : tensor<1x4x4x2xf32>
  func.return %y : tensor<1x4x4x2xf32>
}
// CHECK-LABEL: @resize(
// CHECK-NEXT: %[[A:.*]] = graph.resize %x {sizes = [1, 2, 4, 4], mode = "linear"}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [0, 2, 3, 1]}
// CHECK-NEXT: func.return %[[B]]

// -----

// A channels-last block with a residual and a squeeze-and-excite gate.
func.func @channels_last_block(%x: tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32> {
  %t = graph.transpose %x {perm = [0, 2, 3, 1]} : tensor<1x3x3x2xf32>
  %mean = graph.reduce_mean %t {axes = [1, 2]} : tensor<1x1x1x2xf32>
  %gate = graph.sigmoid %mean : tensor<1x1x1x2xf32>
  %gated = graph.mul %t, %gate : tensor<1x3x3x2xf32>
  %padded = graph.pad %gated {before = [0, 1, 1, 0], after = [0, 1, 1, 0]} : tensor<1x5x5x2xf32>
  %first = graph.transpose %padded {perm = [0, 3, 1, 2]} : tensor<1x2x5x5xf32>
  %pool = graph.max_pool %first {kernel = [3, 3]} : tensor<1x2x3x3xf32>
  %last = graph.transpose %pool {perm = [0, 2, 3, 1]} : tensor<1x3x3x2xf32>
  %total = graph.add %last, %t : tensor<1x3x3x2xf32>
  %y = graph.transpose %total {perm = [0, 3, 1, 2]} : tensor<1x2x3x3xf32>
  func.return %y : tensor<1x2x3x3xf32>
}
// CHECK-LABEL: @channels_last_block(
// CHECK-NEXT: %[[A:.*]] = graph.reduce_mean %x {axes = [2, 3]}
// CHECK-NEXT: %[[B:.*]] = graph.sigmoid %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.mul %x, %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.pad %[[C]] {before = [0, 0, 1, 1], after = [0, 0, 1, 1]}
// CHECK-NEXT: %[[E:.*]] = graph.max_pool %[[D]] {kernel = [3, 3]}
// CHECK-NEXT: %[[F:.*]] = graph.add %[[E]], %x
// CHECK-NEXT: func.return %[[F]]
