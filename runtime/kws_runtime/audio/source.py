"""The bytes of a file or a pipe, with look-ahead."""

import io
import os
import stat
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

TAIL_BYTES = 1 << 17  # more than a demuxer reads beyond its last packet


class DamageError(Exception):
    """The rest of a source cannot be read."""


def is_pipe(file: io.BufferedIOBase) -> bool:
    """Whether `file` can be read only once, in order. Windows says that its pipes can seek."""
    try:
        return not (stat.S_ISREG(os.fstat(file.fileno()).st_mode) and file.seekable())
    except (OSError, AttributeError):  # it is in memory, or inside an archive
        return not file.seekable()


class Source:
    """Lets a pipe's first bytes be inspected, and passes on what has arrived without waiting for more."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self.file = file
        self.is_live = is_pipe(file)
        self._ahead = bytearray()
        self._interrupt: BaseException | None = None

    def peek(self, size: int) -> bytes:
        if len(self._ahead) < size:
            self._ahead += self.file.read(size - len(self._ahead))
        return bytes(self._ahead[:size])

    def skip(self, size: int) -> None:
        while size and (data := self.read(min(size, TAIL_BYTES))):
            size -= len(data)

    def read(self, size: int) -> bytes:
        if not self._ahead:
            return self.file.read1(size) if self.is_live else self.file.read(size)
        data = bytes(self._ahead[:size])
        del self._ahead[:size]
        return data

    def unread(self, data: bytes) -> None:
        self._ahead[:0] = data

    def rewound(self) -> Any:
        """The whole file for a demuxer to seek in, or None if this is a pipe or is past its start.

        It has no name, so only the content decides the format.
        """
        if self.is_live or self.file.tell() != len(self._ahead):
            return None
        self.file.seek(0)
        self._ahead.clear()
        return SimpleNamespace(read=self.file.read, seek=self.file.seek, tell=self.file.tell)

    def raise_if_interrupted(self) -> None:
        if self._interrupt:
            raise self._interrupt

    def interruptible(self, read: Callable[[int], bytes]) -> Any:
        """A file for a demuxer that Ctrl-C ends. PyAV would print the interrupt and carry on, so it is raised later."""

        def read_or_end(size: int) -> bytes:
            try:
                return b"" if self._interrupt else read(size)
            except KeyboardInterrupt as interrupt:
                self._interrupt = interrupt
                return b""

        return SimpleNamespace(read=read_or_end)


class Stream:
    """The rest of a source, for a demuxer that may not seek. Remembers the last bytes that it gave."""

    def __init__(self, source: Source) -> None:
        self._source, self._tail, self.given = source, b"", 0

    def read(self, size: int) -> bytes:
        data = self._source.read(size)
        self._tail, self.given = (self._tail + data)[-TAIL_BYTES:], self.given + len(data)
        return data

    def since(self, position: int) -> bytes:
        return self._tail[max(0, len(self._tail) - (self.given - position)) :]
