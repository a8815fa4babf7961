"""Uncompressed audio, raw or behind a WAV header, read as it arrives.

FFmpeg's own WAV reader holds back the first seconds of a live pipe and does not report a cut.
"""

import io
import struct
from collections.abc import Iterator
from typing import NamedTuple, cast

import av

from kws_runtime.audio.source import Source
from kws_runtime.errors import AudioError

MAX_HEADER_BYTES = 1 << 24
TRAILERS = (b"ID3", b"TAG")


class Pcm(NamedTuple):
    codec: str
    sample_rate: int
    channels: int
    sample_bytes: int
    size: int | None = None  # bytes that the header promises


def read_wav_header(source: Source) -> Pcm | None:
    """If `source` is an uncompressed WAV, consume its header and describe the rest."""
    if not (source.peek(4) == b"RIFF" and source.peek(12)[8:] == b"WAVE"):
        return None
    end, format_chunk = 12, b""
    while True:
        header = source.peek(end + 8)
        if len(header) < end + 8:
            raise AudioError("is cut off before its audio starts. Copy or record it again.")
        name, size = struct.unpack_from("<4sI", header, end)
        if name == b"data":
            break
        start, end = end, end + 8 + size + size % 2
        if end > MAX_HEADER_BYTES or not _is_chunk_name(name):
            return None
        if name == b"fmt ":
            format_chunk = source.peek(end)[start:]
    with av.open(io.BytesIO(header[:12] + format_chunk + b"data\0\0\0\0"), "r", "wav") as container:
        codec = container.streams.audio[0].codec_context
        if codec is None or not codec.name.startswith("pcm_"):
            return None
        pcm = Pcm(codec.name, codec.sample_rate, codec.channels, sample_bytes(codec.name))
    source.skip(len(header))
    return pcm if _is_placeholder(size) else pcm._replace(size=size)


def sample_bytes(codec: str) -> int:
    """The width of a sample, from a name such as pcm_s24le. µ-law and A-law have no number."""
    return int("".join(filter(str.isdigit, codec)) or 8) // 8


def decode_pcm(source: Source, pcm: Pcm) -> Iterator[av.AudioFrame]:
    """Frames of a second at most. Raises EOFError after the last if the header promised more."""
    codec = cast(av.AudioCodecContext, av.CodecContext.create(pcm.codec, "r"))
    codec.sample_rate, codec.layout = pcm.sample_rate, f"{pcm.channels} channels"
    width = pcm.channels * pcm.sample_bytes
    rest = b""
    for data in _payload(source, pcm.size, pcm.sample_rate * width):
        data = rest + data
        whole = len(data) - len(data) % width
        rest = data[whole:]
        if whole:
            yield from codec.decode(av.Packet(data[:whole]))


def _payload(source: Source, size: int | None, block_bytes: int) -> Iterator[bytes]:
    if size is not None:
        left = size
        while left:
            if not (data := source.read(min(left, block_bytes))):
                raise EOFError
            left -= len(data)
            yield data
        following = source.peek(8)[size % 2 :]
        if len(following) < 7 or _is_chunk_name(following[:4]) or following.startswith(TRAILERS):
            return
        # More audio follows: the recorder stopped before it brought the header up to date.
    while data := source.read(block_bytes):
        yield data


def _is_chunk_name(name: bytes) -> bool:
    return name.isascii() and name.rstrip().replace(b"_", b"x").isalnum()


def _is_placeholder(size: int) -> bool:
    """Programs that write to a pipe give a length of 0, about 2 GiB or about 4 GiB."""
    return size == 0 or abs(size - 2**31) < 2**16 or size > 2**32 - 2**16
