"""Making a score mean the same for every phrase, from how often phrases fire on speech that does not say them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from kws_models.corpus.store import PHONE, STARTS, Corpus
from kws_models.edits import fewest_edits
from kws_models.nn.network import Network
from kws_models.nn.scorer import path_values
from kws_models.precision import fast_arithmetic
from kws_models.train.batches import Batches
from kws_models.train.keyword_loss import trial_margins
from kws_models.train.negatives import EDITED, SAID, sample_phrases, spoken_phones
from kws_models.train.recipe import Calibration, Data
from kws_models.train.tails import passed_by, tail_slope
from kws_runtime.g2p.en.lexicon import all_words, look_up
from kws_runtime.keywords.budgets import word_budgets
from kws_runtime.keywords.tables import FALSE_ALARM, NEAR_MISS, chain_layout
from kws_runtime.keywords.tokens import FIRST_PHONE, Tokens, tokenise
from kws_runtime.phones import VOWELS

CROPS_A_BATCH, CROP_SECONDS = 48, 4.8
# Mostly running speech, some of it short phrases on their own, and clearer than in training: false alarms need it.
BACKGROUND = Data(isolated=0.15, snr_db=(8.0, 30.0), talker=0.0, long_pauses=0.0)
CHAINS_AT_ONCE = 24
CLOSEST = 48  # crops kept for each phrase
FITTED_RANKS = slice(1, 10)
NEAR_MISS_EDITS = 2
MOST_RECORDINGS = 20_000  # that phrases are drawn from
# Wake words are mostly names and rare words, which running text has few of.
DICTIONARY_SHARE = 0.35
# Other languages are heard together, so a phrase meets its own in only a part of that speech. This makes up for it.
OTHER_LANGUAGES_SHARE, OTHER_LANGUAGES_MARGIN = 0.25, 0.15
# A phrase whose closest calls stay under this margin is held back by its allowance against near misses.
SAFE_MARGIN = -0.6


class Heard(NamedTuple):
    """Crops of speech."""

    embeddings: list[Tensor]  # a batch in each
    spoken: list[np.ndarray]  # each crop's phones
    near_misses: list[float]  # the margins of phrases with a word added or swapped


@torch.no_grad()
def calibrate(network: Network, corpus: Corpus, settings: Calibration) -> None:
    """Set the network's allowances and slope.

    At a score of one half, phrases of three syllables or more then fire `settings.false_alarms` times an hour,
    and the rate changes in proportion to the odds of the threshold.
    """
    random, encoder = np.random.default_rng(0), network.keyword_encoder
    languages = {recording.language for recording in corpus.speech.recordings}
    main = {"en"} if "en" in languages else languages
    heard = _hear(network, corpus, random, languages - main, settings.hours, held_out=True)
    phrases = _phrases(network, corpus, random, main, settings.phrases)
    margins, counted = _closest_calls(network, phrases, heard), len(phrases)
    if languages - main:  # too scarce to hold enough out, and the loss is much the same on either side
        others = _phrases(network, corpus, random, languages - main, round(OTHER_LANGUAGES_SHARE * counted))
        elsewhere = _hear(network, corpus, random, main, settings.hours, held_out=False)
        margins = np.vstack([margins, _closest_calls(network, others, elsewhere) + OTHER_LANGUAGES_MARGIN])
        phrases += others

    described = torch.stack([encoder.describe(torch.tensor(phrase)).sum(0) for phrase in phrases]).numpy()
    inputs = np.column_stack([described, [len(phrase) for phrase in phrases], np.ones(len(phrases))])
    fitted = _censored_ridge(inputs, margins[:, FITTED_RANKS].mean(1))
    near_miss_cutoff = float(np.quantile(heard.near_misses or [0], 1 - settings.near_misses))

    vowels = {FIRST_PHONE + index for index, phone in enumerate(network.config.phones) if phone in VOWELS}
    is_long = np.array([sum(token in vowels for token, _, _ in phrase) >= 3 for phrase in phrases[:counted]])
    rows = np.flatnonzero(is_long if is_long.any() else ~is_long)
    allowed = settings.false_alarms * len(heard.spoken) * CROP_SECONDS / 3600 * len(rows)
    # A call under the cutoff against near misses never fires, so the others may fire the more.
    surpluses = (margins - (inputs @ fitted)[:, None])[rows]
    usual = passed_by(np.where(margins[rows] > near_miss_cutoff, surpluses, SAFE_MARGIN), allowed)
    left = margins[rows] - np.maximum(inputs[rows] @ fitted + usual, near_miss_cutoff)[:, None]

    # The allowance against false alarms is the one against near misses, less the margin that they reach.
    encoder.allowances.weight[FALSE_ALARM] = encoder.allowances.weight[NEAR_MISS] - torch.from_numpy(fitted[:-2])
    encoder.allowances.bias[FALSE_ALARM] = encoder.allowances.bias[NEAR_MISS] - fitted[-2]
    encoder.offsets[FALSE_ALARM], encoder.offsets[NEAR_MISS] = -fitted[-1] - usual, -near_miss_cutoff
    network.slope.fill_(tail_slope(left, allowed))


def _hear(
    network: Network, corpus: Corpus, random: np.random.Generator, left_out: set[str], hours: float, held_out: bool
) -> Heard:
    """`left_out` are languages."""
    batches = Batches(corpus, replace(BACKGROUND, weights=dict.fromkeys(left_out, 0.0)), held_out)
    heard, edited = Heard([], [], []), slice(SAID, SAID + EDITED)
    for _ in range(max(round(hours * 3600 / (CROPS_A_BATCH * CROP_SECONDS)), 1)):
        batch = batches.draw(random, CROPS_A_BATCH, CROP_SECONDS)
        heard.spoken.extend(rows[rows[:, STARTS] > 0, PHONE] for rows in batch.alignments)
        with fast_arithmetic(batch.features.device):
            heard.embeddings.append(network(batch.features).embeddings)
            if held_out:
                trials = batches.trials(random, batch, network.config.delay_frames)
                margins = trial_margins(network, heard.embeddings[-1], trials)[0].amax(2).numpy()
                heard.near_misses.extend(margins[:, edited][trials.edits[:, edited] >= NEAR_MISS_EDITS].tolist())
    return heard


def _phrases(
    network: Network, corpus: Corpus, random: np.random.Generator, languages: set[str], count: int
) -> list[Tokens]:
    alignment, edges = corpus.alignment(), pairwise(corpus.speech.edges())
    spans = [span for span, each in zip(edges, corpus.speech.recordings, strict=True) if each.language in languages]
    rows = np.concatenate([alignment[start:end] for start, end in spans[:: 1 + len(spans) // MOST_RECORDINGS]])
    words = all_words() if "en" in languages else []
    drawn = [words[index] for index in random.integers(len(words) or 1, size=round(DICTIONARY_SHARE * count)) if words]
    # A third of them follow another word, as a name follows a greeting.
    short = [word for word in words if len(word) <= 3]
    names = [[short[random.integers(len(short))]] * (index % 3 == 0) + [word] for index, word in enumerate(drawn)]
    listed = [tokenise(tuple(look_up(word)[0] for word in name), network.config.phones) for name in names]
    return listed + sample_phrases(random, spoken_phones(rows)[0], count - len(listed))


def _closest_calls(network: Network, phrases: list[Tokens], heard: Heard) -> np.ndarray:
    """For each phrase, its highest margins on crops that do not say it, from the highest down."""
    rows = []
    for chain, margins in zip(phrases, _peaks(network, phrases, heard.embeddings), strict=True):
        phones = (np.array(chain)[1:-1, 0] - (FIRST_PHONE - 1)).astype(np.uint8)
        nearest = np.argsort(-margins)[: 8 * CLOSEST]
        closest = [margins[crop] for crop in nearest if fewest_edits(phones, heard.spoken[crop])]
        rows.append(np.pad(closest or [1.0], (0, CLOSEST), "edge")[:CLOSEST])
    return np.stack(rows)


def _peaks(network: Network, phrases: list[Tokens], embeddings: list[Tensor]) -> Iterator[np.ndarray]:
    """Each phrase's highest margin on each crop. There is no ceiling, since the cutoffs are not yet known."""
    slack = network.config.word_slack
    for first in tqdm(range(0, len(phrases), CHAINS_AT_ONCE), "calibrating", unit="batch"):
        tokens, _, _, sources, ends = chain_layout([[chain] for chain in phrases[first : first + CHAINS_AT_ONCE]])
        ceilings, debt_rates, grants = map(torch.from_numpy, word_budgets(tokens, slack, np.inf))
        weights, shares = network.keyword_encoder(torch.from_numpy(tokens))
        tables = shares[:, NEAR_MISS] + grants, torch.from_numpy(sources), ceilings, debt_rates
        peaks = [path_values(batch @ weights.to(batch.dtype), *tables)[..., ends[:, 0]].amax(1) for batch in embeddings]
        yield from (torch.cat(peaks).T - slack).numpy()


def _censored_ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of a target under `SAFE_MARGIN`, only that it is under counts."""
    penalty = np.diag([*np.full(inputs.shape[1] - 2, 3 * inputs[:, :-2].var(0).mean() + 1e-6), 1e-6, 1e-6])
    solver, fitted = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T), np.zeros(inputs.shape[1])
    for _ in range(20):
        fitted = solver @ np.where(targets > SAFE_MARGIN, targets, np.minimum(inputs @ fitted, SAFE_MARGIN))
    return fitted
