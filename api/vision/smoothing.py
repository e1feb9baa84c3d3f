"""Smoothing of landmarks over time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..pipelines import xp
from ..pipelines.anywhere import run_anywhere
from ..pipelines.array import TracedArray, traced
from ..pipelines.state import State


class OneEuro:
    """The 1€ filter of Casiez, Roussel and Vogel: a low-pass filter whose cutoff rises with speed.

    Make it outside a pipeline, like a `State`, and call it once for each frame. Cutoffs are in hertz. `beta` adds to
    the cutoff for each unit per second that a value moves. It and `min_cutoff` may be arrays that broadcast to `shape`.
    """

    def __init__(
        self, shape: Sequence[int], *, min_cutoff: Any = 1.0, beta: Any = 0.0, speed_cutoff: float = 1.0
    ) -> None:
        if not (np.all(np.greater(min_cutoff, 0)) and speed_cutoff > 0 and np.all(np.greater_equal(beta, 0))):
            raise ArgumentError(
                f"expected cutoffs above 0 and a beta from 0, but got {min_cutoff}, {speed_cutoff}, {beta}"
            )
        self._min_cutoff, self._beta, self._speed_cutoff = np.float32(min_cutoff), np.float32(beta), speed_cutoff
        # The last values and their speeds. NaN stands for no value yet.
        self._last = State(np.stack([np.full(shape, np.nan), np.zeros(shape)]))

    def __call__(self, values: Any, seconds: Any = 1 / 30, *, restart: Any = False, unit: Any = 1.0) -> Any:
        """`seconds` have passed since the last call. After a NaN, or where `restart` is true, nothing is smoothed.

        `unit` is the length that `beta` refers to. With a subject's size, near and far subjects are smoothed alike.
        """
        return run_anywhere(self._step, values, seconds, restart, unit)

    def reset(self) -> None:
        """Forgets the past, so that the next call gives its values unsmoothed."""
        self._last.reset()

    def _step(self, values: Any, seconds: Any, restart: Any, unit: Any) -> TracedArray:
        new, (last, last_speed) = traced(values, np.float32), traced(self._last.value)
        if new.shape != last.shape:
            raise ArgumentError(f"expected values of the filter's shape {last.shape}, but got {new.shape}")
        seconds = xp.maximum(traced(seconds, np.float32), 1e-6)

        def share(cutoff: Any) -> Any:
            return 1 / (1 + 1 / (2 * math.pi * cutoff * seconds))

        speed = last_speed + share(self._speed_cutoff) * ((new - last) / seconds - last_speed)
        units = abs(speed) / xp.maximum(traced(unit, np.float32), 1e-6)
        smooth = last + share(units * self._beta + self._min_cutoff) * (new - last)
        is_fresh = xp.logical_or(restart, ~(xp.isfinite(last) & xp.isfinite(new)))
        result = xp.where(is_fresh, new, smooth)
        self._last.value = xp.stack([result, xp.where(is_fresh, 0, speed)])
        return result
