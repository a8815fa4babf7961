"""Checks an Ogg stream's pages on their way to FFmpeg, which drops bad ones without saying so."""

import struct
import zlib

from kws_runtime.audio.signatures import has_header
from kws_runtime.audio.source import Source

CAPTURE = b"OggS\0"
HEADER = struct.Struct("<5xBqIIIB")  # flags, time, serial number, page number, checksum, segments
FIRST_PAGE, LAST_PAGE = 2, 4  # among the flags
SEARCH_BYTES = 4096
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class OggPages:
    """Reads as the good pages of one link in a chain, and leaves the source at the next link."""

    def __init__(self, source: Source) -> None:
        self.has_lost_pages = self.is_cut = False
        self._source = source
        self._page = b""
        self._numbers: dict[int, int] = {}  # of each stream's latest page
        self._has_begun = self._has_audio = self._has_ended = False

    def read(self, size: int) -> bytes:
        page = self._page or self._next_page()
        self._page = page[size:]
        return page[:size]

    def _next_page(self) -> bytes:
        while head := self._source.peek(HEADER.size):
            if head.startswith(CAPTURE) and (page := self._whole_page(head)):
                flags, time, serial, number, _, _ = HEADER.unpack(head)
                if flags & FIRST_PAGE and self._has_begun:
                    break
                # A relay sends a stream's headers and then joins it in the middle, which is no loss.
                self.has_lost_pages |= (self.is_cut or self._has_audio) and number > self._numbers.get(serial, -1) + 1
                self._has_audio |= time > 0
                self._numbers[serial], self.is_cut = number, False
                self._has_begun |= not flags & FIRST_PAGE
                self._has_ended = bool(flags & LAST_PAGE)
                self._source.skip(len(page))
                return page
            if self._has_ended and has_header(self._source) and not head.startswith(CAPTURE):
                break
            # Until a good page follows, this is the end. Tags and padding after the last page are no loss.
            self.is_cut |= not self._has_ended or head.startswith(CAPTURE)
            ahead = self._source.peek(SEARCH_BYTES)
            start = ahead.find(CAPTURE, 1)
            self._source.skip(start if start > 0 else len(ahead) - (len(ahead) == SEARCH_BYTES) * len(CAPTURE))
        return b""

    def _whole_page(self, head: bytes) -> bytes:
        """Nothing if it is cut off or fails its checksum."""
        body = HEADER.size + head[-1]
        page = self._source.peek(body + sum(self._source.peek(body)[HEADER.size :]))
        # Ogg's CRC is zlib's with the bits of each byte in the other order, and with no inversions.
        mirrored = (page[:22] + bytes(4) + page[26:]).translate(REVERSED_BITS)
        checksum = (zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4).translate(REVERSED_BITS)
        return page if checksum == page[22:26] else b""
