"""The integer primitives, against their definitions in Python's own integers."""

from fractions import Fraction

import numpy as np
import pytest
from npuc.dialects import graph as g
from npuc.dialects.graph.fixed_point import narrow_multiplier, round_away, wide_multiplier


def run(kind, *arrays, **attrs):
    return g.array_of(g.Expander()(kind, *map(np.asarray, arrays), **attrs))


def away(value):
    return int(abs(value) + Fraction(1, 2)) * (1 if value >= 0 else -1)


def rounded_twice(x, multiplier, shift):
    high = (x * multiplier * 2 ** max(31 - shift, 0) + 2**30) >> 31
    return away(Fraction(high, 2 ** max(shift - 31, 0)))


GRIDS = [(np.int8, -128), (np.int8, 5), (np.uint8, 0), (np.uint8, 255), (np.int32, 0)]


@pytest.mark.parametrize(("dtype", "zero"), GRIDS)
def test_two_roundings_in_one_shift(dtype, zero):
    rng = np.random.default_rng(0)
    gains = np.concatenate([2.0 ** rng.uniform(-31, 4, 60), 2.0 ** np.arange(-24, 4), [3 / 64]])
    multiplier, shift = narrow_multiplier(gains)
    bias = rng.integers(-(2**29), 2**29, len(gains), dtype=np.int32)
    # Sums on either side of a tie, and some that saturate.
    ties = (rng.integers(-300, 300, (40, 1)) + 0.5) / gains
    sums = (ties + rng.integers(-2, 3, ties.shape)).clip(-(2**30), 2**30).astype(np.int32)
    attrs = {"element": dtype, "zero_point": zero, "rounding": "double"}
    found = run(g.Requantize, sums - bias, multiplier, shift, bias, **attrs)
    wanted = np.frompyfunc(rounded_twice, 3, 1)(
        *(a.astype(object) for a in (sums, multiplier, shift))
    )
    assert found.tolist() == (wanted + zero).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).tolist()


@pytest.mark.parametrize(
    ("rounding", "multiplier", "wanted"),
    [
        ("single", wide_multiplier, [-1, 0, 0, 1, 127]),
        ("double", narrow_multiplier, [-1, 0, 1, 1, 127]),
    ],
)
def test_roundings_differ_below_a_tie(rounding, multiplier, wanted):
    sums = np.int32([-2, -1, 1, 2, 2**31 - 1])
    found = run(g.Requantize, sums, *multiplier(0.25), element=np.int8, rounding=rounding)
    assert found.tolist() == wanted


@pytest.mark.parametrize(
    ("real", "wanted"),
    [(0.75, (3 << 29, 31)), (1 - 2**-40, (2**30, 30)), (2.0**-32, (2**30, 62)), (1e-12, (0, 62))],
)
def test_nearest_multiplier(real, wanted):
    assert tuple(map(int, narrow_multiplier(real))) == wanted


def test_round_away_is_not_misled_by_adding_a_half():
    assert round_away(np.float32([0.49999997, -0.5, 2.5, 8388609])).tolist() == [0, -1, 3, 8388609]


@pytest.mark.parametrize(
    ("rounding", "wanted"), [("even", [-128, 1, 3, 5, 127]), ("double", [-128, 0, 4, 5, 127])]
)
def test_discretize_rounds_before_it_adds_the_zero_point(rounding, wanted):
    x = np.float32([-np.inf, -2.5, 0.5, 1.5, np.inf])
    assert run(g.Discretize, x, element=np.int8, zero_point=3, rounding=rounding).tolist() == wanted


def test_discretize_saturates_32_bits():
    assert run(g.Discretize, np.float32([3e9, -3e9]), element=np.int32).tolist() == [
        2**31 - 1,
        -(2**31),
    ]


def test_lookup_reads_any_layout():
    table = np.arange(256, dtype=np.int32) * 3
    x = np.arange(-60, 60, dtype=np.int8).reshape(2, 3, 4, 5).transpose(0, 3, 1, 2)[:, ::-1, ::2]
    found = run(g.Lookup, x, table=table.tobytes(), element=np.int32)
    np.testing.assert_array_equal(found, table[x])


@pytest.mark.parametrize("kind", [g.MatMul, g.Conv])
def test_long_sums_are_exact(kind):
    """A float32 would round these: each is odd, and above 2**24."""
    x, w = np.full((1, 3001), 255, np.uint8), np.full((3001, 1), -127, np.int8)
    operands = (x, w) if kind is g.MatMul else (x.reshape(1, -1, 1), w.reshape(1, -1, 1))
    assert run(kind, *operands, element=np.int32, w_zero=126).item() == 3001 * 255 * -253
