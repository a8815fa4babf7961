"""Events to and from bytes. Each is a line of JSON, then as much JSON data and payload as that line promises.

The `wyoming` library's reader takes any length that it is promised, and treats a malformed event as a hang-up.
"""

import io
import json
from typing import Any, NamedTuple

from wyoming.event import Event, write_event

from kws.server.limits import LARGEST_JSON_BYTES, LARGEST_PAYLOAD_BYTES, ClientError


class Header(NamedTuple):
    line: bytes
    type: str
    data: dict[str, Any]
    data_length: int
    payload_length: int


class EventReader:
    """Takes bytes in pieces of any size, and gives whole events."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._header: Header | None = None
        self._searched = 0  # bytes known to hold no line end

    @property
    def is_mid_event(self) -> bool:
        return bool(self._buffer)

    def feed(self, data: bytes | memoryview) -> None:
        self._buffer += data

    def next_event(self) -> Event | None:
        """The next event, or None until all of it has arrived."""
        buffer, header = self._buffer, self._header
        # One audio chunk's header is nearly always the same as the last one's.
        if header is None or not buffer.startswith(header.line):
            header = self._read_header()
        if header is None:
            return None
        data_end = len(header.line) + header.data_length
        end = data_end + header.payload_length
        if len(buffer) < end:
            return None
        data = header.data | _parse_object(buffer[len(header.line) : data_end]) if header.data_length else header.data
        payload = bytes(buffer[data_end:end])
        del buffer[:end]
        self._searched = 0
        return Event(header.type, data, payload)

    def _read_header(self) -> Header | None:
        end = self._buffer.find(b"\n", self._searched, LARGEST_JSON_BYTES)
        if end >= 0:
            self._header = _parse_header(bytes(self._buffer[: end + 1]))
            return self._header
        self._searched = len(self._buffer)
        if self._searched >= LARGEST_JSON_BYTES:
            raise ClientError("too-large", f"An event's header is over {LARGEST_JSON_BYTES} bytes. Send less in it.")
        return None


def encode(event: Event) -> bytes:
    output = io.BytesIO()
    try:
        write_event(event, output)
    except (UnicodeEncodeError, RecursionError):
        raise malformed("holds text or nesting that cannot be sent back") from None
    return output.getvalue()


def malformed(fault: str) -> ClientError:
    return ClientError("malformed", f"An event {fault}. Check that the client speaks the Wyoming protocol.")


def _parse_header(line: bytes) -> Header:
    fields = _parse_object(line)
    kind, data = fields.get("type"), fields.get("data") or {}
    if not isinstance(kind, str) or not isinstance(data, dict):
        raise malformed("has no type, or has data that is not an object")
    data_length = _length(fields, "data_length", LARGEST_JSON_BYTES)
    return Header(line, kind, data, data_length, _length(fields, "payload_length", LARGEST_PAYLOAD_BYTES))


def _length(fields: dict[str, Any], name: str, largest: int) -> int:
    length = fields.get(name) or 0
    if type(length) is not int or length < 0:
        raise malformed(f"has a {name} that is not a count of bytes")
    if length > largest:
        raise ClientError("too-large", f"An event's {name} is over {largest} bytes. Send smaller events.")
    return length


def _parse_object(text: bytes | bytearray) -> dict[str, Any]:
    try:
        fields = json.loads(text.decode())
    except (ValueError, RecursionError):
        raise malformed("is not JSON in UTF-8") from None
    if not isinstance(fields, dict):
        raise malformed("is not a JSON object")
    return fields
