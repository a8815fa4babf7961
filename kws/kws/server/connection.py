"""One client's socket: takes turns with the others, and is closed when it passes a limit."""

import asyncio
import logging
from contextlib import suppress
from time import monotonic
from typing import cast

from wyoming.error import Error

from kws.server.catalogue import Catalogue
from kws.server.limits import LARGEST_UNREAD_BYTES, ClientError, Limits
from kws.server.session import Session
from kws.server.wire import EventReader, encode, malformed

READ_BYTES = 64 << 10
TURN_SECONDS = 0.002
LONGEST_NAP_SECONDS = 0.06
# Closing on unread input resets the connection, and the client may then never see its error.
LINGER_SECONDS, MOST_LINGERING = 1.0, 32

log = logging.getLogger(__name__)


class Pool:
    """What the connections share."""

    def __init__(self, catalogue: Catalogue, limits: Limits) -> None:
        self.catalogue = catalogue  # replaced when the keywords change
        self.limits = limits
        self.inbox = memoryview(bytearray(READ_BYTES))
        self.active: set[Connection] = set()
        self.lingering: set[Connection] = set()

    def admit(self, connection: "Connection") -> None:
        if len(self.active) >= self.limits.connections:
            quietest = min(self.active, key=lambda other: other.last_event)
            if monotonic() - quietest.last_event < self.limits.idle_seconds_when_full:
                raise ClientError(
                    "busy", f"All {self.limits.connections} connections are in use. Raise --max-connections."
                )
            quietest.fail(ClientError("idle", "The server is full and this connection was idle. Connect again."))
        self.active.add(connection)

    def close(self) -> None:
        for connection in self.active | self.lingering:
            connection.abort()


class Connection(asyncio.BufferedProtocol):
    """Reads only when it has caught up, so a client that sends too fast is slowed by its own socket."""

    _transport: asyncio.Transport
    _session: Session
    _client: str
    _timer: asyncio.TimerHandle

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._loop = asyncio.get_running_loop()
        self._reader = EventReader()
        self._is_open = True
        self.last_event = monotonic()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        peer = transport.get_extra_info("peername")
        self._client = peer[0] if isinstance(peer, tuple) else "local client"
        self._session = Session(self._pool.catalogue, self._send, self._client)
        self._timer = self._loop.call_later(self._pool.limits.idle_seconds, self._check_idle)
        log.debug("%s: connected", self._client)
        try:
            self._pool.admit(self)
        except ClientError as error:
            self.fail(error)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._pool.inbox

    def buffer_updated(self, nbytes: int) -> None:
        if self._is_open:
            self._reader.feed(self._pool.inbox[:nbytes])
            self._take_turn(may_nap=nbytes < READ_BYTES)

    def eof_received(self) -> None:
        if self._is_open and self._reader.is_mid_event:
            self.fail(malformed("was cut short"))

    def connection_lost(self, exc: Exception | None) -> None:
        self._release()
        self._pool.lingering.discard(self)
        log.debug("%s: disconnected", self._client)

    def fail(self, error: ClientError) -> None:
        """Tell the client and the log why, then close."""
        log.warning("%s: %s", self._client, str(error))
        self._release()
        self._transport.write(encode(Error(str(error), error.code).event()))
        if len(self._pool.lingering) >= MOST_LINGERING:
            return self.abort()
        self._pool.lingering.add(self)
        self._timer = self._loop.call_later(LINGER_SECONDS, self.abort)
        self._transport.resume_reading()
        with suppress(OSError):  # the client has already gone
            self._transport.write_eof()

    def abort(self) -> None:
        self._transport.abort()

    def _take_turn(self, may_nap: bool = False) -> None:
        if not self._is_open:
            return
        try:
            has_caught_up = self._work()
        except ClientError as error:
            return self.fail(error)
        except Exception:
            self.abort()  # or it would stay open and deaf
            raise
        if not has_caught_up:
            self._transport.pause_reading()
            self._loop.call_soon(self._take_turn)
        elif may_nap and self._session.stream and (slack := self._session.stream.slack_seconds):
            # Waking for each small chunk costs several times what the model does.
            self._transport.pause_reading()
            self._loop.call_later(min(slack, LONGEST_NAP_SECONDS), self._transport.resume_reading)
        else:
            self._transport.resume_reading()

    def _work(self) -> bool:
        """Whether all that has arrived was dealt with before the turn ended."""
        session, deadline = self._session, monotonic() + TURN_SECONDS
        while (now := monotonic()) < deadline:
            if not session.catch_up():
                if (event := self._reader.next_event()) is None:
                    return True
                self.last_event = now
                session.handle(event, self._pool.catalogue)
        return False

    def _send(self, reply: bytes) -> None:
        if self._transport.get_write_buffer_size() > LARGEST_UNREAD_BYTES:
            raise ClientError("unread", f"Over {LARGEST_UNREAD_BYTES} bytes of replies are unread. Read them.")
        if not self._transport.is_closing():
            self._transport.write(reply)

    def _check_idle(self) -> None:
        limit = self._pool.limits.idle_seconds
        if (left := self.last_event + limit - monotonic()) > 0:
            self._timer = self._loop.call_later(left, self._check_idle)
        else:
            self.fail(ClientError("idle", f"No whole event came for {limit:g} s. Connect again, or send pings."))

    def _release(self) -> None:
        """Dropping the session breaks a reference cycle, so that the stream's buffers are freed at once."""
        self._timer.cancel()
        self._pool.active.discard(self)
        if self._is_open:
            self._is_open = False
            del self._session, self._reader
