// RUN: npuc-opt %s --split-input-file --apply-rules=ids=raise-relu-above-dequantize,raise-quantize-above-concat,requantize-to-rescale | FileCheck %s
// RUN: npuc-opt %s --split-input-file --quantization --remarks 2>&1 >%t | FileCheck %s --check-prefix=REMARK

// Upstream: glow OptimizeQuantFCFloatReluTest
func.func @relu(%x: tensor<2x8x!graph.quant<i8, 0.02, 0>>, %w: tensor<8x4x!graph.quant<i8, 0.01, 0>>, %c: tensor<4x!graph.quant<i32, 0.0002, 0>>) -> tensor<2x4xf32> {
  %fc = graph.gemm %x, %w, %c : tensor<2x4x!graph.quant<i8, 0.05, 7>>
  %d = graph.dequantize %fc : tensor<2x4xf32>
  %y = graph.clamp %d {min = 0.0} : tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
// CHECK-LABEL: @relu(
// CHECK-NEXT: %fc = graph.gemm
// CHECK-NEXT: %[[RELU:.*]] = graph.clamp %fc {min = 0.0} : tensor<2x4x!graph.quant<i8, 0.05, 7>>
// CHECK-NEXT: %y = graph.dequantize %[[RELU]]
// REMARK: y: applied raise-relu-above-dequantize

// -----

// Upstream: glow OptimizeConcatQuantFCFloatReluTest
func.func @relu_after_concat(%x: tensor<2x8x!graph.quant<i8, 0.02, 0>>, %z: tensor<2x8x!graph.quant<i8, 0.01, 0>>, %w: tensor<8x4x!graph.quant<i8, 0.01, 0>>) -> tensor<4x4xf32> {
  %a = graph.gemm %x, %w : tensor<2x4x!graph.quant<i8, 0.05, 7>>
  %b = graph.gemm %z, %w {rounding = "single"} : tensor<2x4x!graph.quant<i8, 0.02, 0>>
  %da = graph.dequantize %a : tensor<2x4xf32>
  %db = graph.dequantize %b : tensor<2x4xf32>
  %c = graph.concat %da, %db {axis = 0} : tensor<4x4xf32>
  %y = graph.clamp %c {min = 0.0} : tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}
// CHECK-LABEL: @relu_after_concat(
// CHECK: %[[A:.*]] = graph.clamp %a
// CHECK-NEXT: %[[DA:.*]] = graph.dequantize %[[A]]
// CHECK-NEXT: %[[B:.*]] = graph.clamp %b
// CHECK-NEXT: %[[DB:.*]] = graph.dequantize %[[B]]
// CHECK-NEXT: %y = graph.concat %[[DA]], %[[DB]]
// REMARK: y: missed raise-relu-above-dequantize: each operand would need its own Relu

// -----

// A bound of 0.33 does not lie on the grid, and the second product has another reader.
func.func @keep_clamps(%x: tensor<2x8x!graph.quant<i8, 0.02, 0>>, %w: tensor<8x4x!graph.quant<i8, 0.01, 0>>) -> (tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4x!graph.quant<i8, 0.04, 7>>) {
  %a = graph.gemm %x, %w : tensor<2x4x!graph.quant<i8, 0.05, 7>>
  %da = graph.dequantize %a : tensor<2x4xf32>
  %y = graph.clamp %da {min = 0.0, max = 0.33} : tensor<2x4xf32>
  %b = graph.gemm %x, %w : tensor<2x4x!graph.quant<i8, 0.04, 7>>
  %db = graph.dequantize %b : tensor<2x4xf32>
  %z = graph.clamp %db {min = 0.0} : tensor<2x4xf32>
  return %y, %z, %b : tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4x!graph.quant<i8, 0.04, 7>>
}
// CHECK-LABEL: @keep_clamps(
// CHECK: %y = graph.clamp %da
// CHECK: %z = graph.clamp %db

// -----

// Upstream: glow OptimizeDequantConcatQuant
func.func @concat(%a: tensor<2x8x!graph.quant<i8, 0.3, 5>>, %b: tensor<2x8x!graph.quant<i8, 0.15, 5>>, %c: tensor<2x8x!graph.quant<i8, 0.1, 5>>, %d: tensor<2x8x!graph.quant<i8, 0.06, 5>>) -> tensor<8x8x!graph.quant<i8, 0.3, 5>> {
  %da = graph.dequantize %a : tensor<2x8xf32>
  %db = graph.dequantize %b : tensor<2x8xf32>
  %dc = graph.dequantize %c : tensor<2x8xf32>
  %dd = graph.dequantize %d : tensor<2x8xf32>
  %all = graph.concat %da, %db, %dc, %dd {axis = 0} : tensor<8x8xf32>
  %y = graph.quantize %all : tensor<8x8x!graph.quant<i8, 0.3, 5>>
  return %y : tensor<8x8x!graph.quant<i8, 0.3, 5>>
}
// CHECK-LABEL: @concat(
// CHECK-NEXT: %[[B:.*]] = graph.rescale %b : tensor<2x8x!graph.quant<i8, 0.3, 5>>
// CHECK-NEXT: %[[C:.*]] = graph.rescale %c
// CHECK-NEXT: %[[D:.*]] = graph.rescale %d
// CHECK-NEXT: %y = graph.concat %a, %[[B]], %[[C]], %[[D]]
// REMARK: y: applied raise-quantize-above-concat

// -----

// Upstream: glow SinkConcatBelowQuantize
func.func @mixed_concat(%a: tensor<1x3x!graph.quant<i8, 0.06, -15>>, %b: tensor<5x3x!graph.quant<i8, 0.06, -14>>, %c: tensor<10x3xf16>) -> tensor<16x3x!graph.quant<i8, 0.06, -15>> {
  %da = graph.dequantize %a : tensor<1x3xf16>
  %sum = graph.add %b, %b : tensor<5x3x!graph.quant<i8, 0.06, -14>>
  %db = graph.dequantize %sum : tensor<5x3xf16>
  %all = graph.concat %da, %db, %c {axis = 0} : tensor<16x3xf16>
  %y = graph.quantize %all : tensor<16x3x!graph.quant<i8, 0.06, -15>>
  return %y : tensor<16x3x!graph.quant<i8, 0.06, -15>>
}
// CHECK-LABEL: @mixed_concat(
// CHECK-NEXT: %sum = graph.add
// CHECK-NEXT: %[[B:.*]] = graph.rescale %sum
// CHECK-NEXT: %[[C:.*]] = graph.quantize %c
// CHECK-NEXT: %y = graph.concat %a, %[[B]], %[[C]]
// REMARK: y: missed raise-quantize-above-concat: it would take 2 more nodes

// -----

func.func @keep_concats(%a: tensor<1x2x!graph.quant<i8, 0.3, 5>>, %x: tensor<1x2xf32>) -> (tensor<2x2x!graph.quant<i8, 0.3, 5>>, tensor<2x2x!graph.quant<i8, [0.3, 0.1], [5], 0>>, tensor<1x4x!graph.quant<i8, 0.3, 5>>, tensor<1x4xf32>) {
  %da = graph.dequantize %a : tensor<1x2xf32>
  %floats = graph.concat %x, %x {axis = 0} : tensor<2x2xf32>
  %y = graph.quantize %floats : tensor<2x2x!graph.quant<i8, 0.3, 5>>
  %rows = graph.concat %da, %x {axis = 0} : tensor<2x2xf32>
  %z = graph.quantize %rows : tensor<2x2x!graph.quant<i8, [0.3, 0.1], [5], 0>>
  %shared = graph.concat %da, %x {axis = 1} : tensor<1x4xf32>
  %w = graph.quantize %shared : tensor<1x4x!graph.quant<i8, 0.3, 5>>
  return %y, %z, %w, %shared : tensor<2x2x!graph.quant<i8, 0.3, 5>>, tensor<2x2x!graph.quant<i8, [0.3, 0.1], [5], 0>>, tensor<1x4x!graph.quant<i8, 0.3, 5>>, tensor<1x4xf32>
}
// CHECK-LABEL: @keep_concats(
// CHECK: %y = graph.quantize %floats
// CHECK: %z = graph.quantize %rows
// CHECK: %w = graph.quantize %shared
