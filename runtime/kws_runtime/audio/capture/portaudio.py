"""Records from any system's devices, through PortAudio."""

import math
import threading
from typing import Any

from kws_runtime.audio.capture.devices import SERVER_CLAIM, Device
from kws_runtime.audio.capture.protocol import STALL_SECONDS
from kws_runtime.audio.capture.recorder import BLOCK_SECONDS, Recorder, check_channel
from kws_runtime.errors import MicrophoneError

# Asking a sound server for one channel would let it cancel opposite-phase ones before we see any.
SERVER_CHANNELS = 6  # keeps those of a common array apart
SERVER_RATE = 48000  # it claims a rate too; this one most often spares it a conversion
BUFFER_SECONDS = 0.04  # in the driver, for when our thread is late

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
    """Starts `device` at its own rate if it will. PortAudio's thread wakes ours only once enough has come."""

    def __init__(self, sounddevice: Any, device: Device, channel: int | None, backlog_seconds: float) -> None:
        super().__init__(backlog_seconds)
        self._wanted_seconds, self._is_ready = math.inf, threading.Event()
        most, least, own_rate = device["channels"], channel or 1, device["sample_rate"]
        check_channel(device["name"], channel, most)
        if most >= SERVER_CLAIM:
            most, own_rate = max(SERVER_CHANNELS, least), SERVER_RATE
        for rate in dict.fromkeys([own_rate, 48000, 44100, 16000]):
            for channels in dict.fromkeys(count for count in (most, 2, 1) if least <= count <= most):
                try:
                    self._start(sounddevice, device["number"], rate, channels)
                    return
                except sounddevice.PortAudioError as error:
                    reason = error.args[0]
        raise MicrophoneError(
            f"{device['name']} cannot be opened ({reason}). "
            "Close any program that is using it, or choose another from: kws devices"
        )

    def record_until_asked(self, requests: int) -> None:
        """PortAudio's thread does."""

    def wait_for(self, seconds: float) -> None:
        self._wanted_seconds = seconds
        while self._waiting_seconds < seconds and not self.is_over:
            if not self._is_ready.wait(STALL_SECONDS):
                self.is_over = True
            self._is_ready.clear()

    def _start(self, sounddevice: Any, number: int, rate: int, channels: int) -> None:
        self.sample_rate, self.channels = rate, channels
        self._stream = sounddevice.RawInputStream(
            samplerate=rate,
            blocksize=round(rate * BLOCK_SECONDS),
            device=number,
            channels=channels,
            dtype="int16",
            latency=BUFFER_SECONDS,
            callback=self._receive,
            finished_callback=self._finish,
        )
        self._stream.start()

    def _receive(self, data: Any, _length: int, _time: Any, status: Any) -> None:
        self._overruns += status.input_overflow
        self._add(data)
        if self._waiting_seconds >= self._wanted_seconds:
            self._is_ready.set()

    def _finish(self) -> None:
        self.is_over = True
        self._is_ready.set()
