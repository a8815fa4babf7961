"""Losses through the keyword recurrence itself: phrases that are said must score, and near misses must not."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kws_models.corpus.store import PHONE
from kws_models.nn.network import TRAINING_SLOPE, Network
from kws_models.nn.scorer import chain_values
from kws_models.train.negatives import CHAINS, STATES, Trials
from kws_runtime.keywords.tables import START
from kws_runtime.keywords.tokens import AFTER, BEFORE

# In the corpus's frames of 10 ms, after a phrase's end and the model's delay: a phrase has to score by the first,
# and its score has to have fallen by the second.
LATEST_PEAK, FALLEN = 12, 36
# One phone's difference is often only an accent, or the aligner's choice.
ONE_EDIT_WEIGHT = 0.3
# A phrase that costs more than this to miss is most likely mislabelled or drowned.
WORST_MISS = 10.0


def trial_margins(network: Network, embeddings: Tensor, trials: Trials) -> tuple[Tensor, Tensor]:
    """The near-miss allowance that each chain has left, as (batch, CHAINS, steps); and the cost logits."""
    spelling, chain, last_state = _tensors(embeddings, trials.spelling, trials.chain, trials.last_state)
    weights, allowances = network.speller(spelling)
    logits = embeddings @ weights
    before = (torch.arange(STATES, device=spelling.device) - 1).clamp(min=0)
    cold = torch.zeros_like(allowances[..., 0])
    values = chain_values(logits, torch.where(spelling[..., 0] == BEFORE, STATES, before), cold)
    finals = torch.stack([value.gather(1, last_state) for value in values], 2)
    allowed = cold[:, : CHAINS + 1].scatter_add(1, chain, allowances[..., 0])[:, :CHAINS]
    return finals - START + allowed[..., None], logits


def keyword_losses(
    network: Network, embeddings: Tensor, trials: Trials, alignments: np.ndarray, guidance: float
) -> dict[str, Tensor]:
    margins, logits = trial_margins(network, embeddings, trials)
    end_frame, edits = _tensors(embeddings, trials.end_frame, trials.edits)
    delay, frames = network.shape.delay_frames, alignments.shape[1]
    since_end = torch.arange(1, margins.shape[2] + 1).to(edits) * (frames // margins.shape[2]) - end_frame[..., None]

    def peak(within: Tensor) -> Tensor:
        return TRAINING_SLOPE * margins.masked_fill(~within, -START).amax(2)

    said = end_frame >= 0
    count = said.sum().clamp(min=1)
    missed = functional.softplus(-peak((since_end >= 0) & (since_end <= delay + LATEST_PEAK))).clamp(max=WORST_MISS)
    fired = functional.softplus(peak(~said[..., None] | (since_end > delay + FALLEN)))
    losses = {
        "miss": (missed * said).sum() / count,
        "false": (fired * torch.where(edits == 1, ONE_EDIT_WEIGHT, said | (edits > 1))).sum() / count,
    }
    if guidance:
        losses["guide"] = guidance * _guide(logits, trials, alignments, delay)
    return losses


def _guide(logits: Tensor, trials: Trials, alignments: np.ndarray, delay: int) -> Tensor:
    """Makes a state cheap while its own phone is heard, and dear at other times."""
    batch, steps, _ = logits.shape
    delayed = np.pad(alignments[..., PHONE], ((0, 0), (delay, 0)))[:, : alignments.shape[1]]
    heard, symbols = _tensors(logits, delayed.reshape(batch, steps, -1), np.tile(trials.spelling[:, None, :, 0], 2))
    symbols = symbols.byte()
    own = (heard[..., 1:2] == symbols) | (heard[..., 3:4] == symbols)
    weight = ((symbols != BEFORE) & (symbols != AFTER)) * (1 + 9 * own)
    return 5 * (functional.softplus(torch.where(own, logits + 1.5, -logits)).float() * weight).mean()


def _tensors(like: Tensor, *arrays: np.ndarray) -> list[Tensor]:
    return [torch.from_numpy(array).to(like.device) for array in arrays]
