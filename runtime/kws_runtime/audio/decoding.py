"""Turns a file or a pipe into blocks of one channel at one rate, in constant memory."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from kws_runtime.audio.channels import Samples
from kws_runtime.audio.conversion import Block, Converter, RawFormat
from kws_runtime.audio.pcm import Pcm, decode_pcm, read_wav_header
from kws_runtime.audio.signatures import has_header, is_broadcast, is_mp4
from kws_runtime.audio.source import DamageError, Source
from kws_runtime.errors import AudioError

BLOCK_SECONDS = 1.0
STRAY_BYTES = 8192  # after the audio, much less than this is a tag or padding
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
        for (rate, channels, _), blocks in itertools.groupby(self._decoded(), _format):
            converter = Converter(rate, channels, self._sample_rate, self._channel)
            for block in _joined(blocks, 0 if self._source.is_live else round(BLOCK_SECONDS * rate)):
                if block.dtype.kind == "f" and not np.isfinite(block).all():
                    raise AudioError("holds samples that are NaN or infinite. Export it again.")
                for start in range(0, len(block), MAX_VALUES // channels):
                    yield converter.convert(block[start : start + MAX_VALUES // channels])
            yield converter.finish()
        if self._problem:
            raise AudioError(self._problem)

    def _decoded(self) -> Iterator[Block]:
        needs_index = is_mp4(self._source)
        try:
            for rate, samples in self._parts():
                self._seconds += len(samples) / rate
                yield rate, samples
        except EOFError:
            self._problem = f"is cut off after {self._seconds:.2f} s. Only that much was read."
        except DamageError:
            self._problem = (
                f"is damaged, or has another file joined on, after {self._seconds:.2f} s. Only that much was read."
            )
        if self._damaged_at is not None and self._seconds - self._damaged_at > BLOCK_SECONDS:
            rest = f" It also {self._problem}" if self._problem else ""
            self._problem = f"is damaged at {self._damaged_at:.2f} s. What could not be decoded was skipped.{rest}"
        elif self._damaged_at is not None:
            self._problem = f"is cut off or damaged after {self._damaged_at:.2f} s."
        if self._problem and not self._seconds:
            self._problem = self._why_unreadable(needs_index)

    def _parts(self) -> Iterator[Block]:
        """The audio of each file that the source holds: `cat` makes one of several."""
        source, raw = self._source, self._raw
        if not source.peek(1):
            raise AudioError("is empty.")
        if raw and not has_header(source) and (raw.is_stated or not is_broadcast(source)):
            if not raw.is_stated:
                self._notify(f"has no header, so it is read as {raw.encoding} at {raw.sample_rate} Hz, mono.")
            yield from decode_pcm(source, Pcm(raw.sample_rate, raw.channels, raw.encoding))
        else:
            yield from self._part()
        while has_header(source):
            yield from self._part()
        if len(source.peek(STRAY_BYTES).strip(b"\0")) > STRAY_BYTES // 2:
            raise DamageError

    def _part(self) -> Iterator[Block]:
        if pcm := read_wav_header(self._source):
            return decode_pcm(self._source, pcm)
        try:
            from kws_runtime.audio.containers import decode_container  # PyAV is slow to import, and may be absent
        except ImportError as error:
            raise AudioError(f"is not plain WAV, so reading it needs PyAV ({error}). Run: pip install av") from None
        return decode_container(self._source, self._note_damage)

    def _note_damage(self) -> None:
        if self._damaged_at is None:
            self._damaged_at = self._seconds

    def _why_unreadable(self, needs_index: bool) -> str:
        if needs_index and self._source.is_live:
            return "is M4A or MP4, whose index a pipe cannot reach. Give the file's name instead."
        if needs_index:
            return "is cut off or damaged: M4A and MP4 cannot be read without their index. Copy it again."
        return "is not audio that can be read, or is cut off at its start. Use WAV, FLAC, MP3, Opus, WebM or M4A."


def _format(block: Block) -> tuple[int, int, np.dtype]:
    rate, samples = block
    return rate, samples.shape[1], samples.dtype


def _joined(blocks: Iterable[Block], length: int) -> Iterator[NDArray]:
    """Their samples, joined until they are `length` long, since each call has a cost."""
    parts, held = [], 0
    for _, samples in blocks:
        parts.append(samples)
        held += len(samples)
        if held >= length:
            yield parts[0] if len(parts) == 1 else np.concatenate(parts)
            parts, held = [], 0
    if parts:
        yield np.concatenate(parts)
