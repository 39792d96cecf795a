"""A windowed op. `Pool` gives it its attributes, its type rule and the halos of its tiles."""

from collections.abc import Sequence

import numpy as np
from npuc.extend import Array, Margins, Pool, Sliding, channels_first, padded, windows


class MedianPool(Pool):
    """The median of each window, with zeros for padding. Of two middle values, the upper."""

    name = "example.median_pool"
    onnx = "com.example::MedianPool"

    def slide(self, slidings: Sequence[Sliding], margins: Margins, x: Array) -> Array:
        patches = windows(padded(x, margins, 0, x.dtype), slidings)
        positions, taps = patches.shape[: x.ndim - 1], self.work()
        ordered = np.sort(patches.reshape(*positions, taps, x.shape[1]), axis=-2)
        return channels_first(ordered[..., taps // 2, :])
