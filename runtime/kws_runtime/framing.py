"""Gathering one stream's audio, in chunks of any size and rate, into whole steps at the model's rate."""

from collections.abc import Iterator
from numbers import Real

import numpy as np
import soxr

from kws_runtime.errors import AudioError
from kws_runtime.samples import FLOAT32, INT16
from kws_runtime.steps import SAMPLE_RATE, STEP_LENGTH

LOWEST_RATE, HIGHEST_RATE = 8000, 384_000
MOST_STEPS = 36  # in one call of a graph, unless it needs more
INT16_STEP = np.array(1 / 32768, np.float32)


class Framer:
    """Converting small chunks one by one would cost a live stream more than the model does.

    So a chunk of the type `kind` with fewer than `room` samples is just added to `gathered` as bytes, and taken from
    `room`. The detector does that itself, since even one more call would show.
    """

    audio: np.ndarray  # (steps, STEP_LENGTH)
    filled: int  # samples in it that wait for the rest of a step
    gathered: list[bytes]
    kind: np.dtype
    room: int
    sample_rate: int
    _multiple: int
    _resampler: soxr.ResampleStream | None
    _samples: np.ndarray

    def __init__(self, sample_rate: int) -> None:
        if not isinstance(sample_rate, Real) or not LOWEST_RATE <= sample_rate <= HIGHEST_RATE:
            raise AudioError(f"The sample rate must be from {LOWEST_RATE} to {HIGHEST_RATE} Hz, not {sample_rate!r}.")
        self.sample_rate = int(sample_rate)
        self._resampler = None if sample_rate == SAMPLE_RATE else soxr.ResampleStream(sample_rate, SAMPLE_RATE, 1)
        self.gathered, self.kind = [], INT16
        self.room = self.filled = 0
        self._samples = np.zeros(0, np.float32)
        self.set_multiple(1)

    def set_multiple(self, steps: int) -> None:
        """From now on, fill `audio`, which is made anew, with a multiple of this many steps."""
        held, self._multiple = self._samples[: self.filled], steps
        rows = -(-max(MOST_STEPS, len(held) // STEP_LENGTH + 1) // steps) * steps
        self.audio = np.zeros((rows, STEP_LENGTH), np.float32)
        self._samples = self.audio.reshape(-1)
        self._samples[: len(held)] = held

    def reset(self) -> None:
        if self._resampler:
            self._resampler.clear()
        self.gathered.clear()
        self.filled = 0

    def convert(self, audio: np.ndarray, last: bool = False) -> np.ndarray:
        """The gathered samples and then `audio`, at the model's rate."""
        if self.gathered and audio.dtype is self.kind:
            self.gathered.append(audio.tobytes())
            audio = np.frombuffer(b"".join(self.gathered), self.kind)
        elif self.gathered:
            audio = np.concatenate([as_floats(np.frombuffer(b"".join(self.gathered), self.kind)), as_floats(audio)])
        self.gathered.clear()
        self.kind = audio.dtype
        return self._resampler.resample_chunk(as_floats(audio), last) if self._resampler else audio

    def fill(self, converted: np.ndarray) -> Iterator[int]:
        """Put samples in `audio`, and yield each time how many of its first rows are ready. What is left over waits."""
        samples, taken, whole = self._samples, 0, self._multiple * STEP_LENGTH
        while True:
            part = converted[taken : taken + len(samples) - self.filled]
            end, taken = self.filled + len(part), taken + len(part)
            place = samples[self.filled : end]
            place[...] = part
            if part.dtype is not FLOAT32:
                place *= INT16_STEP
            self.filled = end % whole
            if ready := end - self.filled:
                yield ready // STEP_LENGTH
                samples[: self.filled] = samples[ready:end]
            if taken == len(converted):
                return

    def wait_for(self, steps: int) -> None:
        """Let chunks gather until there are this many steps."""
        self.room = -(-steps // self._multiple) * self._multiple * STEP_LENGTH - self.filled
        if self._resampler:
            # Its output comes in bursts, so this is a guess.
            missing = (self.room - self._resampler.delay()) * self.sample_rate / SAMPLE_RATE
            self.room = max(int(missing), self.sample_rate // 100)


def as_floats(audio: np.ndarray) -> np.ndarray:
    return audio if audio.dtype is FLOAT32 else audio * INT16_STEP
