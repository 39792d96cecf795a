"""`npuc optimize`: rewrites a model's graph, and shows what changed."""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph as g
from ..dialects.module import defaults, entry
from ..dialects.variables import initial_values
from ..errors import NpucError, printable
from ..formats import models, onnx
from ..formats.files import held_back, side_files_of
from ..passes import optimize_graph
from ..reports.tables import table
from ..units import byte_size
from .from_flags import load_model, options_from, show_remarks
from .process import say
from .terminal import progress


def command(flags: argparse.Namespace) -> int:
    source, output, options = Path(flags.model), Path(flags.output), options_from(flags)
    both_onnx = models.suffix_of(output, models.WRITES) == source.suffix.lower() == ".onnx"
    if flags.inputs and not flags.verify:
        raise NpucError("--inputs gives the inputs for --verify; add that flag")
    with progress(f"reading {source.name}") as relabel:
        module = load_model(flags, source)
        before = onnx.count_ops(source) if both_onnx else _count_ops(module)
        size_before = _size([source, *side_files_of(source)])
        relabel("optimising and verifying" if flags.verify else "optimising")
        with held_back() as drafts:
            if flags.verify:
                from .verifying import save_verified

                paths, verdict = save_verified(optimize_graph.optimize, module, options, flags)
            else:
                optimize_graph.optimize(module, options)
                relabel(f"writing {output.name}")
                paths, verdict = models.save(module, output, flags.opset), None
            written = [drafts[path] for path in paths]
            after = onnx.count_ops(written[0]) if both_onnx else _count_ops(module)
            size_after = _size(written)
    show_remarks(flags, options)
    kinds = sorted(before | after, key=lambda kind: (after[kind] - before[kind], kind))
    rows = [
        ("Op", "Before", "After"),
        *((kind, before[kind], after[kind]) for kind in kinds),
        ("Total", before.total(), after.total()),
        ("Size", byte_size(size_before), byte_size(size_after)),
    ]
    print(table(rows, "<>>"))
    if verdict:
        print(printable(verdict))
    if notice := models.rounding_notice(module, output):
        say(f"note: {notice}")
    state = initial_values(module)
    if overridable := [name for name in defaults(module) if name not in state]:
        say(
            f"note: {len(overridable)} initialiser(s), such as '{overridable[0]}', are also "
            "inputs. A caller may override them, so they are not folded or merged into other "
            "layers. If no caller does, add --bind-inputs."
        )
    return 0


def _size(files: list[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def _count_ops(module: ModuleOp) -> Counter[str]:
    ops = (op for op in entry(module).walk() if isinstance(op, g.Op))
    return Counter(op.kind if isinstance(op, g.Opaque) else op.name for op in ops)
