"""The `convert-graph-to-tosa` pass, and the interface of the function that it leaves."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, BlockArgument, SSAValue

from ...dialects import graph as g
from ...dialects import tosa
from ...dialects.fields import Invalid
from ...dialects.graph.constants import Payload
from ...dialects.locations import set_hint
from ...dialects.module import (
    NAME,
    defaults,
    entry,
    functions,
    input_names,
    inputs_of,
    output_names,
)
from ...dialects.variables import initial_values
from ...errors import NpucError
from ...passes.base import Pass
from ...passes.options import Options
from ..values import fix_inputs
from . import patterns  # noqa: F401  # pyright: ignore[reportUnusedImport]
from .conversion import Conversion
from .decompose import DecomposeForTosa
from .layout import Laid
from .rescaling import as_bits, from_bits
from .storage import F32, held, holder, offset, tensor_type


@dataclass(frozen=True)
class ConvertGraphToTosa(Pass):
    """Lower the graph to [TOSA](tosa.md) 1.0. An op that TOSA cannot express is an error."""

    name = "convert-graph-to-tosa"

    def run(self, module: ModuleOp, options: Options) -> None:
        state = initial_values(module) if any(functions(module)) else {}
        if weights := {k: x for k, x in defaults(module).items() if k not in state}:
            fix_inputs(module, weights)  # TOSA has no optional inputs
        described = {function: _described(function, state) for function in functions(module)}
        DecomposeForTosa().run(module, options)
        for function, attributes in described.items():
            _convert(function)
            function.arg_attrs, function.res_attrs = attributes
            function.attributes.clear()
        for op in [op for op in module.ops if op not in described]:
            module.body.block.erase_op(op)
        module.attributes.clear()


def is_converted(module: ModuleOp) -> bool:
    return any(op.dialect_name() == "tosa" for op in entry(module).body.block.ops)


def _described(
    function: FuncOp, state: dict[str, g.Array]
) -> list[ArrayAttr[DictionaryAttr] | None]:
    """What TOSA's types no longer say of each input, and of each output."""
    block = function.body.block
    sides = (
        (input_names(function), block.args, state),
        (output_names(function), g.yielded(block), {}),
    )
    entries = [
        [
            _attributes(name, x.type, initial.get(name))
            for name, x in zip(names, values, strict=True)
        ]
        for names, values, initial in sides
    ]
    return [ArrayAttr(side) if side else None for side in entries]


def _attributes(name: str, known: Attribute, initial: g.Array | None) -> DictionaryAttr:
    entries: dict[str, Attribute] = {NAME: StringAttr(name)}
    if not isinstance(known, g.Tensor):
        raise NpucError(f"'{name}' is not a tensor, and TOSA has only tensors")
    try:
        dtype = F32 if known.dtype == np.float64 else known.dtype
        if holder(dtype) != known.dtype:
            entries["graph.dtype"] = StringAttr(known.dtype.name)
        if known.is_static:
            own = tensor_type(dtype, known.static_shape)
            if initial is not None:
                bits = (
                    initial.view(holder(known.dtype))
                    if offset(known.dtype)
                    else held(initial, known.dtype)
                )
                entries["graph.initial"] = tosa.Elements(Payload(bits), own)
    except Invalid as error:
        raise NpucError(f"'{name}' has no TOSA form: {error}") from None
    if quantization := known.quantization:
        entries["graph.scale"] = ArrayAttr(
            builtin.FloatAttr(x, builtin.f32) for x in quantization.scales
        )
        entries["graph.zero_point"] = builtin.DenseArrayBase.from_list(
            builtin.i64, quantization.zero_points
        )
    return DictionaryAttr(entries)


def _convert(function: FuncOp) -> None:
    olds, b = inputs_of(function).values(), Conversion(function.body.block)
    for old in olds:
        new = b.argument(old.type)
        set_hint(b.block.args[-1], old.name_hint)
        b.bind(old, from_bits(b, new))
    results: dict[SSAValue, None] = {}
    for name, y in zip(output_names(function), b.run(), strict=True):
        try:
            results[_returned(b, as_bits(b, y), results)] = None
        except Invalid as error:
            raise NpucError(f"'{name}' has no TOSA form: {error}") from None
    b.finish(ReturnOp(*results))


def _returned(b: Conversion, y: Laid, earlier: Container[SSAValue]) -> SSAValue:
    """In TOSA's own file format, each output is a tensor of its own."""
    value = b.value(y)
    if isinstance(value, BlockArgument) or y.array is not None or value in earlier:
        b.insert(copy := tosa.Identity.create(operands=[value], result_types=[value.type]))
        return copy.results[0]
    return value
