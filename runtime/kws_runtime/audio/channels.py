"""Brings several channels down to one without losing the speech."""

import numpy as np
from numpy.typing import NDArray

from kws_runtime.errors import AudioError

Samples = NDArray[np.float32]

MEMORY_SECONDS = 2.0
STATISTICS_RATE = 3000  # samples a second that are enough to tell level and phase
DEAD_POWER = 0.01  # of the loudest channel's
OPPOSED_CORRELATION = -0.5


class ChannelMixer:
    """Averages the live channels of a stream, first turning over any that oppose the loudest.

    A plain average cancels opposite-phase channels and is diluted by dead ones, and taking the
    loudest channel loses speech that is on another. `channel`, counted from 1, picks one instead.
    """

    def __init__(self, channels: int, sample_rate: int, channel: int | None = None) -> None:
        if channel is not None and not 1 <= channel <= channels:
            raise AudioError(f"has no channel {channel}, only {channels}. Channels are counted from 1.")
        self._channel = 1 if channels == 1 else channel
        self._sample_rate = sample_rate
        self._covariance = np.zeros((channels, channels))
        self._signs = np.ones(channels, np.float32)

    def mix(self, block: NDArray, scale: float = 1.0) -> Samples:
        """One channel from `block`, which is (samples, channels), times `scale`."""
        if self._channel is not None:
            return np.multiply(block[:, self._channel - 1], scale, dtype=np.float32)
        self._observe(block)
        return block.astype(np.float32, copy=False) @ (self._weights() * np.float32(scale))

    def _observe(self, block: NDArray) -> None:
        step = max(1, self._sample_rate // STATISTICS_RATE)
        sparse = block[::step].T.astype(np.float64, order="C")
        sparse -= sparse.mean(axis=1, keepdims=True)
        self._covariance *= np.exp(-len(block) / self._sample_rate / MEMORY_SECONDS)
        self._covariance += sparse @ sparse.T

    def _weights(self) -> Samples:
        power = self._covariance.diagonal()
        loudest = power.argmax()
        agreement = self._covariance[loudest] * self._signs * self._signs[loudest]
        # Signs change only on clear evidence, so that they hold through pauses.
        self._signs[agreement < OPPOSED_CORRELATION * np.sqrt(power * power[loudest])] *= -1
        return self._signs / max(1, int(np.count_nonzero(power >= DEAD_POWER * power[loudest])))
