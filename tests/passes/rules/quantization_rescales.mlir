// RUN: npuc-opt %s --split-input-file --quantization --lossy | FileCheck %s
// RUN: npuc-opt %s --split-input-file --quantization --remarks 2>&1 >%t | FileCheck %s --check-prefix=SAFE

// Without --lossy, only the exact rule fires in this file.
// SAFE-NOT: applied {{merge|rescale|clamp|cast}}
// SAFE: applied sink-rescale
// SAFE-NOT: applied {{merge|rescale|clamp|cast}}

// Upstream: glow dceQuantization
func.func @chains(%x: tensor<3x5x!graph.quant<i8, 0.3, 15>>, %f: tensor<3x5xf32>) -> (tensor<3x5x!graph.quant<i8, 0.1, 1>>, tensor<3x5x!graph.quant<i8, 0.1, 1>>, tensor<3x5x!graph.quant<i8, 0.1, 1>>) {
  %add = graph.add %x, %x : tensor<3x5x!graph.quant<i8, 0.3, 15>>
  %a = graph.rescale %add : tensor<3x5x!graph.quant<i8, 0.2, 0>>
  %y = graph.rescale %a : tensor<3x5x!graph.quant<i8, 0.1, 1>>
  %b = graph.rescale %x : tensor<3x5x!graph.quant<i8, 0.2, 0>>
  %z = graph.rescale %b : tensor<3x5x!graph.quant<i8, 0.1, 1>>
  %c = graph.quantize %f : tensor<3x5x!graph.quant<i8, 0.2, 0>>
  %w = graph.rescale %c : tensor<3x5x!graph.quant<i8, 0.1, 1>>
  return %y, %z, %w : tensor<3x5x!graph.quant<i8, 0.1, 1>>, tensor<3x5x!graph.quant<i8, 0.1, 1>>, tensor<3x5x!graph.quant<i8, 0.1, 1>>
}
// CHECK-LABEL: @chains(
// CHECK-NEXT: %y = graph.add %x, %x : tensor<3x5x!graph.quant<i8, 0.1, 1>>
// CHECK-NEXT: %z = graph.rescale %x : tensor<3x5x!graph.quant<i8, 0.1, 1>>
// CHECK-NEXT: %w = graph.quantize %f : tensor<3x5x!graph.quant<i8, 0.1, 1>>
// CHECK-NEXT: return

// -----

// Upstream: glow mergeRescaleIntoDequantize
func.func @into_dequantize(%x: tensor<4x10x!graph.quant<i8, 0.5, 11>>) -> tensor<4x10xf32> {
  %r = graph.rescale %x : tensor<4x10x!graph.quant<i8, 0.03, 5>>
  %y = graph.dequantize %r : tensor<4x10xf32>
  return %y : tensor<4x10xf32>
}
// CHECK-LABEL: @into_dequantize(
// CHECK-NEXT: %y = graph.dequantize %x
// CHECK-NEXT: return

// -----

// Upstream: glow FuseRescaleIntoArithmetic
func.func @into_arithmetic(%a: tensor<10x!graph.quant<i8, 0.4, 0>>, %b: tensor<10x!graph.quant<i8, 0.3, 0>>) -> (tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 2.0, 1>>) {
  %add = graph.add %a, %b : tensor<10x!graph.quant<i8, 1.0, 0>>
  %add.y = graph.rescale %add : tensor<10x!graph.quant<i8, 2.0, 1>>
  %sub = graph.sub %a, %b : tensor<10x!graph.quant<i8, 1.0, 0>>
  %sub.y = graph.rescale %sub : tensor<10x!graph.quant<i8, 2.0, 1>>
  %div = graph.div %a, %b : tensor<10x!graph.quant<i8, 1.0, 0>>
  %div.y = graph.rescale %div : tensor<10x!graph.quant<i8, 2.0, 1>>
  %mul = graph.mul %a, %b : tensor<10x!graph.quant<i8, 1.0, 0>>
  %mul.y = graph.rescale %mul : tensor<10x!graph.quant<i8, 2.0, 1>>
  %min = graph.min %a, %b : tensor<10x!graph.quant<i8, 1.0, 0>>
  %min.y = graph.rescale %min : tensor<10x!graph.quant<i8, 2.0, 1>>
  %max = graph.max %a, %b : tensor<10x!graph.quant<i8, 1.0, 0>>
  %max.y = graph.rescale %max : tensor<10x!graph.quant<i8, 2.0, 1>>
  return %add.y, %sub.y, %div.y, %mul.y, %min.y, %max.y : tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 2.0, 1>>
}
// CHECK-LABEL: @into_arithmetic(
// CHECK-NEXT: %add.y = graph.add %a, %b : tensor<10x!graph.quant<i8, 2.0, 1>>
// CHECK-NEXT: %sub.y = graph.sub %a, %b : tensor<10x!graph.quant<i8, 2.0, 1>>
// CHECK-NEXT: %div.y = graph.div %a, %b : tensor<10x!graph.quant<i8, 2.0, 1>>
// CHECK-NEXT: %mul.y = graph.mul %a, %b : tensor<10x!graph.quant<i8, 2.0, 1>>
// CHECK-NEXT: %min.y = graph.min %a, %b : tensor<10x!graph.quant<i8, 2.0, 1>>
// CHECK-NEXT: %max.y = graph.max %a, %b : tensor<10x!graph.quant<i8, 2.0, 1>>

// -----

// Upstream: glow FuseRescaleUpIntoMatMul FuseRescaleIntoMatMul
func.func @around_matmul(%a: tensor<4x4x!graph.quant<i8, 0.4, 0>>, %b: tensor<4x4x!graph.quant<i8, 0.3, 0>>) -> tensor<4x4x!graph.quant<i8, 2.0, 1>> {
  %ra = graph.rescale %a : tensor<4x4x!graph.quant<i8, 2.0, 1>>
  %rb = graph.rescale %b : tensor<4x4x!graph.quant<i8, 2.0, 1>>
  %p = graph.matmul %ra, %rb : tensor<4x4x!graph.quant<i8, 1.0, 0>>
  %y = graph.rescale %p : tensor<4x4x!graph.quant<i8, 2.0, 1>>
  return %y : tensor<4x4x!graph.quant<i8, 2.0, 1>>
}
// CHECK-LABEL: @around_matmul(
// CHECK-NEXT: %y = graph.matmul %a, %b : tensor<4x4x!graph.quant<i8, 2.0, 1>>
// CHECK-NEXT: return

// -----

// Upstream: glow FuseRescaleUpIntoSparseLengthsWeightedSum
func.func @into_segment_sums(%data: tensor<3x!graph.quant<i8, 0.5, 0>>, %weights: tensor<8x!graph.quant<i8, 0.5, 0>>) -> tensor<4x!graph.quant<i8, 2.0, 1>> {
  %indices = graph.constant [1, 0, 2, 0, 1, 2, 2, 0] : tensor<8xi64>
  %lengths = graph.constant [3, 0, 3, 2] : tensor<4xi32>
  %sums = graph.sparse_lengths_weighted_sum %data, %weights, %indices, %lengths : tensor<4x!graph.quant<i8, 0.5, 0>>
  %y = graph.rescale %sums : tensor<4x!graph.quant<i8, 2.0, 1>>
  return %y : tensor<4x!graph.quant<i8, 2.0, 1>>
}
// CHECK-LABEL: @into_segment_sums(
// CHECK: %y = graph.sparse_lengths_weighted_sum %data, %weights, %indices, %lengths : tensor<4x!graph.quant<i8, 2.0, 1>>
// CHECK-NEXT: return

// -----

// Upstream: glow fuseRescaleIntoConv
func.func @around_conv(%x: tensor<1x3x5x6x!graph.quant<i8, 0.5, 10>>, %w: tensor<4x3x3x3x!graph.quant<i8, 0.5, 10>>, %b: tensor<4x!graph.quant<i8, 0.5, 10>>) -> tensor<1x4x3x4x!graph.quant<i8, 0.4, 37>> {
  %rx = graph.rescale %x : tensor<1x3x5x6x!graph.quant<i8, 0.1, -25>>
  %rw = graph.rescale %w : tensor<4x3x3x3x!graph.quant<i8, 0.2, 0>>
  %rb = graph.rescale %b : tensor<4x!graph.quant<i8, 0.3, 25>>
  %conv = graph.conv %rx, %rw, %rb : tensor<1x4x3x4x!graph.quant<i8, 0.7, -3>>
  %y = graph.rescale %conv : tensor<1x4x3x4x!graph.quant<i8, 0.4, 37>>
  return %y : tensor<1x4x3x4x!graph.quant<i8, 0.4, 37>>
}
// CHECK-LABEL: @around_conv(
// CHECK-NEXT: %y = graph.conv %x, %w, %b : tensor<1x4x3x4x!graph.quant<i8, 0.4, 37>>
// CHECK-NEXT: return

// -----

// Upstream: glow MultipleUsersRescaleCombineNoOpt
func.func @keep_shared_producer(%a: tensor<10x!graph.quant<i8, 0.4, 0>>, %b: tensor<10x!graph.quant<i8, 0.3, 0>>) -> (tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 1.0, 0>>) {
  %add = graph.add %a, %b : tensor<10x!graph.quant<i8, 1.0, 0>>
  %y = graph.rescale %add : tensor<10x!graph.quant<i8, 2.0, 1>>
  return %y, %add : tensor<10x!graph.quant<i8, 2.0, 1>>, tensor<10x!graph.quant<i8, 1.0, 0>>
}
// CHECK-LABEL: @keep_shared_producer(
// CHECK-NEXT: %add = graph.add %a, %b
// CHECK-NEXT: %y = graph.rescale %add

// -----

// Upstream: glow mergeRescaleWithArithmeticNode mergeRescaleWithRelu
func.func @into_consumers(%x: tensor<8x!graph.quant<i8, 0.5, 11>>) -> (tensor<8x!graph.quant<i8, 0.3, 11>>, tensor<8x!graph.quant<i8, 0.4, 11>>) {
  %a = graph.rescale %x : tensor<8x!graph.quant<i8, 0.4, 11>>
  %add = graph.add %a, %a : tensor<8x!graph.quant<i8, 0.4, 11>>
  %b = graph.rescale %add : tensor<8x!graph.quant<i8, 0.3, 11>>
  %y = graph.mul %b, %b : tensor<8x!graph.quant<i8, 0.3, 11>>
  %relu = graph.clamp %a {min = 0.0} : tensor<8x!graph.quant<i8, 0.4, 11>>
  return %y, %relu : tensor<8x!graph.quant<i8, 0.3, 11>>, tensor<8x!graph.quant<i8, 0.4, 11>>
}
// CHECK-LABEL: @into_consumers(
// CHECK-NEXT: %[[SUM:.*]] = graph.add %x, %x
// CHECK-NEXT: %y = graph.mul %[[SUM]], %[[SUM]] : tensor<8x!graph.quant<i8, 0.3, 11>>
// CHECK-NEXT: %relu = graph.clamp %x {min = 0.0} : tensor<8x!graph.quant<i8, 0.4, 11>>

// -----

// Upstream: glow sinkRescaledQuantizedNode
func.func @sink(%x: tensor<4x10x!graph.quant<i8, 0.5, 11>>) -> tensor<1x2x1x1x!graph.quant<i8, 0.3, 9>> {
  %a = graph.rescale %x : tensor<4x10x!graph.quant<i8, 0.4, 10>>
  %slice = graph.slice %a {starts = [0, 0], sizes = [2, 4]} : tensor<2x4x!graph.quant<i8, 0.4, 10>>
  %image = graph.reshape %slice {shape = [1, 2, 2, 2]} : tensor<1x2x2x2x!graph.quant<i8, 0.4, 10>>
  %b = graph.rescale %image : tensor<1x2x2x2x!graph.quant<i8, 0.3, 9>>
  %t = graph.transpose %b {perm = [0, 2, 3, 1]} : tensor<1x2x2x2x!graph.quant<i8, 0.3, 9>>
  %y = graph.max_pool %t {kernel = [2, 2]} : tensor<1x2x1x1x!graph.quant<i8, 0.3, 9>>
  return %y : tensor<1x2x1x1x!graph.quant<i8, 0.3, 9>>
}
// CHECK-LABEL: @sink(
// CHECK-NEXT: graph.slice %x
// CHECK-NEXT: graph.reshape
// CHECK-NEXT: graph.transpose
// CHECK-NEXT: %[[POOL:.*]] = graph.max_pool {{.*}} : tensor<1x2x1x1x!graph.quant<i8, 0.5, 11>>
// CHECK-NEXT: %y = graph.rescale %[[POOL]]
// CHECK-NEXT: return

// -----

// An average does not keep order, a scale for each row does not fit the reshaped axes, and a
// Rescale fuses with the table before it.
func.func @keep_in_place(%x: tensor<1x1x2x2x!graph.quant<i8, 0.5, 11>>, %z: tensor<2x2x!graph.quant<i8, [0.5, 0.2], [0], 0>>) -> (tensor<1x1x1x1x!graph.quant<i8, 0.3, 9>>, tensor<4x!graph.quant<i8, 0.3, 9>>, tensor<4x!graph.quant<i8, 0.3, 9>>) {
  %a = graph.rescale %x : tensor<1x1x2x2x!graph.quant<i8, 0.3, 9>>
  %mean = graph.average_pool %a {kernel = [2, 2]} : tensor<1x1x1x1x!graph.quant<i8, 0.3, 9>>
  %b = graph.rescale %z : tensor<2x2x!graph.quant<i8, 0.3, 9>>
  %flat = graph.reshape %b {shape = [4]} : tensor<4x!graph.quant<i8, 0.3, 9>>
  %tanh = graph.tanh %x : tensor<1x1x2x2x!graph.quant<i8, 0.01, 0>>
  %c = graph.rescale %tanh : tensor<1x1x2x2x!graph.quant<i8, 0.3, 9>>
  %after = graph.reshape %c {shape = [4]} : tensor<4x!graph.quant<i8, 0.3, 9>>
  return %mean, %flat, %after : tensor<1x1x1x1x!graph.quant<i8, 0.3, 9>>, tensor<4x!graph.quant<i8, 0.3, 9>>, tensor<4x!graph.quant<i8, 0.3, 9>>
}
// CHECK-LABEL: @keep_in_place(
// CHECK: %mean = graph.average_pool %a
// CHECK: %flat = graph.reshape %b
// CHECK: %after = graph.reshape %c

// -----

// Upstream: glow OptimizeOutIntermediateConversionsTest
func.func @casts(%x: tensor<8xf32>, %n: tensor<8xi32>) -> (tensor<8x!graph.quant<i8, 0.01, 0>>, tensor<8x!graph.quant<i16, 0.01, 0>>, tensor<8x!graph.quant<i8, 0.01, 0>>) {
  %half = graph.cast %x : tensor<8xf16>
  %y = graph.quantize %half : tensor<8x!graph.quant<i8, 0.01, 0>>
  %fine = graph.quantize %half : tensor<8x!graph.quant<i16, 0.01, 0>>
  %real = graph.cast %n : tensor<8xf32>
  %whole = graph.quantize %real : tensor<8x!graph.quant<i8, 0.01, 0>>
  return %y, %fine, %whole : tensor<8x!graph.quant<i8, 0.01, 0>>, tensor<8x!graph.quant<i16, 0.01, 0>>, tensor<8x!graph.quant<i8, 0.01, 0>>
}
// CHECK-LABEL: @casts(
// CHECK: %y = graph.quantize %x
// CHECK: %fine = graph.quantize %half
// CHECK: %whole = graph.quantize %real

// -----

// The range -63.5 to 64 becomes 0 to 63.75, so the scale halves.
// Upstream: glow OptimizeDequantizeClipTest_QuantParamChanges
func.func @clamp_after(%x: tensor<8xf32>) -> tensor<8xf32> {
  %q = graph.quantize %x : tensor<8x!graph.quant<ui8, 0.5, 127>>
  %d = graph.dequantize %q : tensor<8xf32>
  %y = graph.clamp %d {min = 0.0, max = 63.75} : tensor<8xf32>
  return %y : tensor<8xf32>
}
// CHECK-LABEL: @clamp_after(
// CHECK-NEXT: %[[Q:.*]] = graph.quantize %x : tensor<8x!graph.quant<ui8, 0.25, 0>>
// CHECK-NEXT: %y = graph.dequantize %[[Q]]
// CHECK-NEXT: return

// -----

// Upstream: glow OptimizeClipQuantizeTest_QuantParamChanges
func.func @clamp_before(%x: tensor<8xf32>, %a: tensor<2x2x!graph.quant<i8, 0.5, 0>>) -> (tensor<8xf32>, tensor<2x2xf32>) {
  %c = graph.clamp %x {min = -0.75, max = 100.0} : tensor<8xf32>
  %q = graph.quantize %c : tensor<8x!graph.quant<i8, 0.5, 1>>
  %y = graph.dequantize %q : tensor<8xf32>
  %fc = graph.gemm %a, %a : tensor<2x2x!graph.quant<i8, 1.0, 76>>
  %d = graph.dequantize %fc : tensor<2x2xf32>
  %relu = graph.clamp %d {min = 0.0} : tensor<2x2xf32>
  return %y, %relu : tensor<8xf32>, tensor<2x2xf32>
}
// CHECK-LABEL: @clamp_before(
// CHECK-NEXT: %[[Q:.*]] = graph.quantize %x : tensor<8x!graph.quant<i8, 0.25, -125>>
// CHECK-NEXT: %y = graph.dequantize %[[Q]]
// CHECK-NEXT: %[[FC:.*]] = graph.gemm %a, %a : tensor<2x2x!graph.quant<i8, 0.2, -128>>
// CHECK-NEXT: %relu = graph.dequantize %[[FC]]

// -----

// A grid must hold zero, and neither an input nor an output can change its type.
func.func @keep_grids(%x: tensor<8xf32>, %q: tensor<8x!graph.quant<i8, 0.5, 0>>) -> (tensor<8xf32>, tensor<8xf32>, tensor<8x!graph.quant<i8, 0.5, 0>>) {
  %a = graph.quantize %x : tensor<8x!graph.quant<i8, 0.5, 0>>
  %da = graph.dequantize %a : tensor<8xf32>
  %positive = graph.clamp %da {min = 1.0} : tensor<8xf32>
  %dq = graph.dequantize %q : tensor<8xf32>
  %input = graph.clamp %dq {min = 0.0} : tensor<8xf32>
  %c = graph.clamp %x {min = 0.0} : tensor<8xf32>
  %output = graph.quantize %c : tensor<8x!graph.quant<i8, 0.5, 0>>
  return %positive, %input, %output : tensor<8xf32>, tensor<8xf32>, tensor<8x!graph.quant<i8, 0.5, 0>>
}
// CHECK-LABEL: @keep_grids(
// CHECK: %positive = graph.clamp %da
// CHECK: %input = graph.clamp %dq
// CHECK: %output = graph.quantize %c
