"""Live audio that outlasts a lost device, a restarted sound server and a slow reader."""

import json
import logging
import math
import os
import subprocess
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, Self

import numpy as np

from kws_runtime.audio import capture
from kws_runtime.audio.channels import Samples
from kws_runtime.audio.conversion import Converter
from kws_runtime.audio.health import HealthCheck
from kws_runtime.errors import MicrophoneError

BACKLOG_SECONDS = 10.0
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.25, 2.0
OVERRUNS_PER_NOTICE = 100


def list_devices() -> list[capture.Device]:
    """Every input device, as the system has them now."""
    with closing(CaptureProcess({})) as process:
        return process.answer()["devices"]


class CaptureProcess:
    """Our end of `capture`. The process ends with this object, or with the program."""

    def __init__(self, request: dict[str, Any]) -> None:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", capture.__name__, json.dumps(request)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent
        )
        assert process.stdout is not None
        self._pipe = process.stdout
        self._finalizer = weakref.finalize(self, _end, process)

    def answer(self) -> dict[str, Any]:
        line = b""
        with suppress(ValueError):  # closed by another thread
            line = self._pipe.readline()
        if not line.endswith(b"\n"):
            raise MicrophoneError("The sound system does not answer. Restart the sound server or replug the device.")
        answer = json.loads(line)
        if "error" in answer:
            raise MicrophoneError(answer["error"])
        return answer

    def read(self, size: int, count: int) -> list[memoryview]:
        """`count` blocks of `size` bytes, or fewer once the process has ended."""
        try:
            data = memoryview(self._pipe.read(size * count))
        except ValueError:
            return []
        return [data[start : start + size] for start in range(0, len(data) - size + 1, size)]

    def close(self) -> None:
        self._finalizer()


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)
    # From a signal handler, the interrupted read still holds the pipe; it is closed when collected.
    with suppress(RuntimeError):
        assert process.stdout is not None
        process.stdout.close()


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
        self.sample_rate = sample_rate
        self.dropped_seconds = 0.0
        self.is_connected = False
        self._request: dict[str, Any] = {"device": device, "channel": channel, "backlog_seconds": backlog_seconds}
        self._notify = on_notice or logging.getLogger("kws").warning
        self._health = HealthCheck(sample_rate)
        self._closed = threading.Event()
        self._retry_seconds = FIRST_RETRY_SECONDS
        self._is_missed = False
        self._blocks: deque[memoryview] = deque()
        self._connect()

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def read(self, wanted: int = 0) -> Samples | None:
        """The next block, of about 40 ms, or None at a gap in the audio. It returns within seconds.

        Waking costs more than converting, so a reader with no use for under `wanted` samples gets several blocks as
        one. That may be too few, but never comes later than the block that makes them enough.
        While the device is away, each call tries once to open it again.
        """
        if not self.is_connected:
            self._reconnect()
            return None
        while self._blocks or self._receive(wanted):
            self._note_recovery()
            if self._count_losses(*capture.BLOCK_HEADER.unpack_from(self._blocks[0])):
                return None
            if len(samples := self._convert(self._take_unbroken())):
                return samples
        self._disconnect()
        return None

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
        if self._request["device"] is not None:
            self._request["device"] = answer["lasting_name"]
        self._block_bytes = capture.BLOCK_HEADER.size + 2 * self._channels * answer["block_length"]
        self._converter = Converter(self.device_rate, self._channels, self.sample_rate, self._request["channel"])
        self._dropped_blocks = self._overruns = 0
        self.is_connected = True
        if self.is_closed:  # by another thread, meanwhile
            self._process.close()

    def _disconnect(self) -> None:
        self._process.close()
        self.is_connected = False
        if not self.is_closed and not self._is_missed:
            self._is_missed = True
            self._notify(f"Lost the microphone ({self.name}). Waiting for it to come back.")

    def _reconnect(self) -> None:
        if not self._closed.wait(self._retry_seconds):
            self._retry_seconds = min(2 * self._retry_seconds, LAST_RETRY_SECONDS)
            with suppress(OSError):
                self._connect()

    def _receive(self, wanted: int) -> bool:
        count = math.ceil((wanted - self._converter.held_back) / (self.sample_rate * capture.BLOCK_SECONDS))
        self._blocks += self._process.read(self._block_bytes, max(1, count))
        return bool(self._blocks)

    def _take_unbroken(self) -> bytes:
        """The samples of the waiting blocks, as far as the next loss."""
        size, parts = capture.BLOCK_HEADER.size, []
        header = self._blocks[0][:size]
        while self._blocks and self._blocks[0][:size] == header:
            parts.append(self._blocks.popleft()[size:])
        return b"".join(parts)

    def _note_recovery(self) -> None:
        """A device can open and still give nothing, so only audio counts as being back."""
        if self._is_missed:
            self._is_missed, self._retry_seconds = False, FIRST_RETRY_SECONDS
            self._notify(f"The microphone is back ({self.name}). Listening again.")

    def _count_losses(self, dropped_blocks: int, overruns: int) -> bool:
        """Whether audio was dropped before this block. The arguments are totals since connecting."""
        if overruns > self._overruns and (self._overruns == 0 or overruns % OVERRUNS_PER_NOTICE == 0):
            self._notify(f"The sound driver lost some audio because the machine is busy (overruns: {overruns}).")
        seconds = (dropped_blocks - self._dropped_blocks) * capture.BLOCK_SECONDS
        self._dropped_blocks, self._overruns = dropped_blocks, overruns
        if seconds:
            before, self.dropped_seconds = self.dropped_seconds, self.dropped_seconds + seconds
            # A reader that is always too slow drops a little at every block: tell it once a second lost.
            if not before or int(before) != int(self.dropped_seconds):
                self._notify(f"Dropped audio that was not read in time: {self.dropped_seconds:.1f} s in all.")
        return seconds > 0

    def _convert(self, data: bytes) -> Samples:
        recorded = np.frombuffer(data, np.int16).reshape(-1, self._channels)
        samples = self._converter.convert(recorded)
        if channel := self._request["channel"]:
            recorded = recorded[:, channel - 1 : channel]
        if len(samples) and (notice := self._health.check(recorded, samples)):
            self._notify(notice)
        return samples
