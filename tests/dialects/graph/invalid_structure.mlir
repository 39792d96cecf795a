// RUN: npuc-opt %s --split-input-file --verify-diagnostics

// Functions and fused regions.

// expected-error @+1 {{'func.func' must end in func.return}}
func.func @f(%x: tensor<2xf32>) {
}

// -----

// expected-error @+1 {{returns 0 values, not 1}}
func.func @f() -> tensor<2xf32> {
  return
}

// -----

// expected-error @+1 {{returns tensor<2xf32>, not tensor<3xf32>}}
func.func @f(%x: tensor<2xf32>) -> tensor<3xf32> {
  return %x : tensor<2xf32>
}

// -----

// expected-error @+1 {{'graph.constant' must be inside a function}}
%c = graph.constant 0.0 : tensor<f32>

// -----

func.func @f() {
  // expected-error @+1 {{'func.return' must be the last op of its block}}
  return
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{'builtin.module' must not be inside a function}}
  builtin.module {
  }
  return
}

// -----

// The error gives the line even when the op has a layer's name.
func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{its region must end in graph.yield}}
  %r = graph.fused "neg" (%a = %x) {
    %n = graph.neg %a : tensor<2xf32>
  } : tensor<2xf32> loc("layer")
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{yields other types than it returns}}
  %r = graph.fused "" (%a = %x) {
    graph.yield %a
  } : tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  %r = graph.fused "neg" (%a = %x) {
    // expected-error @+1 {{%x is not defined before this use}}
    %n = graph.neg %x : tensor<2xf32>
    graph.yield %n
  } : tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{cannot hold graph.fused}}
  %r = graph.fused "outer" (%a = %x) {
    %s = graph.fused "inner" (%b = %a) {
      graph.yield %b
    } : tensor<2xf32>
    graph.yield %s
  } : tensor<2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{its value must be #graph.data<...>}}
  %r = "graph.constant"() <{value = 3}> : () -> tensor<3xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{lacks its predicate}}
  %r = "graph.range"() <{count = 3, predicated}> : () -> tensor<3xi64>
  return
}
