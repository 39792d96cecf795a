// RUN: npuc-opt %s --split-input-file --verify-diagnostics

// Elementwise ops, products, windows, reductions and norms.

func.func @f(%x: tensor<2xi32>) {
  // expected-error @+1 {{does not take i32}}
  %r = graph.exp %x : tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{has min 2.0 and max 1.0}}
  %r = graph.clamp %x {min = 2.0, max = 1.0} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{the condition must be i1}}
  %r = graph.where %x, %x, %x : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{does not take quantised types}}
  %r = graph.cast %x : tensor<2x!graph.quant<i8, 0.5, 0>>
  return
}

// -----

func.func @f(%x: tensor<2xi32>) {
  // expected-error @+1 {{takes floats}}
  %r = graph.quantize %x : tensor<2x!graph.quant<i8, 0.5, 0>>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs a quantised result type}}
  %r = graph.quantize %x : tensor<2xi8>
  return
}

// -----

func.func @f(%x: tensor<2xi8>) {
  // expected-error @+1 {{takes a quantised type}}
  %r = graph.dequantize %x : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2x!graph.quant<i8, 0.5, 0>>) {
  // expected-error @+1 {{gives floats}}
  %r = graph.dequantize %x : tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<2xi8>) {
  // expected-error @+1 {{takes a quantised type}}
  %r = graph.rescale %x : tensor<2x!graph.quant<i8, 0.5, 0>>
  return
}

// -----

func.func @f(%x: tensor<2xi8>) {
  // expected-error @+1 {{needs a quantised operand or result}}
  %r = graph.reinterpret %x : tensor<2xi8>
  return
}

// -----

func.func @f(%x: tensor<2x!graph.quant<i8, 0.5, 0>>) {
  // expected-error @+1 {{cannot change the storage from int8}}
  %r = graph.reinterpret %x : tensor<2xui8>
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{does not take scalars}}
  %r = graph.matmul %x, %x : tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<2x2xi1>) {
  // expected-error @+1 {{does not take i1}}
  %r = graph.matmul %x, %x : tensor<2x2xi1>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot multiply [2, 3] by [2, 3]}}
  %r = graph.matmul %x, %x : tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>, %y: tensor<2x2xi8>) {
  // expected-error @+1 {{operands must have one element type}}
  %r = graph.matmul %x, %y : tensor<2x2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{takes matrices}}
  %r = graph.gemm %x, %x : tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot multiply [2, 3] by [2, 3]}}
  %r = graph.gemm %x, %x : tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1xf32>, %y: tensor<2x2xf32>) {
  // expected-error @+1 {{the bias must broadcast to the product}}
  %r = graph.gemm %x, %x, %y : tensor<1x1xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>, %y: tensor<4x3x1x1xf32>) {
  // expected-error @+1 {{has 4 input channels, not 3}}
  %r = graph.conv %x, %y : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>, %y: tensor<4x4x1xf32>) {
  // expected-error @+1 {{the kernel does not match the input's rank}}
  %r = graph.conv %x, %y : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>, %y: tensor<3x2x1x1xf32>) {
  // expected-error @+1 {{2 groups do not divide the output channels}}
  %r = graph.conv %x, %y {groups = 2} : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>, %y: tensor<4x4x1x1xf32>, %z: tensor<3xf32>) {
  // expected-error @+1 {{the bias needs one element for each output channel}}
  %r = graph.conv %x, %y, %z : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>, %y: tensor<3x4x1x1xf32>) {
  // expected-error @+1 {{input channels}}
  %r = graph.conv_transpose %x, %y : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>) {
  // expected-error @+1 {{needs one entry for each image axis}}
  %r = graph.max_pool %x {kernel = [2, 2], strides = [2]} : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>) {
  // expected-error @+1 {{sizes, strides and dilations must be positive}}
  %r = graph.max_pool %x {kernel = [2, 2], strides = [0, 2]} : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>) {
  // expected-error @+1 {{pads must not be negative}}
  %r = graph.max_pool %x {kernel = [2, 2], pads = [0, 0, 0, -1]} : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x4x!graph.quant<i8, 0.5, 0>>) {
  // expected-error @+1 {{does not take quantised types}}
  %r = graph.sum_pool %x {kernel = [2]} : tensor<1x1x3xi32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{axes must ascend}}
  %r = graph.reduce_sum %x {axes = [1, 0]} : tensor<1x1xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{takes one axis}}
  %r = graph.arg_max %x {axes = [0, 1]} : tensor<1x1xi64>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{'k' is longer than the axis}}
  %r = graph.arg_top_k %x {axis = 0, k = 3} : tensor<3xi64>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>, %y: tensor<3xf32>) {
  // expected-error @+1 {{needs one float for each channel}}
  %r = graph.batch_norm %x, %y, %y, %y, %y : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<2xi32>) {
  // expected-error @+1 {{takes floats}}
  %r = graph.layer_norm %x, %x {axis = 0} : tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %y: tensor<2x2xf32>) {
  // expected-error @+1 {{the scale and bias must broadcast to the input}}
  %r = graph.layer_norm %x, %y {axis = 0} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs a channel axis}}
  %r = graph.instance_norm %x, %x, %x : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>, %y: tensor<3xf32>) {
  // expected-error @+1 {{needs one parameter for each channel}}
  %r = graph.instance_norm %x, %y, %y : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>, %y: tensor<4xf32>) {
  // expected-error @+1 {{3 groups do not divide the channels}}
  %r = graph.group_norm %x, %y, %y {groups = 3} : tensor<1x4x8x8xf32>
  return
}
