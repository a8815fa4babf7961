"""The detector: buffers one stream's audio into frames, steps the graph and reports events."""

import copy
from collections.abc import Collection, Iterable, Mapping
from numbers import Real

import numpy as np
import soxr
from numpy.typing import ArrayLike

from kws_runtime.errors import AudioError, KeywordError
from kws_runtime.keywords import Keyword, load_keywords, longest_framed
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
    _scaled: int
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
        return self._advance(self._converted(samples), None)

    def scores(self, samples: ArrayLike | bytes) -> np.ndarray:
        """Advance likewise, and return float32 (frames, keywords) scores from 0 to 1."""
        return self.track(samples)[0]

    def track(self, samples: ArrayLike | bytes) -> tuple[np.ndarray, list[Detection]]:
        """Advance likewise, and return both."""
        audio = self._converted(samples)
        scores = np.empty(((self._filled + len(audio)) // len(self._frame), len(self._names)), np.float32)
        detections = self._advance(audio, scores)
        return scores[:, self._order], detections

    def flush(self) -> list[Detection]:
        """End the stream: return the events of its last moments, and reset."""
        detections = []
        if self._resampler:
            detections += self._advance(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True), None)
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
        self._filled = self._scaled = self._frames = 0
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
        """At `sample_rate`. Fewer than this bring no new score or event."""
        held_back = self._resampler.delay() if self._resampler else 0
        return int((len(self._frame) - self._filled - held_back) * self.sample_rate / self._model_rate)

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

    def _converted(self, samples: ArrayLike | bytes) -> np.ndarray:
        """Checked samples at the model's rate."""
        is_plain = type(samples) is np.ndarray and samples.dtype is INT16 and samples.ndim == 1
        audio = samples if is_plain else checked(samples)
        if self._resampler is None:
            return audio  # type: ignore[return-value]
        return self._resampler.resample_chunk(audio if audio.dtype is FLOAT32 else audio * INT16_STEP)  # type: ignore

    def _advance(self, audio: np.ndarray, scores: np.ndarray | None) -> list[Detection]:
        """After a sleep, each slice and each call of `min` or `max` costs microseconds, so this avoids them."""
        frame, length, detections = self._frame, len(self._frame), []
        first_frame, taken, total = self._frames, 0, len(audio)
        while taken < total:
            start = self._filled
            count = total - taken if total - taken < length - start else length - start
            end = start + count
            piece = audio if count == total else audio[taken : taken + count]
            if count == length:
                frame[...] = piece
            else:
                frame[start:end] = piece
            if audio.dtype is FLOAT32:
                self._scale_until(start)
                self._scaled = end
            self._filled, taken = end, taken + count
            if end < length:
                break
            self._scale_until(end)
            self._filled = self._scaled = 0
            for stepper in self.steppers:
                next(stepper.steps)()
            if scores is not None:
                scores[self._frames - first_frame] = self._scores
            self._frames += 1
            if self._may_fire() and (detection := self._trigger.update(self._frames, self._scores)):
                detections.append(detection)
        return detections

    def _may_fire(self) -> bool:
        lowest = self._lowest_threshold
        for score in self._score_view:
            if score > lowest:
                return True
        return self._trigger.waiting

    def _scale_until(self, end: int) -> None:
        """int16 samples are brought to ±1 once a frame, which costs far less than once a chunk."""
        if self._scaled < end:
            part = self._frame if end - self._scaled == len(self._frame) else self._frame[self._scaled : end]
            np.multiply(part, INT16_STEP, part)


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
