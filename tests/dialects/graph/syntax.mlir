// RUN: npuc-opt %s | npuc-opt | filecheck %s

// Attributes print in the order of their declaration, and defaults are left out.
// CHECK-LABEL: @attributes
func.func @attributes(%x: tensor<1x4x8x8xf32>, %w: tensor<4x2x3x3xf32>) {
  // CHECK-NEXT: graph.conv %x, %w {strides = [2, 2], groups = 2} : tensor<1x4x3x3xf32>
  %conv = graph.conv %x, %w {groups = 2, pads = [0, 0, 0, 0], strides = [2, 2]} : tensor<1x4x3x3xf32>
  // CHECK-NEXT: graph.gelu %x : tensor
  %exact = graph.gelu %x {approximate = "none"} : tensor<1x4x8x8xf32>
  // CHECK-NEXT: graph.clamp %x {max = 6.0} : tensor
  %clamp = graph.clamp %x {min = -inf, max = 6.0} : tensor<1x4x8x8xf32>
  // CHECK-NEXT: graph.reduce_max %x {axes = [2, 3], keepdims = false} : tensor<1x4xf32>
  %max = graph.reduce_max %x {axes = [2, 3], keepdims = false} : tensor<1x4xf32>
  return
}

// CHECK-LABEL: @results_and_predicates
func.func @results_and_predicates(%x: tensor<5xf32>, %p: tensor<i1>) {
  // CHECK-NEXT: %top, %top_1 = graph.top_k %x {axis = 0, k = 2} : tensor<2xf32>, tensor<2xi64>
  %top:2 = graph.top_k %x {axis = 0, k = 2} : tensor<2xf32>, tensor<2xi64>
  // CHECK-NEXT: graph.neg %top_1 if %p : tensor<2xi64>
  %neg = graph.neg %top#1 if %p : tensor<2xi64>
  return
}

// CHECK-LABEL: @constants
func.func @constants() {
  // CHECK-NEXT: graph.constant 0.5 : tensor<1000x1000xf16>
  %splat = graph.constant 0.5 : tensor<1000x1000xf16>
  // CHECK-NEXT{LITERAL}: graph.constant [[true, false], [false, true]] : tensor<2x2xi1>
  %mask = graph.constant [[true, false], [false, true]] : tensor<2x2xi1>
  // CHECK-NEXT: graph.constant [-9223372036854775808, 9223372036854775807] : tensor<2xi64>
  %ends = graph.constant [-9223372036854775808, 9223372036854775807] : tensor<2xi64>
  // CHECK-NEXT: graph.constant 18446744073709551615 : tensor<ui64>
  %unsigned = graph.constant 18446744073709551615 : tensor<ui64>
  // CHECK-NEXT: graph.constant [] : tensor<0x3xf64>
  %empty = graph.constant [] : tensor<0x3xf64>
  return
}

// A bare `?` in a result takes the expression that the op infers.
// CHECK-LABEL: @symbols
func.func @symbols(%x: tensor<?x?xf32, #graph.axes<dims = [batch, dim("past + 1")]>>) {
  // CHECK-NEXT: : tensor<?xf32, #graph.axes<dims = [batch * dim("past + 1")]>>
  %flat = graph.reshape %x {shape = [batch * dim("past + 1")]} : tensor<?xf32>
  // CHECK-NEXT: graph.sizes {values = [floordiv(batch + 1, 2), min(batch, 4)], shape = [2]}
  %sizes = graph.sizes {values = [floordiv(2 * batch + 2, 4), min(4, batch)], shape = [2]} : tensor<2xi64>
  return
}

// CHECK-LABEL: @types
// CHECK-SAME: tensor<2x!graph.quant<i8, 0.1, -3>>
// CHECK-SAME: tensor<2x3x!graph.quant<ui8, [0.5, 2.0], [128], 0>>
// CHECK-SAME: tensor<2x3xf32, #graph.axes<align = [1, 8]>>
func.func @types(
    %whole: tensor<2x!graph.quant<i8, 0.1, -3>>,
    %per_axis: tensor<2x3x!graph.quant<ui8, [0.5, 2.0], [128, 128], 0>>,
    %aligned: tensor<2x3xf32, #graph.axes<align = [1, 8]>>) {
  return
}

// CHECK-LABEL: @opaque
func.func @opaque(%x: tensor<4xf32>) {
  // CHECK-NEXT: graph.opaque %x {kind = "NonZero", node = hex("0a0178"), names = ["x"]} : tensor<1x?xi64>
  %y = graph.opaque %x {kind = "NonZero", node = hex("0A0178"), names = ["x"]} : tensor<1x?xi64>
  return
}
