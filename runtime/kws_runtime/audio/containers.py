"""Compressed audio in any of the usual containers, and whether all of it was there."""

import io
import re
from collections.abc import Callable, Iterator
from typing import Any

import av

from kws_runtime.audio.conversion import Block
from kws_runtime.audio.ogg import CAPTURE, OggPages
from kws_runtime.audio.pcm import is_chunk_name
from kws_runtime.audio.signatures import AAC_SYNCS, TAGS, id3_bytes
from kws_runtime.audio.source import DamageError, Source, Stream
from kws_runtime.audio.tracks import OPTIONS, BareTrack, TimedTrack

LIVE_OPTIONS = {"analyzeduration": "100000"}  # µs
UNPARSED_OPTIONS = {"fflags": "noparse+nofillin"}  # AAC's parser hides the bytes that were skipped
EBML, SEGMENT, CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
CHUNKED = ("aiff", "caf", "w64", "wav")
HEAD_BYTES, LONG_HEAD_BYTES, PADDING_BYTES, LARGEST_TAG_BYTES = 64, 1 << 13, 2048, 1 << 24
# The start of another file, or of a fragment of this one.
MORE_AUDIO = re.compile(
    rb"FORM....AIF|caff\0\x01|riff\.\x91|RIFF....WAVE|\0\0\0.ftyp|moof\0\0\0\x10mfhd|NIST_1A|wvpk.....\x04"
    rb"|\x30\x26\xb2\x75\x8e\x66",
    re.DOTALL,
)


def decode_container(source: Source, on_damage: Callable[[], object]) -> Iterator[Block]:
    """The default audio track. Calls `on_damage` where audio was lost, and raises EOFError after a cut."""
    first, start = source.peek(HEAD_BYTES), _end_of_headers(source)
    head = source.peek(start + (LONG_HEAD_BYTES if first.startswith(b"caff") else HEAD_BYTES))[start:]
    file = OggPages(source) if head.startswith(CAPTURE) else source.rewound() or Stream(source)
    options = OPTIONS | (LIVE_OPTIONS if source.is_live else {})
    options |= UNPARSED_OPTIONS if head.startswith(AAC_SYNCS) and start == id3_bytes(first) else {}
    try:
        readable = source.interruptible(file.read) if isinstance(file, OggPages | Stream) else file
        with av.open(readable, "r", container_options=options) as container:
            kind = BareTrack if container.format.name in ("aac", "mp3") else TimedTrack
            track = kind(container, file, on_damage, start, head)
            yield from track.blocks()
            source.raise_if_interrupted()
            if isinstance(file, OggPages):
                if file.has_lost_pages:
                    on_damage()
                is_cut = file.is_cut
            else:
                leftover, size = _leftover(file, track.end_byte)
                if MORE_AUDIO.search(leftover) or (track.format in CHUNKED and not _is_metadata(leftover)):
                    raise DamageError
                is_unread = not track.seconds and size > start + LONG_HEAD_BYTES
                is_cut = is_unread or track.is_short() or size < _declared_bytes(head)
    except av.FFmpegError as error:
        source.raise_if_interrupted()
        raise (EOFError if isinstance(error, EOFError) else DamageError) from None
    if is_cut:
        raise EOFError


def _end_of_headers(source: Source) -> int:
    """Where the audio of MP3, AAC, FLAC or Matroska is due, else 0. FFmpeg passes over damage there in silence."""
    end = id3_bytes(source.peek(HEAD_BYTES))
    signature = source.peek(min(end, LARGEST_TAG_BYTES) + 4)[end:]
    if signature == b"fLaC":
        end, is_last = end + 4, False
        while not is_last and end < LARGEST_TAG_BYTES and any(block := source.peek(end + 4)[end:]):
            end, is_last = end + 4 + int.from_bytes(block[1:]), block[0] >= 0x80
    elif signature == EBML:
        while end < LARGEST_TAG_BYTES and (size := _ebml_step(source.peek(end + 12)[end:])):
            end += size
    return end if end < LARGEST_TAG_BYTES else 0


def _ebml_step(element: bytes) -> int:
    """From one of Matroska's headers to the next, or 0 at the first cluster or at anything that is no header."""
    name = 1 if element.startswith((b"\xec", b"\xbf")) else 4  # padding and checksums have short names
    if len(element) < 12 or element.startswith(CLUSTER) or (name == 4 and element[0] >> 4 != 1) or not element[name]:
        return 0
    width = 9 - element[name].bit_length()
    size = int.from_bytes(element[name : name + width]) & (1 << 7 * width) - 1
    return name + width + (0 if element.startswith(SEGMENT) else size)


def _leftover(file: Any, position: int) -> tuple[bytes, int]:
    """The bytes that follow `position`, within reason, and the size of the whole."""
    if isinstance(file, Stream):
        parts = [file.since(position)]
        while file.given < position + LARGEST_TAG_BYTES and (data := file.read(LARGEST_TAG_BYTES)):
            parts.append(data)
        return b"".join(parts), file.given
    size = file.seek(0, io.SEEK_END)
    file.seek(min(position, size))
    leftover = file.read(min(LARGEST_TAG_BYTES, max(0, size - position)))
    file.seek(size)
    return leftover, size


def _is_metadata(leftover: bytes) -> bool:
    """As opposed to audio that a stale length leaves out."""
    start = leftover.lstrip(b"\0")
    return len(start) < PADDING_BYTES or is_chunk_name(start[:4]) or start.startswith(TAGS)


def _declared_bytes(head: bytes) -> int:
    """Of W64 and CAF, whose lengths FFmpeg trims to fit the file. One that is unknown is negative or huge."""
    size = 0
    if head.startswith(b"riff"):
        size = int.from_bytes(head[16:24], "little") - 8  # it may count padding that was never written
    elif head.startswith(b"caff"):
        size, name = 8, b""
        while name != b"data" and size + 12 <= len(head):
            name, size = head[size : size + 4], size + 12 + int.from_bytes(head[size + 4 : size + 12])
    return size if size < 2**60 else 0
