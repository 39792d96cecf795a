// RUN: npuc-opt %s --split-input-file --conversions --remarks 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t

// Upstream: glow optimizeConversion_i32_i64_i32
func.func @round_trip(%x: tensor<3xi32>) -> tensor<3xi32> {
  %a = graph.cast %x : tensor<3xi64>
  %y = graph.cast %a : tensor<3xi32>
  return %y : tensor<3xi32>
}
// CHECK-LABEL: @round_trip(
// CHECK-NEXT: return %x :

// -----

func.func @wider_middle(%x: tensor<3xf16>, %c: tensor<3xi1>) -> (tensor<3xf64>, tensor<3xf32>) {
  %a = graph.cast %x : tensor<3xf32>
  %y = graph.cast %a : tensor<3xf64>
  %k = graph.cast %c : tensor<3xi64>
  %z = graph.cast %k : tensor<3xf32>
  return %y, %z : tensor<3xf64>, tensor<3xf32>
}
// CHECK-LABEL: @wider_middle(
// CHECK-NEXT: %y = graph.cast %x :
// CHECK-NEXT: %z = graph.cast %c :
// CHECK-NEXT: return %y, %z :

// -----

func.func @through_half(%x: tensor<3xf32>) -> tensor<3xf32> {
  %a = graph.cast %x : tensor<3xf16>
  %y = graph.cast %a : tensor<3xf32>
  return %y : tensor<3xf32>
}
// CHECK-LABEL: @through_half(
// CHECK-NEXT: %a = graph.cast %x :
// CHECK-NEXT: %y = graph.cast %a :
// CHECK-NEXT: return %y :
// REMARK: y: missed merge-casts: float16 does not hold every float32

// -----

func.func @through_integer(%x: tensor<3xf32>) -> tensor<3xi1> {
  %a = graph.cast %x : tensor<3xi64>
  %y = graph.cast %a : tensor<3xi1>
  return %y : tensor<3xi1>
}
// CHECK-LABEL: @through_integer(
// CHECK-NEXT: %a = graph.cast %x :
// CHECK-NEXT: %y = graph.cast %a :
// CHECK-NEXT: return %y :
// REMARK: y: missed merge-casts: int64 does not hold every float32

// -----

func.func @through_unsigned(%x: tensor<3xi8>) -> tensor<3xi32> {
  %a = graph.cast %x : tensor<3xui8>
  %y = graph.cast %a : tensor<3xi32>
  return %y : tensor<3xi32>
}
// CHECK-LABEL: @through_unsigned(
// CHECK-NEXT: %a = graph.cast %x :
// CHECK-NEXT: %y = graph.cast %a :
// CHECK-NEXT: return %y :
// REMARK: y: missed merge-casts: uint8 does not hold every int8

// -----

func.func @through_double(%x: tensor<3xi64>) -> tensor<3xi64> {
  %a = graph.cast %x : tensor<3xf64>
  %y = graph.cast %a : tensor<3xi64>
  return %y : tensor<3xi64>
}
// CHECK-LABEL: @through_double(
// CHECK-NEXT: %a = graph.cast %x :
// CHECK-NEXT: %y = graph.cast %a :
// CHECK-NEXT: return %y :
// REMARK: y: missed merge-casts: float64 does not hold every int64

// -----

func.func @through_float_to_narrower(%x: tensor<3xi16>) -> tensor<3xi8> {
  %a = graph.cast %x : tensor<3xf32>
  %y = graph.cast %a : tensor<3xi8>
  return %y : tensor<3xi8>
}
// CHECK-LABEL: @through_float_to_narrower(
// CHECK-NEXT: %a = graph.cast %x :
// CHECK-NEXT: %y = graph.cast %a :
// CHECK-NEXT: return %y :
// REMARK: y: missed merge-casts: a float out of the range of int8 does not wrap as an integer does
