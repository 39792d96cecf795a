"""What both commands share: a lean start and exit, and errors without tracebacks."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from ..errors import DoesNotFit, NpucError, printable
from ..plugins import blame
from ..stack import in_one_chunk

Command = Callable[[Sequence[str]], int]


def say(message: object) -> None:
    """Write a line to stderr."""
    print(printable(message), file=sys.stderr)


def report(error: NpucError) -> None:
    print(error if ": error: " in str(error) else f"error: {error}", file=sys.stderr)


def guarded(command: Command, arguments: Sequence[str]) -> int:
    """Run a command, and turn each failure that is not npuc's own into a line and a status."""
    try:
        status = command(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    except Exception as error:
        if (fault := _as_users_fault(error)) is None:
            raise
        report(fault)
        if "--json" in arguments:
            print(_as_json(fault), flush=True)
        return 1


def _as_users_fault(error: Exception) -> NpucError | None:
    if isinstance(error, MemoryError):
        return NpucError(f"out of memory. {error}")
    if isinstance(error, OSError):
        return NpucError(str(error))
    return error if isinstance(error, NpucError) else blame(error)


def _as_json(error: NpucError) -> str:
    import json

    least = {"least_sram": error.least} if isinstance(error, DoesNotFit) and error.least else {}
    return json.dumps({"error": str(error), **least, "missed": []}, indent=2)


def run_process(command: Command) -> NoReturn:
    """Run a command as the whole process.

    IR is a web of cycles that lives to the end, so collecting it, on the way or at the exit,
    would only cost time.
    """
    gc.disable()
    # OpenBLAS's idle threads would spin through the whole start-up, and slow it by a tenth.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to stop workers and the spinner
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = in_one_chunk(lambda: guarded(command, sys.argv[1:]))
    sys.stderr.flush()
    os._exit(status)


def collect_garbage() -> None:
    """Turn the collector back on. Running a model leaves cycles that hold whole tensors."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
