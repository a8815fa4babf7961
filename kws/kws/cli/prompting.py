"""Asks for a phrase and records it from a microphone, in memory only."""

from collections.abc import Callable

import numpy as np

from kws_runtime.audio.channels import Samples
from kws_runtime.audio.microphone import Microphone
from kws_runtime.audio.speech import find_phrase
from kws_runtime.errors import AudioError, MicrophoneError
from kws_runtime.keywords.enrol.takes import LONGEST_PHRASE_SECONDS, SAMPLE_RATE, Take, cut_take

WAIT_SECONDS = 8.0  # for the phrase to begin
ENDING_SECONDS = 0.9  # of quiet after it
MOST_TRIES = 3


class Prompter:
    def __init__(self, microphone: Microphone, name: str, notify: Callable[[str], object]) -> None:
        self._microphone, self._name, self._notify = microphone, name, notify

    def take(self, number: int, total: int) -> Take:
        """Asks again after a recording that is silent, too long or clipped."""
        for tries_left in reversed(range(MOST_TRIES)):
            self._notify(f'Say "{self._name}" ({number} of {total}).')
            try:
                take = cut_take(f"Recording {number}", self._record())
            except AudioError as error:
                self._notify(str(error))
                continue
            if not (take.is_clipped and tries_left):
                return take
            self._notify(f"{take.label} is clipped. Speak more softly, or turn the microphone's gain down.")
        raise AudioError(f"No usable recording in {MOST_TRIES} tries. Check the microphone with `kws devices`.")

    def _record(self) -> Samples:
        samples = np.zeros(0, np.float32)
        while not _is_over(samples):
            block = self._microphone.read()
            if not self._microphone.is_connected:
                raise MicrophoneError("The microphone went away, so nothing was enrolled. Reconnect it and try again.")
            samples = samples[:0] if block is None else np.concatenate([samples, block])
        return samples


def _is_over(samples: Samples) -> bool:
    span = find_phrase(samples)
    if span is None:
        return len(samples) > WAIT_SECONDS * SAMPLE_RATE
    is_too_long = span.stop - span.start > LONGEST_PHRASE_SECONDS * SAMPLE_RATE
    return is_too_long or len(samples) - span.stop > ENDING_SECONDS * SAMPLE_RATE
