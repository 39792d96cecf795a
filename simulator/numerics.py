"""Checks a pass by running the model before and after it, and finds the rewrite at fault."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ..dialects import graph as g
from ..dialects.graph.indexing import Indexed
from ..dialects.module import defaults, entry, input_names, output_names
from ..dialects.symbolic import Expr, substitute, symbols
from ..errors import NpucError
from ..passes.rule import Options, Rule
from ..passes.specialize import specialize

Execute = Callable[[ModuleOp, list[Any]], Sequence[Any]]
Transform = Callable[[ModuleOp, Options], object]

TOLERANCE, HALF_TOLERANCE, QUANTIZED_TOLERANCE = 1e-4, 2e-2, 5e-2
"""Errors are shares of an output's largest value. One early step in a coarse type grows."""
_BLOCK = 2**13


def random_inputs(
    function: FuncOp, seed: int = 0, given: Mapping[str, g.Array] = {}, *, positive: bool = False
) -> list[g.Array]:
    """Seeded values for the inputs that are not given, with small sizes for dynamic dimensions."""
    types: list[Any] = [arg.type for arg in function.args]
    for name, type in zip(input_names(function), types, strict=True):
        if not isinstance(type, g.Tensor):
            raise NpucError(
                f"cannot make up input '{name}', which is not a tensor of plain numbers"
            )
    sizes, rng = _sizes(function, types), np.random.default_rng(seed)
    # Wide integers may be indices or masks, for which only 0 and 1 are sure to be valid.
    indexes = any(isinstance(op, (Indexed, g.Opaque)) for op in function.walk())
    is_graph = all(isinstance(op, g.Op) for op in list(function.body.block.ops)[:-1])

    def fill(name: str, type: g.Tensor) -> g.Array:
        if name in given:
            return given[name]
        shape, dtype = [substitute(dim, sizes) for dim in type.dims], type.dtype
        if type.is_float:
            for block in _blocks(array := np.empty(shape, dtype)):
                block[:] = (rng.random if positive else rng.standard_normal)(block.size)
            return array
        if dtype.kind == "b" or (dtype.itemsize > 2 and (indexes or not is_graph)):
            return np.asarray(rng.integers(2, size=shape), dtype)
        low, high = max(np.iinfo(dtype).min, -256), min(np.iinfo(dtype).max, 256)
        return np.asarray(rng.integers(low, high, shape, endpoint=True), dtype)

    return list(map(fill, input_names(function), types))


def _sizes(function: FuncOp, types: Sequence[g.Tensor]) -> dict[str, int]:
    names = sorted(symbols(dim for type in types for dim in type.dims))
    inner = symbols(dim for type in types for dim in type.dims[1:] if isinstance(dim, Expr))
    if not names:
        return {}
    for sizes in _candidate_sizes(names, inner):
        with suppress(NpucError):
            specialize(function.clone(), sizes)
            return sizes
    raise NpucError(f"found no sizes for {', '.join(names)} that fit; give them with --shape")


def _candidate_sizes(names: Sequence[str], inner: frozenset[str]) -> Iterator[dict[str, int]]:
    """Unequal sizes first, since they tell more. Images often need multiples of 32."""
    yield {n: 32 * (1 + i % 2) if n in inner else 2 + i % 2 for i, n in enumerate(names)}
    for batch, size in ((2, 32), (1, 224), (32, 32), (12, 12), (4, 4), (2, 2), (1, 1)):
        yield {name: size if name in inner else batch for name in names}


class Difference(NamedTuple):
    """How far one output moved."""

    share: float
    description: str


def difference(name: str, got: Any, want: Any) -> Difference:
    """Compare two outputs. NaNs and infinities must stay where they were."""
    if isinstance(want, list):
        if not isinstance(got, list) or len(got) != len(want):
            return Difference(np.inf, f"output '{name}' is another sequence")
        parts = (difference(name, *pair) for pair in zip(got, want, strict=True))
        return max(parts, default=Difference(0, ""))
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        found, expected = (f"{a.dtype}{list(a.shape)}" for a in (got, want))
        return Difference(np.inf, f"output '{name}' is {found}, not {expected}")
    counts, errors, sizes = zip(*map(_measured, _blocks(got), _blocks(want)), strict=True)
    if not any(counts):
        return Difference(0, f"output '{name}' is equal")
    places, error = f"in {sum(counts)} of {want.size} elements", np.max(errors)
    if want.dtype.kind not in "fiu":
        return Difference(np.inf, f"output '{name}' differs {places}")
    if not np.isfinite(error):
        return Difference(np.inf, f"output '{name}' gains or loses a NaN or an infinity")
    share = float(error) / max(sizes) if any(sizes) else np.inf
    size = f"by up to {error:.3g} ({share:.2g} of its largest value)"
    return Difference(share, f"output '{name}' differs {size} {places}")


@np.errstate(all="ignore")
def _measured(got: g.Array, want: g.Array) -> tuple[int, float, float]:
    """How many elements moved, how far at most, and the largest finite one that was wanted."""
    moved = (got != want) & ((got == got) | (want == want))
    if want.dtype.kind not in "fiu":
        return int(moved.sum()), 0, 0
    least = want.dtype.kind != "f" and moved.any()  # float64 cannot tell large integers apart
    got, want = got.astype(np.float64), want.astype(np.float64)
    error = np.where(moved, np.abs(got - want), 0).max(initial=least)
    return int(moved.sum()), error, float(np.abs(want[np.isfinite(want)]).max(initial=0))


def _blocks(array: g.Array) -> list[g.Array]:
    """Flat parts whose float64 temporaries stay in the cache."""
    return np.split(array.reshape(-1), range(_BLOCK, array.size, _BLOCK))


def tolerances(function: FuncOp, *, rounds: bool) -> list[float]:
    """The error allowed in each output. Integers must be equal, unless a step may have moved."""
    types: list[Any] = [value.type for op in function.walk() for value in op.operands]
    types = [type for type in types if isinstance(type, g.Tensor)]
    steps = rounds and any(type.is_encoded for type in types)
    half = any(type.dtype == np.float16 for type in types)
    share = QUANTIZED_TOLERANCE if steps else HALF_TOLERANCE if half else TOLERANCE

    def may_move(type: Any) -> bool:
        if not isinstance(type, g.Tensor) or type.is_float:
            return True
        return steps and type.dtype.itemsize < 4

    return [share * may_move(type) for type in function.function_type.outputs]


class Reference:
    """What a model computes on seeded inputs. Other forms of the model are held to it."""

    def __init__(self, module: ModuleOp, execute: Execute, seed: int = 0) -> None:
        self.function, self._run = entry(module), partial(execute, module)
        self.names = output_names(self.function)
        # NaN hides every error, and a logarithm or a root of negative inputs spreads it.
        for positive in (False, True):
            self.inputs = random_inputs(self.function, seed, defaults(module), positive=positive)
            self.outputs = self._run(self.inputs)
            self._blank = list(compress(self.names, map(_is_all_nan, self.outputs)))
            if not self._blank:
                break
        self._random: list[str] | None = None

    def compare(self, outputs: Iterable[Any], *, rounds: bool) -> tuple[bool, Difference]:
        """Whether these outputs are wrong, and the worst of them."""
        found = list(map(difference, self.names, outputs, self.outputs))
        allowed = tolerances(self.function, rounds=rounds)
        wrong = [d.share > limit for d, limit in zip(found, allowed, strict=True)]
        if any(wrong) and self._random is None:
            self._random = self._random_outputs()
        steady = [name not in (self._random or ()) for name in self.names]
        verdicts = compress(zip(wrong, found, strict=True), steady)
        return max(verdicts, default=(False, Difference(0, "")))

    def _random_outputs(self) -> list[str]:
        """Those that differ between two runs of the model itself. Only an opaque op can do so."""
        if not any(isinstance(op, g.Opaque) for op in self.function.walk()):
            return []
        again = map(difference, self.names, self._run(self.inputs), self.outputs)
        return list(compress(self.names, (d.share for d in again)))

    @property
    def caveat(self) -> str:
        """The end of a verdict, which names the outputs of which a comparison proves nothing."""
        causes = dict.fromkeys(self._blank, "all NaN") | dict.fromkeys(self._random or (), "random")
        listed = ", ".join(f"'{name}' ({cause})" for name, cause in causes.items())
        return listed and f", but this proves nothing of {listed}"


def _is_all_nan(output: Any) -> bool:
    return isinstance(output, np.ndarray) and output.size > 0 and bool(np.all(output != output))


class _Stop(Exception):
    """Ends a pass just after the rewrite that is being tried."""


def verify_numerics(run: Transform, module: ModuleOp, options: Options, execute: Execute) -> str:
    """Run a pass in place. If the results change, raise an error that names the first cause.

    The model runs twice if all is well. Otherwise the pass is replayed on copies, and stopped
    early, to bisect its rewrites.
    """
    original, fired = module.clone(), list[tuple[Rule, str]]()
    reference = Reference(original, execute)
    run(module, replace(options, after_rewrite=lambda rule, layer: fired.append((rule, layer))))
    rounds = any(rule.exactness != "exact" for rule, _ in fired)

    def judge(candidate: ModuleOp) -> tuple[bool, Difference]:
        try:
            return reference.compare(execute(candidate, reference.inputs), rounds=rounds)
        except NpucError as error:
            return True, Difference(np.inf, f"the model no longer runs: {error}")

    wrong, worst = judge(module)
    if not wrong:
        close = f"agree to {worst.share:.2g} of their largest value" if worst.share else "are equal"
        outcome = f"the outputs {close}{reference.caveat}"
        return f"verified on seeded inputs after {len(fired)} rewrite(s): {outcome}"
    tried: dict[int, Difference] = {}

    def is_wrong_after(index: int) -> bool:
        wrong, tried[index] = judge(_replayed(run, original, options, index))
        return wrong

    index = bisect_left(range(len(fired)), True, key=is_wrong_after)
    if index == len(fired):
        raise NpucError(f"the pass changes the results: {worst.description}")
    rule, layer = fired[index]
    raise NpucError(
        f"rewrite {index + 1} of {len(fired)}, {rule.exactness} rule '{rule.id}' on '{layer}', "
        f"changes the results: {tried[index].description}"
    )


def _replayed(run: Transform, original: ModuleOp, options: Options, last: int) -> ModuleOp:
    """A copy of the model as it stands after the rewrite with this index."""
    module, remaining = original.clone(), iter(range(last))

    def count(rule: Rule, layer: str) -> None:
        if next(remaining, None) is None:
            raise _Stop

    with suppress(_Stop):
        run(module, replace(options, remark=None, after_rewrite=count))
    return module
