"""Follows a keywords file, so that the server needs no restart when it changes."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kws_runtime.detector import Detector
from kws_runtime.errors import KeywordError
from kws_runtime.files import read_text

POLL_SECONDS = 0.5  # polling also works through links, bind mounts and network shares

log = logging.getLogger(__name__)


class KeywordSource:
    """`load` makes a detector from keywords, of which those in the file at `path`, if there is one, may change."""

    def __init__(self, load: Callable[[], Detector], path: Path | None = None) -> None:
        self._load, self._path = load, path if path and path.is_file() else None  # a pipe can be read only once
        self._tried, self._text = self._version(), ""
        self.detector, self._text = self._read()

    async def follow(self, on_change: Callable[[Detector], None]) -> None:
        seen = self._tried
        while self._path:
            await asyncio.sleep(POLL_SECONDS)
            earlier, seen = seen, self._version()
            if seen != earlier or seen == self._tried:  # still being written, or nothing new
                continue
            self._tried = seen
            try:
                # In a thread, since a long list takes seconds, and clients must be heard meanwhile.
                loaded = await asyncio.to_thread(self._read)
            except Exception as error:  # no edit may end the following
                # Warnings are rationed, and every edit must get its answer.
                log.info("%s The keywords stay as they were.", error)
                continue
            if self._version() == seen:
                self.detector, self._text = loaded
                on_change(self.detector)

    def _read(self) -> tuple[Detector, str]:
        text = read_text(self._path) if self._path else ""
        around_end = self._text[len(text) - 1 : len(text) + 1]
        if self._text.startswith(text) and len(around_end) == 2 and around_end.isalnum():
            raise KeywordError(f"{self._path} seems cut short in mid-word. If it is whole, end its last line.")
        return self._load(), text

    def _version(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            if status := self._path and self._path.stat():
                return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None
