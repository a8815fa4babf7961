"""The most recent audio of a stream, in memory only."""

import numpy as np

from kws_runtime.audio.channels import Samples
from kws_runtime.errors import AudioError


class History:
    """A ring of samples, addressed by their position in the whole stream."""

    def __init__(self, capacity: int) -> None:
        self._ring = np.zeros(capacity, np.float32)
        self.end = 0

    @property
    def start(self) -> int:
        return max(0, self.end - len(self._ring))

    def append(self, samples: Samples) -> None:
        kept = samples[-len(self._ring) :]
        offset = (self.end + len(samples) - len(kept)) % len(self._ring)
        fits = min(len(kept), len(self._ring) - offset)
        self._ring[offset : offset + fits] = kept[:fits]
        self._ring[: len(kept) - fits] = kept[fits:]
        self.end += len(samples)

    def read(self, start: int, end: int | None = None) -> Samples:
        """A copy of the samples from `start` to `end`, or to the latest if that is sooner."""
        if start < self.start:
            raise AudioError("That audio is no longer kept. Ask for it sooner.")
        end = self.end if end is None else min(end, self.end)
        return self._ring[np.arange(start, end) % len(self._ring)]
