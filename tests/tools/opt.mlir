// Passes run in the order of their flags, however they are given.
// RUN: npuc-opt %s --cleanup -p 'apply-rules{ids=merge-clamps},operator-fusion' --clamps=lossy \
// RUN:   --print-ir-after-all --timing -o %t.mlir 2>&1 | filecheck %s
// RUN: npuc-opt < %t.mlir | filecheck %s --check-prefix STDIN
// RUN: npuc-opt %s --clamps --disable merge-clamps | filecheck %s --check-prefix DISABLED
// RUN: npuc-opt %s --clamps --remarks --verify-numerics 2>&1 | filecheck %s --check-prefix REMARK
// RUN: npuc-opt --list-passes | filecheck %s --check-prefix LIST

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %low = graph.clamp %x {min = 0.0} : tensor<4xf32>
  %both = graph.clamp %low {max = 6.0} : tensor<4xf32> loc("act/clip")
  return %both : tensor<4xf32>
}

// CHECK: IR after cleanup
// CHECK-COUNT-2: graph.clamp
// CHECK: IR after apply-rules
// CHECK: graph.clamp %x {min = 0.0, max = 6.0}
// CHECK: IR after operator-fusion
// CHECK: IR after clamps
// CHECK: ms read
// CHECK: ms operator-fusion
// CHECK: ms total

// STDIN: graph.clamp %x {min = 0.0, max = 6.0} : tensor<4xf32> loc("act/clip")

// DISABLED-COUNT-2: graph.clamp

// REMARK: clamps: verified on seeded inputs after 1 rewrite(s): the outputs are equal
// REMARK: act/clip: applied merge-clamps

// LIST: --apply-rules {{.*}}Run only the rules
// LIST-NEXT: ids=
// LIST: --lower-to-loop
// LIST: --lower-to-npu
// LIST: --operator-fusion
// LIST: --optimize-graph
