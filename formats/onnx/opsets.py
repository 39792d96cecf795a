"""The opsets of a model that is being written."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Block

from ...dialects import graph as g
from ...errors import NpucError
from .functions import adopt_opsets, called
from .header import Header
from .protos import STANDARD, domain_of, is_flat_standard, nested_nodes, pb, without

_IR_VERSIONS = {10: 5, 11: 6, 12: 7, 15: 8, 19: 9, 21: 10, 23: 11, 24: 12, 25: 13, 28: 14}
"""The opsets that came with a new version of the file format."""
_LEAST_IR_VERSION = 4
"""Before it, every initialiser had to be an input too."""
_NORM_OPSETS: dict[type[g.Op], int] = {g.LayerNorm: 17, g.GroupNorm: 21, g.RmsNorm: 23}
"""A quantised norm must be one node, or its parts would be float ops."""


def least_opset(block: Block) -> int:
    """The first opset with the ops that quantising has brought into a function, or 0."""
    needed = {0}
    for op in g.body_ops(block):
        if (kind := type(op)) is g.Constant:
            known = op.result.type
            needed.add(13 if known.is_encoded and known.is_per_axis else 0)
        elif kind is g.Quantize:
            needed.add(10)
        elif kind is g.GatherElements:  # it is in the expansion of a Scatter, which is older
            needed.add(11)
        elif kind in _NORM_OPSETS and op.is_quantized:
            needed.add(_NORM_OPSETS[kind])
    return max(needed)


def set_opsets(header: Header, opset: int) -> None:
    """Declare the opsets and the IR version that the header's graph now needs."""
    model = header.model
    is_changed = opset != header.opset
    if is_changed:
        _drop_unused_functions(header)
    for holder in (model, *model.functions) if is_changed else ():
        for entry in holder.opset_import:
            if entry.domain in STANDARD:
                entry.version = opset
    declared, used = set(map(domain_of, model.opset_import)), set[str]()
    for node in model.graph.node:
        if is_flat_standard(node):
            used.add("")
        else:
            used.update(map(domain_of, nested_nodes(node)))
    for domain in sorted(used - declared):
        model.opset_import.add(domain=domain, version=1 if domain else opset)
    if is_changed or not model.ir_version:
        needed = [version for first, version in _IR_VERSIONS.items() if first <= opset]
        model.ir_version = max([model.ir_version, *needed])
    model.ir_version = max(model.ir_version, _LEAST_IR_VERSION)


def check_types(model: pb.ModelProto, tensors: Sequence[pb.TensorProto], opset: int) -> None:
    """An older opset may have an op, but not for its element type."""
    from onnx import shape_inference

    probe = without(model)
    for tensor in tensors:
        probe.graph.input.add(name=tensor.name).type.tensor_type.elem_type = tensor.data_type
    try:
        shape_inference.infer_shapes(probe, check_type=True)
    except shape_inference.InferenceError as error:
        cause = str(error).partition("] ")[2].strip()
        raise NpucError(f"opset {opset} cannot hold this model: {cause}") from None


def _drop_unused_functions(header: Header) -> None:
    """Those that another opset would change have been inlined, and must not stay behind."""
    model = header.model
    used = [without(function) for function in called(model.graph.node, header.functions)]
    adopt_opsets(model)
    model.ClearField("functions")
    model.functions.extend(used)
