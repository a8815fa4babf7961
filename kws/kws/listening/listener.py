"""Detections from a microphone, and the audio around them."""

import math
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from numbers import Real
from pathlib import Path
from typing import Self

import numpy as np

from kws.listening import LINGER_SECONDS
from kws.listening.playback import Playback
from kws.listening.tasks import Task, finish, finish_in_thread, in_thread
from kws_runtime.audio.channels import Samples
from kws_runtime.audio.history import History
from kws_runtime.audio.microphone import BACKLOG_SECONDS, Microphone
from kws_runtime.detection import Detection
from kws_runtime.detector import Detector
from kws_runtime.echo import EchoCanceller, load_speex
from kws_runtime.endpointing import PAUSE_SECONDS, WAIT_SECONDS, Endpointer
from kws_runtime.errors import AudioError
from kws_runtime.keywords.commands import Choice
from kws_runtime.model.file import load_model
from kws_runtime.sensitivity import DEFAULT_SENSITIVITY, Sensitivity

HISTORY_SECONDS = 30.0
WARM_UP_SECONDS = 1.0  # of earlier audio, for a model that joins the stream
LONGEST_SECONDS, COMMAND_SECONDS = 15.0, 5.0
EVENT_LAG_SECONDS = 0.4  # from a command's end to its event

Keywords = str | Path | Sequence[str | Path]


def listen(
    keywords: Keywords | Detector,
    *,
    sensitivity: Sensitivity = DEFAULT_SENSITIVITY,
    model: str | Path = "default",
    language: str = "en",
    device: int | str | None = None,
    channel: int | None = None,
    playback: int | str | None = None,
    backlog_seconds: float = BACKLOG_SECONDS,
    on_notice: Callable[[str], object] | None = None,
) -> "Listener":
    """Open a microphone. Iterate over the result, with `for` or `async for`, to get each Detection.

    A Detector in place of `keywords` brings its own sensitivity, model and language, and is itself left untouched.
    `playback` is a monitor or loop-back source that records the loudspeaker, whose echo is then cancelled.
    `on_notice` hears of a lost, muted or clipping microphone and of dropped audio; by default they are logged.
    """
    if isinstance(keywords, Detector):
        detector = keywords.clone()
    else:
        detector = Detector(keywords, sensitivity=sensitivity, model=model, language=language)
    if playback is not None:
        load_speex()  # before any device is opened
    with ExitStack() as opened:
        rate, source = detector.sample_rate, None
        if playback is not None:  # which is often silent or clipped, and none the worse
            source = opened.enter_context(Microphone(playback, None, rate, backlog_seconds, lambda _: None))
        microphone = opened.enter_context(Microphone(device, channel, rate, backlog_seconds, on_notice))
        listener = Listener(detector, microphone, source)
        opened.pop_all()
    return listener


class Listener:
    """What `listen` returns. Times are seconds of audio heard, which leaves out any that was lost."""

    def __init__(self, detector: Detector, microphone: Microphone, playback: Microphone | None = None) -> None:
        self.detector = detector
        self.microphone = microphone
        self.sample_rate = detector.sample_rate
        self.latest_block: Samples = np.zeros(0, np.float32)
        self._history = History(round(HISTORY_SECONDS * self.sample_rate))
        self._detections: deque[Detection] = deque()
        self._stream_start = 0.0  # the detector starts afresh after each gap
        self._playback = Playback(playback, microphone) if playback else None
        self._echo = EchoCanceller(self.sample_rate) if playback else None
        self._pauses: list[list[float]] = []  # each one's start and end
        # Reading is mostly sleep, so hearing has a lock of its own. Locks are unfair, so readers first take a turn.
        self._turn, self._reading, self._hearing = threading.Lock(), threading.Lock(), threading.Lock()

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

    def listen_for(
        self,
        keywords: Keywords | Detector,
        sensitivity: Sensitivity | None = None,
        language: str | None = None,
        awake: bool | None = None,
    ) -> None:
        """Change the keywords, as `Detector.listen_for` does. Any thread may call it."""
        with self._hearing:
            self.detector.listen_for(keywords, sensitivity, language, awake)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No phrase that ends meanwhile is reported, then or later. Time goes on, and the audio is kept."""
        pause = [self._catch_up(), math.inf]
        with self._hearing:
            self._pauses = [each for each in self._pauses if each[1] > self.time - HISTORY_SECONDS] + [pause]
        try:
            yield
        finally:
            try:
                self._catch_up()
            finally:
                pause[1] = self.time + LINGER_SECONDS

    def utterance(
        self,
        detection: Detection,
        longest: float = LONGEST_SECONDS,
        pause: float = PAUSE_SECONDS,
        wait: float = WAIT_SECONDS,
    ) -> Samples:
        """The audio from the phrase's end until the speaker has stopped for `pause` seconds, and `longest` at most.

        It is empty if nobody begins to speak within `wait` seconds.
        """
        return finish(self._utterance(detection, longest, pause, wait))

    def command(
        self,
        commands: Keywords,
        seconds: float = COMMAND_SECONDS,
        after: Detection | None = None,
        sensitivity: Sensitivity = DEFAULT_SENSITIVITY,
    ) -> Detection | None:
        """Which of these is said within `seconds`, if any. They may be as short as "no".

        It listens from the end of `after`, or else from the latest audio heard. The keywords are heard meanwhile too.
        """
        return finish(self._command(commands, seconds, after, sensitivity))

    def audio(self, detection: Detection, before: float = 2.0, after: float = 0.0) -> Samples:
        """The audio from `before` seconds ahead of `detection` until `after` seconds past it, once it is heard."""
        start, end = self._span(detection, before, after)
        return _join(self._blocks(start, end))

    def follow(self, detection: Detection, before: float = 0.0) -> Iterator[Samples]:
        """Blocks from `before` seconds ahead of `detection` onwards, for as long as they are taken."""
        return self._blocks(self._span(detection, before, 0)[0])

    async def audio_async(self, detection: Detection, before: float = 2.0, after: float = 0.0) -> Samples:
        start, end = self._span(detection, before, after)
        return _join([block async for block in in_thread(self._blocks(start, end))])

    def follow_async(self, detection: Detection, before: float = 0.0) -> AsyncIterator[Samples]:
        return in_thread(self.follow(detection, before))

    async def utterance_async(
        self,
        detection: Detection,
        longest: float = LONGEST_SECONDS,
        pause: float = PAUSE_SECONDS,
        wait: float = WAIT_SECONDS,
    ) -> Samples:
        return await finish_in_thread(self._utterance(detection, longest, pause, wait))

    async def command_async(
        self,
        commands: Keywords,
        seconds: float = COMMAND_SECONDS,
        after: Detection | None = None,
        sensitivity: Sensitivity = DEFAULT_SENSITIVITY,
    ) -> Detection | None:
        return await finish_in_thread(self._command(commands, seconds, after, sensitivity))

    def close(self) -> None:
        """Release the microphone and end every loop over this listener. Any thread may call it."""
        self.microphone.close()
        if self._playback:
            self._playback.close()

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
        with self._turn:
            self._reading.acquire()
        try:
            wanted = None
            if whole_frame:
                wanted = round(min(self.detector.samples_until_frame, longest_wait * self.sample_rate))
            self._hear(block := self.microphone.read(wanted))
            if block is None and self.microphone.is_connected:  # what follows the gap waits too
                self._hear(self.microphone.read(wanted))
        finally:
            self._reading.release()

    def _catch_up(self) -> float:
        """Hear all that waits, and return the time."""
        if self.microphone.is_connected and not self.microphone.is_closed:
            self._advance(whole_frame=True, longest_wait=0)
        return self.time

    def _hear(self, block: Samples | None) -> None:
        """None is a gap."""
        is_gap, start, found = block is None, self._stream_start, []
        pair = self._playback and (self._playback.finish() if block is None else self._playback.pair(block))
        with self._hearing:
            if pair and self._echo:
                block = self._echo.cancel(*pair)
            self.latest_block = np.zeros(0, np.float32) if block is None else block
            if len(self.latest_block):
                self._history.append(self.latest_block)
                found = self.detector.process(self.latest_block)
            if is_gap and self.time > start:  # words from either side of it must not join into a phrase
                found, self._stream_start = found + self.detector.flush(), self.time
            if found:
                self._detections += self._reported(found, start, self.detector)

    def _reported(self, found: list[Detection], start: float, detector: Detector) -> list[Detection]:
        """The events of a stream that began at `start`, without those that were the device's own voice."""
        return [
            event
            for event in (each.moved(start, latest=self.time) for each in found)
            if not any(first < event.end <= last for first, last in self._pauses)
            and not (self._echo and self._echo.is_own(event, detector))
        ]

    def _utterance(self, detection: Detection, longest: float, pause: float, wait: float) -> Task[Samples]:
        _check_seconds(longest=longest, pause=pause, wait=wait)
        rate, blocks, end = self.sample_rate, [], None
        first, start = self._warm_up_span(detection.end)
        # The bundled model judges, since a keyword file has no part that could.
        endpointer = Endpointer(load_model("default"), rate, (start - first) / rate, pause, wait)
        for block in self._blocks(first, start + round(longest * rate)):
            blocks.append(block)
            if end := endpointer.end_in(block):
                break
            yield
        return _join(blocks)[start - first : end and round(end * rate)] if endpointer.has_begun else _join([])

    def _command(
        self, commands: Keywords, seconds: float, after: Detection | None, sensitivity: Sensitivity
    ) -> Task[Detection | None]:
        _check_seconds(seconds=seconds)
        rate, choice = self.sample_rate, Choice()
        first, start = self._warm_up_span(self.time if after is None else after.end)
        with self._hearing:
            detector, earlier = self.detector.clone(), self._history.read(first, start)
        detector.process(earlier)
        detector.listen_for(commands, sensitivity, awake=True)
        heard = start
        for block in self._blocks(start, start + round((seconds + EVENT_LAG_SECONDS) * rate)):
            found, heard = detector.process(block), heard + len(block)
            with self._hearing:
                found = self._reported(found, first / rate, detector)
            # The wake word's own event may still have been waiting.
            found = [each for each in found if (each.start + each.end) / 2 > start / rate]
            if choice.is_made(found, heard / rate):
                break
            yield
        return choice.best

    def _warm_up_span(self, time: float) -> tuple[int, int]:
        moment = self._kept(time)
        return max(self._history.start, moment - round(WARM_UP_SECONDS * self.sample_rate)), moment

    def _kept(self, time: float) -> int:
        """The place of that moment in the history."""
        if (moment := round(time * self.sample_rate)) < self._history.start:
            raise AudioError(f"Only the last {HISTORY_SECONDS:g} s of audio are kept. Ask for it sooner.")
        return moment

    def _span(self, detection: Detection, before: float, after: float) -> tuple[int, int]:
        if not (0 <= before <= HISTORY_SECONDS and 0 <= after < np.inf):
            raise AudioError(f"`before` must be from 0 to {HISTORY_SECONDS:g} seconds, and `after` 0 or more.")
        moment = self._kept(detection.time)
        start = max(self._history.start, moment - round(before * self.sample_rate))
        return start, moment + round(after * self.sample_rate)

    def _blocks(self, start: int, end: int | None = None) -> Iterator[Samples]:
        """Ends early, rather than wait, if the microphone goes away."""
        while end is None or start < end:
            if start < self._history.end:
                with self._hearing:
                    block = self._history.read(start, end)
                start += len(block)
                yield block
            elif self.microphone.is_connected and not self.microphone.is_closed:
                self._advance()
            else:
                return


def _join(blocks: Iterable[Samples]) -> Samples:
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def _check_seconds(**named: float) -> None:
    for name, value in named.items():
        if not (isinstance(value, Real) and 0 < value < math.inf):
            raise AudioError(f"`{name}` must be a number of seconds above 0, not {value!r}.")
