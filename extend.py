"""The names that plug-ins use. docs/extending.md describes each."""

from .dialects import graph, loop, npu
from .dialects.fields import attribute, flag, integer, integers, one_of, real, require, text
from .dialects.graph import (
    Array,
    Builder,
    Elementwise,
    Op,
    Pool,
    Reduce,
    Tensor,
    Value,
    Window,
    Windowed,
    producer,
    tensor,
)
from .dialects.graph.traits import FreshResults, IsElementwise, RunsOn
from .dialects.graph.windows import Margins, Sliding, channels_first, padded, windows
from .dialects.module import functions
from .formats.onnx.emitter import exporter
from .formats.onnx.node import importer
from .formats.onnx.ops import load_rare_families
from .formats.text.context import register_dialect
from .passes.fusion.kernel import FusionPattern, Kernel
from .passes.fusion.operator_fusion import fusion_pattern
from .passes.registry import compiler_pass
from .passes.rule import Options, Outcome, Rewriter, rule, why_shared

load_rare_families()  # so that a plug-in's ONNX mappings come after npuc's own, and win

__all__ = [
    "Array", "Builder", "Elementwise", "FreshResults", "FusionPattern", "IsElementwise", "Kernel",
    "Margins", "Op", "Options", "Outcome", "Pool", "Reduce", "Rewriter", "RunsOn", "Sliding",
    "Tensor", "Value", "Window", "Windowed", "attribute", "channels_first", "compiler_pass",
    "exporter", "flag", "functions", "fusion_pattern", "graph", "importer", "integer", "integers",
    "loop", "npu", "one_of", "padded", "producer", "real", "register_dialect", "require", "rule",
    "tensor", "text", "why_shared", "windows",
]  # fmt: skip
