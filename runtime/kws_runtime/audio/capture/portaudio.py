"""Records from any system's devices, through PortAudio."""

import math
import signal
import threading
from abc import abstractmethod
from ctypes import CDLL
from typing import Any

from kws_runtime.audio.capture.devices import SERVER_CLAIM, Device
from kws_runtime.audio.capture.protocol import OPEN_SECONDS, STALL_SECONDS
from kws_runtime.audio.capture.recorder import BLOCK_SECONDS, PolledRecorder, Recorder, check_channel
from kws_runtime.errors import MicrophoneError

# Asking a sound server for one channel would let it cancel opposite-phase ones before we see any.
SERVER_CHANNELS = 6  # keeps those of a common array apart
SERVER_RATE = 48000  # it claims a rate too; this one most often spares it a conversion
ALSA_BLOCKS = 24  # in the driver's buffer

NO_PORTAUDIO = (
    "Microphones need the PortAudio library. On Debian, Ubuntu or Raspberry Pi OS, run: sudo apt install libportaudio2"
)


def load_sounddevice() -> Any:
    try:
        import sounddevice
    except OSError:
        raise MicrophoneError(NO_PORTAUDIO) from None
    except Exception as error:
        raise MicrophoneError(
            f"The sound system cannot be started ({error}). Check that the sound server is running."
        ) from None
    return sounddevice


class PortAudioRecorder(Recorder):
    """Starts `device` at its own rate if it will."""

    def __init__(self, sounddevice: Any, device: Device, channel: int | None, backlog_seconds: float) -> None:
        super().__init__(backlog_seconds)
        self._sounddevice = sounddevice
        most, least, own_rate = device["channels"], channel or 1, device["sample_rate"]
        check_channel(device["name"], channel, most)
        if most >= SERVER_CLAIM:
            most, own_rate = max(SERVER_CHANNELS, least), SERVER_RATE
        for rate in dict.fromkeys([own_rate, 48000, 44100, 16000]):
            for channels in dict.fromkeys(count for count in (most, 2, 1) if least <= count <= most):
                self.sample_rate, self.channels = rate, channels
                try:
                    self._start(
                        device=device["number"],
                        samplerate=rate,
                        channels=channels,
                        dtype="int16",
                        blocksize=round(rate * BLOCK_SECONDS),
                    )
                    return
                except sounddevice.PortAudioError as error:
                    reason = error.args[0]
        raise MicrophoneError(
            f"{device['name']} cannot be opened ({reason}). "
            "Close any program that is using it, or choose another from: kws devices"
        )

    @abstractmethod
    def _start(self, **settings: Any) -> None: ...


class CallbackRecorder(PortAudioRecorder):
    """PortAudio's thread brings each block, and wakes ours only once enough has come."""

    def _start(self, **settings: Any) -> None:
        self._wanted_seconds, self._is_ready = math.inf, threading.Event()
        self._stream = self._sounddevice.RawInputStream(
            latency=2 * BLOCK_SECONDS, callback=self._receive, finished_callback=self._finish, **settings
        )
        self._stream.start()

    def _wait_for(self, seconds: float) -> None:
        self._wanted_seconds = seconds
        while self._waiting_seconds < seconds and not self._is_over:
            if not self._is_ready.wait(STALL_SECONDS):
                self._is_over = True
            self._is_ready.clear()

    def _receive(self, data: Any, _length: int, _time: Any, status: Any) -> None:
        self._overruns += status.input_overflow
        self._add(data)
        if self._waiting_seconds >= self._wanted_seconds:
            self._is_ready.set()

    def _finish(self) -> None:
        self._is_over = True
        self._is_ready.set()


class AlsaRecorder(PortAudioRecorder, PolledRecorder):
    """Only with ALSA can PortAudio be told to keep a long buffer of short blocks."""

    def _start(self, **settings: Any) -> None:
        CDLL("libportaudio.so.2").PaAlsa_SetNumPeriods(ALSA_BLOCKS)
        self._stream = self._sounddevice.RawInputStream(latency=(ALSA_BLOCKS - 1) * BLOCK_SECONDS, **settings)
        self._stream.start()
        self._longest_sleep = self._stream.latency / 3  # the driver may have given less, and we may be woken late

    def _fetch(self, must_wait: bool) -> bytes:
        signal.alarm(round(OPEN_SECONDS))  # if PortAudio hangs, the reader may not be there to end us
        data = b""
        try:
            while (count := self._stream.read_available) or (must_wait and not data):
                block, has_overrun = self._stream.read(max(count, 1))
                data += block
                self._overruns += has_overrun
        except self._sounddevice.PortAudioError:
            self._is_over = True
        signal.alarm(0)
        return data
