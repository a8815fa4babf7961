"""A user's own recordings of phrases: finding the phrase in each, and drawing crops from them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from kws_models.checkpoint import load_network
from kws_models.corpus.aligner import BATCH, log_posteriors
from kws_models.corpus.features import featurise
from kws_models.corpus.store import FEATURE_STEP, FRAME_HOP, PHONE, SILENCE, STARTS, UNUSABLE, Recording
from kws_models.corpus.viterbi import force_align
from kws_models.nn.widening import with_phones
from kws_models.train.finetune.examples import Example, Examples
from kws_models.train.finetune.splicing import Utterance
from kws_runtime.audio.files import read_audio
from kws_runtime.audio.speech import find_phrase
from kws_runtime.errors import AudioError
from kws_runtime.g2p import Spoken
from kws_runtime.phones import PHONES

MARGIN = 30  # frames kept on each side of the phrase
# Rooms are slow to simulate, and many recordings bring their own.
VIEWS, VIEWS_OF_MANY, MANY = 4, 2, 300
LONGEST_FRAMES_A_PHONE = 35
SLOWING = 0.2
# A phrase's takes are drawn by this power of their number, or one with few would lose to a similar one with many.
BALANCE = 0.25


class Recordings:
    def __init__(self, words: Sequence[Spoken], paths: Sequence[Sequence[Path]]) -> None:
        """Each phrase's usual pronunciation, and its files."""
        self.unclear: list[Path] = []  # used, though the aligner does not hear the phrase
        self.left_out: list[Path] = []
        self._takes: list[list[Utterance]] = [[] for _ in words]  # with features as the corpus stores them
        listed = [(phrase, path) for phrase, files in enumerate(paths) for path in files]
        if not listed:
            return
        aligner = with_phones(load_network("aligner"), PHONES)
        views = VIEWS if len(listed) <= MANY else VIEWS_OF_MANY
        for first in tqdm(range(0, len(listed), BATCH), "reading recordings", unit="batch"):
            batch = listed[first : first + BATCH]
            stored = [featurise(Recording(str(path), "a phrase"), views)[1] for _, path in batch]
            heard = log_posteriors(aligner, [features[:, 0] for features in stored])
            for (phrase, path), features, posteriors in zip(batch, stored, heard, strict=True):
                self._add(
                    phrase, path, features, _aligned_span(posteriors[: len(features)], words[phrase]), words[phrase]
                )
        if not len(self):
            raise AudioError(
                f"The phrase was not found in any recording, such as {self.left_out[0]}. Check that each says it."
            )

    @property
    def counts(self) -> np.ndarray:
        """Of each phrase's takes."""
        return np.array([len(takes) for takes in self._takes], int)

    def __len__(self) -> int:
        return int(self.counts.sum())

    def draw(self, random: np.random.Generator, examples: Examples) -> Example:
        chances = self.counts**BALANCE
        phrase = int(random.choice(len(chances), p=chances / chances.sum()))
        take = self._takes[phrase][random.integers(self.counts[phrase])]
        stretch = np.exp(random.uniform(-SLOWING, SLOWING))
        frames = (np.arange(int(len(take.features) * stretch)) / stretch).astype(int)
        features = take.features[frames, random.integers(take.features.shape[1])] * np.float32(FEATURE_STEP)
        utterance = Utterance(features, take.alignment[frames], int(take.start * stretch), int(take.end * stretch))
        return replace(examples.placed(random, utterance, phrase), wrongness=examples.wrongness_of(phrase))

    def _add(self, phrase: int, path: Path, features: np.ndarray, span: range, words: Spoken) -> None:
        if not span:
            # A voice that the aligner cannot follow is the one that most needs training.
            span = _loud_span(path)
            if not 0 < len(span) <= LONGEST_FRAMES_A_PHONE * max(sum(map(len, words)), 4):
                self.left_out.append(path)
                return
            self.unclear.append(path)
        first = max(span.start - MARGIN, 0)
        kept = features[first : span.stop + MARGIN].copy()
        take = Utterance(kept, np.zeros((len(kept), 4), np.uint8), span.start - first, span.stop - first)
        self._takes[phrase].append(take)


def _aligned_span(posteriors: np.ndarray, words: Spoken) -> range:
    """The frames that say `words`, or none unless all of them fit."""
    rows = force_align(posteriors, [[phones] for phones in words])
    if np.count_nonzero(rows[:, STARTS]) < sum(map(len, words)):
        return range(0)
    spoken = np.flatnonzero(~np.isin(rows[:, PHONE], (SILENCE, UNUSABLE)))
    return range(spoken[0], spoken[-1] + 1)


def _loud_span(path: Path) -> range:
    span = find_phrase(read_audio(path))
    return range(span.start // FRAME_HOP, span.stop // FRAME_HOP) if span else range(0)
