"""Holds one item for each sample on disk, so that memory does not grow with their number."""

from __future__ import annotations

import pickle
import weakref
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Generic, TypeVar

from ..errors import NpucError

T = TypeVar("T")
_IN_MEMORY = 2**20
"""A spool of up to so many bytes needs no file, of which a process may open only so many."""


class Spool(Generic[T]):
    """A sequence in a nameless temporary file, which goes when the spool does."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count = 0

    def append(self, item: T) -> None:
        try:
            self._file.seek(0, 2)
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise NpucError(
                f"cannot keep the samples in {gettempdir()}: {error.strerror}; set TMPDIR"
            ) from None
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[T]:
        position = 0
        for _ in range(self._count):
            self._file.seek(position)
            item = pickle.load(self._file)
            position = self._file.tell()
            yield item
