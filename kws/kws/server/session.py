"""The Wyoming wake-word conversation with one client."""

import logging
from collections.abc import Callable
from typing import Any

from wyoming import wake
from wyoming.event import Event
from wyoming.ping import Pong

from kws.server.catalogue import Catalogue
from kws.server.stream import ClientStream, PcmFormat
from kws.server.wire import encode
from kws_runtime.detection import Detection

log = logging.getLogger(__name__)


class Session:
    """`detect` and `audio-start` are both optional, and each begins afresh. The names hold until the next `detect`."""

    def __init__(self, catalogue: Catalogue, send: Callable[[bytes], None], client: str) -> None:
        self._send, self._client = send, client
        self._choose(catalogue, None)
        self._context: Any = None
        self._timestamp: Any = None
        self._has_fired = False
        self.stream: ClientStream | None = None

    def handle(self, event: Event, catalogue: Catalogue) -> None:
        """`catalogue` is what is now on offer. Other kinds of event are ignored, as the protocol expects."""
        match event.type:
            case "audio-chunk":
                if catalogue is not self._catalogue:
                    self._change_keywords(catalogue)
                self._add(event.data, event.payload or b"")
            case "describe":
                self._send(catalogue.info)
            case "detect":
                self._choose(catalogue, event.data.get("names"))
                self._context = event.data.get("context")
                self._restart()
            case "audio-start":
                self._restart()
            case "audio-stop":
                self._finish()
            case "ping":
                self._send(encode(Pong(event.data.get("text")).event()))

    def catch_up(self) -> bool:
        """Listen to more of a long chunk. False when there is none, and the next event may be handled."""
        if self.stream is None or not self.stream.is_behind:
            return False
        self._report(self.stream.listen())
        return True

    def _choose(self, catalogue: Catalogue, asked: object) -> None:
        self._catalogue, self._asked, self._names = catalogue, asked, catalogue.choose(asked)

    def _change_keywords(self, catalogue: Catalogue) -> None:
        self._choose(catalogue, self._asked)
        if self.stream:
            self.stream.detector.listen_for(catalogue.detector.clone(only=self._names))

    def _add(self, data: dict[str, Any], audio: bytes) -> None:
        audio_format: Any = data.get("rate"), data.get("width"), data.get("channels")
        if self.stream is None:
            self.stream = ClientStream(self._catalogue.detector.clone(only=self._names), PcmFormat(*audio_format))
        self._timestamp = data.get("timestamp")
        if detections := self.stream.add(audio_format, audio):
            self._report(detections)

    def _finish(self) -> None:
        if self.stream:
            self._report(self.stream.finish())
        if not self._has_fired:
            self._send(encode(wake.NotDetected(self._context).event()))
        self._restart()

    def _restart(self) -> None:
        self.stream, self._has_fired = None, False

    def _report(self, detections: list[Detection]) -> None:
        for keyword, seconds, score in detections:
            if keyword not in self._names:  # it was taken off the list as it was being said
                continue
            log.debug("%s: heard %r at %.2f s, score %.2f", self._client, keyword, seconds, score)
            timestamp = self._timestamp if type(self._timestamp) is int else round(seconds * 1000)
            reply = wake.Detection(self._names[keyword], timestamp, context=self._context)
            self._send(encode(reply.event()))
            self._has_fired = True
