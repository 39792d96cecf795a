"""IR as MLIR text. Large constants stay in a weights file, which the module's attributes name."""

from __future__ import annotations

from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.ir import Attribute

from ..files import PathLike, atomic_write, is_stream, read_text, side_path
from .context import with_dialects
from .printer import Form, TextPrinter
from .stored import CHECK, CURRENT_VERSION, VERSION, WEIGHTS, check_version
from .weights import fingerprint, write_weights

CUSTOM = Form()


def parse_text(text: str, name: str = "<stdin>", first_line: int = 1) -> ModuleOp:
    """Parse and verify a module. Its weights file, if it has one, lies beside the file `name`."""
    from . import version1
    from .parser import TextParser

    if version1.is_version1(text):
        return version1.parse(text, name, first_line)
    check_version(text, name)
    parser = TextParser(with_dialects(Context()), text, name, first_line)
    with parser.explaining():
        module = parser.verified(parser.read_module())
    for key in (VERSION, WEIGHTS, CHECK):
        module.attributes.pop(key, None)
    return module


def to_text(module: ModuleOp, form: Form = CUSTOM) -> str:
    """The text alone. In custom form it is for people, and large constants appear only as keys."""
    return TextPrinter(module, form).text({})


def load(path: PathLike) -> ModuleOp:
    return parse_text(read_text(path), str(path))


def save(module: ModuleOp, path: PathLike, form: Form = CUSTOM) -> list[Path]:
    """Write the text, and if it names large constants, `PATH.safetensors` beside it."""
    printer, paths = TextPrinter(module, form), [Path(path)]
    stamp: dict[str, Attribute] = {VERSION: IntegerAttr(CURRENT_VERSION, i64)}
    if printer.weights and not is_stream(path):
        paths.append(side_path(path, ".safetensors"))
        stamp[WEIGHTS] = StringAttr(paths[1].name)
        stamp[CHECK] = StringAttr(fingerprint(printer.weights))
    with atomic_write(*paths) as (file, *side_files):
        file.write(printer.text(stamp).encode())
        for side in side_files:
            write_weights(side, printer.weights)
    return paths
