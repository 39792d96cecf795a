"""Compiles one model for many machines, in parallel."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypedDict, TypeVar, Unpack, cast

from xdsl.dialects.builtin import ModuleOp

from . import api, plugins
from .errors import DoesNotFit, NpucError
from .formats.files import PathLike
from .formats.models import Shapes, Values
from .simulator.profile import Stats
from .targets.machine import Target, load_target


class Point(NamedTuple):
    """One machine's outcome: the program's `stats`, or the `error` that left it with none."""

    target: str
    sram: int
    stats: Stats | None
    error: str | None = None

    @property
    def least(self) -> int | None:
        """The least SRAM that would do, if this is too little. It ends the error's message."""
        last = (self.error or "").rpartition(" ")[2]
        return int(last) if last.isdecimal() else None


class CompileOptions(TypedDict, total=False):
    objective: str | None
    checked: bool
    lossy: bool
    disable: Iterable[str]


def sweep(
    model: PathLike,
    sram: Iterable[int | str] = (),
    targets: Iterable[Target | str | Path] = ("edge",),
    *,
    shapes: Shapes | None = None,
    values: Values | None = None,
    bind_inputs: bool = False,
    signature: str | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
    **compile_options: Unpack[CompileOptions],
) -> list[Point]:
    """Compile the model in a file for each target at each SRAM size, in that order.

    `executor` defaults to a process for each core; its workers must see the file at the same
    path. `progress` is told how many points are done, and of how many. Other keywords go to
    `compile`.
    """
    sizes = _listed(sram) or [None]
    machines = [load_target(target, size) for target in _listed(targets) for size in sizes]
    load = partial(
        api.load,
        Path(model).absolute(),
        shapes,
        values=values,
        bind_inputs=bind_inputs,
        signature=signature,
    )
    if isinstance(disable := compile_options.get("disable"), Iterator):  # every point reads it
        compile_options["disable"] = list(disable)
    work = partial(_compile_point, load, list(plugins.LOADED), compile_options)
    with ExitStack() as cleanup:
        executor = executor or cleanup.enter_context(process_pool(len(machines)))
        futures = [executor.submit(work, machine) for machine in machines]
        for future in futures:
            cleanup.callback(future.cancel)
        try:
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                if progress:
                    progress(done, len(futures))
        except BrokenExecutor:
            raise NpucError("a worker of the sweep was killed; try fewer jobs") from None
        return [future.result() for future in futures]


_Item = TypeVar("_Item", bound=str | int | Path | Target)


def _listed(values: Iterable[_Item]) -> list[_Item]:
    is_one = isinstance(values, str | int | os.PathLike | Target)
    return [cast(_Item, values)] if is_one else list(values)


def process_pool(most: int) -> ProcessPoolExecutor:
    """Up to one process for each core."""
    return ProcessPoolExecutor(max(1, min(most, os.cpu_count() or 1)), initializer=_die_quietly)


def _die_quietly() -> None:
    """Ctrl-C reaches the workers too, and only the caller should speak of it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)


def _compile_point(
    load: Callable[[], ModuleOp], plugin_files: list[Path], options: CompileOptions, machine: Target
) -> Point:
    for file in plugin_files:
        plugins.load_plugin(file)
    module = load()
    try:
        return Point(machine.name, machine.sram, api.compile(module, machine, **options).stats)
    except DoesNotFit as error:
        return Point(machine.name, machine.sram, None, str(error))
