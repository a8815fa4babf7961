"""Uncompressed audio, raw or behind a WAV header, read as it arrives and without PyAV.

FFmpeg's own WAV reader holds back the first seconds of a live pipe and does not report a cut.
"""

import re
import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kws_runtime.audio.conversion import Block, check_format
from kws_runtime.audio.signatures import has_header, id3_bytes
from kws_runtime.audio.source import Source
from kws_runtime.errors import AudioError

MAX_HEADER_BYTES = 1 << 24
WAV_HEADER = re.compile(rb"(?:RIFF|RF64|BW64)....WAVE", re.DOTALL)
SAMPLE_TYPES = {
    **{"u8": "u1", "s16le": "<i2", "s16be": ">i2", "s24le": "3u1", "s32le": "<i4"},
    **{"f32le": "<f4", "f64le": "<f8", "alaw": "u1", "mulaw": "u1"},
}
# By a WAV header's format tag and the bytes in a sample.
WAV_ENCODINGS = {
    **{(1, 1): "u8", (1, 2): "s16le", (1, 3): "s24le", (1, 4): "s32le"},
    **{(3, 4): "f32le", (3, 8): "f64le", (6, 1): "alaw", (7, 1): "mulaw"},
}
EXTENSIBLE_TAG = 0xFFFE
ID3V1_BYTES = 128


class Pcm(NamedTuple):
    sample_rate: int
    channels: int
    encoding: str
    size: int | None = None  # bytes that the header promises


def read_wav_header(source: Source) -> Pcm | None:
    """If `source` is an uncompressed WAV, consume its header and describe the rest."""
    if not WAV_HEADER.match(source.peek(12)):
        return None
    end, chunks = 12, {}
    while True:
        header = source.peek(end + 8)
        if len(header) < end + 8:
            raise AudioError("is cut off before its audio starts. Copy or record it again.")
        name, size = struct.unpack_from("<4sI", header, end)
        if name == b"data":
            break
        start, end = end + 8, end + 8 + size + size % 2
        if end > MAX_HEADER_BYTES or not is_chunk_name(name):
            return None
        chunks[name] = source.peek(end)[start : start + 26]
    tag, channels, rate, _, width, bits, subformat = struct.unpack("<HHIIHH8xH", chunks.get(b"fmt ", b"").ljust(26))
    sample_bytes = (bits + 7) // 8
    encoding = WAV_ENCODINGS.get((subformat if tag == EXTENSIBLE_TAG else tag, sample_bytes))
    if encoding is None or width > channels * sample_bytes:
        return None
    source.skip(len(header))
    if b"ds64" in chunks:  # RF64's longer lengths
        size = int.from_bytes(chunks[b"ds64"][8:16], "little", signed=True)
        return Pcm(rate, channels, encoding, size if size > 0 else None)
    return Pcm(rate, channels, encoding, None if _is_placeholder(size) else size)


def decode_pcm(source: Source, pcm: Pcm) -> Iterator[Block]:
    """Blocks of a second at most, up to any file that was joined on. Raises EOFError if the header promised more."""
    check_format(pcm.sample_rate, pcm.channels)
    width = pcm.channels * np.dtype(SAMPLE_TYPES[pcm.encoding]).itemsize
    rest = b""
    for data in _payload(source, pcm.size, pcm.sample_rate * width):
        data = rest + data
        whole = len(data) - len(data) % width
        rest = data[whole:]
        if whole:
            yield pcm.sample_rate, _samples(data[:whole], pcm.encoding).reshape(-1, pcm.channels)


def is_chunk_name(name: bytes) -> bool:
    return name.isascii() and name.rstrip().replace(b"_", b"x").isalnum()


def _samples(data: bytes, encoding: str) -> NDArray:
    if encoding == "s24le":
        # Each sample is read as 32 bits that start a byte early, and that byte is cleared.
        return np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3) & -256
    samples = np.frombuffer(data, SAMPLE_TYPES[encoding])
    return _g711_table(encoding).take(samples) if encoding.endswith("law") else samples


@cache
def _g711_table(law: str) -> NDArray[np.int16]:
    code = np.arange(256) ^ (0xFF if law == "mulaw" else 0xD5)
    exponent, mantissa = code >> 4 & 7, code & 15
    if law == "mulaw":
        size = ((mantissa * 8 + 132) << exponent) - 132
    else:
        size = np.where(exponent, ((mantissa * 16 + 264) << exponent) // 2, mantissa * 16 + 8)
    return np.where(code & 0x80, -size, size).astype(np.int16)


def _payload(source: Source, size: int | None, block_bytes: int) -> Iterator[bytes]:
    if size is not None:
        left = size
        while left:
            if not (data := source.read(min(left, block_bytes))):
                raise EOFError
            if (start := _joined_at(data)) >= 0:  # else the next file would be read as samples, perhaps out of step
                yield data[:start]
                raise EOFError
            left -= len(data)
            yield data
        padding = source.read(1) if size % 2 and source.peek(1) == b"\0" else b""
        if _skip_metadata(source) or has_header(source) or len(source.peek(8)) < 8:
            return
        # More audio follows: the recorder stopped before it brought the header up to date.
        source.unread(padding)
    while data := source.read(block_bytes):
        if (start := _joined_at(data)) >= 0:
            source.unread(data[start:])
            yield data[:start]
            return
        yield data


def _joined_at(data: bytes) -> int:
    """Where another WAV file starts, or -1."""
    start = data.find(b"WAVE") - 8
    return start if start >= 0 and WAV_HEADER.match(data, start) else -1


def _skip_metadata(source: Source) -> bool:
    """Passes over the chunks and tags that follow the audio, and says whether there were any."""
    found = False
    while len(head := source.peek(10)) >= 8:
        size = int.from_bytes(head[4:8], "little")
        if tag := id3_bytes(head):
            source.skip(tag)
        elif head.startswith(b"TAG"):
            source.skip(ID3V1_BYTES)
        elif is_chunk_name(head[:4]) and size < MAX_HEADER_BYTES and not has_header(source):
            source.skip(8 + size)
            source.skip(size % 2 and source.peek(1) == b"\0")
        else:
            break
        found = True
    return found


def _is_placeholder(size: int) -> bool:
    """Programs that write to a pipe give a length of 0, about 2 GiB or about 4 GiB."""
    return size == 0 or abs(size - 2**31) < 2**16 or size > 2**32 - 2**16
