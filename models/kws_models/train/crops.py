"""Training crops: runs of words from the corpus, at a changed tempo, with pauses between.

People say a wake word slowly and on its own, and corpora are mostly read sentences. Cutting out a few words
and stretching them brings one closer to the other, and keeps the model from learning the sentences by heart.
"""

import copy
from dataclasses import dataclass

import numba
import numpy as np

from kws_models.corpus.store import (
    FEATURE_STEP,
    PHONE,
    PHONE_START,
    SILENCE,
    STARTS,
    UNUSABLE,
    WORD_START,
    Corpus,
    Recording,
)
from kws_runtime.errors import KwsError
from kws_runtime.phones import PHONES, VOWELS

# How much of a change in tempo each phone takes: stops hardly stretch.
STOPS = ("B", "CH", "D", "DH", "DX", "G", "JH", "K", "P", "T")
STRETCH = np.array([1.0, *(1.2 if phone in VOWELS else 0.5 if phone in STOPS else 0.85 for phone in PHONES)])
POWER = np.expm1(np.arange(256) * FEATURE_STEP).astype(np.float32)
MOST_SILENCE = 22  # frames of a recording's own pause that a run keeps


@dataclass(frozen=True)
class Crops:
    power: np.ndarray  # (batch, windows, MELS) mel power, in units of the front end's floor
    alignment: np.ndarray  # (batch, 2 × windows, 4): rows as in the corpus


class CropSampler:
    def __init__(self, corpus: Corpus, held_out: bool, weights: dict[str, float]) -> None:
        """`weights` makes the words of a source or a language more or less likely than 1."""
        recordings = corpus.speech.recordings
        self._features, self._alignment = corpus.speech.features(), corpus.alignment()
        self._word_starts = _word_starts(self._alignment)
        owners = np.searchsorted(corpus.speech.edges(), self._word_starts, "right") - 1
        chances = np.array([_weight(r, weights) * (r.held_out == held_out) for r in recordings])[owners]
        if not chances.any():
            side = "held-out" if held_out else "training"
            raise KwsError(f"{corpus.folder} has no aligned {side} speech. Add more speakers with `kws corpus`.")
        self._cumulative = np.cumsum(chances) / chances.sum()

    def starting_at(self, word_starts: np.ndarray) -> "CropSampler":
        """A sampler whose runs begin only at these frames, each as likely as the next."""
        other = copy.copy(self)
        other._word_starts, other._cumulative = word_starts, np.arange(1, len(word_starts) + 1) / len(word_starts)
        return other

    def draw(
        self, random: np.random.Generator, batch: int, windows: int, isolated: float, long_pauses: float = 0.0
    ) -> Crops:
        """`isolated` is the share of runs that are a few slow words, and `long_pauses` that of the pauses."""
        sources = np.zeros((batch, 2 * windows), np.int64)
        views, gains = np.zeros_like(sources), np.zeros(sources.shape, np.float32)
        alignment = np.zeros((batch, 2 * windows, 4), np.uint8)
        corpus = (self._alignment, self._word_starts, self._cumulative, self._features.shape[1])
        for row in range(batch):
            _fill(random, *corpus, isolated, long_pauses, sources[row], views[row], gains[row], alignment[row])
        power = POWER.take(self._features[sources[:, 1::2], views[:, 1::2]])
        return Crops(power * gains[:, 1::2, None], alignment)


def _weight(recording: Recording, weights: dict[str, float]) -> float:
    return weights.get(recording.source, 1.0) * weights.get(recording.language, 1.0)


def _word_starts(alignment: np.ndarray) -> np.ndarray:
    block = 1 << 24  # so that a corpus larger than memory is scanned in pieces
    starts = [
        first + np.flatnonzero(alignment[first : first + block, STARTS] == WORD_START)
        for first in range(0, len(alignment), block)
    ]
    return np.concatenate([np.zeros(0, np.int64), *starts])


@numba.njit(cache=True)
def _fill(
    random: np.random.Generator,
    corpus: np.ndarray,
    word_starts: np.ndarray,
    cumulative: np.ndarray,
    view_count: int,
    isolated: float,
    long_pauses: float,
    sources: np.ndarray,
    views: np.ndarray,
    gains: np.ndarray,
    alignment: np.ndarray,
) -> None:
    """Fill one crop with the corpus frame, view, gain and alignment row of each of its frames."""
    at = int(
        random.uniform(0, 25 if random.random() < 0.75 else 100)
        if random.random() < 0.94
        else random.uniform(25, 1.2 * len(sources))
    )
    while at < len(sources):
        first = word_starts[min(int(np.searchsorted(cumulative, random.random(), "right")), len(word_starts) - 1)]
        is_isolated = random.random() < isolated
        words_left = int(random.integers(1, 5) if is_isolated else random.integers(4, 30))
        slowing = random.uniform(-0.1, 0.6) if is_isolated else random.uniform(-0.22, 0.25)
        view, gain = random.integers(0, view_count), np.exp(random.normal(0, 0.5))
        lead = random.integers(0, 10)
        while lead and first and corpus[first - 1, PHONE] == SILENCE:
            first, lead = first - 1, lead - 1

        position, frame, speed, silent = float(first), first - 1, 1.0, 0
        while at < len(sources) and silent < MOST_SILENCE:
            start = 0
            for passed in range(frame + 1, int(position) + 1):
                start = max(start, corpus[passed, STARTS])
                if corpus[passed, PHONE] == UNUSABLE or (corpus[passed, STARTS] == WORD_START and not words_left):
                    words_left = -1
                    break
            if words_left < 0:
                break
            frame = int(position)
            phone = corpus[frame, PHONE]
            words_left -= start == WORD_START
            if start >= PHONE_START:
                speed = min(np.exp(-slowing * STRETCH[phone] + random.normal(0, 0.13)), 1.6)
            silent = silent + 1 if phone == SILENCE else 0
            sources[at], views[at], gains[at] = frame, view, gain
            alignment[at] = corpus[frame]
            alignment[at, STARTS] = start
            position, at = position + speed, at + 1

        # The last frame dies away into the pause, as it would in a room.
        decay = np.exp(-random.uniform(0.25, 1.2))
        pause = random.integers(36, 170) if random.random() < long_pauses else random.integers(6, 36)
        for _ in range(min(int(pause), len(sources) - at)):
            gain = gain * decay if gain > 1e-12 else 0.0
            sources[at], views[at], gains[at] = frame, view, gain
            at += 1
