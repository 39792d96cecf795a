"""NumPy calls that are either made at once, or recorded to be made on every run.

A function that takes a `tape` makes its views itself, and leaves to the tape all that reads or
writes an element. On arrays that stay where they are, its planning is then paid for once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .half import assign
from .types import Array, DType


class Tape:
    """This one makes each call at once."""

    def call(self, function: Callable[..., object], *arguments: Any, **keywords: Any) -> None:
        function(*arguments, **keywords)

    def empty(self, shape: Sequence[int], dtype: DType) -> Array:
        return np.empty(shape, dtype)

    def scope(self) -> AbstractContextManager[None]:
        """The arrays that are made within it are not read after it."""
        return nullcontext()

    def like(self, x: Array, dtype: DType | None = None) -> Array:
        """An empty array with its axes in the same order in memory."""
        return np.empty_like(x, dtype)

    def converted(self, x: Array, dtype: DType) -> Array:
        """`x.astype(dtype, copy=False)`."""
        if x.dtype == dtype:
            return x
        self.call(assign, y := self.like(x, dtype), x)
        return y

    def contiguous(self, x: Array) -> Array:
        """`x` in C order. Each unbroken run moves as one element, since NumPy pays by the run."""
        if x.flags.c_contiguous:
            return x
        y, axes, run = self.empty(x.shape, x.dtype), x.ndim, 1
        while x.shape[axes - 1] == 1 or x.strides[axes - 1] == run * x.itemsize:
            axes, run = axes - 1, run * x.shape[axes - 1]
        runs = (z.reshape(*x.shape[:axes], run).view(f"V{run * x.itemsize}") for z in (y, x))
        self.call(np.copyto, *(runs if run > 1 else (y, x)))
        return y

    def reshaped(self, x: Array, *shape: int) -> Array:
        try:
            return x.reshape(shape, copy=False)
        except ValueError:
            return self.contiguous(x).reshape(shape)


AT_ONCE = Tape()
