"""What held-out speakers say of a model: where its thresholds belong, and what it then misses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from kws_models.corpus.store import FEATURE_STEP, STARTS, Corpus
from kws_models.train.augment import Augmenter
from kws_models.train.finetune.examples import WRONG, Example, Examples
from kws_models.train.finetune.keyword_model import KeywordModel
from kws_models.train.finetune.recordings import Recordings
from kws_models.train.recipe import Data

ROW, ROWS_AT_ONCE = 480, 48  # frames of speech: it is scored as many short streams
PHONES_AN_HOUR = 36_000  # of unbroken speech
MOST_HOURS = 8
SPLICE_BATCHES = 8  # for a phrase alone; with many, each gets fewer


class Batch(NamedTuple):
    features: Tensor  # (rows, windows, MELS)
    counts: np.ndarray  # (rows, phrases): whether the row is a trial of the phrase


class Heard:
    """Batches as one model's acoustic part hears them, which no threshold changes."""

    def __init__(self, model: KeywordModel) -> None:
        self._model, self._embeddings, self._counts = model, list[Tensor](), list[np.ndarray]()

    def add(self, batch: Batch) -> None:
        self._embeddings.append(self._model.embed(batch.features))
        self._counts.append(batch.counts)

    def peaks(self) -> list[np.ndarray]:
        """For each phrase, its highest margin in each of its trials, or one 0 if it has none."""
        peaks, counts = self._model.listen(self._embeddings).max(2), np.concatenate(self._counts)
        return [own[counted] if counted.any() else np.zeros(1) for own, counted in zip(peaks.T, counts.T, strict=True)]


@dataclass(frozen=True)
class Trials:
    model: KeywordModel
    hours: float  # of the speech
    speech: Heard
    near_misses: Heard
    splices: Heard
    recordings: Heard | None


def held_out_speech(corpus: Corpus, languages: set[str]) -> tuple[np.ndarray, float]:
    """Its frames, and the hours of unbroken speech that have as many phones.

    Pauses and other languages seldom fire, and would make the rate seem low. So those languages serve only if
    the corpus has none of these.
    """
    edges, recordings = corpus.speech.edges(), corpus.speech.recordings
    held_out = [index for index, recording in enumerate(recordings) if recording.held_out]
    chosen = [index for index in held_out if recordings[index].language in languages] or held_out
    starts = corpus.alignment()[:, STARTS]
    hours = np.cumsum([0, *(np.count_nonzero(starts[edges[i] : edges[i + 1]]) for i in chosen)]) / PHONES_AN_HOUR
    every = int(hours[-1] / MOST_HOURS) + 1
    frames = np.concatenate([np.zeros(0, int), *(np.arange(edges[i], edges[i + 1]) for i in chosen[::every])])
    return frames, float(np.diff(hours)[::every].sum())


def run_trials(
    models: Sequence[KeywordModel], corpus: Corpus, languages: set[str], examples: Examples, recordings: Recordings
) -> list[Trials]:
    """Play the same audio to each model. `examples` draws from the held-out speakers."""
    random, phrases = np.random.default_rng(0), np.arange(len(examples.phrases))
    augment, (frames, hours) = Augmenter(corpus.noise.features(), Data()), held_out_speech(corpus, languages)
    rows = np.pad(frames, (0, -len(frames) % ROW), "edge").reshape(-1, ROW)
    # Little speech is heard in other voices and rooms too.
    views = min(corpus.views, max(int(MOST_HOURS / hours), 1))
    features, alignment = corpus.speech.features(), corpus.alignment()

    def speech(index: int) -> Batch:
        part = rows[index // views * ROWS_AT_ONCE :][:ROWS_AT_ONCE]
        counts = np.stack([examples.wrongness(alignment[row]) for row in part]) >= WRONG
        return Batch(torch.from_numpy(features[part[:, 1::2], index % views] * np.float32(FEATURE_STEP)), counts)

    def half_noisy(crops: list[Example], counts: np.ndarray) -> Batch:
        clean, noisy = np.split(np.stack([crop.power for crop in crops]), 2)
        return Batch(torch.cat([torch.from_numpy(clean).log1p(), augment(noisy, random)]), counts)

    def near_misses(index: int) -> Batch:
        crops = [examples.near_miss(random, index % len(phrases)) for _ in range(ROWS_AT_ONCE)]
        is_clear = np.stack([crop.wrongness for crop in crops]) == 1
        return half_noisy(crops, is_clear & (phrases == index % len(phrases)))

    def said(draw: Callable[[int], Example]) -> Callable[[int], Batch]:
        def batch(index: int) -> Batch:
            crops = [draw(index % len(phrases)) for _ in range(ROWS_AT_ONCE)]
            return half_noisy(crops, np.array([crop.phrase for crop in crops])[:, None] == phrases)

        return batch

    def play(name: str, batches: int, draw: Callable[[int], Batch]) -> list[Heard]:
        heard = [Heard(model) for model in models]
        for batch in map(draw, tqdm(range(batches), f"calibrating on {name}", unit="batch")):
            for each in heard:
                each.add(batch)
        return heard

    batches = len(phrases) * round(SPLICE_BATCHES / len(phrases) ** 0.25)
    own = said(lambda _: recordings.draw(random, examples))
    kinds: tuple[Sequence, ...] = (
        play("speech", views * -(-len(rows) // ROWS_AT_ONCE), speech),
        play("near misses", 2 * batches, near_misses),
        play("phrases", batches, said(lambda phrase: examples.said(random, phrase))),
        play("recordings", SPLICE_BATCHES, own) if len(recordings) else [None] * len(models),
    )
    return [Trials(model, hours * views, *(kind[index] for kind in kinds)) for index, model in enumerate(models)]
