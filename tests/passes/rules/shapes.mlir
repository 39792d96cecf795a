// RUN: npuc-opt %s --split-input-file --shapes | FileCheck %s

// Upstream: glow ReshapeReshapeOpt
func.func @reshapes(%x: tensor<?x3x4xf32, #graph.axes<dims = [n]>>) -> tensor<?x2x6xf32, #graph.axes<dims = [n]>> {
  %a = graph.reshape %x {shape = [3 * n, 4]} : tensor<?x4xf32, #graph.axes<dims = [3 * n]>>
  %c = graph.reshape %a {shape = [n, 12]} : tensor<?x12xf32, #graph.axes<dims = [n]>>
  %y = graph.reshape %c {shape = [n, 2, 6]} : tensor<?x2x6xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x2x6xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @reshapes(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [n, 2, 6]}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @reshapes_that_cancel(%x: tensor<2x3x!graph.quant<i8, 0.5, 1>>) -> tensor<2x3x!graph.quant<i8, 0.5, 1>> {
  %a = graph.reshape %x {shape = [6]} : tensor<6x!graph.quant<i8, 0.5, 1>>
  %y = graph.reshape %a {shape = [2, 3]} : tensor<2x3x!graph.quant<i8, 0.5, 1>>
  func.return %y : tensor<2x3x!graph.quant<i8, 0.5, 1>>
}
// CHECK-LABEL: @reshapes_that_cancel(
// CHECK-NEXT: func.return %x

// -----

func.func @transpose_between_reshapes(%x: tensor<?x2x?x4xf32, #graph.axes<dims = [n, s]>>) -> tensor<?x2x4x?xf32, #graph.axes<dims = [n, s]>> {
  %a = graph.reshape %x {shape = [2 * n, s, 4]} : tensor<?x?x4xf32, #graph.axes<dims = [2 * n, s]>>
  %t = graph.transpose %a {perm = [0, 2, 1]} : tensor<?x4x?xf32, #graph.axes<dims = [2 * n, s]>>
  %y = graph.reshape %t {shape = [n, 2, 4, s]} : tensor<?x2x4x?xf32, #graph.axes<dims = [n, s]>>
  func.return %y : tensor<?x2x4x?xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @transpose_between_reshapes(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [0, 1, 3, 2]}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @two_transposes_around_a_reshape(%x: tensor<2x3x4x5xf32>) -> tensor<2x3x20xf32> {
  %a = graph.transpose %x {perm = [0, 2, 3, 1]} : tensor<2x4x5x3xf32>
  %r = graph.reshape %a {shape = [2, 20, 3]} : tensor<2x20x3xf32>
  %y = graph.transpose %r {perm = [0, 2, 1]} : tensor<2x3x20xf32>
  func.return %y : tensor<2x3x20xf32>
}
// CHECK-LABEL: @two_transposes_around_a_reshape(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [2, 3, 20]}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @reshape_then_transpose_is_enough(%x: tensor<2x12xf32>) -> tensor<2x2x2x3xf32> {
  %a = graph.reshape %x {shape = [2, 3, 4]} : tensor<2x3x4xf32>
  %t = graph.transpose %a {perm = [2, 0, 1]} : tensor<4x2x3xf32>
  %y = graph.reshape %t {shape = [2, 2, 2, 3]} : tensor<2x2x2x3xf32>
  func.return %y : tensor<2x2x2x3xf32>
}
// CHECK-LABEL: @reshape_then_transpose_is_enough(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [2, 3, 2, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [2, 3, 0, 1]}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_reshape_across_transposed_axes(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %a = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
  %r = graph.reshape %a {shape = [2, 3]} : tensor<2x3xf32>
  %y = graph.transpose %r {perm = [1, 0]} : tensor<3x2xf32>
  func.return %y : tensor<3x2xf32>
}
// CHECK-LABEL: @keep_reshape_across_transposed_axes(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [2, 3]}
// CHECK-NEXT: %[[C:.*]] = graph.transpose %[[B]] {perm = [1, 0]}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_shared_view(%x: tensor<2x3x4xf32>) -> (tensor<12x2xf32>, tensor<2x12xf32>) {
  %a = graph.transpose %x {perm = [1, 2, 0]} : tensor<3x4x2xf32>
  %r = graph.reshape %a {shape = [12, 2]} : tensor<12x2xf32>
  %y = graph.transpose %r {perm = [1, 0]} : tensor<2x12xf32>
  func.return %r, %y : tensor<12x2xf32>, tensor<2x12xf32>
}
// CHECK-LABEL: @keep_shared_view(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 2, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [12, 2]}
// CHECK-NEXT: %[[C:.*]] = graph.transpose %[[B]] {perm = [1, 0]}
// CHECK-NEXT: func.return %[[B]], %[[C]]

// -----

func.func @add_between_reshapes(%x: tensor<6x2x2xf32>) -> tensor<6x2x2xf32> {
  %a = graph.reshape %x {shape = [2, 3, 2, 2]} : tensor<2x3x2x2xf32>
  %0 = graph.constant [[[[-1.25, -0.5]], [[0.25, 1.0]], [[-1.5, -0.75]]], [[[0.0, 0.75]], [[1.5, -1.0]], [[-0.25, 0.5]]]] : tensor<2x3x1x2xf32>
  %c = graph.add %a, %0 : tensor<2x3x2x2xf32>
  %d = graph.clamp %c {min = 0.0} : tensor<2x3x2x2xf32>
  %y = graph.reshape %d {shape = [6, 2, 2]} : tensor<6x2x2xf32>
  func.return %y : tensor<6x2x2xf32>
}
// CHECK-LABEL: @add_between_reshapes(
// CHECK-NEXT: %[[A:.*]] = graph.constant {{\[\[}}{{\[\[}}-1.25, -0.5]], {{\[\[}}0.25, 1.0]], {{\[\[}}-1.5, -0.75]]], {{\[\[}}[0.0, 0.75]], {{\[\[}}1.5, -1.0]], {{\[\[}}-0.25, 0.5]]]]
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [6, 1, 2]}
// CHECK-NEXT: %[[C:.*]] = graph.add %x, %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.clamp %[[C]] {min = 0.0}
// CHECK-NEXT: func.return %[[D]]

// -----

func.func @keep_constant_that_cannot_follow(%x: tensor<6x2xf32>) -> tensor<6x2xf32> {
  %a = graph.reshape %x {shape = [2, 3, 2]} : tensor<2x3x2xf32>
  %0 = graph.constant [[-1.25], [-0.5], [0.25]] : tensor<3x1xf32>
  %c = graph.add %a, %0 : tensor<2x3x2xf32>
  %y = graph.reshape %c {shape = [6, 2]} : tensor<6x2xf32>
  func.return %y : tensor<6x2xf32>
}
// CHECK-LABEL: @keep_constant_that_cannot_follow(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [2, 3, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.constant {{\[\[}}-1.25], [-0.5], [0.25]]
// CHECK-NEXT: %[[C:.*]] = graph.add %[[A]], %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.reshape %[[C]] {shape = [6, 2]}
// CHECK-NEXT: func.return %[[D]]

// -----

func.func @slices_with_steps(%x: tensor<13x6xf32>) -> tensor<3x4xf32> {
  %a = graph.slice %x {starts = [1, 0], sizes = [6, 6], steps = [2, 1]} : tensor<6x6xf32>
  %c = graph.slice %a {starts = [5, 0], sizes = [3, 6], steps = [-2, 1]} : tensor<3x6xf32>
  %y = graph.slice %c {starts = [0, 2], sizes = [3, 4]} : tensor<3x4xf32>
  func.return %y : tensor<3x4xf32>
}
// CHECK-LABEL: @slices_with_steps(
// CHECK-NEXT: %[[A:.*]] = graph.slice %x {starts = [11, 2], sizes = [3, 4], steps = [-4, 1]}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_slice_that_others_read(%x: tensor<8xf32>) -> (tensor<6xf32>, tensor<2xf32>) {
  %a = graph.slice %x {starts = [1], sizes = [6]} : tensor<6xf32>
  %y = graph.slice %a {starts = [1], sizes = [2]} : tensor<2xf32>
  func.return %a, %y : tensor<6xf32>, tensor<2xf32>
}
// CHECK-LABEL: @keep_slice_that_others_read(
// CHECK-NEXT: %[[A:.*]] = graph.slice %x {starts = [1], sizes = [6]}
// CHECK-NEXT: %[[B:.*]] = graph.slice %[[A]] {starts = [1], sizes = [2]}
// CHECK-NEXT: func.return %[[A]], %[[B]]

// -----

// Upstream: glow mergeConcatNodes
func.func @nested_concats(%x: tensor<2x3xf32>, %z: tensor<2x1xf32>, %e: tensor<2x0xf32>, %v: tensor<1x8xf32>) -> tensor<3x8xf32> {
  %a = graph.concat %x, %z {axis = 1} : tensor<2x4xf32>
  %c = graph.concat %z, %a, %e {axis = 1} : tensor<2x5xf32>
  %d = graph.concat %c, %x {axis = 1} : tensor<2x8xf32>
  %y = graph.concat %d, %v {axis = 0} : tensor<3x8xf32>
  func.return %y : tensor<3x8xf32>
}
// CHECK-LABEL: @nested_concats(
// CHECK-NEXT: %[[A:.*]] = graph.concat %z, %x, %z, %x {axis = 1}
// CHECK-NEXT: %[[B:.*]] = graph.concat %[[A]], %v {axis = 0}
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow ConcatSimplificationNegative
func.func @keep_concats_on_other_axes(%x: tensor<2x2xf32>, %z: tensor<2x2xf32>) -> tensor<4x4xf32> {
  %a = graph.concat %x, %z {axis = 0} : tensor<4x2xf32>
  %c = graph.concat %z, %x {axis = 0} : tensor<4x2xf32>
  %y = graph.concat %a, %c {axis = 1} : tensor<4x4xf32>
  func.return %y : tensor<4x4xf32>
}
// CHECK-LABEL: @keep_concats_on_other_axes(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %z {axis = 0}
// CHECK-NEXT: %[[B:.*]] = graph.concat %z, %x {axis = 0}
// CHECK-NEXT: %[[C:.*]] = graph.concat %[[A]], %[[B]] {axis = 1}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_shared_concat(%x: tensor<2xf32>, %z: tensor<3xf32>) -> (tensor<5xf32>, tensor<7xf32>) {
  %a = graph.concat %x, %z {axis = 0} : tensor<5xf32>
  %y = graph.concat %a, %x {axis = 0} : tensor<7xf32>
  func.return %a, %y : tensor<5xf32>, tensor<7xf32>
}
// CHECK-LABEL: @keep_shared_concat(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %z {axis = 0}
// CHECK-NEXT: %[[B:.*]] = graph.concat %[[A]], %x {axis = 0}
// CHECK-NEXT: func.return %[[A]], %[[B]]

// -----

func.func @keep_concat_that_rescales(%x: tensor<2x!graph.quant<i8, 0.5, 1>>) -> tensor<6x!graph.quant<i8, 0.5, 1>> {
  %a = graph.concat %x, %x {axis = 0} : tensor<4x!graph.quant<i8, 4.0, 0>>
  %y = graph.concat %a, %x {axis = 0} : tensor<6x!graph.quant<i8, 0.5, 1>>
  func.return %y : tensor<6x!graph.quant<i8, 0.5, 1>>
}
// CHECK-LABEL: @keep_concat_that_rescales(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %x {axis = 0} : tensor<4x!graph.quant<i8, 4.0, 0>>
// CHECK-NEXT: %[[B:.*]] = graph.concat %[[A]], %x {axis = 0} : tensor<6x!graph.quant<i8, 0.5, 1>>
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow concatElim
func.func @slices_rebuild_their_source(%x: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %a = graph.slice %x {starts = [0, 0], sizes = [1, 4]} : tensor<1x4xf32>
  %c = graph.slice %x {starts = [1, 0], sizes = [1, 4]} : tensor<1x4xf32>
  %d = graph.slice %x {starts = [2, 0], sizes = [1, 4]} : tensor<1x4xf32>
  %y = graph.concat %a, %c, %d {axis = 0} : tensor<3x4xf32>
  func.return %y : tensor<3x4xf32>
}
// CHECK-LABEL: @slices_rebuild_their_source(
// CHECK-NEXT: func.return %x

// -----

// Upstream: glow EliminateSliceConcatTest
func.func @slices_join_in_part(%x: tensor<2x9xf32>, %z: tensor<2x9xf32>) -> tensor<2x10xf32> {
  %a = graph.slice %x {starts = [0, 1], sizes = [2, 2]} : tensor<2x2xf32>
  %c = graph.slice %x {starts = [0, 3], sizes = [2, 1]} : tensor<2x1xf32>
  %d = graph.slice %z {starts = [0, 4], sizes = [2, 2]} : tensor<2x2xf32>
  %e = graph.slice %x {starts = [0, 4], sizes = [2, 2]} : tensor<2x2xf32>
  %f = graph.slice %x {starts = [0, 6], sizes = [2, 2]} : tensor<2x2xf32>
  %h = graph.slice %x {starts = [0, 0], sizes = [2, 1]} : tensor<2x1xf32>
  %y = graph.concat %a, %c, %d, %e, %f, %h {axis = 1} : tensor<2x10xf32>
  func.return %y : tensor<2x10xf32>
}
// CHECK-LABEL: @slices_join_in_part(
// CHECK-NEXT: %[[A:.*]] = graph.slice %z {starts = [0, 4], sizes = [2, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.slice %x {starts = [0, 0], sizes = [2, 1]}
// CHECK-NEXT: %[[C:.*]] = graph.slice %x {starts = [0, 1], sizes = [2, 3]}
// CHECK-NEXT: %[[D:.*]] = graph.slice %x {starts = [0, 4], sizes = [2, 4]}
// CHECK-NEXT: %[[E:.*]] = graph.concat %[[C]], %[[A]], %[[D]], %[[B]] {axis = 1}
// CHECK-NEXT: func.return %[[E]]

// -----

// Upstream: glow concatElimReverseOrder
func.func @keep_slices_in_reverse(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %a = graph.slice %x {starts = [0, 0], sizes = [1, 4]} : tensor<1x4xf32>
  %c = graph.slice %x {starts = [1, 0], sizes = [1, 4]} : tensor<1x4xf32>
  %y = graph.concat %c, %a {axis = 0} : tensor<2x4xf32>
  func.return %y : tensor<2x4xf32>
}
// CHECK-LABEL: @keep_slices_in_reverse(
// CHECK-NEXT: %[[A:.*]] = graph.slice %x {starts = [0, 0], sizes = [1, 4]}
// CHECK-NEXT: %[[B:.*]] = graph.slice %x {starts = [1, 0], sizes = [1, 4]}
// CHECK-NEXT: %[[C:.*]] = graph.concat %[[B]], %[[A]] {axis = 0}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_slices_joined_on_another_axis(%x: tensor<4x2xf32>) -> tensor<2x4xf32> {
  %a = graph.slice %x {starts = [0, 0], sizes = [2, 2]} : tensor<2x2xf32>
  %c = graph.slice %x {starts = [2, 0], sizes = [2, 2]} : tensor<2x2xf32>
  %y = graph.concat %a, %c {axis = 1} : tensor<2x4xf32>
  func.return %y : tensor<2x4xf32>
}
// CHECK-LABEL: @keep_slices_joined_on_another_axis(
// CHECK-NEXT: %[[A:.*]] = graph.slice %x {starts = [0, 0], sizes = [2, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.slice %x {starts = [2, 0], sizes = [2, 2]}
// CHECK-NEXT: %[[C:.*]] = graph.concat %[[A]], %[[B]] {axis = 1}
// CHECK-NEXT: func.return %[[C]]

// -----

// Upstream: glow concatSliceElimOuterDim
func.func @operands_of_outer_axis(%x: tensor<2x2x2xf32>, %z: tensor<3x2x2xf32>) -> (tensor<2x2x2xf32>, tensor<3x2x2xf32>) {
  %c = graph.concat %x, %z {axis = 0} : tensor<5x2x2xf32>
  %a = graph.slice %c {starts = [0, 0, 0], sizes = [2, 2, 2]} : tensor<2x2x2xf32>
  %d = graph.slice %c {starts = [2, 0, 0], sizes = [3, 2, 2]} : tensor<3x2x2xf32>
  func.return %a, %d : tensor<2x2x2xf32>, tensor<3x2x2xf32>
}
// CHECK-LABEL: @operands_of_outer_axis(
// CHECK-NEXT: func.return %x, %z

// -----

// Upstream: glow concatSliceElimMiddleDim
func.func @operands_of_middle_axis(%x: tensor<2x?x2xf32, #graph.axes<dims = [n]>>, %z: tensor<2x?x2xf32, #graph.axes<dims = [s]>>) -> (tensor<2x?x2xf32, #graph.axes<dims = [n]>>, tensor<2x?x2xf32, #graph.axes<dims = [s]>>) {
  %c = graph.concat %x, %z {axis = 1} : tensor<2x?x2xf32, #graph.axes<dims = [n + s]>>
  %a = graph.slice %c {starts = [0, 0, 0], sizes = [2, n, 2]} : tensor<2x?x2xf32, #graph.axes<dims = [n]>>
  %d = graph.slice %c {starts = [0, n, 0], sizes = [2, s, 2]} : tensor<2x?x2xf32, #graph.axes<dims = [s]>>
  func.return %a, %d : tensor<2x?x2xf32, #graph.axes<dims = [n]>>, tensor<2x?x2xf32, #graph.axes<dims = [s]>>
}
// CHECK-LABEL: @operands_of_middle_axis(
// CHECK-NEXT: func.return %x, %z

// -----

// Upstream: glow concatSliceElimInnerDim
func.func @operands_of_inner_axis(%x: tensor<2x2x2xf32>, %z: tensor<2x2x5xf32>) -> (tensor<2x2x2xf32>, tensor<2x2x3xf32>) {
  %c = graph.concat %x, %z {axis = 2} : tensor<2x2x7xf32>
  %a = graph.slice %c {starts = [0, 0, 0], sizes = [2, 2, 2]} : tensor<2x2x2xf32>
  %d = graph.slice %c {starts = [0, 0, 6], sizes = [2, 2, 3], steps = [1, 1, -2]} : tensor<2x2x3xf32>
  func.return %a, %d : tensor<2x2x2xf32>, tensor<2x2x3xf32>
}
// CHECK-LABEL: @operands_of_inner_axis(
// CHECK-NEXT: %[[A:.*]] = graph.slice %z {starts = [0, 0, 4], sizes = [2, 2, 3], steps = [1, 1, -2]}
// CHECK-NEXT: func.return %x, %[[A]]

// -----

// Upstream: glow concatSliceElimMultiConcat
func.func @slices_reorder_a_concat(%x: tensor<2x3xf32>, %z: tensor<4x3xf32>) -> tensor<6x3xf32> {
  %c = graph.concat %x, %z {axis = 0} : tensor<6x3xf32>
  %a = graph.slice %c {starts = [0, 0], sizes = [2, 3]} : tensor<2x3xf32>
  %d = graph.slice %c {starts = [2, 0], sizes = [4, 3]} : tensor<4x3xf32>
  %y = graph.concat %d, %a {axis = 0} : tensor<6x3xf32>
  func.return %y : tensor<6x3xf32>
}
// CHECK-LABEL: @slices_reorder_a_concat(
// CHECK-NEXT: %[[A:.*]] = graph.concat %z, %x {axis = 0}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_slice_across_operands(%x: tensor<3xf32>, %z: tensor<3xf32>) -> tensor<2xf32> {
  %c = graph.concat %x, %z {axis = 0} : tensor<6xf32>
  %y = graph.slice %c {starts = [2], sizes = [2]} : tensor<2xf32>
  func.return %y : tensor<2xf32>
}
// CHECK-LABEL: @keep_slice_across_operands(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %z {axis = 0}
// CHECK-NEXT: %[[B:.*]] = graph.slice %[[A]] {starts = [2], sizes = [2]}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_slice_of_unknown_reach(%x: tensor<?xf32, #graph.axes<dims = [n]>>, %z: tensor<3xf32>) -> tensor<2xf32> {
  %c = graph.concat %x, %z {axis = 0} : tensor<?xf32, #graph.axes<dims = [n + 3]>>
  %y = graph.slice %c {starts = [0], sizes = [2]} : tensor<2xf32>
  func.return %y : tensor<2xf32>
}
// CHECK-LABEL: @keep_slice_of_unknown_reach(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %z {axis = 0}
// CHECK-NEXT: %[[B:.*]] = graph.slice %[[A]] {starts = [0], sizes = [2]}
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow concatReshapes
func.func @reshapes_before_concat(%x: tensor<2x5x2x1x4xf32>, %z: tensor<2x5x2x1x4xf32>) -> tensor<10x4x2x2xf32> {
  %a = graph.reshape %x {shape = [10, 2, 2, 2]} : tensor<10x2x2x2xf32>
  %c = graph.reshape %z {shape = [10, 2, 2, 2]} : tensor<10x2x2x2xf32>
  %y = graph.concat %a, %c {axis = 1} : tensor<10x4x2x2xf32>
  func.return %y : tensor<10x4x2x2xf32>
}
// CHECK-LABEL: @reshapes_before_concat(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %z {axis = 2}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [10, 4, 2, 2]}
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow concatReshapes
func.func @keep_reshapes_without_common_axis(%x: tensor<5x16xf32>, %z: tensor<5x16xf32>) -> tensor<10x4x2x2xf32> {
  %a = graph.reshape %x {shape = [10, 2, 2, 2]} : tensor<10x2x2x2xf32>
  %c = graph.reshape %z {shape = [10, 2, 2, 2]} : tensor<10x2x2x2xf32>
  %y = graph.concat %a, %c {axis = 1} : tensor<10x4x2x2xf32>
  func.return %y : tensor<10x4x2x2xf32>
}
// CHECK-LABEL: @keep_reshapes_without_common_axis(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [10, 2, 2, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %z {shape = [10, 2, 2, 2]}
// CHECK-NEXT: %[[C:.*]] = graph.concat %[[A]], %[[B]] {axis = 1}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @stacking(%x: tensor<?x4xf32, #graph.axes<dims = [n]>>, %z: tensor<?x4xf32, #graph.axes<dims = [n]>>) -> tensor<?x2x4xf32, #graph.axes<dims = [n]>> {
  %a = graph.reshape %x {shape = [n, 1, 4]} : tensor<?x1x4xf32, #graph.axes<dims = [n]>>
  %c = graph.reshape %z {shape = [n, 1, 4]} : tensor<?x1x4xf32, #graph.axes<dims = [n]>>
  %y = graph.concat %a, %c {axis = 1} : tensor<?x2x4xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x2x4xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @stacking(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %z {axis = 1}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [n, 2, 4]}
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow sinkReluBelowConcatNodes
func.func @relus_before_concat(%x: tensor<2x3xf32>, %z: tensor<2x4xf32>) -> tensor<2x7xf32> {
  %a = graph.clamp %x {min = 0.0} : tensor<2x3xf32>
  %c = graph.clamp %z {min = 0.0} : tensor<2x4xf32>
  %y = graph.concat %a, %c {axis = 1} : tensor<2x7xf32>
  func.return %y : tensor<2x7xf32>
}
// CHECK-LABEL: @relus_before_concat(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %z {axis = 1}
// CHECK-NEXT: %[[B:.*]] = graph.clamp %[[A]] {min = 0.0}
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow SinkDequantizeBelowConcatTest
func.func @dequantizes_before_concat(%x: tensor<2x!graph.quant<i8, 0.5, 1>>, %z: tensor<3x!graph.quant<i8, 0.5, 1>>) -> tensor<5xf32> {
  %a = graph.dequantize %x : tensor<2xf32>
  %c = graph.dequantize %z : tensor<3xf32>
  %y = graph.concat %a, %c {axis = 0} : tensor<5xf32>
  func.return %y : tensor<5xf32>
}
// CHECK-LABEL: @dequantizes_before_concat(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %z {axis = 0} : tensor<5x!graph.quant<i8, 0.5, 1>>
// CHECK-NEXT: %[[B:.*]] = graph.dequantize %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow SinkQuantizeBelowConcatTest
func.func @quantizes_before_concat(%x: tensor<2xf32>, %z: tensor<3xf32>) -> tensor<5x!graph.quant<i8, 0.25, 0>> {
  %a = graph.quantize %x : tensor<2x!graph.quant<i8, 0.25, 0>>
  %c = graph.quantize %z : tensor<3x!graph.quant<i8, 0.25, 0>>
  %y = graph.concat %a, %c {axis = 0} : tensor<5x!graph.quant<i8, 0.25, 0>>
  func.return %y : tensor<5x!graph.quant<i8, 0.25, 0>>
}
// CHECK-LABEL: @quantizes_before_concat(
// CHECK-NEXT: %[[A:.*]] = graph.concat %x, %z {axis = 0}
// CHECK-NEXT: %[[B:.*]] = graph.quantize %[[A]] : tensor<5x!graph.quant<i8, 0.25, 0>>
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_different_clamps(%x: tensor<2xf32>, %z: tensor<3xf32>) -> tensor<5xf32> {
  %a = graph.clamp %x {min = 0.0} : tensor<2xf32>
  %c = graph.clamp %z {min = 0.5} : tensor<3xf32>
  %y = graph.concat %a, %c {axis = 0} : tensor<5xf32>
  func.return %y : tensor<5xf32>
}
// CHECK-LABEL: @keep_different_clamps(
// CHECK-NEXT: %[[A:.*]] = graph.clamp %x {min = 0.0}
// CHECK-NEXT: %[[B:.*]] = graph.clamp %z {min = 0.5}
// CHECK-NEXT: %[[C:.*]] = graph.concat %[[A]], %[[B]] {axis = 0}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_casts_from_different_types(%x: tensor<2xi8>, %z: tensor<3xi32>) -> tensor<5xf32> {
  %a = graph.cast %x : tensor<2xf32>
  %c = graph.cast %z : tensor<3xf32>
  %y = graph.concat %a, %c {axis = 0} : tensor<5xf32>
  func.return %y : tensor<5xf32>
}
// CHECK-LABEL: @keep_casts_from_different_types(
// CHECK-NEXT: %[[A:.*]] = graph.cast %x
// CHECK-NEXT: %[[B:.*]] = graph.cast %z
// CHECK-NEXT: %[[C:.*]] = graph.concat %[[A]], %[[B]] {axis = 0}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_activations_that_fuse(%x: tensor<2x2xf32>, %z: tensor<2x2xf32>) -> tensor<4x2xf32> {
  %p = graph.matmul %x, %z : tensor<2x2xf32>
  %q = graph.matmul %z, %x : tensor<2x2xf32>
  %a = graph.clamp %p {min = 0.0} : tensor<2x2xf32>
  %c = graph.clamp %q {min = 0.0} : tensor<2x2xf32>
  %y = graph.concat %a, %c {axis = 0} : tensor<4x2xf32>
  func.return %y : tensor<4x2xf32>
}
// CHECK-LABEL: @keep_activations_that_fuse(
// CHECK-NEXT: %[[A:.*]] = graph.matmul %x, %z
// CHECK-NEXT: %[[B:.*]] = graph.matmul %z, %x
// CHECK-NEXT: %[[C:.*]] = graph.clamp %[[A]] {min = 0.0}
// CHECK-NEXT: %[[D:.*]] = graph.clamp %[[B]] {min = 0.0}
// CHECK-NEXT: %[[E:.*]] = graph.concat %[[C]], %[[D]] {axis = 0}
// CHECK-NEXT: func.return %[[E]]

// -----

// Upstream: glow mergeBANodes
func.func @same_add_on_each_slice(%x: tensor<3x2x2xf32>, %z: tensor<2x2xf32>) -> tensor<3x2x2xf32> {
  %0 = graph.slice %x {starts = [0, 0, 0], sizes = [1, 2, 2]} : tensor<1x2x2xf32>
  %a = graph.add %0, %z : tensor<1x2x2xf32>
  %1 = graph.slice %x {starts = [1, 0, 0], sizes = [1, 2, 2]} : tensor<1x2x2xf32>
  %c = graph.add %1, %z : tensor<1x2x2xf32>
  %2 = graph.slice %x {starts = [2, 0, 0], sizes = [1, 2, 2]} : tensor<1x2x2xf32>
  %d = graph.add %2, %z : tensor<1x2x2xf32>
  %y = graph.concat %a, %c, %d {axis = 0} : tensor<3x2x2xf32>
  func.return %y : tensor<3x2x2xf32>
}
// CHECK-LABEL: @same_add_on_each_slice(
// CHECK-NEXT: %[[A:.*]] = graph.add %x, %z
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @many_slices_under_one_concat(%x: tensor<18xf32>, %z: tensor<1xf32>) -> tensor<18xf32> {
  %0 = graph.slice %x {starts = [0], sizes = [1]} : tensor<1xf32>
  %1 = graph.sub %z, %0 : tensor<1xf32>
  %2 = graph.slice %x {starts = [1], sizes = [1]} : tensor<1xf32>
  %3 = graph.sub %z, %2 : tensor<1xf32>
  %4 = graph.slice %x {starts = [2], sizes = [1]} : tensor<1xf32>
  %5 = graph.sub %z, %4 : tensor<1xf32>
  %6 = graph.slice %x {starts = [3], sizes = [1]} : tensor<1xf32>
  %7 = graph.sub %z, %6 : tensor<1xf32>
  %8 = graph.slice %x {starts = [4], sizes = [1]} : tensor<1xf32>
  %9 = graph.sub %z, %8 : tensor<1xf32>
  %10 = graph.slice %x {starts = [5], sizes = [1]} : tensor<1xf32>
  %11 = graph.sub %z, %10 : tensor<1xf32>
  %12 = graph.slice %x {starts = [6], sizes = [1]} : tensor<1xf32>
  %13 = graph.sub %z, %12 : tensor<1xf32>
  %14 = graph.slice %x {starts = [7], sizes = [1]} : tensor<1xf32>
  %15 = graph.sub %z, %14 : tensor<1xf32>
  %16 = graph.slice %x {starts = [8], sizes = [1]} : tensor<1xf32>
  %17 = graph.sub %z, %16 : tensor<1xf32>
  %18 = graph.slice %x {starts = [9], sizes = [1]} : tensor<1xf32>
  %19 = graph.sub %z, %18 : tensor<1xf32>
  %20 = graph.slice %x {starts = [10], sizes = [1]} : tensor<1xf32>
  %21 = graph.sub %z, %20 : tensor<1xf32>
  %22 = graph.slice %x {starts = [11], sizes = [1]} : tensor<1xf32>
  %23 = graph.sub %z, %22 : tensor<1xf32>
  %24 = graph.slice %x {starts = [12], sizes = [1]} : tensor<1xf32>
  %25 = graph.sub %z, %24 : tensor<1xf32>
  %26 = graph.slice %x {starts = [13], sizes = [1]} : tensor<1xf32>
  %27 = graph.sub %z, %26 : tensor<1xf32>
  %28 = graph.slice %x {starts = [14], sizes = [1]} : tensor<1xf32>
  %29 = graph.sub %z, %28 : tensor<1xf32>
  %30 = graph.slice %x {starts = [15], sizes = [1]} : tensor<1xf32>
  %31 = graph.sub %z, %30 : tensor<1xf32>
  %32 = graph.slice %x {starts = [16], sizes = [1]} : tensor<1xf32>
  %33 = graph.sub %z, %32 : tensor<1xf32>
  %34 = graph.slice %x {starts = [17], sizes = [1]} : tensor<1xf32>
  %35 = graph.sub %z, %34 : tensor<1xf32>
  %y = graph.concat %1, %3, %5, %7, %9, %11, %13, %15, %17, %19, %21, %23, %25, %27, %29, %31, %33, %35 {axis = 0} : tensor<18xf32>
  func.return %y : tensor<18xf32>
}
// CHECK-LABEL: @many_slices_under_one_concat(
// CHECK-NEXT: %[[A:.*]] = graph.sub %z, %x
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @same_gate_on_two_slices(%x: tensor<2x6xf32>) -> (tensor<2x2xf32>, tensor<2x4xf32>) {
  %0 = graph.slice %x {starts = [0, 0], sizes = [2, 2]} : tensor<2x2xf32>
  %a = graph.sigmoid %0 : tensor<2x2xf32>
  %1 = graph.slice %x {starts = [0, 2], sizes = [2, 4]} : tensor<2x4xf32>
  %c = graph.sigmoid %1 : tensor<2x4xf32>
  func.return %a, %c : tensor<2x2xf32>, tensor<2x4xf32>
}
// CHECK-LABEL: @same_gate_on_two_slices(
// CHECK-NEXT: %[[A:.*]] = graph.sigmoid %x
// CHECK-NEXT: %[[B:.*]] = graph.slice %[[A]] {starts = [0, 0], sizes = [2, 2]}
// CHECK-NEXT: %[[C:.*]] = graph.slice %[[A]] {starts = [0, 2], sizes = [2, 4]}
// CHECK-NEXT: func.return %[[B]], %[[C]]

// -----

func.func @keep_operand_that_varies_along_the_cut(%x: tensor<4x3xf32>, %z: tensor<2x3xf32>) -> tensor<4x3xf32> {
  %0 = graph.slice %x {starts = [0, 0], sizes = [2, 3]} : tensor<2x3xf32>
  %a = graph.add %0, %z : tensor<2x3xf32>
  %1 = graph.slice %x {starts = [2, 0], sizes = [2, 3]} : tensor<2x3xf32>
  %c = graph.add %1, %z : tensor<2x3xf32>
  %y = graph.concat %a, %c {axis = 0} : tensor<4x3xf32>
  func.return %y : tensor<4x3xf32>
}
// CHECK-LABEL: @keep_operand_that_varies_along_the_cut(
// CHECK-NEXT: %[[A:.*]] = graph.slice %x {starts = [0, 0], sizes = [2, 3]}
// CHECK-NEXT: %[[B:.*]] = graph.add %[[A]], %z
// CHECK-NEXT: %[[C:.*]] = graph.slice %x {starts = [2, 0], sizes = [2, 3]}
// CHECK-NEXT: %[[D:.*]] = graph.add %[[C]], %z
// CHECK-NEXT: %[[E:.*]] = graph.concat %[[B]], %[[D]] {axis = 0}
// CHECK-NEXT: func.return %[[E]]

// -----

func.func @keep_different_operands(%x: tensor<4x3xf32>, %z: tensor<3xf32>, %v: tensor<3xf32>) -> tensor<4x3xf32> {
  %0 = graph.slice %x {starts = [0, 0], sizes = [2, 3]} : tensor<2x3xf32>
  %a = graph.add %0, %z : tensor<2x3xf32>
  %1 = graph.slice %x {starts = [2, 0], sizes = [2, 3]} : tensor<2x3xf32>
  %c = graph.add %1, %v : tensor<2x3xf32>
  %y = graph.concat %a, %c {axis = 0} : tensor<4x3xf32>
  func.return %y : tensor<4x3xf32>
}
// CHECK-LABEL: @keep_different_operands(
// CHECK-NEXT: %[[A:.*]] = graph.slice %x {starts = [0, 0], sizes = [2, 3]}
// CHECK-NEXT: %[[B:.*]] = graph.add %[[A]], %z
// CHECK-NEXT: %[[C:.*]] = graph.slice %x {starts = [2, 0], sizes = [2, 3]}
// CHECK-NEXT: %[[D:.*]] = graph.add %[[C]], %v
// CHECK-NEXT: %[[E:.*]] = graph.concat %[[B]], %[[D]] {axis = 0}
// CHECK-NEXT: func.return %[[E]]

// -----

func.func @heads_of_two_slices(%x: tensor<?x?x12xf32, #graph.axes<dims = [n, s]>>) -> (tensor<?x4x?x2xf32, #graph.axes<dims = [n, s]>>, tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>) {
  %0 = graph.slice %x {starts = [0, 0, 0], sizes = [n, s, 8]} : tensor<?x?x8xf32, #graph.axes<dims = [n, s]>>
  %1 = graph.reshape %0 {shape = [n, s, 4, 2]} : tensor<?x?x4x2xf32, #graph.axes<dims = [n, s]>>
  %q = graph.transpose %1 {perm = [0, 2, 1, 3]} : tensor<?x4x?x2xf32, #graph.axes<dims = [n, s]>>
  %2 = graph.slice %x {starts = [0, 0, 8], sizes = [n, s, 4]} : tensor<?x?x4xf32, #graph.axes<dims = [n, s]>>
  %3 = graph.reshape %2 {shape = [n, s, 2, 2]} : tensor<?x?x2x2xf32, #graph.axes<dims = [n, s]>>
  %k = graph.transpose %3 {perm = [0, 2, 1, 3]} : tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>
  func.return %q, %k : tensor<?x4x?x2xf32, #graph.axes<dims = [n, s]>>, tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @heads_of_two_slices(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [n, s, 6, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [0, 2, 1, 3]}
// CHECK-NEXT: %[[C:.*]] = graph.slice %[[B]] {starts = [0, 0, 0, 0], sizes = [n, 4, s, 2]}
// CHECK-NEXT: %[[D:.*]] = graph.slice %[[B]] {starts = [0, 4, 0, 0], sizes = [n, 2, s, 2]}
// CHECK-NEXT: func.return %[[C]], %[[D]]

// -----

func.func @keep_slices_reshaped_differently(%x: tensor<2x12xf32>) -> (tensor<2x3x2xf32>, tensor<2x2x3xf32>) {
  %0 = graph.slice %x {starts = [0, 0], sizes = [2, 6]} : tensor<2x6xf32>
  %q = graph.reshape %0 {shape = [2, 3, 2]} : tensor<2x3x2xf32>
  %1 = graph.slice %x {starts = [0, 6], sizes = [2, 6]} : tensor<2x6xf32>
  %k = graph.reshape %1 {shape = [2, 2, 3]} : tensor<2x2x3xf32>
  func.return %q, %k : tensor<2x3x2xf32>, tensor<2x2x3xf32>
}
// CHECK-LABEL: @keep_slices_reshaped_differently(
// CHECK-NEXT: %[[A:.*]] = graph.slice %x {starts = [0, 0], sizes = [2, 6]}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [2, 3, 2]}
// CHECK-NEXT: %[[C:.*]] = graph.slice %x {starts = [0, 6], sizes = [2, 6]}
// CHECK-NEXT: %[[D:.*]] = graph.reshape %[[C]] {shape = [2, 2, 3]}
// CHECK-NEXT: func.return %[[B]], %[[D]]

// -----

func.func @patch_merging(%x: tensor<?x4x4x2xf32, #graph.axes<dims = [n]>>) -> tensor<?x2x2x8xf32, #graph.axes<dims = [n]>> {
  %0 = graph.slice %x {starts = [0, 0, 0, 0], sizes = [n, 2, 2, 2], steps = [1, 2, 2, 1]} : tensor<?x2x2x2xf32, #graph.axes<dims = [n]>>
  %1 = graph.slice %x {starts = [0, 1, 0, 0], sizes = [n, 2, 2, 2], steps = [1, 2, 2, 1]} : tensor<?x2x2x2xf32, #graph.axes<dims = [n]>>
  %2 = graph.slice %x {starts = [0, 0, 1, 0], sizes = [n, 2, 2, 2], steps = [1, 2, 2, 1]} : tensor<?x2x2x2xf32, #graph.axes<dims = [n]>>
  %3 = graph.slice %x {starts = [0, 1, 1, 0], sizes = [n, 2, 2, 2], steps = [1, 2, 2, 1]} : tensor<?x2x2x2xf32, #graph.axes<dims = [n]>>
  %y = graph.concat %0, %1, %2, %3 {axis = 3} : tensor<?x2x2x8xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x2x2x8xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @patch_merging(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [n, 2, 2, 2, 2, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [0, 1, 3, 4, 2, 5]}
// CHECK-NEXT: %[[C:.*]] = graph.reshape %[[B]] {shape = [n, 2, 2, 8]}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_patches_in_another_order(%x: tensor<4x4xf32>) -> tensor<2x8xf32> {
  %0 = graph.slice %x {starts = [0, 0], sizes = [2, 2], steps = [2, 2]} : tensor<2x2xf32>
  %1 = graph.slice %x {starts = [1, 0], sizes = [2, 2], steps = [2, 2]} : tensor<2x2xf32>
  %2 = graph.slice %x {starts = [1, 1], sizes = [2, 2], steps = [2, 2]} : tensor<2x2xf32>
  %3 = graph.slice %x {starts = [0, 1], sizes = [2, 2], steps = [2, 2]} : tensor<2x2xf32>
  %y = graph.concat %0, %1, %2, %3 {axis = 1} : tensor<2x8xf32>
  func.return %y : tensor<2x8xf32>
}
// CHECK-LABEL: @keep_patches_in_another_order(
// CHECK-NEXT: %[[A:.*]] = graph.slice %x {starts = [0, 0], sizes = [2, 2], steps = [2, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.slice %x {starts = [1, 0], sizes = [2, 2], steps = [2, 2]}
// CHECK-NEXT: %[[C:.*]] = graph.slice %x {starts = [1, 1], sizes = [2, 2], steps = [2, 2]}
// CHECK-NEXT: %[[D:.*]] = graph.slice %x {starts = [0, 1], sizes = [2, 2], steps = [2, 2]}
// CHECK-NEXT: %[[E:.*]] = graph.concat %[[A]], %[[B]], %[[C]], %[[D]] {axis = 1}
// CHECK-NEXT: func.return %[[E]]

// -----

func.func @rotary_signs(%x: tensor<3x2xf32>, %z: tensor<3x2xf32>, %sine: tensor<4xf32>) -> (tensor<3x4xf32>, tensor<4xf32>) {
  %0 = graph.neg %z : tensor<3x2xf32>
  %turned = graph.concat %0, %x {axis = 1} : tensor<3x4xf32>
  %y = graph.mul %turned, %sine : tensor<3x4xf32>
  func.return %y, %sine : tensor<3x4xf32>, tensor<4xf32>
}
// CHECK-LABEL: @rotary_signs(
// CHECK-NEXT: %[[A:.*]] = graph.constant [-1.0, -1.0, 1.0, 1.0]
// CHECK-NEXT: %[[B:.*]] = graph.mul %sine, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.concat %z, %x {axis = 1}
// CHECK-NEXT: %[[D:.*]] = graph.mul %[[C]], %[[B]]
// CHECK-NEXT: func.return %[[D]], %sine

// -----

func.func @keep_negation_with_a_factor_of_its_own(%x: tensor<3x2xf32>, %z: tensor<3x2xf32>, %sine: tensor<4xf32>) -> tensor<3x4xf32> {
  %0 = graph.neg %z : tensor<3x2xf32>
  %turned = graph.concat %0, %x {axis = 1} : tensor<3x4xf32>
  %y = graph.mul %turned, %sine : tensor<3x4xf32>
  func.return %y : tensor<3x4xf32>
}
// CHECK-LABEL: @keep_negation_with_a_factor_of_its_own(
// CHECK-NEXT: %[[A:.*]] = graph.neg %z
// CHECK-NEXT: %[[B:.*]] = graph.concat %[[A]], %x {axis = 1}
// CHECK-NEXT: %[[C:.*]] = graph.mul %[[B]], %sine
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @flatten_after_mean(%x: tensor<?x3x2x2xf32, #graph.axes<dims = [n]>>) -> tensor<?x3xf32, #graph.axes<dims = [n]>> {
  %m = graph.reduce_mean %x {axes = [2, 3]} : tensor<?x3x1x1xf32, #graph.axes<dims = [n]>>
  %y = graph.reshape %m {shape = [n, 3]} : tensor<?x3xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x3xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @flatten_after_mean(
// CHECK-NEXT: %[[A:.*]] = graph.reduce_mean %x {axes = [2, 3], keepdims = false}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_other_reshape_after_mean(%x: tensor<?x3x2x2xf32, #graph.axes<dims = [n]>>) -> tensor<?x3x1xf32, #graph.axes<dims = [n]>> {
  %m = graph.reduce_mean %x {axes = [2, 3]} : tensor<?x3x1x1xf32, #graph.axes<dims = [n]>>
  %y = graph.reshape %m {shape = [n, 3, 1]} : tensor<?x3x1xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x3x1xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @keep_other_reshape_after_mean(
// CHECK-NEXT: %[[A:.*]] = graph.reduce_mean %x {axes = [2, 3]}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [n, 3, 1]}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_views_of_reversed_slices(%x: tensor<3x4xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %a = graph.slice %x {starts = [2, 0], sizes = [3, 2], steps = [-1, 1]} : tensor<3x2xf32>
  %b = graph.slice %x {starts = [2, 2], sizes = [3, 2], steps = [-1, 1]} : tensor<3x2xf32>
  %y = graph.transpose %a {perm = [1, 0]} : tensor<2x3xf32>
  %z = graph.transpose %b {perm = [1, 0]} : tensor<2x3xf32>
  func.return %y, %z : tensor<2x3xf32>, tensor<2x3xf32>
}
// CHECK-LABEL: @keep_views_of_reversed_slices(
// CHECK: %y = graph.transpose %a
// CHECK-NEXT: %z = graph.transpose %b
