// RUN: npuc-opt %s --split-input-file --shapes | FileCheck %s

func.func @consecutive_indices(%x: tensor<2x7xf32>) -> tensor<2x3xf32> {
  %0 = graph.constant [4, 5, -1] : tensor<3xi64>
  %y = graph.gather %x, %0 {axis = 1} : tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @consecutive_indices(
// CHECK-NEXT: %[[A:.*]] = graph.slice %x {starts = [0, 4], sizes = [2, 3]}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_reversed_channels(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = graph.constant [2, 1, 0] : tensor<3xi64>
  %y = graph.gather %x, %0 {axis = 1} : tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @keep_reversed_channels(
// CHECK-NEXT: %[[A:.*]] = graph.constant [2, 1, 0]
// CHECK-NEXT: %[[B:.*]] = graph.gather %x, %[[A]] {axis = 1}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @indices_of_the_whole_axis(%x: tensor<4x3xf32>) -> tensor<2x2x3xf32> {
  %0 = graph.constant [[0, 1], [2, 3]] : tensor<2x2xi64>
  %y = graph.gather %x, %0 : tensor<2x2x3xf32>
  func.return %y : tensor<2x2x3xf32>
}
// CHECK-LABEL: @indices_of_the_whole_axis(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [2, 2, 3]}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_uneven_indices(%x: tensor<7xf32>) -> tensor<3xf32> {
  %0 = graph.constant [0, 1, 3] : tensor<3xi64>
  %y = graph.gather %x, %0 : tensor<3xf32>
  func.return %y : tensor<3xf32>
}
// CHECK-LABEL: @keep_uneven_indices(
// CHECK-NEXT: %[[A:.*]] = graph.constant [0, 1, 3]
// CHECK-NEXT: %[[B:.*]] = graph.gather %x, %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_indices_of_a_dynamic_axis(%x: tensor<?xf32, #graph.axes<dims = [n]>>) -> tensor<1xf32> {
  %0 = graph.constant -1 : tensor<1xi64>
  %y = graph.gather %x, %0 : tensor<1xf32>
  func.return %y : tensor<1xf32>
}
// CHECK-LABEL: @keep_indices_of_a_dynamic_axis(
// CHECK-NEXT: %[[A:.*]] = graph.constant -1
// CHECK-NEXT: %[[B:.*]] = graph.gather %x, %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @keep_index_that_drops_its_axis(%x: tensor<2x7xf32>) -> tensor<2xf32> {
  %0 = graph.constant 3 : tensor<i64>
  %y = graph.gather %x, %0 {axis = 1} : tensor<2xf32>
  func.return %y : tensor<2xf32>
}
// CHECK-LABEL: @keep_index_that_drops_its_axis(
// CHECK-NEXT: %[[A:.*]] = graph.constant 3
// CHECK-NEXT: %[[B:.*]] = graph.gather %x, %[[A]] {axis = 1}
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @column_of_ids(%ids: tensor<?x3xi64, #graph.axes<dims = [n]>>, %table: tensor<8x2xf32>) -> tensor<?x1x2xf32, #graph.axes<dims = [n]>> {
  %0 = graph.constant 1 : tensor<i64>
  %column = graph.gather %ids, %0 {axis = 1} : tensor<?xi64, #graph.axes<dims = [n]>>
  %rows = graph.gather %table, %column : tensor<?x2xf32, #graph.axes<dims = [n]>>
  %y = graph.reshape %rows {shape = [n, 1, 2]} : tensor<?x1x2xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x1x2xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @column_of_ids(
// CHECK-NEXT: %[[A:.*]] = graph.slice %ids {starts = [0, 1], sizes = [n, 1]}
// CHECK-NEXT: %[[B:.*]] = graph.gather %table, %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @counting_indices(%x: tensor<?x?xf32, #graph.axes<dims = [n, s]>>) -> tensor<?x?xf32, #graph.axes<dims = [n, s]>> {
  %0 = graph.range {count = n} : tensor<?xi64, #graph.axes<dims = [n]>>
  %1 = graph.reshape %0 {shape = [n, 1]} : tensor<?x1xi64, #graph.axes<dims = [n]>>
  %2 = graph.sizes {values = [s], shape = [1]} : tensor<1xi64>
  %down = graph.mul %1, %2 : tensor<?x1xi64, #graph.axes<dims = [n]>>
  %3 = graph.reshape %x {shape = [n * s]} : tensor<?xf32, #graph.axes<dims = [n * s]>>
  %4 = graph.range {count = s} : tensor<?xi64, #graph.axes<dims = [s]>>
  %5 = graph.add %down, %4 : tensor<?x?xi64, #graph.axes<dims = [n, s]>>
  %y = graph.gather %3, %5 : tensor<?x?xf32, #graph.axes<dims = [n, s]>>
  func.return %y : tensor<?x?xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @counting_indices(
// CHECK-NEXT: func.return %x

// -----

func.func @keep_indices_that_count_by_column(%x: tensor<?x?xf32, #graph.axes<dims = [n, s]>>) -> tensor<?x?xf32, #graph.axes<dims = [n, s]>> {
  %0 = graph.range {count = s} : tensor<?xi64, #graph.axes<dims = [s]>>
  %1 = graph.sizes {values = [n], shape = [1]} : tensor<1xi64>
  %across = graph.mul %0, %1 : tensor<?xi64, #graph.axes<dims = [s]>>
  %2 = graph.reshape %x {shape = [n * s]} : tensor<?xf32, #graph.axes<dims = [n * s]>>
  %3 = graph.range {count = n} : tensor<?xi64, #graph.axes<dims = [n]>>
  %4 = graph.reshape %3 {shape = [n, 1]} : tensor<?x1xi64, #graph.axes<dims = [n]>>
  %5 = graph.add %4, %across : tensor<?x?xi64, #graph.axes<dims = [n, s]>>
  %y = graph.gather %2, %5 : tensor<?x?xf32, #graph.axes<dims = [n, s]>>
  func.return %y : tensor<?x?xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @keep_indices_that_count_by_column(
// CHECK-NEXT: %[[A:.*]] = graph.range {count = s}
// CHECK-NEXT: %[[B:.*]] = graph.sizes {values = [n], shape = [1]}
// CHECK-NEXT: %[[C:.*]] = graph.mul %[[A]], %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.reshape %x {shape = [n * s]}
// CHECK-NEXT: %[[E:.*]] = graph.range {count = n}
// CHECK-NEXT: %[[F:.*]] = graph.reshape %[[E]] {shape = [n, 1]}
// CHECK-NEXT: %[[G:.*]] = graph.add %[[F]], %[[C]]
// CHECK-NEXT: %[[H:.*]] = graph.gather %[[D]], %[[G]]
// CHECK-NEXT: func.return %[[H]]

// -----

func.func @counting_coordinates(%x: tensor<?x?xf32, #graph.axes<dims = [n, s]>>) -> tensor<?x1x?xf32, #graph.axes<dims = [n, s]>> {
  %0 = graph.range {count = n} : tensor<?xi64, #graph.axes<dims = [n]>>
  %1 = graph.reshape %0 {shape = [n, 1, 1, 1]} : tensor<?x1x1x1xi64, #graph.axes<dims = [n]>>
  %i = graph.expand %1 {shape = [n, 1, s, 1]} : tensor<?x1x?x1xi64, #graph.axes<dims = [n, s]>>
  %2 = graph.range {count = s} : tensor<?xi64, #graph.axes<dims = [s]>>
  %3 = graph.reshape %2 {shape = [s, 1]} : tensor<?x1xi64, #graph.axes<dims = [s]>>
  %j = graph.expand %3 {shape = [n, 1, s, 1]} : tensor<?x1x?x1xi64, #graph.axes<dims = [n, s]>>
  %4 = graph.concat %i, %j {axis = 3} : tensor<?x1x?x2xi64, #graph.axes<dims = [n, s]>>
  %y = graph.gather_nd %x, %4 : tensor<?x1x?xf32, #graph.axes<dims = [n, s]>>
  func.return %y : tensor<?x1x?xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @counting_coordinates(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [n, 1, s]}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_swapped_coordinates(%x: tensor<?x?xf32, #graph.axes<dims = [n, n]>>) -> tensor<?x?xf32, #graph.axes<dims = [n, n]>> {
  %0 = graph.range {count = n} : tensor<?xi64, #graph.axes<dims = [n]>>
  %1 = graph.reshape %0 {shape = [n, 1, 1]} : tensor<?x1x1xi64, #graph.axes<dims = [n]>>
  %i = graph.expand %1 {shape = [n, n, 1]} : tensor<?x?x1xi64, #graph.axes<dims = [n, n]>>
  %2 = graph.range {count = n} : tensor<?xi64, #graph.axes<dims = [n]>>
  %3 = graph.reshape %2 {shape = [n, 1]} : tensor<?x1xi64, #graph.axes<dims = [n]>>
  %j = graph.expand %3 {shape = [n, n, 1]} : tensor<?x?x1xi64, #graph.axes<dims = [n, n]>>
  %4 = graph.concat %j, %i {axis = 2} : tensor<?x?x2xi64, #graph.axes<dims = [n, n]>>
  %y = graph.gather_nd %x, %4 : tensor<?x?xf32, #graph.axes<dims = [n, n]>>
  func.return %y : tensor<?x?xf32, #graph.axes<dims = [n, n]>>
}
// CHECK-LABEL: @keep_swapped_coordinates(
// CHECK-NEXT: %[[A:.*]] = graph.range {count = n}
// CHECK-NEXT: %[[B:.*]] = graph.reshape %[[A]] {shape = [n, 1, 1]}
// CHECK-NEXT: %[[C:.*]] = graph.expand %[[B]] {shape = [n, n, 1]}
// CHECK-NEXT: %[[D:.*]] = graph.range {count = n}
// CHECK-NEXT: %[[E:.*]] = graph.reshape %[[D]] {shape = [n, 1]}
// CHECK-NEXT: %[[F:.*]] = graph.expand %[[E]] {shape = [n, n, 1]}
// CHECK-NEXT: %[[G:.*]] = graph.concat %[[F]], %[[C]] {axis = 2}
// CHECK-NEXT: %[[H:.*]] = graph.gather_nd %x, %[[G]]
// CHECK-NEXT: func.return %[[H]]

// -----

func.func @constant_coordinates(%x: tensor<2x2xf32>) -> tensor<4xf32> {
  %0 = graph.constant [[0, 0], [0, 1], [1, 0], [1, 1]] : tensor<4x2xi64>
  %y = graph.gather_nd %x, %0 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @constant_coordinates(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [4]}
// CHECK-NEXT: func.return %[[A]]

// -----

func.func @keep_constant_coordinates_out_of_order(%x: tensor<2x2xf32>) -> tensor<4xf32> {
  %0 = graph.constant [[0, 0], [1, 0], [0, 1], [1, 1]] : tensor<4x2xi64>
  %y = graph.gather_nd %x, %0 : tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @keep_constant_coordinates_out_of_order(
// CHECK-NEXT: %[[A:.*]] = graph.constant {{\[\[}}0, 0], [1, 0], [0, 1], [1, 1]]
// CHECK-NEXT: %[[B:.*]] = graph.gather_nd %x, %[[A]]
// CHECK-NEXT: func.return %[[B]]

// -----

func.func @pairs_of_inner_axes(%x: tensor<?x3x3xf32, #graph.axes<dims = [n]>>) -> tensor<?x3xf32, #graph.axes<dims = [n]>> {
  %t = graph.transpose %x {perm = [1, 2, 0]} : tensor<3x3x?xf32, #graph.axes<dims = [n]>>
  %0 = graph.constant [[1, 0], [2, 0], [-1, 1]] : tensor<3x2xi64>
  %picked = graph.gather_nd %t, %0 : tensor<3x?xf32, #graph.axes<dims = [n]>>
  %y = graph.transpose %picked {perm = [1, 0]} : tensor<?x3xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x3xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @pairs_of_inner_axes(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [n, 9]}
// CHECK-NEXT: %[[B:.*]] = graph.constant [3, 6, 7]
// CHECK-NEXT: %[[C:.*]] = graph.gather %[[A]], %[[B]] {axis = 1}
// CHECK-NEXT: %[[D:.*]] = graph.transpose %[[C]] {perm = [1, 0]}
// CHECK-NEXT: %[[E:.*]] = graph.transpose %[[D]] {perm = [1, 0]}
// CHECK-NEXT: func.return %[[E]]

// -----

func.func @keep_pairs_of_swapped_axes(%x: tensor<?x3x3xf32, #graph.axes<dims = [n]>>) -> tensor<?x2xf32, #graph.axes<dims = [n]>> {
  %t = graph.transpose %x {perm = [2, 1, 0]} : tensor<3x3x?xf32, #graph.axes<dims = [n]>>
  %0 = graph.constant [[1, 0], [2, 0]] : tensor<2x2xi64>
  %picked = graph.gather_nd %t, %0 : tensor<2x?xf32, #graph.axes<dims = [n]>>
  %y = graph.transpose %picked {perm = [1, 0]} : tensor<?x2xf32, #graph.axes<dims = [n]>>
  func.return %y : tensor<?x2xf32, #graph.axes<dims = [n]>>
}
// CHECK-LABEL: @keep_pairs_of_swapped_axes(
// CHECK-NEXT: %[[A:.*]] = graph.transpose %x {perm = [2, 1, 0]}
// CHECK-NEXT: %[[B:.*]] = graph.constant {{\[\[}}1, 0], [2, 0]]
// CHECK-NEXT: %[[C:.*]] = graph.gather_nd %[[A]], %[[B]]
// CHECK-NEXT: %[[D:.*]] = graph.transpose %[[C]] {perm = [1, 0]}
// CHECK-NEXT: func.return %[[D]]

// -----

func.func @unbind_by_gathers(%x: tensor<?x?x12xf32, #graph.axes<dims = [n, s]>>) -> (tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>, tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>, tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>) {
  %0 = graph.reshape %x {shape = [n, s, 3, 2, 2]} : tensor<?x?x3x2x2xf32, #graph.axes<dims = [n, s]>>
  %t = graph.transpose %0 {perm = [2, 0, 3, 1, 4]} : tensor<3x?x2x?x2xf32, #graph.axes<dims = [n, s]>>
  %1 = graph.constant 0 : tensor<i64>
  %q = graph.gather %t, %1 : tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>
  %2 = graph.constant 1 : tensor<i64>
  %k = graph.gather %t, %2 : tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>
  %3 = graph.constant 2 : tensor<i64>
  %v = graph.gather %t, %3 : tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>
  func.return %q, %k, %v : tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>, tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>, tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @unbind_by_gathers(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [n, s, 6, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [0, 2, 1, 3]}
// CHECK-NEXT: %[[C:.*]] = graph.slice %[[B]] {starts = [0, 0, 0, 0], sizes = [n, 2, s, 2]}
// CHECK-NEXT: %[[D:.*]] = graph.slice %[[B]] {starts = [0, 2, 0, 0], sizes = [n, 2, s, 2]}
// CHECK-NEXT: %[[E:.*]] = graph.slice %[[B]] {starts = [0, 4, 0, 0], sizes = [n, 2, s, 2]}
// CHECK-NEXT: func.return %[[C]], %[[D]], %[[E]]

// -----

func.func @unbind_by_slices(%x: tensor<3x8xf32>) -> (tensor<2x3x2xf32>, tensor<2x3x2xf32>) {
  %0 = graph.reshape %x {shape = [3, 2, 2, 2]} : tensor<3x2x2x2xf32>
  %t = graph.transpose %0 {perm = [1, 2, 0, 3]} : tensor<2x2x3x2xf32>
  %1 = graph.slice %t {starts = [0, 0, 0, 0], sizes = [1, 2, 3, 2]} : tensor<1x2x3x2xf32>
  %k = graph.reshape %1 {shape = [2, 3, 2]} : tensor<2x3x2xf32>
  %2 = graph.slice %t {starts = [1, 0, 0, 0], sizes = [1, 2, 3, 2]} : tensor<1x2x3x2xf32>
  %v = graph.reshape %2 {shape = [2, 3, 2]} : tensor<2x3x2xf32>
  func.return %k, %v : tensor<2x3x2xf32>, tensor<2x3x2xf32>
}
// CHECK-LABEL: @unbind_by_slices(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [3, 4, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [1, 0, 2]}
// CHECK-NEXT: %[[C:.*]] = graph.slice %[[B]] {starts = [0, 0, 0], sizes = [2, 3, 2]}
// CHECK-NEXT: %[[D:.*]] = graph.slice %[[B]] {starts = [2, 0, 0], sizes = [2, 3, 2]}
// CHECK-NEXT: func.return %[[C]], %[[D]]

// -----

func.func @keep_unbind_with_a_part_unread(%x: tensor<?x?x12xf32, #graph.axes<dims = [n, s]>>) -> (tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>, tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>) {
  %0 = graph.reshape %x {shape = [n, s, 3, 2, 2]} : tensor<?x?x3x2x2xf32, #graph.axes<dims = [n, s]>>
  %t = graph.transpose %0 {perm = [2, 0, 3, 1, 4]} : tensor<3x?x2x?x2xf32, #graph.axes<dims = [n, s]>>
  %1 = graph.constant 0 : tensor<i64>
  %q = graph.gather %t, %1 : tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>
  %2 = graph.constant 2 : tensor<i64>
  %v = graph.gather %t, %2 : tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>
  func.return %q, %v : tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>, tensor<?x2x?x2xf32, #graph.axes<dims = [n, s]>>
}
// CHECK-LABEL: @keep_unbind_with_a_part_unread(
// CHECK-NEXT: %[[A:.*]] = graph.reshape %x {shape = [n, s, 3, 2, 2]}
// CHECK-NEXT: %[[B:.*]] = graph.transpose %[[A]] {perm = [2, 0, 3, 1, 4]}
// CHECK-NEXT: %[[C:.*]] = graph.constant 0
// CHECK-NEXT: %[[D:.*]] = graph.gather %[[B]], %[[C]]
// CHECK-NEXT: %[[E:.*]] = graph.constant 2
// CHECK-NEXT: %[[F:.*]] = graph.gather %[[B]], %[[E]]
// CHECK-NEXT: func.return %[[D]], %[[F]]
