"""The passes that ready a model for a CPU, before its schedule is planned and its memory placed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import graph as g
from ...dialects import loop
from ...dialects.graph.order import dense_strides
from ...dialects.module import functions
from ...dialects.properties import as_attribute
from ...errors import NpucError
from ...passes.base import Pass
from ...passes.options import Options
from ...targets.cpu import KernelChoice, scratch_bytes
from ...targets.machine import recorded_target
from ..reading.layout import Layout
from ..reading.network import runs_on_host
from ..reading.stage import Stage
from .instructions import why_not_in_c
from .kernels.layers import KERNEL_CORES, layer_of
from .kernels.runs import run_of

SCALE, ZERO_POINT = "c.scale", "c.zero_point"
_SCRATCH = "c.scratch"


@dataclass(frozen=True)
class RecordScales(Pass):
    """Note the scale and zero point of each quantised input and output, for the C header."""

    name = "record-scales"

    def run(self, module: ModuleOp, options: Options) -> None:
        for function in functions(module):
            function.arg_attrs = _with_scales(function.arg_attrs, list(function.args))
            function.res_attrs = _with_scales(function.res_attrs, [*g.yielded(function.body.block)])


def _with_scales(
    given: ArrayAttr[DictionaryAttr] | None, values: list[SSAValue]
) -> ArrayAttr[DictionaryAttr] | None:
    entries = [dict(entry.data) for entry in given] if given else [{} for _ in values]
    for entry, value in zip(entries, values, strict=True):
        grid = value.type.quantization if isinstance(value.type, g.Tensor) else None
        if grid is not None and grid.axis is None:
            entry[SCALE] = as_attribute(float(grid.scales[0]))
            entry[ZERO_POINT] = as_attribute(int(grid.zero_points[0]))
    return ArrayAttr(map(DictionaryAttr, entries)) if any(entries) else None


@dataclass(frozen=True)
class SelectKernels(Pass):
    """Mark each stage that one of the core's tuned kernels can run, with the scratch it needs.

    The scheduler prices both. What cannot be compiled to C at all is refused here, by name. For
    an NPU it does nothing.
    """

    name = "select-kernels"
    takes = ("layouts",)

    def run(self, module: ModuleOp, options: Options) -> None:
        core, layout = recorded_target(module).core, Layout()
        for function in functions(module) if core else ():
            refuse_what_has_no_c(function)
            for op in function.walk():
                if isinstance(op, g.StageOp):
                    _select(Stage(layout, op), core)


def _select(stage: Stage, core: str) -> None:
    body, anchor = stage.body, stage.body.anchor
    outer = dict(zip(body.operands, stage.values, strict=True))

    def constants(value: g.Value) -> g.Array | None:
        return g.array_of(outer.get(value, value))

    if anchor is None and core in KERNEL_CORES and (run := run_of(body, constants)):
        KernelChoice(run.name).mark(body)
    if anchor is None or anchor.x not in body.operands:
        return
    position = body.operands.index(anchor.x)
    x, shape = stage.operands[position], anchor.x.type.static_shape
    x_strides = dense_strides(shape, stage.operand_order(position))
    if x.is_strided:
        x_strides = [span.stride for span in x.pieces[0].spans]
    y_strides = stage.layout.strides(stage.result)
    if layer := layer_of(body, core, constants, x_strides, y_strides):
        rest = layer.rest.name if layer.rest else "scalar" if layer.itemsize == 1 else "scaling"
        KernelChoice(
            layer.kernel,
            scratch=sum(layer.scratch.values()),
            depth=layer.depth * (1 + layer.on_shorts),
            gathers=layer.gathers,
            then="nothing" if layer.is_direct else rest,
        ).mark(body)


def refuse_what_has_no_c(function: FuncOp) -> None:
    """Name every such layer at once, so that one compile shows all that must change."""
    faults: dict[str, list[str]] = {}
    for op in function.walk():
        parent, kind = op.parent_op(), op.name
        if isinstance(op, g.Opaque):
            kind, reason = op.kind, "npuc has no C for it in this form"
            if not all(x.type.is_static for x in op.outputs if isinstance(x.type, g.Tensor)):
                reason = "the data decides the size of its result"
        elif isinstance(op, g.Fused) and runs_on_host(op):
            kind, reason = op.label, op.host
        elif isinstance(op, loop.If | loop.Repeat) and op.results:
            reason = "the data decides the size of its result"
        elif isinstance(op, g.Op) and isinstance(parent, g.StageOp | loop.Computation):
            reason = why_not_in_c(op) if op.inputs else None
        else:
            continue
        if reason:
            faults.setdefault(f"{kind}, because {reason}", []).append(g.called(op))
    lines = [
        f"{fault} (layer '{layers[0]}'" + f" and {len(layers) - 1} more" * (len(layers) > 1) + ")"
        for fault, layers in faults.items()
    ]
    if lines:
        raise NpucError("cannot compile to C: " + "; ".join(lines))


@dataclass(frozen=True)
class ReserveScratch(Pass):
    """Give each nest whose kernels need scratch memory one buffer, which they use in turn."""

    name = "reserve-scratch"
    takes = ("loop",)

    def run(self, module: ModuleOp, options: Options) -> None:
        for nest in [op for op in loop.walk(module) if isinstance(op, loop.Nest)]:
            work = (op for op in loop.walk(nest) if isinstance(op, loop.Computation))
            size = scratch_bytes(*(op.body for op in work))
            if size and scratch_of(nest) is None:
                kind = loop.BufferType.of(g.tensor(np.uint8, [size]), [1])
                buffer = loop.Buffer.make(types=[kind])
                buffer.attributes[_SCRATCH] = UnitAttr()
                buffer.result.name_hint = "scratch"
                Rewriter.insert_op(buffer, InsertPoint.at_start(nest.body))


def scratch_of(nest: loop.Nest) -> loop.OnChip | None:
    buffers = (op for op in nest.body.ops if isinstance(op, loop.OnChip))
    return next((op for op in buffers if _SCRATCH in op.attributes and not op.result.uses), None)
