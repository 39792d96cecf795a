"""The values that go in and out of a model: checked, put in order, and kept in `.npz` files."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph as g
from ..dialects.module import defaults, entry, input_names, output_names
from ..dialects.variables import variables
from ..errors import NpucError, unknown
from ..passes.specialize import bind_inputs
from .files import PathLike
from .values import without_fixed

Tensors = dict[str, Any]
"""NumPy arrays by name. ONNX also has values that are lists of them, or absent."""


class Signature:
    """A model's inputs and outputs, read once for many runs. Its variables follow both."""

    def __init__(self, module: ModuleOp) -> None:
        self._module, function = module, entry(module)
        self._types = dict(zip(input_names(function), (x.type for x in function.args), strict=True))
        self._defaults, count = defaults(module), len(variables(function))
        names = list(self._types), output_names(function)
        self._inputs, self._outputs = (each[: len(each) - count] for each in names)

    def ordered(self, inputs: object) -> list[g.Array]:
        """Check the inputs' names, types and shapes, and put them in the model's order.

        Its variables have their initial values.
        """
        if not isinstance(inputs, Mapping):
            raise NpucError(f"the inputs must be a dict with the keys {self._inputs}")
        inputs = without_fixed(self._module, cast(Tensors, inputs))
        if strangers := inputs.keys() - set(self._inputs):
            raise unknown("input", min(map(str, strangers)), self._inputs)
        inputs, values, are_as_declared = self._defaults | inputs, Tensors(), True
        for name, declared in self._types.items():
            if name not in inputs:
                raise NpucError(f"input '{name}' is missing; the model takes {declared}")
            values[name] = inputs[name]
            if isinstance(declared, g.Tensor):
                values[name] = array = _as_array(name, inputs[name], declared)
                are_as_declared &= array.shape == declared.dims
        if not are_as_declared:
            bind_inputs(entry(self._module), list(values.values()))
        return list(values.values())

    def named(self, outputs: Sequence[object]) -> Tensors:
        """Each is the caller's own: no view of an input or a weight. Variables are left out."""
        return {
            name: np.array(y, order="C") if isinstance(y, np.ndarray | np.generic) else y
            for name, y in zip(self._outputs, outputs, strict=False)
        }


def _as_array(name: str, value: object, declared: g.Tensor) -> g.Array:
    """An array must have the right type. Python's numbers and lists have none, and convert."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise NpucError(f"input '{name}' has rows of unequal length") from None
    untyped = isinstance(value, int | float | list | tuple) and not isinstance(value, np.generic)
    if array.dtype.newbyteorder("=") == declared.dtype:
        return array.astype(declared.dtype, copy=False)
    if untyped and array.dtype.kind in "fiu":
        with np.errstate(invalid="ignore"):  # what no integer holds is refused below
            converted = array.astype(declared.dtype)
        if declared.is_float or np.array_equal(converted, array):
            return converted
    raise NpucError(f"input '{name}' has type {array.dtype}; the model takes {declared.dtype}")


def read_inputs(path: PathLike, module: ModuleOp) -> dict[str, g.Array]:
    """A model's inputs from a `.npz` file, checked against it."""
    inputs = read_npz(path)
    try:
        values = zip(input_names(entry(module)), Signature(module).ordered(inputs), strict=True)
    except NpucError as error:
        raise NpucError(f"{path}: {error}") from None
    return {name: value for name, value in values if name in inputs}


def read_npz(path: PathLike) -> dict[str, g.Array]:
    import zlib
    from zipfile import BadZipFile

    try:
        with open(path, "rb") as file:
            if file.read(2) != b"PK":
                raise ValueError("write it with numpy.savez(file, name=array)")
            file.seek(0)
            return dict(np.load(file, allow_pickle=False))
    except OSError as error:
        raise NpucError(f"{path}: cannot read: {error.strerror or error}") from None
    except (ValueError, EOFError, BadZipFile, zlib.error, MemoryError, RuntimeError) as error:
        raise NpucError(f"{path}: not a .npz file of plain arrays: {error}") from None


def npz_bytes(tensors: Tensors) -> bytes:
    """As `numpy.savez`, which takes an output named `file` for its own parameter."""
    from zipfile import ZipFile

    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, value in tensors.items():
            if not isinstance(value, np.ndarray) or value.dtype.hasobject:
                raise NpucError(f"output '{name}' is not a plain array, so no .npz file holds it")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
    return file.getvalue()
