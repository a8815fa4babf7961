"""The Wyoming wake-word conversation with one client."""

import logging
from collections.abc import Callable
from typing import Any

from wyoming import wake
from wyoming.event import Event
from wyoming.ping import Pong

from kws.server.catalogue import Catalogue
from kws.server.stream import Format, Stream
from kws.server.wire import encode
from kws_runtime.detection import Detection
from kws_runtime.detector import Detector

log = logging.getLogger(__name__)


class Session:
    """`detect` and `audio-start` are both optional, and each begins afresh. The names hold until the next `detect`."""

    def __init__(self, detector: Detector, catalogue: Catalogue, send: Callable[[bytes], None], client: str) -> None:
        self._detector, self._catalogue, self._send, self._client = detector, catalogue, send, client
        self._names = catalogue.choose(None)
        self._context: Any = None
        self._timestamp: Any = None
        self._has_fired = False
        self.stream: Stream | None = None

    def handle(self, event: Event) -> None:
        """Other kinds of event are ignored, as the protocol expects."""
        match event.type:
            case "audio-chunk":
                self._add(event.data, event.payload or b"")
            case "describe":
                self._send(self._catalogue.info)
            case "detect":
                self._names = self._catalogue.choose(event.data.get("names"))
                self._context = event.data.get("context")
                self._restart()
            case "audio-start":
                self._restart()
            case "audio-stop":
                self._finish()
            case "ping":
                self._send(encode(Pong(event.data.get("text")).event()))

    def catch_up(self) -> bool:
        """Listen to some of the audio that is due. False when there is none, and the next event may be handled."""
        if self.stream is None or not self.stream.is_due:
            return False
        self._report(self.stream.listen())
        return True

    def _add(self, data: dict[str, Any], audio: bytes) -> None:
        audio_format: Any = data.get("rate"), data.get("width"), data.get("channels")
        if self.stream is None:
            self.stream = Stream(self._detector.clone(only=self._names), Format(*audio_format))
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
            log.debug("%s: heard %r at %.2f s, score %.2f", self._client, keyword, seconds, score)
            timestamp = self._timestamp if type(self._timestamp) is int else round(seconds * 1000)
            reply = wake.Detection(self._names[keyword], timestamp, context=self._context)
            self._send(encode(reply.event()))
            self._has_fired = True
