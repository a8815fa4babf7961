"""Where the phrase in a recording ends, judged from its energy."""

from dataclasses import dataclass

import numpy as np

from kws_runtime.audio.channels import Samples
from kws_runtime.audio.speech import NO_SIGNAL_DB, SAMPLE_RATE, WIDE_BAND, find_sounds, speech_levels

CLEAR_DB = 36  # from the quietest tenth to the loudest window; in more noise a phrase's soft end is lost
LONGEST_PAUSE_SECONDS = 0.3  # a sound after a longer pause is not part of the phrase
SHORTEST_PHRASE_SECONDS = 0.2
LAST_PHONE_SECONDS = 0.2  # a detector may fire during this, and no sooner
LATEST_EVENT_SECONDS = 0.8  # after the phrase


@dataclass(frozen=True)
class Sounds:
    """The sounds in one recording. Times are in seconds from its start."""

    spans: list[tuple[float, float]]
    seconds: float
    is_clear: bool

    @classmethod
    def find(cls, samples: Samples) -> "Sounds":
        # Zeros count as a quiet room, since they are all the silence that synthesised speech has.
        levels = np.maximum(speech_levels(samples, WIDE_BAND), NO_SIGNAL_DB + 1)
        found = find_sounds(levels, LONGEST_PAUSE_SECONDS)
        is_clear = bool(found and levels.max() - np.percentile(levels, 10) > CLEAR_DB)
        spans = [(sound.start / SAMPLE_RATE, sound.stop / SAMPLE_RATE) for sound in found]
        return cls(spans, len(samples) / SAMPLE_RATE, is_clear)

    @property
    def missing_tail(self) -> float:
        """The silence to add so that an event falls inside this recording, and not in the next."""
        return max(0, LATEST_EVENT_SECONDS - (self.seconds - self.spans[-1][1] if self.spans else 0))

    def delay(self, event: float) -> float | None:
        """From the end of the sound that `event` answers. None if noise hides that end or runs on from it."""
        ends = [end for start, end in self.spans if start + SHORTEST_PHRASE_SECONDS <= event]
        if not (self.is_clear and ends) or ends[-1] > event + LAST_PHONE_SECONDS:
            return None
        return max(0.0, event - ends[-1])
