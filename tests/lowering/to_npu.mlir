// RUN: npuc-opt %s --split-input-file --select-engines --verify-numerics | FileCheck %s --check-prefix ENGINES
// RUN: npuc-opt %s --split-input-file --double-buffer --verify-numerics | FileCheck %s --check-prefix DOUBLE
// RUN: npuc-opt %s --split-input-file --lower-to-npu --verify-numerics | FileCheck %s --check-prefix PLACED

func.func @tiles(%x: tensor<16x8xf32>) -> tensor<16x8xf32> {
  %weights = graph.constant 0.5 : tensor<8x8xf32>
  %w = loop.array %weights {strides = [8, 1]} : tensor<8x8xf32>
  %in = loop.array %x {strides = [8, 1]} : tensor<16x8xf32>
  %out = loop.array {strides = [8, 1]} : tensor<16x8xf32>
  loop.nest attributes {pipelined = true} {
    loop.for i = 0 to 16 step 4 {
      %a = loop.buffer [i : i + 4, 0 : 8] {strides = [8, 1], extents = [4, 8]} : tensor<16x8xf32>
      %b = loop.buffer [i : i + 4, 0 : 8] {strides = [8, 1], extents = [4, 8]} : tensor<16x8xf32>
      %c = loop.buffer [i : i + 4, 0 : 8] {strides = [8, 1], extents = [4, 8]} : tensor<16x8xf32>
      loop.copy %a[i : i + 4, 0 : 8] = %in
      loop.compute %b[i : i + 4, 0 : 8, 0 : 8] = (%0 = %a, %1 = %w) {
        %2 = graph.matmul %0, %1 : tensor<16x8xf32>
        graph.yield %2
      }
      loop.compute %c[i : i + 4, 0 : 8] = (%0 = %b) {
        %1 = graph.tanh %0 : tensor<16x8xf32>
        graph.yield %1
      }
      loop.copy %out[i : i + 4, 0 : 8] = %c
    }
  }
  func.return %out : tensor<16x8xf32>
}
// ENGINES-LABEL: @tiles
// ENGINES: %in = npu.dram %x {strides = [8, 1]}
// ENGINES: npu.dma %a
// ENGINES-NEXT: npu.mac %b
// ENGINES: npu.vector %c

// Only the buffers that DMA touches are doubled.
// DOUBLE-LABEL: @tiles
// DOUBLE: %a = loop.buffer {{.*}} copies = 2}
// DOUBLE-NEXT: %b = loop.buffer {{.*}} extents = [4, 8]}
// DOUBLE-NEXT: %c = loop.buffer {{.*}} copies = 2}

// PLACED-LABEL: @tiles
// PLACED: %in = npu.dram {{.*}} address = 0}
// PLACED: %out = npu.dram {{.*}} address = 512}
// PLACED: %a = npu.sram {{.*}} address = 0}
// PLACED-NEXT: %b = npu.sram {{.*}} address = 256}
// PLACED-NEXT: %c = npu.sram {{.*}} address = 384}

// -----

// A ring grows instead. A nest that is not pipelined stays as it is.
func.func @rings(%x: tensor<16x8xf32>) -> tensor<16x8xf32> {
  %in = loop.array %x {strides = [8, 1]} : tensor<16x8xf32>
  %mid = loop.array {strides = [8, 1]} : tensor<16x8xf32>
  loop.nest attributes {pipelined = true} {
    %a = loop.buffer {strides = [8, 1], extents = [3, 8], rolls = 0} : tensor<16x8xf32>
    loop.for i = 0 to 16 step 2 {
      loop.copy %a[i : i + 2, 0 : 8] = %in
      loop.copy %mid[i : i + 2, 0 : 8] = %a
    }
  }
  %out = loop.array {strides = [8, 1]} : tensor<16x8xf32>
  loop.nest {
    %b = loop.buffer {strides = [8, 1], extents = [3, 8], rolls = 0} : tensor<16x8xf32>
    loop.for i = 0 to 16 step 2 {
      loop.copy %b[i : i + 2, 0 : 8] = %mid
      loop.copy %out[i : i + 2, 0 : 8] = %b
    }
  }
  func.return %out : tensor<16x8xf32>
}
// DOUBLE-LABEL: @rings
// DOUBLE: %a = loop.buffer {{.*}} extents = [6, 8], rolls = 0}
// DOUBLE: %b = loop.buffer {{.*}} extents = [3, 8], rolls = 0}

// The dead input's bytes are used again.
// PLACED-LABEL: @rings
// PLACED: %out = npu.dram {{.*}} address = 0}

// -----

// When %a dies it leaves a gap too small for %c, so %b moves up.
func.func @fragments(%x: tensor<16xi8>) -> (tensor<16xi8>, tensor<32xi8>) {
  %a = loop.buffer %x {strides = [1]} : tensor<16xi8>
  %b = loop.buffer {strides = [1]} : tensor<16xi8>
  loop.nest {
    loop.copy %b[0 : 16] = %a
  }
  %c = loop.buffer {strides = [1]} : tensor<32xi8>
  loop.nest {
    loop.copy %c[0 : 32] = %b {steps = [2]}
    loop.copy %c[0 : 32] = 7 {starts = [1], steps = [2], counts = [16]}
  }
  func.return %b, %c : tensor<16xi8>, tensor<32xi8>
}
// PLACED-LABEL: @fragments
// PLACED: %b = npu.sram {{.*}} address = 16}
// PLACED: %c = npu.sram {{.*}} address = 0}
// PLACED: %[[MOVED:.*]] = npu.sram {{.*}} address = 32}
// PLACED-NEXT: loop.nest attributes {label = "move"} {
// PLACED-NEXT: npu.dma %[[MOVED]][0 : 16] = %b
// PLACED: return %[[MOVED]], %c
