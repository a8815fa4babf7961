"""Brings several channels down to one without losing the speech."""

import math

import numpy as np
from numpy.typing import NDArray

from kws_runtime.errors import AudioError

Samples = NDArray[np.float32]

MEMORY_SECONDS = 2.0
STATISTICS_RATE = 3000  # samples a second that are enough to tell level and phase
MOST_STATISTICS = 750  # from one block, however long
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
        self._signs = [1] * channels
        self._step = max(1, sample_rate // STATISTICS_RATE)

    def mix(self, block: NDArray, scale: float = 1.0) -> Samples:
        """One channel from `block`, which is (samples, channels), times `scale`."""
        if self._channel is not None:
            return np.multiply(block[:, self._channel - 1], scale, dtype=np.float32)
        block = block.astype(np.float32, copy=False)
        sampled = block[:: max(self._step, len(block) // MOST_STATISTICS)].T.astype(np.float64, order="C")
        changes = sampled[:, 1:] - sampled[:, :-1]  # which leave out any DC offset
        self._covariance *= math.exp(-len(block) / self._sample_rate / MEMORY_SECONDS)
        self._covariance += changes @ changes.T
        return block @ np.array(self._weights(scale), np.float32)

    def _weights(self, scale: float) -> list[float]:
        """In plain Python: at a microphone's pace the caches are cold, and each numpy call costs more than this."""
        covariance, signs = self._covariance.tolist(), self._signs
        power = [row[channel] for channel, row in enumerate(covariance)]
        loudest = power.index(max(power))
        for channel, product in enumerate(covariance[loudest]):
            # Signs change only on clear evidence, so that they hold through pauses.
            if product * signs[channel] * signs[loudest] < OPPOSED_CORRELATION * math.sqrt(
                power[channel] * power[loudest]
            ):
                signs[channel] *= -1
        live = sum(each >= DEAD_POWER * power[loudest] for each in power)
        return [sign * scale / max(1, live) for sign in signs]
