"""A model as a module: its entry function, the names at its interface, and verification."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    ModuleOp,
    StringAttr,
)
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ..errors import NpucError
from .fields import Invalid, require
from .graph.builder import Builder
from .graph.constants import array_of
from .graph.structure import Yield, yielded
from .graph.types import Array, Tensor, Value
from .locations import located

NAME = "graph.name"
"""The key, among a function's argument and result attributes, of the name that users know."""
VARIABLE = "graph.variable"
"""The key that marks an argument or a result as the model's own state."""


def new_function(
    block: Block, input_names: Sequence[str], output_names: Sequence[str], name: str = "main"
) -> FuncOp:
    """Wrap a block that ends in `func.return`."""

    def attributes(names: Sequence[str]) -> ArrayAttr[DictionaryAttr]:
        return ArrayAttr([DictionaryAttr({NAME: StringAttr(name)}) for name in names])

    signature = [arg.type for arg in block.args], [value.type for value in yielded(block)]
    return FuncOp(
        name,
        signature,
        Region(block),
        arg_attrs=attributes(input_names) if input_names else None,
        res_attrs=attributes(output_names) if output_names else None,
    )


def match_signature(function: FuncOp) -> None:
    """Give a function the very types that its block takes and returns, as xDSL demands."""
    block = function.body.block
    inputs, outputs = block.arg_types, tuple(value.type for value in yielded(block))
    if (inputs, outputs) != (
        function.function_type.inputs.data,
        function.function_type.outputs.data,
    ):
        function.function_type = FunctionType.from_lists(inputs, outputs)


def functions(module: ModuleOp) -> Iterator[FuncOp]:
    return (op for op in module.ops if isinstance(op, FuncOp) and op.body.blocks)


def entry(module: ModuleOp) -> FuncOp:
    """The function that is the model: `@main`, or else the first."""
    found = list(functions(module))
    if not found:
        raise NpucError("the module holds no function")
    return next((function for function in found if function.sym_name.data == "main"), found[0])


def _names(attributes: Any, fallbacks: Sequence[str]) -> list[str]:
    given = [entries.data.get(NAME) for entries in attributes or ()] + [None] * len(fallbacks)
    return [name.data if name else other for name, other in zip(given, fallbacks, strict=False)]


def input_names(function: FuncOp) -> list[str]:
    fallbacks = [arg.name_hint or f"input{arg.index}" for arg in function.args]
    if len(set(fallbacks)) < len(fallbacks):
        fallbacks = [f"{name}_{index}" for index, name in enumerate(fallbacks)]
    return _names(function.arg_attrs, fallbacks)


def name_inputs(function: FuncOp, names: Iterable[str]) -> None:
    """Record these names for the inputs that have none as an attribute."""
    given = [entries.data for entries in function.arg_attrs or ()] or [{}] * len(function.args)
    function.arg_attrs = ArrayAttr(
        DictionaryAttr({NAME: StringAttr(name), **entries})
        for entries, name in zip(given, names, strict=True)
    )


def inputs_of(function: FuncOp) -> dict[str, Value]:
    """A function's arguments by name. One that only opaque ops read may be no tensor."""
    return dict(zip(input_names(function), function.args, strict=True))  # pyright: ignore[reportReturnType]


def output_names(function: FuncOp) -> list[str]:
    count = len(function.function_type.outputs)
    return _names(function.res_attrs, [f"output{index}" for index in range(count)])


def _holder(module: ModuleOp, title: str) -> ModuleOp | None:
    inner = (op for op in module.ops if isinstance(op, ModuleOp))
    return next((op for op in inner if op.sym_name == StringAttr(title)), None)


def hold(module: ModuleOp, title: str, arrays: Mapping[str, Array]) -> None:
    """Keep arrays by name in an inner module. Being nested, it is left by every pass."""
    if (earlier := _holder(module, title)) is not None:
        module.body.block.erase_op(earlier)
    if arrays:
        block = Block()
        block.add_op(ReturnOp(*map(Builder(block).constant, arrays.values())))
        function = new_function(block, (), list(arrays))
        module.body.block.add_op(ModuleOp([function], sym_name=StringAttr(title)))


def held(module: ModuleOp, title: str) -> dict[str, Array]:
    if (inner := _holder(module, title)) is None:
        return {}
    function = entry(inner)
    pairs = zip(output_names(function), map(array_of, yielded(function.body.block)), strict=True)
    return {name: array for name, array in pairs if array is not None}


def defaults(module: ModuleOp) -> dict[str, Array]:
    """The values of the inputs that a caller may omit, by name."""
    return held(module, "defaults")


def marked_variables(attributes: ArrayAttr[DictionaryAttr] | None) -> list[bool]:
    """Whether each of a function's arguments, or each of its results, is a variable."""
    return [VARIABLE in entries.data for entries in attributes or ()]


def verify(module: ModuleOp) -> None:
    """Check every op, and that each value is defined before its use, which xDSL does not."""
    _verify_block(module.body.block, set())


def _verify_block(block: Block, defined: set[SSAValue]) -> None:
    local: list[SSAValue] = list(block.args)
    defined.update(local)
    is_top = isinstance(block.parent_op(), ModuleOp)
    for op in block.ops:
        try:
            require(defined.issuperset(op.operands), "uses a value before its definition")
            _verify_place(op, block, is_top)
            for region in op.regions:
                for inner in region.blocks:
                    _verify_block(inner, defined)
            if isinstance(op, FuncOp):
                _verify_function(op)
            elif not isinstance(op, ReturnOp | ModuleOp):
                op.verify_()
        except VerifyException as error:
            raise located(op, error) from None
        local += op.results
        defined.update(op.results)
    defined.difference_update(local)


def _verify_place(op: Operation, block: Block, is_top: bool) -> None:
    if is_top:
        require(isinstance(op, FuncOp | ModuleOp), "must be inside a function")
    elif isinstance(op, ReturnOp | Yield):
        require(op is block.last_op, "must be the last op of its block")
    elif isinstance(op, FuncOp | ModuleOp):
        raise Invalid("must not be inside a function")


def _verify_function(function: FuncOp) -> None:
    function.get_irdl_definition().verify(function)
    if not function.body.blocks:
        return
    require(len(function.body.blocks) == 1, "must have one block")
    block = function.body.block
    named = function.arg_attrs
    require(named is None or len(named) == len(block.args), "needs attributes for each argument")
    require(isinstance(block.last_op, ReturnOp), "must end in func.return")
    declared = function.function_type.outputs.data
    returned = [value.type for value in yielded(block)]
    require(len(declared) == len(returned), f"returns {len(returned)} values, not {len(declared)}")
    for wanted, found in zip(declared, returned, strict=True):
        tensors = type(found) is Tensor
        same = wanted.admits(found) if isinstance(wanted, Tensor) and tensors else wanted == found
        if not same:
            raise Invalid(f"returns {found}, not {wanted}")
    _verify_variables(function)


def _verify_variables(function: FuncOp) -> None:
    taken, given = map(marked_variables, (function.arg_attrs, function.res_attrs))
    if not any((*taken, *given)):
        return
    results, count, module = yielded(function.body.block), sum(taken), function.parent_op()
    require(count == sum(given), f"takes {count} variable(s), and returns {sum(given)}")
    come_last = all(taken[-count:] + given[-count:]) and len(given) == len(results)
    require(come_last, "its variables must follow its other arguments and results")
    initial = defaults(module) if isinstance(module, ModuleOp) else {}
    for (name, x), y in zip([*inputs_of(function).items()][-count:], results[-count:], strict=True):
        is_sized = isinstance(x.type, Tensor) and x.type.is_static
        require(is_sized, f"its variable '{name}' must be a tensor of known sizes")
        require(x.type.admits(y.type), f"its variable '{name}' is {x.type}, and becomes {y.type}")
        array = initial.get(name)
        fits = array is not None and (array.shape, array.dtype) == (x.type.dims, x.type.dtype)
        require(fits, f"its variable '{name}' needs an initial {x.type} in the module @defaults")
