"""Sample inputs: read from a `.npz` file a sample at a time, and checked against the model."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from zipfile import BadZipFile, ZipFile

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph as g
from ..dialects.graph.types import may_equal
from ..dialects.module import entry, input_names, inputs_of
from ..dialects.variables import variables
from ..errors import NpucError, unknown
from ..formats.files import PathLike
from ..formats.onnx import run_opaque
from ..formats.tensors import Signature, Tensors
from ..simulator.interpreter import interpret
from .spool import Spool

Sample = list[g.Array]
"""A value for each of the function's arguments."""
Samples = Spool[Sample]


def checked(module: ModuleOp, samples: object) -> Samples:
    """Read an iterable of input dicts once. Variables go on from each sample to the next."""
    if isinstance(samples, Mapping | str | np.ndarray) or not isinstance(samples, Iterable):
        kind = type(samples).__name__
        raise NpucError(f"the samples must be an iterable of input dicts, not one {kind}")
    function, host, spool = entry(module), run_opaque(module), Samples()
    signature, count, state = Signature(module), len(variables(function)), Sample()
    for index, inputs in enumerate(samples):
        try:
            sample = signature.ordered(inputs)
            for name, array in zip(input_names(function), sample, strict=True):
                _check_values(name, array)
        except NpucError as error:
            raise NpucError(f"sample {index}: {error}") from None
        if count:
            sample[-count:] = state or sample[-count:]
            state = interpret(function, sample, host)[-count:]
        spool.append(sample)
    if not spool:
        raise NpucError("there are no samples; calibration needs some typical inputs")
    return spool


def _check_values(name: str, array: object) -> None:
    if isinstance(array, np.ndarray) and array.dtype.kind == "f" and not np.isfinite(array).all():
        found = "a NaN" if np.isnan(array).any() else "an infinity"
        raise NpucError(f"input '{name}' holds {found}")


def read_samples(path: PathLike, module: ModuleOp) -> Samples:
    """The file has an array for each input, with the samples along its first axis."""
    if not path:
        raise NpucError("this pass needs a .npz file, as in samples=inputs.npz")
    try:
        return checked(module, _unstacked(path, inputs_of(entry(module))))
    except NpucError as error:
        raise NpucError(f"{path}: {error}") from None


def _unstacked(path: PathLike, inputs: Mapping[str, g.Value]) -> Iterator[Tensors]:
    try:
        with ZipFile(path) as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            if strangers := members.keys() - inputs.keys():
                raise unknown("input", min(strangers), inputs)
            stacks = {n: _Stack(archive, m, inputs[n].type) for n, m in members.items()}
            if len({stack.count for stack in stacks.values()}) > 1:
                listed = ", ".join(f"{stack.count} of '{n}'" for n, stack in stacks.items())
                raise NpucError(f"each input needs as many samples, and there are {listed}")
            for arrays in zip(*stacks.values(), strict=True):
                yield dict(zip(stacks, arrays, strict=True))
    except OSError as error:
        raise NpucError(f"cannot read: {error.strerror or error}") from None
    except (ValueError, EOFError, BadZipFile, zlib.error, RuntimeError) as error:
        advice = "write it with numpy.savez(file, name=array)"
        raise NpucError(f"not a .npz file of plain arrays ({error}); {advice}") from None


class _Stack:
    """One array of the file. NumPy's own reader would hold all of it."""

    def __init__(self, archive: ZipFile, member: str, declared: g.Tensor) -> None:
        self.file, npy = archive.open(member), np.lib.format
        is_first = npy.read_magic(self.file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        self.stored, self.is_fortran, self.dtype = read_header(self.file)
        name = member.removesuffix(".npy")
        if self.dtype.hasobject:
            raise NpucError(f"input '{name}' holds Python objects; stack the samples in one array")
        self.count, self.shape = _split(name, self.stored, declared)

    def _read(self, shape: tuple[int, ...]) -> g.Array:
        data = self.file.read(math.prod(shape) * self.dtype.itemsize)
        return np.frombuffer(data, self.dtype).reshape(shape)

    def __iter__(self) -> Iterator[g.Array]:
        if self.is_fortran:  # each sample is spread over the whole file
            return iter(self._read(self.stored[::-1]).T.reshape(self.count, *self.shape))
        return (self._read(self.shape) for _ in range(self.count))


def _split(name: str, stored: tuple[int, ...], declared: g.Tensor) -> tuple[int, tuple[int, ...]]:
    """How many samples an array holds, and their shape. They may lie along the batch axis."""

    def fits(shape: tuple[int, ...]) -> bool:
        return len(shape) == declared.rank and all(map(may_equal, shape, declared.dims))

    if stored and fits(stored[1:]):
        return stored[0], stored[1:]
    batch = declared.dims[0] if declared.rank and isinstance(declared.dims[0], int) else 1
    if stored and batch and stored[0] % batch == 0 and fits(shape := (batch, *stored[1:])):
        return stored[0] // batch, shape
    if stored[:1] == (0,):
        return 0, ()
    wanted = ", ".join(["N", *map(str, declared.dims)])
    raise NpucError(
        f"input '{name}' has shape {list(stored)}; the model takes {list(declared.dims)}, "
        f"so N samples have the shape [{wanted}]"
    )
