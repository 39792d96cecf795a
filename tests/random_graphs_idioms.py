"""The patterns of random_graphs.py that exporters write for whole layers."""

import itertools
import math

import numpy as np
from random_graphs_patterns import (
    axis_of,
    commuted,
    constant_for,
    nearly,
    need,
    partner,
    pattern,
    permutation,
    reshape,
)


@pattern(2)
def activation(g, x):
    kind = g.pick("erf", "tanh", "silu", "hard")
    if kind == "silu":
        return commuted(g, "Mul", g.Sigmoid(x), x if g.chance(0.8) else partner(g, x))
    if kind == "hard":
        need(not g.special)
        ramp = g.Clip(g.Add(x, nearly(g, 3)), 0.0, 6.0)
        return g.Div(g.Mul(x, ramp) if g.chance(0.6) else ramp, nearly(g, 6))
    if kind == "erf":
        curve = g.Erf(g.Div(x, nearly(g, math.sqrt(2))))
    else:
        cubic = g.Add(x, g.Mul(g.Pow(x, 3.0), nearly(g, 0.044715)))
        curve = g.Tanh(g.Mul(cubic, nearly(g, math.sqrt(2 / math.pi))))
    factors = [x, g.Add(curve, nearly(g, 1)), nearly(g, 0.5)]
    last = factors.pop(g.between(0, 2))
    return commuted(g, "Mul", g.Mul(*factors), last)


@pattern(2)
def norm(g, x):
    need(x.rank)
    axes = g.pick([-1], [-1], [-1], [axis_of(g, x)], list(range(x.rank))[-2:])
    if g.chance(0.6):
        x = g.Sub(x, g.ReduceMean(x, axes=axes if g.chance(0.9) else [0]))
    square = g.Pow(x, 2.0) if g.chance(0.5) else g.Mul(x, x)
    root = g.Sqrt(g.Add(g.ReduceMean(square, axes=axes), g.pick(0.01, 0.5)))
    y = g.Div(x, root) if g.chance(0.6) else g.Mul(x, g.Reciprocal(root))
    for kind in ("Mul", "Add")[: g.between(0, 2)]:
        parameter = g.pick(g.weights(x.shape[-1]), constant_for(g, y), None)
        y = commuted(g, kind, y, parameter or g.input(x.shape[-1:]))
    return y


@pattern(3, takes_nan=False)
def attention(g, x):
    x = g.Flatten(x, axis=2) if x.rank > 3 else x
    x = g.Unsqueeze(x, axes=[0]) if x.rank == 2 else x
    need(x.rank == 3)
    (batch, length, features), depth = x.shape, g.pick(2, 4)
    heads, shared = g.pick((2, 2), (4, 2), (2, 1), (1, 1), (3, 3))
    x, biased = g.Tanh(x), g.chance(0.7)

    def project(count):
        y = g.MatMul(x, g.weights(features, count * depth))
        y = g.Add(y, g.weights(count * depth)) if biased else y
        y = g.Transpose(g.Reshape(y, [0, 0, count, depth]), perm=[0, 2, 1, 3])
        if count == heads:
            return y
        y = g.Expand(g.Unsqueeze(y, axes=[g.pick(2, 2, 2, 1)]), [1, 1, heads // count, 1, 1])
        return reshape(g, y, (batch, heads, length, depth))

    def scaled(y):
        return g.node(g.pick("Mul", "Div"), y, nearly(g, 0.7)) if g.chance(0.4) else y

    q, k, v = project(heads), project(shared), project(shared)
    scores = scaled(g.MatMul(scaled(q), scaled(g.Transpose(k, perm=[0, 1, 3, 2]))))
    if g.chance(0.2):
        scores = g.Mul(g.Tanh(g.Div(scores, 2.0)), nearly(g, 2))
    fill = g.pick(-math.inf, float(np.finfo(np.float32).min), -1e4)
    shape = g.pick((batch, 1, 1, length), (length, length), (1, heads, length, length), (length,))
    if g.chance(0.3):
        scores = g.Add(scores, g.weights(heads, length, length))
    if g.chance(0.8):
        seen = g.Less(g.input(shape), 0.3) if g.chance(0.6) else g.rng.random(shape) < 0.6
        forms = (scores, fill), (fill, scores), (0.0, fill), (0.0, fill)
        operands = g.pick(*forms)
        masked = g.Where(seen, *operands)
        scores = masked if scores in operands else commuted(g, "Add", scores, masked)
    weights = g.Softmax(scores, axis=3)
    if fill == -math.inf or g.chance(0.3):
        weights = g.Where(g.IsNaN(weights), 0.0, weights)
    y = g.Transpose(g.MatMul(weights, v), perm=[0, 2, 1, 3])
    return g.Reshape(y, [0, 0, -1])


@pattern()
def unbind(g, x):
    axis = axis_of(g, x)
    need(x.shape[axis] % 2 == 0)
    x = reshape(g, x, (*x.shape[:axis], 2, x.shape[axis] // 2, *x.shape[axis + 1 :]))
    perm = permutation(g, x)
    x, axis = g.Transpose(x, perm=perm), perm.index(axis)
    if g.chance(0.5):
        return g.Sub(*(g.Gather(x, np.int64(i), axis=axis) for i in g.pick((0, 1), (-1, 0))))
    parts = g.Split(x, axis=axis, split=[1, 1], results=2)
    return g.Sub(*(g.Squeeze(part, axes=[axis]) for part in parts))


@pattern()
def patches(g, x):
    axes = list({axis_of(g, x), axis_of(g, x), axis_of(g, x)})[:2]
    need(len(axes) == 2 and all(x.shape[axis] % 2 == 0 for axis in axes))
    starts = list(itertools.product((0, 1), repeat=2))
    starts = g.rng.permutation(starts).tolist() if g.chance(0.3) else starts
    parts = [g.Slice(x, list(start), [99, 99], axes, [2, 2]) for start in starts]
    return g.Concat(*(parts[::-1] if g.chance(0.1) else parts), axis=axis_of(g, x))


@pattern()
def rotary(g, x):
    need(x.rank > 1 and x.shape[-1] % 2 == 0)
    angles, half = g.input(x.shape[-g.between(1, 2) :]), x.shape[-1] // 2
    sine, rotated = g.Sin(angles), []
    for y in (x, g.Tanh(x)):
        low, high = g.Split(y, axis=-1, split=[half, half], results=2)
        turned = g.Concat(g.Neg(high), low, axis=-1)
        rotated.append(g.Add(g.Mul(y, g.Cos(angles)), g.Mul(turned, sine)))
    return g.Sub(*rotated)


@pattern()
def counting_gather(g, x):
    need(x.rank == 2)
    rows, columns = (g.Gather(g.Shape(x), np.int64(axis)) for axis in (0, 1))
    down, across = (
        g.Range(np.int64(0), size, np.int64(1), shape=(n,))
        for size, n in zip((rows, columns), x.shape, strict=True)
    )
    if g.chance(0.7):
        indices = g.Add(
            g.Mul(g.Unsqueeze(down, axes=[1]), g.pick(columns, columns, np.int64(1))), across
        )
    else:
        indices = g.Add(g.Mul(down, columns), g.Unsqueeze(across, axes=[1]))
    return g.Gather(g.Reshape(x, [-1]), indices)


@pattern()
def group_norm(g, x):
    need(x.rank > 2)
    groups = g.pick(1, 2, 2, 4)
    y = reshape(g, x, (x.shape[0], groups, x.size // (x.shape[0] * groups)))
    need(y.shape[2] > 1)
    ones = np.ones(groups, np.float32)
    y = reshape(g, g.InstanceNormalization(y, ones * nearly(g, 1), ones * 0, epsilon=0.01), x.shape)
    shape = (x.shape[1], *[1] * (x.rank - 2))
    return g.Add(g.Mul(y, g.weights(*shape)), g.pick(g.weights(*shape), constant_for(g, y)))
