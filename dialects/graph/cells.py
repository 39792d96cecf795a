"""Recurrent cells. Each is one step in graph ops, so a loop on the host or the NPU can repeat it.

A state is `[batch, hidden]`. Weights are `[gates * hidden, inputs]`, in ONNX's order of gates.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .activations import Elu, HardSigmoid
from .builder import Builder
from .dynamic_range import rounded_to_bytes
from .elementwise import (
    Abs,
    Add,
    Clamp,
    Div,
    Greater,
    LeakyRelu,
    Mul,
    Sigmoid,
    Softplus,
    Sub,
    Tanh,
    Where,
)  # fmt: skip
from .matmul import MatMul
from .movement import slice_axis, transpose
from .types import Value


class Formula(NamedTuple):
    defaults: tuple[float, ...]
    """Of alpha and then beta, as far as it takes them."""
    build: Callable[..., Value]


FORMULAS = {
    "relu": Formula((), lambda b, x: b(Clamp, x, min=0.0)),
    "tanh": Formula((), lambda b, x: b(Tanh, x)),
    "sigmoid": Formula((), lambda b, x: b(Sigmoid, x)),
    "softplus": Formula((), lambda b, x: b(Softplus, x)),
    "softsign": Formula((), lambda b, x: b(Div, x, b(Add, b(Abs, x), 1.0))),
    "elu": Formula((1.0,), lambda b, x, alpha: b(Elu, x, alpha=alpha)),
    "leakyrelu": Formula((0.01,), lambda b, x, alpha: b(LeakyRelu, x, alpha=alpha)),
    "thresholdedrelu": Formula((1.0,), lambda b, x, alpha: b(Where, b(Greater, x, alpha), x, 0.0)),
    "affine": Formula((1.0, 0.0), lambda b, x, alpha, beta: b(Add, b(Mul, x, alpha), beta)),
    "scaledtanh": Formula(
        (1.0, 1.0), lambda b, x, alpha, beta: b(Mul, b(Tanh, b(Mul, x, beta)), alpha)
    ),
    "hardsigmoid": Formula(
        (0.2, 0.5), lambda b, x, alpha, beta: b(HardSigmoid, x, alpha=alpha, beta=beta)
    ),
}


class Squash(NamedTuple):
    """An activation function, by its key in `FORMULAS`."""

    name: str
    parameters: tuple[float, ...] = ()

    def __call__(self, b: Builder, x: Value) -> Value:
        return FORMULAS[self.name].build(b, x, *self.parameters)


@dataclass(kw_only=True, eq=False, repr=False)
class Cell:
    """One direction of a recurrent layer. Its first state is also its output."""

    w: Value
    r: Value
    w_bias: Value
    r_bias: Value
    activations: Sequence[Squash]
    clip: float | None = None
    """Bounds what each gate's activation is given."""

    def project(self, b: Builder, x: Value) -> Value:
        """The input's share of every gate. It needs no state, so it may span the sequence."""
        return _linear(b, x, self.w, self.w_bias)

    def advance(self, b: Builder, projected: Value, *state: Value) -> Sequence[Value]:
        """The next state."""
        raise NotImplementedError

    def step(
        self, b: Builder, projected: Value, state: Sequence[Value], active: Value | None = None
    ) -> tuple[Value, Sequence[Value]]:
        """The output and the next state.

        A row where `active`, of shape `[batch, 1]`, is false lies past the end of its sequence.
        It gives zeros and keeps its state, which serves both directions.
        """
        new = self.advance(b, projected, *state)
        if active is None:
            return new[0], new
        kept = [b(Where, active, now, before) for now, before in zip(new, state, strict=True)]
        return b(Where, active, new[0], 0.0), kept

    def gate(self, b: Builder, activation: int, x: Value) -> Value:
        bounded = x if self.clip is None else b(Clamp, x, min=-self.clip, max=self.clip)
        return self.activations[activation](b, bounded)

    def part(self, b: Builder, x: Value, axis: int, first: int, count: int = 1) -> Value:
        """The share of some gates along an axis that holds them all."""
        hidden = self.r.type.static_shape[1]
        return slice_axis(b, x, axis, first * hidden, count * hidden)


def _linear(b: Builder, x: Value, weights: Value, bias: Value) -> Value:
    return b(Add, b(MatMul, x, transpose(b, weights, (1, 0))), bias)


class RnnCell(Cell):
    def advance(self, b: Builder, projected: Value, *state: Value) -> Sequence[Value]:
        return [self.gate(b, 0, b(Add, projected, _linear(b, state[0], self.r, self.r_bias)))]


@dataclass(kw_only=True, eq=False, repr=False)
class GruCell(Cell):
    """The gates are update, reset and candidate."""

    linear_before_reset: bool = False

    def advance(self, b: Builder, projected: Value, *state: Value) -> Sequence[Value]:
        def recurrent(x: Value, first: int, count: int) -> Value:
            weights, bias = (self.part(b, each, 0, first, count) for each in (self.r, self.r_bias))
            return _linear(b, x, weights, bias)

        (h,) = state
        both = self.gate(b, 0, b(Add, self.part(b, projected, 1, 0, 2), recurrent(h, 0, 2)))
        update, reset = self.part(b, both, 1, 0), self.part(b, both, 1, 1)
        if self.linear_before_reset:
            recalled = b(Mul, reset, recurrent(h, 2, 1))
        else:
            recalled = recurrent(b(Mul, reset, h), 2, 1)
        candidate = self.gate(b, 1, b(Add, self.part(b, projected, 1, 2), recalled))
        return [b(Add, b(Mul, b(Sub, 1.0, update), candidate), b(Mul, update, h))]


@dataclass(kw_only=True, eq=False, repr=False)
class LstmCell(Cell):
    """The gates are input, output, forget and candidate. The first three may have peepholes."""

    peepholes: Value | None = None
    input_forget: bool = False
    """Whether it forgets what it takes in, in place of having a forget gate."""
    rounds_state: bool = False

    def advance(self, b: Builder, projected: Value, *state: Value) -> Sequence[Value]:
        h, c = state
        h = rounded_to_bytes(b, h) if self.rounds_state else h
        sums = b(Add, projected, _linear(b, h, self.r, self.r_bias))

        def gate(index: int, seen: Value) -> Value:
            x = self.part(b, sums, 1, index)
            if self.peepholes is not None:
                x = b(Add, x, b(Mul, self.part(b, self.peepholes, 0, index), seen))
            return self.gate(b, 0, x)

        taken = gate(0, c)
        kept = b(Sub, 1.0, taken) if self.input_forget else gate(2, c)
        candidate = self.gate(b, 1, self.part(b, sums, 1, 3))
        c = b(Add, b(Mul, kept, c), b(Mul, taken, candidate))
        return [b(Mul, gate(1, c), self.activations[2](b, c)), c]
