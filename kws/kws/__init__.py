"""Type a phrase and your device hears it."""

import importlib
from typing import TYPE_CHECKING, Any

from kws_runtime.errors import AudioError, KeywordError, KwsError, MicrophoneError, ModelError

if TYPE_CHECKING:
    from kws.listening.listener import Listener, listen
    from kws_runtime.audio.files import read_audio
    from kws_runtime.detection import Detection
    from kws_runtime.detector import Detector

__all__ = [
    "AudioError",
    "Detection",
    "Detector",
    "KeywordError",
    "KwsError",
    "Listener",
    "MicrophoneError",
    "ModelError",
    "listen",
    "read_audio",
]

# Imported on first use, so that `kws --help` does not wait for numpy and onnxruntime.
_HOME = {
    "Detection": "kws_runtime.detection",
    "Detector": "kws_runtime.detector",
    "Listener": "kws.listening.listener",
    "listen": "kws.listening.listener",
    "read_audio": "kws_runtime.audio.files",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOME:
            raise AttributeError(f"module 'kws' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(_HOME[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__
