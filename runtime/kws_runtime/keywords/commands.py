"""Keywords as commands, for a device that is awake: a word is expected, so false alarms matter little."""

from dataclasses import replace

from kws_runtime.detection import Detection
from kws_runtime.keywords.loading import Loaded
from kws_runtime.keywords.rivals import Rivalry
from kws_runtime.keywords.set import KeywordSet
from kws_runtime.keywords.tables import NEAR_MISS

# How much each allowance grows. That against false alarms holds a short word back, and the other a long phrase.
FALSE_ALARM_GRANT, NEAR_MISS_GRANT = 0.45, 0.15
PATIENCE = 6  # steps; the start of one short word often passes for another
# A click or a breath can pass for a command too, but weakly. So one that scores less than this waits for a better.
SURE_SCORE, DOUBT_SECONDS = 0.9, 1.0


def as_commands(loaded: Loaded) -> Loaded:
    """The advice goes, since it warns of short words."""
    return Loaded([_lenient(each) for each in loaded.sets], loaded.keywords, (), are_commands=True)


def patient(rivalry: Rivalry) -> Rivalry:
    return rivalry._replace(patience=[steps and max(steps, PATIENCE) for steps in rivalry.patience])


class Choice:
    """The one command that a stream's events amount to."""

    best: Detection | None = None

    def is_made(self, detections: list[Detection], time: float) -> bool:
        """Take the events up to `time`. How they are grouped changes nothing."""
        for detection in detections:
            if self._is_settled(detection.time):
                break
            if not self.best or detection.score > self.best.score:
                self.best = detection
        return self._is_settled(time)

    def _is_settled(self, time: float) -> bool:
        return self.best is not None and (self.best.score >= SURE_SCORE or time >= self.best.time + DOUBT_SECONDS)


def _lenient(keyword_set: KeywordSet) -> KeywordSet:
    """A graph with no tables has to run as it stands."""
    model, tables = keyword_set.model, keyword_set.tables
    if not tables:
        return keyword_set
    lowest = model.field("word_slack") - model.field("allowance_offsets")[NEAR_MISS] - NEAR_MISS_GRANT
    cutoffs = (tables.cutoffs - FALSE_ALARM_GRANT).clip(lowest, tables.cutoffs)
    return replace(keyword_set, tables=replace(tables, cutoffs=cutoffs))
