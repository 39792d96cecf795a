"""Primitive elementwise ops. Operands broadcast as in NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from xdsl.irdl import traits_def
from xdsl.traits import Commutative

from ..fields import attribute, flag, number, real, require
from .access import Access, Box, broadcasting
from .half import convert, through_float32
from .op import Op
from .tape import AT_ONCE, Tape
from .traits import IsElementwise
from .types import Array, Encoded, Tensor, broadcast_dims, element_text, tensor

FLOATS, NUMBERS, BOOLS, ANY = "f", "fiu", "b", "fiub"
COMMUTES = traits_def(Commutative())


class Elementwise(Op):
    """An op that needs only `evaluate`, or `decompose`: its type and tiling follow."""

    traits = traits_def(IsElementwise())
    kinds: ClassVar[str] = FLOATS
    """The NumPy kinds of element that it takes. A quantised type counts as a float."""

    def infer(self, *operands: Any, **_: Any) -> Tensor:
        element = self.common_element(*operands)
        kind = "f" if isinstance(element, Encoded) else element.kind
        if kind not in self.kinds:
            require(False, f"does not take {element_text(element)}")
        return tensor(element, broadcast_dims(*(operand.dims for operand in operands)))

    def reads(self) -> Sequence[Access]:
        return [broadcasting(value.type.dims, self.result.type.dims) for value in self.inputs]

    @property
    def is_half_ufunc(self) -> bool:
        """Whether NumPy would compute it on float16s, an element at a time."""
        return self.result.type.dtype == np.float16 and isinstance(self.evaluate, np.ufunc)

    def tile(self, box: Box, operand_boxes: Sequence[Box]) -> Callable[..., Array]:
        return partial(through_float32, self.evaluate) if self.is_half_ufunc else self.evaluate

    def permuted(self, perm: Sequence[int]) -> dict[str, object] | None:
        return {}


class Binary(Elementwise):
    arity = 2
    kinds = NUMBERS


class Predicate(Elementwise):
    """An elementwise op with a boolean result."""

    arity = 2
    kinds = NUMBERS

    def infer(self, *operands: Tensor) -> Tensor:
        return tensor(np.bool_, super().infer(*operands).dims)


def row(
    base: type[Elementwise], name: str, onnx: str, function: Callable[..., Array], **members: object
) -> type[Elementwise]:
    """Define an op that has no attributes."""
    members |= {"name": f"graph.{name}", "onnx": onnx, "evaluate": staticmethod(function)}
    return type(onnx, (base,), members | {"__module__": __name__})


def _sigmoid(x: Array, *, tape: Tape = AT_ONCE) -> Array:
    wide = tape.converted(x, np.promote_types(x.dtype, np.float32))
    tape.call(np.negative, wide, y := tape.like(wide))
    tape.call(np.exp, y, y)
    tape.call(np.add, y, 1, y)
    tape.call(np.divide, 1, y, y)
    return tape.converted(y, x.dtype)


def _prelu(x: Array, slope: Array) -> Array:
    if np.isfinite(slope).all():  # quicker than a selection
        return np.maximum(x, 0) + np.minimum(x, 0) * slope
    return np.where(x < 0, x * slope, x)


# erf(x) is z / sqrt(1 + z * z), within 1.2e-7, for z = x * p(x * x)**2. This is a minimax fit of p.
_ERF = (1.4157576e-5, 2.0192801e-5, 2.077896e-3, 2.564861e-2, 0.16108544, 1.0622519)
_ERF_SATURATES = 4.5


def _erf(x: Array, *, tape: Tape = AT_ONCE) -> Array:
    y = tape.like(x, np.promote_types(x.dtype, np.float32))
    if x.dtype == np.float64:
        tape.call(np.frompyfunc(math.erf, 1, 1), x, y, casting="unsafe")
        return y
    tape.call(tape.converted(x, y.dtype).clip, -_ERF_SATURATES, _ERF_SATURATES, y)
    tape.call(np.square, y, square := tape.like(y))
    tape.call(np.multiply, square, _ERF[0], z := tape.like(y))
    for coefficient in _ERF[1:-1]:
        tape.call(np.add, z, coefficient, z)
        tape.call(np.multiply, z, square, z)
    tape.call(np.add, z, _ERF[-1], z)
    tape.call(np.square, z, z)
    tape.call(np.multiply, z, y, z)
    tape.call(np.square, z, y)
    tape.call(np.add, y, 1, y)
    tape.call(np.sqrt, y, y)
    tape.call(np.divide, z, y, y)
    return tape.converted(y, x.dtype)


Abs = row(Elementwise, "abs", "Abs", np.abs, kinds=NUMBERS)
Neg = row(Elementwise, "neg", "Neg", np.negative, kinds=NUMBERS)
Sign = row(Elementwise, "sign", "Sign", np.sign, kinds=NUMBERS)
Ceil = row(Elementwise, "ceil", "Ceil", np.ceil)
Floor = row(Elementwise, "floor", "Floor", np.floor)
Round = row(Elementwise, "round", "Round", np.rint)
Exp = row(Elementwise, "exp", "Exp", np.exp)
Log = row(Elementwise, "log", "Log", np.log)
Sqrt = row(Elementwise, "sqrt", "Sqrt", np.sqrt)
Reciprocal = row(Elementwise, "reciprocal", "Reciprocal", np.reciprocal)
Sin = row(Elementwise, "sin", "Sin", np.sin)
Cos = row(Elementwise, "cos", "Cos", np.cos)
Tanh = row(Elementwise, "tanh", "Tanh", np.tanh)
Erf = row(Elementwise, "erf", "Erf", _erf)
Sigmoid = row(Elementwise, "sigmoid", "Sigmoid", _sigmoid)
Softplus = row(Elementwise, "softplus", "Softplus", lambda x: np.logaddexp(x, 0))
Not = row(Elementwise, "not", "Not", np.logical_not, kinds=BOOLS)

Add = row(Binary, "add", "Add", np.add, traits=COMMUTES)
Sub = row(Binary, "sub", "Sub", np.subtract)
Mul = row(Binary, "mul", "Mul", np.multiply, traits=COMMUTES)
Min = row(Binary, "min", "Min", np.minimum, traits=COMMUTES)
Max = row(Binary, "max", "Max", np.maximum, traits=COMMUTES)
PRelu = row(Binary, "prelu", "PRelu", _prelu)
And = row(Binary, "and", "And", np.logical_and, kinds=BOOLS, traits=COMMUTES)
Or = row(Binary, "or", "Or", np.logical_or, kinds=BOOLS, traits=COMMUTES)
Xor = row(Binary, "xor", "Xor", np.logical_xor, kinds=BOOLS, traits=COMMUTES)

Equal = row(Predicate, "equal", "Equal", np.equal, kinds=ANY, traits=COMMUTES)
Less = row(Predicate, "less", "Less", np.less)
LessOrEqual = row(Predicate, "less_or_equal", "LessOrEqual", np.less_equal)
Greater = row(Predicate, "greater", "Greater", np.greater)
GreaterOrEqual = row(Predicate, "greater_or_equal", "GreaterOrEqual", np.greater_equal)
IsNaN = row(Predicate, "is_nan", "IsNaN", np.isnan, arity=1, kinds=FLOATS)


class Div(Binary):
    """A quotient. Integers divide towards zero."""

    name = "graph.div"
    onnx = "Div"

    @property
    def evaluate(self) -> Callable[..., Array]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return np.divide if self.x.type.is_float else lambda a, b: (a - np.fmod(a, b)) // b


class IsInf(Predicate):
    """Whether an element is one of the chosen infinities."""

    name = "graph.is_inf"
    onnx = "IsInf"
    arity = 1
    kinds = FLOATS
    detect_negative = attribute(flag, default=True)
    detect_positive = attribute(flag, default=True)

    def evaluate(self, x: Array) -> Array:
        return (x == np.inf) & self.detect_positive | (x == -np.inf) & self.detect_negative


class Mod(Binary):
    """The remainder, with the divisor's sign, or with the dividend's if `fmod` is set."""

    name = "graph.mod"
    onnx = "Mod"
    fmod = attribute(flag, default=False)

    def evaluate(self, a: Array, b: Array) -> Array:
        return np.fmod(a, b) if self.fmod else np.mod(a, b)


class Pow(Binary):
    """A power. The exponent may have another element type than the base."""

    name = "graph.pow"
    onnx = "Pow"

    def infer(self, base: Tensor, exponent: Tensor) -> Tensor:
        return super().infer(base, base.with_dims(exponent.dims))

    def evaluate(self, base: Array, exponent: Array) -> Array:
        if exponent.size == 1 and exponent.item() in (2, 3):
            base = base.reshape(np.broadcast_shapes(base.shape, exponent.shape))
            return base * base if exponent.item() == 2 else base * base * base
        if base.dtype.kind != "f" and exponent.dtype.kind != "f" and (exponent < 0).any():
            exponent = exponent.astype(np.float64)  # NumPy refuses negative integer powers
        if base.dtype.kind == "f" and (is_root := exponent == 0.5).any():
            # NumPy may take a square root, which differs from a power at -inf and -0.
            base = np.where(is_root & (np.isinf(base) | (base == 0)), np.abs(base), base)
        return np.power(base, exponent).astype(base.dtype, copy=False)


class Clamp(Elementwise):
    """`min(max(x, min), max)`: Relu, Relu6 and Clip. The bounds are real values."""

    name = "graph.clamp"
    kinds = NUMBERS
    min = attribute(number, default=-math.inf)
    max = attribute(number, default=math.inf)

    def infer(self, *operands: Tensor) -> Tensor:
        require(self.min <= self.max, f"has min {self.min} and max {self.max}")
        return super().infer(*operands)

    def evaluate(self, x: Array) -> Array:
        return self.tile((), ())(x)

    def tile(self, box: Box, operand_boxes: Sequence[Box]) -> Callable[..., Array]:
        low, high, dtype = self.min, self.max, self.result.type.dtype
        if dtype.kind != "f":
            limits = np.iinfo(dtype)
            low, high = (int(min(max(end, limits.min), limits.max)) for end in (low, high))

        def clamp(x: Array, *, out: Array | None = None) -> Array:
            return x.clip(low, high, out)

        return clamp


class LeakyRelu(Elementwise):
    """`x` where it is not negative, else `alpha * x`."""

    name = "graph.leaky_relu"
    onnx = "LeakyRelu"
    alpha = attribute(real, default=float(np.float32(0.01)))

    def evaluate(self, x: Array) -> Array:
        scaled = np.multiply(x, self.alpha, out=...)
        if 0 < self.alpha <= 1:
            return np.maximum(x, scaled, out=scaled)
        return np.where(x < 0, scaled, x)


class Where(Elementwise):
    """The second operand where the first is true, else the third."""

    name = "graph.where"
    onnx = "Where"
    arity = 3
    kinds = ANY

    def infer(self, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
        require(condition.dtype == np.bool_, "the condition must be i1")
        return super().infer(a, b, a.with_dims(condition.dims))

    def evaluate(self, condition: Array, a: Array, b: Array) -> Array:
        return np.where(condition, a, b)


class Cast(Elementwise):
    """Convert to the result's element type. Floats become integers by truncation."""

    name = "graph.cast"
    sets_element = True

    def infer(self, x: Tensor) -> Tensor:
        require(self.element is not None, "needs an element type")
        result = tensor(self.element, x.dims)
        require(not (x.quantization or result.quantization), "does not take quantised types")
        return result

    def evaluate(self, x: Array) -> Array:
        return convert(x, self.result.type.dtype)
