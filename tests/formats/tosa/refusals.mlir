// RUN: npuc-opt %s --split-input-file --verify-diagnostics --convert-graph-to-tosa

func.func @no_such_op(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'graph.mod' has no TOSA form}}
  %y = graph.mod %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @no_such_type(%x: tensor<4xi32>) -> tensor<4xf32> {
  // expected-error @+1 {{'graph.cast' has no TOSA form: TOSA has no float64}}
  %wide = graph.cast %x : tensor<4xf64>
  %y = graph.cast %wide : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @long_product(%x: tensor<4xi64>) -> tensor<4xi64> {
  // expected-error @+1 {{'graph.mul' has no TOSA form: its result may outgrow TOSA's 32 bits}}
  %y = graph.mul %x, %x : tensor<4xi64>
  return %y : tensor<4xi64>
}

// -----

func.func @long_constant(%x: tensor<4xi64>) -> tensor<4xi1> {
  %far = graph.constant 4294967296 : tensor<i64>
  // expected-error @+1 {{'graph.equal' has no TOSA form: one of its constants outgrows 32 bits}}
  %y = graph.equal %x, %far : tensor<4xi1>
  return %y : tensor<4xi1>
}

// -----

func.func @many_axes(%x: tensor<128xf32>) -> tensor<128xf32> {
  %split = graph.reshape %x {shape = [2, 2, 2, 2, 2, 2, 2]} : tensor<2x2x2x2x2x2x2xf32>
  %turned = graph.transpose %split {perm = [6, 5, 4, 3, 2, 1, 0]} : tensor<2x2x2x2x2x2x2xf32>
  // expected-error @+1 {{'graph.reshape' has no TOSA form: it needs 7 axes, and TOSA has 6}}
  %y = graph.reshape %turned {shape = [128]} : tensor<128xf32>
  return %y : tensor<128xf32>
}

// -----

func.func @growing(%n: tensor<i64>, %x: tensor<2xf32>) -> tensor<?x2xf32> {
  // expected-error @+1 {{'graph.loop' has no TOSA form: its sizes depend on the data}}
  %all = graph.loop %i to %n (%a = %x) {
    graph.yield %a
  } : tensor<?x2xf32>
  return %all : tensor<?x2xf32>
}

// -----

func.func @endless(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{its 1000000 turns would unroll to over 100,000 ops}}
  %y = graph.loop %i {carried = 1, trips = 1000000} (%h = %x) {
    %next = graph.tanh %h : tensor<2xf32>
    graph.yield %next
  } : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @only_padding(%x: tensor<1x1x1x1xf32>, %w: tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32> {
  // expected-error @+1 {{its windows lie wholly in the padding}}
  %y = graph.conv %x, %w {strides = [4, 4], pads = [2, 2, 0, 0]} : tensor<1x1x1x1xf32>
  return %y : tensor<1x1x1x1xf32>
}
