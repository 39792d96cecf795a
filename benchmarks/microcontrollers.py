"""The C on QEMU's Cortex-M boards, beside the figures recorded for CMSIS-NN in cmsis.csv.

QEMU counts instructions, not cycles on a chip. The counts are the same on every machine.
"""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import npuc
from measure import Ratio, of_kind, recorded, table, with_inputs
from npuc.simulator.native import missing_tools

CORES = "m4", "m55"


def cortex_m(models: Sequence[Path]) -> None:
    if missing := missing_tools("dsp"):
        return print(f"left out: it needs {' and '.join(missing)}")
    peers, speed, memory = recorded("cmsis.csv"), [], []
    for path in of_kind(models, ".tflite"):
        if peer := peers.get(path.stem):
            model, inputs = with_inputs(path)
            programs = [npuc.compile(model, f"cortex-{core}", peer["sram"]) for core in CORES]
            speed.append([path.stem])
            for core, program in zip(CORES, programs, strict=True):
                program.run(inputs)
                ours = program.executable.measured.instructions
                theirs = peer[f"{core}_instructions"]
                speed[-1] += [theirs, ours, Ratio(theirs / ours)]
            arena = max(program.stats.sram_bytes for program in programs)
            stack = max(program.executable.measured.stack_bytes for program in programs)
            flash = max(_flash(program.executable.folder / "net.o") for program in programs)
            ram = peer["tflm_arena"], peer["sram"], arena, Ratio(peer["tflm_arena"] / arena), stack
            memory.append([path.stem, *ram, path.stat().st_size + peer["code_bytes"], flash])
    sides = [f"{core.upper()}: {x}" for core in CORES for x in ("CMSIS-NN", "npuc", "ratio")]
    table(["instructions on an emulator", *sides], speed)
    ram = "TFLM arena", "`--sram`", "npuc arena", "ratio", "stack"
    return table(["bytes", *ram, "file + CMSIS-NN code", "npuc flash"], memory)


def _flash(built: Path) -> int:
    sizes = subprocess.check_output(["arm-none-eabi-size", built], text=True)
    return int(sizes.splitlines()[1].split()[0])
