// RUN: npuc-opt %s --split-input-file --folding --remarks 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t

// Upstream: glow constantFoldWholeFunction
func.func @arithmetic(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = graph.constant [1.0, 2.0] : tensor<2xf32>
  %1 = graph.constant [3.0, 4.0] : tensor<2xf32>
  %a = graph.add %0, %1 : tensor<2xf32>
  %2 = graph.constant 2.0 : tensor<2xf32>
  %c = graph.mul %a, %2 : tensor<2xf32>
  %y = graph.add %x, %c : tensor<2xf32>
  return %y : tensor<2xf32>
}
// CHECK-LABEL: @arithmetic(
// CHECK-NEXT: %c = graph.constant [8.0, 12.0] : tensor<2xf32>
// CHECK-NEXT: %y = graph.add %x, %c : tensor<2xf32>
// CHECK-NEXT: return %y :

// -----

func.func @every_result() -> (tensor<2xf32>, tensor<2xi64>) {
  %0 = graph.constant [3.0, 9.0, 5.0] : tensor<3xf32>
  %v, %i = graph.top_k %0 {axis = 0, k = 2} : tensor<2xf32>, tensor<2xi64>
  return %v, %i : tensor<2xf32>, tensor<2xi64>
}
// CHECK-LABEL: @every_result(
// CHECK-NEXT: %v = graph.constant [9.0, 5.0] : tensor<2xf32>
// CHECK-NEXT: %i = graph.constant [1, 2] : tensor<2xi64>
// CHECK-NEXT: return %v, %i :

// -----

// Upstream: glow constantFoldWithLowering
func.func @small_tile() -> tensor<2x2xf32> {
  %0 = graph.constant [[5.0, 4.0]] : tensor<1x2xf32>
  %t = graph.tile %0 {repeats = [2, 1]} : tensor<2x2xf32>
  return %t : tensor<2x2xf32>
}
// CHECK-LABEL: @small_tile(
// CHECK-NEXT: %t = graph.constant {{\[}}[5.0, 4.0], [5.0, 4.0]] : tensor<2x2xf32>
// CHECK-NEXT: return %t :

// -----

func.func @integers_divide_towards_zero() -> tensor<3xi64> {
  %0 = graph.constant [-7, 7, 27021597764222979] : tensor<3xi64>
  %1 = graph.constant [2, -2, 3] : tensor<3xi64>
  %q = graph.div %0, %1 : tensor<3xi64>
  return %q : tensor<3xi64>
}
// CHECK-LABEL: @integers_divide_towards_zero(
// CHECK-NEXT: %q = graph.constant [-3, -3, 9007199254740993] : tensor<3xi64>
// CHECK-NEXT: return %q :

// -----

func.func @static_sizes_and_ranges(%x: tensor<?xf32, #graph.axes<dims = [batch]>>) -> (tensor<2xi64>, tensor<3xi64>, tensor<2xi64>) {
  %s = graph.sizes {values = [2, 3], shape = [2]} : tensor<2xi64>
  %r = graph.range {count = 3, start = 1} : tensor<3xi64>
  %dynamic = graph.sizes {values = [batch, 3], shape = [2]} : tensor<2xi64>
  return %s, %r, %dynamic : tensor<2xi64>, tensor<3xi64>, tensor<2xi64>
}
// CHECK-LABEL: @static_sizes_and_ranges(
// CHECK-NEXT: %s = graph.constant [2, 3] : tensor<2xi64>
// CHECK-NEXT: %r = graph.constant [1, 2, 3] : tensor<3xi64>
// CHECK-NEXT: %dynamic = graph.sizes {values = [batch, 3], shape = [2]} : tensor<2xi64>
// CHECK-NEXT: return %s, %r, %dynamic :

// -----

func.func @large_tile_stays() -> tensor<512x256xf32> {
  %0 = graph.constant [[5.0, 4.0]] : tensor<1x2xf32>
  %t = graph.tile %0 {repeats = [512, 128]} : tensor<512x256xf32>
  return %t : tensor<512x256xf32>
}
// CHECK-LABEL: @large_tile_stays(
// CHECK: %t = graph.tile %{{.*}} {repeats = [512, 128]} :
// CHECK-NEXT: return %t :
// REMARK: t: missed fold-constants: the model would grow by 524280 bytes

// -----

func.func @large_table_stays() -> tensor<4096xi64> {
  %r = graph.range {count = 4096} : tensor<4096xi64>
  return %r : tensor<4096xi64>
}
// CHECK-LABEL: @large_table_stays(
// CHECK-NEXT: %r = graph.range {count = 4096} :
// CHECK-NEXT: return %r :
// REMARK: r: missed fold-constants: the model would grow by 32768 bytes

// -----

// Not evaluated: the index is out of range.
func.func @failing_op_stays() -> tensor<1xf32> {
  %0 = graph.constant [1.0, 2.0] : tensor<2xf32>
  %1 = graph.constant 5 : tensor<1xi64>
  %y = graph.gather %0, %1 : tensor<1xf32>
  return %y : tensor<1xf32>
}
// CHECK-LABEL: @failing_op_stays(
// CHECK: %y = graph.gather %{{.*}}, %{{.*}} :
// CHECK-NEXT: return %y :
// REMARK: y: missed fold-constants: y: index 5 is out of bounds for axis 0 with size 2

// -----

func.func @weights_stay_as_they_are_stored() -> (tensor<3x!graph.quant<i8, 0.5, 0>>, tensor<3xf32>) {
  %0 = graph.constant [2.1, 0.2, -1.2] : tensor<3xf32>
  %q = graph.quantize %0 : tensor<3x!graph.quant<i8, 0.5, 0>>
  %1 = graph.constant [1, 2, 3] : tensor<3x!graph.quant<i8, 0.5, 0>>
  %d = graph.dequantize %1 : tensor<3xf32>
  return %q, %d : tensor<3x!graph.quant<i8, 0.5, 0>>, tensor<3xf32>
}
// CHECK-LABEL: @weights_stay_as_they_are_stored(
// CHECK: %q = graph.quantize %{{.*}} :
// CHECK: %d = graph.dequantize %{{.*}} :
// CHECK-NEXT: return %q, %d :

// -----

// Upstream: glow transposeConstant transposeConstantWithPredicate dceBeforeOptimizeTranpose
func.func @transposed_constant(%p: tensor<1xi1>) -> tensor<3x2xf32> {
  %c = graph.constant [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]] : tensor<2x3xf32>
  %dead = graph.add %c, %c : tensor<2x3xf32>
  %t = graph.transpose %c {perm = [1, 0]} if %p : tensor<3x2xf32>
  %save = graph.identity %t if %p : tensor<3x2xf32>
  return %save : tensor<3x2xf32>
}
// CHECK-LABEL: @transposed_constant(
// CHECK-NEXT: %t = graph.constant {{\[}}[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]] : tensor<3x2xf32>
// CHECK-NEXT: %save = graph.identity %t if %p : tensor<3x2xf32>
// CHECK-NEXT: return %save :

// -----

// Upstream: glow transposeQuantizeConstant ReshapeQuantizeConstant
func.func @through_quantize() -> tensor<6x!graph.quant<i8, 0.2, 0>> {
  %0 = graph.constant [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]] : tensor<2x3xf32>
  %q = graph.quantize %0 : tensor<2x3x!graph.quant<i8, 0.2, 0>>
  %t = graph.transpose %q {perm = [1, 0]} : tensor<3x2x!graph.quant<i8, 0.2, 0>>
  %r = graph.reshape %t {shape = [6]} : tensor<6x!graph.quant<i8, 0.2, 0>>
  return %r : tensor<6x!graph.quant<i8, 0.2, 0>>
}
// CHECK-LABEL: @through_quantize(
// CHECK-NEXT: %0 = graph.constant [1.0, 4.0, 2.0, 5.0, 3.0, 6.0] : tensor<6xf32>
// CHECK-NEXT: %r = graph.quantize %0 : tensor<6x!graph.quant<i8, 0.2, 0>>
// CHECK-NEXT: return %r :

// -----

func.func @through_dequantize_per_axis() -> tensor<3x2xf32> {
  %0 = graph.constant [[1, 2, 3], [4, 5, 6]] : tensor<2x3x!graph.quant<i8, [0.5, 2.0], [0], 0>>
  %d = graph.dequantize %0 : tensor<2x3xf32>
  %t = graph.transpose %d {perm = [1, 0]} : tensor<3x2xf32>
  return %t : tensor<3x2xf32>
}
// CHECK-LABEL: @through_dequantize_per_axis(
// CHECK-NEXT: %0 = graph.constant {{\[}}[1, 4], [2, 5], [3, 6]] : tensor<3x2x!graph.quant<i8, [0.5, 2.0], [0], 1>>
// CHECK-NEXT: %t = graph.dequantize %0 : tensor<3x2xf32>
// CHECK-NEXT: return %t :

// -----

func.func @through_both() -> tensor<1x2xf32> {
  %0 = graph.constant [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]] : tensor<2x3xf32>
  %q = graph.quantize %0 : tensor<2x3x!graph.quant<i8, [0.5, 2.0], [0], 0>>
  %d = graph.dequantize %q : tensor<2x3xf32>
  %s = graph.slice %d {starts = [1, 1], sizes = [1, 2]} : tensor<1x2xf32>
  return %s : tensor<1x2xf32>
}
// CHECK-LABEL: @through_both(
// CHECK-NEXT: %0 = graph.constant {{\[}}[5.0, 6.0]] : tensor<1x2xf32>
// CHECK-NEXT: %1 = graph.quantize %0 : tensor<1x2x!graph.quant<i8, [2.0], [0], 0>>
// CHECK-NEXT: %s = graph.dequantize %1 : tensor<1x2xf32>
// CHECK-NEXT: return %s :

// -----

func.func @shared_dequantize_stays() -> (tensor<2x3xf32>, tensor<3x2xf32>) {
  %0 = graph.constant [[1, 2, 3], [4, 5, 6]] : tensor<2x3x!graph.quant<i8, 0.5, 0>>
  %d = graph.dequantize %0 : tensor<2x3xf32>
  %t = graph.transpose %d {perm = [1, 0]} : tensor<3x2xf32>
  return %d, %t : tensor<2x3xf32>, tensor<3x2xf32>
}
// CHECK-LABEL: @shared_dequantize_stays(
// CHECK: %d = graph.dequantize %{{.*}} :
// CHECK-NEXT: %t = graph.transpose %d {perm = [1, 0]} :
// CHECK-NEXT: return %d, %t :

// -----

func.func @reshape_of_the_quantised_axis_stays() -> tensor<6xf32> {
  %0 = graph.constant [[1, 2, 3], [4, 5, 6]] : tensor<2x3x!graph.quant<i8, [0.5, 2.0], [0], 0>>
  %d = graph.dequantize %0 : tensor<2x3xf32>
  %r = graph.reshape %d {shape = [6]} : tensor<6xf32>
  return %r : tensor<6xf32>
}
// CHECK-LABEL: @reshape_of_the_quantised_axis_stays(
// CHECK: %d = graph.dequantize %{{.*}} :
// CHECK-NEXT: %r = graph.reshape %d {shape = [6]} :
// CHECK-NEXT: return %r :
// REMARK: r: missed fold-layout-of-constant: would split or merge the quantised axis

// -----

// Upstream: glow transposeQuantizeConstantWithAlignment
func.func @alignments() -> tensor<3x2x!graph.quant<i8, 1.0, 0>, #graph.axes<align = [1, 32]>> {
  %0 = graph.constant [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]] : tensor<2x3xf32>
  %q = graph.quantize %0 : tensor<2x3x!graph.quant<i8, 1.0, 0>, #graph.axes<align = [1, 8]>>
  %t = graph.transpose %q {perm = [1, 0]} : tensor<3x2x!graph.quant<i8, 1.0, 0>, #graph.axes<align = [1, 32]>>
  return %t : tensor<3x2x!graph.quant<i8, 1.0, 0>, #graph.axes<align = [1, 32]>>
}
// CHECK-LABEL: @alignments(
// CHECK-NEXT: %0 = graph.constant {{\[}}[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]] : tensor<3x2xf32, #graph.axes<align = [1, 32]>>
// CHECK-NEXT: %t = graph.quantize %0 : tensor<3x2x!graph.quant<i8, 1.0, 0>, #graph.axes<align = [1, 32]>>
// CHECK-NEXT: return %t :

// -----

// Upstream: glow SliceOfSplatNode SliceOfSplatNodeChain
func.func @huge_splat() -> tensor<3x4xf32> {
  %s = graph.constant 7.0 : tensor<1000x1000x1000xf32>
  %t = graph.transpose %s {perm = [2, 0, 1]} : tensor<1000x1000x1000xf32>
  %e = graph.neg %t : tensor<1000x1000x1000xf32>
  %r = graph.reshape %e {shape = [1000000, 1000]} : tensor<1000000x1000xf32>
  %a = graph.slice %r {starts = [5, 15], sizes = [94, 73]} : tensor<94x73xf32>
  %c = graph.slice %a {starts = [1, 1], sizes = [3, 4]} : tensor<3x4xf32>
  return %c : tensor<3x4xf32>
}
// CHECK-LABEL: @huge_splat(
// CHECK-NEXT: %c = graph.constant -7.0 : tensor<3x4xf32>
// CHECK-NEXT: return %c :

// -----

// Not evaluated: the sum has a billion terms.
func.func @huge_splat_is_not_reduced() -> tensor<1x1x1xf32> {
  %0 = graph.constant 7.0 : tensor<1000x1000x1000xf32>
  %y = graph.reduce_sum %0 {axes = [0, 1, 2]} : tensor<1x1x1xf32>
  return %y : tensor<1x1x1xf32>
}
// CHECK-LABEL: @huge_splat_is_not_reduced(
// CHECK: %y = graph.reduce_sum %{{.*}} {axes = [0, 1, 2]} :
// CHECK-NEXT: return %y :
// REMARK: y: missed fold-constants: a large splat would be spelt out

// -----

// Upstream: glow ClipOfSplatNode ReshapeAfterSplat
func.func @shared_splat() -> (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>, tensor<16xf32>) {
  %s = graph.constant 5.0 : tensor<4x4xf32>
  %up = graph.clamp %s {min = 10.0, max = 15.0} : tensor<4x4xf32>
  %down = graph.clamp %s {min = 0.0, max = 2.0} : tensor<4x4xf32>
  %r = graph.reshape %s {shape = [16]} : tensor<16xf32>
  return %s, %up, %down, %r : tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>, tensor<16xf32>
}
// CHECK-LABEL: @shared_splat(
// CHECK-NEXT: %s = graph.constant 5.0 : tensor<4x4xf32>
// CHECK-NEXT: %up = graph.constant 10.0 : tensor<4x4xf32>
// CHECK-NEXT: %down = graph.constant 2.0 : tensor<4x4xf32>
// CHECK-NEXT: %r = graph.constant 5.0 : tensor<16xf32>
// CHECK-NEXT: return %s, %up, %down, %r :

// -----

// Upstream: glow foldQuantizeIntoSplat foldDequantizeIntoSplat foldQuantizeIntoSplatMultipleUsers
func.func @quantised_splat() -> (tensor<4xf32>, tensor<4x!graph.quant<i8, 2.0, 0>>, tensor<4xf32>, tensor<4x!graph.quant<i8, 0.01, 0>>) {
  %s = graph.constant 6.9 : tensor<4xf32>
  %q = graph.quantize %s : tensor<4x!graph.quant<i8, 2.0, 0>>
  %d = graph.dequantize %q : tensor<4xf32>
  %saturated = graph.quantize %s : tensor<4x!graph.quant<i8, 0.01, 0>>
  return %s, %q, %d, %saturated : tensor<4xf32>, tensor<4x!graph.quant<i8, 2.0, 0>>, tensor<4xf32>, tensor<4x!graph.quant<i8, 0.01, 0>>
}
// CHECK-LABEL: @quantised_splat(
// CHECK-NEXT: %s = graph.constant 6.9 : tensor<4xf32>
// CHECK-NEXT: %q = graph.constant 3 : tensor<4x!graph.quant<i8, 2.0, 0>>
// CHECK-NEXT: %d = graph.constant 6.0 : tensor<4xf32>
// CHECK-NEXT: %saturated = graph.constant 127 : tensor<4x!graph.quant<i8, 0.01, 0>>
// CHECK-NEXT: return %s, %q, %d, %saturated :

// -----

func.func @dynamic_splat(%x: tensor<?x4xf32, #graph.axes<dims = [batch]>>) -> tensor<4x?xf32, #graph.axes<dims = [batch]>> {
  %0 = graph.constant 3.0 : tensor<f32>
  %s = graph.expand %0 {shape = [batch, 4]} : tensor<?x4xf32, #graph.axes<dims = [batch]>>
  %t = graph.transpose %s {perm = [1, 0]} : tensor<4x?xf32, #graph.axes<dims = [batch]>>
  %1 = graph.constant 2.0 : tensor<f32>
  %y = graph.mul %t, %1 : tensor<4x?xf32, #graph.axes<dims = [batch]>>
  return %y : tensor<4x?xf32, #graph.axes<dims = [batch]>>
}
// CHECK-LABEL: @dynamic_splat(
// CHECK-NEXT: %0 = graph.constant 6.0 : tensor<f32>
// CHECK-NEXT: %y = graph.expand %0 {shape = [4, batch]} : tensor<4x?xf32, #graph.axes<dims = [batch]>>
// CHECK-NEXT: return %y :

// -----

func.func @unequal_splats() -> tensor<3xf32> {
  %0 = graph.constant 1.0 : tensor<2xf32>
  %1 = graph.constant 2.0 : tensor<1xf32>
  %y = graph.concat %0, %1 {axis = 0} : tensor<3xf32>
  return %y : tensor<3xf32>
}
// CHECK-LABEL: @unequal_splats(
// CHECK-NEXT: %y = graph.constant [1.0, 1.0, 2.0] : tensor<3xf32>
// CHECK-NEXT: return %y :

// -----

func.func @columns_of_a_rowwise_table_stay() -> tensor<1x9xf32> {
  %table = graph.constant [[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0, 56, 0, 188]] : tensor<1x14x!graph.rowwise<f16>>
  %real = graph.rowwise_dequantize %table : tensor<1x10xf32>
  %y = graph.slice %real {starts = [0, 1], sizes = [1, 9]} : tensor<1x9xf32>
  return %y : tensor<1x9xf32>
}
// CHECK-LABEL: @columns_of_a_rowwise_table_stay(
// CHECK: %y = graph.slice %real
