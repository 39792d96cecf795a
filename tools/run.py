"""`npuc run`: runs a model or a program on the simulated NPU, and shows what it cost."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict, replace

from xdsl.dialects.builtin import ModuleOp

from .. import api
from ..compilation import FUSION
from ..dialects import graph as g
from ..dialects.levels import level_of
from ..dialects.module import entry, input_names
from ..errors import DoesNotFit, NpucError, printable
from ..formats.files import write_files
from ..formats.tensors import Signature, Tensors, npz_bytes, read_inputs
from ..reports import summary
from ..reports.trace import as_trace
from ..simulator.numerics import Reference
from ..simulator.profile import Stats
from .building import Build
from .from_flags import load_model
from .process import collect_garbage
from .terminal import progress
from .verifying import execute

NO_GRAPH = "The inputs were random. A program holds no graph to check its outputs against."
FOREIGN = "The inputs were random. The graph has ops that cannot run, so nothing was checked."


def command(flags: argparse.Namespace) -> int:
    build = Build(flags)
    with progress(f"reading {build.name}") as relabel:
        model, inputs = _model_and_inputs(flags)
        is_graph = level_of(model) == "graph"
        if flags.compare_unfused and not is_graph:
            raise NpucError(f"{flags.model}: --compare-unfused needs the model, not a program")
        relabel("compiling")
        with build.explaining_misfit(model.clone):
            build.compile(module := model.clone())
        program = api.Program(module, checked=flags.checked)
        unfused, savings = (
            _unfused(model, build, program) if flags.compare_unfused else (None, None)
        )
        relabel("simulating")
        collect_garbage()
        if inputs is not None:
            outputs, verdict = program.run(inputs), None
        else:
            outputs, verdict = _run_seeded(program, model if is_graph else None, flags)
        relabel("writing")
        writers = {
            flags.outputs: lambda: npz_bytes(outputs),
            flags.report: lambda: build.report(program, is_graph),
            flags.trace: lambda: json.dumps(as_trace(program)),
        }
        write_files({path: contents() for path, contents in writers.items() if path})
    data: dict[str, object] = {"unfused": unfused and asdict(unfused), "check": verdict}
    counted = _counted(program, data)
    return build.finish(program, data, savings, counted, verdict and printable(verdict))


def _counted(program: api.Program, data: dict[str, object]) -> str | None:
    """What an emulated board counted in the last run. It also joins the JSON's `data`."""
    if not program.target.core or program.executable.board is None:
        return None
    instructions, stack = measured = program.executable.measured
    data["measured"] = measured._asdict()
    return (
        f"QEMU counted {instructions:,} instructions, which are not cycles on a chip,"
        f" and {stack:,} bytes of stack."
    )


def _model_and_inputs(flags: argparse.Namespace) -> tuple[ModuleOp, Tensors | None]:
    """The inputs' own shapes stand in for `--shape`."""
    model = load_model(flags, flags.model)
    if flags.inputs is None:
        return model, None
    inputs = read_inputs(flags.inputs, model)
    if any(isinstance(x.type, g.Tensor) and not x.type.is_static for x in entry(model).args):
        shapes = {name: array.shape for name, array in inputs.items()}
        model = load_model(flags, flags.model, shapes)
    return model, inputs


def _unfused(model: ModuleOp, build: Build, fused: api.Program) -> tuple[Stats | None, str]:
    """The cost with no fusion and no chains, if the model then fits, and what they saved."""
    bare = replace(build.options, remark=None, disabled=build.options.disabled | {FUSION})
    try:
        build.compile(module := model.clone(), bare, across=False)
    except DoesNotFit as misfit:
        return None, f"Without fusion and chains it would not fit: {misfit}."
    stats = api.Program(module).stats
    return stats, summary.savings(stats, fused.stats, build.flags.objective)


def _run_seeded(
    program: api.Program, graph: ModuleOp | None, flags: argparse.Namespace
) -> tuple[Tensors, str]:
    """Run on made-up inputs, and hold the outputs to those of the graph as it was read."""

    def simulate(module: ModuleOp, inputs: Sequence[g.Array]) -> list[object]:
        named = dict(zip(input_names(entry(module)), inputs, strict=True))
        program.reset()
        state = program.variables
        outputs = program.run({name: x for name, x in named.items() if name not in state})
        return [*outputs.values(), *program.variables.values()]

    if graph is None or any(map(g.is_foreign, entry(graph).body.ops)):
        outputs = Reference.seeded(program.module, simulate, flags.seed).outputs
        return Signature(program.module).named(outputs), FOREIGN if graph else NO_GRAPH
    reference = Reference.seeded(graph, execute, flags.seed)
    outputs = program.run(reference.inputs)
    verdict = reference.compare([*outputs.values(), *program.variables.values()], rounds=True)
    if verdict.fault and flags.lossy:
        return outputs, f"Lossy rules changed the results: on random inputs, {verdict.fault}."
    if verdict.fault:
        raise NpucError(
            f"the program disagrees with the unoptimised graph: on random inputs, {verdict.fault}"
        )
    if verdict.is_void:
        return outputs, f"Nothing was checked: a comparison proves nothing of {verdict.unproven}."
    close = f"to within {verdict.share:.1e} of their largest value" if verdict.share else "exactly"
    close = f"within its own noise: {verdict.noise}" if verdict.noise else close
    caveat = verdict.unproven and f", but this proves nothing of {verdict.unproven}"
    agree = f"agree with the unoptimised graph {close}{caveat}"
    return outputs, f"On random inputs, the outputs {agree}."
