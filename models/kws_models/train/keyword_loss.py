"""Losses through the keyword recurrence itself: phrases that are said must score, and near misses must not."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kws_models.corpus.store import PHONE
from kws_models.nn.config import WINDOWS_A_STEP
from kws_models.nn.network import TRAINING_SLOPE, Network
from kws_models.nn.scorer import path_values
from kws_models.train.negatives import EDITED, SAID, STATES, Trials
from kws_runtime.keywords.budgets import word_budgets
from kws_runtime.keywords.tables import NO_PATH
from kws_runtime.keywords.tokens import FIRST_PHONE

FRAMES_A_STEP = 2 * WINDOWS_A_STEP  # of the corpus
# In the corpus's frames of 10 ms, after a phrase's end and the model's delay: a phrase has to score by the first,
# and its score has to have fallen by the second.
LATEST_PEAK, FALLEN = 10, 30
# One phone's difference is often only an accent, or the aligner's choice.
ONE_EDIT_WEIGHT = 0.3
EDITED_WEIGHT = 1.7  # for a phrase with a word that was not said
# A phrase that costs more than this to miss is most likely mislabelled or drowned.
WORST_MISS = 10.0


def trial_margins(network: Network, embeddings: Tensor, trials: Trials) -> tuple[Tensor, Tensor]:
    """The near-miss allowance that each chain has left, as (batch, CHAINS, steps); and the cost logits."""
    slack = network.config.word_slack
    tokens, last_state = _tensors(embeddings, trials.tokens, trials.last_state)
    ceilings, debt_rates, grants = _tensors(embeddings, *word_budgets(trials.tokens, slack, slack))
    weights, shares = network.keyword_encoder(tokens)
    logits, sources = embeddings @ weights, (torch.arange(STATES, device=tokens.device) - 1).clamp(min=0)
    values = path_values(logits, shares[..., 0] + grants, sources, ceilings, debt_rates)
    return values.gather(2, last_state[:, None].expand(-1, values.shape[1], -1)).transpose(1, 2) - slack, logits


def keyword_losses(
    network: Network, embeddings: Tensor, trials: Trials, alignments: np.ndarray, guidance: float
) -> dict[str, Tensor]:
    margins, logits = trial_margins(network, embeddings, trials)
    end_frame, edits = _tensors(embeddings, trials.end_frame, trials.edits)
    delay, weights = (
        network.config.delay_frames,
        torch.where(edits == 1, ONE_EDIT_WEIGHT, (end_frame >= 0) | (edits > 1)),
    )
    weights[:, SAID : SAID + EDITED] *= EDITED_WEIGHT
    losses = dict(zip(("miss", "false"), peak_losses(margins, end_frame, weights, delay), strict=True))
    if guidance:
        losses["guide"] = guidance * _guide(logits, trials, alignments, delay)
    return losses


def peak_losses(margins: Tensor, end_frames: Tensor, weights: Tensor, delay: int) -> tuple[Tensor, Tensor]:
    """For misses and for false alarms: a phrase must peak soon after it ends and then fall, and nowhere else.

    `margins` is (batch, phrases, steps). `end_frames` is -1 for a phrase that is not said; `weights` is for firing.
    """
    since_end = torch.arange(1, margins.shape[2] + 1).to(end_frames) * FRAMES_A_STEP - end_frames[..., None]

    def peak(within: Tensor) -> Tensor:
        return TRAINING_SLOPE * margins.masked_fill(~within, NO_PATH).amax(2)

    said = end_frames >= 0
    count = said.sum().clamp(min=1)
    missed = functional.softplus(-peak((since_end >= 0) & (since_end <= delay + LATEST_PEAK))).clamp(max=WORST_MISS)
    fired = functional.softplus(peak(~said[..., None] | (since_end > delay + FALLEN)))
    return (missed * said).sum() / count, (fired * weights).sum() / count


def _guide(logits: Tensor, trials: Trials, alignments: np.ndarray, delay: int) -> Tensor:
    """Makes a state cheap while its own phone is heard, and dear at other times."""
    batch, steps, _ = logits.shape
    delayed = np.pad(alignments[..., PHONE], ((0, 0), (delay, 0)))[:, : alignments.shape[1]]
    heard, tokens = _tensors(logits, delayed.reshape(batch, steps, -1), np.tile(trials.tokens[:, None, :, 0], 2))
    phones = (tokens - (FIRST_PHONE - 1)).to(torch.int16)
    own = (heard[..., 1:2] == phones) | (heard[..., 3:4] == phones)
    weight = (phones > 0) * (1 + 9 * own)
    return 5 * (functional.softplus(torch.where(own, logits + 1.5, -logits)).float() * weight).mean()


def _tensors(like: Tensor, *arrays: np.ndarray) -> list[Tensor]:
    return [torch.from_numpy(array).to(like.device) for array in arrays]
