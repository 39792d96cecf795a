// RUN: npuc-opt %s --split-input-file --apply-ranges --verify-diagnostics | FileCheck %s
// RUN: npuc-opt %s --split-input-file --apply-ranges --integer-io --verify-diagnostics | FileCheck %s --check-prefix=IO

// The layer rounds for the relu's range, which then has nothing to do.
// CHECK-LABEL: @layer(%x: tensor<4x2xf32>)
// CHECK-NEXT: graph.quantize %x : tensor<4x2x!graph.quant<i8, 0.5, -124>>
// CHECK-NEXT: graph.constant {{\[\[}}127, 1], [-3, 127]] : tensor<2x2x!graph.quant<i8, [1.0, 2.0], [0], 1>>
// CHECK-NEXT: graph.constant [6, -4] : tensor<2x!graph.quant<i32, [0.5, 1.0], [0], 0>>
// CHECK-NEXT: graph.gemm {{.*}} : tensor<4x2x!graph.quant<i8, 4.0, -128>>
// CHECK-NEXT: graph.dequantize
// CHECK-NEXT: return
// IO-LABEL: @layer(%x: tensor<4x2x!graph.quant<i8, 0.5, -124>>
// IO-SAME: -> tensor<4x2x!graph.quant<i8, 4.0, -128>>
// IO-NOT: quantize
// IO: return
func.func @layer(%x: tensor<4x2xf32> {quant.range = [-2.0, 125.5]}) -> tensor<4x2xf32> {
  %w = graph.constant [[127.0, 2.4], [-2.9, 254.0]] : tensor<2x2xf32>
  %b = graph.constant [3.0, -4.0] : tensor<2xf32>
  %p = graph.gemm %x, %w, %b {quant.range = [-5000.0, 1020.0]} : tensor<4x2xf32>
  %y = graph.clamp %p {min = 0.0, quant.range = [0.0, 1020.0]} : tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}

// -----

// A positive factor changes the grid alone. A concat brings its operands to one grid.
// CHECK-LABEL: @grids(
// CHECK: %[[HALF:.*]] = graph.mul {{.*}} : tensor<4x!graph.quant<i8, 0.5, -128>>
// CHECK-NEXT: %[[MOVED:.*]] = graph.rescale %[[HALF]] : tensor<4x!graph.quant<i8, 1.0, -128>>
// CHECK-NEXT: graph.concat {{.*}}, %[[MOVED]]
func.func @grids(%x: tensor<4xf32> {quant.range = [0.0, 255.0]}) -> tensor<8xf32> {
  %c = graph.constant 0.5 : tensor<f32>
  %half = graph.mul %x, %c {quant.range = [0.0, 100.0]} : tensor<4xf32>
  %y = graph.concat %x, %half {axis = 0, quant.range = [0.0, 255.0]} : tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// CHECK-LABEL: @spared_unmeasured_or_without_a_form(
// CHECK-NEXT: %spared = graph.exp %x : tensor<4xf32>
// CHECK-NEXT: graph.quantize %spared
// CHECK-NEXT: graph.tanh {{.*}}!graph.quant
// CHECK-NEXT: %[[REAL:.*]] = graph.dequantize
// CHECK-NEXT: %formless = graph.pow %[[REAL]], %x : tensor<4xf32>
// CHECK-NEXT: %unmeasured = graph.neg %formless : tensor<4xf32>
// IO-LABEL: @spared_unmeasured_or_without_a_form(%x: tensor<4xf32>
// IO-SAME: -> tensor<4xf32>
func.func @spared_unmeasured_or_without_a_form(%x: tensor<4xf32> {quant.range = [0.0, 1.0]}) -> tensor<4xf32> {
  %spared = graph.exp %x {quant.float = unit, quant.range = [0.0, 3.0]} : tensor<4xf32>
  %t = graph.tanh %spared {quant.range = [0.0, 1.0]} : tensor<4xf32>
  %formless = graph.pow %t, %x {quant.range = [0.0, 1.0]} : tensor<4xf32>
  %unmeasured = graph.neg %formless : tensor<4xf32>
  return %unmeasured : tensor<4xf32>
}

// -----

// The grid of %x starts below -1, where an arcsine is NaN. That of %y has no negative point.
// CHECK-LABEL: @domains(
// CHECK: %[[INSIDE:.*]] = graph.clamp {{.*}}min = -0.99
// CHECK-NEXT: graph.asin %[[INSIDE]]
// CHECK-NOT: graph.clamp
// CHECK: graph.sqrt
func.func @domains(%x: tensor<4xf32> {quant.range = [-1.0, 0.8]}, %y: tensor<4xf32> {quant.range = [0.0, 4.0]}) -> (tensor<4xf32>, tensor<4xf32>) {
  %angle = graph.asin %x {quant.range = [-1.6, 1.0]} : tensor<4xf32>
  %root = graph.sqrt %y {quant.range = [0.0, 2.0]} : tensor<4xf32>
  return %angle, %root : tensor<4xf32>, tensor<4xf32>
}

// -----

func.func @backwards(%x: tensor<4xf32> {quant.range = [0.0, 1.0]}) -> tensor<4xf32> {
  // expected-error @below {{needs two finite floats in quant.range, the lesser first}}
  %y = graph.neg %x {quant.range = [0.0, -1.0]} : tensor<4xf32>
  return %y : tensor<4xf32>
}
