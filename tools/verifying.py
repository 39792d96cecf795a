"""`--verify` and `--verify-numerics`: runs a model before and after a pass, and compares."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..dialects.graph import Array, Opaque
from ..errors import NpucError
from ..formats import models, onnx
from ..formats.files import held_back
from ..formats.tensors import read_inputs
from ..passes.options import Options
from ..simulator.numerics import Transform, verify_numerics
from ..simulator.run import run
from .process import collect_garbage


def execute(module: ModuleOp, inputs: Sequence[Array]) -> Sequence[object]:
    return run(module, inputs, onnx.run_opaque(module))


class _SameDraws:
    """Runs models whose random ops repeat their first results, so that the rest can be compared."""

    def __init__(self) -> None:
        self.draws: dict[Hashable, Sequence[object]] = {}

    def __call__(self, module: ModuleOp, inputs: Sequence[Array]) -> Sequence[object]:
        host = onnx.run_opaque(module)

        def repeating(op: Opaque, operands: Sequence[Array]) -> Sequence[object]:
            if (draw := onnx.random_draw(op)) is None:
                return host(op, operands)
            if (key := (draw, *((x.dtype, x.shape) for x in operands))) not in self.draws:
                self.draws[key] = host(op, operands)
            return self.draws[key]

        return run(module, inputs, repeating)


def run_verified(
    transform: Transform,
    module: ModuleOp,
    options: Options,
    inputs_file: str | None,
    stored: Callable[[ModuleOp], ModuleOp] | None = None,
) -> str:
    """Run a pass, and hold its result to what the module computed before. Gives the verdict."""
    collect_garbage()
    inputs, same = read_inputs(inputs_file, module) if inputs_file else None, _SameDraws()
    verdict = verify_numerics(transform, module, options, same, inputs=inputs, stored=stored)
    return verdict + ", given the same random draws" * bool(same.draws)


def save_verified(
    transform: Transform, module: ModuleOp, options: Options, flags: argparse.Namespace
) -> tuple[list[Path], str]:
    """As `run_verified`, but hold the written file to it. Gives the files and the verdict."""
    written: list[Path] = []
    source, output = Path(flags.model), Path(flags.output)
    from_onnx, to_onnx = (path.suffix.lower() == ".onnx" for path in (source, output))

    def stored(result: ModuleOp) -> ModuleOp:
        written.extend(models.save(result, output, flags.opset))
        if models.is_tosa(output):
            return result
        try:
            fault = to_onnx and onnx.invalidity(drafts[output])
            if fault and not (from_onnx and onnx.invalidity(source)):
                raise NpucError(f"ONNX's checker refuses it: {fault}")
            return models.load(drafts[output])
        except NpucError as error:
            cause = str(error).partition("\n")[0].replace(str(drafts[output]), str(output))
            raise NpucError(f"the export is wrong: {cause}") from None

    with held_back() as drafts:
        verdict = run_verified(transform, module, options, flags.inputs, stored)
    return written, verdict + "; the TOSA itself was not run" * models.is_tosa(output)
