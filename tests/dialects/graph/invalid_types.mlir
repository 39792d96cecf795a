// RUN: npuc-opt %s --split-input-file --verify-diagnostics

// Types and constants.

func.func @f() {
  // expected-error @+1 {{rank 17 is above the limit of 16}}
  %r = graph.constant 0.0 : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{is above the limit of 64 GiB}}
  %r = graph.constant 0.0 : tensor<1048576x1048576xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{is above the limit of 64 GiB}}
  %r = graph.constant 0.0 : tensor<0x99999999999999999999xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a tensor needs a rank}}
  %r = graph.constant 0.0 : tensor<*xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{bf16 is not an element type of the graph dialect}}
  %r = graph.constant 0.0 : tensor<2xbf16>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{expected #graph.axes<...>}}
  %r = graph.constant 0.0 : tensor<2xf32, 7>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{#graph.axes takes 'dims' and 'align'}}
  %r = graph.constant 0.0 : tensor<2xf32, #graph.axes<order = [0]>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{expected one entry in 'dims' for each '?'}}
  %r = graph.constant 0.0 : tensor<?xf32, #graph.axes<dims = [m, n]>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{has a negative size}}
  %r = graph.constant 0.0 : tensor<?xf32, #graph.axes<dims = [-1]>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{expected one alignment for each axis}}
  %r = graph.constant 0.0 : tensor<2xf32, #graph.axes<align = [1, 8]>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{alignments must be positive}}
  %r = graph.constant 0.0 : tensor<2xf32, #graph.axes<align = [0]>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a quantised type is stored in integers}}
  %r = graph.constant 0 : tensor<2x!graph.quant<f32, 0.5, 0>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{scales must be positive and finite}}
  %r = graph.constant 0 : tensor<2x!graph.quant<i8, 0.0, 0>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a zero point does not fit int8}}
  %r = graph.constant 0 : tensor<2x!graph.quant<i8, 0.5, 128>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{expected a scale and a zero point}}
  %r = graph.constant 0 : tensor<2x!graph.quant<i8, 0.5>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{expected one zero point for each scale}}
  %r = graph.constant 0 : tensor<3x!graph.quant<i8, [0.5, 0.5, 0.5], [0, 0], 0>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{expected one scale for each index of axis 0}}
  %r = graph.constant 0 : tensor<3x!graph.quant<i8, [0.5, 0.5], [0], 0>>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a constant is a ranked tensor}}
  %r = graph.constant 0 : i32
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs a static shape}}
  %r = graph.constant 0.0 : tensor<?xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the data has shape [3], not [2]}}
  %r = graph.constant [1, 2, 3] : tensor<2xi32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the data is not an array of int32}}
  %r = graph.constant [[1], [2, 3]] : tensor<2xi32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the data is not an array of int8}}
  %r = graph.constant 300 : tensor<2xi8>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the data is not an array of int32}}
  %r = graph.constant 1.5 : tensor<2xi32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the data is not an array of float32}}
  %r = graph.constant 1.0e39 : tensor<2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the data is not an array of float32}}
  %r = graph.constant none : tensor<2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the data is not an array of float32}}
  %r = graph.constant ["1.5"] : tensor<1xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{names 'w0', but this text has no weights file}}
  %r = graph.constant "w0" : tensor<100xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{expected one value for each element}}
  %r = graph.sizes {values = [1, 2], shape = [3]} : tensor<3xi64>
  return
}
