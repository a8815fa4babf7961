"""What a client may use. docs/home-assistant.md states each of these."""

from typing import NamedTuple

from kws_runtime.errors import KwsError

LARGEST_JSON_BYTES = 64 << 10  # of an event's header, and of its data
LARGEST_PAYLOAD_BYTES = 1 << 20
LARGEST_UNREAD_BYTES = 1 << 20  # of replies that the client has not taken


class Limits(NamedTuple):
    connections: int = 200
    idle_seconds: float = 300.0
    idle_seconds_when_full: float = 10.0  # after which a connection gives its place to a new one


class ClientError(KwsError):
    """Ends one connection. The message and the code go to its client in an `error` event."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
