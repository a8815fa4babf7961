"""Tells from its first bytes whether a source has a header, or is raw audio."""

from kws_runtime.audio.source import Source

ID3_TAGS = (b"ID3\2", b"ID3\3", b"ID3\4")
TAGS = (*ID3_TAGS, b"TAG", b"APETAGEX", b"LYRICS")
SIGNATURES = (
    *(b"RIFF", b"RIFX", b"RF64", b"BW64", b"riff", b"fLaC", b"OggS", b"FORM", b".snd", b"caff", b"wvpk", b"NIST"),
    *(*ID3_TAGS, b"#!AMR", b"\x1a\x45\xdf\xa3", b"\x30\x26\xb2\x75", b"FLV\1"),  # MP3, AMR, WebM, WMA
)
MP3_SYNCS = tuple(bytes([0xFF, second]) for second in b"\xe2\xe3\xf2\xf3\xfa\xfb")
AAC_SYNCS = tuple(bytes([0xFF, second]) for second in b"\xf0\xf1\xf8\xf9")
MPEG1_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
MPEG2_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
MPEG1_RATES = (44100, 48000, 32000, 0)
FRAME_HEADER_BYTES = 7
FRAMES_TO_BE_SURE, FRAMES_AFTER_A_SEARCH = 3, 6
LARGEST_FRAME_BYTES = 2048  # of MP3, and of AAC in practice
TRANSPORT_PACKET_BYTES = 188


def has_header(source: Source) -> bool:
    return source.peek(8).startswith(SIGNATURES) or is_mp4(source) or _starts_with_frames(source)


def is_broadcast(source: Source) -> bool:
    """MPEG-TS, or MP3 or AAC that was joined in the middle of a frame. Neither has a header, and neither is raw."""
    head = source.peek(LARGEST_FRAME_BYTES)
    if head[::TRANSPORT_PACKET_BYTES].startswith(b"G" * 8) and len(set(head)) > 16:
        return True
    syncs = (start for start in range(len(head)) if head.startswith(MP3_SYNCS + AAC_SYNCS, start))
    return any(_has_like_frames(source, start) for start in syncs)


def is_mp4(source: Source) -> bool:
    return source.peek(8)[4:] == b"ftyp"


def id3_bytes(head: bytes) -> int:
    """The length of the ID3 tag that `head` starts with, or 0."""
    return 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1])) if head.startswith(ID3_TAGS) else 0


def _starts_with_frames(source: Source) -> bool:
    """Bare MP3 or AAC. One sample can look like a frame's sync, but is not followed by more where it says."""
    start = 0
    for _ in range(FRAMES_TO_BE_SURE):
        if not (size := _frame_bytes(source.peek(start + FRAME_HEADER_BYTES)[start:])):
            return False
        start += size
    return True


def _has_like_frames(source: Source, start: int) -> bool:
    """Among so many places, samples pass for frames by chance unless many follow with the same sync."""
    sync = source.peek(start + 2)[start:]
    for _ in range(FRAMES_AFTER_A_SEARCH):
        header = source.peek(start + FRAME_HEADER_BYTES)[start:]
        if not (header.startswith(sync) and FRAME_HEADER_BYTES < (size := _frame_bytes(header)) < LARGEST_FRAME_BYTES):
            return False
        start += size
    return True


def _frame_bytes(header: bytes) -> int:
    """0 unless this is the header of a frame."""
    if len(header) < FRAME_HEADER_BYTES:
        return 0
    if header.startswith(AAC_SYNCS):
        is_valid = header[2] >> 2 & 15 <= 12  # the index of its rate
        return int.from_bytes(header[3:6]) >> 5 & 0x1FFF if is_valid else 0
    if not header.startswith(MP3_SYNCS):
        return 0
    version = header[1] >> 3 & 3  # 3 is MPEG-1, 2 is MPEG-2 and 0 is MPEG-2.5
    kilobits = (MPEG1_KILOBITS if version == 3 else MPEG2_KILOBITS)[header[2] >> 4]
    rate = MPEG1_RATES[header[2] >> 2 & 3]
    return rate and kilobits and (144_000 if version else 288_000) * kilobits // rate + (header[2] >> 1 & 1)
