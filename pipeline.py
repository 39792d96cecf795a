"""Every pass by name, and the order in which a compile runs them. Each is imported on first use."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from .errors import NpucError, unknown
from .passes.rules import FAMILIES

if TYPE_CHECKING:
    from xdsl.passes import ModulePass

STEPS = {
    "expand-opaque": ".formats.onnx.expand_opaque:ExpandOpaque",
    "optimize-graph": ".passes.optimize_graph:OptimizeGraph",
    "expand-recurrent": ".lowering.expand_recurrent:ExpandRecurrent",
    "narrow-weights": ".passes.narrow_weights:NarrowWeights",
    "operator-fusion": ".passes.fusion.operator_fusion:OperatorFusion",
    "record-scales": ".lowering.to_c.select_kernels:RecordScales",
    "decompose-kernels": ".lowering.decompose_kernels:DecomposeKernels",
    "outline-stages": ".lowering.outline_stages:OutlineStages",
    "assign-layouts": ".lowering.assign_layouts:AssignLayouts",
    "select-kernels": ".lowering.to_c.select_kernels:SelectKernels",
    "plan-schedule": ".lowering.plan_schedule:PlanSchedule",
    "tile": ".lowering.tile:TileNests",
    "bufferize": ".lowering.bufferize:Bufferize",
    "reserve-scratch": ".lowering.to_c.select_kernels:ReserveScratch",
    "select-engines": ".lowering.select_engines:SelectEngines",
    "double-buffer": ".lowering.double_buffer:DoubleBuffer",
    "allocate": ".lowering.allocate:Allocate",
}
"""What a compile runs, in this order."""
FOR_CPUS = ("record-scales", "select-kernels", "reserve-scratch")
"""The steps that an NPU skips."""

_ON_REQUEST = {
    "lower-to-loop": ".stretches:LowerToLoop",
    "lower-to-npu": ".stretches:LowerToNpu",
    "lower-to-c": ".lowering.to_c.program:LowerToC",
    "apply-rules": ".passes.optimize_graph:ApplyRules",
    "fold-quantize-constant": ".passes.optimize_graph:FoldQuantizeConstant",
    "decompose-for-tosa": ".formats.tosa.decompose:DecomposeForTosa",
    "convert-graph-to-tosa": ".formats.tosa.convert:ConvertGraphToTosa",
    "record-folds": ".passes.constants:RecordFolds",
    "prepare-quantization": ".quantizer.prepare:PrepareQuantization",
    "calibrate": ".quantizer.calibrate:Calibrate",
    "equalize-channels": ".quantizer.equalize:EqualizeChannels",
    "fit-weights": ".quantizer.fit:FitWeights",
    "apply-ranges": ".quantizer.apply:ApplyRanges",
    "integer-io": ".quantizer.apply:IntegerIo",
    "parallelize-data": ".passes.splitting:ParallelizeData",
    "parallelize-model": ".passes.splitting:ParallelizeModel",
    "split-gemm-columns": ".passes.splitting:SplitGemmColumns",
}
_XDSL = {
    "cse": "xdsl.transforms.common_subexpression_elimination:CommonSubexpressionElimination",
    "dce": "xdsl.transforms.dead_code_elimination:DeadCodeElimination",
    "canonicalize": ".passes.canonicalization:CanonicalizePass",
}
Factories = dict[str, Callable[[], "type[ModulePass]"]]


def _imported(place: str) -> type[ModulePass]:
    module, _, member = place.partition(":")
    return getattr(import_module(module, __package__), member)


def _family(name: str) -> type[ModulePass]:
    from .passes.optimize_graph import family_pass

    return family_pass(name)


OWN_PASSES: Factories = {
    **{name: partial(_imported, place) for name, place in (STEPS | _ON_REQUEST).items()},
    **{name: partial(_family, name) for name in FAMILIES},
}


def beside(step: str) -> list[str]:
    """A step, between the passes that plug-ins have put before and after it."""
    from .passes.registry import AFTER, BEFORE

    for name, asked in (*BEFORE.items(), *AFTER.items()):
        if asked not in STEPS:
            raise NpucError(f"the pass '{name}' asks for an {unknown('step', asked, STEPS)}")
    before, after = ([name for name in side if side[name] == step] for side in (BEFORE, AFTER))
    return [*before, step, *after]


def all_passes() -> Factories:
    """Those of `npuc-opt`: npuc's own, xDSL's general ones, and any that plug-ins entered."""
    from .passes.registry import ENTERED

    general = {name: partial(_imported, place) for name, place in _XDSL.items()}
    return OWN_PASSES | general | {name: partial(ENTERED.__getitem__, name) for name in ENTERED}
