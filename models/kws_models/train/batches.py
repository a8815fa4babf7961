"""Batches: crops, augmented, with phrases to try on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from kws_models.corpus.store import FRAMES_A_SECOND, Corpus
from kws_models.nn.config import WINDOWS_A_STEP
from kws_models.train.augment import Augmenter
from kws_models.train.crops import CropSampler
from kws_models.train.keyword_loss import LATEST_PEAK
from kws_models.train.negatives import TrialMaker, Trials
from kws_models.train.recipe import Data


@dataclass(frozen=True)
class Batch:
    features: Tensor  # (batch, windows, MELS)
    alignments: np.ndarray  # (batch, 2 × windows, 4)


class Batches:
    def __init__(self, corpus: Corpus, data: Data, held_out: bool) -> None:
        self._corpus, self._data = corpus, data
        self._crops = CropSampler(corpus, held_out, data.weights)
        self._augment = Augmenter(corpus.noise.features(), data)

    @cached_property
    def trial_maker(self) -> TrialMaker:
        return TrialMaker(self._corpus.alignment())

    def draw(self, random: np.random.Generator, size: int, seconds: float) -> Batch:
        windows = round(seconds * FRAMES_A_SECOND / 2 / WINDOWS_A_STEP) * WINDOWS_A_STEP
        crops = self._crops.draw(random, size, windows, self._data.isolated, self._data.long_pauses)
        speechless = round(size * self._data.speechless)
        crops.alignment[:speechless] = 0
        return Batch(self._augment(crops.power, random, speechless), crops.alignment)

    def trials(self, random: np.random.Generator, batch: Batch, delay: int) -> Trials:
        return self.trial_maker.draw(random, batch.alignments, batch.alignments.shape[1] - delay - LATEST_PEAK)
