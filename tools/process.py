"""What both commands share: a lean start and exit, and errors without tracebacks."""

from __future__ import annotations

import argparse
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from ..errors import DoesNotFit, NpucError, printable, unknown
from ..plugins import blame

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
    status = _in_one_stack(command, sys.argv[1:])
    sys.stderr.flush()
    os._exit(status)


def _in_one_stack(command: Command, arguments: Sequence[str]) -> int:
    """CPython keeps frames in chunks of 16 KiB, and maps and unmaps one whenever a call crosses
    a chunk's end. Nested imports do so thousands of times, for a tenth of the start-up. A huge
    frame gets a chunk of twice its size, which then holds every call that it makes.
    """
    return guarded(command, arguments)


_in_one_stack.__code__ = _in_one_stack.__code__.replace(co_stacksize=2**16)


def collect_garbage() -> None:
    """Turn the collector back on. Running a model leaves cycles that hold whole tensors."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


class ArgumentParser(argparse.ArgumentParser):
    """Reports a mistake in one line, with the nearest flag or choice."""

    def __init__(self, prog: str, description: str, usage: str | None = None, **_: object) -> None:
        super().__init__(prog, usage, description, allow_abbrev=False)
        self.commands: Mapping[str, ArgumentParser] = {}

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        flags, rest = self.parse_known_args(arguments)
        for flag in rest:
            if flag.startswith("--"):
                parser = self.commands.get(getattr(flags, "command", ""), self)
                parser.error(str(unknown("flag", flag.partition("=")[0], parser.flags)))
        if rest:
            self.error(f"unrecognized arguments: {' '.join(rest)}")
        return flags

    def _check_value(self, action: argparse.Action, value: str) -> None:
        if action.choices is not None and value not in action.choices:
            raise unknown(action.dest, value, action.choices)

    def error(self, message: str) -> NoReturn:
        raise NpucError(f"{message} (see `{self.prog} --help`)")


def comma_separated(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def shape_argument(text: str) -> tuple[str, tuple[int, ...]]:
    """`x=1x3x224x224`. A scalar is `x=`."""
    name, equals, sizes = text.rpartition("=")
    if not equals or not re.fullmatch(r"\s*(\d{1,18}(\s*[x×X,]\s*\d{1,18})*)?\s*", sizes):  # noqa: RUF001
        raise argparse.ArgumentTypeError(f"expected NAME=1x3x224x224, not '{text}'")
    return name.strip(), tuple(map(int, re.findall(r"\d+", sizes)))


def value_argument(text: str) -> tuple[str, object]:
    """`sr=16000`, `cached=true`, `scale=0.5` or `lengths=[3,5]`. The outer brackets may go."""
    import json

    name, equals, written = text.rpartition("=")
    spelt = re.sub(r"(?<![\d.])\.(?=\d)", "0.", written.lower()).replace("nan", "NaN")
    try:
        items = json.loads(f"[{re.sub('inf(inity)?', 'Infinity', spelt)}]")
    except (ValueError, RecursionError):
        items = []
    if not equals or not items:
        raise argparse.ArgumentTypeError(
            f"expected NAME=16000, NAME=true or NAME=[1,2], not '{text}'"
        )
    return name.strip(), items[0] if len(items) == 1 else items


def add_model_flags(parser: argparse.ArgumentParser, *, remarks: bool = True) -> None:
    """The flags that say how a model is read and rewritten."""
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        type=shape_argument,
        metavar="NAME=1x3x224x224",
        help="fix the size of a dynamic input",
    )
    parser.add_argument(
        "--value",
        action="append",
        default=[],
        type=value_argument,
        metavar="NAME=16000",
        help="fix an input to one value, and remove it",
    )
    parser.add_argument(
        "--bind-inputs",
        action="store_true",
        help="treat ONNX initialisers that are also inputs as constants",
    )
    parser.add_argument("--signature", metavar="NAME", help="read this signature of a TFLite model")
    parser.add_argument("--lossy", action="store_true", help="allow rules that change results")
    parser.add_argument(
        "--disable",
        action="extend",
        default=[],
        type=comma_separated,
        metavar="RULE",
        help="do not apply this rule",
    )
    if remarks:
        parser.add_argument(
            "--remarks", action="store_true", help="say which rules fired, and why others did not"
        )
    parser.add_argument(
        "--load-plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="run a Python file that defines ops, rules or passes",
    )
