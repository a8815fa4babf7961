"""A recording of what the loudspeaker plays, kept in step with the microphone's."""

import numpy as np

from kws_runtime.audio.channels import Samples
from kws_runtime.audio.microphone import Microphone

# The two streams have no clock in common, so they are matched by their latest samples, which is rough. An echo that
# seemed to come before its sound could not be cancelled, so the microphone is held back by this much.
LEAD_SECONDS = 0.08
# Matching them again makes the filter learn again, so it waits until they have been this far out for this long.
SLIP_SECONDS, SLIPPED_SECONDS = 0.06, 2.0
RETRY_SECONDS = 5.0


class Playback:
    def __init__(self, source: Microphone, microphone: Microphone) -> None:
        self._source, self._notify, self._rate = source, microphone.notify, microphone.sample_rate
        self._heard = self._played = np.zeros(0, np.float32)
        self._is_matched = self._is_missed = False
        self._slipped = self._away = 0.0
        self.close = source.close

    def pair(self, block: Samples) -> tuple[Samples, Samples]:
        """Take the microphone's latest block. Return what can now be paired: as it was heard, and as it was played."""
        seconds, played = len(block) / self._rate, self._read(len(block))
        self._heard, self._played = np.concatenate([self._heard, block]), np.concatenate([self._played, played])
        missing = len(self._heard) - len(self._played) - round(LEAD_SECONDS * self._rate)
        self._slipped = self._slipped + min(seconds, 0.5) if abs(missing) > SLIP_SECONDS * self._rate else 0.0
        if not self._is_matched or self._slipped >= SLIPPED_SECONDS:
            self._played = np.pad(self._played[max(-missing, 0) :], (max(missing, 0), 0))
            self._is_matched, self._slipped = len(self._played) > 0, 0.0
        count = min(len(self._heard), len(self._played))
        (heard, self._heard), (played, self._played) = (np.split(each, [count]) for each in (self._heard, self._played))
        return heard, played

    def finish(self) -> tuple[Samples, Samples]:
        """At a gap in the microphone's audio: what was held back."""
        heard, played, self._is_matched = self._heard, self._played[: len(self._heard)], False
        self._heard = self._played = heard[:0]
        return heard, np.pad(played, (0, len(heard) - len(played)))

    def _read(self, count: int) -> Samples:
        """All that waits, or else `count` zeros: the microphone is not to wait for a source that is away."""
        source = self._source
        if not source.is_connected and not source.is_closed:
            self._away += count / self._rate
            if self._away >= RETRY_SECONDS:
                self._away = 0.0
                source.reconnect()
        while source.is_connected and (played := source.read(1)) is None:
            self._is_matched = False
        if self._is_missed == source.is_connected and not source.is_closed:
            self._is_missed, self._is_matched = not source.is_connected, False
            state = "is lost, so echo is not cancelled" if self._is_missed else "is back"
            self._notify(f"The playback source ({source.name}) {state}.")
        return played if source.is_connected and played is not None else np.zeros(count, np.float32)
