"""The detector: buffers one stream's audio into frames, steps the graph and reports events."""

import copy
from collections.abc import Collection, Iterable, Mapping
from numbers import Real

import numpy as np
import soxr
from numpy.typing import ArrayLike

from kws_runtime.errors import AudioError, KeywordError
from kws_runtime.keywords.loading import Keyword, load_keywords, longest_framed
from kws_runtime.samples import FLOAT32, INT16, checked
from kws_runtime.stepper import Stepper
from kws_runtime.trigger import Detection, Trigger

DEFAULT_SENSITIVITY = 0.5
LOWEST_RATE, HIGHEST_RATE = 8000, 384_000
FLUSH_SECONDS = 1.08  # silence enough for the model to finish a phrase and the trigger to fire
INT16_STEP = np.array(1 / 32768, np.float32)


class Detector:
    """Listens for keywords in one stream of audio. Use each from one thread at a time; `clone` makes more.

    A keyword is a phrase, a pronunciation such as "/HH EY/", or the path of a file from `kws train`, `kws enroll`
    or `kws export`. `sensitivity`, from 0 to 1, is one number or one for each keyword's name. `model` scores the
    typed and enrolled keywords: "default", "tiny" or a path.
    """

    thresholds: np.ndarray
    sample_rate: int
    frame_length: int  # samples a frame, at `sample_rate`
    frame_seconds: float
    steppers: list[Stepper]
    _thresholds: np.ndarray
    _lowest_threshold: float
    _model_rate: int
    _resampler: soxr.ResampleStream | None
    _frame: np.ndarray
    _scores: np.ndarray
    _score_view: memoryview
    _filled: int
    _room: int  # fewer samples than this, at `sample_rate`, cannot complete the frame
    _gathered: list[bytes]
    _gathered_type: np.dtype
    _frames: int

    def __init__(
        self,
        keywords: Keyword | Iterable[Keyword],
        sample_rate: int = 16000,
        sensitivity: float | Mapping[str, float] = DEFAULT_SENSITIVITY,
        model: Keyword = "default",
    ) -> None:
        self.engines, self.keywords = load_keywords(keywords, model)
        self.advice = tuple(advice for engine in self.engines for advice in engine.advice)
        # Scores are kept engine by engine, and shown in the order that the keywords were given.
        self._names = [name for engine in self.engines for name in engine.keywords]
        self._order = np.array([self._names.index(name) for name in self.keywords])
        defaults = [threshold for engine in self.engines for threshold in engine.thresholds]
        self._set_thresholds(shifted_thresholds(defaults, _sensitivities(sensitivity, self._names)))
        self._start_stream(sample_rate)

    def process(self, samples: ArrayLike | bytes) -> list[Detection]:
        """Advance by any number of samples, int16 or float, and return the events in them."""
        # Converting small chunks one by one would cost a live stream more than the model does, so they gather as bytes.
        if type(samples) is bytes and len(samples) % 2 == 0 and self._reserve(len(samples) // 2, INT16):
            self._gathered.append(samples)
            return []
        is_plain = type(samples) is np.ndarray and samples.dtype is INT16 and samples.ndim == 1
        audio: np.ndarray = samples if is_plain else checked(samples)  # type: ignore[assignment]
        if self._reserve(len(audio), audio.dtype):
            self._gathered.append(audio.tobytes())
            return []
        return self._advance(self._converted(audio), None)

    def scores(self, samples: ArrayLike | bytes) -> np.ndarray:
        """Advance likewise, and return float32 (frames, keywords) scores from 0 to 1."""
        return self.track(samples)[0]

    def track(self, samples: ArrayLike | bytes) -> tuple[np.ndarray, list[Detection]]:
        """Advance likewise, and return both."""
        audio = self._converted(checked(samples))
        scores = np.empty(((self._filled + len(audio)) // len(self._frame), len(self._names)), np.float32)
        detections = self._advance(audio, scores)
        return scores[:, self._order], detections

    def flush(self) -> list[Detection]:
        """End the stream: return the events of its last moments, and reset."""
        nothing = np.zeros(0, np.float32)
        detections = self._advance(self._converted(nothing), None)
        if self._resampler:
            detections += self._advance(self._resampler.resample_chunk(nothing, last=True), None)
        end = (self._frames * len(self._frame) + self._filled) / self._model_rate
        detections += self._advance(np.zeros(int(FLUSH_SECONDS * self._model_rate), np.float32), None)
        self.reset()
        return [detection._replace(time=min(detection.time, end)) for detection in detections]

    def reset(self) -> None:
        """Forget all audio, and count time from zero."""
        for stepper in self.steppers:
            stepper.reset()
        if self._resampler:
            self._resampler.clear()
        self._scores.fill(0)
        self._filled = self._frames = 0
        self._gathered, self._gathered_type, self._room = [], INT16, self.frame_length
        self._trigger = Trigger(self._names, self._thresholds, self.frame_seconds)

    def clone(self, sample_rate: int | None = None, only: Collection[str] | None = None) -> "Detector":
        """A detector for another stream that shares this one's loaded model. With `only`, no other keyword fires."""
        other = copy.copy(self)
        if only is not None:
            wanted = {only} if isinstance(only, str) else set(only)
            for name in wanted - set(self._names):
                raise KeywordError(f"{name!r} is not among: {', '.join(map(repr, self.keywords))}.")
            other._set_thresholds(np.where([name in wanted for name in self._names], self._thresholds, np.inf))
        other._start_stream(self.sample_rate if sample_rate is None else sample_rate)
        return other

    @property
    def latest_scores(self) -> np.ndarray:
        return self._scores[self._order]

    @property
    def samples_until_frame(self) -> int:
        """How many to read next. A resampler gives its output in bursts, so then it is a guess, of 10 ms or more."""
        return max(self._room, self.sample_rate // 100 if self._resampler else 1)

    def _set_thresholds(self, thresholds: np.ndarray) -> None:
        self._thresholds, self._lowest_threshold = thresholds, float(thresholds.min())
        self.thresholds = thresholds[self._order]

    def _start_stream(self, sample_rate: int) -> None:
        if not isinstance(sample_rate, Real) or not LOWEST_RATE <= sample_rate <= HIGHEST_RATE:
            raise AudioError(f"The sample rate must be from {LOWEST_RATE} to {HIGHEST_RATE} Hz, not {sample_rate!r}.")
        model = longest_framed(self.engines)
        self.sample_rate, self._model_rate = int(sample_rate), model.sample_rate
        self.frame_seconds = model.frame_length / model.sample_rate
        self.frame_length = round(self.frame_seconds * sample_rate)
        is_native = sample_rate == model.sample_rate
        self._resampler = None if is_native else soxr.ResampleStream(sample_rate, model.sample_rate, 1)
        self._frame = np.zeros(model.frame_length, np.float32)
        self._scores = np.zeros(len(self._names), np.float32)
        self._score_view = self._scores.data
        shares = np.split(self._scores, np.cumsum([len(engine.keywords) for engine in self.engines])[:-1])
        self.steppers = [
            Stepper(engine.session, self._frame, share) for engine, share in zip(self.engines, shares, strict=True)
        ]
        self.reset()

    def _reserve(self, count: int, kind: np.dtype) -> bool:
        """Count a chunk towards the frame, if it is of the gathered type and too short to complete it."""
        if 0 < count < self._room and kind is self._gathered_type:
            self._room -= count
            return True
        return False

    def _converted(self, audio: np.ndarray) -> np.ndarray:
        """The gathered samples and then `audio`, at the model's rate."""
        if self._gathered:
            parts = np.frombuffer(b"".join(self._gathered), self._gathered_type), audio
            audio = np.concatenate(parts if audio.dtype is self._gathered_type else [*map(_as_floats, parts)])
            self._gathered.clear()
        self._gathered_type = audio.dtype
        return self._resampler.resample_chunk(_as_floats(audio)) if self._resampler else audio

    def _advance(self, audio: np.ndarray, scores: np.ndarray | None) -> list[Detection]:
        """After a sleep, each slice and each call of `min` or `max` costs microseconds, so this avoids them."""
        frame, length, detections = self._frame, len(self._frame), []
        first_frame, taken, total = self._frames, 0, len(audio)
        while taken < total:
            count = total - taken if total - taken < length - self._filled else length - self._filled
            part = frame if count == length else frame[self._filled : self._filled + count]
            part[...] = audio if count == total else audio[taken : taken + count]
            if audio.dtype is not FLOAT32:
                np.multiply(part, INT16_STEP, part)
            self._filled, taken = (self._filled + count) % length, taken + count
            if self._filled:
                break
            for stepper in self.steppers:
                next(stepper.steps)()
            if scores is not None:
                scores[self._frames - first_frame] = self._scores
            self._frames += 1
            if self._may_fire() and (detection := self._trigger.update(self._frames, self._scores)):
                detections.append(detection)
        self._room = length - self._filled
        if self._resampler:
            self._room = int((self._room - self._resampler.delay()) * self.sample_rate / self._model_rate)
        return detections

    def _may_fire(self) -> bool:
        lowest = self._lowest_threshold
        for score in self._score_view:
            if score > lowest:
                return True
        return self._trigger.waiting


def _as_floats(audio: np.ndarray) -> np.ndarray:
    return audio if audio.dtype is FLOAT32 else audio * INT16_STEP


def shifted_thresholds(defaults: list[float], sensitivities: list[float]) -> np.ndarray:
    """Scores are calibrated so that false alarms grow with the odds of the sensitivity, for every keyword."""
    default, wanted = np.array(defaults), np.clip(sensitivities, 0.01, 0.99)
    return (default * (1 - wanted) / (default * (1 - wanted) + (1 - default) * wanted)).astype(np.float32)


def _sensitivities(sensitivity: float | Mapping[str, float], names: list[str]) -> list[float]:
    named = sensitivity if isinstance(sensitivity, Mapping) else dict.fromkeys(names, sensitivity)
    for name, value in named.items():
        if name not in names:
            raise KeywordError(f"A sensitivity is set for {name!r}, which is not among: {', '.join(map(repr, names))}.")
        if not isinstance(value, Real) or not 0 <= value <= 1:
            raise KeywordError(f"Sensitivity must be a number from 0 to 1, not {value!r}.")
    return [named.get(name, DEFAULT_SENSITIVITY) for name in names]
