"""Turns a file or a pipe into blocks of one channel at one rate, in constant memory."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import av
import numpy as np
from numpy.typing import NDArray

from kws_runtime.audio.channels import Samples
from kws_runtime.audio.containers import decode_container, has_header, is_mp4
from kws_runtime.audio.conversion import Converter, RawFormat, check_format
from kws_runtime.audio.pcm import Pcm, decode_pcm, read_wav_header, sample_bytes
from kws_runtime.audio.source import Source
from kws_runtime.errors import AudioError

BLOCK_SECONDS = 1.0
MAX_VALUES = 1 << 17  # in larger matrix products BLAS starts threads, which cost more than they save


class Decoder:
    """Iterates over the blocks. Errors come after all the audio that could be read. Messages omit the name."""

    def __init__(
        self,
        source: Source,
        sample_rate: int,
        channel: int | None,
        raw: RawFormat | None,
        on_notice: Callable[[str], object],
    ) -> None:
        self._source = source
        self._sample_rate = sample_rate
        self._channel = channel
        self._raw = raw
        self._notify = on_notice
        self._seconds = 0.0
        self._damaged_at: float | None = None
        self._problem: str | None = None

    def __iter__(self) -> Iterator[Samples]:
        # The format can change in mid-stream, as in MP3 files that were joined.
        for (rate, channels, _), frames in itertools.groupby(self._frames(), _format):
            converter = Converter(rate, channels, self._sample_rate, self._channel)
            for block in _blocks(frames, 0 if self._source.is_live else round(BLOCK_SECONDS * rate)):
                if block.dtype.kind == "f" and not np.isfinite(block).all():
                    raise AudioError("holds samples that are NaN or infinite. Export it again.")
                for start in range(0, len(block), MAX_VALUES // channels):
                    yield converter.convert(block[start : start + MAX_VALUES // channels])
            yield converter.finish()
        self._source.raise_if_interrupted()
        if self._problem:
            raise AudioError(self._problem)

    def _frames(self) -> Iterator[av.AudioFrame]:
        needs_index = is_mp4(self._source)
        try:
            yield from self._mend(self._decode())
        except EOFError:
            self._problem = f"is cut off after {self._seconds:.2f} s. Only that much was read."
        except av.FFmpegError:
            self._problem = f"is damaged after {self._seconds:.2f} s. Only that much was read."
        if self._damaged_at is not None and self._seconds - self._damaged_at > BLOCK_SECONDS:
            self._problem = f"is damaged at {self._damaged_at:.2f} s. What could not be decoded was skipped."
        elif self._damaged_at is not None and not self._problem:
            self._problem = f"is cut off or damaged after {self._damaged_at:.2f} s."
        if self._problem and not self._seconds:
            self._problem = self._why_unreadable(needs_index)

    def _decode(self) -> Iterator[av.AudioFrame | None]:
        source, raw = self._source, self._raw
        if not source.peek(1):
            raise AudioError("is empty.")
        if raw and not has_header(source, raw.is_stated):
            if not raw.is_stated:
                self._notify(f"has no header, so it is read as {raw.encoding} at {raw.sample_rate} Hz, mono.")
            codec = f"pcm_{raw.encoding}"
            pcm: Pcm | None = Pcm(codec, raw.sample_rate, raw.channels, sample_bytes(codec))
        else:
            pcm = read_wav_header(source)
        if pcm is None:
            return decode_container(source)
        check_format(pcm.sample_rate, pcm.channels)
        return decode_pcm(source, pcm)

    def _mend(self, frames: Iterable[av.AudioFrame | None]) -> Iterator[av.AudioFrame]:
        """Stand the previous frame in for a damaged one, which keeps later times right."""
        previous = None
        for frame in frames:
            if frame is None and self._damaged_at is None:
                self._damaged_at = self._seconds
            if previous := frame or previous:
                self._seconds += previous.samples / previous.sample_rate
                yield previous

    def _why_unreadable(self, needs_index: bool) -> str:
        if needs_index and self._source.is_live:
            return "is M4A or MP4, whose index a pipe cannot reach. Give the file's name instead."
        if needs_index:
            return "is cut off or damaged: M4A and MP4 cannot be read without their index. Copy it again."
        return "is not audio that can be read, or is cut off at its start. Use WAV, FLAC, MP3, Opus, WebM or M4A."


def _format(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name


def _blocks(frames: Iterable[av.AudioFrame], length: int) -> Iterator[NDArray]:
    """Arrays of (samples, channels), joined until they are `length` long, since each call has a cost."""
    parts, held = [], 0
    for frame in frames:
        array = frame.to_ndarray()
        parts.append(array.T if frame.format.is_planar else array.reshape(frame.samples, -1))
        held += frame.samples
        if held >= length:
            yield parts[0] if len(parts) == 1 else np.concatenate(parts)
            parts, held = [], 0
    if parts:
        yield np.concatenate(parts)
