"""Writes IR text."""

from __future__ import annotations

import io
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.printer import Printer

from ...dialects import graph as g
from ...dialects.graph.constants import WeightSink
from ...dialects.locations import is_written, only_layer
from ...dialects.symbolic import quoted


class Form(NamedTuple):
    generic: bool = False
    """MLIR's generic form, which any of its tools reads. It holds every constant itself."""
    debuginfo: bool = False
    """Whether to give each op's place in the text that it was read from."""


class TextPrinter(Printer, WeightSink):
    """Prints locations, and collects the large constants in `weights`.

    xDSL's own can give two values one name, and copies every name for each kernel.
    """

    def __init__(self, module: ModuleOp, form: Form) -> None:
        self.buffer = io.StringIO()
        super().__init__(self.buffer, print_generic_format=form.generic)
        self.module, self.form = module, form
        self.weights: dict[str, g.Array] = {}
        self._keys: dict[Hashable, str] = {}
        self._names: dict[SSAValue, str] = {}
        self._taken: dict[str, int] = {}
        """Each name in use in this function, with the last suffix that was tried on it."""
        self.print_region(module.body, print_empty_block=form.generic)
        self.body = self._printed()

    def text(self, stamp: Mapping[str, Attribute]) -> str:
        """The module with these attributes too, which may depend on its weights."""
        attributes, name = {**stamp, **self.module.attributes}, self.module.sym_name
        self.print_op_attributes(attributes, print_keyword=not self.form.generic)
        if self.form.generic:
            named = f" <{{sym_name = {quoted(name.data)}}}>" if name else ""
            return f'"builtin.module"(){named} ({self.body}){self._printed()} : () -> ()\n'
        named = f" @{quoted(name.data)}" if name else ""
        return f"builtin.module{named}{self._printed()} {self.body}\n"

    def _printed(self) -> str:
        text = self.buffer.getvalue()
        self.buffer.seek(0)
        self.buffer.truncate()
        return text

    def weight_key(self, array: g.Array) -> str | None:
        if self.form.generic:
            return None
        memory = array.__array_interface__["data"][0], array.dtype, array.shape, array.strides
        key = self._keys.setdefault(memory, f"w{len(self._keys)}")
        self.weights[key] = g.compact(array)
        return key

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            super().print_string(text, indent=indent)
        else:
            self.buffer.write(text)

    def print_string_literal(self, string: str) -> None:
        """Text beyond ASCII stays as it is: xDSL would read its escapes back as bytes."""
        self.buffer.write(quoted(string))

    def print_attribute(self, attribute: Attribute) -> None:
        if type(attribute) is g.Tensor:
            self.buffer.write(attribute.text)
        else:
            super().print_attribute(attribute)

    def print_ssa_value(self, value: SSAValue) -> str:
        if (name := self._names.get(value)) is None:
            name = self._names[value] = self._new_name(value.name_hint)
        self.buffer.write("%" + name)
        return name

    def _new_name(self, hint: str | None) -> str:
        if not hint or (self.form.generic and not hint.isascii()):
            number = self._taken[""] = self._taken.get("", -1) + 1
            return str(number)
        name = hint
        while name in self._taken:
            self._taken[hint] += 1
            name = f"{hint}_{self._taken[hint]}"
        self._taken[name] = 0
        return name

    def enter_scope(self) -> None:
        """Names are unique in a whole function."""

    exit_scope = enter_scope

    def print_op(self, op: Operation) -> None:
        if type(op) is FuncOp:
            self._taken = {}
        # TOSA's custom syntax differs between versions of MLIR.
        self.print_generic_format = self.form.generic or op.name.startswith("tosa.")
        super().print_op(op)
        if (layer := only_layer(op.location)) is not None:  # as xDSL would, in one step
            self.buffer.write(f" loc({quoted(layer)})")
        elif self.form.debuginfo or is_written(op.location):
            self.buffer.write(" ")
            self.print_attribute(op.location)
