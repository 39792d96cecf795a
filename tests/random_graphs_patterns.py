"""The patterns of random_graphs.py. Each extends a graph from a value, often slightly amiss."""

import math

import numpy as np
from onnx import TensorProto

DYNAMIC = 7
"""The size that inputs may declare as dynamic. No other size is a multiple of it at first."""
PATTERNS = []


class Rejected(Exception):
    """The pattern does not fit this value."""


def pattern(weight=1, *, takes_nan=True):
    """`takes_nan` is false where ONNX leaves open what NaN gives."""

    def enter(function):
        function.takes_nan = takes_nan
        PATTERNS.extend([function] * weight)
        return function

    return enter


def need(condition):
    if not condition:
        raise Rejected


def axis_of(g, x):
    need(x.rank)
    return g.between(0, x.rank - 1)


def reshape(g, x, shape):
    shape = [int(size) for size in shape]
    need(math.prod(shape) == x.size)
    dynamic = [axis for axis, size in enumerate(shape) if size % DYNAMIC == 0]
    return g.Reshape(x, [-1 if [axis] == dynamic else size for axis, size in enumerate(shape)])


def reshaped_at_random(g, x):
    shape = list(x.shape) or [1]
    for _ in range(g.between(1, 2)):
        axis = g.between(0, len(shape) - 1)
        if g.chance(0.5):
            shape[axis : axis + 2] = [math.prod(shape[axis : axis + 2])]
        else:
            part = g.pick(*(n for n in (1, 2, 3, 4) if shape[axis] % n == 0))
            shape[axis : axis + 1] = g.pick(
                [part, shape[axis] // part], [shape[axis] // part, part]
            )
    return reshape(g, x, shape[::-1] if g.chance(0.1) else shape)


def permutation(g, x):
    need(x.rank > 1)
    return g.rng.permutation(x.rank).tolist()


def broadcast_shape(g, x):
    shape = [size if g.chance(0.4) and size != DYNAMIC else 1 for size in x.shape]
    if g.chance(0.1):
        shape = [2, *shape] if g.chance(0.3) else [size if size > 1 else 2 for size in x.shape]
    return shape[g.between(0, len(shape)) if g.chance(0.5) else 0 :]


def constant_for(g, x):
    shape = broadcast_shape(g, x)
    if g.chance(0.3):
        return g.constant(np.full(shape, g.pick(0, 1, 1, -1, 0.5, 2), np.float32))
    return g.weights(*shape)


def partner(g, x):
    """A run-time value that broadcasts with `x`: mostly one that the graph has already."""
    alike = [other for other in g.floats if other.shape == x.shape]
    if g.chance(0.75):
        return g.pick(*alike)
    return g.input(x.shape if g.chance(0.5) else broadcast_shape(g, x))


def commuted(g, kind, a, b):
    return g.node(kind, *g.pick((a, b), (b, a)))


def nearly(g, number):
    return float(number * g.pick(1.1, 0.5, -1) if g.chance(0.08) else number)


@pattern(2)
def unary(g, x):
    return g.node(
        g.pick("Relu", "Sigmoid", "Tanh", "Neg", "Abs", "Identity", "LeakyRelu", "Erf"), x
    )


@pattern(2)
def clamp(g, x):
    low = g.pick(-2.0, -0.5, 0.0, 0.0, 0.3)
    high = low + g.pick(0.2, 1.0, 6.0)
    # A missing bound turns infinity into the greatest float, where any reordering overflows.
    if g.special or g.chance(0.3):
        return g.Clip(x, min=low, max=high)
    if g.chance(0.4):
        return g.Clip(x, min=low)
    return commuted(g, g.pick("Max", "Min"), x, g.pick(low, high, g.Mul(x, g.pick(0.1, 1.5))))


@pattern(3)
def affine(g, x):
    for _ in range(g.between(1, 3)):
        kind = g.pick("Add", "Sub", "Mul", "Div")
        if kind == "Div":
            x = g.Div(x, g.positive(*broadcast_shape(g, x)))
        else:
            x = commuted(g, kind, x, constant_for(g, x))
    return x


@pattern(3)
def binary(g, x):
    other = partner(g, x)
    if g.chance(0.15):
        other = g.Expand(g.input(broadcast_shape(g, x)), g.Shape(x), shape=x.shape)
        other = unary(g, other) if g.chance(0.5) else other
    return commuted(g, g.pick("Add", "Add", "Sub", "Mul"), x, other)


@pattern()
def select(g, x):
    condition = g.IsNaN(x) if g.special else g.Less(g.input(x.shape), constant_for(g, x))
    condition = g.Not(condition) if g.chance(0.3) else condition
    return g.Where(condition, *g.pick((x, partner(g, x)), (constant_for(g, x), x)))


@pattern()
def batch_norm(g, x):
    need(x.rank > 1)
    vectors = [g.weights(x.shape[1]) for _ in range(3)]
    return g.BatchNormalization(x, *vectors, g.positive(x.shape[1]))


@pattern(2)
def transpose(g, x):
    return g.Transpose(x, perm=permutation(g, x))


@pattern(3)
def transposed_region(g, x):
    perm = permutation(g, x)
    x = g.Transpose(x, perm=perm)
    for _ in range(g.between(1, 3)):
        x = g.pick(unary, affine, binary, pad, concat, crop, softmax, batch_norm, fork)(g, x)
    return g.Transpose(x, perm=np.argsort(perm).tolist() if x.rank == len(perm) else None)


@pattern()
def fork(g, x):
    left, right = (g.pick(unary, affine, softmax)(g, x) for _ in range(2))
    return g.node(g.pick("Add", "Mul"), left, right)


@pattern(2)
def views(g, x):
    for _ in range(g.between(1, 4)):
        x = g.pick(reshaped_at_random, reshaped_at_random, transpose, transpose, affine)(g, x)
    return x


@pattern()
def shuffle(g, x):
    axis = axis_of(g, x)
    need(x.shape[axis] % 2 == 0)
    split = [*x.shape[:axis], 2, x.shape[axis] // 2, *x.shape[axis + 1 :]]
    perm = [*range(axis), axis + 1, axis, *range(axis + 2, len(split))]
    y = reshape(g, x, split)
    return reshape(g, g.Transpose(y, perm=permutation(g, y) if g.chance(0.2) else perm), x.shape)


@pattern(2)
def crop(g, x):
    axis, step = axis_of(g, x), g.pick(1, 1, 1, 2, -1, -2)
    ends = g.pick(0, 0, 1, 2, -2), g.pick(99, 99, -1, 2, 3)
    start, stop = ends if step > 0 else (ends[1], -99)
    steps = {"steps": [step]} if step != 1 else {}
    return g.Slice(x, starts=[start], ends=[stop], axes=[axis], **steps)


@pattern()
def gather(g, x):
    axis = axis_of(g, x)
    first = g.between(-1, x.shape[axis] - 1)
    indices = g.pick(np.int64(first), [first], list(range(first, x.shape[axis])), [first, 0, -1])
    return g.Gather(x, indices, axis=axis)


@pattern(2)
def concat(g, x):
    parts = [x, *(partner(g, x) for _ in range(g.between(0, 2)))]
    need(all(part.shape == x.shape for part in parts))
    kind = g.pick("Relu", "Tanh", "Identity")
    parts = [g.node(kind if g.chance(0.9) else "Neg", part) for part in parts]
    if g.chance(0.3):
        shape = reshaped_at_random(g, x).shape
        parts = [reshape(g, part, shape) for part in parts]
    axis = axis_of(g, parts[0])
    y = g.Concat(*parts, axis=axis)
    return g.Concat(y, parts[0], axis=axis) if g.chance(0.2) else y


@pattern(2)
def split_and_join(g, x):
    axis = axis_of(g, x)
    need(x.shape[axis] > 1)
    cuts = sorted({0, x.shape[axis], *(g.between(1, x.shape[axis] - 1) for _ in range(2))})
    sizes = np.diff(cuts).tolist()
    parts = g.Split(x, axis=axis, split=sizes, results=len(sizes))
    operand, perm, w = constant_for(g, parts[0]), permutation(g, x), g.weights(x.shape[-1], 3)
    apply = g.pick(
        lambda part: part,
        lambda part: g.Sub(operand, part),
        lambda part: g.Transpose(part, perm=perm),
        lambda part: g.Unsqueeze(part, axes=[axis]),
        lambda part: g.MatMul(part, w),
    )
    parts = [apply(part) for part in (parts[::-1] if g.chance(0.2) else parts)]
    differing = [a for a in range(parts[0].rank) if len({part.shape[a] for part in parts}) > 1]
    if g.chance(0.3):
        parts = [g.Mul(part, g.weights()) for part in parts]
    return g.Concat(*parts, axis=differing[0] if differing else axis_of(g, parts[0]))


@pattern()
def tile(g, x):
    return g.Tile(x, [g.pick(1, 1, 2) for _ in x.shape])


@pattern(2)
def pad(g, x):
    need(x.rank)
    spatial = g.chance(0.8) and x.rank > 2
    amounts = [0 if spatial and a % x.rank < 2 else g.pick(0, 1, 1, 2) for a in range(2 * x.rank)]
    if g.chance(0.15):
        need(min(x.shape) > 2)
        return g.Pad(x, pads=amounts, mode=g.pick("reflect", "edge"))
    if g.chance(0.15) and x.shape[-1] > 1:
        amounts[-1] = -1
    return g.Pad(x, pads=amounts, value=g.pick(0.0, 0.0, 0.0, -1.5))


def window(g, x):
    need(x.rank in (3, 4))
    kernel = [g.between(1, min(3, size)) for size in x.shape[2:]]
    return {
        "kernel_shape": kernel,
        "strides": [g.pick(1, 1, 2) for _ in kernel],
        "pads": [g.between(0, size - 1) * g.chance(0.5) for size in kernel * 2],
    }


@pattern(4)
def conv(g, x):
    x = g.pick(pad, affine)(g, x) if g.chance(0.5) else x
    attributes, channels = window(g, x), x.shape[1]
    groups = g.pick(1, 1, channels, 2 - channels % 2)
    outputs = groups * g.between(1, 4 if groups < 3 else 2)
    kernel = attributes["kernel_shape"]
    bias = [g.weights(outputs)] * g.chance(0.6)
    if g.chance(0.2):
        w = g.weights(channels, outputs // groups, *kernel)
        y = g.ConvTranspose(x, w, *bias, group=groups, **attributes)
    else:
        shape = (outputs, channels // groups, *kernel)
        w = g.input(shape) if g.chance(0.1) else g.weights(*shape, spread=0.3)
        y = g.Conv(x, w, *bias, group=groups, **attributes)
    return g.pick(affine, batch_norm, clamp, binary)(g, y) if g.chance(0.6) else y


@pattern(2, takes_nan=False)
def pool(g, x):
    x = pad(g, x) if g.chance(0.4) else x
    if g.chance(0.5):
        return g.MaxPool(x, **window(g, x))
    return g.AveragePool(x, count_include_pad=g.between(0, 1), **window(g, x))


@pattern(takes_nan=False)
def resize(g, x):
    need(x.rank == 4 and g.opset >= 13)
    scales = np.float32([1, 1, g.pick(1, 2), 2])
    return g.Resize(x, np.float32([]), scales, mode=g.pick("nearest", "linear"))


@pattern(2)
def reduce(g, x):
    axes = sorted({axis_of(g, x), axis_of(g, x)})
    kind = g.pick("ReduceMean", "ReduceSum", "ReduceMean" if g.special else "ReduceMax")
    y = g.node(kind, x, axes=axes, keepdims=g.between(0, 1))
    return g.Mul(x, g.Sigmoid(y)) if y.rank == x.rank and g.chance(0.5) else y


@pattern(3)
def dense(g, x):
    need(x.rank > 1)
    shape, flat = x.shape, g.pick(None, None, 1, x.rank - 1)
    if flat:
        perm = [0, *(1 + g.rng.permutation(x.rank - 1)).tolist()][:: g.pick(1, 1, -1)]
        x = g.Flatten(g.Transpose(x, perm=perm) if g.chance(0.4) else x, axis=flat)
    width = g.between(1, 6)
    if x.rank == 2 and g.chance(0.5):
        options = {"alpha": 0.5, "beta": 2.0} if g.chance(0.2) else {}
        bias = g.weights(*g.pick((width,), (1, width), (x.shape[0], 1), ()))
        y = g.Gemm(x, g.weights(width, x.shape[1]), bias, transB=1, **options)
    else:
        w = g.Transpose(g.input((width, x.shape[-1]))) if g.chance(0.2) else None
        y = g.MatMul(x, w or g.weights(x.shape[-1], width))
        y = g.pick(affine, binary)(g, y) if g.chance(0.7) else y
    return reshape(g, y, (*shape[:-1], width)) if flat == len(shape) - 1 else y


@pattern(takes_nan=False)
def casts(g, x):
    if g.chance(0.5):
        return g.Cast(g.Cast(x, to=TensorProto.DOUBLE), to=TensorProto.FLOAT)
    y = g.Clip(g.Mul(g.input(x.shape), 3.0), 0.0, 100.0)
    # ONNX Runtime skips a cast through float16, so only whole numbers go through one.
    kinds = TensorProto.INT32, TensorProto.INT64, TensorProto.UINT8
    for kind in (g.pick(*kinds), g.pick(TensorProto.FLOAT16, *kinds), TensorProto.FLOAT):
        y = g.Cast(y, to=kind)
    return g.Add(x, y)


def fake_quantize(g, x):
    zero = g.pick(np.int8(0), np.int8(-5), np.uint8(128), np.uint8(0))
    scale = float(g.rng.uniform(0.01, 0.1))
    return g.DequantizeLinear(g.QuantizeLinear(x, scale, zero), scale, zero)


@pattern(2, takes_nan=False)
def quantized(g, x):
    x = fake_quantize(g, x)
    if x.rank == 4 and g.opset >= 13 and g.chance(0.4):
        stored = g.rng.integers(-127, 128, (3, x.shape[1], 1, 1)).astype(np.int8)
        scales = g.rng.uniform(0.002, 0.01, 3).astype(np.float32)
        return fake_quantize(g, g.Conv(x, g.DequantizeLinear(stored, scales, axis=0)))
    return fake_quantize(g, g.pick(unary, clamp, transpose, views, pool, crop, concat)(g, x))


@pattern(takes_nan=False)
def softmax(g, x):
    need(not g.special)
    axis = axis_of(g, x)
    if g.chance(0.6):
        return g.Softmax(x, axis=axis)
    other = axis_of(g, x) if g.chance(0.2) else axis
    powers = g.Exp(g.Sub(g.Tanh(x) if g.chance(0.1) else x, g.ReduceMax(x, axes=[other])))
    return g.Div(powers, g.ReduceSum(powers, axes=[axis]))
