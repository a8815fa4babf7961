"""What every way of recording shares: the audio that waits for the reader."""

import os
import select
import threading
import time
from abc import ABC, abstractmethod

from kws_runtime.audio.capture.protocol import HEADER, MOST_WANTED_SECONDS, STALL_SECONDS, WANTED
from kws_runtime.errors import MicrophoneError

BLOCK_SECONDS = 0.02  # the device hands over this much at a time, so audio is at most this late
SLACK_SECONDS = 0.1  # a prompt reader can find this much more than it asked for


class Recorder(ABC):
    """Keeps interleaved int16 samples, and drops the oldest when the reader falls behind."""

    sample_rate: int
    channels: int

    def __init__(self, backlog_seconds: float) -> None:
        self._is_over = False
        self._backlog_seconds = backlog_seconds
        self._waiting = bytearray()
        self._lock = threading.Lock()
        self._dropped_seconds = 0.0
        self._overruns = 0

    def serve(self, requests: int, answers: int) -> None:
        """Answer on one file descriptor what is asked on the other, until the audio or the reader ends."""
        while asked := self._read(requests):
            (seconds,) = WANTED.unpack(asked)
            self._wait_for(seconds)
            is_last, answer = self._is_over, memoryview(self.take(seconds))
            while answer:
                answer = answer[self._write(answers, answer) :]
            if is_last:
                return

    def take(self, wanted_seconds: float) -> bytes:
        """All that waits, after its header."""
        with self._lock:
            self._keep_latest(self._backlog_seconds + wanted_seconds + SLACK_SECONDS)
            answer = HEADER.pack(self._dropped_seconds, self._overruns, len(self._waiting)) + self._waiting
            self._waiting.clear()
            self._dropped_seconds = 0.0
        return answer

    @abstractmethod
    def _wait_for(self, seconds: float) -> None:
        """Return once this much audio waits, or else set `_is_over`."""

    def _read(self, requests: int) -> bytes:
        return os.read(requests, WANTED.size)

    def _write(self, answers: int, data: memoryview) -> int:
        return os.write(answers, data)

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


class PolledRecorder(Recorder):
    """Has no thread to wake for each block: the system holds the audio while we sleep. Not for Windows."""

    _longest_sleep: float  # for which it can
    _collected_at = 0.0

    def serve(self, requests: int, answers: int) -> None:
        os.set_blocking(answers, False)
        super().serve(requests, answers)

    @abstractmethod
    def _fetch(self, must_wait: bool) -> bytes:
        """All that the system holds. If there is none and we `must_wait`, the next block."""

    def _collect(self, must_wait: bool = False) -> None:
        self._add(self._fetch(must_wait))
        self._collected_at = time.monotonic()

    def _wait_for(self, seconds: float) -> None:
        deadline = time.monotonic() + STALL_SECONDS
        while not self._is_over:
            # Wake a little early and wait for the last block, so as to have it as soon as it comes.
            missing = seconds - self._waiting_seconds
            asleep = self._collected_at + min(missing - BLOCK_SECONDS / 2, self._longest_sleep) - time.monotonic()
            if is_far := asleep > BLOCK_SECONDS / 2:
                time.sleep(asleep)
            self._collect(must_wait=missing > 0 and not is_far)
            if self._waiting_seconds >= seconds:
                return
            self._is_over |= self._collected_at > deadline

    def _read(self, requests: int) -> bytes:
        self._record_until([requests], [])
        return super()._read(requests)

    def _write(self, answers: int, data: memoryview) -> int:
        self._record_until([], [answers])
        return super()._write(answers, data)

    def _record_until(self, readable: list[int], writable: list[int]) -> None:
        while True:
            left = None if self._is_over else max(0, self._collected_at + self._longest_sleep - time.monotonic())
            if any(select.select(readable, writable, [], left)):
                return
            self._collect()


def check_channel(name: str, channel: int | None, channels: int) -> None:
    if channel is not None and not 1 <= channel <= channels:
        raise MicrophoneError(f"{name} has no channel {channel}. Choose one from 1 to {channels}.")
