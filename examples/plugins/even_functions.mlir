// RUN: npuc-opt %s --load-plugin %S/even_functions.py --optimize-graph --verify-numerics | filecheck %s
// RUN: npuc-opt %s --load-plugin %S/even_functions.py --count-ops=top=1 2>&1 | filecheck %s --check-prefix TALLY

func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %negated = graph.neg %x : tensor<4xf32>
  %even = graph.cos %negated : tensor<4xf32>
  %negated_again = graph.neg %even : tensor<4xf32>
  %odd = graph.sin %negated_again : tensor<4xf32>
  return %even, %odd : tensor<4xf32>, tensor<4xf32>
}

// CHECK: %even = graph.cos %x
// The sine is odd, so the rule must leave it.
// CHECK-NEXT: %[[NEGATED:.*]] = graph.neg %even
// CHECK-NEXT: graph.sin %[[NEGATED]]

// TALLY: 2 x graph.neg
