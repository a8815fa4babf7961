"""Running a model of format 1 or 2, with the trigger that its thresholds were set for."""

import numpy as np

from kws_runtime.keywords.set import KeywordSet
from kws_runtime.stepper import Stepper

PATIENCE_STEPS, REST_STEPS, OTHERS_REST_STEPS = 3, 25, 9
SURE_SCORE = 0.8
AGE = 14  # steps; these models do not say where a phrase began


class FrameScoring:
    """As `Scoring`, but `scores` is zero except at each event, and `shown` holds a frame's score until the next."""

    def __init__(
        self,
        keyword_set: KeywordSet,
        audio: np.ndarray,
        thresholds: np.ndarray,
        frame_steps: int,
        has_rivals: bool,
        each: bool,
    ) -> None:
        self.keyword_set, self._thresholds, self._frame_steps = keyword_set, thresholds, frame_steps
        self.scores, self.shown = (np.zeros((len(audio), len(thresholds)), np.float32) for _ in range(2))
        self.ages, self._own_steps = np.full_like(self.scores, AGE), keyword_set.steps_a_call
        frames = audio.reshape(len(audio) // self._own_steps, -1)
        self._by_frame = np.zeros((len(frames), len(thresholds)), np.float32)
        self.stepper = Stepper(keyword_set.session, frames, {"scores": self._by_frame})
        self._sure_score = SURE_SCORE if has_rivals else 0.0
        self._rivals = [slice(at, at + 1) for at in range(len(thresholds))] if each else [slice(None)]
        self.reset()

    def reset(self) -> None:
        self.stepper.reset()
        self._held = np.zeros_like(self.scores[0])
        self._triggers = [_Trigger(self._thresholds[own], self._frame_steps, self._sure_score) for own in self._rivals]

    def run(self, steps: int) -> None:
        self.stepper.run(steps // self._own_steps)
        self.scores[:steps] = 0
        for end in range(self._frame_steps, steps + 1, self._frame_steps):
            start = end - self._frame_steps
            self.shown[start:end] = self._held
            self.shown[end - 1] = self._held = self._by_frame[start // self._own_steps : end // self._own_steps].max(0)
            for own, trigger in zip(self._rivals, self._triggers, strict=True):
                if trigger.fires(self._held[own]):
                    self.scores[end - 1, own][trigger.best] = trigger.best_score

    def horizon(self) -> int:
        return 1

    def go_on_from(self, earlier: "FrameScoring") -> None:
        if earlier.keyword_set.model.graph != self.keyword_set.model.graph:
            return
        self.stepper.go_on_from(earlier.stepper)
        self._held = earlier._held
        for trigger, before in zip(self._triggers, earlier._triggers, strict=True):
            trigger.go_on_from(before)


class _Trigger:
    def __init__(self, thresholds: np.ndarray, frame_steps: int, sure_score: float) -> None:
        self._thresholds, self._sure_score = thresholds, sure_score
        self._patience, self._rest, self._others_rest = (
            steps // frame_steps for steps in (PATIENCE_STEPS, REST_STEPS, OTHERS_REST_STEPS)
        )
        self._resting_until = np.zeros(len(thresholds), np.int64)
        self._frame = self._due = self.best = 0
        self.best_score = 0.0

    def go_on_from(self, earlier: "_Trigger") -> None:
        self._resting_until, self._frame, self._due = earlier._resting_until, earlier._frame, earlier._due
        self.best, self.best_score = earlier.best, earlier.best_score

    def fires(self, scores: np.ndarray) -> bool:
        self._frame = frame = self._frame + 1
        was_waiting = self._due > 0
        for keyword in np.flatnonzero(scores > self._thresholds).tolist():
            if frame <= self._resting_until[keyword]:
                self._resting_until[keyword] = max(self._resting_until[keyword], frame + 1)
            elif not self._due or scores[keyword] > self.best_score:
                self.best, self.best_score = keyword, float(scores[keyword])
                self._due = frame + max(self._patience, not was_waiting and self.best_score < self._sure_score)
        if not self._due or frame < self._due:
            return False
        self._due = 0
        np.maximum(self._resting_until, frame + self._others_rest, out=self._resting_until)
        self._resting_until[self.best] = frame + self._rest - self._patience
        return True
