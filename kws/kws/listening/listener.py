"""Detections from a microphone, and the audio around them."""

import math
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from kws.listening.history import History
from kws_runtime.audio.channels import Samples
from kws_runtime.audio.microphone import BACKLOG_SECONDS, Microphone
from kws_runtime.detection import Detection
from kws_runtime.detector import Detector
from kws_runtime.errors import AudioError

HISTORY_SECONDS = 30.0


def listen(
    keywords: str | Path | Sequence[str | Path] | Detector,
    *,
    sensitivity: float | Mapping[str, float] = 0.5,
    model: str | Path = "default",
    device: int | str | None = None,
    channel: int | None = None,
    backlog_seconds: float = BACKLOG_SECONDS,
    on_notice: Callable[[str], object] | None = None,
) -> "Listener":
    """Open a microphone. Iterate over the result, with `for` or `async for`, to get each Detection.

    A Detector in place of `keywords` brings its own sensitivity and model, and is itself left untouched.
    `on_notice` hears of a lost, muted or clipping microphone and of dropped audio; by default they are logged.
    """
    if isinstance(keywords, Detector):
        detector = keywords.clone()
    else:
        detector = Detector(keywords, sensitivity=sensitivity, model=model)
    return Listener(detector, Microphone(device, channel, detector.sample_rate, backlog_seconds, on_notice))


class Listener:
    """What `listen` returns. Times are seconds of audio heard, which leaves out any that was lost."""

    def __init__(self, detector: Detector, microphone: Microphone) -> None:
        self.detector = detector
        self.microphone = microphone
        self.sample_rate = detector.sample_rate
        self.latest_block: Samples = np.zeros(0, np.float32)
        self._history = History(round(HISTORY_SECONDS * self.sample_rate))
        self._detections: deque[Detection] = deque()
        self._stream_start = 0.0  # the detector starts afresh after each gap
        self._reading = threading.Lock()

    @property
    def time(self) -> float:
        return self._history.end / self.sample_rate

    @property
    def dropped_seconds(self) -> float:
        return self.microphone.dropped_seconds

    def poll(self, whole_frame: bool = False, longest_wait: float = math.inf) -> list[Detection]:
        """Take all the audio that waits, and return the detections not yet handed over.

        It waits for one block of audio, or else for as long as the detector can, up to `longest_wait` seconds.
        """
        self._advance(whole_frame, longest_wait)
        return [self._detections.popleft() for _ in range(len(self._detections))]

    def audio(self, detection: Detection, before: float = 2.0, after: float = 0.0) -> Samples:
        """The audio from `before` seconds ahead of `detection` until `after` seconds past it, once it is heard."""
        start, end = self._span(detection, before, after)
        return _join(self._blocks(start, end))

    def follow(self, detection: Detection, before: float = 0.0) -> Iterator[Samples]:
        """Blocks from `before` seconds ahead of `detection` onwards, for as long as they are taken."""
        return self._blocks(self._span(detection, before, 0)[0])

    async def audio_async(self, detection: Detection, before: float = 2.0, after: float = 0.0) -> Samples:
        start, end = self._span(detection, before, after)
        return _join(iter([block async for block in _in_thread(self._blocks(start, end))]))

    def follow_async(self, detection: Detection, before: float = 0.0) -> AsyncIterator[Samples]:
        return _in_thread(self.follow(detection, before))

    def close(self) -> None:
        """Release the microphone and end every loop over this listener. Any thread may call it."""
        self.microphone.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Detection:
        while not self.microphone.is_closed:
            if self._detections:
                return self._detections.popleft()
            self._advance(whole_frame=True)
        raise StopIteration

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Detection:
        import asyncio

        # A frame at a time, and the thread only queues what it finds: cancelling is quick and loses nothing.
        while not self.microphone.is_closed:
            if self._detections:
                return self._detections.popleft()
            await asyncio.to_thread(self._advance, whole_frame=True)
        raise StopAsyncIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _advance(self, whole_frame: bool = False, longest_wait: float = math.inf) -> None:
        with self._reading:
            wanted = None
            if whole_frame:
                wanted = round(min(self.detector.samples_until_frame, longest_wait * self.sample_rate))
            self._hear(block := self.microphone.read(wanted))
            if block is None and self.microphone.is_connected:  # what follows the gap waits too
                self._hear(self.microphone.read(wanted))

    def _hear(self, block: Samples | None) -> None:
        start = self._stream_start
        if block is None:
            # Words from either side of a gap must not join into a phrase.
            found = self.detector.flush() if self.time > start else []
            self.latest_block, self._stream_start = np.zeros(0, np.float32), self.time
        else:
            self._history.append(block)
            self.latest_block, found = block, self.detector.process(block)
        for event in found:
            self._detections.append(event.moved(start, latest=self.time))

    def _span(self, detection: Detection, before: float, after: float) -> tuple[int, int]:
        if not (0 <= before <= HISTORY_SECONDS and 0 <= after < np.inf):
            raise AudioError(f"`before` must be from 0 to {HISTORY_SECONDS:g} seconds, and `after` 0 or more.")
        moment = round(detection.time * self.sample_rate)
        if moment < self._history.start:
            raise AudioError(f"Only the last {HISTORY_SECONDS:g} s of audio are kept. Ask for it sooner.")
        start = max(self._history.start, moment - round(before * self.sample_rate))
        return start, moment + round(after * self.sample_rate)

    def _blocks(self, start: int, end: int | None = None) -> Iterator[Samples]:
        """Ends early, rather than wait, if the microphone goes away."""
        while end is None or start < end:
            if start < self._history.end:
                with self._reading:
                    block = self._history.read(start, end)
                start += len(block)
                yield block
            elif self.microphone.is_connected and not self.microphone.is_closed:
                self._advance()
            else:
                return


def _join(blocks: Iterator[Samples]) -> Samples:
    return np.concatenate([np.zeros(0, np.float32), *blocks])


async def _in_thread(blocks: Iterator[Samples]) -> AsyncIterator[Samples]:
    import asyncio

    while (block := await asyncio.to_thread(next, blocks, None)) is not None:
        yield block
