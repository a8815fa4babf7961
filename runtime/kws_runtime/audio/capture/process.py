"""Our end of the capture process."""

import json
import os
import subprocess
import sys
import threading
import weakref
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from kws_runtime.audio import capture
from kws_runtime.audio.capture.devices import Device
from kws_runtime.audio.capture.protocol import HEADER, OPEN_SECONDS, STALL_SECONDS, WANTED
from kws_runtime.errors import MicrophoneError

TICK_SECONDS = 1.0


class Recording(NamedTuple):
    data: bytes  # interleaved int16
    dropped_seconds: float  # just before it
    overruns: int  # since the process started


def list_devices() -> list[Device]:
    """Every input device, as the system has them now."""
    with closing(CaptureProcess({})) as process:
        return process.answer()["devices"]


class CaptureProcess:
    """The process ends with this object, with the program, or when it stops answering."""

    def __init__(self, request: dict[str, Any]) -> None:
        # We keep both ends. Writing to a pipe with no reader would kill a program that does not ignore SIGPIPE.
        theirs, self._requests = (os.fdopen(end, mode, 0) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True))
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", capture.__name__, json.dumps(request)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=theirs,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent
        )
        assert process.stdout is not None
        self._answers = process.stdout
        self._is_asked = False
        self._watchdog = Watchdog(process)
        self._finalizer = weakref.finalize(self, _end, process, self._watchdog, theirs, self._requests, self._answers)

    def answer(self) -> dict[str, Any]:
        line = b""
        self._watchdog.wait = Wait(2 * OPEN_SECONDS)  # Python must start before the process can time itself
        with suppress(ValueError):  # closed by another thread
            line = self._answers.readline()
        self._watchdog.wait = None
        if not line.endswith(b"\n"):
            raise MicrophoneError("The sound system does not answer. Restart the sound server or replug the device.")
        answer = json.loads(line)
        if "error" in answer:
            raise MicrophoneError(answer["error"])
        return answer

    def read(self, seconds: float) -> Recording | None:
        """All the audio that waits, once there is this much or no more will come. None if the process has ended."""
        self._watchdog.wait = Wait(STALL_SECONDS + TICK_SECONDS)
        try:
            if not self._is_asked:  # it is, after a read that an exception such as KeyboardInterrupt cut short
                self._is_asked = True
                self._requests.write(WANTED.pack(seconds))
            if len(header := self._answers.read(HEADER.size)) < HEADER.size:
                return None
            dropped_seconds, overruns, size = HEADER.unpack(header)
            try:
                data = self._answers.read(size)
            except BaseException:
                self.close()  # there is no finding the next header
                raise
            self._is_asked = False
            return Recording(data, dropped_seconds, overruns) if len(data) == size else None
        except ValueError:  # closed by another thread
            return None
        finally:
            self._watchdog.wait = None

    def close(self) -> None:
        self._finalizer()


@dataclass
class Wait:
    seconds_left: float


class Watchdog:
    """Kills a process that is stopped or hung, which ends our read: on Windows, a pipe has no time limit.

    It counts ticks, so that the time for which this program was itself suspended is not held against the process.
    """

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.wait: Wait | None = None
        self.dismissed = threading.Event()
        threading.Thread(target=self._watch, args=[process], name="kws capture watchdog", daemon=True).start()

    def _watch(self, process: subprocess.Popen[bytes]) -> None:
        while not self.dismissed.wait(TICK_SECONDS):
            if wait := self.wait:
                wait.seconds_left -= TICK_SECONDS
                if wait.seconds_left < 0:
                    process.kill()


def _end(process: subprocess.Popen[bytes], watchdog: Watchdog, *pipes: IO[bytes]) -> None:
    watchdog.dismissed.set()
    process.kill()
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)
    for pipe in pipes:
        # From a signal handler, the interrupted read still holds its pipe, which is closed when collected.
        with suppress(RuntimeError):
            pipe.close()
