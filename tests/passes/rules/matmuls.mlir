// RUN: npuc-opt %s --split-input-file --apply-rules=ids=matmul-add-to-gemm,transpose-into-gemm,transpose-into-weights,unflatten-matmul,merge-matmuls,merge-projections,fold-layout-of-constant,sink-reshape-below-concat,join-adjacent-slices | FileCheck %s

// Upstream: nxpu fuse_matmul_add_to_gemm
// Upstream: glow FoldMatMulAddIntoFullyConnected
func.func @runtime_bias(%x: tensor<?x3xf32, #graph.axes<dims = [n]>>, %w: tensor<3x2xf32>, %z: tensor<1x2xf32>) -> tensor<?x2xf32, #graph.axes<dims = [n]>> {
  %m = graph.matmul %x, %w : tensor<?x2xf32, #graph.axes<dims = [n]>>
  %c = graph.tanh %z : tensor<1x2xf32>
  %y = graph.add %c, %m : tensor<?x2xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x2xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @runtime_bias(
// CHECK-NEXT: %[[A:.*]] = graph.tanh %z
// CHECK-NEXT: %[[B:.*]] = graph.gemm %x, %w, %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow FoldMatMulAddIntoFullyConnectedBatched
func.func @bias_with_equal_rows(%x: tensor<2x3xf32>, %w: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %m = graph.matmul %x, %w : tensor<2x2xf32>
  %0 = graph.constant [[1.0, 2.0], [1.0, 2.0]] : tensor<2x2xf32>
  %y = graph.add %m, %0 : tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}
// CHECK-LABEL: @bias_with_equal_rows(
// CHECK-NEXT: %[[A:.*]] = graph.constant [1.0, 2.0]
// CHECK-NEXT: %[[B:.*]] = graph.gemm %x, %w, %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @bias_with_distinct_rows(%x: tensor<2x3xf32>, %w: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %m = graph.gemm %x, %w {alpha = 2.0, beta = 3.0} : tensor<2x2xf32>
  %0 = graph.constant [[1.0, 2.0], [3.0, 4.0]] : tensor<2x2xf32>
  %y = graph.add %m, %0 : tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}
// CHECK-LABEL: @bias_with_distinct_rows(
// CHECK-NEXT: %[[A:.*]] = graph.constant {{\[\[}}1.0, 2.0], [3.0, 4.0]]
// CHECK-NEXT: %[[B:.*]] = graph.gemm %x, %w, %[[A]] {alpha = 2.0}
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: nxpu matmul_without_add_no_fusion
func.func @keep_lone_matmul(%x: tensor<2x3xf32>, %w: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %y = graph.matmul %x, %w : tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}
// CHECK-LABEL: @keep_lone_matmul(
// CHECK-NEXT: %[[A:.*]] = graph.matmul %x, %w
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_batched_product(%x: tensor<2x2x3xf32>, %w: tensor<3x2xf32>, %c: tensor<2xf32>) -> tensor<2x2x2xf32> {
  %m = graph.matmul %x, %w : tensor<2x2x2xf32>
  %y = graph.add %m, %c : tensor<2x2x2xf32>
  func.return %y : tensor<2x2x2xf32>
}
// CHECK-LABEL: @keep_batched_product(
// CHECK-NEXT: %[[A:.*]] = graph.matmul %x, %w
// CHECK-NEXT: %[[B:.*]] = graph.add %[[A]], %c
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_addend_that_enlarges(%x: tensor<?x3xf32, #graph.axes<dims = [n]>>, %w: tensor<3x2xf32>, %c: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %m = graph.matmul %x, %w : tensor<?x2xf32, #graph.axes<dims = [n]>>
  %y = graph.add %m, %c : tensor<4x2xf32>
  func.return %y : tensor<4x2xf32>
}
// CHECK-LABEL: @keep_addend_that_enlarges(
// CHECK-NEXT: %[[A:.*]] = graph.matmul %x, %w
// CHECK-NEXT: %[[B:.*]] = graph.add %[[A]], %c
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_product_that_is_returned(%x: tensor<2x3xf32>, %w: tensor<3x2xf32>, %c: tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %m = graph.matmul %x, %w : tensor<2x2xf32>
  %y = graph.add %m, %c : tensor<2x2xf32>
  func.return %m, %y : tensor<2x2xf32>, tensor<2x2xf32>
}
// CHECK-LABEL: @keep_product_that_is_returned(
// CHECK-NEXT: %[[A:.*]] = graph.matmul %x, %w
// CHECK-NEXT: %[[B:.*]] = graph.add %[[A]], %c
// CHECK-NEXT: func.return %[[A]], %[[B]]

// -----

func.func @keep_product_added_to_itself(%x: tensor<2x3xf32>, %w: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %m = graph.matmul %x, %w : tensor<2x2xf32>
  %y = graph.add %m, %m : tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}
// CHECK-LABEL: @keep_product_added_to_itself(
// CHECK-NEXT: %[[A:.*]] = graph.matmul %x, %w
// CHECK-NEXT: %[[B:.*]] = graph.add %[[A]], %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_integer_product(%x: tensor<2x3xi32>, %w: tensor<3x2xi32>, %c: tensor<2xi32>) -> tensor<2x2xi32> {
  %m = graph.matmul %x, %w : tensor<2x2xi32>
  %y = graph.add %m, %c : tensor<2x2xi32>
  func.return %y : tensor<2x2xi32>
}
// CHECK-LABEL: @keep_integer_product(
// CHECK-NEXT: %[[A:.*]] = graph.matmul %x, %w
// CHECK-NEXT: %[[B:.*]] = graph.add %[[A]], %c
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @transposed_operands(%x: tensor<3x2xf32>, %w: tensor<4x3xf32>) -> tensor<2x4xf32> {
  %a = graph.transpose %x {perm = [1, 0]} : tensor<2x3xf32>
  %c = graph.transpose %w {perm = [1, 0]} : tensor<3x4xf32>
  %y = graph.matmul %a, %c : tensor<2x4xf32>
  func.return %y : tensor<2x4xf32>
}
// CHECK-LABEL: @transposed_operands(
// CHECK-NEXT: %[[A:.*]] = graph.gemm %x, %w {trans_a = true, trans_b = true}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @flag_that_cancels(%x: tensor<2x3xf32>, %w: tensor<3x4xf32>) -> tensor<2x4xf32> {
  %a = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32>
  %y = graph.gemm %a, %w {trans_a = true} : tensor<2x4xf32>
  func.return %y : tensor<2x4xf32>
}
// CHECK-LABEL: @flag_that_cancels(
// CHECK-NEXT: %[[A:.*]] = graph.gemm %x, %w
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_transpose_of_a_batch(%x: tensor<2x3x2xf32>, %w: tensor<3x4xf32>) -> tensor<2x2x4xf32> {
  %a = graph.transpose %x {perm = [0, 2, 1]} : tensor<2x2x3xf32>
  %y = graph.matmul %a, %w : tensor<2x2x4xf32>
  func.return %y : tensor<2x2x4xf32>
}
// CHECK-LABEL: @keep_transpose_of_a_batch(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [0, 2, 1]}
// CHECK-NEXT: %[[B:.*]] = graph.matmul %[[A]], %w
// CHECK-NEXT: func.return %[[B]]

// -----

// Upstream: glow mergeTransposeIntoMatMul
func.func @flatten_before_matmul(%x: tensor<1x1x2x3xf32>) -> tensor<1x1xf32> {
  %t = graph.transpose %x {perm = [0, 3, 1, 2]} : tensor<1x3x1x2xf32>
  %r = graph.reshape %t {shape = [1, 6]} : tensor<1x6xf32>
  %0 = graph.constant [[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]] : tensor<6x1xf32>
  %y = graph.matmul %r, %0 : tensor<1x1xf32>
  func.return %y : tensor<1x1xf32>
}
// CHECK-LABEL: @flatten_before_matmul(
// CHECK-NEXT: %[[A:.*]] = graph.constant {{\[\[}}0.0], [2.0], [4.0], [1.0], [3.0], [5.0]]
// CHECK-NEXT: %[[B:.*]] = graph.reshape %x {shape = [1, 6]}
// CHECK-NEXT: %[[C:.*]] = graph.matmul %[[B]], %[[A]]
// CHECK-NEXT: func.return %[[C]]

// -----

// Upstream: glow mergeTransposeIntoFC
func.func @flatten_before_gemm(%x: tensor<?x2x3xf32, #graph.axes<dims = [n]>>) -> tensor<?x1xf32, #graph.axes<dims = [n]>> {
  %t = graph.transpose %x {perm = [0, 2, 1]} : tensor<?x3x2xf32, #graph.axes<dims = [n]>>
  %r = graph.reshape %t {shape = [n, 6]} : tensor<?x6xf32, #graph.axes<dims = [n]>>
  %0 = graph.constant [[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]] : tensor<1x6xf32>
  %1 = graph.constant 7.0 : tensor<1xf32>
  %y = graph.gemm %r, %0, %1 {trans_b = true} : tensor<?x1xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x1xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @flatten_before_gemm(
// CHECK-NEXT: %[[A:.*]] = graph.constant 7.0
// CHECK-NEXT: %[[B:.*]] = graph.constant {{\[\[}}0.0, 2.0, 4.0, 1.0, 3.0, 5.0]]
// CHECK-NEXT: %[[C:.*]] = graph.reshape %x {shape = [n, 6]}
// CHECK-NEXT: %[[D:.*]] = graph.gemm %[[C]], %[[B]], %[[A]] {trans_b = true}
// CHECK-NEXT: func.return %[[D]]

// -----

func.func @keep_transpose_across_rows(%x: tensor<2x2x3xf32>) -> tensor<2x1xf32> {
  %t = graph.transpose %x {perm = [1, 0, 2]} : tensor<2x2x3xf32>
  %r = graph.reshape %t {shape = [2, 6]} : tensor<2x6xf32>
  %0 = graph.constant [[-1.25], [-0.5], [0.25], [1.0], [-1.5], [-0.75]] : tensor<6x1xf32>
  %y = graph.matmul %r, %0 : tensor<2x1xf32>
  func.return %y : tensor<2x1xf32>
}
// CHECK-LABEL: @keep_transpose_across_rows(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [1, 0, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [2, 6]}
// CHECK-NEXT: %[[C:.*]] = graph.constant {{\[\[}}-1.25], [-0.5], [0.25], [1.0], [-1.5], [-0.75]]
// CHECK-NEXT: %[[D:.*]] = graph.matmul %[[B]], %[[C]]
// CHECK-NEXT: func.return %[[D]]

// -----

func.func @keep_runtime_weights(%x: tensor<2x2x3xf32>, %w: tensor<6x2xf32>) -> tensor<2x2xf32> {
  %t = graph.transpose %x {perm = [0, 2, 1]} : tensor<2x3x2xf32>
  %r = graph.reshape %t {shape = [2, 6]} : tensor<2x6xf32>
  %y = graph.matmul %r, %w : tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}
// CHECK-LABEL: @keep_runtime_weights(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [0, 2, 1]}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [2, 6]}
// CHECK-NEXT: %[[C:.*]] = graph.matmul %[[B]], %w
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @gemm_between_reshapes(%x: tensor<?x?x3xf32, #graph.axes<dims = [n, s]>>, %w: tensor<3x2xf32>, %c: tensor<2xf32>) -> tensor<?x?x2xf32, #graph.axes<dims = [n, s]>> {
  %r = graph.reshape %x {shape = [n * s, 3]} : tensor<?x3xf32, #graph.axes<dims = [n * s]>>
  %m = graph.gemm %r, %w, %c : tensor<?x2xf32, #graph.axes<dims = [n * s]>>
  %y = graph.reshape %m {shape = [n, s, 2]} : tensor<?x?x2xf32, #graph.axes<dims = [n, s]>>
  func.return %y : tensor<?x?x2xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @gemm_between_reshapes(
// CHECK-NEXT: %[[A:.*]] = graph.matmul %x, %w
// CHECK-NEXT: %[[B:.*]] = graph.add %[[A]], %c
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @gemm_after_joining_heads(%x: tensor<?x?x2x2xf32, #graph.axes<dims = [n, s]>>, %w: tensor<4x2xf32>, %c: tensor<2xf32>) -> tensor<?x?x2xf32, #graph.axes<dims = [n, s]>> {
  %r = graph.reshape %x {shape = [n * s, 4]} : tensor<?x4xf32, #graph.axes<dims = [n * s]>>
  %m = graph.gemm %r, %w, %c : tensor<?x2xf32, #graph.axes<dims = [n * s]>>
  %y = graph.reshape %m {shape = [n, s, 2]} : tensor<?x?x2xf32, #graph.axes<dims = [n, s]>>
  func.return %y : tensor<?x?x2xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @gemm_after_joining_heads(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [n, s, 4]}
// CHECK-NEXT: %[[B:.*]] = graph.matmul %[[A]], %w
// CHECK-NEXT: %[[C:.*]] = graph.add %[[B]], %c
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @keep_gemm_with_a_bias_for_each_row(%x: tensor<2x2x3xf32>, %w: tensor<3x2xf32>, %c: tensor<4x2xf32>) -> tensor<2x2x2xf32> {
  %r = graph.reshape %x {shape = [4, 3]} : tensor<4x3xf32>
  %m = graph.gemm %r, %w, %c : tensor<4x2xf32>
  %y = graph.reshape %m {shape = [2, 2, 2]} : tensor<2x2x2xf32>
  func.return %y : tensor<2x2x2xf32>
}
// CHECK-LABEL: @keep_gemm_with_a_bias_for_each_row(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [4, 3]}
// CHECK-NEXT: %[[B:.*]] = graph.gemm %[[A]], %w, %c
// CHECK-NEXT: %[[C:.*]] = graph.reshape %[[B]] {shape = [2, 2, 2]}
// CHECK-NEXT: func.return %[[C]]

// -----

// Upstream: glow mergeMatMulNodes
func.func @matmul_on_each_slice(%x: tensor<3x2x4xf32>, %w: tensor<4x2xf32>) -> tensor<6x2xf32> {
  %0 = graph.slice %x {starts = [0, 0, 0], sizes = [1, 2, 4]} : tensor<1x2x4xf32>
  %1 = graph.reshape %0 {shape = [2, 4]} : tensor<2x4xf32>
  %2 = graph.matmul %1, %w : tensor<2x2xf32>
  %3 = graph.slice %x {starts = [1, 0, 0], sizes = [1, 2, 4]} : tensor<1x2x4xf32>
  %4 = graph.reshape %3 {shape = [2, 4]} : tensor<2x4xf32>
  %5 = graph.matmul %4, %w : tensor<2x2xf32>
  %6 = graph.slice %x {starts = [2, 0, 0], sizes = [1, 2, 4]} : tensor<1x2x4xf32>
  %7 = graph.reshape %6 {shape = [2, 4]} : tensor<2x4xf32>
  %8 = graph.matmul %7, %w : tensor<2x2xf32>
  %y = graph.concat %2, %5, %8 {axis = 0} : tensor<6x2xf32>
  func.return %y : tensor<6x2xf32>
}
// CHECK-LABEL: @matmul_on_each_slice(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [6, 4]}
// CHECK-NEXT: %[[B:.*]] = graph.matmul %[[A]], %w
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_dependent_products(%x: tensor<2x4xf32>, %w: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %a = graph.matmul %x, %w : tensor<2x4xf32>
  %c = graph.matmul %a, %w : tensor<2x4xf32>
  %y = graph.concat %a, %c {axis = 0} : tensor<4x4xf32>
  func.return %y : tensor<4x4xf32>
}
// CHECK-LABEL: @keep_dependent_products(
// CHECK-NEXT: %[[A:.*]] = graph.matmul %x, %w
// CHECK-NEXT: %[[B:.*]] = graph.matmul %[[A]], %w
// CHECK-NEXT: %[[C:.*]] = graph.concat %[[A]], %[[B]] {axis = 0}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @products_joined_by_column(%x: tensor<2x4xf32>, %z: tensor<2x4xf32>, %w: tensor<4x3xf32>) -> tensor<2x6xf32> {
  %a = graph.matmul %x, %w : tensor<2x3xf32>
  %c = graph.matmul %z, %w : tensor<2x3xf32>
  %y = graph.concat %a, %c {axis = 1} : tensor<2x6xf32>
  func.return %y : tensor<2x6xf32>
}
// CHECK-LABEL: @products_joined_by_column(
// CHECK-NEXT: %[[ROWS:.*]] = graph.concat %x, %z {axis = 0}
// CHECK-NEXT: %[[BOTH:.*]] = graph.matmul %[[ROWS]], %w
// CHECK-NEXT: %[[A:.*]] = graph.slice %[[BOTH]] {starts = [0, 0], sizes = [2, 3]}
// CHECK-NEXT: %[[B:.*]] = graph.slice %[[BOTH]] {starts = [2, 0], sizes = [2, 3]}
// CHECK-NEXT: %[[C:.*]] = graph.concat %[[A]], %[[B]] {axis = 1}
// CHECK-NEXT: func.return %[[C]]

// -----

func.func @three_projections(%x: tensor<?x?x2xf32, #graph.axes<dims = [n, s]>>) -> (tensor<?x?x2xf32, #graph.axes<dims = [n, s]>>, tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>, tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>) {
  %0 = graph.constant [[-1.25, -0.5], [0.25, 1.0]] : tensor<2x2xf32>
  %1 = graph.matmul %x, %0 : tensor<?x?x2xf32, #graph.axes<dims = [n, s]>>
  %2 = graph.constant [-1.0, 0.25] : tensor<2xf32>
  %q = graph.add %1, %2 : tensor<?x?x2xf32, #graph.axes<dims = [n, s]>>
  %3 = graph.constant [[-0.75], [1.0]] : tensor<2x1xf32>
  %k = graph.matmul %x, %3 : tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>
  %4 = graph.constant [[-0.5], [-1.5]] : tensor<2x1xf32>
  %5 = graph.matmul %x, %4 : tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>
  %6 = graph.constant -0.25 : tensor<1xf32>
  %v = graph.add %5, %6 : tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>
  func.return %q, %k, %v : tensor<?x?x2xf32, #graph.axes<dims = [n, s]>>, tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>, tensor<?x?x1xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @three_projections(
// CHECK-NEXT: %[[A:.*]] = graph.constant {{\[\[}}-1.25, -0.5, -0.75, -0.5], [0.25, 1.0, 1.0, -1.5]]
// CHECK-NEXT: %[[B:.*]] = graph.matmul %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.constant [-1.0, 0.25, 0.0, -0.25]
// CHECK-NEXT: %[[D:.*]] = graph.add %[[B]], %[[C]]
// CHECK-NEXT: %[[E:.*]] = graph.slice %[[D]] {starts = [0, 0, 0], sizes = [n, s, 2]}
// CHECK-NEXT: %[[F:.*]] = graph.slice %[[D]] {starts = [0, 0, 2], sizes = [n, s, 1]}
// CHECK-NEXT: %[[G:.*]] = graph.slice %[[D]] {starts = [0, 0, 3], sizes = [n, s, 1]}
// CHECK-NEXT: func.return %[[E]], %[[F]], %[[G]]

// -----

func.func @keep_two_projections_without_bias(%x: tensor<1x3x2xf32>) -> (tensor<1x3x2xf32>, tensor<1x3x2xf32>) {
  %0 = graph.constant [[-1.25, -0.5], [0.25, 1.0]] : tensor<2x2xf32>
  %a = graph.matmul %x, %0 : tensor<1x3x2xf32>
  %1 = graph.constant [[-1.0, 0.25], [1.5, -0.5]] : tensor<2x2xf32>
  %c = graph.matmul %x, %1 : tensor<1x3x2xf32>
  func.return %a, %c : tensor<1x3x2xf32>, tensor<1x3x2xf32>
}
// CHECK-LABEL: @keep_two_projections_without_bias(
// CHECK-NEXT: %[[A:.*]] = graph.constant {{\[\[}}-1.25, -0.5], [0.25, 1.0]]
// CHECK-NEXT: %[[B:.*]] = graph.matmul %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.constant {{\[\[}}-1.0, 0.25], [1.5, -0.5]]
// CHECK-NEXT: %[[D:.*]] = graph.matmul %x, %[[C]]
// CHECK-NEXT: func.return %[[B]], %[[D]]

// -----

func.func @keep_projections_with_activations(%x: tensor<1x3x2xf32>) -> (tensor<1x3x2xf32>, tensor<1x3x2xf32>) {
  %0 = graph.constant [[-1.25, -0.5], [0.25, 1.0]] : tensor<2x2xf32>
  %1 = graph.matmul %x, %0 : tensor<1x3x2xf32>
  %2 = graph.constant [-1.0, 0.25] : tensor<2xf32>
  %3 = graph.add %1, %2 : tensor<1x3x2xf32>
  %a = graph.clamp %3 {min = 0.0} : tensor<1x3x2xf32>
  %4 = graph.constant [[-0.75, 1.0], [-0.5, 1.25]] : tensor<2x2xf32>
  %5 = graph.matmul %x, %4 : tensor<1x3x2xf32>
  %6 = graph.constant [-0.5, -1.5] : tensor<2xf32>
  %7 = graph.add %5, %6 : tensor<1x3x2xf32>
  %c = graph.tanh %7 : tensor<1x3x2xf32>
  func.return %a, %c : tensor<1x3x2xf32>, tensor<1x3x2xf32>
}
// CHECK-LABEL: @keep_projections_with_activations(
// CHECK-NEXT: %[[A:.*]] = graph.constant {{\[\[}}-1.25, -0.5], [0.25, 1.0]]
// CHECK-NEXT: %[[B:.*]] = graph.matmul %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.constant [-1.0, 0.25]
// CHECK-NEXT: %[[D:.*]] = graph.add %[[B]], %[[C]]
// CHECK-NEXT: %[[E:.*]] = graph.clamp %[[D]] {min = 0.0}
// CHECK-NEXT: %[[F:.*]] = graph.constant {{\[\[}}-0.75, 1.0], [-0.5, 1.25]]
// CHECK-NEXT: %[[G:.*]] = graph.matmul %x, %[[F]]
// CHECK-NEXT: %[[H:.*]] = graph.constant [-0.5, -1.5]
// CHECK-NEXT: %[[I:.*]] = graph.add %[[G]], %[[H]]
// CHECK-NEXT: %[[J:.*]] = graph.tanh %[[I]]
// CHECK-NEXT: func.return %[[E]], %[[J]]

// -----

func.func @keep_projections_with_tied_weights(%x: tensor<1x3x2xf32>) -> (tensor<1x3x2xf32>, tensor<1x3x2xf32>, tensor<2x2xf32>) {
  %w = graph.constant [[-1.25, -0.5], [0.25, 1.0]] : tensor<2x2xf32>
  %0 = graph.matmul %x, %w : tensor<1x3x2xf32>
  %1 = graph.constant [-1.0, 0.25] : tensor<2xf32>
  %a = graph.add %0, %1 : tensor<1x3x2xf32>
  %2 = graph.constant [[-0.75, 1.0], [-0.5, 1.25]] : tensor<2x2xf32>
  %3 = graph.matmul %x, %2 : tensor<1x3x2xf32>
  %4 = graph.constant [-0.5, -1.5] : tensor<2xf32>
  %c = graph.add %3, %4 : tensor<1x3x2xf32>
  func.return %a, %c, %w : tensor<1x3x2xf32>, tensor<1x3x2xf32>, tensor<2x2xf32>
}
// CHECK-LABEL: @keep_projections_with_tied_weights(
// CHECK-NEXT: %[[A:.*]] = graph.constant {{\[\[}}-1.25, -0.5], [0.25, 1.0]]
// CHECK-NEXT: %[[B:.*]] = graph.matmul %x, %[[A]]
// CHECK-NEXT: %[[C:.*]] = graph.constant [-1.0, 0.25]
// CHECK-NEXT: %[[D:.*]] = graph.add %[[B]], %[[C]]
// CHECK-NEXT: %[[E:.*]] = graph.constant {{\[\[}}-0.75, 1.0], [-0.5, 1.25]]
// CHECK-NEXT: %[[F:.*]] = graph.matmul %x, %[[E]]
// CHECK-NEXT: %[[G:.*]] = graph.constant [-0.5, -1.5]
// CHECK-NEXT: %[[H:.*]] = graph.add %[[F]], %[[G]]
// CHECK-NEXT: func.return %[[D]], %[[H]], %[[A]]
