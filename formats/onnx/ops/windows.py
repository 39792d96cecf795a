"""Convolutions, pools and matrix products."""

from __future__ import annotations

import math
import operator
import string
from collections.abc import Sequence
from functools import partial

import numpy as np

from ....dialects import graph as g
from ....dialects.fields import integers, one_of, require, text
from ....dialects.graph.accumulate import Contraction
from ....dialects.symbolic import Dim, Dims, Expr
from ..arithmetic import Operand
from ..disputes import WINDOWS_FIXED
from ..emitter import Emitter, Written, exporter
from ..node import Node, importer, supported

_AUTO_PAD = one_of("", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def _per_axis(n: Node, name: str, count: int, default: int) -> tuple[int, ...]:
    if not (values := n.get(name, integers, ())):
        return (default,) * count
    require(len(values) == count, f"'{name}' needs {count} entries")
    require(min(values) >= default, f"'{name}' must be at least {default}")
    return values


def _halved(totals: Sequence[Dim], auto_pad: str) -> tuple[int, ...]:
    """Share each axis's padding between its ends. An odd element goes after only in SAME_UPPER."""
    supported(all(isinstance(total, int) for total in totals), "its padding depends on the sizes")
    lesser = [total // 2 for total in integers(totals)]
    greater = [total - total // 2 for total in integers(totals)]
    return (*lesser, *greater) if auto_pad == "SAME_UPPER" else (*greater, *lesser)


def _geometry(n: Node, kernel: Sequence[int]) -> tuple[dict[str, Sequence[int]], list[int], str]:
    rank = len(kernel)
    strides, dilations = _per_axis(n, "strides", rank, 1), _per_axis(n, "dilations", rank, 1)
    extents = [(size - 1) * d + 1 for size, d in zip(kernel, dilations, strict=True)]
    auto_pad, pads = n.get("auto_pad", _AUTO_PAD, ""), n.get("pads", integers, ())
    if any(pads):
        supported(min(pads) >= 0, "has negative pads")
        supported(auto_pad in ("", "NOTSET"), "is padded in two ways")
    return {"strides": strides, "dilations": dilations, "pads": pads}, extents, auto_pad


def _window_attributes(
    n: Node, image: Dims, kernel: Sequence[int], skipped: int = 3
) -> dict[str, object]:
    require(len(image) == len(kernel), "the kernel does not match the input's rank")
    attrs, extents, auto_pad = _geometry(n, kernel)
    same = ""
    if auto_pad.startswith("SAME"):
        axes = zip(image, strides := attrs["strides"], extents, strict=True)
        totals = [extent - 1 - (size - 1) % stride for size, stride, extent in axes]
        # Where strides skip so many elements at the end, ONNX Runtime shifts the windows.
        least = [
            t if isinstance(t, int) else e - s
            for t, e, s in zip(totals, extents, strides, strict=True)
        ]
        supported(min(least, default=0) > -skipped, "runtimes differ on its padding")
        if not all(isinstance(total, int) for total in totals):
            totals = [extent - 1 for extent in extents]
            same = auto_pad.removeprefix("SAME_").lower() * any(totals)
        attrs["pads"] = [max(amount, 0) for amount in _halved(totals, auto_pad)]
    return {**attrs, "same": same}


def _kernel(n: Node, weights: Dims) -> tuple[int, ...]:
    supported(Expr not in map(type, weights[2:]), "has a dynamic kernel")
    kernel = integers(weights[2:])
    require(n.get("kernel_shape", integers, kernel) == kernel, "'kernel_shape' is not the weights'")
    return kernel


def convolution_attributes(n: Node, x: Dims, weights: Dims) -> dict[str, object]:
    """Read a convolution's attributes as `g.Conv` takes them."""
    return _window_attributes(n, x[2:], _kernel(n, weights)) | n.given(g.Conv, groups="group")


@importer("Conv")
def _conv(n: Node) -> Operand:
    attrs = convolution_attributes(n, n.operand(0).type.dims, n.operand(1).type.dims)
    return n.b(g.Conv, *n.all_operands(), **attrs)


@importer("ConvTranspose")
def _conv_transpose(n: Node) -> Operand:
    image, kernel = n.operand(0).type.dims[2:], _kernel(n, n.operand(1).type.dims)
    require(len(image) == len(kernel), "the kernel does not match the input's rank")
    attrs, extents, auto_pad = _geometry(n, kernel)
    strides, extra = attrs["strides"], _per_axis(n, "output_padding", len(kernel), 0)
    wanted: Sequence[Dim] = n.get("output_shape", integers, ())[-len(kernel) :]
    is_explicit = bool(wanted)
    if not is_explicit and auto_pad.startswith("SAME"):
        wanted = [size * stride for size, stride in zip(image, strides, strict=True)]
    if wanted:
        supported(len(wanted) == len(kernel), "has too short an 'output_shape'")
        axes = zip(image, strides, extents, extra, wanted, strict=True)
        totals = [(size - 1) * s + extent + more - out for size, s, extent, more, out in axes]
        if is_explicit:  # what the windows do not reach lies at the far end
            extra = tuple(
                more - min(total, 0) for more, total in zip(extra, integers(totals), strict=True)
            )
            supported(all(map(operator.lt, extra, strides)), "is far longer than its windows reach")
            totals = [max(total, 0) for total in integers(totals)]
        attrs["pads"] = _halved(totals, auto_pad)
        supported(min(attrs["pads"]) >= 0, "runtimes differ on its size")
    attrs["output_padding"] = extra * any(extra)
    groups = n.given(g.ConvTranspose, groups="group")
    return n.b(g.ConvTranspose, *n.all_operands(), **attrs, **groups)


def written_window(op: g.Windowed) -> dict[str, object]:
    padding = {"auto_pad": f"SAME_{op.same.upper()}"} if op.same else {"pads": op.pads or None}
    steps = {"strides": op.strides or None, "dilations": op.dilations or None}
    return {"kernel_shape": op.kernel_shape, **steps, **padding}


def _write_contraction(op: Contraction, e: Emitter, kind: str, **attributes: object) -> str:
    """The result may have the accumulator's type, and integer operands may have zero points."""
    dtype, (x, w, *bias) = op.result.type.dtype, op.inputs
    if x.type.dtype == w.type.dtype == dtype and not (op.x_zero or op.w_zero):
        return e.node(kind, x, w, *bias, **attributes)
    zeros = np.array(op.x_zero, x.type.dtype), np.array(op.w_zero, w.type.dtype)
    if dtype == np.int32 and x.type.dtype.itemsize == w.type.dtype.itemsize == 1:
        require(kind != "ConvTranspose", "has no form on integers in ONNX")
        return e.node(f"{kind}Integer", x, w, *zeros, **attributes)
    wide = [e.cast(value, dtype) for value in (x, w)]
    pairs = zip(wide, zeros, strict=True)
    centred = [e.node("Sub", v, zero.astype(dtype)) if zero else v for v, zero in pairs]
    return e.node(kind, *centred, *bias, **attributes)


@exporter(g.Conv, g.ConvTranspose)
def _write_conv(op: g.Convolution, e: Emitter) -> str:
    attributes = written_window(op) | {"group": op.groups}
    if isinstance(op, g.ConvTranspose):
        attributes["output_padding"] = op.output_padding or None
    return _write_contraction(op, e, type(op).__name__, **attributes)


def pool_attributes(n: Node, kind: type[g.Pool]) -> dict[str, object]:
    n.ignore("storage_order")  # it orders the indices, and a pool whose indices are read is opaque
    kernel = n.get("kernel_shape", integers)
    auto_pad = n.attributes["auto_pad"].s if "auto_pad" in n.attributes else b""
    is_automatic = auto_pad not in (b"", b"NOTSET")
    attrs = _window_attributes(n, n.operand(0).type.dims[2:], kernel, skipped=2)
    attrs |= n.given(kind, "ceil_mode")
    is_dilated = attrs["dilations"] != (1,) * len(kernel) and auto_pad.startswith(b"SAME")
    supported(not (is_automatic and attrs.get("ceil_mode")), "runtimes differ on its size")
    supported(not is_dilated, "runtimes differ on its padding")
    if kind is g.AveragePool:
        attrs |= n.given(kind, "count_include_pad")
    return attrs | {"kernel": kernel}


@importer("MaxPool", "AveragePool")
def _pool(n: Node) -> Operand:
    kind = g.MaxPool if n.kind == "MaxPool" else g.AveragePool
    return n.b(kind, n.operand(0), **pool_attributes(n, kind))


@exporter(g.MaxPool, g.AveragePool)
def _write_pool(op: g.Pool, e: Emitter) -> str:
    attributes = written_window(op)
    e.require((10 if isinstance(op, g.MaxPool) else 19) * bool(op.dilations), "a dilated pool")
    e.require(0 if op.x.type.is_float else 12, "a pool on integers")
    whole = tuple(map(partial(g.Windowed.positions, op), op.x.type.dims[2:], op.slidings))
    if op.ceil_mode and whole != op.result.type.dims[2:]:
        e.require(10, "ceil_mode")
        attributes["ceil_mode"] = 1
        overhangs = any(s.stride + s.after > s.extent for s in op.slidings)
        e.types_agree &= e.opset >= WINDOWS_FIXED or not overhangs
    if isinstance(op, g.AveragePool):
        attributes["count_include_pad"] = op.count_include_pad
    return e.node(type(op).__name__, op.x, **attributes)


@exporter(g.SumPool)
def _write_sum_pool(op: g.SumPool, e: Emitter) -> Written:
    dtype = op.result.type.dtype
    require(dtype.kind == "f" and not op.ceil_mode, "has no form in ONNX")
    x = op.x if op.x.type.dtype == dtype else e.b(g.Cast, op.x, element=dtype)
    mean = e.b(g.AveragePool, x, count_include_pad=True, **op.attrs)
    return e.b(g.Mul, mean, math.prod(op.kernel))


@importer("MatMul")
def _matmul(n: Node) -> Operand:
    return n.b(g.MatMul, n.operand(0), n.operand(1))


@exporter(g.MatMul)
def _write_matmul(op: g.MatMul, e: Emitter) -> str:
    return _write_contraction(op, e, "MatMul")


@importer("Gemm")
def _gemm(n: Node) -> Operand:
    attrs = n.given(g.Gemm, "alpha", "beta", trans_a="transA", trans_b="transB")
    supported(n.opset < 29 or n.operand(0).type.rank == 2, "has batch axes")
    supported(n.operand(0).type.is_float or not attrs.keys() & {"alpha", "beta"}, "scales integers")
    return n.b(g.Gemm, *n.all_operands(), **attrs)


@exporter(g.Gemm)
def _write_gemm(op: g.Gemm, e: Emitter) -> str:
    names = {"alpha": "alpha", "beta": "beta", "trans_a": "transA", "trans_b": "transB"}
    attributes = {names[key]: value for key, value in op.attrs.items() if key in names}
    needs_bias = e.opset < 11 and len(op.inputs) == 2
    bias = np.zeros(1, op.x.type.dtype) if needs_bias else None
    return e.node("Gemm", *op.inputs, bias, **attributes)


@importer("Einsum")
def _einsum(n: Node) -> Operand:
    operands = n.all_operands()
    supported(len(operands) == 2 and operands[0].type.is_float, "is not a product of floats")
    equation = n.get("equation", text).replace(" ", "")
    if "..." in equation:
        term = equation.partition(",")[0]
        unused = [letter for letter in string.ascii_letters if letter not in equation]
        equation = equation.replace("...", "".join(unused[: operands[0].type.rank - len(term) + 3]))
    return n.b(g.Einsum, *operands, equation=equation)
