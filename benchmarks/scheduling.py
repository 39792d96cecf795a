"""What the compiled programs cost. These are counts, so they are the same on every machine."""

import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import npuc
from measure import Ratio, of_kind, recorded, table, with_inputs
from npuc.compilation import FUSION, compile_in_place, run_steps
from npuc.dialects.graph import Value
from npuc.dialects.module import entry
from npuc.lowering.reading.network import Network
from npuc.lowering.reading.stage import Stage
from npuc.passes.options import Options
from npuc.reports.layers import traffic
from npuc.simulator.profile import Stats
from npuc.targets.machine import Target, load_target, record_target
from xdsl.dialects.builtin import ModuleOp

WAYS = "unfused", "fused", "scheduled"
BUDGETS = (32, 96, 384)
"""In KiB."""


def _stats(
    model: ModuleOp, target: Target, objective: str, fuse: bool = True, across: bool = True
) -> Stats:
    module = model.clone()
    options = Options(disabled=frozenset(() if fuse else [FUSION]))
    compile_in_place(module, target, None, objective, options, across=across)
    return npuc.Program(module).stats


def _three_ways(model: ModuleOp, target: Target, objective: str) -> list[Stats]:
    """Unfused, fused, and scheduled across kernels."""
    ways = {"fuse": False, "across": False}, {"across": False}, {}
    return [_stats(model, target, objective, **keywords) for keywords in ways]


def _bounds(stages: Sequence[Stage], read_later: set[Value], target: Target) -> tuple[float, int]:
    """MACs over the peak rate, and the bytes to read each operand and write each result once."""
    made, cycles, moved = {stage.result for stage in stages}, 0.0, {}
    for stage in stages:
        body = stage.body
        if body.macs_per_point and body.anchor:
            cycles += (
                math.prod(body.sizes)
                * body.macs_per_point
                / target.mac_rate(body.anchor.x.type.dtype)
            )
        for position, operand in enumerate(stage.operands):
            for piece in operand.pieces:
                if piece.source is not None and piece.source not in made:
                    count = math.prod(span.count for span in piece.spans if span.stride)
                    count = min(count, stage.result.type.size) if stage.indexes(position) else count
                    size = moved.get(piece.source, 0) + count * operand.type.dtype.itemsize
                    moved[piece.source] = min(size, piece.source.type.nbytes)
    return cycles, sum(moved.values()) + sum(value.type.nbytes for value in made & read_later)


def _limits(model: ModuleOp, target: Target) -> tuple[float, int, float]:
    """The whole model's two bounds, and the sum of its kernels' rooflines."""
    module = model.clone()
    record_target(module, target)
    steps = FUSION, "decompose-kernels", "outline-stages", "assign-layouts"
    run_steps(module, steps, Options(), {})
    network = Network(entry(module).body.block)
    stages = [step for step in network.steps if isinstance(step, Stage)]
    returned = set(network.reads(None))
    last_kernel = {value: stage.kernel for stage in stages for value in network.reads(stage)}
    exposed = returned | {s.result for s in stages if last_kernel.get(s.result) != s.kernel}
    kernels = [
        _bounds(list(group), exposed, target) for _, group in groupby(stages, lambda s: s.kernel)
    ]
    roofline = sum(max(cycles, size / target.dram_bytes_per_cycle) for cycles, size in kernels)
    return *_bounds(stages, returned, target), roofline


def schedule(models: Sequence[Path]) -> None:
    target, cycles, moves = load_target("edge"), [], []
    for path in of_kind(models, ".onnx"):
        model = npuc.optimize(with_inputs(path)[0])
        peak, compulsory, roofline = _limits(model, target)
        fast, lean = (_three_ways(model, target, objective) for objective in ("cycles", "traffic"))
        millions = [n / 1e6 for n in (*(stats.cycles for stats in fast), peak, roofline)]
        cycles.append(
            [
                path.stem,
                fast[0].kernels,
                fast[2].kernels,
                *millions,
                Ratio(fast[2].cycles / roofline),
            ]
        )
        moved = [*map(traffic, lean), compulsory]
        moves.append([path.stem, *(size / 1e6 for size in moved), Ratio(moved[2] / compulsory)])
    table(["M cycles", "ops", "kernels", *WAYS, "MACs / peak", "roofline", "over roofline"], cycles)
    table(["MB moved", *WAYS, "compulsory", "over compulsory"], moves)


def memory(models: Sequence[Path]) -> None:
    vela, least, moves = recorded("vela.csv"), [], []
    for path in of_kind(models, ".tflite"):
        if theirs := vela.get(path.stem):
            model = npuc.optimize(npuc.load(path))
            # The least size does not depend on the SRAM there is, so long as it is enough.
            ours = [x.sram_bytes for x in _three_ways(model, load_target("micro", "64M"), "sram")]
            rival = theirs["least_sram"]
            least.append([path.stem, *ours, rival, Ratio(rival / ours[2])])
            for kib in BUDGETS:
                target, rival = load_target("mini", kib * 1024), theirs[f"traffic_{kib}k"]
                compulsory = _limits(model, target)[1]
                if rival > 1.1 * compulsory:
                    moved = list(map(traffic, _three_ways(model, target, "traffic")))
                    moves.append(
                        [path.stem, kib, *moved, compulsory, rival, Ratio(rival / moved[2])]
                    )
    table(["least SRAM, bytes", *WAYS, "Vela", "Vela / npuc"], least)
    header = ["KiB", *WAYS, "compulsory", "Vela", "Vela / npuc"]
    table(["bytes moved", *header], moves)
