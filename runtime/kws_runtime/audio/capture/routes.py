"""Tells which ALSA devices are only a way to a sound server, by reading ALSA's configuration."""

import os
from ctypes import CDLL, byref, c_char_p, c_void_p
from typing import NamedTuple

WRAPPED_AT = {"plug": b"slave.pcm", "empty": b"slave.pcm", "asym": b"capture.pcm"}
DEEPEST = 8
DEFAULT_SOURCE = {None, "", "-1", "@DEFAULT_SOURCE@"}


class PulseRoute(NamedTuple):
    server: str | None
    source: str | None  # None follows the default
    is_pipewire: bool = False


def pulse_route(name: str) -> PulseRoute | None:
    """Where the device `name` leads, unless it is not a sound server's or changes the sound on the way."""
    alsa = CDLL("libasound.so.2")
    alsa.snd_config_update()
    root = c_void_p.in_dll(alsa, "snd_config")

    def defined(name: str) -> c_void_p | None:
        node = c_void_p()
        return node if alsa.snd_config_search_definition(root, b"pcm", os.fsencode(name), byref(node)) >= 0 else None

    def child(node: c_void_p | None, key: bytes) -> c_void_p | None:
        found = c_void_p()
        return found if node and alsa.snd_config_search(node, key, byref(found)) >= 0 else None

    def text(node: c_void_p | None) -> str | None:
        value = c_char_p()
        is_text = node and alsa.snd_config_get_string(node, byref(value)) >= 0
        return os.fsdecode(value.value) if is_text and value.value else None

    node = defined(name)
    for _ in range(DEEPEST):
        kind = text(child(node, b"type"))
        if kind == "pulse":
            return PulseRoute(text(child(node, b"server")), _source(text(child(node, b"device"))))
        if kind == "pipewire" and text(child(node, b"server")) in (None, "pipewire-0"):
            source = _source(os.environ.get("PIPEWIRE_NODE"), text(child(node, b"capture_node")))
            return PulseRoute(None, source, is_pipewire=True)
        if kind not in WRAPPED_AT or child(node, b"ttable"):
            break
        node = child(node, WRAPPED_AT[kind])
        if alias := text(node):
            node = defined(alias)
    return None


def _source(*names: str | None) -> str | None:
    return next((name for name in (*names, os.environ.get("PULSE_SOURCE")) if name not in DEFAULT_SOURCE), None)
