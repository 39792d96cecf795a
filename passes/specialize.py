"""Gives dynamic dimensions their numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.rewriter import Rewriter

from ..dialects import graph as g
from ..dialects.fields import Invalid
from ..dialects.locations import located, set_hint
from ..dialects.module import input_names, match_signature
from ..dialects.symbolic import Expr, is_anonymous, substitute
from ..errors import NpucError, unknown


def bind_symbols(function: FuncOp, shapes: Mapping[str, Sequence[int]]) -> dict[str, int]:
    """Find what these input shapes say of each symbol, and check them against the rest."""
    types = dict(zip(input_names(function), (arg.type for arg in function.args), strict=True))
    sizes: dict[str, int] = {}
    for name, shape in shapes.items():
        if name not in types:
            raise unknown("input", name, types)
        if not isinstance(declared := types[name], g.Tensor):
            continue
        for dim, size in zip(declared.dims, shape, strict=False):
            if isinstance(dim, Expr) and (atom := dim.atom) and not atom.args:
                sizes.setdefault(atom.name, int(size))
        expected = [substitute(dim, sizes) for dim in declared.dims]
        if expected != list(shape):
            raise NpucError(f"input '{name}' has shape {list(shape)}; the model takes {expected}")
    return sizes


def bind_inputs(function: FuncOp, inputs: Sequence[object]) -> dict[str, int]:
    """`bind_symbols`, for a value of each argument."""
    shapes = (getattr(x, "shape", ()) for x in inputs)
    return bind_symbols(function, dict(zip(input_names(function), shapes, strict=True)))


def specialize(function: FuncOp, sizes: Mapping[str, int]) -> None:
    """Put numbers in place of symbols throughout a function, and infer its types again."""
    block = function.body.block
    _specialize_region(block, [_substituted(arg.type, sizes) for arg in block.args], sizes)
    match_signature(function)


def _retype(value: SSAValue, new: Attribute) -> None:
    if new is not value.type:
        set_hint(Rewriter.replace_value_with_new_type(value, new), value.name_hint)


def _substituted(value: Any, sizes: Mapping[str, int]) -> Any:
    if isinstance(value, g.Tensor):
        return g.tensor(value.element, _substituted(value.dims, sizes), value.alignment)
    if isinstance(value, tuple):
        return tuple(_substituted(item, sizes) for item in value)
    return substitute(value, sizes) if isinstance(value, Expr) else value


def _specialize_region(block: Block, given: Sequence[Attribute], sizes: Mapping[str, int]) -> None:
    for arg, known in zip(block.args, given, strict=True):
        _retype(arg, known)
    for op in g.body_ops(block):
        try:
            types = [_substituted(declared, sizes) for declared in op.result_types]
            if isinstance(op, g.Fused):
                _specialize_region(op.body, [value.type for value in op.inputs], sizes)
                types = [value.type for value in g.yielded(op.body)]
            elif not isinstance(op, g.Constant):
                op.set(**{key: _substituted(value, sizes) for key, value in op.attrs.items()})
                if isinstance(op, g.If):
                    _specialize_branches(op, sizes)
                elif isinstance(op, g.Loop):
                    _specialize_region(op.body, _argument_types(op, sizes), sizes)
                types = op.result_types_for(types)
        except Invalid as error:
            raise located(op, f"cannot take these sizes: {error}") from None
        for result, new in zip(op.results, types, strict=True):
            _retype(result, new)


def _specialize_branches(op: g.If, sizes: Mapping[str, int]) -> None:
    """A branch may be meant for other sizes, so one that cannot take these fails only if taken."""
    for region, block in zip(op.regions, op.blocks, strict=True):
        given = [outer.type for _, outer in op.bindings(block)]
        try:
            _specialize_region(block, given, sizes)
        except NpucError as error:
            region.erase_block(block, safe_erase=False)
            region.add_block(g.Fail.block(error, given))


def _argument_types(op: g.Loop, sizes: Mapping[str, int]) -> list[Attribute]:
    """The most that holds of a loop's arguments in every turn."""
    rows = [x.type.with_dims(x.type.dims[1:]) for x in op.sequences]
    rest = [*rows, *(outer.type for _, outer in op.captures(op.body))]
    declared = [_substituted(arg.type, sizes) for arg in op.body.args[1 : 1 + op.carried]]
    tensors = [k for k, known in enumerate(declared) if isinstance(known, g.Tensor)]
    # A trial within a trial would take time exponential in the depth.
    is_tried = isinstance(op.get_toplevel_object(), Region)
    if is_tried or not any(is_anonymous(size) for k in tensors for size in declared[k].dims):
        return [g.TURN, *declared, *rest]
    carried = [op.initial[k].type if k in tensors else known for k, known in enumerate(declared)]
    while True:
        trial, tried = op.regions[0].clone().block, [carried[k].dims for k in tensors]
        try:
            _specialize_region(trial, [g.TURN, *carried, *rest], sizes)
        except NpucError:
            return [g.TURN, *declared, *rest]
        for k in tensors:
            carried[k] = g.widened(op.initial[k].type, carried[k], g.yielded(trial)[k].type)
        if tried == [carried[k].dims for k in tensors]:
            return [g.TURN, *carried, *rest]


def require_sizes(function: FuncOp, who: str) -> None:
    for name, arg in zip(input_names(function), function.args, strict=True):
        if isinstance(arg.type, g.Tensor) and not arg.type.is_static:
            example = "x".join(str(dim) if isinstance(dim, int) else "1" for dim in arg.type.dims)
            raise NpucError(
                f"input '{name}' has the dynamic shape {list(arg.type.dims)}, and {who} needs"
                f" numbers; give them as in --shape {name}={example}, or `shapes=` in npuc.load"
            )
