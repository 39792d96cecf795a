"""Spares deeply nested calls, such as imports, the cost of growing Python's stack."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def in_one_chunk(work: Callable[[], T]) -> T:
    """CPython keeps frames in chunks of 16 KiB, and maps one whenever a call crosses an end.

    Start-up would do so thousands of times, for a tenth of its time. This function's frame is
    made huge, so it gets a chunk of twice its size, which holds every call within.
    """
    return work()


in_one_chunk.__code__ = in_one_chunk.__code__.replace(co_stacksize=2**16)
