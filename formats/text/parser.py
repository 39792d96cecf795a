"""Reads IR text."""

from __future__ import annotations

from typing import Any

from xdsl.context import Context
from xdsl.dialects import builtin, func
from xdsl.ir import SSAValue, TypeAttribute
from xdsl.parser import Parser, UnresolvedOperand

from ...dialects import graph as g
from ...dialects.graph.types import Encoding
from ...dialects.module import verify
from ...dialects.syntax import Literal


class TextParser(Parser):
    def parse_optional_type(self) -> TypeAttribute | None:
        parsed = super().parse_optional_type()
        return g.Tensor.from_builtin(parsed) if isinstance(parsed, builtin.TensorType) else parsed

    def resolve_operand(self, operand: UnresolvedOperand, type: Any) -> SSAValue[Any]:
        """Let a use write a bare `?` where the definition knows the expression."""
        for value in self.ssa_values.get(operand.operand_name, ())[operand.index :][:1]:
            known = value.type
            if isinstance(known, g.Tensor) and isinstance(type, g.Tensor) and type.admits(known):
                return value
        return super().resolve_operand(operand, type)


def parse_text(text: str, name: str = "<stdin>") -> builtin.ModuleOp:
    context = Context()
    context.load_dialect(builtin.Builtin)
    context.load_dialect(func.Func)
    for op in (*g.OPS.values(), g.Yield):
        context.load_op(op)
    for attribute in (Literal, Encoding, g.Quantized, g.Foreign):
        context.load_attr_or_type(attribute)
    module = TextParser(context, text, name).parse_module()
    verify(module)
    return module
