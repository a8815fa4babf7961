"""Setting trained phrases' thresholds on held-out speakers, so that a score of one half means what a typed one does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from kws_models.corpus.store import Corpus
from kws_models.train.augment import Augmenter
from kws_models.train.batches import Batches
from kws_models.train.calibrate import BACKGROUND, CROP_SECONDS, CROPS_A_BATCH
from kws_models.train.finetune.examples import WRONG, Examples
from kws_models.train.finetune.specialist import Specialist
from kws_runtime.keywords.tables import START

# Held-out speech is heard up to this many times over, in different noise, for at most this long.
REPEATS, MOST_HOURS = 3, 8
TAIL = 16  # the closest calls from which rarer ones are extrapolated
NEAR_MISS_ODDS = 0.175  # of one firing, for each false alarm an hour that is allowed: 5% at the usual 0.3
SPLICE_BATCHES = 6  # for a phrase alone; with many, each gets fewer


@dataclass(frozen=True)
class Hearing:
    """One specialist's highest margin on each held-out crop, as (crops, phrases). -START where it does not count."""

    background: np.ndarray
    near_misses: np.ndarray
    said: np.ndarray

    def false_alarm_margins(self, an_hour: float) -> tuple[np.ndarray, float]:
        """The margin at which each phrase fires this often, and the slope that makes a score the odds of that rate."""
        allowed = an_hour * len(self.background) * CROP_SECONDS / 3600
        count = min(max(TAIL, round(2 * allowed)), len(self.background) // 2)
        closest = -np.sort(-self.background, 0)[: count + 1]
        spreads = (closest[:-1] - closest[-1]).mean(0).clip(0.05, 0.5)
        return closest[-1] + spreads * np.log(count / allowed), float(1 / spreads.mean())

    def thresholds(self, an_hour: float) -> np.ndarray:
        """Margins that keep near misses out as well."""
        counted = [margins[margins > -START] for margins in self.near_misses.T]
        kept_out = 1 / (1 + NEAR_MISS_ODDS * an_hour)
        near = [np.quantile(margins, kept_out) if len(margins) else -START for margins in counted]
        return np.maximum(self.false_alarm_margins(an_hour)[0], near)

    def misses(self, an_hour: float) -> np.ndarray:
        """The share of each phrase's splices that its threshold misses."""
        return 1 - (self.said > self.thresholds(an_hour)).sum(0) / (self.said > -START).sum(0)


def hear_held_out(specialists: Sequence[Specialist], corpus: Corpus, examples: Examples, hours: float) -> list[Hearing]:
    """Play the same crops to each specialist. `examples` draws from the `hours` of held-out speech."""
    random, batches = np.random.default_rng(0), Batches(corpus, BACKGROUND, held_out=True)
    augment, phrases = Augmenter(corpus.noise.features(), BACKGROUND.snr_db), np.arange(len(examples.spellings))

    def background(_: int) -> tuple[Tensor, np.ndarray]:
        batch = batches.draw(random, CROPS_A_BATCH, CROP_SECONDS)
        return batch.features, np.stack([examples.wrongness(alignment) for alignment in batch.alignments]) >= WRONG

    def near_misses(index: int) -> tuple[Tensor, np.ndarray]:
        crops = [examples.near_miss(random, index % len(phrases)) for _ in range(CROPS_A_BATCH)]
        counts = (np.stack([crop.wrongness for crop in crops]) == 1) & (phrases == index % len(phrases))
        return augment(np.stack([crop.power for crop in crops]), random), counts

    def said(index: int) -> tuple[Tensor, np.ndarray]:
        power = np.stack([examples.said(random, index % len(phrases)).power for _ in range(CROPS_A_BATCH)])
        return torch.from_numpy(power).log1p(), phrases == index % len(phrases)

    def peaks(name: str, rounds: int, draw: Callable[[int], tuple[Tensor, np.ndarray]]) -> np.ndarray:
        heard = []
        for features, counts in map(draw, trange(rounds, desc=f"calibrating on {name}", unit="batch")):
            heard.append([np.where(counts, one.listen(features).max(2), -START) for one in specialists])
        return np.concatenate(heard, 1)

    speech_rounds = int(min(REPEATS * hours, MOST_HOURS) * 3600 / (CROPS_A_BATCH * CROP_SECONDS)) + 1
    splice_rounds = len(phrases) * max(min(round(SPLICE_BATCHES / len(phrases) ** 0.25), speech_rounds), 1)
    kinds = (
        peaks("speech", speech_rounds, background),
        peaks("near misses", splice_rounds, near_misses),
        peaks("phrases", splice_rounds, said),
    )
    return [Hearing(*margins) for margins in zip(*kinds, strict=True)]
