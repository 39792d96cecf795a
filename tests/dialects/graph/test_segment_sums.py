import npuc
import numpy as np
from npuc.formats.text import parse_text


def test_a_row_that_is_not_finite_reaches_only_its_own_segment():
    model = parse_text("""
    func.func @main(%rows: tensor<3x3xf32>, %n: tensor<3xi64>) -> tensor<3x3xf32> {
      %w = graph.constant 1.0 : tensor<3xf32>
      %i = graph.constant [0, 1, 2] : tensor<3xi64>
      %y = graph.sparse_lengths_weighted_sum %rows, %w, %i, %n : tensor<3x3xf32>
      return %y : tensor<3x3xf32>
    }""")
    rows = np.float32([[1, 2, -np.inf], [np.inf, np.nan, np.inf], [4, 5, -np.inf]])
    inputs = {"rows": rows, "n": np.int64([1, 0, 2])}
    wanted = np.float32([rows[0], [0, 0, 0], [np.inf, np.nan, np.nan]])
    for found in (npuc.evaluate(model, inputs), npuc.compile(model).run(inputs)):
        np.testing.assert_array_equal(found["output0"], wanted, strict=True)
