"""Reads files. A command maps the large ones; Python, whose models live on, gets a copy."""

from __future__ import annotations

import io
import mmap
import os
from collections.abc import Generator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from ...errors import NpucError

PathLike = str | os.PathLike[str]
HEAD_BYTES = 4096
"""Enough of a file to tell its kind."""
_COPIED_BYTES = 2**22
"""Files up to this size are never mapped, since each mapping holds a descriptor."""
_mapped: ContextVar[dict[str, os.stat_result]] = ContextVar("mapped")
_read: set[str] = set()


@contextmanager
def explained(action: str, path: PathLike) -> Generator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NpucError(f"{path}: cannot {action}: {error.strerror or error}") from None


@contextmanager
def mapping() -> Generator[None]:
    """Let large files be mapped. Nothing read in the block may be used after it."""
    token = _mapped.set({})
    try:
        yield
    finally:
        _mapped.reset(token)


def map_file(path: PathLike) -> memoryview:
    """A read-only view of a file's bytes. Under `mapping`, they are read only when touched."""
    with explained("read", path), open(path, "rb") as file:
        _read.add(os.path.realpath(path))
        status, mapped = os.fstat(file.fileno()), _mapped.get(None)
        if mapped is None or status.st_size <= _COPIED_BYTES:
            return memoryview(file.read())
        mapped.setdefault(os.fspath(path), status)
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def check_unchanged() -> None:
    """A mapped file that another program wrote into has given a mixture of two models."""
    for path, then in _mapped.get({}).items():
        with suppress(OSError):  # one that was removed or replaced stays mapped as it was
            now = os.stat(path)
            if os.path.samestat(now, then) and now.st_mtime_ns != then.st_mtime_ns:
                raise NpucError(f"{path}: the file changed while it was being read")


def was_read(path: PathLike) -> bool:
    return os.path.realpath(path) in _read


def read_head(path: PathLike) -> bytes:
    with explained("read", path), open(path, "rb") as file:
        return file.read(HEAD_BYTES)


def decode(data: bytes | memoryview, name: PathLike) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise NpucError(f"{name}: not UTF-8 text: {error.reason} at byte {error.start}") from None


def read_text(path: PathLike) -> str:
    return decode(map_file(path), path)
