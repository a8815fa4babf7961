"""Making a score mean the same for every phrase, from how often phrases fire on held-out speech."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from kws_models.corpus.store import PHONE, STARTS, Corpus
from kws_models.nn.network import Network
from kws_models.nn.scorer import chain_values
from kws_models.precision import fast_arithmetic
from kws_models.train.batches import Batches
from kws_models.train.keyword_loss import trial_margins
from kws_models.train.negatives import EDITED, SAID, fewest_edits, sample_phrases
from kws_models.train.recipe import Calibration, Data
from kws_runtime.keywords.tables import START, chain_layout
from kws_runtime.keywords.tokens import Tokens
from kws_runtime.phones import VOWELS

CROPS_A_BATCH, CROP_SECONDS = 48, 4.8
# Mostly running speech, some of it short phrases on their own, and clearer than in training: false alarms need it.
BACKGROUND = Data(isolated=0.15, snr_db=(8.0, 30.0))
CHAINS_AT_ONCE = 24
CLOSEST = 48  # crops kept for each phrase
FITTED_RANKS = slice(1, 10)
NEAR_MISS_EDITS = 3
NEAR_MISS, FALSE_ALARM = range(2)  # the speller's allowances


@torch.no_grad()
def calibrate(network: Network, corpus: Corpus, settings: Calibration) -> None:
    """Set the network's allowances and slope.

    At a score of one half, phrases of three syllables or more then fire `settings.false_alarms` times an hour,
    and the rate changes in proportion to the odds of the threshold.
    """
    random, batches = np.random.default_rng(0), Batches(corpus, BACKGROUND, held_out=True)
    embeddings, spoken, near_misses = [], [], []
    for _ in range(max(round(settings.hours * 3600 / (CROPS_A_BATCH * CROP_SECONDS)), 1)):
        batch = batches.draw(random, CROPS_A_BATCH, CROP_SECONDS)
        with fast_arithmetic(batch.features.device):
            embeddings.append(network(batch.features).embeddings)
            trials = batches.trials(random, batch, network.config.delay_frames)
            margins = trial_margins(network, embeddings[-1], trials)[0].amax(2).numpy()
        edited = slice(SAID, SAID + EDITED)
        near_misses += margins[:, edited][trials.edits[:, edited] >= NEAR_MISS_EDITS].tolist()
        spoken += [rows[rows[:, STARTS] > 0, PHONE] for rows in batch.alignments]

    phrases = sample_phrases(random, batches.trial_maker.phones, settings.phrases)
    costs = np.stack(list(_closest_calls(network, phrases, embeddings, spoken)))
    described = torch.stack(
        [network.keyword_encoder.describe(torch.tensor(phrase)).sum(0) for phrase in phrases]
    ).numpy()
    lengths = np.array([len(phrase) for phrase in phrases])
    inputs = np.column_stack([described, lengths, np.ones(len(phrases))])
    fitted = _ridge(inputs, costs[:, FITTED_RANKS].mean(1))

    is_long = np.array([sum(0 < symbol <= len(VOWELS) for symbol, _, _ in phrase) >= 3 for phrase in phrases])
    counted = is_long if is_long.any() else ~is_long
    surpluses = np.sort((costs - (inputs @ fitted)[:, None])[counted], None)
    allowed = settings.false_alarms * len(spoken) * CROP_SECONDS / 3600 * counted.sum()
    strict, usual, loose = np.interp([allowed / 4, allowed, allowed * 4], np.arange(len(surpluses)), surpluses)

    speller = network.keyword_encoder
    speller.allowances.weight[FALSE_ALARM] = torch.from_numpy(fitted[:-2])
    speller.allowances.bias[FALSE_ALARM] = fitted[-2]
    speller.offsets[FALSE_ALARM] = fitted[-1] + usual
    speller.offsets[NEAR_MISS] -= np.quantile(near_misses or [0], 1 - settings.near_misses)
    network.slope.fill_(np.clip(np.log(16) / (loose - strict + 1e-9), 2, 20))


def _closest_calls(
    network: Network, phrases: list[Tokens], embeddings: list[Tensor], spoken: list[np.ndarray]
) -> Iterator[np.ndarray]:
    """For each phrase, its lowest costs on crops that do not say it, from the lowest up."""
    for first in tqdm(range(0, len(phrases), CHAINS_AT_ONCE), "calibrating", unit="batch"):
        chains = phrases[first : first + CHAINS_AT_ONCE]
        spelling, _, _, sources, ends = map(torch.from_numpy, chain_layout([[chain] for chain in chains]))
        weights = network.keyword_encoder(spelling)[0].to(embeddings[0].dtype)
        sources = sources.expand(CROPS_A_BATCH, -1)
        peaks = []
        for batch in embeddings:
            values = chain_values(batch @ weights, sources, torch.zeros(sources.shape))
            peaks.append(torch.stack(values).amax(0)[:, ends[:, 0]])
        for chain, costs in zip(chains, (START - torch.cat(peaks)).T.numpy(), strict=True):
            phones = np.array(chain, np.uint8)[1:-1, 0].copy()
            closest = [costs[crop] for crop in np.argsort(costs)[: 8 * CLOSEST] if fewest_edits(phones, spoken[crop])]
            yield np.pad(closest or [0.0], (0, CLOSEST), "edge")[:CLOSEST]


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    penalty = np.diag([*np.full(inputs.shape[1] - 2, 3 * inputs[:, :-2].var(0).mean() + 1e-6), 1e-6, 1e-6])
    return np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ targets)
