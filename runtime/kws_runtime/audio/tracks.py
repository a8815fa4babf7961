"""Decodes a container's default audio track, with silence wherever a player's clock runs on without it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from kws_runtime.audio.conversion import Block, check_format
from kws_runtime.audio.ogg import OggPages
from kws_runtime.audio.signatures import LARGEST_FRAME_BYTES, TAGS
from kws_runtime.errors import AudioError

# Playlists and other formats that name further files or URLs are left out, and no protocol is allowed.
OPTIONS = {
    "format_whitelist": "aac,aiff,amr,asf,au,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv",
    "protocol_whitelist": "none",
}
FLAC_SYNCS = (b"\xff\xf8", b"\xff\xf9")
GAPLESS = ("asf", "flac", "wv")  # formats in which a gap is always a loss

SLACK_SECONDS = 0.2  # encoders pad, so a declared length is never exact
JITTER_SECONDS, EXACT_SECONDS = 0.1, 0.005  # by which timestamps may run ahead, without and with a loss
LONGEST_GAP_SECONDS = 3600  # where no length is declared; beyond it a timestamp is taken to be damaged
MOST_SILENT_SECONDS = 12 * 3600  # in all the gaps together, since a declared length may be damaged too
FRAMING_BYTES = 64  # between Matroska's packets, at most
PADDING_FRAMES = 3  # that an MP3's tag counts and a player trims, at most
FRAMES_AFTER_A_TAG = 3  # a picture in a tag can pass for fewer
MOST_FAILED_READS = 10_000


class Track:
    """`container` was opened on `file`, and `on_damage` is called just before the silence that stands for a loss.

    `start` is the byte at which the file's headers end, or 0 if that is unknown, and `head` is what lies there.
    """

    def __init__(self, container: Any, file: Any, on_damage: Callable[[], object], start: int) -> None:
        default = av.stream.Disposition.default
        stream = max(container.streams.audio, key=lambda stream: bool(stream.disposition & default), default=None)
        if stream is None or stream.codec_context is None:
            raise AudioError("has no audio track that can be decoded.")
        stream.codec_context.thread_count = 1
        if stream.codec_context.name in ("flac", "wavpack"):
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
        self.format = container.format.name.partition(",")[0]
        self.end_byte = start  # of the furthest packet
        self._container, self._stream, self._file, self._on_damage = container, stream, file, on_damage
        self.seconds = self._silent_seconds = 0.0  # given so far
        self._others_end = 0.0  # the last timestamp of the other tracks

    def _packets(self) -> Iterator[tuple[Any, list[av.AudioFrame] | None, int]]:
        """Each packet, its frames unless it is damaged, and the bytes that the demuxer passed over to reach it."""
        skipped = failures = 0
        index, may_lace = self._stream.index, self.format == "matroska"
        while failures < MOST_FAILED_READS:
            try:
                for packet in self._container.demux():
                    if (position := packet.pos) is not None:
                        if position > self.end_byte > 0:
                            skipped = max(skipped, position - self.end_byte)
                        # Packets that are laced into one block share its position.
                        start = max(position, self.end_byte) if may_lace else position
                        if (end := start + packet.size) > self.end_byte:
                            self.end_byte = end
                        if failures:
                            self._on_damage()
                            failures = 0
                    if packet.stream_index == index:
                        try:
                            frames = packet.decode()
                        except av.FFmpegError:
                            frames = None
                        yield packet, frames, skipped
                        skipped = 0
                    elif packet.pts is not None:
                        ticks = packet.pts + (packet.duration or 0)
                        self._others_end = max(self._others_end, float(ticks * packet.time_base))
                break
            except av.InvalidDataError:  # a demuxer searches only so far for its next packet, and can be asked again
                failures += 1
        if failures and self.format != "wv":  # whose closing tag is such an error in a pipe
            self._on_damage()

    def _silence(self, seconds: float, rate: int, like: NDArray) -> Iterator[Block]:
        check_format(rate, like.shape[1])
        count = round(seconds * rate)
        second = np.full((min(rate, count), like.shape[1]), 128 * (like.dtype == np.uint8), like.dtype)
        self.seconds += count / rate
        self._silent_seconds += count / rate
        for start in range(0, count, rate):
            yield rate, second[: count - start]


class TimedTrack(Track):
    """Its packets have timestamps."""

    def __init__(self, container: Any, file: Any, on_damage: Callable[[], object], start: int, head: bytes) -> None:
        super().__init__(container, file, on_damage, start)
        self._declared = self._declared_end()
        self._origin = (container.start_time or 0) / av.time_base  # the timestamp that a player shows as 0
        if self.format == "flac" and not (head.startswith(FLAC_SYNCS) and any(head[4:5])):
            self._origin = 0.0  # only a copy of part of a file starts at a later frame

    def blocks(self) -> Iterator[Block]:
        is_flac = self.format == "flac"
        tolerance = EXACT_SECONDS if is_flac else JITTER_SECONDS
        has_failed = has_skipped = False
        for _, frames, skipped in self._packets():
            has_skipped |= skipped > FRAMING_BYTES and self.format == "matroska"
            if frames is None:
                has_failed = True
                self._on_damage()
            if not self.seconds and (has_failed or has_skipped or self._has_lost_pages()) and self.format != "mov":
                self._origin = 0.0  # it seems to start late because its start is lost
            # Around damage, FLAC's parser makes one packet of several frames, with the time of the last.
            is_merged = is_flac and len(frames or ()) > 1
            for frame in frames or ():
                rate, samples = frame.sample_rate, _array(frame)
                if (time := frame.time) is not None and not is_merged:
                    gap = time - self._origin - self.seconds
                    if gap > (EXACT_SECONDS if has_failed else tolerance):
                        is_absurd = time > self._declared + 1 if self._declared else gap > LONGEST_GAP_SECONDS
                        is_absurd |= self._silent_seconds + gap > MOST_SILENT_SECONDS
                        if is_absurd or self._is_loss(has_skipped):
                            self._on_damage()
                        yield from self._silence(0 if is_absurd else gap, rate, samples)
                    elif gap < -SLACK_SECONDS and self.seconds:  # a file that was joined on starts its clock again
                        if time < 1 and self.is_short():
                            self._on_damage()
                        self._origin += gap
                    has_failed = has_skipped = False
                self.seconds += len(samples) / rate
                yield rate, samples

    def is_short(self) -> bool:
        """Whether it ended before the length in its header."""
        end = self.seconds + max(0, self._origin)
        is_fragmented = self.format == "mov" and not self._stream.frames
        if is_fragmented and self._declared * av.time_base == self._container.duration:
            end = max(end, self._others_end)  # FFmpeg may have given it the longest track's length
        elif self.format in ("asf", "matroska") and self._others_end:
            end = max(end, self._others_end) + 1  # the length is the longest track's, whose last frame may be held
        return end + SLACK_SECONDS < self._declared

    def _is_loss(self, has_skipped: bool) -> bool:
        """Whether a gap is audio that the file once held, and not a time when nothing was recorded."""
        is_late_start = not self.seconds and bool(self._container.streams.video)
        return (
            (self.format in GAPLESS and not (is_late_start and self.format == "asf"))
            or has_skipped
            or self._has_lost_pages()
        )

    def _has_lost_pages(self) -> bool:
        return isinstance(self._file, OggPages) and self._file.has_lost_pages

    def _declared_end(self) -> float:
        """The timestamp at which the header says that it ends, or 0 where FFmpeg only estimates that."""
        container, stream = self._container, self._stream
        if self.format in ("amr", "caf", "ogg", "w64"):
            return 0.0
        if self.format in ("asf", "matroska"):
            seconds = (container.duration or 0) / av.time_base
            bit_rate = sum(each.codec_context.bit_rate or 0 for each in container.streams if each.codec_context)
            is_from_size = bit_rate and math.isclose(seconds * bit_rate / 8, container.size or 0, rel_tol=0.02)
            if self.format == "asf" and stream.duration:  # the container's counts a late start twice
                seconds = float(stream.duration * stream.time_base)
            return 0.0 if is_from_size else seconds
        if not (stream.duration and stream.time_base):
            return 0.0
        return float((stream.duration + (stream.start_time or 0) * (self.format == "mov")) * stream.time_base)


class BareTrack(Track):
    """MP3 or AAC frames with no timestamps, so that the length of a loss must be judged from its bytes."""

    def __init__(self, container: Any, file: Any, on_damage: Callable[[], object], start: int, head: bytes) -> None:
        super().__init__(container, file, on_damage, max(1, start))
        self._frame_seconds = self._stream.codec_context.frame_size / (
            self._stream.codec_context.sample_rate or math.inf
        )
        self._declared = _tagged_frames(head) * self._frame_seconds
        self._in_tag = 0  # good frames that must follow before a tag is over
        self._tagged_pace: float | None = None

    def blocks(self) -> Iterator[Block]:
        lost = good_bytes = good_seconds = 0.0
        is_padding = True
        for packet, frames, skipped in self._packets():
            # The encoder's tag is passed over, and so is the part of a frame at which a recording of a broadcast began.
            lost += skipped * (good_bytes > 0 or skipped > LARGEST_FRAME_BYTES) + self._lost_bytes(packet, frames)
            is_padding = not lost or (is_padding and not bytes(packet).strip(b"\0"))
            for frame in frames or ():
                rate, samples = frame.sample_rate, _array(frame)
                if lost:
                    self._on_damage()
                    usual = (
                        good_seconds / good_bytes
                        if good_bytes
                        else 8 / (self._stream.codec_context.bit_rate or math.inf)
                    )
                    yield from self._silence(lost * self._pace(usual), rate, samples)
                    lost, is_padding = 0, True
                else:
                    good_bytes, good_seconds = good_bytes + packet.size, good_seconds + len(samples) / rate
                self.seconds += len(samples) / rate
                yield rate, samples
        if not is_padding:
            self._on_damage()

    def is_short(self) -> bool:
        """Whether it ended before the length in its encoder's tag."""
        return self.seconds + PADDING_FRAMES * self._frame_seconds + SLACK_SECONDS < self._declared

    def _lost_bytes(self, packet: Any, frames: list[av.AudioFrame] | None) -> int:
        """What lies between frames arrives at the front of the next one."""
        if not packet.size or (frames is not None and memoryview(packet)[0]):
            self._in_tag -= self._in_tag > 0
            return 0
        data = bytes(packet).lstrip(b"\0")
        if self._in_tag or data.startswith(TAGS):
            self._in_tag = FRAMES_AFTER_A_TAG
            return 0
        return packet.size - len(data) * (frames is not None)

    def _pace(self, usual: float) -> float:
        """Seconds for each lost byte. The bit rate may vary, but the losses held what the tag counts and is gone."""
        if self._tagged_pace is None and self._declared and hasattr(self._file, "seek"):
            position, lost, missing = self._file.tell(), 0, self._declared
            self._file.seek(0)
            with av.open(self._file, "r", container_options=OPTIONS) as container:
                again = BareTrack(container, self._file, lambda: None, 0, b"")
                for packet, frames, _ in again._packets():
                    lost += again._lost_bytes(packet, frames)
                    missing -= self._frame_seconds * (frames is not None and packet.size > 0)
            self._file.seek(position)
            pace = missing / max(1, lost)
            self._tagged_pace = pace if lost > LARGEST_FRAME_BYTES / 2 and 0 < pace < 10 * usual else 0.0
        return self._tagged_pace or usual


def _tagged_frames(head: bytes) -> int:
    """The length that an MP3's encoder put in its first frame. FFmpeg does not say when it has only an estimate."""
    tag = max(head.find(b"Xing"), head.find(b"Info"))
    return int.from_bytes(head[tag + 8 : tag + 12]) if 0 < tag < len(head) - 12 and head[tag + 7] & 1 else 0


def _array(frame: av.AudioFrame) -> NDArray:
    """(samples, channels)."""
    array = frame.to_ndarray()
    return array.T if frame.format.is_planar else array.reshape(frame.samples, -1)
