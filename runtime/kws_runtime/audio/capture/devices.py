"""Lists the microphones, chooses one, and knows it again after it has been away."""

import re
from typing import Any

from kws_runtime.errors import MicrophoneError

NO_MICROPHONE = "No microphone was found. Plug one in or start the sound server, then check with: kws devices"
SERVER_CLAIM = 32  # sound servers claim this many channels or more, whatever is behind them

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


def identity(devices: list[Device], device: Device) -> Device:
    """The fewest facts that tell `device` from the others. Its numbers may change when it is plugged in again."""
    facts: Device = {}
    for key in ("model", "name", "number"):
        facts |= {"system": device["system"], key: _facts(device)[key]}
        if len(_matching(devices, facts)) == 1:
            break
    return facts


def find_again(devices: list[Device], known: Device) -> Device:
    """The device with this identity, and never one whose name is merely like it."""
    if len(matches := _matching(devices, known)) != 1:
        raise MicrophoneError(f"{known['model']} has not come back.")
    return matches[0]


def _matching(devices: list[Device], facts: Device) -> list[Device]:
    return [device for device in devices if facts.items() <= _facts(device).items()]


def _facts(device: Device) -> Device:
    return device | {"model": re.sub(r" \(hw:\d+,\d+\)$", "", device["name"])}
