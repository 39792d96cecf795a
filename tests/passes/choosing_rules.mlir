// RUN: npuc-opt %s --apply-rules=ids=merge-clamps | FileCheck %s --check-prefix=ALONE
// RUN: npuc-opt %s --optimize-graph --disable merge-clamps | FileCheck %s --check-prefix=WITHOUT
// RUN: not npuc-opt %s --apply-rules=ids=merge-clamp 2>&1 | FileCheck %s --check-prefix=MISSPELT
// RUN: not npuc-opt %s --apply-rules 2>&1 | FileCheck %s --check-prefix=UNNAMED

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %same = graph.identity %x : tensor<4xf32>
  %low = graph.clamp %same {min = 0.0} : tensor<4xf32>
  %y = graph.clamp %low {max = 6.0} : tensor<4xf32>
  return %y : tensor<4xf32>
}
// ALONE: %same = graph.identity %x
// ALONE-NEXT: %y = graph.clamp %same {min = 0.0, max = 6.0}
// WITHOUT: %low = graph.clamp %x {min = 0.0}
// WITHOUT-NEXT: %y = graph.clamp %low {max = 6.0}
// MISSPELT: unknown rule 'merge-clamp'; did you mean 'merge-clamps'?
// UNNAMED: --apply-rules needs the rules' names
