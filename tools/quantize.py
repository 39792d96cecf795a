"""`npuc quantize`: turns a float model into an int8 one, and shows what that costs."""

from __future__ import annotations

import argparse
from itertools import islice

from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph as g
from ..dialects.module import entry, inputs_of, output_names
from ..errors import printable
from ..formats import models
from ..quantizer.noise import Noise
from ..quantizer.samples import read_samples
from ..quantizer.steps import quantize
from ..reports.tables import table
from ..units import byte_size
from .from_flags import load_model, options_from, show_remarks
from .process import collect_garbage
from .terminal import progress_bar

_SHOWN_LAYERS = 8


def command(flags: argparse.Namespace) -> int:
    models.suffix_of(flags.output, models.WRITES)
    options, found = options_from(flags), list[Noise]()
    collect_garbage()
    with progress_bar() as progress:
        module = load_model(flags, flags.model)
        quantize(
            module,
            lambda: read_samples(flags.calibration, module),
            options,
            keep_float=flags.keep_float,
            integer_io=flags.integer_io,
            progress=progress,
            report=found.append,
        )
        size = sum(path.stat().st_size for path in models.save(module, flags.output))
    show_remarks(flags, options)
    parts = [*_measurements(found[0]), *_floats(found[0])]
    parts += [_ends(module)] * flags.integer_io
    print(*parts, printable(f"Wrote {flags.output}, {byte_size(size)}."), sep="\n\n")
    return 0


def _measurements(noise: Noise) -> list[str]:
    if not noise.held_out:
        return ["Calibrated on one sample. Give more, to do better and to have the noise measured."]
    outputs = [(name, f"{value:.1f} dB") for name, value in noise.decibels.items()]
    outputs += [(name, f"{share:.1%} equal") for name, share in noise.agreement.items()]
    layers = [(name, f"{share:.0%}") for name, share in islice(noise.layers.items(), _SHOWN_LAYERS)]
    return [
        f"Samples: {noise.calibrated:,} to calibrate, {noise.held_out:,} held out to measure.",
        table([("Output", "Signal to noise"), *outputs], "<>"),
        *[table([("Layer", "Share of the noise"), *layers], "<>")] * bool(layers),
    ]


def _floats(noise: Noise) -> list[str]:
    rows = list(islice(noise.left_float.items(), _SHOWN_LAYERS))
    if more := len(noise.left_float) - len(rows):
        rows.append((f"({more:,} more)", ""))
    heading = "Left in floats, for an integer NPU's host", "Op"
    return [table([heading, *rows], "<<")] * bool(rows)


def _ends(module: ModuleOp) -> str:
    """What a caller needs to make the inputs, and to read the outputs."""
    function = entry(module)
    outputs = zip(output_names(function), g.yielded(function.body.block), strict=True)
    rows: list[tuple[object, ...]] = [("Input or output", "Type", "Scale", "Zero point")]
    for name, value in (*inputs_of(function).items(), *outputs):
        grid = getattr(value.type, "quantization", None)
        parameters = (f"{grid.scales[0]:.9g}", grid.zero_points[0]) if grid else ("", "")
        rows.append((name, getattr(value.type, "dtype", ""), *parameters))
    return table(rows, "<<>>")
