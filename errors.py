"""The errors that a user's mistake raises."""

import re
from collections.abc import Iterable

_CONTROLS = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: object) -> str:
    """Text from a user's file, with whatever a terminal would obey written as an escape."""
    if (text := str(text)).isprintable():
        return text
    return re.sub(_CONTROLS, lambda found: ascii(found[0])[1:-1], text)


class NpucError(Exception):
    """A fault in the user's input. Its message is whole and is shown without a traceback.

    Each argument is one line of it, so a name that holds a newline cannot start another.
    """

    def __str__(self) -> str:
        return "\n".join(map(printable, self.args))


class DoesNotFit(NpucError):
    """The model needs more SRAM than the target has. The message gives the least that would do."""

    def __init__(self, message: str, least: int = 0, layer: str = "") -> None:
        super().__init__(message)
        self.least, self.layer = least, layer


def unknown(kind: str, name: str, choices: Iterable[str]) -> NpucError:
    """Build the error for a misspelt name, with the nearest known one."""
    from difflib import get_close_matches

    known = sorted(choices)
    if nearest := get_close_matches(name, known, n=1):
        return NpucError(f"unknown {kind} '{name}'; did you mean '{nearest[0]}'?")
    listed = f"; choose from {', '.join(known)}" if 0 < len(known) <= 12 else ""
    return NpucError(f"unknown {kind} '{name}'{listed}")
