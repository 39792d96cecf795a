// RUN: npuc-opt %s --split-input-file --verify-diagnostics

// What every op checks: its attributes, its operands and its result type.

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{attribute 'axis' is missing}}
  %r = graph.softmax %x : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{unknown attribute 'axes'; did you mean 'axis'?}}
  %r = graph.softmax %x {axis = 0, axes = 0} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{attribute 'axis' is given twice}}
  %r = graph.softmax %x {axis = 0, axis = 0} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{attribute 'axis' must be an integer, not 0.5}}
  %r = graph.softmax %x {axis = 0.5} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{attribute 'alpha' must be a number}}
  %r = graph.elu %x {alpha = "one"} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{must be true or false}}
  %r = graph.cum_sum %x {axis = 0, reverse = 0.5} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{must be a string}}
  %r = graph.gelu %x {approximate = 1} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{unknown value 'tan'; did you mean 'tanh'?}}
  %r = graph.gelu %x {approximate = "tan"} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{attribute 'perm' must be a list}}
  %r = graph.transpose %x {perm = 0} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{names a size that only the data decides}}
  %r = graph.reshape %x {shape = [?]} : tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{expected an integer or a symbol, found 0.5}}
  %r = graph.reshape %x {shape = [n + 0.5]} : tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{must be bytes}}
  %r = graph.opaque %x {kind = "Op", node = "text", names = ["x"]} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs one name for each operand}}
  %r = graph.opaque %x {kind = "Op", node = hex("00")} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{'graph.add' takes 2 operands, not 1}}
  %r = graph.add %x : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{takes 2 to 3 operands, not 1}}
  %r = graph.conv %x : tensor<2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{takes 1 or more operands, not 0}}
  %r = graph.concat {axis = 0} : tensor<2xf32>
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{works on ranked tensors, not i32}}
  %r = graph.neg %x : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{the result type is tensor<2xf32>, not tensor<3xf32>}}
  %r = graph.neg %x : tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{has 1 result(s), not 2}}
  %r:2 = graph.neg %x : tensor<2xf32>, tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %y: tensor<2xf16>) {
  // expected-error @+1 {{operands must have one element type, not f32, f16}}
  %r = graph.add %x, %y : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  // expected-error @+1 {{shapes [2] and [3] do not broadcast}}
  %r = graph.add %x, %y : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{axis 1 is out of range for rank 1}}
  %r = graph.softmax %x {axis = 1} : tensor<2xf32>
  return
}
