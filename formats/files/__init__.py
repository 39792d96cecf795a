"""Users' files, whatever their format. `guard.py` holds the rule on what an output may replace."""

from .guard import check_writable, is_stream, protecting, side_path
from .reading import PathLike, decode, map_file, read_head, read_text, was_read
from .side_files import side_file, side_files_of
from .writing import atomic_write, held_back, reserved, write_files

__all__ = [
    "PathLike",
    "atomic_write",
    "check_writable",
    "decode",
    "held_back",
    "is_stream",
    "map_file",
    "protecting",
    "read_head",
    "read_text",
    "reserved",
    "side_file",
    "side_files_of",
    "side_path",
    "was_read",
    "write_files",
]
