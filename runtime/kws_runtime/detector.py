"""The detector: one stream's audio through framing, scoring and the trigger."""

import copy
import math
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache, partial
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from kws_runtime.detection import Detection
from kws_runtime.echo import EchoCanceller
from kws_runtime.errors import KeywordError
from kws_runtime.framing import Framer
from kws_runtime.keywords.commands import as_commands, patient
from kws_runtime.keywords.loading import Given, Loaded, file_versions, listed, load_keywords
from kws_runtime.keywords.rivals import Rivalry, no_rivalry, rivalry
from kws_runtime.keywords.set import KeywordSet
from kws_runtime.legacy.scoring import FrameScoring
from kws_runtime.samples import INT16, checked
from kws_runtime.scoring import Scoring
from kws_runtime.sensitivity import DEFAULT_SENSITIVITY, Sensitivity, sensitivities, shifted_thresholds
from kws_runtime.steps import SAMPLE_RATE, STEP_LENGTH, STEP_SECONDS
from kws_runtime.trigger import SeparateTriggers, Trigger

FLUSH_SECONDS = 1.08  # silence enough for a model to finish a phrase
LISTS_KEPT = 16
_NOTHING = np.zeros(0, np.float32)
_ndarray = np.ndarray


class Detector:
    """Listens for keywords in one stream of audio. Use each from one thread at a time; `clone` makes more.

    A keyword is a phrase, a pronunciation such as "/HH EY/", or the path of a file from `kws train`, `kws enroll`
    or `kws export`. `sensitivity`, from 0 to 1, is one number or one for each keyword's name. `model` scores the
    typed and enrolled keywords: "default", "tiny" or a path. `language` is that of phrases with no prefix like "es:".
    With `each`, keywords do not compete: every one fires as it would alone, so one utterance may give several events.
    With `awake` they are commands, for the seconds after a wake word: one syllable is enough, but false alarms abound.
    """

    frame_seconds = STEP_SECONDS  # of each row of scores
    frame_length: int  # the same in samples, at `sample_rate`
    keywords: tuple[str, ...]
    languages: tuple[str, ...]
    advice: tuple[str, ...]
    keyword_sets: list[KeywordSet]
    rivalry: Rivalry
    scorings: list[Scoring | FrameScoring]
    _trigger: Trigger | SeparateTriggers
    _framer: Framer
    _echo: EchoCanceller | None  # from the first playback on
    _steps: int  # scored since the start
    _latest_steps: int  # in the last call of the graphs
    _early: list[Detection]  # found by `listen_for`, for the next call to return

    def __init__(
        self,
        keywords: Given | Iterable[Given],
        sample_rate: int = 16000,
        sensitivity: Sensitivity = DEFAULT_SENSITIVITY,
        model: str | PathLike[str] = "default",
        language: str = "en",
        each: bool = False,
        awake: bool = False,
    ) -> None:
        self._load = lru_cache(LISTS_KEPT)(partial(_load, model=model))
        self._sensitivity, self._language, self._each, self._awake = sensitivity, language, each, awake
        self._choose(*self._prepare(keywords, sensitivity, language, awake))
        self._start_stream(sample_rate)

    def process(self, samples: ArrayLike | bytes, playback: ArrayLike | bytes | None = None) -> list[Detection]:
        """Advance by any number of samples, int16 or float, and return the events in them.

        `playback` is what the loudspeaker was given meanwhile, of the same length. Its echo is cancelled.
        """
        # After a sleep every line costs microseconds, so the usual chunks take as few as can be.
        if playback is not None or self._echo:
            return self._not_own(self._gather(self._without_echo(samples, playback)))
        framer = self._framer
        if type(samples) is bytes:
            if 0 < (size := len(samples)) < 2 * framer.room and framer.kind is INT16 and not size & 1:
                framer.room -= size >> 1
                framer.gathered.append(samples)
                return []
        elif type(samples) is _ndarray and samples.dtype is INT16 is framer.kind and samples.ndim == 1:  # noqa: SIM102
            if 0 < (size := len(samples)) < framer.room:
                framer.room -= size
                framer.gathered.append(samples.tobytes())
                return []
        return self._gather(checked(samples))

    def scores(self, samples: ArrayLike | bytes, playback: ArrayLike | bytes | None = None) -> np.ndarray:
        """Advance likewise, and return float32 (steps, keywords) scores from 0 to 1."""
        return self.track(samples, playback)[0]

    def track(
        self, samples: ArrayLike | bytes, playback: ArrayLike | bytes | None = None
    ) -> tuple[np.ndarray, list[Detection]]:
        """Advance likewise, and return both."""
        audio, rows = self._without_echo(samples, playback), [np.zeros((0, len(self.keywords)), np.float32)]
        detections = self._advance(_NOTHING) if self._framer.gathered else []
        detections += self._advance(audio, rows)
        return np.concatenate(rows), self._not_own(detections)

    def flush(self) -> list[Detection]:
        """End the stream: return the events of its last moments, and reset."""
        detections = self._advance(self._echo.finish() if self._echo else _NOTHING, last=True)
        end = self._seconds()
        detections += self._score(np.zeros(round(FLUSH_SECONDS * SAMPLE_RATE), np.float32))
        detections = self._not_own(detections + self._trigger.fire(self._steps))
        self.reset()
        return [detection.moved(0, latest=end) for detection in detections]

    def reset(self) -> None:
        """Forget all audio, and count time from zero."""
        for part in (self._framer, *self.scorings):
            part.reset()
        self._steps, self._latest_steps, self._early, self._echo = 0, 0, [], None
        self._start_trigger()
        self._framer.wait_for(1)

    def clone(self, sample_rate: int | None = None, only: Collection[str] | None = None) -> "Detector":
        """A detector for another stream that shares this one's loaded model. With `only`, no other keyword fires."""
        other = copy.copy(self)
        if only is not None:
            wanted = {only} if isinstance(only, str) else set(only)
            for name in wanted - set(self.keywords):
                raise KeywordError(f"{name!r} is not among: {', '.join(map(repr, self.keywords))}.")
            other._choose(self._loaded, np.where([name in wanted for name in self.keywords], self.thresholds, np.inf))
        other._start_stream(self.sample_rate if sample_rate is None else sample_rate)
        return other

    def listen_for(
        self,
        keywords: "Given | Iterable[Given] | Detector",
        sensitivity: Sensitivity | None = None,
        language: str | None = None,
        awake: bool | None = None,
    ) -> None:
        """Change the keywords, with no audio or time lost. What is not given is as the detector was made.

        Another detector gives its keywords and thresholds, so that many streams can share one loading.
        """
        if not isinstance(keywords, Detector):
            awake = self._awake if awake is None else awake
            prepared = self._prepare(keywords, sensitivity, language or self._language, awake)
        elif sensitivity is None and language is None and awake is None:
            prepared = keywords._loaded, keywords.thresholds
        else:
            raise KeywordError("A detector brings its own sensitivity, language and `awake`. Set them there.")
        early, earlier, earlier_trigger = self._advance(_NOTHING), self.scorings, self._trigger
        self._choose(*prepared)
        self._start_scoring()
        for scoring in self.scorings:
            for each in earlier:
                scoring.go_on_from(each)  # type: ignore[arg-type]
        self._start_trigger()
        self._trigger.go_on_from(earlier_trigger)  # type: ignore[arg-type]
        self._early, self._latest_steps, self._framer.room = early + earlier_trigger.fire(self._steps), 0, 0

    @property
    def sample_rate(self) -> int:
        """Read-only: `clone` takes another."""
        return self._framer.sample_rate

    @property
    def sensitivity(self) -> Sensitivity:
        """As the detector was made. Read-only: `listen_for` takes another."""
        return self._sensitivity

    @property
    def thresholds(self) -> np.ndarray:
        """Read-only: they follow from the sensitivity."""
        return self._thresholds

    @property
    def latest_scores(self) -> np.ndarray:
        """Each keyword's highest, over the steps that were last scored together."""
        return self._columns("shown", self._latest_steps).max(0, initial=0)

    @property
    def samples_until_frame(self) -> int:
        """How many to read next: few when a keyword may be about to end, and many when none is near."""
        return max(self._framer.room, 1)

    def _prepare(
        self, keywords: Given | Iterable[Given], sensitivity: Sensitivity | None, language: str, awake: bool
    ) -> tuple[Loaded, np.ndarray]:
        given = listed(keywords)
        loaded = self._load(given, language, awake, file_versions(given))  # type: ignore[arg-type]
        names = [keyword.name for keyword in loaded.keywords]
        if sensitivity is None:
            own = self._sensitivity
            sensitivity = {name: own[name] for name in names if name in own} if isinstance(own, Mapping) else own
        defaults = [keyword.threshold for keyword in loaded.keywords]
        return loaded, shifted_thresholds(defaults, sensitivities(sensitivity, names))

    def _choose(self, loaded: Loaded, thresholds: np.ndarray) -> None:
        self._loaded, self.keyword_sets, self.advice = loaded, loaded.sets, loaded.advice
        self.keywords = tuple(keyword.name for keyword in loaded.keywords)
        self.languages = tuple(keyword.language for keyword in loaded.keywords)
        thresholds.flags.writeable = False
        self._thresholds, self._lowest_threshold = thresholds, thresholds.min()
        can_fire = tuple(np.isfinite(thresholds).tolist())
        self.rivalry = no_rivalry(loaded.keywords) if self._each else rivalry(loaded.keywords, can_fire)
        if loaded.are_commands:
            self.rivalry = patient(self.rivalry)

    def _start_stream(self, sample_rate: int) -> None:
        self._framer = Framer(sample_rate)
        self.frame_length = round(STEP_SECONDS * sample_rate)
        self._start_scoring()
        self.reset()

    def _start_trigger(self) -> None:
        self._trigger = (SeparateTriggers if self._each else Trigger)(self.keywords, self.thresholds, self.rivalry)

    def _start_scoring(self) -> None:
        multiple = math.lcm(*(each.steps_a_call for each in self.keyword_sets))
        self._framer.set_multiple(multiple)
        places = {name: place for place, name in enumerate(self.keywords)}
        by_set = [[places[name] for name in each.names] for each in self.keyword_sets]
        audio, has_rivals = self._framer.audio, np.isfinite(self.thresholds).sum() > 1 and not self._each
        self.scorings = [
            FrameScoring(each, audio, self.thresholds[own], multiple, has_rivals, self._each)
            if each.model.is_legacy
            else Scoring(each, audio, self.thresholds[own])
            for each, own in zip(self.keyword_sets, by_set, strict=True)
        ]
        self._order = np.argsort(np.concatenate(by_set))

    def _without_echo(self, samples: ArrayLike | bytes, playback: ArrayLike | bytes | None) -> np.ndarray:
        audio, played = checked(samples), None if playback is None else checked(playback)
        if played is not None and not self._echo:
            self._early, self._framer.room = self._advance(_NOTHING), 0
            self._echo = EchoCanceller(self.sample_rate, self._seconds())
        return self._echo.cancel(audio, played) if self._echo else audio

    def _not_own(self, detections: list[Detection]) -> list[Detection]:
        return [each for each in detections if not (self._echo and self._echo.is_own(each, self))]

    def _seconds(self) -> float:
        return (self._steps * STEP_LENGTH + self._framer.filled) / SAMPLE_RATE

    def _gather(self, audio: np.ndarray) -> list[Detection]:
        framer = self._framer
        if 0 < (count := len(audio)) < framer.room and audio.dtype is framer.kind:
            framer.room -= count
            framer.gathered.append(audio.tobytes())
            return []
        return self._advance(audio)

    def _advance(self, audio: np.ndarray, rows: list[np.ndarray] | None = None, last: bool = False) -> list[Detection]:
        detections, self._early = self._early + self._score(self._framer.convert(audio, last), rows), []
        wait = self._trigger.due - self._steps if self._trigger.due else 1 << 30
        for scoring in self.scorings:
            if (horizon := scoring.horizon()) < wait:
                wait = horizon
        self._framer.wait_for(wait)
        return detections

    def _score(self, converted: np.ndarray, rows: list[np.ndarray] | None = None) -> list[Detection]:
        detections = []
        for steps in self._framer.fill(converted):
            may_fire = self._trigger.due
            for scoring in self.scorings:
                scoring.run(steps)
                scores = scoring.scores[:steps]
                may_fire = may_fire or scores.item(scores.argmax()) > self._lowest_threshold
            if may_fire:
                scores, ages = self._columns("scores", steps), self._columns("ages", steps)
                detections += self._trigger.run(self._steps, scores, ages)
            if rows is not None:
                rows.append(self._columns("shown", steps))
            self._steps, self._latest_steps = self._steps + steps, steps
        return detections

    def _columns(self, name: str, steps: int) -> np.ndarray:
        """One of the scorings' arrays, with the keywords in the order that they were given."""
        return np.concatenate([getattr(scoring, name)[:steps] for scoring in self.scorings], 1)[:, self._order]


def _load(
    given: tuple[Given, ...], language: str, awake: bool, _versions: object, model: str | PathLike[str]
) -> Loaded:
    loaded = load_keywords(given, model, language)
    return as_commands(loaded) if awake else loaded
