// RUN: npuc-opt %s --split-input-file --operator-fusion --decompose-kernels --outline-stages --verify-numerics | FileCheck %s

// The copy joins the kernel of the product, which turns the stored tensor itself.
func.func @cache(%q: tensor<1x4xf32>, %past: tensor<7x4xf32>, %new: tensor<1x4xf32>) -> (tensor<1x8xf32>, tensor<8x4xf32>) {
  %keys = graph.concat %past, %new {axis = 0} : tensor<8x4xf32>
  %turned = graph.transpose %keys {perm = [1, 0]} : tensor<4x8xf32>
  %y = graph.matmul %q, %turned : tensor<1x8xf32>
  return %y, %keys : tensor<1x8xf32>, tensor<8x4xf32>
}
// CHECK-LABEL: @cache
// CHECK: %[[STORED:.*]] = graph.stage [[KERNEL:"[a-z_]*" {[^}]*}]]
// CHECK: graph.stage [[KERNEL]] ({{.*}}, %[[KEYS:.*]] = %[[STORED]]) {
// CHECK-NEXT: %[[TURNED:.*]] = graph.transpose %[[KEYS]]
// CHECK-NEXT: graph.matmul %{{.*}}, %[[TURNED]]

// -----

// Many queries go through the keys many times.
func.func @prompt(%q: tensor<9x4xf32>, %past: tensor<7x4xf32>, %new: tensor<1x4xf32>) -> (tensor<9x8xf32>, tensor<8x4xf32>) {
  %keys = graph.concat %past, %new {axis = 0} : tensor<8x4xf32>
  %turned = graph.transpose %keys {perm = [1, 0]} : tensor<4x8xf32>
  %y = graph.matmul %q, %turned : tensor<9x8xf32>
  return %y, %keys : tensor<9x8xf32>, tensor<8x4xf32>
}
// CHECK-LABEL: @prompt
// CHECK: graph.stage "concat"
// CHECK: graph.transpose
// CHECK-NEXT: graph.stage
// CHECK-NEXT: graph.matmul

// -----

// The view that is returned comes after the product, so the copy takes the product's.
func.func @later(%q: tensor<1x4xf32>, %past: tensor<4x7xf32>, %new: tensor<4x1xf32>) -> (tensor<1x8xf32>, tensor<4x8xf32>) {
  %read = graph.concat %past, %new {axis = 1} : tensor<4x8xf32>
  %y = graph.matmul %q, %read : tensor<1x8xf32>
  %kept = graph.concat %past, %new {axis = 1} : tensor<4x8xf32>
  return %y, %kept : tensor<1x8xf32>, tensor<4x8xf32>
}
// CHECK-LABEL: @later
// CHECK: graph.concat
// CHECK-NEXT: %[[STORED:.*]] = graph.stage
// CHECK: graph.stage {{.*}} = %[[STORED]]) {
// CHECK-NEXT: graph.matmul
// CHECK-NOT: graph.concat
