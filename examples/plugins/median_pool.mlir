// RUN: npuc-opt %s --load-plugin %S/median_pool.py --operator-fusion | filecheck %s
// RUN: npuc run %s --load-plugin %S/median_pool.py --sram 4K --checked | filecheck %s --check-prefix NPU
// RUN: npuc-opt %s --load-plugin %S/median_pool.py -o %t.onnx
// RUN: npuc-opt %t.onnx --load-plugin %S/median_pool.py | filecheck %s --check-prefix ONNX

// The image is eight times the SRAM, so the op runs in tiles with halos.
func.func @main(%x: tensor<1x2x64x64xf32>) -> tensor<1x2x64x64xf32> {
  %median = example.median_pool %x {kernel = [3, 3], pads = [1, 1, 1, 1]} : tensor<1x2x64x64xf32>
  %y = graph.clamp %median {min = 0.0} : tensor<1x2x64x64xf32>
  return %y : tensor<1x2x64x64xf32>
}

// CHECK: graph.fused "median_pool_relu"

// NPU: median_pool_relu
// NPU: agree with the unoptimised graph

// ONNX: example.median_pool %{{.*}} {pads = [1, 1, 1, 1], kernel = [3, 3]}
