"""One client's audio: from its own PCM format to detections of the keywords that it asked for."""

import math
from typing import NamedTuple

import numpy as np

from kws.server.limits import ClientError
from kws.server.wire import malformed
from kws_runtime.audio.conversion import Converter
from kws_runtime.detection import Detection
from kws_runtime.detector import Detector
from kws_runtime.errors import AudioError

SAMPLE_TYPES = {1: "u1", 2: "<i2", 4: "<i4"}


class Format(NamedTuple):
    rate: int
    width: int  # bytes a sample
    channels: int


class Decoder:
    """Gathers chunks, which may end mid-sample, and gives them as one channel at the detector's rate."""

    def __init__(self, audio_format: Format, new_rate: int) -> None:
        rate, width, channels = self.format = audio_format
        if not all(type(number) is int for number in audio_format):
            raise malformed("of audio lacks a whole number for its rate, width or channels")
        try:
            if not 1 <= width <= 4:
                raise AudioError(f"has a width of {width}. Use from 1 to 4 bytes a sample.")
            self._converter = Converter(rate, channels, new_rate)
        except AudioError as error:
            raise ClientError("audio-format", f"The audio {error}") from None
        self._is_native = audio_format == (new_rate, 2, 1)  # the detector takes these samples as they are
        self.pending = bytearray()
        self.stride = width * channels
        self.bytes_a_second = rate * self.stride

    def take(self) -> np.ndarray:
        """A second at most, so that one large chunk does not hold up the other clients."""
        size = min(len(self.pending) // self.stride * self.stride, self.bytes_a_second)
        data = self.pending[:size]
        del self.pending[:size]
        if self.format.width == 3:
            samples = np.zeros(size // 3, "<i4")
            samples.view(np.uint8).reshape(-1, 4)[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
        else:
            samples = np.frombuffer(data, SAMPLE_TYPES[self.format.width])
        return samples if self._is_native else self._converter.convert(samples.reshape(-1, self.format.channels))

    def finish(self) -> np.ndarray:
        return self.take() if self._is_native else np.concatenate([self.take(), self._converter.finish()])


class Stream:
    """Chunks can be a twelfth of a frame, so they only gather until `is_due`. Then call `listen`."""

    def __init__(self, detector: Detector, audio_format: Format) -> None:
        self._detector = detector
        self._decoder = Decoder(audio_format, detector.sample_rate)
        self._samples = self._chunk_bytes = 0
        self._due_bytes = self._bytes_to_next_frame()
        self.is_due = False

    @property
    def seconds(self) -> float:
        return self._samples / self._detector.sample_rate

    @property
    def slack_seconds(self) -> float:
        """How long a live client takes to send the chunks that cannot complete a frame, if there are several."""
        slack = self._due_bytes - len(self._decoder.pending) - self._chunk_bytes
        return slack / self._decoder.bytes_a_second if slack > self._chunk_bytes else 0.0

    def add(self, audio_format: tuple, audio: bytes) -> list[Detection]:
        detections = [] if audio_format == self._decoder.format else self._change_format(Format(*audio_format))
        self._decoder.pending += audio
        self._chunk_bytes = len(audio)
        self.is_due = len(self._decoder.pending) >= self._due_bytes
        return detections

    def listen(self) -> list[Detection]:
        return self._hear(self._decoder.take())

    def finish(self) -> list[Detection]:
        """The events of the last moments."""
        return self._hear(self._decoder.finish()) + self._detector.flush()

    def _change_format(self, audio_format: Format) -> list[Detection]:
        rest = self._decoder.finish()
        self._decoder = Decoder(audio_format, self._detector.sample_rate)
        return self._hear(rest)

    def _hear(self, samples: np.ndarray) -> list[Detection]:
        detections = self._detector.process(samples)
        self._samples += len(samples)
        self._due_bytes = self._bytes_to_next_frame()
        self.is_due = len(self._decoder.pending) >= self._due_bytes
        return detections

    def _bytes_to_next_frame(self) -> int:
        missing = self._detector.samples_until_frame
        return math.ceil(missing * self._decoder.format.rate / self._detector.sample_rate) * self._decoder.stride
