// RUN: npuc-opt %s --split-input-file --verify-diagnostics

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs a stride for each axis}}
  %t = loop.buffer {strides = [1]} : tensor<4x4xf32>
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{its strides make elements share a place}}
  %t = loop.buffer {strides = [2, 1]} : tensor<4x4xf32>
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{cannot hold tensor<4x4xf32>}}
  %t = loop.array %x {strides = [1]} : tensor<16xf32>
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{rolls along an axis that it lacks}}
  %t = loop.buffer {strides = [1], rolls = 1} : tensor<4xf32>
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  %t = loop.buffer {strides = [4, 1]} : tensor<4x4xf32>
  // expected-error @+1 {{reaches outside its operand}}
  %v = loop.view %t {offset = 13, strides = [1]} : tensor<4xf32>
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  %t = loop.buffer {strides = [4, 1]} : tensor<4x4xf32>
  // expected-error @+1 {{must be inside a loop.nest}}
  loop.copy %t[0 : 4, 0 : 4] = 0.0
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  loop.nest {
    // expected-error @+1 {{its step must be positive}}
    loop.for i = 0 to 4 step 0 {
    }
  }
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  %t = loop.buffer {strides = [4, 1]} : tensor<4x4xf32>
  loop.nest {
    // expected-error @+1 {{'i' is not the index of an enclosing loop}}
    loop.copy %t[i : i + 1, 0 : 4] = 0.0
  }
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  %t = loop.buffer {strides = [4, 1]} : tensor<4x4xf32>
  loop.nest {
    // expected-error @+1 {{its box needs 2 ranges, not 1}}
    loop.copy %t[0 : 4] = 0.0
  }
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  %t = loop.buffer {strides = [4, 1]} : tensor<4x4xf32>
  loop.nest {
    // expected-error @+1 {{its operands must be buffers, arrays or views}}
    loop.copy %t[0 : 4, 0 : 4] = %x
  }
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  %t = loop.buffer {strides = [4, 1]} : tensor<4x4xf32>
  loop.nest {
    // expected-error @+1 {{its source does not fit its target}}
    loop.copy %t[0 : 4, 0 : 4] = %t {starts = [1, 0]}
  }
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  %t = loop.buffer {strides = [4, 1]} : tensor<4x4xf32>
  loop.nest {
    // expected-error @+1 {{more than one anchor}}
    loop.compute %t[0 : 4, 0 : 4, 0 : 4] = (%0 = %t) {
      %1 = graph.matmul %0, %0 : tensor<4x4xf32>
      %2 = graph.matmul %1, %0 : tensor<4x4xf32>
      graph.yield %2
    }
  }
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  %t = loop.buffer {strides = [4, 1]} : tensor<4x4xf32>
  loop.nest {
    // expected-error @+1 {{nothing may follow a partial reduction}}
    loop.compute %t[0 : 4, 0 : 4, 0 : 2] = (%0 = %t) {
      %1 = graph.matmul %0, %0 : tensor<4x4xf32>
      %2 = graph.neg %1 : tensor<4x4xf32>
      graph.yield %2
    }
  }
  func.return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  %t = loop.buffer {strides = [4, 1]} : tensor<4x4xf32>
  loop.nest {
    // expected-error @+1 {{cannot hold graph.softmax}}
    loop.compute %t[0 : 4, 0 : 4] = (%0 = %t) {
      %1 = graph.softmax %0 {axis = 1} : tensor<4x4xf32>
      graph.yield %1
    }
  }
  func.return
}
