"""One client's audio: from its own PCM format to detections of the keywords that it asked for."""

from typing import NamedTuple

import numpy as np

from kws.server.limits import ClientError
from kws.server.wire import malformed
from kws_runtime.audio.conversion import Converter
from kws_runtime.detection import Detection
from kws_runtime.detector import Detector
from kws_runtime.errors import AudioError

SAMPLE_TYPES = {1: "u1", 2: "<i2", 4: "<i4"}
MOST_WAITING_BYTES = 128 << 10  # to be converted together


class PcmFormat(NamedTuple):
    rate: int
    width: int  # bytes a sample
    channels: int


class PcmDecoder:
    """Gives whole samples of one format as one channel at the detector's rate."""

    def __init__(self, audio_format: PcmFormat, new_rate: int) -> None:
        rate, width, channels = self.format = audio_format
        if not all(type(number) is int for number in audio_format):
            raise malformed("of audio lacks a whole number for its rate, width or channels")
        try:
            if not 1 <= width <= 4:
                raise AudioError(f"has a width of {width}. Use from 1 to 4 bytes a sample.")
            self._converter = Converter(rate, channels, new_rate)
        except AudioError as error:
            raise ClientError("audio-format", f"The audio {error}") from None
        self.is_native = audio_format == (new_rate, 2, 1)  # the detector takes these bytes as they are
        self.stride = width * channels
        self.bytes_a_second = rate * self.stride

    def decode(self, data: bytes) -> np.ndarray | bytes:
        if self.is_native:
            return data
        if self.format.width == 3:
            samples = np.zeros(len(data) // 3, "<i4")
            samples.view(np.uint8).reshape(-1, 4)[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
        else:
            samples = np.frombuffer(data, SAMPLE_TYPES[self.format.width])
        return self._converter.convert(samples.reshape(-1, self.format.channels))

    def finish(self) -> np.ndarray:
        return self._converter.finish()


class ClientStream:
    """After each `add`, call `listen` while `is_behind`.

    The detector gathers small chunks of its own format. Others wait here until it needs them, since converting them
    one by one would cost several times what the model does.
    """

    def __init__(self, detector: Detector, audio_format: PcmFormat) -> None:
        self.detector = detector
        self._decoder = PcmDecoder(audio_format, detector.sample_rate)
        self._undecoded = b""
        self._chunk_bytes = 0

    @property
    def is_behind(self) -> bool:
        decoder, size = self._decoder, len(self._undecoded)
        return size >= decoder.stride and (decoder.is_native or size >= min(self._wanted_bytes(), MOST_WAITING_BYTES))

    @property
    def slack_seconds(self) -> float:
        """How long a live client takes to send the chunks that would only be gathered, if there are several."""
        slack = self._wanted_bytes() - len(self._undecoded) - self._chunk_bytes
        return slack / self._decoder.bytes_a_second if slack > self._chunk_bytes else 0.0

    def add(self, audio_format: tuple, audio: bytes) -> list[Detection]:
        detections = [] if audio_format == self._decoder.format else self._change_format(PcmFormat(*audio_format))
        self._undecoded += audio
        self._chunk_bytes = len(audio)
        return detections + self.listen() if self.is_behind else detections

    def listen(self) -> list[Detection]:
        """To a second at most, so that one large chunk does not hold up the other clients."""
        decoder, data = self._decoder, self._undecoded
        size = min(len(data) - len(data) % decoder.stride, decoder.bytes_a_second)
        self._undecoded = data[size:]
        return self.detector.process(decoder.decode(data[:size])) if size else []

    def finish(self) -> list[Detection]:
        """The events of the last moments."""
        return self._drain() + self.detector.flush()

    def _change_format(self, audio_format: PcmFormat) -> list[Detection]:
        decoder, detections = PcmDecoder(audio_format, self.detector.sample_rate), self._drain()
        self._decoder, self._undecoded = decoder, b""
        return detections

    def _drain(self) -> list[Detection]:
        return self.listen() + self.detector.process(self._decoder.finish())

    def _wanted_bytes(self) -> float:
        return self.detector.samples_until_frame * self._decoder.bytes_a_second / self.detector.sample_rate
