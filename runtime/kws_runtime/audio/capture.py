"""The process that owns the sound device. `Microphone` starts it and reads its output.

PortAudio can hang or abort when a device vanishes, sees new devices only when it restarts, which
would end the application's other streams, and lets ALSA write on stderr. A process contains all that.

It is given one JSON request and answers with one line of JSON. For a recording, blocks follow:
each is BLOCK_HEADER and then interleaved int16 samples. It exits when the audio stops.
"""

import contextlib
import json
import os
import queue
import re
import struct
import sys
import threading
from typing import Any, BinaryIO

from kws_runtime.errors import MicrophoneError

BLOCK_HEADER = struct.Struct("=QQ")  # running totals: blocks dropped from the backlog, overruns in the driver
BLOCK_SECONDS = 0.04
OPEN_SECONDS = 10.0
STALL_SECONDS = 3.0
# Sound servers claim 32 channels or more, whatever is behind them. Asking for one would let them
# cancel opposite-phase channels before we see any; six keeps those of a common array apart.
SERVER_CLAIM, SERVER_CHANNELS = 32, 6
SERVER_RATE = 48000  # they claim a rate too; this one most often spares them a conversion

NO_PORTAUDIO = (
    "Microphones need the PortAudio library. On Debian, Ubuntu or Raspberry Pi OS, run: sudo apt install libportaudio2"
)
NO_MICROPHONE = "No microphone was found. Plug one in or start the sound server, then check with: kws devices"

Device = dict[str, Any]


def input_devices(sounddevice: Any) -> list[Device]:
    return [
        {
            "number": device["index"],
            "name": device["name"],
            "channels": device["max_input_channels"],
            "sample_rate": round(device["default_samplerate"]),
            "system": sounddevice.query_hostapis(device["hostapi"])["name"],
            "is_default": device["index"] == sounddevice.default.device[0],
        }
        for device in sounddevice.query_devices()
        if device["max_input_channels"] > 0
    ]


def choose_device(devices: list[Device], wanted: int | str | None) -> Device:
    """The device with this number, name or part of a name, or else the default."""
    if not devices:
        raise MicrophoneError(NO_MICROPHONE)
    default = next((device for device in devices if device["is_default"]), devices[0])
    if wanted is None:
        return default
    text = str(wanted).strip().casefold()
    if text.isdecimal():
        matches = [device for device in devices if device["number"] == int(text)]
    else:
        matches = [device for device in devices if text == device["name"].strip().casefold()]
        matches = matches or [device for device in devices if text in device["name"].casefold()]
    # Windows lists each microphone once for each of its audio systems.
    matches = [device for device in matches if device["system"] == default["system"]] or matches
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(f"{device['number']} ({device['name']})" for device in matches or devices)
    problem = "Several microphones match" if matches else "No microphone matches"
    raise MicrophoneError(f"{problem} {wanted!r}. Choose one of: {choices}.")


def lasting_name(devices: list[Device], device: Device) -> int | str:
    """What finds `device` after it is plugged in again, when its number and ALSA's may have changed."""
    for name in (re.sub(r" \(hw:\d+,\d+\)$", "", device["name"]), device["name"]):
        with contextlib.suppress(MicrophoneError):
            if choose_device(devices, name) is device:
                return name
    return device["number"]


class Recorder:
    """Queues blocks from PortAudio's thread, dropping the oldest when the reader falls behind."""

    def __init__(self, backlog_seconds: float) -> None:
        self._blocks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._limit = max(1, round(backlog_seconds / BLOCK_SECONDS))
        self._dropped = self._overruns = 0

    def open(self, sounddevice: Any, device: Device, channel: int | None) -> dict[str, Any]:
        """Start `device` at its own rate if it will, and return the format that it accepted."""
        most, least, own_rate = device["channels"], 1 if channel is None else channel, device["sample_rate"]
        if not 1 <= least <= most:
            raise MicrophoneError(f"{device['name']} has no channel {channel}. Choose one from 1 to {most}.")
        if most >= SERVER_CLAIM:
            most, own_rate = max(SERVER_CHANNELS, least), SERVER_RATE
        for rate in dict.fromkeys([own_rate, 48000, 44100, 16000]):
            for channels in dict.fromkeys(count for count in (most, 2, 1) if least <= count <= most):
                try:
                    return self._start(sounddevice, device["number"], rate, channels)
                except sounddevice.PortAudioError as error:
                    reason = error.args[0]
        raise MicrophoneError(
            f"{device['name']} cannot be opened ({reason}). "
            "Close any program that is using it, or choose another from: kws devices"
        )

    def send(self, output: BinaryIO) -> None:
        with contextlib.suppress(queue.Empty):
            while block := self._blocks.get(timeout=STALL_SECONDS):
                output.write(BLOCK_HEADER.pack(self._dropped, self._overruns) + block)
                output.flush()

    def _start(self, sounddevice: Any, number: int, rate: int, channels: int) -> dict[str, Any]:
        length = round(rate * BLOCK_SECONDS)
        self._stream = sounddevice.RawInputStream(
            samplerate=rate,
            blocksize=length,
            device=number,
            channels=channels,
            dtype="int16",
            latency=BLOCK_SECONDS,
            callback=self._receive,
            finished_callback=lambda: self._blocks.put(b""),
        )
        self._stream.start()
        return {"sample_rate": rate, "channels": channels, "block_length": length}

    def _receive(self, data: Any, _length: int, _time: Any, status: Any) -> None:
        self._overruns += status.input_overflow
        if self._blocks.qsize() >= self._limit:
            with contextlib.suppress(queue.Empty):
                self._blocks.get_nowait()
                self._dropped += 1
        self._blocks.put(bytes(data))


def serve(request: dict[str, Any], output: BinaryIO) -> None:
    def answer(**fields: Any) -> None:
        watchdog.cancel()
        output.write(json.dumps(fields).encode() + b"\n")
        output.flush()

    watchdog = threading.Timer(OPEN_SECONDS, os._exit, [1])
    watchdog.start()
    try:
        import sounddevice
    except OSError:
        return answer(error=NO_PORTAUDIO)
    except Exception as error:
        return answer(error=f"The sound system cannot be started ({error}). Check that the sound server is running.")
    devices = input_devices(sounddevice)
    if not request:
        return answer(devices=devices)
    recorder = Recorder(request["backlog_seconds"])
    try:
        device = choose_device(devices, request["device"])
        accepted = recorder.open(sounddevice, device, request["channel"])
    except MicrophoneError as error:
        return answer(error=str(error))
    answer(name=device["name"], lasting_name=lasting_name(devices, device), **accepted)
    recorder.send(output)
    return None


if __name__ == "__main__":
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # sound libraries print
    try:
        serve(json.loads(sys.argv[1]), pipe)
    finally:
        os._exit(0)  # closing a dead device can hang
