"""What every way of recording shares: the audio that waits for the reader."""

import threading
from abc import ABC, abstractmethod

from kws_runtime.audio.capture.protocol import HEADER, MOST_WANTED_SECONDS
from kws_runtime.errors import MicrophoneError

BLOCK_SECONDS = 0.02  # the device hands over this much at a time, so audio is at most this late
SLACK_SECONDS = 0.1  # a prompt reader can find this much more than it asked for


class Recorder(ABC):
    """Keeps interleaved int16 samples, and drops the oldest when the reader falls behind."""

    sample_rate: int
    channels: int

    def __init__(self, backlog_seconds: float) -> None:
        self.is_over = False
        self._backlog_seconds = backlog_seconds
        self._waiting = bytearray()
        self._lock = threading.Lock()
        self._dropped_seconds = 0.0
        self._overruns = 0

    @abstractmethod
    def record_until_asked(self, requests: int) -> None:
        """Lose no audio until the file descriptor `requests` can be read. It may return sooner if none will be."""

    @abstractmethod
    def wait_for(self, seconds: float) -> None:
        """Return once this much audio waits, or else set `is_over`."""

    def take(self, wanted_seconds: float) -> bytes:
        """All that waits, after its header."""
        with self._lock:
            self._keep_latest(self._backlog_seconds + wanted_seconds + SLACK_SECONDS)
            answer = HEADER.pack(self._dropped_seconds, self._overruns, len(self._waiting)) + self._waiting
            self._waiting.clear()
            self._dropped_seconds = 0.0
        return answer

    @property
    def _waiting_seconds(self) -> float:
        return len(self._waiting) / (2 * self.channels * self.sample_rate)

    def _add(self, data: bytes) -> None:
        with self._lock:
            self._waiting += data
            self._keep_latest(self._backlog_seconds + MOST_WANTED_SECONDS + SLACK_SECONDS)

    def _keep_latest(self, seconds: float) -> None:
        if (excess := self._waiting_seconds - seconds) > 0:
            count = round(excess * self.sample_rate)
            del self._waiting[: 2 * self.channels * count]
            self._dropped_seconds += count / self.sample_rate


def check_channel(name: str, channel: int | None, channels: int) -> None:
    if channel is not None and not 1 <= channel <= channels:
        raise MicrophoneError(f"{name} has no channel {channel}. Choose one from 1 to {channels}.")
