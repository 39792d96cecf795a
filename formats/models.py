"""Chooses a format by a file's suffix. Each is imported only when it is needed."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph as g
from ..dialects.module import entry, functions
from ..errors import NpucError
from . import onnx
from .files import PathLike, read_head

Shapes = Mapping[str, Sequence[int]]
Values = Mapping[str, object]
"""For each input: a number, nested lists of numbers, or an array."""
READS, WRITES = (".onnx", ".tflite", ".mlir"), (".onnx", ".mlir", ".c")


def suffix_of(path: PathLike, known: Sequence[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in known:
        raise NpucError(f"{path}: the file's name must end in {' or '.join(known)}")
    return suffix


def is_tosa(path: PathLike) -> bool:
    return Path(path).name.lower().endswith(".tosa.mlir")


def check_kind(path: PathLike, data: bytes | memoryview) -> None:
    """Name the usual reasons why a file is not the model that its name promises."""
    head = bytes(data[:64])
    if not head:
        raise NpucError(f"{path}: the file is empty")
    if head.startswith(b"version https://git-lfs"):
        raise NpucError(f"{path}: this is a Git LFS pointer, not the model; run `git lfs pull`")
    if head.startswith(b"PK\3\4"):
        raise NpucError(f"{path}: this is a zip archive, such as a PyTorch or Keras checkpoint")
    if is_tosa(path):
        raise NpucError(f"{path}: npuc writes TOSA and does not read it; start from the model")
    if head[4:8] == b"TFL3" and Path(path).suffix.lower() != ".tflite":
        raise NpucError(f"{path}: this is a TFLite model; its name must end in .tflite")


def check_signature(path: PathLike, signature: str | None) -> None:
    if signature is not None and Path(path).suffix.lower() != ".tflite":
        raise NpucError(f"{path}: only a .tflite file has signatures")


def load(
    path: PathLike,
    shapes: Shapes | None = None,
    bind_inputs: bool = False,
    values: Values | None = None,
    signature: str | None = None,
) -> ModuleOp:
    _check_dict(shapes, "shapes", "{'x': (1, 3, 224, 224)}")
    _check_dict(values, "values", "{'sr': 16000}")
    if not os.path.isfile(path):
        raise NpucError(f"{path}: {'not a file' if os.path.exists(path) else 'no such file'}")
    suffix = suffix_of(path, READS)
    check_kind(path, read_head(path))
    check_signature(path, signature)
    if suffix == ".onnx":
        return onnx.load(path, shapes, bind_inputs, values)
    if suffix == ".tflite":
        from . import tflite

        return with_values(tflite.load(path, shapes, signature), values)
    from . import text

    module = text.load(path)
    if not any(functions(module)):
        raise NpucError(f"{path}: the module holds no function")
    return with_values(with_shapes(module, shapes), values)


def _check_dict(given: object, what: str, example: str) -> None:
    if given is not None and not isinstance(given, Mapping):
        raise NpucError(f"the {what} must be a dict by input name, as in {example}")


def with_values(module: ModuleOp, values: Values | None) -> ModuleOp:
    if values:
        from .values import fix_inputs

        fix_inputs(module, values)
    return module


def with_shapes(module: ModuleOp, shapes: Shapes | None) -> ModuleOp:
    if shapes:
        from ..passes.specialize import bind_symbols, specialize

        if sizes := bind_symbols(entry(module), shapes):
            specialize(entry(module), sizes)
    return module


def save(module: ModuleOp, path: PathLike, opset: int | None = None) -> list[Path]:
    """Write a model, and list the files written."""
    if (suffix := suffix_of(path, WRITES)) == ".onnx":
        return onnx.save(module, path, opset)
    if opset is not None:
        raise NpucError(f"{path}: only a .onnx file has an opset")
    if suffix == ".c":
        from . import c

        return c.save(module, path)
    if is_tosa(path):
        from . import tosa

        return tosa.save(module, path)
    from . import text

    return text.save(module, path)


def rounding_notice(module: ModuleOp, path: PathLike) -> str | None:
    """What to tell whoever has saved this model there, if its results may change."""
    ops = module.walk()
    if is_tosa(path) and any(getattr(y.type, "dtype", 0) == "f8" for op in ops for y in op.results):
        return "TOSA has no float64, so the saved model computes those values in float32."
    stated = (op for op in ops if "rounding" in op.properties and isinstance(op, g.Op))
    if Path(path).suffix.lower() != ".onnx" or all(op.rounding == "even" for op in stated):
        return None
    return (
        "ONNX rounds differently from TFLite, so a value of the saved model may be a step away "
        "from the source's, and later layers can magnify that."
    )
