"""Ends a long-running command cleanly on a signal, a closed pipe or a closed terminal."""

import io
import math
import os
import select
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

SIGNALS = [number for number in signal.Signals if number.name in {"SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"}]
GRACE_SECONDS = 2.0  # for tidying up. A closing terminal sends two signals, and people press Ctrl-C twice


class Stop:
    def __init__(self) -> None:
        self.status = 0  # if stopped early, what a shell reports for that signal
        self._grace_ends = -math.inf

    def interrupt(self, number: int, _frame: object) -> None:
        self.status = self.status or 128 + number
        if time.monotonic() > self._grace_ends:
            self._grace_ends = time.monotonic() + GRACE_SECONDS
            raise KeyboardInterrupt

    @contextmanager
    def put_off(self) -> Iterator[None]:
        """A signal takes effect only after this block, unless the block hangs."""
        earlier, status = self._grace_ends, self.status
        self._grace_ends = time.monotonic() + GRACE_SECONDS
        yield
        if self.status != status:
            raise KeyboardInterrupt
        self._grace_ends = earlier


@contextmanager
def stoppable() -> Iterator[Stop]:
    """Any of those ends the block early, without a message."""
    stop = Stop()
    # nohup ignores SIGHUP, and that must hold.
    caught = [number for number in SIGNALS if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, stop.interrupt) for number in caught}
    try:
        yield stop
    except (KeyboardInterrupt, BrokenPipeError):
        stop.status = stop.status or 141
        _discard(sys.stdout)
        if _has_no_reader(sys.stderr):
            _discard(sys.stderr)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def check_reader() -> None:
    """Raise BrokenPipeError now if nothing reads stdout any more, not at a detection that may be days away."""
    if _has_no_reader(sys.stdout):
        raise BrokenPipeError


def _has_no_reader(stream: TextIO | None) -> bool:
    if sys.platform != "win32" and stream:
        with suppress(io.UnsupportedOperation):
            poll = select.poll()
            poll.register(stream, 0)
            return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))
    return False


def _discard(stream: TextIO | None) -> None:
    """Python flushes it on the way out, which fails on a closed pipe and hangs on a full one."""
    if stream:
        with suppress(io.UnsupportedOperation), open(os.devnull, "w") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), stream.fileno())
