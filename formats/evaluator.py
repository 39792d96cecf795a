"""Evaluates what follows from constants, such as shapes, only where an importer asks for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from ..dialects import graph as g
from ..dialects.graph import Array, Value


class Evaluator:
    """Gives a value's elements, or None if only the run knows them."""

    def __init__(self, computes: Callable[[g.Op], bool]) -> None:
        self.computes = computes
        """Says which ops to evaluate."""
        self.arrays: dict[Value, Array | None] = {}

    def given(self, arrays: Mapping[Value, Array]) -> Evaluator:
        """A new one, for which these values count as constants."""
        other = Evaluator(self.computes)
        other.arrays = {x: np.asarray(array, x.type.dtype) for x, array in arrays.items()}
        return other

    def __call__(self, value: Value) -> Array | None:
        arrays, waiting = self.arrays, [value]
        while waiting:
            x = waiting.pop()
            if x in arrays:
                continue
            if (op := self._computing(x)) is None:
                arrays[x] = None
            elif isinstance(op, g.Constant):
                arrays[x] = op.array
            elif not (missing := [y for y in op.inputs if arrays.get(y) is None]):
                results = g.evaluate(op, [np.asarray(arrays[y]) for y in op.inputs])
                arrays.update(zip(op.outputs, results, strict=True))
            elif any(y in arrays for y in missing):
                arrays[x] = None
            else:
                waiting += x, *missing
        return arrays[value]

    def sources(self, value: Value) -> set[Value]:
        """What must be given for a value to be known."""
        seen, waiting = set[Value](), [value]
        while waiting:
            if (x := waiting.pop()) not in seen and self(x) is None:
                seen.add(x)
                waiting += op.inputs if (op := self._computing(x)) else ()
        return {x for x in seen if self._computing(x) is None}

    def _computing(self, value: Value) -> g.Op | None:
        op = g.producer(value, g.Op)
        return op if op is not None and not op.regions and self.computes(op) else None
