// RUN: npuc-opt %s --optimize-graph --operator-fusion | filecheck %s

func.func @main(%x: tensor<1x1x8xf32>) -> tensor<1x1x8xf32> {
  %w = graph.constant [[[1.0, 2.0, 1.0]]] : tensor<1x1x3xf32>
  %gain = graph.constant 0.25 : tensor<f32>
  %padded = graph.pad %x {before = [0, 0, 1], after = [0, 0, 1]} : tensor<1x1x10xf32>
  %conv = graph.conv %padded, %w : tensor<1x1x8xf32>
  %scaled = graph.mul %conv, %gain : tensor<1x1x8xf32>
  %sum = graph.add %scaled, %x : tensor<1x1x8xf32>
  %y = graph.clamp %sum {min = 0.0} : tensor<1x1x8xf32>
  return %y : tensor<1x1x8xf32>
}

// CHECK{LITERAL}: graph.constant [[[0.25, 0.5, 0.25]]]
// CHECK-NEXT: graph.fused "conv_add_relu"
// CHECK-NEXT: graph.conv %{{.*}} {pads = [1, 1]}
