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
_LONG_RUN = 512
"""Enough elements for `einsum`'s inner loop, which starts slowly."""


def convolve(
    array: Arithmetic, image: Array, slidings: Sequence[Sliding], filters: Array, tape: Tape
) -> Array:
    """`image` is padded and contiguous."""
    batch, *sizes, channels = image.shape
    outputs, each, terms = len(filters), filters.shape[-1], math.prod(filters.shape[1:])
    groups = channels // each if each else 1
    if groups == outputs == channels > 1 and terms <= array.terms and len(sizes) == 2:
        y = _depthwise(image, slidings, filters[..., 0], tape)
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
    outer, room = y.shape[1:-1], max(_MOST_COPIED, 4 * columns.size)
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


def _depthwise(image: Array, slidings: Sequence[Sliding], filters: Array, tape: Tape) -> Array:
    """One filter for each channel, as multiply-adds along whole rows if the channels are few."""
    patches, taps = windows(image, slidings), filters.transpose(1, 2, 0)
    batch, height, width, *kernel, channels = patches.shape
    y, (down, across) = tape.empty((batch, height, width, channels), image.dtype), slidings
    if channels >= _LONG_RUN or not y.size:
        tape.call(np.einsum, "nhwijc,ijc->nhwc", patches, tape.contiguous(taps), out=y)
        return y
    if across.stride > 1:  # bring together the pixels that each column of taps meets
        columns = windows(image, [Sliding(1, 1, 1, 0, 0), across])[:, :, :, 0].swapaxes(2, 3)
        rows = windows(tape.contiguous(columns).reshape(*image.shape[:2], -1), [down])
    else:
        rows = patches.transpose(0, 1, 3, 4, 2, 5)
    rows = rows.reshape(batch, height, *kernel, width * channels, copy=False)
    repeated = tape.contiguous(np.broadcast_to(taps[:, :, None], (*kernel, width, channels)))
    sums = y.reshape(batch, height, -1)
    tape.call(np.einsum, "nhijx,ijx->nhx", rows, repeated.reshape(*kernel, -1), out=sums)
    return y
