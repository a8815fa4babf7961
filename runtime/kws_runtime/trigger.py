"""From scores to events: one an utterance, for the keyword that fits best. The C and web exports have the same rule."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kws_runtime.detection import Detection
from kws_runtime.keywords.rivals import PATIENCE, Rivalry
from kws_runtime.steps import STEP_SECONDS

END_LAG = 2  # steps from a phrase's end to its best score
OVERLAP = 3  # a phrase that starts more steps than this before another's end is the same utterance
USUAL_AGE = 25  # steps from a phrase's start to its crossing, where only scores were kept


class _Candidate(NamedTuple):
    """In steps since the stream began."""

    keyword: int
    score: float
    start: int
    end: int
    due: int


class Trigger:
    """`update` needs to see only the steps with a score above its threshold, and the one that is `due`."""

    def __init__(self, names: Sequence[str], thresholds: np.ndarray, rivalry: Rivalry) -> None:
        self._names, self._thresholds, (self._patience, self._ranks) = names, thresholds, rivalry
        self._best: _Candidate | None = None
        self.last_end = -(1 << 30)
        self.due = 0  # the step at which an event is to come, if any is

    def update(self, step: int, scores: np.ndarray, ages: np.ndarray) -> list[Detection]:
        """Take step number `step`, counted from 1. `ages` are the steps since each keyword's phrase began."""
        found: list[Detection] = []
        for keyword in np.flatnonzero(scores > self._thresholds).tolist():
            start, best = step - int(ages[keyword]), self._best
            if start < self.last_end - OVERLAP:
                continue
            if best and start >= best.end - OVERLAP and start > best.start + OVERLAP:
                found, best = found + self.fire(step), None
            new = _Candidate(keyword, float(scores[keyword]), start, step - END_LAG, step + self._patience[keyword])
            if not best or (self._ranks[keyword], new.score) > (self._ranks[best.keyword], best.score):
                self._best = new._replace(due=best.due) if best and best.keyword == keyword else new
                self.due = self._best.due
        return found + self.fire(step) if self._best and step >= self.due else found

    def fire(self, step: int) -> list[Detection]:
        """The event that is waiting, if there is one."""
        best, self._best, self.due = self._best, None, 0
        if not best:
            return []
        self.last_end = best.end
        time, start, end = (round(max(each, 0) * STEP_SECONDS, 6) for each in (step, best.start, best.end))
        return [Detection(self._names[best.keyword], time, best.score, start, end)]

    def run(self, before: int, scores: np.ndarray, ages: np.ndarray) -> list[Detection]:
        """Take the (steps, keywords) that follow step number `before`."""
        found = []
        for row in [*np.flatnonzero((scores > self._thresholds).any(1)).tolist(), len(scores)]:
            if 0 < self.due <= before + row:
                found += self.fire(self.due)
            if row < len(scores):
                found += self.update(before + row + 1, scores[row], ages[row])
        return found

    def go_on_from(self, earlier: "Trigger") -> None:
        """What `earlier` has heard is not to fire twice. An event that waits there moves here, if its keyword does."""
        self.last_end, best = earlier.last_end, earlier._best
        if best and (name := earlier._names[best.keyword]) in self._names:
            self._best, self.due, earlier._best = best._replace(keyword=self._names.index(name)), best.due, None
        elif best:
            self.last_end = best.end


class SeparateTriggers:
    """A trigger for each keyword, so that none competes with another. It stands in for a `Trigger`."""

    def __init__(self, names: Sequence[str], thresholds: np.ndarray, rivalry: Rivalry) -> None:
        self._thresholds, self.due = thresholds, 0
        self._triggers = {
            name: Trigger([name], thresholds[at : at + 1], Rivalry([rivalry.patience[at]], [0]))
            for at, name in enumerate(names)
        }

    def fire(self, step: int) -> list[Detection]:
        self.due = 0
        return [event for trigger in self._triggers.values() for event in trigger.fire(step)]

    def run(self, before: int, scores: np.ndarray, ages: np.ndarray) -> list[Detection]:
        found, are_high = [], np.any(scores > self._thresholds, 0)
        for at, trigger in enumerate(self._triggers.values()):
            if are_high[at] or trigger.due:
                found += trigger.run(before, scores[:, at : at + 1], ages[:, at : at + 1])
        self.due = min((trigger.due for trigger in self._triggers.values() if trigger.due), default=0)
        return sorted(found, key=lambda event: event.time)

    def go_on_from(self, earlier: "SeparateTriggers") -> None:
        for name in self._triggers.keys() & earlier._triggers.keys():
            self._triggers[name].go_on_from(earlier._triggers[name])
        self.due = min((trigger.due for trigger in self._triggers.values() if trigger.due), default=0)


def events(scores: np.ndarray, names: Sequence[str], thresholds: np.ndarray) -> list[Detection]:
    """What unrelated keywords with these thresholds would fire on recorded (steps, keywords) scores."""
    steps = np.arange(len(scores), dtype=np.int32)[:, None]
    ages = USUAL_AGE + steps - np.maximum.accumulate(np.where(scores > thresholds, 0, steps + 1), 0)
    trigger = Trigger(names, thresholds, Rivalry([PATIENCE] * len(names), [0] * len(names)))
    return trigger.run(0, scores, ages) + trigger.fire(trigger.due)
