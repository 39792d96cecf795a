// RUN: npuc-opt %s --split-input-file --optimize-graph | FileCheck %s

// Upstream: glow TestSinkTransposeWithPredicateForDifferentCases
func.func @new_ops_take_the_last_predicate(%x: tensor<2x3xf32>, %p: tensor<1xi1>, %q: tensor<1xi1>, %r: tensor<1xi1>) -> tensor<3x2xf32> {
  %t = graph.transpose %x {perm = [1, 0]} if %p : tensor<3x2xf32>
  %y = graph.tanh %t if %q : tensor<3x2xf32>
  %save = graph.identity %y if %r : tensor<3x2xf32>
  return %save : tensor<3x2xf32>
}
// CHECK-LABEL: @new_ops_take_the_last_predicate(
// CHECK-NEXT: %{{.*}} = graph.tanh %x if %q :
// CHECK-NEXT: %y = graph.transpose %{{.*}} {perm = [1, 0]} if %q :
// CHECK-NEXT: %save = graph.identity %y if %r :
// CHECK-NEXT: return %save :

// -----

// Upstream: glow cancelTwoTransposesWithPredicate
func.func @untouched_ops_keep_theirs(%x: tensor<2x3xf32>, %p: tensor<1xi1>, %q: tensor<1xi1>, %r: tensor<1xi1>) -> tensor<2x3xf32> {
  %t = graph.transpose %x {perm = [1, 0]} if %p : tensor<3x2xf32>
  %back = graph.transpose %t {perm = [1, 0]} if %q : tensor<2x3xf32>
  %y = graph.clamp %back {min = 0.0} if %r : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
// CHECK-LABEL: @untouched_ops_keep_theirs(
// CHECK-NEXT: %y = graph.clamp %x {min = 0.0} if %r :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow sinkTransposeBelowArithmeticNodesWithPredicate
func.func @below_arithmetic(%x: tensor<2x3xf32>, %z: tensor<2x3xf32>, %p: tensor<1xi1>, %q: tensor<1xi1>, %r: tensor<1xi1>) -> tensor<3x2xf32> {
  %a = graph.transpose %x {perm = [1, 0]} if %p : tensor<3x2xf32>
  %c = graph.transpose %z {perm = [1, 0]} if %q : tensor<3x2xf32>
  %y = graph.add %a, %c if %r : tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}
// CHECK-LABEL: @below_arithmetic(
// CHECK-NEXT: %{{.*}} = graph.add %x, %z if %r :
// CHECK-NEXT: %y = graph.transpose %{{.*}} {perm = [1, 0]} if %r :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow sinkReluBelowConcatNodesWithPredicate
func.func @relu_below_concat(%x: tensor<2x3xf32>, %z: tensor<2x3xf32>, %p: tensor<1xi1>, %q: tensor<1xi1>, %r: tensor<1xi1>) -> tensor<2x6xf32> {
  %a = graph.clamp %x {min = 0.0} if %p : tensor<2x3xf32>
  %c = graph.clamp %z {min = 0.0} if %q : tensor<2x3xf32>
  %y = graph.concat %a, %c {axis = 1} if %r : tensor<2x6xf32>
  return %y : tensor<2x6xf32>
}
// CHECK-LABEL: @relu_below_concat(
// CHECK-NEXT: %{{.*}} = graph.concat %x, %z {axis = 1} if %r :
// CHECK-NEXT: %y = graph.clamp %{{.*}} {min = 0.0} if %r :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow sinkTransposeBelowConcatWithPredicate
func.func @transpose_below_concat(%x: tensor<2x3xf32>, %z: tensor<2x3xf32>, %p: tensor<1xi1>, %q: tensor<1xi1>, %r: tensor<1xi1>) -> tensor<3x4xf32> {
  %a = graph.transpose %x {perm = [1, 0]} if %p : tensor<3x2xf32>
  %c = graph.transpose %z {perm = [1, 0]} if %q : tensor<3x2xf32>
  %y = graph.concat %a, %c {axis = 1} if %r : tensor<3x4xf32>
  return %y : tensor<3x4xf32>
}
// CHECK-LABEL: @transpose_below_concat(
// CHECK-NEXT: %{{.*}} = graph.concat %x, %z {axis = 0} if %r :
// CHECK-NEXT: %y = graph.transpose %{{.*}} {perm = [1, 0]} if %r :
// CHECK-NEXT: return %y :

// -----

// Upstream: glow sinkTransposeBelowRelu
func.func @alignments(%x: tensor<2x3xf32, #graph.axes<align = [1, 8]>>) -> tensor<3x2xf32, #graph.axes<align = [1, 32]>> {
  %t = graph.transpose %x {perm = [1, 0]} : tensor<3x2xf32, #graph.axes<align = [1, 32]>>
  %y = graph.clamp %t {min = 0.0} : tensor<3x2xf32, #graph.axes<align = [1, 32]>>
  return %y : tensor<3x2xf32, #graph.axes<align = [1, 32]>>
}
// CHECK-LABEL: @alignments(
// CHECK-NEXT: %0 = graph.clamp %x {min = 0.0} : tensor<2x3xf32, #graph.axes<align = [1, 8]>>
// CHECK-NEXT: %y = graph.transpose %0 {perm = [1, 0]} : tensor<3x2xf32, #graph.axes<align = [1, 32]>>
// CHECK-NEXT: return %y :

// -----

// Upstream: glow concatArithElim
func.func @families_work_together(%x: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %0 = graph.slice %x {starts = [0, 0], sizes = [1, 2]} : tensor<1x2xf32>
  %1 = graph.constant 0.0 : tensor<f32>
  %a = graph.add %0, %1 : tensor<1x2xf32>
  %2 = graph.slice %x {starts = [1, 0], sizes = [2, 2]} : tensor<2x2xf32>
  %3 = graph.constant 1.0 : tensor<f32>
  %c = graph.mul %3, %2 : tensor<2x2xf32>
  %4 = graph.slice %x {starts = [3, 0], sizes = [1, 2]} : tensor<1x2xf32>
  %5 = graph.constant 1.0 : tensor<f32>
  %d = graph.div %4, %5 : tensor<1x2xf32>
  %y = graph.concat %a, %c, %d {axis = 0} : tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}
// CHECK-LABEL: @families_work_together(
// CHECK-NEXT: return %x :

// -----

func.func @tiled_constant_is_not_inflated(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = graph.constant [[1.0, 2.0]] : tensor<1x2xf32>
  %t = graph.tile %0 {repeats = [3, 1]} : tensor<3x2xf32>
  %y = graph.add %x, %t : tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}
// CHECK-LABEL: @tiled_constant_is_not_inflated(
// CHECK-NEXT: %0 = graph.constant {{\[}}[1.0, 2.0]] : tensor<1x2xf32>
// CHECK-NEXT: %y = graph.add %x, %0 : tensor<3x2xf32>
// CHECK-NEXT: return %y :

// -----

func.func @lossy_and_lowering_rules_stay_out(%x: tensor<1x2x3xf32>) -> tensor<1x2x3xf32> {
  %0 = graph.constant [[[0.6], [1.7]], [[-1.2], [1.7]]] : tensor<2x2x1xf32>
  %c = graph.conv %x, %0 : tensor<1x2x3xf32>
  %r = graph.clamp %c {min = 0.0} : tensor<1x2x3xf32>
  %1 = graph.constant 0.0 : tensor<f32>
  %y = graph.mul %r, %1 : tensor<1x2x3xf32>
  return %y : tensor<1x2x3xf32>
}
// CHECK-LABEL: @lossy_and_lowering_rules_stay_out(
// CHECK: %c = graph.conv %x, %{{.*}} :
// CHECK-NEXT: %r = graph.clamp %c {min = 0.0} :
// CHECK: %y = graph.mul %r, %{{.*}} :
// CHECK-NEXT: return %y :
