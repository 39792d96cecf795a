// RUN: npuc-opt %s --load-plugin %S/snake.py --optimize-graph --operator-fusion | filecheck %s
// RUN: npuc run %s --load-plugin %S/snake.py --sram 4K --checked | filecheck %s --check-prefix NPU
// RUN: npuc-opt %s --load-plugin %S/snake.py -o %t.onnx
// RUN: npuc-opt %t.onnx --load-plugin %S/snake.py | filecheck %s --check-prefix ONNX

func.func @main(%x: tensor<64x32xf32>, %w: tensor<32x32xf32>) -> (tensor<64x32xf32>, tensor<f32>) {
  %product = graph.matmul %x, %w : tensor<64x32xf32>
  %y = example.snake %product {alpha = 0.5} : tensor<64x32xf32>
  %one = graph.constant 1.0 : tensor<f32>
  %folded = example.snake %one : tensor<f32>
  return %y, %folded : tensor<64x32xf32>, tensor<f32>
}

// CHECK: graph.fused "matmul_snake"
// CHECK: example.snake %{{.*}} {alpha = 0.5}
// CHECK: graph.constant 1.70807
// CHECK-NOT: example.snake

// NPU: matmul_snake
// NPU: agree with the unoptimised graph

// ONNX: example.snake %{{.*}} {alpha = 0.5}
