"""What both commands' parsers share: errors in one line, and the flags that read a model."""

from __future__ import annotations

import argparse
import re
from collections.abc import Mapping, Sequence
from typing import NoReturn

from ..errors import NpucError, unknown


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


class ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"npuc {version('npuc')}")
        parser.exit()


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
