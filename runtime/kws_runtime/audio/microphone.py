"""Live audio that outlasts a lost device, a restarted sound server and a slow reader."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np

from kws_runtime.audio.capture.process import CaptureProcess, Recording
from kws_runtime.audio.capture.protocol import MOST_WANTED_SECONDS
from kws_runtime.audio.channels import Samples
from kws_runtime.audio.conversion import Converter
from kws_runtime.audio.health import HealthCheck
from kws_runtime.errors import MicrophoneError

BLOCK_SECONDS = 0.04
BACKLOG_SECONDS = 10.0
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.25, 2.0
OVERRUNS_PER_NOTICE = 100


class Microphone:
    """Blocks of one channel at `sample_rate`. Raises MicrophoneError only if it cannot open at first."""

    def __init__(
        self,
        device: int | str | None = None,
        channel: int | None = None,
        sample_rate: int = 16000,
        backlog_seconds: float = BACKLOG_SECONDS,
        on_notice: Callable[[str], object] | None = None,
    ) -> None:
        if not (isinstance(backlog_seconds, int | float | np.number) and backlog_seconds >= 0):
            raise MicrophoneError(f"backlog_seconds must be a number, 0 or more, not {backlog_seconds!r}.")
        self.sample_rate = sample_rate
        self.dropped_seconds = 0.0
        self.is_connected = False
        self._request: dict[str, Any] = {
            "device": device,
            "channel": channel,
            "sample_rate": sample_rate,
            "backlog_seconds": float(backlog_seconds),
        }
        self.notify = on_notice or logging.getLogger("kws").warning
        self._health = HealthCheck(sample_rate)
        self._closed = threading.Event()
        self._retry_seconds = FIRST_RETRY_SECONDS
        self._is_missed = False
        self._after_gap: Recording | None = None
        self._connect()

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def read(self, wanted: int | None = None) -> Samples | None:
        """All the audio that waits, or None at a gap in it. It returns within seconds.

        It sleeps until there are `wanted` samples, by default 40 ms of them. Waking costs more than working, so ask
        for as many as you can wait for. A resampler may give fewer. While the device is away, each call tries once to
        open it again.
        """
        if not self.is_connected:
            if not self._closed.wait(self._retry_seconds):
                self._retry_seconds = min(2 * self._retry_seconds, LAST_RETRY_SECONDS)
                self.reconnect()
            return None
        if recording := self._after_gap:
            self._after_gap = None
            if len(samples := self._convert(recording.data)):
                return samples
        while (recording := self._process.read(self._seconds_for(wanted))) and recording.data:
            self._note_recovery()
            self._note_losses(recording)
            if recording.dropped_seconds:
                self._after_gap = recording
                return None
            if len(samples := self._convert(recording.data)):
                return samples
        self._disconnect()
        return None

    def reconnect(self) -> None:
        """Try once, and at once, to open a device that is away."""
        with suppress(OSError):
            self._connect()

    def close(self) -> None:
        """Release the device. A `read` that is waiting in another thread returns None."""
        self._closed.set()
        self._process.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self) -> None:
        self._process = CaptureProcess(self._request)
        try:
            answer = self._process.answer()
        except BaseException:
            self._process.close()
            raise
        self.name: str = answer["name"]
        self.device_rate: int = answer["sample_rate"]
        self._channels: int = answer["channels"]
        self._request |= answer["again"]
        self._converter = Converter(self.device_rate, self._channels, self.sample_rate, self._request["channel"])
        self._overruns = 0
        self.is_connected = True
        if self.is_closed:  # by another thread, meanwhile
            self._process.close()

    def _disconnect(self) -> None:
        self._process.close()
        self.is_connected = False
        if not self.is_closed and not self._is_missed:
            self._is_missed = True
            self.notify(f"Lost the microphone ({self.name}). Waiting for it to come back.")

    def _seconds_for(self, wanted: int | None) -> float:
        if wanted is None:
            return BLOCK_SECONDS
        return min(max(wanted - self._converter.held_back, 1) / self.sample_rate, MOST_WANTED_SECONDS)

    def _note_recovery(self) -> None:
        """A device can open and still give nothing, so only audio counts as being back."""
        if self._is_missed:
            self._is_missed, self._retry_seconds = False, FIRST_RETRY_SECONDS
            self.notify(f"The microphone is back ({self.name}). Listening again.")

    def _note_losses(self, recording: Recording) -> None:
        earlier, self._overruns = self._overruns, recording.overruns
        if self._overruns and (not earlier or earlier // OVERRUNS_PER_NOTICE < self._overruns // OVERRUNS_PER_NOTICE):
            self.notify(f"The sound driver lost some audio because the machine is busy (overruns: {self._overruns}).")
        if recording.dropped_seconds:
            before, self.dropped_seconds = self.dropped_seconds, self.dropped_seconds + recording.dropped_seconds
            # A reader that is always too slow drops a little at every read: tell it once a second lost.
            if not before or int(before) != int(self.dropped_seconds):
                self.notify(f"Dropped audio that was not read in time: {self.dropped_seconds:.1f} s in all.")

    def _convert(self, data: bytes) -> Samples:
        recorded = np.frombuffer(data, np.int16).reshape(-1, self._channels)
        samples = self._converter.convert(recorded)
        if channel := self._request["channel"]:
            recorded = recorded[:, channel - 1 : channel]
        if len(samples) and (notice := self._health.check(recorded, samples)):
            self.notify(notice)
        return samples
