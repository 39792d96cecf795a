"""The errors that a user's mistake raises."""

from collections.abc import Iterable


class NpucError(Exception):
    """A fault in the user's input. Its message is whole and is shown without a traceback."""


class DoesNotFit(NpucError):
    """The model needs more SRAM than the target has. The message gives the least that would do."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> NpucError:
    """Build the error for a misspelt name, with the nearest known one."""
    from difflib import get_close_matches

    known = sorted(choices)
    if nearest := get_close_matches(name, known, n=1):
        return NpucError(f"unknown {kind} '{name}'; did you mean '{nearest[0]}'?")
    listed = f"; choose from {', '.join(known)}" if 0 < len(known) <= 12 else ""
    return NpucError(f"unknown {kind} '{name}'{listed}")
