"""Records NumPy calls as steps, with their temporaries in bytes that all steps share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..dialects.graph.order import axis_order
from ..dialects.graph.tape import Tape
from ..dialects.graph.types import Array, DType
from .memory import aligned_bytes, in_whole_lines

Step = Callable[[], Any]
_LEAST_BYTES = 2**24


class Recorder(Tape):
    def __init__(self) -> None:
        self._steps, self._bytes, self._used = list[Step](), aligned_bytes(0), 0

    def call(self, function: Callable[..., object], *arguments: Any, **keywords: Any) -> None:
        self._steps.append(partial(function, *arguments, **keywords))

    def empty(self, shape: Sequence[int], dtype: DType) -> Array:
        start = self._used
        self._used += in_whole_lines(math.prod(shape) * dtype.itemsize)
        if self._used > len(self._bytes):  # pages cost nothing until they are touched
            self._bytes = aligned_bytes(max(2 * self._used, _LEAST_BYTES))
        return np.ndarray(shape, dtype, self._bytes, start)

    def like(self, x: Array, dtype: DType | None = None) -> Array:
        order = axis_order(x.strides)
        array = self.empty([x.shape[axis] for axis in order], x.dtype if dtype is None else dtype)
        return array.transpose([order.index(axis) for axis in range(x.ndim)])

    @contextmanager
    def scope(self) -> Iterator[None]:
        used = self._used
        yield
        self._used = used

    def taken(self) -> list[Step]:
        """The steps that were recorded since it was last asked."""
        steps, self._steps = self._steps, []
        return steps
