// RUN: npuc-opt %s --split-input-file --verify-diagnostics

builtin.module attributes {npuc.level = "tiles"} {
  func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @+1 {{its loop.take reads a tensor that was since written into}}
    %y = loop.tensor_nest {} {
      %out = loop.empty : tensor<8xf32>
      %low = loop.take %x[0 : 4] into %out
      %high = loop.take %x[4 : 8] into %out
      loop.yield %high
    }
    func.return %y : tensor<8xf32>
  }
}

// -----

builtin.module attributes {npuc.level = "tiles"} {
  func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @+1 {{writes into a tensor that did not start as its own loop.empty}}
    %y = loop.tensor_nest {} {
      %all = loop.take %x[0 : 8] into %x
      loop.yield %all
    }
    func.return %y : tensor<8xf32>
  }
}

// -----

builtin.module attributes {npuc.level = "tiles"} {
  func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @+1 {{writes into a tensor that its loop does not carry}}
    %y = loop.tensor_nest {} {
      %out = loop.empty : tensor<8xf32>
      loop.for %i = 0 to 8 step 4 {
        %some = loop.take %x[%i : %i + 4] into %out
      }
      loop.yield %out
    }
    func.return %y : tensor<8xf32>
  }
}

// -----

builtin.module attributes {npuc.level = "tiles"} {
  func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @+1 {{must yield the next version of each tensor that it carries}}
    %y = loop.tensor_nest {} {
      %out = loop.empty : tensor<8xf32>
      %all = loop.for %i = 0 to 8 step 4 iter_args(%some = %out) {
        loop.yield %x
      }
      loop.yield %all
    }
    func.return %y : tensor<8xf32>
  }
}

// -----

builtin.module attributes {npuc.level = "tiles"} {
  func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @+1 {{must yield tensors that start as a loop.empty outside its loops}}
    %y = loop.tensor_nest {} {
      %all = loop.take %x[0 : 8]
      loop.yield %all
    }
    func.return %y : tensor<8xf32>
  }
}

// -----

builtin.module attributes {npuc.level = "tiles"} {
  func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @+1 {{cannot hold graph.neg}}
    %y = loop.tensor_nest {} {
      %out = loop.empty : tensor<8xf32>
      %n = graph.neg %x : tensor<8xf32>
      loop.yield %out
    }
    func.return %y : tensor<8xf32>
  }
}

// -----

builtin.module attributes {npuc.level = "tiles"} {
  func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
    %y = loop.tensor_nest {} {
      %out = loop.empty : tensor<8xf32>
      // expected-error @+1 {{its box needs 1 ranges, not 2}}
      %all = loop.take %x[0 : 8, 0 : 1] into %out
      loop.yield %all
    }
    func.return %y : tensor<8xf32>
  }
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = loop.tensor_nest {} {
    %e = loop.empty : tensor<4xf32>
    // expected-error @+1 {{IsolatedFromAbove}}
    %t = loop.tile [0 : 4] into %e (%a = %x) {
      %s = graph.add %a, %x : tensor<4xf32>
      graph.yield %s
    }
    loop.yield %t
  }
  return %y : tensor<4xf32>
}
