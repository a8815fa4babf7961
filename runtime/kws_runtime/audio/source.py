"""The bytes of a file or a pipe, with look-ahead."""

import io
from types import SimpleNamespace
from typing import Any

TAIL_BYTES = 1 << 16  # holds the largest Ogg page


class Source:
    """Lets a pipe's first bytes be inspected, and passes on what has arrived without waiting for more."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self.file = file
        self.is_live = not file.seekable()
        self._ahead = bytearray()
        self._tail = b""
        self._interrupt: BaseException | None = None

    def peek(self, size: int) -> bytes:
        if len(self._ahead) < size:
            self._ahead += self.file.read(size - len(self._ahead))
        return bytes(self._ahead[:size])

    def skip(self, size: int) -> None:
        del self._ahead[:size]

    def read(self, size: int) -> bytes:
        if self._ahead:
            data = bytes(self._ahead[:size])
            self.skip(size)
        elif not self.is_live:
            return self.file.read(size)
        else:
            data = self._read_pipe(size)
        self._tail = (self._tail + data)[-TAIL_BYTES:]
        return data

    def rewound(self) -> Any:
        """What to hand to a demuxer. It has no name, so only the content decides the format."""
        if self.is_live:
            return self
        self.file.seek(-len(self._ahead), io.SEEK_CUR)
        self._ahead.clear()
        return SimpleNamespace(read=self.file.read, seek=self.file.seek, tell=self.file.tell)

    def tail(self) -> bytes:
        """The last bytes, once everything has been read."""
        if self.is_live:
            return self._tail
        self.file.seek(max(0, self.file.seek(0, io.SEEK_END) - TAIL_BYTES))
        return self.file.read()

    def raise_if_interrupted(self) -> None:
        if self._interrupt:
            raise self._interrupt

    def _read_pipe(self, size: int) -> bytes:
        try:
            return b"" if self._interrupt else self.file.read1(size)
        except KeyboardInterrupt as interrupt:
            # PyAV would print this and carry on, so end the stream and raise it afterwards.
            self._interrupt = interrupt
            return b""
