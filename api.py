"""The Python interface. No function here changes its argument."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp

from .collector import collector_paused
from .dialects.module import entry
from .dialects.variables import initial_values
from .errors import NpucError
from .formats import models
from .formats.files import PathLike
from .formats.onnx import run_opaque
from .formats.tensors import Signature, Tensors
from .passes.options import Options
from .plugins import load_installed

if TYPE_CHECKING:
    from .quantizer.noise import Noise
    from .simulator.native import Executable
    from .simulator.profile import Profile, Stats
    from .simulator.program import Simulation
    from .targets.machine import Target


@collector_paused()
def load(
    path: PathLike,
    shapes: models.Shapes | None = None,
    *,
    values: models.Values | None = None,
    bind_inputs: bool = False,
    signature: str | None = None,
) -> ModuleOp:
    """Read a `.onnx`, `.tflite` or `.mlir` file. `shapes` gives dynamic inputs their sizes.

    `values` makes constants of inputs. With `bind_inputs`, an ONNX initialiser that is also an
    input becomes one too. `signature` picks an entry point of a TFLite model.
    """
    load_installed()
    return models.load(path, shapes, bind_inputs, values, signature)


@collector_paused()
def save(model: ModuleOp | Program, path: PathLike, opset: int | None = None) -> None:
    """Write a `.onnx` or `.mlir` file, or a CPU's program as a `.c` file and its header.

    ONNX keeps the model's own opset unless one is given.
    """
    if isinstance(model, Program) and Path(path).suffix.lower() == ".c":
        model = model.scalar_code
    models.save(module := _module_of(model), path, opset)
    if notice := models.rounding_notice(module, path):
        warnings.warn(notice, stacklevel=3)  # past `collector_paused`


def to_text(model: ModuleOp | Program) -> str:
    """The IR as text, with large constants shown as keys."""
    from .formats import text

    return text.to_text(_module_of(model))


@collector_paused()
def optimize(model: ModuleOp, *, lossy: bool = False, disable: Iterable[str] = ()) -> ModuleOp:
    """Apply the graph rewrites to a copy of the model."""
    from .passes import optimize_graph

    module = _module_of(model).clone()
    optimize_graph.optimize(module, _rule_options(lossy, disable))
    return module


def quantize(
    model: ModuleOp,
    samples: Iterable[Mapping[str, Any]],
    *,
    keep_float: Iterable[str] = (),
    integer_io: bool = False,
    progress: Callable[[str, float], object] | None = None,
    report: Callable[[Noise], object] | None = None,
) -> ModuleOp:
    """An int8 copy of a float model, calibrated on typical inputs, which are read once.

    `progress` is told each activity and the share of it that is done. With `report`, some
    samples are held out, and it is handed the noise that they show.
    """
    from .quantizer import running, steps
    from .quantizer.samples import checked

    module = _module_of(model).clone()
    steps.quantize(
        module,
        lambda: checked(module, samples),
        Options(),
        keep_float=[keep_float] if isinstance(keep_float, str) else keep_float,
        integer_io=integer_io,
        progress=progress or running.quietly,
        report=report,
    )
    return module


def evaluate(model: ModuleOp | Program, inputs: Mapping[str, Any]) -> Tensors:
    """Run a model of any level. The outputs come by name, in the model's order.

    Its variables start from their initial values each time.
    """
    from .simulator.run import run

    module = _module_of(model)
    signature = Signature(module)
    return signature.named(run(module, signature.ordered(inputs), run_opaque(module)))


@collector_paused()
def compile(
    model: ModuleOp | Program,
    target: Target | str | Path | None = None,
    sram: int | str | None = None,
    objective: str | None = None,
    *,
    checked: bool = False,
    lossy: bool = False,
    disable: Iterable[str] = (),
) -> Program:
    """Optimise, fuse and lower a copy for a preset, `edge` by default, or a TOML file.

    `objective` is `cycles`, the default, or `traffic` or `sram`. A `checked` program runs more
    slowly, and proves that each read finds its operand. A compiled model stays as it is.
    """
    from .compilation import compile_in_place

    module = _module_of(model).clone()
    compile_in_place(module, target, sram, objective, _rule_options(lossy, disable))
    return Program(module, checked=checked)


class Program:
    """A compiled model. An NPU's runs on the simulator, and a CPU's as C that is built for it."""

    def __init__(self, module: ModuleOp, *, checked: bool = False) -> None:
        self.module, self.checked = module, checked
        self._running = Lock()  # there is one SRAM
        self._signature, self._variables = Signature(module), initial_values(module)

    @cached_property
    def _simulation(self) -> Simulation:
        from .simulator.program import Simulation

        return Simulation(self.module, run_opaque(self.module), self.checked, merges=True)

    @cached_property
    def scalar_code(self) -> ModuleOp:
        """A CPU's program at the level `c`."""
        from .compilation import lowered_to_c

        with collector_paused():
            return lowered_to_c(self.module)

    @cached_property
    def executable(self) -> Executable:
        """A CPU's program as built C. `measured` is what an emulator counted in its last run."""
        from .simulator.native import Executable

        return Executable(self.scalar_code)

    def _run_c(self, inputs: list[Any]) -> list[Any]:
        executable = self.executable
        if self.checked:
            self._simulation.run(inputs)
        try:
            return executable.run(inputs)
        except NpucError:  # C can only trap, but the simulator says why
            self._simulation.run(inputs)
            raise

    def run(self, inputs: Mapping[str, Any]) -> Tensors:
        """The model's variables keep their values for the next run, unless this one fails."""
        ordered = self._signature.ordered(inputs)
        with self._running:
            state = self._variables
            ordered[len(ordered) - len(state) :] = state.values()
            results = (self._run_c if self.target.core else self._simulation.run)(ordered)
            self._variables = dict(zip(state, results[len(results) - len(state) :], strict=True))
        return self._signature.named(results)

    def reset(self) -> None:
        """Give the model's variables, if it has any, their initial values."""
        with self._running:
            self._variables = initial_values(self.module)

    @property
    def variables(self) -> Tensors:
        """Copies of the variables' present values, by name."""
        return {name: array.copy() for name, array in self._variables.items()}

    @cached_property
    def target(self) -> Target:
        from .targets.machine import recorded_target

        return recorded_target(self.module)

    @property
    def stats(self) -> Stats:
        """The totals that the simulator counts. They need no inputs."""
        return self.profile.stats

    @cached_property
    def profile(self) -> Profile:
        """The cost of each kernel, the engines' timeline, and the buffers in SRAM."""
        from .simulator.profile import profile_of

        with collector_paused():
            profile = profile_of(entry(self.module), self.target)
        if self.target.core:
            from .formats.c.header import arena_of
            from .formats.c.size import flash_bytes

            ram, flash = arena_of(self.scalar_code).size, flash_bytes(self.scalar_code)
            profile.stats = replace(profile.stats, sram_bytes=ram, flash_bytes=flash, as_c=True)
        return profile


def _module_of(model: object) -> ModuleOp:
    if isinstance(model, Program):
        return model.module
    if not isinstance(model, ModuleOp):
        raise NpucError(f"expected a model from npuc.load(path), not a {type(model).__name__}")
    return model


def _rule_options(lossy: bool, disable: Iterable[str]) -> Options:
    disabled = frozenset([disable] if isinstance(disable, str) else disable)
    return Options(lossy=lossy, disabled=disabled)
