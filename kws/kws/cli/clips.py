"""Keeps the audio around detections as WAV files, within a size limit."""

import os
import re
import tempfile
import wave
from collections import deque
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np

from kws.listening.listener import Listener
from kws_runtime.audio.channels import Samples
from kws_runtime.detection import Detection
from kws_runtime.errors import KwsError
from kws_runtime.files import replacing

BEFORE_SECONDS, AFTER_SECONDS = 3.0, 1.0
WAV_HEADER_BYTES = 44


class ClipFolder:
    """When the folder is full, saving pauses until room is made. Nothing is ever deleted."""

    def __init__(self, folder: Path, limit_bytes: float, on_notice: Callable[[str], object]) -> None:
        self._folder = folder
        self._limit_bytes = limit_bytes
        self._notify = on_notice
        self._waiting: deque[Detection] = deque()
        self._problem: str | None = None
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise KwsError(f"Clips cannot be saved in {folder}: {error.strerror}. Choose another folder.") from None

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def add(self, detections: list[Detection]) -> None:
        self._waiting += detections

    def save_ready(self, listener: Listener) -> None:
        """Save each clip whose end has been heard, or will never be."""
        has_ended = listener.microphone.is_closed or not listener.microphone.is_connected
        while self._waiting and (has_ended or listener.time > self._waiting[0].time + AFTER_SECONDS):
            detection = self._waiting.popleft()
            samples = listener.audio(detection, BEFORE_SECONDS, AFTER_SECONDS)
            self.save(detection.keyword, samples, listener.sample_rate)

    def save(self, keyword: str, samples: Samples, sample_rate: int) -> None:
        data = np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16).tobytes()
        problem = None
        try:
            if self._used_bytes() + WAV_HEADER_BYTES + len(data) > self._limit_bytes:
                problem = f"{self._folder} is full, so clips are not being saved. Move some, or raise --clips-limit."
            else:
                with replacing(self._folder / _clip_name(keyword)) as path, wave.open(str(path), "wb") as wav:
                    wav.setparams((1, 2, sample_rate, 0, "NONE", ""))
                    wav.writeframes(data)
        except OSError as error:
            problem = f"Clips are not being saved in {self._folder}: {error.strerror}."
        if problem and problem != self._problem:
            self._notify(problem)
        self._problem = problem

    def _used_bytes(self) -> int:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return sum(entry.stat().st_size for entry in os.scandir(self._folder) if entry.name.endswith(".wav"))


def _clip_name(keyword: str) -> str:
    words = "-".join(re.findall(r"[a-z0-9]+", keyword.lower()))[:60] or "keyword"
    return f"{datetime.now():%Y%m%d-%H%M%S-%f}-{words}.wav"
