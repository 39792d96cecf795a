"""What an opaque node costs the host, as nearly as its kind, attributes and types tell."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, SSAValue

from ...dialects import graph as g
from ...dialects.module import entry
from ...errors import NpucError
from ...targets import host
from ...targets.host import Work
from ...targets.machine import Target
from . import from_message
from .header import HEADER, Header
from .inference import alone
from .protos import (
    attribute_value,
    has_subgraphs,
    node_of,
    tensor_message,
    type_message,
)

_PICKERS = {"Gather", "GatherElements", "GatherND", "Slice", "Shape", "Size", "SequenceAt"}
"""They read no more of an operand than they write."""
_FLOAT = np.dtype(np.float32)


class _Shaped(NamedTuple):
    """A value's least shape. An element type that NumPy lacks is taken for float32."""

    dims: Sequence[int] = (0,)
    dtype: g.types.DType = _FLOAT

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    def dim(self, axis: int) -> int:
        return self.dims[axis] if -len(self.dims) <= axis < len(self.dims) else 0


def _shaped(value: SSAValue | None) -> _Shaped:
    if value is None:
        return _Shaped()
    if isinstance(value.type, g.Tensor):
        return _Shaped(host.least_dims(value.type.dims), value.type.dtype)
    declared = type_message(value.type).tensor_type
    if not declared.HasField("shape"):
        return _Shaped()
    return _Shaped([max(size.dim_value, 0) for size in declared.shape.dim])


@lru_cache(maxsize=1)
def _header(stored: Attribute | None) -> Header:
    """It holds a name for each value, so a model's ops share one reading of it."""
    return Header.of(ModuleOp([], {HEADER: stored} if stored else {}))


class _Node:
    def __init__(self, op: g.Opaque) -> None:
        self.op, self.message = op, node_of(op)
        self.values: dict[str, SSAValue] = dict(zip(op.names, op.inputs, strict=True))
        self.attributes = {a.name: attribute_value(a) for a in self.message.attribute}
        self.results = [y for y, name in zip(op.results, self.message.output, strict=False) if name]
        """Without the optional ones that the node leaves out."""
        self.y = _shaped(next(iter(self.results), None))
        top = op.get_toplevel_object()
        self.header = _header(top.attributes.get(HEADER) if isinstance(top, ModuleOp) else None)

    def value(self, position: int) -> SSAValue | None:
        names = self.message.input
        return self.values.get(names[position]) if position < len(names) else None

    def __getitem__(self, position: int) -> _Shaped:
        return _shaped(self.value(position))


def price_opaque(op: g.Opaque, target: Target) -> Work:
    node = _Node(op)
    if op.kind == "Constant":
        return Work()
    work = _CONTROL.get(op.kind, _plain)(node, target)
    is_sized = all(map(host.is_sized, (*op.inputs, *node.results)))
    return work if is_sized else work + Work(unknown="its sizes are not all known")


def _plain(n: _Node, target: Target) -> Work:
    """Products by their multiply-accumulates, and every op by the elements that it touches."""
    kind, is_picker = n.op.kind, n.op.kind in _PICKERS
    writes = [(y, _bytes(y)) for y in n.results]
    written = sum(nbytes for _, nbytes in writes)
    reads = [(x, min(_bytes(x), written) if is_picker else _bytes(x)) for x in n.op.inputs]
    work = host.moving([*reads, *writes])
    if kind in _MACS:
        work += host.multiplying(target, _MACS[kind](n), n[0].dtype)
        return work + host.streaming(target, written)
    if kind in _TAPS:
        written *= _TAPS[kind](n)
    work += host.streaming(target, max([written, *(nbytes for _, nbytes in reads)]))
    if "::" in kind or n.header.function(n.message) or has_subgraphs(n.message):
        return work + Work(unknown="npuc does not know what it computes")
    return work


def _bytes(value: SSAValue) -> int:
    shaped = _shaped(value)
    return shaped.size * shaped.dtype.itemsize


def _convolution(n: _Node, weights: int = 1) -> int:
    return n.y.size * math.prod(n[weights].dims[1:])


def _product(n: _Node) -> int:
    return n.y.size * n[0].dim(0 if n.attributes.get("transA") else -1)


def _recurrent(n: _Node) -> int:
    """Each step of each sequence meets every weight once."""
    return math.prod(n[0].dims[:2]) * (n[1].size + n[2].size)


def _attention(n: _Node) -> int:
    keys = n[1].dim(-2) + n[4].dim(-2)
    return (n[0].size + n.y.size) * keys


def _einsum(n: _Node) -> int:
    """Every combination of the indices, with the axes of an ellipsis as further ones."""
    sizes: dict[str | int, int] = {}
    terms = str(n.attributes.get("equation", "")).replace(" ", "").partition("->")[0].split(",")
    for position, term in enumerate(terms):
        before, _, after = term.partition("...")
        dims = n[position].dims
        indices = [*before, *range(len(before) + len(after) - len(dims), 0), *after]
        for index, size in zip(indices, dims, strict=False):
            sizes[index] = max(size, sizes.get(index, 0))
    return math.prod(sizes.values())


def _fourier(n: _Node, length: int) -> int:
    """A fast transform: each of its log2(length) passes takes one product for each real."""
    return n.y.size * max(length - 1, 1).bit_length()


_MACS: dict[str, Callable[[_Node], int]] = {
    **dict.fromkeys(("Conv", "ConvInteger", "DeformConv"), _convolution),
    **dict.fromkeys(("MatMul", "MatMulInteger", "QLinearMatMul", "Gemm"), _product),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), _recurrent),
    "QLinearConv": lambda n: _convolution(n, 3),
    "ConvTranspose": lambda n: n[0].size * math.prod(n[1].dims[1:]),
    "Attention": _attention,
    "Einsum": _einsum,
    "Det": lambda n: n[0].size * n[0].dim(-1) // 3,
    "DFT": lambda n: _fourier(n, max(n.y.dims[1:], default=0)),
    "STFT": lambda n: _fourier(n, n.y.dim(-2)),
}


def _window(n: _Node) -> int:
    return math.prod(n.attributes.get("kernel_shape", ()))


_TAPS: dict[str, Callable[[_Node], int]] = {
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), _window),
    "LRN": lambda n: n.attributes.get("size", 1),
    "GridSample": lambda n: 2 ** n[1].dim(-1),
    "RoiAlign": lambda n: 4 * max(n.attributes.get("sampling_ratio", 1), 1) ** 2,
}
"""How many elements go into each result."""


def _imported(n: _Node, name: str, types: Sequence[Attribute] = ()) -> Block | None:
    """An inner graph as graph ops, on arguments of these types. None if it cannot be read."""
    inner = next((a.g for a in n.message.attribute if a.name == name), None)
    if inner is None or len(inner.input) != len(types):
        return None
    model = alone(n.message, n.header)
    graph = model.graph
    graph.CopyFrom(inner)
    graph.ClearField("input")
    arguments = {info.name: known for info, known in zip(inner.input, types, strict=True)}
    own = {*arguments, *(t.name for t in inner.initializer)}
    own.update(output for node in inner.node for output in node.output)
    for captured in (captured for captured in n.values if captured not in own):
        if (array := g.array_of(n.values[captured])) is None:
            arguments[captured] = n.values[captured].type
        else:
            graph.initializer.append(tensor_message(array, captured))
    for argument, known in arguments.items():
        graph.input.add(name=argument, type=type_message(known))
    try:
        return entry(from_message(model)).body.block
    except NpucError:
        return None


def _run_once(body: Block | None, target: Target) -> Work:
    """The host runs an inner graph op by op. What it returns is among the outer op's results."""
    if body is None:
        return Work(unknown="its inner graph cannot be priced")
    ends = {*body.args, *map(_viewed, g.yielded(body))}
    live = host.live_bytes(body, _viewed, lambda x: 0 if x in ends else host.held_bytes(x))
    total = Work()
    for op in host.host_ops(body):
        if not op.is_view:
            work = host.work_of(op, target, price_opaque)
            total += replace(work, scratch_bytes=work.scratch_bytes + live[op])
    return total


def _viewed(value: SSAValue) -> SSAValue:
    while isinstance(op := value.owner, g.Op) and op.is_view and len(op.inputs) == 1:
        value = op.x
    return value


def _if(n: _Node, target: Target) -> Work:
    """The time of the cheaper branch, and room for either."""
    branches = [_run_once(_imported(n, f"{name}_branch"), target) for name in ("then", "else")]
    cheaper, dearer = sorted(branches, key=lambda work: work.cycles(target))
    is_tie = cheaper.cycles(target) == dearer.cycles(target)
    return cheaper + dearer * 0 + Work(unknown="" if is_tie else "the data chooses its branch")


def _scalar(value: SSAValue | None) -> int | None:
    array = None if value is None else g.array_of(value)
    return int(array.item()) if array is not None and array.size == 1 else None


def _loop(n: _Node, target: Target) -> Work:
    carried = [n.values[name].type for name in n.message.input[2:] if name]
    body = _imported(n, "body", [g.tensor(np.int64, ()), g.tensor(np.bool_, ()), *carried])
    once, count = _run_once(body, target), _scalar(n.value(0))
    starts = n.value(1) is None or bool(_scalar(n.value(1)))
    if body is not None and count is not None and starts:
        goes_on, *results = g.yielded(body)
        endless = n.value(1) is None or goes_on is body.args[1] or _scalar(goes_on)
        if endless and all(y.type == known for y, known in zip(results, carried, strict=False)):
            return once * max(count, 0)
    runs = starts and (n.value(0) is None or (count or 0) > 0)
    return Work(unknown="the data decides how long it loops") + once * runs


def _scan(n: _Node, target: Target) -> Work:
    types = [n.values[name].type for name in n.message.input if name]
    states = len(types) - n.attributes.get("num_scan_inputs", 0)
    axes = n.attributes.get("scan_input_axes", [0] * len(types))
    scanned = [known for known in types[states:] if isinstance(known, g.Tensor) and known.rank]
    if n.header.opset < 9 or not scanned or len(scanned) != len(types[states:]):
        return _plain(n, target)
    slices = [
        known.with_dims(dim for k, dim in enumerate(known.dims) if k != axis % known.rank)
        for known, axis in zip(scanned, axes, strict=False)
    ]
    steps = _Shaped(host.least_dims(scanned[0].dims)).dim(axes[0])
    return _run_once(_imported(n, "body", [*types[:states], *slices]), target) * steps


_CONTROL = {"If": _if, "Loop": _loop, "Scan": _scan}
