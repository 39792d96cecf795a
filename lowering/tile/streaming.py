"""Whether a stage may stream its weights, as its schedule says."""

from __future__ import annotations

from collections.abc import Sequence

from ...targets.machine import Target
from ..nests.common import CannotNest
from ..reading.stage import Stage


def check_streaming(stage: Stage, has_weights: bool, tile: Sequence[int], target: Target) -> None:
    if not has_weights:
        raise CannotNest(stage, "it has no constant weights to stream")
    if (pixels := stage.body.pixels(tile)) > target.streamed_pixels:
        raise CannotNest(
            stage,
            f"it streams its weights over {pixels} pixels at a time, and the accumulators hold "
            f"{target.streamed_pixels}",
        )
