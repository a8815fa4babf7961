"""The server's messages on stderr, rationed so that a client in a loop cannot fill a disk."""

import logging
from time import monotonic

PERIOD_SECONDS = 600
MOST_WARNINGS = 50  # a period


class RateLimit(logging.Filter):
    """Passes each distinct warning once a period."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()
        self._period = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if (period := monotonic() // PERIOD_SECONDS) != self._period:
            self._period, self._seen = period, set()
        message = record.getMessage()
        if message in self._seen or len(self._seen) >= MOST_WARNINGS:
            return False
        self._seen.add(message)
        return True


def start_journal(debug: bool) -> None:
    handler = logging.StreamHandler()
    if not debug:
        handler.addFilter(RateLimit())
    logging.basicConfig(format="%(message)s", handlers=[handler])
    logging.getLogger("kws.server").setLevel(logging.DEBUG if debug else logging.INFO)
