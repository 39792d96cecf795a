"""`npuc run`: runs a model or a program on the simulated NPU, and shows what it cost."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from .. import api
from ..dialects import graph as g
from ..dialects.module import defaults, entry, input_names
from ..errors import NpucError
from ..formats import models
from ..formats.files import check_writable, write_files
from ..formats.tensors import Tensors, npz_bytes, ordered_inputs, read_npz
from ..passes.remarks import Remarks
from ..passes.rule import Options
from ..simulator.numerics import difference, random_inputs, tolerances
from . import report, summary
from .process import collect_garbage, printable
from .rewriting import options_from, show_remarks
from .terminal import progress


def command(flags: argparse.Namespace) -> int:
    check_writable(*filter(None, (flags.outputs, flags.report, flags.trace)), model=flags.model)
    name, remarks = Path(flags.model).name, Remarks()
    options = options_from(flags, remarks if flags.report else None)
    with progress(f"reading {name}") as relabel:
        model, inputs = _model_and_inputs(flags)
        is_graph = api.level_of(model) == "graph"
        if flags.compare_unfused and not is_graph:
            raise NpucError(f"{flags.model}: --compare-unfused needs the model, not a program")
        relabel("compiling")
        program, unfused = _compile(model, flags, options), None
        if flags.compare_unfused:
            bare = replace(options, remark=None, disabled=options.disabled | {api.FUSION})
            unfused = _compile(model, flags, bare, across=False).stats
        relabel("simulating")
        collect_garbage()
        fed = _random_inputs(model, flags.seed) if inputs is None else inputs
        outputs, verdict = program.run(fed), None
        if inputs is None and is_graph:
            relabel("checking the result")
            verdict = _check(model, fed, outputs, lossy=flags.lossy)
        relabel("writing")
        writers = {
            flags.outputs: lambda: npz_bytes(outputs),
            flags.report: lambda: report.page(
                name, program, remarks.listed() if is_graph else None
            ),
            flags.trace: lambda: json.dumps(summary.as_trace(program)),
        }
        write_files({path: contents() for path, contents in writers.items() if path})
    show_remarks(flags, options)
    if flags.json:
        more = {"unfused": unfused and asdict(unfused), "check": verdict}
        print(json.dumps({"model": flags.model, **summary.as_data(program), **more}, indent=2))
        return 0
    if inputs is None and not is_graph:
        verdict = "The inputs were random. A program holds no graph to check its outputs against."
    savings = unfused and summary.savings(unfused, program.stats, flags.objective)
    parts = summary.as_text(program), savings, verdict and printable(verdict)
    print("\n\n".join(filter(None, parts)))
    return 0


def _model_and_inputs(flags: argparse.Namespace) -> tuple[ModuleOp, Tensors | None]:
    """The inputs' own shapes stand in for `--shape`."""
    model = models.load(flags.model, dict(flags.shape), flags.bind_inputs)
    if flags.inputs is None:
        return model, None
    inputs = read_npz(flags.inputs)
    try:
        ordered_inputs(model, inputs)
    except NpucError as error:
        raise NpucError(f"{flags.inputs}: {error}") from None
    if any(isinstance(x.type, g.Tensor) and not x.type.is_static for x in entry(model).args):
        shapes = {name: array.shape for name, array in inputs.items()}
        model = models.load(flags.model, shapes, flags.bind_inputs)
    return model, inputs


def _random_inputs(model: ModuleOp, seed: int) -> Tensors:
    function = entry(model)
    made = zip(input_names(function), random_inputs(function, seed), strict=True)
    return dict(made) | defaults(model)


def _compile(
    model: ModuleOp, flags: argparse.Namespace, options: Options, *, across: bool = True
) -> api.Program:
    module = model.clone()
    api.compile_in_place(module, flags.target, flags.sram, flags.objective, options, across=across)
    return api.Program(module, checked=flags.checked)


def _check(model: ModuleOp, inputs: Tensors, outputs: Tensors, *, lossy: bool) -> str:
    """Hold the outputs to those of the graph as it was read."""
    wanted = api.evaluate(model, inputs)
    found = [difference(name, outputs[name], want) for name, want in wanted.items()]
    for error, allowed in zip(found, tolerances(entry(model), rounds=True), strict=True):
        if error.share > allowed:
            message = f"on random inputs, {error.description}"
            if lossy:
                return f"Lossy rules changed the results: {message}."
            raise NpucError(f"the program disagrees with the unoptimised graph: {message}")
    worst = max((error.share for error in found), default=0)
    closeness = f"to within {worst:.1e} of their largest value" if worst else "exactly"
    return f"On random inputs, the outputs agree with the unoptimised graph {closeness}."
