"""Timers, sample inputs and tables."""

import csv
import os
import subprocess
import sys
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import npuc
import numpy as np
from npuc.dialects.module import entry, input_names
from npuc.simulator.numerics import random_inputs
from xdsl.dialects.builtin import ModuleOp

# A child's peak memory starts at its parent's, so a small process starts and times the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Usage(NamedTuple):
    seconds: float
    mebibytes: float


def best_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def tool(name: str) -> Path:
    return Path(sys.executable).parent / name


def whole_process(*command: object, repeats: int = 3) -> Usage:
    """The least wall time and peak memory of a command, with bytecode caching on."""
    unset = ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_NUM_THREADS")
    env = {key: value for key, value in os.environ.items() if key not in unset}
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    reports = [subprocess.check_output(launch, env=env) for _ in range(repeats)]
    runs = [map(float, report.split()) for report in reports]
    return Usage(*map(min, zip(*runs, strict=True)))


def with_inputs(path: Path) -> tuple[ModuleOp, dict[str, np.ndarray]]:
    """A model at the size of its sample inputs, and those inputs."""
    if (sample := path.with_suffix(".inputs.npz")).exists():
        inputs = dict(np.load(sample))
    else:
        function = entry(npuc.load(path))
        inputs = dict(zip(input_names(function), random_inputs(function), strict=True))
    return npuc.load(path, shapes={name: x.shape for name, x in inputs.items()}), inputs


def of_kind(models: Sequence[Path], suffix: str) -> list[Path]:
    return [path for path in models if path.suffix == suffix]


def recorded(name: str) -> dict[str, dict[str, int]]:
    """A peer's figures for each model, from a CSV file in this folder."""
    rows = csv.DictReader((Path(__file__).parent / name).read_text().splitlines())
    return {row.pop("model"): {key: int(cell) for key, cell in row.items()} for row in rows}


class Ratio(float):
    """A cell whose column ends in a geometric mean."""


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    if not rows:
        return
    columns = list(zip(*rows, strict=True))[1:]
    means = [geometric_mean(c) if isinstance(c[0], Ratio) else "" for c in columns]
    footer = [["**geometric mean**", *means]] if any(means) else []
    print()
    for row in (header, ["---", *["--:"] * len(columns)], *rows, *footer):
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"
    return f"{value:,}" if isinstance(value, int) else value.replace("|", "\\|")
