"""Users' files: mapped reads, side files, and writes that are all or nothing."""

from __future__ import annotations

import io
import mmap
import os
import stat
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any, BinaryIO

from ..errors import NpucError

PathLike = str | os.PathLike[str]
_LARGE_FILE, _READ_AHEAD = 2**25, 2**19
_readers: dict[str, str] = {}
"""For each side file that has been read, the model that named it."""
_read: set[str] = set()


@contextmanager
def _explained(action: str, path: PathLike) -> Generator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NpucError(f"{path}: cannot {action}: {error.strerror or error}") from None


def map_file(path: PathLike) -> memoryview:
    """A read-only view of a file's bytes, which are read only when they are touched."""
    with _explained("read", path), open(path, "rb") as file:
        _read.add(os.path.realpath(path))
        if not os.fstat(file.fileno()).st_size:  # neither an empty file nor a pipe can be mapped
            return memoryview(file.read())
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def was_read(path: PathLike) -> bool:
    return os.path.realpath(path) in _read


def decode(data: bytes | memoryview, name: PathLike) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise NpucError(f"{name}: not UTF-8 text: {error.reason} at byte {error.start}") from None


def read_text(path: PathLike) -> str:
    return decode(map_file(path), path)


def side_file(model: PathLike, name: str) -> Path:
    """Find a file that a model names. It must be a regular file inside the model's own folder.

    A model cache links both the model and its data into one store, which counts as its folder.
    """
    if "\0" in name:
        raise NpucError(f"{model}: {name!r} is not a file name")
    folder, store = Path(os.path.realpath(Path(model).parent)), Path(os.path.realpath(model)).parent
    beside = folder if os.path.lexists(folder / name) else store
    path = Path(os.path.realpath(beside / name))
    if os.path.isabs(name) or not (path.is_relative_to(folder) or path.is_relative_to(store)):
        raise NpucError(f"{model}: the data file '{name}' lies outside the model's folder")
    if not os.path.isfile(path):
        raise NpucError(f"{model}: the data file '{name}' is missing")
    _readers[str(path)] = os.path.realpath(model)
    return path


@contextmanager
def atomic_write(*paths: PathLike) -> Generator[list[BinaryIO]]:
    """Open a binary file for each path. They take their names only if the whole block succeeds.

    Give the main file first: it is replaced last. A path may be one that is being read or mapped.
    """
    _spare_side_files(paths)
    moves: list[tuple[Path, Path]] = []
    try:
        with _explained("write", paths[0]):
            with ExitStack() as files:
                yield [files.enter_context(_open_draft(Path(path), moves)) for path in paths]
            try:
                _publish(moves)
            except KeyboardInterrupt:  # a model must not be left beside another's weights
                _publish(moves)
                raise
    finally:
        for draft, _ in moves:
            draft.unlink(missing_ok=True)


@contextmanager
def reserved(file: BinaryIO, nbytes: int) -> Generator[None]:
    """Speed up the writing of a large new file on Linux, about twice.

    Its blocks are allocated at once, and another core readies its cache pages from the far end.
    """
    if sys.platform != "linux" or nbytes < _LARGE_FILE:
        yield
        return

    def ready_pages() -> None:
        with suppress(OSError):
            for offset in range(nbytes, 0, -_READ_AHEAD):
                os.posix_fadvise(file.fileno(), offset, _READ_AHEAD, os.POSIX_FADV_WILLNEED)

    with suppress(OSError):  # a pipe, say; a full disk shows when the bytes are written
        os.posix_fallocate(file.fileno(), 0, nbytes)
    helper = Thread(target=ready_pages)
    helper.start()
    try:
        yield
    finally:
        helper.join()


def check_writable(*paths: PathLike, model: PathLike | None = None) -> None:
    """Refuse outputs that plainly cannot be written, before the work that would fill them.

    None may replace `model`, the file from which they are made.
    """
    finals = [os.path.realpath(path) for path in paths]
    for path, final in zip(paths, finals, strict=True):
        folder = os.path.dirname(final)
        if finals.count(final) > 1:
            raise NpucError(f"{path}: cannot write two outputs to one file")
        if model is not None and final == os.path.realpath(model):
            raise NpucError(f"{path}: cannot write: it is the model")
        if os.path.isdir(path):
            raise NpucError(f"{path}: cannot write: it is a folder")
        if not os.path.exists(path) and not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
            cause = "is read-only" if os.path.isdir(folder) else "does not exist"
            raise NpucError(f"{path}: cannot write: its folder {cause}")


def _spare_side_files(paths: Sequence[PathLike]) -> None:
    """A renamed model still names its old side file, which a new model of that name would take."""
    finals = [os.path.realpath(path) for path in paths]
    for path, final in zip(paths, finals, strict=True):
        reader = _readers.get(final)
        if reader and reader not in finals and os.path.exists(reader) and os.path.exists(final):
            raise NpucError(f"{path}: cannot write: it holds the weights of {reader}")


def _open_draft(path: Path, moves: list[tuple[Path, Path]]) -> BinaryIO:
    with _explained("write", path):
        if path.exists() and not path.is_file():  # a pipe or a device; a folder fails here
            return path.open("wb")
        final = Path(os.path.realpath(path))
        if final.exists() and not os.access(final, os.W_OK):
            raise PermissionError("the file is read-only")
        draft = final.with_name(f".npuc-{os.urandom(8).hex()}.tmp")
        file = draft.open("xb")
        moves.append((draft, final))
        if final.exists():
            draft.chmod(stat.S_IMODE(final.stat().st_mode))
        return file


def _publish(moves: list[tuple[Path, Path]]) -> None:
    for draft, final in reversed(moves):
        if draft.exists():
            draft.replace(final)


def write_files(contents: Mapping[Any, str | bytes]) -> None:
    """Write all of these files, or none."""
    if contents:
        with atomic_write(*contents) as files:
            for file, data in zip(files, contents.values(), strict=True):
                file.write(data.encode(errors="replace") if isinstance(data, str) else data)
