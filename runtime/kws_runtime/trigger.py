"""From scores to events: one an utterance, for the keyword that fits best. The C and web exports have the same rule."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from kws_runtime.detection import Detection
from kws_runtime.keywords.rivals import PATIENCE, Rivalry
from kws_runtime.steps import STEP_SECONDS

END_LAG = 2  # steps from a phrase's end to its best score
OVERLAP = 3  # a phrase that starts more steps than this before another's end is the same utterance
MOST_WAITING = 2
USUAL_AGE = 25  # steps from a phrase's start to its crossing, where only scores were kept


class _Candidate(NamedTuple):
    """In steps since the stream began."""

    keyword: int
    score: float
    start: int
    end: int
    due: int


class Trigger:
    """The best keyword of an utterance waits, and beside it that of the next, since one longer phrase may hold both."""

    def __init__(self, names: Sequence[str], thresholds: np.ndarray, rivalry: Rivalry) -> None:
        self._names, self._thresholds, (self._patience, self._ranks) = names, thresholds, rivalry
        self._waiting: list[_Candidate] = []
        self.last_end = -(1 << 30)
        self.due = 0  # the step at which an event is to come, if any is

    def update(self, step: int, scores: np.ndarray, ages: np.ndarray) -> list[Detection]:
        """Take step number `step`, counted from 1. `ages` are the steps since each keyword's phrase began."""
        found, waiting = list[Detection](), self._waiting
        for keyword in np.flatnonzero(scores > self._thresholds).tolist():
            start, score = step - int(ages[keyword]), float(scores[keyword])
            if start < self.last_end - OVERLAP:
                continue
            place = len(list(takewhile(partial(_is_before, start=start), waiting)))
            if place == MOST_WAITING:
                found.append(self._fire_first(step))
                place -= 1
            rival = waiting[place] if place < len(waiting) else None
            if not rival or (self._ranks[keyword], score) > (self._ranks[rival.keyword], rival.score):
                due = rival.due if rival and rival.keyword == keyword else step + self._patience[keyword]
                waiting[place:] = [_Candidate(keyword, score, start, step - END_LAG, due)]
        self._set_due()
        while 0 < self.due <= step:
            found.append(self._fire_first(step))
        return found

    def fire(self, step: int) -> list[Detection]:
        """The events that are waiting."""
        return [self._fire_first(step) for _ in range(len(self._waiting))]

    def run(self, before: int, scores: np.ndarray, ages: np.ndarray) -> list[Detection]:
        """Take the (steps, keywords) that follow step number `before`."""
        found = []
        for row in [*np.flatnonzero((scores > self._thresholds).any(1)).tolist(), len(scores)]:
            while 0 < self.due <= before + row:
                found.append(self._fire_first(self.due))
            if row < len(scores):
                found += self.update(before + row + 1, scores[row], ages[row])
        return found

    def go_on_from(self, earlier: "Trigger") -> None:
        """What `earlier` has heard is not to fire twice. Events that wait there move here, if their keywords do."""
        self.last_end, names = earlier.last_end, [earlier._names[each.keyword] for each in earlier._waiting]
        if set(names) <= set(self._names):
            moved = zip(earlier._waiting, map(self._names.index, names), strict=True)
            self._waiting, earlier._waiting = [each._replace(keyword=keyword) for each, keyword in moved], []
            self._set_due()
        else:
            self.last_end = earlier._waiting[-1].end

    def _fire_first(self, step: int) -> Detection:
        best = self._waiting.pop(0)
        self.last_end = best.end
        self._set_due()
        time, start, end = (round(max(each, 0) * STEP_SECONDS, 6) for each in (step, best.start, best.end))
        return Detection(self._names[best.keyword], time, best.score, start, end)

    def _set_due(self) -> None:
        self.due = min((each.due for each in self._waiting), default=0)


def _is_before(candidate: _Candidate, start: int) -> bool:
    """Whether a phrase that starts then is a later utterance."""
    return start >= candidate.end - OVERLAP and start > candidate.start + OVERLAP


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
