"""Fits the two constants of `ethos-u55-256` to a chip's latencies, and says how near it comes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import npuc
import numpy as np
from measure import of_kind, recorded, table
from npuc.dialects.graph import Array
from npuc.targets.machine import load_target

CHIP = load_target("ethos-u55-256")
STALLS, STARTS = np.arange(0, 201) / 100, np.arange(2_500, 40_001, 100)
"""The values of `memory_stall` and of `start_cycles` that the fit chooses from.

No driver starts an NPU and takes its interrupt in no time, so the start is at least 5 µs.
"""
COMPILED_STALLS = (0, 0.5, 1, 1.5, 2)
"""Cycles are all but linear in the stall, so the other values are interpolated."""


def _cycles(path: Path) -> Array:
    """A model's cycles, with a row for each stall and a column for each start."""
    model = npuc.optimize(npuc.load(path))
    targets = (replace(CHIP, memory_stall=stall, start_cycles=0) for stall in COMPILED_STALLS)
    counts = [npuc.compile(model, target).stats.cycles for target in targets]
    return np.interp(STALLS, COMPILED_STALLS, counts)[:, None] + STARTS


def _fit(ratios: Array) -> tuple[int, int]:
    """The row and column with the least squared logarithms of these models' ratios."""
    return divmod(int((np.log(ratios) ** 2).sum(0).argmin()), len(STARTS))


def _mean_error(ratios: Sequence[float]) -> str:
    return f"{np.expm1(np.abs(np.log(ratios)).mean()):.1%}"


def latency(models: Sequence[Path]) -> None:
    known = recorded("silicon.csv")
    paths = {path.stem: path for path in of_kind(models, ".tflite") if path.stem in known}
    ours = {name: npuc.compile(npuc.load(path), CHIP).stats.cycles for name, path in paths.items()}
    vela = {name: known[name]["vela_cycles"] for name in paths}
    chip = {name: us * CHIP.clock_mhz for name in paths if (us := known[name]["silicon_us"])}
    if len(chip) > 2:
        _against_chip(chip, ours, vela, np.array([_cycles(paths[x]) / chip[x] for x in chip]))
    others = [[x, ours[x], vela[x], f"{ours[x] / vela[x]:.2f}"] for x in paths if x not in chip]
    table(["not measured, cycles", "npuc", "Vela", "npuc / Vela"], others)


def _against_chip(
    chip: dict[str, float], ours: dict[str, int], vela: dict[str, int], ratios: Array
) -> None:
    fits = [_fit(np.delete(ratios, k, 0)) for k in range(len(chip))]
    rows = {
        "Vela": [vela[name] / cycles for name, cycles in chip.items()],
        "npuc": [ours[name] / cycles for name, cycles in chip.items()],
        "npuc, fitted to the others": [ratio[fit] for ratio, fit in zip(ratios, fits, strict=True)],
    }
    cells = [[name, *(f"{x:.2f}" for x in row), _mean_error(row)] for name, row in rows.items()]
    cells.append(["That fit's stall, start", *(f"{STALLS[a]}, {STARTS[b]}" for a, b in fits), ""])
    table(["predicted / measured", *chip, "mean error"], cells)
    stall, start = _fit(ratios)
    print(f"Fitted to all: memory_stall = {STALLS[stall]}, start_cycles = {STARTS[start]}\n")
