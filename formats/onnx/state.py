"""What the importers of single nodes share: the graph so far, and how to leave a node opaque."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Generator, Hashable, MutableMapping, Sequence
from contextlib import contextmanager

import numpy as np
from xdsl.ir import Attribute, Block

from ...dialects import graph as g
from ...dialects.symbolic import Dim
from ...errors import NpucError
from .arithmetic import Folder, Known, Operand
from .folding import OpaqueFolder, identity
from .header import Header
from .inference import TypeOracle
from .protos import constant_node, has_subgraphs, kind_of, pb, without
from .reading import ModelFile
from .scopes import hoist_external, names_read


class IllFormed(NpucError):
    """A node cannot take its operands, so that no runtime gets past it."""


class ImportState(ABC):
    def __init__(self, file: ModelFile, header: Header) -> None:
        self.file, self.header = file, header
        self.block = Block()
        self.b = Folder(self.block)
        self.values: MutableMapping[str, Operand] = {}
        self.used: set[str] = set()
        self.features: set[str] = set()
        """The values from which a layer with weights is computed."""
        self.nonzero: dict[Dim, None] = {}
        self.sequences: dict[Operand | None, Sequence[Operand]] = {}
        """The items of each sequence whose items are known."""
        self.stacks: dict[Operand | None, tuple[g.Value, int]] = {}
        """For each sequence that is a tensor's rows along an axis, those two."""
        self.twins: MutableMapping[Hashable, Sequence[g.Value]] = {}
        self.is_narrowed = False
        """Whether the graph is read for only some inputs, which not each branch need take."""
        self.loops = 0
        """How many loops are around the node that is being read."""
        self.trips: dict[g.Value, int] = {}
        """For the turn of each loop that has a known limit, that limit."""
        self.folder = OpaqueFolder(self.header)
        self.oracle = TypeOracle(file.model.graph, self.header)

    @abstractmethod
    def inline(self, graph: pb.GraphProto, inputs: Sequence[Operand] = ()) -> list[Operand]:
        """Import an inner graph, whose names stay its own."""

    @abstractmethod
    def fault_after(self, node: pb.NodeProto, branch: pb.GraphProto) -> str | None:
        """Why the nodes after an If cannot run if it takes this branch, if that is so."""

    @contextmanager
    def region(self, block: Block) -> Generator[None]:
        """Build in a block that may not run, so that what is learnt there stays there."""
        b = self.b
        outer = b.block, b.layer, b.sizes, self.twins, self.nonzero
        b.block, b.sizes = block, set(b.sizes)
        self.twins, self.nonzero = ChainMap({}, self.twins), {}
        try:
            yield
        finally:
            b.block, layer, b.sizes, self.twins, self.nonzero = outer
            b.enter(layer)

    def declared(self, message: pb.NodeProto) -> Sequence[Attribute]:
        """The types that the file gives the results of a node that ONNX does not define."""
        return self.oracle.result_types(message, {})

    def constant(self, tensor: pb.TensorProto, name: str) -> Operand:
        """A tensor of a foreign type is an opaque Constant, whose operand holds its raw bytes."""
        if (array := self.file.array(tensor)) is not None:
            return Known(array, name=name)
        node = constant_node(tensor, name)
        operands: list[g.Value] = []
        if (data := self.file.raw(tensor)) is not None:
            operands.append(self.b.constant(np.frombuffer(data, np.uint8)))
            for field in ("raw_data", "data_location", "external_data"):
                node.attribute[0].t.ClearField(field)
        known = pb.TypeProto()
        known.tensor_type.elem_type = tensor.data_type
        known.tensor_type.shape.SetInParent()
        for size in tensor.dims:
            known.tensor_type.shape.dim.add(dim_value=size)
        attrs = {"kind": "Constant", "node": node.SerializeToString()}
        attrs["names"] = ["bytes"] * len(operands)
        op = g.Opaque.make(operands, attrs, types=[g.Foreign(known.SerializeToString())])
        (value,) = self.b.insert(op)
        op.location = g.named(name)
        return value

    def opaque(
        self,
        message: pb.NodeProto,
        inputs: Sequence[Operand | None],
        types: Sequence[Attribute] = (),
    ) -> Sequence[g.Value]:
        if has_subgraphs(message):
            message = without(message)  # a loop's body may be read again, as it was
        given: dict[str, Operand | None] = {
            t.name: self.constant(t, t.name) for t in hoist_external(message)
        }
        given.update(zip(message.input, inputs, strict=True))
        self.file.embed_all(message)
        operands = {name: given.get(name) or self.values[name] for name in names_read(message)}
        if (key := identity(message, operands, self.header)) in self.twins:
            return self.twins[key]
        if len(types) != len(message.output):
            types = self.oracle.result_types(message, operands)
        attrs = {"kind": kind_of(message), "node": message.SerializeToString(), "names": operands}
        values = [self.b.value(operand) for operand in operands.values()]
        results = self.b.insert(g.Opaque.make(values, attrs, types=types))
        return results if key is None else self.twins.setdefault(key, results)
