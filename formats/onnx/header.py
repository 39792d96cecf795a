"""What a module remembers of its ONNX file: everything but the nodes and the weights."""

from __future__ import annotations

import re
from functools import cached_property

from xdsl.dialects.builtin import ModuleOp

from ...dialects.symbolic import Dims
from ...dialects.syntax import Literal
from .functions import Functions, by_key, callee
from .protos import STANDARD, parse, pb

HEADER = "onnx.header"
DEFAULT_OPSET = 21
"""For a graph that did not come from ONNX."""
_UNSPEAKABLE = re.compile(r"[^A-Za-z0-9_.]+")


def hint_for(name: str) -> str:
    """A value's name as IR text can carry it. xDSL would strip a trailing `_12`."""
    hint = _UNSPEAKABLE.sub("_", name).strip("_")
    stem, bar, counter = hint.rpartition("_")
    hint = f"{stem}.{counter}" if bar and counter.isdigit() else hint
    return hint if hint[:1].isalpha() else f"v{hint}"


class Header:
    def __init__(
        self,
        model: pb.ModelProto,
        files: tuple[str, ...] = (),
        nonzero: Dims = (),
        kinds: tuple[str, ...] = (),
    ) -> None:
        self.model = model
        """Its graph keeps the interface, and in `value_info` the names that became hints."""
        self.files = files
        """For a model with external data: the names of its data files."""
        self.nonzero = nonzero
        """Sizes that the model divides by, so that it is undefined where they are 0."""
        self.kinds = kinds
        """The kinds of node in the file, which the user's runtime therefore has."""

    @classmethod
    def of(cls, module: ModuleOp) -> Header:
        stored = {
            key: value.data for key, value in module.attributes.items() if type(value) is Literal
        }
        if HEADER not in stored:
            model = pb.ModelProto(producer_name="npuc")
            model.opset_import.add(domain="", version=DEFAULT_OPSET)
            return cls(model)
        model = parse(pb.ModelProto, stored[HEADER], f"the attribute '{HEADER}'")
        lists = (stored.get(key, ()) for key in ("onnx.files", "onnx.nonzero", "onnx.kinds"))
        return cls(model, *lists)

    def attach(self, module: ModuleOp) -> None:
        stored = {
            "onnx.files": self.files,
            "onnx.nonzero": self.nonzero,
            "onnx.kinds": self.kinds,
            HEADER: self.model.SerializeToString(),
        }
        module.attributes.update({key: Literal(value) for key, value in stored.items() if value})

    @cached_property
    def opset(self) -> int:
        for holder in (self.model, *self.model.functions):
            if versions := [e.version for e in holder.opset_import if e.domain in STANDARD]:
                return max(versions)
        return DEFAULT_OPSET

    @cached_property
    def has_qlinear(self) -> bool:
        return any(kind.startswith("QLinear") for kind in self.kinds)

    @cached_property
    def functions(self) -> Functions:
        return by_key(self.model.functions)

    def function(self, node: pb.NodeProto) -> pb.FunctionProto | None:
        """The local function that a node calls."""
        return callee(node, self.functions)
