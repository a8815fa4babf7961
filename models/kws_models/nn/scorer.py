"""The keyword recurrence: the cheapest path through each pronunciation's chain of states.

A chain has a state for each phone, and one before and after. At each step a path either enters the next state or
stays in its own, at a cost from 0 to 1 that the state's weights read from the acoustic model's embedding.
"""

import torch
from torch import Tensor, nn

from kws_runtime.keywords.tables import START
from kws_runtime.keywords.tokens import BEFORE, SYMBOLS

SYMBOL_WIDTH = 32
# Every step costs at least this, so that no path can wait for the rest of a phrase for ever.
STEP_PENALTY = 0.004


def chain_values(logits: Tensor, sources: Tensor, values: Tensor) -> list[Tensor]:
    """What the best path into each state has left, after each step. The tables are those of `kws_runtime.keywords.tables`.

    `logits` is embeddings times weights: (steps, 2 × states), for entering each state and then for staying in it.
    `values` is from the last call. Zeros are paths with nothing left, so a cold start cannot fire.
    Dimensions before these are a batch.
    """
    costs = (logits.float().sigmoid() + STEP_PENALTY).view(*logits.shape[:-2], -1).chunk(2 * logits.shape[-2], -1)
    start, history = values.new_full((*values.shape[:-1], 1), START), []
    for entering, staying in zip(costs[::2], costs[1::2], strict=True):
        values = torch.maximum(torch.cat([values, start], -1).gather(-1, sources) - entering, values - staying)
        history.append(values)
    return history


class KeywordEncoder(nn.Module):
    """Turns spelt-out chains into their states' weights. It runs once for a keyword, never on audio."""

    offsets: Tensor

    def __init__(self, hidden: int, width: int) -> None:
        super().__init__()
        self.symbols = nn.Embedding(SYMBOLS, SYMBOL_WIDTH)
        self.context = nn.Sequential(
            nn.Linear(3 * SYMBOL_WIDTH, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )
        self.weights = nn.Linear(hidden, 2 * width)
        # Each state's share of the cost that a phrase may run up: against near misses, and against false alarms.
        self.allowances = nn.Linear(hidden, 2)
        self.register_buffer("offsets", torch.zeros(2))  # added once a chain; calibration sets them
        with torch.no_grad():
            self.symbols.weight *= 0.6
            self.allowances.weight *= 0.1
            self.allowances.bias.fill_(0.1)

    def describe(self, spelling: Tensor) -> Tensor:
        """(states, 3) symbols to (states, hidden): each state among its two neighbours."""
        own = self.symbols(spelling).sum(-2)
        return self.context(torch.cat([own.roll(1, -2), own, own.roll(-1, -2)], -1))

    def forward(self, spelling: Tensor) -> tuple[Tensor, Tensor]:
        """The (width, 2 × states) weights that read costs from an embedding, and (states, 2) allowances."""
        described = self.describe(spelling)
        weights = torch.cat(self.weights(described).chunk(2, -1), -2).transpose(-1, -2)
        return weights, self.allowances(described).float() + self.offsets * (spelling[..., :1] == BEFORE)
