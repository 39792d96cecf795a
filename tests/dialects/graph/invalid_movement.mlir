// RUN: npuc-opt %s --split-input-file --verify-diagnostics

// Views and indexed reads.

func.func @f(%x: tensor<6xf32>) {
  // expected-error @+1 {{cannot reshape [6] to [2, 2]}}
  %r = graph.reshape %x {shape = [2, 2]} : tensor<2x2xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3x!graph.quant<i8, [0.5, 2.0], [0], 0>>) {
  // expected-error @+1 {{would split or merge the quantised axis}}
  %r = graph.reshape %x {shape = [6]} : tensor<6xi8>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{[0, 0] is not a permutation of 2 axes}}
  %r = graph.transpose %x {perm = [0, 0]} : tensor<2x2xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{needs one entry for each axis}}
  %r = graph.tile %x {repeats = [2]} : tensor<2x4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{a step is zero}}
  %r = graph.slice %x {starts = [0], sizes = [2], steps = [0]} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{reads outside its operand}}
  %r = graph.slice %x {starts = [3], sizes = [2]} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %y: tensor<2x2xf32>) {
  // expected-error @+1 {{operands must have one rank}}
  %r = graph.concat %x, %y {axis = 0} : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>, %y: tensor<2x3xf32>) {
  // expected-error @+1 {{operands differ on axis 1}}
  %r = graph.concat %x, %y {axis = 0} : tensor<4x2xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>) {
  // expected-error @+1 {{3 groups do not divide the axis}}
  %r = graph.channel_shuffle %x {groups = 3} : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs rank 4 and a positive block size}}
  %r = graph.depth_to_space %x {blocksize = 2} : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>) {
  // expected-error @+1 {{the block does not divide the channels}}
  %r = graph.depth_to_space %x {blocksize = 3} : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>) {
  // expected-error @+1 {{needs rank 4 and a positive block size}}
  %r = graph.space_to_depth %x {blocksize = 0} : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x8x8xf32>) {
  // expected-error @+1 {{the block does not divide the image}}
  %r = graph.space_to_depth %x {blocksize = 3} : tensor<1x4x8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{indices must be integers}}
  %r = graph.gather %x, %x : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>, %y: tensor<2xi64>) {
  // expected-error @+1 {{the indices must have the data's rank}}
  %r = graph.gather_elements %x, %y : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>, %y: tensor<2x3xi64>) {
  // expected-error @+1 {{the indices outgrow the data}}
  %r = graph.gather_elements %x, %y : tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %y: tensor<1xi64>) {
  // expected-error @+1 {{'batch_dims' is out of range}}
  %r = graph.gather_nd %x, %y {batch_dims = 1} : tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>, %y: tensor<3x1xi64>) {
  // expected-error @+1 {{the batch axes differ}}
  %r = graph.gather_nd %x, %y {batch_dims = 1} : tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %y: tensor<2xi64>) {
  // expected-error @+1 {{has too many coordinates}}
  %r = graph.gather_nd %x, %y : tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<3xi8>) {
  // expected-error @+1 {{its value 300 does not fit int8}}
  %r = graph.pad %x {before = [1], after = [0], value = 300} : tensor<4xi8>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error @+1 {{the scale 1e-09 does not suit its axis}}
  %r = graph.resize %x {sizes = [5], scales = [1.0e-9], mode = "linear", antialias = true} : tensor<5xf32>
  return
}
