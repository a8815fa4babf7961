"""The phrases being trained, as chains of states whose weights are free to learn."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from kws_models.nn.network import Network
from kws_models.nn.scorer import chain_values
from kws_models.precision import fast_arithmetic
from kws_models.train.calibrate import NEAR_MISS
from kws_runtime.keywords.tables import START, Tables, chain_layout
from kws_runtime.keywords.tokens import Tokens

# The chains have far fewer weights than the encoder, and further to move. These multiply their learning rate.
WEIGHT_PACE, ALLOWANCE_PACE = 5.0, 10.0


class Specialist(nn.Module):
    """A network with its phrases' tables. Untrained, it scores just as the typed phrases do."""

    typed_weights: Tensor
    typed_allowances: Tensor

    def __init__(self, network: Network, phrases: Sequence[Sequence[Tokens]]) -> None:
        super().__init__()
        self.network = network
        spelling, firsts, chains, self._sources, self._ends = chain_layout(phrases)
        weights, shares = network.keyword_encoder.requires_grad_(False)(torch.from_numpy(spelling))
        allowances = torch.from_numpy(np.add.reduceat(shares.numpy(), firsts)[chains])
        self.register_buffer("typed_weights", weights.contiguous())
        self.register_buffer("typed_allowances", allowances.amin(2))
        self.head_change = nn.Parameter(torch.zeros_like(self.typed_weights))
        self.allowances_change = nn.Parameter(torch.zeros(len(phrases)))
        # What calibration took from each phrase's allowance against near misses, which is the one that is trained.
        taken = allowances[..., NEAR_MISS] - network.keyword_encoder.offsets[NEAR_MISS] - self.typed_allowances
        self.calibration_shift = taken.numpy()[:, 0]

    def margins(self, embeddings: Tensor) -> Tensor:
        """The allowance that each phrase has left, as (batch, phrases, steps). Above 0, it fires."""
        weights, cutoffs = self._weights_and_cutoffs()
        sources = torch.from_numpy(self._sources).expand(len(embeddings), -1)
        values = chain_values(embeddings @ weights, sources, torch.zeros(sources.shape))
        return (torch.stack(values, 2)[:, self._ends] - cutoffs[..., None]).amax(2)

    @torch.no_grad()
    def listen(self, features: Tensor) -> np.ndarray:
        """The margins of (batch, windows, MELS) features, from a cold start."""
        with fast_arithmetic(features.device):
            return self.margins(self.network(features).embeddings).numpy()

    @torch.no_grad()
    def move_thresholds(self, margins: np.ndarray) -> None:
        """From now on, each phrase fires above what is now this margin."""
        self.allowances_change.sub_(torch.from_numpy(margins).float() / ALLOWANCE_PACE)

    @torch.no_grad()
    def tables(self) -> Tables:
        weights, cutoffs = self._weights_and_cutoffs()
        return Tables(weights.numpy(), self._sources, self._ends, cutoffs.numpy())

    def _weights_and_cutoffs(self) -> tuple[Tensor, Tensor]:
        allowances = self.typed_allowances + ALLOWANCE_PACE * self.allowances_change[:, None]
        return self.typed_weights + WEIGHT_PACE * self.head_change, START - allowances
