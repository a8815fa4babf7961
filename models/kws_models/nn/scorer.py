"""The keyword recurrence: the best path through each pronunciation's chain of states.

A chain has a state for each phone, and one before and after. At each step a path either enters the next state or
stays in its own, at a cost from 0 to 1 that the state's weights read from the acoustic model's embedding.
The tables are those of `kws_runtime.keywords.tables`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kws_runtime.keywords.budgets import STEP_PENALTY
from kws_runtime.keywords.tables import NO_PATH
from kws_runtime.keywords.tokens import FIRST_PHONE

TOKEN_WIDTH = 32


def step_gains(logits: Tensor, credits: Tensor) -> tuple[Tensor, Tensor]:
    """What a path gains by entering each state and by staying in it, from (..., 2 × states) embeddings × weights."""
    entering, staying = logits.float().sigmoid().split_with_sizes([credits.shape[-1]] * 2, -1)
    return (credits - STEP_PENALTY) - entering, -STEP_PENALTY - staying


def candidates(
    values: Tensor, entering: Tensor, staying: Tensor, sources: Tensor, ceilings: Tensor, debt_rates: Tensor
) -> tuple[Tensor, Tensor]:
    """One step: the value of the path that enters each state, and of the one that stays. All are (1, states)."""
    arriving = functional.prelu(values.gather(1, sources).minimum(ceilings), debt_rates[0])
    return arriving + entering, values + staying


def path_values(logits: Tensor, credits: Tensor, sources: Tensor, ceilings: Tensor, debt_rates: Tensor) -> Tensor:
    """The best path's value in each state, as (batch, steps, states), from a cold start.

    `logits` is (batch, steps, 2 × states). Each table is (states), or (batch, states).
    """
    batch, steps, states = *logits.shape[:2], logits.shape[2] // 2
    gains = (part.transpose(0, 1).reshape(steps, 1, -1) for part in step_gains(logits, credits.unsqueeze(-2)))
    sources = sources + states * torch.arange(batch, device=logits.device)[:, None]
    tables = [table.expand(batch, states).reshape(1, -1) for table in (sources, ceilings, debt_rates)]
    history = [torch.full_like(tables[1], NO_PATH)]
    for entering, staying in zip(*gains, strict=True):
        history.append(torch.maximum(*candidates(history[-1], entering, staying, *tables)))
    return torch.cat(history[1:]).view(steps, batch, states).transpose(0, 1)


class KeywordEncoder(nn.Module):
    """Turns chains of tokens into their states' weights. It runs once for a keyword, never on audio."""

    offsets: Tensor

    def __init__(self, phones: int, hidden: int, width: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(FIRST_PHONE + phones, TOKEN_WIDTH)
        self.context = nn.Sequential(
            nn.Linear(3 * TOKEN_WIDTH, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )
        self.weights = nn.Linear(hidden, 2 * width)
        # Each state's share of the cost that a phrase may run up: against near misses, and against false alarms.
        self.allowances = nn.Linear(hidden, 2)
        self.register_buffer("offsets", torch.zeros(2))  # added once a chain; calibration sets them
        with torch.no_grad():
            self.tokens.weight *= 0.6
            self.allowances.weight *= 0.1
            self.allowances.bias.fill_(0.1)

    def describe(self, tokens: Tensor) -> Tensor:
        """(states, 3) tokens to (states, hidden): each state among its two neighbours."""
        own = self.tokens(tokens).sum(-2)
        return self.context(torch.cat([own.roll(1, -2), own, own.roll(-1, -2)], -1))

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The (width, 2 × states) weights that read costs from an embedding, and (states, 2) shares of allowance."""
        described = self.describe(tokens)
        weights = torch.cat(self.weights(described).chunk(2, -1), -2).transpose(-1, -2)
        return weights, self.allowances(described).float()
