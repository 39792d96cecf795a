// RUN: npuc-opt %s --split-input-file | npuc-opt --split-input-file | filecheck %s

// Layers' names survive, whatever they hold.
func.func @layers(%x: tensor<2xf32> {graph.name = "entrée:0"}) -> tensor<2xf32> {
  %conv_3 = graph.neg %x : tensor<2xf32> loc("/block.0/卷积")
  %conv = graph.neg %conv_3 : tensor<2xf32> loc("say \"hi\"\n\\")
  %0 = graph.neg %conv : tensor<2xf32>
  return %0 : tensor<2xf32>
}
// CHECK-LABEL: @layers(%x: tensor<2xf32> {graph.name = "entrée:0"})
// CHECK-NEXT: %conv_3 = graph.neg %x : tensor<2xf32> loc("/block.0/卷积")
// CHECK-NEXT: %conv = graph.neg %conv_3 : tensor<2xf32> loc("say \22hi\22\0A\\")
// CHECK-NEXT: %0 = graph.neg %conv : tensor<2xf32>{{$}}

// -----

builtin.module attributes {note = #graph.literal<[1, -2.5, "é", hex("00ff"), none, [true]]>} {
  func.func @attributes() {
    return
  }
}
// CHECK: attributes {note = #graph.literal<[1, -2.5, "é", hex("00ff"), none, [true]]>}

// -----

// Stock xDSL corrupts each of these.
func.func @floats() -> tensor<7xf32> {
  %c = graph.constant [-inf, inf, nan, 16777216.0, 0.0, -0.0, 1e-5] : tensor<7xf32>
  return %c : tensor<7xf32>
}
// CHECK: graph.constant [-inf, inf, nan, 1.6777216e+07, 0.0, -0.0, 1.0e-05]

// -----

!image = tensor<?x3xf32, #graph.axes<dims = [batch]>>
func.func @symbols(%x: !image) -> tensor<?x3xf32> {
  %y = graph.concat %x, %x {axis = 0} : tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
// CHECK: graph.concat %x, %x {axis = 0} : tensor<?x3xf32, #graph.axes<dims = [2 * batch]>>

// -----

// A region's names end with it.
func.func @regions(%x: tensor<2xf32>) -> tensor<2xf32> {
  %a = graph.fused "neg" (%x = %x) {
    %y = graph.neg %x : tensor<2xf32>
    graph.yield %y
  } : tensor<2xf32>
  %y = graph.abs %a : tensor<2xf32>
  return %y : tensor<2xf32>
}
// CHECK: %a = graph.fused "neg" (%x_1 = %x) {
// CHECK-NEXT: %y = graph.neg %x_1
// CHECK: %y_1 = graph.abs %a
