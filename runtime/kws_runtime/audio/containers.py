"""Compressed audio, in any of the usual containers."""

import math
from collections.abc import Iterator

import av

from kws_runtime.audio.source import Source
from kws_runtime.errors import AudioError

# Playlists and other formats that name further files or URLs are left out, and no protocol is allowed.
OPTIONS = {
    "format_whitelist": "aac,aiff,amr,asf,au,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv",
    "protocol_whitelist": "none",
}
LIVE_OPTIONS = {"analyzeduration": "100000"}  # µs
SIGNATURES = (
    *(b"RIFF", b"RF64", b"riff", b"fLaC", b"OggS", b"FORM", b".snd", b"caff", b"wvpk", b"NIST", b"#!AMR"),
    *(b"ID3\2", b"ID3\3", b"ID3\4", b"\x1a\x45\xdf\xa3", b"\x30\x26\xb2\x75"),  # MP3, WebM, WMA
)
FRAME_SIGNATURES = tuple(bytes([0xFF, second]) for second in b"\xe2\xe3\xf2\xf3\xfa\xfb\xf1\xf9")  # bare MP3, AAC
SLACK_SECONDS = 0.2  # encoders pad, so a declared length is never exact
OGG_HEADER_BYTES = 27


def has_header(source: Source, expect_raw: bool) -> bool:
    """Whether `source` starts as a container does. Two bytes are weak evidence against `expect_raw`."""
    head = source.peek(8)
    return head.startswith(SIGNATURES) or is_mp4(source) or (not expect_raw and head.startswith(FRAME_SIGNATURES))


def is_mp4(source: Source) -> bool:
    return source.peek(8)[4:] == b"ftyp"


def decode_container(source: Source) -> Iterator[av.AudioFrame | None]:
    """The first audio track's frames, with None for each that is damaged. Raises EOFError after a cut."""
    options = OPTIONS | LIVE_OPTIONS if source.is_live else OPTIONS
    with av.open(source.rewound(), "r", container_options=options) as container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise AudioError("has no audio track that can be decoded.")
        stream = container.streams.audio[0]
        stream.codec_context.thread_count = 1
        seconds, last, is_broken = 0.0, None, False
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                # Tags and padding between MP3 frames arrive as packets, and are not damage.
                if container.format.name != "mp3" or bytes(packet).startswith(FRAME_SIGNATURES):
                    is_broken = True
                    yield None
                continue
            for last in frames:
                seconds += last.samples / last.sample_rate
                yield last
        if last is not None and last.time is not None and not is_broken:
            # Timestamps run ahead of the samples where an encoder left out silence.
            seconds = max(seconds, last.time + last.samples / last.sample_rate)
        is_short = seconds + SLACK_SECONDS < _declared_seconds(container, stream)
        if is_short or (container.format.name == "ogg" and _ends_inside_page(source.tail())):
            raise EOFError


def _declared_seconds(container: av.container.InputContainer, stream: av.AudioStream) -> float:
    """The length in the header, or 0 where FFmpeg only estimates it."""
    if container.format.name in ("aac", "amr", "asf", "ogg"):
        return 0.0
    if not (stream.duration and stream.time_base):
        return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0.0
    seconds = float(stream.duration * stream.time_base)
    if container.format.name == "mp3":
        # The encoder's tag gives both a start time and a length, which FFmpeg ignores if the file has grown.
        is_from_size = math.isclose(seconds * (stream.bit_rate or 0) / 8, container.size or 0, rel_tol=0.02)
        return seconds if stream.start_time and not is_from_size else 0.0
    return seconds


def _ends_inside_page(tail: bytes) -> bool:
    """Ogg declares no length, but each page declares its own."""
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if len(page) < OGG_HEADER_BYTES:
        return True
    body = OGG_HEADER_BYTES + page[OGG_HEADER_BYTES - 1]
    return len(page) < body + sum(page[OGG_HEADER_BYTES:body])
