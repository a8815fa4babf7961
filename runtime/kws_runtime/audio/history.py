"""The most recent audio of a stream, in memory only."""

import numpy as np

from kws_runtime.audio.channels import Samples
from kws_runtime.errors import AudioError


class History:
    """A ring of samples, addressed by their position in the whole stream."""

    def __init__(self, capacity: int) -> None:
        self._ring = np.zeros(capacity, np.float32)
        self._capacity = capacity
        self._first = self.end = 0

    @property
    def start(self) -> int:
        return max(self._first, self.end - len(self._ring))

    def append(self, samples: Samples) -> None:
        if len(samples) > len(self._ring) // 2:
            self._grow(len(samples) + self._capacity)
        offset = self.end % len(self._ring)
        fits = min(len(samples), len(self._ring) - offset)
        self._ring[offset : offset + fits] = samples[:fits]
        if fits < len(samples):
            self._ring[: len(samples) - fits] = samples[fits:]
        self.end += len(samples)

    def read(self, start: int, end: int | None = None) -> Samples:
        """A copy of the samples from `start` to `end`, or to the latest if that is sooner."""
        if start < self.start:
            raise AudioError("That audio is no longer kept. Ask for it sooner.")
        end = self.end if end is None else min(end, self.end)
        return self._ring[np.arange(start, end) % len(self._ring)]

    def _grow(self, capacity: int) -> None:
        """A long backlog comes as one block, which must not push out the audio around its own detections."""
        if capacity > len(self._ring):
            kept = self.read(self.start)
            self._first, self._ring = self.start, np.zeros(capacity, np.float32)
            self._ring[np.arange(self._first, self.end) % capacity] = kept
