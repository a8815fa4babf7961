"""Notices a microphone that is muted or clipping."""

import numpy as np
from numpy.typing import NDArray

from kws_runtime.audio.channels import Samples

CHECK_SECONDS = 0.1  # a sample of the blocks is enough, and cheaper
MUTED_SPAN = 3 / 32768  # from lowest to highest sample: no more than dither
MUTED_SECONDS = 5.0
LOUD = 0.25  # quieter mixes are not worth searching for clipped samples
FULL_SCALE = 32600
CLIPPED_SHARE = 0.02  # of a block's samples, on its worst channel
CLIPPED_SECONDS = 0.2  # more than a knock on the table
CLIPPED_MEMORY_SECONDS = 5.0
REPEAT_SECONDS = 3600.0

MUTED = "The microphone is silent. Check that it is not muted, and that it is the right one (kws devices)."
CLIPPING = "The microphone is clipping. Turn its gain down."


class HealthCheck:
    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._time = self._unchecked = self._silent = self._clipped = 0.0
        self._told: dict[str, float] = {}

    def check(self, recorded: NDArray[np.int16], samples: Samples) -> str | None:
        """A notice, if one is due, given a block as `recorded` (samples, channels) and as converted."""
        self._unchecked += len(samples) / self._sample_rate
        if self._unchecked < CHECK_SECONDS:
            return None
        seconds, self._unchecked = self._unchecked, 0.0
        self._time += seconds
        low, high = float(samples.min()), float(samples.max())
        self._silent = self._silent + seconds if high - low <= MUTED_SPAN else 0.0
        self._clipped *= max(0.0, 1 - seconds / CLIPPED_MEMORY_SECONDS)
        if high - low > LOUD and _is_clipped(recorded):
            self._clipped += min(seconds, CLIPPED_SECONDS * 0.6)  # one block, however long, may be a knock
        if self._silent >= MUTED_SECONDS:
            return self._at_most_hourly(MUTED)
        return self._at_most_hourly(CLIPPING) if self._clipped >= CLIPPED_SECONDS else None

    def _at_most_hourly(self, notice: str) -> str | None:
        if self._time - self._told.get(notice, -np.inf) < REPEAT_SECONDS:
            return None
        self._told[notice] = self._time
        return notice


def _is_clipped(recorded: NDArray[np.int16]) -> bool:
    shares = ((recorded >= FULL_SCALE) | (recorded <= -FULL_SCALE)).mean(axis=0)
    return bool(((shares >= CLIPPED_SHARE) & (shares < 1)).any())  # a dead channel can rest on one rail
