"""ONNX in and out. Each function imports its machinery when it is first called.

`ops/` maps each family of ops, in both directions. Whatever it does not map stays opaque.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ...dialects.graph import Opaque
from ..files import PathLike

if TYPE_CHECKING:
    from onnx import ModelProto
    from xdsl.dialects.builtin import ModuleOp

    from .host import HostRunner
    from .kernels.table import Data


def load(
    path: PathLike,
    shapes: Mapping[str, Sequence[int]] | None = None,
    bind_inputs: bool = False,
    values: Mapping[str, object] | None = None,
) -> ModuleOp:
    """Read a model. `bind_inputs` makes constants of the initialisers that are also inputs."""
    from .importer import import_model
    from .reading import ModelFile

    return import_model(ModelFile.open(path), shapes or {}, bind_inputs, values)


def from_message(model: ModelProto) -> ModuleOp:
    """Import a `ModelProto` that holds all its data."""
    from .importer import import_model
    from .reading import ModelFile

    return import_model(ModelFile(model), {})


def save(module: ModuleOp, path: PathLike, opset: int | None = None) -> list[Path]:
    """Write a model at `opset`, or at the one that it came with, and list the files written."""
    from .exporter import export_model
    from .writing import write_model

    return write_model(export_model(module, opset), Path(path))


def run_opaque(module: ModuleOp) -> Callable[[Opaque, Sequence[Data]], Sequence[Data]]:
    """The function that runs this module's opaque ops."""

    @cache
    def runner() -> HostRunner:
        from .host import HostRunner

        return HostRunner(module)

    return lambda op, operands: runner()(op, operands)


def vet_opaque(module: ModuleOp) -> None:
    """Refuse, by name, the first opaque op that the host knows and could not honour.

    A custom op passes, so that the rest of its model can be costed.
    """
    if opaque := [op for op in module.walk() if isinstance(op, Opaque)]:
        from .host import HostRunner

        runner = HostRunner(module)
        for op in opaque:
            if runner.custom_kind(op) is None:
                runner.vetted(op)


def custom_kinds(module: ModuleOp) -> list[str]:
    """The custom ops that keep a module from running."""
    if not (opaque := [op for op in module.walk() if isinstance(op, Opaque)]):
        return []
    from .host import HostRunner

    return sorted(set(filter(None, map(HostRunner(module).custom_kind, opaque))))


def random_draw(op: Opaque) -> bytes | None:
    """What a node draws at random, less its operand's shape. Any other node gives None."""
    if op.kind not in ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"):
        return None
    from .protos import node_of, pb

    node = node_of(op)
    attributes = sorted(node.attribute, key=lambda attribute: attribute.name)
    return pb.NodeProto(op_type=node.op_type, attribute=attributes).SerializeToString()


def count_ops(path: PathLike) -> Counter[str]:
    """How many nodes of each kind an ONNX file has, in its graph and functions and at any depth."""
    from .protos import node_kinds
    from .reading import ModelFile

    model = ModelFile.open(path).model
    return Counter(
        kind for holder in (model.graph, *model.functions) for kind in node_kinds(holder)
    )


def invalidity(path: PathLike) -> str | None:
    """Why ONNX's own checker refuses a file, if it does."""
    from onnx import checker, shape_inference

    try:
        checker.check_model(str(path), full_check=True)
    except (checker.ValidationError, shape_inference.InferenceError, ValueError) as error:
        return str(error).strip().partition("\n")[0]
    except TypeError:  # it takes only paths in UTF-8
        pass
    return None
