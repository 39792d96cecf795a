"""What an op on quantised types means, as ops on the stored integers."""

from __future__ import annotations

from collections.abc import Sequence

from .builder import Builder
from .op import Op
from .types import Value


def integer_form(op: Op, b: Builder, *inputs: Value) -> Value | Sequence[Value]:
    """Build `op` on `inputs`, which have its operands' storage types, as do the results."""
    raise NotImplementedError
