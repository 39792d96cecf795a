"""A convolution's sums, as calls to BLAS and `einsum`. Images and filters are channels-last."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .accumulate import Arithmetic
from .tape import Tape
from .types import Array
from .windows import Sliding, windows

_MOST_COPIED = 2**20
"""Windows overlap, so a large image's are copied out for BLAS a part at a time."""
_FILTERS_COPIED = 4
_LONG_RUN = 512
"""Enough elements for `einsum`'s inner loop."""


def convolve(
    array: Arithmetic, image: Array, slidings: Sequence[Sliding], filters: Array, tape: Tape
) -> Array:
    """`image` is padded and contiguous."""
    batch, *sizes, channels = image.shape
    outputs, each, terms = len(filters), filters.shape[-1], math.prod(filters.shape[1:])
    groups = channels // each if each else 1
    if groups == outputs == channels > 1 and terms <= array.terms and len(sizes) == 2:
        y = _depthwise(windows(image, slidings), filters[..., 0], tape)
        return tape.converted(y, array.result)
    by_group = tape.contiguous(np.moveaxis(image.reshape(batch, *sizes, groups, each), -2, 0))
    patches = windows(by_group.reshape(groups * batch, *sizes, each), slidings)
    patches = patches.reshape(groups, batch, *patches.shape[1:])
    outer, share = patches.shape[1 : 2 + len(sizes)], outputs // groups
    y = tape.empty((*outer, groups, share), array.result)
    columns = tape.reshaped(filters, groups, share, terms).mT
    _multiply(array, np.moveaxis(y, -2, 0), patches, columns, tape)
    return y.reshape(*outer, outputs)


def _multiply(array: Arithmetic, y: Array, patches: Array, columns: Array, tape: Tape) -> None:
    """Fill `y` with each window times the columns. The first axis of all three is the group."""
    outer, room = y.shape[1:-1], max(_MOST_COPIED, _FILTERS_COPIED * columns.size)
    if patches.size > room and not patches.flags.c_contiguous and math.prod(outer) > 1:
        axis, size = next((axis, size) for axis, size in enumerate(outer, 1) if size > 1)
        step = -(-size // min(patches.size // room + 1, size))
        for start in range(0, size, step):
            part = (slice(None),) * axis + (slice(start, start + step),)
            _multiply(array, y[part], patches[part], columns, tape)
        return
    with tape.scope():
        matrices = len(y), math.prod(outer)
        rows = tape.contiguous(patches).reshape(*matrices, columns.shape[1])
        array.multiply_into(y.reshape(*matrices, y.shape[-1], copy=False), rows, columns, tape)


def _depthwise(patches: Array, filters: Array, tape: Tape) -> Array:
    """One filter for each channel, as multiply-adds along runs of several pixels."""
    batch, height, width, *kernel, channels = patches.shape
    pixels = 1
    if patches.strides[2] == channels * patches.itemsize:
        even = (n for n in range(1, width) if not width % n and n * channels >= _LONG_RUN)
        pixels = next(even, max(width, 1))
    runs = batch, height, width // pixels
    patches = np.moveaxis(patches.reshape(*runs, pixels, *kernel, channels), 3, -2)
    taps = np.broadcast_to(filters.transpose(1, 2, 0)[:, :, None], (*kernel, pixels, channels))
    patches = tape.reshaped(patches, *runs, *kernel, pixels * channels)
    taps = tape.contiguous(taps).reshape(*kernel, pixels * channels)
    y = tape.empty((*runs, pixels * channels), patches.dtype)
    tape.call(np.einsum, "nhwijx,ijx->nhwx", patches, taps, out=y)
    return y.reshape(batch, height, width, channels)
