"""Plays files end to end through a detector, and keeps the scores."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kws.evaluation.alarms import Alarms, event_times
from kws.evaluation.endpoint import Sounds
from kws_runtime.audio.files import read_audio, stream_audio
from kws_runtime.detector import FLUSH_SECONDS, Detector
from kws_runtime.errors import AudioError
from kws_runtime.steps import STEP_SECONDS

STEPS_A_BATCH = 4096
STEPS_KEPT, FEWEST_KEPT_A_KEYWORD = 1_000_000, 4096


@dataclass(frozen=True)
class Recording:
    path: Path
    start: float  # seconds into its group, as is `end`
    end: float
    sounds: Sounds


@dataclass(frozen=True)
class ScoredGroup:
    """One keyword's recordings in one condition, and its scores on them."""

    recordings: list[Recording]
    scores: np.ndarray

    def first_events(self, threshold: float) -> np.ndarray:
        """The time of the first event inside each recording, or NaN where it was missed."""
        starts, ends = np.array([(recording.start, recording.end) for recording in self.recordings]).T
        # As in `Detector.flush`, an event just after the last sample counts as at it.
        times = np.append(np.minimum(event_times(self.scores, threshold), ends[-1]), np.inf)
        following = times[np.searchsorted(times, starts, "right")]
        return np.where(following <= ends, following, np.nan)

    def peak(self, recording: Recording) -> float:
        first, last = (int(seconds / STEP_SECONDS) for seconds in (recording.start, recording.end))
        return float(self.scores[first : None if recording is self.recordings[-1] else last].max(initial=0))


class Player:
    """`on_file` is called after each file. One that cannot be read adds to `problems`, and the others go on."""

    def __init__(self, detector: Detector, on_file: Callable[[Path], object] = lambda path: None) -> None:
        self.detector, self._on_file = detector, on_file
        self.problems: list[str] = []

    def background(self, paths: Iterable[Path]) -> tuple[dict[str, Alarms], float]:
        """Every keyword's alarms, and the hours played."""
        detector, played = self.detector, 0
        capacity = max(FEWEST_KEPT_A_KEYWORD, STEPS_KEPT // len(detector.keywords))
        alarms = [Alarms(float(threshold), capacity) for threshold in detector.thresholds]
        batch: list[np.ndarray] = []
        waiting = 0
        detector.reset()
        for path in paths:
            try:
                for block in stream_audio(path, detector.sample_rate):
                    batch.append(self._scores(path, block))
                    played, waiting = played + len(block), waiting + len(batch[-1])
                    if waiting >= STEPS_A_BATCH:
                        _share_out(batch, alarms)
                        batch, waiting = [], 0
            except AudioError as error:
                self.problems.append(str(error))
            self._on_file(path)
        _share_out([*batch, self._silence(FLUSH_SECONDS)], alarms)
        return dict(zip(detector.keywords, alarms, strict=True)), played / detector.sample_rate / 3600

    def group(self, keyword: str, paths: Iterable[Path], gap: float) -> ScoredGroup:
        """Each recording is lengthened by `gap` seconds of silence, or by more if it stops too soon for its event."""
        rate, column = self.detector.sample_rate, self.detector.keywords.index(keyword)
        recordings, scores, played = [], [], 0
        self.detector.reset()
        for path in paths:
            try:
                samples = read_audio(path, rate)
                if not len(samples):
                    raise AudioError(f"{path} holds no samples.")
                sounds = Sounds.find(samples)
                padded = np.pad(samples, (0, round(max(gap, sounds.missing_tail) * rate)))
                scores.append(self._scores(path, padded)[:, column].copy())
            except AudioError as error:
                self.problems.append(str(error))
            else:
                start = played / rate
                played += len(padded)
                recordings.append(Recording(path, start, played / rate, sounds))
            self._on_file(path)
        scores.append(self._silence(FLUSH_SECONDS)[:, column])
        return ScoredGroup(recordings, np.concatenate(scores))

    def _scores(self, path: Path, samples: np.ndarray) -> np.ndarray:
        try:
            return self.detector.scores(samples)
        except AudioError as error:
            raise AudioError(f"{path}: {error}") from None

    def _silence(self, seconds: float) -> np.ndarray:
        return self.detector.scores(np.zeros(int(seconds * self.detector.sample_rate), np.float32))


def _share_out(batch: list[np.ndarray], alarms: list[Alarms]) -> None:
    for keyword_alarms, scores in zip(alarms, np.concatenate(batch).T, strict=True):
        keyword_alarms.add(scores)
