"""The tuned kernels at their edges: every type, rounding and size that takes another path."""

import npuc
import numpy as np
import pytest
from c_programs import TARGETS, built, seeds
from graph_building import module_of
from npuc.dialects import graph as g
from npuc.dialects.graph.fixed_point import narrow_multiplier, wide_multiplier


class Layers:
    """Independent layers in primitives, so that one build tries many."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def bytes(self, dtype, *shape):
        """Now and then all at one extreme, where sums are largest."""
        if self.rng.random() < 0.15:
            return np.full(shape, self.pick(np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)
        return self.rng.integers(0, 2**16, shape).astype(dtype)

    def floats(self, *shape):
        """Small whole numbers, whose sums are exact in any order."""
        return self.rng.integers(-9, 9, shape).astype(np.float32)

    def weights(self, attrs, *shape):
        """A zero point may leave nine bits. A last channel of ones shows a large gain's steps."""
        if not attrs:
            return self.floats(*shape)
        if self.rng.random() < 0.2:
            attrs["w_zero"] = self.pick(0, 100, 128, 255)
            return self.bytes(np.uint8, *shape)
        w = self.bytes(np.int8, *shape).clip(self.pick(-127, -127, -128), None)
        last = w[..., -1] if w.ndim == 2 else w[-1]
        last[...] = self.pick(last, np.arange(last.size).reshape(last.shape) == 0)
        return w

    def scaled(self, b, sums, shape, depth):
        if sums.type.is_float:
            return self.pick(sums, b(g.Add, sums, self.floats(*shape)))
        count, dtype = self.pick(1, shape[0], shape[0]), self.pick(np.int8, np.int8, np.uint8)
        shape = (count, *shape[1:])
        gain = self.rng.uniform(0.5, 2, shape) / (100 * depth**0.5)
        gain = self.pick(gain, gain, 2 ** np.round(np.log2(gain)))  # powers of two make ties
        gain[-1] = self.pick(gain[-1], gain[-1], 1e-12, 0.7, 3.0)
        bias = self.rng.integers(-9000, 9000, shape).astype(np.int32)
        bias[-1] //= self.pick(1, 200)
        low = np.iinfo(dtype).min
        attrs = {"element": dtype, "zero_point": int(low + self.pick(0, 0, 100, 255))}
        rounding = self.pick("double", "double", "single", "even")
        if rounding == "even":
            bias = self.pick(bias, (bias / 1.5).astype(np.float32))
            y = b(g.Discretize, sums, gain.astype(np.float32), bias, **attrs)
        else:
            parts = (narrow_multiplier if rounding == "double" else wide_multiplier)(gain)
            y = b(g.Requantize, sums, *parts, bias, rounding=rounding, **attrs)
        return self.pick(y, y, b(g.Clamp, y, min=low + 40, max=low + 200))

    def table(self, b, x, dtype, most):
        entries = self.rng.integers(-most, most, 256).astype(dtype)
        return b(g.Lookup, x, table=entries.tobytes(), element=dtype)

    def then(self, b, y, other):
        """Perhaps some elementwise work, on `y` and a tensor of its shape."""
        kind = self.pick(None, None, None, g.Lookup, g.Add, g.Sub, g.Mul)
        if y.type.is_float:
            return y
        if kind in (None, g.Lookup):
            return self.table(b, y, np.int8, 128) if kind else y
        most = 255 if kind is g.Mul else 12_000
        row = self.rng.integers(-most, most, y.type.static_shape[-1]).astype(np.int32)
        row[0] = self.pick(row[0], 2**31 - 1, -(2**23))
        pair = (
            self.table(b, y, np.int32, most),
            self.pick(row, self.table(b, other, np.int32, most)),
        )
        return self.scaled(b, b(kind, *self.pick(pair, pair[::-1])), (1,), 4)

    def window(self):
        kernel = self.pick((1, 1), (3, 3), (2, 1), (3, 5))
        pads = [self.pick(0, k // 2, k - 1) for k in kernel * 2]
        return kernel, {"strides": self.pick((1, 1), (2, 2)), "pads": pads}

    def pool(self, b, x):
        kernel, attrs = self.window()
        if self.pick(True, False):
            return b(g.MaxPool, x, kernel=kernel, **attrs)
        sums = b(g.SumPool, x, kernel=kernel, element=np.int32, **attrs)
        mean = wide_multiplier(np.nextafter(1 / np.prod(kernel), 2))
        return b(g.Requantize, sums, *mean, element=x.type.dtype, rounding="single")

    def product(self, b, x):
        outputs, is_short = self.pick(1, 2, 5, 8, 19), x.type.dtype == np.int16
        zero = 0 if is_short else int(self.rng.integers(256)) - 128 * (x.type.dtype == np.int8)
        attrs = {} if x.type.is_float else {"x_zero": zero, "element": np.int32}
        gain = 256**2 if is_short else 1
        if x.type.rank < 4:
            depth = x.type.static_shape[-1]
            w = self.weights(attrs, depth, outputs)
            return self.scaled(b, b(g.MatMul, x, w, **attrs), (outputs,), depth * gain)
        (kernel, window), channels = self.window(), x.type.static_shape[1]
        if self.rng.random() < 0.15:
            w = self.weights(attrs, channels, outputs, *kernel)
            sums = b(g.ConvTranspose, x, w, **attrs, **window)
        else:
            groups = self.pick(1, 1, channels, channels, np.gcd(channels, 4).item())
            outputs = outputs if groups == 1 else groups * self.pick(1, 1, 1, 2)
            w = self.weights(attrs, outputs, channels // groups, *kernel)
            window["dilations"] = self.pick((), (), (1, 1), (2, 1))
            sums = b(g.Conv, x, w, groups=groups, **attrs, **window)
        return self.scaled(b, sums, (outputs, 1, 1), w.size // outputs * gain)

    def layer(self, b, x):
        """Most inputs and results have their channels last."""
        is_bytes = x.type.dtype.itemsize == 1
        if is_bytes and self.rng.random() < 0.1:
            return self.then(b, x, x)
        if x.type.rank < 4:
            y = self.product(b, x)
        else:
            first = b(g.Transpose, x, perm=(0, 3, 1, 2))
            first = self.pick(first, first, first, b(g.Reshape, x, shape=first.type.static_shape))
            y = self.pick(self.product, self.product, self.pool if is_bytes else self.product)(
                b, first
            )
            y = self.pick(y, *[b(g.Transpose, y, perm=(0, 2, 3, 1))] * 3)
        return self.then(b, y, x if is_bytes and x.type.dims == y.type.dims else y)

    def model(self):
        inputs = {}
        for k in range(8):
            depth = self.pick(1, 3, 4, 8, 16, 21, 48, 150)
            shape = self.pick(*[(1, 6, 7, depth)] * 4, (3, 5 * depth), (1, 9 * depth))
            dtype = self.pick(*[np.int8] * 4, np.uint8, np.uint8, np.int16, None, None)
            inputs[f"x{k}"] = self.bytes(dtype, *shape) if dtype else self.floats(*shape)
        types = {name: g.tensor(x.dtype, x.shape) for name, x in inputs.items()}
        return module_of(lambda b, *xs: [self.layer(b, x) for x in xs], **types), inputs


def assert_exact(program, model, inputs):
    found = program.run(inputs)
    for name, array in npuc.evaluate(model, inputs).items():
        np.testing.assert_array_equal(found[name], array, strict=True, err_msg=name)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", seeds(10))
def test_kernels_keep_every_bit(seed, target):
    model, inputs = Layers(seed).model()
    program = built(model, target)
    assert "c.kernel = " in npuc.to_text(program)
    assert_exact(program, model, inputs)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_the_longest_kernels_assemble_and_the_longest_sums_fit(target):
    rng = np.random.default_rng(0)
    taps = rng.choice(np.array([-128, 127], np.int8), (15, 1, 8, 8))
    column = np.full((2**15, 5), [-128, 127, 1, -1, 0], np.int8)
    gains = narrow_multiplier(np.geomspace(1e-5, 2, 15)[:, None, None])

    def layers(b, image, rows):
        image = b(g.Transpose, image, perm=(0, 3, 1, 2))
        sums = b(g.Conv, image, taps, groups=15, element=np.int32)
        scaled = b(g.Requantize, sums, *gains, element=np.uint8, zero_point=9, rounding="double")
        pooled = b(g.MaxPool, image, kernel=(8, 8))
        return [scaled, pooled, b(g.MatMul, rows, column, element=np.int32)]

    inputs = {
        "image": rng.integers(0, 256, (1, 9, 9, 15), np.uint8),
        "rows": np.full((2, 2**15), 255, np.uint8),
    }
    model = module_of(layers, **{k: g.tensor(x.dtype, x.shape) for k, x in inputs.items()})
    program = built(model, target)
    assert npuc.to_text(program).count("c.kernel = ") == 3
    assert_exact(program, model, inputs)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
@pytest.mark.parametrize("flags", ["-O0", "-Os -flto -std=gnu17"])
def test_kernels_build_under_a_firmwares_own_flags(target, flags):
    model, inputs = Layers(100).model()
    assert_exact(built(model, target, flags=flags.split()), model, inputs)
