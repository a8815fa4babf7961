"""Ends a long-running command cleanly on Ctrl-C, SIGTERM or a closed pipe."""

import io
import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass


@dataclass
class Stop:
    status: int = 0  # if stopped early, what a shell reports for that signal


@contextmanager
def stoppable() -> Iterator[Stop]:
    """Any of the three ends the block early, without a message."""
    stop = Stop()

    def interrupt(number: int, _frame: object) -> None:
        stop.status = 128 + number
        raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    except (KeyboardInterrupt, BrokenPipeError):
        stop.status = stop.status or 141
        _discard_stdout()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def check_reader() -> None:
    """Raise BrokenPipeError now if nothing reads stdout any more, not at a detection that may be days away."""
    if sys.platform != "win32":
        with suppress(io.UnsupportedOperation):
            poll = select.poll()
            poll.register(sys.stdout, 0)
            if any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0)):
                raise BrokenPipeError


def _discard_stdout() -> None:
    """Python flushes stdout as it exits, which fails on a closed pipe and hangs on a full one."""
    with suppress(io.UnsupportedOperation), open(os.devnull, "w") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), sys.stdout.fileno())
