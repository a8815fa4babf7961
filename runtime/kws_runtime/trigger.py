"""From scores to events: one an utterance, for the keyword that fits best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# A peak fires once nothing has beaten it for this long, which lets "lights off" overtake "lights on".
PATIENCE_SECONDS = 0.12
# A longer frame fires at once, unless the score is under this and the next frame could bring a better keyword.
SURE_SCORE = 0.8
# After an event its keyword rests, and so for a moment do the others, which heard the same words.
REST_SECONDS = 1.0
OTHERS_REST_SECONDS = 0.36


class Detection(NamedTuple):
    keyword: str
    time: float  # seconds of audio since the start or the last reset, at the moment of firing
    score: float  # the highest until then


class Trigger:
    """`update` needs to see only the frames with a score above its threshold, and all while `waiting`."""

    def __init__(self, keywords: Sequence[str], thresholds: np.ndarray, frame_seconds: float) -> None:
        self._keywords, self._thresholds, self._frame_seconds = keywords, thresholds, frame_seconds
        self._patience, self._rest, self._others_rest = (
            int(seconds / frame_seconds + 1e-6) for seconds in (PATIENCE_SECONDS, REST_SECONDS, OTHERS_REST_SECONDS)
        )
        self._sure_score = SURE_SCORE if np.isfinite(thresholds).sum() > 1 else 0.0
        self._resting_until = np.zeros(len(keywords), np.int64)
        self._best_keyword, self._best_score, self._due = 0, 0.0, 0
        self.waiting = False

    def update(self, frame: int, scores: np.ndarray) -> Detection | None:
        """Take the scores of frame number `frame`, counted from 1."""
        was_waiting = self.waiting
        for keyword in np.flatnonzero(scores > self._thresholds).tolist():
            if frame <= self._resting_until[keyword]:
                # A score has to fall before it can fire again.
                self._resting_until[keyword] = max(self._resting_until[keyword], frame + 1)
            elif not self.waiting or scores[keyword] > self._best_score:
                self._best_keyword, self._best_score = keyword, float(scores[keyword])
                is_in_doubt = not was_waiting and self._best_score < self._sure_score
                self.waiting, self._due = True, frame + max(self._patience, is_in_doubt)
        if not self.waiting or frame < self._due:
            return None
        self.waiting = False
        np.maximum(self._resting_until, frame + self._others_rest, out=self._resting_until)
        self._resting_until[self._best_keyword] = frame + self._rest - self._patience
        return Detection(self._keywords[self._best_keyword], round(frame * self._frame_seconds, 6), self._best_score)


def events(
    scores: np.ndarray, keywords: Sequence[str], thresholds: np.ndarray, frame_seconds: float
) -> list[Detection]:
    """What a detector with these thresholds would have fired on recorded (frames, keywords) scores."""
    trigger, found, frame = Trigger(keywords, thresholds, frame_seconds), [], 0
    silence = np.zeros(len(keywords), np.float32)
    for start in np.flatnonzero((scores > thresholds).any(1)).tolist():
        if start >= frame:
            frame = start
            while frame == start or trigger.waiting:
                frame += 1
                if event := trigger.update(frame, scores[frame - 1] if frame <= len(scores) else silence):
                    found.append(event)
    return found
