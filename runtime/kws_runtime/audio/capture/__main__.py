"""The capture process: opens the device that is asked for, and hands over its audio."""

import json
import os
import sys
import threading
from typing import Any, BinaryIO

from kws_runtime.audio.capture.devices import choose_device, find_again, identity, input_devices
from kws_runtime.audio.capture.portaudio import AlsaRecorder, CallbackRecorder, load_sounddevice
from kws_runtime.audio.capture.protocol import OPEN_SECONDS
from kws_runtime.audio.capture.pulse import NoServerError, PulseRecorder
from kws_runtime.audio.capture.recorder import Recorder, check_channel
from kws_runtime.audio.capture.routes import PulseRoute, pulse_route
from kws_runtime.errors import MicrophoneError

MONITORS = (".monitor", "@DEFAULT_MONITOR@")

Fields = dict[str, Any]


def open_recorder(request: Fields) -> tuple[Recorder, Fields]:
    """Also returns its name, and what a later request must add to get the same microphone and no other."""
    if "route" in request:
        return open_pulse(request, request["name"], PulseRoute(*request["route"]))
    if str(request["device"]).endswith(MONITORS):  # PortAudio does not list them
        return open_pulse(request, "pulse", PulseRoute(None, request["device"]))
    sounddevice = load_sounddevice()
    devices = input_devices(sounddevice)
    known = request.get("identity")
    device = find_again(devices, known) if known else choose_device(devices, request["device"])
    is_alsa = device["system"] == "ALSA"
    if is_alsa and (route := pulse_route(device["name"])):
        try:
            return open_pulse(request, device["name"], route)
        except NoServerError:  # PipeWire may lack that protocol, and ALSA may have a device to fall back on
            if route.source and not route.is_pipewire:
                raise
    kind = AlsaRecorder if is_alsa else CallbackRecorder
    recorder = kind(sounddevice, device, request["channel"], request["backlog_seconds"])
    again = {} if request["device"] is None else {"identity": identity(devices, device)}
    return recorder, {"name": device["name"], "again": again}


def open_pulse(request: Fields, name: str, route: PulseRoute) -> tuple[Recorder, Fields]:
    recorder = PulseRecorder(route, request["sample_rate"], request["backlog_seconds"])
    check_channel(recorder.source, request["channel"], recorder.channels)
    source = route.source and recorder.source  # it may have been given by a number, which does not last
    again = {"name": name, "route": route._replace(source=source)}
    return recorder, {"name": f"{name}: {source}" if source else name, "again": again}


def serve(request: Fields, output: BinaryIO) -> None:
    def answer(**fields: Any) -> None:
        watchdog.cancel()
        output.write(json.dumps(fields).encode() + b"\n")
        output.flush()

    watchdog = threading.Timer(OPEN_SECONDS, os._exit, [1])
    watchdog.start()
    try:
        if not request:
            return answer(devices=input_devices(load_sounddevice()))
        recorder, fields = open_recorder(request)
    except MicrophoneError as error:
        return answer(error=str(error))
    answer(sample_rate=recorder.sample_rate, channels=recorder.channels, **fields)
    return recorder.serve(sys.stdin.fileno(), output.fileno())


if __name__ == "__main__":
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # sound libraries print
    try:
        serve(json.loads(sys.argv[1]), pipe)
    finally:
        os._exit(0)  # closing a dead device can hang
