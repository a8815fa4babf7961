"""A network with a few keywords, whose chains are free to learn."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from kws_models.nn.network import Network
from kws_models.nn.scorer import path_values
from kws_models.precision import fast_arithmetic
from kws_runtime.keywords.budgets import word_budgets
from kws_runtime.keywords.tables import FALSE_ALARM, NEAR_MISS, Tables, chain_layout
from kws_runtime.keywords.tokens import Spoken, tokenise_variants

# The chains have far fewer weights than the encoder, and further to move. These multiply their learning rate.
WEIGHT_PACE, ALLOWANCE_PACE = 5.0, 10.0
ROUNDS = 2  # of setting a cutoff: the ceilings move with it, and that moves the margins a little


class KeywordModel(nn.Module):
    """Untrained, it scores just as the typed keywords do."""

    def __init__(self, network: Network, keywords: Sequence[Sequence[Spoken]]) -> None:
        super().__init__()
        self.network, self._slack = network, network.config.word_slack
        chains = [tokenise_variants(ways, network.config.phones) for ways in keywords]
        self._layout = layout = chain_layout(chains)
        self._typed_weights, shares = network.keyword_encoder.requires_grad_(False)(torch.from_numpy(layout.tokens))
        lengths = np.diff([*layout.firsts, len(layout.tokens)])
        # For each state, the place of its chain among the cutoffs.
        self._owners = np.unique(layout.chains, return_index=True)[1].repeat(lengths)
        self._typed_credits = shares[:, NEAR_MISS]
        self._parts = torch.from_numpy(1 / lengths.repeat(lengths)).float()  # of a change in its keyword's allowance
        self.head_change = nn.Parameter(torch.zeros(self._typed_weights.shape))
        self.allowances_change = nn.Parameter(torch.zeros(len(keywords)))
        self.cutoffs = network.tables(chains).cutoffs
        # Typed, a long phrase is held back by near misses. Against false alarms alone, it could be lower by this.
        earned = np.add.reduceat(shares.numpy(), layout.firsts)[layout.chains[:, 0]]
        allowances = earned + network.keyword_encoder.offsets.numpy()
        self.typed_room = allowances[:, FALSE_ALARM] - allowances.min(1)

    def forget_calibration(self) -> None:
        """Go back to the cutoff that pretraining aims at."""
        self.cutoffs = np.full_like(self.cutoffs, self._slack)

    def raise_cutoffs(self, margins: np.ndarray | float) -> None:
        """The ceilings follow, since a keyword whose cutoff was above them could never fire."""
        self.cutoffs = self.cutoffs + np.asarray(margins, np.float32)[..., None]

    def margins(self, embeddings: Tensor) -> Tensor:
        """The allowance that each keyword has left, as (batch, keywords, steps). Above 0, it fires."""
        weights, sources, credits, ceilings, debt_rates, ends, cutoffs = self._tables()
        values = path_values(embeddings @ weights.to(embeddings.dtype), credits, sources, ceilings, debt_rates)
        return (values[..., ends] - cutoffs).amax(3).transpose(1, 2)

    @torch.no_grad()
    def embed(self, features: Tensor) -> Tensor:
        """Of (batch, windows, MELS) features, from a cold start."""
        with fast_arithmetic(features.device):
            return self.network(features).embeddings

    @torch.no_grad()
    def listen(self, embeddings: Sequence[Tensor]) -> np.ndarray:
        """The margins of several batches."""
        return np.concatenate([self.margins(batch.float()).numpy() for batch in embeddings])

    def tables(self) -> Tables:
        return Tables(*(table.detach().numpy() for table in self._tables()))

    def _tables(self) -> list[Tensor]:
        layout = self._layout
        ceilings, debt_rates, grants = word_budgets(layout.tokens, self._slack, self.cutoffs.ravel()[self._owners])
        gained = ALLOWANCE_PACE * self.allowances_change[self._owners // layout.ends.shape[1]] * self._parts
        weights = self._typed_weights + WEIGHT_PACE * self.head_change
        credits = self._typed_credits + torch.from_numpy(grants) + gained
        tables = weights, layout.sources, credits, ceilings, debt_rates, layout.ends, self.cutoffs
        return list(map(torch.as_tensor, tables))
